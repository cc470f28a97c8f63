"""An object in a form that can be applied again, here or to an empty cluster."""

from collections.abc import Iterator
from typing import Any

from kconsole.model.body import Body, FieldPath, ItemKey, dig, has_path, without
from kconsole.model.masking import WITHHELD, decode_base64, withhold_secrets
from kconsole.providers.kubernetes.client.discovery import NAMESPACE, PVC, APIResource, is_built_in
from kconsole.providers.kubernetes.objects import managed_fields
from kconsole.providers.kubernetes.objects.fields import containers, group_kind, items
from kconsole.providers.kubernetes.objects.schema import Schema
from kconsole.providers.kubernetes.objects.secrets import SECRET, find_secret_paths

_SERVICE = ("", "Service")
_VOLUME = ("", "PersistentVolume")
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_JOB_NAMES = ("job-name", "batch.kubernetes.io/job-name")
_BINDING_NOTES = (
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-prov",
)
_SYSTEM_FINALIZERS = (
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
    "foregroundDeletion",
)


def is_generated(obj: Body) -> bool:
    """Whether something else makes this object, so that a snapshot should leave it out."""
    key, metadata, owners = group_kind(obj), obj["metadata"], managed_fields.field_managers(obj)
    return bool(
        metadata.get("ownerReferences")
        or metadata.get("deletionTimestamp")
        or (owners and all(owner.is_system for owner in owners))
        or (key == ("", "ServiceAccount") and metadata["name"] == "default" and not owners)
        or (key == SECRET and obj.get("type") == "kubernetes.io/service-account-token")
        or (
            key == _VOLUME
            and has_path(metadata, ("annotations", "pv.kubernetes.io/provisioned-by"))
        )
        or has_path(metadata, ("labels", "kube-aggregator.kubernetes.io/automanaged"))
    )


def allocated_paths(obj: Body) -> Iterator[FieldPath]:
    """Where the server picks a value that would be another on each try."""
    key = group_kind(obj)
    if key == _SERVICE:
        if dig(obj, "spec", "clusterIP") != "None":
            yield from (("spec", "clusterIP"), ("spec", "clusterIPs"))
        yield "spec", "healthCheckNodePort"
        for port in items(obj, "spec", "ports"):
            yield "spec", "ports", ItemKey.of(port, ("port", "protocol")), "nodePort"
    elif key == ("batch", "Job") and not dig(obj, "spec", "manualSelector"):
        yield "spec", "selector"
        yield from _job_labels(_JOB_LABELS)
    elif key == ("", "Pod"):
        for volume in items(obj, "spec", "volumes"):
            if _is_token(volume):
                yield "spec", "volumes", ItemKey.named(volume["name"])
        for path, container in containers(obj):
            for mount in filter(_is_token, items(container, "volumeMounts")):
                yield (
                    *path,
                    ItemKey.named(container["name"]),
                    "volumeMounts",
                    ItemKey.of(mount, ["mountPath"]),
                )


def for_export(content: Body, live: Body) -> Body:
    """An object's view less what this cluster chose. What a file or a person set stays."""
    people = [owner for owner in managed_fields.field_managers(live) if not owner.is_system]
    chosen = [*allocated_paths(content), *_bound_paths(content)]
    for path in [p for p in chosen if not any(o.holds(p) for o in people)] + list(_noise(content)):
        content = without(content, path, tidy=True)
    return content


def withholding(content: Body) -> Body:
    return withhold_secrets(content, find_secret_paths(group_kind(content), content))


def decoding(content: Body) -> Body:
    """A Secret with each value that is text under stringData, where people can edit it."""
    if group_kind(content) != SECRET or not content.get("data"):
        return content
    plain = {k: v if v == WITHHELD else decode_base64(v) for k, v in content["data"].items()}
    parts = {
        "data": {key: content["data"][key] for key, text in plain.items() if text is None},
        "stringData": {key: text for key, text in plain.items() if text is not None},
    }
    return dict(without(content, ("data",))) | {key: part for key, part in parts.items() if part}


def idem_arguments(content: Body, api: APIResource, schema: Schema) -> Body:
    """An object as the arguments of an Idem state. A custom resource keeps its own spelling."""
    fields: Any = {k: v for k, v in content.items() if k not in ("apiVersion", "kind")}
    spelt = schema.to_idem(fields) if is_built_in(api.group) else fields
    return {"resource_id": dig(content, "metadata", "name"), **spelt}


def _bound_paths(obj: Body) -> Iterator[FieldPath]:
    """What ties an object to this cluster, unless a person asked for just that."""
    key = group_kind(obj)
    if key == _SERVICE:
        yield "spec", "ipFamilies"
    elif key == ("batch", "Job") and not dig(obj, "spec", "manualSelector"):
        yield from _job_labels(_JOB_NAMES)
    elif key == ("", "Pod"):
        yield from (("spec", "nodeName"), ("spec", "priority"))
    elif key == PVC:
        yield "spec", "volumeName"
    elif key == _VOLUME:
        yield "spec", "claimRef"
    elif key == ("", "ServiceAccount"):
        yield ("secrets",)
    if key in (PVC, _VOLUME):
        annotations = dig(obj, "metadata", "annotations", default=())
        yield from (
            ("metadata", "annotations", a) for a in annotations if a.startswith(_BINDING_NOTES)
        )


def _noise(obj: Body) -> Iterator[FieldPath]:
    key = group_kind(obj)
    yield "metadata", "ownerReferences"
    yield from (("metadata", "finalizers", ItemKey((("", name),))) for name in _SYSTEM_FINALIZERS)
    if key == NAMESPACE:
        yield from (("metadata", "labels", "kubernetes.io/metadata.name"), ("spec", "finalizers"))
    elif key == _VOLUME:
        yield from (("spec", "claimRef", "uid"), ("spec", "claimRef", "resourceVersion"))
    elif key == ("apps", "StatefulSet"):
        for number in range(len(items(obj, "spec", "volumeClaimTemplates"))):
            yield "spec", "volumeClaimTemplates", number, "status"
    elif obj.get("aggregationRule"):
        yield ("rules",)


def _job_labels(names: tuple[str, ...]) -> Iterator[FieldPath]:
    for holder in (("metadata",), ("spec", "template", "metadata")):
        yield from ((*holder, "labels", name) for name in names)


def _is_token(volume: Body) -> bool:
    return str(volume.get("name")).startswith("kube-api-access-")
