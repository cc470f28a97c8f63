"""Declares what joins the two halves of an EKS cluster: its AWS resource and its Kubernetes API."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable
from urllib.parse import urlsplit

from kconsole.model.change import NoteOrConsent


class EksClusterRef(NamedTuple):
    """Which EKS cluster a context or a resource is. An empty field is not known."""

    name: str
    region: str = ""
    account: str = ""
    endpoint: str = ""
    """Only ever compared: the one that AWS tells is never dialled."""
    profile: str = ""

    def may_be(self, other: "EksClusterRef") -> bool:
        """Tell whether the two agree in their name, and in all else that both know."""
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


@runtime_checkable
class HasUpgradeChecks(Protocol):
    """A cluster whose own API shows what would go wrong in an upgrade."""

    async def upgrade_notes(self, version: str) -> Sequence[NoteOrConsent]:
        """Report on budgets that allow no disruption, and on the APIs that any version removes."""
