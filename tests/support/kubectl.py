"""Runs kubectl and Helm: the other writers, and a witness that shares no code with kconsole."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import direct


class Kubectl:
    def __init__(self, tools, box):
        self.tools = tools
        self.box = box
        self.namespace = "default"

    def __call__(self, *arguments, stdin=None, check=True, program="kubectl"):
        process = self.run(*arguments, stdin=stdin, program=program)
        assert process.returncode == 0 or not check, process.stderr
        return process.stdout

    def run(self, *arguments, stdin=None, program="kubectl"):
        """Return the finished process, whatever its exit code."""
        return subprocess.run(
            [self.tools / program, "-n", self.namespace, *map(str, arguments)],
            input=stdin if isinstance(stdin, str | None) else json.dumps(stdin),
            env={
                "KUBECONFIG": str(self.box.kubeconfig),
                "HOME": str(self.box.folder),
                "PATH": os.defpath,
                "GOGC": "off",  # They end at once, and start sooner so.
            },
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    def skip_before(self, minor, lacking):
        """Skip a test on a server that is too old for it; the sandbox's own never is."""
        if int(json.loads(self("get", "--raw", "/version"))["minor"]) < minor:
            pytest.skip(f"Kubernetes before 1.{minor} lacks {lacking}")

    def helm(self, *arguments):
        return self(*arguments, program="helm")

    def get(self, *resource):
        """Return an object with its managed fields; None if it does not exist."""
        if path := direct.path_of(self.namespace, *resource):
            return direct.request(self.box, "GET", path)
        found = self("get", *resource, "-o", "json", "--ignore-not-found", "--show-managed-fields")
        return json.loads(found) if found else None

    def tls(self):
        return direct.tls(self.box)

    def listed(self, path):
        """Return the objects at a list's path, none if it is not served. This starts no process."""
        found = direct.request(self.box, "GET", path) or {"items": []}
        return [{"kind": found["kind"].removesuffix("List"), **each} for each in found["items"]]

    def create(self, *objects):
        resources = [direct.BY_TYPE.get((each["apiVersion"], each["kind"])) for each in objects]
        if not all(resources):
            self("create", "-f", "-", stdin=_as_list_object(objects))
            return
        for resource, each in zip(resources, objects, strict=True):
            path = resource.path(each["metadata"].get("namespace") or self.namespace)
            query = "fieldManager=kubectl-create&fieldValidation=Strict"
            direct.request(self.box, "POST", f"{path}?{query}", each)

    def apply(self, *objects, manager=None):
        """Apply objects client-side, or server-side under a field manager's name."""
        server_side = ("--server-side", f"--field-manager={manager}") if manager else ()
        self("apply", *server_side, "-f", "-", stdin=_as_list_object(objects))

    def patch(self, resource, patch, *more):
        if path := direct.path_of(self.namespace, resource, *more):
            path += "?fieldManager=kubectl-patch"
            direct.request(self.box, "PATCH", path, patch, "application/merge-patch+json")
        else:
            self("patch", resource, "--type=merge", "-p", json.dumps(patch), *more)

    def wait(self, resource, condition):
        self("wait", resource, f"--for={condition}", "--timeout=90s")

    def wait_until_allowed(self, user, verb, resource, *more):
        """Wait until a new binding counts: the server's authorizer reads from a cache."""
        deadline, question = time.monotonic() + 90, ("auth", "can-i", verb, resource, *more)
        while self(*question, f"--as={user}", check=False).strip() != "yes":
            assert time.monotonic() < deadline, f"{user} may not {verb} {resource}"

    def start(self, *objects):
        """Create objects, and wait until the workloads and pods among them are ready."""
        self.create(*objects)
        for each in objects:
            name = f"{each['kind'].lower()}/{each['metadata']['name']}"
            if each["kind"] == "Pod":
                self.wait(name, "condition=Ready")
            elif each["kind"] in ("Deployment", "StatefulSet", "DaemonSet"):
                self("rollout", "status", name, "--timeout=90s")

    def remove_what_fails(self, namespace):
        """Delete a namespace's workloads if a pod there is not ready, or it would retry for ever."""
        pods = self.listed(direct.BY_NAME["pod"].path(namespace))
        if any(_is_unready(pod) for pod in pods):
            for kind in ("cj", "job", "deploy", "rs", "sts", "ds", "pod"):
                direct.request(self.box, "DELETE", direct.BY_NAME[kind].path(namespace))

    def stop_pods(self):
        """Delete the namespace's workloads, and give their pods a second to end."""
        self("delete", "deployments,replicasets,jobs", "--all", "--wait=false")
        self("delete", "pods", "--all", "--grace-period=1", "--wait=false")

    def pods(self, *selection):
        """Return the names of pods, sorted."""
        return sorted(
            self("get", "pods", *selection, "-o", "jsonpath={.items[*].metadata.name}").split()
        )

    def version(self, *resource):
        """Return an object's resourceVersion."""
        return self.get(*resource)["metadata"]["resourceVersion"]

    def container(self, resource="deploy/web"):
        """Return a workload's first container."""
        return self.get(resource)["spec"]["template"]["spec"]["containers"][0]


def _is_unready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return pod["status"]["phase"] != "Succeeded" and conditions.get("Ready") != "True"


def _as_list_object(objects):
    return {"apiVersion": "v1", "kind": "List", "items": list(objects)}


def kubeconfig(kubectl, name, *, cluster=None, user=None, **top_level):
    """Write a kubeconfig like the sandbox's, with one context of this name; return its path."""
    sandbox_config = json.loads(kubectl.box.kubeconfig.read_text())
    label = Path(name).name
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": label,
        "clusters": [
            {"name": label, "cluster": sandbox_config["clusters"][0]["cluster"] | (cluster or {})}
        ],
        "users": [
            {"name": label, "user": sandbox_config["users"][0]["user"] if user is None else user}
        ],
        "contexts": [{"name": label, "context": {"cluster": label, "user": label}}],
    }
    path = Path(f"{name}.conf").absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        json.dumps(
            config | {key.replace("_", "-"): value for key, value in top_level.items()}, indent=1
        )
    )
    return path


def limited(kubectl, verbs, resources="deployments,configmaps,pods"):
    """Write the kubeconfig of a service account with just these rights in the test's namespace."""
    kubectl("create", "serviceaccount", "limited")
    kubectl("create", "role", "limited", f"--verb={verbs}", f"--resource={resources}")
    kubectl(
        "create",
        "rolebinding",
        "limited",
        "--role=limited",
        f"--serviceaccount={kubectl.namespace}:limited",
    )
    account = f"system:serviceaccount:{kubectl.namespace}:limited"
    resource, _, subresource = resources.split(",")[0].partition("/")
    kubectl.wait_until_allowed(
        account, verbs.split(",")[0], resource, f"--subresource={subresource}"
    )
    return kubeconfig(
        kubectl, "limited", user={"token": kubectl("create", "token", "limited").strip()}
    )
