"""Declares key bindings, each with an id by which the settings file can move it."""

import re
from collections.abc import Mapping

from textual.binding import Binding
from textual.keys import Keys

from kconsole import settings
from kconsole.model.errors import did_you_mean

_KEY_LABELS = {
    "escape": "esc",
    "question_mark": "?",
    "exclamation_mark": "!",
    "colon": ":",
    "slash": "/",
    "minus": "-",
}


def key(
    id: str,
    keys: str,
    action: str,
    hint: str,
    help: str,
    *,
    show: bool = True,
    priority: bool = False,
) -> Binding:
    """Bind keys to an action, with a word for the footer and a sentence for help and palette.

    Users' `[keys]` tables name the id, so a released id never changes.
    """
    return Binding(keys, action, hint, show=show, priority=priority, tooltip=help, id=id)


def format_keys(keys: str) -> str:
    """Abbreviate a binding's keys for the screen: `ctrl+s,escape` becomes `^s esc`."""
    return " ".join(_KEY_LABELS.get(each, each).replace("ctrl+", "^") for each in keys.split(","))


def validate_keymap(keymap: Mapping[str, str], ids: set[str]) -> None:
    """Raise InputError, naming the line, for an unknown id or key in the `[keys]` table."""
    for key_id, keys in keymap.items():
        if problem := _find_problem(key_id, keys, ids):
            raise settings.TomlFile(settings.settings_file()).error(key_id, problem, "keys")


def _find_problem(key_id: str, keys: str, ids: set[str]) -> str | None:
    """Say what is wrong with one entry of `[keys]`; None if nothing is."""
    if key_id not in ids:
        hint = did_you_mean(key_id, ids)
        return f"no action is named '{key_id}'.{hint} Press ? in the console for all."
    named_keys = {each.value for each in Keys} | _KEY_LABELS.keys()
    for each in map(str.strip, keys.split(",")):
        unmodified = re.sub(r"^((ctrl|shift|alt)\+)+", "", each)
        if len(unmodified) != 1 and unmodified not in named_keys:
            return f"'{each}' is no key. Keys look like e, ctrl+e, f2 or escape."
    return None
