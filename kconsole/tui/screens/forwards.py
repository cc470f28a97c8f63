"""Lists the open port forwards, and stops them."""

from kconsole.display.lines import TextStyle, line
from kconsole.model.health import Health
from kconsole.model.resource import Column, Importance, Row
from kconsole.tui.components.list_page import ListPage, row_key
from kconsole.tui.core.keys import key
from kconsole.workspace.forwards import HOST, Forward

_COLUMNS = (
    Column("TO", Importance.ESSENTIAL, main=True, keeps_end=True),
    Column("PORT", Importance.ESSENTIAL),
    Column("POD", keeps_end=True),
    Column("CONNECTIONS"),
    Column("CONTEXT", keeps_end=True),
)


class ForwardsScreen(ListPage):
    """The open port forwards."""

    crumb = "Forwards"
    BINDINGS = [
        key("stop_forward", "ctrl+d", "stop", "stop", "Stop this forward, or the marked ones"),
        key("copy_forward", "c", "copy", "copy", "Copy its address"),
    ]

    def __init__(self) -> None:
        super().__init__("Port forwards")
        self.table.name_title, self.table.has_age = "FROM", False

    def on_mount(self) -> None:
        how = (
            f"Press {self.app.key_label('forward', default='F')} on a pod, a workload or a Service."
        )
        self.empty_notice = line((f"No port is forwarded. {how}", TextStyle.MUTED))
        self.redraw()
        self.set_interval(0.5, self.redraw)

    def redraw(self) -> None:
        self.set_rows(_COLUMNS, [_row(each) for each in self.app.forwards.open])

    def action_copy(self) -> None:
        if row := self.table.current:
            self.app.copy_to_clipboard(row.address.name)
            self.app.show_toast(f"Copied {row.address.name}.")

    def action_stop(self) -> None:
        """Stop the marked forwards, or the one under the cursor."""
        chosen = {row.address for row in self.table.selected_rows}

        async def stop() -> None:
            forwards = self.app.forwards
            await forwards.stop(*(each for each in forwards.open if _row(each).address in chosen))
            self.redraw()
            self.app.update_headers()

        self.spawn(stop, block_keys=True)


def _row(forward: Forward) -> Row:
    """Build a port forward's row. Its health is unknown until a connection has been tried."""
    cells = (forward.address, forward.remote, forward.pod, forward.accepted, forward.target_label)
    health = Health.failed(forward.problem) if forward.problem else Health.ready()
    address = row_key(f"{HOST}:{forward.local}")
    # `accepted` counts connections, and only the first shows whether anything listens in the pod.
    is_tried = bool(forward.accepted or forward.problem)
    return Row(address, tuple(map(str, cells)), health, tells_health=is_tried)
