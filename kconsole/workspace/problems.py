"""Asks the selected targets what is wrong with them."""

from kconsole.model.errors import InputError
from kconsole.model.explorer import HasProblems
from kconsole.model.problem import ProblemReport
from kconsole.model.state import TargetRef
from kconsole.workspace.targets import Targets


async def find_problems(targets: Targets, namespace: str) -> ProblemReport:
    """Check the selected cluster once: one namespace, or with an empty one, all.

    AWS is checked too if a profile or a region was chosen, and no namespace.
    """
    report = await _ask(targets, TargetRef(), namespace)
    if (targets.selection.profile or targets.selection.region) and not namespace:
        return report.merged(await _ask(targets, TargetRef("aws"), ""))
    return report


async def _ask(targets: Targets, target_ref: TargetRef, scope: str) -> ProblemReport:
    target = await targets.open(target_ref)
    if not isinstance(target, HasProblems):
        raise InputError(f"{target.label} cannot be checked for problems.")
    return await target.find_problems(scope)
