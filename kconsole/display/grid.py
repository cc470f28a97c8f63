"""Lays one thing out across clusters: a cell for each, with those lit that differ."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from kconsole.display.cells import bare_images, without_registry
from kconsole.model.health import Health, Readiness
from kconsole.model.resource import ConnectionState, LitCell

_WORST_FIRST = (
    Readiness.FAILED,
    Readiness.PROGRESSING,
    Readiness.TERMINATING,
    Readiness.NOT_WAITED,
    Readiness.READY,
)


class Found(NamedTuple):
    """What one cluster has of a workload or an app."""

    images: str
    """Separated by commas."""
    health: Health
    version: str = ""
    """That of a chart."""

    @property
    def compared(self) -> Hashable:
        """Return what should be the same everywhere. Each region may have its own registry."""
        return self.version, tuple(sorted(without_registry(self.images).split(",")))


def grid_cells(
    found: Mapping[str, Found], contexts: Mapping[str, ConnectionState]
) -> tuple[str, ...]:
    """Return a cell for each context, and then the verdict. One that is not live has no say."""
    live = [name for name, state in contexts.items() if state is ConnectionState.LIVE]
    compared = {name: found[name].compared if name in found else None for name in live}
    tally = Counter(each for each in compared.values() if each)
    usual = max(tally, key=tally.__getitem__, default=None)
    is_by_tag = len({_without_tags(each.images) for each in found.values()}) == 1

    def cell(name: str) -> str:
        text = _described(found[name], is_by_tag=is_by_tag) if name in found else ""
        if name not in live:
            return f"? {text}".strip()
        return text if compared[name] == usual and text else LitCell(text or "absent")

    is_lacking = usual and None in compared.values()
    verdict = "differs" if len(tally) > 1 else "not everywhere" if is_lacking else ""
    return (*map(cell, contexts), LitCell(verdict))


def worst_health(healths: Sequence[Health]) -> Health:
    return min(healths, key=lambda each: _WORST_FIRST.index(each.readiness))


def _described(found: Found, *, is_by_tag: bool) -> str:
    """Write a version and the ready count. Where all run the same images, their tags will do."""
    images = bare_images(found.images).split(",") if found.images else []
    names = [_tag(image) if is_by_tag else image for image in images]
    count = f"{found.health.done}/{found.health.total}" if found.health.total else ""
    versions = " ".join(filter(None, (found.version, ",".join(dict.fromkeys(names)))))
    return "  ".join(filter(None, (versions, count))) or "present"


def _without_tags(images: str) -> tuple[str, ...]:
    return tuple(
        each.partition("@")[0].partition(":")[0] for each in bare_images(images).split(",")
    )


def _tag(image: str) -> str:
    return image.replace("@", ":@").partition(":")[2] or "latest"
