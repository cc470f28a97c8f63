"""A run's progress on standard error: live bars on a terminal, and plain lines elsewhere."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager

from kconsole.cli.printing import print_lines, styled
from kconsole.display.lines import TextStyle, line
from kconsole.display.runs import event_line
from kconsole.engine.running import Run
from kconsole.model.result import Progress, Result, RunEvent


async def follow(run: Run) -> None:
    """Carry out a run, which Ctrl+C cancels."""

    def interrupt() -> None:
        print_lines(
            [line(("Stopping: writes in flight are seen through.", TextStyle.BUSY))], err=True
        )
        run.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, interrupt)
    with _bars(run) if sys.stderr.isatty() else _plain() as show:
        async with aclosing(run.events()) as events:
            async for event in events:
                show(event)


@contextmanager
def _plain() -> Iterator[Callable[[RunEvent], None]]:
    def show(event: RunEvent) -> None:
        if isinstance(event, Progress):
            print_lines([event_line(event.change, event, bar=False)], err=True)

    yield show


@contextmanager
def _bars(run: Run) -> Iterator[Callable[[RunEvent], None]]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    waiting: dict[int, Progress] = {}
    ended: list[Result] = []

    def picture() -> Group:
        # Trouble first, since a long run may not fit on the screen.
        shown = sorted(list(waiting.values()), key=lambda event: event.health.cause is None)  # noqa: C414
        shown = shown[: max(1, console.height - 3)]
        width = max((len(str(event.change.state)) for event in shown), default=0)
        lines = [Text.from_ansi(styled(event_line(e.change, e, width=width), True)) for e in shown]
        return Group(*lines, Text(f"{len(ended)} of {len(run.plan.changes)} done", style="dim"))

    def show(event: RunEvent) -> None:
        if isinstance(event, Progress):
            waiting[event.change.state.key] = event
        else:
            waiting.pop(event.change.state.key, None)
            ended.append(event)

    with Live(console=console, get_renderable=picture, transient=True, refresh_per_second=8):
        yield show
