"""Matches texts against what is typed at `/`: regular expressions, in RE2's syntax as in k9s.

RE2 takes time in proportion to the text, so no expression can hang the console.
"""

import re
from collections.abc import Callable

from kconsole.model.errors import InputError

_REGEX_OPERATOR = re.compile(r"[\\^$.|?*+()\[\]{}]")


class TextFilter:
    """Words that a text must match, or with a leading `!` must not. Letter case is ignored."""

    def __init__(self, typed: str) -> None:
        self.typed = typed
        self.problem = ""
        """Why it is invalid, in which case nothing matches."""
        words = [word for word in typed.split() if word != "!"]  # A lone `!` excludes nothing.
        self.is_empty = not words
        try:
            # Each term is whether a text must match (or, after `!`, must not), and the test.
            self._terms = [(w[0] != "!", _matcher(w.removeprefix("!"))) for w in words]
        except InputError as error:
            self._terms, self.problem = [(True, lambda _: False)], str(error)

    def matches(self, text: str) -> bool:
        """Tell whether a text matches every word of the filter, and none of those with `!`."""
        text = text.lower()
        for must_match, matcher in self._terms:  # noqa: SIM110 - all() would double the time of a filter
            if matcher(text) != must_match:
                return False
        return True

    def narrows(self, earlier: "TextFilter") -> bool:
        """Tell whether this filter is certain to match only texts that an earlier one matched."""
        # More typing narrows a plain filter, but a `!` or a regex operator may let more through.
        is_plain = "!" not in self.typed and not _REGEX_OPERATOR.search(self.typed)
        return is_plain and self.typed.startswith(earlier.typed)


def _matcher(word: str) -> Callable[[str], bool]:
    """Make the test for one word: a substring, or a regular expression if it has an operator."""
    if not _REGEX_OPERATOR.search(word):
        plain = word.lower()
        return lambda text: plain in text
    import re2  # Most filters are plain words, and the first rows need none.

    options = re2.Options()
    options.log_errors, options.case_sensitive, options.never_capture = False, False, True
    try:
        pattern = re2.compile(f"(?m){word}".encode(errors="replace"), options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace").partition(":")[0]
        raise InputError(f"'{word}' is no regular expression: {why}.") from error
    return lambda text: pattern.search(text.encode(errors="replace")) is not None
