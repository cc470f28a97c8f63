"""Resolves a state: finds its kind and address, and makes its body one that the API takes.

A state is one object as the user asks for it: `present` for a write, and else a delete. Its syntax
is a manifest, `env` (a workload's variables only), or that of the Idem tool (snake_case arguments).
"""

import base64
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import cast

from kconsole.model.body import Body, dig, fold_key, has_path, put, without
from kconsole.model.errors import ForbiddenError, StateError, did_you_mean
from kconsole.model.masking import WITHHELD, encode_base64, is_damaged_placeholder
from kconsole.model.state import Address, State, Syntax
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.export.owners import OWNERS, with_owners_restored
from kconsole.providers.kubernetes.kinds.listings import common_first, kind_of
from kconsole.providers.kubernetes.objects.field_errors import FieldError, state_error
from kconsole.providers.kubernetes.objects.fields import strip_server_fields
from kconsole.providers.kubernetes.objects.gvk import (
    CRD,
    CRD_API,
    DEPLOYMENT_CONFIG,
    PROJECT,
    SECRET,
    APIResource,
    Catalog,
    GroupKind,
    apis_defined_by,
    is_built_in,
)
from kconsole.providers.kubernetes.objects.schema import Schema
from kconsole.providers.kubernetes.plan.ignored import IGNORE_CHANGES, ignored_paths

_LEGACY_OPENSHIFT_GROUPS = {fold_key(kind): group for group, kind in (DEPLOYMENT_CONFIG, PROJECT)}
_CRD_TYPE = CRD_API.state_type


class Resolver:
    """Knows the kinds that the server has, and those that CRDs among the states would add."""

    def __init__(self, cluster: Cluster, namespace: str, states: Sequence[State]) -> None:
        """Take all of a plan's states, and the `namespace` of `-n`, for those that name none."""
        self._cluster = cluster
        self._namespace = namespace
        self._states = states
        self._start_time = time.monotonic()
        """What was cached of the server's kinds before this time may be out of date."""

    async def resolve(self, state: State) -> State:
        """Return the state with its address, type and id filled in, and its body as a manifest.

        A Secret's `stringData` moves to `data`, and the annotations for exported owners and for
        ignored fields take effect. An `env` state gets just its address.
        """
        self._cluster.check_is_here(state.address)
        api = await self._find_api(state)
        if state.syntax is Syntax.ENV:
            name, namespace = state.body["name"], state.body.get("namespace", "")
            return replace(state, address=self._address(state, api, namespace, name))
        body = await self._from_idem(state, api) if state.syntax is Syntax.IDEM else state.body
        name, namespace = (dig(body, "metadata", key, default="") for key in ("name", "namespace"))
        address = self._address(state, api, namespace, name)
        body = strip_server_fields(body, api)
        where = ("metadata", "namespace")
        body = put(body, where, address.scope) if address.scope else without(body, where)
        if api.group_kind == SECRET and state.present:
            body = _fold_string_data(state, body)
        if state.is_edit and state.address.name and state.address != address:
            raise StateError(
                f"{state.source.at('metadata', 'name')}an edit cannot change the kind, name or "
                f"namespace of {state.address}"
            )
        # An export lists owners in an annotation, which becomes ownerReferences again.
        if has_path(body, OWNERS) and state.present and not state.is_edit:
            body = with_owners_restored(state, body)
        is_from_file = state.edit_base is None  # Only an edit or an undo has a base.
        if has_path(body, IGNORE_CHANGES) and state.present and is_from_file:
            ignored = ignored_paths(replace(state, body=body), await self.schema(api))
            ignored = (*state.options.ignore_changes, *ignored)
            state = replace(state, options=replace(state.options, ignore_changes=ignored))
        verb = "Apply" if state.present else "Remove"
        return replace(
            state,
            type=state.type or api.state_type,
            id=state.id or f"{verb} {api.api_version}/{api.kind} '{address.scoped_name}'",
            name=state.name or name,
            address=address,
            body=body,
        )

    async def locate_unresolved(self, states: Sequence[State]) -> list[State]:
        """Return the states that failed to resolve here, each with the address that it means.

        An unknown kind is taken to be namespaced, and an invalid name is taken as it is written.
        """
        failed = {state.key: state for state in states if state.error and not state.address.name}
        # Go by this cluster's states as they were given: the rest may be no manifests at all.
        given = (s for s in self._states if s.key in failed and not (s.error or s.is_patch))
        located = []
        for state in given:
            group, version, kind = _declared_gvk(state)
            name = dig(state.body, "metadata", "name") or state.name
            namespace = dig(state.body, "metadata", "namespace") or self._default_namespace(state)
            with suppress(ForbiddenError):
                namesakes = (await self._cluster.catalog()).named(kind)
                unknown = APIResource(group, version, kind, plural="", namespaced=True)
                api = next((api for api in namesakes if _in_group(api, group)), unknown)
                address = self._cluster.address(api, str(namespace), str(name))
                located.append(replace(failed[state.key], address=address))
        return located

    async def served(self, state: State) -> APIResource | None:
        """Return a resolved state's API resource; None if the server does not have it now.

        For an unknown kind, a cached discovery from before this plan's start is done again.
        """
        version = str(state.body.get("apiVersion", "")).rpartition("/")[2]
        address = state.address
        return await self._cluster.api(GroupKind.at(address), version, self._start_time)

    def declared(self, state: State) -> APIResource | None:
        """Return a resolved state's API resource if a CRD among the states defines it."""
        version = str(state.body.get("apiVersion", "")).rpartition("/")[2]
        return self._catalog_of_planned_crds.find(GroupKind.at(state.address), version)

    @property
    def declared_apis(self) -> Sequence[APIResource]:
        """Return the API resources that the CRDs among the states define."""
        return self._catalog_of_planned_crds.apis

    async def schema(self, api: APIResource) -> Schema:
        """Return a kind's schema as it will be, so from a CRD among the states if there is one."""
        if crd := self._planned_crds.get(api.group_kind):
            return await self._cluster.schema_from_crd(crd, api.version)
        if is_built_in(api.group):
            return await self._cluster.schema(api)
        # A custom kind may have changed, so take no cached schema from before this plan's start.
        published = await self._cluster.schema(api, self._start_time)
        if published.node:
            return published
        # OpenAPI lags a new definition by a second or so.
        path = CRD_API.path(name=f"{api.plural}.{api.group}")
        try:
            crd = await self._cluster.client.find(path)
        except ForbiddenError:
            return published
        return await self._cluster.schema_from_crd(crd or {}, api.version)

    @cached_property
    def _planned_crds(self) -> dict[GroupKind, Body]:
        """Index the CRDs among the states by the kind that each defines."""
        bodies = [
            _crd_from_idem(state.body) if state.syntax is Syntax.IDEM else state.body
            for state in self._states
            if state.present
            and (
                state.type == _CRD_TYPE
                or fold_key(str(state.body.get("kind"))) == fold_key(CRD.kind)
            )
        ]
        return {api.group_kind: body for body in bodies for api in apis_defined_by(body)}

    @cached_property
    def _catalog_of_planned_crds(self) -> Catalog:
        return Catalog(api for body in self._planned_crds.values() for api in apis_defined_by(body))

    @cached_property
    def _by_kind(self) -> dict[tuple[str, str, str], list[State]]:
        """Group the present states by the kind that they declare."""
        groups = defaultdict(list)
        for state in self._states:
            if state.present and not state.error:
                groups[_declared_gvk(state)].append(state)
        return groups

    async def _find_api(self, state: State) -> APIResource:
        """Find a state's kind on the server or in the plan's CRDs, rediscovering once if need be.

        If it is in neither, raise StateError, or for a delete return a stand-in.
        """
        for since in (0, self._start_time):  # Any cached discovery, then one from this plan.
            catalog = await self._cluster.catalog(since)
            if api := _api_in(state, catalog) or _api_in(state, self._catalog_of_planned_crds):
                return api
        return _stand_in_for_unserved(
            state, self._by_kind[_declared_gvk(state)], catalog, self._catalog_of_planned_crds
        )

    def _default_namespace(self, state: State) -> str:
        """Return the namespace for a state that names none.

        It is that of `--into-namespace` (`move.new`), then that of `-n`, and then the
        kubeconfig context's; an Idem state gets `default` in place of the context's.
        """
        fallback = (
            "default" if state.syntax is Syntax.IDEM else self._cluster.client.context.namespace
        )
        move = state.options.move
        return (move and move.new) or self._namespace or fallback

    def _address(self, state: State, api: APIResource, namespace: object, name: object) -> Address:
        """Check a name and namespace, and fill in the default namespace."""
        move = state.options.move
        # The files' own namespace is rewritten by now, so any other came from a `${...}`.
        if move and api.namespaced and namespace and namespace != move.new:
            at = state.source.at("metadata", "namespace")
            raise StateError(
                f"{at}--into-namespace cannot move '{namespace}', which a reference gives"
            )
        namespace = namespace or self._default_namespace(state)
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
        """Convert the arguments of an Idem state to a manifest."""
        arguments = dict(state.body)
        resource_id = arguments.pop("resource_id", None)
        errors: list[FieldError] = []
        is_known_kind = bool(api.plural)  # The stand-in for an unknown kind has no plural.
        schema = await self.schema(api) if is_known_kind else Schema()
        body = schema.from_idem(arguments, errors)
        if not isinstance(body.get("metadata") or {}, dict):
            errors.append(FieldError(("metadata",), "metadata must be a map"))
        if errors:
            raise state_error(state, errors)
        name = dig(body, "metadata", "name") or resource_id or state.name
        return dict(put(body, ("metadata", "name"), name))


def _declared_gvk(state: State) -> tuple[str, str, str]:
    """Return the group, version and kind as the state has them, unchecked.

    An old OpenShift kind that is written with no group gets the group that it has today.
    """
    if state.syntax is Syntax.IDEM:
        _, group, version, kind = state.type.split(".")
    else:
        group, _, version = state.body.get("apiVersion", "").rpartition("/")
        kind = state.body["kind"]
    if group in ("", "core") and fold_key(kind) in _LEGACY_OPENSHIFT_GROUPS:
        group = _LEGACY_OPENSHIFT_GROUPS[fold_key(kind)]
    return group, version, kind


def _in_group(api: APIResource, group: str) -> bool:
    """Tell whether an API resource is in a group, spelt as in a manifest or in an Idem type.

    Idem's types read k8s.GROUP.VERSION.KIND, with a short name or underscores for the group.
    """
    return group.lower() == api.group or fold_key(group) in (
        fold_key(api.group),
        api.state_type.split(".")[1],
    )


def _api_in(state: State, catalog: Catalog) -> APIResource | None:
    """Find a state's kind in a catalog, in any letter case; None if it is not there.

    An `env` state, which sets a workload's variables, may use any name that kubectl takes.
    """
    group, version, kind = _declared_gvk(state)
    if state.syntax is Syntax.ENV:
        apis = common_first(catalog.preferred())
        return next((api for api in apis if kind.lower() in kind_of(api).aliases), None)
    apis = [a for a in catalog.named(kind) if a.version == version.lower() and _in_group(a, group)]
    return max(apis, key=lambda api: api.group == group, default=None)  # An exact group wins.


def _stand_in_for_unserved(
    state: State, alike: Sequence[State], catalog: Catalog, declared: Catalog
) -> APIResource:
    """Raise StateError for a kind that the server lacks, with a hint at what was meant.

    A delete of a kind that no version serves has nothing to do, so return a made-up API with an
    empty plural for it. `alike` are the present states of that kind: all get the same error, which
    is then shown once. `catalog` has the server's kinds, and `declared` those of the plan's CRDs.
    """
    group, version, kind = _declared_gvk(state)
    first, *others = alike if state.present and alike else [state]
    count = f" That affects {len(alike)} objects." if others else ""
    asked_version = f"{group}/{version}".removeprefix("/")
    at = first.source.at("apiVersion")
    if unanswering := [
        v for v in catalog.unreadable if fold_key(v.partition("/")[0]) == fold_key(group)
    ]:
        raise StateError(f"{at}the API {unanswering[0]} is registered but does not answer.{count}")
    namesakes = [*catalog.named(kind), *declared.named(kind)]
    dotted = group.replace("_", ".")  # An Idem type writes a group's dots as underscores.
    # Built-in kinds have moved between groups. A custom group's namesake is another kind, unless
    # the group is only misspelt.
    likely_meant = [api for api in namesakes if _in_group(api, group)] or [
        api
        for api in namesakes
        if "." not in dotted
        or (state.present and (is_built_in(dotted) or did_you_mean(dotted, [api.group])))
    ]
    if likely_meant and state.syntax is not Syntax.ENV:
        meant = likely_meant[0]
        offer = meant.state_type if state.syntax is Syntax.IDEM else meant.api_version
        raise StateError(
            f"{at}{meant.kind} is not served as {asked_version}. The server has {offer}.{count}"
        )
    if state.present or state.syntax is Syntax.ENV:
        hint = _hint_for_missing_kind(group, kind, (*catalog.apis, *declared.apis))
        where = f" in {asked_version}" if asked_version else ""
        raise StateError(
            f"{first.source.at('kind')}the server has no kind '{kind}'{where}.{hint}{count}"
        )
    return APIResource(
        group, version, kind, plural="", namespaced=bool(dig(state.body, "metadata", "namespace"))
    )


def _hint_for_missing_kind(group: str, kind: str, apis: Sequence[APIResource]) -> str:
    """Offer a near name, for a custom kind only from its own group; else point to its CRD."""
    if is_built_in(group.replace("_", ".")):
        near = did_you_mean(fold_key(kind), {api.kind for api in apis})
        return near or " Is its CustomResourceDefinition installed?"
    near = did_you_mean(fold_key(kind), {api.kind for api in apis if _in_group(api, group)})
    return near or " Its CustomResourceDefinition is not installed."


def _crd_from_idem(arguments: Body) -> Body:
    """Convert enough of a CRD from Idem's snake_case to know the kind and schema that it adds.

    The keys directly under `properties` are the user's field names, and stay as they are.
    """

    def convert(node: object, *, has_user_keys: bool = False) -> object:
        """Respell the schema's keywords in a node, unless its keys are the user's field names."""
        if isinstance(node, list):
            return list(map(convert, node))
        if not isinstance(node, dict):
            return node
        return {
            key if has_user_keys else _SCHEMA_KEY_SPELLINGS.get(fold_key(key), key): convert(
                v, has_user_keys=not has_user_keys and key == "properties"
            )
            for key, v in node.items()
        }

    return {"spec": convert(arguments.get("spec"))}


_SCHEMA_KEY_SPELLINGS = {
    fold_key(key): key
    for key in (
        "openAPIV3Schema",
        "additionalProperties",
        "x-kubernetes-preserve-unknown-fields",
        "x-kubernetes-embedded-resource",
        "x-kubernetes-list-map-keys",
    )
}


def _fold_string_data(state: State, secret: Body) -> Body:
    """Move a Secret's `stringData` into `data`: apply never prunes a key of `stringData`.

    Nulls, values not known yet, the WITHHELD placeholder of an export, and an undo's values pass
    unchecked. Raise StateError for any other that is no text, or no base64 in `data`.
    """
    data: Body = {}
    errors = []
    for field in ("data", "stringData"):
        given = secret.get(field) or {}
        if not isinstance(given, dict):
            raise state_error(state, [FieldError((field,), f"{field} must be a map")])
        for key, value in given.items():
            if value in (None, WITHHELD) or has_unknown(value) or state.is_undo:
                data[key] = value
            elif not isinstance(value, str):
                errors.append(
                    FieldError((field, key), f"{field}.{key} must be text. Put it in quotes.")
                )
            elif is_damaged_placeholder(value):
                errors.append(
                    FieldError(
                        (field, key),
                        f"{field}.{key} looks like a damaged {WITHHELD}. Replace all of it.",
                    )
                )
            elif field == "stringData":
                data[key] = encode_base64(value)
            elif (plain := _normalized_base64(value)) is None:
                errors.append(
                    FieldError((field, key), f"data.{key} is not base64. Use stringData.")
                )
            else:
                data[key] = plain
    if errors:
        raise state_error(state, errors)
    rest = {key: value for key, value in secret.items() if key not in ("data", "stringData")}
    return {**rest, "data": data} if data else rest


def _normalized_base64(value: str) -> str | None:
    """Return base64 text without its line breaks; None if it is not base64."""
    joined = value.replace("\n", "").replace("\r", "")
    try:
        base64.b64decode(joined, validate=True)
    except ValueError:
        return None
    return joined
