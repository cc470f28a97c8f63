"""Collects the root causes of one scan, so that each fault has one."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Verb
from kconsole.providers.kubernetes.graph.graph import Break, EdgeFault
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.quotas import full_quota_behind, hint_at_quota
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

REGISTRY, SCHEDULER = GroupKind("", "Registry"), GroupKind("", "Scheduler")
"""Causes that are no objects."""
_OF_THE_PAST = (Trouble.ENDED, Trouble.EVICTED, Trouble.TERMINATING)


class Urgency(IntEnum):
    """How much of a problem is felt right now."""

    LATENT = 0
    """Nothing that should be running is down: a failed run, or a fault that awaits a restart."""
    FLAPPING = 1
    DOWN = 2


class Effect(NamedTuple):
    """How one object suffers from a root cause."""

    text: str
    distance: int
    is_origin: bool = False
    """Whether its symptom is what the root's message says."""


@dataclass(eq=False)
class Root:
    """One root cause, and the objects that were traced to it."""

    subject: ObjectRef
    reason: str
    message: str
    severity: Severity
    since: float = 0
    urgency: Urgency = Urgency.LATENT
    affected: dict[ObjectRef, Effect] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)
    log: str = ""
    broken: list[tuple[ObjectRef, Edge]] = field(default_factory=list)
    """The edges that fail because of it, each with its source."""
    named_by: ObjectRef | None = None
    """The object to edit for one of those edges to change: a pod's workload, and not the pod."""
    symptom: Symptom | None = None
    """The one that its message says, if it is that of a symptom."""
    misspelt: "MisspeltAddress | None" = None

    def distance_of(self, ref: ObjectRef) -> int:
        """Count the links from this cause to an affected object; 0 for any other object."""
        return self.affected[ref].distance if ref in self.affected else 0

    def date_back_to(self, since: float) -> None:
        """Move the problem's start to a Unix time, if that is earlier. 0 stands for unknown."""
        self.since = min(filter(None, (self.since, since)), default=0)

    def quote(self, ref: ObjectRef, line: str, *, is_first_hand: bool) -> None:
        """Keep a log line as evidence. The first that is first-hand becomes the problem's log."""
        self.evidence.append(f"{ref} logs: {line}")
        self.log = self.log or (line if is_first_hand else "")

    def take_in(self, other: "Root") -> None:
        """Make another root cause a consequence of this one, with its objects and its evidence."""
        self.affected |= {ref: e._replace(is_origin=False) for ref, e in other.affected.items()}
        text = other.symptom.text if other.symptom else ""
        self.affected.setdefault(other.subject, Effect(text, 2))
        self.evidence += other.evidence
        self.urgency = max(self.urgency, other.urgency)
        self.date_back_to(other.since)


class MisspeltAddress(NamedTuple):
    """A part of an address in a variable or a key, and what was probably meant."""

    holder: ObjectRef
    setting: str
    wrong: str
    right: str


class Roots:
    """The root causes that one scan has found so far, each under a key that says what it is."""

    def __init__(self, index: ScanIndex) -> None:
        self._index = index
        self._roots: dict[Hashable, Root] = {}
        self._broken: set[tuple[ObjectRef, Edge]] = set()

    def shared(self, key: Hashable, new: Root) -> Root:
        """Return the root cause under a key, which is `new` the first time.

        If `new` is an error and the known one only a warning, that takes on its severity and
        message.
        """
        root = self._roots.setdefault(key, new)
        if new.severity is Severity.ERROR and root.severity is Severity.WARNING:
            root.severity, root.reason, root.message = new.severity, new.reason, new.message
            root.symptom = new.symptom
        return root

    def of_symptom(self, ref: ObjectRef, symptom: Symptom) -> Root:
        """Return the root cause for a symptom. A pod's or a Job's is put down to its workload."""
        is_own = symptom.trouble is Trouble.TERMINATING
        subject = ref if is_own else self._index.maker_of(ref)
        message = f"{subject} {symptom.sentence}"
        new = Root(subject, symptom.reason, message, symptom.severity, symptom=symptom)
        category = symptom.reason if symptom.trouble is Trouble.OTHER else symptom.trouble
        # Between two kills, events may not have come yet for one of the pods.
        root = self.shared(
            (subject, Trouble.CRASH if category is Trouble.KILLED else category), new
        )
        root.date_back_to(symptom.since)
        return root

    def of_break(self, missing: Break, severity: Severity) -> Root:
        """Return the root cause for a missing object, key or port, or for a quota behind that."""
        message = missing.message
        if missing.lack is EdgeFault.OBJECT:
            if full := full_quota_behind(missing.subject, self._index):
                quota, message = full
                return self.shared(quota, Root(quota, "QuotaFull", message, severity))
            message += hint_at_quota(missing.subject, self._index)
        return self.shared(missing, Root(missing.subject, missing.lack, message, severity))

    def of_edge(self, source: ObjectRef, edge: Edge, missing: Break) -> Root:
        """Return the root cause for a broken reference, and note which object has it."""
        is_mild = _is_mild(source, edge, missing)
        root = self.of_break(missing, Severity.WARNING if is_mild else Severity.ERROR)
        if source.kind in (gvk.SERVICE, gvk.INGRESS, *gvk.GATEWAY_ROUTES):
            root.urgency = max(root.urgency, Urgency.FLAPPING)
        if (source, edge) not in self._broken:
            self._broken.add((source, edge))
            root.broken.append((source, edge))
            root.named_by = self._index.maker_of(source)
        return root

    def record(self, root: Root, ref: ObjectRef, symptom: Symptom, effect: Effect) -> None:
        """Note that an object's symptom has been traced to a root."""
        if ref != root.subject:
            root.affected[ref] = effect
        if symptom.detail:
            root.evidence.append(f"{ref}: {symptom.detail}")
        if symptom.log:
            root.quote(ref, symptom.log, is_first_hand=effect.is_origin or effect.distance == 1)
        if symptom.severity is Severity.ERROR and symptom.can_be_root:
            root.severity = Severity.ERROR
            if symptom.trouble not in _OF_THE_PAST:
                is_up = self._index.summaries[ref].is_ready_pod
                root.urgency = max(root.urgency, Urgency.FLAPPING if is_up else Urgency.DOWN)

    def joined(self) -> list[Root]:
        """Return the root causes, merging those that share an outside cause, such as a registry."""
        alike: dict[tuple[ObjectRef, str], list[Root]] = defaultdict(list)
        for root in self._roots.values():
            if outside := root.symptom and _outside_cause(root.symptom):
                alike[outside].append(root)
        joined: dict[Root, Root] = {}
        for (subject, message), roots in alike.items():
            if len(roots) > 1:
                common = Root(subject, roots[0].reason, message, Severity.ERROR)
                for root in roots:
                    common.take_in(root)
                    joined[root] = common
        return list(dict.fromkeys(joined.get(root, root) for root in self._roots.values()))

    def __iter__(self) -> Iterator[Root]:
        return iter(self._roots.values())


def is_undeclared_number(edge: Edge, missing: Break) -> bool:
    """Tell whether a Service targets a port by a number, on which its pods may listen anyway."""
    return (
        missing.lack is EdgeFault.PORT
        and edge.verb is Verb.TARGETS_PORT
        and edge.detail.isdecimal()
    )


def _outside_cause(symptom: Symptom) -> tuple[ObjectRef, str] | None:
    """Return the registry, scheduler or nodes behind a symptom, and a message; None for others."""
    if symptom.registry:
        registry = ObjectRef(REGISTRY, "", symptom.registry)
        return registry, f"{registry} serves no images: {symptom.cause}"
    if symptom.trouble is Trouble.UNSCHEDULED:
        scheduler = ObjectRef(SCHEDULER, "", symptom.facts)
        return scheduler, f"{scheduler} has not looked at new pods, and may not be running"
    if symptom.trouble is Trouble.UNSCHEDULABLE and symptom.cause:
        return ObjectRef(gvk.NODE, "", ""), f"No node takes these pods: {symptom.cause}"
    return None


def _is_mild(source: ObjectRef, edge: Edge, missing: Break) -> bool:
    """Tell whether a broken edge stops nothing for certain, and so is only a warning."""
    is_certificate = edge.verb is Verb.READS and source.kind in (gvk.INGRESS, gvk.GATEWAY)
    return (
        edge.verb in (Verb.GRANTS, Verb.GRANTS_TO)
        or source.kind == gvk.PDB
        or is_certificate
        or is_undeclared_number(edge, missing)
    )
