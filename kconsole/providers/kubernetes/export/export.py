"""Turns a live object into one that can be applied again, here or to an empty cluster."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kconsole.model.body import Body, FieldPath, ItemKey, dig, put, without
from kconsole.providers.kubernetes.export.allocated import allocated_paths, job_label_paths
from kconsole.providers.kubernetes.export.owners import with_owners_noted
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.marks.app_marks import MEMBER_LABEL
from kconsole.providers.kubernetes.marks.argo_cd import TRACKING_ID
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    RESTARTED_AT,
    has_finished,
    items,
    template_path,
)
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in
from kconsole.providers.kubernetes.objects.schema import Schema
from kconsole.providers.kubernetes.ownership.managed_fields import FieldManager, field_managers
from kconsole.providers.kubernetes.ownership.origin import PROVISIONED_BY, TOKEN_TYPE

_PathRule = Callable[[Body], Iterable[FieldPath]]

VOLUME_NAME = ("spec", "volumeName")
_PROVISIONED_NAME = re.compile(r"pvc-[0-9a-f-]{36}")
_BOOKKEEPING_PREFIXES = (
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-prov",
    "kubernetes.io/service-account.uid",
    "kubernetes.io/legacy-token-",
    "kubernetes.io/limit-ranger",
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/",
    "endpoints.kubernetes.io/",
    "control-plane.alpha.kubernetes.io/leader",
    "cloud.google.com/neg-status",
    "cni.projectcalico.org/podIP",
    "cni.projectcalico.org/containerID",
    "k8s.v1.cni.cncf.io/network-status",
    "field.cattle.io/publicEndpoints",
    "kopf.zalando.org/last-handled-configuration",
)
"""Prefixes of the annotations and labels in which controllers record what they have done."""
_PREFIXES_NEEDED_TO_DELETE_A_DISK = (
    PROVISIONED_BY,
    "volume.kubernetes.io/provisioner-deletion-secret",
)
_SYSTEM_FINALIZERS = (
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
    "foregroundDeletion",
)
_NAME_NAMESPACE_AND_APP_PATHS = (
    ("metadata", "name"),
    ("metadata", "namespace"),
    MEMBER_LABEL,
    ("metadata", "annotations", "meta.helm.sh/release-name"),
    ("metadata", "annotations", "meta.helm.sh/release-namespace"),
    ("metadata", "annotations", "kubernetes.io/change-cause"),
    TRACKING_ID,
)
_CA_INJECTORS = ("cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle")


def for_export(content: Body, live: Body) -> Body:
    """Remove from a manifest what this cluster chose for it, and what means nothing elsewhere.

    `content` is the manifest, and `live` the same object with its managedFields. By those, a
    cluster-specific field stays if anything but Kubernetes itself set it, and a controller's
    bookkeeping stays if a person's tool, such as kubectl, set it.
    """
    kind, managers = GroupKind.of(content), field_managers(live)
    non_system = [manager for manager in managers if not manager.is_system]
    people = [manager for manager in managers if manager.acts_for_people]
    # A reference has a `path` if a controller may have filled it in, as with a pod's nodeName.
    references = (edge for edge in edges_from(content) if edge.path)
    cluster_specific = [
        *allocated_paths(content),
        # The bond between a claim and its volume is not removed with the other references.
        *(edge.path for edge in references if edge.verb not in (Verb.BINDS, Verb.RESERVED_FOR)),
        *(_CLUSTER_SPECIFIC[kind](content) if kind in _CLUSTER_SPECIFIC else ()),
    ]
    from_controllers = [*controller_bookkeeping_paths(content), *_injected_ca_bundles(content)]
    for path in (
        *(path for path in cluster_specific if not any(each.owns(path) for each in non_system)),
        *(path for path in from_controllers if not any(each.owns(path) for each in people)),
        ("metadata", "ownerReferences"),
        *_controllers_finalizers(content, managers),
        *(_NEVER_EXPORTED[kind](content) if kind in _NEVER_EXPORTED else ()),
    ):
        content = without(content, path, tidy=True)
    return content


def for_comparison(content: Body, live: Body) -> Body:
    """Strip an object as for an export, and of its name, namespace, app marks and restart time."""
    body, template = for_export(content, live), template_path(content) or ()
    for path in (*_NAME_NAMESPACE_AND_APP_PATHS, (*template, *RESTARTED_AT)):
        body = without(body, path, tidy=True)
    return body


def for_restore(content: Body, live: Body, *, volume_lasts: bool) -> Body:
    """Build the manifest that brings a deleted object back. `live` is that object with its status.

    Its owners are noted by name, a finished Job is suspended, and a Released volume stays so.
    `volume_lasts` says that a claim's volume will still be there, even if it was provisioned.
    """
    kind, body = GroupKind.of(content), with_owners_noted(for_export(content, live), content)
    if kind == gvk.JOB and has_finished(live):
        body = put(body, ("spec", "suspend"), value=True)
    elif kind == gvk.PVC and volume_lasts and (volume := dig(content, *VOLUME_NAME)):
        body = put(body, VOLUME_NAME, volume)
    elif kind == gvk.PV and dig(live, "status", "phase") == "Released":
        # Without the uid, a new claim of the same name would be handed the old one's data.
        path = ("spec", "claimRef", "uid")
        body = put(body, path, dig(content, *path, default=""))
    return body


def is_provisioned_name(volume: object) -> bool:
    """Tell whether a volume has the name that a provisioner gives: pvc-UID."""
    return bool(_PROVISIONED_NAME.fullmatch(str(volume)))


def idem_arguments(content: Body, api: APIResource, schema: Schema) -> Body:
    """Convert a manifest to the arguments of a state in Idem's SLS syntax, with snake_case keys.

    A custom resource keeps its keys as they are. `resource_id` is Idem's word for the name.
    """
    fields: Any = {k: v for k, v in content.items() if k not in ("apiVersion", "kind")}
    arguments = schema.to_idem(fields) if is_built_in(api.group) else fields
    return {"resource_id": dig(content, "metadata", "name"), **arguments}


def outcome_of(obj: Body | None) -> Body:
    """Keep of a status only what says how an object ended: its phase, and its true conditions."""
    conditions = (
        each for each in items(obj, "status", "conditions") if each.get("status") == "True"
    )
    return {
        "phase": dig(obj, "status", "phase"),
        "conditions": [{"type": each.get("type"), "status": "True"} for each in conditions],
    }


def controller_bookkeeping_paths(obj: Body) -> Iterator[FieldPath]:
    """Yield the annotations and labels in which controllers record what they have done."""
    for field in ("annotations", "labels"):
        for name in dig(obj, "metadata", field, default=()):
            if name.startswith(_BOOKKEEPING_PREFIXES) and not name.startswith(
                _PREFIXES_NEEDED_TO_DELETE_A_DISK
            ):
                yield "metadata", field, name


def _controllers_finalizers(obj: Body, managers: list[FieldManager]) -> Iterator[FieldPath]:
    """Yield the paths of the finalizers that a controller added, and not the object's author.

    The controller adds them again; without it, they would block a delete for ever. An author is a
    tool such as kubectl or Helm, or any manager outside Kubernetes itself that owns more than
    metadata. With no managedFields to tell by, only Kubernetes' own finalizers are yielded.
    """
    for name in dig(obj, "metadata", "finalizers", default=()):
        # The key "" picks an item of a list of strings by its value.
        path = ("metadata", "finalizers", ItemKey((("", name),)))
        is_authors = any(
            each.owns(path) and (each.acts_for_people or set(each.fields) != {"metadata"})
            for each in managers
            if not each.is_system
        )
        if name in _SYSTEM_FINALIZERS or (managers and not is_authors):
            yield path


def _injected_ca_bundles(obj: Body) -> Iterator[FieldPath]:
    """Yield the CA bundles that an injector keeps up to date, and would fill in again."""
    annotations = dig(obj, "metadata", "annotations", default=())
    if any(name.startswith(_CA_INJECTORS) for name in annotations):
        yield "spec", "caBundle"
        yield "spec", "conversion", "webhook", "clientConfig", "caBundle"
        for webhook in items(obj, "webhooks"):
            yield "webhooks", ItemKey.of(webhook, ["name"]), "clientConfig", "caBundle"


def _claim_template_statuses(stateful_set: Body) -> Iterator[FieldPath]:
    """Yield the path of the empty status that the server adds to each volumeClaimTemplate."""
    for number in range(len(items(stateful_set, "spec", "volumeClaimTemplates"))):
        yield "spec", "volumeClaimTemplates", number, "status"


def _issued_token(secret: Body) -> Iterator[FieldPath]:
    """Yield what the token controller fills in. A token is void once its account is made anew."""
    if secret.get("type") == TOKEN_TYPE:
        yield from (("data", key) for key in ("token", "ca.crt", "namespace"))


_CLUSTER_SPECIFIC: dict[GroupKind, _PathRule] = {
    gvk.SERVICE: lambda _: [("spec", "ipFamilies")],
    gvk.JOB: lambda job: job_label_paths(job, "job-name"),
    gvk.POD: lambda _: [
        *(("spec", field) for field in ("priority", "preemptionPolicy", "overhead")),
        *(("metadata", "labels", f"topology.kubernetes.io/{key}") for key in ("zone", "region")),
    ],
    gvk.PVC: lambda claim: [VOLUME_NAME] if is_provisioned_name(dig(claim, *VOLUME_NAME)) else [],
    gvk.SECRET: _issued_token,
}
"""Fields, other than references, that this cluster fills in. They stay if a person set them."""

_NEVER_EXPORTED: dict[GroupKind, _PathRule] = {
    gvk.NAMESPACE: lambda _: [
        ("metadata", "labels", "kubernetes.io/metadata.name"),
        ("spec", "finalizers"),
    ],
    gvk.POD: lambda _: [("spec", "ephemeralContainers")],
    gvk.PV: lambda _: [("spec", "claimRef", "uid"), ("spec", "claimRef", "resourceVersion")],
    gvk.STATEFUL_SET: _claim_template_statuses,
    gvk.CLUSTER_ROLE: lambda role: [("rules",)] if role.get("aggregationRule") else [],
    gvk.CSR: lambda _: [("spec", field) for field in ("username", "uid", "groups", "extra")],
}
"""Fields that go whoever set them."""
