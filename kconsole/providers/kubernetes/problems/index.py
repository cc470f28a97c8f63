"""Indexes a scan for the questions that tracing asks, so that no answer scans the cluster."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from kconsole.model.body import Body
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.graph import Vertex
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.problems.logs import LogRequest
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Summary
from kconsole.providers.kubernetes.scheduling.fit import Nodes
from kconsole.providers.kubernetes.status.causes.events import Event
from kconsole.providers.kubernetes.status.causes.log import Finding
from kconsole.providers.kubernetes.status.pod_log import ContainerRun
from kconsole.providers.kubernetes.status.symptom import RESTARTS, Symptom, Trouble

WEBHOOK_KINDS = (gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS)


class ScanIndex:
    """A scan's objects by their relations, at one Unix time."""

    def __init__(self, scanned: ScannedObjects, now: float) -> None:
        self.now = now
        self.graph = scanned.graph()
        self.summaries = {summary.ref: summary for summary in scanned.summaries()}
        self._scanned = scanned
        self._controller: dict[ObjectRef, ObjectRef] = {}
        self._controlled: dict[ObjectRef, list[Summary]] = defaultdict(list)
        self._of_kind: dict[GroupKind, list[Summary]] = defaultdict(list)
        self._last_ended_run: dict[ObjectRef, tuple[float, str]] = {}
        self._terminating: dict[Selector, list[ObjectRef]] = defaultdict(list)
        self._webhooks: dict[str, list[ObjectRef]] = defaultdict(list)
        self._events: dict[str, list[Event]] = defaultdict(list)
        self._behind: dict[ObjectRef, list[Vertex] | None] = {}
        for summary in self.summaries.values():
            self._add(summary)
        for event in scanned.events.values():
            self._events[event.about].append(event)

    def _add(self, summary: Summary) -> None:
        """Index one object by its controller, its kind, its pending delete and its webhooks."""
        ref = summary.ref
        if owner := summary.controller:
            # An owner reference does not say whether the owner has a namespace.
            if owner not in self.summaries and owner._replace(namespace="") in self.summaries:
                owner = owner._replace(namespace="")
            self._controller[ref] = owner
            self._controlled[owner].append(summary)
            if ref.kind == gvk.JOB and not summary.vertex.active:
                run = (summary.created, ref.name)
                self._last_ended_run[owner] = max(run, self._last_ended_run.get(owner, run))
        if self.is_terminating(ref):
            self._terminating[Selector(namespace=ref.namespace)].append(ref)
            self._terminating[Selector(ref.kind)].append(ref)
        if ref.kind in WEBHOOK_KINDS:
            for name in summary.vertex.parts or ():
                self._webhooks[name].append(ref)
        self._of_kind[ref.kind].append(summary)

    def of_kind(self, kind: GroupKind) -> list[Summary]:
        return self._of_kind.get(kind, [])

    def bodies(self, kind: GroupKind) -> list[Body]:
        """Return the objects of a kind that the scan keeps whole."""
        return [each.body for each in self.of_kind(kind) if each.body]

    def body_of(self, ref: ObjectRef) -> Body:
        """Return an object that the scan keeps whole; empty if it has none such."""
        return (self.summaries[ref].body or {}) if ref in self.summaries else {}

    @cached_property
    def nodes(self) -> Nodes | None:
        """Return the nodes with the pods that are known; None if they may not be listed."""
        if not self.graph.has_listed(gvk.NODE, ""):
            return None
        offers = (each.offer for each in self.of_kind(gvk.NODE) if each.offer)
        return Nodes(offers, (each.placed for each in self.of_kind(gvk.POD) if each.placed))

    def log_of(self, pod: Summary, symptom: Symptom | None = None) -> Finding | None:
        """Return the finding in the log of a pod, or of the run behind its symptom; None if unread.

        Asking for a log has it read before the next report.
        """
        run = None
        if symptom and (container := symptom.container):
            is_past = symptom.trouble in RESTARTS and not container.has_ended
            run = ContainerRun(container.name, is_previous=is_past)
        return self._scanned.logs.of(self.maker_of(pod.ref), LogRequest(pod.ref, run))

    def controlled_by(self, owner: ObjectRef) -> list[Summary]:
        return self._controlled.get(owner, [])

    def controller_of(self, ref: ObjectRef) -> ObjectRef | None:
        return self._controller.get(ref)

    def events_about(self, summary: Summary) -> list[Event]:
        return self._events.get(summary.uid, [])

    def configurations_of(self, webhook: str) -> list[ObjectRef]:
        """Return the configurations that have a webhook of this name."""
        return self._webhooks.get(webhook, [])

    def trouble_of(self, ref: ObjectRef) -> Trouble | None:
        """Return the sort of an object's own symptom; None if it has none, or is not known."""
        summary = self.summaries.get(ref)
        return summary.symptom.trouble if summary and summary.symptom else None

    def is_terminating(self, ref: ObjectRef) -> bool:
        return self.trouble_of(ref) is Trouble.TERMINATING

    def deletes_awaited_by(self, vertex: Vertex) -> Iterator[ObjectRef]:
        """Yield the deleted objects that must be gone before this deleted one can go."""
        for edge in vertex.edges:
            if edge.verb in (Verb.CONTAINS, Verb.DEFINES) and isinstance(edge.target, Selector):
                yield from self._terminating.get(edge.target, ())
        users = (
            *(each.ref for each in self.controlled_by(vertex.ref)),
            *self.graph.sources(Verb.MOUNTS, vertex.ref),
            *self.graph.sources(Verb.BINDS, vertex.ref),
        )
        yield from filter(self.is_terminating, users)

    def is_superseded_job(self, job: Summary) -> bool:
        """Tell whether a CronJob's run has ended, and been followed by another that has too."""
        ref, owner = job.ref, self._controller.get(job.ref)
        if ref.kind != gvk.JOB or job.vertex.active or owner is None or owner.kind != gvk.CRON_JOB:
            return False
        return (job.created, ref.name) < self._last_ended_run[owner]

    def maker_of(self, ref: ObjectRef) -> ObjectRef:
        """Return the workload that a pod, a Job or a ReplicaSet stands for; else the object."""
        seen = {ref}
        while (owner := self._controller.get(ref)) and owner not in seen:
            if not _stands_for(ref.kind, owner.kind):
                break
            seen.add(ref := owner)
        return ref

    def workload_behind(self, selected: Vertex) -> ObjectRef:
        """Return a pod's workload if that is known, so that a chain goes pod, workload, Service."""
        owner = self._controller.get(selected.ref) if selected.ref.kind == gvk.POD else None
        is_workload = owner in self.summaries and self.summaries[owner].symptom is not None
        return owner if owner and is_workload else selected.ref

    def behind(self, service: ObjectRef) -> list[Vertex] | None:
        """Return the pods and workloads that a Service selects; None if that cannot be said."""
        if service not in self._behind:
            is_known = service in self.summaries and self.graph.has_listed(
                gvk.POD, service.namespace
            )
            edges = self.graph.vertices[service].edges if is_known else ()
            selectors = (e.target for e in edges if e.verb is Verb.SELECTS)
            found = (self.graph.selected(each) for each in selectors if isinstance(each, Selector))
            self._behind[service] = next(found, None)
        return self._behind[service]

    def workloads_behind(self, service: ObjectRef) -> list[ObjectRef]:
        """Return the workloads, and the bare pods, that a Service selects."""
        return list(dict.fromkeys(self.maker_of(each.ref) for each in self.behind(service) or ()))


def _stands_for(kind: GroupKind, owner: GroupKind) -> bool:
    """Tell whether a kind's problems are reported under its owner, as a pod's are."""
    return kind in (gvk.POD, gvk.REPLICA_SET) or (kind, owner) == (gvk.JOB, gvk.CRON_JOB)
