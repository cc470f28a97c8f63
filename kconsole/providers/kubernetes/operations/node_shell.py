"""Builds the pod through which a shell is opened on a node."""

import secrets

from kconsole.model.body import dig
from kconsole.model.change import ExplainedState, Note
from kconsole.model.errors import InputError
from kconsole.model.resource import Resource
from kconsole.model.state import EditBase, Options, State
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import gvk

_HOURS = 4
"""After this long it ends by itself, should the console have been killed."""
_START_SECONDS = 120


async def node_shell(_: Cluster, node: Resource, answer: str) -> list[ExplainedState]:
    """Build a privileged pod on a node. `answer` is the user's "NAMESPACE IMAGE"."""
    if dig(node.body, "metadata", "labels", "kubernetes.io/os", default="linux") != "linux":
        raise InputError(f"{node.address} does not run Linux.")
    namespace, image = answer.split(" ", 1)
    name, seconds = f"node-shell-{secrets.token_hex(3)}", _HOURS * 3600
    shell = {
        "name": "shell",
        "image": image,
        "command": ["sleep", str(seconds)],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": "host", "mountPath": "/host"}],
    }
    spec = {
        "nodeName": node.address.name,
        **dict.fromkeys(("hostPID", "hostNetwork", "hostIPC"), True),
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": seconds,
        "terminationGracePeriodSeconds": 1,
        "tolerations": [{"operator": "Exists"}],
        "containers": [shell],
        "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
    }
    labels = {"app.kubernetes.io/name": "kconsole-node-shell"}
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    state = State(
        gvk.POD_API.state_type,
        {"apiVersion": "v1", "kind": gvk.POD.kind, "metadata": metadata, "spec": spec},
        name=name,
        options=Options(timeouts={"create": _START_SECONDS}),
        edit_base=EditBase(body=None),  # The pod is expected not to exist.
    )
    notes = (
        Note(f"it is root on {node.address}, with all its files and processes", warning=True),
        Note(f"it is deleted when you leave the shell, and ends by itself after {_HOURS} hours"),
    )
    return [ExplainedState(state, notes)]
