"""Installs the other programs that tests use."""

import fcntl
import subprocess
import sys

from kconsole.sandbox import binaries
from kconsole.settings import cache_folder


def kubectl_and_helm():
    """Install kubectl and Helm, once, and return their folder."""
    return binaries.install("tools", ["kubernetes-client>=1.34", "kubernetes-helm>=4"])


def python_with(pinned):
    """Install NAME==VERSION into an environment of its own, once, and return that one's Python."""
    folder = cache_folder() / f"{pinned.replace('==', '-')}-{sys.implementation.cache_tag}"
    folder.mkdir(parents=True, exist_ok=True)
    python = folder / "bin/python"
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (python.exists() and (folder / ".complete").exists()):
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            pip = [python, "-m", "pip", "install", "-q", "--disable-pip-version-check"]
            subprocess.run([*pip, pinned], check=True)
            (folder / ".complete").touch()
    return python
