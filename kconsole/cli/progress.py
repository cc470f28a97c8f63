"""Shows a run's progress on standard error: live bars on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager

from kconsole.cli.printing import print_lines, to_ansi
from kconsole.cli.signals import call_on_stop_signals
from kconsole.cli.terminal import Terminal
from kconsole.display.lines import TextStyle, line
from kconsole.display.plans import spans_targets
from kconsole.display.runs import event_line, name_width
from kconsole.engine.rollout import AnyRun
from kconsole.model.result import Progress, RunEvent


async def run_with_progress(run: AnyRun, terminal: Terminal, *, plain: bool) -> None:
    """Drive a run to its end, and cancel it on SIGINT, SIGTERM or SIGHUP.

    `plain` prints lines even on a terminal, where log lines would break up the live bars.
    """

    def interrupt() -> None:
        print_lines(
            [line(("Stopping: writes in flight are seen through.", TextStyle.BUSY))], err=True
        )
        run.cancel()

    call_on_stop_signals(interrupt)
    display = _live_bars(run, terminal) if sys.stderr.isatty() and not plain else _plain_lines(run)
    with display as show:
        async with aclosing(run.events()) as events:
            async for event in events:
                show(event)


def _count_done(run: AnyRun) -> str:
    """Say how many changes are done: of the run, or once that has failed, of its undo."""
    run_or_its_undo = run.undoing or run
    prefix = "The run has failed. Undoing it: " if run.undoing else ""
    return f"{prefix}{len(run_or_its_undo.results)} of {len(run_or_its_undo.plan.changes)} done"


@contextmanager
def _plain_lines(run: AnyRun) -> Iterator[Callable[[RunEvent], None]]:
    """Yield a function that prints a line for each progress event."""
    with_target = spans_targets(run.plan)

    def show(event: RunEvent) -> None:
        if isinstance(event, Progress):
            prefix = line(("undo: " if run.undoing else "", TextStyle.BUSY))
            text = event_line(event.change, event, bar=False, with_target=with_target)
            print_lines([(*prefix, *text)], err=True)

    yield show


@contextmanager
def _live_bars(run: AnyRun, terminal: Terminal) -> Iterator[Callable[[RunEvent], None]]:
    """Yield a function that takes a run's events, and keeps a bar for each change that waits."""
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    console, with_target = Console(stderr=True), spans_targets(run.plan)
    waiting: dict[int, Progress] = {}

    def render() -> Group:
        # Rich calls this on its own thread, hence the copy. A long run may not fit on the screen,
        # so changes whose health names a cause of trouble come first.
        shown = sorted(waiting.copy().values(), key=lambda event: event.health.cause is None)
        shown = shown[: max(1, console.height - 3)]  # Leave room for the count below.
        width = name_width((event.change for event in shown), with_target=with_target)
        lines = [event_line(e.change, e, width=width, with_target=with_target) for e in shown]
        texts = [Text.from_ansi(to_ansi(each, colour=True)) for each in lines]
        return Group(*texts, Text(_count_done(run), style="dim"))

    def show(event: RunEvent) -> None:
        if isinstance(event, Progress):
            waiting[event.change.state.key] = event
        else:
            waiting.pop(event.change.state.key, None)

    bars = Live(console=console, get_renderable=render, transient=True, refresh_per_second=8)
    with terminal.showing(bars):
        yield show
