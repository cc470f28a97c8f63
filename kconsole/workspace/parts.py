"""Plans the parts of a plan for several clusters or apps, each as an ordinary plan.

Stages run one after the other. Within a stage, a part may need others, by name, to go first.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kconsole.model.change import Change
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Part, Plan
from kconsole.model.state import State, TargetRef

UNPLANNED = Plan(changes=())
MakePart = Callable[[Sequence[Change]], Awaitable[Plan]]
"""Plans a part, given the writes of the parts that it needs, directly or not."""


class UnplannedPart(NamedTuple):
    """A part that has yet to be planned."""

    part: Part
    make_plan: MakePart


class _PlannedPart(NamedTuple):
    part: Part
    writes: list[Change]
    """Its own, and those of the parts that it needs, directly or not."""


async def plan_parts(planners: Sequence[UnplannedPart]) -> list[Part]:
    """Plan the parts, one for each cluster or app, side by side, each after those that it needs.

    A part that cannot be planned gets an error in place of its changes, and the others go on.
    """
    tasks: dict[tuple[int, str], asyncio.Task[_PlannedPart]] = {}  # By stage and name.

    async def planned(planner: UnplannedPart) -> _PlannedPart:
        """Plan one part, as if the parts that it needs had made their writes."""
        part = planner.part
        needed = [await tasks[part.stage, name] for name in part.needs]
        # Two needed parts may share a need of their own, so keep each write once.
        earlier = list({c.state.key: c for each in needed for c in each.writes}.values())
        # The plan of a part that has failed holds only its error, and no `declared` states.
        if unplanned := next((each.part for each in needed if not each.part.plan.declared), None):
            error_text = f"needs {unplanned.name}, which has no plan"
            return _PlannedPart(_failed(part, error_text, skipped=True), writes=[])
        try:
            plan = await planner.make_plan(earlier)
        except KconsoleError as error:
            return _PlannedPart(_failed(part, str(error)), writes=[])
        return _PlannedPart(replace(part, plan=plan), [*earlier, *lasting_writes(plan.changes)])

    async with asyncio.TaskGroup() as group:
        for each in planners:
            tasks[each.part.stage, each.part.name] = group.create_task(planned(each))
    return [task.result().part for task in tasks.values()]


def lasting_writes(changes: Iterable[Change]) -> list[Change]:
    """Pick the writes that a later plan may count on: all but hooks and the deletes of hooks."""
    tasks = ((change, change.state.task) for change in changes if change.writes)
    return [change for change, task in tasks if not (task.is_hook or task.is_clean_up)]


def _failed(part: Part, error: str, *, skipped: bool = False) -> Part:
    """Replace one cluster's or app's plan with a dummy change that shows this error."""
    name = part.name or part.context
    state = State(type="", body={}, id=name, name=name, target_ref=TargetRef("k8s", part.context))
    # No dry run has `verified` it. `skipped` says that only a part that it needs is at fault.
    change = Change(state, verified=False, error=error, skipped=skipped, target=part.context)
    return replace(part, plan=Plan((change,)))
