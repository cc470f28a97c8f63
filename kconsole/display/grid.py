"""Lays one workload or app out across clusters: a cell for each, highlighted where it differs."""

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


class Deployed(NamedTuple):
    """What one cluster has of a workload or an app."""

    images: str
    """Separated by commas."""
    health: Health
    version: str = ""
    """That of a chart."""

    @property
    def compared(self) -> Hashable:
        """Return what should match on every cluster: version and images, less their registries."""
        return self.version, tuple(sorted(without_registry(self.images).split(",")))


def grid_cells(
    deployed: Mapping[str, Deployed], contexts: Mapping[str, ConnectionState]
) -> tuple[str, ...]:
    """Return a cell for each context, and a last one that says whether they differ.

    A cell is highlighted if it differs from the most common one. A context that is not live is left
    out of the comparison, and gets a question mark.
    """
    live = [name for name, state in contexts.items() if state is ConnectionState.LIVE]
    # A version here is the chart's version together with the images, less their registries.
    versions = {name: deployed[name].compared if name in deployed else None for name in live}
    tally = Counter(each for each in versions.values() if each)
    most_common = max(tally, key=tally.__getitem__, default=None)
    # If all run the same images, their tags are enough.
    tags_only = len({_without_tags(each.images) for each in deployed.values()}) == 1

    def cell(name: str) -> str:
        """Describe what one context runs: highlighted if unusual, with "?" if it is not live."""
        text = _cell_text(deployed[name], tags_only=tags_only) if name in deployed else ""
        if name not in live:
            return f"? {text}".strip()
        return text if versions[name] == most_common and text else LitCell(text or "absent")

    is_absent_somewhere = most_common and None in versions.values()
    verdict = "differs" if len(tally) > 1 else "not everywhere" if is_absent_somewhere else ""
    return (*map(cell, contexts), LitCell(verdict))  # A LitCell is shown highlighted.


def worst_health(healths: Sequence[Health]) -> Health:
    return min(healths, key=lambda each: _WORST_FIRST.index(each.readiness))


def _cell_text(deployed: Deployed, *, tags_only: bool) -> str:
    """Write the chart's version, the images or only their tags, and the ready count."""
    images = bare_images(deployed.images).split(",") if deployed.images else []
    names = [_tag(image) if tags_only else image for image in images]
    count = f"{deployed.health.done}/{deployed.health.total}" if deployed.health.total else ""
    versions = " ".join(filter(None, (deployed.version, ",".join(dict.fromkeys(names)))))
    return "  ".join(filter(None, (versions, count))) or "present"


def _without_tags(images: str) -> tuple[str, ...]:
    """Return the bare names of a comma-separated list of images."""
    return tuple(
        each.partition("@")[0].partition(":")[0] for each in bare_images(images).split(",")
    )


def _tag(image: str) -> str:
    """Return an image's tag or digest; "latest" if it has neither."""
    # The added colon makes a digest with no tag come out whole, as @sha256:...
    return image.replace("@", ":@").partition(":")[2] or "latest"
