"""Knows the fields whose values the server picks, and would pick differently each time."""

from collections.abc import Callable, Iterator

from kconsole.model.body import Body, FieldPath, ItemKey, dig, has_path, put
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.kubernetes.objects.fields import containers, items
from kconsole.providers.kubernetes.objects.gvk import JOB, POD, SERVICE, GroupKind


def allocated_paths(obj: Body) -> list[FieldPath]:
    """Return where the server may allocate a value in this object, such as a cluster IP."""
    rule = _ALLOCATED.get(GroupKind.of(obj))
    return list(rule(obj)) if rule else []


def with_allocated_values_unknown(predicted: Body, *known: Body) -> Body:
    """Mark what a dry run allocated, such as a cluster IP, as unknown until the real write."""
    # The `known` bodies are the desired and the live one. A field that either has is settled.
    for path in allocated_paths(predicted):
        if has_path(predicted, path) and not any(has_path(body, path) for body in known):
            predicted = put(predicted, path, UNKNOWN)
    return predicted


def job_label_paths(job: Body, label: str) -> Iterator[FieldPath]:
    """Yield the places of a label that the server adds to a Job, under both its names."""
    if not dig(job, "spec", "manualSelector"):
        for metadata in (("metadata",), ("spec", "template", "metadata")):
            for name in (label, f"batch.kubernetes.io/{label}"):
                yield (*metadata, "labels", name)


def _service(service: Body) -> Iterator[FieldPath]:
    """Yield the paths of a Service's cluster IPs, unless it is headless, and node ports."""
    if dig(service, "spec", "clusterIP") != "None":
        yield from (("spec", "clusterIP"), ("spec", "clusterIPs"))
    yield "spec", "healthCheckNodePort"
    for port in items(service, "spec", "ports"):
        yield "spec", "ports", ItemKey.of(port, ("port", "protocol")), "nodePort"


def _job(job: Body) -> Iterator[FieldPath]:
    """Yield the places of a Job's generated selector and uid labels."""
    if not dig(job, "spec", "manualSelector"):
        yield "spec", "selector"
    yield from job_label_paths(job, "controller-uid")


def _pod(pod: Body) -> Iterator[FieldPath]:
    """Yield the volume with the account's token, whose name is random, and its mounts."""
    for volume in filter(_is_token_volume, items(pod, "spec", "volumes")):
        yield "spec", "volumes", ItemKey.named(volume["name"])
    for path, container in containers(pod):
        for mount in filter(_is_token_volume, items(container, "volumeMounts")):
            mount_key = ItemKey.of(mount, ["mountPath"])
            yield (*path, ItemKey.named(container["name"]), "volumeMounts", mount_key)


def _is_token_volume(volume_or_mount: Body) -> bool:
    """Recognise the projected volume, or its mount, that admission adds for an account's token."""
    return str(volume_or_mount.get("name")).startswith("kube-api-access-")


_ALLOCATED: dict[GroupKind, Callable[[Body], Iterator[FieldPath]]] = {
    SERVICE: _service,
    JOB: _job,
    POD: _pod,
}
