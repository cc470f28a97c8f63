"""Outlines a plan for the console: a list of its changes, and all that must not be overlooked."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from kconsole.display import plans
from kconsole.display.lines import Line, TextStyle, hanging, line, text_of
from kconsole.model.change import Change
from kconsole.model.plan import Plan
from kconsole.model.text import join_truncated


class _Urgency(IntEnum):
    ERROR = 0
    CAUTION = 1
    NORMAL = 2
    SKIPPED = 3


class Item(NamedTuple):
    """One line of the list: a change, or the heading of several that are equal."""

    changes: Sequence[Change]
    is_member: bool = False
    """Whether it stands under such a heading."""

    @property
    def keys(self) -> set[int]:
        """Return the ids by which the plan knows the states of these changes."""
        return {change.state.key for change in self.changes}


def items(plan: Plan) -> list[Item]:
    """List the changes with a write, an error or a note, the most urgent first.

    Equal changes stand together under a heading. A plan's only change is listed in any case.
    """
    notable = [c for c in plan.changes if c.writes or c.error or c.notes or len(plan.changes) == 1]
    listed: list[Item] = []
    for group in sorted(plans.equal_changes(notable), key=lambda each: min(map(_urgency, each))):
        listed.append(Item(group))
        if len(group) > 1:
            listed += (Item([change], is_member=True) for change in group)
    return listed


def item_line(item: Item, *, left_out: bool, with_target: bool) -> Line:
    """Render one line of the plan's list: a sign, "!" if it has a warning, and a name.

    An item with several changes is the heading of a group of equal ones, whose members are
    indented. `left_out` means that the user has taken it out of the plan.
    """
    change, indent = item.changes[0], "  " if item.is_member else ""
    name = change.state.name_or_location
    if len(item.changes) > 1:
        where = f" on {change.target}" if with_target else ""
        name = f"the same change to {len(item.changes)}{where}:"
    elif with_target:
        name += f" on {change.target}"
    if left_out:
        return line((f"{indent}○ {name}  left out", TextStyle.MUTED))
    sign, style = ("✖", TextStyle.BAD) if change.error else plans.SIGNS[change.action]
    flag = "! " if any(_urgency(each) is _Urgency.CAUTION for each in item.changes) else ""
    return line((f"{indent}{sign} ", style), (flag, TextStyle.BAD), name)


def caution_lines(plan: Plan) -> list[Line]:
    """Render every error, consent and warning once, each with the resources that it is about."""
    names_by_caution: dict[Line, list[str]] = {}
    # Clusters are named only in a plan that is joined from parts for several of them.
    repeated, with_target = plan.repeated_errors, bool(plan.parts) and plans.spans_targets(plan)
    for change in sorted(plan.changes, key=_urgency):
        if change.state.key not in repeated:  # Those only repeat an earlier change's error.
            for caution in plans.cautions(change):
                names_by_caution.setdefault(caution, []).append(
                    plans.name_of(change, with_target=with_target)
                )
    return [*filter(None, plans.plan_wide_lines(plan)), *_with_subjects(names_by_caution)]


def _with_subjects(subjects: dict[Line, list[str]]) -> Iterator[Line]:
    """Render each warning with the names of its resources between its sign and its text."""
    for caution, names in subjects.items():
        sign, _, text = text_of(caution).partition(" ")
        _, style = caution[0]  # A line is a tuple of (text, style) spans.
        about = join_truncated(list(filter(None, names)))
        message = line((f"{about}: " if about else "", TextStyle.STRONG), (text, style))
        yield hanging(line((f"{sign} ", style)), message)


def _urgency(change: Change) -> _Urgency:
    """Rank a change for the list: errors, then consents and warnings, with the skipped last."""
    if change.error:  # A skipped change fails only because one that it requires does.
        return _Urgency.SKIPPED if change.skipped else _Urgency.ERROR
    return _Urgency.CAUTION if plans.cautions(change) else _Urgency.NORMAL
