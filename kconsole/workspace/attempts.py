"""Records that a command sets out to write, so that a later undo does not reach past it."""

from contextlib import AbstractContextManager

from kconsole import settings
from kconsole.engine.history import History
from kconsole.engine.records import Aim
from kconsole.model.plan import Plan
from kconsole.model.selection import Selection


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
    contexts = (selection.context,) if selection.context else ()
    namespaces = (namespace,) if namespace else ()
    return history.attempt(title, Aim(contexts, namespaces, is_bare_undo))


def note_plan(history: History, plan: Plan) -> None:
    """Add where a plan would write to the history's record of the command that is under way."""
    namespaces = sorted({change.state.address.scope for change in plan.changes} - {""})
    # A state that has an error may have no address, and could be meant for any namespace.
    history.record_attempt_scope(plan.targets, namespaces=() if plan.errors else namespaces)
