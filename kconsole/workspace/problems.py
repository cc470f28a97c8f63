"""Asks the selected targets what is wrong with them."""

from kconsole.model.errors import InputError
from kconsole.model.explorer import HasProblems
from kconsole.model.problem import ProblemReport
from kconsole.workspace.targets import Targets


async def find_problems(targets: Targets, namespace: str) -> ProblemReport:
    """Check the selected cluster once: one namespace, or with an empty one, all."""
    target = await targets.open()
    if not isinstance(target, HasProblems):
        raise InputError(f"{target.label} cannot be checked for problems.")
    return await target.find_problems(namespace)
