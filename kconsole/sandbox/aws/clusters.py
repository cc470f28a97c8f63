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
from kconsole.sandbox.aws.protocol import ServiceError, in_use, invalid, page
from kconsole.sandbox.aws.region import EmulatedCluster, settings

_AUTO_MODE = (
    ("computeConfig", "enabled"),
    ("storageConfig", "blockStorage", "enabled"),
    ("kubernetesNetworkConfig", "elasticLoadBalancing", "enabled"),
)
_MODES = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"]
_ENDPOINTS = {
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
    def create_cluster(self, given: Body) -> Body:
        name = given["name"]
        if name in self.clusters:
            raise in_use(f"Cluster already exists with name: {name}")
        _check_auto_mode(given)
        if dig(given, *_AUTO_MODE[0]) and given.get("bootstrapSelfManagedAddons", True):
            raise invalid(
                "When EKS Auto Mode is enabled, bootstrapSelfManagedAddons must be false."
            )
        mode = dig(given, "accessConfig", "authenticationMode", default=_MODES[0])
        network = {"serviceIpv4Cidr": "172.20.0.0/16", "ipFamily": "ipv4"}
        described = {
            "version": catalogue.DEFAULT_KUBERNETES,
            "upgradePolicy": {"supportType": "EXTENDED"},
            "tags": {},
            **settings(given, "bootstrapSelfManagedAddons"),
            "arn": self.arn("cluster", name),
            "status": "ACTIVE",
            "createdAt": time.time(),
            "endpoint": "https://cluster.eks.invalid",
            "identity": {
                "oidc": {"issuer": f"https://oidc.eks.invalid/id/{uuid.uuid4().hex.upper()}"}
            },
            "platformVersion": "eks.1",
            "accessConfig": {"authenticationMode": mode},
            "resourcesVpcConfig": _ENDPOINTS | given["resourcesVpcConfig"],
            "kubernetesNetworkConfig": network | given.get("kubernetesNetworkConfig", {}),
        }
        has_network = given.get("bootstrapSelfManagedAddons", True)
        self.clusters[name] = EmulatedCluster(described, is_bare=not has_network)
        return {"cluster": described}

    def describe_cluster(self, given: Body) -> Body:
        described = self.cluster(given).described
        issues = [_UNHEALTHY] if described["tags"].get("sandbox") == "unhealthy" else []
        return {"cluster": described | {"health": {"issues": issues}}}

    def list_clusters(self, given: Body) -> Body:
        return page(given, "clusters", sorted(self.clusters))

    def delete_cluster(self, given: Body) -> Body:
        cluster = self.cluster(given)
        if cluster.described.get("deletionProtection"):
            raise ServiceError(400, "InvalidRequestException", "It has deletion protection.")
        if cluster.node_groups or cluster.fargate_profiles:
            what = "nodegroups" if cluster.node_groups else "Fargate profiles"
            raise in_use(f"Cluster has {what} attached")
        return {"cluster": self.clusters.pop(given["name"]).described | {"status": "DELETING"}}

    def update_cluster_config(self, given: Body) -> Body:
        cluster, changes = self.cluster(given), settings(given, "name")
        described, auto_mode = cluster.described, {path[0] for path in _AUTO_MODE}
        if changes.keys() & auto_mode:
            _check_auto_mode(changes, whole=True)
        if len({"auto" if key in auto_mode else key for key in changes}) != 1:
            raise invalid("Only one type of update can be allowed.")
        old, new = (
            dig(each, "accessConfig", "authenticationMode") for each in (described, changes)
        )
        if new and _MODES.index(new) != _MODES.index(old) + 1:
            raise invalid("Unsupported authentication mode update")
        for key in changes.keys() & {"resourcesVpcConfig", "kubernetesNetworkConfig"}:
            changes[key] = described[key] | changes[key]
        had, has = (
            self.moto.zones_of(self.name, each["resourcesVpcConfig"]["subnetIds"])
            for each in (described, described | changes)
        )
        if had != has:
            raise invalid("The subnets should belong to the exact set of AZs of its creation.")

        def finish() -> None:
            described.update(changes)
            if new and old == "CONFIG_MAP":  # Its creator keeps the rights that it had.
                entry = {"clusterName": given["name"], "principalArn": CALLER}
                self.create_access_entry(entry)
                self.associate_access_policy(entry | _CLUSTER_ADMIN)

        return self.start_update(cluster, described, "ConfigUpdate", finish)

    def associate_encryption_config(self, given: Body) -> Body:
        cluster, changes = self.cluster(given), settings(given, "clusterName")
        described = cluster.described
        return self.start_update(
            cluster, described, "AssociateEncryptionConfig", lambda: described.update(changes)
        )

    def update_cluster_version(self, given: Body) -> Body:
        cluster, version = self.cluster(given), given["version"]
        described = cluster.described
        step = version_numbers(version)[1] - version_numbers(described["version"])[1]
        if version not in catalogue.KUBERNETES or abs(step) != 1:
            raise invalid(f"Unsupported Kubernetes minor version update to {version}")
        if any(
            version_numbers(g["version"]) > version_numbers(version)
            for g in cluster.node_groups.values()
        ):
            raise invalid("Node groups must be rolled back first.")
        if step < 0:
            _check_rollback(cluster, version)
        fault, kind = ("insight", "VersionUpdate") if step > 0 else ("rollback", "VersionRollback")
        if described["tags"].get("sandbox") == f"{fault}-error" and not given.get("force"):
            raise ServiceError(400, "InvalidStateException", "A readiness insight is an ERROR.")
        return self.start_update(
            cluster, described, kind, lambda: described.update(version=version)
        )

    def describe_cluster_versions(self, given: Body) -> Body:
        versions = [
            {"clusterVersion": v, "versionStatus": s} for v, s in catalogue.KUBERNETES.items()
        ]
        return page(given, "clusterVersions", versions)

    def list_insights(self, given: Body) -> Body:
        described = self.cluster(given).described
        fault, _, status = described["tags"].get("sandbox", "").partition("-")
        following = f"1.{version_numbers(described['version'])[1] + 1}"
        statuses = {"Kubelet version skew": "PASSING", "Cluster health issues": "PASSING"}
        is_rollback = dig(given, "filter", "categories") == ["ROLLBACK_READINESS"]
        is_faulty = fault == ("rollback" if is_rollback else "insight")
        statuses["Deprecated APIs"] = status.upper() if is_faulty else "PASSING"
        insights = [
            {
                "name": name,
                "category": "ROLLBACK_READINESS" if is_rollback else "UPGRADE_READINESS",
                "kubernetesVersion": following,
                "lastRefreshTime": time.time() - 7200,
                "insightStatus": {"status": verdict, "reason": "The sandbox has made this up."},
            }
            for name, verdict in statuses.items()
            if following in dig(given, "filter", "kubernetesVersions", default=[following])
        ]
        return page(given, "insights", insights)

    def list_identity_provider_configs(self, given: Body) -> Body:
        self.cluster(given)
        return page(given, "identityProviderConfigs", [])


def _check_rollback(cluster: EmulatedCluster, version: str) -> None:
    kinds = [update["type"] for owner, update in cluster.updates.values() if not owner]
    if [each for each in kinds if each.startswith("Version")][-1:] != ["VersionUpdate"]:
        raise ServiceError(400, "InvalidRequestException", "Only an upgrade can be rolled back.")
    is_extended = catalogue.KUBERNETES[version] == "EXTENDED_SUPPORT"
    if is_extended and cluster.described["upgradePolicy"]["supportType"] == "STANDARD":
        raise ServiceError(400, "InvalidRequestException", "Set the upgrade policy to EXTENDED.")


def _check_auto_mode(given: Body, *, whole: bool = False) -> None:
    switches = {dig(given, *path, default=None if whole else False) for path in _AUTO_MODE}
    if switches not in ({True}, {False}):
        raise invalid("For EKS Auto Mode, all required configs must be fully enabled or disabled.")
    if bool(dig(given, "computeConfig", "nodePools")) != bool(
        dig(given, "computeConfig", "nodeRoleArn")
    ):
        raise invalid("Compute Config takes nodeRoleArn and nodePools only together.")
