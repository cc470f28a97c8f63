"""The shape of an object: what is content, what is bookkeeping, and where its pods are."""

import re
from collections.abc import Iterator
from typing import Any

from kconsole.model.body import Body, FieldPath, dig, has_path, put, without
from kconsole.providers.kubernetes.client.discovery import APIResource
from kconsole.providers.kubernetes.objects.secrets import LAST_APPLIED

_BOOKKEEPING = frozenset(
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
        # kapp keeps copies of the object too.
        "kapp.k14s.io/original",
        "kapp.k14s.io/original-diff",
    }
)
_TEMPLATES: tuple[FieldPath, ...] = (
    ("spec", "template"),
    ("spec", "jobTemplate", "spec", "template"),
    ("template",),
)
_SET_OPERATORS = {
    "In": "{} in ({})",
    "NotIn": "{} notin ({})",
    "Exists": "{}",
    "DoesNotExist": "!{}",
}


def group_kind(obj: Body) -> tuple[str, str]:
    return obj["apiVersion"].rpartition("/")[0], obj["kind"]


def strip_server_fields(obj: Body, api: APIResource) -> Body:
    """What can be desired of an object: no status, no bookkeeping and no alias."""
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    if isinstance(annotations := metadata.get("annotations"), dict):
        kept = {k: v for k, v in annotations.items() if k not in _BOOKKEEPING_ANNOTATIONS}
        metadata["annotations"] = kept
        if not kept:
            del metadata["annotations"]
    content: Body = {"apiVersion": api.api_version, "kind": api.kind, "metadata": metadata}
    content.update((key, value) for key, value in obj.items() if key not in content)
    if api.has_status:
        content.pop("status", None)
    pod = pod_spec_path(content)
    if pod and "." not in api.group and (account := dig(content, *pod, "serviceAccount")):
        if not has_path(content, (*pod, "serviceAccountName")):
            content = put(content, (*pod, "serviceAccountName"), account)
        content = without(content, (*pod, "serviceAccount"))
    return content


def template_path(obj: Body) -> FieldPath | None:
    return next((path for path in _TEMPLATES if has_path(obj, (*path, "spec", "containers"))), None)


def pod_spec_path(obj: Body) -> FieldPath | None:
    if obj.get("kind") == "Pod":
        return ("spec",)
    template = template_path(obj)
    return None if template is None else (*template, "spec")


def items(node: Any, *path: str) -> list[Body]:
    """The maps in the list at a path. A body from a file may have anything there."""
    found = dig(node, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def containers(obj: Body) -> Iterator[tuple[FieldPath, Body]]:
    """Each container with the path of its list, the ordinary ones first."""
    pod = pod_spec_path(obj)
    for field in ("containers", "initContainers") if pod else ():
        for container in items(dig(obj, *pod or ()), field):
            yield (*(pod or ()), field), container


def uses(obj: Body) -> set[tuple[str, str]]:
    """The kind and name of each ConfigMap, Secret and claim that an object's pods read."""
    spec = dig(obj, *pod_spec_path(obj) or ("none",))
    found = [("Secret", secret.get("name")) for secret in items(spec, "imagePullSecrets")]
    for volume in items(spec, "volumes"):
        found.append(("PersistentVolumeClaim", dig(volume, "persistentVolumeClaim", "claimName")))
        for source in (volume, *items(volume, "projected", "sources")):
            found.append(("ConfigMap", dig(source, "configMap", "name")))
            found += [("Secret", dig(source, "secret", key)) for key in ("name", "secretName")]
    for _, container in containers(obj):
        values = [variable.get("valueFrom") for variable in items(container, "env")]
        for origin in (*values, *items(container, "envFrom")):
            for kind, field in (("ConfigMap", "configMap"), ("Secret", "secret")):
                found += [(kind, dig(origin, field + ref, "name")) for ref in ("Ref", "KeyRef")]
    return {(kind, name) for kind, name in found if isinstance(name, str)}


def name_selector(name: str) -> str:
    return "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


def selector_of(obj: Body) -> str:
    """The label selector of a workload's or a Service's pods."""
    selector = dig(obj, "spec", "selector", default={})
    if not isinstance(selector, dict):
        return str(selector)
    structured = isinstance(selector.get("matchLabels"), dict) or items(
        selector, "matchExpressions"
    )
    labels = selector.get("matchLabels", {}) if structured else selector
    terms = [f"{key}={value}" for key, value in labels.items()]
    for term in items(selector, "matchExpressions"):
        terms.append(
            _SET_OPERATORS[term["operator"]].format(term["key"], ",".join(term.get("values", ())))
        )
    return ",".join(terms)


def condition(obj: Body, name: str) -> Body:
    return next((c for c in items(obj, "status", "conditions") if c.get("type") == name), {})


def controller(obj: Body) -> Body | None:
    owners = items(obj, "metadata", "ownerReferences")
    return next((owner for owner in owners if owner.get("controller")), None)


def uid_of(obj: Body | None) -> str:
    return str(dig(obj, "metadata", "uid", default=""))


def is_terminating(obj: Body | None) -> bool:
    return has_path(obj, ("metadata", "deletionTimestamp"))
