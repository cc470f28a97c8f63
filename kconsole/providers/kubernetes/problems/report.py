"""Turns a survey's root causes into the problems that people and scripts read."""

from collections import defaultdict
from collections.abc import Iterator

from kconsole.model.problem import NOT_CHECKED, Affected, Problem, ProblemReport, Severity
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.relations import ObjectRef
from kconsole.providers.kubernetes.problems.root_cause import Root, find_root_causes
from kconsole.providers.kubernetes.problems.survey import Survey

_MAX_EVIDENCE = 12


def report_on(survey: Survey, server: str, now: float) -> ProblemReport:
    """List a survey's problems, errors first and then the widest, and what it could not check."""
    roots = (root for root in find_root_causes(survey, now) if _concerns(root, survey.namespace))
    problems = sorted(
        (_as_problem(root, server) for root in roots),
        key=lambda each: (each.severity is not Severity.ERROR, -len(each.affects), each.subject),
    )
    checked = frozenset((*kind, namespace) for kind, namespace in survey.lists)
    return ProblemReport([*problems, *_not_checked(survey, server)], checked)


def _concerns(root: Root, namespace: str) -> bool:
    """Tell whether a cause, which may be a node or a class, touches the namespace asked about."""
    if not namespace or root.subject == ObjectRef(gvk.NAMESPACE, "", namespace):
        return True
    return any(ref.namespace == namespace for ref in (root.subject, *root.affected))


def _as_problem(root: Root, server: str) -> Problem:
    def address(ref: ObjectRef) -> Address:
        return Address(server, *ref.kind, ref.namespace, ref.name)

    affected = [Affected(address(ref), *how) for ref, how in root.affected.items()]
    references = (
        f"{source} {edge.verb} {edge.target}{f' ({edge.detail})' if edge.detail else ''}"
        for source, edge in root.broken
    )
    return Problem(
        root.severity,
        str(root.reason),
        root.message,
        address(root.subject),
        tuple(sorted(affected, key=lambda each: (each.distance, each.address))),
        root.since,
        tuple(dict.fromkeys((*root.evidence, *references)))[:_MAX_EVIDENCE],
    )


def _not_checked(survey: Survey, server: str) -> Iterator[Problem]:
    """Yield one warning for each reason why something could not be read."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for resource, why in survey.unreadable.items():
        by_reason[why].append(resource)
    for why, resources in sorted(by_reason.items()):
        yield Problem(
            Severity.WARNING,
            NOT_CHECKED,
            f"Not checked, since {why}: {join_truncated(sorted(resources), 8)}",
            Address(server, "", "", "", ""),
            evidence=tuple(sorted(resources)),
        )
