"""Works out what a recording covers, from the spans of time in which each kind was watched."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
        return self.start


@dataclass(frozen=True)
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
    """Return the start and end of each unbroken time that some spans make up, in order."""
    times: list[tuple[float, float]] = []
    for span in sorted(spans, key=lambda each: each.start):
        if times and span.start <= times[-1][1]:
            times[-1] = times[-1][0], max(times[-1][1], span.end)
        elif span.end > span.start:
            times.append((span.start, span.end))
    return times


def coverage_of(spans: Sequence[Span], scope: str, kinds: Collection[str]) -> list[Coverage]:
    """Say what is covered of a scope; for all namespaces, also of each that has its own spans."""
    scopes = [scope] if scope else sorted({span.scope for span in spans})
    return [found for each in scopes if (found := _coverage(spans, each, kinds))]


def _coverage(spans: Sequence[Span], scope: str, kinds: Collection[str]) -> Coverage | None:
    by_kind: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        is_in_scope = span.scope in ("", scope) and (span.is_namespaced or not scope)
        if is_in_scope and span.end > span.start:
            by_kind[span.plural].append(span)
    if not by_kind:
        return None
    times = {kind: joined(own) for kind, own in by_kind.items()}
    starts, ends = [each[0][0] for each in times.values()], [each[-1][1] for each in times.values()]
    # Of the kinds that began or ended together, the least is claimed.
    since = max(each for each in starts if each <= min(starts) + _STARTS_APART_SECONDS)
    until = min(each for each in ends if each >= max(ends) - _STARTS_APART_SECONDS)
    holes = []
    for kind, watched in times.items():
        edges = [since, *(time for pair in watched for time in pair), until]
        pairs = zip(edges[::2], edges[1::2], strict=True)
        holes += [(start, end, kind) for start, end in pairs if start < end]
    gaps = [
        Gap(start, end, scope, () if len(own) == len(times) else tuple(sorted(own)))
        for start, end, own in _alike(holes)
    ]
    unwatched = tuple(sorted(set(kinds) - times.keys()))
    return Coverage(scope, since, max(since, until), tuple(sorted(times)), unwatched, tuple(gaps))


def _alike(holes: list[tuple[float, float, str]]) -> list[tuple[float, float, set[str]]]:
    """Join the holes in several kinds that one outage has left, and name the kinds of each."""
    found: list[tuple[float, float, set[str]]] = []
    for start, end, kind in sorted(holes):
        for number, (first, last, kinds) in reversed(list(enumerate(found))):
            ends_alike = end == last or abs(end - last) <= _STARTS_APART_SECONDS
            if kind not in kinds and ends_alike and start - first <= _SILENCE_SECONDS:
                found[number] = first, max(end, last), kinds | {kind}
                break
        else:
            found.append((start, end, {kind}))
    return found
