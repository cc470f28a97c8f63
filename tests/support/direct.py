"""Sends kubectl's requests for the commonest kinds itself, since each start of it takes 70 ms."""

import json
import ssl
from contextlib import closing
from functools import cache
from http.client import HTTPSConnection
from typing import NamedTuple


class Resource(NamedTuple):
    api_version: str
    kind: str
    short_name: str = ""
    is_namespaced: bool = True

    def path(self, namespace, name=""):
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        scope = f"/namespaces/{namespace}" if self.is_namespaced else ""
        return f"{root}{scope}/{self.kind.lower()}s/{name}".removesuffix("/")


_RESOURCES = [
    Resource("v1", "ConfigMap", "cm"),
    Resource("v1", "Namespace", "ns", is_namespaced=False),
    Resource("v1", "Node", is_namespaced=False),
    Resource("v1", "PersistentVolumeClaim", "pvc"),
    Resource("v1", "Pod"),
    Resource("v1", "Secret"),
    Resource("v1", "Service", "svc"),
    Resource("v1", "ServiceAccount", "sa"),
    Resource("apps/v1", "DaemonSet", "ds"),
    Resource("apps/v1", "Deployment", "deploy"),
    Resource("apps/v1", "ReplicaSet", "rs"),
    Resource("apps/v1", "StatefulSet", "sts"),
    Resource("batch/v1", "CronJob", "cj"),
    Resource("batch/v1", "Job"),
    Resource("coordination.k8s.io/v1", "Lease"),
]
BY_NAME = {name: r for r in _RESOURCES for name in (r.kind.lower(), r.short_name) if name}
BY_TYPE = {(each.api_version, each.kind): each for each in _RESOURCES}


def path_of(namespace, *words):
    """Return the path of "cm/a" or of "cm", "a"; None for other kinds, lists and options."""
    kind, *names = "/".join(map(str, words)).split("/")
    is_one_object = kind in BY_NAME and len(names) == 1 and not names[0].startswith("-")
    return BY_NAME[kind].path(namespace, names[0]) if is_one_object else None


@cache
def tls(box):
    """Make a context that trusts a sandbox's API server."""
    context = ssl.create_default_context(cafile=box.folder / "ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def request(box, method, path, body=None, content_type="application/json"):
    """Return the server's answer; None where a GET finds nothing."""
    config = json.loads(box.kubeconfig.read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": content_type}
    connection = HTTPSConnection(cluster["server"].removeprefix("https://"), context=tls(box))
    with closing(connection):
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        answer = connection.getresponse()
        text = answer.read()
    if (method, answer.status) == ("GET", 404):
        return None
    assert answer.status < 300, text
    return json.loads(text)
