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
from kconsole.providers.kubernetes.status.causes.log import LogFinding
from kconsole.providers.kubernetes.status.pod_log import ContainerRun
from kconsole.providers.kubernetes.status.symptom import RESTART_TROUBLES, Symptom, Trouble

WEBHOOK_KINDS = (gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS)


class ScanIndex:
    """The objects of one scan of a cluster, indexed by their relations, at one Unix time.

    Each is kept as a `Summary`: its symptom (what its status shows to be wrong), and its `vertex`
    in the graph of references.
    """

    def __init__(self, scanned: ScannedObjects, now: float) -> None:
        """Index what a scan for problems has read: one summary of each object, and the events."""
        self.now = now
        self.graph = scanned.graph()  # Which object refers to which.
        self.summaries = {summary.ref: summary for summary in scanned.summaries()}
        self._scanned = scanned
        self._controller: dict[ObjectRef, ObjectRef] = {}
        self._controlled: dict[ObjectRef, list[Summary]] = defaultdict(list)
        self._of_kind: dict[GroupKind, list[Summary]] = defaultdict(list)
        self._last_ended_job_by_owner: dict[ObjectRef, tuple[float, str]] = {}
        self._terminating_by_selector: dict[Selector, list[ObjectRef]] = defaultdict(list)
        self._configurations_by_webhook: dict[str, list[ObjectRef]] = defaultdict(list)
        self._events_by_uid: dict[str, list[Event]] = defaultdict(list)
        self._selected_by_service: dict[ObjectRef, list[Vertex] | None] = {}
        for summary in self.summaries.values():
            self._add(summary)
        for event in scanned.events.values():
            self._events_by_uid[event.about].append(event)

    def _add(self, summary: Summary) -> None:
        """Index one object by its controller, its kind, its pending delete and its webhooks.

        Also keep each owner's latest Job that is no longer running, which supersedes earlier ones.
        """
        ref = summary.ref
        if owner := summary.controller:
            # An owner reference does not say whether the owner has a namespace.
            if owner not in self.summaries and owner._replace(namespace="") in self.summaries:
                owner = owner._replace(namespace="")
            self._controller[ref] = owner
            self._controlled[owner].append(summary)
            if ref.kind == gvk.JOB and not summary.vertex.is_in_use:  # It is no longer running.
                run = (summary.created, ref.name)
                self._last_ended_job_by_owner[owner] = max(
                    run, self._last_ended_job_by_owner.get(owner, run)
                )
        if self.is_terminating(ref):
            # The delete of its namespace waits for it, and so does that of its kind's CRD.
            self._terminating_by_selector[Selector(namespace=ref.namespace)].append(ref)
            self._terminating_by_selector[Selector(ref.kind)].append(ref)
        if ref.kind in WEBHOOK_KINDS:
            webhook_names = summary.vertex.keys_and_ports or ()  # These kinds keep them there.
            for name in webhook_names:
                self._configurations_by_webhook[name].append(ref)
        self._of_kind[ref.kind].append(summary)

    def of_kind(self, kind: GroupKind) -> list[Summary]:
        return self._of_kind.get(kind, [])

    def bodies(self, kind: GroupKind) -> list[Body]:
        """Return the objects of a kind that the scan keeps whole."""
        return [each.body for each in self.of_kind(kind) if each.body]

    def body_of(self, ref: ObjectRef) -> Body:
        """Return an object's full body; empty if the scan lacks it, or keeps only its summary."""
        return (self.summaries[ref].body or {}) if ref in self.summaries else {}

    @cached_property
    def has_marks(self) -> bool:
        """Tell whether any object marks a field as secret."""
        return any(each.marks for each in self.summaries.values())

    @cached_property
    def nodes(self) -> Nodes | None:
        """Return a model of the nodes and the pods on them; None if nodes could not be listed."""
        if not self.graph.has_listed(gvk.NODE, ""):
            return None
        # An offer is a node's labels, taints and room; a placed demand is what a pod takes of it.
        offers = (each.node_offer for each in self.of_kind(gvk.NODE) if each.node_offer)
        return Nodes(
            offers, (each.placed_demand for each in self.of_kind(gvk.POD) if each.placed_demand)
        )

    def request_log_finding(
        self, pod: Summary, symptom: Symptom | None = None
    ) -> LogFinding | None:
        """Return what the log of a pod, or of the container in its symptom, says; None if unread.

        This also requests the log, to be read before the next report. One pod's log stands for
        those of its whole workload.
        """
        run = None
        if symptom and (container := symptom.container):
            # Once the kubelet has moved on from a crash or a kill, the `--previous` log has it.
            is_past = symptom.trouble in RESTART_TROUBLES and not container.has_ended
            run = ContainerRun(container.name, is_previous=is_past)
        return self._scanned.logs.request(self.workload_or_self(pod.ref), LogRequest(pod.ref, run))

    def controlled_by(self, owner: ObjectRef) -> list[Summary]:
        return self._controlled.get(owner, [])

    def controller_of(self, ref: ObjectRef) -> ObjectRef | None:
        return self._controller.get(ref)

    def events_about(self, summary: Summary) -> list[Event]:
        return [e for uid in summary.uids_in_events for e in self._events_by_uid.get(uid, ())]

    def configurations_of(self, webhook: str) -> list[ObjectRef]:
        """Return the configurations that have a webhook of this name."""
        return self._configurations_by_webhook.get(webhook, [])

    def trouble_of(self, ref: ObjectRef) -> Trouble | None:
        """Return the sort of an object's own symptom; None if it has none, or is not known."""
        summary = self.summaries.get(ref)
        return summary.symptom.trouble if summary and summary.symptom else None

    def is_terminating(self, ref: ObjectRef) -> bool:
        return self.trouble_of(ref) is Trouble.TERMINATING

    def deletes_awaited_by(self, vertex: Vertex) -> Iterator[ObjectRef]:
        """Yield the terminating objects that must be gone before this terminating one can go.

        A namespace waits for its contents, a CRD for its instances, an owner for its children, a
        claim for the pods that mount it, and a volume for its claim.
        """
        for edge in vertex.edges:
            if edge.verb in (Verb.CONTAINS, Verb.DEFINES) and isinstance(edge.target, Selector):
                yield from self._terminating_by_selector.get(edge.target, ())
        users = (
            *(each.ref for each in self.controlled_by(vertex.ref)),
            *self.graph.sources(Verb.MOUNTS, vertex.ref),
            *self.graph.sources(Verb.BINDS, vertex.ref),
        )
        yield from filter(self.is_terminating, users)

    def is_superseded_job(self, job: Summary) -> bool:
        """Tell whether a CronJob's Job has ended, and another run of it has ended since."""
        ref, owner = job.ref, self._controller.get(job.ref)
        if (
            ref.kind != gvk.JOB
            or job.vertex.is_in_use  # It is still running.
            or owner is None
            or owner.kind != gvk.CRON_JOB
        ):
            return False
        # A Job that succeeds may be deleted at once, and then only its CronJob's status tells.
        failed_at = job.symptom.since if job.symptom else 0  # 0 if it is not known to have failed.
        if owner in self.summaries and 0 < failed_at < self.summaries[owner].last_success:
            return True
        # This compares (creation time, name), so the name breaks a tie.
        return (job.created, ref.name) < self._last_ended_job_by_owner[owner]

    def workload_or_self(self, ref: ObjectRef) -> ObjectRef:
        """Return the workload that a pod, a Job or a ReplicaSet stands for; else the object."""
        seen = {ref}
        while (owner := self._controller.get(ref)) and owner not in seen:
            if not _is_reported_under(ref.kind, owner.kind):
                break
            seen.add(ref := owner)
        return ref

    def workload_of_selected(self, selected: Vertex) -> ObjectRef:
        """Choose whom to suspect for an object that a Service selects: itself, or its workload.

        A pod's workload is chosen if that has a symptom too, so that the chain of causes goes pod,
        workload, Service.
        """
        owner = self._controller.get(selected.ref) if selected.ref.kind == gvk.POD else None
        owner_has_symptom = owner in self.summaries and self.summaries[owner].symptom is not None
        return owner if owner and owner_has_symptom else selected.ref

    def selected_by(self, service: ObjectRef) -> list[Vertex] | None:
        """Return the pods and workloads that a Service selects; None if that cannot be said."""
        if service not in self._selected_by_service:
            is_known = service in self.summaries and self.graph.has_listed(
                gvk.POD, service.namespace
            )
            edges = self.graph.vertices[service].edges if is_known else ()
            selectors = (e.target for e in edges if e.verb is Verb.SELECTS)
            found = (self.graph.selected(each) for each in selectors if isinstance(each, Selector))
            self._selected_by_service[service] = next(found, None)
        return self._selected_by_service[service]

    def workloads_behind(self, service: ObjectRef) -> list[ObjectRef]:
        """Return the workloads, and the bare pods, that a Service selects."""
        return list(
            dict.fromkeys(
                self.workload_or_self(each.ref) for each in self.selected_by(service) or ()
            )
        )


def _is_reported_under(kind: GroupKind, owner: GroupKind) -> bool:
    """Tell whether a kind's problems are reported under its owner, as a pod's are."""
    return kind in (gvk.POD, gvk.REPLICA_SET) or (kind, owner) == (gvk.JOB, gvk.CRON_JOB)
