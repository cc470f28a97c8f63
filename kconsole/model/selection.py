"""Which targets the user chose, and on what terms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """What the user chose. Empty means the default of kubectl, or of the AWS CLI."""

    kubeconfig: str = ""
    context: str = ""
    namespace: str = ""
    profile: str = ""
    region: str = ""
    readonly: bool = False
    request_timeout: float = 30
    trusted: tuple[str, ...] = ()
    """Kubeconfigs that state files may name."""
