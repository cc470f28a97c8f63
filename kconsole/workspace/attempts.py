"""Records that a command sets out to write, so that a later undo does not reach past it."""

from contextlib import AbstractContextManager

from kconsole import settings
from kconsole.engine.history import History
from kconsole.engine.records import Aim
from kconsole.model.plan import Plan
from kconsole.model.selection import Selection


def open_history(namespace: str = "") -> History:
    """Open the user's history of runs. New records note `namespace` as what `-n` said."""
    return History(settings.state_folder() / "history", namespace)


def attempt(
    history: History, title: str, selection: Selection, *, is_bare_undo: bool = False
) -> AbstractContextManager[None]:
    """Record, for the length of a `with` block, that a command sets out to write.

    There is no plan yet, so its context and namespace are taken from the options. A bare undo is
    one that names no run.
    """
    namespace = selection.into_namespace or selection.namespace
    targets = (selection.context,) if selection.context else ()
    return history.attempt(title, Aim(targets, (namespace,) if namespace else (), is_bare_undo))


def note_plan(history: History, plan: Plan) -> None:
    """Add to the present attempt where its plan would write."""
    scopes = sorted({change.state.address.scope for change in plan.changes} - {""})
    # A state that has an error may have no address, and could be meant for any namespace.
    history.record_attempt_scope(plan.targets, namespaces=() if plan.errors else scopes)
