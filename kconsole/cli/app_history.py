"""Prints an app's revisions, or what one of them holds and changed."""

from collections.abc import Sequence

from kconsole.cli.options import Flags
from kconsole.cli.printing import print_json, print_lines, print_message
from kconsole.display.apps import (
    content_lines,
    revision_diff_lines,
    revision_json,
    revision_lines,
    revisions_json,
)
from kconsole.display.lines import EMPTY_LINE, TextStyle, indented, line
from kconsole.model.release import AppRevision, RevisionPart
from kconsole.workspace.app_revisions import numbered, one_before
from kconsole.workspace.revision_mask import RevisionMask


def print_revisions(flags: Flags, revisions: Sequence[AppRevision]) -> None:
    """Print a table of an app's revisions, or the same as JSON, with secrets masked."""
    mask = RevisionMask(revisions)
    summaries = [mask.summary(each, reveal=flags.show_secrets) for each in revisions]
    if flags.output == "json":
        print_json(revisions_json(summaries))
    else:
        print_lines(revision_lines(summaries))


def print_revision(
    flags: Flags,
    revisions: Sequence[AppRevision],
    number: int | None,
    only_part: str | None,
    against: int | None,
) -> None:
    """Print one revision, by default the latest: its values, notes and diff, or only one part.

    `revisions` has the latest first. The diff starts from the revision numbered `against`, by
    default the one before.
    """
    app, reveal, secret_mask = flags.app or "", flags.show_secrets, RevisionMask(revisions)
    # With no revisions at all, asking for the first raises the error that says so.
    revision = numbered(app, revisions, number or (revisions[0].number if revisions else 1))
    earlier = numbered(app, revisions, against) if against else one_before(revisions, revision)
    shown = secret_mask.shown(revision, reveal=reveal)
    if flags.output == "json":
        print_json(revision_json(shown))
        return
    if only_part is None or only_part == RevisionPart.DIFF:
        if only_part is None:
            _print_overview(shown, is_of_chart=revision.rendering is not None)
        old, new = secret_mask.compared(earlier, revision, reveal=reveal)
        print_lines(revision_diff_lines(old, new, fold=False))
        # The diff does not show the chart's notes, so a mask in those does not count.
        is_masked = bool((old.masked_parts | new.masked_parts) - {RevisionPart.NOTES})
    else:
        print_lines(content_lines(shown, RevisionPart(only_part)))
        is_masked = only_part in shown.masked_parts
    if only_part and is_masked:
        print_message("Secret values are masked. --show-secrets prints them.")


def _print_overview(revision: AppRevision, *, is_of_chart: bool) -> None:
    """Print a revision's row and, if it is a chart's, its values and notes under headings."""
    print_lines([*revision_lines([revision]), EMPTY_LINE])
    for part in (RevisionPart.VALUES, RevisionPart.NOTES) if is_of_chart else ():
        heading = line((part.title(), TextStyle.ACCENT))
        print_lines([heading, *indented(content_lines(revision, part)), EMPTY_LINE])
