"""The simulated pods, beside what a real kubelet wrote about the same faults."""

import re
from copy import deepcopy
from itertools import groupby

import pytest

from kconsole.sandbox.failures import PodEvent
from kconsole.sandbox.pod_life import PodLife
from tests.support.node.recordings import container_statuses, versions

TAGS = {
    "crash-late": "crash-after-8s",
    "crash": "crash",
    "read-only": "crash",
    "init-fails": "crash",
    "job-fails": "crash",
    "oom": "oom-after-3s",
    "liveness": "hung",
    "startup": "unstarted",
    "post-start": "poststart",
    "no-executable": "noexec",
    "evicted": "evicted",
    "readiness": "unready",
    "image-pull": "bad",
    "no-shell": "1",
}
"""The tag that plays each recorded workload."""


def recorded(workload):
    """Return the first pod of a recording, each of its statuses, and the kubelet's events."""
    first, *later = versions(workload)
    uid = first["metadata"]["uid"]
    events = [
        PodEvent(each["type"], each["reason"], each["message"], involved.get("fieldPath", ""))
        for each in versions(workload, "Event")
        if (involved := each["involvedObject"])["uid"] == uid
        if each["source"].get("component") == "kubelet"
    ]
    its_own = [pod for pod in later if pod["metadata"]["uid"] == uid and container_statuses(pod)]
    return first, [pod["status"] for pod in its_own], events


def simulated(pod, tag):
    """Return a pod's statuses and events, with one container tagged."""
    pod = deepcopy(pod)
    pod["spec"].get("initContainers", pod["spec"]["containers"])[0]["image"] = (
        f"localhost/app:{tag}"
    )
    life, events = PodLife(pod, delay=1), []
    statuses = [life.status()]
    for step in life.steps:
        if isinstance(step, PodEvent):
            events.append(step)
        else:
            statuses.append(life.status())
    return [*statuses, life.status()], events


def shapes(statuses, *, ever_seen_running):
    """Reduce statuses to the distinct states of their first container, in order."""
    found = []
    for status in statuses:
        container = container_statuses({"status": status})[0]
        ((state, fields),) = container["state"].items()
        is_ready = any(c["type"] == "Ready" and c["status"] == "True" for c in status["conditions"])
        flags = is_ready, container["ready"], container["started"]
        # An evicted container is first reported as waiting, for a second.
        is_passing = status["phase"] == "Failed" and state == "waiting"
        if (ever_seen_running or state != "running") and not is_passing:
            found.append((container["restartCount"], state, fields.get("reason"), *flags))
    return list(dict.fromkeys(shape for shape, _ in groupby(found)))


def last_states(statuses):
    ends = (
        container.get("lastState", {}).get("terminated")
        for status in statuses
        for container in container_statuses({"status": status})
        if container["restartCount"]
    )
    return {end and (end["reason"], bool(end["exitCode"])) for end in ends}


@pytest.mark.parametrize("workload", TAGS)
def test_a_simulated_pod_goes_through_the_real_ones_states(workload):
    pod, real, _ = recorded(workload)
    ours, _ = simulated(pod, TAGS[workload])
    # Whether the kubelet sees a container that dies at once while it runs is a matter of chance.
    lasts = TAGS[workload] != "crash"
    assert shapes(ours, ever_seen_running=lasts) == shapes(real, ever_seen_running=lasts)
    assert last_states(ours) == last_states(real)
    for field in ("phase", "reason", "message"):
        assert ours[-1].get(field) == real[-1].get(field)


@pytest.mark.parametrize("workload", TAGS)
def test_a_simulated_pod_has_the_real_ones_events(workload):
    def outline(events):
        """List each kind of event where it first comes, with its words up to the first detail."""
        words = (re.split(r'["\d(]|failed: ', each.message)[0] for each in events)
        kinds = (each._replace(message=text) for each, text in zip(events, words, strict=True))
        return list(dict.fromkeys(kinds))

    pod, _, real = recorded(workload)
    assert outline(simulated(pod, TAGS[workload])[1]) == outline(real)
