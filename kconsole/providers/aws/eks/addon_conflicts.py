"""Decides what a write of an add-on does to changes that people have made in the cluster."""

from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.change import Action, Change, Note, WriteOption
from kconsole.providers.aws.findings import Findings

_ARGUMENT = "resolve_conflicts"
_CONFLICT = "ConfigurationConflict"
_EFFECTS = {
    "PRESERVE": "keeps changes that were made in the cluster",
    "OVERWRITE": "discards changes that were made in the cluster",
    "NONE": "fails if changes were made in the cluster",
}


def normalize_mode(word: str) -> str:
    """Return a value of `resolve_conflicts` in upper case; raise ValueError if it is none."""
    if word.upper() not in _EFFECTS:
        raise ValueError(f"it is one of {', '.join(_EFFECTS)}")
    return word.upper()


def overwrite_in_new_cluster(findings: Findings) -> None:
    """Default to OVERWRITE in a cluster that the same plan makes, where no one has changed a thing.

    EKS's own first installs may still conflict. The choice goes into the state, since the cluster
    exists by the time that the run plans it again.
    """
    state = findings.change.state
    cluster = findings.planned_change(aws_kinds.CLUSTER, state.address.scope)
    if cluster and cluster.action is Action.CREATE and not _chosen_mode(findings.change):
        findings.save_write_options(**{_ARGUMENT: "OVERWRITE"})


def write_option(change: Change) -> tuple[WriteOption, Note]:
    """Return `resolve_conflicts` for an add-on's create or update, with a note on its effect."""
    mode = _chosen_mode(change) or ("PRESERVE" if change.state.is_edit else "NONE")
    # When it creates an add-on, EKS treats PRESERVE as NONE.
    acts_as = "NONE" if change.before is None and mode == "PRESERVE" else mode
    return (
        WriteOption(_ARGUMENT, mode, tuple(_EFFECTS)),
        Note(f"{_ARGUMENT} is {mode}, which {_EFFECTS[acts_as]}", warning=mode == "OVERWRITE"),
    )


def create_failed_on_conflict(live: Body) -> bool:
    """Tell whether a conflict has stopped an add-on's create. Its software is then not EKS's."""
    return live.get("status") == "CREATE_FAILED" and _CONFLICT in live["issue_codes"]


def with_advice(message: str, codes: Sequence[str], *, is_create: bool) -> str:
    """Add to a failure from a conflict how to get past it."""
    if _CONFLICT not in codes:
        return message
    keep = "copy them to configuration_values first" if is_create else "use PRESERVE"
    advice = f"To discard those changes, set {_ARGUMENT}: OVERWRITE. To keep them, {keep}."
    # EKS gives each field a line.
    return f"{' '.join(message.split())}. {advice}"


def _chosen_mode(change: Change) -> str:
    """Return the mode from the plan screen, or else from the state; empty if neither has one."""
    return str({**change.state.body, **change.state.options.write_options}.get(_ARGUMENT) or "")
