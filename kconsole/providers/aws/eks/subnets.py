"""Refuses the subnets that EKS would not take for a cluster, a node group or a Fargate profile."""

from collections.abc import Iterator, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown, known_text
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.values import items_if_known

SUBNET_IDS = ("resources_vpc_config", "subnetIds")


def subnet_references(ids: object) -> Iterator[ResourceName]:
    """Yield a reference for each subnet id in a list, bar those known only after the apply."""
    known = filter(known_text, items_if_known(ids))
    return (ResourceName(aws_kinds.SUBNET, each) for each in known)


async def check_cluster_subnets(findings: Findings) -> None:
    """Require a cluster's subnets to span two or more zones of one VPC. Neither may change."""
    ids = dig(findings.after, *SUBNET_IDS, default=[])
    # The whole list may be a placeholder, for a value that is known only after an apply.
    if not isinstance(ids, list):
        return
    needs_two = "EKS needs subnets in at least two availability zones"
    if len(ids) < 2:
        findings.refuse(needs_two, field=SUBNET_IDS)
    with findings.warn_if_cannot_check("its subnets"):
        subnets = await _expected_subnets(findings, *SUBNET_IDS)
        own_vpc = dig(findings.change.live, "resources_vpc_config", "vpcId")
        # `known_text` gives "" for the id of a VPC that the plan has yet to create.
        if len({own_vpc, *(known_text(each["vpc_id"]) for each in subnets)} - {None, ""}) > 1:
            findings.refuse(
                "a cluster's subnets are all in one VPC, which cannot change",
                field=SUBNET_IDS,
            )
        zones = _zones(subnets)
        if len(subnets) != len(ids) or "" in zones:
            return  # Some subnet, or its zone, is not known yet.
        if len(zones) == 1:
            findings.refuse(f"{needs_two}, and these are in {zones[0]}", field=SUBNET_IDS)
        old_subnets = [
            await findings.read_as_planned(*each)
            for each in subnet_references(dig(findings.before, *SUBNET_IDS))
        ]
        if old_subnets and all(old_subnets) and zones != (original := _zones(old_subnets)):
            findings.refuse(
                f"a cluster's subnets stay in its original zones, {', '.join(original)}, "
                f"and these are in {', '.join(zones)}",
                field=SUBNET_IDS,
            )


async def require_subnets_in_cluster_vpc(findings: Findings, cluster: Body) -> list[Body]:
    """Refuse a change's `subnets` outside its cluster's VPC; return all that a plan can find."""
    subnets = await _expected_subnets(findings, "subnets")
    cluster_subnet = next(subnet_references(dig(cluster, *SUBNET_IDS)), None)
    # The cluster's VPC is that of its first subnet. `known_text` gives "" for an id that is known
    # only after the apply, which cannot be checked.
    vpc = known_text(
        dig(cluster_subnet and await findings.read_as_planned(*cluster_subnet), "vpc_id")
    )
    for each in subnets:
        if vpc and known_text(each["vpc_id"]) not in ("", vpc):
            findings.refuse(
                f"{each['cidr_block']} is not in its cluster's VPC, {vpc}", field="subnets"
            )
    return subnets


async def check_subnets_are_private(findings: Findings, subnets: list[Body]) -> None:
    """Refuse a subnet whose route table leads straight to an internet gateway."""
    for subnet in (each for each in subnets if known_text(each["vpc_id"])):
        tables = await findings.reads.account.list_all(
            "ec2.describe_route_tables",
            "RouteTables",
            Filters=[{"Name": "vpc-id", "Values": [subnet["vpc_id"]]}],
        )
        by_subnet = {
            "main" if each.get("Main") else each.get("SubnetId"): table
            for table in tables
            for each in table.get("Associations", ())
        }
        # A subnet with no route table of its own uses the VPC's main one.
        table = by_subnet.get(subnet["resource_id"]) or by_subnet.get("main") or {}
        if any(each.get("GatewayId", "").startswith("igw-") for each in table.get("Routes", ())):
            findings.refuse(
                f"Fargate takes only private subnets, and {subnet['cidr_block']} has a route to an "
                "internet gateway",
                field="subnets",
            )


async def _expected_subnets(findings: Findings, *path: str) -> list[Body]:
    """Return the subnets whose ids are at a path in the change's arguments. Refuse a missing one.

    If some ids are known only after an apply, add the subnets that the plan creates and that this
    resource declares a dependency on.
    """
    by_id = {
        each.name: await findings.read_as_planned(*each)
        for each in subnet_references(dig(findings.after, *path))
    }
    if missing := [name for name, subnet in by_id.items() if subnet is None]:
        findings.refuse(f"there is no subnet {join_truncated(missing)}", field=path)
    subnets = list(by_id.values())
    if has_unknown(dig(findings.after, *path)):
        subnets += [
            other.after
            for other in findings.other_changes.values()
            if other.state.key in findings.change.state.requires
            and other.state.type == aws_kinds.SUBNET.type
            and not other.before  # It does not exist yet.
        ]
    return [each for each in subnets if each]


def _zones(subnets: Sequence[Body | None]) -> list[str]:
    """List the subnets' availability zones, sorted; an empty one stands for any not known yet."""
    return sorted({known_text(dig(each, "availability_zone")) for each in subnets})
