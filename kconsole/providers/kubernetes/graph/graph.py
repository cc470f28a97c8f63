"""Indexes the edges of a set of objects, and judges whether each edge holds."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from enum import StrEnum
from typing import Self

from kconsole.model.body import Body, dig
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    containers,
    has_finished,
    is_terminating,
    items,
    pod_spec_path,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.selectors import matches, required_labels

MUST_EXIST = frozenset(
    {
        Verb.READS,
        Verb.PULLS_WITH,
        Verb.MOUNTS,
        Verb.BINDS,
        Verb.HAS_CLASS,
        Verb.RUNS_AS,
        Verb.RUNS_ON,
        Verb.GRANTS,
        Verb.GRANTS_TO,
        Verb.ROUTES_TO,
        Verb.ATTACHES_TO,
        Verb.SCALES,
        Verb.DRAWS_ON,
    }
)
"""The verbs whose source does not work without its target."""
_SIDE_PORT = re.compile("metric|prom|monitor|telemetry|admin|health|probe|debug|pprof|jmx")


@value_class(slots=True)
class Vertex:
    """As much of one object as the graph needs: a small part of its body."""

    ref: ObjectRef
    edges: tuple[Edge, ...] = ()
    pod_labels: Mapping[str, str] | None = None
    """The labels of a pod, or of those that a template will make; None for any other object."""
    keys_and_ports: frozenset[str] | None = None
    """Its keys, its ports' numbers and names, or its webhooks' names; None if not known."""
    is_in_use: bool = True
    """False for what needs nothing now: scaled to zero, suspended, finished or being deleted."""

    @classmethod
    def of(cls, obj: Body, *, metadata_only: bool = False) -> Self:
        """Reduce an object to its references, pod labels, keys and ports.

        Of one that was listed by its metadata alone, only the owners are known.
        """
        ref, spec_path = ObjectRef.of(obj), pod_spec_path(obj)
        if metadata_only:
            owners = edges_from(obj, Verb.OWNED_BY, Verb.CONTROLLED_BY, source=ref)
            return cls(ref, tuple(owners), is_in_use=not is_terminating(obj))
        # A pod's or a pod template's metadata lies beside its spec.
        labels = dig(obj, *spec_path[:-1], "metadata", "labels", default={}) if spec_path else None
        read_keys_and_ports = _container_ports if spec_path else _KEY_AND_PORT_READERS.get(ref.kind)
        return cls(
            ref,
            tuple(edges_from(obj, source=ref)),
            labels if isinstance(labels, dict) else None,
            read_keys_and_ports(obj) if read_keys_and_ports else None,
            is_in_use=_is_in_use(obj),
        )


class EdgeFault(StrEnum):
    """How an edge fails. The values appear as reasons in `problems -o json`."""

    OBJECT = "Missing"
    KEY = "MissingKey"
    PORT = "MissingPort"
    PODS = "NoPodsSelected"


@value_class()
class Break:
    """Why an edge does not hold. Edges that fail for one cause have equal breaks."""

    fault: EdgeFault
    subject: ObjectRef
    """The object that is missing or lacks a part; for a selector, the object that has it."""
    message: str


class Graph:
    """Objects and their references (edges), indexed by target and by label.

    An edge leads to one object or to a label selector, and its verb says how: READS, MOUNTS. A
    `Break` says why an edge does not hold: its target, or a key or a port in that, is missing.
    """

    def __init__(self, objects: Iterable[Body] = ()) -> None:
        self.vertices: dict[ObjectRef, Vertex] = {}
        self.fully_listed: set[tuple[GroupKind, str]] = set()
        """Each kind and namespace (empty for all) of which the graph has every object."""
        self._sources: dict[tuple[Verb, ObjectRef | Selector], dict[ObjectRef, None]] = defaultdict(
            dict
        )
        """The objects that have an edge with each verb and target, as an ordered set."""
        self._by_label: dict[tuple[str, ...], list[Vertex]] = defaultdict(list)
        """Pods and templates by namespace alone, and by namespace, label and value."""
        self._classes_of_free_volumes: set[ObjectRef] = set()
        for obj in objects:
            self.add(Vertex.of(obj))

    def add(self, vertex: Vertex) -> None:
        """Add an object and index it. If it replaces one, the old index entries stay as well."""
        self.vertices[vertex.ref] = vertex
        for edge in vertex.edges:
            self._sources[edge.verb, edge.target][vertex.ref] = None
        # A claim can bind a free volume even if the StorageClass that both name does not exist.
        if vertex.ref.kind == gvk.PV and not self.targets(vertex.ref, Verb.RESERVED_FOR):
            self._classes_of_free_volumes.update(self.targets(vertex.ref, Verb.HAS_CLASS))
        if vertex.pod_labels is not None:
            namespace = vertex.ref.namespace
            self._by_label[namespace,].append(vertex)
            for key, value in vertex.pod_labels.items():
                self._by_label[namespace, key, str(value)].append(vertex)

    def sources(self, verb: Verb, target: ObjectRef) -> list[ObjectRef]:
        """Return the objects that have such an edge to a target, in the order they were added."""
        return list(self._sources.get((verb, target), ()))

    def targets(self, source: ObjectRef, verb: Verb) -> list[ObjectRef]:
        """Return the single objects that one of the graph's objects has such an edge to."""
        edges = self.vertices[source].edges if source in self.vertices else ()
        return [e.target for e in edges if e.verb is verb and isinstance(e.target, ObjectRef)]

    def selected(self, selector: Selector) -> list[Vertex]:
        """Return the pods that a selector matches, and the workloads that make such pods."""
        namespace = selector.namespace
        keys = [(namespace,), *((namespace, *pair) for pair in required_labels(selector.labels))]
        # Every match is in each of these index entries, so only the shortest is searched.
        candidates = min((self._by_label.get(key, []) for key in keys), key=len)
        return [each for each in candidates if matches(selector.labels, each.pod_labels or {})]

    def has_listed(self, kind: GroupKind, namespace: str) -> bool:
        """Tell whether the graph has every object of a kind in a namespace."""
        return (kind, "") in self.fully_listed or (kind, namespace) in self.fully_listed

    def broken_edges(self, vertex: Vertex) -> Iterator[tuple[Edge, Break]]:
        """Yield each required edge of an object that is known not to hold."""
        for edge in vertex.edges:
            if not edge.optional and (broken := self.judge(vertex, edge)):
                yield edge, broken

    def judge(self, source: Vertex, edge: Edge) -> Break | None:
        """Say why an edge does not hold; None if it does, or if its target's kind was not read."""
        if isinstance(edge.target, Selector):
            return self._judge_selector(source, edge, edge.target)
        ref, target = edge.target, self.vertices.get(edge.target)
        if edge.verb not in MUST_EXIST:  # The source works without such a target, as with an owner.
            return None
        if target is None:
            is_known_missing = self.has_listed(ref.kind, ref.namespace)
            if not is_known_missing or self._is_unneeded_class(claim=source.ref, needed=ref):
                return None
            return Break(EdgeFault.OBJECT, ref, f"{ref} does not exist")
        if (
            edge.key_or_port
            and target.keys_and_ports is not None
            and edge.key_or_port not in target.keys_and_ports
        ):
            fault, part = (
                (EdgeFault.KEY, "key") if edge.verb is Verb.READS else (EdgeFault.PORT, "port")
            )
            return Break(fault, ref, f"{ref} has no {part} {edge.key_or_port}")
        return None

    def _judge_selector(self, source: Vertex, edge: Edge, selector: Selector) -> Break | None:
        """Say why a Service's or budget's selector finds no pods, or not its target port on them.

        Return None if it holds, or if pods were not listed. A workload's own selector is not
        judged.
        """
        has_pod_spec = source.pod_labels is not None
        is_judged = edge.verb in (Verb.SELECTS, Verb.TARGETS_PORT) and not has_pod_spec
        if not (is_judged and self.has_listed(gvk.POD, selector.namespace)):
            return None
        # A finished or terminating pod does not count, but a workload does, even if scaled to zero.
        selected = [v for v in self.selected(selector) if v.is_in_use or v.ref.kind != gvk.POD]
        if edge.verb is Verb.SELECTS:
            message = f"{source.ref} selects no pods ({selector.labels})"
            return None if selected else Break(EdgeFault.PODS, source.ref, message)
        ports = {port for each in selected for port in each.keys_and_ports or ()}
        numbers = {port for port in ports if port.isdecimal()}
        names, is_number = ports - numbers, edge.key_or_port.isdecimal()
        may_be_undeclared = is_number and may_have_undeclared_ports(numbers, names)
        # Having no pods is reported once, for the SELECTS edge, and not again for each port.
        if not selected or edge.key_or_port in ports or may_be_undeclared:
            return None
        ports_to_name = sorted(numbers if is_number else names or numbers)
        declared = f", only {', '.join(ports_to_name)}" if ports_to_name else ""
        message = (
            f"{source.ref} targets port {edge.key_or_port}, which its pods do not declare{declared}"
        )
        return Break(EdgeFault.PORT, source.ref, message)

    def _is_unneeded_class(self, claim: ObjectRef, needed: ObjectRef) -> bool:
        """Tell whether `needed` is a StorageClass that a claim can do without.

        It can if a hand-made volume is reserved for it, or is free and has that class.
        """
        is_reserved = (Verb.RESERVED_FOR, claim) in self._sources
        is_class = needed.kind == gvk.STORAGE_CLASS
        return is_class and (is_reserved or needed in self._classes_of_free_volumes)


def may_have_undeclared_ports(numbers: Sized, names: Iterable[str]) -> bool:
    """Tell whether pods probably listen on a port that they do not declare.

    That is so if they declare none, or only side ports such as for metrics. The arguments are their
    ports' numbers and names.
    """
    return sum(bool(_SIDE_PORT.search(name)) for name in names) >= len(numbers)


def _is_in_use(obj: Body) -> bool:
    """Tell whether an object is in use, so that what it refers to has to be there."""
    if is_terminating(obj) or dig(obj, "status", "phase") in ("Succeeded", "Failed"):
        return False
    if pod_spec_path(obj) is None:
        return True
    return not (
        has_finished(obj) or dig(obj, "spec", "replicas") == 0 or dig(obj, "spec", "suspend")
    )


def _ports(ports: Iterable[Body], number_key: str) -> frozenset[str]:
    """Collect the numbers and the names of ports, as text."""
    return frozenset(
        str(port[key]) for port in ports for key in (number_key, "name") if port.get(key)
    )


def _container_ports(obj: Body) -> frozenset[str]:
    """Collect the numbers and the names of the ports that a pod's containers declare."""
    return _ports(
        (p for _, each in containers(obj) for p in items(each, "ports")), number_key="containerPort"
    )


def _service_ports(service: Body) -> frozenset[str] | None:
    """Collect the numbers and the names of a Service's ports; None if it takes any."""
    if dig(service, "spec", "type") == "ExternalName":
        return None  # Any port passes through.
    return _ports(items(service, "spec", "ports"), number_key="port")


def _keys(obj: Body) -> frozenset[str]:
    """Collect the keys of a ConfigMap or a Secret."""
    maps = (obj.get(field) for field in ("data", "binaryData", "stringData"))
    return frozenset(key for each in maps if isinstance(each, dict) for key in each)


def _webhook_names(configuration: Body) -> frozenset[str]:
    """Collect the names of the webhooks in a mutating or validating webhook configuration."""
    return frozenset(str(each.get("name")) for each in items(configuration, "webhooks"))


_KEY_AND_PORT_READERS: dict[GroupKind, Callable[[Body], frozenset[str] | None]] = {
    gvk.CONFIG_MAP: _keys,
    gvk.SECRET: _keys,
    gvk.SERVICE: _service_ports,
    gvk.MUTATING_WEBHOOKS: _webhook_names,
    gvk.VALIDATING_WEBHOOKS: _webhook_names,
}
