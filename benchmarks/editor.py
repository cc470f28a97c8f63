"""Measures the editor on an object of 6,000 lines: how soon it suggests, and what each key asks."""

import re
from collections.abc import Iterator
from statistics import median

from benchmarks.bench import KCONSOLE, Bench, Figure, deployment
from benchmarks.consoles import Console

_UP, _DOWN, _BACKSPACE, _FIND = "\x1b[A", "\x1b[B", "\x7f", "\x06"
_QUIET_SECONDS = 1.5
"""Long enough for all that a key sets off to have happened."""
_REQUEST = re.compile(r"\b(GET|POST|PATCH|PUT|DELETE) \S+: ")


def editor(bench: Bench) -> Iterator[Figure]:
    bench.ensure_deployments("editor", 0)
    obj = deployment("editor", 0)
    variables = [{"name": f"SETTING_{n}", "value": str(n)} for n in range(2970)]
    reference = {"name": "LAST", "valueFrom": {"secretKeyRef": {"name": "login", "key": "user"}}}
    obj["spec"]["template"]["spec"]["containers"][-1]["env"] = [*variables, reference]
    bench.run_async(bench.create("deployments", obj))
    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"user": "x", "password": "x"}}
    metadata = {"name": "login", "namespace": "editor"}
    bench.run_async(bench.create("secrets", secret | {"metadata": metadata}))
    yield from _requests(bench)
    listing = Figure(
        "editor, 6,000 lines: the list of suggestions", "ms", 2, "itself, a cursor key"
    )
    for _ in bench.rounds:
        with Console(KCONSOLE, "-n", "editor") as console:
            console.seconds_until_drawn("app-00000")
            console.seconds_to_respond(lambda: console.type("e"), "No change")
            console.type(f"{_FIND}SETTING_2969\r")
            cursor = [_delay(console, key, "SETTING_2969") for key in (_UP, _DOWN) * 3]
            console.type("\r")
            lists = []
            for _ in range(5):
                lists.append(_delay(console, "v", "valueFrom +object"))
                console.type(_BACKSPACE)
            listing.add(1000 * median(lists), 1000 * median(cursor))
    yield listing


def _delay(console: Console, key: str, pattern: str) -> float:
    console.discard_output(_QUIET_SECONDS)
    return console.seconds_to_respond(lambda: console.type(key), pattern)


def _requests(bench: Bench) -> Iterator[Figure]:
    """Count the requests that follow each sort of key. A target is the count in release 0.2.0."""

    def sent() -> int:
        logs = (bench.folder / "STATE").rglob("*.log")
        return sum(len(_REQUEST.findall(each.read_text())) for each in logs)

    # What the key does, the keys that lead up to it, the key itself, and its target.
    steps = (
        ("opens the editor", "", "e", 7),
        ("moves the cursor", f"{_FIND}SETTING_2969\r", _DOWN, 0),
        ("changes a value", "\x1b[F\x1b[D", "1", 3),
        ("lists fields", "\x1b[F\r", "v", 0),
        ("lists a Secret's keys", f"{_BACKSPACE}{_FIND}key: user\r{_BACKSPACE * 4}", "p", 3),
    )
    with Console(KCONSOLE, "--debug", "-n", "editor") as console:
        console.seconds_until_drawn("app-00000")
        for what, before, key, target in steps:
            console.type(before)
            console.discard_output(2 * _QUIET_SECONDS)
            earlier = sent()
            console.type(key)
            console.discard_output(2 * _QUIET_SECONDS)
            yield Figure(f"editor: a key that {what}", "requests", target, ours=[sent() - earlier])
