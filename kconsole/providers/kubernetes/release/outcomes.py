"""Reads from a run's results what an app's inventory must record of each object."""

from kconsole.model.change import Action
from kconsole.model.health import Readiness
from kconsole.model.result import Outcome, Result
from kconsole.providers.kubernetes.objects.fields import uid_of

MAKES_ANEW = (Action.CREATE, Action.REPLACE)
"""The actions after which an object has a new uid."""


def is_seen_gone(result: Result) -> bool:
    """Tell whether a delete has succeeded, and the object was seen gone or never existed.

    For a delete, READY means that the wait saw it disappear. `change.live` is None if the plan
    found no object. A patch, or a state that the plan chose not to write, deletes nothing.
    """
    state, health = result.change.state, result.health
    if state.present or state.is_patch or state.task.no_write_reason or not result.ok:
        return False
    has_waited = health is not None and health.readiness is Readiness.READY
    return has_waited or result.change.live is None


def uid_after(result: Result) -> str:
    """Return the uid that a change's object has after the run.

    Take it from the server's answer to the write. Without one, take the uid that the plan saw; but
    return empty if a create or a replace may have made a new object.
    """
    may_be_new = result.change.action in MAKES_ANEW and result.outcome is not Outcome.SKIPPED
    return uid_of(result.live) or ("" if may_be_new else result.change.uid)
