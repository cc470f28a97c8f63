"""Reads `metadata.managedFields`: who set which field, and what follows for a file.

A FieldSet is a manager's `fieldsV1` as a tree: it maps each step of a path (a field's name or a
list item's key) to the owned fields below it. `position` turns a step into a map key or list index.
"""

import json
from collections.abc import Collection, Iterator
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
    without,
)
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects.fields import LAST_APPLIED, RESTARTED_AT, items

APPLY_MANAGER = "kconsole"
"""Owns what files set. These names are on users' objects, so they never change."""
HELM_MANAGER = "helm"
"""Owns what a chart sets, whether Helm or kconsole has written it, so that either can go on."""
EDIT_MANAGER = "kconsole-edit"
"""Owns what edits, `env` and undo set."""
ROLLBACK_MANAGER = "kconsole-rollback"
"""Owns what a rollback brings back, which a file may remove as if it had applied that."""
PATCH_MANAGER = "kconsole-patch"
"""Owns what states with a merge type set."""

_USER_TOOLS = ("kubectl", "kconsole", "before-first-apply", "OpenAPI-Generator")
_CREATING_TOOLS = (
    "kubectl-create",
    "before-first-apply",
    "OpenAPI-Generator",
    "kubectl-run",
    "kubectl-expose",
)
DEPLOY_TOOLS = {
    "helm-controller": "Flux",
    "kustomize-controller": "Flux",
    "helm": "Helm",
    "argocd": "Argo CD",
}
_OTHER_CLIENTS = ("terraform", "hashicorp", "pulumi", "kapp", "k9s", "curl")
_DEPLOY_TOOL_MARKS = {
    "meta.helm.sh/release-name": "Helm",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
}
_SYSTEM_MANAGERS = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "clusterrole-aggregation-controller",
    "api-priority-and-fairness",
)
_AUTOMATIC_LABELS = ("kubernetes.io/metadata.name",)
_FREE_FORM_MAPS = ("labels", "annotations", "data", "binaryData")

FieldSet: TypeAlias = dict[Step, "FieldSet"]
"""The fields that a manager owns, as a tree: `fieldsV1`, parsed."""


@value_class()
class FieldManager:
    """One entry of managedFields: a writer, and the fields that it owns."""

    entry: Body

    @property
    def name(self) -> str:
        return str(self.entry.get("manager", ""))

    @property
    def subresource(self) -> str:
        """Return the subresource it wrote through, such as scale; empty for the object itself."""
        return str(self.entry.get("subresource", ""))

    @property
    def key(self) -> tuple[str, str, str]:
        """Return what tells this entry from the others: manager, operation and subresource."""
        return self.name, self.entry.get("operation", ""), self.subresource

    @property
    def is_apply(self) -> bool:
        """Tell whether it wrote by server-side apply."""
        return self.entry.get("operation") == "Apply"

    @property
    def is_user_tool(self) -> bool:
        """Tell whether the manager is a tool that a person runs, as kubectl, and no controller."""
        return self.name.startswith(_USER_TOOLS)

    @property
    def acts_for_people(self) -> bool:
        """Tell whether the manager writes what people typed, as kubectl, Helm or Argo CD do."""
        return self.is_user_tool or self.name.lower().startswith((*DEPLOY_TOOLS, *_OTHER_CLIENTS))

    @property
    def tool(self) -> str:
        """Name the deploy tool that it is, such as Argo CD; empty if it is none."""
        return next((t for prefix, t in DEPLOY_TOOLS.items() if self.name.startswith(prefix)), "")

    @property
    def is_kubectl_apply(self) -> bool:
        """Tell whether it is `kubectl apply`, client-side or server-side."""
        by_name = self.name in ("kubectl-client-side-apply", "kubectl-last-applied")
        return by_name or (self.name == "kubectl" and self.is_apply)

    @property
    def rolled_back(self) -> FieldSet:
        """Return the pod template's fields that this manager set by a rollback; else empty.

        `kubectl rollout undo` is the only command that writes a template as plain "kubectl".
        """
        # The key is the manager's name, its operation and its subresource.
        if self.name != ROLLBACK_MANAGER and self.key != ("kubectl", "Update", ""):
            return {}
        template = dig(self.fields, "spec", "template")
        # Removing the stamp of a restart would only restart the pods again.
        return (
            {"spec": {"template": without(template, RESTARTED_AT, tidy=True)}} if template else {}
        )

    @property
    def is_system(self) -> bool:
        """Tell whether it is part of Kubernetes itself."""
        return self.name.startswith(_SYSTEM_MANAGERS)

    def owns(self, path: FieldPath) -> bool:
        """Tell whether it owns the field at a path, or something within that."""
        fields = self.fields
        for step in path:
            below = next((b for own, b in fields.items() if _same_step(own, step)), None)
            if below is None:
                return False
            fields = below
        return True

    @cached_property
    def fields(self) -> FieldSet:
        """Parse the fields that it owns."""
        fields = _parse_fields_v1(self.entry.get("fieldsV1", {}))
        if "stringData" in fields:  # The server stores these keys under data, and credits no one.
            fields["data"] = fields.get("data", {}) | fields["stringData"]
        return fields


def field_managers(obj: Body | None) -> list[FieldManager]:
    """Return an object's managedFields entries, bar those for its status."""
    entries = items(obj, "metadata", "managedFields")
    return [FieldManager(entry) for entry in entries if entry.get("subresource") != "status"]


def managing_tool(obj: Body, own: str = APPLY_MANAGER) -> str:
    """Name the deploy tool that manages this object, such as Helm; empty if none does.

    Field managers tell first. Unless kconsole has applied the object, so do tools' labels and
    annotations, and any unknown server-side applier. `own` is the caller's manager, and never
    counts.
    """
    managers = field_managers(obj)
    others = [manager for manager in managers if manager.name != own]
    if tool := next((manager.tool for manager in others if manager.tool), ""):
        return tool
    if any(manager.name in (own, APPLY_MANAGER) and manager.is_apply for manager in managers):
        return ""
    marks = {
        *dig(obj, "metadata", "labels", default=()),
        *dig(obj, "metadata", "annotations", default=()),
    }
    tools = [tool for mark, tool in _DEPLOY_TOOL_MARKS.items() if mark in marks]
    tools += [manager.name for manager in others if manager.is_apply and not manager.is_user_tool]
    # A caller that writes as Helm does not count Helm's annotation as another tool's.
    return next((tool for tool in tools if tool != DEPLOY_TOOLS.get(own)), "")


def is_deployed_by_us(obj: Body) -> bool:
    """Tell whether kconsole has applied a file to an object, or it or Helm has applied a chart."""
    return any(manager.name in (APPLY_MANAGER, HELM_MANAGER) for manager in field_managers(obj))


def was_kubectl_applied(obj: Body) -> bool:
    """Tell whether `kubectl apply` has written this object."""
    annotated = dig(obj, "metadata", "annotations", LAST_APPLIED)
    return bool(annotated) or any(manager.is_kubectl_apply for manager in field_managers(obj))


def fields_taken(live: Body, answer: Body) -> Iterator[tuple[FieldManager, list[FieldPath]]]:
    """Yield each manager with the fields whose values a write changes and takes from it.

    `answer` is the object as the write's dry run returned it. A Secret's `stringData` keys are
    stored under `data`, where no manager is credited, so they are compared there.
    """
    afterwards = {manager.key: manager for manager in field_managers(answer)}
    for manager in field_managers(live):
        after_write = afterwards.get(manager.key, FieldManager(entry={}))
        lost: list[FieldPath] = [("data", key) for key in manager.fields.get("stringData", ())]
        # kubectl's last-applied annotation is its own bookkeeping, and so is no loss.
        no_longer_owned = _paths_lost(manager.fields, after_write.fields)
        lost += (path for path in no_longer_owned if path[-1] != LAST_APPLIED)
        if lost := [p for p in dict.fromkeys(lost) if dig(live, *p) != dig(answer, *p)]:
            yield manager, lost


def fields_to_prune(
    live: Body, merged: Body, desired: Body, *, from_kubectl: bool, inherited: Collection[str] = ()
) -> list[FieldPath]:
    """Find what was applied earlier, has left the file (`desired`), and survives the apply.

    `merged` is the result of that apply, which removes only what kconsole alone owns. What the
    `inherited` managers set, or a rollback brought back, counts as kconsole's; with `from_kubectl`,
    so does what `kubectl apply` set. The paths use list indexes, in an order safe to delete in.
    """
    managers = field_managers(live)
    names = {APPLY_MANAGER, *inherited}
    ours = [
        each for each in managers if each.name in names or (from_kubectl and each.is_kubectl_apply)
    ]
    # Client-side apply owns the defaults too; its annotation says what the person wrote.
    applied_sets = [manager.fields for manager in ours if manager.name in names or manager.is_apply]
    if from_kubectl and dig(live, "metadata", "annotations", LAST_APPLIED):
        applied_sets.append(_field_set_of(last_applied(live)))
    elif from_kubectl:
        # With no annotation (an undo cannot restore one that holds secrets), take all that kubectl
        # owns. That prunes defaults too, but the server fills those in again.
        applied_sets = [manager.fields for manager in ours]
    if rollbacks := [manager for manager in managers if manager.rolled_back]:
        applied_sets += [manager.rolled_back for manager in rollbacks]
        ours += rollbacks
    if not any(path for fields in applied_sets for path in _not_in_file(fields, merged, desired)):
        return []  # Nothing has left the file, so skip the costlier search below.
    others = [manager for manager in managers if manager not in ours]
    owned_by_others = {
        path for manager in others for path in _paths_present(manager.fields, merged)
    }
    owned_by_non_user_tools = {
        path for o in others if not o.is_user_tool for path in _paths_present(o.fields, merged)
    }

    def removable(fields: FieldSet, node: Any, path: FieldPath) -> Iterator[FieldPath]:
        """Yield the largest parts of a dropped field that no other manager owns.

        A leaf or a list item goes even if a person's tool, such as kubectl, shares it. Labels and
        other free-form maps go key by key.
        """
        is_leaf_or_item = isinstance(path[-1], int) or not fields
        is_shared = path in (owned_by_non_user_tools if is_leaf_or_item else owned_by_others)
        goes_key_by_key = not is_leaf_or_item and path[-1] in _FREE_FORM_MAPS
        if not (is_shared or goes_key_by_key):
            yield path
            return
        for step, below in fields.items():
            if (at := position(node, step)) is not None:
                yield from removable(below, node[at], (*path, at))

    found = {
        each
        for fields in applied_sets
        for path, below in _not_in_file(fields, merged, desired)
        for each in removable(below, dig(merged, *path), path)
    }
    return sorted(found, key=_path_sort_key, reverse=True)


def has_only_fields_of_file(live: Body, answer: Body | None, manager: str) -> bool:
    """Tell whether each of an object's managers has just the fields that a file sets.

    Then there is nothing to prune. `answer` is the result of applying the file as `manager`.
    """
    applied = (m for m in field_managers(answer) if m.key == (manager, "Apply", ""))
    in_file = next((m.entry.get("fieldsV1") for m in applied), None)
    # kubectl's last-applied annotation may name further fields to prune, so it rules this out.
    return not dig(live, "metadata", "annotations", LAST_APPLIED) and all(
        each.entry.get("fieldsV1") == in_file for each in field_managers(live)
    )


def applied_paths(live: Body, own: str) -> set[FieldPath]:
    """Return the paths, by list index, of the fields that kconsole or kubectl applied."""
    # `own` is the field manager that this write uses, which for a chart is Helm's.
    names = APPLY_MANAGER, own
    appliers = [m for m in field_managers(live) if m.name in names or m.is_kubectl_apply]
    return {path for m in appliers for path in _paths_present(m.fields, live)}


def unmanaged_fields(live: Body, after: Body, desired: Body) -> list[FieldPath]:
    """Find what people added by hand, with kubectl or an edit, and the file does not have."""
    return [with_item_keys(after, path) for path in _added_by_hand(live, after, desired)]


def without_unmanaged(live: Body, after: Body, desired: Body) -> Body:
    """Remove the fields that people added by hand, and that the file (`desired`) lacks.

    `after` is the object as the write would leave it, and is itself returned if there are none.
    """
    # The highest list indexes go first, so that a removal shifts no other path.
    for path in sorted(_added_by_hand(live, after, desired), key=_path_sort_key, reverse=True):
        after = without(after, path)
    return after


def _path_sort_key(path: FieldPath) -> list[tuple[bool, Step]]:
    """Make the key that sorts paths, whose steps mix list indexes and field names."""
    return [(isinstance(step, int), step) for step in path]


def _added_by_hand(live: Body, after: Body, desired: Body) -> list[FieldPath]:
    """Find the fields that someone set by hand, and that the file (`desired`) does not have.

    `after` is the object to search, such as `live` after the write. Fields that a controller or a
    deploy tool owns too are spared. The paths use list indexes.
    """
    managers = field_managers(live)
    by_hand = [
        manager
        for manager in managers
        if manager.is_user_tool
        and manager.name != APPLY_MANAGER
        and not manager.is_kubectl_apply
        and manager.subresource != "ephemeralcontainers"  # They can never be removed.
    ]
    tools = [manager for manager in managers if by_hand and not manager.is_user_tool]
    owned_by_tools = {path for tool in tools for path in _paths_present(tool.fields, after)}

    def unshared_parts(fields: FieldSet, path: FieldPath) -> Iterator[FieldPath]:
        """Yield a field's largest parts that no tool shares; of labels and such, single keys."""
        if path not in owned_by_tools and path[-1] not in (*_FREE_FORM_MAPS, "finalizers"):
            yield path
        elif not isinstance(path[-1], int):  # A list item that a tool shares is spared whole.
            for step, below in fields.items():
                if (at := position(dig(after, *path), step)) is not None:
                    yield from unshared_parts(below, (*path, at))

    paths: list[FieldPath] = []
    for manager in by_hand:
        for outermost, below in _not_in_file(manager.fields, after, desired):
            for path in unshared_parts(below, outermost):
                # Whoever made the object owns its defaults as well, which nobody added. Of its
                # fields, only list items and the keys of labels and such count as deliberate.
                is_deliberate = isinstance(path[-1], int) or any(
                    step in _FREE_FORM_MAPS for step in path[:-1]
                )
                is_default = manager.name in _CREATING_TOOLS and not is_deliberate
                if not is_default and path[-1] not in _AUTOMATIC_LABELS:
                    paths.append(path)
    return list(dict.fromkeys(paths))


def with_item_keys(node: Any, path: FieldPath) -> FieldPath:
    """Replace a path's list indexes with item keys, such as name=web, where items have them."""
    steps: list[Step] = []
    for step in path:
        # `children` yields (key, item) for each item of a list, or (index, item) with no keys.
        steps.append(list(children(node))[step][0] if isinstance(step, int) else step)
        node = dig(node, step)
    return tuple(steps)


def _same_step(left: Step, right: Step) -> bool:
    """Compare two steps, whatever the order of an item key's fields."""
    if isinstance(left, ItemKey) and isinstance(right, ItemKey):
        return set(left.keys) == set(right.keys)
    return left == right


def _not_in_file(
    fields: FieldSet, node: Any, wanted: Any, path: FieldPath = ()
) -> Iterator[tuple[FieldPath, FieldSet]]:
    """Yield the outermost fields in a managedFields set that `node` has and its file lacks.

    `wanted` is the file's value at the same `path`. Each comes with the owned fields below it.
    """
    for step, below in fields.items():
        at, wanted_at = position(node, step), position(wanted, step)
        if at is not None and wanted_at is None:
            yield (*path, at), below
        elif at is not None and below:
            yield from _not_in_file(below, node[at], wanted[wanted_at], (*path, at))


def _paths_present(fields: FieldSet, node: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the path, by list index, of each field in a managedFields set that `node` has."""
    for step, below in fields.items():
        if (at := position(node, step)) is not None:
            yield (*path, at)
            yield from _paths_present(below, node[at], (*path, at))


def _paths_lost(fields: FieldSet, other: FieldSet, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the leaves and whole list items that one managedFields set has and another lacks."""
    for step, below in fields.items():
        if step not in other and (not below or isinstance(step, ItemKey)):
            yield (*path, step)
        else:
            yield from _paths_lost(below, other.get(step, {}), (*path, step))


def _parse_fields_v1(fields_v1: Body) -> FieldSet:
    """Parse `fieldsV1`, in which `f:` names a field, `k:` a list item and `v:` a set's value."""
    fields: FieldSet = {}
    for key, below in fields_v1.items():
        form, _, text = key.partition(":")
        if form == "f":
            fields[text] = _parse_fields_v1(below)
        elif form == "k":
            fields[ItemKey(tuple(json.loads(text).items()))] = _parse_fields_v1(below)
        elif form == "v" and not isinstance(value := json.loads(text), dict | list):
            fields[ItemKey((("", value),))] = {}  # The field name "" stands for the item itself.
    return fields


def _field_set_of(node: Any) -> FieldSet:
    """Return the fields that applying a body would own. A list with no merge key is one leaf."""
    if isinstance(node, list) and not index_by_key(node):
        return {}
    return {step: _field_set_of(child) for step, child in children(node) if child is not None}


def last_applied(live: Body) -> Body:
    """Parse kubectl's last-applied annotation; empty if it is missing or broken."""
    try:
        applied = dict(json.loads(dig(live, "metadata", "annotations", LAST_APPLIED, default="{}")))
        if "stringData" in applied:  # The server stores these keys of a Secret under `data`.
            applied["data"] = {**(applied.get("data") or {}), **(applied["stringData"] or {})}
    except (ValueError, TypeError):
        return {}
    return applied
