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
from kconsole.sandbox.aws.protocol import in_use, invalid_parameter, not_found, page
from kconsole.sandbox.aws.region import EmulatedCluster, get_or_404
from kconsole.yamlio.reader import load_documents

_ADDONS_THAT_NEED_NODES = ("coredns", "aws-ebs-csi-driver")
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
    """EKS's calls on add-ons. Each takes the call's parameters, and returns AWS's answer."""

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

    def create_addon(self, params: Body) -> Body:
        """Start a create, which ends after a simulated delay. A failed add-on may be made again."""
        cluster, name = self.cluster_of(params), params["addonName"]
        if name in cluster.addons and cluster.addons[name]["status"] != "CREATE_FAILED":
            raise in_use("Addon already exists.")
        version = _validate_request(params, name, cluster.described["version"])
        addon = self.install(params["clusterName"], name, version)
        self._store_settings(addon, params)
        addon.update(
            tags=params.get("tags", {}),
            namespaceConfig=params.get("namespaceConfig"),
            status="CREATING",
        )
        # There is no managed add-on yet whose changes could be preserved.
        mode = params.get("resolveConflicts", "NONE").replace("PRESERVE", "NONE")
        conflict = _resolve_conflicts(cluster, addon, mode)
        issue = conflict or _injected_failure(addon, action="create")
        self.schedule(
            lambda: _set_final_status(cluster, addon, failed_status="CREATE_FAILED", issue=issue),
            time_steps=2,
        )
        return {"addon": addon}

    def describe_addon(self, params: Body) -> Body:
        return {"addon": self._addon(params)}

    def list_addons(self, params: Body) -> Body:
        return page(params, "addons", sorted(self.cluster_of(params).addons))

    def update_addon(self, params: Body) -> Body:
        """Start an update, whose settings take effect only when it ends well."""
        cluster, addon = self.cluster_of(params), self._addon(params)
        wanted = {"addonVersion": addon["addonVersion"], **params}
        version = _validate_request(wanted, addon["addonName"], cluster.described["version"])
        self.check_idle(cluster, addon)
        mode = params.get("resolveConflicts", "NONE")
        conflict = _resolve_conflicts(cluster, addon, mode)
        issue = conflict or _injected_failure(addon, action="update")

        def finish() -> None:
            """Store the update's settings unless it has met an issue, and set the status."""
            if not issue:
                self._store_settings(addon, params)
                addon["addonVersion"] = version
            _set_final_status(cluster, addon, failed_status="UPDATE_FAILED", issue=issue)

        return self.start_update(
            cluster, addon, update_type="AddonUpdate", finish=finish, issue=issue
        )

    def delete_addon(self, params: Body) -> Body:
        """Start a delete, which ends after a delay, or fails if tagged `sandbox: delete-fails`."""
        cluster, addon = self.cluster_of(params), self._addon(params)
        self.check_idle(cluster, addon)
        addon["status"] = "DELETING"
        if issue := _injected_failure(addon, action="delete"):
            self.schedule(
                lambda: _set_final_status(
                    cluster, addon, failed_status="DELETE_FAILED", issue=issue
                ),
                time_steps=2,
            )
        else:
            # Its pod identity associations are deleted with it.
            self._store_settings(addon, {"podIdentityAssociations": []})
            if not params.get("preserve"):
                # The software goes, and with it any edits that a later create would conflict with.
                _resolve_conflicts(cluster, addon, mode="OVERWRITE")
            # With preserve there is no software to remove, so it is quicker.
            steps = 1 if params.get("preserve") else 2
            self.schedule(lambda: cluster.addons.pop(addon["addonName"], None), time_steps=steps)
        return {"addon": addon}

    def describe_addon_versions(self, params: Body) -> Body:
        kubernetes = params.get("kubernetesVersion", "")
        described = [
            catalogue.describe_versions(name, kubernetes)
            for name in catalogue.VERSIONS
            if params.get("addonName", name) == name
            and catalogue.compatible_versions(name, kubernetes)
        ]
        return page(params, "addons", described)

    def describe_addon_configuration(self, params: Body) -> Body:
        """Return the one schema that all add-ons share here, for any version that exists."""
        all_versions = catalogue.compatible_versions(params["addonName"], kubernetes_version="")
        if params["addonVersion"] not in all_versions:
            raise not_found(f"version {params['addonVersion']} of {params['addonName']}")
        return params | {"configurationSchema": json.dumps(catalogue.SCHEMA)}

    def _addon(self, params: Body) -> Body:
        return get_or_404(self.cluster_of(params).addons, params["addonName"], "add-on")

    def _store_settings(self, addon: Body, params: Body) -> None:
        """Copy a call's role, values and pod identities into an add-on's description.

        As in EKS, a role that the call leaves out is dropped, while values and identities are kept.
        """
        addon["serviceAccountRoleArn"] = params.get("serviceAccountRoleArn")
        if "configurationValues" in params:
            addon["configurationValues"] = params["configurationValues"].strip()
        cluster = self.clusters.get(addon["clusterName"])  # It may be deleted during an update.
        if "podIdentityAssociations" in params and cluster:
            for old_arn in addon.get("podIdentityAssociations", ()):
                cluster.associations.pop(old_arn.rpartition("/")[2], None)  # It ends in the id.
            owned = {
                "clusterName": addon["clusterName"],
                "namespace": "kube-system",
                "ownerArn": addon["addonArn"],
            }
            addon["podIdentityAssociations"] = [
                self.create_pod_identity_association(owned | each)["association"]["associationArn"]
                for each in params["podIdentityAssociations"]
            ]


def refresh_addon_health(cluster: EmulatedCluster) -> None:
    """Set each idle add-on to ACTIVE or DEGRADED anew, now that nodes have come or gone."""
    for addon in cluster.addons.values():
        if addon["status"] in ("ACTIVE", "DEGRADED"):
            # With no issue, nothing fails, and so `failed_status` is not used.
            _set_final_status(cluster, addon, failed_status="", issue=None)


def _validate_request(payload: Body, name: str, kubernetes_version: str) -> str:
    """Reject a create or update as EKS would; else return its version, by default the newest."""
    compatible_versions = catalogue.compatible_versions(name, kubernetes_version)
    version = payload.get("addonVersion") or next(iter(compatible_versions), "")
    if version not in compatible_versions:
        raise invalid_parameter("Addon version specified is not supported")
    if payload.get("serviceAccountRoleArn") == "":
        raise invalid_parameter("The service account role is not valid")
    try:
        text = payload.get("configurationValues") or "{}"
        # With the `---`, the text is read as YAML, and always has a first document.
        values = load_documents(f"---\n{text}", "values", last_key_wins=True)[0]
        jsonschema.validate(values, catalogue.SCHEMA)
    except (InputError, jsonschema.ValidationError) as error:
        raise invalid_parameter(
            "ConfigurationValue provided in request is not supported"
        ) from error
    return str(version)


def _resolve_conflicts(cluster: EmulatedCluster, addon: Body, mode: str) -> Body | None:
    """Return the conflict that fails a write in this `resolveConflicts` mode; None if none does.

    The tag `sandbox: conflict` stands for fields that someone has edited in the cluster. NONE fails
    on them, PRESERVE leaves them, and OVERWRITE discards them, so that they conflict no more.
    """
    name = addon["addonName"]
    if addon["tags"].get("sandbox") != "conflict" or name in cluster.overwritten:
        return None
    if mode == "OVERWRITE":
        cluster.overwritten.add(name)
    return _CONFLICT if mode == "NONE" else None


def _injected_failure(addon: Body, action: str) -> Body | None:
    """Return the health issue with which the tag `sandbox` fails an action; None if it does not."""
    return _INTERNAL_FAILURE if addon["tags"].get("sandbox") == f"{action}-fails" else None


def _set_final_status(
    cluster: EmulatedCluster, addon: Body, failed_status: str, issue: Body | None
) -> None:
    """End an operation: as failed if it met an issue, or else as DEGRADED or ACTIVE."""
    has_nodes = any(
        each["status"] in ("ACTIVE", "UPDATING") for each in cluster.node_groups.values()
    )
    # Only a cluster made without the default add-ons is strict about having nodes first.
    lacks_nodes = addon["addonName"] in _ADDONS_THAT_NEED_NODES and not (
        has_nodes or cluster.has_default_addons
    )
    if issue:
        addon.update(status=failed_status, health={"issues": [issue]})
    elif lacks_nodes or addon["tags"].get("sandbox") == "degraded":  # The tag asks for the fault.
        addon.update(status="DEGRADED", health={"issues": [_TOO_FEW_REPLICAS]})
    else:
        addon.update(status="ACTIVE", health={"issues": []})
