"""Reads `kconsole/rerun`, by which a Job may be replaced without asking."""

from kconsole.model.body import dig
from kconsole.model.errors import did_you_mean
from kconsole.model.state import State
from kconsole.providers.kubernetes.marks.hooks import runs_to_an_end

RERUN = ("metadata", "annotations", "kconsole/rerun")
_VALUES = ("on-change", "always")


def rerun_value(state: State) -> str | None:
    """Return a state's `kconsole/rerun` annotation; None if absent, or for a delete or an edit."""
    is_delete_or_edit = not state.present or state.edit_base is not None
    value = None if is_delete_or_edit else dig(state.body, *RERUN)
    return None if value is None else str(value).strip().lower()


def runs_with_each_release(state: State) -> bool:
    """Tell whether a Job or Pod is marked `kconsole/rerun: always`."""
    return rerun_value(state) == "always"


def why_invalid(state: State, value: str) -> str:
    """Say what is wrong with this value of `kconsole/rerun` on a state; empty if nothing is."""
    if value not in _VALUES:
        return f"it is {' or '.join(_VALUES)}, not '{value}'.{did_you_mean(value, _VALUES)}"
    return "" if runs_to_an_end(state.body) else "only a Job or a Pod can be run again"
