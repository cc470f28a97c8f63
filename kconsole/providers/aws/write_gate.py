"""Checks that the run may still write, before each attempt at an AWS write, retries included."""

from typing import Any

from kconsole.model.errors import WriteUnconfirmedError
from kconsole.model.write_gate import WriteStoppedError, pass_gate

_READ_PREFIXES = ("Describe", "Get", "List")
_WAS_SENT = "kconsole_was_sent"
"""Our key in the context that botocore keeps for each call."""


def gate_writes(client: Any) -> None:
    """Hook a botocore client, so that it sends no write once the run has been stopped."""
    client.meta.events.register("request-created", _raise_if_run_stopped)


async def _raise_if_run_stopped(request: Any, operation_name: str, **_: Any) -> None:
    """Stop a write if its run has been stopped. If it is a retry, its outcome is unknown."""
    if operation_name.startswith(_READ_PREFIXES):
        return
    try:
        await pass_gate()
    except WriteStoppedError as error:
        if request.context.get(_WAS_SENT):
            raise WriteUnconfirmedError(
                f"it may or may not have been written, and {error}; plan again to see."
            ) from None
        raise
    request.context[_WAS_SENT] = True
