"""Works out who changed what, and when, from a workload's revisions and from managed fields."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kconsole.model.body import (
    MISSING,
    Body,
    FieldPath,
    dig,
    format_path,
    format_paths,
    put,
    same,
)
from kconsole.model.diff import Difference, differences
from kconsole.model.masking import mask_secrets
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.objects.fields import LAST_APPLIED, parse_time
from kconsole.providers.kubernetes.objects.managed_fields import (
    FieldManager,
    FieldSet,
    field_managers,
)
from kconsole.providers.kubernetes.objects.revisions import TEMPLATE, KeptTemplate

SAME_MOMENT_SECONDS = 3
"""How long a controller may take to make the revision that a write asks for."""
_RESTART_STAMP = "kubectl.kubernetes.io/restartedAt"


class Write(NamedTuple):
    """The last write of one field manager. Kubernetes keeps no earlier ones."""

    time: float
    manager: str


def last_write(obj: Body) -> Write | None:
    """Return the latest write that was not Kubernetes' own, nor to a status; None if none was."""
    return max(map(_write_of, _writers(obj)), default=None)


def writes(obj: Body) -> Iterator[tuple[Write, str]]:
    """Yield each manager's last write, with what can be told of it without the earlier values."""
    created = parse_time(obj["metadata"].get("creationTimestamp"))
    for manager in _writers(obj):
        write = _write_of(manager)
        held = [path for path in _leaves(manager.fields, ()) if path[-1] != LAST_APPLIED]
        if write.time <= created:
            yield write, "created"
        elif 0 < len(held) <= 3:
            yield write, f"changed {format_paths(held).replace(', ', ' or ')}"
        else:
            yield write, "changed"


def origin(workload: Body, kept: Sequence[KeptTemplate], index: int) -> Write:
    """Say when a workload took on one of its revisions, and who wrote that; 0 or empty if unknown.

    The writer is the manager that still owns a field which this revision was the last to change,
    or else the only one whose last write came with the revision.
    """
    revision, writers = kept[index], _writers(workload)
    changed = _changes(kept[index - 1].template, revision.template) if index else []
    lasting = [
        each.path
        for each in changed
        if each.new is not MISSING
        and all(same(dig(later.template, *each.path[2:]), each.new) for later in kept[index:])
    ]
    owners = [_write_of(each) for each in writers if any(map(each.owns, lasting))]
    if any(earlier.created > revision.created for earlier in kept[:index]):
        # A rollback has used it again, and left no time but that of its own write.
        return max(owners) if owners and index == len(kept) - 1 else Write(0, "")
    since = [each for each in owners if each.time >= revision.created - SAME_MOMENT_SECONDS]
    if since:
        return Write(revision.created, min(since).manager)
    distances = {
        write.manager: revision.created - write.time
        for write in map(_write_of, writers)
        if 0 <= revision.created - write.time <= SAME_MOMENT_SECONDS
    }
    nearest = [name for name, each in distances.items() if each == min(distances.values())]
    return Write(revision.created, nearest[0] if len(nearest) == 1 else "")


def summarize(earlier: Body, later: Body, secret_paths: Sequence[FieldPath]) -> str:
    """Say in a few words how one pod template differs from another; images come first."""
    old = mask_secrets(put({}, TEMPLATE, earlier), secret_paths) or {}
    new = mask_secrets(put({}, TEMPLATE, later), secret_paths, put({}, TEMPLATE, earlier)) or {}
    found = sorted(differences(old, new), key=lambda each: each.path[-1] != "image")
    return join_truncated(list(dict.fromkeys(map(_in_words, found))))


def _in_words(difference: Difference) -> str:
    path, old, new = difference.path, difference.old, difference.new
    if path[-1] == "image" and isinstance(old, str) and isinstance(new, str):
        repository, _, tag = new.rpartition(":")
        if old.rpartition(":")[0] == repository:
            return f"image {old.rpartition('/')[2]} → {tag}"
        return f"image {old} → {new}"
    if _RESTART_STAMP in (path[-1], *(new if isinstance(new, dict) and len(new) == 1 else ())):
        return "restart"
    is_in_container = len(path) > 5 and path[3] in ("containers", "initContainers")
    return format_path(path[5:] if is_in_container else path[3:] or path[2:])


def _changes(earlier: Body, later: Body) -> list[Difference]:
    return differences(put({}, TEMPLATE, earlier), put({}, TEMPLATE, later))


def _writers(obj: Body) -> list[FieldManager]:
    """Return the managers that are not part of Kubernetes. A write through `scale` has no time."""
    return [each for each in field_managers(obj) if not each.is_system and each.entry.get("time")]


def _write_of(manager: FieldManager) -> Write:
    return Write(parse_time(manager.entry["time"]), manager.name)


def _leaves(fields: FieldSet, path: FieldPath) -> Iterator[FieldPath]:
    for step, below in fields.items():
        yield from _leaves(below, (*path, step)) if below else [(*path, step)]
