"""Adds to a plan the changes that its own changes imply, such as the growth of a claim."""

from collections.abc import Mapping
from dataclasses import replace

from kconsole.model.change import Change, Note
from kconsole.model.plan import Plan, Prerequisite, Until


def with_implied(plan: Plan, previews: Mapping[int, Change]) -> Plan:
    """Add the changes that others imply: a StatefulSet's larger claim template grows its claims.

    `previews` has the implied changes, by state key. Each gets the `turn` (phase and wave) and the
    prerequisites of the change that implies it. It is written before that change, so that if a run
    stops in between, the next plan still implies the rest. One with an error becomes a warning.
    """
    changes: list[Change] = []
    prerequisites, declared = dict(plan.prerequisites), dict(plan.declared)
    for change in plan.changes:
        key = change.state.key
        warnings = []
        for state in change.implied:
            preview = previews[state.key]
            if preview.error:
                text = f"{preview.state} is left as it is: {preview.error}"
                warnings.append(Note(text, warning=True))
            elif preview.writes:
                implied = replace(preview.state, requires=change.state.requires)
                implied = implied.with_task(implied_by=key, turn=change.state.task.turn)
                changes.append(replace(preview, state=implied))
                declared[state.key] = implied  # A run looks each change's state up here.
                prerequisites[state.key] = plan.prerequisites[key]
                prerequisites[key] += (Prerequisite(state.key, Until.WRITTEN),)
        changes.append(change.with_notes(*warnings))
    return replace(plan, changes=tuple(changes), prerequisites=prerequisites, declared=declared)
