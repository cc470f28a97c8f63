"""Renders results as JSON, in the shape of Idem, the IaC tool, with kconsole's fields after it."""

from collections.abc import Sequence
from typing import Any

from kconsole.display.runs import PAST_TENSE, why_not_waited
from kconsole.model.body import Body, map_text
from kconsole.model.change import Action, Change
from kconsole.model.diff import differing_parts
from kconsole.model.plan import Review
from kconsole.model.result import Outcome, Result
from kconsole.model.state import State


def as_json(results: Sequence[Result], review: Review, *, reveal: bool) -> Body:
    """Build a run's JSON, with an entry for each state under the tag that the tool Idem gives it.

    States that patch the same resource share its change, but get entries of their own. An id that
    repeats gets a number. From `review`, an entry gets the plan's digest and notes, its app, and
    its `consents`: the options, such as `--replace`, by which the user must still accept its risks.
    """
    entries: Body = {}
    ids: set[tuple[str, str, str]] = set()
    for result in results:
        for state in (result.change.state, *result.change.state.patches):
            unnumbered_id = state.id or _location_as_id(state)
            state_id, name, number = unnumbered_id, state.name, 1
            while (state.type, state_id, name) in ids:
                number += 1
                state_id = f"{unnumbered_id} ({number})"
            ids.add((state.type, state_id, name))
            tag = f"{state.type}_|-{state_id}_|-{name}_|-{state.function}"
            identity = {"tag": tag, "__id__": state_id, "__run_num": len(entries) + 1, "name": name}
            consents = list(review.consents.get(result.change.state.key, ()))
            approval = {"plan_digest": review.digest, "consents": consents}
            entries[tag] = identity | _entry(result, state, reveal=reveal) | approval
            if app := review.apps.get(result.change.state.key):
                entries[tag] |= {"app": app, "context": result.change.target}
            entries[tag]["notes"] += review.notes
    return entries


def _location_as_id(state: State) -> str:
    """Return FILE:LINE, for a state that failed before it got an id."""
    return state.source.location


def _entry(result: Result, state: State, *, reveal: bool) -> Body:
    """Build the JSON fields that say what happened to one state: its outcome, diff and notes."""
    change = result.change
    # Mask the secrets, spell the bodies as the state's file does, and make placeholders plain text.
    old, new = (
        body and map_text(change.to_source_syntax(body), str)
        for body in change.for_display(reveal=reveal)
    )
    notes = [*map(str, change.consents), *(n.text for n in change.notes)]
    health = result.health.readiness.value if result.health else None
    comments = [*_comment(result, state), *result.comments]
    if result.outcome is Outcome.OK and (not_waited_reason := why_not_waited(result)):
        comments.append(not_waited_reason)
        if not any(note.endswith(not_waited_reason) for note in notes):
            notes.append(not_waited_reason)
    # Take the resource as last read: by the wait, else after the write, else for the plan.
    latest = (result.health and result.health.live) or result.live or change.live
    return {
        "result": result.ok,
        "comment": comments,
        "changes": _changes(old, new) if change.writes else {},
        "old_state": _with_attributes(old, change, change.live),
        "new_state": _with_attributes(new if result.ok or result.written else old, change, latest),
        "action": change.action.value,
        "outcome": result.outcome.value,
        "verified": change.verified,  # Whether a dry run predicted the new state.
        "notes": list(map(change.redact, notes)),
        "target": change.target,
        "health": health,
        **({"log": list(result.log)} if result.log else {}),
    }


def _with_attributes(body: Body | None, change: Change, live: Body | None) -> Body | None:
    """Add to a body the live values that the server assigns, such as an ARN; None stays None."""
    assigned = {name: live[name] for name in change.attributes if live and live.get(name)}
    return body and body | assigned


def _changes(old: Body | None, new: Body | None) -> dict[str, Any]:
    """Build Idem's `changes`: the parts that differ, without a side that does not exist."""
    if old is not None and new is not None:
        old, new = differing_parts(old, new)
    return {side: body for side, body in (("old", old), ("new", new)) if body is not None}


def _comment(result: Result, state: State) -> list[str]:
    """Build Idem's `comment`: the reason for a failure, or a sentence about the action."""
    action, subject = result.change.action, f"{state.type} '{state.name}'"
    if not result.ok:
        return result.reason.split("\n")
    if no_write_reason := result.change.state.task.no_write_reason:
        return [f"{subject} {no_write_reason.verdict}"]  # Such as "kept" or "not run".
    if action is Action.NONE:
        exists = state.present and result.change.before is not None
        return [f"{subject} already {'exists' if exists else 'absent'}"]
    verb = (
        f"Would {action}" if result.outcome is Outcome.PLANNED else PAST_TENSE[action].capitalize()
    )
    return [f"{verb} {subject}"]
