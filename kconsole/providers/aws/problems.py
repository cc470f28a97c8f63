"""Finds the resources of an account that AWS itself reports as unwell."""

from collections.abc import Iterable

from kconsole.model.problem import Problem, ProblemReport, not_checked
from kconsole.model.resource import Unreadable
from kconsole.providers.aws.resource_type import ResourceType


async def find_problems(label: str, resource_types: Iterable[ResourceType]) -> ProblemReport:
    """Report the resources that AWS shows as failed, degraded or with health issues.

    `label` names the account. `checked` says which kinds were read in which EKS cluster, which is
    an address's `scope`. A problem's reason is the status in camel case, as in CreateFailed.
    """
    problems, checked = [], set()
    for resource_type in (each for each in resource_types if each.is_checked_for_problems):
        kind = resource_type.kind
        for live in await resource_type.read_all():
            if isinstance(live, Unreadable):
                problems.append(not_checked(label, f"some {kind.plural}: {live.reason}"))
                continue
            address = resource_type.address(label, live)
            checked.add((address.group, address.kind, address.scope))
            if symptom := resource_type.symptom(live):
                problem = Problem(
                    symptom.severity,
                    live["status"].title().replace("_", ""),
                    f"{address.kind} {address.scoped_name} {symptom.text}",
                    address,
                    evidence=tuple(resource_type.health_issues(live)),
                    # Nothing traces it to the pods that it breaks, so no namespace is ruled out.
                    stated_namespaces=("",),
                )
                problems.append(problem)
    return ProblemReport(problems, frozenset(checked))
