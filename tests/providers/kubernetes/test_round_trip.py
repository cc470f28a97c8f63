"""A snapshot comes back as it was: describe, delete and apply give the same objects."""

import difflib
import json
import re

from kconsole.model.body import dig
from kconsole.sandbox.sandbox import Sandbox
from tests.support.objects import claim, config_map, deployment, file, obj
from tests.support.running import install_chart
from tests.support.samples import samples, volume

NEVER_RESTORED = {"Event": "a record of the past", "Node": "stands for a machine"}
BOUND = "jsonpath={.status.phase}=Bound"
ALLOCATED = re.compile(
    r'"(uid|resourceVersion|creationTimestamp|generation|nodePort|healthCheckNodePort|token'
    r'|deployment.kubernetes.io/revision)": ("[^"]*"|\d+)'
    r"|[0-9a-f]{8}-[0-9a-f-]{27}|10\.96\.\d+\.\d+(?!/)|kube-api-access-\w+"
)
RECORDS = (
    "kubectl.kubernetes.io/last-applied",
    "pv.kubernetes.io/bound-by",
    "volume.",
    "kubernetes.io/limit-ranger",
)


def essence(live):
    """Drop from an object its status and bookkeeping, and blank what is new each time."""
    annotations = dig(live, "metadata", "annotations", default={})
    kept = {key: value for key, value in annotations.items() if not key.startswith(RECORDS)}
    metadata = {**live["metadata"], "annotations": kept, "managedFields": None}
    return ALLOCATED.sub(
        "", json.dumps({**live, "metadata": metadata, "status": None}, indent=1, sort_keys=True)
    )


def differences(before, after):
    lines = difflib.unified_diff(essence(before).splitlines(), essence(after).splitlines(), n=0)
    return [line for line in lines if line[:2] in ("+ ", "- ")]


def read_all(kubectl, path):
    found = json.loads(kubectl("get", "-f", path, "-o", "json"))["items"]
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in found}


def test_every_built_in_kind_comes_back_as_it_was(use_sandbox, kconsole):
    with Sandbox(delay=0.1) as sandbox:
        kubectl, ns = use_sandbox(sandbox), "trip"
        kubectl.skip_before(34, "some of these kinds")
        kubectl.namespace = ns
        made = [obj("v1", "Namespace", ns), *samples(ns)]
        served = kubectl("api-resources", "--verbs=create,list", "--no-headers").splitlines()
        sampled = {each["kind"] for each in made}
        assert {row.split()[-1] for row in served} == sampled | set(NEVER_RESTORED)
        kubectl.create(made[0])
        kubectl.wait("sa/default", "create")
        # Before any pod is made, since admission copies this into each new one.
        kubectl.patch("sa/default", {"imagePullSecrets": [{"name": "login"}]})
        kubectl.create(*made[1:])
        made += use_for_months(kubectl)
        everything = file(*made, name="made.yaml")
        settle(kubectl)
        before = read_all(kubectl, everything)
        for form in ("sls", "yaml"):
            kconsole("describe", "k8s.*", "--show-secrets", "--out", f"all.{form}")
            kconsole("plan", f"all.{form}", "--exit-code")
        for form in ("sls", "yaml"):
            # Its controller would make it again, if the roles that it gathers went with it.
            kubectl("delete", "clusterrole/trip")
            kubectl("delete", "-f", everything, "--ignore-not-found", "--wait=false")
            kubectl("wait", "-f", everything, "--for=delete", "--timeout=60s")
            # The better match for a claim that has lost its own volume, which is larger.
            kubectl.apply(volume("stranger", ns))
            told = kconsole("apply", f"all.{form}", "--yes", "--no-wait").text
            assert "differs from the preview" not in told
            settle(kubectl)
            after = read_all(kubectl, everything)
            changed = {name: differences(each, after[name]) for name, each in before.items()}
            assert not any(changed.values()), f"as {form}: {[c for c in changed.items() if c[1]]}"
            (owner,) = after["ConfigMap/owned"]["metadata"]["ownerReferences"]
            assert owner["uid"] == after["Deployment/web"]["metadata"]["uid"]
            kconsole("plan", f"all.{form}", "--exit-code")


def use_for_months(kubectl):
    """Do to the samples what time does, and return the objects that this adds."""
    kubectl("set", "image", "deploy/web", "app=web:2")
    kubectl("rollout", "restart", "deploy/web")
    kubectl("rollout", "undo", "deploy/web")
    uid = kubectl.get("deploy/web")["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": uid}
    kubectl.apply(config_map("owned", {"ownerReferences": [owner]}, a="1"), deployment("applied"))
    install_chart(kubectl, deployment("charted"))
    return [
        *(config_map("owned"), deployment("applied"), deployment("charted"), claim("data-db-0")),
        obj("v1", "ServiceAccount", "default"),
    ]


def settle(kubectl):
    """Wait for each controller whose work shows outside a status."""
    kubectl.wait("pvc/data-db-0", "create")
    kubectl("wait", "pvc/data-db-0", "pvc/provisioned", f"--for={BOUND}", "--timeout=60s")
    kubectl.wait("deploy/web", "jsonpath={.spec.replicas}=2")
    kubectl.wait("secret/token", "jsonpath={.data.token}")
    kubectl.wait("clusterrole/trip", "jsonpath={.rules[0].verbs}")
    kubectl.wait("pod/solo", "condition=Ready")
