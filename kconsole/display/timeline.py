"""Renders revisions, and the timeline of what anyone has changed.

An entry is a change to a resource, an observation (a problem began or ended, or a container died),
or a gap: a time in which no watch was recording. An end of OPEN has not come yet.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from kconsole.display.addresses import address_json
from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import EMPTY_LINE, Line, TextStyle, indented, line
from kconsole.model.body import MISSING, Body, dig, format_path, put
from kconsole.model.coverage import OPEN, Coverage, Gap
from kconsole.model.diff import differences
from kconsole.model.likely_secrets import without_likely_secrets
from kconsole.model.masking import HIDDEN_CHANGED, mask_secrets
from kconsole.model.text import age_since, format_age, join_truncated, pluralize
from kconsole.model.timeline import (
    Diff,
    Entry,
    Observation,
    RecentChange,
    Revision,
    Sign,
    Timeline,
)

PRECEDING_CHANGE_TITLE = "The change before it, which need not be its cause"
_WORDING_AND_STYLE = {
    Sign.PROBLEM_BEGAN: ("problem began", TextStyle.BAD),
    Sign.PROBLEM_SEEN: ("problem first seen", TextStyle.BAD),
    Sign.PROBLEM_ENDED: ("problem ended", TextStyle.GOOD),
    Sign.CONTAINER_DIED: ("died", TextStyle.BAD),
}
_LIMITS_WITHOUT_RECORDING = (
    "only what the cluster keeps is shown: rollouts, scalings of Deployments for about an hour, "
    "apps' revisions and each writer's last write, but no deletes"
)


def clock(time: float) -> str:
    """Write a Unix time as this machine's date and time of day."""
    return f"{datetime.fromtimestamp(time, UTC).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def short_clock(time: float) -> str:
    """Write the time of day, with the date unless that is today's."""
    moment, today = datetime.fromtimestamp(time, UTC).astimezone(), datetime.now().astimezone()
    return f"{moment:%H:%M:%S}" if moment.date() == today.date() else f"{moment:%b %d %H:%M:%S}"


def change_in_words(change: RecentChange) -> str:
    """Write a change as "deployment shop/web, 4m ago by helm: image web:1.4 → 1.5".

    If it is only known to lie between `earliest` and `time`, both ends are given.
    """
    when = f"{age_since(change.time)} ago"
    if change.earliest and age_since(change.earliest) != age_since(change.time):
        when = f"{age_since(change.earliest)} to {when}"
    by = f" by {change.writer}" if change.writer else ""
    return f"{change.subject}, {when}{by}: {what_happened(change)}"


def subject_of(entry: Entry) -> str:
    """Name what a timeline entry is about: a resource, an app, or a gap in the recording."""
    if isinstance(entry, Gap):
        return f"gap in {entry.scope}" if entry.scope else "gap"
    # A change's `subject` is its resource's address, or "release NAMESPACE/APP".
    return entry.subject if isinstance(entry, RecentChange) else str(entry.address)


def what_happened(entry: Entry) -> str:
    """Say in a few words what an entry is, without its time, its subject or its writer."""
    if isinstance(entry, Gap):
        what = f"{join_truncated(entry.kinds)} were" if entry.kinds else "nothing was"
        verb = f"{what} not recorded" if entry.kinds else f"{what} recorded"
        if entry.end == OPEN:  # The gap still goes on.
            return f"{verb} from here on"
        return f"{verb} for {format_age(max(1, entry.end - entry.start))}"
    if isinstance(entry, Observation):
        address = entry.address
        summary = entry.summary.removeprefix(f"{address.kind} {address.scoped_name} ")
        wording, _ = _WORDING_AND_STYLE[entry.sign]  # Such as "problem began".
        return summary if entry.sign is Sign.CONTAINER_DIED else f"{wording}: {summary}"
    # A net change is the sum of whatever was written while nothing was recording.
    gap_prefix = "across a gap: " if entry.is_net else ""
    # `title` is that of the kconsole run that made the change.
    return f"{gap_prefix}{entry.summary}" + (f" ({entry.title})" if entry.title else "")


def writer_of(change: RecentChange) -> str:
    """Name the field manager behind a change, as in "kubectl-apply"; "unknown" if none."""
    return change.writer.replace("-client-side", "") or "unknown"


def entry_line(entry: Entry) -> Line:
    """Write an entry on one line: a gap in the recording, an observed problem, or a change."""
    start = (f"{clock(entry.time)}  ", TextStyle.MUTED)
    if isinstance(entry, Gap):
        return line(start, (f"{subject_of(entry)}: {what_happened(entry)}", TextStyle.BUSY))
    subject = (f"{subject_of(entry)}  ", TextStyle.STRONG)
    if isinstance(entry, Observation):
        _, style = _WORDING_AND_STYLE[entry.sign]
        return line(start, subject, (what_happened(entry), style))
    notes = [f"by {writer_of(entry)}"]
    notes += [f"at some time after {clock(entry.earliest)}"] if entry.earliest else []
    # Neither a watch nor a run of kconsole's saw it: it is inferred from what the cluster keeps.
    notes += [] if entry.is_recorded or entry.run_id else ["as the cluster keeps it"]
    return line(start, subject, what_happened(entry), (f"  [{', '.join(notes)}]", TextStyle.MUTED))


def timeline_lines(timeline: Timeline) -> list[Line]:
    """Render a timeline as a log, the oldest first, and then what it covers."""
    entries = [entry_line(each) for each in reversed(timeline.entries)]
    since = f" since {clock(timeline.since)}" if timeline.since else ""
    nothing = f"No change is known in {timeline.scope or 'any namespace'}{since}."
    coverage = (line((text, TextStyle.MUTED)) for text in coverage_sentences(timeline))
    return [*(entries or [line(nothing)]), EMPTY_LINE, *coverage]


def coverage_sentences(timeline: Timeline) -> list[str]:
    """Say which kinds were recorded since when, and how little is known of all else."""
    sentences = [text for each in timeline.coverage for text in _coverage_sentences(each)]
    if sentences:
        sentences.append(f"Of any other time or kind, {_LIMITS_WITHOUT_RECORDING}.")
        sentences.append(
            "What controllers make or write, such as a Deployment's pods, is left out."
        )
    else:
        sentences.append(f"Nothing was recorded, so {_LIMITS_WITHOUT_RECORDING}.")
    return [*sentences, *timeline.caveats]


def coverage_in_brief(timeline: Timeline) -> Line:
    """Say in a few words whether a timeline's namespace is being recorded, and since when.

    A scope is a namespace, and `until` is OPEN while recording goes on. The text is highlighted
    (BUSY) if the timeline may be incomplete.
    """
    coverage = next((each for each in timeline.coverage if each.scope == timeline.scope), None)
    if coverage is None:
        return line(("not recorded", TextStyle.BUSY))
    if coverage.until != OPEN:
        return line((f"not recorded since {short_clock(coverage.until)}", TextStyle.BUSY))
    gaps = f", {pluralize(len(coverage.gaps), 'gap')}" if coverage.gaps else ""
    text = f"recorded since {short_clock(coverage.since)}{gaps}"
    return line((text, TextStyle.BUSY if gaps or timeline.caveats else TextStyle.MUTED))


def recording_status(coverage: Sequence[Coverage]) -> str:
    """Say how many kinds are being recorded in each namespace, and which watches are down."""
    parts = []
    for each in coverage:
        if each.until == OPEN:
            lost = [kind for gap in each.gaps if gap.end == OPEN for kind in gap.kinds]
            kinds = pluralize(len(each.kinds) - len(lost), "kind")
            but = f", but not {join_truncated(lost)}" if lost else ""
            parts.append(f"{kinds} in {each.scope or 'all namespaces'}{but}")
    return f"recording {'; '.join(parts)}" if parts else "not recording: no watch is open"


def detail_lines(entry: Entry, undo_key: str) -> list[Line]:
    """Render all that is known of an entry; for a change, its diff and how to reverse it."""
    lines = [entry_line(entry)]
    if isinstance(entry, Gap):
        kinds = ", ".join(entry.kinds) or "every kind"
        until = "now" if entry.end == OPEN else clock(entry.end)
        text = f"Until {until}, changes of {kinds} may be missing, or be shown as one."
        return [*lines, line((text, TextStyle.MUTED))]
    if isinstance(entry, Observation):
        return [*lines, *observation_lines(entry)]
    diff = entry.diff
    return [
        *lines,
        line((_how_to_reverse(entry, undo_key), TextStyle.MUTED)),
        *(body_diff_lines(*diff) if diff else []),
    ]


def observation_lines(observation: Observation) -> list[Line]:
    """Render a problem's preceding change, what it breaks and its evidence; or a crash's log."""
    is_death = observation.sign is Sign.CONTAINER_DIED  # Then `quoted` is the end of its log.
    if is_death and not observation.quoted:
        return [line(("Its last lines could not be read, or were not stored.", TextStyle.MUTED))]
    preceding = observation.preceded_by  # The time of the change before it, and its summary.
    sections = {
        PRECEDING_CHANGE_TITLE: (f"{clock(preceding[0])}  {preceding[1]}",) if preceding else (),
        "Breaks": observation.details,
        "Last lines" if is_death else "Evidence": observation.quoted,
    }
    return [
        each
        for title, texts in sections.items()
        if texts
        for each in (line((title, TextStyle.ACCENT)), *indented(list(map(line, texts)), 2))
    ]


def shareable(diff: Diff) -> Diff:
    """Mask in a diff whatever looks like a secret, and still show that it changed."""
    before, after = (without_likely_secrets(body) for body in diff)
    for difference in differences(diff.before, diff.after) if diff.before and diff.after else ():
        masked = dig(after, *difference.path)
        # Equal masks would hide that the value changed, so the new side gets a mask that says so.
        if masked is not None and masked == dig(before, *difference.path):
            after = put(after, difference.path, HIDDEN_CHANGED)
    return Diff(before, after)


def timeline_json(timeline: Timeline) -> list[Body]:
    """List what is covered, and then the entries, the latest first."""
    covered = [
        {
            "type": "coverage",
            "namespace": each.scope,
            "since": _timestamp(each.since),
            "until": _timestamp(each.until),
            "kinds": list(each.kinds),
            "not_watched": list(each.unwatched),
        }
        for each in timeline.coverage
    ]
    caveats = [{"type": "caveat", "message": each} for each in timeline.caveats]
    return [*covered, *caveats, *map(entry_json, timeline.entries)]


def entry_json(entry: Entry) -> Body:
    """Build the JSON of a timeline entry: a gap in the recording, an observation or a change."""
    if isinstance(entry, Gap):
        times = {"time": _timestamp(entry.start), "until": _timestamp(entry.end)}
        return {"type": "gap", **times, "namespace": entry.scope, "kinds": list(entry.kinds)}
    address = entry.address
    about = {
        "time": _timestamp(entry.time),
        "subject": address_json(address),
        "summary": entry.summary,
    }
    if isinstance(entry, Observation):
        details = {"breaks": list(entry.details), "lines": list(entry.quoted)}
        return {"type": entry.sign.value, **about, **details}
    if entry.app:  # The change is an app's release, and its address only that of the record.
        about["subject"] = {"kind": "Release", "namespace": address.scope, "name": entry.app}
    # It was seen by a watch, or made by one of kconsole's runs, or inferred from the cluster.
    source = "recording" if entry.is_recorded else "history" if entry.run_id else "cluster"
    return {
        "type": "change",
        **about,
        "earliest": _timestamp(entry.earliest),
        "action": entry.action.value,
        "writer": entry.writer,
        "source": source,
        "across_gap": entry.is_net,  # It may sum up several writes that were not recorded.
        "run": entry.run_id,
        "fields": list(_fields_json(shareable(diff))) if (diff := entry.diff) else None,
    }


def revision_lines(
    revision: Revision, revisions: Sequence[Revision], *, reveal: bool
) -> list[Line]:
    """Render what a rollback to a revision would change, and what the revision itself changed."""
    earlier = next((each for each in revisions if each.number == revision.previous), None)
    current = next((each for each in revisions if each.is_current), None)
    lines = [line(("Cause  ", TextStyle.MUTED), revision.cause)] if revision.cause else []
    if current and current is not revision:
        lines.append(line(("Going back to it changes", TextStyle.ACCENT)))
        lines += [*_revision_diff(current, revision, reveal=reveal), EMPTY_LINE]
    if earlier is None:
        return [*lines, line(("The revision before it is not kept.", TextStyle.MUTED))]
    lines.append(line((f"What it changed from revision {earlier.number}", TextStyle.ACCENT)))
    return [*lines, *_revision_diff(earlier, revision, reveal=reveal)]


def _revision_diff(old: Revision, new: Revision, *, reveal: bool) -> list[Line]:
    """Render the diff between two revisions, with secrets masked unless `reveal`."""
    paths = () if reveal else new.secret_paths
    return body_diff_lines(mask_secrets(old.body, paths), mask_secrets(new.body, paths, old.body))


def _coverage_sentences(coverage: Coverage) -> Iterator[str]:
    """Say when which kinds were recorded in one namespace, and which were not watched."""
    until = "" if coverage.until == OPEN else f" until {clock(coverage.until)}"
    gaps = pluralize(len(coverage.gaps), "gap") if coverage.gaps else "no gap"
    yield (
        f"Recorded in {coverage.scope or 'all namespaces'} since {clock(coverage.since)}{until}, "
        f"with {gaps}: {', '.join(coverage.kinds)}."
    )
    if coverage.unwatched:
        yield f"Not watched there: {join_truncated(coverage.unwatched, 20)}."


def _how_to_reverse(change: RecentChange, undo_key: str) -> str:
    """Say what pressing `undo_key` would plan for a change, or why it cannot be reversed.

    The ways, best first: reverse just this change from its recorded versions, undo the kconsole run
    that made it, or roll back to the revision before.
    """
    if change.has_own_reverse:
        return f"{undo_key} plans its reverse, which keeps later changes to other fields."
    if change.run_id:
        return f"{undo_key} plans the undo of its whole run."
    if change.earlier_revision is not None:
        return f"{undo_key} plans the rollback to revision {change.earlier_revision}."
    return f"It cannot be reversed here: {why_irreversible(change)}."


def why_irreversible(change: RecentChange) -> str:
    """Say why a change cannot be reversed, given that it cannot."""
    if change.app:  # It is an app's release, which is reversed by going back a revision.
        return "no earlier revision is kept"
    return change.why_irreversible or "it was not recorded, and the cluster keeps no earlier values"


def _fields_json(diff: Diff) -> Iterator[Body]:
    """Yield each changed field's path with its old and new value, omitting an absent one."""
    for each in differences(diff.before or {}, diff.after or {}):
        values = {"old": each.old, "new": each.new}
        present = {side: value for side, value in values.items() if value is not MISSING}
        yield {"path": format_path(each.path), **present}


def _timestamp(time: float) -> str | None:
    """Write a Unix time as RFC 3339; None for 0 (unknown) or OPEN (an end that has not come)."""
    if time in (0, OPEN):
        return None
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
