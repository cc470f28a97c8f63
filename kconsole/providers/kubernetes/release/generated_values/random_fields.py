"""Finds the fields of an object that differ between two renders, and reads and writes them."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from kconsole.model.body import Body, FieldPath, dig, put
from kconsole.model.masking import decode_base64
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership.managed_fields import with_item_keys
from kconsole.providers.kubernetes.release.generated_values import random_text
from kconsole.providers.kubernetes.release.generated_values.random_text import PEM, RandomText

NAME = ("metadata", "name")


class _Form(Enum):
    """How a field holds its text."""

    PLAIN = auto()
    BASE64 = auto()
    JSON = auto()
    """It is no text, and is kept or renewed whole."""


@value_class()
class RandomField:
    """A field of a chart's object whose value differs between two renders."""

    path: FieldPath
    """With list indexes."""
    keyed_path: FieldPath
    """With the keys of list items, by which to find it in another form of the object."""
    form: _Form
    text: RandomText

    def parts_in(self, old: Body) -> list[str | None] | None:
        """Find what an earlier form of the object has in place of each random part of this field.

        Return None if it lacks the field, and None for a part that cannot be found. A Secret's
        value may be under `stringData` or `data`.
        """
        is_secret = GroupKind.of(old) == gvk.SECRET and self.path[0] in ("data", "stringData")
        if is_secret and self.form is not _Form.JSON:  # JSON stands for a value that is no text.
            plain, encoded = (dig(old, name, *self.path[1:]) for name in ("stringData", "data"))
            text = _decoded(encoded) if plain is None else str(plain)
        else:
            # `keyed_path` finds list items by name, since their positions may have changed.
            text = _as_text(dig(old, *self.keyed_path), self.form)
        return None if text is None else self.text.parts_in(text)

    def written_to(self, body: Body, parts: Sequence[str]) -> Body:
        """Return an object with this field's text rebuilt, with `parts` for its random parts."""
        text = self.text.filled(parts)
        if self.form is _Form.BASE64:
            text = base64.b64encode(text.encode(errors="surrogateescape")).decode()
        # A value that is no text, such as a number or a map, has been held as its JSON.
        return dict(put(body, self.path, json.loads(text) if self.form is _Form.JSON else text))


def random_fields(first: Body, second: Body) -> Iterator[RandomField]:
    """Yield each field in which two renders of one object differ, split into its random parts.

    A value that is no text (`_Form.JSON`) is one random part, with no `fixed` text on either side.
    Each field gets two paths: one with list indexes, and one with the items' keys, as name=web.
    """
    for path, values in _differences(first, second, path=()):
        form = _form_of(first, path, values)
        one, other = (_as_text(value, form) or "" for value in values)
        text = (
            RandomText(fixed=["", ""], parts=[one])
            if form is _Form.JSON
            else random_text.compare(one, other)
        )
        yield RandomField(path, with_item_keys(first, path), form, text)


def _differences(first: Any, second: Any, path: FieldPath) -> Iterator[tuple[FieldPath, list[Any]]]:
    """Yield each path at which two trees differ, with both values.

    Lists are compared by position, since an item's own name may be random.
    """
    if first == second:
        return
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        for key, value in first.items():
            yield from _differences(value, second[key], (*path, key))
    elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        for number, item in enumerate(first):
            yield from _differences(item, second[number], (*path, number))
    else:
        yield path, [first, second]


def _form_of(body: Body, path: FieldPath, values: list[Any]) -> _Form:
    """Tell from a field's two rendered values whether it holds plain text, base64, or no text.

    Base64 is recognised in a Secret's `data`, and elsewhere only if it decodes to PEM.
    """
    if not all(isinstance(value, str) for value in values):
        return _Form.JSON
    decoded = [decode_base64(value) for value in values]
    if GroupKind.of(body) == gvk.SECRET and path[0] == "data":
        return _Form.JSON if None in decoded else _Form.BASE64
    return _Form.BASE64 if all(PEM.search(text or "") for text in decoded) else _Form.PLAIN


def _as_text(value: Any, form: _Form) -> str | None:
    """Return a value as text: dumped as JSON, decoded or as it is; None for bad base64."""
    if value is None:  # The field is missing.
        return None
    if form is _Form.JSON:
        return json.dumps(value)
    return _decoded(value) if form is _Form.BASE64 else str(value)


def _decoded(encoded: Any) -> str | None:
    """Decode base64 so that it can be encoded again, even if it is no text."""
    with suppress(ValueError, TypeError):
        return base64.b64decode(encoded).decode(errors="surrogateescape")
    return None
