"""Writes problems for people, and for programs.

A problem has one root cause, its `subject`. It `affects` a chain of other resources, each at some
`distance` from the cause. A report also holds warnings of what could not be read.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from kconsole.display.addresses import address_json
from kconsole.display.lines import EMPTY_LINE, Line, TextStyle, hanging, indented, line
from kconsole.display.timeline import change_in_words
from kconsole.model.body import Body
from kconsole.model.change import Action
from kconsole.model.problem import NOT_CHECKED, Affected, Problem, ProblemReport, Severity
from kconsole.model.state import Address
from kconsole.model.text import age_since, join_truncated, pluralize

SEVERITY = {Severity.ERROR: ("✖", TextStyle.BAD), Severity.WARNING: ("▲", TextStyle.BUSY)}
"""The glyph and style of each severity."""


def chain(problem: Problem) -> str:
    """Write what a problem breaks, link by link: "pod pg-0 fits on no node → service pg ..."."""
    # A link is the resources that are equally many steps from the cause. A namespace is written
    # only where it differs from that of the link before.
    links, namespace = [], problem.subject.scope
    for _, group in groupby(problem.affects, key=lambda each: each.distance):
        affected = list(group)
        links.append(_chain_link(affected, namespace))
        namespace = affected[-1].address.scope or namespace
    return " → ".join(links)


def problem_lines(problem: Problem) -> list[Line]:
    """Return a problem's cause with its age, and under that the chain of what it breaks."""
    age = age_since(problem.since)
    cause = (*_cause_line(problem), *line((f"  {age}" if age else "", TextStyle.MUTED)))
    return [cause, *indented(_chain_lines(problem))]


def entry_lines(problem: Problem) -> list[Line]:
    """Return a problem as the console lists it: the cause, the chain, and any known fix."""
    below = _chain_lines(problem)
    if problem.fix:
        below.append(line((f"fix: {problem.fix.description}", TextStyle.MUTED)))
    return [_cause_line(problem), *indented(below)]


class ProblemRow(NamedTuple):
    """A problem in the columns of the console's list."""

    group: str
    glyph: Line
    where: tuple[str, ...]
    """Its subject's name; its kind, with its namespace in a list of all; in a fleet its context."""
    cause: str
    breaks: str
    since: float


def problem_row(problem: Problem, scope: str) -> ProblemRow:
    """Reduce a problem to the list's columns. `scope` is the list's namespace; empty for all."""
    if problem.reason == NOT_CHECKED:  # It only says that something could not be read.
        glyph = line(("?", TextStyle.BUSY))
        return ProblemRow(
            group="Not checked",
            glyph=glyph,
            where=("", ""),
            cause=_context_prefix(problem) + problem.cause,
            breaks="",
            since=0,
        )
    subject = problem.subject
    is_elsewhere = subject.scope not in ("", scope)
    # `is_down` says that something which should be running is not.
    group = "Failing now" if problem.is_down else "Errors"
    return ProblemRow(
        group=group if problem.severity is Severity.ERROR else "Warnings",
        glyph=line(SEVERITY[problem.severity]),
        where=(
            subject.name,
            subject.kind + (f" in {subject.scope}" if is_elsewhere else ""),
            *([f"on {problem.context}"] if problem.context else []),
        ),
        cause=". ".join(filter(None, (problem.cause, problem.suggestion))),
        breaks=_affected_count(problem),
        since=problem.since,
    )


def evidence_lines(
    problem: Problem, fix_key: str, undo_key: str
) -> list[tuple[Line, Address | None]]:
    """Return all that is known of a problem, each line with the existing resource it is about.

    `fix_key` and `undo_key` are the keys that plan its known fix, and reverse the change before it.
    """
    subject = problem.subject if problem.subject_exists else None
    change = problem.change  # The last one before the problem began.
    fixes = [f"{fix_key}  {problem.fix.description}"] if problem.fix else []
    if change and change.can_be_reversed:
        fixes.append(f"{undo_key}  reverse the change before it")
    scope = problem.subject.scope
    is_edit = change and change.action is not Action.CREATE
    since = f", for {age}" if (age := age_since(problem.since)) else ""
    sections: dict[str, list[tuple[str, Address | None]]] = {
        "Log": [(problem.log, subject)] if problem.log else [],
        "After": [(change_in_words(change), change.address)] if change and is_edit else [],
        "Fix": [(text, subject) for text in fixes],
        "Breaks": [
            (
                f"{_kind_and_name(each.address, scope)} {each.symptom}",
                each.address if each.exists else None,
            )
            for each in problem.affects
        ],
        "Reason": [(problem.reason + since, subject)],
        "Evidence": [(part, subject) for each in problem.evidence for part in each.splitlines()],
    }
    lines = [(_cause_line(problem), subject), (EMPTY_LINE, subject)]
    for title, rows in sections.items():
        style = TextStyle.MUTED if title == "Evidence" else TextStyle.PLAIN
        for number, (text, address) in enumerate(rows):
            label = line((f"{'' if number else title:<9}", TextStyle.ACCENT))
            lines.append((hanging(label, line((text, style))), address))
    return lines


def searchable_text(problem: Problem) -> str:
    """Return what a filter looks through: the cause, and every resource that it breaks."""
    affected = (f"{each.address} {each.symptom}" for each in problem.affects)
    return "\n".join(
        (problem.context, problem.message, problem.log, problem.reason, problem.severity, *affected)
    )


def count_by_kind(report: ProblemReport, *scopes: str) -> dict[tuple[str, str], Line]:
    """Count the resources with problems by API group and kind, each count as in "✖2".

    Only the namespaces `scopes` are counted, or all if one is empty; cluster-wide objects always.
    """
    troubled: dict[tuple[str, str], dict[Address, Severity]] = defaultdict(dict)
    for problem in report.found:
        counts_everywhere = not all(scopes) or "" in problem.namespaces
        for address in problem.resources:
            if counts_everywhere or address.scope in ("", *scopes):
                troubled[address.group, address.kind].setdefault(address, problem.severity)
    counts = {}
    for kind, severities in troubled.items():
        glyph, style = SEVERITY[next(iter(severities.values()))]  # A report lists errors first.
        counts[kind] = line((f"{glyph}{len(severities)}", style))
    return counts


def summary(report: ProblemReport) -> str:
    """Count the errors and warnings, and say so if something could not be read."""
    errors = sum(problem.severity is Severity.ERROR for problem in report.found)
    counts = (("error", errors), ("warning", len(report.found) - errors))
    found = ", ".join(pluralize(number, word) for word, number in counts if number)
    # `is_whole`: all could be read. `is_conclusive`: what could not be read can hide no error.
    if not (found or report.is_conclusive):
        return "the check is incomplete"
    return (found or "no problems") + ("" if report.is_whole else " in what could be read")


def problems_json(problems: Sequence[Problem]) -> list[Body]:
    return [
        {
            "severity": problem.severity.value,
            "reason": problem.reason,
            "message": problem.message,
            "log": problem.log,
            "subject": address_json(problem.subject),
            "affects": [address_json(each.address) for each in problem.affects],
            **({"context": problem.context} if problem.context else {}),
        }
        for problem in problems
    ]


def _cause_line(problem: Problem) -> Line:
    """Write a problem's glyph and message, and its "did you mean" suggestion if it has one."""
    if problem.reason == NOT_CHECKED:  # It only says that something could not be read.
        return line((f"? {_context_prefix(problem)}{problem.message}", TextStyle.BUSY))
    glyph, style = SEVERITY[problem.severity]
    text = ". ".join(filter(None, (problem.message, problem.suggestion)))
    context = [(_context_prefix(problem), TextStyle.ACCENT)] if problem.context else []
    return line((f"{glyph} ", style), *context, text)


def _context_prefix(problem: Problem) -> str:
    return f"{problem.context}: " if problem.context else ""


def _affected_count(problem: Problem) -> str:
    """Count what a problem breaks at the far end of its chain, as in "3 services"."""
    if not problem.affects:
        return ""
    kind = problem.affects[-1].address.kind
    number, noun = sum(each.address.kind == kind for each in problem.affects), kind.lower()
    return pluralize(number, noun)


def _chain_lines(problem: Problem) -> list[Line]:
    """Write a problem's log line, the chain of what it breaks, and the change just before it."""
    lines = [line(f"log: {problem.log}")] if problem.log else []
    lines += [line(text)] if (text := chain(problem)) else []
    # A create is left out: the age already shows that a new resource has never worked.
    if problem.change and problem.change.action is not Action.CREATE:
        lines.append(line((f"after: {change_in_words(problem.change)}", TextStyle.BUSY)))
    return lines


def _chain_link(affected: Sequence[Affected], namespace: str) -> str:
    """Name the resources at one step of a problem's chain, each kind with its symptom."""
    parts = []
    for _, alike in groupby(affected, key=lambda each: each.address.kind):
        first, *others = alike
        more = f" (and {len(others)} more)" if others else ""
        # The origin's symptom is the problem's own message, which is not repeated.
        symptom = "" if first.is_origin else f" {first.symptom}"
        parts.append(f"{_kind_and_name(first.address, namespace)}{more}{symptom}")
    return join_truncated(parts)


def _kind_and_name(address: Address, namespace: str) -> str:
    """Write a resource's kind and name, with its namespace unless that is `namespace`."""
    name = address.name if address.scope == namespace else address.scoped_name
    return f"{address.kind.lower()} {name}"
