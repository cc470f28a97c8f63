"""Chooses among the columns of the server's tables, and ranks them."""

from collections.abc import Sequence

from kconsole.model.resource import Column, Importance
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

# The console shows name and age itself; the server's ages would stand still.
_OWN = ("Name", "Age", "Created At", "Last Seen", "First Seen")
_ESSENTIAL = ("status", "ready", "phase", "state", "images", "completions")
_RANKS = {
    # READY says the same, and the room goes to the images.
    gvk.DEPLOYMENT: dict.fromkeys(("Up-to-date", "Available"), Importance.WIDE),
    gvk.DAEMON_SET: dict.fromkeys(("Current", "Available", "Node Selector"), Importance.WIDE),
    gvk.POD: {"Node": Importance.USEFUL},
    gvk.PVC: {"VolumeAttributesClass": Importance.WIDE},
    gvk.PV: {"VolumeAttributesClass": Importance.WIDE},
}
_OF_AN_EVENT = {
    "Reason": Column("REASON", Importance.ESSENTIAL),
    "Object": Column("OBJECT"),
    "Count": Column("COUNT", Importance.ESSENTIAL),
    "Message": Column("MESSAGE", Importance.ESSENTIAL, main=True, replaces_name=True),
}
"""A row's glyph tells its type."""


def choose_columns(kind: GroupKind, served: Sequence[tuple[str, int]]) -> dict[int, Column]:
    """Map each shown cell's position to its column, given the server's names and priorities."""
    if kind == gvk.EVENT:
        positions = {name: n for n, (name, _) in enumerate(served)}
        return {positions[name]: c for name, c in _OF_AN_EVENT.items() if name in positions}
    return {
        n: Column(name.upper(), _importance(kind, name, priority), holds_images=name == "Images")
        for n, (name, priority) in enumerate(served)
        if name not in _OWN
    }


def _importance(kind: GroupKind, name: str, priority: int) -> Importance:
    if name in _RANKS.get(kind, ()):
        return _RANKS[kind][name]
    if name.lower() in _ESSENTIAL and (not priority or name == "Images"):
        return Importance.ESSENTIAL
    return Importance.WIDE if priority else Importance.USEFUL
