"""Lists the EKS add-ons that are degraded or have failed, with the issues that AWS gives."""

from kconsole.model.body import Body
from kconsole.model.errors import TargetError
from kconsole.model.health import Phase
from kconsole.model.problem import NOT_CHECKED, Problem, ProblemReport, Severity
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address
from kconsole.model.text import one_line
from kconsole.providers.aws.resource_type import ResourceType


async def addon_problems(addons: ResourceType, label: str) -> ProblemReport:
    """Read the add-ons of every cluster in the region. What cannot be read is a warning."""
    try:
        found = await addons.read_all()
    except TargetError as error:
        return ProblemReport([_not_checked(label, str(error))])
    unreadable = [
        _not_checked(label, each.reason) for each in found if isinstance(each, Unreadable)
    ]
    readable = [each for each in found if not isinstance(each, Unreadable)]
    problems = [problem for live in readable if (problem := _problem(addons, label, live))]
    addresses = (addons.address(label, live) for live in readable)
    checked = frozenset((each.group, each.kind, each.scope) for each in addresses)
    return ProblemReport([*problems, *unreadable], checked)


def _problem(addons: ResourceType, label: str, live: Body) -> Problem | None:
    """Return an add-on's problem; None if it is well, or is being changed."""
    health, issues = addons.health(live), addons.health_issues(live)
    is_broken = health.phase is Phase.FAILED or live["status"] == "DEGRADED"
    if not (is_broken or (issues and health.ok)):
        return None
    address = addons.address(label, live)
    return Problem(
        Severity.ERROR if is_broken else Severity.WARNING,
        live["status"],
        one_line(f"EKS add-on {address.scoped_name} is {health.message}"),
        address,
        evidence=tuple(map(one_line, issues)),
    )


def _not_checked(label: str, why: str) -> Problem:
    message = one_line(f"Not checked: EKS add-ons. {why}")
    return Problem(Severity.WARNING, NOT_CHECKED, message, Address(label, "", "", "", ""))
