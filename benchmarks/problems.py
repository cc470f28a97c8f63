"""Measures `kconsole problems`, and a prune, on clusters that have many pods or references."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import KCONSOLE, Bench, Figure, app_name, deployment, run_concurrently
from kconsole.model.body import Body
from kconsole.sandbox.pod_life import settled_status
from kconsole.yamlio.writer import dump_yaml

_NAMESPACE = "fleet"
_REPLICAS = 5
_ONE_CRASHES_IN = 20
_CRASHING, _HEALTHY = 0, 1
"""The numbers of the two apps that all others are copies of."""


def problems(bench: Bench) -> Iterator[Figure]:
    """Time a scan of 10,000 pods against `kubectl get pods`, and against a tenth of them."""
    work = "`kconsole problems` on 10,000 pods of 2,000 Deployments"
    seconds = Figure(work, "s", 0.4, "kubectl get pods -A -o json")
    memory = Figure(f"{work}: peak memory", "MB", 250)
    scaling = Figure("scaling: problems of 10,000 pods", "s", 12, "itself, on 1,000", seconds.ours)
    command = (KCONSOLE, "problems", "--exit-code")
    bench.ensure_deployments(_NAMESPACE, 0)
    bench.run_async(bench.create("serviceaccounts", _named("default")))
    bench.run_async(run_concurrently(partial(_create_app, bench), (_CRASHING, _HEALTHY)))
    _copy_apps(bench, range(2, 200))
    scaling.theirs += [bench.measure(*command, code=3).seconds for _ in bench.rounds]
    _copy_apps(bench, range(200, 2000))
    for _ in bench.rounds:
        ours = bench.measure(*command, code=3)
        theirs = bench.measure(bench.tools / "kubectl", "get", "pods", "-A", "-o", "json")
        seconds.add(ours.seconds, theirs.seconds)
        memory.ours.append(ours.megabytes)
    yield from (seconds, memory, scaling)


def prune(bench: Bench) -> Iterator[Figure]:
    """Weigh a plan that prunes one ConfigMap, and so must look for its readers in 10,000 pods."""
    bench.ensure_deployments(_NAMESPACE, 0)
    bench.run_async(bench.create("serviceaccounts", _named("default")))
    bench.run_async(run_concurrently(partial(_create_app, bench), (_CRASHING, _HEALTHY)))
    _copy_apps(bench, range(2, 2000))
    stays, goes = (dump_yaml(_named(name) | {"kind": "ConfigMap"}) for name in ("stays", "goes"))
    path, app = bench.folder / "prune.yaml", ("--app", "shop", "-n", _NAMESPACE)
    path.write_text(f"{stays}---\n{goes}")
    bench.measure(KCONSOLE, "apply", path, *app, "--yes")
    path.write_text(stays)
    figure = Figure("a plan that prunes one ConfigMap among 10,000 pods: peak memory", "MB", 110)
    for _ in bench.rounds:
        usage = bench.measure(KCONSOLE, "plan", path, *app, "--exit-code", code=3)
        figure.ours.append(usage.megabytes)
    yield figure


def broken_references(bench: Bench) -> Iterator[Figure]:
    """Time a scan of 3,000 references to missing ConfigMaps, beside as many that exist."""
    figure = Figure("scaling: problems of 3,000 broken references", "s", 12, "itself, on 300")

    async def create(number: int) -> None:
        app = deployment(_NAMESPACE, number, "1")
        container = app["spec"]["template"]["spec"]["containers"][0]
        container["envFrom"] = [{"configMapRef": {"name": f"setings-{number}"}}]
        await bench.create("deployments", app)
        await bench.create("configmaps", _named(f"settings-{number}"))

    bench.ensure_deployments(_NAMESPACE, 0)
    for numbers, seconds in ((range(300), figure.theirs), (range(300, 3000), figure.ours)):
        bench.run_async(run_concurrently(create, numbers))
        command = (KCONSOLE, "problems", "--exit-code")
        seconds += [bench.measure(*command, code=3).seconds for _ in bench.rounds]
    yield figure


def _named(name: str, **metadata: object) -> Body:
    return {"apiVersion": "v1", "metadata": {"name": name, "namespace": _NAMESPACE, **metadata}}


def _copy_apps(bench: Bench, numbers: range) -> None:
    """Make each of these apps a copy of the healthy one, or now and then of the crashing one."""
    folders = [f"{kind}/{_NAMESPACE}" for kind in ("deployments", "services/specs", "pods")]
    for original, crashes in ((_HEALTHY, False), (_CRASHING, True)):
        copies = (n for n in numbers if (n % _ONE_CRASHES_IN == 0) == crashes)
        bench.etcd.copy(folders, app_name(original), map(app_name, copies))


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
