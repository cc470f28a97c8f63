"""Emulates EKS's calls on clusters. A cluster is made and deleted at once; updates take time.

A cluster's tag `sandbox` brings on a fault: unhealthy, insight-error, insight-warning or
rollback-error.
"""

import time
import uuid

from kconsole.model.body import Body, dig
from kconsole.model.text import version_numbers
from kconsole.sandbox.aws import catalogue
from kconsole.sandbox.aws.access import AccessCalls
from kconsole.sandbox.aws.moto_backend import CALLER
from kconsole.sandbox.aws.protocol import ServiceError, in_use, invalid_parameter, page
from kconsole.sandbox.aws.region import EmulatedCluster, stored_fields

_AUTO_MODE_SWITCHES = (
    ("computeConfig", "enabled"),
    ("storageConfig", "blockStorage", "enabled"),
    ("kubernetesNetworkConfig", "elasticLoadBalancing", "enabled"),
)
_AUTH_MODES = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"]
_DEFAULT_ENDPOINT_ACCESS = {
    "endpointPublicAccess": True,
    "endpointPrivateAccess": False,
    "publicAccessCidrs": ["0.0.0.0/0"],
}
_CLUSTER_ADMIN = {
    "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
    "accessScope": {"type": "cluster"},
}
_UNHEALTHY = {"code": "Ec2SubnetNotFound", "message": "The sandbox was told to say so."}


class ClusterCalls(AccessCalls):
    """EKS's calls on clusters. Each takes the call's parameters, and returns AWS's answer."""

    def create_cluster(self, params: Body) -> Body:
        name = params["name"]
        if name in self.clusters:
            raise in_use(f"Cluster already exists with name: {name}")
        _check_auto_mode(params)
        has_default_addons = params.get("bootstrapSelfManagedAddons", True)
        if dig(params, "computeConfig", "enabled") and has_default_addons:
            raise invalid_parameter(
                "When EKS Auto Mode is enabled, bootstrapSelfManagedAddons must be false."
            )
        mode = dig(params, "accessConfig", "authenticationMode", default="CONFIG_MAP")
        network = {"serviceIpv4Cidr": "172.20.0.0/16", "ipFamily": "ipv4"}
        described = {
            "version": catalogue.DEFAULT_KUBERNETES,
            "upgradePolicy": {"supportType": "EXTENDED"},
            "tags": {},
            **stored_fields(params, excluding="bootstrapSelfManagedAddons"),
            "arn": self.arn("cluster", name),
            "status": "ACTIVE",
            "createdAt": time.time(),
            "endpoint": "https://cluster.eks.invalid",
            "identity": {
                "oidc": {"issuer": f"https://oidc.eks.invalid/id/{uuid.uuid4().hex.upper()}"}
            },
            "platformVersion": "eks.1",
            "accessConfig": {"authenticationMode": mode},
            "resourcesVpcConfig": _DEFAULT_ENDPOINT_ACCESS | params["resourcesVpcConfig"],
            "kubernetesNetworkConfig": network | params.get("kubernetesNetworkConfig", {}),
        }
        self.clusters[name] = EmulatedCluster(described, has_default_addons)
        return {"cluster": described}

    def describe_cluster(self, params: Body) -> Body:
        """Describe a cluster, with a made-up health issue if it is tagged sandbox=unhealthy."""
        described = self.cluster_of(params).described
        issues = [_UNHEALTHY] if described["tags"].get("sandbox") == "unhealthy" else []
        return {"cluster": described | {"health": {"issues": issues}}}

    def list_clusters(self, params: Body) -> Body:
        return page(params, "clusters", sorted(self.clusters))

    def delete_cluster(self, params: Body) -> Body:
        cluster = self.cluster_of(params)
        if cluster.described.get("deletionProtection"):
            raise ServiceError(400, "InvalidRequestException", "It has deletion protection.")
        if cluster.node_groups or cluster.fargate_profiles:
            what = "nodegroups" if cluster.node_groups else "Fargate profiles"
            raise in_use(f"Cluster has {what} attached")
        return {"cluster": self.clusters.pop(params["name"]).described | {"status": "DELETING"}}

    def update_cluster_config(self, params: Body) -> Body:
        """Start an update of one group of settings, or refuse it as EKS would."""
        cluster, changes = self.cluster_of(params), stored_fields(params, excluding="name")
        described = cluster.described
        _check_one_type_of_update(changes)
        old_mode, new_mode = (
            dig(each, "accessConfig", "authenticationMode") for each in (described, changes)
        )
        # The mode moves only forward, a step at a time: CONFIG_MAP, API_AND_CONFIG_MAP, API.
        if new_mode and _AUTH_MODES.index(new_mode) != _AUTH_MODES.index(old_mode) + 1:
            raise invalid_parameter("Unsupported authentication mode update")
        for key in changes.keys() & {"resourcesVpcConfig", "kubernetesNetworkConfig"}:
            changes[key] = described[key] | changes[key]  # These two are merged, not replaced.
        old_zones, new_zones = (
            self.moto.zones_of(self.name, each["resourcesVpcConfig"]["subnetIds"])
            for each in (described, described | changes)
        )
        if old_zones != new_zones:
            raise invalid_parameter(
                "The subnets should belong to the exact set of AZs of its creation."
            )

        def finish() -> None:
            """Store the settings; where access entries begin, give the cluster's creator one."""
            described.update(changes)
            if new_mode and old_mode == "CONFIG_MAP":  # Its creator keeps the rights that it had.
                entry = {"clusterName": params["name"], "principalArn": CALLER}
                self.create_access_entry(entry)
                self.associate_access_policy(entry | _CLUSTER_ADMIN)

        return self.start_update(cluster, described, update_type="ConfigUpdate", finish=finish)

    def associate_encryption_config(self, params: Body) -> Body:
        cluster, changes = self.cluster_of(params), stored_fields(params, excluding="clusterName")
        described = cluster.described
        return self.start_update(
            cluster,
            described,
            update_type="AssociateEncryptionConfig",
            finish=lambda: described.update(changes),
        )

    def update_cluster_version(self, params: Body) -> Body:
        """Start an upgrade or a rollback by one minor version, or refuse it as EKS would."""
        cluster, version = self.cluster_of(params), params["version"]
        described = cluster.described
        step = version_numbers(version)[1] - version_numbers(described["version"])[1]
        if version not in catalogue.KUBERNETES or abs(step) != 1:
            raise invalid_parameter(f"Unsupported Kubernetes minor version update to {version}")
        node_versions = (version_numbers(each["version"]) for each in cluster.node_groups.values())
        if any(each > version_numbers(version) for each in node_versions):
            raise invalid_parameter("Node groups must be rolled back first.")
        if step < 0:
            _check_rollback(cluster, version)
        fault, kind = ("insight", "VersionUpdate") if step > 0 else ("rollback", "VersionRollback")
        # A user brings on a failed readiness insight by tagging the cluster in this way.
        if described["tags"].get("sandbox") == f"{fault}-error" and not params.get("force"):
            raise ServiceError(400, "InvalidStateException", "A readiness insight is an ERROR.")
        return self.start_update(
            cluster, described, update_type=kind, finish=lambda: described.update(version=version)
        )

    def describe_cluster_versions(self, params: Body) -> Body:
        versions = [
            {"clusterVersion": v, "versionStatus": s} for v, s in catalogue.KUBERNETES.items()
        ]
        return page(params, "clusterVersions", versions)

    def list_insights(self, params: Body) -> Body:
        """Make up three insights, which pass unless the cluster is tagged to bring on a fault."""
        described = self.cluster_of(params).described
        # The tag is such as insight-warning, for upgrades, or rollback-error, for rollbacks.
        fault, _, status = described["tags"].get("sandbox", "").partition("-")
        next_version = f"1.{version_numbers(described['version'])[1] + 1}"
        statuses = {"Kubelet version skew": "PASSING", "Cluster health issues": "PASSING"}
        is_rollback = dig(params, "filter", "categories") == ["ROLLBACK_READINESS"]
        is_faulty = fault == ("rollback" if is_rollback else "insight")
        statuses["Deprecated APIs"] = status.upper() if is_faulty else "PASSING"
        insights = [
            {
                "name": name,
                "category": "ROLLBACK_READINESS" if is_rollback else "UPGRADE_READINESS",
                "kubernetesVersion": next_version,
                "lastRefreshTime": time.time() - 2 * 3600,
                "insightStatus": {"status": verdict, "reason": "The sandbox has made this up."},
            }
            for name, verdict in statuses.items()
            if next_version in dig(params, "filter", "kubernetesVersions", default=[next_version])
        ]
        return page(params, "insights", insights)

    def list_identity_provider_configs(self, params: Body) -> Body:
        """List none, once it is certain that the cluster exists."""
        self.cluster_of(params)
        return page(params, "identityProviderConfigs", items=[])


def _check_rollback(cluster: EmulatedCluster, version: str) -> None:
    """Refuse a rollback unless it undoes an upgrade, and the upgrade policy allows the version."""
    kinds = [
        update["type"] for addon_or_group, update in cluster.updates.values() if not addon_or_group
    ]
    version_changes = [each for each in kinds if each.startswith("Version")]
    if version_changes[-1:] != ["VersionUpdate"]:  # There is none, or the last was a rollback.
        raise ServiceError(400, "InvalidRequestException", "Only an upgrade can be rolled back.")
    is_extended = catalogue.KUBERNETES[version] == "EXTENDED_SUPPORT"
    if is_extended and cluster.described["upgradePolicy"]["supportType"] == "STANDARD":
        raise ServiceError(400, "InvalidRequestException", "Set the upgrade policy to EXTENDED.")


def _check_one_type_of_update(changes: Body) -> None:
    """Refuse an update unless it sets just one field, or Auto Mode's three, which must agree."""
    auto_mode_fields = {path[0] for path in _AUTO_MODE_SWITCHES}
    if changes.keys() & auto_mode_fields:
        _check_auto_mode(changes, require_all=True)
    if len({"auto" if key in auto_mode_fields else key for key in changes}) != 1:
        raise invalid_parameter("Only one type of update can be allowed.")


def _check_auto_mode(params: Body, *, require_all: bool = False) -> None:
    """Refuse Auto Mode's switches unless they agree. Unless all are required, unset means off."""
    switches = {
        dig(params, *path, default=None if require_all else False) for path in _AUTO_MODE_SWITCHES
    }
    if switches not in ({True}, {False}):
        raise invalid_parameter(
            "For EKS Auto Mode, all required configs must be fully enabled or disabled."
        )
    pools, role = (dig(params, "computeConfig", key) for key in ("nodePools", "nodeRoleArn"))
    if bool(pools) != bool(role):
        raise invalid_parameter("Compute Config takes nodeRoleArn and nodePools only together.")
