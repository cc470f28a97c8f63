"""Builds small Kubernetes objects and files for tests."""

from pathlib import Path
from textwrap import dedent

from kconsole.yamlio.writer import dump_yaml


def obj(api_version, kind, name, metadata=None, **fields):
    """Build a manifest of any kind."""
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
        **fields,
    }


def config_map(name="settings", metadata=None, **data):
    return obj("v1", "ConfigMap", name, metadata, data=data)


def secret(name="login", **values):
    return obj("v1", "Secret", name, stringData=values)


def namespace(name):
    return obj("v1", "Namespace", name)


def workload(kind, name, image, container=None, pod=None, metadata=None, **spec):
    """Build a workload with one container. `container` and `pod` add fields to those specs."""
    containers = [{"name": "app", "image": image, **(container or {})}]
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": containers, **(pod or {})},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    if kind == "StatefulSet":
        spec.setdefault("serviceName", name)  # Older servers require it.
    return obj("apps/v1", kind, name, metadata, spec=spec)


def deployment(name="web", image="web:1", **more):
    return workload("Deployment", name, image, **more)


def job(name="migrate", image="migrate:1"):
    pod = {"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]}
    return obj("batch/v1", "Job", name, spec={"backoffLimit": 0, "template": {"spec": pod}})


def service(name="web", ports=({"port": 80},), **spec):
    return obj(
        "v1", "Service", name, spec={"selector": {"app": name}, "ports": list(ports), **spec}
    )


def claim(name="data", **spec):
    """Build a PersistentVolumeClaim."""
    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return obj("v1", "PersistentVolumeClaim", name, spec=wanted | spec)


def definition(group, kind="Kiln", spec=None, scope="Namespaced", **version):
    """Build a CustomResourceDefinition. `spec` gives its properties; by default any are allowed."""
    schemaless = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    fields = {
        "spec": {"type": "object", "properties": spec} if spec else schemaless,
        "status": schemaless,
    }
    schema = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    plural = f"{kind.lower()}s"
    return obj(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"{plural}.{group}",
        spec={
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": "v1", "served": True, "storage": True, "schema": schema, **version}
            ],
        },
    )


def file(*objects, name="app.yaml"):
    """Write objects to a YAML file, and return its path."""
    return write(name, "---\n".join(map(dump_yaml, objects)))


def write(name, text):
    """Write dedented text to a file, creating its folders, and return its path."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def pod(name="web", *images, metadata=None, **spec):
    """Build a bare pod, with a container for each image, named after it."""
    containers = [{"name": each.partition(":")[0], "image": each} for each in images or ["app:1"]]
    return obj("v1", "Pod", name, metadata, spec={"containers": containers, **spec})
