"""Follows each symptom along the graph to where it starts, and makes one problem of each start."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from kconsole.model.problem import Severity
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.graph import Break, Lack
from kconsole.providers.kubernetes.objects.relations import Edge, ObjectRef, Verb
from kconsole.providers.kubernetes.problems import blame
from kconsole.providers.kubernetes.problems.index import WEBHOOK_KINDS, SurveyIndex
from kconsole.providers.kubernetes.problems.survey import Summary, Survey
from kconsole.providers.kubernetes.problems.symptom import TERMINATING, Symptom
from kconsole.providers.kubernetes.problems.symptoms import NODE_PRESSURES

_NO_READY_POD = Symptom(
    "NoReadyPods", "has no ready pod", explained_by=(Verb.SELECTS,), can_be_root=False
)
_RESTATEMENTS = ("Error: ErrImage", "Error: ImagePull", "Error: InvalidImage")
"""The kubelet follows the event that says why a pull failed with these, which do not."""


@dataclass(eq=False)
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
    named_by: ObjectRef | None = None
    """The object to edit for one of those edges to change: a pod's workload, and not the pod."""


def find_root_causes(survey: Survey, now: float) -> list[Root]:
    """Trace every symptom and every broken edge of a survey, as they stand at a Unix time."""
    return _Tracer(SurveyIndex(survey, now), now).roots()


class _Tracer:
    def __init__(self, index: SurveyIndex, now: float) -> None:
        self._index = index
        self._graph = index.graph
        self._now = now
        self._roots: dict[Hashable, Root] = {}
        self._traced: dict[ObjectRef, list[Root]] = {}
        self._broken: set[tuple[ObjectRef, Edge]] = set()

    def roots(self) -> list[Root]:
        for ref in self._index.summaries:
            self._trace(ref)
        for summary in filter(self._answers_for_its_edges, self._index.summaries.values()):
            ref = summary.vertex.ref
            for edge, found in self._graph.broken_edges(summary.vertex):
                # Kubernetes deletes the pods of a node that is gone, so that needs a symptom.
                if edge.verb is not Verb.RUNS_ON:
                    root = self._root_of_edge(ref, edge, found)
                    if ref != root.subject:
                        verb = "names" if edge.verb is Verb.HAS_CLASS else edge.verb
                        root.affected.setdefault(ref, (f"{verb} it", 1))
        return list(self._roots.values())

    def _answers_for_its_edges(self, summary: Summary) -> bool:
        """Tell whether an object's broken edge is a problem even before anything fails."""
        ref = summary.vertex.ref
        # A workload answers for its pods: an old pod may well name what has just been removed.
        if (ref.kind == gvk.POD and summary.controller) or summary.is_bootstrap:
            return False
        namespace = ObjectRef(gvk.NAMESPACE, "", ref.namespace)
        return summary.vertex.active and not self._index.is_terminating(namespace)

    def _trace(self, ref: ObjectRef) -> list[Root]:
        """Record the root causes of an object's symptom; return them if they keep it from work."""
        if ref in self._traced or ref not in self._index.summaries:
            return self._traced.get(ref, [])
        self._traced[ref] = []  # Ends any cycle.
        summary = self._index.summaries[ref]
        if (symptom := self._symptom(summary)) is None:
            return []
        distances: dict[Root, int] = {}
        for root, distance in self._causes(summary, symptom):
            distances[root] = max(distance, distances.get(root, 0))
        if not distances and symptom.can_be_root:
            distances[self._root_of_symptom(summary, symptom)] = 0
        for root, distance in distances.items():
            if ref != root.subject:
                root.affected[ref] = (symptom.text, distance + 1)
            if symptom.detail:
                root.evidence.append(f"{ref}: {symptom.detail}")
            if symptom.severity is Severity.ERROR and symptom.can_be_root:
                root.severity = Severity.ERROR
            if distance == 0:
                root.since = min(filter(None, (root.since, symptom.since)), default=0)
        if symptom.severity is Severity.ERROR:
            self._traced[ref] = list(distances)
        return self._traced[ref]

    def _symptom(self, summary: Summary) -> Symptom | None:
        """Return an object's symptom as it is now, with what events and the graph add to it."""
        symptom = summary.symptom.at(self._now) if summary.symptom else None
        if symptom is None or self._index.is_superseded_job(summary):
            return None
        if self._now < symptom.shows_from:
            # Time makes no difference to what cannot work, such as a claim of a missing class.
            return replace(symptom, can_be_root=False) if summary.vertex.active else None
        return self._with_event(summary, self._with_graph(summary, symptom))

    def _with_graph(self, summary: Summary, symptom: Symptom) -> Symptom:
        """Add to a symptom what only the objects around it can tell."""
        ref, index = summary.vertex.ref, self._index
        if symptom.reason == TERMINATING:
            if any(index.deletes_awaited_by(summary.vertex)):
                return replace(symptom, can_be_root=False)
            users = [user.name for user in self._graph.sources(Verb.MOUNTS, ref) if _is_pod(user)]
            return (
                replace(symptom, detail=f"pod {join_truncated(users)} uses it")
                if users
                else symptom
            )
        if ref.kind == gvk.SERVICE and (selected := index.behind(ref)) is not None:
            if not any(index.summaries[each.ref].is_ready_pod for each in selected):
                return _NO_READY_POD
        elif ref.kind in WEBHOOK_KINDS:
            for service in self._graph.targets(ref, Verb.ROUTES_TO):
                # Workloads that are all at zero are normal behind any other Service.
                if (selected := index.behind(service)) and not any(v.active for v in selected):
                    return replace(symptom, detail=f"{service} has no pods", can_be_root=True)
        elif ref.kind == gvk.JOB and not summary.vertex.active:
            pods = [pod for pod in index.controlled_by(ref) if pod.symptom]
            if pods and (last := max(pods, key=lambda pod: pod.created)).symptom:
                how = f"pod {last.vertex.ref.name} {last.symptom.text}"
                return replace(symptom, detail="; ".join(filter(None, (symptom.detail, how))))
        return symptom

    def _with_event(self, summary: Summary, symptom: Symptom) -> Symptom:
        """Add the latest Warning that says why, which makes a symptom of what might be normal."""
        for event in self._index.warnings_about(summary):
            if event.reason not in symptom.event_reasons or event.message.startswith(_RESTATEMENTS):
                continue
            if symptom.family == "crash" and event.message.startswith("Readiness"):
                continue  # That follows from the crash, and kills nothing.
            made = self._index.controlled_by(summary.vertex.ref)
            if any(each.created > event.last_seen for each in made):
                break  # What it could not create then, it has created since.
            reason = symptom.reason if symptom.can_be_root else event.reason
            return replace(symptom, reason=reason, detail=event.message, can_be_root=True)
        return symptom

    def _causes(self, summary: Summary, symptom: Symptom) -> Iterator[tuple[Root, int]]:
        """Yield each root that explains a symptom, with the distance of the link it comes by."""
        vertex, namespace = summary.vertex, summary.vertex.ref.namespace
        for edge in vertex.edges:
            # A pull secret is optional, until a registry asks who is pulling.
            is_needed = not edge.optional or (
                edge.verb is Verb.PULLS_WITH and blame.is_refused_pull(symptom)
            )
            if edge.verb in symptom.explained_by and is_needed:
                found = self._graph.judge(vertex, edge)
                if found and not _is_undeclared_number(edge, found):
                    yield self._root_of_edge(vertex.ref, edge, found), 0
        for other in dict.fromkeys(self._suspects(summary, symptom)):
            for root in self._trace(other):
                yield root, root.affected.get(other, ("", 0))[1]
        if not symptom.detail:
            return
        for found in blame.breaks_named(symptom, namespace, self._index):
            yield self._root_of_break(found, Severity.ERROR), 0
        if symptom.can_be_root and (
            named := blame.shared_cause_named(symptom, namespace, self._index)
        ):
            subject, message = named
            new = Root(subject, symptom.reason, message, Severity.ERROR)
            yield self._roots.setdefault(subject, new), 0

    def _suspects(self, summary: Summary, symptom: Symptom) -> Iterator[ObjectRef]:
        """Yield the objects whose own trouble would explain a symptom."""
        vertex, index = summary.vertex, self._index
        for edge in vertex.edges:
            if edge.verb not in symptom.explained_by or edge.verb is Verb.CONTROLLED_BY:
                continue
            if isinstance(edge.target, ObjectRef):
                if self._can_explain(edge.target, symptom):
                    yield edge.target
            elif edge.verb is Verb.SELECTS:
                yield from map(index.workload_behind, self._graph.selected(edge.target))
        if Verb.CONTROLLED_BY in symptom.explained_by:
            yield from (each.vertex.ref for each in index.controlled_by(vertex.ref))
        if symptom.reason == TERMINATING:
            yield from index.deletes_awaited_by(vertex)
        if symptom.detail:
            yield from blame.suspects_named(symptom, index)

    def _can_explain(self, target: ObjectRef, symptom: Symptom) -> bool:
        """Tell whether the kind of trouble that a target has can cause a symptom."""
        reason = self._index.reason_of(target)
        if reason == TERMINATING:
            return target.kind == gvk.PVC  # Anything else still works while it is being deleted.
        if reason in NODE_PRESSURES and reason != "NetworkUnavailable":
            return symptom.reason == "Evicted"
        return True

    def _root_of_edge(self, source: ObjectRef, edge: Edge, found: Break) -> Root:
        is_mild = _is_mild(source, edge, found)
        root = self._root_of_break(found, Severity.WARNING if is_mild else Severity.ERROR)
        if (source, edge) not in self._broken:
            self._broken.add((source, edge))
            root.broken.append((source, edge))
            root.named_by = self._index.maker_of(source)
        return root

    def _root_of_break(self, found: Break, severity: Severity) -> Root:
        new = Root(found.subject, found.lack, found.message, severity)
        root = self._roots.setdefault(found, new)
        if severity is Severity.ERROR:
            root.severity = severity
        return root

    def _root_of_symptom(self, summary: Summary, symptom: Symptom) -> Root:
        """Make a symptom a root. Those of pods and Jobs are put down to what makes them."""
        ref = summary.vertex.ref
        subject = ref if symptom.reason == TERMINATING else self._index.maker_of(ref)
        detail = f": {symptom.detail}" if symptom.detail else ""
        who = str(ref) if subject == ref else f"{subject}: {ref.kind.kind.lower()} {ref.name}"
        new = Root(subject, symptom.reason, f"{who} {symptom.text}{detail}", symptom.severity)
        root = self._roots.setdefault((subject, symptom.family or symptom.reason), new)
        if symptom.severity is Severity.ERROR and root.severity is Severity.WARNING:
            root.reason, root.message = new.reason, new.message
        return root


def _is_pod(ref: ObjectRef) -> bool:
    return ref.kind == gvk.POD


def _is_undeclared_number(edge: Edge, found: Break) -> bool:
    """Tell whether a Service targets a port by a number, on which its pods may listen anyway."""
    return found.lack is Lack.PORT and edge.verb is Verb.TARGETS_PORT and edge.detail.isdecimal()


def _is_mild(source: ObjectRef, edge: Edge, found: Break) -> bool:
    """Tell whether a broken edge stops nothing for certain, and so is only a warning."""
    is_certificate = edge.verb is Verb.READS and source.kind in (gvk.INGRESS, gvk.GATEWAY)
    return (
        edge.verb in (Verb.GRANTS, Verb.GRANTS_TO)
        or source.kind == gvk.PDB
        or is_certificate
        or _is_undeclared_number(edge, found)
    )
