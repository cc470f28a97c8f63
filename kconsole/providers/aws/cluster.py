"""aws.eks.cluster."""

import re
from collections.abc import Sequence
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, format_path
from kconsole.model.change import Change, Note
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.state import Address
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.aws import eks, tags
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Call,
    ResourceType,
    each_of,
    given,
)

_LOG_TYPES = ("api", "audit", "authenticator", "controllerManager", "scheduler")
# AWS takes these in separate updates.
_NETWORK_PARTS = (
    ("endpointPublicAccess", "endpointPrivateAccess", "publicAccessCidrs"),
    ("subnetIds", "securityGroupIds"),
)


def _network(config: Body) -> Body:
    chosen = {
        k: v
        for k, v in config.items()
        if k not in ("vpcId", "clusterSecurityGroupId") and v is not None
    }
    return {k: sorted(map(str, v)) if isinstance(v, list) else v for k, v in chosen.items()}


def _logging(logging: Any) -> Body:
    """Just the types that are on; the others are off."""
    try:
        on = sorted(
            {
                t
                for group in logging.get("clusterLogging") or ()
                if group["enabled"]
                for t in group["types"]
            }
        )
    except (KeyError, TypeError):
        raise ValueError(
            "it is written as {clusterLogging: [{types: [api], enabled: true}]}"
        ) from None
    return {"clusterLogging": [{"types": on, "enabled": True}]} if on else {}


def _version(version: str) -> str:
    if not re.fullmatch(r"\d+\.\d+", version):
        raise ValueError('it is written as "1.33"')
    return version


def _addresses(config: Body) -> Body:
    # AWS picks the IPv6 range.
    return {key: value for key, value in config.items() if key != "serviceIpv6Cidr"}


class EksCluster(ResourceType):
    kind = aws_kinds.CLUSTER
    arguments = {
        "resource_id": Argument(immutable=True, help="The cluster's name."),
        "role_arn": Argument(required=True, immutable=True, help="The control plane's IAM role."),
        "version": Argument(
            normalize=_version, help="Kubernetes's version; it goes up one minor at a time."
        ),
        "resources_vpc_config": Argument(
            dict,
            required=True,
            merges=True,
            normalize=_network,
            help="Subnets, security groups and endpoint access.",
        ),
        "kubernetes_network_config": Argument(dict, merges=True, normalize=_addresses),
        "logging": Argument(
            dict, empty={}, normalize=_logging, help="The control plane's logs that are on."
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
    example = {
        "resource_id": "example",
        "role_arn": "arn:aws:iam::123456789012:role/eks",
        "resources_vpc_config": {"subnetIds": ["subnet-a", "subnet-b"]},
    }
    deadlines = dict.fromkeys(("create", "update", "delete"), 2400)
    grave = True

    async def read(self, address: Address) -> Body | None:
        return (await self._read(address.name))[0]

    async def everything(self) -> Sequence[Body | str]:
        return await each_of(
            await self.account.all("eks.list_clusters", "clusters"), "cluster", self._read
        )

    def creation(self, after: Body, options: Body) -> Call:
        return "eks.create_cluster", given(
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

    async def update(self, write: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        await tags.update_eks(write, live["arn"], live, changed)
        before = self.content(live)
        if steps := list(self._steps(before, changed)):
            (action, parameters), reached = steps[0]
            await write(action, **parameters)
            if len(steps) > 1:  # A cluster takes one update at a time.
                write.rest_follows = True
                write.after = (
                    before | {name: changed[name] for name in changed.keys() & {"tags"}} | reached
                )

    async def delete(self, write: AwsWriter, live: Body, options: Body) -> None:
        await write("eks.delete_cluster", name=live["name"])

    async def check(self, change: Change, upstream: Sequence[Change]) -> Change:
        if change.after is None:
            return change.with_notes(
                Note("its add-ons, and every Kubernetes object in it, go with it", warning=True)
            )
        for path in (d.path for d in change.differences if change.before):
            if path[0] == "kubernetes_network_config" and path[1:2] != ("elasticLoadBalancing",):
                at = change.state.source.at(*path)
                raise StateError(f"{at}AWS cannot change a cluster's {format_path(path)} in place")
        was, will = ((body or {}).get("version") for body in (change.before, change.after))
        if was and will not in (was, UNKNOWN):
            major, minor = was.split(".")
            if will != (following := f"{major}.{int(minor) + 1}"):
                at = change.state.source.at("version")
                raise StateError(
                    f"{at}AWS upgrades a cluster by one minor version at a time: from "
                    f"{was} only to {following}"
                )
            return change.with_notes(
                Note("an upgrade of the control plane cannot be undone", warning=True)
            )
        return change

    def health(self, live: Body) -> Health:
        return eks.health(live)

    async def update_health(self, live: Body, update_id: str) -> Health | None:
        return await eks.update_health(self.account, live, name=live["name"], updateId=update_id)

    def _steps(self, before: Body, changed: Body) -> Sequence[tuple[Call, Body]]:
        """Each update that is needed, with the arguments as they are after it."""
        name, steps = before["resource_id"], []
        old = before["resources_vpc_config"]
        new = changed.get("resources_vpc_config") or old
        for keys in _NETWORK_PARTS:
            part = {key: new[key] for key in keys if key in new}
            if old | part != old:
                call = ("eks.update_cluster_config", {"name": name, "resourcesVpcConfig": part})
                steps.append((call, {"resources_vpc_config": old | part}))
        if "logging" in changed:
            on = [
                t for group in changed["logging"].get("clusterLogging", ()) for t in group["types"]
            ]
            groups = [
                {"types": on, "enabled": True},
                {"types": [t for t in _LOG_TYPES if t not in on], "enabled": False},
            ]
            logging = {"clusterLogging": [group for group in groups if group["types"]]}
            steps.append(
                (
                    ("eks.update_cluster_config", {"name": name, "logging": logging}),
                    {"logging": changed["logging"]},
                )
            )
        if network := changed.get("kubernetes_network_config"):
            balancing = {"elasticLoadBalancing": network["elasticLoadBalancing"]}
            call = (
                "eks.update_cluster_config",
                {"name": name, "kubernetesNetworkConfig": balancing},
            )
            steps.append((call, {"kubernetes_network_config": network}))
        if keys_config := changed.get("encryption_config"):
            call = (
                "eks.associate_encryption_config",
                {"clusterName": name, "encryptionConfig": keys_config},
            )
            steps.append((call, {"encryption_config": keys_config}))
        if version := changed.get("version"):
            steps.append(
                (
                    ("eks.update_cluster_version", {"name": name, "version": version}),
                    {"version": version},
                )
            )
        return steps

    async def _read(self, name: str) -> list[Body | None]:
        found = await self.account.find("eks.describe_cluster", name=name)
        if found is None:
            return [None]
        cluster = found["cluster"]
        respelt = {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in cluster.items()}
        known = {key: respelt.get(key) for key in (*self.arguments, *self.read_only)}
        return [
            known
            | {
                "name": name,
                "resource_id": name,
                "issues": eks.issues(cluster),
                "created_at": str(cluster.get("createdAt", "")),
            }
        ]
