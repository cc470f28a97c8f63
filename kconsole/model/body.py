"""Reads and copies JSON bodies by field path. No function here changes its argument."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, TypeAlias

from kconsole.model.text import join_truncated
from kconsole.model.value_class import value_class

Body: TypeAlias = dict[str, Any]
"""A resource, or a part of one, as parsed JSON."""


class _Missing(Enum):
    MISSING = "missing"


MISSING: Any = _Missing.MISSING
"""Stands for a value that is not there, which is not the same as null."""

# What tells the items of a list apart, most telling first. The first field must be present.
_LIST_KEYS = (
    ("mountPath",),
    ("name",),
    ("containerPort", "protocol"),
    ("port", "protocol"),
    ("ip",),
    ("type",),
    ("serviceAccount",),
)
_KEY_DEFAULTS = {"protocol": "TCP"}


@value_class()
class ItemKey:
    """Picks the item of a list whose fields have these values, as a list-map key does.

    The field "" stands for the item itself, in a list of scalars.
    """

    keys: tuple[tuple[str, Any], ...]

    @classmethod
    def named(cls, name: str) -> "ItemKey":
        """Pick the item with this `name`, such as a container."""
        return cls((("name", name),))

    @classmethod
    def of(cls, item: Body, fields: Sequence[str]) -> "ItemKey":
        """Make the key that picks this item, from the fields that identify it.

        An absent field counts as its default, as TCP does for `protocol`.
        """
        return cls(tuple((field, item.get(field, _KEY_DEFAULTS.get(field))) for field in fields))

    def matches(self, item: Any) -> bool:
        """Tell whether this key picks the item."""
        if not isinstance(item, dict):
            return self.keys == (("", item),)  # A scalar item is its own key, under the field "".
        return all(item.get(field, _KEY_DEFAULTS.get(field)) == value for field, value in self.keys)

    def __str__(self) -> str:
        return "/".join(str(value) for _, value in self.keys)


Step: TypeAlias = str | int | ItemKey
"""One step into a body: a map's key, a list's index, or the key of a list's item."""
FieldPath: TypeAlias = tuple[Step, ...]


def position(node: Any, step: Step) -> str | int | None:
    """Return the map key or list index that a step leads to; None if the node lacks it."""
    if isinstance(step, str):
        return step if isinstance(node, dict) and step in node else None
    if not isinstance(node, list):
        return None
    if isinstance(step, int):
        return step if step < len(node) else None
    return next((index for index, item in enumerate(node) if step.matches(item)), None)


def dig(node: Any, *path: Step, default: Any = None) -> Any:
    """Return the value at a path, or the default where the path is missing or holds null."""
    for step in path:
        if isinstance(step, str) and isinstance(node, dict):  # By far the most common.
            node = node.get(step)
        elif (at := position(node, step)) is not None:
            node = node[at]
        else:
            return default
    return default if node is None else node


def has_path(node: Any, path: FieldPath) -> bool:
    """Tell whether a path leads to a value other than null."""
    return dig(node, *path) is not None


def put(node: Any, path: FieldPath, value: Any) -> Any:
    """Return a copy with a value set at a path, creating missing maps and list items."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        fields = node if isinstance(node, dict) else {}
        return {**fields, step: put(fields.get(step), rest, value)}
    items = list(node or [])
    at = position(items, step)
    if isinstance(at, int):
        items[at] = put(items[at], rest, value)
    else:
        items.append(put(dict(step.keys) if isinstance(step, ItemKey) else None, rest, value))
    return items


def without(node: Any, path: FieldPath, *, tidy: bool = False) -> Any:
    """Return a copy with a path removed. With `tidy`, remove the parents that this empties."""
    at = position(node, path[0])
    if at is None:
        return node
    copy = node.copy()
    if len(path) > 1:
        copy[at] = without(node[at], path[1:], tidy=tidy)
    if len(path) == 1 or (tidy and node[at] and not copy[at]):
        del copy[at]
    return copy


def same(left: Any, right: Any) -> bool:
    """Compare as JSON does. Python's own `==` takes 1 for true."""
    return left is right or (left == right and _has_the_same_booleans(left, right))


def _has_the_same_booleans(left: Any, right: Any) -> bool:
    """Tell whether two values that are `==` also have their booleans in the same places."""
    if isinstance(left, dict):
        pairs: Iterable[tuple[Any, Any]] = zip(left.values(), map(right.get, left), strict=True)
    elif isinstance(left, list):
        pairs = zip(left, right, strict=True)
    else:
        return isinstance(left, bool) == isinstance(right, bool)
    for one, other in pairs:
        if not (one is other or isinstance(one, str) or _has_the_same_booleans(one, other)):
            return False
    return True


def index_by_key(*lists: list[Any]) -> list[dict[ItemKey, Any]] | None:
    """Turn each list into a map from item key to item, by the same key fields for all.

    Return None if no known key, such as `name`, is unique among the items of every list.
    """
    items = [item for side in lists for item in side]
    for fields in _LIST_KEYS:
        if all(_has_key(item, fields) for item in items):
            keyed = [{ItemKey.of(item, fields): item for item in side} for side in lists]
            if sum(map(len, keyed)) == len(items):
                return keyed
    return None


def _has_key(item: Any, fields: Sequence[str]) -> bool:
    """Tell whether an item has the first of the key fields, and only text or integers in any."""
    return (
        isinstance(item, dict)
        and fields[0] in item
        and all(isinstance(item.get(field, ""), str | int) for field in fields)
    )


def children(node: Any) -> Iterator[tuple[Step, Any]]:
    """Yield a map's fields or a list's items, each with its step: by key where items have one."""
    if isinstance(node, dict):
        yield from node.items()
    elif isinstance(node, list):
        keyed = index_by_key(node)  # One map for each list given; None if the items have no key.
        yield from keyed[0].items() if keyed else enumerate(node)


def leaves(node: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yield every scalar in a body, with its path."""
    if isinstance(node, dict | list):
        for step, child in children(node):
            yield from leaves(child, (*path, step))
    else:
        yield path, node


def has_leaf(node: Any, test: Callable[[Any], bool]) -> bool:
    """Tell whether any scalar in a body passes a test: far cheaper than `leaves` with its paths."""
    unvisited = [node]
    while unvisited:
        part = unvisited.pop()
        if isinstance(part, dict):
            unvisited += part.values()
        elif isinstance(part, list):
            unvisited += part
        elif test(part):
            return True
    return False


def paths_where(node: Any, value: str) -> list[FieldPath]:
    """Find the fields that hold exactly this text."""
    if not has_leaf(node, lambda leaf: leaf == value):
        return []
    return [path for path, leaf in leaves(node) if leaf == value]


def map_text(node: Any, change: Callable[[str], Any]) -> Any:
    """Return a copy in which every string value, but no key, has gone through a function."""
    if isinstance(node, dict):
        return {key: map_text(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [map_text(item, change) for item in node]
    return change(node) if isinstance(node, str) else node


def format_path(path: FieldPath) -> str:
    """Write a path as people read it: spec.containers[web].image."""
    steps = (f".{step}" if isinstance(step, str) else f"[{step}]" for step in path)
    return "".join(steps).removeprefix(".")


def format_paths(paths: Iterable[FieldPath]) -> str:
    """Name the first few paths for a message, without the prefix of a pod template."""
    return join_truncated([format_path(path).removeprefix("spec.template.spec.") for path in paths])


def overlap(left: FieldPath, right: FieldPath) -> bool:
    """Tell whether one path is the other, or lies within it."""
    return all(a == b for a, b in zip(left, right, strict=False))


def fold_key(key: str) -> str:
    """Drop a key's case and punctuation, so that `cluster_i_ps` equals `clusterIPs`."""
    return "".join(filter(str.isalnum, key)).lower()
