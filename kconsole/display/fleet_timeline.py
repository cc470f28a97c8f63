"""Renders the timelines of several contexts as one, in which each entry names its own."""

from collections.abc import Mapping

from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.timeline import coverage_sentences, entry_json, entry_line, timeline_json
from kconsole.model.body import Body
from kconsole.model.timeline import Entry, Timeline


def interleaved(timelines: Mapping[str, Timeline]) -> list[tuple[str, Entry]]:
    """Return every entry with its context, the latest first."""
    every = ((name, entry) for name, timeline in timelines.items() for entry in timeline.entries)
    return sorted(every, key=lambda each: -each[1].time)


def fleet_coverage(timelines: Mapping[str, Timeline]) -> list[str]:
    return [
        f"{name}: {text}" for name, own in timelines.items() for text in coverage_sentences(own)
    ]


def fleet_lines(timelines: Mapping[str, Timeline]) -> list[Line]:
    """Render a log, the oldest first, and then what it covers of each cluster."""
    width = max(map(len, timelines), default=0)
    entries = [
        (*line((f"{name:<{width}}  ", TextStyle.ACCENT)), *entry_line(entry))
        for name, entry in reversed(interleaved(timelines))
    ]
    nothing = [line(f"No change is known on {', '.join(timelines)}.")] if timelines else []
    coverage = (line((text, TextStyle.MUTED)) for text in fleet_coverage(timelines))
    return [*(entries or nothing), (), *coverage]


def fleet_json(timelines: Mapping[str, Timeline], failures: Mapping[str, object]) -> list[Body]:
    """List what is covered and what could not be read, and then the entries, the latest first."""
    found = [
        (name, each)
        for name, own in timelines.items()
        for each in timeline_json(own)
        if each["type"] in ("coverage", "caveat")
    ]
    found += ((name, {"type": "caveat", "message": str(why)}) for name, why in failures.items())
    found += ((name, entry_json(entry)) for name, entry in interleaved(timelines))
    return [each | {"context": name} for name, each in found]
