"""Knows how a StatefulSet is tied to its pods and to the claims made from its templates."""

import re

from kconsole.model.body import Body, FieldPath, dig
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import GroupKind

CLAIM_SIZE: FieldPath = ("spec", "resources", "requests", "storage")
"""Where a claim, or a claim template, asks for its size."""

WHEN_DELETED: FieldPath = ("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
_IMMUTABLE_FIELD_DEFAULTS = {
    "selector": None,
    "serviceName": "",
    "podManagementPolicy": "OrderedReady",
}
"""The immutable fields of its spec other than the claim templates, with their defaults."""


def claim_templates(stateful_set: Body) -> dict[str, Body]:
    """Return a StatefulSet's claim templates by name."""
    templates = items(stateful_set, "spec", "volumeClaimTemplates")
    return {str(dig(template, "metadata", "name")): template for template in templates}


def claims_from(template: str, stateful_set: str, claims: list[Body]) -> list[Body]:
    """Pick the claims that a template made, by their names: TEMPLATE-STATEFULSET-ORDINAL."""
    name = re.compile(re.escape(f"{template}-{stateful_set}-") + r"\d+")
    return [claim for claim in claims if name.fullmatch(claim["metadata"]["name"])]


def is_rolled(pod: Body, stateful_set: Body) -> bool:
    """Tell whether a StatefulSet's rollout reaches a pod: it skips those below its partition."""
    spec = stateful_set["spec"]
    first_ordinal = dig(spec, "ordinals", "start", default=0)
    partition = dig(spec, "updateStrategy", "rollingUpdate", "partition", default=0)
    ordinal = pod["metadata"]["name"].rpartition("-")[2]
    return bool(ordinal.isdecimal() and int(ordinal) >= first_ordinal + partition)


def deletes_its_claims(stateful_set: Body) -> bool:
    """Tell whether a StatefulSet's retention policy deletes its claims along with it."""
    return bool(dig(stateful_set, *WHEN_DELETED) == "Delete")


def can_adopt_pods(old: Body, new: Body) -> bool:
    """Tell whether a new StatefulSet can take over the running pods of the one that it replaces.

    Of the immutable fields, only claim templates may differ. None may be added: the controller
    would try for ever to add its volume to the running pods.
    """
    if GroupKind.of(old) != gvk.STATEFUL_SET:
        return False
    return claim_templates(new).keys() <= claim_templates(old).keys() and all(
        dig(old, "spec", field, default=default) == dig(new, "spec", field, default=default)
        for field, default in _IMMUTABLE_FIELD_DEFAULTS.items()
    )


def claims_dropped_by_scaling(before: Body, after: Body) -> list[str]:
    """Name the claims that a StatefulSet's retention policy deletes with the pods that it sheds."""
    policy = dig(after, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
    if GroupKind.of(after) != gvk.STATEFUL_SET or policy != "Delete":
        return []
    name, staying = after["metadata"]["name"], _ordinals(after)
    shed = [ordinal for ordinal in _ordinals(before) if ordinal not in staying]
    return [
        f"{template}-{name}-{ordinal}" for ordinal in shed for template in claim_templates(after)
    ]


def _ordinals(stateful_set: Body) -> range:
    """Return the ordinals of a StatefulSet's pods; none if its replicas are not yet known."""
    first = dig(stateful_set, "spec", "ordinals", "start", default=0)
    replicas = dig(stateful_set, "spec", "replicas", default=1)
    are_known = isinstance(first, int) and isinstance(replicas, int)
    return range(first, first + replicas) if are_known else range(0)
