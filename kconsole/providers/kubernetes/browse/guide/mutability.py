"""Knows which fields the API server lets change on an object that exists."""

import re

from kconsole.model.field_guide import FieldPlace
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind
from kconsole.providers.kubernetes.objects.schema import Schema

FIXED = "cannot change in place"
FREE = "can change in place"
_REPLACES_PODS = "a change replaces the pods"
_GROWS = "can only grow"
_RESIZES = "changes by a resize"
_UNMARKED = "not marked immutable"
_SAYS_IMMUTABLE = re.compile(r"\b(is|are) immutable\b|\. Immutable\.|\bcannot be updated\.", re.I)


def _each_is(verdict: str, *paths: str) -> dict[str, str]:
    """Give the same verdict on whether they can change to several field paths."""
    return dict.fromkeys(paths, verdict)


_MUTABILITY_IN_ANY_KIND = _each_is(
    FIXED, "apiVersion", "kind", "metadata.name", "metadata.namespace"
) | _each_is(FREE, "metadata.labels", "metadata.annotations", "metadata.finalizers")
_WORKLOAD = {"spec.selector": FIXED, "spec.template": _REPLACES_PODS}
_MUTABILITY_BY_KIND: dict[GroupKind, dict[str, str]] = {
    gvk.DEPLOYMENT: _WORKLOAD,
    gvk.DAEMON_SET: _WORKLOAD,
    gvk.REPLICA_SET: {"spec.selector": FIXED},
    gvk.STATEFUL_SET: _WORKLOAD
    | _each_is(FIXED, "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"),
    gvk.JOB: {"spec": FIXED}
    | _each_is(FREE, "spec.parallelism", "spec.suspend", "spec.activeDeadlineSeconds")
    | _each_is(
        FREE, "spec.backoffLimit", "spec.ttlSecondsAfterFinished", "spec.podReplacementPolicy"
    ),
    gvk.CRON_JOB: {"spec.jobTemplate": "a change holds from the next Job"},
    gvk.POD: {"spec": FIXED, "spec.containers.resources": _RESIZES, "spec.tolerations": _GROWS}
    | _each_is(FREE, "spec.containers.image", "spec.initContainers.image")
    | {"spec.activeDeadlineSeconds": "can only shrink"},
    gvk.SERVICE: _each_is(FIXED, "spec.clusterIP", "spec.clusterIPs", "spec.loadBalancerClass")
    | {"spec.healthCheckNodePort": FIXED},
    gvk.PVC: {"spec": FIXED, "spec.resources": _GROWS, "spec.volumeAttributesClassName": FREE},
    gvk.CONFIG_MAP: {},
    gvk.SECRET: {"type": FIXED},
    gvk.ROLE_BINDING: {"roleRef": FIXED},
    gvk.CLUSTER_ROLE_BINDING: {"roleRef": FIXED},
    gvk.STORAGE_CLASS: _each_is(
        FIXED, "provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"
    ),
    gvk.PRIORITY_CLASS: _each_is(FIXED, "value", "preemptionPolicy"),
    **{
        kind: {}
        for kind in (
            *(gvk.CLUSTER_ROLE, gvk.HPA, gvk.INGRESS, gvk.NETWORK_POLICY, gvk.PDB),
            *(gvk.ROLE, gvk.SERVICE_ACCOUNT),
        )
    },
}
"""The longest path that leads to a field decides. In a kind with a row, the rest can change."""
_SEALED_BY_IMMUTABLE = ("data", "stringData", "binaryData", "immutable")


def is_fixed(api: APIResource, keys: tuple[str, ...], schema: Schema) -> bool:
    """Tell whether a field's schema marks it immutable, by a CEL rule or in its description.

    Kinds with hand-written rules, and metadata, go by those rules instead. In a pod template the
    description is a pod's, and does not hold.
    """
    if api.group_kind in _MUTABILITY_BY_KIND or keys[:1] == ("metadata",):
        return False
    rules = (each.get("rule", "") for each in schema.node.get("x-kubernetes-validations", ()))
    if any(rule.replace(" ", "") in ("self==oldSelf", "oldSelf==self") for rule in rules):
        return True
    return "template" not in keys and bool(_SAYS_IMMUTABLE.search(schema.description))


def change_of(api: APIResource, keys: tuple[str, ...], place: FieldPlace, *, is_fixed: bool) -> str:
    """Say in a few words, such as "can only grow", whether the field at `keys` can change.

    Rules map dotted paths to such words, and the longest path that leads to the field decides. A
    field with no rule can change if its kind has rules, and is otherwise "not marked immutable".
    `is_fixed` means that the schema marks it immutable; `place` reads the object's other fields.
    """
    rules = _MUTABILITY_IN_ANY_KIND | _MUTABILITY_BY_KIND.get(api.group_kind, {})
    is_data = (
        api.group_kind in (gvk.CONFIG_MAP, gvk.SECRET) and keys and keys[0] in _SEALED_BY_IMMUTABLE
    )
    if is_fixed or (is_data and place.read(("immutable",)) is True):
        return FIXED
    has_rule_below = not keys or any(path.startswith(".".join((*keys, ""))) for path in rules)
    if has_rule_below:
        return ""  # Its parts differ, so no one answer holds for the whole.
    paths = (".".join(keys[:length]) for length in range(len(keys), 0, -1))
    verdict = next((rules[path] for path in paths if path in rules), "")
    if verdict == _REPLACES_PODS and place.read(("spec", "updateStrategy", "type")) == "OnDelete":
        return "a change holds for new pods"
    return verdict or (FREE if api.group_kind in _MUTABILITY_BY_KIND else _UNMARKED)
