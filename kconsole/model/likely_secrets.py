"""Recognises credentials that nothing marks as such, as in a chart's values."""

import re
from typing import Any

from kconsole.model.body import FieldPath
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED

_WORDS = (
    r"pass(?:word|wd|phrase)|secret|token|credential|"
    r"(?:api|access|private|license|licence|signing|encryption|master|auth)[-_.]?key"
)
_SECRET_NAME = re.compile(rf"{_WORDS}|(?:\b|_)(?:pass|pwd?|dsn)\b|(?-i:[a-z](?:Pass|Pwd)\b)", re.I)
_REFERENCE = re.compile(r"^existing|pullsecrets?$|(?:name|namespace|ref|path|file)$", re.I)
"""Matches the name of a field that only says where a secret is."""
_CREDENTIAL_IN_TEXT = re.compile(
    r"(?<=://)(?:[^\s/:@]*:\S*|[^\s/@]+)(?=@)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-(?!----END)[^-]*)*(?:-----END [A-Z ]*-----)?"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=: Basic )\S+|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|(?<=:)[^\s:@]+(?=@tcp\()"
    rf"|(?P<name>(?:{_WORDS}|\bpwd)[\"']?(?:[ \t]*=[ \t]*|:[ \t]+|(?<=[\"']):))"
    r"""(?:"[^"\n]*"|'[^'\n]*'|\S+)""",
    re.I,
)


def is_named_as_secret(path: FieldPath, *, by_parents: bool) -> bool:
    """Tell whether a field's name, such as `password`, suggests that it holds a secret.

    With `by_parents`, any name on its path counts. A name such as `secretRef` never does.
    """
    names = [str(step) for step in path if not isinstance(step, int)]
    if names[-1:] == ["value"]:  # In `env[PASSWORD].value`, the step before has the name.
        names.pop()
    if not names or _REFERENCE.search(names[-1]):
        return False
    judged = names if by_parents else names[-1:]
    return any(_SECRET_NAME.search(name) and not _REFERENCE.search(name) for name in judged)


def without_credentials(text: str) -> str:
    """Cut out a URL's login, a private key, a bearer token, and what follows `password=`."""
    return _CREDENTIAL_IN_TEXT.sub(lambda found: (found["name"] or "") + HIDDEN, text)


def without_likely_secrets(node: Any, path: FieldPath = ()) -> Any:
    """Return a copy of the value at `path`, with whatever looks like a secret masked.

    It goes by a field's or variable's name, by the option before an argument, and by the text.
    """
    if isinstance(node, dict):
        # In an item such as {name: PASSWORD, value: x}, the value is judged by that name.
        named = (*path, node["name"]) if isinstance(node.get("name"), str) else path
        return {
            key: without_likely_secrets(each, (*(named if key == "value" else path), key))
            for key, each in node.items()
        }
    if isinstance(node, list):
        return [
            HIDDEN if _is_secret_option(before) else without_likely_secrets(each, (*path, number))
            for number, (before, each) in enumerate(zip([None, *node], node, strict=False))
        ]
    # HIDDEN_CHANGED is a mask already, and masking it again would hide that the value changed.
    if not isinstance(node, str) or node == HIDDEN_CHANGED:
        return node
    return HIDDEN if is_named_as_secret(path, by_parents=False) else without_credentials(node)


def _is_secret_option(argument: object) -> bool:
    """Tell whether an argument is an option such as --password, whose value is the next one."""
    is_bare = isinstance(argument, str) and argument.startswith("-") and "=" not in argument
    return is_bare and is_named_as_secret((str(argument),), by_parents=False)
