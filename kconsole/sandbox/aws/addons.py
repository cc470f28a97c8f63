"""The EKS calls that moto lacks: add-ons with timed statuses, and update records.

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

_PAGE = 2
"""Small, so that a client which forgets to page is found out."""
_ARN = f"arn:aws:eks:{REGION}:{ACCOUNT}"
_CONFLICT = {"code": "ConfigurationConflict", "message": "Conflicts found when trying to apply."}
_TOO_FEW = {
    "code": "InsufficientNumberOfReplicas",
    "message": "It lacks the desired number of replicas.",
}
_INTERNAL = {"code": "InternalFailure", "message": "The sandbox was told to fail this."}


class RefusalError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def _missing(what: str) -> RefusalError:
    return RefusalError(404, "ResourceNotFoundException", f"No {what} found")


def _invalid(message: str) -> RefusalError:
    return RefusalError(400, "InvalidParameterException", message)


class Addons:
    def __init__(self, moto: Moto, delay: float) -> None:
        self._moto = moto
        self._delay = delay
        self._addons: dict[tuple[str, str], Body] = {}
        self._updates: dict[str, Body] = {}
        self._associations: dict[str, Body] = {}

    def add_routes(self, router: web.UrlDispatcher) -> None:
        cluster, addon = "/clusters/{cluster}", "/clusters/{cluster}/addons/{addon}"
        routes: list[tuple[str, str, Callable[[web.Request, Body], Body]]] = [
            ("POST", f"{cluster}/addons", self._create),
            ("GET", f"{cluster}/addons", self._list),
            ("GET", addon, lambda request, _: {"addon": self._addon(request)}),
            ("POST", f"{addon}/update", self._update),
            ("DELETE", addon, self._delete),
            (
                "GET",
                f"{cluster}/updates/{{id}}",
                lambda r, _: {"update": _named(self._updates, r, "update")},
            ),
            ("POST", f"{cluster}/updates", self._update_cluster),
            ("POST", f"{cluster}/update-config", self._update_cluster),
            (
                "GET",
                f"{cluster}/pod-identity-associations/{{id}}",
                lambda r, _: {"association": _named(self._associations, r, "association")},
            ),
            ("GET", "/addons/supported-versions", self._versions),
            ("GET", "/addons/configuration-schemas", self._schema),
            ("*", "/tags/{arn:.*:addon.*}", self._tag),
        ]
        for method, path, answer in routes:
            router.add_route(method, path, _as_json(answer))

    def install(self, cluster: str, name: str, version: str) -> Body:
        addon = self._addons[cluster, name] = {
            "addonName": name,
            "clusterName": cluster,
            "addonVersion": version,
            "addonArn": f"{_ARN}:addon/{cluster}/{name}/{uuid.uuid4()}",
            "status": "ACTIVE",
            "health": {"issues": []},
            "createdAt": time.time(),
            "serviceAccountRoleArn": None,
            "configurationValues": None,
            "tags": {},
        }
        return addon

    def _cluster(self, request: web.Request) -> Any:
        name = request.match_info["cluster"]
        if (cluster := self._moto.cluster(name)) is None:
            # Its add-ons went with it.
            self._addons = {key: addon for key, addon in self._addons.items() if key[0] != name}
            raise _missing(f"cluster {name}")
        return cluster

    def _addon(self, request: web.Request) -> Body:
        key = self._cluster(request).name, request.match_info["addon"]
        if key not in self._addons:
            raise _missing(f"add-on {key[1]}")
        return self._addons[key]

    def _list(self, request: web.Request, _: Body) -> Body:
        cluster = self._cluster(request).name
        return _page(
            request, "addons", sorted(name for own, name in self._addons if own == cluster)
        )

    def _create(self, request: web.Request, asked: Body) -> Body:
        cluster, name = self._cluster(request), asked["addonName"]
        if (cluster.name, name) in self._addons:
            raise RefusalError(409, "ResourceInUseException", "Addon already exists.")
        version = _checked(asked, name, cluster.version)
        addon = self.install(cluster.name, name, version)
        addon.update(self._settings(addon, asked), tags=asked.get("tags") or {}, status="CREATING")
        fault = _fault(addon, "create", asked.get("resolveConflicts") != "OVERWRITE")
        self._later(2, lambda: _settle(addon, "CREATE_FAILED", fault))
        return {"addon": addon}

    def _update(self, request: web.Request, asked: Body) -> Body:
        addon = self._idle(request)
        version = _checked(
            {"addonVersion": addon["addonVersion"], **asked},
            addon["addonName"],
            self._cluster(request).version,
        )
        fault = _fault(addon, "update", asked.get("resolveConflicts", "NONE") == "NONE")
        addon["busy"] = True

        def finish() -> None:
            del addon["busy"]
            addon.update({} if fault else self._settings(addon, asked) | {"addonVersion": version})
            _settle(addon, "UPDATE_FAILED", fault)

        # For a moment the add-on still reads as it did, which fools a waiter that looks only there.
        self._later(0.3, lambda: addon.update(status="UPDATING"))
        return self._record("AddonUpdate", finish, fault)

    def _delete(self, request: web.Request, _: Body) -> Body:
        addon = self._idle(request)
        addon["status"] = "DELETING"
        if fault := _fault(addon, "delete", conflicts=False):
            self._later(2, lambda: _settle(addon, "DELETE_FAILED", fault))
        else:
            # With preserve there is no software to remove, so it is quicker.
            steps = 1 if request.query.get("preserve") == "true" else 2
            self._later(
                steps, lambda: self._addons.pop((addon["clusterName"], addon["addonName"]), None)
            )
        return {"addon": addon}

    def _update_cluster(self, request: web.Request, asked: Body) -> Body:
        cluster = self._cluster(request)
        if cluster.status != "ACTIVE":
            raise RefusalError(
                409, "ResourceInUseException", "The cluster has an update in progress."
            )
        if "logging" in asked and "resourcesVpcConfig" in asked:
            raise _invalid("Only one type of update can be allowed.")
        cluster.status = "UPDATING"

        def finish() -> None:
            cluster.status, cluster.version = "ACTIVE", asked.get("version", cluster.version)
            network = asked.get("kubernetesNetworkConfig", {})
            cluster.kubernetes_network_config = cluster.kubernetes_network_config | network
            cluster.logging = asked.get("logging", cluster.logging)
            cluster.resources_vpc_config = cluster.resources_vpc_config | asked.get(
                "resourcesVpcConfig", {}
            )

        return self._record("VersionUpdate" if "version" in asked else "ConfigUpdate", finish, None)

    def _versions(self, request: web.Request, _: Body) -> Body:
        kubernetes, only = (
            request.query.get(key, "") for key in ("kubernetesVersion", "addonName")
        )
        names = [
            n for n in catalogue.VERSIONS if only in ("", n) and catalogue.fitting(n, kubernetes)
        ]
        return _page(request, "addons", [catalogue.described(name, kubernetes) for name in names])

    def _schema(self, request: web.Request, _: Body) -> Body:
        name, version = request.query["addonName"], request.query["addonVersion"]
        if version not in catalogue.fitting(name, ""):
            raise _missing(f"version {version} of {name}")
        return {
            "addonName": name,
            "addonVersion": version,
            "configurationSchema": json.dumps(catalogue.SCHEMA),
        }

    def _tag(self, request: web.Request, asked: Body) -> Body:
        addon = next(
            (a for a in self._addons.values() if a["addonArn"] == request.match_info["arn"]), None
        )
        if addon is None:
            raise RefusalError(404, "NotFoundException", "No such resource.")
        removed = request.query.getall("tagKeys", ())
        addon["tags"] = {
            k: v for k, v in (addon["tags"] | asked.get("tags", {})).items() if k not in removed
        }
        return {"tags": addon["tags"]} if request.method == "GET" else {}

    def _idle(self, request: web.Request) -> Body:
        addon = self._addon(request)
        if addon.get("busy") or addon["status"].endswith("ING"):
            raise RefusalError(409, "ResourceInUseException", f"The add-on is {addon['status']}.")
        return addon

    def _settings(self, addon: Body, asked: Body) -> Body:
        # As in EKS, a role that is left out is dropped, while values and identities stay.
        settings = {"serviceAccountRoleArn": asked.get("serviceAccountRoleArn")}
        if "configurationValues" in asked:
            settings["configurationValues"] = asked["configurationValues"].strip()
        if "podIdentityAssociations" in asked:
            made = {f"a-{uuid.uuid4().hex[:17]}": each for each in asked["podIdentityAssociations"]}
            self._associations |= {
                key: {"associationId": key, **each} for key, each in made.items()
            }
            settings["podIdentityAssociations"] = [
                f"{_ARN}:podidentityassociation/{addon['clusterName']}/{key}" for key in made
            ]
        return settings

    def _record(self, kind: str, finish: Callable[[], None], fault: Body | None) -> Body:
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
            code = fault and fault["code"].replace("InternalFailure", "Unknown")
            update.update(
                status="Failed" if fault else "Successful",
                errors=[{"errorCode": code, "errorMessage": fault["message"]}] if fault else [],
            )

        self._later(3, end)
        return {"update": update}

    def _later(self, steps: float, act: Callable[[], object]) -> None:
        asyncio.get_running_loop().call_later(steps * self._delay, act)


def _as_json(answer: Callable[[web.Request, Body], Body]) -> Any:
    async def handle(request: web.Request) -> web.Response:
        answered = answer(request, await request.json() if request.can_read_body else {})
        if "addon" in answered:
            answered = {"addon": {k: v for k, v in answered["addon"].items() if k != "busy"}}
        return web.json_response(answered)

    return handle


def _named(known: dict[str, Body], request: web.Request, what: str) -> Body:
    if request.match_info["id"] not in known:
        raise _missing(what)
    return known[request.match_info["id"]]


def _page(request: web.Request, key: str, items: Sequence[Any]) -> Body:
    end = int(request.query.get("nextToken", 0)) + _PAGE
    return {key: items[end - _PAGE : end], "nextToken": str(end) if end < len(items) else None}


def _checked(asked: Body, name: str, kubernetes: str) -> str:
    """The version to install, once the request is found valid."""
    fitting = catalogue.fitting(name, kubernetes)
    version = asked.get("addonVersion") or next(iter(fitting), "")
    if version not in fitting:
        raise _invalid("Addon version specified is not supported")
    if asked.get("serviceAccountRoleArn") == "":
        raise _invalid("The service account role is not valid")
    try:
        values = load_document(asked.get("configurationValues") or "{}", "values")
        jsonschema.validate(values, catalogue.SCHEMA)
    except (InputError, jsonschema.ValidationError) as error:
        raise _invalid("ConfigurationValue provided in request is not supported") from error
    return str(version)


def _fault(addon: Body, verb: str, conflicts: bool) -> Body | None:
    wish = addon["tags"].get("sandbox")
    return (
        _CONFLICT
        if wish == "conflict" and conflicts
        else _INTERNAL
        if wish == f"{verb}-fails"
        else None
    )


def _settle(addon: Body, failure: str, fault: Body | None) -> None:
    degraded = addon["tags"].get("sandbox") == "degraded"
    addon["status"] = failure if fault else "DEGRADED" if degraded else "ACTIVE"
    addon["health"] = {"issues": [fault] if fault else [_TOO_FEW] * degraded}
