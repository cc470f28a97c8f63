"""Turns a live object into one that can be applied again, here or to an empty cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kconsole.model.body import Body, FieldPath, ItemKey, dig, has_path, without
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.allocated import allocated_paths, job_label_paths
from kconsole.providers.kubernetes.objects.fields import is_terminating, items
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in
from kconsole.providers.kubernetes.objects.managed_fields import field_managers
from kconsole.providers.kubernetes.objects.relations import Verb, edges_from
from kconsole.providers.kubernetes.objects.schema import Schema

_PathRule = Callable[[Body], Iterable[FieldPath]]

_BINDING_ANNOTATIONS = (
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
    """Tell whether a controller makes this object, so that a snapshot should leave it out."""
    managers = field_managers(obj)
    by_kind = _GENERATED.get(GroupKind.of(obj))
    return bool(
        edges_from(obj, Verb.OWNED_BY, Verb.CONTROLLED_BY)
        or is_terminating(obj)
        or (managers and all(manager.is_system for manager in managers))
        or (by_kind and by_kind(obj))
    )


def for_export(content: Body, live: Body) -> Body:
    """Remove from an object what this cluster chose for it, and what means nothing elsewhere.

    The managedFields of `live` say who set what: a value that a file or a person set stays.
    """
    kind = GroupKind.of(content)
    people = [manager for manager in field_managers(live) if not manager.is_system]
    cluster_specific = [
        *allocated_paths(content),
        *(edge.path for edge in edges_from(content) if edge.path),
        *(_CLUSTER_SPECIFIC[kind](content) if kind in _CLUSTER_SPECIFIC else ()),
    ]
    for path in (
        *(path for path in cluster_specific if not any(each.owns(path) for each in people)),
        ("metadata", "ownerReferences"),
        *(("metadata", "finalizers", ItemKey((("", name),))) for name in _SYSTEM_FINALIZERS),
        *(_NEVER_EXPORTED[kind](content) if kind in _NEVER_EXPORTED else ()),
    ):
        content = without(content, path, tidy=True)
    return content


def idem_arguments(content: Body, api: APIResource, schema: Schema) -> Body:
    """Convert an object to the arguments of an Idem state. A custom resource keeps its keys."""
    fields: Any = {k: v for k, v in content.items() if k not in ("apiVersion", "kind")}
    arguments = schema.to_idem(fields) if is_built_in(api.group) else fields
    return {"resource_id": dig(content, "metadata", "name"), **arguments}


def _binding_annotations(obj: Body) -> Iterator[FieldPath]:
    """Yield the annotations by which controllers record how a claim or volume was bound."""
    for name in dig(obj, "metadata", "annotations", default=()):
        if name.startswith(_BINDING_ANNOTATIONS):
            yield "metadata", "annotations", name


def _claim_template_statuses(stateful_set: Body) -> Iterator[FieldPath]:
    for number in range(len(items(stateful_set, "spec", "volumeClaimTemplates"))):
        yield "spec", "volumeClaimTemplates", number, "status"


_GENERATED: dict[GroupKind, Callable[[Body], bool]] = {
    gvk.SERVICE_ACCOUNT: lambda obj: (
        obj["metadata"]["name"] == "default" and not field_managers(obj)
    ),
    gvk.SECRET: lambda obj: obj.get("type") == "kubernetes.io/service-account-token",
    gvk.PV: lambda obj: has_path(
        obj, ("metadata", "annotations", "pv.kubernetes.io/provisioned-by")
    ),
    gvk.API_SERVICE: lambda obj: has_path(
        obj, ("metadata", "labels", "kube-aggregator.kubernetes.io/automanaged")
    ),
}
"""How to tell a generated object that has no owner."""

_CLUSTER_SPECIFIC: dict[GroupKind, _PathRule] = {
    gvk.SERVICE: lambda _: [("spec", "ipFamilies")],
    gvk.JOB: lambda job: job_label_paths(job, "job-name"),
    gvk.POD: lambda _: [("spec", "priority")],
    gvk.PVC: _binding_annotations,
    gvk.PV: _binding_annotations,
}
"""Fields, other than references, that this cluster fills in. They stay if a person set them."""

_NEVER_EXPORTED: dict[GroupKind, _PathRule] = {
    gvk.NAMESPACE: lambda _: [
        ("metadata", "labels", "kubernetes.io/metadata.name"),
        ("spec", "finalizers"),
    ],
    gvk.PV: lambda _: [("spec", "claimRef", "uid"), ("spec", "claimRef", "resourceVersion")],
    gvk.STATEFUL_SET: _claim_template_statuses,
    gvk.CLUSTER_ROLE: lambda role: [("rules",)] if role.get("aggregationRule") else [],
}
"""Fields that go whoever set them."""
