"""Lays out the header's trail of breadcrumbs: the cluster, the namespace and the open pages."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len

from kconsole.display.cells import cut_apart, cut_middle
from kconsole.display.lines import Line, TextStyle, line

_SEPARATOR = " › "
_PRODUCT = "kconsole  "
_MIN_CLUSTER_WIDTH, _MIN_NAMESPACE_WIDTH = 24, 20
"""The widths to which these names may be cut, to make room for the pages' names."""


def least_width(targets: Sequence[str], namespace: str) -> int:
    """Return the fewest cells in which the header can name the cluster and the namespace."""
    target = min(cell_len(", ".join(targets)), _MIN_CLUSTER_WIDTH)
    return target + (
        len(_SEPARATOR) + min(cell_len(namespace), _MIN_NAMESPACE_WIDTH) if namespace else 0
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
    page_steps = _pages_that_fit(pages, room - least_width(targets, namespace))
    room -= _width_of_steps(page_steps)
    namespace_step = []
    if namespace:
        namespace_room = room - least_width(targets, namespace="") - len(_SEPARATOR)
        namespace_step = [cut_middle(namespace, max(namespace_room, _MIN_NAMESPACE_WIDTH // 2))]
        room -= _width_of_steps(namespace_step)
    # Several clusters share the room equally, less two cells for each ", " between them.
    each_room = (room - 2 * (len(targets) - 1)) // len(targets)
    if cell_len(target := ", ".join(targets)) > room:
        target = ", ".join(cut_apart(each, each_room, other_targets) for each in targets)
    room -= cell_len(target)
    is_uncut = target == ", ".join(targets) and page_steps == list(pages)
    version = f" {version}" if version and is_uncut and len(version) < room else ""
    has_product = is_uncut and len(_PRODUCT) + len(version) <= room
    spans = [
        (_PRODUCT if has_product else "", TextStyle.ACCENT),
        (target, TextStyle.STRONG),
        (version, TextStyle.MUTED),
    ]
    steps = [*namespace_step, *page_steps]
    for number, step in enumerate(steps, 1):
        is_namespace_or_last = number in (len(namespace_step), len(steps))
        style = TextStyle.PLAIN if is_namespace_or_last else TextStyle.MUTED
        spans += [(_SEPARATOR, TextStyle.MUTED), (step, style)]
    return line(*spans)


def _pages_that_fit(pages: Sequence[str], room: int) -> list[str]:
    """Return the last pages that fit, after a "…" if earlier ones are left out; or none at all."""
    for skipped in range(len(pages)):
        shown = [*(["…"] if skipped else []), *pages[skipped:]]
        if _width_of_steps(shown) <= room:
            return shown
    return []


def _width_of_steps(steps: Sequence[str]) -> int:
    """Count the cells that breadcrumbs take, each with the separator before it."""
    return sum(len(_SEPARATOR) + cell_len(step) for step in steps)
