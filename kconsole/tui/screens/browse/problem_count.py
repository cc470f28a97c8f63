"""Words the header's count of problems."""

from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.problems import SEVERITY
from kconsole.model.problem import ProblemReport
from kconsole.model.text import pluralize
from kconsole.workspace.problems import ProblemTracker


def problem_count(
    tracker: ProblemTracker, report: ProblemReport, scope: str, key: str, room: int
) -> Line:
    """Count a report's problems, and name the key that lists them; empty if nothing is scanned.

    Short of room, it says less or nothing: the name of the target matters more.
    """
    style, short = TextStyle.MUTED, ""
    if found := report.found:
        glyph, style = SEVERITY[found[0].severity]
        text = f"{glyph} {pluralize(len(found), 'problem')} ({key})"
        short = f"{glyph} {len(found)} ({key})  "
    elif tracker.is_too_large:
        text = f"too many to count: {key} checks for problems"
        short = f"{key} checks  "
    elif tracker.is_checking:
        text = f"checking ({key})"
    elif report.checked and report.is_whole:
        text = f"no problems seen here, {key} checks all" if scope else f"no problems seen ({key})"
        short = f"{key} checks all  "
    elif report.problems:
        text = f"{'partly' if report.checked else 'not'} checked ({key})"
    else:
        return ()
    return line((f"{text}  " if len(text) + 2 <= room else short, style))
