"""Writes problems for people, and for programs."""

from collections.abc import Sequence
from itertools import groupby

from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.model.body import Body
from kconsole.model.problem import Affected, Problem, ProblemReport, Severity
from kconsole.model.state import Address
from kconsole.model.text import age_since, join_truncated, pluralize

SEVERITY = {Severity.ERROR: ("✖", TextStyle.BAD), Severity.WARNING: ("!", TextStyle.BUSY)}
"""The glyph and style of each severity."""


def chain(problem: Problem) -> str:
    """Write what a problem breaks, link by link: "pod pg-0 fits on no node → service pg ..."."""
    links = groupby(problem.affects, key=lambda each: each.distance)
    return " → ".join(_link(list(affected), problem.subject.scope) for _, affected in links)


def problem_lines(problem: Problem) -> list[Line]:
    """Return a problem's cause with its age, and under that the chain of what it breaks."""
    glyph, style = SEVERITY[problem.severity]
    age = age_since(problem.since)
    cause = line(
        (f"{glyph} {problem.message}", style), (f"  {age}" if age else "", TextStyle.MUTED)
    )
    return [cause, *(indented([line(chain(problem))]) if problem.affects else ())]


def summary(report: ProblemReport) -> str:
    """Count the problems, and never say "no problems" without saying if some went unchecked."""
    errors = sum(problem.severity is Severity.ERROR for problem in report.found)
    counts = (("error", errors), ("warning", len(report.found) - errors))
    found = ", ".join(pluralize(number, word) for word, number in counts if number)
    is_whole = len(report.found) == len(report.problems)
    return (found or "no problems") + ("" if is_whole else " in what could be read")


def problems_json(problems: Sequence[Problem]) -> list[Body]:
    return [
        {
            "severity": problem.severity.value,
            "reason": problem.reason,
            "message": problem.message,
            "subject": _address_json(problem.subject),
            "affects": [_address_json(each.address) for each in problem.affects],
        }
        for problem in problems
    ]


def _address_json(address: Address) -> Body:
    return {"kind": address.kind, "namespace": address.scope, "name": address.name}


def _link(affected: Sequence[Affected], namespace: str) -> str:
    """Name the resources at one distance from the cause, counting those of a kind if many."""
    parts = []
    for kind, alike in groupby(affected, key=lambda each: each.address.kind.lower()):
        first, *others = alike
        address = first.address
        name = address.name if address.scope == namespace else address.scoped_name
        more = f" (and {len(others)} more)" if others else ""
        parts.append(f"{kind} {name}{more} {first.symptom}")
    return join_truncated(parts)
