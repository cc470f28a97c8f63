"""Finds the containers behind an object, and reads their logs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from kconsole.model.body import Body
from kconsole.model.resource import LogSource
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.rest import Client, QueryParams
from kconsole.providers.kubernetes.objects.fields import containers
from kconsole.providers.kubernetes.objects.gvk import POD, POD_API, GroupKind
from kconsole.providers.kubernetes.objects.relations import pod_selector
from kconsole.providers.kubernetes.status.readiness import why_pod_is_stuck

_TAIL_LINES = 1000


async def log_sources(cluster: Cluster, obj: Body) -> list[LogSource]:
    """Return the containers of a pod, or of the pods that an object selects; stuck pods first."""
    pods = [obj] if GroupKind.of(obj) == POD else []
    if labels := pod_selector(obj):
        namespace = obj["metadata"].get("namespace", "")
        pods = await cluster.objects(POD_API, namespace, {"labelSelector": labels})
    return [
        LogSource(cluster.address_of(POD_API, pod), container["name"])
        for pod in sorted(pods, key=lambda pod: not why_pod_is_stuck(pod))
        for _, container in containers(pod)
    ]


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
