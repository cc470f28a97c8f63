"""Finds the fields that most objects share: metadata, conditions and pod templates."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from kconsole.model.body import Body, FieldPath, dig, has_path, put, without
from kconsole.providers.kubernetes.objects.gvk import POD, APIResource, GroupKind

EPHEMERAL_CONTAINERS = ("spec", "ephemeralContainers")
STARTING_REASONS = ("ContainerCreating", "PodInitializing")
"""Why a container waits when nothing is wrong."""
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""The annotation with kubectl's copy of an object, and so with whatever secrets that holds."""
RESTARTED_AT = ("metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
"""Where, in a pod template, `kubectl rollout restart` writes the time."""
KAPP_COPIES = ("kapp.k14s.io/original", "kapp.k14s.io/original-diff")
"""kapp keeps copies of the object too."""

_SERVER_METADATA = frozenset(
    {
        "managedFields",
        "resourceVersion",
        "uid",
        "generation",
        "creationTimestamp",
        "selfLink",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
    }
)
_BOOKKEEPING_ANNOTATIONS = frozenset(
    {
        LAST_APPLIED,
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
        *KAPP_COPIES,
    }
)
_POD_TEMPLATE_PATHS: tuple[FieldPath, ...] = (
    ("spec", "template"),
    ("spec", "jobTemplate", "spec", "template"),
    ("template",),
)


def strip_server_fields(obj: Body, api: APIResource) -> Body:
    """Keep what a manifest can set: drop status, server-set metadata and tools' annotations.

    The deprecated `serviceAccount` is folded into `serviceAccountName`, which it mirrors.
    """
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVER_METADATA}
    if isinstance(metadata.get("annotations"), dict):
        metadata["annotations"] = own_annotations(obj)
        if not metadata["annotations"]:
            del metadata["annotations"]
    content: Body = {"apiVersion": api.api_version, "kind": api.kind, "metadata": metadata}
    content.update((key, value) for key, value in obj.items() if key not in content)
    if api.has_status:
        content.pop("status", None)
    pod = pod_spec_path(content)
    # The built-in workloads are in groups with no dot, which no CRD can have.
    if pod and "." not in api.group and (account := dig(content, *pod, "serviceAccount")):
        if not has_path(content, (*pod, "serviceAccountName")):
            content = put(content, (*pod, "serviceAccountName"), account)
        content = without(content, (*pod, "serviceAccount"))
    return content


def own_annotations(obj: Body) -> Body:
    """Return an object's annotations, less those in which tools keep their books."""
    annotations = obj["metadata"].get("annotations") or {}
    return {key: each for key, each in annotations.items() if key not in _BOOKKEEPING_ANNOTATIONS}


def template_path(obj: Body) -> FieldPath | None:
    """Return the path of a workload's pod template, whatever its kind; None if it has none."""
    for path in _POD_TEMPLATE_PATHS:
        if dig(obj, *path, "spec", "containers") is not None:
            return path
    return None


def pod_spec_path(obj: Body) -> FieldPath | None:
    """Return the path of the pod spec in a Pod or a workload; None for any other object."""
    if GroupKind.of(obj) == POD:
        return ("spec",)
    template = template_path(obj)
    return None if template is None else (*template, "spec")


def items(node: Any, *path: str) -> list[Body]:
    """Return the maps in the list at a path. A body from a file may have anything there."""
    found = dig(node, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def containers(obj: Body) -> Iterator[tuple[FieldPath, Body]]:
    """Yield each container with the path of its list, init containers last."""
    if pod := pod_spec_path(obj):
        for field in ("containers", "initContainers"):
            for container in items(dig(obj, *pod), field):
                yield (*pod, field), container


def container_status(pod: Body, name: str) -> Body:
    """Find a container's status; empty if it has none yet."""
    statuses = (
        status
        for field in ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
        for status in items(pod, "status", field)
    )
    return next((status for status in statuses if status.get("name") == name), {})


def condition(obj: Body, type: str) -> Body:
    """Return the status condition of this type; empty if the object has none."""
    return next((c for c in items(obj, "status", "conditions") if c.get("type") == type), {})


def uid_of(obj: Body | None) -> str:
    """Return an object's uid; empty for None."""
    return str(dig(obj, "metadata", "uid", default=""))


def is_terminating(obj: Body | None) -> bool:
    """Tell whether an object has been deleted, and is only waiting for finalizers or its pods."""
    return has_path(obj, ("metadata", "deletionTimestamp"))


def has_finished(obj: Body) -> bool:
    """Tell whether a Job's or a Pod's status says that it has succeeded, or failed for good."""
    has_ended = any(condition(obj, name).get("status") == "True" for name in ("Complete", "Failed"))
    return has_ended or dig(obj, "status", "phase") in ("Succeeded", "Failed")


def parse_time(text: str | None) -> float:
    """Convert an RFC 3339 time to a Unix timestamp; 0 for none."""
    return datetime.fromisoformat(text).timestamp() if text else 0


def format_time(time: float) -> str:
    """Write a Unix time as Kubernetes does, in whole seconds."""
    return f"{datetime.fromtimestamp(int(time), UTC):%Y-%m-%dT%H:%M:%SZ}"


def latest_time(entries: Iterable[Body]) -> float:
    """Return the latest time among some entries of managedFields; 0 if none has one."""
    return max((parse_time(each.get("time")) for each in entries), default=0)


def time_in(fields: Body, key: str) -> float:
    """Read a field as a Unix time; 0 if it is absent or, as a custom status may be, no time."""
    try:
        return parse_time(fields.get(key))
    except (TypeError, ValueError, OverflowError):
        return 0


def created(obj: Body) -> float:
    """Return an object's creation as a Unix time."""
    return time_in(obj["metadata"], "creationTimestamp")


def is_owned_by(obj: Body, *uids: str) -> bool:
    return any(owner.get("uid") in uids for owner in items(obj, "metadata", "ownerReferences"))
