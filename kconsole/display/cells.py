"""Reads what a table's cell means, to sort by it and to cut it where it says least."""

import re
from collections.abc import Collection
from functools import lru_cache

from rich.cells import cell_len, chop_cells

from kconsole.model.quantity import parse_quantity
from kconsole.model.text import parse_age

_DIGITS = re.compile(r"\d{1,12}")
_RATIO = re.compile(r"(\d{1,12})/(\d{1,12})")
_REGISTRY = re.compile(r"(?<![^,])(?:[^/,]*[.:][^/,]*|localhost)/")
_REPOSITORY_PATH = re.compile(r"[^,]*/")
_LONG_DIGEST = re.compile(r"@sha256:([0-9a-f]{7})[0-9a-f]*")
_SEPARATORS = (re.compile(r"([:/@_])"), re.compile(r"([:/@_.-])"))
"""Of a name's fields, and then of its words."""

SortValue = tuple[int, float, float, str]


@lru_cache(maxsize=4096)
def sort_value(cell: str) -> SortValue:
    """Make a cell's sort key: amounts by size, then texts in natural order, then empty cells.

    The key is the group (0, 1 or 2, in that order), the amount, a ratio's total, and the text.
    """
    first = cell.partition(" ")[0].removesuffix("%")  # As in "4 (2m ago)".
    if ratio := _RATIO.fullmatch(first):
        part, whole = map(int, ratio.groups())
        return 0, part / whole if whole else 1, whole, ""
    if (quantity := parse_quantity(first)) is not None:
        return 0, float(quantity), 0, ""
    if (seconds := parse_age(first)) is not None:
        # The age "5m" parses above as the quantity 0.005. To sort with it, a minute counts 0.001.
        return 0, seconds / 60 / 1000, 0, ""
    return 1 if cell else 2, 0, 0, _DIGITS.sub(lambda digits: digits[0].zfill(12), cell.lower())


def is_amount(cell: str) -> bool:
    """Tell whether a cell is one number, ratio, quantity or duration, and so aligns right."""
    return " " not in cell and sort_value(cell)[0] == 0  # Amounts sort in group 0.


def cut_end(text: str, width: int) -> str:
    """Cut a text to so many cells, with an ellipsis at its end."""
    if cell_len(text) <= width:
        return text
    return (chop_cells(text, width - 1)[0] if width > 2 else "") + "…"


def cut_start(text: str, width: int) -> str:
    """Cut a text to so many cells, with an ellipsis at its start."""
    return cut_end(text[::-1], width)[::-1]


def cut_middle(text: str, width: int) -> str:
    """Cut a name in the middle, since its end often tells it from others, as a pod's does.

    Under 8 cells there is no room for two useful halves, so only the start is kept.
    """
    if cell_len(text) <= width or width < 8:
        return cut_end(text, width)
    end = cut_start(text, width // 2 + 1)[1:]  # Drop its ellipsis: the start brings one.
    return cut_end(text, width - cell_len(end)) + end


def without_registry(images: str) -> str:
    """Drop the hosts from a list of images, and shorten their digests as git does a commit's."""
    return _LONG_DIGEST.sub(r"@\1", _REGISTRY.sub("", images))


def bare_images(images: str) -> str:
    """Reduce each image of a comma-separated list to its last path segment and its tag."""
    return _REPOSITORY_PATH.sub("", without_registry(images))


def cut_images(images: str, width: int) -> str:
    """Shorten a list of images until it fits. The first one's tag is the last thing to go."""
    for form in (images, without_registry(images), bare_images(images)):
        if cell_len(form) <= width:
            return form
    first, *others = bare_images(images).split(",")
    return cut_start(f"{first} +{len(others)}" if others else first, width)


def cut_apart(name: str, width: int, others: Collection[str]) -> str:
    """Shorten a name to a width, but keep the words that tell it from some other names.

    Words are replaced by an ellipsis from the left, unless those that remain would all be in
    another name too.
    """
    shown = name
    # First drop whole fields, as between slashes, and then single words.
    for separator in _SEPARATORS:
        if cell_len(shown) <= width:
            break
        pieces = separator.split(name)  # It keeps the separators, at the odd positions.
        other_word_sets = [set(separator.split(other)[::2]) for other in others if other != name]
        # A name that has all of this one's words cannot be told from it in any case.
        other_word_sets = [words for words in other_word_sets if not words.issuperset(pieces[::2])]
        for position in range(0, len(pieces) - 1, 2):  # Each word but the last.
            remaining_words = {*pieces[:position:2], *pieces[position + 2 :: 2]} - {"…"}
            would_be_ambiguous = any(remaining_words <= words for words in other_word_sets)
            if cell_len(shown) > width and not would_be_ambiguous:
                pieces[position] = "…"
                # Merge neighbouring ellipses, and the separators around them, into one.
                shown = re.sub(r"\W?(?:…[\W_]?)+", "…", "".join(pieces))
    return cut_middle(shown, width)
