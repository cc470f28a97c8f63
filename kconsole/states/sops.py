"""Decrypts a file with the user's sops, in memory, and tells which values were encrypted."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import field
from typing import Any
from urllib.parse import quote_plus

from kconsole.model.body import dig, leaves
from kconsole.model.errors import InputError
from kconsole.model.masking import MIN_SECRET_LENGTH
from kconsole.model.value_class import value_class
from kconsole.states.programs import output_of, renaming_in_errors, unnamed_file
from kconsole.yamlio.reader import decode_text, load_documents

CIPHERTEXT = re.compile(r"ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:(\w+)\]")
_MARKERS_OF_LINE_FORMATS = {
    "dotenv": re.compile(r"^sops_mac=ENC\[", re.MULTILINE),
    "ini": re.compile(r"^\[sops\]\s*$", re.MULTILINE),
}
_ASSIGNMENT = re.compile(r"^([^#;=\n]+?) *= *(.*)$", re.MULTILINE)


@value_class()
class Decrypted:
    data: bytes = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    """The values that were encrypted, as text."""


def is_encrypted(text: str, name: str) -> bool:
    """Tell whether a text is a file that sops has written."""
    return bool(_format_of(text, name))


def is_encrypted_whole(text: str, name: str) -> bool:
    """Tell whether sops encrypted a file as one value, as it does with an unknown format."""
    return _format_of(text, name) == "binary"


def needs_decrypting(text: str, name: str) -> bool:
    """Tell whether a text is encrypted, and is no resource that the cluster decrypts."""
    return is_encrypted(text, name) and not any(map(holds_ciphertext, _documents(text, name)))


def holds_ciphertext(document: Any) -> bool:
    """Tell whether a resource is made to hold ciphertext, as several operators' SopsSecret is."""
    kind = dig(document, "kind")
    # A kind that is itself encrypted could hold the letters "sops" by chance.
    return isinstance(kind, str) and "sops" in kind.lower() and not CIPHERTEXT.match(kind)


def decrypt(text: str, name: str) -> Decrypted | None:
    """Decrypt a file's text with sops; None if it needs none. Raise InputError if sops fails."""
    if not needs_decrypting(text, name):
        return None
    sops = shutil.which("sops")
    if sops is None:
        raise InputError(f"{name}: it is encrypted with SOPS, and sops is not on the PATH.")
    form = _format_of(text, name)
    with (
        unnamed_file(text.encode()) as descriptor,
        renaming_in_errors({f"/dev/fd/{descriptor}": name}),
    ):
        command = [sops, "--decrypt", f"--input-type={form}", f"--output-type={form}"]
        environment = {**os.environ, "SOPS_DISABLE_VERSION_CHECK": "1"}
        data = output_of([*command, f"/dev/fd/{descriptor}"], name, environment, [descriptor])
    values = _encrypted_values(text, data.decode(errors="replace"), form, name)
    return Decrypted(data, _as_secrets(values))


def decrypted_text(text: str, name: str) -> tuple[str, frozenset[str]]:
    """Return a text, decrypted if it needs that, and the values that were encrypted."""
    found = decrypt(text, name)
    return (decode_text(found.data, name), found.secrets) if found else (text, frozenset())


def _format_of(text: str, name: str) -> str:
    """Return sops's name for an encrypted file's format; empty for any other file.

    sops stores a file of unknown format as "binary": JSON with the whole of it under `data`.
    """
    if not CIPHERTEXT.search(text):
        return ""
    encrypted = [each for each in _documents(text, name) if dig(each, "sops", "mac")]
    if not encrypted:
        markers = _MARKERS_OF_LINE_FORMATS.items()  # Those formats are dotenv and ini.
        return next((form for form, marker in markers if marker.search(text)), "")
    if not text.lstrip().startswith("{"):
        return "yaml"
    is_one_value = encrypted[0].keys() == {"data", "sops"} and isinstance(encrypted[0]["data"], str)
    return "binary" if is_one_value and not name.lower().endswith(".json") else "json"


def _documents(text: str, name: str) -> list[Any]:
    """Parse YAML or JSON; return no documents if the text is neither."""
    with suppress(InputError):
        return load_documents(text, name, last_key_wins=True)
    return []


def _encrypted_values(stored: str, plain: str, form: str, name: str) -> Iterator[Any]:
    """Yield the values that sops has decrypted, by comparing the stored text with the plain one.

    `form` is sops's name for the file's format: binary, dotenv, ini, yaml or json.
    """
    if form == "binary":  # All of it was encrypted: the text, and any YAML or JSON values in it.
        yield plain
        yield from (value for _, value in leaves(_documents(plain, name)))
    elif form in _MARKERS_OF_LINE_FORMATS:
        unencrypted = set(_ASSIGNMENT.findall(stored))
        yield from (v for key, v in _ASSIGNMENT.findall(plain) if (key, v) not in unencrypted)
    else:
        yield from _in_place_of_ciphertext(_documents(stored, name), load_documents(plain, name))


def _in_place_of_ciphertext(stored: Any, plain: Any) -> Iterator[Any]:
    """Yield each scalar of a decrypted document that the stored one does not show."""
    if isinstance(plain, dict):
        for key, value in plain.items():
            yield from _in_place_of_ciphertext(dig(stored, key), value)
    elif isinstance(plain, list):
        # In a list, sops stores an encrypted comment as an item.
        items = [each for each in stored or () if not str(each).endswith(",type:comment]")]
        for number, value in enumerate(plain):
            yield from _in_place_of_ciphertext(dig(items, number), value)
    elif plain != stored:
        yield plain


def _as_secrets(values: Iterable[Any]) -> frozenset[str]:
    """Return the texts to mask for decrypted values: each whole, and its lines, URL-escaped too."""
    texts = {str(value) for value in values if value not in (None, "")}
    lines = {line.strip() for text in texts for line in text.splitlines()}
    long_lines = {line for line in lines if len(line) >= MIN_SECRET_LENGTH}
    return frozenset({*texts, *long_lines, *map(quote_plus, long_lines)})
