"""Reads the parameters of Jinja templates."""

from collections.abc import Sequence
from dataclasses import field
from pathlib import Path

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.model.value_class import value_class
from kconsole.states import sops
from kconsole.states.ciphertext import refuse_ciphertext_in_text
from kconsole.states.folders import empty_input_error, read_text
from kconsole.yamlio.reader import is_blank, load_document


@value_class()
class Params:
    values: Body = field(default_factory=dict, repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """The values that were encrypted."""


def read_params(files: Sequence[str | Body]) -> Params:
    """Merge parameters, from files or as they are; a later one wins."""
    merged = Params()
    for file in files:
        more = _read_file(file) if isinstance(file, str) else Params(file)
        merged = Params(merged.values | more.values, merged.secrets | more.secrets)
    return merged


def _read_file(file: str) -> Params:
    """Read one `--params` file, decrypting it if sops has encrypted it."""
    text, secrets = sops.decrypted_text(read_text(Path(file)), file)
    if is_blank(text):
        raise empty_input_error(file)
    refuse_ciphertext_in_text(text, file)
    values = load_document(text, file, keep_spelling=True) or {}
    if not isinstance(values, dict):
        raise InputError(f"{file}:1: parameters are a map of names to values")
    return Params(values, secrets)
