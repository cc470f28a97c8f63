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

_TOLD_BY_THE_LOG = (Trouble.CRASH, Trouble.ENDED)
_MAY_SHOW_IN_THE_LOG = (Trouble.KILLED, Trouble.UNREADY, Trouble.START)


class SymptomContext:
    """Completes the symptoms of one scan."""

    def __init__(self, index: ScanIndex, traffic: Traffic) -> None:
        self._index, self._graph = index, index.graph
        self._pending: dict[tuple[ObjectRef, str], WhyPending] = {}
        self._rules: dict[GroupKind, Callable[[Summary, Symptom], Symptom]] = {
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
        """Return an object's symptom as it is now; None if it has none."""
        index, kind = self._index, summary.ref.kind
        symptom = summary.symptom.at(index.now) if summary.symptom else None
        if kind == gvk.PDB and not (symptom and symptom.can_be_root):
            symptom = self._overlapping_budgets.get(summary.ref, symptom)
        if symptom is None or index.is_superseded_job(summary):
            return None
        if index.now < symptom.shows_from:
            # Time makes no difference to what cannot work, such as a claim of a missing class.
            return replace(symptom, can_be_root=False) if summary.vertex.active else None
        if symptom.trouble is Trouble.TERMINATING:
            return self._being_deleted(summary, symptom)
        if events := index.events_about(summary):
            # What it could not create then, it has created since.
            made = max((each.created for each in index.controlled_by(summary.ref)), default=0)
            symptom = with_events(symptom, [e for e in events if e.last_seen >= made], index.now)
        return self._rules[kind](summary, symptom) if kind in self._rules else symptom

    def why_pending(self, pod: Summary, symptom: Symptom) -> WhyPending:
        """Explain a pod that fits on no node, once for all of a workload's that are told alike."""
        index = self._index
        key = index.maker_of(pod.ref), symptom.detail
        if key not in self._pending and symptom.demand:
            claims = self._graph.targets(pod.ref, Verb.MOUNTS)
            volumes = (v for claim in claims for v in self._graph.targets(claim, Verb.BINDS))
            demand = symptom.demand.mounting(map(index.body_of, volumes))
            self._pending[key] = why_pending(demand, symptom.detail, index.nodes)
        return self._pending.get(key, WhyPending("", {}))

    def _pod(self, pod: Summary, symptom: Symptom) -> Symptom:
        """Add to a pod's symptom why it fits on no node, or else what its log says."""
        if symptom.trouble is Trouble.UNSCHEDULABLE:
            return replace(symptom, cause=self.why_pending(pod, symptom).cause)
        return self._with_log(pod, symptom) if symptom.can_be_root else symptom

    def _with_log(self, pod: Summary, symptom: Symptom) -> Symptom:
        """Quote the log of a container that ends by itself; of any other, only a known error."""
        container = symptom.container
        has_run = container and (container.is_running or symptom.trouble is not Trouble.START)
        if not has_run or symptom.trouble not in (*_TOLD_BY_THE_LOG, *_MAY_SHOW_IN_THE_LOG):
            return symptom
        node_troubles = map(self._index.trouble_of, self._graph.targets(pod.ref, Verb.RUNS_ON))
        log = None if Trouble.NODE_DOWN in node_troubles else self._index.log_of(pod, symptom)
        if log is None or not (log.family or symptom.trouble in _TOLD_BY_THE_LOG):
            return symptom
        causes = (symptom.cause, log.family.value if log.family else "")
        return replace(symptom, log=log.line, cause="; ".join(filter(None, causes)))

    def _job(self, job: Summary, symptom: Symptom) -> Symptom:
        """Say how the last pod of a failed Job ended, or that none is left to tell."""
        if symptom.trouble is not Trouble.ENDED or not self._graph.has_listed(
            gvk.POD, job.ref.namespace
        ):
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
        """Refine a stuck delete: no root cause if it awaits other deletes, else say who uses it."""
        if any(self._index.deletes_awaited_by(summary.vertex)):
            return replace(symptom, can_be_root=False)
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
                if pod.ref.kind == gvk.POD and pod.active:
                    covering[pod.ref].append(budget.ref)
        return {
            later: Symptom(
                "OverlappingBudgets",
                f"covers the same pods as {first.name}, so a drain cannot evict them",
                facts=str(self._index.maker_of(pod)),
            ).as_warning()
            for pod, (first, *others) in covering.items()
            for later in others
        }
