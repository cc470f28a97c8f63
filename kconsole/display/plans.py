"""Renders a plan for people to read.

A consent is a risk that the user must accept before a run. A plan of several apps or clusters has
`parts`, one for each. A clean-up is the delete of a hook, such as Helm's, after it has run. A
change with a `no_write_reason` is left unwritten on purpose; its `verdict` is a word like "kept".
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from kconsole.display.diffs import diff_lines
from kconsole.display.lines import EMPTY_LINE, Line, TextStyle, indented, line
from kconsole.model.change import Action, Change, Note, NoteKind
from kconsole.model.consent import Consent
from kconsole.model.plan import Plan
from kconsole.model.text import join_truncated, pluralize

SIGNS = {
    Action.CREATE: ("+", TextStyle.GOOD),
    Action.UPDATE: ("~", TextStyle.BUSY),
    Action.REPLACE: ("±", TextStyle.BAD),
    Action.DELETE: ("-", TextStyle.BAD),
    Action.NONE: ("=", TextStyle.MUTED),
}
_COMPARISON_WORDS = {Action.CREATE: "added", Action.UPDATE: "changed", Action.DELETE: "removed"}


def verdict(change: Change) -> tuple[str, TextStyle]:
    """Say in a few words what a change would do, and whether a server-side dry run verified it."""
    if change.error:
        return ("skipped", TextStyle.MUTED) if change.skipped else ("error", TextStyle.BAD)
    if change.state.task.no_write_reason:
        return change.state.task.no_write_reason.verdict, TextStyle.MUTED
    if change.action is Action.NONE:
        if _will_not_take_full_effect(change):
            return "differs, and cannot be changed", TextStyle.BUSY
        gone = not change.state.present and change.before is None
        return "already absent" if gone else "no change", TextStyle.MUTED
    checked = "verified by the server" if change.verified else "not verified"
    # No dry run can try what follows another write: the create in a replace, and a clean-up.
    follows_a_write = change.action is Action.REPLACE or change.state.task.is_clean_up
    suffix = "" if follows_a_write else f" · {checked}"
    _, style = SIGNS[change.action]
    return f"would {_verb(change)}{suffix}", style


def _will_not_take_full_effect(change: Change) -> bool:
    """Tell whether the target will drop something that is asked, or a part cannot be made."""
    return any(note.kind in (NoteKind.INEFFECTIVE, NoteKind.INCOMPLETE) for note in change.notes)


def _verb(change: Change) -> str:
    """Return the verb for a change: its action, or "evict" or "clean up" for such a delete."""
    if change.state.task.is_clean_up:
        return "clean up"
    return "evict" if change.is_eviction else change.action


def name_of(change: Change, *, with_target: bool) -> str:
    """Name a change's resource, and if asked, the cluster or account that it is on."""
    return f"{change.state} on {change.target}" if with_target else str(change.state)


def heading(change: Change, *, with_target: bool = False) -> Line:
    """Render a change's first line: its sign, its resource and its verdict."""
    sign, style = ("✖", TextStyle.BAD) if change.error else SIGNS[change.action]
    target = f" on {change.target}" if with_target else ""
    return line(
        (f"{sign} ", style), (str(change.state), TextStyle.STRONG), f"{target}  ", verdict(change)
    )


def change_lines(
    change: Change, *, reveal: bool = False, fold: bool = True, warnings_first: bool = False
) -> list[Line]:
    """Render what goes under a change's heading: its error, or its consents, diff and notes."""
    if change.error:
        return [line((text, TextStyle.BAD)) for text in change.error.split("\n")]
    # `reveal` shows secret values, and `fold` cuts long values short.
    leading_warnings = [note for note in change.notes if note.warning and warnings_first]
    return [
        *_consent_lines(change),
        *(_note_line(note, change) for note in leading_warnings),
        *(() if change.state.task.is_clean_up else diff_lines(change, reveal=reveal, fold=fold)),
        *(_note_line(note, change) for note in change.notes if note not in leading_warnings),
    ]


def cautions(change: Change) -> list[Line]:
    """Render what must not be overlooked in a change: its error, or its consents and warnings."""
    if change.error:
        # A skipped change only echoes the error of one that it requires, which is shown itself.
        return [] if change.skipped else [line((f"✖ {change.error}", TextStyle.BAD))]
    return [*_consent_lines(change), *(_note_line(n, change) for n in change.notes if n.warning)]


def _consent_lines(change: Change) -> list[Line]:
    """Render the risks of a change that need the user's consent, with secrets redacted."""
    return [_consent_line(each, change.redact(str(each))) for each in change.consents]


def _consent_line(consent: Consent, text: str) -> Line:
    """Render a risk: as a warning if the user has accepted it, and else as an error."""
    return line((f"! {text}", TextStyle.BUSY if consent.given else TextStyle.BAD))


def _note_line(note: Note, change: Change | None = None) -> Line:
    """Render a plan's note or warning, with the secrets of its change, if any, redacted."""
    sign, style = ("!", TextStyle.BUSY) if note.warning else ("·", TextStyle.MUTED)
    if note.warning and note.kind is NoteKind.FORESEEN:
        style = TextStyle.BAD  # The plan's impact check foresees an outage.
    return line((f"{sign} {change.redact(note.text) if change else note.text}", style))


def equal_changes(changes: Iterable[Change]) -> list[list[Change]]:
    """Group the updates that have the same diff, kind and target. Any other change is alone."""
    groups: dict[Hashable, list[Change]] = {}
    for change in changes:
        key: Hashable = change.state.key
        # A change with secrets stays alone: masked values look alike even where they differ.
        if change.writes and change.action is Action.UPDATE and not change.secret_paths:
            diff = repr([(each.path, each.old, each.new) for each in change.differences])
            key = change.state.type, change.target, change.verified, diff, change.consents
        groups.setdefault(key, []).append(change)
    return list(groups.values())


def with_shared_notes(group: Sequence[Change]) -> Change:
    """Return the first of some equal changes, with only the notes that all of them have."""
    notes = (note for note in group[0].notes if all(note in each.notes for each in group))
    return replace(group[0], notes=tuple(notes))


def group_headings(group: Sequence[Change], *, with_target: bool) -> list[Line]:
    """Render a heading for each of some equal changes, with the notes that only some have."""
    shared, lines = with_shared_notes(group).notes, []
    for change in group:
        lines.append(heading(change, with_target=with_target))
        lines += indented([_note_line(n, change) for n in change.notes if n not in shared])
    return lines


def spans_targets(plan: Plan) -> bool:
    """Tell whether a plan covers more than one cluster or account."""
    return len({change.target for change in plan.changes}) > 1


def _cluster_order(plan: Plan) -> str:
    """Say in which order a plan's clusters are written to; empty unless one follows another."""
    contexts = (part.context for part in plan.split() if part.plan.pending)
    order = [name for name, _ in groupby(contexts)]
    if len(order) < 2:
        return ""
    return f"one cluster at a time, and stops at the first that fails: {' → '.join(order)}"


def plan_wide_lines(plan: Plan) -> list[Line]:
    """Render the notes and consents that concern the whole plan, with an empty line after them."""
    lines = [
        *([_note_line(Note(f"goes {order}"))] if (order := _cluster_order(plan)) else []),
        *(_note_line(note) for note in plan.notes),
        *(_consent_line(each, str(each)) for each in plan.consents),
    ]
    return [*lines, EMPTY_LINE] if lines else []


def plan_lines(plan: Plan, *, reveal: bool = False, fold: bool = True) -> list[Line]:
    """Render a plan. On a single target, leave out what has no write, error or note.

    Equal changes share one diff, and an error that repeats an earlier one is not spelt out again.
    `reveal` shows secret values, and `fold` cuts long values short.
    """
    if plan.parts:  # It has one for each of several apps or clusters.
        return _lines_by_part(plan, reveal=reveal, fold=fold)
    lines = plan_wide_lines(plan)
    with_target = spans_targets(plan)
    repeated = plan.repeated_errors
    for group in equal_changes(plan.changes):
        change = with_shared_notes(group)
        if change.writes or change.error or change.notes or with_target:
            lines += group_headings(group, with_target=with_target)
            if len(group) > 1:
                lines += indented([line((f"The same in all {len(group)}:", TextStyle.MUTED))])
            if change.state.key not in repeated:
                lines += indented(change_lines(change, reveal=reveal, fold=fold))
    return lines


def _lines_by_part(plan: Plan, *, reveal: bool, fold: bool) -> list[Line]:
    """Render a plan of several apps or clusters: the general notes, then each part by itself."""
    # The whole plan repeats its parts' notes and consents. Notes go with their parts, and consents
    # on top.
    notes_of_parts = Plan.joined(plan.parts, title="").notes
    lines = plan_wide_lines(
        replace(plan, notes=tuple(note for note in plan.notes if note not in notes_of_parts))
    )
    for part in plan.split():
        part_plan = replace(part.plan, consents=())
        shown = list(filter(None, plan_lines(part_plan, reveal=reveal, fold=fold)))
        lines += [line((f"{part}: ", TextStyle.ACCENT), summary(part_plan)), *indented(shown, 2)]
        lines += [EMPTY_LINE] if shown else []
    return lines if lines[-1] else lines[:-1]  # Without a trailing empty line.


def summary(plan: Plan) -> str:
    """Count a plan's changes, as in "1 to create, 2 errors, 3 unchanged"."""
    tally = plan.tally
    verbs = Counter(map(_verb, plan.pending))
    parts = [f"{verbs[verb]} to {verb}" for verb in (*Action, "evict", "clean up") if verbs[verb]]
    # A change is skipped if its only error is that a change which it requires has one.
    skipped = sum(change.skipped for change in plan.errors)
    if failed := len(plan.errors) - skipped:
        parts.append(pluralize(failed, "error"))
    if skipped:
        parts.append(f"{skipped} skipped")
    if ineffective := sum(
        _will_not_take_full_effect(c) for c in plan.changes if not c.state.task.no_write_reason
    ):
        parts.append(f"{ineffective} that will not take full effect")
    parts = parts or ["no changes"]
    if tally[Action.NONE]:
        parts.append(f"{tally[Action.NONE]} unchanged")
    not_written = Counter(
        c.state.task.no_write_reason.verdict for c in plan.changes if c.state.task.no_write_reason
    )
    return ", ".join([*parts, *(f"{number} {word}" for word, number in not_written.items())])


def targets(plan: Plan) -> str:
    """List the labels of a plan's targets, separated by commas."""
    return ", ".join(plan.targets)


def namespaces(plan: Plan) -> str:
    """Name the first few namespaces in which a plan writes."""
    return join_truncated(
        sorted({change.state.address.scope for change in plan.pending} - {""}), most=2
    )


def comparison_lines(
    plan: Plan, *, reveal: bool = False, fold: bool = True, is_whole: bool = True
) -> list[Line]:
    """Render the plan between two snapshots in the past tense: added, changed, removed."""
    # `reveal` shows secret values, and `fold` cuts long values short. `is_whole` is False if some
    # resources could not be compared, which the last line then says.
    lines: list[Line] = []
    for change in plan.pending:
        lines.append(comparison_heading(change))
        lines += indented(diff_lines(change, reveal=reveal, fold=fold))
    return [*lines, line((comparison_summary(plan, is_whole=is_whole), TextStyle.STRONG))]


def comparison_heading(change: Change) -> Line:
    """Render a resource's name, and whether it was added, changed or removed."""
    sign, style = SIGNS[change.action]
    on_target = f" on {change.target}" if change.target else ""
    name = (f"{change.state}{on_target}  ", TextStyle.STRONG)
    return line((f"{sign} ", style), name, (_COMPARISON_WORDS[change.action], style))


def comparison_summary(plan: Plan, *, is_whole: bool) -> str:
    """Count what differs between two snapshots, and say if some could not be compared."""
    tally = plan.tally
    totals = ", ".join(
        f"{tally[action]} {w}" for action, w in _COMPARISON_WORDS.items() if tally[action]
    )
    return (totals or "No differences") + ("." if is_whole else " in what could be compared.")
