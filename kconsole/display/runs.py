"""Renders a run for people to read."""

from collections import Counter
from collections.abc import Iterable, Sequence

from kconsole.display.lines import HEALTH, Line, TextStyle, line
from kconsole.display.plans import name_of
from kconsole.model.change import Action, Change
from kconsole.model.health import Health, Readiness
from kconsole.model.result import Outcome, Result, RunEvent

PAST_TENSE = {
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
_BAR_WIDTH = 16


def event_line(
    change: Change,
    event: RunEvent | None,
    *,
    width: int = 0,
    bar: bool = True,
    with_target: bool = False,
) -> Line:
    """Render a change's latest event: a glyph, its name padded to `width`, and its status.

    No event means that the change has not started. A Result ends it, and may have comments, such as
    the server's warnings. Any other is a wait, shown as bad once a `cause` holds it up.
    """
    name = (f" {name_of(change, with_target=with_target):<{width}}  ", TextStyle.STRONG)
    if event is None:
        return line(("·", TextStyle.MUTED), name, ("waiting for its turn", TextStyle.MUTED))
    if isinstance(event, Result):
        glyph, style = _OUTCOMES[event.outcome]
        if event.ok and why_not_waited(event):
            glyph, style = HEALTH[Readiness.NOT_WAITED][0], TextStyle.BUSY  # [0] is its glyph.
        counts = _ready_count(event.health, bar=bar) if event.ok else ()
        outcome = _outcome_text(event)
        comments = " ".join(map(_as_sentence, event.comments))
        return line(
            (glyph, style),
            name,
            *counts,
            (_as_sentence(outcome) if comments else outcome, style),
            (f" {comments}" if comments else "", TextStyle.BUSY),
        )
    health = event.health
    style = TextStyle.BAD if health.cause else TextStyle.MUTED
    return line(
        HEALTH[health.readiness], name, *_ready_count(health, bar=bar), (health.message, style)
    )


def result_lines(
    result: Result, *, width: int = 0, bar: bool = True, with_target: bool = False
) -> list[Line]:
    """Render a result, and under it a failed hook's log."""
    log = (line((f"    {text}", TextStyle.MUTED)) for text in result.log)
    return [event_line(result.change, result, width=width, bar=bar, with_target=with_target), *log]


def name_width(changes: Iterable[Change], *, with_target: bool) -> int:
    """Return the width that the longest of some changes' names takes."""
    return max((len(name_of(each, with_target=with_target)) for each in changes), default=0)


def is_idle(result: Result) -> bool:
    """Tell whether a change was skipped, though it had neither an error nor anything to write."""
    return result.outcome is Outcome.SKIPPED and not (result.change.writes or result.change.error)


def summary(results: Sequence[Result]) -> str:
    """Count results by outcome, as in "2 created, 1 timed out"."""
    words = Counter(
        _past_tense(r.change) if r.ok else r.outcome.replace("timeout", "timed out")
        for r in results
    )
    counts = ", ".join(f"{number} {word}" for word, number in words.items()) or "nothing to do"
    not_waited = sum(1 for result in results if result.ok and why_not_waited(result))
    return f"{counts} ({not_waited} not waited for)" if not_waited else counts


def _past_tense(change: Change) -> str:
    """Say what was done to a resource, as in "created", "evicted" or "cleaned up".

    A change that is deliberately not written has its own word, such as "kept". A clean-up is the
    delete of a hook, such as a Helm hook's Job, after it has run.
    """
    if change.state.task.no_write_reason:
        return change.state.task.no_write_reason.verdict
    if change.state.task.is_clean_up:
        return "cleaned up"
    return "evicted" if change.is_eviction else PAST_TENSE[change.action]


def _ready_count(health: Health | None, *, bar: bool) -> tuple[tuple[str, TextStyle], ...]:
    """Render "2/3 ready" or "new 1/3 · old 2 serving", after a bar if wanted; or nothing."""
    if health is None or not health.total:
        return ()
    counts = (f"{health.done}/{health.total} ready  ", TextStyle.PLAIN)
    if health.old_serving is not None:
        text = f"new {health.done}/{health.total} · old {health.old_serving} serving  "
        counts = (text, TextStyle.PLAIN)
    full = _BAR_WIDTH * min(health.done, health.total) // health.total
    drawn = (("━" * full, TextStyle.GOOD), ("─" * (_BAR_WIDTH - full) + " ", TextStyle.MUTED))
    return (*drawn, counts) if bar else (counts,)


def _as_sentence(text: str) -> str:
    """End a text with a full stop, unless it ends as a sentence already."""
    return text if text.endswith((".", "?", "!")) else f"{text}."


def _outcome_text(result: Result) -> str:
    """Say how a change ended, and why if it failed or was not waited for."""
    done = _past_tense(result.change)
    # A change with a `no_write_reason`, such as "kept", never looked at its resource.
    if (
        result.change.before is None
        and result.change.action is Action.NONE
        and not result.change.state.task.no_write_reason
    ):
        done = "already absent"
    if not result.ok:
        # Point out that a failed change was written, unless it was cancelled or has comments. Those
        # are shown after this text, and may say what became of the write, as in "Not undone".
        say_written = (
            result.written and result.outcome is not Outcome.CANCELLED and not result.comments
        )
        outcome = result.outcome.replace("timeout", "timed out")
        return f"{'written, but ' if say_written else ''}{outcome}: {result.reason}"
    why = why_not_waited(result)
    return f"{done}; {why}" if why else done


def why_not_waited(result: Result) -> str:
    """Say why a change ended without being seen ready; empty if it was, or if the user chose so.

    A wait that the user turned off has no message, unlike one that kconsole found pointless.
    """
    health = result.health
    if health and health.readiness is Readiness.NOT_WAITED and health.message:
        return f"not waited for: {result.change.redact(health.message)}"
    return ""
