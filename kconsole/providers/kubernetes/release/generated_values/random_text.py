"""Tells the random parts of a text from the fixed ones, by comparing two renders of it."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from kconsole.model.value_class import value_class

PEM = re.compile(r"-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----")
BCRYPT = re.compile(r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}")
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z| ?[+-][\d:]{4,5}(?: [A-Z]+)?)?(?: m=[+-][\d.]+)?"
)
_MAX_CONTEXT_WORDS = 6
_PLAIN = re.compile(r"[\w+/=-]+")
_SHAPES = (PEM, BCRYPT, _TIME, _PLAIN, re.compile(r"\S+"), re.compile(r"[^\n]+"))
"""What a random part may look like, the narrowest first."""
_WORD = r"[A-Za-z0-9]+(?:={1,2}(?![A-Za-z0-9]))?"
_TOKEN = re.compile("|".join((PEM.pattern, BCRYPT.pattern, _TIME.pattern, _WORD, ".")), re.DOTALL)
_SHORT_CHANCE_MATCH = re.compile(r"[^\s\w]*\w{0,2}[^\s\w]*")
"""What two random texts may have in common."""


@value_class()
class RandomText:
    """A text split into fixed and random parts, such as a URL with a generated password in it."""

    fixed: Sequence[str]
    """What comes before, between and after the random parts."""
    parts: Sequence[str]

    @property
    def is_all_random(self) -> bool:
        """Tell whether the whole text, bar white space around it, is one random part."""
        return len(self.parts) == 1 and not "".join(self.fixed).strip()

    def filled(self, parts: Sequence[str]) -> str:
        """Build the text with these values in place of its random parts."""
        # `fixed` is the text before, between and after the parts, and so has one item more.
        return "".join(a + b for a, b in zip(self.fixed, (*parts, ""), strict=True))

    def parts_in(self, old: str) -> list[str | None]:
        """Find what an earlier text has in place of each random part; None for one not found."""
        if self.is_all_random:
            # Any fixed text is only white space around the part, so strip that from the old too.
            return [old.strip() if any(self.fixed) else old]
        shapes = [f"({_shape_of(part)})" for part in self.parts]
        escaped = RandomText([re.escape(each) for each in self.fixed], self.parts)
        if found := re.fullmatch(escaped.filled(shapes), old):
            return list(found.groups())
        # The fixed text has changed too, so go by what stands just before and after each part.
        new = self.filled(self.parts)
        return [
            self._part_by_context(number, shape, new, old) for number, shape in enumerate(shapes)
        ]

    def _part_by_context(self, number: int, shape: str, new: str, old: str) -> str | None:
        """Find in the `old` text what stands where the `new` one has its random part `number`.

        It goes by the fixed words just before that part; `shape` is the pattern of the part itself.
        Return None if the two texts do not have that context equally often.
        """
        before, after = self.fixed[number], self.fixed[number + 1]
        starts = [word.start() for word in re.finditer(r"\w+", before)][-_MAX_CONTEXT_WORDS:]
        # A lead is the fixed text from one of its last words on. The longest is tried first.
        leads = [re.escape(before[start:]) for start in starts] or [re.escape(before)]
        next_char = re.escape(after[:1]) or r"\Z"
        for lead in leads:  # An empty lead means that the part starts the text.
            pattern = re.compile(
                rf"(?<!\w){lead}{shape}(?={next_char})" if lead else rf"\A{shape}(?={next_char})"
            )
            found_in_new, found_in_old = pattern.findall(new), pattern.findall(old)
            if self.parts[number] in found_in_new and len(found_in_new) == len(found_in_old):
                return str(found_in_old[found_in_new.index(self.parts[number])])
        return None


def compare(first: str, second: str) -> RandomText:
    """Split the first of two renders of a text into the stretches they share and the random ones.

    If they share no word, the whole text is one random part. A few shared characters between two
    random stretches are taken for chance, and join them.
    """
    stretches = list(_stretches(_TOKEN.findall(first), _TOKEN.findall(second)))
    if not any(re.search(r"\w", text) for text, is_random in stretches if not is_random):
        core = first.strip()
        start = first.index(core)
        return RandomText([first[:start], first[start + len(core) :]], [core])
    # `fixed` gets the text before, between and after the random `parts`.
    fixed, parts = [""], list[str]()
    for number, (text, is_random) in enumerate(stretches):
        is_between_others = 0 < number < len(stretches) - 1
        matches_by_chance = is_between_others and _SHORT_CHANCE_MATCH.fullmatch(text)
        if not (is_random or matches_by_chance):
            fixed[-1] = text
        elif parts and not fixed[-1]:  # Nothing fixed follows the last part, so it goes on.
            parts[-1] += text
        else:
            parts.append(text)
            fixed.append("")
    return RandomText(fixed, parts)


def _stretches(first: list[str], second: list[str]) -> Iterator[tuple[str, bool]]:
    """Join the first list's tokens into stretches, each with whether the second differs there."""
    if len(first) == len(second):  # The tokens line up, so no diff is needed.
        pairs = zip(first, second, strict=True)
        for differs, run in groupby(pairs, key=lambda pair: pair[0] != pair[1]):
            yield "".join(token for token, _ in run), differs
        return
    for how, start, end, _, _ in SequenceMatcher(None, first, second).get_opcodes():
        yield "".join(first[start:end]), how != "equal"


def _shape_of(part: str) -> str:
    """Return the narrowest known pattern that a random part matches, such as a PEM block's."""
    return next((shape.pattern for shape in _SHAPES if shape.fullmatch(part)), r"[\s\S]+?")
