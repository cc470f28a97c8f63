"""Lays out the header's trail of breadcrumbs: the cluster, the namespace and the open pages."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len

from kconsole.display.cells import cut_apart, cut_middle
from kconsole.display.lines import Line, TextStyle, line

_SEPARATOR = " › "
_PRODUCT = "kconsole  "
_LEAST_TARGET, _LEAST_NAMESPACE = 24, 20
"""To which each may be cut for the sake of the pages' names."""


def least_width(targets: Sequence[str], namespace: str) -> int:
    """Return the fewest cells in which the header can name the cluster and the namespace."""
    target = min(cell_len(", ".join(targets)), _LEAST_TARGET)
    return target + (
        len(_SEPARATOR) + min(cell_len(namespace), _LEAST_NAMESPACE) if namespace else 0
    )


def trail(
    targets: Sequence[str],
    namespace: str,
    pages: Sequence[str],
    *,
    version: str,
    other_targets: Collection[str],
    room: int,
) -> Line:
    """Build the header's breadcrumbs (product, cluster, version, namespace, pages) to fit `room`.

    Short of room, the product's name and the version go first, then the earlier pages; the
    namespace and the cluster are cut, but never dropped. A cluster's name keeps the words that tell
    it from `other_targets`.
    """
    least = least_width(targets, namespace)
    for skipped in range(len(pages) + 1):
        shown = [*(["…"] if 0 < skipped < len(pages) else []), *pages[skipped:]]
        if least + sum(len(_SEPARATOR) + cell_len(page) for page in shown) <= room:
            break
    room -= sum(len(_SEPARATOR) + cell_len(page) for page in shown)
    namespace_step = []
    if namespace:
        left_by_target = room - least_width(targets, namespace="") - len(_SEPARATOR)
        namespace_step = [cut_middle(namespace, max(left_by_target, _LEAST_NAMESPACE // 2))]
        room -= len(_SEPARATOR) + cell_len(namespace_step[0])
    # Several clusters share the room equally, less two cells for each ", " between them.
    each_room = (room - 2 * (len(targets) - 1)) // len(targets)
    if cell_len(target := ", ".join(targets)) > room:
        target = ", ".join(cut_apart(each, each_room, other_targets) for each in targets)
    room -= cell_len(target)
    is_whole = target == ", ".join(targets) and not skipped
    version = f" {version}" if version and is_whole and len(version) < room else ""
    has_product = is_whole and len(_PRODUCT) + len(version) <= room
    steps = [*namespace_step, *shown]
    return line(
        (_PRODUCT if has_product else "", TextStyle.ACCENT),
        (target, TextStyle.STRONG),
        (version, TextStyle.MUTED),
        *(
            span
            for number, step in enumerate(steps, 1)
            for span in (
                (_SEPARATOR, TextStyle.MUTED),
                (
                    step,
                    # The namespace and the last page stand out from the pages between them.
                    TextStyle.PLAIN
                    if number in (len(namespace_step), len(steps))
                    else TextStyle.MUTED,
                ),
            )
        ),
    )
