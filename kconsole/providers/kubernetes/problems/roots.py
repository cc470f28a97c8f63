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

REGISTRY, SCHEDULER = GroupKind(group="", kind="Registry"), GroupKind(group="", kind="Scheduler")
"""Causes that are no objects."""
_NOTHING_DOWN_NOW = (Trouble.ENDED, Trouble.EVICTED, Trouble.TERMINATING)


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
    """One root cause: the object at fault (`subject`), and the objects that suffer from it.

    Each of those has an `Effect`: how it suffers, and its distance in links from the cause.
    """

    subject: ObjectRef
    reason: str
    message: str
    severity: Severity
    since: float = 0
    urgency: Urgency = Urgency.LATENT
    affected: dict[ObjectRef, Effect] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)
    log: str = ""
    broken_edges: list[tuple[ObjectRef, Edge]] = field(default_factory=list)
    """The edges that fail because of it, each with its source."""
    named_by: ObjectRef | None = None
    """The object to edit for one of those edges to change: a pod's workload, and not the pod."""
    symptom: Symptom | None = None
    """The one that its message says, if it is that of a symptom."""
    misspelt_address: "MisspeltAddress | None" = None

    @property
    def subject_is_seen(self) -> bool:
        """Tell whether a symptom, or a missing key or port, shows that the subject exists."""
        return bool(self.symptom) or self.reason in (EdgeFault.KEY, EdgeFault.PORT)

    def distance_of(self, ref: ObjectRef) -> int:
        """Count the references from this cause to an object; 0 for itself or an unaffected one."""
        return self.affected[ref].distance if ref in self.affected else 0

    def date_back_to(self, since: float) -> None:
        """Move the problem's start to a Unix time, if that is earlier. 0 stands for unknown."""
        self.since = min(filter(None, (self.since, since)), default=0)

    def quote(self, ref: ObjectRef, line: str, *, is_first_hand: bool) -> None:
        """Keep a log line as evidence.

        The first from an object that the cause hits directly (`is_first_hand`) becomes the one line
        that is shown with the problem.
        """
        self.evidence.append(f"{ref} logs: {line}")
        self.log = self.log or (line if is_first_hand else "")

    def take_in(self, other: "Root") -> None:
        """Make another root cause a consequence of this one, with its objects and its evidence."""
        # `is_origin` marks the object whose symptom is the message. The other's message is dropped.
        self.affected |= {ref: e._replace(is_origin=False) for ref, e in other.affected.items()}
        text = other.symptom.text if other.symptom else ""
        # The other's subject is usually a workload: two links away, behind the pods that are hit.
        self.affected.setdefault(other.subject, Effect(text, distance=2))
        self.evidence += other.evidence
        self.urgency = max(self.urgency, other.urgency)
        self.date_back_to(other.since)


class Cause(NamedTuple):
    """A root cause, and how many links lie between it and what it is found to explain."""

    root: Root
    distance: int


class MisspeltAddress(NamedTuple):
    """A part of an address in a variable or a key, and what was probably meant."""

    holder: ObjectRef
    setting: str
    host: str
    """That of the address, as it is written."""
    wrong: str
    right: str


class Roots:
    """The root causes that one scan has found so far, each under a key that says what it is.

    A `Root` has the object at fault (`subject`) and those that are `affected`. A symptom is what an
    object's status shows to be wrong, and a `Break` is why a reference (edge) does not hold.
    """

    def __init__(self, index: ScanIndex) -> None:
        self._index = index
        self._roots: dict[Hashable, Root] = {}
        self._noted_edges: set[tuple[ObjectRef, Edge]] = set()  # Broken references, recorded once.

    def get_or_add(self, key: Hashable, new: Root) -> Root:
        """Return the root cause under a key, storing `new` there if there is none.

        If `new` is an error and the stored one only a warning, the stored one takes on its severity
        and its wording: the reason, the message, and the symptom that the message describes.
        """
        root = self._roots.setdefault(key, new)
        if new.severity is Severity.ERROR and root.severity is Severity.WARNING:
            root.severity, root.reason, root.message = new.severity, new.reason, new.message
            root.symptom = new.symptom
        return root

    def add_for_symptom(self, ref: ObjectRef, symptom: Symptom) -> Root:
        """Find or add a root cause for a fault in an object's status that nothing else explains.

        A pod's or a Job's is put down to its workload, unless it is a stuck delete. Symptoms of one
        sort (`trouble`) on one workload share a root cause. Those of no known sort go by reason.
        """
        is_stuck_delete = symptom.trouble is Trouble.TERMINATING
        subject = ref if is_stuck_delete else self._index.workload_or_self(ref)
        message = f"{subject} {symptom.sentence}"
        new = Root(subject, symptom.reason, message, symptom.severity, symptom=symptom)
        category = symptom.reason if symptom.trouble is Trouble.OTHER else symptom.trouble
        # A kill by a probe looks like a crash until its event arrives, so the two are one sort.
        root = self.get_or_add(
            (subject, Trouble.CRASH if category is Trouble.KILLED else category), new
        )
        root.date_back_to(symptom.since)
        return root

    def add_for_break(self, broken: Break, severity: Severity) -> Root:
        """Return the root cause for the missing object, key or port that breaks a reference."""
        message = broken.message
        if broken.fault is EdgeFault.OBJECT:
            # If a full ResourceQuota keeps the object from being made, that is the cause instead.
            if full := full_quota_behind(broken.subject, self._index):
                quota, message = full
                return self.get_or_add(quota, Root(quota, "QuotaFull", message, severity))
            message += hint_at_quota(broken.subject, self._index)
        return self.get_or_add(broken, Root(broken.subject, broken.fault, message, severity))

    def add_for_edge(self, source: ObjectRef, edge: Edge, broken: Break) -> Root:
        """Return the root cause for a broken reference, and note which object has it."""
        is_mild = _is_mild(source, edge, broken)
        root = self.add_for_break(broken, Severity.WARNING if is_mild else Severity.ERROR)
        # Traffic feels a broken route at once, so it gets at least the middle urgency, FLAPPING.
        if source.kind in (gvk.SERVICE, gvk.INGRESS, *gvk.GATEWAY_ROUTES):
            root.urgency = max(root.urgency, Urgency.FLAPPING)
        if (source, edge) not in self._noted_edges:
            self._noted_edges.add((source, edge))
            root.broken_edges.append((source, edge))
            # This is the object to edit to mend the reference: a pod's workload, and not the pod.
            root.named_by = self._index.workload_or_self(source)
        return root

    def record(self, root: Root, ref: ObjectRef, symptom: Symptom, effect: Effect) -> None:
        """Add an object to those that a root cause affects, with its message and log as evidence.

        A symptom that is an error in its own right makes the root cause an error. If something that
        should run is hit, the urgency rises too: to FLAPPING for a pod that is ready, else to DOWN.
        """
        if ref != root.subject:
            root.affected[ref] = effect
        if symptom.detail:
            root.evidence.append(f"{ref}: {symptom.detail}")
        if symptom.log:
            # It is hit directly if the cause is its own symptom, or is one reference away.
            root.quote(ref, symptom.log, is_first_hand=effect.is_origin or effect.distance == 1)
        if symptom.severity is Severity.ERROR and symptom.can_be_root_cause:
            root.severity = Severity.ERROR
            if symptom.trouble not in _NOTHING_DOWN_NOW:
                is_up = self._index.summaries[ref].is_ready_pod
                root.urgency = max(root.urgency, Urgency.FLAPPING if is_up else Urgency.DOWN)

    def joined(self) -> list[Root]:
        """Return the root causes, merging those that share an outside cause, such as a registry."""
        by_outside_cause: dict[tuple[ObjectRef, str], list[Root]] = defaultdict(list)
        for root in self._roots.values():
            if outside := root.symptom and _outside_cause(root.symptom):
                by_outside_cause[outside].append(root)
        merged_into: dict[Root, Root] = {}
        for (subject, message), roots in by_outside_cause.items():
            if len(roots) > 1:
                # They all fail in the same way, so the first one's reason stands for all.
                common = Root(subject, roots[0].reason, message, Severity.ERROR)
                for root in roots:
                    common.take_in(root)
                    merged_into[root] = common
        return list(dict.fromkeys(merged_into.get(root, root) for root in self._roots.values()))

    def __iter__(self) -> Iterator[Root]:
        return iter(self._roots.values())


def is_undeclared_port_number(edge: Edge, broken: Break) -> bool:
    """Tell whether a broken reference is only a numeric targetPort that no pod declares.

    The pods may listen on that port anyway.
    """
    return (
        broken.fault is EdgeFault.PORT
        and edge.verb is Verb.TARGETS_PORT
        and edge.key_or_port.isdecimal()
    )


def _outside_cause(symptom: Symptom) -> tuple[ObjectRef, str] | None:
    """Return the registry, scheduler or nodes behind a symptom, and a message; None for others."""
    if symptom.registry:  # It is set only where any pull from that registry would fail alike.
        registry = ObjectRef(REGISTRY, namespace="", name=symptom.registry)
        return registry, f"{registry} serves no images: {symptom.cause}"
    if symptom.trouble is Trouble.UNSCHEDULED:
        scheduler_name = symptom.facts  # For such a pod, this holds its spec.schedulerName.
        scheduler = ObjectRef(SCHEDULER, namespace="", name=scheduler_name)
        return scheduler, f"{scheduler} has not looked at new pods, and may not be running"
    if symptom.trouble is Trouble.UNSCHEDULABLE and symptom.cause:
        all_nodes = ObjectRef(gvk.NODE, namespace="", name="")
        return all_nodes, f"No node takes these pods: {symptom.cause}"
    return None


def _is_mild(source: ObjectRef, edge: Edge, broken: Break) -> bool:
    """Tell whether a broken reference stops nothing for certain, and so is only a warning."""
    is_certificate = edge.verb is Verb.READS and source.kind in (gvk.INGRESS, gvk.GATEWAY)
    return (
        edge.verb in (Verb.GRANTS, Verb.GRANTS_TO)  # From an RBAC binding to its role or subject.
        or source.kind == gvk.PDB
        or is_certificate
        or is_undeclared_port_number(edge, broken)
    )
