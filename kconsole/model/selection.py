"""Holds the user's choice of cluster and AWS account."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """The options that pick targets. Empty means the default of kubectl, or of the AWS CLI."""

    kubeconfig: str = ""
    context: str = ""
    namespace: str = ""
    profile: str = ""
    region: str = ""
    readonly: bool = False
    request_timeout: float = 30
    trusted: tuple[str, ...] = ()
    """Kubeconfigs that state files may name."""
    into_namespace: str = ""
    """Where the one namespace of the files goes instead."""
    strict: bool = False
    """Whether what people added to an object, and its file lacks, is removed."""
    as_user: str = ""
    """Whom to impersonate, in place of anyone that the kubeconfig names."""
    as_groups: tuple[str, ...] = ()
