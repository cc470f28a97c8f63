"""What one change means beyond its diff, as far as the object alone can tell."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from kconsole.model.body import Body, FieldPath, children, dig, format_paths, has_path, put
from kconsole.model.change import Consent, ConsentKind, Note
from kconsole.model.text import pluralize
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.kubernetes.objects import managed_fields
from kconsole.providers.kubernetes.objects.export import allocated_paths
from kconsole.providers.kubernetes.objects.fields import controller, template_path

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)([KMGTPE]i|[numkMGTPE])?")
_UNITS = {
    **{f"{unit}i": Decimal(1024) ** n for n, unit in enumerate("KMGTPE", 1)},
    **{unit: Decimal(1000) ** n for n, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
}


def on_pods(live: Body, before: Body, after: Body) -> Iterator[Note]:
    was, will = (dig(body, "spec", "replicas") for body in (before, after))
    if isinstance(was, int) and isinstance(will, int) and will < was:
        yield Note(f"replicas fall from {was} to {will}", warning=True)
    template = template_path(before)
    if template is None or dig(before, *template) == dig(after, *template):
        return
    # A custom resource may have these fields too, with values of any type.
    scheduled, partition, was, will = (
        number if isinstance(number, int) else 0
        for number in (
            dig(live, "status", "currentNumberScheduled"),
            dig(after, "spec", "updateStrategy", "rollingUpdate", "partition"),
            was,
            will,
        )
    )
    if dig(after, "spec", "paused"):
        yield Note("it is paused: no pod restarts until it is resumed", warning=True)
    elif dig(after, "spec", "updateStrategy", "type") == "OnDelete" or after["kind"] in (
        "ReplicaSet",
        "ReplicationController",
    ):
        yield Note("running pods keep the old template until they are deleted", warning=True)
    elif (running := (scheduled or min(was, will)) - partition) > 0:
        at_once = ", all at once" if dig(after, "spec", "strategy", "type") == "Recreate" else ""
        yield Note(f"restarts {pluralize(running, 'pod')}{at_once}", warning=True)


def on_managers(live: Body) -> Iterator[Note]:
    if tool := managed_fields.managing_tool(live):
        yield Note(f"managed by {tool}, whose next run may undo this or conflict", warning=True)
    elif owner := controller(live):
        yield Note(
            f"controlled by {owner['kind']} {owner['name']}, which may undo this", warning=True
        )


def on_owners(live: Body, answer: Body | None, *, by_hand: bool) -> Iterator[Note | Consent]:
    """Whose fields a write takes. A file needs consent for that; an edit just names them."""
    for owner, paths in managed_fields.fields_taken(live, answer) if answer else ():
        taken = f"takes {format_paths(paths)} from {owner.name}"
        if not owner.is_user_tool:
            yield Note(taken, warning=True) if by_hand else Consent(ConsentKind.FORCE, taken)
        elif owner.name != managed_fields.MANAGER and not by_hand:
            yield Note(taken)
        elif by_hand and (owner.applies or owner.is_kubectl_apply):
            yield Note("set from a file: applying that file again will undo this")


def on_ineffective(desired: Body, after: Body) -> Iterator[Note]:
    if paths := list(_unmet(desired, after, ())):
        yield Note(
            f"will not take effect, as the server drops or overrides it: {format_paths(paths)}",
            warning=True,
            ineffective=True,
        )


def on_reverted(before: Body, wanted: Body, after: Body) -> Iterator[Note]:
    """For an edit: what it removes that the server puts back."""
    back = [
        path
        for path in _unmet(before, wanted, ())
        if not has_path(wanted, path) and has_path(after, path)
    ]
    if back:
        yield Note(f"the server sets a default for what was removed: {format_paths(back)}")


def with_unknowns(predicted: Body, *known: Body) -> Body:
    """A dry run's answer, less the values that the real write will pick afresh."""
    for path in list(allocated_paths(predicted)):
        if has_path(predicted, path) and not any(has_path(body, path) for body in known):
            predicted = put(predicted, path, UNKNOWN)
    return predicted


def _unmet(wanted: Any, actual: Any, path: FieldPath) -> Iterator[FieldPath]:
    # The server leaves out empty values, and respells quantities.
    if wanted == actual or (not wanted and (actual is None or not isinstance(wanted, bool | int))):
        return
    if isinstance(wanted, dict | list) and (type(actual) is type(wanted) or actual is None):
        for step, inner in children(wanted):
            yield from _unmet(inner, dig(actual, step), (*path, step))
    elif actual is None or _amount(wanted) is None or _amount(wanted) != _amount(actual):
        yield path


def _amount(value: Any) -> Decimal | None:
    found = _QUANTITY.fullmatch(str(value))
    return Decimal(found[1]) * _UNITS[found[2] or ""] if found else None
