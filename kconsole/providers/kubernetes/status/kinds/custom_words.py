"""Reads the words that operators use for condition types, reasons and phases."""

import re
from enum import Enum, auto
from functools import lru_cache


class Meaning(Enum):
    """What a phase, or a true condition of some type, says about its object."""

    READY = auto()
    FINISHED = auto()
    """It ran to its end, with success."""
    BUSY = auto()
    FAILED = auto()
    PAUSED = auto()
    UNKNOWN = auto()


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NEGATIONS = _set_of("no not non never without")
_FAILED = _set_of("""
    aborted backoff bad broken canceled cancelled cannot conflict conflicted conflicts crash crashed
    critical degraded denied disconnected err error errored errors exceeded exception expired fail
    failed failing fails failure failures fatal faulted forbidden incompatible infeasible invalid
    lost misconfigured offline red refused rejected revoked stalled stuck terminal timedout timeout
    unable unauthorized unhealthy unreachable unrecoverable unschedulable unsuccessful unsupported
""")
_BUSY = _set_of("""
    applying awaiting binding bootstrapping building cloning configuring connecting creating
    deleting deploying draining importing inactive incomplete init initialising initializing
    inprogress installing issuing launching loading migrating modifying new notready outdated
    outofsync partial partially pending preparing processing progress progressing promoting
    provisioning queued rebalancing rebooting reconciling recovering replacing requested resizing
    restarting restoring resuming retrying rolling scaling scheduling setting starting stopping
    submitted syncing terminating unavailable unready updating upgrading validating verifying wait
    waiting warn yellow
""")
_PAUSED = _set_of("approval disabled halted hibernated hibernating paused stopped suspended")
_FINISHED = _set_of("complete completed done finished succeeded success successful successfully")
_READY = _set_of("""
    accepted active admitted applied attached available bound configured connected created current
    deployed enabled enforced established green healthy installed issued live normal ok online
    operational programmed provisioned published reachable ready reconciled registered resolved
    running serving stable sync synced synchronized up updated valid validated verified
""")
_WORDS_THAT_UNDO_READY = _set_of(
    "awaiting cannot error failed partially pending unable wait waiting"
)
"""Words that undo a good last word, as in WaitingForReady."""
_REASONS_OF_FAILURE = re.compile(r"NotFound|NotAllowed|NotPermitted|NoMatching|TooMany|TimedOut")


@lru_cache(maxsize=4096)
def words_in(text: str) -> tuple[str, ...]:
    """Split CamelCase, SNAKE_CASE or a phrase into words in lower case."""
    return tuple(word.lower() for word in _WORD.findall(text))


@lru_cache(maxsize=4096)
def meaning_of(text: str) -> Meaning:
    """Classify a phase or a condition's type by its words, as failed, busy, ready and so on."""
    in_order = words_in(text)
    words = set(in_order)
    if words & _NEGATIONS or {"out", "of"} <= words:
        # NotReady is bad news, and NoErrors is not enough to be good news.
        return Meaning.BUSY if words & (_READY | _FINISHED) else Meaning.UNKNOWN
    # A last word that says ready or finished decides alone: in ScalingActive or
    # FailureDomainsReady, the words before it only name the subject.
    # That is not so in WaitingForReady, nor in ScalingUp or FailingSync.
    if words and not words & _WORDS_THAT_UNDO_READY and in_order[-1] not in ("up", "sync"):
        good_last_word = {in_order[-1]} & (_READY | _FINISHED)
        words = good_last_word or words
    for meaning, vocabulary in (  # The gravest meaning comes first, and wins.
        (Meaning.FAILED, _FAILED),
        (Meaning.PAUSED, _PAUSED),
        (Meaning.BUSY, _BUSY),
        (Meaning.FINISHED, _FINISHED),
        (Meaning.READY, _READY),
    ):
        if words & vocabulary:
            return meaning
    return Meaning.UNKNOWN


def states_failure(reason: str) -> bool:
    """Tell whether a condition's reason names a failure, and not just work that is under way."""
    return meaning_of(reason) is Meaning.FAILED or bool(_REASONS_OF_FAILURE.search(reason))
