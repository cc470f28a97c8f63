"""Renders an incident, or just its timeline, as Markdown for a colleague or a post-mortem.

Whatever comes from a cluster stands in a code block, where it can be no markup, link or mention.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import EMPTY_LINE, Line, indented, line, text_of
from kconsole.display.markdown import fenced
from kconsole.display.problems import summary
from kconsole.display.timeline import (
    PRECEDING_CHANGE_TITLE,
    clock,
    coverage_sentences,
    entry_line,
    observation_lines,
    shareable,
)
from kconsole.model.change import Action
from kconsole.model.incident import Incident
from kconsole.model.likely_secrets import without_credentials
from kconsole.model.problem import NOT_CHECKED, Problem
from kconsole.model.state import Address
from kconsole.model.text import format_age, pluralize, shortened
from kconsole.model.timeline import Observation, RecentChange, Sign, Timeline

_MAX_ENTRIES = 500
_MAX_DIFFS = 50
_MAX_LINE_LENGTH = 600
_MAX_AFFECTED = 20
_LOG_LEAD_SECONDS = 60
"""How long before a problem was observed a container's exit still counts as a part of it."""


def incident_markdown(incident: Incident) -> str:
    """Render what is still wrong, what was, what was done, and then the timeline.

    The timeline is cut to the incident's start, but a problem's beginning is sought in all of it.
    """
    report, full_timeline = incident.report, incident.timeline
    timeline = replace(
        full_timeline,
        changes=[each for each in full_timeline.changes if each.time >= incident.since],
        observations=[each for each in full_timeline.observations if each.time >= incident.since],
        since=incident.since,
    )
    parts = ["# Incident hand-over", _header_block(timeline), f"## Still wrong: {summary(report)}"]
    for number, problem in enumerate(report.found, 1):
        began = _problem_start(problem.subject, full_timeline.observations, full_timeline.time)
        when = f"since {clock(problem.since)}" if problem.since else "since an unknown time"
        when = f"first seen {clock(began.time)}" if began and not problem.since else when
        parts += [f"### {number}. {problem.severity.capitalize()}, {when}"]
        parts += [_code_block(_problem_lines(problem, timeline.observations))]
    # `found` had the real problems. `problems` also has notes on what could not be checked.
    if unchecked := [line(each.message) for each in report.problems if each.reason == NOT_CHECKED]:
        parts.append(_code_block(unchecked))
    parts += _ended_problems(timeline, full_timeline.observations)
    parts += _what_was_done(incident, timeline)
    return _document([*parts, *_timeline_sections(timeline)])


def timeline_markdown(timeline: Timeline) -> str:
    """Render a timeline as a whole Markdown document."""
    return _document(["# Changes", _header_block(timeline), *_timeline_sections(timeline)])


def joined_markdown(documents: Iterable[str], failures: Mapping[str, object]) -> str:
    """Put one document for each cluster together, after the clusters that could not be read."""
    unread = [line(f"{context} could not be read: {why}") for context, why in failures.items()]
    return "\n".join([*([f"{_code_block(unread)}\n"] if unread else []), *documents])


def _header_block(timeline: Timeline) -> str:
    """Render the cluster, the namespace and the times that a document is about."""
    offset = f"{datetime.fromtimestamp(timeline.time, UTC).astimezone():%z}"
    rows = [
        f"Cluster    {timeline.target}",
        f"Namespace  {timeline.scope or 'all'}",
        f"Written    {clock(timeline.time)} (UTC{offset[:3]}:{offset[3:]})",
    ]
    rows += [f"From       {clock(timeline.since)}"] if timeline.since else []
    return _code_block(map(line, rows))


def _problem_lines(problem: Problem, observations: Sequence[Observation]) -> Iterator[Line]:
    """Render a problem with its log, the change before it, what it breaks, and its evidence.

    A create is not shown as the change before it: what is new has simply never worked.
    """
    yield line(". ".join(filter(None, (problem.message, problem.suggestion))))
    change = problem.change
    affected = [f"{each.address} {each.symptom}" for each in problem.affects]
    more = len(affected) - _MAX_AFFECTED
    sections = {
        "Log": [line(problem.log)] if problem.log else [],
        PRECEDING_CHANGE_TITLE: (
            [entry_line(change)] if change and change.action is not Action.CREATE else []
        ),
        "Breaks": list(map(line, affected[:_MAX_AFFECTED] + [f"and {more} more"] * (more > 0))),
        "Evidence": list(map(line, problem.evidence)),
        "Known fix": [line(problem.fix.description)] if problem.fix else [],
    }
    for title, lines in sections.items():
        yield from (EMPTY_LINE, line(title), *indented(lines, 2)) if lines else ()
    yield from _last_log_lines({problem.subject, *problem.resources}, observations)


def _last_log_lines(about: set[Address], observations: Iterable[Observation]) -> Iterator[Line]:
    """Render the latest container exit in some resources that has a saved log (`quoted`)."""
    deaths = (each for each in observations if each.sign is Sign.CONTAINER_DIED and each.quoted)
    if death := next((each for each in deaths if each.address in about), None):
        yield from (EMPTY_LINE, entry_line(death), *observation_lines(death))


def _ended_problems(timeline: Timeline, all_observations: Sequence[Observation]) -> Iterator[str]:
    """Yield the Markdown section on the problems that were seen to end, the earliest first."""
    ends = [each for each in reversed(timeline.observations) if each.sign is Sign.PROBLEM_ENDED]
    if ends:
        yield f"## No longer wrong: {pluralize(len(ends), 'problem')}"
    if len(ends) > _MAX_DIFFS:
        yield f"Only the last {_MAX_DIFFS} are shown."
    for end in ends[-_MAX_DIFFS:]:
        start = _problem_start(end.address, all_observations, end.time)
        # Take the evidence from the problem's end, but the change that came just before it
        # (`preceded_by`) from its start.
        combined = replace(end, preceded_by=(start and start.preceded_by) or end.preceded_by)
        lines = [line(end.summary), *observation_lines(combined)]
        if start is None:
            yield f"### Until {clock(end.time)}"
        else:
            lasted = format_age(end.time - start.time)
            yield f"### From {clock(start.time)} to {clock(end.time)} ({lasted})"
            during = (
                each
                for each in all_observations
                if start.time - _LOG_LEAD_SECONDS <= each.time <= end.time
            )
            lines += _last_log_lines({end.address}, during)
        yield _code_block(lines)


def _problem_start(
    subject: Address, latest_first: Sequence[Observation], before: float
) -> Observation | None:
    """Find the observation that began the problem which a resource had at the Unix time `before`.

    That is its latest earlier observation, container exits aside; None if that ended a problem.
    """
    earlier = (each for each in latest_first if each.address == subject and each.time < before)
    last = next((each for each in earlier if each.sign is not Sign.CONTAINER_DIED), None)
    return last if last and last.sign is not Sign.PROBLEM_ENDED else None


def _what_was_done(incident: Incident, timeline: Timeline) -> Iterator[str]:
    """Yield the Markdown section on changes since the incident began, and kconsole's runs."""
    yield "## What was done"
    if incident.began:
        # List the responses to the incident, not the changes that preceded its problems. A
        # problem's time is in whole seconds, so a change in the next second may still precede it.
        causes = [each.change for each in incident.report.found if each.change]
        later = [
            each
            for each in reversed(timeline.changes)
            if each.time > incident.began + 1
            if not any((each.address, each.time) == (c.address, c.time) for c in causes)
        ]
        start = f"the first problem began, at {clock(incident.began)}"
        yield f"Anyone's changes since {start}:" if later else f"No change is known since {start}."
        yield from [_entries_block(list(map(entry_line, later)))] if later else []
    if runs := sorted(incident.runs):
        yield "kconsole's runs on this machine, and how each ended:"
        yield _code_block(line(f"{clock(run.time)}  {run.title}: {run.outcome}") for run in runs)
    else:
        where = "this namespace" if timeline.scope else "this cluster"
        yield f"This machine's history has no write by kconsole to {where} in that time."


def _timeline_sections(timeline: Timeline) -> Iterator[str]:
    """Yield the Markdown for a timeline's entries, their diffs, and what was recorded."""
    yield "## Timeline"
    entries = [entry_line(each) for each in reversed(timeline.entries)]
    yield _entries_block(entries) if entries else "No change is known."
    # A change has `values` only if its bodies before and after are known.
    edits = [each for each in timeline.changes if each.values and each.action is not Action.CREATE]
    diffs = [text for each in reversed(edits[:_MAX_DIFFS]) for text in _masked_diff_lines(each)]
    if diffs:
        some = f"The latest {_MAX_DIFFS} changes" if len(edits) > _MAX_DIFFS else "The changes"
        yield f"<details><summary>{some}, with their values</summary>"
        yield _code_block(diffs[1:], language="diff")  # Less the first diff's leading empty line.
        yield "</details>"
    yield "## What this covers"
    # These lines list every recorded kind, so they must not be cut at the usual length.
    yield _code_block(map(line, coverage_sentences(timeline)), longest=10_000)


def _masked_diff_lines(change: RecentChange) -> list[Line]:
    """Render a change's heading and its diff, with likely secrets masked; empty without a diff."""
    diff = change.diff
    lines = body_diff_lines(*shareable(diff)) if diff else []
    return [EMPTY_LINE, entry_line(change), *lines] if lines else []


def _entries_block(lines: Sequence[Line]) -> str:
    """Put the latest timeline entries into a code block, and count those that are left out."""
    more = len(lines) - _MAX_ENTRIES
    left_out = [line(f"⋯ {more} earlier entries, which 'kconsole changes' prints")] * (more > 0)
    return _code_block([*left_out, *lines[-_MAX_ENTRIES:]])


def _code_block(
    lines: Iterable[Line], language: str = "text", longest: int = _MAX_LINE_LENGTH
) -> str:
    """Put lines into a Markdown code block, with credentials removed and long lines cut."""
    texts = (without_credentials(text_of(each)) for each in lines)
    return fenced([shortened(text, longest).rstrip() for text in texts], language)


def _document(parts: Iterable[str]) -> str:
    return "\n\n".join(parts) + "\n"
