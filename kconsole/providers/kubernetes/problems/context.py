"""Adds to an object's symptom what only its events, its log and the objects around it can tell."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from kconsole.model.body import dig
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.problems.claims import why_unbound
from kconsole.providers.kubernetes.problems.index import WEBHOOK_KINDS, ScanIndex
from kconsole.providers.kubernetes.problems.scanned import Summary
from kconsole.providers.kubernetes.problems.traffic import Traffic
from kconsole.providers.kubernetes.scheduling.pending import WhyPending, why_pending
from kconsole.providers.kubernetes.status.causes.events import with_events
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

_EXITS_BY_ITSELF = (Trouble.CRASH, Trouble.ENDED)
_MAY_SHOW_IN_THE_LOG = (Trouble.KILLED, Trouble.UNREADY, Trouble.START)


class SymptomContext:
    """Completes the symptoms of one scan of a cluster.

    A symptom is what an object's own status shows to be wrong, and a summary is the scan's record
    of one object. A symptom with `can_be_root_cause` false is reported only if a cause is found.
    """

    def __init__(self, index: ScanIndex, traffic: Traffic) -> None:
        self._index, self._graph = index, index.graph
        self._why_pending_cache: dict[tuple[ObjectRef, str], WhyPending] = {}
        # Each function takes an object and its symptom, and adds the cause that it can find.
        self._refiners_by_kind: dict[GroupKind, Callable[[Summary, Symptom], Symptom]] = {
            gvk.POD: self._pod,
            gvk.JOB: self._job,
            gvk.PVC: self._claim,
            gvk.SERVICE: traffic.service,
            gvk.INGRESS: traffic.ingress,
            gvk.DEPLOYMENT: traffic.workload,
            gvk.STATEFUL_SET: traffic.workload,
            **dict.fromkeys(WEBHOOK_KINDS, traffic.webhooks),
        }

    def symptom_of(self, summary: Summary) -> Symptom | None:
        """Return an object's present symptom, refined by its events and its kind; None if none."""
        index, kind = self._index, summary.ref.kind
        symptom = summary.symptom.at(index.now) if summary.symptom else None
        # A PDB with no fault of its own may still share pods with another, and so block a drain.
        if kind == gvk.PDB and not (symptom and symptom.can_be_root_cause):
            symptom = self._overlapping_budgets.get(summary.ref, symptom)
        if symptom is None or index.is_superseded_job(summary):  # A CronJob has run again since.
            return None
        if index.now < symptom.shows_from:
            # Within its grace period it counts only if a cause is found, such as a missing class.
            return replace(symptom, can_be_root_cause=False) if summary.vertex.is_in_use else None
        if symptom.trouble is Trouble.TERMINATING:
            return self._being_deleted(summary, symptom)
        if events := index.events_about(summary):
            # Events from before its newest pod or Job are about failures that have passed.
            newest_child_created = max(
                (each.created for each in index.controlled_by(summary.ref)), default=0
            )
            symptom = with_events(
                symptom, [e for e in events if e.last_seen >= newest_child_created], index.now
            )
        return (
            self._refiners_by_kind[kind](summary, symptom)
            if kind in self._refiners_by_kind
            else symptom
        )

    def why_pending(self, pod: Summary, symptom: Symptom) -> WhyPending:
        """Explain why a pod fits on no node, taking its volumes' node affinity into account.

        The answer is cached for the workload's other pods with the same message from the scheduler.
        """
        index = self._index
        key = index.workload_or_self(pod.ref), symptom.detail
        if key not in self._why_pending_cache and symptom.demand:
            claims = self._graph.targets(pod.ref, Verb.MOUNTS)
            volumes = (v for claim in claims for v in self._graph.targets(claim, Verb.BINDS))
            demand = symptom.demand.with_volumes(map(index.body_of, volumes))
            self._why_pending_cache[key] = why_pending(demand, symptom.detail, index.nodes)
        return self._why_pending_cache.get(key, WhyPending(cause="", nodes={}))

    def _pod(self, pod: Summary, symptom: Symptom) -> Symptom:
        """Add to a pod's symptom why it fits on no node, or else what its log says."""
        if symptom.trouble is Trouble.UNSCHEDULABLE:
            return replace(symptom, cause=self.why_pending(pod, symptom).cause)
        # A symptom that cannot be a root cause is a state that is still normal, so needs no log.
        return self._with_log(pod, symptom) if symptom.can_be_root_cause else symptom

    def _with_log(self, pod: Summary, symptom: Symptom) -> Symptom:
        """Add to a pod's symptom the line of its log that says why it fails.

        A container that exits by itself is always quoted, and any other only for a known sort of
        error. No log is asked of a node that is down.
        """
        container = symptom.container
        # START is a failure to start, so there is no log, unless an init container is running.
        has_run = container and (container.is_running or symptom.trouble is not Trouble.START)
        if not has_run or symptom.trouble not in (*_EXITS_BY_ITSELF, *_MAY_SHOW_IN_THE_LOG):
            return symptom
        node_troubles = map(self._index.trouble_of, self._graph.targets(pod.ref, Verb.RUNS_ON))
        if Trouble.NODE_DOWN in node_troubles:
            return symptom
        log = self._index.request_log_finding(pod, symptom)
        if log is None or not (log.known_error or symptom.trouble in _EXITS_BY_ITSELF):
            return symptom
        causes = (symptom.cause, log.known_error.value if log.known_error else "")
        return replace(symptom, log=log.line, cause="; ".join(filter(None, causes)))

    def _job(self, job: Summary, symptom: Symptom) -> Symptom:
        """Say how the last pod of a failed Job ended, or that none is left to tell."""
        has_failed_for_good = symptom.trouble is Trouble.ENDED
        if not has_failed_for_good or not self._graph.has_listed(gvk.POD, job.ref.namespace):
            return symptom
        pods = [pod for pod in self._index.controlled_by(job.ref) if pod.symptom]
        last = max(pods, key=lambda pod: pod.created, default=None)
        if last is None or last.symptom is None or self._index.is_terminating(last.ref):
            gone = "its pods are gone, and their logs with them"
            return replace(symptom, cause=f"{symptom.detail or symptom.reason}; {gone}")
        ended = self._with_log(last, last.symptom)
        return replace(symptom, cause=f"its last pod {ended.sentence}", log=ended.log)

    def _claim(self, claim: Summary, symptom: Symptom) -> Symptom:
        """Add to a pending claim that has no provisioner why no existing volume fits it."""
        body = claim.body or {}
        provisioner = dig(
            body, "metadata", "annotations", "volume.kubernetes.io/storage-provisioner"
        )
        if symptom.reason != "Pending" or provisioner or not self._graph.has_listed(gvk.PV, ""):
            return symptom
        if dig(body, "spec", "storageClassName") and not self._pods_that_mount(claim.ref):
            return symptom  # Its class may bind on first use.
        return replace(symptom, cause=why_unbound(body, self._index.bodies(gvk.PV)))

    def _being_deleted(self, summary: Summary, symptom: Symptom) -> Symptom:
        """Name the pods that mount an object stuck in Terminating, unless other deletes hold it."""
        if any(self._index.deletes_awaited_by(summary.vertex)):
            return replace(symptom, can_be_root_cause=False)  # Those are reported as the cause.
        users = [each.name for each in self._pods_that_mount(summary.ref)]
        return replace(symptom, detail=f"pod {join_truncated(users)} uses it") if users else symptom

    def _pods_that_mount(self, claim: ObjectRef) -> list[ObjectRef]:
        return [each for each in self._graph.sources(Verb.MOUNTS, claim) if each.kind == gvk.POD]

    @cached_property
    def _overlapping_budgets(self) -> dict[ObjectRef, Symptom]:
        """Find the budgets that share a pod with an earlier one: such a pod cannot be evicted."""
        covering: dict[ObjectRef, list[ObjectRef]] = defaultdict(list)
        for budget in self._index.of_kind(gvk.PDB):
            selectors = (e.target for e in budget.vertex.edges if isinstance(e.target, Selector))
            for pod in (each for selector in selectors for each in self._graph.selected(selector)):
                if pod.ref.kind == gvk.POD and pod.is_in_use:
                    covering[pod.ref].append(budget.ref)
        return {
            later: Symptom(
                "OverlappingBudgets",
                f"covers the same pods as {first.name}, so a drain cannot evict them",
                facts=str(self._index.workload_or_self(pod)),  # Shown in brackets after the text.
            ).as_warning()
            for pod, (first, *others) in covering.items()
            for later in others
        }
