"""Lets a run stop its writes at the last moment, however deep in a client's retries they are.

A run sets the gate around its call of a provider. A client passes it before each attempt to write.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from kconsole.model.errors import KconsoleError

Gate = Callable[[float], Awaitable[None]]
"""Waits for so many seconds, and raises WriteStoppedError as soon as no write may be sent."""

_gate: ContextVar[Gate | None] = ContextVar("gate", default=None)


class WriteStoppedError(KconsoleError):
    """An attempt to write was not sent: its run has been interrupted, or has lost its lock."""


@contextmanager
def gating_writes(gate: Gate | None) -> Iterator[None]:
    """Put a gate before the writes of the current task; with None, take it away."""
    token = _gate.set(gate)
    try:
        yield
    finally:
        _gate.reset(token)


async def pass_gate(after_seconds: float = 0) -> bool:
    """Wait `after_seconds`, raising WriteStoppedError as soon as the run may no longer write.

    The gate is a check that a run sets for its task: it waits, and raises if the run is interrupted
    or loses its lock. Outside a run there is none: return False at once, so that the caller does
    its own waiting. Otherwise return True.
    """
    if gate := _gate.get():
        with gating_writes(None):  # The gate may itself write, to renew a lock.
            await gate(after_seconds)
    return gate is not None
