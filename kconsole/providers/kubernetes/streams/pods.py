"""Finds the pods behind an object, and the containers in a pod."""

import time

from kconsole.model.body import Body, dig
from kconsole.model.problem import Severity
from kconsole.model.resource import ContainerRef
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import Subscription
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import pod_selector
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    container_status,
    containers,
    items,
)
from kconsole.providers.kubernetes.objects.gvk import POD, POD_API, SERVICE, APIResource, GroupKind
from kconsole.providers.kubernetes.status.judge import status_of
from kconsole.providers.kubernetes.status.symptom import RESTART_TROUBLES

_DEFAULT_CONTAINER = ("metadata", "annotations", "kubectl.kubernetes.io/default-container")


async def pods_behind(
    cluster: Cluster, obj: Body, subscription: Subscription | None = None
) -> list[Body]:
    """Return the pods that an object selects; for a pod, whichever has its name now.

    They come from a watch where there is a subscription and the right to one, and else from a read.
    """
    ref = ObjectRef.of(obj)
    if ref.kind == POD:
        return await _with_its_name(cluster, POD_API, obj, subscription)
    if not (labels := pod_selector(obj)):
        return []
    watched = (
        await subscription.matching(POD_API, ref.namespace, labels=labels) if subscription else None
    )
    if watched is None:
        return await cluster.objects(POD_API, ref.namespace, {"labelSelector": labels})
    return watched


async def refreshed(cluster: Cluster, obj: Body, subscription: Subscription) -> Body:
    """Return a Service as it is now, since a release may switch it to other pods and ports.

    Any other object, and a Service that is gone, is returned as it was given.
    """
    api = await cluster.api(SERVICE) if GroupKind.of(obj) == SERVICE else None
    found = await _with_its_name(cluster, api, obj, subscription) if api else []
    return found[0] if found else obj


async def _with_its_name(
    cluster: Cluster, api: APIResource, obj: Body, subscription: Subscription | None
) -> list[Body]:
    """Watch, or else read, the object that now has this one's name; empty if there is none."""
    address = cluster.address_of(api, obj)
    watched = await subscription.select_one(api, address) if subscription else None
    if watched is None:
        return list(filter(None, [await cluster.read(api, address)]))
    return watched


def is_unwell(pod: Body) -> bool:
    """Tell whether a pod is neither ready nor done."""
    is_done = dig(pod, "status", "phase") == "Succeeded"
    return not is_done and condition(pod, "Ready").get("status") != "True"


def fails_with_a_log(pod: Body) -> bool:
    """Tell whether a pod is failing now, and has run a container whose log may say why.

    Failing means that its symptom (the trouble it shows now) is an error and a fault in itself.
    A pod that has already ended as Failed does not count.
    """
    symptom, now = status_of(pod).symptom, time.time()
    current = symptom.at(now) if symptom and symptom.shows_at(now) else None
    is_failing = current and current.can_be_root_cause and current.severity is Severity.ERROR
    if not is_failing or dig(pod, "status", "phase") == "Failed":
        return False
    statuses = (container_status(pod, each["name"]) for _, each in containers(pod))
    return any("containerID" in each for each in statuses)


def containers_of(cluster: Cluster, pod: Body) -> list[ContainerRef]:
    """Return a pod's containers: those that crash, those that run unready, then the default."""
    address = cluster.address_of(POD_API, pod)
    debuggers = [each["name"] for each in items(pod, "spec", "ephemeralContainers")]
    names = [*(each["name"] for _, each in containers(pod)), *debuggers]

    def rank(name: str) -> tuple[bool, ...]:
        """Order containers: crashed, unready, the default, the rest, and debug containers last."""
        status = container_status(pod, name)
        crashes = dig(status, "state", "terminated", "exitCode") or _last_run_failed(pod, name)
        is_unready = _is_running(pod, name) and not status.get("ready")
        return name in debuggers, not crashes, not is_unready, name != dig(pod, *_DEFAULT_CONTAINER)

    return [
        ContainerRef(
            address,
            name,
            last_run_failed=_last_run_failed(pod, name),
            is_running=_is_running(pod, name),
            is_debugger=name in debuggers,
        )
        for name in sorted(names, key=rank)
    ]


def _is_running(pod: Body, name: str) -> bool:
    return dig(container_status(pod, name), "state", "running") is not None


def _last_run_failed(pod: Body, name: str) -> bool:
    """Tell whether a container was restarted after a recent crash, which its previous log shows.

    Recent means that the pod's present symptom is still one of restarts, and a fault in itself
    (`can_be_root_cause`).
    """
    status = container_status(pod, name)
    previous_run_failed = dig(status, "lastState", "terminated", "exitCode")
    # While a container is terminated, its current log is the one that shows how it ended.
    if dig(status, "state", "terminated") or not previous_run_failed:
        return False
    symptom = status_of(pod).symptom
    current = symptom and symptom.at(time.time())
    return bool(current and current.trouble in RESTART_TROUBLES and current.can_be_root_cause)
