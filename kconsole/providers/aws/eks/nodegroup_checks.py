"""Refuses the changes to a node group that EKS would, and warns of what becomes of its nodes."""

import math
import re

from kconsole.model.body import Body, dig
from kconsole.model.consent import ConsentKind
from kconsole.model.text import pluralize, version_numbers
from kconsole.model.unknown import known_text
from kconsole.providers.aws.eks.launch_templates import may_keep_its_version
from kconsole.providers.aws.eks.version_checks import NO_AL2, lacks_image, version_step
from kconsole.providers.aws.findings import Findings

DESIRED = ("scaling_config", "desiredSize")
PACES = ("maxUnavailable", "maxUnavailablePercentage")
VERSIONS = ("version", "release_version")
OF_THE_IMAGE = (*VERSIONS, "launch_template")
_DATED_RELEASE = re.compile(r"(\d+\.\d+)(\.\d+-\d{8}|-\d{4}\.\d\d\.\d\d)")
"""One of Amazon Linux or of Windows, which starts with the Kubernetes version that it is for."""
_BATCH_SECONDS = 20 * 60
"""EKS gives a drain 15 minutes, and a new node needs a few."""


def sizes_of(body: Body) -> list[int | None]:
    """Return the least, the most and the desired number of nodes; None for any that is unknown."""
    sizes = (dig(body, "scaling_config", key) for key in ("minSize", "maxSize", "desiredSize"))
    return [size if isinstance(size, int) else None for size in sizes]


def changes_only_tags(findings: Findings) -> bool:
    return all(each.path[0] == "tags" for each in findings.change.differences)


def check_sizes(findings: Findings) -> None:
    low, high, size = sizes_of(findings.after)
    known = [each for each in (low, size, high) if each is not None]
    if findings.changes("scaling_config") and known != sorted(known):
        findings.refuse(
            f"AWS needs minSize ≤ desiredSize ≤ maxSize, not {low}, {size}, {high}",
            "scaling_config",
        )
    scaling = findings.after.get("scaling_config")
    if isinstance(scaling, dict) and len(scaling) < 3 and not findings.before:
        findings.refuse(
            "a new group needs minSize, maxSize and desiredSize, or none", "scaling_config"
        )
    was = dig(findings.before, *DESIRED, default=0)
    if size is not None and size < was:
        findings.warn(
            f"EKS terminates {pluralize(was - size, 'node')}, whatever disruption budgets say"
        )


def leave_to_own_image(findings: Findings) -> None:
    """Take the versions out of a change to a group whose launch template has its AMI."""
    after, live = findings.after, findings.change.live or {}
    if version_step(live, after) > 0 and not findings.changes("launch_template"):
        findings.refuse(
            "its version comes from its own AMI: raise the launch template's", "version"
        )
    for name in VERSIONS:
        if after.get(name, live[name]) != live[name]:
            findings.note(f"{name} is left to its own AMI, by which it is {live[name]}")
    findings.amend({name: value for name, value in after.items() if name not in VERSIONS})


def check_pace(findings: Findings) -> None:
    for key in PACES:
        pace = dig(findings.after, "update_config", key)
        if isinstance(pace, int) and not 1 <= pace <= 100:
            findings.refuse(f"AWS takes a {key} from 1 to 100", "update_config")


def seconds_to_replace(group: Body) -> int:
    """Estimate the longest that EKS may take over a group's nodes, a batch at a time."""
    _, _, size = sizes_of(group)
    count, percentage = (dig(group, "update_config", key) for key in PACES)
    if isinstance(percentage, int):
        count = (size or 0) * percentage // 100
    batches = math.ceil((size or 0) / (count if isinstance(count, int) and count else 1))
    return (batches + 1) * _BATCH_SECONDS


def check_version(findings: Findings, cluster: Body) -> None:
    before, after = findings.before, findings.after
    version, behind = known_text(after.get("version")), version_step(after, cluster)
    on = version or known_text(cluster.get("version"))
    if lacks_image(after, on):
        findings.refuse(NO_AL2, "version" if before else "ami_type")
    release = _DATED_RELEASE.fullmatch(known_text(after.get("release_version")))
    if release and on and release[1] != on and after.get("ami_type") != "CUSTOM":
        findings.refuse(
            f"the release {release[0]} is not for {on}. Leave it out to get the latest.",
            "release_version",
        )
    is_sent = findings.changes("version") and after.get("ami_type") != "CUSTOM"
    if is_sent and (behind < 0 or (behind and not before)):
        rule = "cannot be newer than" if before else "starts on the version of"
        findings.refuse(
            f"a node group {rule} its cluster, which is on {cluster['version']}", "version"
        )
    for name in VERSIONS:
        old, new = (_release_order(body.get(name)) for body in (before, after))
        if new and new < old:
            what = f"this takes nodes back from {before[name]} to {after[name]}"
            findings.ask(ConsentKind.ROLLBACK, what, after["cluster_name"])
            findings.warn("AWS's documents disagree on whether a node group can go back")
            break


def _release_order(release: object) -> list[int]:
    """Return a version's numbers and date, without the hash that ends one of Bottlerocket's."""
    found = re.match(r"[\d.]+(-20\d\d\.?\d\d\.?\d\d$)?", known_text(release))
    return version_numbers(found[0]) if found else []


def warn_of_taints(findings: Findings) -> None:
    taints = findings.after.get("taints")
    for taint in taints if findings.before and isinstance(taints, list) else ():
        if taint["effect"] == "NO_EXECUTE" and taint not in findings.before.get("taints", ()):
            findings.warn(f"the taint {taint['key']} evicts each pod that does not tolerate it")


def note_new_image(findings: Findings) -> None:
    if findings.before:
        nodes = pluralize(dig(findings.after, *DESIRED, default=0), "node")
        is_certain = any(map(findings.changes, VERSIONS)) or not may_keep_its_version(findings)
        verb = "replaces" if is_certain else "may replace"
        findings.warn(f"EKS {verb} its {nodes}, and fails if a disruption budget blocks a drain")
