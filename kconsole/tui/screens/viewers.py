"""Shows one resource: its YAML, or its logs."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing
from typing import Protocol

from textual.widget import Widget

from kconsole.display.lines import TextStyle, line
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import HasLogs, Target
from kconsole.model.resource import LogSource, Resource
from kconsole.model.state import Address
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.details import follow_details
from kconsole.tui.widgets.pane import Pane
from kconsole.tui.widgets.text import LinkedView, yaml_lines
from kconsole.yamlio.writer import dump_yaml

MAX_LOG_LINES = 5000
_MAX_LOG_LINE_LENGTH = 4000


class TargetWithLogs(Target, HasLogs, Protocol):
    """What a target is known to be after `isinstance(target, HasLogs)`."""


class YamlScreen(TextPage):
    row_action_id = "yaml"
    BINDINGS = [key("reveal", "x", "reveal", "reveal", "Show secret values, or hide them")]

    def __init__(self, target: Target, resource: Resource) -> None:
        super().__init__("YAML", str(resource.address))
        self.target_labels = [target.label]
        self._resource = resource
        self._revealed = False

    @property
    def row_address(self) -> Address:
        return self._resource.address

    def on_mount(self) -> None:
        self._revealed = self.app.reveal
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "reveal" or bool(self._resource.secret_paths)

    def action_reveal(self) -> None:
        self._revealed = not self._revealed
        self.redraw()

    def redraw(self) -> None:
        body = self._resource.for_display(self._resource.with_status, reveal=self._revealed)
        self.view.show(yaml_lines(dump_yaml(body)))


class LogsScreen(TextPage):
    row_action_id = "logs"
    BINDINGS = [
        key("other_container", "o", "other_container", "other", "Choose another pod or container"),
        key(
            "previous_run",
            "p",
            "previous_run",
            "previous",
            "Show the log of the run before, or of this one",
        ),
    ]

    def __init__(
        self,
        target: TargetWithLogs,
        resource: Resource,
        *,
        with_details: bool = False,
        of_failed_run: bool = False,
    ) -> None:
        """With `of_failed_run`, it opens on the previous run if that is the one that crashed."""
        super().__init__("Logs", f"Logs of {resource.address}")
        self.target_labels = [target.label]
        self._target = target
        self._resource = resource
        self._details = LinkedView() if with_details else None
        self._source: LogSource | None = None
        self._previous = False
        self._of_failed_run = of_failed_run

    @property
    def row_address(self) -> Address:
        return self._resource.address

    def body(self) -> Iterable[Widget]:
        if self._details:
            yield Pane(str(self._resource.address)).around(self._details)
        yield from super().body()

    def on_mount(self) -> None:
        self.set_focus(self.view)
        self.spawn(self._stream_log, "logs")
        if details := self._details:
            self.spawn(
                lambda: follow_details(
                    self.app, self._target, self._resource, details.show_linked, brief=True
                )
            )

    def action_previous_run(self) -> None:
        """Switch between the log of the running container and that of its last termination."""
        self._previous = not self._previous
        self.spawn(self._stream_log, "logs")

    def action_other_container(self) -> None:
        async def choose() -> None:
            sources = await self._target.log_sources(self._resource)
            picked = await self.app.ask(
                ChoiceDialog("Logs of", [f"{s.pod.name}  {s.container}" for s in sources])
            )
            if picked is not None:
                self._source = sources[picked]
                self.spawn(self._stream_log, "logs")

        self.spawn(choose, block_keys=True)

    async def _stream_log(self) -> None:
        """Follow the chosen container's log, by default the first one's, and say how it ended."""
        self.view.show([])
        ending = ("The log has ended.", TextStyle.MUTED)
        try:
            sources = await self._target.log_sources(self._resource)
            if self._source is None and sources:
                self._source = sources[0]
                self._previous |= self._of_failed_run and self._source.last_run_failed
            if self._source is None:
                return self.view.show([line(("It has no pods.", TextStyle.MUTED))])
            container = f"  {self._source.container}"
            if self._previous:
                container += ", previous run"
            self.pane.show(
                line(
                    (f"Logs of {self._source.pod}", TextStyle.STRONG), (container, TextStyle.ACCENT)
                ),
                line((f"o: {len(sources) - 1} more" if len(sources) > 1 else "", TextStyle.MUTED)),
            )
            async with aclosing(
                self._target.logs(self._source, previous=self._previous)
            ) as batches:
                async for batch in batches:
                    lines = [line(text[:_MAX_LOG_LINE_LENGTH]) for text in batch[-MAX_LOG_LINES:]]
                    self.view.append(lines, MAX_LOG_LINES)
                    await asyncio.sleep(0.02)  # A flood must leave time for keys.
        except KconsoleError as error:
            ending = (f"No log: {error}", TextStyle.BAD)
        return self.view.append([line(ending)], MAX_LOG_LINES)
