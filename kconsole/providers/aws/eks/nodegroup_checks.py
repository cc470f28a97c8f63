"""Refuses the node group changes that EKS would reject, and warns of what becomes of its nodes.

`findings` holds one planned change, with the group's arguments `before` (empty if new) and `after`.
"""

import math
import re

from kconsole.model.body import Body, dig
from kconsole.model.consent import ConsentKind
from kconsole.model.text import pluralize, version_numbers
from kconsole.model.unknown import known_text
from kconsole.providers.aws.eks.launch_templates import template_version_may_not_change
from kconsole.providers.aws.eks.version_checks import (
    AL2_END_OF_LIFE_ADVICE,
    has_no_ami_for,
    minor_version_change,
)
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.values import items_if_known

DESIRED_SIZE = ("scaling_config", "desiredSize")
MAX_UNAVAILABLE_KEYS = ("maxUnavailable", "maxUnavailablePercentage")
VERSION_ARGUMENTS = ("version", "release_version")
AMI_ARGUMENTS = (*VERSION_ARGUMENTS, "launch_template")
_DATED_RELEASE = re.compile(r"(\d+\.\d+)(\.\d+-\d{8}|-\d{4}\.\d\d\.\d\d)")
"""One of Amazon Linux or of Windows, which starts with the Kubernetes version that it is for."""
_BATCH_SECONDS = 20 * 60
"""EKS gives a drain 15 minutes, and a new node needs a few."""


def min_max_desired_sizes(body: Body) -> list[int | None]:
    """Return the least, the most and the desired number of nodes; None for any that is unknown."""
    sizes = (dig(body, "scaling_config", key) for key in ("minSize", "maxSize", "desiredSize"))
    return [size if isinstance(size, int) else None for size in sizes]


def check_sizes(findings: Findings) -> None:
    """Refuse a node group's sizes unless min ≤ desired ≤ max, and warn if nodes are removed."""
    low, high, size = min_max_desired_sizes(findings.after)
    known = [each for each in (low, size, high) if each is not None]
    if findings.changes("scaling_config") and known != sorted(known):
        findings.refuse(
            f"AWS needs minSize ≤ desiredSize ≤ maxSize, not {low}, {size}, {high}",
            field="scaling_config",
        )
    scaling = findings.after.get("scaling_config")
    if isinstance(scaling, dict) and len(scaling) < 3 and findings.is_create:
        findings.refuse(
            "a new group needs minSize, maxSize and desiredSize, or none", field="scaling_config"
        )
    old_size = dig(findings.before, *DESIRED_SIZE, default=0)
    if size is not None and size < old_size:
        findings.warn(
            f"EKS terminates {pluralize(old_size - size, 'node')}, whatever disruption budgets say"
        )


def drop_versions_of_custom_ami(findings: Findings) -> None:
    """Drop `version` and `release_version` from the change of a group with a custom AMI."""
    # Refuse a higher version unless the launch template, which names the AMI, changes too.
    after, live = findings.after, findings.change.live or {}
    if minor_version_change(live, after) > 0 and not findings.changes("launch_template"):
        findings.refuse(
            "its version comes from its own AMI: raise the launch template's", field="version"
        )
    for name in VERSION_ARGUMENTS:
        if after.get(name, live[name]) != live[name]:
            findings.note(f"{name} is left to its own AMI, by which it is {live[name]}")
    findings.set_after(
        {name: value for name, value in after.items() if name not in VERSION_ARGUMENTS}
    )


def check_max_unavailable(findings: Findings) -> None:
    """Refuse a number or percentage of unavailable nodes that is out of AWS's range."""
    for key in MAX_UNAVAILABLE_KEYS:
        value = dig(findings.after, "update_config", key)
        if isinstance(value, int) and not 1 <= value <= 100:
            findings.refuse(f"AWS takes a {key} from 1 to 100", field="update_config")


def seconds_to_replace(group: Body) -> int:
    """Estimate the longest that EKS may take to replace a group's nodes, a batch at a time."""
    _, _, size = min_max_desired_sizes(group)
    count, percentage = (dig(group, "update_config", key) for key in MAX_UNAVAILABLE_KEYS)
    if isinstance(percentage, int):
        count = (size or 0) * percentage // 100
    batches = math.ceil((size or 0) / (count if isinstance(count, int) and count else 1))
    # One batch more, as a margin.
    return (batches + 1) * _BATCH_SECONDS


def check_version(findings: Findings, cluster: Body) -> None:
    """Refuse a version or AMI release that EKS would reject, and ask before a downgrade."""
    before, after = findings.before, findings.after
    version = known_text(after.get("version"))  # Empty if known only after the apply.
    k8s_version = version or known_text(cluster.get("version"))
    if has_no_ami_for(after, k8s_version):
        findings.refuse(AL2_END_OF_LIFE_ADVICE, field="version" if before else "ami_type")
    release = _DATED_RELEASE.fullmatch(known_text(after.get("release_version")))
    has_custom_ami = after.get("ami_type") == "CUSTOM"
    is_for_other_version = release and k8s_version and release[1] != k8s_version
    if release and is_for_other_version and not has_custom_ami:
        findings.refuse(
            f"the release {release[0]} is not for {k8s_version}. Leave it out to get the latest.",
            field="release_version",
        )
    minors_behind_cluster = minor_version_change(after, cluster)
    fits_cluster = minors_behind_cluster == 0 if findings.is_create else minors_behind_cluster >= 0
    if findings.changes("version") and not has_custom_ami and not fits_cluster:
        rule = "cannot be newer than" if before else "starts on the version of"
        findings.refuse(
            f"a node group {rule} its cluster, which is on {cluster['version']}", field="version"
        )
    for name in VERSION_ARGUMENTS:
        old, new = (_release_order(body.get(name)) for body in (before, after))
        if new and new < old:
            what = f"this takes nodes back from {before[name]} to {after[name]}"
            findings.require_consent(ConsentKind.ROLLBACK, what, by_naming=after["cluster_name"])
            findings.warn("AWS's documents disagree on whether a node group can go back")
            break


def _release_order(release: object) -> list[int]:
    """Return a sort key for a Kubernetes version or an AMI release: its numbers and any date.

    The commit hash that ends a Bottlerocket release is left out, since it has no order.
    """
    found = re.match(r"[\d.]+(-20\d\d\.?\d\d\.?\d\d$)?", known_text(release))
    return version_numbers(found[0]) if found else []


def warn_of_taints(findings: Findings) -> None:
    """Warn of each NO_EXECUTE taint that an existing node group gains."""
    for taint in items_if_known(findings.after.get("taints")) if findings.before else ():
        if taint["effect"] == "NO_EXECUTE" and taint not in findings.before.get("taints", ()):
            findings.warn(f"the taint {taint['key']} evicts each pod that does not tolerate it")


def warn_of_node_replacement(findings: Findings) -> None:
    """Warn that a new AMI or launch template makes EKS replace an existing group's nodes."""
    # The caller has seen one of those change. It is uncertain only where a template's new version
    # depends on a value that is not known yet, and may turn out the same.
    if not findings.is_create:
        nodes = pluralize(dig(findings.after, *DESIRED_SIZE, default=0), "node")
        is_certain = findings.changes_any(VERSION_ARGUMENTS) or not template_version_may_not_change(
            findings
        )
        verb = "replaces" if is_certain else "may replace"
        findings.warn(f"EKS {verb} its {nodes}, and fails if a disruption budget blocks a drain")
