"""Presents a cluster to the console and to `describe`. Nothing here writes.

To start quickly, it imports what the first list does not need only where that is used.
"""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING
from weakref import WeakSet

from kconsole.model.body import Body, dig
from kconsole.model.change import ExplainedState
from kconsole.model.errors import TargetError
from kconsole.model.field_guide import FieldGuide
from kconsole.model.problem import Fix, ProblemReport
from kconsole.model.resource import (
    Activity,
    Caveat,
    Exported,
    Kind,
    Query,
    QuickEdit,
    Relatives,
    Resource,
    ResourceEvent,
    Section,
    TableUpdate,
    TargetWarning,
    Unreadable,
    Variables,
)
from kconsole.model.state import Address, State, Syntax
from kconsole.model.timeline import RecentChange, Reconciler, Recordable, Records, Revision
from kconsole.providers.kubernetes.browse import access, exporter
from kconsole.providers.kubernetes.browse.scaling import replicas_path
from kconsole.providers.kubernetes.browse.table import TableWatcher
from kconsole.providers.kubernetes.browse.templates import template
from kconsole.providers.kubernetes.browse.usage.columns import UsageColumns
from kconsole.providers.kubernetes.browse.usage.samples import UsagePoller
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription, WatchScope
from kconsole.providers.kubernetes.client.owners import inherited_secret_paths
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.export import export
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.relations import (
    controller_of,
    edges_from,
    refs_from,
    workload_of,
)
from kconsole.providers.kubernetes.kinds import env
from kconsole.providers.kubernetes.kinds.events import involved_object
from kconsole.providers.kubernetes.kinds.listings import common_first, idle_actions, kind_of
from kconsole.providers.kubernetes.kinds.secrets import (
    find_secret_paths,
    with_secrets_withheld,
    with_string_data,
)
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource, Catalog, GroupKind
from kconsole.providers.kubernetes.operations.quick_edits import QUICK_EDITS, scale
from kconsole.providers.kubernetes.ownership.desired import with_live_secrets
from kconsole.providers.kubernetes.status import revisions
from kconsole.providers.kubernetes.status.judge import health_of

if TYPE_CHECKING:
    from kconsole.providers.kubernetes.problems.scan import Scanner
    from kconsole.providers.kubernetes.recording.recorder import Recorder


class KubernetesExplorer:
    """Implements the capabilities that only read. `model/explorer.py` describes each method.

    A resource's `live` is the object as read, and its `body` is that less the server's fields. A
    `scope` is a namespace, or empty for all. A state is a desired object, for a plan to apply. A
    scan reads many kinds at once, to trace references and problems. `reveal` shows secret values.
    """

    syntaxes: tuple[Syntax, ...] = (Syntax.MANIFEST, Syntax.IDEM)
    default_syntax = Syntax.MANIFEST

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._informers = InformerPool(cluster.client)
        self._catalog = Catalog(apis=())  # The served kinds, as `kinds` last discovered them.
        self._reviews = SelfReviews(cluster.client)
        self._usage = UsagePoller(cluster)
        self._problem_scanners: WeakSet[Scanner] = WeakSet()  # Editors ask them for autoscalers.

    async def version(self) -> str:
        """Return the server's major and minor version, such as v1.34."""
        version = (await self._cluster.client.get("/version")).get("gitVersion", "")
        return ".".join(str(version).split(".")[:2])

    async def kinds(self, *, refresh: bool = False) -> Sequence[Kind]:
        """Return the kinds that can be listed, each in its preferred version."""
        # Discovery is done again if the cached one is older than `since`.
        self._catalog = await self._cluster.catalog(since=time.monotonic() if refresh else 0)
        apis = common_first(self._catalog.preferred())
        return [kind_of(api) for api in apis if "list" in api.verbs]

    def discovery_warnings(self) -> dict[str, str]:
        """Map a warning for each API that failed discovery to its types' glob, as `k8s.apps.*`."""
        return {
            f"The API {version} does not answer.": exporter.state_type_pattern(version)
            for version in self._catalog.unreadable
        }

    async def check_scope(self, scope: str) -> None:
        """Raise TargetError if a namespace is known not to exist."""
        await exporter.check_namespace(self._cluster, scope)

    async def watch(self, query: Query) -> AsyncGenerator[TableUpdate]:
        """Yield the rows of the server's own table for a query, and then their changes.

        Nodes, and kinds that the metrics API measures, get usage columns too.
        """
        api = await self._api(query.kind)
        watcher = TableWatcher(self._cluster, api, query.custom_columns)
        updates = watcher.watch(query)
        if api.group_kind == gvk.NODE or await self._usage.is_served(api.group_kind):
            columns = UsageColumns(self._cluster.client, self._usage, api.group_kind, query.scope)
            watcher.on_object, updates = columns.remember_bounds, columns.added_to(updates)
        async with aclosing(updates):
            async for update in updates:
                yield update

    async def resource_events(self, addresses: Sequence[Address]) -> AsyncGenerator[ResourceEvent]:
        """Yield each of these objects now, and again when it changes or its watch goes down."""
        yielded_versions: dict[Address, object] = {}
        with closing(Subscription(self._informers)) as subscription:
            # `get` watches just the one object. `select` may share a watch on its whole namespace.
            # Both give a list: empty if the object is absent, and None if it is not watchable.
            read = subscription.get if len(addresses) == 1 else subscription.select
            all_are_watched = False  # A kind that is not served yet can only be polled for.
            while True:
                await subscription.wait_changed(60 if all_are_watched else 2)
                catalog, all_are_watched = await self._cluster.catalog(), True
                for address in addresses:
                    api = catalog.find(GroupKind.at(address))
                    cached = (
                        await read(WatchScope.of_one(api, address), address.name) if api else None
                    )
                    is_watched = cached is not None
                    all_are_watched &= is_watched
                    # Being absent (None) or unwatched (False) counts as a version, to yield once.
                    version = is_watched and dig(cached, 0, "metadata", "resourceVersion")
                    if api is None or yielded_versions.get(address, "") == version:
                        continue
                    yielded_versions[address] = version
                    if cached:
                        content = strip_server_fields(cached[0], api)
                        health = health_of(cached[0], api, self._cluster.ready_when)
                        yield ResourceEvent(address, content, health)
                    else:
                        yield ResourceEvent(address, body=None, health=None, is_watched=is_watched)

    async def read(self, kind: Kind, address: Address) -> Resource | None:
        """Get one object; None if it does not exist.

        It comes with the secret fields that it has from its owners' pod templates, and with the row
        actions that make no sense for it now (`idle_actions`).
        """
        api = await self._api(kind)
        obj = await self._cluster.read(api, address)
        if obj is None:
            return None
        resource = self._to_resource(kind, api, obj)
        inherited = await inherited_secret_paths(self._cluster, obj)
        secret_paths = (*resource.secret_paths, *inherited)
        return replace(resource, secret_paths=secret_paths, idle_actions=idle_actions(obj))

    async def children(self, resource: Resource) -> Query | None:
        """Return the query that lists an object's children; None if its kind has none.

        A node's and a namespace's are the pods in it, a workload's or Service's are the pods that
        it selects, and a CRD's are its objects.
        """
        pods = kind_of(gvk.POD_API)
        if GroupKind.at(resource.address) == gvk.NODE:
            return Query(pods, fields=f"spec.nodeName={resource.address.name}")
        for edge in edges_from(resource.body, Verb.SELECTS, Verb.CONTAINS, Verb.DEFINES):
            if not isinstance(selector := edge.target, Selector):
                continue
            if selector.kind in (None, gvk.POD):  # None is a namespace's, which holds every kind.
                return Query(pods, selector.namespace, selector.labels)
            for kind in await self.kinds(refresh=True):  # A new CRD's kind may not be known yet.
                if GroupKind(kind.group, kind.name) == selector.kind:
                    return Query(kind)
        return None

    async def details(
        self, resource: Resource, *, brief: bool = False
    ) -> AsyncGenerator[Sequence[Section]]:
        """Yield an object's details at each change; `brief` ones are short and cheap to read."""
        from kconsole.providers.kubernetes.browse.details.following import watch_details

        api = await self._api(resource.kind)
        updates = watch_details(
            self._cluster, self._informers, self._usage, api, resource, brief=brief
        )
        async with aclosing(updates):
            async for sections in updates:
                yield sections

    async def activity(self, kind: Kind, address: Address) -> AsyncGenerator[Activity]:
        """Yield an object's pods, their events and the log to read, whenever they change."""
        from kconsole.providers.kubernetes.browse.activity import watch_activity

        updates = watch_activity(self._cluster, self._informers, await self._api(kind), address)
        async with aclosing(updates):
            async for activity in updates:
                yield activity

    async def revisions(self, resource: Resource) -> Sequence[Revision]:
        """Describe each pod template that a workload has had, with its pods.

        Each also names the ConfigMaps and Secrets that it reads, if they have been written since.
        """
        workload = resource.live
        kept = await revisions.read_kept(self._cluster, workload)
        pods = await revisions.read_pods(self._cluster, workload)
        found = revisions.describe_revisions(await self._api(resource.kind), workload, kept, pods)
        return await revisions.with_changed_config(self._cluster, found)

    async def kept_changes(self, scope: str) -> Records:
        """Gather the past changes that the cluster itself has evidence of.

        That is in revisions, scaling events, managedFields and kconsole's records of applied apps.
        Only nodes and the kinds that people declare (`is_recorded`) are read. The result's `kinds`
        names those, without the cluster-wide ones if `scope` names a namespace.
        """
        from kconsole.providers.kubernetes.problems.scanned_lists import sources_in
        from kconsole.providers.kubernetes.recording.kept import read_kept_changes

        sources = [
            each for each in sources_in(await self._cluster.catalog(), scope) if each.is_recorded
        ]
        kept = await read_kept_changes(self._cluster, scope, (each.api for each in sources))
        return kept._replace(kinds=[s.name for s in sources if s.api.namespaced or not scope])

    async def recorded(self) -> Records:
        """Return the changes that this process has seen, and those stored on earlier occasions."""
        return await self._recorder.records()

    def record(self, scope: str) -> AsyncGenerator[Sequence[Recordable]]:
        """Watch every kind, store the changes on disk for the timeline, and yield each batch."""
        from kconsole.providers.kubernetes.problems.scan import Scanner

        scanner = Scanner(self._cluster, scope, self._recorder)
        # The scan for problems does the watching, and tells the recorder; its reports are unused.
        return self._recorder.stored(scanner.watch(light=False, all_kinds=True))

    async def reverse_states(self, change: RecentChange) -> Sequence[ExplainedState]:
        """Build the states that take back one past change, whoever made it."""
        from kconsole.providers.kubernetes.operations.reversal import reverse_states

        return await reverse_states(self._cluster, change)

    async def reconcilers_of(self, change: RecentChange) -> Sequence[Reconciler]:
        """Find the tools, such as Flux or Argo CD, that would put a change back once reversed."""
        from kconsole.providers.kubernetes.operations.reversal import reconcilers_of

        return await reconcilers_of(self._cluster, change)

    @cached_property
    def _recorder(self) -> "Recorder":
        from kconsole.providers.kubernetes.recording.recorder import Recorder

        return Recorder(self._cluster)

    async def denied_verbs(self, kind: Kind, scope: str) -> frozenset[str]:
        """Return the verbs and row actions that the user may not use on a kind."""
        return await access.denied_verbs(self._reviews, await self._api(kind), scope, kind.actions)

    async def owner(self, resource: Resource) -> Address | None:
        """Return an object's owner, past a Deployment's ReplicaSet; for an Event, its object."""
        obj, kind = resource.live, GroupKind.at(resource.address)
        owners = refs_from(obj, Verb.CONTROLLED_BY) or refs_from(obj, Verb.OWNED_BY)
        if kind == gvk.EVENT:
            owners = [involved_object(obj)]
        elif kind == gvk.POD and controller_of(obj):
            owners = [workload_of(obj), *owners]
        for ref in owners:
            if api := await self._cluster.api(ref.kind):
                return self._cluster.address(api, ref.namespace, ref.name)
        return None

    def watch_relatives(self, resource: Resource) -> AsyncGenerator[Relatives]:
        """Yield the trees of what an object uses and what uses it, whenever they change."""
        from kconsole.providers.kubernetes.browse.relatives import extra_kinds_to_scan, relatives_of
        from kconsole.providers.kubernetes.problems.scan import Scanner

        scanner = Scanner(self._cluster, resource.address.scope)
        return scanner.follow(partial(relatives_of, resource), extra_kinds_to_scan(resource))

    async def find_problems(self, scope: str) -> ProblemReport:
        """List every kind once, and trace whatever is unhealthy to its root cause."""
        from kconsole.providers.kubernetes.problems.scan import Scanner

        # The recorder lets each problem name the change that came before it.
        return await Scanner(self._cluster, scope, self._recorder).scan()

    def watch_problems(self, scope: str, *, light: bool) -> AsyncGenerator[ProblemReport]:
        """Yield a report of problems at each change. A `light` scan leaves custom kinds out."""
        from kconsole.providers.kubernetes.problems.scan import Scanner

        # The recorder puts the changes that the scan sees on the timeline. The scanner is kept so
        # that an editor can learn a workload's autoscalers from it, with no request.
        self._problem_scanners.add(scanner := Scanner(self._cluster, scope, self._recorder))
        return scanner.watch(light=light)

    async def fix_states(self, fix: Fix) -> Sequence[State]:
        """Build the states that carry out a problem's suggested fix, from objects read afresh."""
        from kconsole.providers.kubernetes.problems.fixes import ObjectFix

        assert isinstance(fix, ObjectFix), "this fix comes from another provider"
        return await fix.states(self._cluster)

    async def scopes_with(self, kind: Kind) -> Sequence[str]:
        """Name some namespaces that have objects of a kind, from a single small request."""
        path = (await self._api(kind)).path("")
        page = await self._cluster.client.get(path, {"limit": 500}, STRICTLY_METADATA)
        return sorted({obj["metadata"].get("namespace", "") for obj in page.get("items") or ()})

    async def list_for_export(
        self, query: Query
    ) -> AsyncGenerator[Resource | Caveat | Unreadable | TargetWarning]:
        """Yield the objects that no controller makes, in the server's order: namespace, name."""
        api = await self._api(query.kind)
        async for found in exporter.list_objects(self._cluster, api, query):
            # The rest are notes on what was left out or unreadable, and the server's warnings.
            yield self._to_resource(query.kind, api, found) if isinstance(found, dict) else found

    async def export(self, resource: Resource, syntax: Syntax, *, reveal: bool) -> Exported:
        """Build the state that creates an object again, without what this cluster chose for it."""
        body = await exporter.snapshot_body(self._cluster, resource, syntax, reveal=reveal)
        # The caveats say what it depends on, and how the restored object will differ.
        return exporter.with_caveats(await self._to_state(resource, body, syntax), body, resource)

    def comparable(self, resource: Resource) -> Body:
        """Return a manifest for comparing, less its name, namespace and allocated values."""
        return export.for_comparison(resource.body, resource.live)

    async def editable(
        self, resource: Resource, syntax: Syntax, *, reveal: bool, typed: bool = False
    ) -> State:
        """Turn an object into a state for the editor, with a Secret's values as text.

        Secret values become placeholders, unless `reveal` shows them. `typed` means that the body
        is what the user has typed in the editor: nothing more of it is hidden, and with `reveal`
        the placeholders that it still has are filled from the live object.
        """
        body = (
            resource.body
            if reveal or typed
            else with_secrets_withheld(resource.body, resource.secret_paths)
        )
        if reveal and typed:
            body = with_live_secrets(
                State(type="", body=body, address=resource.address), resource.live
            )
        return await self._to_state(resource, with_string_data(body), syntax)

    async def template(self, kind: Kind, scope: str) -> State:
        """Draft a new object in a namespace, or with none, in the context's."""
        api = await self._api(kind)
        namespace = scope or self._cluster.client.context.namespace
        return State(kind.type, template(api, namespace, await self._cluster.schema(api)))

    def field_guide(self) -> FieldGuide:
        """Make one editor's source of completions, help and checks, from this server's schemas."""
        from kconsole.providers.kubernetes.browse.guide.guide import KubernetesGuide

        return KubernetesGuide(self._cluster, self._watched_autoscalers)

    def _watched_autoscalers(self, workload: ObjectRef) -> list[str]:
        """Name a workload's autoscalers from the scans that run already, with no request."""
        scans = [scanner.scanned for scanner in self._problem_scanners]
        return sorted({name for each in scans for name in each.autoscalers_of(workload)})

    async def quick_edits(self, resource: Resource, action: str) -> Sequence[QuickEdit]:
        """Return the fields that a row action, such as `image` or `scale`, lets the user set."""
        if action == "scale":
            api = await self._api(resource.kind)
            return scale(resource.body, await replicas_path(self._cluster, api, resource))
        return QUICK_EDITS[action](resource.body)

    def variables(self, resource: Resource, *, reveal: bool) -> Variables:
        """Return each container's environment variables, the secret ones masked."""
        return env.variables(resource.body, () if reveal else resource.secret_paths)

    async def _api(self, kind: Kind) -> APIResource:
        """Find the API resource behind a listed kind; raise TargetError if it has gone since."""
        version = kind.type.split(".")[2]  # As in k8s.apps.v1.deployment.
        # `since` has discovery done again, but only if the cached one lacks the kind.
        api = await self._cluster.api(
            GroupKind(kind.group, kind.name), version, since=time.monotonic()
        )
        if api is None:
            raise TargetError(f"The server no longer has {kind.plural}.")
        return api

    def _to_resource(self, kind: Kind, api: APIResource, obj: Body) -> Resource:
        """Wrap a live object for the console, with its manifest and the paths of its secrets."""
        content = strip_server_fields(obj, api)
        # Show status and the server's metadata, but not managedFields, and take the annotations
        # from `content`, which lacks kubectl's last-applied copy.
        metadata = {
            k: v for k, v in obj["metadata"].items() if k not in ("managedFields", "annotations")
        }
        return Resource(
            kind,
            self._cluster.address_of(api, obj),
            body=content,
            live=obj,
            with_status={**content, **obj, "metadata": {**content["metadata"], **metadata}},
            uid=uid_of(obj),
            secret_paths=find_secret_paths(api.group_kind, obj),
            decode=with_string_data,  # Shows a Secret's values as text, once they are revealed.
        )

    async def _to_state(self, resource: Resource, body: Body, syntax: Syntax) -> State:
        """Wrap a manifest for this resource in a state, converted to Idem's syntax if asked."""
        if syntax is Syntax.IDEM:
            api = await self._api(resource.kind)
            body = export.idem_arguments(body, api, await self._cluster.schema(api))
        address = resource.address
        return State(resource.kind.type, body, syntax, name=address.name, address=address)
