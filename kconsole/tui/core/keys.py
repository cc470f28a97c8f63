"""Declares key bindings, each with an id by which the settings file can move it."""

import re
from collections.abc import Mapping, Sequence

from textual.binding import Binding
from textual.keys import Keys

from kconsole import settings
from kconsole.model.errors import did_you_mean
from kconsole.model.user_command import UserCommand

_UNBOUND_PREFIX = "unbound:"
_KEY_LABELS = {
    "escape": "esc",
    "question_mark": "?",
    "exclamation_mark": "!",
    "colon": ":",
    "slash": "/",
    "minus": "-",
    "equals_sign": "=",
    "ctrl+slash": "^/",
    # What most terminals send for ctrl+/ and ctrl+space.
    "ctrl+underscore": "^/",
    "ctrl+@": "^space",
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
    """Bind keys to an action, with a footer label (`hint`) and a sentence for help and palette.

    Users rebind it by `id` in their settings, so an id never changes once shipped. With no keys, it
    is only in the command palette until they give it one.
    """
    return Binding(
        keys or f"{_UNBOUND_PREFIX}{id}",
        action,
        hint,
        show=show,
        priority=priority,
        tooltip=help,
        id=id,
    )


def format_keys(keys: str) -> str:
    """Abbreviate keys for the screen: `ctrl+s,escape` becomes `^s esc`; empty if unbound."""
    if keys.startswith(_UNBOUND_PREFIX):
        return ""
    labels = (_KEY_LABELS.get(each, each).replace("ctrl+", "^") for each in keys.split(","))
    return " ".join(dict.fromkeys(labels))


def validate_keymap(keymap: Mapping[str, str], ids: set[str]) -> None:
    """Raise InputError, at its line in the settings' `[keys]`, for an unknown action or key."""
    for key_id, keys in keymap.items():
        if problem := _find_problem(key_id, keys, ids):
            raise settings.TomlFile(settings.settings_file()).error(key_id, problem, "keys")


def validate_commands(commands: Sequence[UserCommand], reserved: Mapping[str, str]) -> None:
    """Raise InputError for a user's command whose key is invalid, reserved or another's.

    `reserved` has the keys of the actions that every page needs, by id. Two commands may share a
    key if they apply to different kinds.
    """
    keyed = [each for each in commands if each.key]
    for number, command in enumerate(keyed):
        keys_by_owner = dict(reserved) | {
            other.name: other.key
            for other in keyed[:number]
            if not (other.kinds and command.kinds and set(other.kinds).isdisjoint(command.kinds))
        }
        taken = (
            f"'{name}' has that key"
            for name, keys in keys_by_owner.items()
            if command.key in keys.split(",")
        )
        if problem := _key_problem(command.key) or next(taken, None):
            file = settings.TomlFile(settings.settings_file())
            # The error points at the line that sets `key` in [commands.NAME].
            raise file.error("key", problem, "commands", command.name)


def validate_hotkeys(hotkeys: Mapping[str, str], reserved: Mapping[str, str]) -> None:
    """Raise InputError for a hotkey that is invalid, or takes a key that every page needs."""
    for keys in hotkeys:
        wanted = set(keys.split(","))
        taken = (
            f"'{name}' has that key" for name, k in reserved.items() if wanted & {*k.split(",")}
        )
        if problem := _key_problem(keys) or next(taken, None):
            raise settings.TomlFile(settings.settings_file()).error(keys, problem, "hotkeys")


def hotkey_bindings(hotkeys: Mapping[str, str]) -> list[Binding]:
    """Bind each of the user's hotkeys to its `:` command."""
    return [
        key(f"hotkey:{keys}", keys, f"app.command({text!r})", text, f"Go to {text}", show=False)
        for keys, text in hotkeys.items()
    ]


def _find_problem(key_id: str, keys: str, ids: set[str]) -> str | None:
    """Say what is wrong with one entry of `[keys]`; None if nothing is."""
    if key_id not in ids:
        hint = did_you_mean(key_id, ids)
        return f"no action is named '{key_id}'.{hint} Press ? in the console for all."
    return _key_problem(keys)


def _key_problem(keys: str) -> str | None:
    """Say what is wrong with some keys from the settings; None if nothing is."""
    named_keys = {each.value for each in Keys} | _KEY_LABELS.keys()
    for each in map(str.strip, keys.split(",")):
        unmodified = re.sub(r"^((ctrl|shift|alt)\+)+", "", each)
        if len(unmodified) != 1 and unmodified not in named_keys:
            return f"'{each}' is no key. Keys look like e, ctrl+e, f2 or escape."
    return None


def sparing_shared_keys(keymap: Mapping[str, str], defaults: Mapping[str, str]) -> dict[str, str]:
    """Extend the user's keymap, so that moving one action leaves others on the same key bound.

    Both maps give comma-separated keys by action id. Textual would unbind every action on a key
    that one of them vacates, so those actions get an entry with their default keys that are free.
    """
    user_keys = {each for keys in keymap.values() for each in keys.split(",")}
    former_keys = {each for key_id in keymap for each in defaults.get(key_id, "").split(",")}
    vacated = former_keys - user_keys
    kept_defaults = {
        key_id: ",".join(each for each in keys.split(",") if each not in user_keys)
        for key_id, keys in defaults.items()
        if not vacated.isdisjoint(keys.split(","))
    }
    return kept_defaults | dict(keymap)
