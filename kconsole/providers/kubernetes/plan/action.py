"""Decides which action takes one object to its state, and what that needs of the user.

A state is what is asked of one object: a file's whole body, its absence, an edit (a change to the
object as its author saw it, the `edit_base`), or a `k8s.env` change of container variables. A
consent is a risk that the user must accept before the change may run.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, format_paths, put, same
from kconsole.model.change import Action, Change, Note, not_undone
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import StateError
from kconsole.model.health import Readiness
from kconsole.model.rebase import rebase, rebase_edit
from kconsole.model.state import Removal, Syntax
from kconsole.model.task import Rerun
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.apply import rejections, undo
from kconsole.providers.kubernetes.apply.cascade import NAMESPACES_AND_CRDS
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.export.allocated import with_allocated_values_unknown
from kconsole.providers.kubernetes.export.export import for_export
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds import env
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.ownership import managed_fields
from kconsole.providers.kubernetes.ownership.desired import (
    desired_body,
    with_live_secrets,
    without_idle_suspend,
)
from kconsole.providers.kubernetes.ownership.takeover import claim_on, manager_for
from kconsole.providers.kubernetes.plan import irreversible, notes, takeover
from kconsole.providers.kubernetes.plan.dry_run.previewer import Preview, Previewer
from kconsole.providers.kubernetes.plan.impact.single_change import Impact
from kconsole.providers.kubernetes.plan.replace import as_replace

_KUBERNETES_SERVICE = ObjectRef(gvk.SERVICE, "default", "kubernetes")


class ChangeBuilder:
    """Builds the change for one state, from `_no_op`, the change that leaves its object alone.

    A preview is a write with the result of its dry run. `_before` is the live object, and a
    preview's `after` that result, both without status and server-set metadata.
    """

    def __init__(
        self,
        unchanged: Change[Write],
        previewer: Previewer,
        impact: Impact,
        upstream: Sequence[Change],
    ) -> None:
        self._no_op = unchanged
        self._state = unchanged.state
        self._api = unchanged.previewed_write.api
        self._live = unchanged.live or {}
        self._before = unchanged.before or {}
        self._previewer = previewer
        self._impact = impact
        self._earlier_changes = upstream

    async def build(self) -> Change[Write]:
        """Choose between create, update, replace, delete and nothing, and preview that.

        A state that `is_patch` changes part of an object. `state.patches` are such states that were
        merged into this one, and `merge_types` asks for a patch in place of server-side apply.
        """
        state = self._state
        should_exist = any(each.present for each in (state, *state.patches))
        if not self._live and not should_exist:
            if state.syntax is Syntax.MANIFEST:
                return self._no_op
            # A Salt state can name an object in several ways, so say which name was not found.
            return self._no_op.with_notes(Note(f"looked for {state.address}"))
        if state.is_patch:
            return await self._edit()
        if not state.present:
            return await self._delete()
        if ObjectRef.at(state.address) == _KUBERNETES_SERVICE:
            note = Note("skipped: the API server keeps this Service itself")
            return self._no_op.with_notes(note)
        desired = self._with_env_patches(desired_body(state, self._no_op.before))
        desired = without_idle_suspend(desired, self._live)  # Do not suspend a finished Job.
        # A null removes a field in a patch, but an apply would take it for an empty value.
        if not (self._live and state.options.merge_types):
            desired = await self._previewer.without_nulls(desired)
        if not self._live:
            return await self._create(desired)
        return takeover.with_consents(await self._update_or_replace(desired))

    async def _create(self, desired: Body) -> Change[Write]:
        """Preview the creation of the object, and note the fields that the server would drop."""
        preview = await self._previewer.create(desired)
        change = replace(
            self._no_op,
            action=Action.CREATE,
            after=with_allocated_values_unknown(preview.after, desired),
            # If this undoes a delete, `restore` puts the old managedFields back afterwards.
            write=replace(preview.write, restore=undo.ownership_patches(self._state, live=None)),
        )
        ineffective = notes.ineffective_fields(desired, preview.after)
        return _with_server_warnings(change, preview).with_notes(*ineffective)

    async def _delete(self) -> Change[Write]:
        """Preview the delete of the object, noting a lost address and what may recreate it."""
        change = replace(
            self._no_op,
            action=Action.DELETE,
            after=None,
            # These take other objects with them, so the run looks again just before it deletes.
            destructive=self._api.group_kind in NAMESPACES_AND_CRDS,
            consents=tuple(undo.consents_to_delete(self._state, self._live, self._api)),
        )
        preview = await self._previewer.delete(self._live)
        change = _with_server_warnings(change, preview).with_notes(
            *notes.given_up(self._live, after=None)
        )
        # That its controller makes another is the very aim of an eviction or a forced delete.
        if self._state.options.removal is not Removal.DELETE:
            return change
        return change.with_notes(*takeover.managed_by(self._live, self._state))

    async def _update_or_replace(self, desired: Body) -> Change[Write]:
        """Update the object to a file's body, or replace it where an immutable field changes.

        A Job that is to run again is always replaced. A replace keeps the replicas that an HPA has
        set.
        """
        if rerun_reason := self._why_job_must_rerun():
            recreated = await self._previewer.recreate(self._live, desired)
            return await self._replace(recreated, rerun_reason, consents=())
        try:
            preview = await self._preview_update(desired)
        except ApiError as error:
            if not (fields := rejections.immutable_fields(error)):
                raise
            recreated = await self._previewer.recreate(self._live, desired)
            # The immutable field may be one that the server sets on creation, and would set to the
            # same value again. So try the update once more, filled in from the new object.
            with suppress(ApiError):
                exported = for_export(recreated.after, recreated.predicted or {})
                filled_in = await self._previewer.as_requested(
                    self._live, desired, exported, answers_a_create=True
                )
                preview = await self._preview_update(filled_in)
                return await self._update_from_file(preview, filled_in)
            if await self._impact.autoscaler(self._no_op, recreated.after, self._earlier_changes):
                desired = put(desired, ("spec", "replicas"), self._live["spec"]["replicas"])
                recreated = await self._previewer.recreate(self._live, desired)
            return await self._replace(recreated, _cannot_change(fields), consents=())
        return await self._update_from_file(preview, desired)

    def _why_job_must_rerun(self) -> str:
        """Say why a Job is replaced even if it could stay as it is; empty for any other object."""
        rerun, health = self._state.task.rerun, self._no_op.health
        # Both mean that the Job must run now; AGAIN, although an earlier change runs it too.
        if rerun in (Rerun.NOW, Rerun.AGAIN):
            return "it is due"
        has_failed = health is not None and health.readiness is Readiness.FAILED
        return "it has failed" if rerun is Rerun.ON_CHANGE and has_failed else ""

    async def _replace(
        self, recreated: Preview, why: str, consents: Sequence[Consent]
    ) -> Change[Write]:
        """Build a replace from the preview of its create, and dry-run its delete too."""
        deleted = await self._previewer.delete(self._live)
        change = as_replace(self._no_op, recreated, why, consents)
        return _with_server_warnings(change, recreated).with_notes(
            *notes.server_warnings(deleted.warnings)
        )

    async def _update_from_file(self, preview: Preview, desired: Body) -> Change[Write]:
        """Turn the dry run of a file into an update, or into no change.

        Replicas that an autoscaler controls are left alone. Notes name the live fields that the
        file lacks: those that people added and, for a plain apply, those of an earlier deploy tool.
        """
        extra_notes = []
        if hpa := await self._impact.autoscaler(self._no_op, preview.after, self._earlier_changes):
            desired = put(desired, ("spec", "replicas"), self._live["spec"]["replicas"])
            preview = await self._preview_update(desired)
            extra_notes.append(Note(f"replicas are left alone: {hpa} controls them"))
        # A whole body has an `edit_base` only if it is meant to create: as new, or by an undo.
        expected_no_object = self._state.edit_base is not None
        consents = [Consent(ConsentKind.FORCE, "it exists already")] if expected_no_object else []
        change = self._as_update(preview, desired, consents)
        if self._state.options.strict:  # Then fields that people added by hand are removed.
            extra_notes += notes.removed_as_drift(change, desired)
        elif not self._state.options.merge_types and (
            unmanaged := managed_fields.unmanaged_fields(self._live, preview.after, desired)
        ):
            change = replace(change, unmanaged_paths=tuple(unmanaged))
            extra_notes.append(Note(f"not in the file, kept: {format_paths(unmanaged)}"))
        change = change.with_notes(*extra_notes)
        options = self._state.options
        is_plain_apply = not (options.adopt or options.merge_types or self._state.patches)
        if not is_plain_apply:
            return change
        return await takeover.with_fields_left_behind(change, self._previewer, desired)

    async def _preview_update(self, desired: Body) -> Preview:
        """Dry-run a file's body onto the live object, with the plan's edits of the same object.

        If an edit, such as a restart, changes the result, all goes as one merge patch: applied, the
        edit's fields would be removed by the next apply. The file alone may then be applied, to own
        its fields. `as_requested` strips what the server chose in the dry run.
        """
        preview = await self._preview_file(desired)
        if same(self._with_other_edits(preview.after), preview.after):
            return preview
        if same(self._before, preview.after):  # The file changes nothing, so send only the edits.
            return await self._previewer.edit(self._live, self._with_other_edits(self._before))
        requested = await self._previewer.as_requested(self._live, desired, preview.after)
        edited = await self._previewer.edit(self._live, self._with_other_edits(requested))
        if self._state.options.merge_types:  # The user asked for a patch in place of any apply.
            return edited
        return self._with_owning_apply(edited, desired)

    def _with_owning_apply(self, patched: Preview, desired: Body) -> Preview:
        """Add an apply after a patch, to own the file's fields, unless another tool owns them."""
        _, managing_tool, inherited = claim_on(self._live, desired, self._state)
        if managing_tool:
            return patched
        # `adopt` is the body to apply, and `predecessors` the field managers that it replaces.
        return replace(patched, write=replace(patched.write, adopt=desired, predecessors=inherited))

    async def _preview_file(self, desired: Body) -> Preview:
        """Dry-run a file's body onto the live object: by apply, or the patch type that it asks for.

        If `k8s.env` states for the same object would change the result, preview one patch with both
        instead. `as_requested` strips the values that the server chose for the dry run.
        """
        if types := self._state.options.merge_types:
            return await self._previewer.merge(self._live, desired, types)
        preview = await self._previewer.apply(
            self._live, desired, claim_on(self._live, desired, self._state)
        )
        # `desired` has the variables that those states set, but they may also remove live ones.
        if same(self._with_env_patches(preview.after), preview.after):
            return preview
        requested = await self._previewer.as_requested(self._live, desired, preview.after)
        final = self._with_env_patches(requested)
        patched = await self._previewer.edit(self._live, final, manager_for(self._state))
        return self._with_owning_apply(patched, desired)

    async def _edit(self) -> Change[Write]:
        """Preview a state that changes part of an object: an edit, an undo or `env`.

        Only the undo of a replace may replace the object again. Any other undo leaves out, with
        notes, what cannot change back.
        """
        state = self._state
        if not self._live and undo.reverses_replace(state):
            return await self._create(state.body)  # The replace ended between its two writes.
        if not self._live:
            raise StateError(f"{state.source.at()}{state.address} does not exist")
        final, consents = self._edited_body()
        final = self._with_other_edits(final)
        if same(final, self._before):
            return self._no_op
        try:
            preview, final, not_undone_notes = await self._preview_edit(final)
        except ApiError as error:
            if not (fields := rejections.immutable_fields(error)):
                raise
            if not undo.reverses_replace(state):
                raise StateError(f"{state.source.at()}{self._why_not_editable(fields)}") from None
            recreated = await self._previewer.recreate(self._live, for_export(final, live={}))
            return await self._replace(recreated, _cannot_change(fields), consents)
        # For an undo, `restore` puts the old managedFields back after the write.
        write = replace(preview.write, restore=undo.ownership_patches(state, self._live))
        change = self._as_update(replace(preview, write=write), final, consents)
        change = change.with_notes(*not_undone_notes)
        if not_undone_notes and not change.writes:
            # Nothing is written, so do not wait for what stays, such as a claim's pending resize.
            return replace(change, state=replace(state, options=replace(state.options, wait=False)))
        if hpa := await self._impact.autoscaler(change, preview.after, upstream=()):
            note = Note(f"{hpa} controls replicas, and will set them again", warning=True)
            change = change.with_notes(note)
        return change.with_notes(*notes.defaulted_again(self._before, final, preview.after))

    def _edited_body(self) -> tuple[Body, list[Consent]]:
        """Return the live object as an edit or an `env` state leaves it, and the consents needed.

        An edit is merged three ways from `edit_base`, the object as its author saw it. Overwriting
        what others have changed since needs consent.
        """
        state, edit_base = self._state, self._state.edit_base
        if not (edit_base and edit_base.body):
            return self._with_env_patches(env.apply_env_state(self._before, state)), []
        edited = with_live_secrets(state, edit_base.body)
        final, consents = rebase_edit(edit_base, edited, self._before, self._no_op.uid)
        return self._with_env_patches(final), consents

    def _with_env_patches(self, body: Body) -> Body:
        """Apply to a body the `k8s.env` states that were merged into this one."""
        for patch in self._state.patches:
            if not patch.is_edit:
                body = env.apply_env_state(body, patch)
        return body

    def _with_other_edits(self, body: Body) -> Body:
        """Repeat on a body the plan's edits of this same object, such as a restart."""
        for patch in self._state.patches:
            if patch.edit_base and (before_edit := patch.edit_base.body):
                # This is a three-way merge, in which the edit wins any conflict.
                body, _conflicts = rebase(before_edit, patch.body, body)
        return body

    def _as_update(
        self, preview: Preview, desired: Body, consents: Sequence[Consent]
    ) -> Change[Write]:
        """Turn a preview into an update with its warnings, or into no change if nothing differs.

        Taking fields over from earlier tools (`predecessors`) is an update even then, and needs no
        warning that those tools manage the object. `predicted` is the dry run's whole answer.
        """
        change = _with_server_warnings(self._no_op, preview)
        change = change.with_notes(*notes.ineffective_fields(desired, preview.after))
        if same(self._before, preview.after) and not preview.write.predecessors:
            return change
        return replace(
            change,
            action=Action.UPDATE,
            after=with_allocated_values_unknown(preview.after, self._before, desired),
            write=preview.write,
            consents=tuple(consents),
        ).with_notes(
            *notes.effect_on_pods(self._live, self._before, preview.after),
            *(() if preview.write.predecessors else takeover.managed_by(self._live, self._state)),
            *takeover.taken_fields(self._live, preview.predicted, self._state),
            *notes.given_up(self._live, preview.after),
            *irreversible.warnings(self._before, preview.after),
            *notes.unexpanded_variables(self._state, self._before, preview.after),
            *notes.hidden_by_version(self._live),
        )

    async def _preview_edit(self, final: Body) -> tuple[Preview, Body, list[Note]]:
        """Dry-run the patch to a final body. An undo leaves out the fields that cannot go back.

        Return the preview, the body that it leads to, and a note for each part that was left out.
        """
        if not self._state.is_undo or undo.reverses_replace(self._state):
            # A rollback writes as its own field manager, whose fields a file may later remove.
            is_rollback = self._state.edit_base and self._state.edit_base.is_rollback
            manager = (
                managed_fields.ROLLBACK_MANAGER if is_rollback else managed_fields.EDIT_MANAGER
            )
            return await self._previewer.edit(self._live, final, manager), final, []
        final, left_out_notes = irreversible.without_claim_shrink(self._before, final)
        while True:
            try:
                return await self._previewer.edit(self._live, final), final, left_out_notes
            except ApiError as error:
                paths = irreversible.refused_paths(error)
                smaller_undo = irreversible.with_current_values(final, self._before, paths)
                if smaller_undo is None:  # Leaving those fields out would change nothing.
                    raise
                final = smaller_undo
                left_out_notes.append(not_undone(f"{format_paths(paths)} cannot change back"))

    def _why_not_editable(self, immutable_fields: Sequence[str]) -> str:
        """Word the error for an edit of immutable fields, with what to do instead."""
        if self._api.group_kind == gvk.POD:
            return "a running Pod cannot change in this way. Change the workload that makes it."
        return (
            f"{_cannot_change(immutable_fields)}, and an edit never deletes "
            "its object. Export it, change the file and apply that with --replace."
        )


def _cannot_change(immutable_fields: Sequence[str]) -> str:
    return f"{join_truncated(immutable_fields)} cannot change in place"


def _with_server_warnings(change: Change[Write], preview: Preview) -> Change[Write]:
    """Add a dry run's Warning headers to a change, or else why there was no dry run."""
    change = change.with_notes(*notes.server_warnings(preview.warnings))
    if preview.why_unverified:
        note = Note(f"not verified: {preview.why_unverified}")
        return replace(change, verified=False).with_notes(note)
    return change
