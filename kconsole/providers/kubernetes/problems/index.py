"""Indexes a survey for the questions that tracing asks, so that no answer scans the cluster."""

from collections import defaultdict
from collections.abc import Iterator

from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.graph import Vertex
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.relations import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.problems.placement import Demand, Offer
from kconsole.providers.kubernetes.problems.survey import Summary, Survey, WarningEvent
from kconsole.providers.kubernetes.problems.symptom import TERMINATING

WEBHOOK_KINDS = (gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS)
_EVENT_LIFETIME_SECONDS = 20 * 60
"""Controllers retry at least this often, so an older Warning is about something that has passed."""


class SurveyIndex:
    """A survey's objects by their relations, at one Unix time."""

    def __init__(self, survey: Survey, now: float) -> None:
        self.graph = survey.graph()
        self.summaries = {summary.vertex.ref: summary for summary in survey.summaries()}
        self.has_no_nodes = survey.lists.get((gvk.NODE, "")) == {}
        self._controller: dict[ObjectRef, ObjectRef] = {}
        self._controlled: dict[ObjectRef, list[Summary]] = defaultdict(list)
        self._last_ended_run: dict[ObjectRef, tuple[float, str]] = {}
        self._terminating: dict[Selector, list[ObjectRef]] = defaultdict(list)
        self._webhooks: dict[str, list[ObjectRef]] = defaultdict(list)
        self._unwell_nodes: dict[ObjectRef, Offer] = {}
        self._warnings: dict[str, list[WarningEvent]] = defaultdict(list)
        for summary in self.summaries.values():
            self._add(summary)
        for event in sorted(survey.warnings.values(), key=lambda each: -each.last_seen):
            if now - event.last_seen < _EVENT_LIFETIME_SECONDS:
                self._warnings[event.about].append(event)

    def _add(self, summary: Summary) -> None:
        ref = summary.vertex.ref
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
        if summary.symptom and isinstance(summary.symptom.placement, Offer):
            self._unwell_nodes[ref] = summary.symptom.placement

    def controlled_by(self, owner: ObjectRef) -> list[Summary]:
        return self._controlled.get(owner, [])

    def controller_of(self, ref: ObjectRef) -> ObjectRef | None:
        return self._controller.get(ref)

    def warnings_about(self, summary: Summary) -> list[WarningEvent]:
        """Return an object's recent Warnings, the newest first."""
        return self._warnings.get(summary.uid, [])

    def configurations_of(self, webhook: str) -> list[ObjectRef]:
        """Return the configurations that have a webhook of this name."""
        return self._webhooks.get(webhook, [])

    def unwell_nodes_for(self, demand: Demand) -> list[ObjectRef]:
        """Return the nodes that could take a pod, were they not down or under pressure."""
        return [node for node, offer in self._unwell_nodes.items() if demand.fits(offer)]

    def reason_of(self, ref: ObjectRef) -> str:
        """Return the reason of an object's own symptom; empty if it has none, or is not known."""
        summary = self.summaries.get(ref)
        return summary.symptom.reason if summary and summary.symptom else ""

    def is_terminating(self, ref: ObjectRef) -> bool:
        return self.reason_of(ref) == TERMINATING

    def deletes_awaited_by(self, vertex: Vertex) -> Iterator[ObjectRef]:
        """Yield the deleted objects that must be gone before this deleted one can go."""
        for edge in vertex.edges:
            if edge.verb in (Verb.CONTAINS, Verb.DEFINES) and isinstance(edge.target, Selector):
                yield from self._terminating.get(edge.target, ())
        users = (
            *(each.vertex.ref for each in self.controlled_by(vertex.ref)),
            *self.graph.sources(Verb.MOUNTS, vertex.ref),
            *self.graph.sources(Verb.BINDS, vertex.ref),
        )
        yield from filter(self.is_terminating, users)

    def is_superseded_job(self, job: Summary) -> bool:
        """Tell whether a CronJob's run has ended, and been followed by another that has too."""
        ref, owner = job.vertex.ref, self._controller.get(job.vertex.ref)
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
        if service in self.summaries and self.graph.has_listed(gvk.POD, service.namespace):
            for edge in self.graph.vertices[service].edges:
                if edge.verb is Verb.SELECTS and isinstance(edge.target, Selector):
                    return self.graph.selected(edge.target)
        return None


def _stands_for(kind: GroupKind, owner: GroupKind) -> bool:
    return kind in (gvk.POD, gvk.REPLICA_SET) or (kind, owner) == (gvk.JOB, gvk.CRON_JOB)
