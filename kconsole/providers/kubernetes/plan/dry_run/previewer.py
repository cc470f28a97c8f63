"""Chooses the request that carries out one state, and asks the server what it would do."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import field, replace
from functools import partial
from typing import NamedTuple

from kconsole.model.body import (
    Body,
    dig,
    has_leaf,
    has_path,
    put,
    same,
    without,
)
from kconsole.model.change import Action, Change, Obstacle
from kconsole.model.errors import BusyError, StateError
from kconsole.model.state import State, Syntax
from kconsole.model.unknown import has_unknown
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.apply import rejections, requests
from kconsole.providers.kubernetes.apply.obstacles import find_obstacle
from kconsole.providers.kubernetes.apply.requests import MERGE, PATCH_TYPES, Request, Write
from kconsole.providers.kubernetes.client.answers import ApiError, Response
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import api_versions, gvk
from kconsole.providers.kubernetes.objects.field_errors import state_error
from kconsole.providers.kubernetes.objects.fields import (
    EPHEMERAL_CONTAINERS,
    KAPP_COPIES,
    LAST_APPLIED,
    strip_server_fields,
)
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in
from kconsole.providers.kubernetes.ownership import managed_fields
from kconsole.providers.kubernetes.ownership.managed_fields import EDIT_MANAGER, PATCH_MANAGER
from kconsole.providers.kubernetes.ownership.takeover import Claim, manager_for
from kconsole.providers.kubernetes.plan.dry_run import patches
from kconsole.providers.kubernetes.plan.dry_run.leftovers import without_leftovers
from kconsole.providers.kubernetes.plan.dry_run.mutation import without_admission_noise
from kconsole.providers.kubernetes.plan.dry_run.replacement import dry_run_replacement
from kconsole.providers.kubernetes.plan.dry_run.requested import as_requested
from kconsole.providers.kubernetes.plan.resolve import Resolver

_log = logging.getLogger(__name__)


class Unverified(NamedTuple):
    """Why a write has no dry run."""

    why: str
    is_forbidden: bool = False


_MAY_NOT_WRITE = Unverified(
    "you may not write it, and a dry run needs that right", is_forbidden=True
)
_PAST_PARTICIPLES = {
    Action.CREATE: "made",
    Action.UPDATE: "changed",
    Action.REPLACE: "replaced",
    Action.DELETE: "deleted",
    Action.NONE: "waited for",
}


@value_class()
class Preview:
    """A write, and the object that it would leave."""

    write: Write
    after: Body = field(repr=False)
    """Without status and server-set metadata."""
    predicted: Body | None = field(default=None, repr=False)
    """The dry run's whole answer; None if `after` was worked out locally."""
    warnings: tuple[str, ...] = ()
    why_unverified: str = ""
    """Why the server could not be asked; empty if it was."""
    is_forbidden: bool = False
    """Whether that is because the user may not make this request."""


class Previewer:
    """Makes the dry runs for one object. A body that the server rejects raises its ApiError.

    The state is what the user asks of the object, and `desired` is the body in their file. A
    preview holds a write and the object that it would leave. It is unverified if the server could
    not be asked. An obstacle is the cause of a refused dry run, such as a missing right.
    """

    def __init__(
        self,
        cluster: Cluster,
        resolver: Resolver,
        api: APIResource,
        state: State,
        upstream: Sequence[Change],
        *,
        served: bool,
    ) -> None:
        """Prepare the dry runs for a state, which follows the plan's `upstream` changes.

        `served` is False for a kind that only a CRD in the same plan defines.
        """
        self._cluster = cluster
        self._client = cluster.client
        self._resolver = resolver
        self._api = api
        self._state = state
        self._manager = manager_for(state)
        self._earlier_writes = [change for change in upstream if change.writes]
        self._earlier_changes = upstream
        self.obstacle: Obstacle | None = None
        """Why the user may not write the object, if that has left a preview unverified."""
        self._is_kind_served = served
        self._answered_versions: set[str] = set()  # The resourceVersions that dry runs returned.

    def saw_newer_than(self, live: Body) -> bool:
        """Tell whether a dry run's answer had another resourceVersion than the `live` object."""
        return bool(self._answered_versions - {"", live["metadata"].get("resourceVersion")})

    async def without_nulls(self, desired: Body) -> Body:
        """Drop nulls, which apply takes for empty values, bar those that a CRD allows."""
        if not has_leaf(desired, lambda leaf: leaf is None):
            return desired
        plain: Body = patches.without_nulls(desired)
        if is_built_in(self._api.group) or plain == desired:
            return plain
        schema = await self._resolver.schema(self._api)
        # A CRD can make its own fields nullable, but never those of the metadata.
        return {**schema.without_nulls(desired), "metadata": plain["metadata"]}

    async def create(self, desired: Body) -> Preview:
        """Preview the creation of an object: by apply, or if that is forbidden, by POST.

        An OpenShift project falls back to a ProjectRequest. `write` records the way, for the real
        run. An object whose namespace the plan has yet to create is validated in `default`.
        """
        self._log_choice("server-side apply, to create it")
        request = self._apply_request(desired)
        preview = await self._dry_run(
            request, desired, partial(request.create, self._client, dry_run=True)
        )
        if preview.is_forbidden:
            self._log_choice("a POST, since apply needs the right to patch")
            preview = await self._dry_run(request, desired, partial(self._post, desired))
            preview = replace(preview, write=replace(preview.write, by_post=True))
        if self._api.group_kind == gvk.PROJECT and preview.is_forbidden:
            if project_requests := await self._cluster.api(gvk.PROJECT_REQUEST):
                write = replace(preview.write, project_request=project_requests)
                why = "it is asked for through a ProjectRequest"
                return replace(preview, write=write, why_unverified=why)
            return preview
        awaits_namespace = preview.why_unverified and self._plan_writes_first(gvk.NAMESPACE)
        if awaits_namespace and self._is_kind_served:
            await self._validate_in_default_namespace(desired)
        return preview

    async def delete(self, live: Body) -> Preview:
        """Check that the server would accept a delete, or an eviction if the state asks for one."""
        try:
            how = self._state.options.removal
            response = await requests.delete(self._client, self._api, live, how, dry_run=True)
        except BusyError:  # A PodDisruptionBudget refuses the eviction for now; the run will wait.
            return Preview(Write(self._api), after={})
        except ApiError as error:
            if unverified := await self._why_unverifiable(error):
                return Preview(Write(self._api), after={}, why_unverified=unverified.why)
            if rejections.is_gone_or_replaced(error) or rejections.is_conflict(error):
                return Preview(Write(self._api), after={})  # The real delete will find that too.
            raise
        return Preview(Write(self._api), after={}, warnings=response.warnings)

    async def edit(self, live: Body, final: Body, manager: str = EDIT_MANAGER) -> Preview:
        """Preview a merge patch of just the fields in which `final` differs from `live`."""
        self._log_choice("a merge patch, since only what it changes may be sent")
        patch = patches.merge_patch(strip_server_fields(live, self._api), final)
        preview = await self._dry_run_patch(live, self._merge_request(patch, manager), final)
        return await self._without_admission_noise(live, final, preview)

    async def merge(self, live: Body, desired: Body, merge_types: Sequence[str]) -> Preview:
        """Preview a patch of the first of these types that the server supports for the kind."""
        final = patches.apply_merge_patch(strip_server_fields(live, self._api), desired)
        for name in merge_types:
            self._log_choice(f"a {name} patch, as its merge type asks")
            body: object = desired
            if name == "json":
                body = list(patches.json_patch(live, patches.apply_merge_patch(live, desired)))
            request = Request(
                self._api, self._state.address, body, PATCH_TYPES[name], PATCH_MANAGER
            )
            try:
                preview = await self._dry_run_patch(live, request, final)
                return await self._without_admission_noise(live, final, preview)
            except ApiError as error:
                if error.code != 415:  # Unsupported Media Type, so try the next patch type.
                    raise
        raise StateError(
            f"{self._state.source.at('merge_type')}the server cannot patch a {self._api.kind} by "
            f"{' or '.join(merge_types)}. Custom resources take the merge type 'merge' or 'json'."
        )

    async def apply(self, live: Body, desired: Body, claim: Claim) -> Preview:
        """Preview server-side apply; or, where that would not give the file, a merge patch.

        Apply falls short where it must remove a field that another manager shares, where leftover
        fields make the result invalid, and where it would co-own the fields of a tool like Helm.
        Unless such a tool goes on managing the object, an apply (`adopt`) follows the patch, to own
        the fields and to drop kubectl and the inherited managers from managedFields.
        """
        _, managing_tool, inherited_managers = claim
        from_kubectl = (
            not managing_tool
            and self._state.syntax is Syntax.MANIFEST
            and managed_fields.was_kubectl_applied(live)
        )
        before = strip_server_fields(live, self._api)
        applied = await self._dry_run_apply(live, desired)
        if applied and same(before, applied.after):
            # Sharing the live object's parts spares every later comparison its walk.
            applied = replace(applied, after=before)
        if applied:
            merged = applied.after
        else:
            merged = patches.apply_locally(before, desired, await self._resolver.schema(self._api))
        final = patches.restore_empty_values(merged, desired)
        if not (
            applied
            and managed_fields.has_only_fields_of_file(live, applied.predicted, claim.manager)
        ):
            # Remove the fields that have left the file, and that apply would keep.
            our_managers = {claim.manager, *inherited_managers}
            for path in managed_fields.fields_to_prune(
                live, merged, desired, from_kubectl=from_kubectl, inherited=our_managers
            ):
                final = without(final, path)
        if self._state.options.strict:  # Also remove the fields that people added by hand.
            final = managed_fields.without_unmanaged(live, final, desired)
        if applied is None:
            await self._check_against_schema(desired)
            self._log_choice("a merge patch, since the server gave no result for apply")
        elif final is not merged:  # The steps above make a copy only if they change something.
            self._log_choice("a merge patch, since apply would keep what has left the file")
        elif inherited_managers:
            self._log_choice("a merge patch, and then an apply that takes its fields over")
        elif (managing_tool or from_kubectl) and not same(final, before):
            owner = managing_tool or "kubectl apply"
            self._log_choice(f"a merge patch, since {owner} owns its fields")
        else:
            self._log_choice("server-side apply")
            return await self._without_admission_noise(live, desired, applied)
        if applied:  # The patch must not send back the values that the server chose.
            final = await self.as_requested(live, desired, final)
        # kubectl and kapp keep a copy of the object in an annotation, which the patch removes.
        stale_copies = [LAST_APPLIED] if from_kubectl else []
        if inherited_managers:
            stale_copies += [c for c in KAPP_COPIES if dig(live, "metadata", "annotations", c)]
        preview = await self._patch_to(live, final, desired, stale_copies)
        preview = await self._without_admission_noise(live, desired, preview)
        adopt = None if managing_tool else desired
        write = replace(
            preview.write, adopt=adopt, from_kubectl=from_kubectl, predecessors=inherited_managers
        )
        return replace(preview, write=write)

    async def recreate(self, live: Body, desired: Body) -> Preview:
        """Preview the object that would replace a live one; raise if it could not be created.

        If an earlier change of the plan removes the refusal's cause, return it as unverified.
        """
        self._log_choice("a delete and a create, since an immutable field changes")
        write = Write(self._api, self._apply_request(desired))
        try:
            created, warnings = await dry_run_replacement(self._client, self._api, live, desired)
        except ApiError as error:
            obstacle = await find_obstacle(self._cluster, self._state, error)
            if why := self._lifted_by_earlier_change(obstacle):
                return Preview(write, desired, why_unverified=why)
            raise
        after = strip_server_fields(created, self._api) if created else desired
        return Preview(write, after, predicted=created, warnings=warnings)

    async def as_requested(
        self, live: Body, desired: Body, answer: Body, *, answers_a_create: bool = False
    ) -> Body:
        """Take out of a dry run's answer what the server chose for it, so that it can be sent.

        A field that was applied earlier and has left the file is left for the server to default.
        With `answers_a_create`, so is every field that the file lacks.
        """
        return as_requested(
            answer,
            strip_server_fields(live, self._api),
            strip_server_fields(desired, self._api),
            await self._resolver.schema(self._api),
            # These are the paths to leave to the server, and None stands for all of them.
            None if answers_a_create else managed_fields.applied_paths(live, self._manager),
        )

    async def is_absent(self) -> bool:
        """Tell by a dry-run create whether the object is absent; False if that cannot be tried."""
        if not self._state.present or self._state.is_patch or has_unknown(self._state.body):
            return False
        try:
            await self._post(patches.without_nulls(self._state.body))
        except ApiError:
            return False
        return True

    async def _post(self, body: Body) -> Response:
        """Dry-run the creation of an object by POST."""
        return await requests.post(self._client, self._api, body, dry_run=True)

    async def _without_admission_noise(
        self, live: Body, desired: Body, preview: Preview
    ) -> Preview:
        """Keep what admission sets on any write, such as a timestamp, from showing as a change.

        Dry runs of an empty patch, and of the same request again, reveal such fields. The preview
        stays as it is if those fail, or if the server did not make it (`predicted` is None).
        """
        request = preview.write.request
        before = strip_server_fields(live, self._api)
        if preview.predicted is None or request is None or same(before, preview.after):
            return preview

        async def dry_run(request: Request) -> Body:
            response = await request.send(self._client, dry_run=True)
            return strip_server_fields(response.body(), self._api)

        with suppress(ApiError):
            after = await without_admission_noise(
                before,
                desired,
                preview.after,
                dry_run_nothing=partial(
                    dry_run, self._merge_request(patch={}, manager=request.manager)
                ),
                dry_run_again=partial(dry_run, request),
            )
            return replace(preview, after=after)
        return preview

    def _log_choice(self, how: str) -> None:
        _log.debug("%s is written by %s", self._state, how)

    def _apply_request(self, desired: Body) -> Request:
        return Request(self._api, self._state.address, desired, manager=self._manager)

    def _merge_request(self, patch: Body, manager: str) -> Request:
        """Build a merge patch; for a pod's ephemeral containers, to their subresource."""
        adds_debugger = self._api.group_kind == gvk.POD and has_path(patch, EPHEMERAL_CONTAINERS)
        subresource = "ephemeralcontainers" if adds_debugger else ""
        return Request(self._api, self._state.address, patch, MERGE, manager, subresource)

    def _plan_writes_first(self, kind: GroupKind) -> bool:
        """Tell whether the plan writes an object of the given kind before this object."""
        return any(GroupKind.at(change.state.address) == kind for change in self._earlier_writes)

    async def _dry_run_apply(self, live: Body, desired: Body) -> Preview | None:
        """Dry-run server-side apply; None if the server cannot be asked, or finds it invalid."""
        try:
            preview = await self._dry_run(self._apply_request(desired), expected=None)
        except ApiError as error:
            # Apply fails with a 500 if a custom object no longer converts to an API version that
            # its managedFields name.
            cannot_convert = error.code == 500 and api_versions.other_versions(live)
            if not (rejections.is_invalid_body(error) or cannot_convert):
                raise
            return None
        return preview if preview.predicted else None  # `predicted` is the server's answer.

    async def _dry_run_patch(self, live: Body, request: Request, expected: Body) -> Preview:
        """Dry-run a patch, and keep it from wiping the object's managedFields.

        The server drops them if a custom object no longer converts to an API version that they
        name. The patch is then tried again, with them rewritten to name its own version.
        """
        preview = await self._dry_run(request, expected)
        are_wiped = preview.predicted and not dig(preview.predicted, "metadata", "managedFields")
        if not (are_wiped and api_versions.other_versions(live)):
            return preview
        entries = api_versions.entries_in(self._api.api_version, live["metadata"]["managedFields"])
        return await self._dry_run(request.with_metadata("managedFields", entries), expected)

    async def _dry_run(
        self,
        request: Request,
        expected: Body | None,
        send: Callable[[], Awaitable[Response]] | None = None,
    ) -> Preview:
        """Send a request as a dry run. If that cannot be done, take `expected` for its result.

        `send`, if given, makes the dry run in place of the request, as a POST does for an apply.
        """
        if not self._is_kind_served:
            return await self._unverified(request, expected, "its kind is defined by this plan")
        # A ${...} reference to a resource that the plan has yet to write has no value yet.
        if self._state.options.references and has_unknown(request.body):
            return await self._unverified(request, expected, "some of its values are not known yet")
        try:
            response = await (send() if send else request.send(self._client, dry_run=True))
        except ApiError as error:
            if unverified := await self._why_unverifiable(error):
                preview = await self._unverified(request, expected, unverified.why)
                return replace(preview, is_forbidden=unverified.is_forbidden)
            raise
        predicted = response.body()
        # The planner compares this with the version that it read, to notice another writer.
        self._answered_versions.add(dig(predicted, "metadata", "resourceVersion", default=""))
        after = strip_server_fields(predicted, self._api)
        return Preview(Write(self._api, request), after, predicted, response.warnings)

    async def _why_unverifiable(self, error: ApiError) -> Unverified | None:
        """Explain a failed dry run that is not the manifest's fault; return None if it is.

        RBAC may deny the write, or the object may need something that this plan has yet to write.
        """
        if error.code == 400 and "does not support dry run" in str(error):
            return Unverified("an admission webhook does not support dry runs")
        obstacle = await find_obstacle(self._cluster, self._state, error)
        if rejections.is_rbac_denial(error):
            self.obstacle = obstacle  # The planner puts any change that lifts it before this one.
            return _MAY_NOT_WRITE
        return Unverified(why) if (why := self._lifted_by_earlier_change(obstacle)) else None

    def _lifted_by_earlier_change(self, obstacle: Obstacle) -> str | None:
        """Name the change, earlier in this plan, that removes `obstacle`; None if none does."""
        for change in self._earlier_changes:
            if not change.error and obstacle.is_lifted_by(change):
                return f"{change.state.address} is {_PAST_PARTICIPLES[change.action]} by this plan"
        return None

    async def _unverified(self, request: Request, expected: Body | None, why: str) -> Preview:
        """Preview a request without the server, checking only against the kind's schema."""
        _log.debug("%s has no dry run: %s", self._state, why)
        if expected is not None:
            await self._check_against_schema(expected)
        return Preview(Write(self._api, request), expected or {}, why_unverified=why)

    async def _check_against_schema(self, body: Body) -> None:
        """Raise StateError for unknown fields, wrong types and duplicate list keys."""
        schema = await self._resolver.schema(self._api)
        if errors := list(schema.validate(body, self._api.kind)):
            raise state_error(self._state, errors)

    async def _validate_in_default_namespace(self, desired: Body) -> None:
        """Dry-run an object in `default`, since its own missing namespace hides invalid values.

        Only an invalid field is raised, and not if the plan first changes a CRD. Secrets are never
        sent to another namespace.
        """
        if has_unknown(desired) or self._api.group_kind == gvk.SECRET:
            return
        try:
            moved = put(desired, ("metadata", "namespace"), "default")
            await requests.post(self._client, self._api, moved, dry_run=True)
        except ApiError as error:
            names_a_field = error.code == 422 and rejections.invalid_paths(error)
            if names_a_field and not self._plan_writes_first(gvk.CRD):
                raise

    async def _patch_to(
        self, live: Body, final: Body, desired: Body, stale_copies: Sequence[str]
    ) -> Preview:
        """Preview the merge patch from `live` to `final`, less the annotations `stale_copies`.

        If it is invalid, retry without leftovers: live fields that the file, `desired`, lacks.
        """

        async def dry_run(body: Body) -> Preview:
            patch = patches.merge_patch(strip_server_fields(live, self._api), body)
            for name in stale_copies:  # It would mislead the next plan, and may hold an old secret.
                patch = put(patch, ("metadata", "annotations", name), value=None)
            return await self._dry_run_patch(live, self._merge_request(patch, self._manager), body)

        return await without_leftovers(self._state, final, desired, dry_run)
