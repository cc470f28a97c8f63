"""Separates the changes that a mutating webhook makes on every write from a write's own."""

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
    """Discount the fields that admission webhooks set on every write, such as a timestamp.

    `before` is the live object, `desired` the file's, and `after` the dry run's result. If only
    such fields change, return `before`. Else return `after`, with those that vary as UNKNOWN. A
    path that ends in ORDER stands for a reordered list.
    """
    changed = differences(before, after)
    unrequested = [
        each.path
        for each in changed
        if each.new is not MISSING
        and each.path[-1] != ORDER
        and not _is_asked_for(dig(desired, *each.path, default=MISSING), each.new)
    ]
    if not unrequested:
        return after
    # What even an empty patch changes is admission's doing. If that gives other values than the
    # write did, repeat the write's dry run to see which fields vary from one time to the next.
    after_empty_patch = await dry_run_nothing()
    set_by_empty_patch = [path for path in unrequested if _differ(before, after_empty_patch, path)]
    varying = []
    if any(_differ(after, after_empty_patch, path) for path in set_by_empty_patch):
        second_run = await dry_run_again()
        varying = [each.path for each in differences(after, second_run) if each.path[-1] != ORDER]
    for path in varying:
        after, after_empty_patch = put(after, path, UNKNOWN), put(after_empty_patch, path, UNKNOWN)
    always_set = [
        path for path in set_by_empty_patch if not _differ(after, after_empty_patch, path)
    ]
    if len(always_set) == len(changed):  # The write itself changes nothing.
        return before
    # A field that is overwritten on every write may be a timestamp in seconds, which was equal in
    # the dry runs and will differ by the real write.
    for path in always_set:
        after = put(after, path, UNKNOWN) if has_path(before, path) else after
    return after


def _differ(left: Body, right: Body, path: FieldPath) -> bool:
    return not same(dig(left, *path), dig(right, *path))


def _is_asked_for(wanted: object, actual: object) -> bool:
    """Tell whether the file's `wanted` value accounts for the server's `actual` one.

    It does if they are equal, also as quantities, or if it is a map or list, which gets defaults.
    """
    if isinstance(wanted, dict | list) or same(wanted, actual):
        return True
    amount = parse_quantity(wanted)
    return amount is not None and amount == parse_quantity(actual)
