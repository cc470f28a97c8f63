"""Defines the verdict on an object's status, and builds each sort of it."""

from dataclasses import replace
from typing import NamedTuple

from kconsole.model.health import Health, Readiness
from kconsole.providers.kubernetes.status.symptom import Symptom


class Status(NamedTuple):
    """The health says when a wait may end. The symptom says what is wrong, and since when."""

    health: Health
    symptom: Symptom | None = None

    def with_symptom(self, symptom: Symptom | None) -> "Status":
        """Return the same health with another symptom."""
        return Status(self.health, symptom)

    def with_counts(self, done: int, total: int) -> "Status":
        """Return the same status with a count, such as of ready pods among those wanted."""
        return Status(replace(self.health, done=done, total=total), self.symptom)

    def health_at(self, now: float) -> Health:
        """Return the health at a Unix time. A pod that has just crashed does not count as ready."""
        symptom, health = self.symptom, self.health
        # Until `unsteady_until` it may crash again, so it is progressing, with 0 parts ready.
        if symptom and now < symptom.unsteady_until and health.readiness is Readiness.READY:
            return Health.progressing(symptom_message(symptom), 0, health.total)
        return health


READY = Status(Health.ready())
"""For what is in force once it is written, or has run to its end."""
READY_FOR_NOW = Status(Health(Readiness.READY, may_relapse=True))
"""For what is ready now, and may not be a moment later."""


def symptom_message(symptom: Symptom) -> str:
    """Write a symptom as a health's message."""
    return f"{symptom.reason}: {symptom.sentence}"


def progressing(message: str) -> Status:
    return Status(Health.progressing(message))


def not_waited(message: str, *, pending: bool = False) -> Status:
    """Say that a wait should not hold for this. `pending` means that it is not working yet."""
    return Status(Health.not_waited(message, pending=pending))


def undetermined(message: str) -> Status:
    """Say that there is nothing to judge by, though a controller may speak within seconds."""
    return Status(Health(Readiness.NOT_WAITED, message, may_yet_change=True))


def probably_progressing(message: str) -> Status:
    """Say that work seems to be under way. A wait gives up on that if nothing changes."""
    return Status(Health(Readiness.PROGRESSING, message, may_yet_change=True))


def failed(symptom: Symptom, message: str = "") -> Status:
    """Report a failure that ends a wait. The message defaults to the symptom's."""
    return Status(Health.failed(message or symptom_message(symptom)), symptom)


def failed_for_now(symptom: Symptom, message: str = "") -> Status:
    """Report a stated failure from which the controller may yet recover."""
    return Status(replace(failed(symptom, message).health, may_yet_change=True), symptom)


AWAITS_CONTROLLER = probably_progressing("waiting for the controller")
