"""Measures the work whose cost could grow faster than its input, each at two sizes."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.bench import KCONSOLE, Bench, Figure, deployment, run_concurrently
from benchmarks.consoles import Console
from kconsole.model.body import Body
from kconsole.yamlio.writer import dump_yaml


def _config_map(namespace: str, number: int, value: str) -> Body:
    metadata = {"name": f"settings-{number:05}", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": value}}


def _write(bench: Bench, name: str, objects: list[Body]) -> Path:
    path = bench.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("---\n".join(map(dump_yaml, objects)))
    return path


def _changed_config(bench: Bench, size: int) -> tuple[object, ...]:
    """Plan a change to so many ConfigMaps, each of which a Deployment of its own reads."""
    namespace = f"config-{size}"
    bench.ensure_deployments(namespace, 0)

    async def create(number: int) -> None:
        reader, settings = deployment(namespace, number), _config_map(namespace, number, "old")
        container = reader["spec"]["template"]["spec"]["containers"][0]
        container["envFrom"] = [{"configMapRef": {"name": settings["metadata"]["name"]}}]
        await bench.create("configmaps", settings)
        await bench.create("deployments", reader)

    bench.run_async(run_concurrently(create, range(size)))
    changed = [_config_map(namespace, number, "new") for number in range(size)]
    return "plan", _write(bench, f"{namespace}.yaml", changed)


def _text_diff(bench: Bench, size: int) -> tuple[object, ...]:
    """Compare two texts of so many lines, of which every second differs."""

    def side(word: str) -> Path:
        text = "".join(f"{word if n % 2 else 'same'} {n}\n" for n in range(size))
        return _write(bench, f"text-{word}-{size}.yaml", [_config_map("text", 0, text)])

    return "diff", side("old"), side("new"), "--full"


def _prune(bench: Bench, size: int) -> tuple[object, ...]:
    """Plan a release in which each of so many ConfigMaps has another name."""
    namespace = f"app-{size}"
    bench.ensure_deployments(namespace, 0)
    old, new = (
        _write(
            bench,
            f"{namespace}-{start}.yaml",
            [_config_map(namespace, start + n, "") for n in range(size)],
        )
        for start in (0, size)
    )
    bench.measure(KCONSOLE, "apply", old, "--app", "shop", "-n", namespace, "--yes")
    return "plan", new, "--app", "shop", "-n", namespace, "-o", "markdown"


def growth(bench: Bench) -> Iterator[Figure]:
    """Compare processor time at ten times the size; then try a long line and many files."""
    cases: list[tuple[str, Callable[[Bench, int], tuple[object, ...]], int, float]] = [
        ("1,000 changed ConfigMaps among 1,000 Deployments", _changed_config, 100, 8),
        ("a diff of 10,000 lines, every second changed", _text_diff, 1_000, 12),
        ("a release that renames 2,000 objects", _prune, 200, 12),
    ]
    for work, prepare, size, target in cases:
        figure = Figure(f"{work}: processor time", "s", target, "itself, on a tenth")
        commands = prepare(bench, 10 * size), prepare(bench, size)
        for _ in bench.rounds:
            figure.add(*(bench.measure(KCONSOLE, *each).cpu_seconds for each in commands))
        yield figure
    yield _long_line(bench)
    yield _idle_on_files(bench)


def chain(bench: Bench) -> Iterator[Figure]:
    """Time a plan of new Deployments, each of which has `depends-on` for the next in the file.

    Their namespace is new too, for which the server holds each dry run back by 50 ms.
    """
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "chain"}}

    def write(size: int) -> Path:
        objects = [deployment("chain", number) for number in range(size)]
        for obj, following in pairwise(objects):
            needed = f"apps/namespaces/chain/Deployment/{following['metadata']['name']}"
            obj["metadata"]["annotations"] = {"config.kubernetes.io/depends-on": needed}
        return _write(bench, f"chain-{size}.yaml", [namespace, *objects])

    figure = Figure("plan of a chain of 1,500 `depends-on`", "s", 12, "itself, on 150")
    paths = write(1_500), write(150)
    for _ in bench.rounds:
        figure.add(*(bench.measure(KCONSOLE, "plan", path).seconds for path in paths))
    yield figure


def _long_line(bench: Bench) -> Figure:
    figure = Figure("ten keys in a line of 1 MB, and their diff", "s", 3, "itself, on 1 kB")
    sizes = {"line-long": 1_000_000, "line-short": 1_000}
    for namespace, size in sizes.items():
        bench.ensure_deployments(namespace, 0)
        bench.run_async(bench.create("configmaps", _config_map(namespace, 0, "x" * size + "END")))

    def seconds(namespace: str) -> float:
        with Console(KCONSOLE, "-n", namespace) as console:
            console.seconds_until_drawn("No Deployments")
            console.seconds_to_respond(lambda: console.type(":cm\r"), "settings-00000")
            console.seconds_to_respond(lambda: console.type("e"), "No change")
            console.type("\x06END\r")
            console.discard_output(2)
            return console.seconds_to_respond(lambda: console.type("0123456789"), "Would update")

    for _ in bench.rounds:
        figure.add(*map(seconds, sizes))
    return figure


def _idle_on_files(bench: Bench) -> Figure:
    bench.ensure_deployments("files", 0)
    for number in range(3_000):
        folder = _write(bench, f"files/{number}.yaml", [_config_map("files", number, "")]).parent
    figure = Figure("the states of 3,000 files: CPU when idle", "%", 2)
    with Console(KCONSOLE, folder, "-n", "files") as console:
        console.seconds_until_drawn("settings-0")
        console.discard_output(10)
        figure.ours += (console.idle_cpu_percent(5) for _ in bench.rounds)
    return figure
