"""Words how the clusters of a fleet stand, so that one which is silent never looks empty."""

from collections.abc import Mapping

from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.resource import ConnectionState
from kconsole.model.text import join_truncated

_WORDS = {
    ConnectionState.STALE: "disconnected",
    ConnectionState.FORBIDDEN: "forbidden",
    ConnectionState.LOADING: "still loading",
}


def fleet_status(contexts: Mapping[str, ConnectionState]) -> Line:
    """Count the clusters that are live, for the header."""
    live = sum(state is ConnectionState.LIVE for state in contexts.values())
    if live == len(contexts):
        return line(("● live", TextStyle.GOOD))
    glyph, style = ("✖", TextStyle.BAD) if silent(contexts) else ("◐", TextStyle.BUSY)
    return line((f"{glyph} {live} of {len(contexts)} live", style))


def silent(contexts: Mapping[str, ConnectionState]) -> frozenset[str]:
    """Return the contexts whose rows cannot be trusted to be current."""
    failing = (ConnectionState.STALE, ConnectionState.FORBIDDEN)
    return frozenset(name for name, state in contexts.items() if state in failing)


def fleet_caveat(contexts: Mapping[str, ConnectionState], problem: str = "") -> Line:
    """Name the clusters that are not live, and then say why; empty if there is nothing to say."""
    groups = {word: [n for n in contexts if contexts[n] is state] for state, word in _WORDS.items()}
    named = " ".join(f"{join_truncated(names)} {word}." for word, names in groups.items() if names)
    text = f"{named} {problem}".strip()
    return line((text, TextStyle.BAD if silent(contexts) else TextStyle.BUSY)) if text else ()
