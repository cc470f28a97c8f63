"""Chooses among the columns of the server's tables, and ranks them."""

import time
from collections.abc import Sequence

from kconsole.model.body import Body, dig
from kconsole.model.resource import AgeCell, Column, Importance
from kconsole.model.text import parse_age
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

# The console shows name and age itself; the server's ages would stand still.
_NAME_AND_AGE_COLUMNS = ("Name", "Age", "Created At", "Last Seen", "First Seen")
_ESSENTIAL_NAMES = ("status", "ready", "phase", "state", "images", "completions")
_IMPORTANCE_BY_KIND = {
    # READY says the same, and the room goes to the images.
    gvk.DEPLOYMENT: {"Available": Importance.WIDE},
    gvk.DAEMON_SET: dict.fromkeys(("Current", "Available", "Node Selector"), Importance.WIDE),
    gvk.POD: dict.fromkeys(("IP", "Node"), Importance.USEFUL) | {"Restarts": Importance.ESSENTIAL},
    gvk.PVC: {"VolumeAttributesClass": Importance.WIDE},
    gvk.PV: {"VolumeAttributesClass": Importance.WIDE},
}
_EVENT_COLUMNS = {
    "Reason": Column("REASON", Importance.ESSENTIAL),
    "Object": Column("OBJECT"),
    "Count": Column("COUNT", Importance.ESSENTIAL),
    "Message": Column("MESSAGE", Importance.ESSENTIAL, main=True, replaces_name=True),
}
"""A row's glyph tells its type."""
_TEXT_COLUMN_WITH_AGES = {gvk.CRON_JOB: "Last Schedule", gvk.JOB: "Duration", gvk.POD: "Restarts"}


def choose_columns(kind: GroupKind, served: Sequence[tuple[str, int]]) -> dict[int, Column]:
    """Map each shown cell's position to its column, given the server's names and priorities.

    Name and age are left out, as the console adds its own.
    """
    if kind == gvk.EVENT:
        positions = {name: n for n, (name, _) in enumerate(served)}
        return {positions[name]: c for name, c in _EVENT_COLUMNS.items() if name in positions}
    return {
        n: Column(name.upper(), _importance(kind, name, priority), holds_images=name == "Images")
        for n, (name, priority) in enumerate(served)
        if name not in _NAME_AND_AGE_COLUMNS
    }


def holds_ages(kind: GroupKind, name: str, column_type: str) -> bool:
    """Tell whether a column's cells count from now, and so go stale until the object changes."""
    return column_type == "date" or _TEXT_COLUMN_WITH_AGES.get(kind) == name


def as_live_age(name: str, cell: str, obj: Body) -> str:
    """Turn a cell that holds an age into one that keeps counting.

    A finished Job's Duration stays as it is, and a restart count loses its age: "3 (6s ago)"
    becomes "3".
    """
    seconds = parse_age(cell)
    if seconds is None or (name == "Duration" and not dig(obj, "status", "active")):
        return cell.partition(" (")[0]
    age = AgeCell(cell)
    age.since = time.time() - seconds
    return age


def _importance(kind: GroupKind, name: str, priority: int) -> Importance:
    """Rank a column: by an override for its kind, else by its name and the server's priority.

    A priority above 0 is for `kubectl get -o wide` only, but images are shown all the same.
    """
    if name in _IMPORTANCE_BY_KIND.get(kind, ()):
        return _IMPORTANCE_BY_KIND[kind][name]
    if name.lower() in _ESSENTIAL_NAMES and (not priority or name == "Images"):
        return Importance.ESSENTIAL
    return Importance.WIDE if priority else Importance.USEFUL
