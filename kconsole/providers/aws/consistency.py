"""Waits out AWS's eventual consistency: one service may not yet see what another has done."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable

from kconsole.model.body import Body
from kconsole.providers.aws.account import THROTTLING_CODES, AwsError

LAG_SECONDS = 120
"""How long a write may be rejected because of a change that has not yet spread."""
READ_LAG_SECONDS = 30
"""How long a resource that has just been made may not be found."""

_NOT_YET_VISIBLE = (
    r"does not exist|not (be )?found|assumed|invalid principal|role params"
    r"|managed policies|policy must include|trust policy"
)
_TRANSIENT_ERRORS = {
    "InvalidParameterException": (_NOT_YET_VISIBLE, LAG_SECONDS),
    "InvalidRequestException": (_NOT_YET_VISIBLE, LAG_SECONDS),
    "MalformedPolicyDocument": ("invalid principal", LAG_SECONDS),
    # One of AWS's own policies is never new, so that is a mistake.
    "NoSuchEntity": (r"^(?!.*:aws:policy/)", LAG_SECONDS),
    **dict.fromkeys(THROTTLING_CODES, ("", LAG_SECONDS)),
    "InvalidLaunchTemplateId.NotFound": ("", LAG_SECONDS),
    "ResourceNotFoundException": ("", LAG_SECONDS),
    "NotFoundException": ("", LAG_SECONDS),
    "InvalidSubnetID.NotFound": ("", LAG_SECONDS),
    "DeleteConflict": ("", LAG_SECONDS),
    "ConcurrentModification": ("", LAG_SECONDS),
    # EKS frees its network interfaces some minutes after a cluster or node group is gone.
    "DependencyViolation": ("", math.inf),
    # A cluster makes or deletes one Fargate profile at a time.
    "ResourceInUseException": (
        r"status (creat|delet)ing|^(?!.*\bhas (nodegroups|fargate))",
        math.inf,
    ),
}
"""For each error code that may pass by itself, the messages that do, and within how long."""


def retry_seconds(error: AwsError) -> float:
    """Return for how many seconds a rejected write is worth sending again; 0 if it is final."""
    message_pattern, seconds = _TRANSIENT_ERRORS.get(error.code, ("", 0))
    return seconds if re.search(message_pattern, str(error), re.IGNORECASE) else 0


async def until_accepted(write: Callable[[], Awaitable[Body]]) -> Body:
    """Repeat a write while AWS rejects it for a transient reason, for LAG_SECONDS at most."""
    began = time.monotonic()
    while True:
        try:
            return await write()
        except AwsError as error:
            if not await _sleep_unless_timed_out(began, min(retry_seconds(error), LAG_SECONDS)):
                raise


async def until_found(read: Callable[[], Awaitable[Body | None]], made_at: float) -> Body | None:
    """Repeat a read that finds nothing, until READ_LAG_SECONDS after the resource was created.

    `made_at` is the time of that create, by `time.monotonic`.
    """
    while (found := await read()) is None and await _sleep_unless_timed_out(
        made_at, READ_LAG_SECONDS
    ):
        pass
    return found


async def _sleep_unless_timed_out(began: float, limit: float) -> bool:
    """Sleep before a retry, and return True; return False once `limit` seconds have passed."""
    if (waited := time.monotonic() - began) >= limit:
        return False
    await asyncio.sleep(min(0.2 + waited / 4, 10))  # Back off as the wait grows.
    return True
