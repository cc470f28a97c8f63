"""Runs the user's Helm with the user's own settings, and out of reach of the user's clusters."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kconsole.model.body import Body, dig
from kconsole.model.errors import InputError
from kconsole.states.folders import read_text
from kconsole.states.programs import run_program
from kconsole.yamlio.reader import load_document


def run_helm(
    arguments: Sequence[str], subject: str, server: str = "", open_files: Sequence[int] = ()
) -> str:
    """Return Helm's output. It has no way to any cluster but through the URL `server`."""
    # `subject` starts an error's message. `open_files` are descriptors that Helm inherits.
    command = [find_helm(subject), *arguments]
    with helm_environment(server) as environment:
        return run_program(command, subject, environment, open_files)


def find_helm(subject: str) -> str:
    """Return the path of Helm; raise InputError, about `subject`, if it is not installed."""
    helm = shutil.which("helm")
    if helm is None:
        raise InputError(f"{subject}: a chart needs helm, which is not on the PATH.")
    return helm


@contextmanager
def helm_environment(server: str = "") -> Iterator[dict[str, str]]:
    """Yield an environment whose kubeconfig names this server alone, or is empty without one."""
    config = {
        "current-context": "view",  # This is merely the name of its one context and cluster.
        "clusters": [{"name": "view", "cluster": {"server": server}}],
        "contexts": [{"name": "view", "context": {"cluster": "view"}}],
    }
    # These would outrank the kubeconfig.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HELM_KUBE")}
    with tempfile.TemporaryDirectory(prefix="kconsole-") as folder:
        kubeconfig = Path(folder, "kubeconfig")
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(json.dumps(config) if server else "")
        yield environment | {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": folder}


def repositories(subject: str) -> list[Body]:
    """Return what `helm repo add` has stored: each repository's name, URL and credentials."""
    # `subject` starts the error's message if Helm fails.
    file = Path(run_helm(["env", "HELM_REPOSITORY_CONFIG"], subject).strip())
    if not os.path.isfile(file):
        return []
    listed = dig(load_document(read_text(file), str(file)), "repositories")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
