"""Emulates EKS's calls on managed node groups.

A group's tag `sandbox` brings on a fault: create-fails, update-fails, degraded, or autoscaler,
which adds a node as each update ends. In a cluster that was made without the default add-ons, a
group fails unless vpc-cni is there before it.
"""

import time
import uuid

from kconsole.model.body import Body, dig
from kconsole.model.text import version_numbers
from kconsole.sandbox.aws.access import AccessCalls
from kconsole.sandbox.aws.addons import refresh_addon_health
from kconsole.sandbox.aws.protocol import in_use, invalid_parameter, page
from kconsole.sandbox.aws.region import get_or_404, stored_fields

_NODES_NOT_JOINED = {
    "code": "NodeCreationFailure",
    "message": "Unhealthy nodes in the kubernetes cluster",
}
_TEMPLATE_DRIFTED = {
    "code": "Ec2LaunchTemplateVersionMismatch",
    "message": "Its ASG has another version",
}
_NOT_DRAINED = {"code": "PodEvictionFailure", "message": "Reached max retries while evicting pods"}


class NodeGroupCalls(AccessCalls):
    """EKS's calls on node groups. Each takes the call's parameters, and returns AWS's answer."""

    def create_nodegroup(self, params: Body) -> Body:
        """Start a create, and give the nodes' role an access entry if the cluster takes them."""
        cluster, name = self.cluster_of(params), params["nodegroupName"]
        if name in cluster.node_groups:
            raise in_use(f"NodeGroup already exists with name {name}")
        if params.get("version", cluster.described["version"]) != cluster.described["version"]:
            raise invalid_parameter("Nodegroup Kubernetes version should be equal to the cluster's")
        default_machines = (
            {} if "launchTemplate" in params else {"instanceTypes": ["t3.medium"], "diskSize": 20}
        )
        group = {
            "version": cluster.described["version"],
            "capacityType": "ON_DEMAND",
            "amiType": "AL2023_x86_64_STANDARD",
            "scalingConfig": {"minSize": 1, "maxSize": 2, "desiredSize": 2},
            "updateConfig": {"maxUnavailable": 1},
            "labels": {},
            "tags": {},
            **default_machines,
            **stored_fields(params),
            "nodegroupArn": self.arn("nodegroup", params["clusterName"], name, str(uuid.uuid4())),
            "status": "CREATING",
            "health": {"issues": []},
            "createdAt": time.time(),
        }
        group |= self._ami_fields(group, params, group["version"])
        _check_sizes(group["scalingConfig"])
        cluster.node_groups[name] = group
        # Nodes join only if the cluster has a CNI by now: the default one, or the vpc-cni add-on.
        has_network = (
            cluster.has_default_addons or dig(cluster.addons, "vpc-cni", "status") == "ACTIVE"
        )
        mode = cluster.described["accessConfig"]["authenticationMode"]
        if mode != "CONFIG_MAP" and params["nodeRole"] not in cluster.entries:
            entry = {"principalArn": params["nodeRole"], "type": "EC2_LINUX"}
            self.create_access_entry({"clusterName": params["clusterName"], **entry})

        def finish() -> None:
            """End the create as ACTIVE, DEGRADED or CREATE_FAILED, unless a delete has begun."""
            if group["status"] != "CREATING":
                return
            if has_network and group["tags"].get("sandbox") != "create-fails":
                group["status"] = "ACTIVE"
                if group["tags"].get("sandbox") == "degraded":
                    group.update(status="DEGRADED", health={"issues": [_TEMPLATE_DRIFTED]})
            else:
                group.update(status="CREATE_FAILED", health={"issues": [_NODES_NOT_JOINED]})
            refresh_addon_health(cluster)

        self.schedule(finish, time_steps=3)
        return {"nodegroup": group}

    def describe_nodegroup(self, params: Body) -> Body:
        return {"nodegroup": self._group(params)}

    def list_nodegroups(self, params: Body) -> Body:
        return page(params, "nodegroups", sorted(self.cluster_of(params).node_groups))

    def delete_nodegroup(self, params: Body) -> Body:
        cluster, group = self.cluster_of(params), self._group(params)
        group["status"] = "DELETING"

        def finish() -> None:
            """Remove the group, and its role's access entry if no other group has that role."""
            cluster.node_groups.pop(group["nodegroupName"], None)
            if all(each["nodeRole"] != group["nodeRole"] for each in cluster.node_groups.values()):
                cluster.entries.pop(group["nodeRole"], None)
            refresh_addon_health(cluster)

        self.schedule(finish, time_steps=2)
        return {"nodegroup": group}

    def update_nodegroup_config(self, params: Body) -> Body:
        """Start an update of a group's sizes, labels, taints and other settings."""
        group = self._group(params)
        labels, taints = params.get("labels", {}), params.get("taints", {})
        set_taints = taints.get("addOrUpdateTaints", [])
        replaced_or_removed = {
            (each["key"], each["effect"]) for each in (*set_taints, *taints.get("removeTaints", ()))
        }
        kept_taints = [
            each
            for each in group.get("taints", ())
            if (each["key"], each["effect"]) not in replaced_or_removed
        ]
        all_labels = group["labels"] | labels.get("addOrUpdateLabels", {})
        changes = {
            "scalingConfig": group["scalingConfig"] | params.get("scalingConfig", {}),
            "updateConfig": params.get("updateConfig", group["updateConfig"]),
            "labels": {
                k: v for k, v in all_labels.items() if k not in labels.get("removeLabels", ())
            },
            "taints": [*kept_taints, *set_taints],
        }
        changes |= {
            key: params[key] for key in ("nodeRepairConfig", "warmPoolConfig") if key in params
        }
        _check_sizes(changes["scalingConfig"])
        if group["tags"].get("sandbox") == "autoscaler":
            changes["scalingConfig"]["desiredSize"] += 1
        if {"maxUnavailable", "maxUnavailablePercentage"} <= changes["updateConfig"].keys():
            raise invalid_parameter(
                "Only one of maxUnavailable and maxUnavailablePercentage may be given"
            )
        return self.start_update(
            self.cluster_of(params),
            group,
            update_type="ConfigUpdate",
            finish=lambda: group.update(changes),
        )

    def update_nodegroup_version(self, params: Body) -> Body:
        """Start a move to another AMI: by default, to that of the cluster's version."""
        cluster, group = self.cluster_of(params), self._group(params)
        version = params.get("version") or cluster.described["version"]
        if version_numbers(version) > version_numbers(cluster.described["version"]):
            raise invalid_parameter(
                "Nodegroup Kubernetes version should not be above the cluster's"
            )
        changes = self._ami_fields(group, params, version)
        issue = _NOT_DRAINED if group["tags"].get("sandbox") == "update-fails" else None
        return self.start_update(
            cluster,
            group,
            update_type="VersionUpdate",
            finish=lambda: group.update({} if issue else changes),
            issue=issue,
        )

    def _ami_fields(self, group: Body, params: Body, version: str) -> Body:
        """Work out the version, release and launch template that a call gives to a node group."""
        changes: Body = {"version": version}
        template_data: Body = {}
        if template := params.get("launchTemplate"):
            if ("id" in template) == ("name" in template):
                raise invalid_parameter(
                    "Either provide launch template ID or launch template name."
                )
            if (found := self.moto.launch_template(self.name, template)) is None:
                raise invalid_parameter("The launch template or its version could not be found.")
            changes["launchTemplate"], template_data = found
        if "ImageId" in template_data or group["amiType"] == "CUSTOM":
            if "ImageId" not in template_data or params.keys() & {"version", "releaseVersion"}:
                raise invalid_parameter(
                    "With a custom AMI, give only a launch template that has its id."
                )
            return changes | {"amiType": "CUSTOM", "releaseVersion": template_data["ImageId"]}
        if group["amiType"].startswith("AL2_") and version_numbers(version) > [1, 32]:
            raise invalid_parameter(
                f"AMI Type {group['amiType']} is only supported for 1.32 or earlier"
            )
        is_amazon_linux = group["amiType"].startswith("AL2")
        # The defaults are made up, in the form of an Amazon Linux or else a Bottlerocket release.
        release = params.get(
            "releaseVersion", f"{version}.0-20260101" if is_amazon_linux else "1.50.0-80378023"
        )
        if is_amazon_linux and not release.startswith(f"{version}."):
            raise invalid_parameter(
                "Requested release version is not valid for the Kubernetes version"
            )
        return changes | {"releaseVersion": release}

    def _group(self, params: Body) -> Body:
        return get_or_404(
            self.cluster_of(params).node_groups, params["nodegroupName"], "node group"
        )


def _check_sizes(sizes: Body) -> None:
    """Refuse a scalingConfig unless it has all three sizes, with the desired one in range."""
    if len(sizes) < 3 or not sizes["minSize"] <= sizes["desiredSize"] <= sizes["maxSize"]:
        raise invalid_parameter("The desired size must be between the minimum and the maximum")
