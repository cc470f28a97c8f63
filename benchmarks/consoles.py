"""Measures the console beside k9s, each on a real pseudo-terminal of 160x45."""

import itertools
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.bench import KCONSOLE, Bench, Figure
from kconsole.settings import state_folder
from tests.support.terminal import Terminal

_ESCAPE_CODES = re.compile(rb"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\x1b\(B")
_ANY_ROW = r"app-\d{5}"
_TIMEOUT_SECONDS = 60
_ROUNDS = itertools.count()
_MINIMAL_APP = """
import gc; gc.disable()
from textual.app import App
from textual.widgets import Label
type("Word", (App,), {"compose": lambda _: [Label("hello")]})().run()
"""


class Console(Terminal):
    """Reads the bytes that a console sends: emulating a screen costs more than drawing it."""

    def __init__(self, *command: object) -> None:
        # Otherwise kconsole would open on the list that the last console was left at.
        (state_folder() / "places.json").unlink(missing_ok=True)
        self.started = time.monotonic()
        super().__init__(*command, size=(160, 45), env={"COLORTERM": "truecolor"}, emulate=False)

    def seconds_until_drawn(self, *patterns: str, since: float | None = None) -> list[float]:
        """Time each pattern's first appearance, from the console's start or from `since`."""
        since, seen = since or self.started, {}
        while True:
            drawn = _ESCAPE_CODES.sub(b"", self.raw)
            for pattern in patterns:
                if pattern not in seen and re.search(pattern.encode(), drawn):
                    seen[pattern] = time.monotonic() - since
            if seen.keys() == set(patterns):
                return [seen[pattern] for pattern in patterns]
            self.raw = self.raw[-4096:]
            assert self.read(1) and time.monotonic() < since + _TIMEOUT_SECONDS, (
                f"never drew {patterns}; it ended with {self.process.poll()} on {drawn[-2000:]!r}"
            )

    def seconds_to_respond(self, action: Callable[[], object], pattern: str) -> float:
        """Do something, and time how long the console takes to draw a pattern."""
        self.discard_output(0)
        self.raw, started = b"", time.monotonic()
        action()
        return self.seconds_until_drawn(pattern, since=started)[0]

    def discard_output(self, seconds: float) -> None:
        """Read and drop the console's output for so many seconds."""
        end = time.monotonic() + seconds
        while self.read(max(0, end - time.monotonic())) and time.monotonic() < end:
            self.raw = b""

    def key_delay(self) -> float:
        """Return the median time from a cursor key to the row below being drawn again."""
        delays = []
        for row in range(1, 12):
            delays.append(self.seconds_to_respond(lambda: self.type("j"), f"app-{row:05}"))
            self.discard_output(0.07)
        self.type("g")
        return median(delays)

    def cpu_seconds(self) -> float:
        """Return the processor time that the console has used so far."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def idle_cpu_percent(self, seconds: float) -> float:
        """Leave the console alone for so many seconds, and return its share of one core."""
        before = self.cpu_seconds()
        self.discard_output(seconds)
        return 100 * (self.cpu_seconds() - before) / seconds

    def megabytes(self, measure: str) -> float:
        """Read a memory figure, such as VmRSS, from the process's status in /proc."""
        return (
            int(
                re.findall(
                    rf"{measure}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text()
                )[0]
            )
            / 1024
        )


def _start_kconsole(namespace: str) -> Console:
    return Console(KCONSOLE, "-n", namespace)


def _measure_kconsole_and_k9s(
    bench: Bench,
    namespace: str,
    figures: list[Figure],
    measure: Callable[[Console, bool], list[float]],
) -> list[Figure]:
    """Measure each console in turn in every round, adding one value to each figure."""
    for _ in bench.rounds:
        for is_kconsole in (True, False):
            k9s = (bench.tools / "k9s", "--splashless", "-n", namespace, "-c", "deploy")
            with _start_kconsole(namespace) if is_kconsole else Console(*k9s) as console:
                for figure, value in zip(figures, measure(console, is_kconsole), strict=False):
                    (figure.ours if is_kconsole else figure.theirs).append(value)
    return figures


def _row_count_pattern(size: int) -> str:
    """Match the number of rows in the list's title."""
    return rf"Deployments +{size}\b"


def seconds_to_list(namespace: str, size: int) -> float:
    """Time kconsole from its start until it has listed every Deployment."""
    with _start_kconsole(namespace) as console:
        return console.seconds_until_drawn(_row_count_pattern(size))[0]


def seconds_to_preview(namespace: str) -> float:
    """Time the server's diff reaching the screen after a lone key."""
    with _start_kconsole(namespace) as console:
        console.seconds_until_drawn("app-00000")
        console.seconds_to_respond(lambda: console.type("e"), "No change")
        console.type("\x06main:1\r")
        console.discard_output(2)
        return console.seconds_to_respond(lambda: console.type("7"), r"\+ registry.invalid/main:17")


def small_list(bench: Bench) -> list[Figure]:
    """Time the start of each console on 200 Deployments."""
    bench.ensure_deployments("small", 200)
    paint, row, cpu = _measure_kconsole_and_k9s(
        bench,
        "small",
        [
            Figure("200 Deployments: first paint", "s", 1.75, "k9s"),
            Figure("200 Deployments: first row", "s", 1.3, "k9s"),
            Figure("200 Deployments: first row, processor time", "s", 2.7, "k9s"),
        ],
        lambda console, _: [
            *console.seconds_until_drawn("kconsole|Context:", _ANY_ROW),
            console.cpu_seconds(),
        ],
    )
    floor = Figure(
        "first paint of a Textual app of one word", "s", None, "k9s", theirs=paint.theirs
    )
    for _ in bench.rounds:
        with Console(sys.executable, "-c", _MINIMAL_APP) as console:
            floor.ours += console.seconds_until_drawn("hello")
    return [paint, floor, row, cpu]


def large_list(bench: Bench) -> list[Figure]:
    """Measure each console's start, keys, memory and idle CPU on 10,000 Deployments."""
    bench.ensure_deployments("large", 10_000)
    figures = [
        Figure(f"10,000 Deployments: {work}", unit, target, "k9s")
        for work, unit, target in (
            ("first row", "s", 0.12),
            ("all rows", "s", 0.3),
            ("a cursor key", "ms", 1),
            ("a change reaching the screen", "s", 0.1),
            ("filter, its keys sent at once", "s", 0.1),
            ("peak memory", "MB", 0.15),
            ("CPU when idle", "%", 2),
        )
    ]

    def measure(console: Console, is_kconsole: bool) -> list[float]:
        # k9s has every row once it shows one, and may draw its count a digit at a time.
        whole = _row_count_pattern(10_000) if is_kconsole else _ANY_ROW
        first_row, counted = console.seconds_until_drawn(_ANY_ROW, whole)
        values = [first_row, max(first_row, counted)]
        console.type("g")  # k9s may open at the end of the list.
        console.discard_output(1)
        idle = console.idle_cpu_percent(10)
        values.append(1000 * console.key_delay())
        # Every digit differs from the last value's, since k9s draws only the cells that change.
        replicas = int(str(1 + next(_ROUNDS) % 9) * 6)
        values.append(
            console.seconds_to_respond(
                lambda: bench.run_async(bench.scale("large", 3, replicas)), str(replicas)
            )
        )
        values.append(
            console.seconds_to_respond(lambda: console.type("/p-09876\r"), r"app-09876|\[1\]")
        )
        values.append(console.megabytes("VmHWM"))
        if is_kconsole:  # Its target is absolute, with nothing to compare.
            values.append(idle)
        return values

    return _measure_kconsole_and_k9s(bench, "large", figures, measure)
