"""Shares out the time that a run spends waiting for controllers that may never speak."""

EACH_SECONDS = 5
"""How long one resource waits for its controller's first word."""
TOTAL_SECONDS = 10
"""How long a whole run waits in vain, however its waits are chained."""


class SilenceBudget:
    """Counts the time that a run has lost to silence. Waits that overlap count once."""

    def __init__(self) -> None:
        self._seconds_lost = 0.0
        self._counted_until = 0.0
        """When the last wait was given up. Time before that is not counted again."""

    def give_up(self, began: float, now: float) -> bool:
        """Tell whether to stop waiting for a controller that has been silent since `began`.

        That is after EACH_SECONDS, or once the run has lost TOTAL_SECONDS. The time is then added
        to what the run has lost, less any before `_counted_until`, so that overlaps count once.
        """
        lost = self._seconds_lost + now - max(began, self._counted_until)
        if now - began < EACH_SECONDS and lost < TOTAL_SECONDS:
            return False
        self._seconds_lost, self._counted_until = lost, now
        return True
