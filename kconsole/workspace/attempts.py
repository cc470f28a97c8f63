"""Records that a command sets out to write, so that a later undo does not reach past it."""

from contextlib import AbstractContextManager

from kconsole import settings
from kconsole.engine.history import History
from kconsole.engine.records import Aim
from kconsole.model.plan import Plan
from kconsole.model.selection import Selection
from kconsole.workspace.targets import is_list_or_pattern


def open_history(namespace: str = "") -> History:
    """Open the history of runs. New records keep `namespace`, from `-n`, for `undo -n` to match."""
    return History(settings.state_folder() / "history", namespace)


def attempt(
    history: History, title: str, selection: Selection, *, is_bare_undo: bool = False
) -> AbstractContextManager[None]:
    """Record, for the length of a `with` block, that a command sets out to write.

    Without this record, an undo after a failed command would reverse the run before that command.
    There is no plan yet, so the options tell where it writes. A bare undo is one that names no run.
    """
    namespace = selection.into_namespace or selection.namespace
    # A list or a pattern is no context's name. With no name, the attempt counts for any context.
    names_one = selection.context and not is_list_or_pattern(selection.context)
    contexts = (selection.context,) if names_one else ()
    namespaces = (namespace,) if namespace else ()
    return history.attempt(title, Aim(contexts, namespaces, is_bare_undo))


def note_plan(history: History, plan: Plan) -> None:
    """Add where a plan would write to the history's record of the command that is under way."""
    history.record_attempt_scope(plan.targets, _namespaces_of(plan))


def note_targets_without_run(history: History, plan: Plan, rollout_id: str) -> None:
    """Record an attempt on the targets where a failed plan of several parts has made no run.

    The plan's first run has replaced the command's own attempt. Without a new one, an undo on a
    cluster that the plan left alone would reverse the good run before it.
    """
    runs = (run for run in history.runs() if run.rollout == rollout_id)
    with_run = {target for run in runs for target in run.targets}
    without_run = tuple(target for target in plan.targets if target not in with_run)
    if with_run and without_run:  # With no run at all, the command's own attempt still stands.
        with history.attempt(plan.title, Aim(without_run, _namespaces_of(plan))):
            pass


def _namespaces_of(plan: Plan) -> tuple[str, ...]:
    """Return the namespaces that a plan is for; none if they are not all known."""
    namespaces = {change.state.address.scope for change in plan.changes} - {""}
    # A state that has an error may have no address, and could be meant for any namespace.
    return () if plan.errors else tuple(sorted(namespaces))
