"""Renders the timelines of several contexts as one, in which each entry names its own."""

from collections.abc import Mapping

from kconsole.display.lines import EMPTY_LINE, Line, TextStyle, line
from kconsole.display.timeline import coverage_sentences, entry_json, entry_line, timeline_json
from kconsole.model.body import Body
from kconsole.model.timeline import Entry, Timeline


def interleaved(timelines: Mapping[str, Timeline]) -> list[tuple[str, Entry]]:
    """Return every entry with its context, the latest first."""
    every = ((name, entry) for name, timeline in timelines.items() for entry in timeline.entries)
    return sorted(every, key=lambda each: -each[1].time)


def fleet_coverage(timelines: Mapping[str, Timeline]) -> list[str]:
    """Say for each context since when, and for which kinds, changes were recorded."""
    return [
        f"{name}: {text}"
        for name, timeline in timelines.items()
        for text in coverage_sentences(timeline)
    ]


def fleet_lines(timelines: Mapping[str, Timeline]) -> list[Line]:
    """Render several clusters' changes as one log, the oldest first, then what was recorded."""
    width = max(map(len, timelines), default=0)
    entries = [
        (*line((f"{name:<{width}}  ", TextStyle.ACCENT)), *entry_line(entry))
        for name, entry in reversed(interleaved(timelines))
    ]
    nothing = [line(f"No change is known on {', '.join(timelines)}.")] if timelines else []
    coverage = (line((text, TextStyle.MUTED)) for text in fleet_coverage(timelines))
    return [*(entries or nothing), EMPTY_LINE, *coverage]


def fleet_json(timelines: Mapping[str, Timeline], failures: Mapping[str, object]) -> list[Body]:
    """List what each cluster recorded or failed to tell, then all entries, the latest first."""
    items = [
        (name, item)
        for name, timeline in timelines.items()
        for item in timeline_json(timeline)
        if item["type"] in ("coverage", "caveat")
    ]
    items += ((name, {"type": "caveat", "message": str(why)}) for name, why in failures.items())
    items += ((name, entry_json(entry)) for name, entry in interleaved(timelines))
    return [item | {"context": name} for name, item in items]
