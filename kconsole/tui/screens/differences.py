"""Shows the fields in which objects of one name differ across clusters, and plans to copy some."""

import json
from collections.abc import Sequence
from functools import partial

from kconsole.display.cells import cut_start
from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.body import MISSING, Body, FieldPath, children, dig, format_path, format_paths
from kconsole.model.diff import ORDER
from kconsole.model.health import Health
from kconsole.model.masking import mask_secrets
from kconsole.model.resource import Column, Importance, Kind, LitCell, Row
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.tui.components.list_page import PreviewListPage, row_key
from kconsole.tui.core.keys import key
from kconsole.workspace import namesakes
from kconsole.workspace.namesakes import Namesake

_CELL_LENGTH = 200


class DifferencesScreen(PreviewListPage):
    """The fields in which some objects differ. The first is the source to copy fields from.

    Each is a `Namesake`: a resource, and its body without the values allocated to it in its place.
    """

    crumb = "Differences"
    BINDINGS = [
        key(
            "bring_over",
            "p",
            "bring_over",
            "bring over",
            "Plan to give the others this field, or the marked ones, as the first has them",
        ),
        key("mark", "space", "mark", "mark", "Mark the row, or unmark it"),
        key("next_source", "s", "next_source", "swap", "Make the next one the first"),
        key("read_again", "ctrl+r", "read_again", "refresh", "Read them again", show=False),
    ]

    def __init__(self, kind: Kind, addresses: Sequence[Address]) -> None:
        """Compare the objects at these addresses. The first is the source to copy fields from."""
        super().__init__(str(addresses[0]))
        self.target_labels = list(dict.fromkeys(each.target for each in addresses))
        self.table.name_title, self.table.has_age = "FIELD", False
        self.table.cut_name = cut_start  # A long field path keeps its end.
        self._kind = kind
        self._addresses = list(addresses)
        self._compared: list[Namesake] = []  # The objects as last read, the source first.
        self._read_errors: list[str] = []
        self._paths: dict[Address, FieldPath] = {}  # Each row's field, by the row's key.

    def on_screen_resume(self) -> None:
        self.action_read_again()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Turn off the keys that copy a field or change the source, while no row is listed."""
        return action not in ("bring_over", "next_source") or self.table.current is not None

    def action_read_again(self) -> None:
        """Read the objects in the background, in place of any earlier read; keys wait for it."""
        self.spawn(self._load, cancel_earlier="namesakes", block_keys=True)

    def action_next_source(self) -> None:
        """Make the next of the compared objects the source."""
        self._compared = [*self._compared[1:], self._compared[0]]
        # Rotate the addresses too, so that this object is still the source after the next read.
        first = self._addresses.index(self._compared[0].resource.address)
        self._addresses = [*self._addresses[first:], *self._addresses[:first]]
        self.redraw()

    def action_bring_over(self) -> None:
        """Plan to copy the selected fields from the source to the other objects."""
        source, *others = self._compared
        paths = [self._paths[row.address] for row in self.table.selected_rows]
        title = f"bring {format_paths(paths)} of {self.subject} from {self._label(source)}"
        states = namesakes.promotions(source, others, paths)
        self.open_plan(partial(self.app.workspace.plan, states, title))

    def footnote(self) -> Line:
        return line((" ".join(self._read_errors), TextStyle.BAD))

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        """Show for each other object the diff that copying this row's field would make."""
        path, (source, *others) = self._paths[row.address], self._compared
        lines: list[Line] = []
        for other in (each for each in others if self._differs(each, path)):
            sides = f"- on {self._label(other)}   + on {self._label(source)}"
            before = self._masked_body(other)
            source_body = self._masked_body(source, beside=other)
            after = namesakes.with_fields_from(source_body, before, [path])
            diff = body_diff_lines(before, after, fold=False)
            lines += [line((sides, TextStyle.MUTED)), *diff]
        return format_path(path), lines

    def redraw(self) -> None:
        """List the differing fields, with a column of values for each object."""
        labels = list(map(self._label, self._compared))
        if len(self._compared) < 2:
            self.empty_notice = line((" ".join(self._read_errors), TextStyle.BAD))
            return self.set_rows(columns=(), rows=())
        same = f"It is the same on {join_truncated(labels)}, but for what each allocates."
        self.empty_notice = line((same, TextStyle.MUTED))
        source, *others = self._compared
        paths = namesakes.differing_fields(source.body, [each.body for each in others])
        self._paths = {_field_row_key(path): path for path in paths}
        titles = [f"from {labels[0]}", *(f"to {label}" for label in labels[1:])]
        # Every column is among the first to get room, and a long text is cut at its start.
        columns = [Column(title, Importance.ESSENTIAL, keeps_end=True) for title in titles]
        masked = [self._masked_body(side) for side in self._compared]

        def cells(path: FieldPath) -> tuple[str, ...]:
            """Return each object's value of a field, highlighted if unlike the source's."""
            texts = zip(self._compared, (_cell(body, path) for body in masked), strict=True)
            return tuple(LitCell(t) if self._differs(side, path) else t for side, t in texts)

        # Every row needs a health. A field has none, so it gets the neutral one.
        rows = [Row(key, cells(path), Health.not_waited()) for key, path in self._paths.items()]
        return self.set_rows(columns, rows)

    def _differs(self, other: Namesake, path: FieldPath) -> bool:
        """Tell whether an object differs at a path from the source, the first compared object."""
        after_copying = namesakes.with_fields_from(self._compared[0].body, other.body, [path])
        return after_copying is not other.body  # With nothing to copy, the same body comes back.

    def _label(self, side: Namesake) -> str:
        """Name one of the compared objects by whichever of context, namespace and name differ."""
        fields = ("target", "scope", "name")
        differing = (f for f in fields if len({getattr(a, f) for a in self._addresses}) > 1)
        return "/".join(getattr(side.resource.address, field) for field in differing)

    def _masked_body(self, side: Namesake, beside: Namesake | None = None) -> Body:
        """Return an object's body, masked wherever any of the compared objects has a secret.

        A masked value is marked as changed if it differs from that of `beside`.
        """
        if self.app.shows_secrets:
            return side.body
        paths = tuple(path for each in self._compared for path in each.resource.secret_paths)
        return mask_secrets(side.body, paths, beside.body if beside else None) or {}

    async def _load(self) -> None:
        """Read the compared objects afresh, noting those that cannot be read, and redraw."""
        targets = self.app.workspace.targets
        self._compared, self._read_errors = await namesakes.read_namesakes(
            targets, self._kind, self._addresses
        )
        self.redraw()


def _field_row_key(path: FieldPath) -> Address:
    """Key a field's row by its whole path, and name it without the pod template's prefix."""
    return row_key(format_path(path).removeprefix("spec.template.spec."), repr(path))


def _cell(body: Body, path: FieldPath) -> str:
    """Write a field's value for a table cell.

    A path that ends in `ORDER` stands for the order of a list, and gives the names of its items.
    """
    if path[-1] == ORDER:
        return ", ".join(str(step) for step, _ in children(dig(body, *path[:-1])))
    value = dig(body, *path, default=MISSING)
    if value is MISSING:
        return "(none)"
    return (value if isinstance(value, str) and value else json.dumps(value))[:_CELL_LENGTH]
