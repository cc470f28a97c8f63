"""Which action takes one object to its state, and what that needs of the user."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, format_paths, put, same
from kconsole.model.change import Action, Change, Consent, ConsentKind, Note
from kconsole.model.errors import StateError
from kconsole.model.rebase import rebase_edit
from kconsole.model.state import Syntax
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.apply import rejections, undo
from kconsole.providers.kubernetes.apply.requests import PROJECT
from kconsole.providers.kubernetes.client.discovery import CRD, NAMESPACE, PVC, APIResource
from kconsole.providers.kubernetes.client.rest import ApiError
from kconsole.providers.kubernetes.objects import env, managed_fields
from kconsole.providers.kubernetes.objects.desired import desired_of, with_live_secrets
from kconsole.providers.kubernetes.objects.export import for_export
from kconsole.providers.kubernetes.plan import notes
from kconsole.providers.kubernetes.plan.dry_run import Preview, Previewer
from kconsole.providers.kubernetes.plan.impact import Impact, takes_claims

_HOLDS_OBJECTS = (NAMESPACE, CRD, PROJECT)
_HOLDS_DATA = (*_HOLDS_OBJECTS, PVC, ("", "PersistentVolume"))


class ChangeBuilder:
    def __init__(
        self,
        unchanged: Change,
        previewer: Previewer,
        impact: Impact,
        upstream: Sequence[Change],
    ) -> None:
        self._unchanged = unchanged
        self._state = unchanged.state
        self._api: APIResource = unchanged.previewed_write.api
        self._live = unchanged.live or {}
        self._before = unchanged.before or {}
        self._previewer = previewer
        self._impact = impact
        self._upstream = upstream

    async def change(self) -> Change:
        state = self._state
        if not self._live and not any(each.present for each in (state, *state.patches)):
            by_name = state.syntax is not Syntax.MANIFEST
            return self._unchanged.with_notes(*[Note(f"looked for {state.address}")] * by_name)
        if state.is_patch:
            return await self._patch()
        if not state.present:
            return await self._delete()
        if (self._api.kind, state.address.scoped_name) == ("Service", "default/kubernetes"):
            return self._unchanged.with_notes(
                Note("skipped: the API server keeps this Service itself")
            )
        desired = self._patched(desired_of(state, self._unchanged.before))
        if not (self._live and state.options.merge_types):
            desired = await self._previewer.without_nulls(desired)
        return await (self._update(desired) if self._live else self._create(desired))

    async def _create(self, desired: Body) -> Change:
        preview = await self._previewer.create(desired)
        change = replace(
            self._unchanged,
            action=Action.CREATE,
            after=notes.with_unknowns(preview.after, desired),
            write=replace(preview.write, restore=undo.restoration(self._state, None)),
        )
        return _with_server_warnings(change, preview).with_notes(
            *notes.on_ineffective(desired, preview.after)
        )

    async def _delete(self) -> Change:
        change = replace(
            self._unchanged,
            action=Action.DELETE,
            after=None,
            destructive=self._api.key in _HOLDS_OBJECTS,
            consents=tuple(undo.objections_to_delete(self._state, self._live, self._api)),
        )
        return _with_server_warnings(change, await self._previewer.delete(self._live)).with_notes(
            *notes.on_managers(self._live)
        )

    async def _update(self, desired: Body) -> Change:
        try:
            preview = await self._preview(desired)
        except ApiError as error:
            if not (fields := rejections.immutable_fields(error)):
                raise
            fresh = await self._previewer.recreate(self._live, desired)
            # The field may be one that the server sets on creation, and would set just so again.
            with suppress(ApiError):
                completed = for_export(fresh.after, fresh.answer or {})
                return await self._updated_by_file(await self._preview(completed), completed)
            return self._replaced(fresh, fields, ())
        return await self._updated_by_file(preview, desired)

    async def _updated_by_file(self, preview: Preview, desired: Body) -> Change:
        told = []
        if scaler := await self._impact.autoscaler(self._unchanged, preview.after, self._upstream):
            desired = put(desired, ("spec", "replicas"), self._live["spec"]["replicas"])
            preview = await self._preview(desired)
            told.append(Note(f"replicas are left alone: {scaler} controls them"))
        unexpected = (
            [Consent(ConsentKind.FORCE, "it exists already")] if self._state.baseline else []
        )
        change = self._updated(preview, desired, unexpected)
        if not self._state.options.merge_types and (
            kept := managed_fields.unmanaged_fields(self._live, preview.after, desired)
        ):
            change = replace(change, unmanaged_paths=tuple(kept))
            told.append(Note(f"not in the file, kept: {format_paths(kept)}"))
        return change.with_notes(*told)

    async def _preview(self, desired: Body) -> Preview:
        if types := self._state.options.merge_types:
            return await self._previewer.merge(self._live, desired, types)
        preview = await self._previewer.apply(self._live, desired)
        # A patch may also remove what the file never had.
        if same(final := self._patched(preview.after), preview.after):
            return preview
        patched = await self._previewer.edit(self._live, final, managed_fields.MANAGER)
        adopt = None if managed_fields.managing_tool(self._live) else desired
        return replace(patched, write=replace(patched.write, adopt=adopt))

    async def _patch(self) -> Change:
        state = self._state
        if not self._live and undo.reverses_replace(state):
            return await self._create(state.body)  # The replace ended between its two writes.
        if not self._live:
            raise StateError(f"{state.source.at()}{state.address} does not exist")
        final, consents = self._edited()
        if same(final, self._before):
            return self._unchanged
        try:
            preview = await self._previewer.edit(self._live, final)
        except ApiError as error:
            if not (fields := rejections.immutable_fields(error)):
                raise
            if undo.reverses_replace(state):
                return self._replaced(
                    await self._previewer.recreate(self._live, for_export(final, {})),
                    fields,
                    consents,
                )
            raise StateError(f"{state.source.at()}{self._why_fixed(fields)}") from None
        write = replace(preview.write, restore=undo.restoration(state, self._live))
        change = self._updated(replace(preview, write=write), final, consents)
        if scaler := await self._impact.autoscaler(change, preview.after, ()):
            change = change.with_notes(
                Note(f"{scaler} controls replicas, and will set them again", warning=True)
            )
        return change.with_notes(*notes.on_reverted(self._before, final, preview.after))

    def _edited(self) -> tuple[Body, list[Consent]]:
        """The live object with a patch state's changes, and what of others' those overwrite."""
        state, baseline = self._state, self._state.baseline
        if not (baseline and baseline.body):
            return self._patched(env.changed(self._before, state)), []
        mine = with_live_secrets(state, baseline.body)
        final, consents = rebase_edit(baseline, mine, self._before, self._unchanged.uid)
        return self._patched(final), consents

    def _patched(self, body: Body) -> Body:
        for patch in self._state.patches:
            body = env.changed(body, patch)
        return body

    def _updated(self, preview: Preview, wanted: Body, consents: Sequence[Consent]) -> Change:
        change = _with_server_warnings(self._unchanged, preview).with_notes(
            *notes.on_ineffective(wanted, preview.after)
        )
        if same(self._before, preview.after):
            return change
        taken = list(notes.on_owners(self._live, preview.answer, by_hand=self._state.is_patch))
        return replace(
            change,
            action=Action.UPDATE,
            after=notes.with_unknowns(preview.after, self._before, wanted),
            write=preview.write,
            consents=(*consents, *(each for each in taken if isinstance(each, Consent))),
        ).with_notes(
            *notes.on_pods(self._live, self._before, preview.after),
            *notes.on_managers(self._live),
            *(each for each in taken if isinstance(each, Note)),
        )

    def _replaced(
        self, fresh: Preview, fields: Sequence[str], consents: Sequence[Consent]
    ) -> Change:
        ask = (
            ConsentKind.REPLACE_BY_NAME
            if self._api.key in _HOLDS_DATA or takes_claims(self._live)
            else ConsentKind.REPLACE
        )
        reason = (
            f"{join_truncated(fields)} cannot change in place, so it must be deleted and made again"
        )
        consents = [*consents, Consent(ask, reason)]
        if (tool := managed_fields.managing_tool(self._live)) and not self._state.is_edit:
            consents.append(Consent(ConsentKind.FORCE, f"takes the object from {tool}"))
        return replace(
            self._unchanged,
            action=Action.REPLACE,
            before=for_export(self._before, self._live),
            after=for_export(fresh.after, fresh.answer or {}),
            verified=False,
            consents=tuple(consents),
            write=fresh.write,
        )

    def _why_fixed(self, fields: Sequence[str]) -> str:
        if self._api.kind == "Pod":
            return "a running Pod cannot change in this way. Change the workload that makes it."
        return (
            f"{join_truncated(fields)} cannot change in place, and an edit never deletes its object. "
            "Export it, change the file and apply that with --replace."
        )


def _with_server_warnings(change: Change, preview: Preview) -> Change:
    """A change with what the server said of it."""
    change = change.with_notes(
        *(Note(f"the server warns: {text}", warning=True) for text in preview.warnings)
    )
    if preview.unverified:
        return replace(change, verified=False).with_notes(
            Note(f"not verified: {preview.unverified}")
        )
    return change
