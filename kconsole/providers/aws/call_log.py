"""Logs each attempt at an AWS call: its operation, status and time, and nothing that it holds."""

import logging
import time
from typing import Any

from kconsole.model.body import Body, dig

_log = logging.getLogger(__name__)
_STARTED = "kconsole_started"
"""Our key in the context that botocore keeps for each call."""


def log_calls(client: Any) -> None:
    """Subscribe to a botocore client's events, which also show its paging and its retries."""
    client.meta.events.register("request-created", _start_clock)
    # Despite its name, this event follows every attempt.
    client.meta.events.register("needs-retry", _log_attempt)


def _start_clock(request: Any, **_: Any) -> None:
    """Note when an attempt at a call begins, so that its duration can be logged."""
    request.context[_STARTED] = time.monotonic()


def _log_attempt(
    operation: Any,
    attempts: int,
    request_dict: Body,
    response: tuple[Any, Body] | None,
    caught_exception: Exception | None,
    **_: Any,
) -> None:
    """Log the HTTP status with AWS's error code or, where no response came, the error's class."""
    if response is None:
        status = type(caught_exception).__name__
    else:
        http, parsed = response
        status = f"{http.status_code} {dig(parsed, 'Error', 'Code', default='')}".rstrip()
    _log.debug(
        "%s.%s %s in %.0f ms%s",
        operation.service_model.service_name,
        operation.name,
        status,
        (time.monotonic() - request_dict["context"][_STARTED]) * 1000,
        f" (retry {attempts - 1})" if attempts > 1 else "",
    )
