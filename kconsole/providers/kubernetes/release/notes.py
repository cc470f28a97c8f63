"""Builds the notes and consents that a plan shows about an app, beyond the changes themselves.

A consent is a risk that the user must accept before the plan may run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import dig
from kconsole.model.change import Action, Change, Note, NoteKind, NoteOrConsent
from kconsole.model.chart import Rendering
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.text import age_since, join_truncated
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.objects.fields import parse_time
from kconsole.providers.kubernetes.release.planned import PlannedKubernetesRelease

_FLUX_MANAGER = "helm-controller"


def on_change(change: Change, *, is_restorable: bool) -> Change:
    """Adjust a change's notes for being part of a release.

    With `is_restorable`, an undo finds the app's Secrets in a revision, so the warning that their
    values are not recorded goes.
    """
    state = change.state
    if not change.writes:
        return change
    if is_restorable:
        notes = tuple(each for each in change.notes if each.kind is not NoteKind.NOT_RECORDED)
        change = replace(change, notes=notes)
    if state.chart and state.chart.is_crd and change.action is not Action.CREATE:
        note = Note("it is from the chart's crds/, which Helm never upgrades, and kconsole does")
        return change.with_notes(note)
    return change


def on_release(
    release: PlannedKubernetesRelease,
    changes: Sequence[Change],
    rendering: Rendering | None,
    why_no_prune: str,
    why_no_revision: str,
) -> Iterator[NoteOrConsent]:
    """Yield the notes and consents about a release as a whole, such as its revision's number."""
    history, request = release.history, release.request
    if record := release.record:  # The revision that this run will store, if any.
        whose = "the Helm release" if record.is_helm else "the app"
        back = f", which goes back to revision {request.back_to}" if request.back_to else ""
        yield Note(f"this is revision {record.number} of {whose} {history.app.name}{back}")
    if why_no_revision:
        yield Note(f"it keeps no revision to roll back to: {why_no_revision}", warning=True)
    yield from map(Note, rendering.notes if rendering else ())
    if why_no_prune:
        yield Note(f"nothing is pruned: {why_no_prune}", warning=True)
    yield from _on_helm_and_flux(release, changes)
    has_hooks = any(change.state.task.is_hook for change in changes)
    if request.delete and history.inventory.has_delete_hooks and not has_hooks:
        yield Note(
            "the app has delete hooks, which run only if its files are given too", warning=True
        )
    if any(change.state.target_ref.provider == "aws" for change in changes):
        yield Note("AWS resources are no members of an app: they are never pruned or rolled back")
    not_from_chart = [
        str(c.state)
        for c in changes
        if c.state.options.app and c.state.present and not c.state.chart
    ]
    if record and rendering and not_from_chart:  # Only a chart has a `rendering`.
        yield Note(
            f"the revision lacks what is not from the chart: {join_truncated(not_from_chart)}"
        )


def _on_helm_and_flux(
    release: PlannedKubernetesRelease, changes: Sequence[Change]
) -> Iterator[NoteOrConsent]:
    """Ask for consent if the latest revision is Helm's own, and is pending or made by Flux.

    --adopt waives the consent for Flux. Where a whole set of plain files takes over a Helm release
    of their app's name (`helm_predecessor`), also warn of its objects that the files lack.
    """
    history, latest = release.history, release.history.latest
    if latest and not latest.is_ours:
        if latest.is_pending:
            age = age_since(parse_time(latest.metadata.get("creationTimestamp")))
            reason = f"a run of Helm has been under way for {age} ({latest.status}), or has died"
            yield Consent(ConsentKind.HELM_LOCK, reason)
        writers = [each.get("manager") for each in latest.metadata.get("managedFields", ())]
        if _FLUX_MANAGER in writers and not any(change.state.options.adopt for change in changes):
            reason = (
                "Flux makes this release, and will put it back; suspend or remove its HelmRelease"
            )
            yield Consent(ConsentKind.FORCE, reason)
    if history.helm_predecessor and release.request.is_whole:
        declared = {(c.state.address.kind, c.state.address.name) for c in changes}
        bodies = (
            each.body for each in history.helm_predecessor.objects if not hook_events(each.body)
        )
        helms = ((str(body.get("kind")), dig(body, "metadata", "name")) for body in bodies)
        absent = [f"{kind.lower()} {name}" for kind, name in helms if (kind, name) not in declared]
        if absent:
            text = f"Helm's release also has {join_truncated(absent, 20)}. The files lack these, "
            yield Note(
                text + "so they join no app and are never pruned: delete them yourself",
                warning=True,
            )
