"""Renders revisions, and the changes that anyone has made."""

from collections.abc import Sequence

from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.masking import mask_secrets
from kconsole.model.text import age_since
from kconsole.model.timeline import RecentChange, Revision


def change_in_words(change: RecentChange) -> str:
    """Write "deployment shop/web, 4m ago by helm: image web:1.4 → 1.5"."""
    return f"{change.subject}, {_when_and_who(change.time, change.writer)}: {change.summary}"


def change_lines(change: RecentChange, undo_key: str) -> list[Line]:
    """Render a change's diff and the way back, or say that either is not known."""
    lines = [
        line((f"{_when_and_who(change.time, change.writer)}: ", TextStyle.MUTED), change.summary)
    ]
    if change.run_id:
        way_back = f"{undo_key} plans the undo of its whole run."
    elif change.earlier_revision is not None:
        way_back = f"{undo_key} plans the rollback to revision {change.earlier_revision}."
    else:
        way_back = "No diff is known, and it cannot be reversed here: "
        way_back += change.advice or "Kubernetes keeps no earlier values of it."
    diff = body_diff_lines(*change.diff) if change.diff else []
    return [*lines, *diff, line((way_back, TextStyle.MUTED))]


def revision_lines(
    revision: Revision, revisions: Sequence[Revision], *, reveal: bool
) -> list[Line]:
    """Render what a rollback to a revision would change, and what the revision itself changed."""
    earlier = next((each for each in revisions if each.number < revision.number), None)
    current = next((each for each in revisions if each.is_current), None)
    lines = [line(("Cause  ", TextStyle.MUTED), revision.cause)] if revision.cause else []
    if current and current is not revision:
        lines.append(line(("Going back to it changes", TextStyle.ACCENT)))
        lines += [*_diff(current, revision, reveal=reveal), ()]
    if earlier is None:
        return [*lines, line(("No earlier revision is kept.", TextStyle.MUTED))]
    lines.append(line((f"What it changed from revision {earlier.number}", TextStyle.ACCENT)))
    return [*lines, *_diff(earlier, revision, reveal=reveal)]


def _diff(old: Revision, new: Revision, *, reveal: bool) -> list[Line]:
    paths = () if reveal else new.secret_paths
    return body_diff_lines(mask_secrets(old.body, paths), mask_secrets(new.body, paths, old.body))


def _when_and_who(time: float, writer: str) -> str:
    return f"{age_since(time)} ago" + (f" by {writer}" if writer else "")
