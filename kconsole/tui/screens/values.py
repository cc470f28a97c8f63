"""Shows a Secret's values decoded, and copies single ones."""

from collections.abc import Mapping

from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.errors import InputError
from kconsole.model.health import Health
from kconsole.model.resource import Column, Importance, Resource, Row
from kconsole.tui.components.list_page import PreviewListPage, row_key
from kconsole.tui.core.host import Host
from kconsole.tui.core.keys import key

_COLUMNS = (Column("VALUE", Importance.ESSENTIAL, main=True),)
_CELL_LENGTH = 200
_IN_BASE64 = " (base64)"


class ValuesScreen(PreviewListPage):
    """A Secret's keys with their decoded values."""

    crumb = "Values"
    BINDINGS = [
        key("copy_shown_value", "c", "copy", "copy value", "Copy the value under the cursor"),
        key("hide_values", "x", "leave", "hide", "Hide the values again"),
    ]

    def __init__(self, resource: Resource) -> None:
        """List a resource's keys and values, with its cluster and namespace in the header."""
        super().__init__(f"{resource.address}, decoded")
        self.target_labels, self.namespace_label = [resource.address.target], resource.address.scope
        self.table.name_title, self.table.has_age = "KEY", False
        self._values = values_of(resource)

    def on_mount(self) -> None:
        """Show a row for each key. A key has no health, so its Ready is flagged as meaningless."""
        rows = [
            Row(row_key(name), (text[:_CELL_LENGTH],), Health.ready(), tells_health=False)
            for name, text in self._values.items()
        ]
        self.set_rows(_COLUMNS, rows)

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        lines = [line(each) for each in self._values[row.address.name].splitlines()]
        return row.address.name, lines or [line(("(empty)", TextStyle.MUTED))]

    def action_copy(self) -> None:
        if row := self.table.current:
            copy_value(self.app, row.address.name, self._values)

    def action_leave(self) -> None:
        self.leave()


def values_of(resource: Resource) -> dict[str, str]:
    """Return a Secret's or ConfigMap's values by key, binary ones in base64; raise if none."""
    body = resource.decode(resource.body)
    # Only Secrets have the action "decode". Their text is now in stringData, and binary in data.
    fields = ("stringData", "data") if "decode" in resource.kind.actions else ("data", "binaryData")
    plain, encoded = (body.get(field) or {} for field in fields)
    values = {**plain, **{name + _IN_BASE64: text for name, text in encoded.items()}}
    if not values:
        raise InputError(f"{resource.address} holds no values.")
    return values


def copy_value(app: Host, name: str, values: Mapping[str, str]) -> None:
    app.copy_to_clipboard(values[name])
    app.show_toast(f"Copied the value of {name}, if the terminal lets programs set the clipboard.")
