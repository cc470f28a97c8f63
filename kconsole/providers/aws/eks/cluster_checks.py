"""Refuses the settings and deletes of a cluster that EKS would, and asks before a loss."""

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
    AUTO_MODE,
    LOG_TYPES,
    authentication_mode,
)
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.roles import check_role

_POOLS, _NODE_ROLE = ("compute_config", "nodePools"), ("compute_config", "nodeRoleArn")
_EGRESS = ("resources_vpc_config", "controlPlaneEgressMode")
MODES = ("CONFIG_MAP", "API_AND_CONFIG_MAP", "API")


async def check_delete(findings: Findings) -> None:
    """Refuse while anything keeps the cluster, before its add-ons are deleted in vain."""
    name = findings.before["resource_id"]
    if findings.before.get("deletion_protection"):
        findings.refuse("it has deletion protection. Set deletion_protection to false first.")
    for kind, noun in (
        (aws_kinds.NODEGROUP, "node groups"),
        (aws_kinds.FARGATE_PROFILE, "Fargate profiles"),
    ):
        with findings.checking(f"whether it has {noun}, which stop its delete"):
            if names := [each.address.name for each in await findings.all_of(kind, name)]:
                findings.refuse(
                    f"AWS does not delete a cluster that has {noun}: {join_truncated(names)}. "
                    "Delete them first, or in the same plan."
                )
    findings.warn(
        "the load balancers of its Services and Ingresses may stay, cost money and hold its "
        "subnets: delete those objects first"
    )
    findings.ask_to_delete("its add-ons, and every Kubernetes object in it, go with it")


async def check_settings(findings: Findings) -> None:
    """Check a create or an update, bar its version."""
    if not has_unknown([dig(findings.after, *path) for path in (*AUTO_MODE, AUTHENTICATION_MODE)]):
        _check_auto_mode(findings)
    await _check_pools(findings)
    _check_spelling(findings)
    _check_endpoints(findings)
    if findings.changes(*subnets.SUBNETS) and not findings.after.get("outpost_config"):
        await subnets.check_of_cluster(findings)
    if findings.before:
        _check_network(findings)
        await _check_authentication(findings)
        await _check_support(findings)


def _check_spelling(findings: Findings) -> None:
    """Find the typos that EKS would refuse only after an earlier update of the same change."""
    for name in dig(findings.after, "logging", "clusterLogging", 0, "types", default=()):
        if known_text(name) and name not in LOG_TYPES and findings.changes("logging"):
            findings.refuse(f"there is no log '{name}'.{did_you_mean(name, LOG_TYPES)}", "logging")
    path = "resources_vpc_config", "publicAccessCidrs"
    blocks = dig(findings.after, *path)
    for block in filter(known_text, blocks if isinstance(blocks, list) else ()):
        try:
            is_whole = str(ipaddress.ip_network(block)) == block.lower()
        except ValueError:
            is_whole = False
        if not is_whole and findings.changes(*path):
            findings.refuse(f"'{block}' is not a CIDR block, such as 203.0.113.7/32", *path)


def _check_auto_mode(findings: Findings) -> None:
    if not any(
        findings.changes(*path[:2]) or findings.changes("compute_config") for path in AUTO_MODE
    ):
        return
    before, after, role = findings.before, findings.after, _NODE_ROLE
    switches = {bool(dig(after, *path)) for path in AUTO_MODE}
    if len(switches) > 1:
        findings.refuse(
            f"Auto Mode is {', '.join(map(format_path, AUTO_MODE))}: EKS takes them all true, or "
            "all false",
            *next((path for path in AUTO_MODE if findings.changes(*path)), ()),
        )
    if switches == {False}:
        if dig(before, *AUTO_MODE[0]):
            reason = "EKS terminates Auto Mode's nodes, and deletes its load balancers"
            findings.ask(ConsentKind.AUTO_MODE, reason)
        return
    had, has = (dig(each, *_POOLS, default=[]) for each in (before, after))
    if isinstance(has, list) and (ended := [pool for pool in had if pool not in has]):
        reason = f"EKS drains and terminates the nodes of the pool {join_truncated(ended)}"
        findings.ask(ConsentKind.AUTO_MODE, reason)
    if authentication_mode(after) == "CONFIG_MAP":
        findings.refuse(
            "Auto Mode needs the authenticationMode API or API_AND_CONFIG_MAP", *AUTO_MODE[0]
        )
    if not before and findings.change.state.body.get("bootstrap_self_managed_addons"):
        findings.refuse("Auto Mode needs it to be false", "bootstrap_self_managed_addons")
    has_role = dig(before, *AUTO_MODE[0]) and dig(before, *role)
    if has_role and findings.changes(*role) and known_text(dig(after, *role)):
        findings.refuse("AWS cannot change the node role while Auto Mode is on", *role)


def settle_pools(findings: Findings) -> None:
    """Let the node role go with the last pool, since EKS takes neither without the other."""
    before, after, state = findings.before, findings.after, findings.change.state
    if dig(after, *_POOLS) == [] and not dig(before, *_POOLS):
        after = after if has_path(before, _POOLS) else without(after, _POOLS)
    is_asked_for = has_path(state.body, _NODE_ROLE) and not state.is_edit
    findings.amend(after)
    if findings.changes("compute_config") and not dig(after, *_POOLS) and not is_asked_for:
        findings.amend(without(after, _NODE_ROLE))


async def _check_pools(findings: Findings) -> None:
    pools, role = dig(findings.after, *_POOLS), dig(findings.after, *_NODE_ROLE)
    if findings.changes("compute_config") and bool(pools) != bool(role):
        findings.refuse(
            "EKS takes a nodeRoleArn with nodePools, and neither without the other",
            "compute_config",
        )
    if findings.changes(*_NODE_ROLE):
        await check_role(findings, role, trust.service("ec2.amazonaws.com"), *_NODE_ROLE)


def _check_endpoints(findings: Findings) -> None:
    old, new = (body.get("resources_vpc_config") for body in (findings.before, findings.after))
    is_public = dig(new, "endpointPublicAccess", default=True)
    if not (is_public or dig(new, "endpointPrivateAccess")):
        findings.refuse(
            "EKS needs the public or the private endpoint to be on", "resources_vpc_config"
        )
    if dig(old, "endpointPrivateAccess") and not dig(new, "endpointPrivateAccess"):
        reason = "nodes and clients in its VPC lose the private endpoint"
        findings.ask(ConsentKind.ENDPOINT_ACCESS, reason)
    if not (old and dig(old, "endpointPublicAccess", default=True)):
        return
    was, allowed = (dig(each, "publicAccessCidrs", default=["0.0.0.0/0"]) for each in (old, new))
    if not is_public:
        reason = "you lose access to the cluster, unless you reach it through its VPC"
        findings.ask(ConsentKind.ENDPOINT_ACCESS, reason)
    elif not all(_is_within(block, allowed) for block in was):
        reason = "you lose access to the cluster if your address is no longer allowed"
        findings.ask(ConsentKind.ENDPOINT_ACCESS, reason)


def _is_within(block: str, allowed: object) -> bool:
    """Tell whether some allowed CIDR block is known to cover all of this one."""
    inner = ipaddress.ip_network(block, strict=False)
    for text in filter(known_text, allowed if isinstance(allowed, list) else ()):
        outer = ipaddress.ip_network(text, strict=False)
        if inner.network_address in outer and inner.broadcast_address in outer:
            return True
    return False


def _check_network(findings: Findings) -> None:
    if dig(findings.before, *_EGRESS) == "CUSTOMER_ROUTED" and findings.changes(*_EGRESS):
        findings.refuse("the controlPlaneEgressMode cannot go back", *_EGRESS, one_way=True)
    for each in findings.change.differences:
        is_network = each.path[0] == "kubernetes_network_config"
        if is_network and each.path[1:2] not in ((), ("elasticLoadBalancing",)):
            findings.refuse(
                f"AWS cannot change a cluster's {format_path(each.path)} in place", *each.path
            )


async def _check_authentication(findings: Findings) -> None:
    old, new = authentication_mode(findings.before), authentication_mode(findings.after)
    if old == new or not {old, new} <= set(MODES):
        return
    if (step := MODES.index(new) - MODES.index(old)) != 1:
        findings.refuse(
            f"the authenticationMode goes one step at a time, and never back: {', '.join(MODES)}",
            *AUTHENTICATION_MODE,
            one_way=step < 0,
        )
    findings.warn("the authenticationMode cannot go back")
    if new != "API":
        return
    findings.warn("whoever is only in the aws-auth ConfigMap loses access")
    with findings.checking("whether you have an access entry"):
        caller = await findings.lookups.account.caller()
        entries = await findings.all_of(aws_kinds.ACCESS_ENTRY, findings.before["resource_id"])
        if not any(is_same_principal(each.address.name, caller) for each in entries):
            reason = f"this removes your own access: {caller} has no access entry yet"
            findings.ask(ConsentKind.OWN_ACCESS, reason)


async def _check_support(findings: Findings) -> None:
    path, version = ("upgrade_policy", "supportType"), findings.before.get("version", "")
    if findings.changes(*path) and dig(findings.after, *path) == "STANDARD":
        with findings.checking("whether its version is still in standard support"):
            versions = await catalogue.kubernetes_versions(findings.lookups.account)
            if dig(versions, version, "versionStatus") == "EXTENDED_SUPPORT":
                findings.refuse(
                    f"{version} is in extended support: upgrade it first", *path, one_way=True
                )
