"""Holds the user's choice of cluster and AWS account."""

from kconsole.model.value_class import value_class


@value_class()
class Selection:
    """The options that pick targets and read files. Empty means kubectl's default, or AWS's."""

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
    app: str | None = None
    """The app of which the files are the whole."""
    no_prune: bool = False
    adopt: bool = False
    create_namespace: bool = False
    as_user: str = ""
    """Whom to impersonate, in place of anyone that the kubeconfig names."""
    as_groups: tuple[str, ...] = ()
