"""Measures the commands beside kubectl."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import consoles
from benchmarks.bench import KCONSOLE, Bench, Figure, deployment
from kconsole.yamlio.writer import dump_yaml


def _write_deployments(bench: Bench, namespace: str, size: int, changed: int = 0) -> Path:
    """Write a file of so many Deployments, of which the first `changed` have a new image."""
    path = bench.folder / f"{namespace}-{size}.yaml"
    objects = (deployment(namespace, n, "2" if n < changed else "1") for n in range(size))
    path.write_text("---\n".join(map(dump_yaml, objects)))
    return path


def plan(bench: Bench) -> Iterator[Figure]:
    """Time a plan of 500 objects against `kubectl diff`."""
    bench.ensure_deployments("plan", 500)
    path = _write_deployments(bench, "plan", 500, changed=10)
    for link, env, target in (
        ("loopback", {}, 0.38),
        ("30 ms round trip", bench.slow_link_env, 0.25),
    ):
        figure = Figure(f"plan of 500, 10 changed: {link}", "s", target, "kubectl diff")
        for _ in bench.rounds:
            figure.ours.append(
                bench.measure(KCONSOLE, "plan", path, "--exit-code", code=3, env=env).seconds
            )
            figure.theirs.append(
                bench.measure(
                    bench.tools / "kubectl", "diff", "--server-side", "-f", path, code=1, env=env
                ).seconds
            )
        yield figure


def apply(bench: Bench) -> Iterator[Figure]:
    """Time creating 500 objects against `kubectl apply`."""
    bench.ensure_deployments("apply", 0)
    path = _write_deployments(bench, "apply", 500)
    for link, env, target in (
        ("loopback", {}, 1.15),
        ("30 ms round trip", bench.slow_link_env, 0.4),
    ):
        figure = Figure(f"apply of 500 new: {link}", "s", target, "kubectl apply")
        for _ in bench.rounds:
            figure.ours.append(
                bench.measure(KCONSOLE, "apply", path, "--yes", "--no-wait", env=env).seconds
            )
            bench.etcd.delete("deployments/apply/")
            figure.theirs.append(
                bench.measure(
                    bench.tools / "kubectl", "apply", "--server-side", "-f", path, env=env
                ).seconds
            )
            bench.etcd.delete("deployments/apply/")
        yield figure


def preview(bench: Bench) -> Iterator[Figure]:
    """Time the editor's preview of one object against `kubectl diff`."""
    bench.ensure_deployments("plan", 500)
    path = _write_deployments(bench, "plan", 1, changed=1)
    lone, cold, cpu = (
        Figure(work, "s", target, "kubectl diff")
        for work, target in (
            ("preview in the editor: a lone key", 0.5),
            ("plan of one object, from a cold start", None),
            ("the same: processor time", 6),
        )
    )
    diff = (bench.tools / "kubectl", "diff", "--server-side", "-f", path)
    for _ in bench.rounds:
        ours, theirs = bench.measure(KCONSOLE, "plan", path), bench.measure(*diff, code=1)
        lone.add(consoles.seconds_to_preview("plan"), theirs.seconds)
        cold.add(ours.seconds, theirs.seconds)
        cpu.add(ours.cpu_seconds, theirs.cpu_seconds)
    yield from (lone, cold, cpu)


def export(bench: Bench) -> Iterator[Figure]:
    """Measure an export of 10,000 objects against `kubectl get`, and against one of 1,000."""
    bench.ensure_deployments("large", 10_000)
    bench.ensure_deployments("medium", 1_000)
    cpu = Figure("export of 10,000: CPU", "s", 0.5, "kubectl get")
    memory = Figure("export of 10,000: peak memory", "MB", 0.1, "kubectl get")
    seconds = Figure("scaling: export of 10,000", "s", 12, "itself, on 1,000")
    for _ in bench.rounds:
        ours, tenth = (
            bench.measure(KCONSOLE, "describe", "deploy", "-n", namespace, "-o", "yaml")
            for namespace in ("large", "medium")
        )
        theirs = bench.measure(
            bench.tools / "kubectl", "get", "deploy", "-n", "large", "-o", "yaml"
        )
        cpu.add(ours.cpu_seconds, theirs.cpu_seconds)
        memory.add(ours.megabytes, theirs.megabytes)
        seconds.add(ours.seconds, tenth.seconds)
    yield from (cpu, memory, seconds)


def scaling(bench: Bench) -> Iterator[Figure]:
    """Time a list and a plan against the same with a tenth of the objects."""
    sizes = {"large": 10_000, "medium": 1_000}
    for namespace, size in sizes.items():
        bench.ensure_deployments(namespace, size)
    files = {
        "large": _write_deployments(bench, "large", 5_000, changed=10),
        "medium": _write_deployments(bench, "medium", 500, changed=10),
    }
    for work, smaller, seconds in (
        ("list of 10,000", "1,000", lambda ns: consoles.seconds_to_list(ns, sizes[ns])),
        ("plan of 5,000", "500", lambda ns: bench.measure(KCONSOLE, "plan", files[ns]).seconds),
    ):
        figure = Figure(f"scaling: {work}", "s", 12, f"itself, on {smaller}")
        for _ in bench.rounds:
            figure.ours.append(seconds("large"))
            figure.theirs.append(seconds("medium"))
        yield figure
