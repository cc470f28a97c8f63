"""Drafts a new object for the editor."""

from typing import Any

from kconsole.model.body import Body
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind
from kconsole.providers.kubernetes.objects.schema import Schema

_NAME = "example"
_LABELS = {"app": _NAME}
_CONTAINERS = {"containers": [{"name": "app", "image": "nginx:1.27"}]}
_PODS = {
    "selector": {"matchLabels": _LABELS},
    "template": {"metadata": {"labels": _LABELS}, "spec": _CONTAINERS},
}
_JOB = {
    "template": {
        "spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": "busybox:1.36"}]}
    }
}
_BACKEND = {"service": {"name": _NAME, "port": {"number": 80}}}
_EXAMPLES: dict[GroupKind, Body] = {
    gvk.DEPLOYMENT: {"spec": {"replicas": 1, **_PODS}},
    gvk.STATEFUL_SET: {"spec": {"replicas": 1, "serviceName": _NAME, **_PODS}},
    gvk.DAEMON_SET: {"spec": _PODS},
    gvk.JOB: {"spec": _JOB},
    gvk.CRON_JOB: {"spec": {"schedule": "0 3 * * *", "jobTemplate": {"spec": _JOB}}},
    gvk.POD: {"spec": _CONTAINERS},
    gvk.SERVICE: {"spec": {"selector": _LABELS, "ports": [{"port": 80, "targetPort": 8080}]}},
    gvk.CONFIG_MAP: {"data": {"key": "value"}},
    gvk.SECRET: {"stringData": {"key": "value"}},
    gvk.PVC: {
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    },
    gvk.INGRESS: {
        "spec": {
            "rules": [
                {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": _BACKEND}]}}
            ]
        }
    },
}
_BLANKS = {"integer": 0, "number": 0, "boolean": False}


def template(api: APIResource, namespace: str, schema: Schema) -> Body:
    """Return an example of a common kind, or else the fields that its schema requires."""
    metadata = {"name": _NAME, **({"namespace": namespace} if api.namespaced else {})}
    fields = _EXAMPLES.get(api.group_kind)
    if fields is None:
        wanted = [*schema.node.get("required", ()), *({"spec"} & schema.properties.keys())]
        # Each gets its smallest valid value, with required fields up to six levels deep.
        fields = {
            name: _blank(schema.child(name), depth=6) for name in wanted if name != "metadata"
        }
    return {"apiVersion": api.api_version, "kind": api.kind, "metadata": metadata, **fields}


def _blank(schema: Schema, depth: int) -> Any:
    """Return the smallest value that a schema allows, down to a depth."""
    node = schema.node
    if node.get("type") == "array":
        return [_blank(schema.child(0), depth - 1)] if depth else []
    if node.get("type") == "object" or schema.properties:
        required = node.get("required", ()) if depth else ()
        return {name: _blank(schema.child(name), depth - 1) for name in required}
    return node.get("default") or next(
        iter(node.get("enum", ())), _BLANKS.get(node.get("type", ""), "")
    )
