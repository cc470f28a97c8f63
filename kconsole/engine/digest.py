"""Names a plan by a hash of what it would write, which is the same on any machine."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from kconsole.model.body import MISSING, children, dig, format_path, position
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences
from kconsole.model.errors import RefusedError
from kconsole.model.plan import Plan
from kconsole.model.state import TargetRef

_LENGTH = 32
"""Hex digits: short enough to paste, and too many for anyone to make a plan that fits them."""


def digest_of(plan: Plan, identities: dict[TargetRef, str]) -> str:
    """Hash a plan's targets, its app, and each change that writes or has an error.

    `identities` has each cluster's or account's id. A plan for several apps or clusters is hashed
    from its `parts`. A digest is shown in public, so masked values count only by their keys.
    """
    if plan.parts:
        parts = [[p.stage, p.name, _digest_of_part(p.plan, identities)] for p in plan.split()]
        return hashlib.sha256(_canonical(parts).encode()).hexdigest()[:_LENGTH]
    app = plan.release.request.name if plan.release else ""
    changes = (
        [identities.get(change.state.target_ref, ""), *_reviewed_facts(change)]
        for change in (*plan.pending, *plan.errors)
    )
    text = _canonical([app, sorted(set(identities.values())), sorted(map(_canonical, changes))])
    return hashlib.sha256(text.encode()).hexdigest()[:_LENGTH]


def targets_of(plan: Plan) -> set[TargetRef]:
    """Return the clusters and accounts that a plan's digest covers, its app's cluster included."""
    # Of a plan joined from `parts`, skip those with no `declared` states: they were not planned.
    if plan.parts:
        return {ref for part in plan.parts if part.plan.declared for ref in targets_of(part.plan)}
    refs = {change.state.target_ref for change in plan.changes}
    return refs | {plan.release.target_ref} if plan.release else refs


def _digest_of_part(plan: Plan, identities: dict[TargetRef, str]) -> str:
    """Hash one part of a joined plan, with the identities of its own targets alone."""
    return digest_of(plan, {ref: identities.get(ref, "") for ref in targets_of(plan)})


def check_expected(digest: str, expected: str | None) -> None:
    """Raise RefusedError unless the digest is the expected one. Only None skips the check."""
    if expected is not None and expected.strip().lower() != digest:
        raise RefusedError(
            f"Nothing was written: the plan's digest is {digest}, and '{expected}' was expected. "
            "The files, the options, the cluster or your rights differ from those of the review."
        )


def _reviewed_facts(change: Change) -> Iterable[object]:
    """List what a reviewer approves in a change: its address, action, manner and masked diff.

    The address's first field, the target, is left out: it may have another name on another machine.
    """
    state = change.state
    if change.error:
        return [*state.address[1:], "error"]
    before, after = change.for_display()
    # Patches merged in from other states ask for fields that `state.body` lacks, which must count.
    if change.action in (Action.CREATE, Action.REPLACE) and not state.patches:
        after = _declared_part(after, state.body)
    changed = [[format_path(d.path), d.old, d.new] for d in differences(before or {}, after or {})]
    # Whether a dry run checked it, whether it takes over from another tool, and how it deletes.
    how = [change.verified, change.takes_over, state.options.removal]
    return [*state.address[1:], change.action, how, sorted(map(_canonical, changed))]


def _declared_part(made: Any, wanted: Any) -> Any:
    """Keep of a dry run's object (`made`) only the fields that the manifest (`wanted`) sets.

    The server may fill in the others differently each time, which would change the digest.
    """
    if made == wanted or not (isinstance(wanted, dict | list) and isinstance(made, type(wanted))):
        return made
    # Find each wanted field's key or list index in `made`; None if it is not there.
    positions = ((position(made, step), child) for step, child in children(wanted))
    kept = {at: _declared_part(dig(made, at), child) for at, child in positions if at is not None}
    return kept if isinstance(made, dict) else list(kept.values())


def _canonical(value: object) -> str:
    """Write a value as JSON with sorted keys; MISSING as [], and other non-JSON values as null."""
    return json.dumps(value, sort_keys=True, default=lambda each: [] if each is MISSING else None)
