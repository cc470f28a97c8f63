"""Tells what a mutating webhook does to every write from what one write in particular does."""

from collections.abc import Awaitable, Callable

from kconsole.model.body import MISSING, Body, FieldPath, dig, has_path, put, same
from kconsole.model.diff import ORDER, differences
from kconsole.model.quantity import parse_quantity
from kconsole.model.unknown import UNKNOWN


async def without_admission_noise(
    before: Body,
    desired: Body,
    after: Body,
    *,
    dry_run_nothing: Callable[[], Awaitable[Body]],
    dry_run_again: Callable[[], Awaitable[Body]],
) -> Body:
    """Discount the fields that admission sets whatever is written, such as the time.

    Return `before` if only those change. Else return `after`, with those that vary as UNKNOWN.
    The two dry runs are made only if `after` has a value that `desired` does not explain.
    """
    changed = differences(before, after)
    unexplained = [
        each.path
        for each in changed
        if each.new is not MISSING
        and each.path[-1] != ORDER
        and not _explains(dig(desired, *each.path, default=MISSING), each.new)
    ]
    if not unexplained:
        return after
    idle = await dry_run_nothing()
    touched = [path for path in unexplained if _differ(before, idle, path)]
    varying = []
    if any(_differ(after, idle, path) for path in touched):
        again = await dry_run_again()
        varying = [each.path for each in differences(after, again) if each.path[-1] != ORDER]
    for path in varying:
        after, idle = put(after, path, UNKNOWN), put(idle, path, UNKNOWN)
    always_set = [path for path in touched if not _differ(after, idle, path)]
    if len(always_set) == len(changed):
        return before
    # A clock that counts seconds may not have moved between the dry runs, and will by the write.
    for path in always_set:
        after = put(after, path, UNKNOWN) if has_path(before, path) else after
    return after


def _differ(left: Body, right: Body, path: FieldPath) -> bool:
    return not same(dig(left, *path), dig(right, *path))


def _explains(wanted: object, actual: object) -> bool:
    """Tell whether the file asks for a value: the same, respelt, or a part that gets defaults."""
    if isinstance(wanted, dict | list) or same(wanted, actual):
        return True
    amount = parse_quantity(wanted)
    return amount is not None and amount == parse_quantity(actual)
