"""Emulates the EKS calls that moto lacks: add-ons with timed statuses, and update records.

An add-on's tag `sandbox` brings on a fault: degraded, conflict, create-fails, update-fails or
delete-fails.
"""

import asyncio
import json
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import jsonschema
from aiohttp import web

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.sandbox.aws import catalogue
from kconsole.sandbox.aws.moto_backend import ACCOUNT, REGION, Moto
from kconsole.yamlio.reader import load_document

_PAGE_SIZE = 2
"""Small, so that a client which forgets to page is found out."""
_ARN_PREFIX = f"arn:aws:eks:{REGION}:{ACCOUNT}"
_TRANSITIONAL = ("CREATING", "UPDATING", "DELETING")
_CONFLICT = {"code": "ConfigurationConflict", "message": "Conflicts found when trying to apply."}
_TOO_FEW_REPLICAS = {
    "code": "InsufficientNumberOfReplicas",
    "message": "It lacks the desired number of replicas.",
}
_INTERNAL_FAILURE = {"code": "InternalFailure", "message": "The sandbox was told to fail this."}


class ServiceError(Exception):
    """An error response, with AWS's error code and HTTP status."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def _not_found(what: str) -> ServiceError:
    return ServiceError(404, "ResourceNotFoundException", f"No {what} found")


def _invalid_parameter(message: str) -> ServiceError:
    return ServiceError(400, "InvalidParameterException", message)


class AddonApi:
    """The add-ons of moto's clusters, and updates to both. `delay` is the seconds of one step."""

    def __init__(self, moto: Moto, delay: float) -> None:
        self._moto = moto
        self._delay = delay
        self._addons: dict[tuple[str, str], Body] = {}
        self._updates: dict[str, Body] = {}
        self._associations: dict[str, Body] = {}
        self._updating: set[str] = set()
        """The ARNs of the add-ons with an update under way, whatever their status says."""

    def add_routes(self, router: web.UrlDispatcher) -> None:
        """Route the paths of EKS's REST API that this class serves in place of moto."""
        cluster, addon = "/clusters/{cluster}", "/clusters/{cluster}/addons/{addon}"
        routes: list[tuple[str, str, Callable[[web.Request, Body], Body]]] = [
            ("POST", f"{cluster}/addons", self._create),
            ("GET", f"{cluster}/addons", self._list),
            ("GET", addon, lambda request, _: {"addon": self._find_addon(request)}),
            ("POST", f"{addon}/update", self._update),
            ("DELETE", addon, self._delete),
            (
                "GET",
                f"{cluster}/updates/{{id}}",
                lambda request, _: {"update": _find_by_id(self._updates, request, "update")},
            ),
            ("POST", f"{cluster}/updates", self._update_cluster),
            ("POST", f"{cluster}/update-config", self._update_cluster),
            (
                "GET",
                f"{cluster}/pod-identity-associations/{{id}}",
                lambda request, _: {
                    "association": _find_by_id(self._associations, request, "association")
                },
            ),
            ("GET", "/addons/supported-versions", self._describe_versions),
            ("GET", "/addons/configuration-schemas", self._describe_configuration),
            ("*", "/tags/{arn:.*:addon.*}", self._handle_tags),
        ]
        for method, path, operation in routes:
            router.add_route(method, path, _json_handler(operation))

    def install(self, cluster: str, name: str, version: str) -> Body:
        """Put an ACTIVE add-on in a cluster at once, and return its description."""
        addon = self._addons[cluster, name] = {
            "addonName": name,
            "clusterName": cluster,
            "addonVersion": version,
            "addonArn": f"{_ARN_PREFIX}:addon/{cluster}/{name}/{uuid.uuid4()}",
            "status": "ACTIVE",
            "health": {"issues": []},
            "createdAt": time.time(),
            "serviceAccountRoleArn": None,
            "configurationValues": None,
            "tags": {},
        }
        return addon

    def _find_cluster(self, request: web.Request) -> Any:
        """Return the cluster that a request's path names, or respond that there is none."""
        name = request.match_info["cluster"]
        if (cluster := self._moto.cluster(name)) is None:
            # Its add-ons went with it.
            self._addons = {key: addon for key, addon in self._addons.items() if key[0] != name}
            raise _not_found(f"cluster {name}")
        return cluster

    def _find_addon(self, request: web.Request) -> Body:
        """Return the add-on that a request's path names, or respond that there is none."""
        key = self._find_cluster(request).name, request.match_info["addon"]
        if key not in self._addons:
            raise _not_found(f"add-on {key[1]}")
        return self._addons[key]

    def _list(self, request: web.Request, _: Body) -> Body:
        """Serve ListAddons."""
        cluster = self._find_cluster(request).name
        return _page(
            request,
            "addons",
            sorted(name for cluster_name, name in self._addons if cluster_name == cluster),
        )

    def _create(self, request: web.Request, payload: Body) -> Body:
        """Serve CreateAddon."""
        cluster, name = self._find_cluster(request), payload["addonName"]
        if (cluster.name, name) in self._addons:
            raise ServiceError(409, "ResourceInUseException", "Addon already exists.")
        version = _validate_request(payload, name, cluster.version)
        addon = self.install(cluster.name, name, version)
        addon.update(
            self._store_settings(addon, payload), tags=payload.get("tags") or {}, status="CREATING"
        )
        issue = _tagged_failure(
            addon, "create", conflicts=payload.get("resolveConflicts") != "OVERWRITE"
        )
        self._after_steps(2, lambda: _set_final_status(addon, "CREATE_FAILED", issue))
        return {"addon": addon}

    def _update(self, request: web.Request, payload: Body) -> Body:
        """Serve UpdateAddon. Its settings take effect only when it ends well."""
        addon = self._find_idle_addon(request)
        version = _validate_request(
            {"addonVersion": addon["addonVersion"], **payload},
            addon["addonName"],
            self._find_cluster(request).version,
        )
        issue = _tagged_failure(
            addon, "update", conflicts=payload.get("resolveConflicts", "NONE") == "NONE"
        )
        self._updating.add(addon["addonArn"])

        def finish() -> None:
            self._updating.remove(addon["addonArn"])
            if not issue:
                addon.update(self._store_settings(addon, payload), addonVersion=version)
            _set_final_status(addon, "UPDATE_FAILED", issue)

        # For a moment the add-on still reads as it did, which fools a waiter that looks only there.
        self._after_steps(0.3, lambda: addon.update(status="UPDATING"))
        return self._start_update("AddonUpdate", finish, issue)

    def _delete(self, request: web.Request, _: Body) -> Body:
        """Serve DeleteAddon."""
        addon = self._find_idle_addon(request)
        addon["status"] = "DELETING"
        if issue := _tagged_failure(addon, "delete", conflicts=False):
            self._after_steps(2, lambda: _set_final_status(addon, "DELETE_FAILED", issue))
        else:
            # With preserve there is no software to remove, so it is quicker.
            steps = 1 if request.query.get("preserve") == "true" else 2
            self._after_steps(
                steps, lambda: self._addons.pop((addon["clusterName"], addon["addonName"]), None)
            )
        return {"addon": addon}

    def _update_cluster(self, request: web.Request, payload: Body) -> Body:
        """Serve UpdateClusterVersion and UpdateClusterConfig."""
        cluster = self._find_cluster(request)
        if cluster.status != "ACTIVE":
            raise ServiceError(
                409, "ResourceInUseException", "The cluster has an update in progress."
            )
        if "logging" in payload and "resourcesVpcConfig" in payload:
            raise _invalid_parameter("Only one type of update can be allowed.")
        cluster.status = "UPDATING"

        def finish() -> None:
            cluster.status, cluster.version = "ACTIVE", payload.get("version", cluster.version)
            network = payload.get("kubernetesNetworkConfig", {})
            cluster.kubernetes_network_config = cluster.kubernetes_network_config | network
            cluster.logging = payload.get("logging", cluster.logging)
            cluster.resources_vpc_config = cluster.resources_vpc_config | payload.get(
                "resourcesVpcConfig", {}
            )

        return self._start_update(
            "VersionUpdate" if "version" in payload else "ConfigUpdate", finish, None
        )

    def _describe_versions(self, request: web.Request, _: Body) -> Body:
        """Serve DescribeAddonVersions."""
        kubernetes_version, addon_name = (
            request.query.get(key, "") for key in ("kubernetesVersion", "addonName")
        )
        names = [
            name
            for name in catalogue.VERSIONS
            if addon_name in ("", name) and catalogue.compatible_versions(name, kubernetes_version)
        ]
        return _page(
            request,
            "addons",
            [catalogue.describe_versions(name, kubernetes_version) for name in names],
        )

    def _describe_configuration(self, request: web.Request, _: Body) -> Body:
        """Serve DescribeAddonConfiguration."""
        name, version = request.query["addonName"], request.query["addonVersion"]
        if version not in catalogue.compatible_versions(name, ""):
            raise _not_found(f"version {version} of {name}")
        return {
            "addonName": name,
            "addonVersion": version,
            "configurationSchema": json.dumps(catalogue.SCHEMA),
        }

    def _handle_tags(self, request: web.Request, payload: Body) -> Body:
        """Serve TagResource, UntagResource and ListTagsForResource for an add-on."""
        addon = next(
            (a for a in self._addons.values() if a["addonArn"] == request.match_info["arn"]), None
        )
        if addon is None:
            raise ServiceError(404, "NotFoundException", "No such resource.")
        removed = request.query.getall("tagKeys", ())
        addon["tags"] = {
            k: v for k, v in (addon["tags"] | payload.get("tags", {})).items() if k not in removed
        }
        return {"tags": addon["tags"]} if request.method == "GET" else {}

    def _find_idle_addon(self, request: web.Request) -> Body:
        """Return a request's add-on, or respond that another operation is under way."""
        addon = self._find_addon(request)
        if addon["addonArn"] in self._updating or addon["status"] in _TRANSITIONAL:
            raise ServiceError(409, "ResourceInUseException", f"The add-on is {addon['status']}.")
        return addon

    def _store_settings(self, addon: Body, payload: Body) -> Body:
        """Create a request's pod identity associations; return the add-on fields that it sets."""
        # As in EKS, a role that is left out is dropped, while values and identities stay.
        settings = {"serviceAccountRoleArn": payload.get("serviceAccountRoleArn")}
        if "configurationValues" in payload:
            settings["configurationValues"] = payload["configurationValues"].strip()
        if "podIdentityAssociations" in payload:
            associations = {
                f"a-{uuid.uuid4().hex[:17]}": each for each in payload["podIdentityAssociations"]
            }
            self._associations |= {
                key: {"associationId": key, **each} for key, each in associations.items()
            }
            settings["podIdentityAssociations"] = [
                f"{_ARN_PREFIX}:podidentityassociation/{addon['clusterName']}/{key}"
                for key in associations
            ]
        return settings

    def _start_update(self, kind: str, finish: Callable[[], None], issue: Body | None) -> Body:
        """Record an update for DescribeUpdate. It ends after three steps, by calling `finish`."""
        update: Body = {
            "id": str(uuid.uuid4()),
            "type": kind,
            "status": "InProgress",
            "createdAt": time.time(),
            "errors": [],
        }
        self._updates[update["id"]] = update

        def end() -> None:
            finish()
            update["status"] = "Failed" if issue else "Successful"
            if issue:
                # An update's error codes do not include InternalFailure.
                code = issue["code"].replace("InternalFailure", "Unknown")
                update["errors"] = [{"errorCode": code, "errorMessage": issue["message"]}]

        self._after_steps(3, end)
        return {"update": update}

    def _after_steps(self, steps: float, callback: Callable[[], object]) -> None:
        """Schedule a callback, so many times `delay` from now."""
        asyncio.get_running_loop().call_later(steps * self._delay, callback)


def _json_handler(operation: Callable[[web.Request, Body], Body]) -> Any:
    """Wrap a function from payload to response as an aiohttp handler."""

    async def handle(request: web.Request) -> web.Response:
        payload = await request.json() if request.can_read_body else {}
        return web.json_response(operation(request, payload))

    return handle


def _find_by_id(known: dict[str, Body], request: web.Request, what: str) -> Body:
    """Return the record whose id is in a request's path, or respond that there is none."""
    if request.match_info["id"] not in known:
        raise _not_found(what)
    return known[request.match_info["id"]]


def _page(request: web.Request, key: str, items: Sequence[Any]) -> Body:
    """Return the page of items that a request's nextToken asks for."""
    end = int(request.query.get("nextToken", 0)) + _PAGE_SIZE
    return {key: items[end - _PAGE_SIZE : end], "nextToken": str(end) if end < len(items) else None}


def _validate_request(payload: Body, name: str, kubernetes_version: str) -> str:
    """Reject a create or update as EKS would, or return the version to install."""
    compatible_versions = catalogue.compatible_versions(name, kubernetes_version)
    version = payload.get("addonVersion") or next(iter(compatible_versions), "")
    if version not in compatible_versions:
        raise _invalid_parameter("Addon version specified is not supported")
    if payload.get("serviceAccountRoleArn") == "":
        raise _invalid_parameter("The service account role is not valid")
    try:
        values = load_document(payload.get("configurationValues") or "{}", "values")
        jsonschema.validate(values, catalogue.SCHEMA)
    except (InputError, jsonschema.ValidationError) as error:
        raise _invalid_parameter(
            "ConfigurationValue provided in request is not supported"
        ) from error
    return str(version)


def _tagged_failure(addon: Body, action: str, *, conflicts: bool) -> Body | None:
    """Return the health issue with which the tag `sandbox` fails an action; None if it does not.

    `conflicts` is whether the request's resolveConflicts would let a conflict stop it.
    """
    tag = addon["tags"].get("sandbox")
    if tag == "conflict" and conflicts:
        return _CONFLICT
    return _INTERNAL_FAILURE if tag == f"{action}-fails" else None


def _set_final_status(addon: Body, failed_status: str, issue: Body | None) -> None:
    """End an operation: as failed if it met an issue, or else as DEGRADED or ACTIVE."""
    if issue:
        addon.update(status=failed_status, health={"issues": [issue]})
    elif addon["tags"].get("sandbox") == "degraded":
        addon.update(status="DEGRADED", health={"issues": [_TOO_FEW_REPLICAS]})
    else:
        addon.update(status="ACTIVE", health={"issues": []})
