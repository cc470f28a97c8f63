"""Splits a change of a cluster into the separate updates that EKS takes."""

from collections.abc import Iterator
from typing import Any

from kconsole.model.body import Body, dig
from kconsole.providers.aws.eks.descriptions import camel_case_parameters
from kconsole.providers.aws.eks.resource_type import Update
from kconsole.providers.aws.resource_type import PendingCall
from kconsole.providers.aws.values import without_empty

AUTO_MODE_SWITCHES = (
    ("compute_config", "enabled"),
    ("storage_config", "blockStorage", "enabled"),
    ("kubernetes_network_config", "elasticLoadBalancing", "enabled"),
)
"""The three switches of Auto Mode, which EKS takes only together."""
AUTO_MODE_ENABLED = AUTO_MODE_SWITCHES[0]
AUTHENTICATION_MODE = ("access_config", "authenticationMode")
CREATOR_IS_ADMIN = ("access_config", "bootstrapClusterCreatorAdminPermissions")
LOG_TYPES = ("api", "audit", "authenticator", "controllerManager", "scheduler")
_VPC_CONFIG_GROUPS = (
    ("endpointPublicAccess", "endpointPrivateAccess", "publicAccessCidrs"),
    ("subnetIds", "securityGroupIds"),
    ("controlPlaneEgressMode",),
)
CONTROL_PLANE_ARGUMENTS = (
    "control_plane_scaling_config",
    "kube_api_server_config",
    "kube_controller_manager_config",
    "kube_scheduler_config",
)
"""The settings of the control plane's size and components, which are passed on as they are."""


def authentication_mode(cluster: Body) -> str:
    mode: str = dig(cluster, *AUTHENTICATION_MODE, default="CONFIG_MAP")
    return mode


def cluster_updates(before: Body, changed: Body, *, force: bool) -> Iterator[Update]:
    """Yield the calls that give a cluster its `changed` arguments, in the order to make them.

    `force` upgrades or rolls back even though one of EKS's insights says not to.
    """
    name, after = before["resource_id"], before | changed

    def config(arguments: Body, **parameters: Any) -> Update:
        """Build an UpdateClusterConfig call of `parameters`; `arguments` is what it will change."""
        return Update(
            PendingCall("eks.update_cluster_config", {"name": name, **parameters}), arguments
        )

    def only(*names: str) -> Body:
        """Return those of the named arguments that the change alters."""
        return {each: changed[each] for each in names if each in changed}

    old_vpc, new_vpc = before["resources_vpc_config"], after["resources_vpc_config"]
    # EKS takes each group of VPC settings, such as those of the endpoints, in a call of its own.
    for keys in _VPC_CONFIG_GROUPS:
        part = {key: new_vpc[key] for key in keys if key in new_vpc}
        if old_vpc | part != old_vpc:
            yield config({"resources_vpc_config": old_vpc | part}, resourcesVpcConfig=part)
    if "logging" in changed:
        yield config(only("logging"), logging=_with_disabled_logs(changed["logging"]))
    if "access_config" in changed:  # Before Auto Mode, which needs access entries.
        mode = {"authenticationMode": authentication_mode(after)}
        yield config(only("access_config"), accessConfig=mode)
    for each in (
        "deletion_protection",
        "upgrade_policy",
        "zonal_shift_config",
        *CONTROL_PLANE_ARGUMENTS,
    ):
        if each in changed:
            yield config(only(each), **camel_case_parameters(changed, [each]))
    if "remote_network_config" in changed:  # A list that is left out is sent as empty.
        cleared: Body = {"remoteNodeNetworks": [], "remotePodNetworks": []}
        networks = cleared | changed["remote_network_config"]
        yield config(only("remote_network_config"), remoteNetworkConfig=networks)
    # Auto Mode is three switches, for compute, storage and load balancing, set in one call.
    if auto_mode := only(*(path[0] for path in AUTO_MODE_SWITCHES)):
        switch = {"enabled": bool(dig(after, *AUTO_MODE_ENABLED))}
        yield config(
            auto_mode,
            computeConfig=after["compute_config"] if switch["enabled"] else switch,
            storageConfig={"blockStorage": switch},
            kubernetesNetworkConfig={"elasticLoadBalancing": switch},
        )
    if encryption := changed.get("encryption_config"):
        parameters = {"clusterName": name, "encryptionConfig": encryption}
        yield Update(
            PendingCall("eks.associate_encryption_config", parameters), only("encryption_config")
        )
    if version := changed.get("version"):
        parameters = without_empty(name=name, version=version, force=force or None)
        yield Update(PendingCall("eks.update_cluster_version", parameters), only("version"))


def _with_disabled_logs(logging: Body) -> Body:
    """Name the log types that are off too, since an update keeps those that it leaves out."""
    enabled = [name for group in logging.get("clusterLogging", ()) for name in group["types"]]
    disabled = [name for name in LOG_TYPES if name not in enabled]
    groups = [{"types": enabled, "enabled": True}, {"types": disabled, "enabled": False}]
    return {"clusterLogging": [group for group in groups if group["types"]]}
