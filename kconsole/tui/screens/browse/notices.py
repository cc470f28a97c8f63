"""Words what a list says besides its rows: why it is empty, and how many problems there are."""

from collections.abc import Mapping, Sequence

from kconsole.display.fleet import fleet_caveat
from kconsole.display.lines import LOADING, Line, TextStyle, line
from kconsole.display.problems import SEVERITY
from kconsole.model.problem import ProblemReport
from kconsole.model.resource import ConnectionState
from kconsole.model.text import join_truncated, pluralize
from kconsole.tui.core.host import Host
from kconsole.workspace.problems import ProblemTracker


def problem_count(
    tracker: ProblemTracker, report: ProblemReport, scope: str, key: str, room: int
) -> Line:
    """Write the header's count of problems, with the `key` that lists them; empty with no scan.

    In fewer columns (`room`) than that takes, it says less or nothing.
    """
    style, short = TextStyle.MUTED, ""
    if found := report.found:
        glyph, style = SEVERITY[found[0].severity]  # The worst comes first.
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
    elif report.problems:  # None was found, so these are warnings of what could not be read.
        text = f"{'partly' if report.checked else 'not'} checked ({key})"
    else:
        return ()
    return line((f"{text}  " if len(text) + 2 <= room else short, style))


def empty_list_notice(
    subject: str,
    advice: str,
    connection: ConnectionState,
    error: str,
    fleet: Mapping[str, ConnectionState],
) -> Line:
    """Say why a list has no rows: there are none, or they could not be read from some cluster."""
    if caveat := fleet and fleet_caveat(fleet, error):
        live = [name for name, state in fleet.items() if state is ConnectionState.LIVE]
        none = f"No {subject} on {join_truncated(live)}. " if live else ""
        return (*line((none, TextStyle.MUTED)), *caveat)
    return {
        ConnectionState.LOADING: LOADING,
        ConnectionState.LIVE: line((f"No {subject}. {advice}", TextStyle.MUTED)),
        ConnectionState.STALE: line((f"Disconnected, and trying again. {error}", TextStyle.BAD)),
        ConnectionState.FORBIDDEN: line((f"Forbidden: {error}", TextStyle.BAD)),
    }[connection]


def empty_list_advice(app: Host, other_namespaces: Sequence[str]) -> str:
    """Say what to press in an empty list, given the other namespaces that have its kind."""
    problems = f"{app.key_label('problems', default='!')} for problems in any namespace"
    if not other_namespaces:
        new_key = app.key_label("new", default="n")
        return f"Press {new_key} to make one, : to go elsewhere, or {problems}."
    return (
        f"There are some in {join_truncated(other_namespaces)}. "
        f"Press {app.key_label('all_namespaces', default='0')} for all namespaces, or {problems}."
    )
