"""Defines an incident, as it is handed over: what is wrong, and all that led to that."""

from collections.abc import Sequence
from typing import NamedTuple

from kconsole.model.problem import ProblemReport
from kconsole.model.timeline import Timeline
from kconsole.model.value_class import value_class


class OwnRun(NamedTuple):
    """One of kconsole's runs on this machine."""

    time: float
    title: str
    outcome: str


@value_class()
class Incident:
    report: ProblemReport
    timeline: Timeline
    """All that is known, also from before `since`: a problem may have begun long ago."""
    since: float
    """Where its account starts."""
    began: float
    """When the first problem after that began; 0 if that is not known."""
    runs: Sequence[OwnRun] = ()
