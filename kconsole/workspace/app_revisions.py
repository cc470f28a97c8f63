"""Finds in an app's revisions the states that take it back: for a rollback, an undo or a delete.

An app is a named set of objects, such as a Helm release, and a revision records one release of it.
A state declares one resource. A run is one execution of a plan, which an undo reverses.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kconsole.engine.records import PastRun
from kconsole.engine.unmasking import likeness_to_start, with_secrets_from
from kconsole.model.body import dig
from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import ForbiddenError, InputError, RefusedError
from kconsole.model.release import AppRevision, ReleaseKind, ReleaseRequest
from kconsole.model.state import State, TargetRef
from kconsole.states.charts import states_of_objects
from kconsole.workspace.releases import app_request
from kconsole.workspace.targets import Targets


class UndoInputs(NamedTuple):
    """What an undo takes from the revisions of its run's app."""

    run: PastRun
    """With the secrets that those revisions hold."""
    request: ReleaseRequest | None = None
    hooks: Sequence[State] = ()


async def revisions_of(
    targets: Targets, name: str, namespace: str = "", *, is_helm: bool | None = None
) -> Sequence[AppRevision]:
    """Read an app's revisions, the newest first. Raise InputError if there is no such app."""
    # With `is_helm` None, the cluster's records decide if it is a Helm release or kconsole's app.
    request = replace(app_request(name, namespace), is_helm=is_helm)
    revisions = await (await targets.cluster()).app_revisions(request)
    if revisions is None:
        where = namespace or targets.selection.namespace or targets.context().namespace
        raise InputError(f"There is no app or Helm release '{name}' in '{where}'.")
    return revisions


def chosen(name: str, revisions: Sequence[AppRevision], number: int) -> AppRevision:
    """Pick a revision to go back to; with 0, the last good one before the current."""
    if not number:
        found = _last_good_before(revisions, revisions[0].number) if revisions else None
        if found is None:
            raise RefusedError(f"The app '{name}' has no earlier revision that ended well.")
        return found
    return numbered(name, revisions, number)


def numbered(name: str, revisions: Sequence[AppRevision], number: int) -> AppRevision:
    """Pick a revision by its number. Raise RefusedError if it is not kept, or is damaged."""
    found = next((each for each in revisions if each.number == number), None)
    if found is None or found.outcome == "damaged":
        available = ", ".join(str(r.number) for r in reversed(revisions) if r.outcome != "damaged")
        problem = (
            f"has a damaged record of revision {number}" if found else f"has no revision {number}"
        )
        raise RefusedError(f"The app '{name}' {problem}. It has: {available or 'none'}.")
    return found


def one_before(revisions: Sequence[AppRevision], revision: AppRevision) -> AppRevision:
    """Find the latest readable revision before this one; an empty revision 0 if there is none."""
    # `revisions` has the newest first.
    earlier = (r for r in revisions if r.number < revision.number and r.outcome != "damaged")
    return next(earlier, AppRevision(number=0, outcome="ok", status="", time=0))


def states_of(
    revision: AppRevision, objects: Sequence[ReleasedObject] | None = None
) -> list[State]:
    """Turn a revision's objects, or just the given ones, into states that apply them again."""
    objects = revision.objects if objects is None else objects
    folder_in_messages = Path(f"revision {revision.number}")  # The states have no real files.
    return states_of_objects(revision.rendering, objects, folder_in_messages)


async def last_states(targets: Targets, request: ReleaseRequest) -> list[State] | None:
    """Return the states of an app's latest revision, whose delete hooks an uninstall runs.

    Return None if there is no such app, and no states if its revisions may not be read.
    """
    with suppress(ForbiddenError):
        revisions = await (await targets.cluster()).app_revisions(request)
        if revisions is None:
            return None
        return states_of(revisions[0]) if revisions else []
    return []


async def undo_inputs(run: PastRun, targets: Targets, *, with_hooks: bool) -> UndoInputs:
    """Gather for a run's undo its secrets, the revision to go back to, and that one's hooks.

    `run.mark` names the app and the revision that the run left it at. A run that released no app
    comes back as it is. Raise RefusedError if the app has had a different release since.
    """
    refs = [entry.target_ref for entry in run.written if entry.target_ref.provider == "k8s"]
    if run.mark is None or not refs:
        return UndoInputs(run)
    app_cluster = refs[0]  # An app is on one cluster.
    request = ReleaseRequest(*run.mark.app, ReleaseKind.UNDO)
    revisions: Sequence[AppRevision] = ()
    with suppress(ForbiddenError):
        revisions = await (await targets.cluster(app_cluster)).app_revisions(request) or ()
    if not revisions:
        return UndoInputs(run)
    runs_revision = next((r for r in revisions if r.number == run.mark.number), None)
    latest = revisions[0]
    has_moved_on = runs_revision is not latest and (
        runs_revision is None or _contents(runs_revision) != _contents(latest)
    )
    if has_moved_on:
        by = f" by {latest.author}" if latest.author else ""
        raise RefusedError(
            f"Nothing was written: the app '{request.name}' has moved on since run {run.id}, to "
            f"revision {latest.number}{by}. To go back all the same: kconsole rollback --app "
            f"{request.name} -n {request.namespace} --to-revision N"
        )
    if runs_revision is None or not run.mark.is_own:  # The run made no revision of its own.
        return UndoInputs(run)
    earlier = _revision_at_start(run, runs_revision, revisions)
    # The history keeps a run's secrets masked, so take their values from the two revisions.
    run = with_secrets_from(run, earlier.objects if earlier else (), runs_revision.objects)
    if earlier is None:
        return UndoInputs(run, request)
    hooks = states_of(earlier, _rollback_hooks(earlier) if with_hooks else ())
    request = replace(request, back_to=earlier.number)
    return UndoInputs(run, request, _directed_at(hooks, app_cluster))


def _revision_at_start(
    run: PastRun, own: AppRevision, revisions: Sequence[AppRevision]
) -> AppRevision | None:
    """Find the revision that was live before a run's `own`; None if none had ended well yet.

    A failed revision may or may not have been written, so the run's record decides between the
    last good one and those that failed since.
    """
    if (last_good := _last_good_before(revisions, own.number)) is None:
        return None
    since = (each for each in revisions if last_good.number < each.number < own.number)
    candidates = [last_good, *(each for each in since if each.outcome != "damaged")]
    own_objects = _without_hooks(own)
    return max(
        candidates, key=lambda each: likeness_to_start(run, _without_hooks(each), own_objects)
    )


def _last_good_before(revisions: Sequence[AppRevision], number: int) -> AppRevision | None:
    """Find the latest revision before this number that ended well; the list is newest first."""
    return next((r for r in revisions if r.number < number and r.outcome == "ok"), None)


def _contents(revision: AppRevision) -> list[str]:
    """Return a revision's objects, less its hooks, in a form that can be compared."""
    return sorted(repr(each.body) for each in _without_hooks(revision))


def _without_hooks(revision: AppRevision) -> list[ReleasedObject]:
    return [each for each in revision.objects if not _hook_events(each)]


def _rollback_hooks(revision: AppRevision) -> list[ReleasedObject]:
    return [each for each in revision.objects if "rollback" in _hook_events(each).lower()]


def _hook_events(each: ReleasedObject) -> str:
    """Return the events in an object's `helm.sh/hook` annotation; empty if it is no hook."""
    return str(dig(each.body, "metadata", "annotations", "helm.sh/hook", default=""))


def _directed_at(states: Sequence[State], target_ref: TargetRef) -> list[State]:
    """Direct states at one cluster."""
    return [replace(state, target_ref=target_ref) for state in states]
