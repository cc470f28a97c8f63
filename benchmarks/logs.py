"""Measures the console under a flood of logs, on a cluster of its own that runs pods."""

import subprocess
from collections.abc import Iterator
from statistics import median

from benchmarks.bench import KCONSOLE, Bench, Figure
from benchmarks.consoles import Console

_PODS = 20
_FLOOD_SECONDS = 120


def flood(bench: Bench) -> Iterator[Figure]:
    """Follow 20 pods that write 5,000 lines a second in all; time a key then, and afterwards."""
    keys = Figure("logs at 5,000 lines a second: a key", "ms", 3, "itself, idle")
    memory = Figure("the same: memory after two minutes", "MB", 1.05, "itself, after 20 s")

    def kubectl(*arguments: str) -> None:
        subprocess.run([bench.tools / "kubectl", *arguments], check=True, stdout=subprocess.DEVNULL)

    kubectl("create", "deployment", "web", "--image=web:chatty", f"--replicas={_PODS}")
    kubectl("rollout", "status", "deploy/web", "--timeout=120s")
    with Console(KCONSOLE) as console:
        console.seconds_until_drawn("web:chatty")
        console.seconds_to_respond(lambda: console.type("l"), "older lines dropped")
        console.discard_output(20)
        memory.theirs.append(console.megabytes("VmRSS"))
        for _ in bench.rounds:
            keys.ours.append(1000 * _key_delay(console))
            console.discard_output((_FLOOD_SECONDS - 20) / len(bench.rounds))
        memory.ours.append(console.megabytes("VmRSS"))
        kubectl("delete", "deploy/web", "--cascade=foreground")
        console.discard_output(5)
        keys.theirs += (1000 * _key_delay(console) for _ in bench.rounds)
    yield from (keys, memory)


def _key_delay(console: Console) -> float:
    """Return the median time from `t` to the lines being drawn with their times."""
    delays = []
    for _ in range(11):
        delays.append(
            console.seconds_to_respond(lambda: console.type("t"), r"\d:\d\d:\d\d\.\d{3} ")
        )
        console.discard_output(0.07)
        console.type("t")
        console.discard_output(0.23)
    return median(delays)
