"""Tells when a resource has stopped coming nearer to ready, and may wait for a later hook."""

from kconsole.model.health import Health

STALL_SECONDS = 15
"""A pod that waits for a hook looks like one that starts slowly, so only time tells them apart."""


class StallTimer:
    """Follows one resource's health through a wait."""

    def __init__(self, timeout: float) -> None:
        # A hook must have time to help before the wait ends.
        self._seconds = min(STALL_SECONDS, timeout / 2)
        self._most_ready = -1
        self._last_progress_at = 0.0

    def is_stalled(self, health: Health, now: float) -> bool:
        """Take the latest health, and tell whether its ready count, `done`, has long not grown.

        A resource whose image cannot be pulled never counts: no hook can help it.
        """
        if health.done > self._most_ready or health.lacks_image:
            self._most_ready, self._last_progress_at = health.done, now
        return not health.lacks_image and now - self._last_progress_at >= self._seconds
