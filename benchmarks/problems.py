"""Measures `kconsole problems` beside kubectl, on a cluster of its own that has many pods."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import KCONSOLE, Bench, Figure, deployment, run_concurrently
from kconsole.model.body import Body
from kconsole.sandbox.pod_life import settled_status

_NAMESPACE = "fleet"
_REPLICAS = 5
_ONE_CRASHES_IN = 20


def problems(bench: Bench) -> Iterator[Figure]:
    """Time a scan of 10,000 pods against `kubectl get pods`, and against a tenth of them."""
    work = "`kconsole problems` on 10,000 pods of 2,000 Deployments"
    seconds = Figure(work, "s", 0.4, "kubectl get pods -A -o json")
    memory = Figure(f"{work}: peak memory", "MB", 250)
    scaling = Figure("scaling: problems of 10,000 pods", "s", 12, "itself, on 1,000", seconds.ours)
    command = (KCONSOLE, "problems", "--exit-code")
    # A scan reads every namespace, and so would count the objects of the other parts.
    with bench.another() as own:
        own.ensure_deployments(_NAMESPACE, 0)
        own.run_async(own.create("serviceaccounts", _named("default")))
        own.run_async(run_concurrently(lambda n: _create_app(own, n), range(200)))
        scaling.theirs += [own.measure(*command, code=3).seconds for _ in own.rounds]
        own.run_async(run_concurrently(lambda n: _create_app(own, n), range(200, 2000)))
        for _ in own.rounds:
            ours = own.measure(*command, code=3)
            theirs = own.measure(own.tools / "kubectl", "get", "pods", "-A", "-o", "json")
            seconds.ours.append(ours.seconds)
            seconds.theirs.append(theirs.seconds)
            memory.ours.append(ours.megabytes)
    yield from (seconds, memory, scaling)


def broken_references(bench: Bench) -> Iterator[Figure]:
    """Time a scan of 3,000 references to missing ConfigMaps, beside as many that exist."""
    figure = Figure("scaling: problems of 3,000 broken references", "s", 12, "itself, on 300")

    async def create(own: Bench, number: int) -> None:
        app = deployment(_NAMESPACE, number, "1")
        container = app["spec"]["template"]["spec"]["containers"][0]
        container["envFrom"] = [{"configMapRef": {"name": f"setings-{number}"}}]
        await own.create("deployments", app)
        await own.create("configmaps", _named(f"settings-{number}"))

    with bench.another() as own:
        own.ensure_deployments(_NAMESPACE, 0)
        for numbers, seconds in ((range(300), figure.theirs), (range(300, 3000), figure.ours)):
            own.run_async(run_concurrently(partial(create, own), numbers))
            command = (KCONSOLE, "problems", "--exit-code")
            seconds += [own.measure(*command, code=3).seconds for _ in own.rounds]
    yield figure


def _named(name: str, **metadata: object) -> Body:
    return {"apiVersion": "v1", "metadata": {"name": name, "namespace": _NAMESPACE, **metadata}}


async def _create_app(bench: Bench, number: int) -> None:
    """Create a Deployment, its Service, and the pods that its controllers would make."""
    app = deployment(_NAMESPACE, number, "1" if number % _ONE_CRASHES_IN else "crash")
    app["spec"]["replicas"] = _REPLICAS
    name, template = app["metadata"]["name"], app["spec"]["template"]
    await bench.create("deployments", app)
    routing = {"selector": {"app": name}, "ports": [{"port": 8080}], "clusterIP": "None"}
    await bench.create("services", _named(name) | {"spec": routing})
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-5d", "uid": name}
    for replica in range(_REPLICAS):
        pod = _named(
            f"{name}-5d-{replica}",
            labels={"app": name, "pod-template-hash": "5d"},
            ownerReferences=[owner | {"controller": True}],
        )
        pod["spec"] = template["spec"] | {"nodeName": "node", "restartPolicy": "Always"}
        await bench.create("pods", pod, settled_status(pod))
