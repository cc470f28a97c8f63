"""Emulates EKS's calls on add-ons.

An add-on's tag `sandbox` brings on a fault: degraded, conflict, create-fails, update-fails or
delete-fails. `conflict` stands for fields that someone has changed in the cluster, which stay so
until a write or a delete discards them. In a cluster that was made without the default add-ons, one
that runs a Deployment is DEGRADED while there are no nodes.
"""

import json
import time
import uuid

import jsonschema

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.sandbox.aws import catalogue
from kconsole.sandbox.aws.access import AccessCalls
from kconsole.sandbox.aws.protocol import in_use, invalid, not_found, page
from kconsole.sandbox.aws.region import EmulatedCluster, pick
from kconsole.yamlio.reader import load_documents

_NEED_NODES = ("coredns", "aws-ebs-csi-driver")
_CONFLICT = {
    "code": "ConfigurationConflict",
    "message": "Conflicts found when trying to apply. Will not continue due to resolve conflicts "
    'mode. Conflicts:\nDeployment.apps sandbox - .spec.template.spec.containers[name="app"].image',
}
_TOO_FEW_REPLICAS = {
    "code": "InsufficientNumberOfReplicas",
    "message": "It lacks the desired number of replicas.",
}
_INTERNAL_FAILURE = {"code": "InternalFailure", "message": "The sandbox was told to fail this."}


class AddonCalls(AccessCalls):
    def install(self, cluster: str, name: str, version: str) -> Body:
        """Put an ACTIVE add-on in a cluster at once, and return its description."""
        addon = self.clusters[cluster].addons[name] = {
            "addonName": name,
            "clusterName": cluster,
            "addonVersion": version,
            "addonArn": self.arn("addon", cluster, name, str(uuid.uuid4())),
            "status": "ACTIVE",
            "health": {"issues": []},
            "createdAt": time.time(),
            "serviceAccountRoleArn": None,
            "configurationValues": None,
            "tags": {},
        }
        return addon

    def create_addon(self, given: Body) -> Body:
        cluster, name = self.cluster(given), given["addonName"]
        if name in cluster.addons and cluster.addons[name]["status"] != "CREATE_FAILED":
            raise in_use("Addon already exists.")
        version = _validate_request(given, name, cluster.described["version"])
        addon = self.install(given["clusterName"], name, version)
        self._store_settings(addon, given)
        addon.update(
            tags=given.get("tags", {}),
            namespaceConfig=given.get("namespaceConfig"),
            status="CREATING",
        )
        # There is no managed add-on yet whose changes could be preserved.
        mode = given.get("resolveConflicts", "NONE").replace("PRESERVE", "NONE")
        issue = _resolve_conflicts(cluster, addon, mode) or _tagged_failure(addon, "create")
        self.after_steps(2, lambda: _set_final_status(cluster, addon, "CREATE_FAILED", issue))
        return {"addon": addon}

    def describe_addon(self, given: Body) -> Body:
        return {"addon": self._addon(given)}

    def list_addons(self, given: Body) -> Body:
        return page(given, "addons", sorted(self.cluster(given).addons))

    def update_addon(self, given: Body) -> Body:
        """Start an update, whose settings take effect only when it ends well."""
        cluster, addon = self.cluster(given), self._addon(given)
        wanted = {"addonVersion": addon["addonVersion"], **given}
        version = _validate_request(wanted, addon["addonName"], cluster.described["version"])
        self.check_idle(cluster, addon)
        mode = given.get("resolveConflicts", "NONE")
        issue = _resolve_conflicts(cluster, addon, mode) or _tagged_failure(addon, "update")

        def finish() -> None:
            if not issue:
                self._store_settings(addon, given)
                addon["addonVersion"] = version
            _set_final_status(cluster, addon, "UPDATE_FAILED", issue)

        return self.start_update(cluster, addon, "AddonUpdate", finish, issue)

    def delete_addon(self, given: Body) -> Body:
        cluster, addon = self.cluster(given), self._addon(given)
        self.check_idle(cluster, addon)
        addon["status"] = "DELETING"
        if issue := _tagged_failure(addon, "delete"):
            self.after_steps(2, lambda: _set_final_status(cluster, addon, "DELETE_FAILED", issue))
        else:
            self._store_settings(addon, {"podIdentityAssociations": []})
            if not given.get("preserve"):
                _resolve_conflicts(cluster, addon, "OVERWRITE")
            # With preserve there is no software to remove, so it is quicker.
            steps = 1 if given.get("preserve") else 2
            self.after_steps(steps, lambda: cluster.addons.pop(addon["addonName"], None))
        return {"addon": addon}

    def describe_addon_versions(self, given: Body) -> Body:
        kubernetes = given.get("kubernetesVersion", "")
        described = [
            catalogue.describe_versions(name, kubernetes)
            for name in catalogue.VERSIONS
            if given.get("addonName", name) == name
            and catalogue.compatible_versions(name, kubernetes)
        ]
        return page(given, "addons", described)

    def describe_addon_configuration(self, given: Body) -> Body:
        if given["addonVersion"] not in catalogue.compatible_versions(given["addonName"], ""):
            raise not_found(f"version {given['addonVersion']} of {given['addonName']}")
        return given | {"configurationSchema": json.dumps(catalogue.SCHEMA)}

    def _addon(self, given: Body) -> Body:
        return pick(self.cluster(given).addons, given["addonName"], "add-on")

    def _store_settings(self, addon: Body, given: Body) -> None:
        """As in EKS, drop a role that is left out, and keep values and identities that are."""
        addon["serviceAccountRoleArn"] = given.get("serviceAccountRoleArn")
        if "configurationValues" in given:
            addon["configurationValues"] = given["configurationValues"].strip()
        if "podIdentityAssociations" in given and (
            cluster := self.clusters.get(addon["clusterName"])
        ):
            for arn in addon.get("podIdentityAssociations", ()):
                cluster.associations.pop(arn.rpartition("/")[2], None)
            owned = {
                "clusterName": addon["clusterName"],
                "namespace": "kube-system",
                "ownerArn": addon["addonArn"],
            }
            addon["podIdentityAssociations"] = [
                self.create_pod_identity_association(owned | each)["association"]["associationArn"]
                for each in given["podIdentityAssociations"]
            ]


def settle_addons(cluster: EmulatedCluster) -> None:
    """Judge the add-ons that are at rest anew, now that nodes have come or gone."""
    for addon in cluster.addons.values():
        if addon["status"] in ("ACTIVE", "DEGRADED"):
            _set_final_status(cluster, addon, "", None)


def _validate_request(payload: Body, name: str, kubernetes_version: str) -> str:
    """Reject a create or update as EKS would, or return the version to install."""
    compatible_versions = catalogue.compatible_versions(name, kubernetes_version)
    version = payload.get("addonVersion") or next(iter(compatible_versions), "")
    if version not in compatible_versions:
        raise invalid("Addon version specified is not supported")
    if payload.get("serviceAccountRoleArn") == "":
        raise invalid("The service account role is not valid")
    try:
        text = payload.get("configurationValues") or "{}"
        values = load_documents(f"---\n{text}", "values", last_key_wins=True)[0]
        jsonschema.validate(values, catalogue.SCHEMA)
    except (InputError, jsonschema.ValidationError) as error:
        raise invalid("ConfigurationValue provided in request is not supported") from error
    return str(version)


def _resolve_conflicts(cluster: EmulatedCluster, addon: Body, mode: str) -> Body | None:
    """Deal with an add-on's changes in the cluster; return the issue if they stop the write."""
    name = addon["addonName"]
    if addon["tags"].get("sandbox") != "conflict" or name in cluster.overwritten:
        return None
    if mode == "OVERWRITE":
        cluster.overwritten.add(name)
    return _CONFLICT if mode == "NONE" else None


def _tagged_failure(addon: Body, action: str) -> Body | None:
    """Return the health issue with which the tag `sandbox` fails an action; None if it does not."""
    return _INTERNAL_FAILURE if addon["tags"].get("sandbox") == f"{action}-fails" else None


def _set_final_status(
    cluster: EmulatedCluster, addon: Body, failed_status: str, issue: Body | None
) -> None:
    """End an operation: as failed if it met an issue, or else as DEGRADED or ACTIVE."""
    has_nodes = any(
        each["status"] in ("ACTIVE", "UPDATING") for each in cluster.node_groups.values()
    )
    lacks_nodes = cluster.is_bare and addon["addonName"] in _NEED_NODES and not has_nodes
    if issue:
        addon.update(status=failed_status, health={"issues": [issue]})
    elif lacks_nodes or addon["tags"].get("sandbox") == "degraded":
        addon.update(status="DEGRADED", health={"issues": [_TOO_FEW_REPLICAS]})
    else:
        addon.update(status="ACTIVE", health={"issues": []})
