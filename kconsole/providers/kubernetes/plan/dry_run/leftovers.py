"""Finds the fields that an object keeps from earlier writers, and that make its file invalid.

Apply keeps what it does not own: the default rollingUpdate beside type Recreate, another manager's
value beside valueFrom. The fields that the server rejects say where to look.
"""

import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

from kconsole.model.body import Body, FieldPath, children, dig, format_path, has_path, without
from kconsole.model.state import State
from kconsole.providers.kubernetes.apply import rejections
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.ownership import managed_fields

_log = logging.getLogger(__name__)

T = TypeVar("T")

_MAX_DRY_RUNS = 40
"""How many dry runs may go into finding what makes a merged object invalid."""


async def without_leftovers(
    state: State, final: Body, desired: Body, dry_run: Callable[[Body], Awaitable[T]]
) -> T:
    """Dry-run the merged object `final`, and while it is invalid, try it without suspect fields.

    A suspect is a field that the file, `desired`, lacks. If nothing helps, raise the first error.
    """
    try:
        return await dry_run(final)
    except ApiError as error:
        first_error = latest_error = error
    leftovers = _suspect_fields(latest_error, final, desired)
    for _ in range(_MAX_DRY_RUNS):
        if not leftovers:
            break
        leftover = leftovers.pop(0)
        _log.debug("%s is tried without %s", state, format_path(leftover))
        try:
            return await dry_run(without(final, leftover))
        except ApiError as error:
            if 0 < len(error.causes) < len(latest_error.causes):  # Fewer faults: keep it removed.
                final, latest_error = without(final, leftover), error
                leftovers = _suspect_fields(latest_error, final, desired)
    raise first_error


def _suspect_fields(error: ApiError, merged: Body, desired: Body) -> list[FieldPath]:
    """List the fields that may have made the `merged` object invalid, the likeliest first.

    A field counts only if the file, `desired`, lacks it. Raise the error if no removal can cure it.
    """
    if error.code != 422 or rejections.immutable_fields(error):
        raise error

    def around(path: FieldPath) -> Iterator[FieldPath]:
        """Yield a field's ancestors, then its children, its siblings and its parent's siblings."""
        while path and not has_path(merged, path):
            path = path[:-1]
        path = managed_fields.with_item_keys(merged, path)  # An index becomes, say, name=web.
        yield from (path[:n] for n in range(1, len(path) + 1))
        for parent in (path, path[:-1], path[:-2]):
            if parent:
                yield from ((*parent, step) for step, _ in children(dig(merged, *parent)))

    nearby = (each for path in rejections.invalid_paths(error) for each in around(path))
    # Take only the outermost field that the file lacks, since its children go with it.
    outermost = (p for p in nearby if not has_path(desired, p) and has_path(desired, p[:-1]))
    return list(dict.fromkeys(outermost))
