"""A cluster as the console and `describe` see it."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, closing

from kconsole.model.body import Body, FieldPath, dig
from kconsole.model.errors import TargetError
from kconsole.model.masking import mask_secrets
from kconsole.model.resource import (
    Kind,
    LogSource,
    Query,
    QuickEdit,
    Resource,
    ResourceEvent,
    Section,
    TableUpdate,
    Unreadable,
    Variables,
)
from kconsole.model.state import Address, State, Syntax
from kconsole.providers.kubernetes.browse.details import details
from kconsole.providers.kubernetes.browse.quick_edits import QUICK_EDITS
from kconsole.providers.kubernetes.browse.table import Lister
from kconsole.providers.kubernetes.browse.templates import template
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.discovery import (
    CRD,
    NAMESPACE,
    POD,
    APIResource,
    Catalog,
    defined_by,
)
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.objects import env, export
from kconsole.providers.kubernetes.objects.desired import IDEM_DEFAULTS, with_live_secrets
from kconsole.providers.kubernetes.objects.fields import (
    containers,
    name_selector,
    selector_of,
    strip_server_fields,
    template_path,
    uid_of,
)
from kconsole.providers.kubernetes.objects.kinds import kind_of, ranked
from kconsole.providers.kubernetes.objects.secrets import find_secret_paths
from kconsole.providers.kubernetes.status.readiness import health_of, pod_trouble

_LOG_TAIL = 1000


class KubernetesExplorer:
    syntaxes: tuple[Syntax, ...] = (Syntax.MANIFEST, Syntax.IDEM)

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._informers = InformerPool(cluster.client)
        self._catalog = Catalog(())

    async def version(self) -> str:
        version = (await self._cluster.client.get("/version")).get("gitVersion", "")
        return ".".join(str(version).split(".")[:2])

    async def kinds(self, *, refresh: bool = False) -> Sequence[Kind]:
        self._catalog = await self._cluster.catalog(time.monotonic() if refresh else 0)
        return [kind_of(api) for api in ranked(self._catalog.preferred()) if "list" in api.verbs]

    def discovery_warnings(self) -> Sequence[str]:
        return [f"The API {version} does not answer." for version in self._catalog.unreadable]

    async def watch(self, query: Query) -> AsyncGenerator[TableUpdate]:
        lister = Lister(self._cluster, await self._api(query.kind))
        async with aclosing(lister.watch(query)) as listings:
            async for listing in listings:
                yield listing

    async def resource_events(self, addresses: Sequence[Address]) -> AsyncGenerator[ResourceEvent]:
        versions: dict[Address, object] = {}
        with closing(Subscription(self._informers)) as subscription:
            while True:
                await subscription.wait_changed(2)
                catalog = await self._cluster.catalog()
                for address in addresses:
                    api = catalog.find(address.group, address.kind)
                    found = await subscription.named(api, address) if api else None
                    version = dig(found, 0, "metadata", "resourceVersion")
                    if api and found is not None and versions.get(address, "") != version:
                        versions[address] = version
                        if found:
                            yield ResourceEvent(
                                address, strip_server_fields(found[0], api), health_of(found[0])
                            )
                        else:
                            yield ResourceEvent(address, None, None)

    async def read(self, kind: Kind, address: Address) -> Resource | None:
        api = await self._api(kind)
        obj = await self._cluster.read(api, address)
        return self._resource(kind, api, obj) if obj else None

    async def list_for_export(self, query: Query) -> AsyncGenerator[Resource | Unreadable]:
        api = await self._api(query.kind)
        fields = name_selector(query.name) if query.name else query.fields
        asked, matched = {"labelSelector": query.labels, "fieldSelector": fields}, False
        # The server lists by namespace and name, so the order is stable.
        async for page, _ in self._cluster.pages(api, query.scope, asked):
            matched |= bool(page)
            for obj in page:
                if not export.is_generated(obj):
                    yield self._resource(query.kind, api, obj)
        if query.name and not matched:
            yield Unreadable(f"{api.kind.lower()} {query.name} was not found")

    async def export(self, resource: Resource, form: Syntax, *, reveal: bool) -> State:
        body = export.for_export(resource.body, resource.live)
        if form is Syntax.IDEM:
            # Null keeps Idem's own default off a field that the object leaves unset.
            unset = IDEM_DEFAULTS.get((resource.address.group, resource.address.kind), {})
            body = body | {key: None for key in unset if key not in body}
        return await self._state(resource, body if reveal else export.withholding(body), form)

    async def editable(
        self, resource: Resource, form: Syntax, *, reveal: bool, typed: bool = False
    ) -> State:
        body = resource.body if reveal or typed else export.withholding(resource.body)
        if reveal and typed:
            body = with_live_secrets(State("", body, address=resource.address), resource.live)
        return await self._state(resource, export.decoding(body), form)

    async def template(self, kind: Kind, scope: str) -> State:
        api = await self._api(kind)
        namespace = scope or self._cluster.client.context.namespace
        return State(kind.type, template(api, namespace, await self._cluster.schema(api)))

    async def explain(self, kind: Kind, path: FieldPath) -> str:
        schema = await self._cluster.schema(await self._api(kind))
        description = ""
        for step in path:
            if schema.properties and schema.name_of(str(step)) not in schema.properties:
                return ""
            schema = schema.child(schema.name_of(step) if isinstance(step, str) else step)
            description = (
                schema.description if isinstance(step, str) and schema.description else description
            )
        return description

    async def quick_edits(self, resource: Resource, verb: str) -> Sequence[QuickEdit]:
        return QUICK_EDITS[verb](resource.body)

    def variables(self, resource: Resource, *, reveal: bool) -> Variables:
        return env.variables(
            mask_secrets(resource.body, () if reveal else resource.secret_paths) or {}
        )

    async def children(self, resource: Resource) -> Query | None:
        address, pods = resource.address, kind_of(POD)
        key = (address.group, address.kind)
        if key == NAMESPACE:
            return Query(pods, address.name)
        if key == ("", "Node"):
            return Query(pods, fields=f"spec.nodeName={address.name}")
        if key == CRD:
            kinds = await self.kinds(refresh=True)
            defined = {api.key for api in defined_by(resource.body)}
            return next((Query(kind) for kind in kinds if (kind.group, kind.name) in defined), None)
        selector = (
            selector_of(resource.body)
            if template_path(resource.body) or key == ("", "Service")
            else ""
        )
        return Query(pods, address.scope, selector) if selector else None

    async def details(self, resource: Resource) -> AsyncGenerator[Sequence[Section]]:
        api = await self._api(resource.kind)
        async with aclosing(details(self._cluster, self._informers, api, resource)) as news:
            async for sections in news:
                yield sections

    async def log_sources(self, resource: Resource) -> Sequence[LogSource]:
        pods = [resource.live]
        if resource.address.kind != POD.kind:
            query = await self.children(resource)
            pods = (
                await self._cluster.objects(POD, query.scope, {"labelSelector": query.labels})
                if query
                else []
            )
        return [
            LogSource(self._cluster.address_of(POD, pod), container["name"])
            for pod in sorted(pods, key=lambda pod: not pod_trouble(pod))
            for _, container in containers(pod)
        ]

    async def logs(self, source: LogSource, *, previous: bool) -> AsyncGenerator[list[str]]:
        path = POD.path(source.pod.scope, source.pod.name) + "/log"
        asked: dict[str, str | int] = {
            "container": source.container,
            "tailLines": _LOG_TAIL,
            "previous" if previous else "follow": "true",
        }
        async with aclosing(self._cluster.client.lines(path, asked, "*/*")) as batches:
            async for lines in batches:
                yield [line.decode(errors="replace").removesuffix("\r") for line in lines]

    async def _api(self, kind: Kind) -> APIResource:
        api = await self._cluster.api(
            kind.group, kind.name, kind.type.split(".")[2], time.monotonic()
        )
        if api is None:
            raise TargetError(f"The server no longer has {kind.plural}.")
        return api

    def _resource(self, kind: Kind, api: APIResource, obj: Body) -> Resource:
        content = strip_server_fields(obj, api)
        # Status is worth showing; who owns what, and kubectl's copy of the object, are not.
        metadata = {
            k: v for k, v in obj["metadata"].items() if k not in ("managedFields", "annotations")
        }
        shown = {**content, **obj, "metadata": {**content["metadata"], **metadata}}
        address = self._cluster.address_of(api, obj)
        return Resource(
            kind, address, content, obj, shown, uid_of(obj), find_secret_paths(api.key, obj)
        )

    async def _state(self, resource: Resource, body: Body, form: Syntax) -> State:
        address = resource.address
        state = State(resource.kind.type, body, name=address.name, address=address)
        if form is not Syntax.IDEM:
            return state
        api = await self._api(resource.kind)
        arguments = export.idem_arguments(body, api, await self._cluster.schema(api))
        return State(state.type, arguments, Syntax.IDEM, name=address.name, address=address)
