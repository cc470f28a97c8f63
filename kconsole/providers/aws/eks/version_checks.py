"""Checks a cluster's upgrade or rollback, and says of each check what it found.

`findings` holds the planned change, with the cluster's arguments `before` and `after` it. Its
`refuse` raises, and its `require_consent` makes the user confirm.
"""

import asyncio
import time

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.consent import ConsentKind
from kconsole.model.eks import EksClusterRef
from kconsole.model.text import age_since, format_age, join_truncated, pluralize, version_numbers
from kconsole.model.unknown import known_text
from kconsole.providers.aws.account import UnavailableError
from kconsole.providers.aws.eks import catalogue
from kconsole.providers.aws.eks.catalogue import minors_between
from kconsole.providers.aws.eks.subnets import SUBNET_IDS
from kconsole.providers.aws.findings import Findings

_MAX_KUBELET_SKEW = 3
"""By how many minor versions a kubelet may be older than its API server."""
_FREE_ADDRESSES = 5
_LAST_KUBERNETES_WITH_AL2 = [1, 32]
_ROLLBACK_DAYS = 7
_SECONDS_PER_DAY = 86_400
_MAX_ADDONS_NAMED = 10
AL2_END_OF_LIFE_ADVICE = (
    "Amazon Linux 2 ends with 1.32. Make a group with AL2023 or Bottlerocket in its place."
)


def has_no_ami_for(group: Body, version: str) -> bool:
    """Tell whether AWS has no AMI of a group's type for a version; False if the type is unknown."""
    is_amazon_linux_2 = known_text(group.get("ami_type")).startswith("AL2_")
    return is_amazon_linux_2 and version_numbers(version) > _LAST_KUBERNETES_WITH_AL2


def minor_version_change(before: Body | None, after: Body | None) -> int:
    """Count the minor versions by which a resource goes up; negative if it goes down.

    It is 0 if either version is missing, or is known only after the apply.
    """
    old, new = (known_text(dig(body, "version")) for body in (before, after))
    return minors_between(old, new) if old and new else 0


async def check_version(findings: Findings) -> None:
    """Refuse a new cluster's version, an upgrade or a rollback if EKS would reject it."""
    current, target = findings.before.get("version", ""), known_text(findings.after.get("version"))
    if not target or target == current:  # `target` is empty if known only after the apply.
        return
    step = minor_version_change(findings.before, findings.after)
    if current and (abs(step) != 1 or version_numbers(current)[0] != version_numbers(target)[0]):
        findings.refuse(
            f"AWS upgrades a cluster by one minor version at a time: from {current} only to "
            f"{catalogue.next_minor(current)}",
            field="version",
        )
    await _check_is_offered(findings, target)
    if step:
        _check_health(findings, is_rollback=step < 0)
    if step > 0:
        await _check_insights(
            findings, what="upgrade", blocking=("ERROR",), kubernetesVersions=[target]
        )
    elif step < 0:
        await _check_rollback(findings, target)


async def review_upgrade(findings: Findings) -> None:
    """Check a cluster's upgrade against its node groups, add-ons, subnets and workloads."""
    target = findings.after["version"]
    with findings.warn_if_cannot_check("the node groups' versions"):
        await _check_node_groups(findings, target)
    await _check_addons(findings, target)
    with findings.warn_if_cannot_check("free addresses in its subnets"):
        await _check_addresses(findings)
    await check_budgets_and_removed_apis(findings, findings.change.live or {}, target)
    findings.note("the order is the control plane, then its node groups, then its add-ons")
    findings.warn(
        f"AWS documents a rollback within {_ROLLBACK_DAYS} days; after that, an upgrade is final"
    )


async def _check_is_offered(findings: Findings, target: str) -> None:
    """Refuse a Kubernetes version that EKS lacks, or that the upgrade policy rules out."""
    with findings.warn_if_cannot_check(f"whether EKS offers {target}"):
        offered = await catalogue.kubernetes_versions(findings.reads.account)
        if target not in offered:
            names = ", ".join(sorted(offered, key=version_numbers))
            findings.refuse(f"EKS does not offer {target}. It has {names}.", field="version")
        is_extended = offered[target].get("versionStatus") == "EXTENDED_SUPPORT"
        if is_extended and dig(findings.after, "upgrade_policy", "supportType") == "STANDARD":
            findings.refuse(
                f"{target} is in extended support: set upgrade_policy to {{supportType: EXTENDED}}",
                field="version",
            )
        findings.note(f"checked: EKS offers {target}")


def _check_health(findings: Findings, *, is_rollback: bool) -> None:
    """Refuse (by raising) to upgrade a cluster with a health issue. For a rollback, only warn."""
    live = findings.change.live or {}
    issues = "; ".join(live["issues"])
    if issues and not is_rollback:
        findings.refuse(
            f"it cannot be upgraded while it has a health issue: {issues}", field="version"
        )
    if live["status"] != "ACTIVE":
        findings.warn(f"it is {live['status']}: the run waits until it is ACTIVE")
    if issues:  # It may be the very reason to go back.
        findings.warn(f"it has a health issue: {issues}")
    elif live["status"] == "ACTIVE":
        findings.note("checked: it is ACTIVE, with no health issue")


async def _check_insights(
    findings: Findings, what: str, blocking: tuple[str, ...], **filters: list[str]
) -> None:
    """Report EKS's insights on an upgrade or rollback. Ask to force past a `blocking` status."""
    name = findings.before["resource_id"]
    with findings.warn_if_cannot_check(f"EKS's {what} insights"):
        insights = await findings.reads.account.list_all(
            "eks.list_insights",
            "insights",
            clusterName=name,
            filter={"categories": [f"{what.upper()}_READINESS"], **filters},
        )
        if not insights:
            # The `with` turns this into a warning that they were not checked.
            raise UnavailableError(f"there are none for {findings.after['version']} yet")
        statuses = [dig(each, "insightStatus", "status", default="UNKNOWN") for each in insights]
        for insight, status in zip(insights, statuses, strict=True):
            if status != "PASSING":
                reason = dig(insight, "insightStatus", "reason", default="no reason is given")
                findings.warn(
                    f"insight {status}: {insight.get('name')}: {reason} ({_refresh_age([insight])})"
                )
            if status in blocking:
                text = f"the insight '{insight.get('name')}' is {status}, so the {what} is forced"
                findings.require_consent(ConsentKind.UPGRADE, text, by_naming=name)
        passing = f"{statuses.count('PASSING')} of {pluralize(len(insights), f'{what} insight')}"
        findings.note(f"checked: {passing} passing ({_refresh_age(insights)})")


def _refresh_age(insights: list[Body]) -> str:
    """Say how long ago the oldest of some EKS insights was refreshed."""
    times = [each.get("lastRefreshTime") for each in insights]
    if not all(times):
        return "of unknown age"
    return f"refreshed {age_since(min(each.timestamp() for each in times if each))} ago"


async def _check_node_groups(findings: Findings, target: str) -> None:
    """Refuse an upgrade that leaves a node group too far behind, and warn of any that lags.

    A group's `live` is as it runs now, and its `body` as the plan will leave it.
    """
    current = findings.before["version"]
    groups = await findings.list_as_planned(aws_kinds.NODEGROUP, findings.before["resource_id"])
    running = [
        (each, each.live["version"]) for each in groups if each.live and each.live["version"]
    ]
    for group, version in running:
        subject = f"the node group {group.address.name} is on {version}"
        if minors_between(version, target) > _MAX_KUBELET_SKEW:
            findings.refuse(
                f"{subject}, more than {_MAX_KUBELET_SKEW} minor versions behind {target}. "
                f"Raise it to {current} first.",
                field="version",
            )
        if version != current:
            findings.warn(f"{subject}, and AWS wants it on {current} before an upgrade")
        elif has_no_ami_for(group.body, target):
            findings.warn(f"{subject}, and cannot follow: {AL2_END_OF_LIFE_ADVICE}")
        elif group.body["version"] != target:
            findings.note(f"{subject}, and stays there")
    if all(version == current for _, version in running):
        findings.note(f"checked: no managed node group is behind {current}")


async def _check_addons(findings: Findings, target: str) -> None:
    """Ask before a cluster moves to a version that an add-on, as planned, is incompatible with.

    Refuse instead if the same plan pins the add-on to that incompatible version.
    """
    with findings.warn_if_cannot_check(f"the add-ons against {target}"):
        addons = await findings.list_as_planned(aws_kinds.ADDON, findings.before["resource_id"])
        fitting = []
        for addon in addons:
            # The version is empty if it is not set, or is known only after the apply.
            name, version = addon.address.name, known_text(addon.body.get("addon_version"))
            offered = await catalogue.addon_versions(findings.reads.account, name, target)
            if version in offered or not version:
                fitting.append(f"{name} {version}".strip())
                continue
            better = catalogue.version_to_move_to(name, version, offered)
            advice = f"move it to {better}" if better else "no version of it does"
            text = f"the add-on {name} {version} does not fit {target}: {advice}"
            if addon.change and "addon_version" in addon.change.state.body:  # The plan pins it.
                findings.refuse(
                    f"{text} ({_pinned_at(addon.change.state.source.at('addon_version'))})",
                    field="version",
                )
            findings.require_consent(ConsentKind.INCOMPATIBLE_UPGRADE, text)
        if fitting:
            findings.note(
                f"checked: these add-ons fit {target}: {join_truncated(fitting, _MAX_ADDONS_NAMED)}"
            )


def _pinned_at(at: str) -> str:
    """Say where a version is pinned, from a location such as `a.sls:3: `, which may be empty."""
    return f"it is pinned at {at.removesuffix(': ')}" if at else "the plan pins it"


async def _check_addresses(findings: Findings) -> None:
    """Refuse an upgrade if the cluster's subnets have too few free IP addresses for it.

    Ids known only after the apply are skipped. A missing subnet raises: nothing can be checked.
    """
    ids = list(filter(known_text, dig(findings.after, *SUBNET_IDS, default=[])))
    subnets = await asyncio.gather(
        *(findings.read_as_planned(aws_kinds.SUBNET, each) for each in ids)
    )
    if missing := [name for name, subnet in zip(ids, subnets, strict=True) if subnet is None]:
        raise UnavailableError(f"AWS shows no subnet {join_truncated(missing)}")
    free = {each["resource_id"]: each["free_addresses"] or 0 for each in subnets if each}
    needs = f"an upgrade needs up to {_FREE_ADDRESSES} free addresses"
    if sum(free.values()) < _FREE_ADDRESSES:
        findings.refuse(f"{needs}, and its subnets have {sum(free.values())}", field="version")
    if short := [f"{name} has {count}" for name, count in free.items() if count < _FREE_ADDRESSES]:
        findings.warn(f"{needs}, and {join_truncated(short)}")
    else:
        findings.note(f"checked: each of its subnets has {_FREE_ADDRESSES} free addresses")


async def check_budgets_and_removed_apis(findings: Findings, live: Body, target: str) -> None:
    """Add what the cluster's Kubernetes API shows of disruption budgets that block a drain.

    With a `target` version, add the uses of APIs that it removes. Warn if no context reaches the
    cluster.
    """
    reads, account = findings.reads, str(live["arn"]).split(":")[4]
    cluster = EksClusterRef(live["name"], reads.account.region, account, live["endpoint"] or "")
    if api := await reads.cluster_api(cluster):
        findings.change = findings.change.with_notes(*await api.upgrade_notes(target))
    else:
        what = "removed APIs and disruption budgets" if target else "disruption budgets"
        findings.warn(f"not checked: {what}: the selected context is not this cluster")


async def _check_rollback(findings: Findings, target: str) -> None:
    """Have the user confirm a rollback by the cluster's name, and refuse where EKS would."""
    name, current = findings.before["resource_id"], findings.before["version"]
    findings.require_consent(
        ConsentKind.ROLLBACK,
        f"this rolls the cluster back from {current} to {target}",
        by_naming=name,
    )
    with findings.warn_if_cannot_check(f"whether its upgrade was within {_ROLLBACK_DAYS} days"):
        last = await _last_version_change(findings)
        if last.get("type") == "VersionRollback":
            findings.refuse(
                f"it came to {current} by a rollback, and AWS goes back only from an upgrade",
                field="version",
            )
        # A cluster that was never upgraded gets the time 0, and so is refused as too late.
        began = last["createdAt"].timestamp() if last else 0
        seconds_left = began + _ROLLBACK_DAYS * _SECONDS_PER_DAY - time.time()
        if 0 < seconds_left < _SECONDS_PER_DAY:
            findings.warn(
                f"AWS takes the rollback for only about {format_age(seconds_left)} more, and any "
                "nodes and add-ons go back first"
            )
        if seconds_left <= 0:
            findings.refuse(
                f"it is on {current}, and AWS rolls a cluster back only within {_ROLLBACK_DAYS} "
                "days of its upgrade. Is the file out of date?",
                field="version",
            )
    with findings.warn_if_cannot_check("the node groups' versions"):
        groups = await findings.list_as_planned(aws_kinds.NODEGROUP, name)
        if ahead := [
            g.address.name for g in groups if minor_version_change(findings.after, g.body) > 0
        ]:
            findings.refuse(
                f"its node groups must go back to {target} before it does: {join_truncated(ahead)}",
                field="version",
            )
    await _check_addons(findings, target)
    await _check_insights(findings, what="rollback", blocking=("ERROR", "UNKNOWN"))
    if dig(findings.before, "compute_config", "enabled"):
        findings.warn("EKS first replaces Auto Mode's nodes, and gives up after 12 hours")


async def _last_version_change(findings: Findings) -> Body:
    """Return the update that last changed the cluster's version; empty if none has."""
    account, name = findings.reads.account, findings.before["resource_id"]
    ids = await account.list_all("eks.list_updates", "updateIds", name=name)
    found = await asyncio.gather(
        *(account.call("eks.describe_update", name=name, updateId=i) for i in ids)
    )
    done = [
        update
        for update in (each["update"] for each in found)
        if update["type"] in ("VersionUpdate", "VersionRollback")
        and update["status"] == "Successful"
    ]
    return max(done, key=lambda update: update["createdAt"], default={})
