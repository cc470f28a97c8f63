"""Installs the other programs that both the cluster tests and the real node's use."""

from kconsole.sandbox import binaries


def kubectl_and_helm():
    """Install kubectl and Helm, once, and return their folder."""
    return binaries.install("tools", ["kubernetes-client>=1.34", "kubernetes-helm>=4"])
