"""Measures the console while it records a namespace in which people change much."""

import asyncio
import itertools
import time
from collections.abc import Iterator

from benchmarks.bench import KCONSOLE, Bench, Figure
from benchmarks.consoles import Console

_SECONDS = 300
_FULL_AFTER_SECONDS = 60
"""The recording has reached its bound by then."""
_CHANGES_A_SECOND = 100
_DEPLOYMENTS = 200


def busy_namespace(bench: Bench) -> Iterator[Figure]:
    """Change the images of the Deployments in view, and measure key delay and memory meanwhile."""
    bench.ensure_deployments("busy", _DEPLOYMENTS)
    keys = Figure("recording 100 changes a second: a cursor key", "ms", 1.5, "itself, idle")
    memory = Figure("the same: memory after five minutes", "MB", 1.05, "itself, after 60 s")

    async def change_for_ever() -> None:
        started, in_flight = time.monotonic(), set()
        for number in itertools.count():
            await asyncio.sleep(started + number / _CHANGES_A_SECOND - time.monotonic())
            change = bench.set_image("busy", number * 37 % _DEPLOYMENTS, f"v{number}")
            in_flight.add(task := asyncio.create_task(change))
            task.add_done_callback(in_flight.discard)
            assert len(in_flight) < 200, "the server cannot take 100 changes a second"

    with Console(KCONSOLE, "-n", "busy") as console:
        console.seconds_until_drawn("app-00000", r"problems? (seen|\()")
        for _ in bench.rounds:
            console.discard_output(1)
            keys.theirs.append(1000 * console.key_delay())
        changing, started = bench.start_async(change_for_ever()), time.monotonic()
        console.discard_output(_FULL_AFTER_SECONDS)
        memory.theirs.append(console.megabytes("VmRSS"))
        for number in bench.rounds:
            keys.ours.append(1000 * console.key_delay())
            share = (_SECONDS - _FULL_AFTER_SECONDS) * (number + 1) / len(bench.rounds)
            console.discard_output(started + _FULL_AFTER_SECONDS + share - time.monotonic())
        memory.ours.append(console.megabytes("VmRSS"))
        assert changing.cancel(), changing.exception()
        # It would be easy to be quick by recording nothing.
        console.seconds_to_respond(lambda: console.type(":changes\r"), r"the latest 1000 of \d{4}")
    yield from (keys, memory)
