"""Defines a problem: one root cause of trouble on a target, and all that it breaks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from kconsole.model.masking import redact
from kconsole.model.state import Address
from kconsole.model.timeline import RecentChange
from kconsole.model.value_class import value_class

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
    is_origin: bool = False
    """Whether its symptom is the very one that the problem's message says."""
    exists: bool = True


class OwnSymptom(NamedTuple):
    """A fault that one resource shows by itself, which a list can mark without any scan."""

    severity: Severity
    text: str
    shows_from: float = 0
    """The Unix time before which it is still normal."""
    shows_until: float = math.inf
    then: "OwnSymptom | None" = None
    """What takes its place after `shows_until`."""

    def at(self, now: float) -> "OwnSymptom | None":
        """Return the symptom at a Unix time: None before this shows, and its successor after."""
        if now >= self.shows_until:
            return self.then and self.then.at(now)
        return self if self.shows_from <= now else None

    def redacted(self, secrets: set[str]) -> "OwnSymptom":
        """Return the symptom, and those that follow it, with these secrets cut out."""
        then = self.then and self.then.redacted(secrets)
        return self._replace(text=redact(self.text, secrets), then=then)


@value_class()
class Fix:
    """A known remedy. A provider's subclass holds what it needs to turn that into states."""

    description: str
    """What it does, as an order: "delete pod pg-0"."""
    target: str = field(default="", kw_only=True, compare=False)
    """That of its problem, which is the only one on which it can be planned."""


@value_class()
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
    is_down: bool = False
    """Whether something that should be running is not, right now."""
    log: str = ""
    """The line of a log that says why, masked; empty if none was read, or none does."""
    subject_exists: bool = True
    named_by: Address | None = None
    """For a broken reference, the resource in which a person wrote it."""
    suggestion: str = ""
    """What a broken reference may have meant, as a question; empty if nothing is near."""
    fix: Fix | None = None
    change: RecentChange | None = None
    """The change that came just before it, which need not be its cause."""
    fields: tuple[str, ...] = ()
    """The names of the fields in which its fault is likely to lie, such as `image`."""
    may_hide_errors: bool = False
    """For what was not checked, whether an error could lie there, so that no gate may pass."""
    context: str = ""
    """The context that it is on, where several are checked side by side; else empty."""
    stated_namespaces: tuple[str, ...] | None = None
    """Its `namespaces`, if its addresses do not tell them: in AWS, a scope is no namespace."""

    @property
    def cause(self) -> str:
        """Return the message, less the subject's name where it starts with that."""
        return self.message.removeprefix(f"{self.subject.kind} {self.subject.scoped_name} ")

    @property
    def resources(self) -> list[Address]:
        """Return the resources that exist and cause it or suffer from it."""
        subject = [self.subject] if self.subject_exists else []
        return [*subject, *(each.address for each in self.affects if each.exists)]

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Return the namespaces that it touches. An empty name means that it may touch any."""
        if self.stated_namespaces is not None:
            return self.stated_namespaces
        own = self.subject.name if self.subject.kind == "Namespace" else self.subject.scope
        affected = (each.address.scope for each in self.affects if each.exists)
        return tuple(filter(None, dict.fromkeys((*affected, own))))


def not_checked(target: str, what: str) -> Problem:
    """Make the warning that something could not be read, and so may hide problems."""
    no_subject = Address(target, group="", kind="", scope="", name="")
    message = f"Not checked: {what}"
    return Problem(
        Severity.WARNING,
        NOT_CHECKED,
        message,
        no_subject,
        subject_exists=False,
        may_hide_errors=True,
    )


def find_again(earlier: Problem, problems: Iterable[Problem]) -> Problem | None:
    """Find a problem in a later report, where its wording may differ; None if it is gone."""
    return max(
        (p for p in problems if (p.subject, p.context) == (earlier.subject, earlier.context)),
        key=lambda each: (each.message == earlier.message, each.reason == earlier.reason),
        default=None,
    )


@value_class()
class ProblemReport:
    """The problems of one scope at one moment, errors first."""

    problems: Sequence[Problem] = ()
    checked: frozenset[tuple[str, str, str]] = frozenset()
    """The group, kind and namespace (empty for all) of each list that was looked through."""
    checked_on: Mapping[str, frozenset[tuple[str, str, str]]] = field(default_factory=dict)
    """The same by context, where several are checked: one's lists say nothing of another's."""

    def on(self, context: str) -> "ProblemReport":
        """Label the problems, and the lists that were `checked`, with a context's name, if any."""
        if not context:
            return self
        problems = [replace(problem, context=context) for problem in self.problems]
        return ProblemReport(problems, self.checked, checked_on={context: self.checked})

    @classmethod
    def joined(cls, reports: Iterable["ProblemReport"]) -> "ProblemReport":
        """Join the reports of several targets: errors, warnings, then what was not checked.

        `checked` has the (group, kind, namespace) of each list that was read; `checked_on`, by
        context.
        """
        parts = list(reports)
        problems = sorted(
            (problem for part in parts for problem in part.problems),
            key=lambda each: (each.reason == NOT_CHECKED, each.severity is not Severity.ERROR),
        )
        checked_on: dict[str, frozenset[tuple[str, str, str]]] = {}
        for name, checked in (each for part in parts for each in part.checked_on.items()):
            checked_on[name] = checked.union(checked_on.get(name, ()))
        return cls(problems, frozenset().union(*(part.checked for part in parts)), checked_on)

    def of(self, context: str) -> "ProblemReport":
        """Return one context's part of a report on several; with no context, all of it."""
        if not context:
            return self
        problems = [problem for problem in self.problems if problem.context == context]
        return ProblemReport(problems, self.checked_on.get(context, frozenset()))

    def within(self, *scopes: str) -> "ProblemReport":
        """Narrow the problems, and the record of what was checked, to some namespaces.

        An empty name means all namespaces. Warnings about what could not be read always stay.
        """
        if not all(scopes):
            return self
        problems = [
            problem
            for problem in self.problems
            if problem.reason == NOT_CHECKED or not {"", *scopes}.isdisjoint(problem.namespaces)
        ]

        def narrowed(checked: Iterable[tuple[str, str, str]]) -> frozenset[tuple[str, str, str]]:
            """Keep the checked (group, kind, namespace) lists that cover these namespaces."""
            return frozenset(
                (group, kind, scope)
                for group, kind, listed_in in checked
                for scope in scopes
                if listed_in in ("", scope)
            )

        checked_on = {name: narrowed(own) for name, own in self.checked_on.items()}
        return ProblemReport(problems, narrowed(self.checked), checked_on)

    @property
    def is_whole(self) -> bool:
        """Tell whether everything that was to be checked could be read."""
        return all(problem.reason != NOT_CHECKED for problem in self.problems)

    @property
    def is_conclusive(self) -> bool:
        """Tell whether enough was read that finding no error means that there is none."""
        return not any(problem.may_hide_errors for problem in self.problems)

    @property
    def found(self) -> list[Problem]:
        """Return the problems, less the warnings about what could not be read."""
        return [problem for problem in self.problems if problem.reason != NOT_CHECKED]

    def covers(self, address: Address) -> bool:
        """Tell whether a resource's kind and namespace were checked for problems.

        `checked` has the (group, kind, namespace) of each list that was read, with "" for all
        namespaces. With several contexts, only the lists of the resource's own (`target`) count.
        """
        is_by_context = self.checked_on and address.target
        checked = self.checked_on.get(address.target, ()) if is_by_context else self.checked
        return any((address.group, address.kind, s) in checked for s in ("", address.scope))

    def about(self, address: Address) -> Sequence[Problem]:
        """Return the problems that a resource causes or suffers from, errors first."""
        return self._by_address.get(address, ())

    @cached_property
    def _by_address(self) -> Mapping[Address, Sequence[Problem]]:
        """Index the problems by each resource that causes them or suffers from them."""
        index: dict[Address, list[Problem]] = defaultdict(list)
        for problem in self.found:
            for address in {problem.subject, *(each.address for each in problem.affects)}:
                index[address].append(problem)
        return index
