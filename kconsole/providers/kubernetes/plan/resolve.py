"""From a state as written to one with an address and a body that the API would take."""

import base64
import time
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import cast

from kconsole.model.body import Body, dig, fold_key, put, without
from kconsole.model.errors import ForbiddenError, StateError, did_you_mean
from kconsole.model.masking import WITHHELD, encode_base64
from kconsole.model.state import Address, State, Syntax
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.apply import rejections
from kconsole.providers.kubernetes.apply.requests import PROJECT
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.discovery import (
    CRD,
    APIResource,
    Catalog,
    defined_by,
    is_built_in,
    state_type,
)
from kconsole.providers.kubernetes.objects.fields import strip_server_fields
from kconsole.providers.kubernetes.objects.kinds import DEPLOYMENT_CONFIG, kind_of, ranked
from kconsole.providers.kubernetes.objects.schema import Fault, Schema
from kconsole.providers.kubernetes.objects.secrets import SECRET

_ONCE_GROUPLESS = {fold_key(kind): group for group, kind in (DEPLOYMENT_CONFIG, PROJECT)}
_CRD_TYPE = state_type(CRD[0], "v1", CRD[1])


class Resolver:
    """Knows the kinds that the server has, and those that the states would add to it."""

    def __init__(self, cluster: Cluster, namespace: str, states: Sequence[State]) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._states = states
        self._began = time.monotonic()

    async def resolve(self, state: State) -> State:
        api = await self._find(state)
        if state.syntax is Syntax.ENV:
            name, namespace = state.body["name"], state.body.get("namespace", "")
            return replace(state, address=self._address(state, api, namespace, name))
        body = await self._from_idem(state, api) if state.syntax is Syntax.IDEM else state.body
        name, namespace = (dig(body, "metadata", key, default="") for key in ("name", "namespace"))
        address = self._address(state, api, namespace, name)
        body = strip_server_fields(body, api)
        where = ("metadata", "namespace")
        body = put(body, where, address.scope) if address.scope else without(body, where)
        if api.key == SECRET and state.present:
            body = _with_data_only(state, body)
        if state.is_edit and state.address.name and state.address != address:
            raise StateError(
                f"{state.source.at('metadata', 'name')}an edit cannot change the kind, name or "
                f"namespace of {state.address}"
            )
        verb = "Apply" if state.present else "Remove"
        return replace(
            state,
            type=state.type or api.type,
            id=state.id or f"{verb} {api.api_version}/{api.kind} '{address.scoped_name}'",
            name=state.name or name,
            address=address,
            body=body,
        )

    async def served(self, state: State) -> APIResource | None:
        """A resolved state's kind, if the server has it now."""
        version = str(state.body.get("apiVersion", "")).rpartition("/")[2]
        address = state.address
        return await self._cluster.api(address.group, address.kind, version, self._began)

    def declared(self, state: State) -> APIResource | None:
        """A resolved state's kind, if one of the states defines it."""
        version = str(state.body.get("apiVersion", "")).rpartition("/")[2]
        return self._declared.find(state.address.group, state.address.kind, version)

    async def schema(self, api: APIResource) -> Schema:
        if definition := self._definitions.get(api.key):
            return await self._cluster.defined_schema(definition, api.version)
        if is_built_in(api.group):
            return await self._cluster.schema(api)
        published = await self._cluster.schema(api, self._began)
        if published.node:
            return published
        # OpenAPI lags a new definition by a second or so.
        path = f"/apis/{CRD[0]}/v1/customresourcedefinitions/{api.plural}.{api.group}"
        try:
            definition = await self._cluster.client.find(path)
        except ForbiddenError:
            return published
        return await self._cluster.defined_schema(definition or {}, api.version)

    @cached_property
    def _definitions(self) -> dict[tuple[str, str], Body]:
        bodies = [
            _definition_from_idem(state.body) if state.syntax is Syntax.IDEM else state.body
            for state in self._states
            if state.present
            and (
                state.type == _CRD_TYPE or fold_key(str(state.body.get("kind"))) == fold_key(CRD[1])
            )
        ]
        return {api.key: body for body in bodies for api in defined_by(body)}

    @cached_property
    def _declared(self) -> Catalog:
        return Catalog(api for body in self._definitions.values() for api in defined_by(body))

    async def _find(self, state: State) -> APIResource:
        for since in (0, self._began):
            catalog = await self._cluster.catalog(since)
            if api := _match(state, catalog) or _match(state, self._declared):
                return api
        return _unserved(state, catalog, self._declared)

    def _address(self, state: State, api: APIResource, namespace: object, name: object) -> Address:
        fallback = (
            "default" if state.syntax is Syntax.IDEM else self._cluster.client.context.namespace
        )
        namespace = namespace or self._namespace or fallback
        for field, value in (("name", name), ("namespace", namespace)):
            if not isinstance(value, str):
                cause = f"the {field} must be text. Put it in quotes."
            elif value in ("", ".", "..") or "/" in value or "%" in value:
                cause = f"'{value}' cannot be a {field}"
            else:
                continue
            raise StateError(state.source.at("metadata", field) + cause)
        return self._cluster.address(api, cast("str", namespace), cast("str", name))

    async def _from_idem(self, state: State, api: APIResource) -> Body:
        arguments = dict(state.body)
        resource_id = arguments.pop("resource_id", None)
        clashes: list[Fault] = []
        schema = await self.schema(api) if api.plural else Schema()
        body = schema.from_idem(arguments, clashes)
        if not isinstance(body.get("metadata") or {}, dict):
            clashes.append(Fault(("metadata",), "metadata must be a map"))
        if clashes:
            raise rejections.of_faults(state, clashes)
        name = dig(body, "metadata", "name") or resource_id or state.name
        return dict(put(body, ("metadata", "name"), name))


def _wanted(state: State) -> tuple[str, str, str]:
    """The group, version and kind as a state spells them."""
    if state.syntax is Syntax.IDEM:
        _, group, version, kind = state.type.split(".")
    else:
        group, _, version = state.body.get("apiVersion", "").rpartition("/")
        kind = state.body["kind"]
    if group in ("", "core") and fold_key(kind) in _ONCE_GROUPLESS:
        group = _ONCE_GROUPLESS[fold_key(kind)]
    return group, version, kind


def _in_group(api: APIResource, group: str) -> bool:
    return group.lower() == api.group or fold_key(group) in (
        fold_key(api.group),
        api.type.split(".")[1],
    )


def _match(state: State, catalog: Catalog) -> APIResource | None:
    group, version, kind = _wanted(state)
    if state.syntax is Syntax.ENV:
        apis = ranked(catalog.preferred())
        return next((api for api in apis if kind.lower() in kind_of(api).aliases), None)
    apis = [a for a in catalog.named(kind) if a.version == version.lower() and _in_group(a, group)]
    return max(apis, key=lambda api: api.group == group, default=None)


def _unserved(state: State, catalog: Catalog, declared: Catalog) -> APIResource:
    """A stand-in for the kind of an absent state that cannot exist. Anything else is an error."""
    group, version, kind = _wanted(state)
    asked = f"{group}/{version}".removeprefix("/")
    at = state.source.at("apiVersion")
    if silent := [
        v for v in catalog.unreadable if fold_key(v.partition("/")[0]) == fold_key(group)
    ]:
        raise StateError(f"{at}the API {silent[0]} is registered but does not answer")
    namesakes = [*catalog.named(kind), *declared.named(kind)]
    # Built-in kinds have moved between groups; a custom group's namesake is another kind.
    served = [api for api in namesakes if _in_group(api, group)] or (
        namesakes if state.present or group == "core" or "." not in group.replace("_", ".") else []
    )
    if served and state.syntax is not Syntax.ENV:
        offer = served[0].type if state.syntax is Syntax.IDEM else served[0].api_version
        raise StateError(f"{at}{served[0].kind} is not served as {asked}. The server has {offer}.")
    if state.present or state.syntax is Syntax.ENV:
        hint = did_you_mean(fold_key(kind), {api.kind for api in (*catalog.apis, *declared.apis)})
        where = f" in {asked}" if asked else ""
        raise StateError(
            f"{state.source.at('kind')}the server has no kind '{kind}'{where}."
            f"{hint or ' Is its CustomResourceDefinition installed?'}"
        )
    return APIResource(group, version, kind, "", bool(dig(state.body, "metadata", "namespace")))


def _definition_from_idem(arguments: Body) -> Body:
    """Enough of a definition, written as Idem arguments, to know the kind that it adds."""

    def respelt(node: object, free: bool = False) -> object:
        if isinstance(node, list):
            return list(map(respelt, node))
        if not isinstance(node, dict):
            return node
        return {
            key if free else _SCHEMA_KEYS.get(fold_key(key), key): respelt(
                v, not free and key == "properties"
            )
            for key, v in node.items()
        }

    return {"spec": respelt(arguments.get("spec"))}


_SCHEMA_KEYS = {
    fold_key(key): key
    for key in (
        "openAPIV3Schema",
        "additionalProperties",
        "x-kubernetes-preserve-unknown-fields",
        "x-kubernetes-embedded-resource",
        "x-kubernetes-list-map-keys",
    )
}


def _with_data_only(state: State, secret: Body) -> Body:
    """A Secret with stringData folded into data: a key dropped from stringData would stay."""
    data: Body = {}
    faults = []
    for field in ("data", "stringData"):
        given = secret.get(field) or {}
        if not isinstance(given, dict):
            raise rejections.of_faults(state, [Fault((field,), f"{field} must be a map")])
        for key, value in given.items():
            if (
                value in (None, WITHHELD)
                or has_unknown(value)
                or (state.baseline and state.baseline.undo_data)
            ):
                data[key] = value
            elif not isinstance(value, str):
                faults.append(Fault((field, key), f"{field}.{key} must be text. Put it in quotes."))
            elif SequenceMatcher(None, value[:30], WITHHELD).ratio() > 0.7:
                faults.append(
                    Fault(
                        (field, key),
                        f"{field}.{key} looks like a damaged {WITHHELD}. Replace all of it.",
                    )
                )
            elif field == "stringData":
                data[key] = encode_base64(value)
            elif (plain := _base64(value)) is None:
                faults.append(Fault((field, key), f"data.{key} is not base64. Use stringData."))
            else:
                data[key] = plain
    if faults:
        raise rejections.of_faults(state, faults)
    rest = {key: value for key, value in secret.items() if key not in ("data", "stringData")}
    return {**rest, "data": data} if data else rest


def _base64(value: str) -> str | None:
    joined = value.replace("\n", "").replace("\r", "")
    try:
        base64.b64decode(joined, validate=True)
    except ValueError:
        return None
    return joined
