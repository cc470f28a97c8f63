"""Reads, for one editor, the schemas and the names that it asks for."""

import time
from collections.abc import Callable
from functools import partial

from kconsole.model.body import Body, dig, fold_key
from kconsole.model.field_guide import (
    Choices,
    DocumentType,
    Field,
    FieldOwner,
    FieldPlace,
    NameQuery,
)
from kconsole.providers.kubernetes.browse.guide import fields, ownership
from kconsole.providers.kubernetes.browse.guide.names import NAMES_WITHIN
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind

_MOST_NAMES = 1000
"""The size of the one page that is read."""


class KubernetesGuide:
    """Implements `FieldGuide`. No half-typed kind ever sets off discovery."""

    def __init__(self, cluster: Cluster, autoscalers_of: Callable[[ObjectRef], list[str]]) -> None:
        self._cluster = cluster
        self._editor_opened_at = time.monotonic()
        self._autoscalers_of = autoscalers_of

    async def root(self, subject: DocumentType) -> Field:
        """Describe a document's top-level fields; an empty Field for a kind that is not served.

        `subject` is what the document says that it is: an Idem state's `type`, or an apiVersion and
        kind, or nothing yet. `k8s.env` is the state that sets environment variables.
        """
        catalog = await self._cluster.catalog()
        if subject == DocumentType():
            return fields.of_any_manifest(catalog.preferred())
        if subject.type == "k8s.env":
            return fields.ENV_STATE
        api = next((each for each in catalog.apis if _is_meant(each, subject)), None)
        if api is None:
            return Field()
        schema = await self._cluster.schema(api)
        if not (schema.node or gvk.is_built_in(api.group)):  # Its CRD may be newer than our copy.
            schema = await self._cluster.schema(api, since=self._editor_opened_at)
        return fields.of_kind(api, schema, is_sls=bool(subject.type))

    async def names(self, query: NameQuery) -> Choices:
        """Read the names to offer for completion, each with a hint.

        With no kind these are state types, and else the kind's objects. `query.within` names one
        object, whose keys or ports NAMES_WITHIN then lists. For pods it is a label selector, and
        the first pod that matches stands for all.
        """
        catalog, client = await self._cluster.catalog(), self._cluster.client
        if not query.kind:
            return {f"{each.state_type}.present": each.kind for each in catalog.preferred()}
        kind = GroupKind(query.group, query.kind)
        if (api := catalog.find(kind)) is None:
            return {}
        namespace = query.scope or client.context.namespace
        if kind == gvk.POD and query.within:
            page = await client.get(
                api.path(namespace), {"labelSelector": query.within, "limit": 1}
            )
            pod = dig(page, "items", 0, default={})
            return NAMES_WITHIN[kind](pod | {"apiVersion": api.api_version, "kind": api.kind})
        if query.within:
            return NAMES_WITHIN[kind](await client.find(api.path(namespace, query.within)) or {})
        page = await client.get(api.path(namespace), {"limit": _MOST_NAMES}, STRICTLY_METADATA)
        return {each["metadata"]["name"]: api.kind for each in page.get("items") or ()}

    async def ownership(self, live: Body) -> Callable[[FieldPlace], FieldOwner]:
        """Return a function that names the managers and autoscalers of a live object's field."""
        return ownership.Owners(live, partial(self._autoscalers_of, ObjectRef.of(live))).at


def _is_meant(api: APIResource, subject: DocumentType) -> bool:
    """Tell whether a document names this API resource, by state type or by apiVersion and kind."""
    if subject.type:
        return fold_key(api.state_type) == fold_key(subject.type)
    return (api.api_version, api.kind) == (subject.api_version, subject.kind)
