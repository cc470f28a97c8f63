"""Lays out the list of suggestions, which the editor draws over its text."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from textual.geometry import Offset, Region, Size

from kconsole.display.lines import Line, TextStyle, line
from kconsole.language.completion import Suggestion
from kconsole.tui.widgets.render import fit_to_width

_MOST_ROWS = 8
_LEAST_ROWS = 3
_WIDEST_DETAIL = 30
_MARGINS = 4


@dataclass
class CompletionList:
    """The open list of suggestions, and which of them is selected."""

    suggestions: Sequence[Suggestion]
    index: int = 0
    user_has_picked: bool = False
    """Whether the user has picked a row, after which Enter accepts it as Tab does."""

    def __post_init__(self) -> None:
        """Measure the widths that the labels and the whole list need."""
        self._label_width = max(cell_len(each.label) for each in self.suggestions)
        details = max(cell_len(each.detail) for each in self.suggestions)
        self._width = self._label_width + min(details, _WIDEST_DETAIL) + _MARGINS
        self._first_visible = 0

    @property
    def selected(self) -> Suggestion:
        return self.suggestions[self.index]

    def move(self, step: int) -> None:
        """Select the next suggestion, or with -1 the previous one, going round at the ends."""
        # Once the user has picked, Enter accepts the suggestion and does not start a new line.
        self.index, self.user_has_picked = (self.index + step) % len(self.suggestions), True

    def region(self, word: Offset, view: Size) -> Region:
        """Place the list under the word being typed, or above it if there is too little room.

        It also scrolls the list, so that the selected suggestion is in view.
        """
        wanted, below = min(len(self.suggestions), _MOST_ROWS), view.height - word.y - 1
        # Below will do if it holds the whole list, a useful few rows, or as many as above would.
        is_below = below >= min(wanted, word.y, _LEAST_ROWS)
        height, width = min(wanted, below if is_below else word.y), min(self._width, view.width)
        self._first_visible = max(min(self._first_visible, self.index), self.index - height + 1)
        # Each row starts with a space, so one column to the left puts the labels under the word.
        x = max(0, min(word.x - 1, view.width - width))
        return Region(x, word.y + 1 if is_below else word.y - height, width, height)

    def index_at(self, y: int) -> int:
        """Return the index of the suggestion that is drawn on a row of the list."""
        return min(self._first_visible + y, len(self.suggestions) - 1)

    def row(self, index: int, width: int) -> Line:
        """Render one suggestion in this width: its label, and its detail beside that."""
        each, is_selected = self.suggestions[index], index == self.index
        label_width = min(self._label_width, width - 2)
        # `line` escapes control characters.
        (label, _), (detail, _) = line(each.label, each.detail)
        return (
            (
                f" {fit_to_width(label, label_width)} ",
                TextStyle.STRONG if is_selected else TextStyle.PLAIN,
            ),
            (fit_to_width(f" {detail}", width - label_width - 2), TextStyle.MUTED),
        )
