"""Follows each symptom along the graph to where it starts, and makes one problem of each start."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.graph import Break, Lack, Vertex
from kconsole.providers.kubernetes.objects.relations import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.problems.survey import Summary, Survey, WarningEvent
from kconsole.providers.kubernetes.problems.symptom import Symptom

_EVENT_LIFETIME_SECONDS = 20 * 60
"""Controllers retry at least this often, so an older Warning is about something that has passed."""
_METRICS_API = ObjectRef(gvk.API_SERVICE, "", "v1beta1.metrics.k8s.io")
_WEBHOOK_KINDS = (gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS)
_QUOTA_NAMED = re.compile(r"(?:exceeded|failed) quota: ([a-z0-9.-]+)[,:]")
_WEBHOOK_NAMED = re.compile(r'failed calling webhook "([^"]+)"')
_NO_READY_POD = Symptom(
    "NoReadyPods", "has no ready pod", explained_by=(Verb.SELECTS,), can_be_root=False
)


@dataclass
class Root:
    """One root cause, and the objects that were traced to it."""

    subject: ObjectRef
    reason: str
    message: str
    severity: Severity
    since: float = 0
    affected: dict[ObjectRef, tuple[str, int]] = field(default_factory=dict)
    """Each object's symptom, and its distance from the cause."""
    evidence: list[str] = field(default_factory=list)
    broken: list[tuple[ObjectRef, Edge]] = field(default_factory=list)
    """The edges that fail because of it, each with its source."""


def find_root_causes(survey: Survey, now: float) -> list[Root]:
    """Trace every symptom and every broken edge of a survey, as they stand at a Unix time."""
    return _Tracer(survey, now).roots()


class _Tracer:
    def __init__(self, survey: Survey, now: float) -> None:
        self._now = now
        self._graph = survey.graph()
        self._summaries = {summary.vertex.ref: summary for summary in survey.summaries()}
        self._roots: dict[Hashable, Root] = {}
        self._traced: dict[ObjectRef, list[Root]] = {}
        self._controlled: dict[ObjectRef, list[Summary]] = defaultdict(list)
        self._terminating: dict[Selector, list[ObjectRef]] = defaultdict(list)
        for ref, summary in self._summaries.items():
            if summary.controller:
                self._controlled[summary.controller].append(summary)
            if summary.symptom and summary.symptom.reason == "Terminating":
                self._terminating[Selector(namespace=ref.namespace)].append(ref)
                self._terminating[Selector(ref.kind)].append(ref)
        self._warnings: dict[str, list[WarningEvent]] = defaultdict(list)
        for event in sorted(survey.warnings.values(), key=lambda each: -each.last_seen):
            if now - event.last_seen < _EVENT_LIFETIME_SECONDS:
                self._warnings[event.about].append(event)

    def roots(self) -> list[Root]:
        for ref in self._summaries:
            self._trace(ref)
        for ref, summary in self._summaries.items():
            # A workload answers for its pods: an old pod may well name what has just been removed.
            is_own = ref.kind != gvk.POD or summary.controller is None
            if summary.vertex.active and is_own and not summary.is_bootstrap:
                for edge, found in self._graph.broken_edges(summary.vertex):
                    root = self._root_of_break(summary, edge, found)
                    if ref != root.subject:
                        root.affected.setdefault(ref, (f"{edge.verb} it", 1))
        return list(self._roots.values())

    def _trace(self, ref: ObjectRef) -> list[Root]:
        """Return the root causes of an object's symptom; none if it is well, or merely busy."""
        if ref in self._traced or ref not in self._summaries:
            return self._traced.get(ref, [])
        self._traced[ref] = []  # Ends any cycle.
        summary = self._summaries[ref]
        if (symptom := self._symptom(summary)) is None:
            return []
        causes = list(self._causes(summary, symptom))
        if not causes and symptom.can_be_root:
            causes = [(self._root_of_symptom(summary, symptom), 0)]
        for root, distance in causes:
            if ref != root.subject:
                earlier = root.affected.get(ref, ("", 0))[1]
                root.affected[ref] = (symptom.text, max(earlier, distance + 1))
            if symptom.severity is Severity.ERROR and symptom.can_be_root:
                root.severity = Severity.ERROR
            if symptom.detail:
                root.evidence.append(f"{ref}: {symptom.detail}")
        self._traced[ref] = list({id(root): root for root, _ in causes}.values())
        return self._traced[ref]

    def _symptom(self, summary: Summary) -> Symptom | None:
        """Return an object's symptom if it shows now, with what events and the graph add to it."""
        ref, symptom = summary.vertex.ref, summary.symptom
        if symptom is None and ref.kind == gvk.SERVICE:
            return _NO_READY_POD if self._has_no_ready_pod(ref) else None
        if symptom is None or self._is_superseded_job(summary):
            return None
        if not symptom.shows_at(self._now):
            # Time makes no difference to what cannot work, such as a claim of a missing class.
            is_young = self._now < symptom.shows_from and summary.vertex.active
            return replace(symptom, can_be_root=False) if is_young else None
        if ref.kind in _WEBHOOK_KINDS and (service := self._service_with_nothing_behind(ref)):
            return replace(symptom, detail=f"{service} has no pods", can_be_root=True)
        for event in self._warnings.get(summary.uid, ()):
            if event.reason in symptom.event_reasons:
                reason = symptom.reason if symptom.can_be_root else event.reason
                return replace(symptom, reason=reason, detail=event.message, can_be_root=True)
        return symptom

    def _causes(self, summary: Summary, symptom: Symptom) -> Iterator[tuple[Root, int]]:
        """Yield each root that explains a symptom, with the distance of the link it comes by."""
        vertex = summary.vertex
        for edge in vertex.edges:
            # A pull secret is optional, until a pull fails.
            is_needed = not edge.optional or edge.verb is Verb.PULLS_WITH
            if edge.verb in symptom.explained_by and is_needed:
                found = self._graph.judge(vertex, edge)
                if found:
                    yield self._root_of_break(summary, edge, found), 0
        if quota := _QUOTA_NAMED.search(symptom.detail):
            ref = ObjectRef(gvk.RESOURCE_QUOTA, vertex.ref.namespace, quota[1])
            message = f"{ref} admits no more: {symptom.detail[quota.end() :].strip()}"
            yield self._root(ref, Root(ref, symptom.reason, message, Severity.ERROR)), 0
        for other in dict.fromkeys(self._suspects(summary, symptom)):
            for root in self._trace(other):
                yield root, root.affected.get(other, ("", 0))[1]

    def _suspects(self, summary: Summary, symptom: Symptom) -> Iterator[ObjectRef]:
        """Yield the objects whose own trouble would explain a symptom."""
        vertex = summary.vertex
        for edge in vertex.edges:
            if edge.verb not in symptom.explained_by or edge.verb is Verb.CONTROLLED_BY:
                continue
            if isinstance(edge.target, ObjectRef):
                if self._can_explain(edge, edge.target):
                    yield edge.target
            elif edge.verb is Verb.SELECTS:
                yield from map(self._workload_behind, self._graph.selected(edge.target))
            else:
                yield from self._terminating.get(edge.target, ())
        if Verb.CONTROLLED_BY in symptom.explained_by:
            yield from (each.vertex.ref for each in self._controlled.get(vertex.ref, ()))
        yield from self._named_in(symptom.detail)

    def _can_explain(self, edge: Edge, target: ObjectRef) -> bool:
        """Tell whether a target's trouble can be the cause. One being deleted still works."""
        symptom = self._summaries[target].symptom if target in self._summaries else None
        return edge.verb is Verb.MOUNTS or symptom is None or symptom.reason != "Terminating"

    def _named_in(self, message: str) -> Iterator[ObjectRef]:
        """Yield the webhooks, APIs and nodes that a controller's message blames."""
        if webhook := _WEBHOOK_NAMED.search(message):
            for ref, vertex in self._of_kinds(*_WEBHOOK_KINDS):
                if webhook[1] in (vertex.parts or ()):
                    yield ref
        if _METRICS_API.name.partition(".")[2] in message:
            yield _METRICS_API
        if re.search(r"node\.kubernetes\.io/(not-ready|unreachable|[a-z]+-pressure)", message):
            yield from (ref for ref, _ in self._of_kinds(gvk.NODE))

    def _of_kinds(self, *kinds: object) -> Iterator[tuple[ObjectRef, Vertex]]:
        return (pair for pair in self._graph.vertices.items() if pair[0].kind in kinds)

    def _workload_behind(self, selected: Vertex) -> ObjectRef:
        """Return a pod's workload if that is known, so that a chain goes pod, workload, Service."""
        controller = self._summaries[selected.ref].controller
        is_known_workload = controller in self._summaries and selected.ref.kind == gvk.POD
        return controller if controller and is_known_workload else selected.ref

    def _selected_by(self, service: ObjectRef) -> list[Vertex] | None:
        """Return the pods and workloads behind a Service; None if it has no selector."""
        if not self._graph.has_listed(gvk.POD, service.namespace):
            return None
        for edge in self._graph.vertices[service].edges:
            if edge.verb is Verb.SELECTS and isinstance(edge.target, Selector):
                return self._graph.selected(edge.target)
        return None

    def _has_no_ready_pod(self, service: ObjectRef) -> bool:
        selected = self._selected_by(service)
        return selected is not None and not any(
            self._summaries[each.ref].is_ready_pod for each in selected
        )

    def _service_with_nothing_behind(self, webhooks: ObjectRef) -> ObjectRef | None:
        """Find a webhook's Service whose workloads are all at zero, which is normal elsewhere."""
        for service in self._graph.targets(webhooks, Verb.ROUTES_TO):
            selected = self._selected_by(service) if service in self._summaries else None
            if selected and not any(each.active for each in selected):
                return service
        return None

    def _is_superseded_job(self, job: Summary) -> bool:
        """Tell whether a CronJob's failed run has been followed by another that has ended."""
        if job.vertex.ref.kind != gvk.JOB or job.controller is None or job.vertex.active:
            return False
        runs = self._controlled[job.controller]
        return any(run.created > job.created and not run.vertex.active for run in runs)

    def _root_of_break(self, source: Summary, edge: Edge, found: Break) -> Root:
        ref = source.vertex.ref
        root = self._root(found, Root(found.subject, found.lack, found.message, Severity.WARNING))
        if not _is_mild(ref, edge, found):
            root.severity = Severity.ERROR
        if (ref, edge) not in root.broken[-len(source.vertex.edges) :]:
            root.broken.append((ref, edge))
        return root

    def _root_of_symptom(self, summary: Summary, symptom: Symptom) -> Root:
        """Make a symptom a root. Those of pods and Jobs are put down to what makes them."""
        ref = subject = summary.vertex.ref
        is_made = ref.kind in (gvk.POD, gvk.JOB) and symptom.reason != "Terminating"
        while is_made and (owner := self._maker_of(subject)):
            subject = owner
        detail = f": {symptom.detail}" if symptom.detail else ""
        who = str(ref) if subject == ref else f"{subject}: {ref.kind.kind.lower()} {ref.name}"
        new = Root(subject, symptom.reason, f"{who} {symptom.text}{detail}", symptom.severity)
        root = self._root((subject, symptom.family or symptom.reason), new)
        if symptom.severity is Severity.ERROR and root.severity is Severity.WARNING:
            root.reason, root.message = new.reason, new.message
        root.since = min(filter(None, (root.since, symptom.since)), default=0)
        return root

    def _maker_of(self, ref: ObjectRef) -> ObjectRef | None:
        """Return a pod's workload, or a Job's CronJob."""
        owner = self._summaries[ref].controller if ref in self._summaries else None
        return owner if owner and (ref.kind == gvk.POD or owner.kind == gvk.CRON_JOB) else None

    def _root(self, key: Hashable, new: Root) -> Root:
        return self._roots.setdefault(key, new)


def _is_mild(source: ObjectRef, edge: Edge, found: Break) -> bool:
    """Tell whether a broken edge stops nothing for certain, and so is only a warning."""
    is_undeclared_number = found.lack is Lack.PORT and edge.verb is Verb.TARGETS_PORT
    is_certificate = edge.verb is Verb.READS and source.kind in (gvk.INGRESS, gvk.GATEWAY)
    return (
        edge.verb in (Verb.GRANTS, Verb.GRANTS_TO)
        or source.kind == gvk.PDB
        or is_certificate
        or (is_undeclared_number and edge.detail.isdecimal())
    )
