"""Says who owns a field of the text, from the managed fields of the live object."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from kconsole.model.body import Body, FieldPath, ItemKey, Step, dig, has_path, index_by_key
from kconsole.model.field_guide import FieldOwner, FieldPlace
from kconsole.providers.kubernetes.operations.quick_edits import REPLICAS
from kconsole.providers.kubernetes.ownership.managed_fields import (
    FieldManager,
    FieldSet,
    field_managers,
    last_applied,
)


class Owners:
    """Looks up who owns the fields of one live object, for the editor."""

    def __init__(self, live: Body, autoscalers: Callable[[], Sequence[str]]) -> None:
        """`autoscalers` names those that are known, by now, to scale the object."""
        self._live = live
        self._managers = field_managers(live)
        self._last_applied = last_applied(live)
        self._autoscalers = autoscalers
        self._item_keys: dict[FieldPath, Collection[ItemKey]] = {}

    def at(self, place: FieldPlace) -> FieldOwner:
        """Name who manages a field of the editor's text, and say if someone chose its value."""
        path = self._live_path(place)
        if not path or not has_path(self._live, path):
            return FieldOwner()
        # A depth is how many steps of the path a manager owns. Only the deepest owners count: in
        # managedFields, one that set an empty map above the field seems to own all that is in it.
        depths = [(_depth_owned(each.fields, self._live, path), each) for each in self._managers]
        deepest = max((depth for depth, _ in depths), default=0)
        managers = [each for depth, each in depths if depth == deepest > 0]
        # An autoscaler owns nothing until it first scales, but is named for the count anyway.
        is_replica_count = path == REPLICAS or any(_writes_by_scale(each) for each in managers)
        is_scalar = not isinstance(dig(self._live, *path), dict | list)
        autoscalers = self._autoscaler_names() if is_replica_count and is_scalar else ()
        names = [*autoscalers, *map(self._name_for_people, managers)]
        # Only an apply proves a choice, since an Update's manager owns the server's defaults too.
        is_chosen = any(each.is_apply for each in managers) or has_path(self._last_applied, path)
        return FieldOwner(tuple(dict.fromkeys(names)), is_chosen)

    def _autoscaler_names(self) -> list[str]:
        return [f"the autoscaler {name}" for name in self._autoscalers()]

    def _name_for_people(self, manager: FieldManager) -> str:
        """Name a field manager as people know it: an autoscaler, a Helm release, or a tool."""
        if manager.is_system and _writes_by_scale(manager):
            return next(iter(self._autoscaler_names()), "an autoscaler")
        release = dig(self._live, "metadata", "annotations", "meta.helm.sh/release-name")
        if manager.tool == "Helm" and release:
            return f"Helm's release {release}"
        # Each kubectl or kconsole command has a manager name of its own, such as kubectl-edit.
        command = next((c for c in ("kubectl", "kconsole") if manager.name.startswith(c)), "")
        return manager.tool or command or manager.name

    def _live_path(self, place: FieldPlace) -> FieldPath:
        """Convert a place in the text to a path in the live object; empty for a new list item.

        List items are named by their keys, since the text may have moved them.
        """
        node: Any = self._live
        path: list[Step] = []
        for depth, step in enumerate(place.path):
            if depth == 0 and step == "stringData":
                step = "data"  # The server stores a Secret's stringData under data.
            if isinstance(step, int) and (keyed := self._keys_of_items(tuple(path), node)):
                # All items of a list have the same key fields. Read those from the text.
                names = [name for name, _ in next(iter(keyed)).keys]
                values = {name: place.read((*place.path[: depth + 1], name)) for name in names}
                step = ItemKey.of(
                    {k: v for k, v in values.items() if isinstance(v, str | int)}, names
                )
                if step not in keyed:
                    return ()
            node = dig(node, step)
            path.append(step)
        return tuple(path)

    def _keys_of_items(self, path: FieldPath, node: Any) -> Collection[ItemKey]:
        """Return the keys of a live list's items; none if they have no keys."""
        if path not in self._item_keys:
            # `index_by_key` takes several lists, and returns a map from key to item for each.
            keyed = index_by_key(node) if isinstance(node, list) else None
            self._item_keys[path] = keyed[0] if keyed else ()
        return self._item_keys[path]


def _writes_by_scale(manager: FieldManager) -> bool:
    """Tell whether a field manager has written through the scale subresource."""
    _name, _operation, subresource = manager.key
    return subresource == "scale"


def _depth_owned(fields: FieldSet, node: Any, path: FieldPath) -> int:
    """Return how many steps of a path a manager's field set owns; 0 if it does not own the field.

    `fields` is a tree, as in fieldsV1. It ends early at a map or a list that is owned whole.
    `node` is the live object, against whose list items the tree's item keys are matched.
    """
    for depth, step in enumerate(path, 1):
        node = dig(node, step)
        items = (below for k, below in fields.items() if isinstance(k, ItemKey) and k.matches(node))
        owned = fields.get(step) if isinstance(step, str) else next(items, None)
        if not owned:  # None means that the step is not owned; empty, that it is owned whole.
            return 0 if owned is None else depth
        fields = owned
    return len(path)
