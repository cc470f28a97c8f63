"""Refuses at plan time the cluster changes that EKS would reject, and asks before a loss.

`findings` holds one planned change, with the cluster's arguments `before` (empty for a new cluster)
and `after` it. Its `refuse` raises, and its `require_consent` makes the user confirm.
"""

import ipaddress

from kconsole.model import aws_kinds
from kconsole.model.body import dig, format_path, has_path, without
from kconsole.model.consent import ConsentKind
from kconsole.model.errors import did_you_mean
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown, known_text
from kconsole.providers.aws.arns import is_same_principal
from kconsole.providers.aws.eks import catalogue, subnets
from kconsole.providers.aws.eks.cluster_updates import (
    AUTHENTICATION_MODE,
    AUTO_MODE_ENABLED,
    AUTO_MODE_SWITCHES,
    LOG_TYPES,
    authentication_mode,
)
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.roles import check_role
from kconsole.providers.aws.values import items_if_known

_NODE_POOLS, _NODE_ROLE = ("compute_config", "nodePools"), ("compute_config", "nodeRoleArn")
_EGRESS_MODE = ("resources_vpc_config", "controlPlaneEgressMode")
AUTH_MODES = ("CONFIG_MAP", "API_AND_CONFIG_MAP", "API")


async def check_delete(findings: Findings) -> None:
    """Refuse a delete that EKS would reject only after the add-ons are gone; else ask first."""
    name = findings.before["resource_id"]
    if findings.before.get("deletion_protection"):
        findings.refuse("it has deletion protection. Set deletion_protection to false first.")
    for kind, noun in (
        (aws_kinds.NODEGROUP, "node groups"),
        (aws_kinds.FARGATE_PROFILE, "Fargate profiles"),
    ):
        with findings.warn_if_cannot_check(f"whether it has {noun}, which stop its delete"):
            if names := [each.address.name for each in await findings.list_as_planned(kind, name)]:
                findings.refuse(
                    f"AWS does not delete a cluster that has {noun}: {join_truncated(names)}. "
                    "Delete them first, or in the same plan."
                )
    findings.warn(
        "the load balancers of its Services and Ingresses may stay, cost money and hold its "
        "subnets: delete those objects first"
    )
    findings.require_consent_to_delete("its add-ons, and every Kubernetes object in it, go with it")


async def check_settings(findings: Findings) -> None:
    """Check all that a cluster's create or update sets, except its version."""
    # Auto Mode cannot be judged while its settings await another change's result.
    if not has_unknown(
        [dig(findings.after, *path) for path in (*AUTO_MODE_SWITCHES, AUTHENTICATION_MODE)]
    ):
        _check_auto_mode(findings)
    await _check_auto_mode_pools(findings)
    _check_spelling(findings)
    _check_endpoints(findings)
    # The rule of two availability zones is not for a cluster on an Outpost.
    if findings.changes(*subnets.SUBNET_IDS) and not findings.after.get("outpost_config"):
        await subnets.check_cluster_subnets(findings)
    if not findings.is_create:
        _check_network(findings)
        await _check_authentication(findings)
        await _check_upgrade_policy(findings)


def _check_spelling(findings: Findings) -> None:
    """Refuse a misspelt log type or CIDR block now, and not once half the update is written."""
    # `known_text` passes over a value that only another change's result will fill in.
    for name in dig(findings.after, "logging", "clusterLogging", 0, "types", default=()):
        if known_text(name) and name not in LOG_TYPES and findings.changes("logging"):
            findings.refuse(
                f"there is no log '{name}'.{did_you_mean(name, LOG_TYPES)}", field="logging"
            )
    path = "resources_vpc_config", "publicAccessCidrs"
    for block in filter(known_text, items_if_known(dig(findings.after, *path))):
        try:
            is_valid_cidr = str(ipaddress.ip_network(block)) == block.lower()
        except ValueError:
            is_valid_cidr = False
        if not is_valid_cidr and findings.changes(*path):
            findings.refuse(f"'{block}' is not a CIDR block, such as 203.0.113.7/32", field=path)


def _check_auto_mode(findings: Findings) -> None:
    """Refuse a change to Auto Mode that EKS would, and ask before it terminates nodes."""
    # The switches are the paths to `enabled` for compute, block storage and load balancing.
    changes_switch = any(findings.changes(*path[:2]) for path in AUTO_MODE_SWITCHES)
    if not (changes_switch or findings.changes("compute_config")):
        return
    before, after = findings.before, findings.after
    is_on = [bool(dig(after, *path)) for path in AUTO_MODE_SWITCHES]
    if any(is_on) and not all(is_on):
        findings.refuse(
            f"Auto Mode is {', '.join(map(format_path, AUTO_MODE_SWITCHES))}: EKS takes them "
            "all true, or all false",
            field=next((path for path in AUTO_MODE_SWITCHES if findings.changes(*path)), ()),
        )
    if not any(is_on):
        if dig(before, *AUTO_MODE_ENABLED):
            reason = "EKS terminates Auto Mode's nodes, and deletes its load balancers"
            findings.require_consent(ConsentKind.AUTO_MODE, reason)
        return
    old_pools, new_pools = (dig(each, *_NODE_POOLS, default=[]) for each in (before, after))
    if isinstance(new_pools, list) and (
        removed := [pool for pool in old_pools if pool not in new_pools]
    ):
        reason = f"EKS drains and terminates the nodes of the pool {join_truncated(removed)}"
        findings.require_consent(ConsentKind.AUTO_MODE, reason)
    if authentication_mode(after) == "CONFIG_MAP":
        findings.refuse(
            "Auto Mode needs the authenticationMode API or API_AND_CONFIG_MAP",
            field=AUTO_MODE_ENABLED,
        )
    if findings.is_create and findings.change.state.body.get("bootstrap_self_managed_addons"):
        findings.refuse("Auto Mode needs it to be false", field="bootstrap_self_managed_addons")
    has_role = dig(before, *AUTO_MODE_ENABLED) and dig(before, *_NODE_ROLE)
    # `known_text` is empty if the role is removed, or awaits another change's result.
    if has_role and findings.changes(*_NODE_ROLE) and known_text(dig(after, *_NODE_ROLE)):
        findings.refuse("AWS cannot change the node role while Auto Mode is on", field=_NODE_ROLE)


def drop_node_role_without_pools(findings: Findings) -> None:
    """Take Auto Mode's node role out of an update that leaves no pool: EKS takes both or none.

    A role that a file sets itself stays, to be refused later.
    """
    before, after, state = findings.before, findings.after, findings.change.state
    # An empty list of pools is no change from a cluster that has no such key.
    if dig(after, *_NODE_POOLS) == [] and not dig(before, *_NODE_POOLS):
        after = after if has_path(before, _NODE_POOLS) else without(after, _NODE_POOLS)
    # An edit's body is the whole live cluster, so it has the role without asking for it.
    is_asked_for = has_path(state.body, _NODE_ROLE) and not state.is_edit
    findings.set_after(after)
    if findings.changes("compute_config") and not dig(after, *_NODE_POOLS) and not is_asked_for:
        findings.set_after(without(after, _NODE_ROLE))


async def _check_auto_mode_pools(findings: Findings) -> None:
    """Refuse Auto Mode's node pools without their role or the reverse, and an unusable role."""
    pools, role = dig(findings.after, *_NODE_POOLS), dig(findings.after, *_NODE_ROLE)
    if findings.changes("compute_config") and bool(pools) != bool(role):
        findings.refuse(
            "EKS takes a nodeRoleArn with nodePools, and neither without the other",
            field="compute_config",
        )
    if findings.changes(*_NODE_ROLE):
        await check_role(
            findings,
            role,
            assumed_by=trust.service_principal("ec2.amazonaws.com"),
            field=_NODE_ROLE,
        )


def _check_endpoints(findings: Findings) -> None:
    """Refuse to turn off both API endpoints, and ask before anyone loses access to one."""
    old, new = (body.get("resources_vpc_config") for body in (findings.before, findings.after))
    is_public = dig(new, "endpointPublicAccess", default=True)
    if not (is_public or dig(new, "endpointPrivateAccess")):
        findings.refuse(
            "EKS needs the public or the private endpoint to be on", field="resources_vpc_config"
        )
    if dig(old, "endpointPrivateAccess") and not dig(new, "endpointPrivateAccess"):
        reason = "nodes and clients in its VPC lose the private endpoint"
        findings.require_consent(ConsentKind.ENDPOINT_ACCESS, reason)
    was_public = old and dig(old, "endpointPublicAccess", default=True)
    if not was_public:
        return
    old_blocks, allowed = (
        dig(each, "publicAccessCidrs", default=["0.0.0.0/0"]) for each in (old, new)
    )
    if not is_public:
        reason = "you lose access to the cluster, unless you reach it through its VPC"
        findings.require_consent(ConsentKind.ENDPOINT_ACCESS, reason)
    elif not all(_is_within(block, allowed) for block in old_blocks):
        reason = "you lose access to the cluster if your address is no longer allowed"
        findings.require_consent(ConsentKind.ENDPOINT_ACCESS, reason)


def _is_within(block: str, allowed: object) -> bool:
    """Tell whether some allowed CIDR block is known to cover all of this one."""
    inner = ipaddress.ip_network(block, strict=False)
    # A list or an item that only another change's result will fill in is skipped.
    for text in filter(known_text, items_if_known(allowed)):
        outer = ipaddress.ip_network(text, strict=False)
        if inner.network_address in outer and inner.broadcast_address in outer:
            return True
    return False


def _check_network(findings: Findings) -> None:
    """Refuse the changes to a cluster's network that AWS cannot make in place.

    Of `kubernetes_network_config`, only Auto Mode's elasticLoadBalancing can change.
    """
    # With `skip_in_undo`, an undo leaves this field as it is, and does not fail.
    if dig(findings.before, *_EGRESS_MODE) == "CUSTOMER_ROUTED" and findings.changes(*_EGRESS_MODE):
        findings.refuse(
            "the controlPlaneEgressMode cannot go back", field=_EGRESS_MODE, skip_in_undo=True
        )
    for each in findings.change.differences:
        is_network = each.path[0] == "kubernetes_network_config"
        if is_network and each.path[1:2] not in ((), ("elasticLoadBalancing",)):
            findings.refuse(
                f"AWS cannot change a cluster's {format_path(each.path)} in place", field=each.path
            )


async def _check_authentication(findings: Findings) -> None:
    """Let the authenticationMode go only one step forward, and ask if that locks the user out."""
    old, new = authentication_mode(findings.before), authentication_mode(findings.after)
    if old == new or not {old, new} <= set(AUTH_MODES):
        return
    if (step := AUTH_MODES.index(new) - AUTH_MODES.index(old)) != 1:
        findings.refuse(
            "the authenticationMode goes one step at a time, and never back: "
            f"{', '.join(AUTH_MODES)}",
            field=AUTHENTICATION_MODE,
            skip_in_undo=step < 0,  # An undo then leaves the mode as it is, and does not fail.
        )
    findings.warn("the authenticationMode cannot go back")
    if new != "API":
        return
    findings.warn("whoever is only in the aws-auth ConfigMap loses access")
    with findings.warn_if_cannot_check("whether you have an access entry"):
        caller = await findings.reads.account.caller()
        entries = await findings.list_as_planned(
            aws_kinds.ACCESS_ENTRY, findings.before["resource_id"]
        )
        if not any(is_same_principal(each.address.name, caller) for each in entries):
            reason = f"this removes your own access: {caller} has no access entry yet"
            findings.require_consent(ConsentKind.OWN_ACCESS, reason)


async def _check_upgrade_policy(findings: Findings) -> None:
    """Refuse the upgrade policy STANDARD for a cluster that is in extended support already."""
    path, version = ("upgrade_policy", "supportType"), findings.before.get("version", "")
    if findings.changes(*path) and dig(findings.after, *path) == "STANDARD":
        with findings.warn_if_cannot_check("whether its version is still in standard support"):
            versions = await catalogue.kubernetes_versions(findings.reads.account)
            if dig(versions, version, "versionStatus") == "EXTENDED_SUPPORT":
                # With `skip_in_undo`, an undo leaves this field as it is, and does not fail.
                findings.refuse(
                    f"{version} is in extended support: upgrade it first",
                    field=path,
                    skip_in_undo=True,
                )
