"""A plan for people to read."""

from kconsole.display.diffs import diff_lines
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.model.change import Action, Change
from kconsole.model.plan import Plan
from kconsole.model.text import pluralize

SIGNS = {
    Action.CREATE: ("+", TextStyle.GOOD),
    Action.UPDATE: ("~", TextStyle.BUSY),
    Action.REPLACE: ("±", TextStyle.BAD),
    Action.DELETE: ("-", TextStyle.BAD),
    Action.NONE: ("=", TextStyle.MUTED),
}


def verdict(change: Change) -> tuple[str, TextStyle]:
    if change.error:
        return ("skipped", TextStyle.MUTED) if change.skipped else ("error", TextStyle.BAD)
    if change.action is Action.NONE:
        if any(note.ineffective for note in change.notes):
            return "differs, and cannot be changed", TextStyle.BUSY
        gone = not change.state.present and change.before is None
        return "already absent" if gone else "no change", TextStyle.MUTED
    checked = "verified by the server" if change.verified else "not verified"
    suffix = "" if change.action is Action.REPLACE else f" · {checked}"
    return f"would {change.action}{suffix}", SIGNS[change.action][1]


def heading(change: Change, *, with_target: bool = False) -> Line:
    sign, tone = ("✖", TextStyle.BAD) if change.error else SIGNS[change.action]
    target = f" on {change.target}" if with_target else ""
    return line(
        (f"{sign} ", tone), (str(change.state), TextStyle.STRONG), f"{target}  ", verdict(change)
    )


def body(change: Change, *, reveal: bool = False, fold: bool = True) -> list[Line]:
    """The error; or the consents, the diff and the notes."""
    if change.error:
        return [line((text, TextStyle.BAD)) for text in change.error.split("\n")]
    consents = [
        line((f"! needs consent: {change.redact(c.reason)}", TextStyle.BAD))
        for c in change.consents
    ]
    notes = [
        line(
            (
                f"{'!' if note.warning else '·'} {change.redact(note.text)}",
                TextStyle.BUSY if note.warning else TextStyle.MUTED,
            )
        )
        for note in change.notes
    ]
    return [*consents, *diff_lines(change, reveal=reveal, fold=fold), *notes]


def spans_targets(plan: Plan) -> bool:
    return len({change.target for change in plan.changes}) > 1


def plan_lines(plan: Plan, *, reveal: bool = False, fold: bool = True) -> list[Line]:
    lines: list[Line] = []
    with_target = spans_targets(plan)
    for change in plan.changes:
        if change.writes or change.error or change.notes or with_target:
            lines.append(heading(change, with_target=with_target))
            lines += indented(body(change, reveal=reveal, fold=fold))
    return lines


def summary(plan: Plan) -> str:
    tally = plan.tally
    parts = [f"{tally[a]} to {a}" for a in Action if tally[a] and a is not Action.NONE]
    skipped = sum(change.skipped for change in plan.errors)
    if failed := len(plan.errors) - skipped:
        parts.append(pluralize(failed, "error"))
    if skipped:
        parts.append(f"{skipped} skipped")
    if unmet := sum(any(note.ineffective for note in change.notes) for change in plan.changes):
        parts.append(f"{unmet} that will not take full effect")
    parts = parts or ["no changes"]
    if tally[Action.NONE]:
        parts.append(f"{tally[Action.NONE]} unchanged")
    return ", ".join(parts)


def targets(plan: Plan) -> str:
    return ", ".join(dict.fromkeys(change.target for change in plan.changes))


def comparison_lines(plan: Plan, *, reveal: bool = False, fold: bool = True) -> list[Line]:
    """A plan that leads from one snapshot to another, told as what has happened."""
    words = {Action.CREATE: "added", Action.UPDATE: "changed", Action.DELETE: "removed"}
    lines: list[Line] = []
    for change in plan.pending:
        sign, tone = SIGNS[change.action]
        lines.append(
            line(
                (f"{sign} ", tone),
                (f"{change.state}  ", TextStyle.STRONG),
                (words[change.action], tone),
            )
        )
        lines += indented(diff_lines(change, reveal=reveal, fold=fold))
    told = ", ".join(
        f"{plan.tally[action]} {word}" for action, word in words.items() if plan.tally[action]
    )
    return [*lines, line((f"{told}." if told else "No differences.", TextStyle.STRONG))]
