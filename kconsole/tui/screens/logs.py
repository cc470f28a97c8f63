"""Shows the logs of a pod, or of all the pods behind some resources, merged in time order."""

from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from textual.widget import Widget

from kconsole.display.lines import LOADING, TextStyle, line, text_of
from kconsole.display.logs import log_line
from kconsole.model.cluster import ClusterTarget
from kconsole.model.errors import KconsoleError
from kconsole.model.logs import MAX_FOLLOWED, TAIL_LINES, LogBatch, LogOptions
from kconsole.model.resource import Resource
from kconsole.model.state import Address
from kconsole.model.text import pluralize
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.components.page import TextPage
from kconsole.tui.components.saving import ask_and_save
from kconsole.tui.core.keys import key
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.screens.details import follow_details
from kconsole.tui.widgets.log_buffer import LogBuffer
from kconsole.tui.widgets.log_view import LogView
from kconsole.tui.widgets.pane import Pane
from kconsole.tui.widgets.text import LinkedView
from kconsole.tui.widgets.text_filter import TextFilter
from kconsole.workspace.exporting import save_text
from kconsole.workspace.locating import read_at

_TIME_RANGES = {
    "tail": (0, f"the last {TAIL_LINES} lines"),
    "head": (0, f"the first {TAIL_LINES} lines"),
    "1m": (60, "the last minute"),
    "5m": (300, "the last 5 minutes"),
    "15m": (900, "the last 15 minutes"),
    "30m": (1800, "the last 30 minutes"),
    "1h": (3600, "the last hour"),
}
"""How far back to read, on the keys 0 to 6 as in k9s: each with its seconds, and in words."""


class LogsScreen(TextPage):
    """The merged, live logs of one pod, or of the pods behind some resources."""

    opened_by_action = "logs"
    BINDINGS = [
        key("filter_log", "f", "filter", "filter", "Show only lines that match (!word excludes)"),
        key("previous_run", "p", "previous_run", "previous", "Show the run before, or this one"),
        key("other_container", "o", "other_container", "other", "Choose a pod or a container"),
        key("log_times", "t", "times", "times", "Show each line's time, or hide it"),
        key("wrap", "w", "wrap", "wrap", "Wrap long lines, or cut them"),
        key("log_json", "J", "json", "JSON", "Show JSON lines as they are, or as their fields"),
        key("save_log", "ctrl+s", "save", "save", "Save the lines that are shown"),
        *(
            key(f"log_{name}", str(n), f"span({name!r})", name, f"Show {words}", show=False)
            for n, (name, (_, words)) in enumerate(_TIME_RANGES.items())
        ),
        key("scroll_left", "left", "slide(-1)", "left", "Scroll cut lines left", show=False),
        key("scroll_right", "right", "slide(1)", "right", "Scroll cut lines right", show=False),
    ]

    def __init__(
        self,
        target: ClusterTarget,
        resources: Sequence[Resource],
        *,
        with_details: bool = False,
        of_failed_run: bool = False,
        start: LogOptions = LogOptions(),
    ) -> None:
        """Set up the page, whose first read of the log uses the options in `start`.

        `with_details` adds a pane with the first resource's details. With `of_failed_run`, a pod
        whose container has just crashed opens on the log of the run that crashed.
        """
        self._log = LogView(on_scroll=self._show_status)
        super().__init__("Logs", "Logs", view=self._log)
        self.target_labels = [target.label]
        self.namespace_label = ",".join(dict.fromkeys(each.address.scope for each in resources))
        self._target = target
        self._initial_resources = self._resources = resources
        self._details = LinkedView() if with_details else None
        self._opens_on_crashed_run = of_failed_run
        self._options, self._time_range = start, "tail"
        self._buffer = LogBuffer(TextFilter(typed=""))
        self._last_batch = LogBatch(lines=(), sources=0, left_out=0)
        self._received_at_scroll_back = 0  # How many lines had come when the user scrolled up.
        self._containers_seen: set[str] = set()

    @property
    def selected_address(self) -> Address | None:
        """Return the resource whose logs are shown; None if there are several."""
        return self._resources[0].address if len(self._resources) == 1 else None

    @property
    def _is_one_pod(self) -> bool:
        return len(self._resources) == 1 and self._resources[0].kind.is_pod

    def body(self) -> Iterable[Widget]:
        if self._details:
            yield Pane(str(self._initial_resources[0].address)).around(self._details)
        yield from super().body()

    def on_mount(self) -> None:
        """Start the log's stream and, if the page has that pane, the resource's details."""
        self.set_focus(self.view)
        self.spawn(self._start_first_stream, cancel_earlier="logs")
        if details := self._details:
            show = details.show_linked
            self.spawn(
                lambda: follow_details(
                    self.app, self._target, self._initial_resources[0], show, brief=True
                )
            )

    def action_back(self) -> None:
        """Clear the filter or, if there is none, leave the page."""
        if self._buffer.text_filter.typed:
            self._filter(text="")
        else:
            super().action_back()

    def action_filter(self) -> None:
        typed, hint = self._buffer.text_filter.typed, "words, a regex, or !word"
        self.prompt.ask(
            PromptRequest(
                "filter ", on_submit=self._filter, value=typed, hint=hint, on_change=self._filter
            )
        )

    def action_previous_run(self) -> None:
        """Switch between the container's current log and that of its previous run."""
        self._restart(replace(self._options, previous=not self._options.previous))

    def action_span(self, name: str) -> None:
        """Read the log again over another span, such as "tail", "head" or "5m"."""
        self._time_range = name
        seconds, _ = _TIME_RANGES[name]
        self._restart(replace(self._options, since_seconds=seconds, from_start=name == "head"))

    def action_times(self) -> None:
        self._reformat(times=not self._log.format.times)

    def action_json(self) -> None:
        self._reformat(parses_json=not self._log.format.parses_json)

    def action_wrap(self) -> None:
        """Switch line wrapping on or off, and lay the log out again."""
        self._log.wraps = not self._log.wraps
        self._log.on_resize()

    def action_slide(self, direction: int) -> None:
        """Scroll unwrapped lines sideways: 1 to the right, -1 to the left."""
        self._log.slide(direction)

    def action_other_container(self) -> None:
        self.spawn(self._choose_source, block_keys=True)

    def action_save(self) -> None:
        self.spawn(self._save, block_keys=True)

    async def _start_first_stream(self) -> None:
        """Choose what the page shows first, and start to stream it.

        A single workload shows only its failing pods, if it has any. A single pod shows one
        container; if the page was opened for a crash, it shows that container's failed run.
        """
        options = replace(self._options, failing_first=len(self._initial_resources) == 1)
        if self._is_one_pod and not self._options.container:
            # The containers that crash or are unready are listed first.
            source = next(iter(await self._target.containers(self._initial_resources[0])), None)
            shows_crash = self._opens_on_crashed_run and source and source.last_run_failed
            previous = options.previous or bool(shows_crash)
            options = LogOptions(container=source.container if source else "", previous=previous)
        self._restart(options)

    async def _choose_source(self) -> None:
        """Ask which container or pod to show, or all, and reread the log, healthy pods included."""
        sources = [
            each
            for given in self._initial_resources
            for each in await self._target.containers(given)
        ]
        pods = list(dict.fromkeys(each.pod for each in sources))
        names = list(dict.fromkeys(each.container for each in sources))
        choices: dict[str, tuple[Address | None, str]] = {"Everything": (None, "")}
        choices |= {f"container {name}": (None, name) for name in names if len(names) > 1}
        choices |= {f"pod {pod.name}": (pod, "") for pod in pods if len(pods) > 1}
        if (picked := await self.app.ask(ChoiceDialog("Logs of", list(choices)))) is not None:
            pod, container = list(choices.values())[picked]
            if pod:
                _cluster, resource = await read_at(self.app.workspace.targets, pod)
                self._resources = [resource]
            else:
                self._resources = self._initial_resources
            self._restart(replace(self._options, container=container, failing_first=False))

    def _restart(self, options: LogOptions) -> None:
        """Empty the log and stream it again with these options. The filter stays."""
        self._options, self._buffer = options, LogBuffer(self._buffer.text_filter)
        self._last_batch, self._containers_seen = LogBatch(lines=(), sources=0, left_out=0), set()
        # Each line starts with its pod's name if there may be several, less the workload's name.
        self._log.format = self._log.format._replace(
            names_pod=not self._is_one_pod,
            common_prefix=f"{self.selected_address.name}-" if self.selected_address else "",
            prefix_width=0,
        )
        self._log.notice = LOADING
        self._log.follow(self._buffer.shown)
        self._show_status()
        self.spawn(self._stream, cancel_earlier="logs")

    async def _stream(self) -> None:
        """Add the merged log's batches as they come. A failure shows in the footnote."""
        try:
            async with aclosing(
                self._target.merged_logs(self._resources, self._options)
            ) as batches:
                async for batch in batches:
                    self._add_batch(batch)
        except KconsoleError as error:
            self._add_batch(LogBatch(lines=(), sources=0, left_out=0, problem=str(error)))

    def _add_batch(self, batch: LogBatch) -> None:
        """Add a batch of log lines, widening the pod/container prefix as new sources appear."""
        self._last_batch = batch._replace(lines=())  # Its counts and error go in the footnote.
        self._buffer.add(batch.lines)
        sources = {each.source for each in batch.lines}
        self._containers_seen.update(each.container for each in sources)
        log_format = self._log.format._replace(names_container=len(self._containers_seen) > 1)
        widest = max((len(log_format.prefix(each)) for each in sources), default=0)
        # The prefix may take up to a third of the screen.
        width = min(max(log_format.prefix_width, widest), self.size.width // 3)
        self._reformat(names_container=log_format.names_container, prefix_width=width)
        self._show_status()

    def _reformat(self, **changes: Any) -> None:
        """Change some fields of the log's format, and redraw."""
        self._log.format = self._log.format._replace(**changes)
        self._log.notice = line((self._why_no_lines(), TextStyle.MUTED))
        self._log.redraw()

    def _filter(self, text: str) -> None:
        """Show only the lines that match a text, from their end."""
        if text != self._buffer.text_filter.typed:
            self._buffer.filter(text)
            self._log.notice = line((self._why_no_lines(), TextStyle.MUTED))
            self._log.follow(self._buffer.shown)
            self._show_status()

    def _why_no_lines(self) -> str:
        """Say why nothing is shown: the filter, an error, an empty log, or no pods."""
        if self._buffer.all:
            return self._buffer.text_filter.problem or "No line matches yet. Esc shows all."
        if self._last_batch.sources or self._last_batch.problem:  # Sources are containers read.
            _, range_in_words = _TIME_RANGES[self._time_range]
            return self._last_batch.problem or f"Nothing in {range_in_words}. New lines will show."
        return "It has no pods. Their lines will show once it has."

    def _show_status(self) -> None:
        self._show_title()
        self._show_footnote()

    def _show_title(self) -> None:
        """Say in the title whose logs are shown, and which containers, run, span and filter."""
        options, latest, buffer = self._options, self._last_batch, self._buffer
        subject = (
            self.selected_address or f"{len(self._resources)} {self._resources[0].kind.plural}"
        )
        chosen = (
            options.container or pluralize(latest.sources, "container"),
            "previous run" if options.previous else "",
            self._time_range,
            f"filter {buffer.text_filter.typed}" if buffer.text_filter.typed else "",
        )
        right = line((" · ".join(filter(None, chosen)), TextStyle.ACCENT))
        self.pane.show(line((f"Logs of {subject}", TextStyle.STRONG)), right)

    def _show_footnote(self) -> None:
        """Say in the footnote why lines may be missing: an error, scrolling back, or a limit."""
        latest, buffer = self._last_batch, self._buffer
        # Once the user scrolls up, the view is "held", and the lines that come after are counted.
        if self._log.is_following:
            self._received_at_scroll_back = buffer.received
        waiting = pluralize(buffer.received - self._received_at_scroll_back, "new line")
        bottom = self.app.key_label("bottom", default="G")
        choose = self.app.key_label("other_container", default="o")
        notes = (
            latest.problem and f"interrupted: {latest.problem}",
            not self._log.is_following and f"held, with {waiting}: {bottom} follows",
            latest.other_pods and f"failing pods only: {choose} shows {latest.other_pods} more",
            latest.left_out and f"{latest.left_out} containers beyond {MAX_FOLLOWED} left out",
            buffer.dropped and f"{pluralize(buffer.dropped, 'older line')} dropped",
        )
        style = TextStyle.BAD if latest.problem else TextStyle.BUSY
        self.pane.show_footnote(line((" · ".join(str(note) for note in notes if note), style)))

    async def _save(self) -> None:
        """Ask for a path, and save the lines that pass the filter, with JSON left as it came."""
        # In a file, times get their year and zone, and pod names are neither shortened nor padded.
        log_format = self._log.format._replace(
            whole_times=True, parses_json=False, common_prefix="", prefix_width=0
        )
        entries = list(self._log.entries)

        async def save(path: str, *, overwrite: bool) -> None:
            text = "".join(f"{text_of(log_line(entry, log_format))}\n" for entry in entries)
            save_text(path, text, overwrite=overwrite)
            self.app.show_toast(f"Saved to {path}.")

        question, name = f"Save {pluralize(len(entries), 'line')}", self._resources[0].address.name
        await ask_and_save(self.app, question, name, ".log", save)
