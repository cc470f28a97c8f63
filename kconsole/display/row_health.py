"""Decides how a list marks a row, from its readiness, its own symptom and the problems found."""

from typing import NamedTuple

from kconsole.display.lines import HEALTH, TextStyle
from kconsole.display.problems import SEVERITY
from kconsole.model.health import Readiness
from kconsole.model.problem import Problem, ProblemReport, Severity
from kconsole.model.resource import Row


class RowHealth(NamedTuple):
    """What a list shows of one row's health."""

    glyph: str
    style: TextStyle
    word: str
    rank: int
    """Its place in the order by health, the worst first."""
    message: str = ""
    """Why it is unhealthy; empty if it is not."""
    severity: Severity | None = None
    """That of the fault behind it; None if it has no fault, though it may not be ready."""

    @property
    def is_unhealthy(self) -> bool:
        """Tell whether the row has a fault, or is still progressing or terminating."""
        # Ranks go from the worst up, and "not waited for" is the first that is harmless.
        return self.rank < _BY_READINESS[Readiness.NOT_WAITED].rank


_BY_SEVERITY = {
    Severity.ERROR: RowHealth(*SEVERITY[Severity.ERROR], "failed", 0),
    Severity.WARNING: RowHealth(*SEVERITY[Severity.WARNING], "warning", 1),
}
_BY_READINESS = {
    phase: RowHealth(*HEALTH[phase], phase.value, rank)
    for phase, rank in (
        (Readiness.FAILED, 0),
        (Readiness.PROGRESSING, 2),
        (Readiness.TERMINATING, 3),
        (Readiness.NOT_WAITED, 4),
        (Readiness.READY, 6),
    )
}
UNCHECKED = RowHealth("·", TextStyle.MUTED, "not checked", 5)
LEGEND = (*_BY_READINESS.values(), _BY_SEVERITY[Severity.WARNING], UNCHECKED)


def row_health(row: Row, report: ProblemReport, now: float) -> RowHealth:
    """Return the worst that is known of a row at a Unix time, by its root cause if any.

    In order: a problem that a scan found, the row's own symptom, and its readiness. A ready row
    counts as unchecked if its kind's readiness says nothing, as a Service's, and no scan covered
    it.
    """
    # A report lists errors first, so the first problem about the row is its worst.
    faults = [(each.severity, _message_for(row, each)) for each in report.about(row.address)[:1]]
    # A symptom holds only for a span of time, so take the one that holds now, if any.
    if symptom := row.symptom and row.symptom.at(now):
        faults.append((symptom.severity, symptom.text))
    if row.health.readiness is Readiness.FAILED:
        faults.append((Severity.ERROR, row.health.message))
    if faults:
        # Take the first error, or else the first warning.
        severity, message = min(faults, key=lambda fault: fault[0] is not Severity.ERROR)
        return _BY_SEVERITY[severity]._replace(message=message, severity=severity)
    if not row.health.ok:
        return _BY_READINESS[row.health.readiness]._replace(message=row.health.message)
    if row.health.readiness is Readiness.READY and not (
        row.tells_health or report.covers(row.address)
    ):
        return UNCHECKED
    return _BY_READINESS[row.health.readiness]


def _message_for(row: Row, problem: Problem) -> str:
    """Word a problem for one row, without the name of its root cause if the fault is the row's."""
    # The fault is the row's if the row is the root cause (`subject`), or if the message tells of
    # its very symptom (`is_origin`). `cause` is the `message` less the subject's name.
    is_origin = any(each.is_origin and each.address == row.address for each in problem.affects)
    return problem.cause if is_origin or problem.subject == row.address else problem.message
