"""Decides what a write of an add-on does to changes that people have made in the cluster."""

from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.change import Action, Change, Note, WriteOption
from kconsole.providers.aws.findings import Findings

_RESOLVE_CONFLICTS = "resolve_conflicts"
_CONFLICT_CODE = "ConfigurationConflict"
_EFFECT_BY_MODE = {
    "PRESERVE": "keeps changes that were made in the cluster",
    "OVERWRITE": "discards changes that were made in the cluster",
    "NONE": "fails if changes were made in the cluster",
}


def normalize_mode(word: str) -> str:
    """Return a value of `resolve_conflicts` in upper case; raise ValueError if it is none."""
    if word.upper() not in _EFFECT_BY_MODE:
        raise ValueError(f"it is one of {', '.join(_EFFECT_BY_MODE)}")
    return word.upper()


def overwrite_in_new_cluster(findings: Findings) -> None:
    """Default an add-on's `resolve_conflicts` to OVERWRITE if the same plan creates its cluster.

    Nobody has changed anything there, yet EKS's default installations may conflict. The choice is
    saved, since the add-on is planned again just before its write, when the cluster exists.
    """
    state = findings.change.state
    cluster = findings.planned_change(aws_kinds.CLUSTER, state.address.scope)
    if cluster and cluster.action is Action.CREATE and not _chosen_mode(findings.change):
        findings.save_write_options(**{_RESOLVE_CONFLICTS: "OVERWRITE"})


def write_option(change: Change) -> tuple[WriteOption, Note]:
    """Build the plan screen's `resolve_conflicts` switch for an add-on, and a note on its effect.

    Unless the user has chosen, it is PRESERVE where only some fields are changed, by an edit or an
    undo (`is_edit`), and NONE for a whole add-on from a file.
    """
    mode = _chosen_mode(change) or ("PRESERVE" if change.state.is_edit else "NONE")
    # When it creates an add-on, EKS treats PRESERVE as NONE.
    acts_as = "NONE" if change.before is None and mode == "PRESERVE" else mode
    return (
        WriteOption(name=_RESOLVE_CONFLICTS, value=mode, choices=tuple(_EFFECT_BY_MODE)),
        Note(
            f"{_RESOLVE_CONFLICTS} is {mode}, which {_EFFECT_BY_MODE[acts_as]}",
            warning=mode == "OVERWRITE",
        ),
    )


def create_failed_on_conflict(live: Body) -> bool:
    """Tell whether an add-on's create failed on a conflict with a self-managed installation."""
    return live.get("status") == "CREATE_FAILED" and _CONFLICT_CODE in live["issue_codes"]


def with_advice(message: str, codes: Sequence[str], *, is_create: bool) -> str:
    """Add to a failure from a conflict how to get past it."""
    if _CONFLICT_CODE not in codes:
        return message
    keep = "copy them to configuration_values first" if is_create else "use PRESERVE"
    advice = f"To discard those changes, set {_RESOLVE_CONFLICTS}: OVERWRITE. To keep them, {keep}."
    # EKS gives each field a line.
    return f"{' '.join(message.split())}. {advice}"


def _chosen_mode(change: Change) -> str:
    """Return the mode from the plan screen, or else from the state; empty if neither has one."""
    return str(
        {**change.state.body, **change.state.options.write_options}.get(_RESOLVE_CONFLICTS) or ""
    )
