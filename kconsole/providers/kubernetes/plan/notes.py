"""Says what one change means beyond its diff, as far as its object alone can tell."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from kconsole.model.body import (
    Body,
    FieldPath,
    Step,
    children,
    dig,
    format_paths,
    has_path,
    position,
)
from kconsole.model.change import Change, Note, NoteKind
from kconsole.model.quantity import parse_quantity
from kconsole.model.state import State, Syntax
from kconsole.model.text import join_truncated, pluralize
from kconsole.model.unknown import Unknown
from kconsole.providers.kubernetes.kinds import env
from kconsole.providers.kubernetes.kinds.stateful_sets import WHEN_DELETED
from kconsole.providers.kubernetes.objects import api_versions, gvk
from kconsole.providers.kubernetes.objects.fields import items, template_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership import managed_fields
from kconsole.providers.kubernetes.ownership.managed_fields import FieldSet

_LOSS_BY_DELETE_POLICY_PATH = {
    ("spec", "persistentVolumeReclaimPolicy"): "its data is deleted with its claim",
    WHEN_DELETED: "its claims are deleted with it",
}
_KINDS_WITHOUT_ROLLOUT = (gvk.REPLICA_SET, gvk.REPLICATION_CONTROLLER)


def effect_on_pods(live: Body, before: Body, after: Body) -> Iterator[Note]:
    """Warn of fewer replicas, and say which pods a new template restarts or leaves alone."""
    if text := fall_in_replicas(before, after):
        yield Note(text, warning=True)
    template = template_path(before)
    if template is None or dig(before, *template) == dig(after, *template):
        return
    on_delete = dig(after, "spec", "updateStrategy", "type") == "OnDelete"
    if dig(after, "spec", "paused"):
        yield Note("it is paused: no pod restarts until it is resumed", warning=True)
    elif on_delete or GroupKind.of(after) in _KINDS_WITHOUT_ROLLOUT:
        yield Note("running pods keep the old template until they are deleted", warning=True)
    elif (restarted := _pods_restarted(live, before, after)) > 0:
        at_once = ", all at once" if dig(after, "spec", "strategy", "type") == "Recreate" else ""
        yield Note(
            f"restarts {pluralize(restarted, 'pod')}{at_once}", NoteKind.RESTARTS, warning=True
        )


def fall_in_replicas(before: Body, after: Body) -> str:
    """Say how far a workload's replicas fall; empty if they do not."""
    was, will = (dig(body, "spec", "replicas") for body in (before, after))
    falls = isinstance(was, int) and isinstance(will, int) and will < was
    return f"replicas fall from {was} to {will}" if falls else ""


def load_balancer_addresses(live: Body) -> list[str]:
    """List the host names or IP addresses that a Service or an Ingress has been given."""
    ingress = items(live, "status", "loadBalancer", "ingress")
    return [str(point.get("hostname") or point.get("ip")) for point in ingress]


def given_up(live: Body, after: Body | None) -> Iterator[Note]:
    """Warn if a load balancer's address is lost, or a new policy makes a later delete lose data.

    `after` is None for a delete.
    """
    addresses = load_balancer_addresses(live)
    stops_being_balancer = dig(live, "spec", "type") == "LoadBalancer" != dig(after, "spec", "type")
    if addresses and (after is None or stops_being_balancer):
        yield Note(f"it gives up the address {join_truncated(addresses)}", warning=True)
    for path, what in _LOSS_BY_DELETE_POLICY_PATH.items():
        becomes_delete = dig(live, *path) != "Delete" == dig(after, *path)
        if becomes_delete:
            yield Note(f"from now on, {what}", warning=True)


def server_warnings(texts: Iterable[str]) -> Iterator[Note]:
    """Pass on the texts of Warning headers."""
    return (Note(f"the server warns: {text}", warning=True) for text in texts)


def ineffective_fields(desired: Body, after: Body) -> Iterator[Note]:
    """Name the `desired` fields to which the dry run's answer, `after`, gives another value."""
    if _has_all_of(after, desired):
        return
    unmet = list(_unmet_paths(desired, after, path=()))
    # A value that survives in another form, as an image with a mirror's host, is no warning.
    rewritten = [p for p in unmet if _is_rewritten(p, dig(desired, *p), dig(after, *p))]
    if rewritten:
        yield Note(f"the server rewrites {format_paths(rewritten)}")
    if paths := [path for path in unmet if path not in rewritten]:
        text = f"will not take effect, as the server drops or overrides it: {format_paths(paths)}"
        yield Note(text, NoteKind.INEFFECTIVE, warning=True)


def _has_all_of(actual: Any, wanted: Any) -> bool:
    """Tell whether a value is the wanted one, with at most some fields added, such as defaults."""
    if actual == wanted:
        return True
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(map(_has_all_of, map(actual.get, wanted), wanted.values()))
    are_lists = isinstance(wanted, list) and isinstance(actual, list)
    return are_lists and len(actual) == len(wanted) and all(map(_has_all_of, actual, wanted))


def _is_rewritten(path: FieldPath, wanted: Any, actual: Any) -> bool:
    """Tell whether the server's `actual` text still holds the `wanted` one, in another form.

    An image may have gained a mirror's host, or a digest, which may also replace its tag. A value
    that the server decides only at the real write (`Unknown`) may still hold it, and so counts.
    """
    if isinstance(actual, Unknown):
        return True
    if not (isinstance(wanted, str) and isinstance(actual, str)):
        return False
    if path[-1] == "image":
        name_and_tag = wanted.rpartition("/")[2]
        is_pinned = "@" not in wanted and f"{name_and_tag.partition(':')[0]}@" in actual
        return is_pinned or re.search(rf"{re.escape(name_and_tag)}($|[@:])", actual) is not None
    return re.search(rf"(^|\W){re.escape(wanted)}($|\W)", actual) is not None


def removed_as_drift(change: Change, desired: Body) -> Iterator[Note]:
    """Name the fields that were added by hand, and that `--strict` removes as not in the file."""
    before = change.before or {}
    added = managed_fields.unmanaged_fields(change.live or {}, before, desired)
    # With `--merge-type`, a patch is sent in place of an apply, and it leaves them there.
    if added and change.state.options.merge_types:
        yield Note(
            f"a merge type overrules --strict, and keeps {format_paths(added)}", warning=True
        )
    elif removed := [path for path in added if dig(before, *path) != dig(change.after, *path)]:
        yield Note(f"not in the file, removed: {format_paths(removed)}", warning=True)


def defaulted_again(before: Body, edited: Body, after: Body) -> Iterator[Note]:
    """Name the fields that an edit removes, and that the server puts back."""
    removed = (path for path in _unmet_paths(before, edited, path=()) if not has_path(edited, path))
    if back := [path for path in removed if has_path(after, path)]:
        yield Note(f"the server sets a default for what was removed: {format_paths(back)}")


def unexpanded_variables(state: State, before: Body, after: Body) -> Iterator[Note]:
    """Warn of each `$(NAME)` that Kubernetes will not expand, if this change brings it about."""
    # Only for a change that sets variables, itself or by a patch that is merged into it.
    if not any(each.syntax is Syntax.ENV for each in (state, *state.patches)):
        return
    already_there = set(env.unexpanded_references(before))
    for problem in env.unexpanded_references(after):
        if problem not in already_there:
            yield Note(problem, warning=True)


def hidden_by_version(live: Body) -> Iterator[Note]:
    """Warn of fields that a person set through another API version, and that this one lacks."""
    versions = api_versions.other_versions(live)  # From managedFields; none for a built-in kind.
    for manager in managed_fields.field_managers(live):
        version = manager.entry.get("apiVersion")
        if version not in versions or not manager.is_user_tool:
            continue
        if paths := list(_paths_missing(manager.fields, live, path=())):
            text = f"{format_paths(paths)}, set through {version}, is not in this API version"
            yield Note(
                f"{text}: the write may reset it, and undo cannot set it again", warning=True
            )


def _paths_missing(fields: FieldSet, node: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yield the outermost fields in a managedFields set that an object lacks."""
    for step, below in fields.items():
        if position(node, step) is None:
            yield (*path, step)
        else:
            yield from _paths_missing(below, dig(node, step), (*path, step))


def _pods_restarted(live: Body, before: Body, after: Body) -> int:
    """Count the running pods that a rollout replaces.

    That is those which outlast any scale-down, less those that a StatefulSet's partition holds
    back.
    """

    def number(body: Body, *path: Step) -> int:
        """Read a whole number; 0 if the field is missing."""
        value = dig(body, *path)
        return value if isinstance(value, int) else 0  # A custom resource may have any type here.

    staying = min(number(before, "spec", "replicas"), number(after, "spec", "replicas"))
    # A DaemonSet has no replicas, and counts its pods in its status.
    running = number(live, "status", "currentNumberScheduled") or staying
    return running - number(after, "spec", "updateStrategy", "rollingUpdate", "partition")


def _unmet_paths(wanted: Any, actual: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yield the path of each value in `wanted` that `actual` lacks or has otherwise.

    Empty values, which the server drops, and equal quantities such as 0.5 and 500m count as met.
    """
    # A false or a 0 is met only where the field is absent; an empty text, list or map always is.
    is_dropped_empty = not wanted and (actual is None or not isinstance(wanted, bool | int))
    if wanted == actual or is_dropped_empty:
        return
    if isinstance(wanted, dict | list) and (type(actual) is type(wanted) or actual is None):
        for step, inner in children(wanted):
            yield from _unmet_paths(inner, dig(actual, step), (*path, step))
    elif (amount := parse_quantity(wanted)) is None or amount != parse_quantity(actual):
        yield path
