"""Renders a plan as Markdown, for a pull request's comment.

Whatever comes from a file or a cluster stands in a code block or a `<code>` element, where it can
be no markup, link or mention.
"""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.display import plan_outline, plans
from kconsole.display.diffs import diff_lines
from kconsole.display.lines import EMPTY_LINE, Line, line, text_of
from kconsole.model.change import Action, Change
from kconsole.model.plan import Plan, Review
from kconsole.model.text import pluralize

MAX_LENGTH = 65_536
"""What a comment on GitHub holds. Sizes are counted in bytes, which are never fewer."""
_SECTION_LENGTH = 12_000
_MAX_LINE_LENGTH = 400
_MAX_UNFOLDED_LINES = 200
_ACTIONS_BY_URGENCY = (Action.DELETE, Action.REPLACE, Action.UPDATE, Action.CREATE, Action.NONE)
"""Which diffs get room first, where not all fit."""


def plan_markdown(plan: Plan, review: Review, *, reveal: bool, fold: bool) -> str:
    """Render a summary, the errors, warnings and consents, the digest, and the folded diffs.

    "Consents needed" lists the options by which the user must accept the plan's risks. The digest
    is the plan's hash. `reveal` shows secrets, and `fold` shortens each diff.
    """
    target = _code(", ".join(plan.targets) or "nothing")
    app = f"{_code(plan.release.request.name)} on " if plan.release else ""
    without_errors = replace(plan, changes=tuple(c for c in plan.changes if not c.error))
    with_target = plans.spans_targets(plan)
    errors = (f"{plans.name_of(c, with_target=with_target)}: {c.error}" for c in plan.errors)
    lead = [
        f"<h3>Plan for {app}{target}: {plans.summary(plan)}</h3>",
        *_section("Apps", [line(f"{p}: {plans.summary(p.plan)}") for p in plan.split()]),
        # An error about no named resource would start with a bare colon.
        *_section("Errors", [line(text.removeprefix(": ")) for text in errors]),
        *_section("Warnings", plan_outline.caution_lines(without_errors)),
        *_section("Consents needed", [line(option) for option in review.options]),
        f"**Digest:** `{review.digest}`",
    ]
    groups = plans.equal_changes(c for c in without_errors.changes if c.writes or c.notes)
    headings = [plans.group_headings(group, with_target=with_target) for group in groups]
    changes = [plans.with_shared_notes(group) for group in groups]  # One stands for each group.
    bodies = [plans.change_lines(change, reveal=reveal, fold=fold) for change in changes]
    blocks = list(map(_details_block, headings, bodies))
    spare_bytes = MAX_LENGTH - _byte_size(lead) - _byte_size(blocks) - 1  # 1 for the final newline.
    # A reviewer cannot see what `fold` has cut, so a new object is shown whole while there is room.
    for number, change in enumerate(changes):
        if fold and spare_bytes > 0 and change.action in (Action.CREATE, Action.REPLACE):
            whole = plans.change_lines(change, reveal=reveal, fold=False)
            whole_block = _details_block(headings[number], whole)
            extra_bytes = _byte_size([whole_block]) - _byte_size([blocks[number]])
            if len(whole) <= _MAX_UNFOLDED_LINES and extra_bytes <= spare_bytes:
                bodies[number], spare_bytes = whole, spare_bytes - extra_bytes
    return _document(lead, list(zip(headings, bodies, changes, strict=True)))


def comparison_markdown(
    plan: Plan, review: Review, *, reveal: bool, fold: bool, is_whole: bool = True
) -> str:
    """Render the differences between two snapshots: a summary, the digest and folded diffs."""
    # `reveal` shows secrets, and `fold` shortens each diff. Without `is_whole`, the summary says
    # that some could not be compared. The digest is a hash of the differences.
    summary = plans.comparison_summary(plan, is_whole=is_whole)
    lead = [f"<h3>{summary}</h3>", f"**Digest:** `{review.digest}`"]
    entries = [
        ([plans.comparison_heading(change)], diff_lines(change, reveal=reveal, fold=fold), change)
        for change in plan.pending
    ]
    return _document(lead, entries)


def _document(lead: Sequence[str], entries: Sequence[tuple[list[Line], list[Line], Change]]) -> str:
    """Join the lead and as many diffs as fit into a comment; list the headings of the rest.

    Each entry is its headings, its diff and its change. Deletes get room first. `MAX_LENGTH` is
    what a comment on GitHub holds.
    """
    blocks = [_details_block(headings, body) for headings, body, _ in entries]
    room = MAX_LENGTH - _byte_size(lead) - 1  # The 1 is for the final newline.
    if _byte_size(blocks) > room:
        room -= _SECTION_LENGTH + 200  # Kept for the list of the rest, with a margin.
    ranks = [_ACTIONS_BY_URGENCY.index(change.action) for _, _, change in entries]
    most_urgent_first = sorted(range(len(entries)), key=ranks.__getitem__)
    fitting = set()
    for number in most_urgent_first:
        if _byte_size([blocks[number]]) <= room:
            room -= _byte_size([blocks[number]])
            fitting.add(number)
    rest = [
        heading
        for number in most_urgent_first
        if number not in fitting
        for heading in entries[number][0]
    ]
    parts = [*lead, *(block for number, block in enumerate(blocks) if number in fitting)]
    parts += _section("No room for the diffs of these", rest)
    return "\n\n".join(parts) + "\n"


def _details_block(headings: Sequence[Line], body: Sequence[Line]) -> str:
    """Fold a diff into an HTML `<details>` element, with its first heading as the summary."""
    # There are several headings if several resources share the diff; all are then listed inside.
    summary = text_of(headings[0])
    if len(headings) > 1:
        summary, body = f"{summary} (and more, all the same)", [*headings, EMPTY_LINE, *body]
    text = fenced(
        [_shortened(text_of(each)) for each in body] or ["(nothing more to show)"], "diff"
    )
    return f"<details><summary>{_code(summary)}</summary>\n\n{text}\n\n</details>"


def _section(title: str, lines: Sequence[Line]) -> Iterator[str]:
    """Yield a title and as many of its lines as fit into a section; nothing if there are none."""
    texts: list[str] = []
    room = _SECTION_LENGTH - 3 * _MAX_LINE_LENGTH  # Leaves room for the title and the fences.
    for text in (_shortened(text_of(each)) for each in lines):
        room -= len(text.encode()) + 1
        if room < 0:
            texts.append(f"⋯ {pluralize(len(lines) - len(texts), 'more line')}")
            break
        texts.append(text)
    if texts:
        yield f"**{title}**\n\n{fenced(texts, 'text')}"


def fenced(texts: Sequence[str], language: str) -> str:
    """Put lines into a code block, whose fence is longer than any that they hold."""
    text = "\n".join(texts)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _code(text: str) -> str:
    """Quote a text inside an HTML block, in which Markdown means nothing."""
    # Making a `line` of the text escapes its control codes.
    return f"<code>{html.escape(_shortened(text_of(line(text))))}</code>"


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_LINE_LENGTH else f"{text[: _MAX_LINE_LENGTH - 1]}…"


def _byte_size(parts: Sequence[str]) -> int:
    """Count the bytes that some parts take, with an empty line after each."""
    return sum(len(part.encode()) + 2 for part in parts)
