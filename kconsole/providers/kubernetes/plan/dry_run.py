"""Asking the server what one state would do: the request for it, and the dry run's answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kconsole.model.body import (
    Body,
    FieldPath,
    children,
    dig,
    has_path,
    leaves,
    map_text,
    put,
    same,
    without,
)
from kconsole.model.change import Action, Change
from kconsole.model.errors import StateError
from kconsole.model.state import State, Syntax
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.apply import rejections, requests
from kconsole.providers.kubernetes.apply.requests import MERGE, PATCH_TYPES, PROJECT, Request, Write
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.discovery import CRD, APIResource, is_built_in
from kconsole.providers.kubernetes.client.rest import ApiError, Response
from kconsole.providers.kubernetes.objects import managed_fields, patches
from kconsole.providers.kubernetes.objects.fields import strip_server_fields
from kconsole.providers.kubernetes.objects.secrets import LAST_APPLIED, SECRET
from kconsole.providers.kubernetes.plan.resolve import Resolver

_NO_RIGHT = re.compile(r'cannot (create|patch|update|delete) resource "')
_MAY_NOT = "you may not write it, and a dry run needs that right"
_REPAIRS = 40
"""How many dry runs may go into finding what makes a merged object invalid."""


@dataclass(frozen=True)
class Preview:
    write: Write
    after: Body = field(repr=False)
    answer: Body | None = field(default=None, repr=False)
    """The server's prediction, whole; None if `after` was worked out locally."""
    warnings: tuple[str, ...] = ()
    unverified: str = ""
    """Why the server could not be asked."""


class Previewer:
    """Dry runs for one object. A body that the server refuses raises its ApiError."""

    def __init__(
        self,
        cluster: Cluster,
        resolver: Resolver,
        api: APIResource,
        state: State,
        upstream: Sequence[Change],
        served: bool,
    ) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._resolver = resolver
        self._api = api
        self._state = state
        self._pending = [change for change in upstream if change.writes]
        self._served = served

    async def without_nulls(self, desired: Body) -> Body:
        """Apply takes null for an empty value. Only a custom resource can mean null itself."""
        plain: Body = patches.without_nulls(desired)
        if is_built_in(self._api.group) or plain == desired:
            return plain
        schema = await self._resolver.schema(self._api)
        return {**schema.without_nulls(desired), "metadata": plain["metadata"]}

    async def create(self, desired: Body) -> Preview:
        preview = await self._dry_run(
            Request(self._api, self._state.address, desired), desired, create=True
        )
        denied = preview.unverified == _MAY_NOT
        if (
            denied
            and self._api.key == PROJECT
            and (asking := await self._cluster.api(PROJECT[0], "ProjectRequest"))
        ):
            write = replace(preview.write, project_request=asking)
            return replace(
                preview, write=write, unverified="it is asked for through a ProjectRequest"
            )
        if (
            preview.unverified
            and self._served
            and any(c.state.address.kind == "Namespace" for c in self._pending)
        ):
            await self._check_values_elsewhere(desired)
        return preview

    async def delete(self, live: Body) -> Preview:
        try:
            await requests.delete(self._client, self._api, live, dry_run=True)
        except ApiError as error:
            if excuse := self._why_unverifiable(error):
                return Preview(Write(self._api), {}, unverified=excuse)
            if error.code not in (404, 409):  # Gone already, which the write will find too.
                raise
        return Preview(Write(self._api), {})

    async def edit(self, live: Body, final: Body, manager: str = managed_fields.EDITOR) -> Preview:
        """Reach a final object with one merge patch."""
        patch = patches.merge_patch(strip_server_fields(live, self._api), final)
        return await self._dry_run(self._patch(patch, manager), final)

    async def merge(self, live: Body, desired: Body, types: Sequence[str]) -> Preview:
        """Patch with the first of these types that the server supports for the kind."""
        before = strip_server_fields(live, self._api)
        final = patches.patched(before, desired)
        for name in types:
            body = (
                list(patches.json_patch(live, patches.patched(live, desired)))
                if name == "json"
                else desired
            )
            request = Request(
                self._api, self._state.address, body, PATCH_TYPES[name], managed_fields.PATCHER
            )
            try:
                return await self._dry_run(request, final)
            except ApiError as error:
                if error.code != 415:
                    raise
        raise StateError(
            f"{self._state.source.at('merge_type')}the server cannot patch a {self._api.kind} by "
            f"{' or '.join(types)}. Custom resources take the merge type 'merge' or 'json'."
        )

    async def apply(self, live: Body, desired: Body) -> Preview:
        """Server-side apply where that is enough, else one patch to what it should have given."""
        tool = managed_fields.managing_tool(live)
        inherits = (
            not tool
            and self._state.syntax is Syntax.MANIFEST
            and managed_fields.was_kubectl_applied(live)
        )
        request = Request(self._api, self._state.address, desired)
        plain: Preview | None = None
        try:
            plain = await self._dry_run(request, None)
        except ApiError as error:
            if not rejections.is_users_mistake(error):
                raise
        before = strip_server_fields(live, self._api)
        if plain and plain.answer:
            merged = plain.after
        else:
            merged = patches.applied(before, desired, await self._resolver.schema(self._api))
        final = patches.with_empties(merged, desired)
        for path in managed_fields.fields_to_prune(live, merged, desired, with_kubectl=inherits):
            final = without(final, path)
        needs_no_patch = final is merged and (not (tool or inherits) or same(final, before))
        if plain and plain.answer and needs_no_patch:
            return plain
        await self._check_locally(desired, unless=plain)
        preview = await self._repaired(live, final, desired, inherits)
        adopt = None if tool else desired
        return replace(preview, write=replace(preview.write, adopt=adopt, inherits=inherits))

    async def recreate(self, live: Body, desired: Body) -> Preview:
        """What a new object would be, while the old one still has its name."""
        write = Write(self._api, Request(self._api, self._state.address, desired))
        try:
            await requests.post(self._client, self._api, desired, dry_run=True)
        except ApiError as error:
            # The name, and any port or address, stay taken until the old object is gone.
            own = {str(value) for _, value in leaves(live.get("spec"))}
            told = [cause.get("message", "") for cause in error.causes]
            taken = all(
                "already allocated" in m and not own.isdisjoint(re.findall(r"[\d.]+\d", m))
                for m in told
            )
            if error.code != 409 and not (error.code == 422 and error.causes and taken):
                raise
        name = self._state.address.name
        alias = f"{name[:40].rstrip('-.')}-preview0"
        with suppress(ApiError):
            renamed = put(desired, ("metadata", "name"), alias)
            answer = await requests.post(self._client, self._api, renamed, dry_run=True)
            made = map_text(answer.body(), lambda text: text.replace(alias, name))
            return Preview(write, strip_server_fields(made, self._api), made, answer.warnings)
        return Preview(write, desired)

    def _patch(self, patch: Body, manager: str) -> Request:
        return Request(self._api, self._state.address, patch, MERGE, manager)

    async def _dry_run(
        self, request: Request, expected: Body | None, create: bool = False
    ) -> Preview:
        if not self._served:
            return await self._local(request, expected, "its kind is defined by this plan")
        if self._state.options.references and has_unknown(request.body):
            return await self._local(request, expected, "some of its values are not known yet")
        try:
            send = request.create if create else request.send
            answer: Response = await send(self._client, dry_run=True)
        except ApiError as error:
            if excuse := self._why_unverifiable(error):
                return await self._local(request, expected, excuse)
            raise
        predicted = answer.body()
        return Preview(
            Write(self._api, request),
            strip_server_fields(predicted, self._api),
            predicted,
            answer.warnings,
        )

    def _why_unverifiable(self, error: ApiError) -> str:
        """Why a refused dry run says nothing against the state, if that is so."""
        if error.code == 403 and _NO_RIGHT.search(str(error)):
            return _MAY_NOT
        if error.code == 400 and "does not support dry run" in str(error):
            return "an admission webhook does not support dry runs"
        for change in self._pending:
            other = change.state.address
            if (other.group, other.kind) == CRD:
                related = error.code == 404 or rejections.is_users_mistake(error)
            elif other.kind in ("Namespace", "Project"):
                related = rejections.is_missing_namespace(error)
            else:
                related = error.code in (403, 404) and other.name in str(error)
            if related:
                verb = "made" if change.action is Action.CREATE else "changed"
                return f"{other} is {verb} by this plan"
        return ""

    async def _local(self, request: Request, expected: Body | None, why: str) -> Preview:
        if expected is not None:
            await self._check_locally(expected)
        return Preview(Write(self._api, request), expected or {}, unverified=why)

    async def _check_locally(self, body: Body, unless: Preview | None = None) -> None:
        if unless is None or unless.answer is None:
            schema = await self._resolver.schema(self._api)
            if faults := list(schema.faults(body, self._api.kind)):
                raise rejections.of_faults(self._state, faults)

    async def _check_values_elsewhere(self, desired: Body) -> None:
        """A missing namespace hides invalid values, which a dry run in another one shows."""
        if has_unknown(desired) or self._api.key == SECRET:
            return
        try:
            moved = put(desired, ("metadata", "namespace"), "default")
            await requests.post(self._client, self._api, moved, dry_run=True)
        except ApiError as error:
            redefined = any(c.state.address.kind == CRD[1] for c in self._pending)
            if error.code == 422 and rejections.blamed(error) and not redefined:
                raise

    async def _repaired(self, live: Body, final: Body, desired: Body, inherits: bool) -> Preview:
        """Patch to the merged object, less any leftover that cannot stand beside the file.

        Apply keeps what it does not own: the default rollingUpdate beside type Recreate, another
        owner's value beside valueFrom. The server's complaint says where to look.
        """

        async def attempt(body: Body) -> Preview | ApiError:
            patch = patches.merge_patch(strip_server_fields(live, self._api), body)
            if inherits:
                # A stale copy would mislead the next plan, and may hold an old secret.
                patch = put(patch, ("metadata", "annotations", LAST_APPLIED), None)
            try:
                return await self._dry_run(self._patch(patch, managed_fields.MANAGER), body)
            except ApiError as error:
                return error

        first = outcome = await attempt(final)
        tries = 0
        while isinstance(outcome, ApiError):
            assert isinstance(first, ApiError)
            if outcome.code != 422 or rejections.immutable_fields(outcome):
                raise outcome
            for leftover in _suspects(final, desired, rejections.blamed(outcome)):
                if (tries := tries + 1) > _REPAIRS:
                    raise first
                trial = await attempt(without(final, leftover))
                if isinstance(trial, Preview) or 0 < len(trial.causes) < len(outcome.causes):
                    final, outcome = without(final, leftover), trial
                    break
            else:
                raise first
        return outcome


def _suspects(merged: Body, desired: Body, blamed: Sequence[FieldPath]) -> list[FieldPath]:
    """The parts of a merged object that its file lacks, the nearest to the blamed fields first."""

    def around(path: FieldPath) -> Iterator[FieldPath]:
        while path and not has_path(merged, path):
            path = path[:-1]
        path = managed_fields.keyed(merged, path)
        yield from (path[:n] for n in range(1, len(path) + 1))
        for parent in (path, path[:-1], path[:-2]):
            if parent:
                yield from ((*parent, step) for step, _ in children(dig(merged, *parent)))

    near = (each for path in blamed for each in around(path))
    return list(
        dict.fromkeys(p for p in near if not has_path(desired, p) and has_path(desired, p[:-1]))
    )
