"""Defines aws.eks.cluster."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kconsole.model import aws_kinds
from kconsole.model.body import Body, format_path
from kconsole.model.change import Action, Change, Note
from kconsole.model.errors import BusyError, StateError
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.model.unknown import Unknown
from kconsole.providers.aws import eks, tags
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWrite,
    AwsWriter,
    Call,
    as_text,
    read_each,
    without_empty,
)

_LOG_TYPES = ("api", "audit", "authenticator", "controllerManager", "scheduler")
# AWS takes these in separate updates.
_VPC_CONFIG_GROUPS = (
    ("endpointPublicAccess", "endpointPrivateAccess", "publicAccessCidrs"),
    ("subnetIds", "securityGroupIds"),
)


def _normalize_vpc_config(config: Body) -> Body:
    """Sort the lists, and drop the keys that AWS fills in."""
    settable = {
        key: value
        for key, value in config.items()
        if key not in ("vpcId", "clusterSecurityGroupId") and value is not None
    }
    return {k: sorted(map(as_text, v)) if isinstance(v, list) else v for k, v in settable.items()}


def _normalize_logging(logging: Any) -> Body:
    """Keep just the log types that are enabled, in one sorted group."""
    try:
        enabled = sorted(
            {
                log_type
                for group in logging.get("clusterLogging") or ()
                if group["enabled"]
                for log_type in group["types"]
            }
        )
    except (KeyError, TypeError):
        raise ValueError(
            "it is written as {clusterLogging: [{types: [api], enabled: true}]}"
        ) from None
    return {"clusterLogging": [{"types": enabled, "enabled": True}]} if enabled else {}


def _normalize_version(version: str) -> str:
    if not re.fullmatch(r"\d+\.\d+", version):
        raise ValueError('it is written as "1.33"')
    return version


def _normalize_network_config(config: Body) -> Body:
    """Drop the IPv6 range, which AWS picks."""
    return {key: value for key, value in config.items() if key != "serviceIpv6Cidr"}


class EksCluster(eks.EksResourceType):
    """An EKS control plane."""

    kind = aws_kinds.CLUSTER
    arguments = {
        "resource_id": Argument(immutable=True, help="The cluster's name."),
        "role_arn": Argument(required=True, immutable=True, help="The control plane's IAM role."),
        "version": Argument(
            normalize=_normalize_version,
            help="Kubernetes's version; it goes up one minor at a time.",
        ),
        "resources_vpc_config": Argument(
            dict,
            required=True,
            merges=True,
            normalize=_normalize_vpc_config,
            help="Subnets, security groups and endpoint access.",
        ),
        "kubernetes_network_config": Argument(
            dict, merges=True, normalize=_normalize_network_config
        ),
        "logging": Argument(
            dict,
            empty={},
            normalize=_normalize_logging,
            help="The control plane's logs that are on.",
        ),
        "encryption_config": Argument(list, immutable=True, can_be_added=True),
        "outpost_config": Argument(dict, immutable=True, merges=True),
        "tags": tags.TAGS,
    }
    write_only = {"client_request_token": Argument()}
    read_only = (
        "arn",
        "status",
        "endpoint",
        "certificate_authority",
        "platform_version",
        "identity",
    )
    needs = (aws_kinds.ROLE, aws_kinds.SUBNET, aws_kinds.ATTACHMENT)
    columns = ("version", "status", "platform_version")
    template = {
        "resource_id": "example",
        "role_arn": "arn:aws:iam::123456789012:role/eks",
        "resources_vpc_config": {"subnetIds": ["subnet-a", "subnet-b"]},
    }
    timeouts = dict.fromkeys(("create", "update", "delete"), 2400)
    destructive = True
    uid_attribute = "created_at"
    child_kind = aws_kinds.ADDON

    async def read(self, address: Address) -> Body | None:
        return next(iter(await self._read_named(address.name)), None)

    async def read_all(self) -> Sequence[Body | Unreadable]:
        return await read_each(
            await self.account.list_all("eks.list_clusters", "clusters"),
            "cluster",
            self._read_named,
        )

    def create_call(self, after: Body, options: Body) -> Call:
        parameters = without_empty(
            name=after["resource_id"],
            roleArn=after["role_arn"],
            version=after.get("version"),
            resourcesVpcConfig=after["resources_vpc_config"],
            kubernetesNetworkConfig=after.get("kubernetes_network_config"),
            logging=after.get("logging"),
            encryptionConfig=after.get("encryption_config"),
            outpostConfig=after.get("outpost_config"),
            tags=after.get("tags"),
            clientRequestToken=options.get("client_request_token"),
        )
        return Call("eks.create_cluster", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Set the tags, and start the first update: a cluster takes only one at a time."""
        await tags.update_eks(writer, live["arn"], live, changed)
        before = self.arguments_of(live)
        if updates := list(_updates(before, changed)):
            first = updates[0]
            await writer.call(first.call.operation, **first.call.parameters)
            if len(updates) > 1:
                writer.partial = True
                new_tags = {"tags": changed["tags"]} if "tags" in changed else {}
                writer.after = before | new_tags | first.arguments

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call("eks.delete_cluster", name=live["name"])

    async def check(self, change: Change[AwsWrite], upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Refuse changes that EKS cannot make, and warn of those that cannot be undone."""
        if change.after is None:
            return change.with_notes(
                Note("its add-ons, and every Kubernetes object in it, go with it", warning=True)
            )
        updated_paths = [each.path for each in change.differences] if change.before else []
        for path in updated_paths:
            if path[0] == "kubernetes_network_config" and path[1:2] != ("elasticLoadBalancing",):
                at = change.state.source.at(*path)
                raise StateError(f"{at}AWS cannot change a cluster's {format_path(path)} in place")
        current, desired = ((body or {}).get("version") for body in (change.before, change.after))
        if current and desired != current and not isinstance(desired, Unknown):
            major, minor = current.split(".")
            if desired != (following := f"{major}.{int(minor) + 1}"):
                at = change.state.source.at("version")
                raise StateError(
                    f"{at}AWS upgrades a cluster by one minor version at a time: from "
                    f"{current} only to {following}"
                )
            return change.with_notes(
                Note("an upgrade of the control plane cannot be undone", warning=True)
            )
        return change

    def review(self, change: Change[AwsWrite], plan: Sequence[Change]) -> Change[AwsWrite]:
        """Warn that the plan's Kubernetes states do not go to the cluster that it creates."""
        contexts = {other.target for other in plan if other.state.target_ref.provider != "aws"}
        if change.action is not Action.CREATE or not contexts:
            return change
        names = join_truncated(sorted(contexts))
        text = f"the Kubernetes states go to {names}, not to this new cluster"
        return change.with_notes(Note(text, warning=True))

    def as_busy_error(self, error: AwsError) -> BusyError | None:
        """Give up on a cluster that its node groups or Fargate profiles keep in use."""
        message = str(error).lower()
        has_compute = "nodegroup" in message or "fargate" in message
        if error.code == "ResourceInUseException" and has_compute:
            return None
        return super().as_busy_error(error)

    async def _read_named(self, name: str) -> list[Body]:
        """Return the cluster with this name as a list of one; empty if it does not exist."""
        found = await self.account.find("eks.describe_cluster", name=name)
        if found is None:
            return []
        cluster = found["cluster"]
        snake_case = {
            re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in cluster.items()
        }
        known = {key: snake_case.get(key) for key in (*self.arguments, *self.read_only)}
        return [
            known
            | {
                "name": name,
                "resource_id": name,
                "issues": eks.format_issues(cluster),
                "created_at": str(cluster.get("createdAt", "")),
            }
        ]


class _Update(NamedTuple):
    """One call that updates a cluster."""

    call: Call
    arguments: Body
    """The arguments that it changes, as they are afterwards."""


def _updates(before: Body, changed: Body) -> Iterator[_Update]:
    """Yield the separate updates that a change needs, in the order in which to make them."""
    name = before["resource_id"]

    def update_config(**parameters: Any) -> Call:
        return Call("eks.update_cluster_config", {"name": name, **parameters})

    old = before["resources_vpc_config"]
    new = changed.get("resources_vpc_config") or old
    for keys in _VPC_CONFIG_GROUPS:
        part = {key: new[key] for key in keys if key in new}
        if old | part != old:
            call = update_config(resourcesVpcConfig=part)
            yield _Update(call, {"resources_vpc_config": old | part})
    if "logging" in changed:
        call = update_config(logging=_with_disabled_logs(changed["logging"]))
        yield _Update(call, {"logging": changed["logging"]})
    if network := changed.get("kubernetes_network_config"):
        balancing = {"elasticLoadBalancing": network["elasticLoadBalancing"]}
        call = update_config(kubernetesNetworkConfig=balancing)
        yield _Update(call, {"kubernetes_network_config": network})
    if encryption := changed.get("encryption_config"):
        parameters = {"clusterName": name, "encryptionConfig": encryption}
        call = Call("eks.associate_encryption_config", parameters)
        yield _Update(call, {"encryption_config": encryption})
    if version := changed.get("version"):
        call = Call("eks.update_cluster_version", {"name": name, "version": version})
        yield _Update(call, {"version": version})


def _with_disabled_logs(logging: Body) -> Body:
    """Name the log types that are off too, since an update keeps those that it leaves out."""
    enabled = [name for group in logging.get("clusterLogging", ()) for name in group["types"]]
    disabled = [name for name in _LOG_TYPES if name not in enabled]
    groups = [{"types": enabled, "enabled": True}, {"types": disabled, "enabled": False}]
    return {"clusterLogging": [group for group in groups if group["types"]]}


RESOURCE_TYPE = EksCluster
