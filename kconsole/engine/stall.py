"""Tells when a resource has stopped coming nearer to ready, and may wait for a later hook."""

from kconsole.model.health import Health

STALL_SECONDS = 15
"""A pod that waits for a hook looks like one that starts slowly, so only time tells them apart."""


class StallTimer:
    """Follows one resource's health through a wait."""

    def __init__(self, timeout: float) -> None:
        # A stall starts later hooks early, and they need time to help before the wait's timeout.
        self._stall_seconds = min(STALL_SECONDS, timeout / 2)
        self._most_ready = -1  # So that the first health counts as progress, and starts the clock.
        self._last_progress_at = 0.0

    def is_stalled(self, health: Health, now: float) -> bool:
        """Take the latest health, and tell whether its ready count, `done`, has long not grown.

        A stalled resource may be waiting for a later hook, such as a migration, which then starts
        early. No hook helps one whose image cannot be pulled, so that never counts as stalled.
        """
        if health.done > self._most_ready or health.lacks_image:
            self._most_ready, self._last_progress_at = health.done, now
        return not health.lacks_image and now - self._last_progress_at >= self._stall_seconds
