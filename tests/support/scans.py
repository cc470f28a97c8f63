"""Builds objects with statuses, and reports on them as a scan would, without a cluster."""

from datetime import UTC, datetime

from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.problems.report import report_on
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Summary
from kconsole.providers.kubernetes.status.causes.events import Event
from kconsole.providers.kubernetes.status.causes.log import find_cause
from tests.support import incidents
from tests.support.objects import obj

NOW = 1_800_000_000
MINUTE, HOUR = 60, 3600


def ago(seconds):
    return f"{datetime.fromtimestamp(NOW - seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def is_(type, status, since=HOUR, **more):
    return {"type": type, "status": str(status), "lastTransitionTime": ago(since), **more}


def with_status(body, *conditions, **fields):
    return body | {"status": {"conditions": list(conditions), **fields}}


def with_metadata(body, **fields):
    return body | {"metadata": body["metadata"] | fields}


def owned(body, owner):
    named = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    return with_metadata(body, ownerReferences=[named | {"name": owner["metadata"]["name"]}])


def deleted(body, since=HOUR):
    return with_metadata(body, deletionTimestamp=ago(since), finalizers=["example.com/hold"])


def pod(*conditions, phase="Running", spec=None, **container):
    body = incidents.pod(
        metadata={"labels": {"app": "web"}}, **{"restartPolicy": "Always"} | (spec or {})
    )
    statuses = [{"name": "app", **container}] if container else []
    return with_status(body, *conditions, phase=phase, containerStatuses=statuses)


def restarted(ready, reason, times, since):
    ended = {"reason": reason, "exitCode": 137, "finishedAt": ago(since)}
    return pod(ready, state={"running": {}}, lastState={"terminated": ended}, restartCount=times)


def node(*conditions):
    body = obj("v1", "Node", "n1", {"labels": {"pool": "a"}})
    return with_status(body, *conditions, allocatable={"cpu": "4", "pods": "110"})


def unschedulable(message="1 node(s) had untolerated taint(s)", **spec):
    scheduled = is_("PodScheduled", False, reason="Unschedulable", message=message)
    return pod(scheduled, phase="Pending", spec=spec)


def warning(name, reason, message, since=10):
    return Event(name, reason, message, NOW - since)


def problems(*things, logs=None, listed=()):
    """Report on bodies and events. Uids and the keys of `logs` are names."""
    scanned = ScannedObjects(lists={(kind, ""): {} for kind in (gvk.POD, gvk.NODE, *listed)})
    found = {name: find_cause(text.splitlines()) for name, text in (logs or {}).items()}
    scanned.logs.request = lambda workload, _: found.get(workload.name)
    for number, thing in enumerate(things):
        if isinstance(thing, Event):
            scanned.events[ObjectRef(gvk.EVENT, "", str(number))] = thing
            continue
        given = {"uid": thing["metadata"]["name"], "creationTimestamp": ago(HOUR)}
        summary = Summary.of(thing | {"metadata": given | thing["metadata"]})
        ref = summary.vertex.ref
        scanned.lists.setdefault((ref.kind, ""), {})[ref] = summary
    return report_on(scanned, "server", NOW).problems
