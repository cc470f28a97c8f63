"""Plans a set of states on one cluster, with reads and dry runs only.

A state is one object as the user asks for it: `present` for a write, and else a delete. A change is
a state's preview: the object before and after, the requests to send, and notes for the user.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from kconsole.model.body import Body, FieldPath, dig
from kconsole.model.change import Change, Note
from kconsole.model.errors import StateError
from kconsole.model.plan import ImpactCheck
from kconsole.model.provider import BlockedError, Dependencies
from kconsole.model.state import Address, State, Syntax
from kconsole.providers.kubernetes.apply import rejections, undo
from kconsole.providers.kubernetes.apply.obstacles import find_obstacle
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.client.answers import ApiError, ApiForbiddenError
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.owners import inherited_secret_paths
from kconsole.providers.kubernetes.export.export import idem_arguments
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths, own_values
from kconsole.providers.kubernetes.objects import api_versions
from kconsole.providers.kubernetes.objects.field_errors import state_error
from kconsole.providers.kubernetes.objects.fields import is_terminating, strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.gvk import (
    HPA,
    NAMESPACE,
    PROJECT,
    APIResource,
    GroupKind,
)
from kconsole.providers.kubernetes.plan import notes
from kconsole.providers.kubernetes.plan.action import ChangeBuilder
from kconsole.providers.kubernetes.plan.dry_run.previewer import Previewer
from kconsole.providers.kubernetes.plan.impact.copies import with_copy_warnings
from kconsole.providers.kubernetes.plan.impact.notes import foresee
from kconsole.providers.kubernetes.plan.impact.reading import RelatedObjectsReader
from kconsole.providers.kubernetes.plan.impact.rights_notes import rights_impact_check
from kconsole.providers.kubernetes.plan.impact.single_change import Impact
from kconsole.providers.kubernetes.plan.impact.traffic_notes import traffic_impact_check
from kconsole.providers.kubernetes.plan.lookups import Lookups
from kconsole.providers.kubernetes.plan.order.dependencies import dependencies
from kconsole.providers.kubernetes.plan.order.operator_order import (
    operators_among,
    read_operator_parts,
)
from kconsole.providers.kubernetes.plan.order.sequence import Sequencer
from kconsole.providers.kubernetes.plan.resolve import Resolver
from kconsole.providers.kubernetes.plan.restoring import RestorePlanner
from kconsole.providers.kubernetes.plan.takeover import AppOwnership
from kconsole.providers.kubernetes.release import hooks
from kconsole.providers.kubernetes.status.effect import proven_health
from kconsole.providers.kubernetes.status.ready_when import check_annotation
from kconsole.providers.kubernetes.status.wait import Waiter

_LIST_THRESHOLD = 20
"""From this many objects of a kind in a namespace, one list is cheaper than a read of each."""


class KubernetesPlanner:
    """Resolves, orders and previews the states of one plan. It implements `Planner`."""

    def __init__(
        self, cluster: Cluster, waiter: Waiter, namespace: str, states: Sequence[State]
    ) -> None:
        """Prepare to plan `states`. `namespace` is for those that name none."""
        self._cluster = cluster
        self._resolver = Resolver(cluster, namespace, states)
        self._restore_planner = RestorePlanner(cluster)
        self._cache = SingleFlightCache()  # Holds the reads that several states share.
        self._start_time = time.monotonic()  # API discovery from before this may be out of date.
        self._state_count_by_kind_and_namespace: Counter[tuple[GroupKind, str]] = Counter()
        self._read_warnings: dict[APIResource, set[str]] = defaultdict(set)
        # `resolve` fills this in. The deletes of a running or an earlier plan come resolved, and
        # of those an autoscaler's matters: its workload's replicas are no longer left alone.
        self._deleted_addresses = {
            s.address for s in states if _is_delete(s) and GroupKind.at(s.address) == HPA
        }
        self._lookups = Lookups(cluster)
        self._app_ownership = AppOwnership(cluster)
        self._sequencer = Sequencer(cluster, self._lookups, self._resolver)
        self._impact = Impact(cluster, self._lookups, waiter, self._deleted_addresses)

    async def resolve(self, state: State) -> State:
        """Fill in a state's address and manifest, and note what the plan will read and delete."""
        if state.is_undo:
            state = await self._in_served_version(state)
        state = await self._resolver.resolve(state)
        # Many objects of one kind in one namespace are later read by a single list.
        self._state_count_by_kind_and_namespace[
            GroupKind.at(state.address), state.address.scope
        ] += 1
        if _is_delete(state):
            self._deleted_addresses.add(state.address)
        return state

    async def arrange(self, states: Sequence[State]) -> Sequence[State]:
        """Apply the annotations that order states: hooks, sync waves and `depends-on`."""
        arranged = await self._sequencer.arrange(states)
        # When files are deleted, their delete hooks are written instead, so they are no deletes.
        self._deleted_addresses.difference_update(s.address for s in arranged if s.task.is_hook)
        return arranged

    def clean_ups(self, changes: Sequence[Change]) -> Sequence[Change]:
        """Return the deletes that these hooks' delete policies ask for after they have run."""
        return list(hooks.clean_ups(changes))

    async def revise(self, changes: Sequence[Change]) -> Sequence[State]:
        """Return the hooks and Jobs whose need to run is known only now, from the previews."""
        return self._sequencer.revise(changes)

    async def dependencies(self, states: Sequence[State]) -> Sequence[Dependencies]:
        """Say for each state what its object provides to others, and needs from them."""
        apis = [*(await self._cluster.catalog()).apis, *self._resolver.declared_apis]
        # Find which workloads and RBAC make up an operator, and which custom kinds it looks after.
        operators = operators_among(states, apis, await read_operator_parts(self._cluster, states))
        return [dependencies(state, operators) for state in states]

    def outputs(self, state: State) -> Body:
        """Return the values that a `${...}` reference to this state can take from its file."""
        # Idem has two names: `resource_id` is the object's, and `name` the state's, often the same.
        return {"resource_id": state.address.name, "name": state.name, **state.body}

    def secret_paths(self, state: State) -> Sequence[FieldPath]:
        # The kind is read from the body, since an invalid state has no address.
        return find_secret_paths(GroupKind.of(state.body), state.body)

    async def review(
        self, changes: Sequence[Change[Write]], plan: Sequence[Change]
    ) -> Sequence[Change[Write]]:
        """Add to this cluster's changes the notes and consents that depend on the whole plan."""
        return self._sequencer.review(await self._impact.review(changes, plan))

    async def impact_check(self, changes: Sequence[Change[Write]]) -> ImpactCheck | None:
        """Read the objects around the writes, and return a function that says what they break."""
        if not any(change.writes for change in changes):
            return None
        catalog = await self._cluster.catalog()
        checks = (  # Broken references and the like; lost RBAC rights; cut NetworkPolicy traffic.
            partial(foresee, await RelatedObjectsReader(self._lookups, catalog, changes).read()),
            await rights_impact_check(self._lookups, catalog, changes),
            await traffic_impact_check(self._lookups, catalog, changes),
        )
        return partial(_foresee_all, list(filter(None, checks)))

    async def plan(
        self, state: State, upstream: Sequence[Change], *, again: bool = False
    ) -> Change[Write]:
        """Read a state's object, and preview its change by dry run, with notes and secret paths.

        `upstream` holds the plan's changes that run before this one. If someone writes the object
        between the read and the dry run, it is planned once more, with `again`. The kind may be
        `served` now, or only `declared` by a CRD in this plan.
        """
        served = await self._resolver.served(state)
        api = served or self._resolver.declared(state)
        if api is None:
            unknown = f"the server has no kind '{state.address.kind}'"
            if state.present:
                raise StateError(f"{state.source.at('kind')}{unknown}")
            return Change(state, notes=(Note(unknown),))
        live = None
        previewer = Previewer(
            self._cluster, self._resolver, api, state, upstream, served=served is not None
        )
        try:
            # The plan may add a version to a kind whose objects exist already.
            api_to_read = served or (await self._cluster.catalog()).find(api.group_kind)
            if api_to_read:
                live = await self._read_live(api_to_read, state.address, previewer, afresh=again)
            if note := undo.why_not_recreated(state):  # An undo leaves it to its controller.
                return (await self._no_change(state, api, live)).with_notes(note)
            self._check_not_terminating(state, live)
            check_annotation(state, live)  # Raises if its ready-when annotation is ill-formed.
            # Fail if another app owns it. Then preview it, reconnected to its owners and volume.
            unchanged = await self._app_ownership.claim(await self._no_change(state, api, live))
            change = await self._restore_planner.plan(
                unchanged,
                upstream,
                lambda start: ChangeBuilder(start, previewer, self._impact, upstream).build(),
            )
            if change.writes and live and previewer.saw_newer_than(live) and not again:
                # The diff would show another writer's change as this state's.
                return await self.plan(state, upstream, again=True)
            if secret_paths := find_secret_paths(api.group_kind, change.after):
                change = replace(change, secret_paths=(*change.secret_paths, *secret_paths))
            if not change.verified:  # Note what stopped the dry run: another change may lift it.
                change = replace(change, obstacle=previewer.obstacle)
            warning_notes = notes.server_warnings(sorted(self._read_warnings[api_to_read or api]))
            return with_copy_warnings(change.with_notes(*warning_notes))  # For --into-namespace.
        except ApiError as error:
            # It may have been made between the read and the dry run, as a default account is.
            if rejections.is_conflict(error) and not again:
                return await self.plan(state, upstream, again=True)
            raise await self._explain_rejection(state, api, error, live) from None

    async def _in_served_version(self, undo: State) -> State:
        """Move an undo's body to the preferred API version, if its own is no longer served."""
        kind = GroupKind.of(undo.body)
        version = str(undo.body.get("apiVersion", "")).rpartition("/")[2]
        # If the version is not found, any API discovery from before this plan began is redone.
        if await self._cluster.api(kind, version, self._start_time):
            return undo
        preferred = await self._cluster.api(kind)
        return api_versions.undo_in(preferred, undo) if preferred else undo

    async def _no_change(self, state: State, api: APIResource, live: Body | None) -> Change[Write]:
        """Build the change that leaves an object as it is. A real change is derived from that."""
        content = strip_server_fields(live, api) if live else None
        return Change(
            state,
            before=content,
            after=content,
            uid=uid_of(live),
            live=live,
            health=proven_health(live, api, self._cluster.ready_when) if live else None,
            # A Secret's decoded values, to be masked wherever else in the plan they appear.
            secrets=own_values(api.group_kind, live, state.body),
            secret_paths=(
                *find_secret_paths(api.group_kind, live, state.body),
                *await inherited_secret_paths(self._cluster, live, self._cache),
            ),
            to_source_syntax=await self._converter_to_source_syntax(state, api),
            write=Write(api),  # It holds no requests yet.
        )

    def _check_not_terminating(self, state: State, live: Body | None) -> None:
        """Raise StateError for a write to a terminating object, or to a namespace the plan deletes.

        An edit may still change such an object, and a delete hook runs before its namespace goes.
        """
        if state.present and is_terminating(live) and not state.is_edit:
            is_namespace = GroupKind.at(state.address) == NAMESPACE
            finalizers = [
                *dig(live, "metadata", "finalizers", default=()),
                *(dig(live, "spec", "finalizers", default=()) if is_namespace else ()),
            ]
            held = f", held by the finalizer {', '.join(finalizers)}" if finalizers else ""
            at = state.source.at()
            raise StateError(f"{at}{state} is being deleted{held}; wait until it is gone")
        is_delete_hook = state.task.is_hook and hooks.hook_of(state).runs_on_delete
        for kind in (NAMESPACE, PROJECT):
            namespace = Address(state.address.target, *kind, "", state.address.scope)
            if state.present and namespace in self._deleted_addresses and not is_delete_hook:
                raise StateError(f"{state.source.at()}the same plan deletes its {namespace}")

    async def _read_live(
        self, api: APIResource, address: Address, previewer: Previewer, *, afresh: bool
    ) -> Body | None:
        """Get an object; None if it is absent, which a dry run may show if reading is forbidden."""
        try:
            return await self._read(api, address, afresh=afresh)
        except ApiForbiddenError:
            if not await previewer.is_absent():  # Creating needs no right to read.
                raise
        return None

    async def _read(self, api: APIResource, address: Address, *, afresh: bool) -> Body | None:
        """Get an object, from one shared list where the plan has many of its kind and namespace.

        The list is cut at twice that many. An object beyond it, or read `afresh`, gets its own
        request.
        """
        count = self._state_count_by_kind_and_namespace[GroupKind.at(address), address.scope]
        if count >= _LIST_THRESHOLD and not afresh:
            listed, complete = await self._cache.get(
                (api, address.scope), lambda: self._list(api, address.scope, 2 * count)
            )
            if complete or address.name in listed:
                return listed.get(address.name)
        try:
            # The callback collects the server's Warning headers, which become notes on the change.
            return await self._cluster.read(api, address, self._read_warnings[api].update)
        except ApiForbiddenError:
            # OpenShift denies a project that does not exist, and lists those that the user may see.
            if api.group_kind != PROJECT:
                raise
            projects = await self._cluster.objects(api, "")
            return next((p for p in projects if p["metadata"]["name"] == address.name), None)

    async def _list(
        self, api: APIResource, namespace: str, limit: int
    ) -> tuple[dict[str, Body], bool]:
        """List up to so many objects by name, and say whether those are all."""
        with suppress(ApiForbiddenError):
            # This collects the server's Warning headers, which become notes on the changes.
            warn = self._read_warnings[api].update
            async with aclosing(
                self._cluster.pages(api, namespace, {"limit": limit}, warn=warn)
            ) as pages:
                page, more = await anext(pages)
                return {obj["metadata"]["name"]: obj for obj in page}, not more
        return {}, False  # Listing is forbidden, so the caller reads each object by itself.

    async def _converter_to_source_syntax(
        self, state: State, api: APIResource
    ) -> Callable[[Body], Body]:
        """Return the function that rewrites a manifest in the syntax of the state's own file."""
        if state.syntax is not Syntax.IDEM:
            return dict  # A plain copy. Only Idem's syntax, with its snake case keys, differs.
        schema = await self._resolver.schema(api)
        return lambda body: idem_arguments(body, api, schema)

    async def _explain_rejection(
        self, state: State, api: APIResource, error: ApiError, live: Body | None
    ) -> Exception:
        """Choose the clearest error for a rejected dry run: the schema's, else the server's.

        The error's `obstacle` tells which other change would cure it, so that the state can be
        planned again behind that one. A 401 is passed on as it is.
        """
        if error.code == 401:
            return error
        obstacle = await find_obstacle(self._cluster, state, error)
        # An ENV state's body is only environment variables, so the kind's schema does not apply.
        if rejections.is_invalid_body(error) and state.syntax is not Syntax.ENV:
            schema = await self._resolver.schema(api)
            if errors := list(schema.validate(state.body, api.kind)):
                return BlockedError(str(state_error(state, errors)), obstacle)
        if rejections.is_missing_namespace(error):
            at = state.source.at("metadata", "namespace")
            return BlockedError(f"{at}namespace '{state.address.scope}' does not exist", obstacle)
        return BlockedError(str(rejections.explain(state, error, live)), obstacle)


def _is_delete(state: State) -> bool:
    """Tell whether a state deletes its object: it is absent, no patch, and not left unwritten."""
    return not (state.present or state.is_patch or state.task.no_write_reason)


def _foresee_all(checks: Sequence[ImpactCheck], changes: Sequence[Change]) -> dict[int, list[Note]]:
    """Run several impact checks, and join their notes by the unique `key` of a change's state."""
    gathered: dict[int, list[Note]] = defaultdict(list)
    for check in checks:
        for key, new_notes in check(changes).items():
            gathered[key] += new_notes
    return gathered
