"""Words how well clusters are connected, so that one which does not answer never looks empty."""

from collections.abc import Iterable, Mapping

from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.resource import ConnectionState
from kconsole.model.text import join_truncated

CONNECTION_LABELS = {
    ConnectionState.LOADING: line(("◐ loading", TextStyle.BUSY)),
    ConnectionState.LIVE: line(("● live", TextStyle.GOOD)),
    ConnectionState.STALE: line(("✖ disconnected", TextStyle.BAD)),
    ConnectionState.FORBIDDEN: line(("✖ forbidden", TextStyle.BAD)),
}
"""What the header shows at its right end."""
_WORDS = {
    ConnectionState.STALE: "disconnected",
    ConnectionState.FORBIDDEN: "forbidden",
    ConnectionState.LOADING: "still loading",
}


def fleet_status(contexts: Mapping[str, ConnectionState]) -> Line:
    """Count the clusters that are live, for the header."""
    live = sum(state is ConnectionState.LIVE for state in contexts.values())
    if live == len(contexts):
        return CONNECTION_LABELS[ConnectionState.LIVE]
    glyph, style = ("✖", TextStyle.BAD) if failing_contexts(contexts) else ("◐", TextStyle.BUSY)
    return line((f"{glyph} {live} of {len(contexts)} live", style))


def failing_contexts(contexts: Mapping[str, ConnectionState]) -> frozenset[str]:
    """Return the contexts whose rows cannot be trusted to be current."""
    failing = (ConnectionState.STALE, ConnectionState.FORBIDDEN)
    return frozenset(name for name, state in contexts.items() if state in failing)


def fleet_caveat(contexts: Mapping[str, ConnectionState], problem: str = "") -> Line:
    """Name the clusters that are not live, then add `problem`; empty if there is nothing to say."""
    groups = {word: [n for n in contexts if contexts[n] is state] for state, word in _WORDS.items()}
    named = " ".join(f"{join_truncated(names)} {word}." for word, names in groups.items() if names)
    text = f"{named} {problem}".strip()
    return (
        line((text, TextStyle.BAD if failing_contexts(contexts) else TextStyle.BUSY))
        if text
        else ()
    )


class FleetConnections:
    """How the latest read of each kubeconfig context went, for a page that polls them."""

    def __init__(self, contexts: Iterable[str]) -> None:
        self.states = dict.fromkeys(contexts, ConnectionState.LOADING)
        self.errors: dict[str, str] = {}
        """Why the latest read failed, by context."""

    def mark_live(self, context: str) -> None:
        """Note that a context has answered, and forget its earlier error."""
        self.states[context] = ConnectionState.LIVE
        self.errors.pop(context, None)

    def mark_stale(self, context: str, error: Exception) -> None:
        self.states[context], self.errors[context] = ConnectionState.STALE, str(error)

    def caveat(self) -> Line:
        """Name the contexts that are not live, with their errors; empty if all are live."""
        errors = " ".join(f"{context}: {error}" for context, error in self.errors.items())
        return fleet_caveat(self.states, errors)
