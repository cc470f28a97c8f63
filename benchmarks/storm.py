"""Measures two consoles for five minutes, each under 100 changes a second in its own namespace.

One lists 10,000 Deployments whose status changes. The other records changes to the images of 200.
While a key of one is timed, the changes of the other pause, so that each key meets only its own.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.bench import KCONSOLE, Bench, Figure
from benchmarks.consoles import Console

_SECONDS = 300
_CHANGES_A_SECOND = 100
_MOST_IN_FLIGHT = 30


@dataclass
class _Storm:
    """A console, the changes that it meets, and its figures."""

    console: Console
    change: Callable[[int], Coroutine[Any, Any, None]]
    full_after_seconds: int
    """When the console's memory should have stopped growing."""
    keys: Figure
    memory: Figure
    sent: int = 0
    paused_seconds: float = 0
    is_paused: bool = False

    async def send_changes(self) -> None:
        """Send five minutes' worth of changes at a steady rate; a pause makes that take longer."""
        due, slots = time.monotonic(), asyncio.Semaphore(_MOST_IN_FLIGHT)
        async with asyncio.TaskGroup() as group:
            while self.sent < _SECONDS * _CHANGES_A_SECOND:
                due = max(due + 1 / _CHANGES_A_SECOND, time.monotonic() - 0.5)
                await asyncio.sleep(due - time.monotonic())
                if self.is_paused:
                    self.paused_seconds += 1 / _CHANGES_A_SECOND
                    continue
                await slots.acquire()
                task = group.create_task(self.change(self.sent))
                task.add_done_callback(lambda _: slots.release())
                self.sent += 1


def storm(bench: Bench) -> Iterator[Figure]:
    """Measure each console's key delay beside that when idle, and how its memory grows."""
    bench.ensure_deployments("large", 10_000)
    bench.ensure_deployments("busy", 200)
    with Console(KCONSOLE, "-n", "large") as large, Console(KCONSOLE, "-n", "busy") as busy:
        busy.seconds_until_drawn("app-00000", r"problems? (seen|\()")
        large.seconds_until_drawn(r"Deployments +10000\b")
        listing = _Storm(
            large,
            lambda number: bench.scale("large", number * 37 % 10_000, number % 999 + 1),
            30,
            Figure("under 100 changes a second: a cursor key", "ms", 3, "itself, idle"),
            Figure("the same: memory after five minutes", "MB", 1.05, "itself, after 30 s"),
        )
        recording = _Storm(
            busy,
            lambda number: bench.set_image("busy", number * 37 % 200, f"v{number}"),
            60,
            Figure("recording 100 changes a second: a cursor key", "ms", 1.5, "itself, idle"),
            Figure("the same: memory after five minutes", "MB", 1.05, "itself, after 60 s"),
        )
        for _ in bench.rounds:
            for each in (listing, recording):
                each.console.discard_output(1)
                each.keys.theirs.append(1000 * each.console.key_delay())
        timing_a_key = threading.Lock()
        with ThreadPoolExecutor() as threads:
            pairs = (listing, recording), (recording, listing)
            rates = list(threads.map(lambda pair: _endure(bench, *pair, timing_a_key), pairs))
        yield from (listing.keys, listing.memory)
        # It would be easy to be quick by recording nothing.
        busy.seconds_to_respond(lambda: busy.type(":changes\r"), r"the latest 1000 of \d{4}")
    yield from (recording.keys, recording.memory)
    yield Figure("the slower of those two streams of changes", "a second", None, ours=[min(rates)])


def _endure(bench: Bench, own: _Storm, other: _Storm, timing_a_key: threading.Lock) -> float:
    """Send one console its changes and take its samples. Return the changes a second achieved."""
    sending, started = bench.start_async(own.send_changes()), time.monotonic()

    def wait_until(seconds_of_changes: float) -> None:
        while own.sent < seconds_of_changes * _CHANGES_A_SECOND and not sending.done():
            own.console.discard_output(0.2)

    try:
        wait_until(own.full_after_seconds)
        own.memory.theirs.append(own.console.megabytes("VmRSS"))
        interval = (_SECONDS - own.full_after_seconds) / len(bench.rounds)
        for number in bench.rounds:
            with timing_a_key:
                other.is_paused = True
                try:
                    own.console.discard_output(1)
                    own.keys.ours.append(1000 * own.console.key_delay())
                finally:
                    other.is_paused = False
            wait_until(own.full_after_seconds + interval * (number + 1))
        own.memory.ours.append(own.console.megabytes("VmRSS"))
        sending.result()
    finally:
        sending.cancel()
    return own.sent / (time.monotonic() - started - own.paused_seconds)
