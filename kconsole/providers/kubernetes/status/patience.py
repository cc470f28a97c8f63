"""Decides how long a wait bears with a failure that may pass, or with a guess."""

from dataclasses import replace

from kconsole.model.health import Health, Readiness
from kconsole.model.ready_when import ANNOTATION

RECOVERY_SECONDS = 60
"""How long a stated failure must last. Operators often report one while a dependency starts."""
GUESS_SECONDS = 120
"""How long a guess that work is under way holds a wait, while the status does not change."""


class Patience:
    """Follows one object's health through a wait, and makes a provisional one final in time.

    A health is provisional while `may_yet_change` is set: a failure that may pass, or a guess.
    """

    def __init__(self) -> None:
        self._failing_since: float | None = None
        self._status_unchanged_since = 0.0
        self._last_status: object = object()  # Unequal to any status, so the first is a change.

    def settle(self, health: Health, status: object, now: float) -> Health:
        """Return a health, made final if it has lasted long enough by `now`.

        A failure becomes final after RECOVERY_SECONDS. A guess that work is under way ends the wait
        with a warning once the object's `status` field has not changed for GUESS_SECONDS. `pending`
        then says that the object is not in service yet.
        """
        if (timeless_status := _without_times(status)) != self._last_status:
            self._last_status, self._status_unchanged_since = timeless_status, now
        if health.readiness is not Readiness.FAILED:
            self._failing_since = None
        elif self._failing_since is None:
            self._failing_since = now
        elif now - self._failing_since >= RECOVERY_SECONDS:
            return replace(health, may_yet_change=False)
        is_guess = health.may_yet_change and health.readiness is Readiness.PROGRESSING
        if is_guess and now - self._status_unchanged_since >= GUESS_SECONDS:
            return Health.not_waited(
                f"warning: it may not be ready ({health.message}), but nothing has changed for "
                f"{GUESS_SECONDS:g} s. Say when it is ready with the annotation {ANNOTATION}, or "
                "for its kind under [ready-when] in the settings.",
                pending=True,
            )
        return health


def _without_times(node: object) -> object:
    """Drop the fields of a status that a mere heartbeat changes, such as lastProbeTime."""
    if isinstance(node, list):
        return [_without_times(item) for item in node]
    if isinstance(node, dict):
        return {
            key: _without_times(value)
            for key, value in node.items()
            if not key.endswith(("Time", "Timestamp", "At", "lastUpdated", "lastChecked"))
        }
    return node
