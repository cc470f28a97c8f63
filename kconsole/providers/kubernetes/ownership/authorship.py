"""Works out who changed what, and when, from a workload's revisions and from managed fields."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kconsole.model.body import MISSING, Body, FieldPath, dig, format_paths, put, same
from kconsole.model.diff import Difference, differences
from kconsole.model.masking import mask_secrets
from kconsole.providers.kubernetes.kinds.revisions import TEMPLATE, KeptTemplate
from kconsole.providers.kubernetes.objects.fields import (
    LAST_APPLIED,
    created,
    items,
    latest_time,
    parse_time,
)
from kconsole.providers.kubernetes.ownership.managed_fields import (
    FieldManager,
    FieldSet,
    field_managers,
)

_MOST_FIELDS_NAMED = 3
SAME_MOMENT_SECONDS = 3
"""How long a controller may take to make the revision that a write asks for."""


class ManagerWrite(NamedTuple):
    """The last write of one field manager. Kubernetes keeps no earlier ones."""

    time: float
    manager: str


def last_write(obj: Body) -> ManagerWrite | None:
    """Return the latest write that was not Kubernetes' own, nor to a status; None if none was."""
    return max(map(_write_of, _non_system_managers(obj)), default=None)


def creators(obj: Body) -> list[str]:
    """Name the managers whose last write came in the second of an object's creation."""
    writes = map(_write_of, _non_system_managers(obj))
    return list(dict.fromkeys(each.manager for each in writes if each.time <= created(obj)))


def later_writes(obj: Body) -> Iterator[tuple[ManagerWrite, str]]:
    """Yield each manager's last write since an object's creation, with a summary for the user.

    The server does not record which of a manager's fields a write changed, so the summary names
    them all as alternatives, if they are few enough.
    """
    for manager in _non_system_managers(obj):
        if (write := _write_of(manager)).time > created(obj):
            owned = [path for path in _leaves(manager.fields, path=()) if path[-1] != LAST_APPLIED]
            fields = (
                format_paths(owned).replace(", ", " or ")
                if len(owned) <= _MOST_FIELDS_NAMED
                else ""
            )
            yield write, f"changed {fields}".strip()


class TemplateUse(NamedTuple):
    """One time that a workload took on a template. A rollback uses an earlier one again."""

    number: int
    revision: KeptTemplate
    replaced: KeptTemplate | None
    """None for the first, and where the one before it is no longer kept."""
    write: ManagerWrite
    earliest: float = 0
    """Where its time is not known, it lies between this and that of `write`; else 0."""


def uses(workload: Body, kept: Sequence[KeptTemplate]) -> list[TemplateUse]:
    """List each time that a workload took on a pod template, the oldest first, with who and when.

    `kept` are its ReplicaSets or ControllerRevisions, which get a new number at each rollback.
    A rollback's time may be unknown. Its entry then has a range: `earliest` is the last exact time
    before it, and `write.time` is the next known time, or else that of the workload's last write.
    """
    by_number = {number: each for each in kept for number in each.numbers}
    history = []
    for number, revision in sorted(by_number.items()):
        replaced = by_number.get(number - 1)
        history.append(
            TemplateUse(
                number, revision, replaced, _write_behind_revision(workload, by_number, number)
            )
        )
    for index, use in enumerate(history):
        if not use.write.time:
            exact_times_before = [each.write.time for each in history[:index] if not each.earliest]
            start = max(use.revision.created, *exact_times_before, 0)
            later_times = (each.write.time for each in history[index:] if each.write.time)
            last = last_write(workload)  # This leaves out the writes of Kubernetes itself.
            last_write_by_anyone = latest_time(items(workload, "metadata", "managedFields"))
            last_time = last.time if last and last.time > start else last_write_by_anyone
            end = next(later_times, last_time)
            history[index] = use._replace(
                write=ManagerWrite(max(start, end), manager=""), earliest=start
            )
    return history


def _write_behind_revision(
    workload: Body, by_number: Mapping[int, KeptTemplate], number: int
) -> ManagerWrite:
    """Say when a workload took on revision `number`, and who wrote that; 0 or empty if unknown.

    The writer is the manager that still owns a field which this revision was the last to change, or
    else the only one whose last write came with the revision. `by_number` has the workload's
    ReplicaSets or ControllerRevisions. One that a rollback has reused has several `numbers`, the
    original first, or is older than a revision with a lower number.
    """
    revision, replaced = by_number[number], by_number.get(number - 1)
    writers = _non_system_managers(workload)
    changed = template_changes(replaced.template, revision.template) if replaced else []
    since_then = [each for later, each in by_number.items() if later >= number]
    still_in_effect = [  # These are the fields that it set, and that no later revision changed.
        each.path
        for each in changed
        if each.new is not MISSING
        and all(
            same(dig(later.template, *each.path[len(TEMPLATE) :]), each.new) for later in since_then
        )
    ]
    owners_writes = [_write_of(each) for each in writers if any(map(each.owns, still_in_effect))]
    is_reused = number != revision.numbers[0] or any(
        each.created > revision.created for earlier, each in by_number.items() if earlier < number
    )
    if is_reused:  # A rollback creates nothing, so only the latest write can tell its time.
        newest_created = max(each.created for each in by_number.values())
        is_known = (
            owners_writes and number == max(by_number) and max(owners_writes).time >= newest_created
        )
        return max(owners_writes) if is_known else ManagerWrite(time=0, manager="")
    writes_since = [
        each for each in owners_writes if each.time >= revision.created - SAME_MOMENT_SECONDS
    ]
    if writes_since:
        return ManagerWrite(revision.created, min(writes_since).manager)
    # No owner is left, so take the manager that wrote just before the revision was created.
    seconds_before = {
        write.manager: revision.created - write.time
        for write in map(_write_of, writers)
        if 0 <= revision.created - write.time <= SAME_MOMENT_SECONDS
        if not replaced or write.time > replaced.created  # Else it may have made that one.
    }
    nearest = [name for name, gap in seconds_before.items() if gap == min(seconds_before.values())]
    return ManagerWrite(revision.created, nearest[0] if len(nearest) == 1 else "")


def template_changes(
    earlier: Body, later: Body, secret_paths: Sequence[FieldPath] = ()
) -> list[Difference]:
    """Compare two pod templates, secrets masked, by the paths of their fields in a workload."""
    old, new = put(node={}, path=TEMPLATE, value=earlier), put(node={}, path=TEMPLATE, value=later)
    return differences(
        mask_secrets(old, secret_paths) or {}, mask_secrets(new, secret_paths, old) or {}
    )


def _non_system_managers(obj: Body) -> list[FieldManager]:
    """Return the managedFields entries that have a time, bar those of Kubernetes itself."""
    return [each for each in field_managers(obj) if not each.is_system and each.entry.get("time")]


def _write_of(manager: FieldManager) -> ManagerWrite:
    """Return the time and the name in a managedFields entry."""
    return ManagerWrite(parse_time(manager.entry["time"]), manager.name)


def _leaves(fields: FieldSet, path: FieldPath) -> Iterator[FieldPath]:
    """Yield the path of each innermost field that a manager owns."""
    for step, below in fields.items():
        yield from _leaves(below, (*path, step)) if below else [(*path, step)]
