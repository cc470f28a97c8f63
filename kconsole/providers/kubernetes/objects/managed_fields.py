"""Who set which fields of an object, and what follows from that for a file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from kconsole.model.body import (
    Body,
    FieldPath,
    ItemKey,
    Step,
    children,
    dig,
    index_by_key,
    position,
)
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.secrets import LAST_APPLIED

MANAGER = "kconsole"
EDITOR = "kconsole-edit"
PATCHER = "kconsole-patch"

_PERSONAL = ("kubectl", "kconsole", "before-first-apply", "OpenAPI-Generator")
_CREATORS = (
    "kubectl-create",
    "before-first-apply",
    "OpenAPI-Generator",
    "kubectl-run",
    "kubectl-expose",
)
_TOOLS = {
    "helm-controller": "Flux",
    "kustomize-controller": "Flux",
    "helm": "Helm",
    "argocd": "Argo CD",
}
_TOOL_MARKS = {
    "meta.helm.sh/release-name": "Helm",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
}
_SYSTEM = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "clusterrole-aggregation-controller",
    "api-priority-and-fairness",
)
_AUTOMATIC = ("kubernetes.io/metadata.name",)
_FREE_MAPS = ("labels", "annotations", "data", "binaryData")

Tree: TypeAlias = dict[Step, "Tree"]


@dataclass(frozen=True)
class FieldManager:
    """One entry of managedFields."""

    entry: Body

    @property
    def name(self) -> str:
        return str(self.entry.get("manager", ""))

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.entry.get("operation", ""), self.entry.get("subresource", "")

    @property
    def applies(self) -> bool:
        return self.entry.get("operation") == "Apply"

    @property
    def is_user_tool(self) -> bool:
        """Whether it is a person's earlier tool, whose fields may simply be taken."""
        return self.name.startswith(_PERSONAL)

    @property
    def is_kubectl_apply(self) -> bool:
        by_name = self.name in ("kubectl-client-side-apply", "kubectl-last-applied")
        return by_name or (self.name == "kubectl" and self.applies)

    @property
    def is_system(self) -> bool:
        """Whether it is part of Kubernetes itself."""
        return self.name.startswith(_SYSTEM)

    def holds(self, path: FieldPath) -> bool:
        """Whether it owns the field at a path, or something within it."""
        tree = self.tree
        for step in path:
            below = next((b for own, b in tree.items() if _same_step(own, step)), None)
            if below is None:
                return False
            tree = below
        return True

    @cached_property
    def tree(self) -> Tree:
        tree = _parse(self.entry.get("fieldsV1", {}))
        if "stringData" in tree:  # The server stores these keys under data, and credits no one.
            tree["data"] = tree.get("data", {}) | tree["stringData"]
        return tree


def field_managers(obj: Body | None) -> list[FieldManager]:
    entries = items(obj, "metadata", "managedFields")
    return [FieldManager(entry) for entry in entries if entry.get("subresource") != "status"]


def managing_tool(obj: Body) -> str:
    """The tool that keeps this object as it wants it, if there is one."""
    everyone = field_managers(obj)
    for owner in everyone:
        for prefix, tool in _TOOLS.items():
            if owner.name.startswith(prefix):
                return tool
    if any(owner.name == MANAGER and owner.applies for owner in everyone):
        return ""
    marks = {
        *dig(obj, "metadata", "labels", default=()),
        *dig(obj, "metadata", "annotations", default=()),
    }
    tools = [tool for mark, tool in _TOOL_MARKS.items() if mark in marks]
    tools += [owner.name for owner in everyone if owner.applies and not owner.is_user_tool]
    return tools[0] if tools else ""


def was_kubectl_applied(obj: Body) -> bool:
    annotated = dig(obj, "metadata", "annotations", LAST_APPLIED)
    return bool(annotated) or any(owner.is_kubectl_apply for owner in field_managers(obj))


def fields_taken(live: Body, answer: Body) -> Iterator[tuple[FieldManager, list[FieldPath]]]:
    """The fields that each owner loses by a write, going by the server's answer to it."""
    afterwards = {owner.key: owner for owner in field_managers(answer)}
    for owner in field_managers(live):
        then = afterwards.get(owner.key, FieldManager({}))
        lost: list[FieldPath] = [("data", key) for key in owner.tree.get("stringData", ())]
        lost += (path for path in _lacking(owner.tree, then.tree) if path[-1] != LAST_APPLIED)
        if lost := [p for p in dict.fromkeys(lost) if dig(live, *p) != dig(answer, *p)]:
            yield owner, lost


def fields_to_prune(
    live: Body, merged: Body, desired: Body, *, with_kubectl: bool
) -> list[FieldPath]:
    """What was applied earlier, has left the file, and is still in the merged object.

    Server-side apply removes only what kconsole alone owns. Paths count list items by position.
    """
    everyone = field_managers(live)
    ours = [o for o in everyone if o.name == MANAGER or (with_kubectl and o.is_kubectl_apply)]
    # Client-side apply owns the defaults too; its annotation says what the person wrote.
    applied = [owner.tree for owner in ours if owner.name == MANAGER or owner.applies]
    if with_kubectl:
        applied.append(_tree_of(_last_applied(live)))
    if not any(path for tree in applied for path in _unwanted(tree, merged, desired)):
        return []
    others = [owner for owner in everyone if owner not in ours]
    claimed = {path for owner in others for path in _places(owner.tree, merged)}
    firm = {path for o in others if not o.is_user_tool for path in _places(o.tree, merged)}

    def removable(tree: Tree, node: Any, path: FieldPath) -> Iterator[FieldPath]:
        whole = isinstance(path[-1], int) or not tree
        if path not in (firm if whole else claimed) and (whole or path[-1] not in _FREE_MAPS):
            yield path
            return
        for step, below in tree.items():
            if (at := position(node, step)) is not None:
                yield from removable(below, node[at], (*path, at))

    found = {
        each
        for tree in applied
        for path, below in _unwanted(tree, merged, desired)
        for each in removable(below, dig(merged, *path), path)
    }
    return sorted(found, key=lambda path: [(isinstance(s, int), s) for s in path], reverse=True)


def unmanaged_fields(live: Body, after: Body, desired: Body) -> list[FieldPath]:
    """What people added by hand that the file does not have."""
    found: list[FieldPath] = []
    for owner in field_managers(live):
        if not owner.is_user_tool or owner.name == MANAGER or owner.is_kubectl_apply:
            continue
        for path, _ in _unwanted(owner.tree, after, desired):
            inner = dig(after, *path)
            entries = [(*path, key) for key in inner] if path[-1] in _FREE_MAPS else [path]
            for entry in entries:
                # Whoever made the object owns its defaults as well, which nobody added.
                deliberate = isinstance(entry[-1], int) or any(s in _FREE_MAPS for s in entry[:-1])
                if (deliberate or owner.name not in _CREATORS) and entry[-1] not in _AUTOMATIC:
                    found.append(keyed(after, entry))
    return list(dict.fromkeys(found))


def keyed(node: Any, path: FieldPath) -> FieldPath:
    """A path with keys in place of positions, where the items have keys."""
    steps: list[Step] = []
    for step in path:
        steps.append(list(children(node))[step][0] if isinstance(step, int) else step)
        node = dig(node, step)
    return tuple(steps)


def _same_step(left: Step, right: Step) -> bool:
    if isinstance(left, ItemKey) and isinstance(right, ItemKey):
        return set(left.keys) == set(right.keys)
    return left == right


def _unwanted(
    tree: Tree, node: Any, wanted: Any, path: FieldPath = ()
) -> Iterator[tuple[FieldPath, Tree]]:
    """The outermost parts of a tree that an object has and a file lacks."""
    for step, below in tree.items():
        at, wanted_at = position(node, step), position(wanted, step)
        if at is not None and wanted_at is None:
            yield (*path, at), below
        elif at is not None and below:
            yield from _unwanted(below, node[at], wanted[wanted_at], (*path, at))


def _places(tree: Tree, node: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    for step, below in tree.items():
        if (at := position(node, step)) is not None:
            yield (*path, at)
            yield from _places(below, node[at], (*path, at))


def _lacking(tree: Tree, other: Tree, path: FieldPath = ()) -> Iterator[FieldPath]:
    for step, below in tree.items():
        if step not in other and (not below or isinstance(step, ItemKey)):
            yield (*path, step)
        else:
            yield from _lacking(below, other.get(step, {}), (*path, step))


def _parse(fields: Body) -> Tree:
    tree: Tree = {}
    for key, below in fields.items():
        form, _, text = key.partition(":")
        if form == "f":
            tree[text] = _parse(below)
        elif form == "k":
            tree[ItemKey(tuple(json.loads(text).items()))] = _parse(below)
        elif form == "v" and not isinstance(value := json.loads(text), dict | list):
            tree[ItemKey((("", value),))] = {}
    return tree


def _tree_of(node: Any) -> Tree:
    if isinstance(node, list) and not index_by_key(node):
        return {}
    return {step: _tree_of(child) for step, child in children(node) if child is not None}


def _last_applied(live: Body) -> Body:
    try:
        applied = dict(json.loads(dig(live, "metadata", "annotations", LAST_APPLIED, default="{}")))
        if "stringData" in applied:
            applied["data"] = {**(applied.get("data") or {}), **(applied["stringData"] or {})}
    except (ValueError, TypeError):
        return {}
    return applied
