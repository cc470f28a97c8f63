"""A run for people to read."""

from collections import Counter
from collections.abc import Iterable

from kconsole.display.lines import HEALTH, Line, TextStyle, line
from kconsole.model.change import Action, Change
from kconsole.model.health import Health, Phase
from kconsole.model.result import Outcome, Result, RunEvent

PAST = {
    Action.CREATE: "created",
    Action.UPDATE: "updated",
    Action.REPLACE: "replaced",
    Action.DELETE: "deleted",
    Action.NONE: "unchanged",
}
_OUTCOMES = {
    Outcome.OK: ("✔", TextStyle.GOOD),
    Outcome.FAILED: ("✖", TextStyle.BAD),
    Outcome.TIMEOUT: ("✖", TextStyle.BAD),
    Outcome.SKIPPED: ("·", TextStyle.MUTED),
    Outcome.CANCELLED: ("■", TextStyle.BUSY),
}
_BAR = 16


def event_line(change: Change, event: RunEvent | None, *, width: int = 0, bar: bool = True) -> Line:
    """One state's line in a run: a glyph, its name in a column of some width, and how it stands."""
    name = (f" {change.state!s:<{width}}  ", TextStyle.STRONG)
    if event is None:
        return line(("·", TextStyle.MUTED), name, ("waiting for its turn", TextStyle.MUTED))
    if isinstance(event, Result):
        glyph, tone = _OUTCOMES[event.outcome]
        counts = _counts(event.health, bar) if event.ok else ()
        told = " ".join(event.comments)
        return line(
            (glyph, tone),
            name,
            *counts,
            (_ending(event), tone),
            (f" {told}" if told else "", TextStyle.BUSY),
        )
    health = event.health
    tone = TextStyle.BAD if health.cause else TextStyle.MUTED
    return line(HEALTH[health.phase], name, *_counts(health, bar), (health.message, tone))


def summary(results: Iterable[Result]) -> str:
    words = Counter(
        PAST[r.change.action] if r.ok else r.outcome.replace("timeout", "timed out")
        for r in results
    )
    return ", ".join(f"{number} {word}" for word, number in words.items()) or "nothing to do"


def _counts(health: Health | None, bar: bool) -> tuple[tuple[str, TextStyle], ...]:
    if health is None or not health.total:
        return ()
    counts = (f"{health.done}/{health.total} ready  ", TextStyle.PLAIN)
    full = _BAR * min(health.done, health.total) // health.total
    drawn = (("━" * full, TextStyle.GOOD), ("─" * (_BAR - full) + " ", TextStyle.MUTED))
    return (*drawn, counts) if bar else (counts,)


def _ending(result: Result) -> str:
    done = PAST[result.change.action]
    if result.change.before is None and result.change.action is Action.NONE:
        done = "already absent"
    if not result.ok:
        landed = result.written and result.outcome is not Outcome.CANCELLED and not result.comments
        outcome = result.outcome.replace("timeout", "timed out")
        return f"{'written, but ' if landed else ''}{outcome}: {result.reason}"
    if result.health and result.health.phase is Phase.NOT_WAITED and result.health.message:
        return f"{done}; not waited for: {result.health.message}"
    return done
