"""Stages a team's namespace, with names as long as real ones, for the pictures of the console."""

import json
import time
from pathlib import Path

from kconsole.providers.kubernetes.kinds.revisions import kept_templates
from tests.support.incidents import reads
from tests.support.objects import config_map, deployment, secret, service, workload
from tests.support.running import install_chart

NAMESPACE = "payments-platform"
CONTEXTS = [
    f"arn:aws:eks:eu-central-1:123456789012:cluster/payments-platform-{stage}"
    for stage in ("prod", "staging")
]
_REGISTRY = "123456789012.dkr.ecr.eu-central-1.amazonaws.com/payments"
_ALIKE_EACH_TIME = {
    "nodeSelector": {"kubernetes.io/hostname": "sandbox-node"},
    "automountServiceAccountToken": False,
}


def app(name, tag, **more):
    return deployment(name, f"{_REGISTRY}/{name}:{tag}", pod=_ALIKE_EACH_TIME, **more)


def checkout(tag, *args):
    container = {"args": ["--port=8080", "--log-level=info", *args]}
    container |= reads("configMap", "checkout-settings")
    return app("checkout-api", tag, replicas=3, container=container)


def settings(**more):
    return config_map("checkout-settings", currency="EUR", retries="3", **more)


def stage(kubectl):
    """Install the team's applications, and then let Helm break one. Return the time between."""
    kubectl("create", "namespace", NAMESPACE)
    kubectl.namespace = NAMESPACE
    database = f"{_REGISTRY}/postgres:16.4"
    kubectl.apply(
        settings(),
        secret("ledger-database-credentials", password="hunter22"),
        app("fraud-detection-worker", "2026.11.30-9f3c2ab", replicas=2),
        app("settlement-reconciliation-scheduler", "4.18.2"),
        workload("StatefulSet", "ledger-database", database, pod=_ALIKE_EACH_TIME),
        service("checkout-api", clusterIP="10.96.0.80"),
    )
    install_chart(kubectl, checkout("2026.12.3"))
    kubectl("wait", "deploy", "--all", "--for=condition=Available")
    # The cluster's records have whole seconds, and the two releases must not share one.
    between = int(time.time()) + 1
    time.sleep(between + 6 - time.time())
    install_chart(kubectl, checkout("crash", "--new-ledger=true"))
    _settle_progress_reason(kubectl)
    return between


def _settle_progress_reason(kubectl):
    """Give the stuck rollout one reason: its controller leaves either of two, by a race."""
    stuck = "deploy/checkout-api"
    kubectl("wait", stuck, "--for=jsonpath={.status.replicas}=4")
    _, newest = kept_templates(kubectl.get(stuck), kubectl.get("replicasets")["items"])
    condition = {
        "type": "Progressing",
        "reason": "ReplicaSetUpdated",
        "message": f'ReplicaSet "{newest.holder["metadata"]["name"]}" is progressing.',
    }
    status = json.dumps({"status": {"conditions": [condition]}})
    kubectl("patch", stuck, "--subresource=status", "-p", status)


def kubeconfig_with_long_names(sandbox, path):
    """Write a kubeconfig whose contexts differ only at the end of their names."""
    config = json.loads(sandbox.kubeconfig.read_text())
    (context,) = config["contexts"]
    config["contexts"] = [context | {"name": name} for name in CONTEXTS]
    Path(path).write_text(json.dumps(config | {"current-context": CONTEXTS[0]}))
    return str(Path(path).absolute())
