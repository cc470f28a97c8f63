"""aws.ec2.subnet. AWS picks a subnet's id, so it is known by its VPC and CIDR block."""

import ipaddress
from collections.abc import Iterator, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.state import Address, State
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.aws import tags
from kconsole.providers.aws.resource_type import Argument, AwsWriter, Call, ResourceType, given

_FLAGS = {
    "map_public_ip_on_launch": "MapPublicIpOnLaunch",
    "assign_ipv6_address_on_creation": "AssignIpv6AddressOnCreation",
    "enable_dns_64": "EnableDns64",
}
_FIELDS = {
    "resource_id": "SubnetId",
    "vpc_id": "VpcId",
    "cidr_block": "CidrBlock",
    "availability_zone": "AvailabilityZone",
    "availability_zone_id": "AvailabilityZoneId",
    "outpost_arn": "OutpostArn",
    "map_customer_owned_ip_on_launch": "MapCustomerOwnedIpOnLaunch",
    "customer_owned_ipv4_pool": "CustomerOwnedIpv4Pool",
    "private_dns_name_options_on_launch": "PrivateDnsNameOptionsOnLaunch",
    "enable_lni_at_device_index": "EnableLniAtDeviceIndex",
    "tags": "Tags",
    "state": "State",
    **_FLAGS,
}


def _block(cidr: str) -> str:
    return str(ipaddress.ip_network(cidr, strict=False))


class Subnet(ResourceType):
    kind = aws_kinds.SUBNET
    arguments = {
        "resource_id": Argument(help="The subnet's id, which AWS picks."),
        "vpc_id": Argument(required=True, immutable=True),
        "cidr_block": Argument(required=True, immutable=True, normalize=_block),
        "ipv6_cidr_block": Argument(immutable=True, can_be_added=True, normalize=_block),
        **dict.fromkeys(
            ("availability_zone", "availability_zone_id", "outpost_arn"), Argument(immutable=True)
        ),
        **dict.fromkeys((*_FLAGS, "map_customer_owned_ip_on_launch"), Argument(bool)),
        "customer_owned_ipv4_pool": Argument(),
        "private_dns_name_options_on_launch": Argument(dict, merges=True),
        "enable_lni_at_device_index": Argument(int, empty=""),
        "tags": tags.TAGS,
    }
    write_only = {"disable_lni_at_device_index": Argument(bool)}
    columns = ("resource_id", "availability_zone", "state")
    example = {"vpc_id": "vpc-0123456789abcdef0", "cidr_block": "10.0.1.0/24"}

    def place(self, body: Body) -> tuple[str, str]:
        return body.get("vpc_id", ""), body.get("cidr_block") or body["resource_id"]

    def state_id(self, body: Body) -> str:
        return str(body.get("resource_id", "example"))

    async def identify(self, state: State) -> Body:
        body = state.body
        if (subnet_id := body.get("resource_id")) not in (None, UNKNOWN):
            if found := await self._matching({"subnet-id": str(subnet_id)}):
                for name in ("vpc_id", "cidr_block"):
                    if state.present and body.get(name) not in (None, UNKNOWN, found[0][name]):
                        raise StateError(
                            f"{state.source.at(name)}AWS cannot change a subnet's {name}. "
                            "Make another subnet."
                        )
                return given(
                    **{name: found[0][name] for name in ("resource_id", "vpc_id", "cidr_block")}
                )
            if not state.present:
                return {"resource_id": subnet_id, "vpc_id": "", "cidr_block": ""}
        return {
            "resource_id": UNKNOWN,
            "vpc_id": body.get("vpc_id"),
            "cidr_block": body.get("cidr_block"),
        }

    async def read(self, address: Address) -> Body | None:
        by_id = address.name.startswith("subnet-")
        filters = (
            {"subnet-id": address.name}
            if by_id
            else {"vpc-id": address.scope, "cidr-block": address.name}
        )
        return next(iter(await self._matching(filters)), None)

    async def everything(self) -> Sequence[Body | str]:
        return sorted(await self._matching({}), key=self.place)

    def health(self, live: Body) -> Health:
        state = str(live["state"])
        if state == "available":
            return Health.ready()
        return Health.progressing(state) if state == "pending" else Health.failed(state)

    def creation(self, after: Body, options: Body) -> Call:
        zone = after.get("availability_zone")
        labels = tags.as_list(after.get("tags", {}))
        return "ec2.create_subnet", given(
            VpcId=after["vpc_id"],
            CidrBlock=after["cidr_block"],
            Ipv6CidrBlock=after.get("ipv6_cidr_block"),
            AvailabilityZone=zone,
            AvailabilityZoneId=None if zone else after.get("availability_zone_id"),
            OutpostArn=after.get("outpost_arn"),
            TagSpecifications=labels and [{"ResourceType": "subnet", "Tags": labels}],
        )

    async def create(self, write: AwsWriter, after: Body, options: Body) -> None:
        action, parameters = self.creation(after, options)
        made = _body((await write(action, **parameters))["Subnet"])
        differing = {
            name: value for name, value in after.items() if value and value != made.get(name)
        }
        for attribute in _attributes(made, differing):
            await write("ec2.modify_subnet_attribute", SubnetId=made["resource_id"], **attribute)

    async def update(self, write: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        subnet_id = live["resource_id"]
        if block := changed.get("ipv6_cidr_block"):
            await write("ec2.associate_subnet_cidr_block", SubnetId=subnet_id, Ipv6CidrBlock=block)
        for attribute in _attributes(live, changed):
            await write("ec2.modify_subnet_attribute", SubnetId=subnet_id, **attribute)
        added, removed = tags.changes(live, changed)
        if removed:
            await write(
                "ec2.delete_tags", Resources=[subnet_id], Tags=[{"Key": key} for key in removed]
            )
        if added:
            await write("ec2.create_tags", Resources=[subnet_id], Tags=tags.as_list(added))

    async def delete(self, write: AwsWriter, live: Body, options: Body) -> None:
        await write("ec2.delete_subnet", SubnetId=live["resource_id"])

    async def _matching(self, filters: dict[str, str]) -> list[Body]:
        asked = [{"Name": name, "Values": [value]} for name, value in filters.items()]
        return list(
            map(
                _body,
                await self.account.all("ec2.describe_subnets", "Subnets", **given(Filters=asked)),
            )
        )


def _body(subnet: Body) -> Body:
    blocks = subnet.get("Ipv6CidrBlockAssociationSet") or ()
    ipv6 = (
        b["Ipv6CidrBlock"]
        for b in blocks
        if dig(b, "Ipv6CidrBlockState", "State") in ("associated", "associating")
    )
    return {name: subnet.get(key) for name, key in _FIELDS.items()} | {
        "ipv6_cidr_block": next(ipv6, None)
    }


def _attributes(live: Body, changed: Body) -> Iterator[Body]:
    """AWS changes one attribute in each call."""
    yield from ({key: {"Value": changed[name]}} for name, key in _FLAGS.items() if name in changed)
    if changed.keys() & {"map_customer_owned_ip_on_launch", "customer_owned_ipv4_pool"}:
        now = live | changed
        mapped = {"Value": bool(now["map_customer_owned_ip_on_launch"])}
        yield given(
            MapCustomerOwnedIpOnLaunch=mapped, CustomerOwnedIpv4Pool=now["customer_owned_ipv4_pool"]
        )
    for key, value in changed.get("private_dns_name_options_on_launch", {}).items():
        if value != dig(live, "private_dns_name_options_on_launch", key, default=False):
            yield (
                {"PrivateDnsHostnameTypeOnLaunch": value}
                if key == "HostnameType"
                else {f"{key}OnLaunch": {"Value": value}}
            )
    if index := changed.get("enable_lni_at_device_index"):
        yield {"EnableLniAtDeviceIndex": index}
    elif "enable_lni_at_device_index" in changed:
        yield {"DisableLniAtDeviceIndex": {"Value": True}}
