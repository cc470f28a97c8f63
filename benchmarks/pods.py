"""Measures the console on 50,000 pods, beside itself on 10,000."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.bench import KCONSOLE, Bench, Figure, app_name, deployment
from benchmarks.consoles import Console
from kconsole.sandbox.pod_life import settled_status

_ESCAPE = "\x1b"


def many_pods(bench: Bench) -> Iterator[Figure]:
    """Time a cursor key and a filter in each list in turn, and weigh the longer one."""
    keys = Figure("50,000 pods: a cursor key", "ms", 1.5, "itself, on 10,000")
    filters = Figure("50,000 pods: filter, its keys sent at once", "s", 5, "itself, on 10,000")
    with _list_pods(bench, 10_000) as few, _list_pods(bench, 50_000) as many:
        for _ in bench.rounds:
            keys.add(1000 * _key_delay(many), 1000 * _key_delay(few))
            filters.add(_filter_delay(many), _filter_delay(few))
        memory = Figure("50,000 pods: peak memory", "MB", 250, ours=[many.megabytes("VmHWM")])
    yield from (keys, filters, memory)


@contextmanager
def _list_pods(bench: Bench, size: int) -> Iterator[Console]:
    """Fill a namespace with so many running pods, and start a console that has listed them all."""
    namespace = f"pods-{size}"
    bench.ensure_deployments(namespace, 0)
    account = {"apiVersion": "v1", "metadata": {"name": "default", "namespace": namespace}}
    bench.run_async(bench.create("serviceaccounts", account))
    template = deployment(namespace, 0)["spec"]["template"]
    pod = {
        "apiVersion": "v1",
        "metadata": template["metadata"] | {"name": app_name(0), "namespace": namespace},
        "spec": template["spec"] | {"nodeName": "node", "restartPolicy": "Always"},
    }
    bench.run_async(bench.create("pods", pod, settled_status(pod)))
    bench.etcd.copy([f"pods/{namespace}"], app_name(0), map(app_name, range(1, size)))
    with Console(KCONSOLE, "-n", namespace, "--view", "pods") as console:
        console.seconds_until_drawn(rf"Pods +{size}\b")
        console.discard_output(3)
        yield console


def _key_delay(console: Console) -> float:
    console.type("g")
    console.discard_output(1)
    return console.key_delay()


def _filter_delay(console: Console) -> float:
    """Time a filter that leaves one row, and then clear it."""
    console.discard_output(0.5)
    seconds = console.seconds_to_respond(lambda: console.type("/p-09876\r"), "app-09876")
    console.discard_output(0.3)
    console.type(_ESCAPE)
    console.discard_output(0.7)
    return seconds
