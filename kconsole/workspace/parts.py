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


async def plan_parts(planners: Sequence[UnplannedPart]) -> list[Part]:
    """Plan the parts, one for each cluster or app, side by side, each after those that it needs.

    A part names the ones that it `needs` within its `stage`, the group that runs together. One that
    cannot be planned gets an error in place of its changes, and hides no other.
    """
    tasks: dict[tuple[int, str], asyncio.Task[tuple[Part, list[Change]]]] = {}

    async def planned(planner: UnplannedPart) -> tuple[Part, list[Change]]:
        """Plan one part. Also return its writes, with those of the parts that it needs."""
        part = planner.part
        needed = [await tasks[part.stage, name] for name in part.needs]
        earlier = list({c.state.key: c for _, writes in needed for c in writes}.values())
        # The plan of a part that has failed holds only its error, and no `declared` states.
        if unplanned := next((other for other, _ in needed if not other.plan.declared), None):
            return _failed(part, f"needs {unplanned.name}, which has no plan", skipped=True), []
        try:
            plan = await planner.make_plan(earlier)
        except KconsoleError as error:
            return _failed(part, str(error)), []
        return replace(part, plan=plan), [*earlier, *lasting_writes(plan.changes)]

    async with asyncio.TaskGroup() as group:
        for each in planners:
            tasks[each.part.stage, each.part.name] = group.create_task(planned(each))
    return [task.result()[0] for task in tasks.values()]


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
