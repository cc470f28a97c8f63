"""Keys. Each has an id, by which the settings file can move it."""

import re
from collections.abc import Mapping

from textual.binding import Binding
from textual.keys import Keys

from kconsole import settings
from kconsole.model.errors import did_you_mean

_NAMES = {"escape": "esc", "question_mark": "?", "colon": ":", "slash": "/"}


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


def spelt(keys: str) -> str:
    return " ".join(_NAMES.get(each, each).replace("ctrl+", "^") for each in keys.split(","))


def check(keymap: Mapping[str, str], ids: set[str]) -> None:
    known = {each.value for each in Keys}
    for name, keys in keymap.items():
        problem = ""
        if name not in ids:
            problem = (
                f"no action is named '{name}'.{did_you_mean(name, ids)} Press ? in the console "
                "for all."
            )
        for each in map(str.strip, keys.split(",")):
            last = re.sub(r"^((ctrl|shift|alt)\+)+", "", each)
            if len(last) != 1 and last not in known and last not in _NAMES:
                problem = problem or f"'{each}' is no key. Keys look like e, ctrl+e, f2 or escape."
        if problem:
            raise settings.TomlFile(settings.settings_file()).error(name, problem, "keys")
