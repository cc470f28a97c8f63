"""Defines what is asked of logs, and the lines that come back."""

from collections.abc import Sequence
from typing import NamedTuple

from kconsole.model.resource import ContainerRef
from kconsole.model.value_class import value_class

TAIL_LINES = 1000
"""How many of its earlier lines each container gives, unless the user asks for a span of time."""
MAX_FOLLOWED = 50


@value_class(kw_only=True)
class LogOptions:
    """Which part of the logs to read. By default it is the end of each, and all that follows."""

    since_seconds: int = 0
    from_start: bool = False
    """Whether to read just the first lines."""
    previous: bool = False
    """Whether to read each container's run before its last restart."""
    container: str = ""
    """The one container to read, in whichever pods have it; empty for all."""
    failing_first: bool = False
    """Whether to read only failing pods, if some fail at first, and until all those are gone."""


class LogLine(NamedTuple):
    time: float
    source: ContainerRef
    text: str
    is_notice: bool = False
    """Whether kconsole says it, as of a pod that has ended."""


class LogBatch(NamedTuple):
    """The lines that have come since the last batch, in no order across containers."""

    lines: Sequence[LogLine]
    sources: int
    """How many containers are read now."""
    left_out: int
    """How many more there are than may be followed."""
    problem: str = ""
    """Why lines may be late, such as a lost connection."""
    other_pods: int = 0
    """How many pods are not read, because of `failing_first`."""
