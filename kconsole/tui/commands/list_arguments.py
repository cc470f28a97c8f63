"""Reads what follows a kind's name at `:`, in the forms of k9s and of kubectl."""

import re
from typing import NamedTuple

from kconsole.model.errors import InputError
from kconsole.tui.widgets.row_filter import label_selector_of

_NAMESPACE = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")
_ALL_NAMESPACES_WORDS = ("all", "-A", "--all-namespaces")
_NAMESPACE_FLAG = re.compile(r"(?<!\S)(?:-n|--namespace)(?:=|\s+)|(?<!\S)-n(?=\S)")
_SELECTOR_FLAG = re.compile(r"(?<!\S)/?(?:-l|--selector)(?:=|\s*)")
_WORD = re.compile(r"""(?:-l)?(?:'[^']*'|"[^"]*")|\S+""")


class ListArguments(NamedTuple):
    namespaces: tuple[str, ...] | None = None
    """None for the present ones, and empty for all."""
    filter_text: str = ""
    labels: str = ""
    context: str = ""


def parse_list_arguments(text: str) -> ListArguments:
    """Read `shop,data /web app=web @prod` and its like; raise InputError for any other word."""
    namespaces: list[str] = []
    filters, labels, context, is_all = [], [], "", False
    # Of kubectl's flags, `-n shop` becomes the word `shop`, and `--selector a=b` becomes `-la=b`.
    for word in _WORD.findall(_SELECTOR_FLAG.sub("-l", _NAMESPACE_FLAG.sub("", text))):
        if word.startswith("/") and (selector := label_selector_of(word[1:])):
            labels.append(selector)  # As at the `/` prompt.
        elif word.startswith("/"):
            filters.append(word[1:])
        elif word.startswith("@"):
            context = word[1:]
        elif word.startswith(("-l", "'", '"')) or "=" in word:
            labels.append(word.removeprefix("-l").strip("'\""))
        elif word in _ALL_NAMESPACES_WORDS:
            is_all = True
        else:
            namespaces += (_valid_namespace(name) for name in word.split(",") if name)
    # An empty tuple means all namespaces, and None that the text names none.
    chosen = () if is_all else tuple(dict.fromkeys(namespaces)) or None
    return ListArguments(chosen, " ".join(filters), ",".join(labels), context)


def one_namespace(text: str) -> str | None:
    """Parse a command's argument as one namespace: "" for 'all', and None if none is given.

    Raise InputError for several namespaces, a filter, a label selector or a context.
    """
    arguments = parse_list_arguments(text)
    has_other_arguments = arguments._replace(namespaces=None) != ListArguments()
    if has_other_arguments or len(arguments.namespaces or ()) > 1:
        raise InputError(f"This takes one namespace or 'all', and not '{text}'.")
    return None if arguments.namespaces is None else "".join(arguments.namespaces)


def _valid_namespace(name: str) -> str:
    if not _NAMESPACE.fullmatch(name):
        raise InputError(
            f"'{name}' cannot be a namespace. After a kind come NAMESPACE, /FILTER, "
            "LABEL=VALUE or @CONTEXT."
        )
    return name
