"""Works out what a recording covers, from the spans of time in which each kind was watched."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from kconsole.model.value_class import value_class

OPEN = math.inf
"""The end of a span that is still being recorded."""
_STARTS_APART_SECONDS = 10
"""The watches of one scan begin, and end, within so long of each other."""
_SILENCE_SECONDS = 60
"""Watches that break together were last heard from within so long of each other."""


class Span(NamedTuple):
    """A time in which every change to one kind was seen."""

    group: str
    kind: str
    plural: str
    scope: str
    """Empty for all namespaces."""
    start: float
    end: float = OPEN
    is_namespaced: bool = True


class Gap(NamedTuple):
    """A time in which some kinds were not watched, though they were before or after."""

    start: float
    end: float
    scope: str
    kinds: tuple[str, ...]
    """Their plurals; empty for all."""

    @property
    def time(self) -> float:
        """Return its start, by which a timeline sorts it among its other entries."""
        return self.start


@value_class()
class Coverage:
    """What was recorded of one namespace, or with an empty scope, of all."""

    scope: str
    since: float
    until: float
    """OPEN while it is being recorded."""
    kinds: tuple[str, ...]
    unwatched: tuple[str, ...]
    gaps: tuple[Gap, ...]


def joined(spans: Iterable[Span]) -> list[tuple[float, float]]:
    """Merge overlapping spans, and return the start and end of each unbroken period, in order."""
    times: list[tuple[float, float]] = []
    for span in sorted(spans, key=lambda each: each.start):
        if times and span.start <= times[-1][1]:
            times[-1] = times[-1][0], max(times[-1][1], span.end)
        elif span.end > span.start:
            times.append((span.start, span.end))
    return times


def coverage_of(spans: Sequence[Span], scope: str, kinds: Collection[str]) -> list[Coverage]:
    """Say when, and for which kinds, the changes in the namespace `scope` were recorded.

    A span is a time in which one kind was watched. An empty `scope` gives an entry for each
    namespace that has spans. `kinds` are the plurals of all that could have been recorded.
    """
    scopes = [scope] if scope else sorted({span.scope for span in spans})
    return [found for each in scopes if (found := _coverage(spans, each, kinds))]


def _coverage(spans: Sequence[Span], scope: str, kinds: Collection[str]) -> Coverage | None:
    """Work out when the namespace `scope` (empty for all) was recorded; None if it never was.

    A span is a time in which one kind was watched. `kinds` are the plurals of all that could have
    been recorded. Each gap names the kinds that went unwatched, or none if all did.
    """
    by_kind: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        # A watch of all namespaces covers this one too, but only for a kind that has namespaces.
        is_in_scope = span.scope in ("", scope) and (span.is_namespaced or not scope)
        if is_in_scope and span.end > span.start:
            by_kind[span.plural].append(span)
    if not by_kind:
        return None
    periods_by_kind = {kind: joined(kind_spans) for kind, kind_spans in by_kind.items()}
    starts = [min(start for start, _ in periods) for periods in periods_by_kind.values()]
    ends = [max(end for _, end in periods) for periods in periods_by_kind.values()]
    # Watches start and stop a few seconds apart: claim only from the last start to the first stop.
    since = max(each for each in starts if each <= min(starts) + _STARTS_APART_SECONDS)
    until = min(each for each in ends if each >= max(ends) - _STARTS_APART_SECONDS)
    holes = []
    for kind, watched in periods_by_kind.items():
        # Each hole runs from the end of one watched period to the start of the next.
        bounds = [since, *(time for pair in watched for time in pair), until]
        pairs = zip(bounds[::2], bounds[1::2], strict=True)
        holes += [(start, end, kind) for start, end in pairs if start < end]
    recorded = tuple(sorted(periods_by_kind))
    gaps = [
        Gap(start, end, scope, () if len(plurals) == len(recorded) else tuple(sorted(plurals)))
        for start, end, plurals in _as_outages(holes)
    ]
    unwatched = tuple(sorted(set(kinds) - periods_by_kind.keys()))
    return Coverage(scope, since, max(since, until), recorded, unwatched, tuple(gaps))


def _as_outages(holes: list[tuple[float, float, str]]) -> list[tuple[float, float, set[str]]]:
    """Group the (start, end, kind) holes that begin and end together, as one outage leaves them.

    Return each outage's start and end, with the kinds that went unwatched. Starts may differ by
    more than ends, since a watch is dated by when it was last heard from.
    """
    outages: list[tuple[float, float, set[str]]] = []
    for start, end, kind in sorted(holes):
        for number, (outage_start, outage_end, kinds) in reversed(list(enumerate(outages))):
            # A hole ends when its watch starts again, and watches start a few seconds apart.
            ends_alike = end == outage_end or abs(end - outage_end) <= _STARTS_APART_SECONDS
            starts_alike = start - outage_start <= _SILENCE_SECONDS
            if kind not in kinds and ends_alike and starts_alike:
                outages[number] = outage_start, max(end, outage_end), kinds | {kind}
                break
        else:
            outages.append((start, end, {kind}))
    return outages
