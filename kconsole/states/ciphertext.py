"""Refuses states that would write SOPS ciphertext as a value."""

from collections.abc import Iterable, Iterator

from kconsole.model.body import Body, FieldPath, format_path, leaves
from kconsole.model.errors import InputError
from kconsole.model.masking import decode_base64
from kconsole.model.state import State
from kconsole.model.text import line_at
from kconsole.states.sops import CIPHERTEXT, holds_ciphertext

_IN_BASE64 = ("data", "binaryData")
_ADVICE = (
    "kconsole decrypts a file that still has its 'sops:' block, and that is given as a PATH, "
    "or to --values, --set-file or --params."
)


def refuse_ciphertext(states: Iterable[State], inputs: Iterable[tuple[str, str]] = ()) -> None:
    """Raise InputError if a state would write SOPS ciphertext as a value.

    Deletes are exempt, and so are kinds made for ciphertext, such as SopsSecret. `inputs` are the
    names and texts of the files in which to look for the ciphertext's origin, for the message.
    """
    for state in states:
        if not state.present or holds_ciphertext(state.body):
            continue
        for path, ciphertext in _ciphertext_in(state.body):
            places = (_place_of(ciphertext, name, text) for name, text in inputs)
            origin = next((f", from {place}" for place in places if place), "")
            raise InputError(
                f"{state.source.at(*path)}{format_path(path)} is SOPS ciphertext{origin}. "
                + _ADVICE
            )


def refuse_ciphertext_in_text(text: str, name: str) -> None:
    """Raise InputError if a template's input has SOPS ciphertext. Encrypted comments are fine.

    The input is checked because a template may transform ciphertext beyond recognition.
    """
    for found in CIPHERTEXT.finditer(text):
        if found[1] != "comment":  # The group is the ciphertext's `type:`.
            place = _place_of(found[0], name, text)
            raise InputError(f"{place}: this value is SOPS ciphertext. {_ADVICE}")


def _place_of(ciphertext: str, name: str, text: str) -> str:
    """Return the FILE:LINE at which a text holds the ciphertext; empty if it does not."""
    return f"{name}:{line_at(text, text.index(ciphertext))}" if ciphertext in text else ""


def _ciphertext_in(body: Body) -> Iterator[tuple[FieldPath, str]]:
    """Yield each field that holds SOPS ciphertext, plain or in base64, with that ciphertext."""
    encoded = {key: body[key] for key in _IN_BASE64 if key in body}
    decoded = ((path, decode_base64(value)) for path, value in leaves(encoded))
    # One search of the whole is far cheaper than a walk over the fields.
    plain = leaves(body) if CIPHERTEXT.search(str(body)) else ()
    for path, value in (*plain, *decoded):
        if isinstance(value, str) and (found := CIPHERTEXT.search(value)):
            yield path, found[0]
