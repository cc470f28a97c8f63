"""Measures a list of ten contexts against one of one, and a project against its commands."""

import json
import socket
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from benchmarks.bench import KCONSOLE, Bench, Figure, deployment
from benchmarks.consoles import Console
from kconsole.yamlio.writer import dump_yaml

_CONTEXTS, _ROWS, _APPS = 10, 200, 10


def _kubeconfig(bench: Bench, dead_port: int) -> Path:
    """Write ten contexts that are 30 ms away. The first is dead: it accepts, and says nothing."""
    config = json.loads(Path(bench.slow_link_env["KUBECONFIG"]).read_text())
    (cluster,), (user,) = config["clusters"], config["users"]
    dead = cluster["cluster"] | {"server": f"https://127.0.0.1:{dead_port}"}
    config["clusters"].append({"name": "dead", "cluster": dead})
    config["contexts"] = [
        {
            "name": f"c{n}",
            "context": {"cluster": cluster["name"] if n else "dead", "user": user["name"]},
        }
        for n in range(_CONTEXTS)
    ]
    (bench.folder / "fleet").write_text(json.dumps(config))
    return bench.folder / "fleet"


def lists(bench: Bench) -> Iterator[Figure]:
    """Time the first and the last row of ten contexts, and weigh each further one."""
    bench.ensure_deployments("small", _ROWS)
    live = _CONTEXTS - 1
    first = Figure("10 contexts 30 ms away, one dead: first row", "s", 1.3, "one context")
    whole = Figure(f"the same: all {live * _ROWS:,} rows", "s", 2, "one context")
    memory = Figure(f"the same: memory for each further context of {_ROWS} rows", "MB", 5)
    checked = Figure("the same, while the list of problems is open", "MB", None)
    with socket.create_server(("127.0.0.1", 0)) as dead:
        kubeconfig = _kubeconfig(bench, dead.getsockname()[1])

        def start(contexts: str) -> Console:
            return Console(
                KCONSOLE, "--kubeconfig", kubeconfig, "--context", contexts, "-n", "small"
            )

        for _ in bench.rounds:
            with start("c1") as one:
                times_of_one = _seconds_to_first_and_all(one, _ROWS)
            with start("c*") as many:
                times_of_many = _seconds_to_first_and_all(many, live * _ROWS)
                # One context counts its problems unasked and two do not, so they are the measure.
                with start("c1,c2") as two:
                    _seconds_to_first_and_all(two, 2 * _ROWS)
                    memory.ours.append(_megabytes_more(many, two, after_seconds=4) / (live - 2))
                    for console in (many, two):
                        console.type(":problems small\r")
                    checked.ours.append(_megabytes_more(many, two, after_seconds=8) / (live - 2))
            first.add(times_of_many[0], times_of_one[0])
            whole.add(times_of_many[1], times_of_one[1])
    yield from (first, whole, memory, checked)


def _seconds_to_first_and_all(console: Console, rows: int) -> tuple[float, float]:
    first, counted = console.seconds_until_drawn(r"app-\d{5}", rf"Deployments +{rows}\b")
    return first, max(first, counted)


def _megabytes_more(larger: Console, smaller: Console, after_seconds: int) -> float:
    """Let two consoles run for a while, and return how much more memory the first then has."""
    for _ in range(10 * after_seconds):
        larger.discard_output(0.05)
        smaller.discard_output(0.05)
    return larger.megabytes("VmRSS") - smaller.megabytes("VmRSS")


def project(bench: Bench) -> Iterator[Figure]:
    """Time `plan -e` for ten apps of five Deployments, each but the first needing that one."""
    bench.ensure_deployments("project", 0)
    folder, names = bench.folder / "project", [f"app{number}" for number in range(_APPS)]
    folder.mkdir()
    text = 'format = 1\n[environments.prod]\ncontexts = ["sandbox"]\n'
    for number, name in enumerate(names):
        objects = (deployment("project", 5 * number + each) for each in range(5))
        (folder / f"{name}.yaml").write_text("---\n".join(map(dump_yaml, objects)))
        text += f'[apps.{name}]\npath = "{name}.yaml"\nnamespace = "project"\n'
        text += f"needs = {names[:1] if number else []}\n"
    (folder / "kconsole.toml").write_text(text)
    figure = Figure("plan of ten apps: 30 ms round trip", "s", 0.4, "ten commands")

    def seconds(*arguments: str) -> float:
        return bench.measure(KCONSOLE, "plan", *arguments, env=bench.slow_link_env).seconds

    with chdir(folder):
        for _ in bench.rounds:
            one_by_one = sum(
                seconds(f"{name}.yaml", "--app", name, "-n", "project") for name in names
            )
            figure.add(seconds("-e", "prod"), one_by_one)
    yield figure
