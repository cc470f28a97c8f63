"""Carries a StatefulSet's new claim templates over to its claims, which Kubernetes never does."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from decimal import Decimal

from kconsole.model.body import Body, dig, format_paths, put
from kconsole.model.change import Change, Note
from kconsole.model.diff import differences
from kconsole.model.quantity import parse_quantity
from kconsole.model.state import EditBase, State
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.kinds.stateful_sets import (
    CLAIM_SIZE,
    claim_templates,
    claims_from,
)
from kconsole.providers.kubernetes.objects.fields import is_terminating, strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.gvk import PVC_API


def changed_templates(change: Change) -> dict[str, tuple[Body, Body | None]]:
    """Map the name of each changed volumeClaimTemplate to its old and its new form.

    The new one is None for a template that is removed.
    """
    old, new = (claim_templates(body or {}) for body in (change.before, change.after))
    return {name: (was, new.get(name)) for name, was in old.items() if was != new.get(name)}


def with_claim_growth(
    change: Change, claims: list[Body] | None, declared: Collection[str], *, may_patch: bool
) -> Change:
    """Add to a StatefulSet's replace an edit for each claim that can grow, and notes on the rest.

    `claims` are those of its namespace, or None if they cannot be listed. `declared` names the
    claims that have states of their own in the plan.
    """
    if claims is None:
        text = "its existing claims cannot be listed, and keep their old size and settings"
        return change.with_notes(Note(text, warning=True))
    resize_edits: list[State] = []
    warnings: list[str] = []
    for name, (old, new) in changed_templates(change).items():
        its_claims = claims_from(name, change.state.address.name, claims)
        if not its_claims:
            continue
        if new is None:
            warnings.append(f"the claims of the removed template stay: {_joined_names(its_claims)}")
            continue
        if other_paths := [d.path for d in differences(old, new) if d.path != CLAIM_SIZE]:
            warnings.append(
                f"the change to {format_paths(other_paths)} does not reach existing claims: "
                f"{_joined_names(its_claims)}"
            )
        if _requested_storage(old) == _requested_storage(new):
            continue
        not_grown_by_reason: dict[str, list[Body]] = {}
        for claim in its_claims:
            if _requested_storage(claim) == _requested_storage(new):
                continue
            if why := next(_why_not_grown(claim, new, declared, may_patch=may_patch), ""):
                not_grown_by_reason.setdefault(why, []).append(claim)
            else:
                resize_edits.append(_resize_state(change.state, claim, dig(new, *CLAIM_SIZE)))
        warnings += [
            f"the size of {_joined_names(each)} is left as it is: {why}"
            for why, each in not_grown_by_reason.items()
        ]
    notes = (Note(text, warning=True) for text in warnings)
    # `implied` states join the plan as changes of their own.
    return replace(change, implied=tuple(resize_edits)).with_notes(*notes)


def _why_not_grown(
    claim: Body, template: Body, declared: Collection[str], *, may_patch: bool
) -> Iterator[str]:
    """Yield each reason why a claim cannot be grown to its StatefulSet's new template size.

    `declared` names the claims that the plan has manifests of their own for. Whether the
    StorageClass allows it is left to the dry run.
    """
    if claim["metadata"]["name"] in declared:
        yield "a claim that the plan declares follows its own state"
    if _requested_storage(claim) > _requested_storage(template):
        yield "a claim cannot shrink"
    if is_terminating(claim) or dig(claim, "status", "phase") != "Bound":
        yield "only a bound claim can grow"
    if not may_patch:
        yield "you may not patch claims"


def _resize_state(stateful_set: State, claim: Body, size: str) -> State:
    """Build the edit that sets a live claim's size, on the cluster of its StatefulSet."""
    content = strip_server_fields(claim, PVC_API)
    return State(
        type="",  # It is resolved later, from the manifest's apiVersion and kind.
        body=put(content, CLAIM_SIZE, size),
        target_ref=stateful_set.target_ref,
        # Only what differs from this base, the size, is written.
        edit_base=EditBase(content, uid_of(claim)),
    )


def _requested_storage(claim: Body) -> Decimal:
    return parse_quantity(dig(claim, *CLAIM_SIZE)) or Decimal(0)


def _joined_names(claims: list[Body]) -> str:
    return join_truncated([claim["metadata"]["name"] for claim in claims])
