"""Finds the containers behind an object, and reads their logs."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from kconsole.model.body import Body, dig
from kconsole.model.resource import LogSource
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.rest import Client, QueryParams
from kconsole.providers.kubernetes.objects.fields import container_status, containers
from kconsole.providers.kubernetes.objects.gvk import POD, POD_API, GroupKind
from kconsole.providers.kubernetes.objects.relations import pod_selector
from kconsole.providers.kubernetes.problems.pod_symptoms import pod_symptom
from kconsole.providers.kubernetes.status.readiness import why_pod_is_stuck

_TAIL_LINES = 1000


async def log_sources(cluster: Cluster, obj: Body) -> list[LogSource]:
    """Return the containers of a pod, or of the pods that an object selects; stuck pods first."""
    pods = [obj] if GroupKind.of(obj) == POD else []
    if labels := pod_selector(obj):
        namespace = obj["metadata"].get("namespace", "")
        pods = await cluster.objects(POD_API, namespace, {"labelSelector": labels})
    pods.sort(key=lambda pod: not why_pod_is_stuck(pod))
    return [source for pod in pods for source in sources_of(cluster, pod)]


def sources_of(cluster: Cluster, pod: Body) -> list[LogSource]:
    """Return one pod's containers, those that fail first."""
    address = cluster.address_of(POD_API, pod)
    return [LogSource(address, name, _last_run_failed(pod, name)) for name in _failing_first(pod)]


def _failing_first(pod: Body) -> list[str]:
    """Name a pod's containers: those that crash, those that run unready, and then the others."""

    def rank(name: str) -> tuple[bool, bool]:
        status = container_status(pod, name)
        crashes = dig(status, "state", "terminated", "exitCode") or _last_run_failed(pod, name)
        is_unready = dig(status, "state", "running") is not None and not status.get("ready")
        return not crashes, not is_unready

    return sorted((container["name"] for _, container in containers(pod)), key=rank)


def _last_run_failed(pod: Body, name: str) -> bool:
    """Tell whether a pod's present trouble is a crash that ended this container's run before."""
    status = container_status(pod, name)
    if dig(status, "state", "terminated") or not dig(status, "lastState", "terminated", "exitCode"):
        return False
    symptom = pod_symptom(pod)
    return bool(symptom and symptom.family in ("crash", "memory") and symptom.shows_at(time.time()))


async def read_log(
    client: Client, source: LogSource, *, previous: bool
) -> AsyncGenerator[list[str]]:
    """Yield the end of a container's log and follow it; with `previous`, that of its last run."""
    path = POD_API.path(source.pod.scope, source.pod.name) + "/log"
    params: QueryParams = {
        "container": source.container,
        "tailLines": _TAIL_LINES,
        "previous" if previous else "follow": "true",
    }
    async with aclosing(client.lines(path, params, "*/*")) as batches:
        async for lines in batches:
            yield [line.decode(errors="replace").removesuffix("\r") for line in lines]
