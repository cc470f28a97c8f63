"""The console beside k9s, each on a real pseudo-terminal of 160x45."""

import asyncio
import itertools
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks.bench import KCONSOLE, Bench, Figure
from tests.support.terminal import Terminal

_CODES = re.compile(rb"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\x1b\(B")
_PATIENCE = 60
_ROUNDS = itertools.count()
_ONE_WORD = """
import gc; gc.disable()
from textual.app import App
from textual.widgets import Label
type("Word", (App,), {"compose": lambda _: [Label("hello")]})().run()
"""


class Console(Terminal):
    """Reads the bytes that a console sends: emulating a screen costs more than drawing it."""

    def __init__(self, *command: object) -> None:
        self.began = time.monotonic()
        super().__init__(*command, size=(160, 45), env={"COLORTERM": "truecolor"}, emulate=False)

    def sees(self, *patterns: str, since: float | None = None) -> list[float]:
        """Seconds until it has drawn each thing, from its start or from a later moment."""
        since, seen = since or self.began, {}
        while True:
            drawn = _CODES.sub(b"", self.raw)
            for pattern in patterns:
                if pattern not in seen and re.search(pattern.encode(), drawn):
                    seen[pattern] = time.monotonic() - since
            if len(seen) == len(patterns):
                return [seen[pattern] for pattern in patterns]
            self.raw = self.raw[-4096:]
            assert self.read(1) and time.monotonic() < since + _PATIENCE, f"never drew {patterns}"

    def answers(self, act: Callable[[], object], pattern: str) -> float:
        self.rest(0)
        self.raw, began = b"", time.monotonic()
        act()
        return self.sees(pattern, since=began)[0]

    def rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while self.read(max(0, end - time.monotonic())) and time.monotonic() < end:
            self.raw = b""

    def key_delay(self) -> float:
        """The median time from a cursor key to the row below being drawn again."""
        delays = []
        for row in range(1, 12):
            delays.append(self.answers(lambda: self.type("j"), f"app-{row:05}"))
            self.rest(0.07)
        self.type("g")
        return median(delays)

    def idle_share(self, seconds: float) -> float:
        def used() -> float:
            fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        before = used()
        self.rest(seconds)
        return 100 * (used() - before) / seconds

    def megabytes(self, measure: str) -> float:
        return (
            int(
                re.findall(
                    rf"{measure}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text()
                )[0]
            )
            / 1024
        )


def _ours(namespace: str) -> Console:
    return Console(KCONSOLE, "-n", namespace)


def _both(
    bench: Bench,
    namespace: str,
    figures: list[Figure],
    measure: Callable[[Console, bool], list[float]],
) -> list[Figure]:
    for _ in bench.rounds:
        for is_ours in (True, False):
            k9s = (bench.tools / "k9s", "--splashless", "-n", namespace, "-c", "deploy")
            with _ours(namespace) if is_ours else Console(*k9s) as console:
                for figure, value in zip(figures, measure(console, is_ours), strict=False):
                    (figure.ours if is_ours else figure.theirs).append(value)
    return figures


def _count(size: int) -> str:
    return rf"Deployments +{size}\b|\[({size}|{size:,})\]"


def seconds_to_list(namespace: str, size: int) -> float:
    with _ours(namespace) as console:
        return console.sees(_count(size))[0]


def seconds_to_preview(namespace: str) -> tuple[float, float]:
    """To the server's diff on screen: from a lone key, and from the last of several."""
    with _ours(namespace) as console:
        console.sees("app-00000")
        console.answers(lambda: console.type("e"), "No change")
        console.type("\x06main:1\r")
        console.rest(2)
        lone = console.answers(lambda: console.type("7"), r"\+ registry.invalid/main:17")
        console.rest(0.1)
        return lone, console.answers(lambda: console.type("8"), r"\+ registry.invalid/main:178")


def small_list(bench: Bench) -> list[Figure]:
    bench.fill("small", 200)
    paint, row = _both(
        bench,
        "small",
        [
            Figure("200 Deployments: first paint", "s", 1.75, "k9s"),
            Figure("200 Deployments: first row", "s", 2.5, "k9s"),
        ],
        lambda console, _: console.sees("kconsole|Context:", "app-00000"),
    )
    floor = Figure(
        "first paint of a Textual app of one word", "s", None, "k9s", theirs=paint.theirs
    )
    for _ in bench.rounds:
        with Console(sys.executable, "-c", _ONE_WORD) as console:
            floor.ours += console.sees("hello")
    return [paint, floor, row]


def large_list(bench: Bench) -> list[Figure]:
    bench.fill("large", 10_000)
    figures = [
        Figure(f"10,000 Deployments: {work}", unit, target, "k9s")
        for work, unit, target in (
            ("first row", "s", 0.2),
            ("all rows", "s", 0.35),
            ("a cursor key", "ms", 1),
            ("a change reaching the screen", "s", 0.1),
            ("filter, its keys sent at once", "s", 0.1),
            ("peak memory", "MB", 0.25),
            ("CPU when idle", "%", 2),
        )
    ]

    def measure(console: Console, is_ours: bool) -> list[float]:
        first_row, counted = console.sees("app-00000", _count(10_000))
        values = [first_row, max(first_row, counted)]
        console.rest(1)
        idle = console.idle_share(10)
        values.append(1000 * console.key_delay())
        # Every digit differs from the last value's, since k9s draws only the cells that change.
        replicas = int(str(1 + next(_ROUNDS) % 9) * 6)
        values.append(
            console.answers(lambda: bench.do(bench.scale("large", 3, replicas)), str(replicas))
        )
        values.append(console.answers(lambda: console.type("/p-09876\r"), r"app-09876|\[1\]"))
        return [*values, console.megabytes("VmHWM"), *[idle] * is_ours]

    return _both(bench, "large", figures, measure)


def storm(bench: Bench) -> Iterator[Figure]:
    """100 changes a second for five minutes, once; the keys are timed in each round of it."""
    bench.fill("large", 10_000)
    keys = Figure("under 100 changes a second: a cursor key", "ms", 3, "itself, idle")
    memory = Figure("the same: memory after five minutes", "MB", 1.05, "itself, after 30 s")

    async def change_for_ever() -> None:
        began, flying = time.monotonic(), set()
        for number in itertools.count():
            await asyncio.sleep(began + number / 100 - time.monotonic())
            flying.add(
                task := asyncio.create_task(
                    bench.scale("large", number * 37 % 10_000, number % 999 + 1)
                )
            )
            task.add_done_callback(flying.discard)
            assert len(flying) < 100, "the server cannot take 100 changes a second"

    with _ours("large") as console:
        console.sees(_count(10_000))
        for _ in bench.rounds:
            console.rest(1)
            keys.theirs.append(1000 * console.key_delay())
        changing, began = bench.start(change_for_ever()), time.monotonic()
        console.rest(30)
        memory.theirs.append(console.megabytes("VmRSS"))
        for number in bench.rounds:
            keys.ours.append(1000 * console.key_delay())
            console.rest(began + 30 + 270 * (number + 1) / len(bench.rounds) - time.monotonic())
        memory.ours.append(console.megabytes("VmRSS"))
        assert changing.cancel(), changing.exception()
    yield from (keys, memory)
