"""Identifies an EKS cluster, so that its AWS resource can be matched to a kubeconfig's context."""

from typing import NamedTuple
from urllib.parse import urlsplit


class EksClusterRef(NamedTuple):
    """Which EKS cluster a context or a resource is. An empty field is not known."""

    name: str
    region: str = ""
    account: str = ""
    endpoint: str = ""
    """Only ever compared: the one that AWS tells is never dialled."""
    profile: str = ""

    def may_be(self, other: "EksClusterRef") -> bool:
        """Tell whether both could be one cluster: the names match, and no known field differs."""
        pairs = (
            (self.region, other.region),
            (self.account, other.account),
            (self._host, other._host),
        )
        return self.name == other.name and all(a == b for a, b in pairs if a and b)

    @property
    def _host(self) -> str:
        """Return the endpoint's host; empty for a tunnel's or a proxy's, which says nothing."""
        host = urlsplit(self.endpoint).hostname or ""
        return host if host.endswith(".eks.amazonaws.com") else ""
