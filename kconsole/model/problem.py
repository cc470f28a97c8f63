"""Defines a problem: one root cause of trouble on a target, and all that it breaks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from kconsole.model.state import Address

NOT_CHECKED = "NotChecked"
"""The reason of the warning that says what could not be read."""


class Severity(StrEnum):
    """How bad a problem is. The values appear in `problems -o json`."""

    ERROR = "error"
    WARNING = "warning"


class Affected(NamedTuple):
    """A resource that suffers from a problem."""

    address: Address
    symptom: str
    """How it suffers, in words that follow its name: "is pending"."""
    distance: int
    """How many links of the chain lie between it and the cause, from 1."""


@dataclass(frozen=True)
class Problem:
    """Something that is wrong now. Readiness, by contrast, only says when a wait may end."""

    severity: Severity
    reason: str
    """One word in Kubernetes' style, and Kubernetes' or the controller's own where there is one."""
    message: str
    subject: Address
    """The root cause, which may be a resource that does not exist."""
    affects: tuple[Affected, ...] = ()
    """The nearest to the cause first."""
    since: float = 0
    """When it began, as a Unix time; 0 if that is not known."""
    evidence: tuple[str, ...] = ()
    """What the target says, line by line, on which the verdict rests."""


@dataclass(frozen=True)
class ProblemReport:
    """The problems of one scope at one moment, errors first."""

    problems: Sequence[Problem] = ()
    checked: frozenset[tuple[str, str, str]] = frozenset()
    """The group, kind and namespace (empty for all) of each list that was looked through."""

    @property
    def found(self) -> list[Problem]:
        """Return the problems, less the warnings about what could not be read."""
        return [problem for problem in self.problems if problem.reason != NOT_CHECKED]

    def merged(self, other: "ProblemReport") -> "ProblemReport":
        """Join the reports of two targets: errors first, and what was not checked last."""
        problems = sorted(
            (*self.problems, *other.problems),
            key=lambda each: (each.reason == NOT_CHECKED, each.severity is not Severity.ERROR),
        )
        return ProblemReport(problems, self.checked | other.checked)

    def covers(self, address: Address) -> bool:
        """Tell whether a resource was among those checked, so that silence about it is news."""
        return any((address.group, address.kind, s) in self.checked for s in ("", address.scope))

    def about(self, address: Address) -> Sequence[Problem]:
        """Return the problems that a resource causes or suffers from, errors first."""
        return self._by_address.get(address, ())

    @cached_property
    def _by_address(self) -> Mapping[Address, Sequence[Problem]]:
        index: dict[Address, list[Problem]] = defaultdict(list)
        for problem in self.found:
            for address in {problem.subject, *(each.address for each in problem.affects)}:
                index[address].append(problem)
        return index
