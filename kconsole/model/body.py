"""Reading and copying JSON bodies by path. No function here changes its argument."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from kconsole.model.text import some

Body: TypeAlias = dict[str, Any]

MISSING: Any = type("Missing", (), {"__repr__": lambda _: "MISSING"})()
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


@dataclass(frozen=True)
class Item:
    """The item of a list whose fields have these values. The field "" is the item itself."""

    keys: tuple[tuple[str, Any], ...]

    @classmethod
    def named(cls, name: str) -> "Item":
        return cls((("name", name),))

    @classmethod
    def of(cls, item: Body, fields: Sequence[str]) -> "Item":
        return cls(tuple((field, item.get(field, _KEY_DEFAULTS.get(field))) for field in fields))

    def matches(self, item: Any) -> bool:
        if not isinstance(item, dict):
            return self.keys == (("", item),)
        return all(item.get(field, _KEY_DEFAULTS.get(field)) == value for field, value in self.keys)

    def __str__(self) -> str:
        return "/".join(str(value) for _, value in self.keys)


Step: TypeAlias = str | int | Item
Path: TypeAlias = tuple[Step, ...]


def position(node: Any, step: Step) -> str | int | None:
    """The key or index that a step leads to, if the node has it."""
    if isinstance(step, str):
        return step if isinstance(node, dict) and step in node else None
    if not isinstance(node, list):
        return None
    if isinstance(step, int):
        return step if step < len(node) else None
    return next((index for index, item in enumerate(node) if step.matches(item)), None)


def dig(node: Any, *path: Step, default: Any = None) -> Any:
    """The value at a path, or the default where the path ends early or in null."""
    for step in path:
        at = position(node, step)
        if at is None:
            return default
        node = node[at]
    return default if node is None else node


def holds(node: Any, path: Path) -> bool:
    return dig(node, *path) is not None


def put(node: Any, path: Path, value: Any) -> Any:
    """A copy with the value at the path; missing maps and list items are made."""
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
        items.append(put(dict(step.keys) if isinstance(step, Item) else None, rest, value))
    return items


def without(node: Any, path: Path, *, tidy: bool = False) -> Any:
    """A copy that lacks the path. With tidy, the containers that this empties go too."""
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
    """Equality as JSON sees it: Python alone takes 1 for true."""
    if left != right:
        return False
    if isinstance(left, dict):
        return left is right or all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def by_key(*lists: list[Any]) -> list[dict[Item, Any]] | None:
    """Each list as a map from its items' keys, if one key tells the items of every list apart."""
    items = [item for each in lists for item in each]
    for fields in _LIST_KEYS:
        if all(_has_key(item, fields) for item in items):
            keyed = [{Item.of(item, fields): item for item in each} for each in lists]
            if sum(map(len, keyed)) == len(items):
                return keyed
    return None


def _has_key(item: Any, fields: Sequence[str]) -> bool:
    return (
        isinstance(item, dict)
        and fields[0] in item
        and all(isinstance(item.get(field, ""), str | int) for field in fields)
    )


def children(node: Any) -> Iterator[tuple[Step, Any]]:
    """A map's fields or a list's items, the items by their keys where they have any."""
    if isinstance(node, dict):
        yield from node.items()
    elif isinstance(node, list):
        keyed = by_key(node)
        yield from keyed[0].items() if keyed else enumerate(node)


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every scalar, with its path."""
    if isinstance(node, dict | list):
        for step, child in children(node):
            yield from leaves(child, (*path, step))
    else:
        yield path, node


def map_text(node: Any, change: Callable[[str], Any]) -> Any:
    """A copy with every text value, but no key, passed through a function."""
    if isinstance(node, dict):
        return {key: map_text(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [map_text(item, change) for item in node]
    return change(node) if isinstance(node, str) else node


def spell_path(path: Path) -> str:
    """A path as people read it: spec.containers[web].image."""
    steps = (f".{step}" if isinstance(step, str) else f"[{step}]" for step in path)
    return "".join(steps).removeprefix(".")


def some_paths(paths: Iterable[Path]) -> str:
    """The first few paths for a message, less the prefix that most of a workload's share."""
    return some([spell_path(path).removeprefix("spec.template.spec.") for path in paths])


def overlap(left: Path, right: Path) -> bool:
    """Whether one path lies within the other."""
    return all(a == b for a, b in zip(left, right, strict=False))


def loose(key: str) -> str:
    """A key with its spelling removed, so that cluster_i_ps meets clusterIPs."""
    return "".join(filter(str.isalnum, key)).lower()
