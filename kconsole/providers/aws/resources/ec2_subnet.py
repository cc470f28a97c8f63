"""Manages EC2 subnets, each declared in a file as a `state`: aws.ec2.subnet."""

import ipaddress
from collections.abc import Iterator, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import UNKNOWN, Unknown
from kconsole.providers.aws import tags
from kconsole.providers.aws.eks.descriptions import with_keys_spelled_as, with_one_of
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Order,
    PendingCall,
    ResourceType,
)
from kconsole.providers.aws.values import without_empty

_BOOLEAN_ATTRIBUTES = {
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
    "free_addresses": "AvailableIpAddressCount",
    **_BOOLEAN_ATTRIBUTES,
}


def _normalize_cidr(cidr: str) -> str:
    return str(ipaddress.ip_network(cidr, strict=False))


def _normalize_dns_options(given: Body) -> Body:
    """Spell a subnet's DNS options as EC2 does; raise ValueError for one that it would reject."""
    # They are set after CreateSubnet, so the check of that call's parameters does not see them.
    switches = ("EnableResourceNameDnsARecord", "EnableResourceNameDnsAAAARecord")
    options = with_keys_spelled_as(given, "HostnameType", *switches)
    for key in switches:
        if not isinstance(options.get(key, False), bool | Unknown):
            raise ValueError(f"{key} must be true or false")
    return with_one_of(options, "HostnameType", ("ip-name", "resource-name"))


class Subnet(ResourceType):
    """A subnet. AWS picks its id, so its address is its VPC and CIDR block."""

    kind = aws_kinds.SUBNET
    create_operation = "ec2.CreateSubnet"
    arguments = {
        "resource_id": Argument(help="The subnet's id, which AWS picks."),
        "vpc_id": Argument(required=True, immutable=True),
        "cidr_block": Argument(required=True, immutable=True, normalize=_normalize_cidr),
        "ipv6_cidr_block": Argument(immutable=True, can_be_added=True, normalize=_normalize_cidr),
        **dict.fromkeys(
            ("availability_zone", "availability_zone_id", "outpost_arn"), Argument(immutable=True)
        ),
        **dict.fromkeys((*_BOOLEAN_ATTRIBUTES, "map_customer_owned_ip_on_launch"), Argument(bool)),
        "customer_owned_ipv4_pool": Argument(),
        "private_dns_name_options_on_launch": Argument(
            dict, merges=True, normalize=_normalize_dns_options
        ),
        "enable_lni_at_device_index": Argument(int, empty=""),
        "tags": tags.TAGS,
    }
    write_only = {"disable_lni_at_device_index": Argument(bool)}
    has_name = False
    columns = ("resource_id", "availability_zone", "state")
    template = {"vpc_id": "vpc-0123456789abcdef0", "cidr_block": "10.0.1.0/24"}

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return a subnet's VPC and CIDR block, or its id if it has no known block."""
        return body.get("vpc_id", ""), body.get("cidr_block") or body["resource_id"]

    def default_state_id(self, body: Body) -> str:
        """Label a subnet's entry in a file by its AWS id, or as `example` if it has none yet."""
        return str(body.get("resource_id", "example"))

    def replace_aliases(self, body: Body) -> Body:
        """Treat `disable_lni_at_device_index` as clearing `enable_lni_at_device_index`."""
        body = dict(body)
        if body.pop("disable_lni_at_device_index", False):
            body["enable_lni_at_device_index"] = ""
        return body

    async def identifying_arguments(self, state: State) -> Body:
        """Return the id, VPC and CIDR block of the subnet that a state means.

        A live id decides the other two. Otherwise take the state's, and unless it is a delete (not
        `present`) leave the id UNKNOWN, for AWS to pick.
        """
        body = state.body
        if _is_known(subnet_id := body.get("resource_id")):
            if found := await self._describe({"subnet-id": str(subnet_id)}):
                live = found[0]
                for name in ("vpc_id", "cidr_block"):
                    if state.present and _is_known(body.get(name)) and body[name] != live[name]:
                        raise StateError(
                            f"{state.source.at(name)}AWS cannot change a subnet's {name}. "
                            "Make another subnet."
                        )
                return without_empty(
                    **{name: live[name] for name in ("resource_id", "vpc_id", "cidr_block")}
                )
            if not state.present:
                # The id to delete is gone. A delete from a file falls back on the VPC and block.
                # Any other must spare a newer subnet there, so blank them, and go by the id alone.
                is_from_file = not state.edit_base  # And not from an undo or the console.
                vpc_and_block = {name: body.get(name) for name in ("vpc_id", "cidr_block")}
                if is_from_file and all(map(_is_known, vpc_and_block.values())):
                    return {"resource_id": subnet_id, **vpc_and_block}
                return {"resource_id": subnet_id, "vpc_id": "", "cidr_block": ""}
            if _is_known(body.get("vpc_id")) and _is_known(body.get("cidr_block")):
                # The subnet is made again: let the states that give its old id find the new one.
                self.address_by_deleted_id[str(subnet_id)] = self.address(target="", body=body)
        return {
            "resource_id": UNKNOWN,
            "vpc_id": body.get("vpc_id"),
            "cidr_block": body.get("cidr_block"),
        }

    async def read(self, address: Address) -> Body | None:
        """Read a subnet by its VPC and CIDR block, or by its id; None if it does not exist."""
        by_id = address.name.startswith("subnet-")
        filters = (
            {"subnet-id": address.name}
            if by_id
            else {"vpc-id": address.scope, "cidr-block": address.name}
        )
        return next(iter(await self._describe(filters)), None)

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        found = await self._describe({"vpc-id": scope} if scope else {})
        return sorted(found, key=self.scope_and_name)

    def order(self, state: State, live: Body | None) -> Order:
        """Provide the subnet's id as a dependency key, for the resources in it to wait on.

        If it replaces a deleted subnet, provide that one's id too, which files may still give.
        """
        ids = [
            deleted_id
            for deleted_id, address in self.address_by_deleted_id.items()
            if address._replace(target=state.address.target) == state.address
        ]
        ids += [live["resource_id"]] if live else []
        return Order(provides=tuple(ResourceName(self.kind, each) for each in ids))

    async def check(self, findings: Findings) -> None:
        """Refuse the delete of a subnet that something will still be in."""
        if not findings.is_delete:
            return
        findings.require_consent_if_id_differs()
        name = ResourceName(self.kind, findings.before["resource_id"])
        kinds = (aws_kinds.CLUSTER, aws_kinds.NODEGROUP, aws_kinds.FARGATE_PROFILE)
        if users := await findings.users_of(name, kinds):
            findings.refuse(f"it is in use by {join_truncated(users)}")
        with findings.warn_if_cannot_check(
            "whether it has network interfaces, which stop its delete"
        ):
            in_subnet = [{"Name": "subnet-id", "Values": [name.name]}]
            interfaces = await self.account.list_all(
                "ec2.describe_network_interfaces", "NetworkInterfaces", Filters=in_subnet
            )
            if others := [
                each["NetworkInterfaceId"] for each in interfaces if not _belongs_to_eks(each)
            ]:
                findings.refuse(
                    "AWS does not delete a subnet that has network interfaces: "
                    + join_truncated(others)
                )

    def health(self, live: Body) -> Health:
        state = str(live["state"])
        if state == "available":
            return Health.ready()
        return Health.progressing(state) if state == "pending" else Health.failed(state)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        zone = after.get("availability_zone")
        parameters = without_empty(
            VpcId=after["vpc_id"],
            CidrBlock=after["cidr_block"],
            Ipv6CidrBlock=after.get("ipv6_cidr_block"),
            AvailabilityZone=zone,
            AvailabilityZoneId=None if zone else after.get("availability_zone_id"),
            OutpostArn=after.get("outpost_arn"),
            TagSpecifications=tags.ec2_specifications("subnet", after),
        )
        return PendingCall("ec2.create_subnet", parameters)

    async def create(self, writer: AwsWriter, after: Body, options: Body) -> None:
        """Create a subnet, then set the attributes that CreateSubnet does not take."""
        call = self.create_call(after, options)
        created = _live_body((await writer.call(call.operation, **call.parameters))["Subnet"])
        differing = {
            name: value for name, value in after.items() if value and value != created.get(name)
        }
        for attribute in _attribute_changes(created, differing):
            await writer.call(
                "ec2.modify_subnet_attribute", SubnetId=created["resource_id"], **attribute
            )

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Associate a new IPv6 block, then set each changed attribute, then the tags."""
        subnet_id = live["resource_id"]
        if block := changed.get("ipv6_cidr_block"):
            await writer.call(
                "ec2.associate_subnet_cidr_block", SubnetId=subnet_id, Ipv6CidrBlock=block
            )
        for attribute in _attribute_changes(live, changed):
            await writer.call("ec2.modify_subnet_attribute", SubnetId=subnet_id, **attribute)
        await tags.update_ec2(writer, live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call("ec2.delete_subnet", SubnetId=live["resource_id"])

    async def _describe(self, filters: dict[str, str]) -> list[Body]:
        """Return the subnets that match these EC2 filters; with none, all of them."""
        filter_list = [{"Name": name, "Values": [value]} for name, value in filters.items()]
        subnets = await self.account.list_all(
            "ec2.describe_subnets", "Subnets", **without_empty(Filters=filter_list)
        )
        return [_live_body(subnet) for subnet in subnets]


def _belongs_to_eks(interface: Body) -> bool:
    """Recognise a network interface of an EKS control plane or node, which AWS removes itself."""
    keys = [tag["Key"] for tag in interface.get("TagSet") or ()]
    marks = (
        "Amazon EKS ",
        "aws-K8S-",
        "eks:",
        "cluster.k8s.amazonaws.com/",
        "node.k8s.amazonaws.com/",
    )
    return any(text.startswith(marks) for text in (interface.get("Description") or "", *keys))


def _is_known(value: object) -> bool:
    """Tell whether an argument is set, and not to a value that is known only after an apply."""
    return value is not None and not isinstance(value, Unknown)


def _live_body(subnet: Body) -> Body:
    """Convert EC2's description of a subnet to a state's argument names.

    `not_carried` names the settings that no argument can hold.
    """
    blocks = subnet.get("Ipv6CidrBlockAssociationSet") or ()
    ipv6 = (
        block["Ipv6CidrBlock"]
        for block in blocks
        if dig(block, "Ipv6CidrBlockState", "State") in ("associated", "associating")
    )
    return {name: subnet.get(key) for name, key in _FIELDS.items()} | {
        "ipv6_cidr_block": next(ipv6, None),
        "not_carried": fields_unknown_to_botocore(subnet),
    }


def _attribute_changes(live: Body, changed: Body) -> Iterator[Body]:
    """Yield the parameters of each ModifySubnetAttribute call: it takes one attribute."""
    yield from (
        {key: {"Value": changed[name]}}
        for name, key in _BOOLEAN_ATTRIBUTES.items()
        if name in changed
    )
    if changed.keys() & {"map_customer_owned_ip_on_launch", "customer_owned_ipv4_pool"}:
        after = live | changed
        mapped = {"Value": bool(after["map_customer_owned_ip_on_launch"])}
        yield without_empty(
            MapCustomerOwnedIpOnLaunch=mapped,
            CustomerOwnedIpv4Pool=after["customer_owned_ipv4_pool"],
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


RESOURCE_TYPE = Subnet
