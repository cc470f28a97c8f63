"""Refuses the subnets that EKS would not take for a cluster, a node group or a Fargate profile."""

from collections.abc import Iterator, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown, known_text
from kconsole.providers.aws.findings import Findings, Name

SUBNETS = ("resources_vpc_config", "subnetIds")


def subnets_named(ids: object) -> Iterator[Name]:
    """Yield the subnets in a list of ids, bar those that are not known yet."""
    known = filter(known_text, ids if isinstance(ids, list) else ())
    return (Name(aws_kinds.SUBNET, each) for each in known)


async def check_of_cluster(findings: Findings) -> None:
    ids = dig(findings.after, *SUBNETS, default=[])
    if not isinstance(ids, list):
        return
    needs_two = "EKS needs subnets in at least two availability zones"
    if len(ids) < 2:
        findings.refuse(needs_two, *SUBNETS)
    with findings.checking("its subnets"):
        subnets = await _subnets_to_be(findings, *SUBNETS)
        own_vpc = dig(findings.change.live, "resources_vpc_config", "vpcId")
        if len({own_vpc, *(known_text(each["vpc_id"]) for each in subnets)} - {None, ""}) > 1:
            findings.refuse("a cluster's subnets are all in one VPC, which cannot change", *SUBNETS)
        zones = _zones(subnets)
        if len(subnets) != len(ids) or "" in zones:
            return
        if len(zones) == 1:
            findings.refuse(f"{needs_two}, and these are in {zones[0]}", *SUBNETS)
        had = [await findings.one(*each) for each in subnets_named(dig(findings.before, *SUBNETS))]
        if had and all(had) and zones != (original := _zones(had)):
            findings.refuse(
                f"a cluster's subnets stay in its original zones, {', '.join(original)}, "
                f"and these are in {', '.join(zones)}",
                *SUBNETS,
            )


async def check_in_vpc(findings: Findings, cluster: Body) -> list[Body]:
    """Refuse `subnets` that are not in a cluster's VPC, and return those that can be told."""
    subnets = await _subnets_to_be(findings, "subnets")
    own = next(subnets_named(dig(cluster, *SUBNETS)), None)
    vpc = known_text(dig(own and await findings.one(*own), "vpc_id"))
    for each in subnets:
        if vpc and known_text(each["vpc_id"]) not in ("", vpc):
            findings.refuse(f"{each['cidr_block']} is not in its cluster's VPC, {vpc}", "subnets")
    return subnets


async def check_private(findings: Findings, subnets: list[Body]) -> None:
    """Refuse a subnet whose route table leads straight to an internet gateway."""
    for subnet in (each for each in subnets if known_text(each["vpc_id"])):
        tables = await findings.lookups.account.list_all(
            "ec2.describe_route_tables",
            "RouteTables",
            Filters=[{"Name": "vpc-id", "Values": [subnet["vpc_id"]]}],
        )
        by_subnet = {
            "main" if each.get("Main") else each.get("SubnetId"): table
            for table in tables
            for each in table.get("Associations", ())
        }
        table = by_subnet.get(subnet["resource_id"]) or by_subnet.get("main") or {}
        if any(each.get("GatewayId", "").startswith("igw-") for each in table.get("Routes", ())):
            findings.refuse(
                f"Fargate takes only private subnets, and {subnet['cidr_block']} has a route to an "
                "internet gateway",
                "subnets",
            )


async def _subnets_to_be(findings: Findings, *path: str) -> list[Body]:
    """Read the subnets at a path, with the new ones that it refers to. Refuse a missing one."""
    found = {
        each.name: await findings.one(*each) for each in subnets_named(dig(findings.after, *path))
    }
    if missing := [name for name, subnet in found.items() if subnet is None]:
        findings.refuse(f"there is no subnet {join_truncated(missing)}", *path)
    requires = findings.change.state.requires
    referred = (each for each in findings.others.values() if each.state.key in requires)
    new = [c.after for c in referred if c.state.type == aws_kinds.SUBNET.type and not c.before]
    is_by_reference = has_unknown(dig(findings.after, *path))
    return [each for each in (*found.values(), *(new if is_by_reference else ())) if each]


def _zones(subnets: Sequence[Body | None]) -> list[str]:
    return sorted({known_text(dig(each, "availability_zone")) for each in subnets})
