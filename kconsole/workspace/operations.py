"""Plans a day-two action, such as a drain, on some resources."""

from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.change import ExplainedState
from kconsole.model.explorer import Target
from kconsole.model.plan import Plan
from kconsole.model.resource import Resource
from kconsole.workspace.locating import target_of
from kconsole.workspace.workspace import Workspace


async def plan_operation(
    workspace: Workspace,
    target: Target,
    name: str,
    resources: Sequence[Resource],
    *,
    title: str,
    answer: str = "",
) -> Plan:
    """Plan the action called `name`, such as a drain, on each resource.

    `answer` is what the user typed at its prompt. A resource of another cluster than `target` is
    acted on in its own cluster. An action is a list of steps: each is a state to plan, with notes
    that explain it. The notes are shown only if the plan writes something.
    """
    steps: list[ExplainedState] = []
    for resource in resources:
        its_target = await target_of(workspace.targets, resource.address, target)
        steps += (
            step._replace(state=replace(step.state, target_ref=its_target.target_ref))
            for step in await its_target.operation(name, resource, answer)
        )
    plan = await workspace.plan([step.state for step in steps], title)
    notes = {step.state.key: step.notes for step in steps} if plan.pending else {}
    changes = (change.with_notes(*notes.get(change.state.key, ())) for change in plan.changes)
    return replace(plan, changes=tuple(changes))
