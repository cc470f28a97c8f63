"""A first draft of a new object: an example for common kinds, else what the schema demands."""

from typing import Any

from kconsole.model.body import Body
from kconsole.providers.kubernetes.client.discovery import APIResource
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
_EXAMPLES: dict[str, Body] = {
    "apps/Deployment": {"spec": {"replicas": 1, **_PODS}},
    "apps/StatefulSet": {"spec": {"replicas": 1, "serviceName": _NAME, **_PODS}},
    "apps/DaemonSet": {"spec": _PODS},
    "batch/Job": {"spec": _JOB},
    "batch/CronJob": {"spec": {"schedule": "0 3 * * *", "jobTemplate": {"spec": _JOB}}},
    "/Pod": {"spec": _CONTAINERS},
    "/Service": {"spec": {"selector": _LABELS, "ports": [{"port": 80, "targetPort": 8080}]}},
    "/ConfigMap": {"data": {"key": "value"}},
    "/Secret": {"stringData": {"key": "value"}},
    "/PersistentVolumeClaim": {
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    },
    "networking.k8s.io/Ingress": {
        "spec": {
            "rules": [
                {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": _BACKEND}]}}
            ]
        }
    },
}
_BLANKS = {"integer": 0, "number": 0, "boolean": False}


def template(api: APIResource, namespace: str, schema: Schema) -> Body:
    metadata = {"name": _NAME, **({"namespace": namespace} if api.namespaced else {})}
    fields = _EXAMPLES.get(f"{api.group}/{api.kind}")
    if fields is None:
        wanted = [*schema.node.get("required", ()), *({"spec"} & schema.properties.keys())]
        fields = {name: _blank(schema.child(name), 6) for name in wanted if name != "metadata"}
    return {"apiVersion": api.api_version, "kind": api.kind, "metadata": metadata, **fields}


def _blank(schema: Schema, depth: int) -> Any:
    node = schema.node
    if node.get("type") == "array":
        return [_blank(schema.child(0), depth - 1)] if depth else []
    if node.get("type") == "object" or schema.properties:
        required = node.get("required", ()) if depth else ()
        return {name: _blank(schema.child(name), depth - 1) for name in required}
    return node.get("default") or next(
        iter(node.get("enum", ())), _BLANKS.get(node.get("type", ""), "")
    )
