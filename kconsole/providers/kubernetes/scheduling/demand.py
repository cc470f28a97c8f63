"""Reduces a pod to what it asks of a node, and a node to what it offers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from kconsole.model.body import Body, dig
from kconsole.model.quantity import amounts
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects.fields import condition, items, pod_spec_path
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches
from kconsole.providers.kubernetes.scheduling.pod_resources import requests_of

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NAME_FIELD = "metadata.name"


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @classmethod
    def of(cls, taint: Body) -> Self:
        return cls(*(str(taint.get(field) or "") for field in cls._fields))

    def is_tolerated_by(self, toleration: Body) -> bool:
        """Tell whether a toleration matches this taint. An empty key or effect matches any."""
        has_value = (toleration.get("value") or "") == self.value
        return (
            (toleration.get("effect") or self.effect) == self.effect
            and (toleration.get("key") or self.key) == self.key
            and (toleration.get("operator") == "Exists" or has_value)
        )

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable", value="", effect="NoSchedule")
_TAINT_BY_READY_STATUS = {
    "False": Taint("node.kubernetes.io/not-ready", value="", effect="NoSchedule"),
    "Unknown": Taint("node.kubernetes.io/unreachable", value="", effect="NoSchedule"),
}


@value_class(slots=True)
class Offer:
    """What a node offers to pods: its labels, its taints and its allocatable resources."""

    name: str
    labels: Mapping[str, str]
    taints: frozenset[Taint]
    """Those that keep pods off it, with the ones that its cordon or its state is about to bring."""
    allocatable: Mapping[str, float]

    @classmethod
    def of(cls, node: Body) -> Self:
        """Read a node, with the taints that its cordon or its Ready condition is about to bring."""
        # The cordon's taint lags behind `spec.unschedulable`, so that field alone decides on it.
        taints = {Taint.of(each) for each in items(node, "spec", "taints")} - {CORDON}
        if dig(node, "spec", "unschedulable"):
            taints.add(CORDON)
        if not_ready := _TAINT_BY_READY_STATUS.get(condition(node, "Ready").get("status", "")):
            taints.add(not_ready)
        return cls(
            node["metadata"]["name"],
            dig(node, "metadata", "labels", default={}),
            frozenset(each for each in taints if each.effect != "PreferNoSchedule"),
            amounts(dig(node, "status", "allocatable")),
        )

    def matches_any(self, terms: Iterable[Body]) -> bool:
        """Tell whether this node meets any term of a node affinity. An empty term is never met."""
        labels = {**self.labels, _NAME_FIELD: self.name}  # So that matchFields can be judged alike.
        expressions = map(expressions_of, terms)
        return any(each and all(_holds(one, labels) for one in each) for each in expressions)


class PodTerm(NamedTuple):
    """The pods that an affinity or a spread constraint is about, and the label of their domain."""

    selector: str
    namespaces: tuple[str, ...]
    """Empty for all."""
    topology_key: str
    max_skew: int = 0

    def selects(self, pod: "Demand") -> bool:
        in_namespace = not self.namespaces or pod.namespace in self.namespaces
        return in_namespace and matches(self.selector, pod.labels)


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        addresses = {self.address, other.address}
        is_same_port = self.number == other.number and self.protocol == other.protocol
        return is_same_port and (len(addresses) == 1 or "0.0.0.0" in addresses)


@value_class(slots=True)
class Demand:
    """What a pod, or each pod of a workload, asks of a node."""

    namespace: str
    labels: Mapping[str, str]
    requests: Mapping[str, float]
    node: str = ""
    """The node that it has; empty if it has none yet."""
    host_ports: tuple[HostPort, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    pod_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[PodTerm, ...] = ()
    node_selector: str = ""
    node_affinity: tuple[Body, ...] = ()
    """Terms of which one must match, if there are any."""
    tolerations: tuple[Body, ...] = ()
    volume_affinities: tuple[tuple[Body, ...], ...] = ()
    """The node affinity of each volume that it mounts."""

    @classmethod
    def of_placed(cls, pod: Body) -> Self:
        """Read a pod that has a node: only what bears on where others fit, which is quicker."""
        namespace, spec = pod["metadata"].get("namespace", ""), pod["spec"]
        anti_affinity = _pod_terms(spec, "podAntiAffinity", namespace) if "affinity" in spec else ()
        return cls(
            namespace,
            pod["metadata"].get("labels") or {},
            requests_of(spec),
            spec.get("nodeName", ""),
            tuple(_host_ports(spec)),
            anti_affinity=anti_affinity,
        )

    @classmethod
    def of(cls, obj: Body) -> Self:
        """Read a pod, or the template of a workload's pods."""
        path = pod_spec_path(obj) or ("spec",)
        namespace, spec = dig(obj, "metadata", "namespace", default=""), dig(obj, *path, default={})
        return cls(
            namespace,
            dig(obj, *path[:-1], "metadata", "labels", default={}),
            requests_of(spec),
            host_ports=tuple(_host_ports(spec)),
            anti_affinity=_pod_terms(spec, "podAntiAffinity", namespace),
            pod_affinity=_pod_terms(spec, "podAffinity", namespace),
            spread=tuple(_spread_terms(spec, namespace)),
            node_selector=label_selector(dig(spec, "nodeSelector")),
            node_affinity=tuple(
                items(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
            ),
            tolerations=tuple(items(spec, "tolerations")),
        )

    def with_volumes(self, volumes: Iterable[Body]) -> Self:
        """Return the demand with the node affinities of the PersistentVolumes that it mounts."""
        path = ("spec", "nodeAffinity", "required", "nodeSelectorTerms")
        affinities = (tuple(items(volume, *path)) for volume in volumes)
        return replace(self, volume_affinities=tuple(filter(None, affinities)))

    def untolerated(self, node: Offer) -> set[Taint]:
        """Return the taints that keep it off a node."""
        return {t for t in node.taints if not any(map(t.is_tolerated_by, self.tolerations))}


def expressions_of(term: Body) -> list[Body]:
    """Return what one term of a node affinity asks of labels and of the node's name."""
    return [*items(term, "matchExpressions"), *items(term, "matchFields")]


def _holds(expression: Body, labels: Mapping[str, str]) -> bool:
    """Tell whether a node's labels meet one requirement of a node affinity."""
    if expression.get("operator") not in ("Gt", "Lt"):
        return matches(label_selector({"matchExpressions": [expression]}), labels)
    try:
        difference = int(labels[expression["key"]]) - int(expression["values"][0])
    except (LookupError, TypeError, ValueError):
        return False
    return difference > 0 if expression["operator"] == "Gt" else difference < 0


def _host_ports(spec: Body) -> Iterator[HostPort]:
    """Yield the ports that a pod takes on its node: with hostNetwork, all its containers' ports."""
    for container in items(spec, "containers"):
        for port in items(container, "ports"):
            number = port.get("containerPort" if spec.get("hostNetwork") else "hostPort")
            if number:
                yield HostPort(number, port.get("protocol", "TCP"), port.get("hostIP", "0.0.0.0"))


def _pod_terms(spec: Body, field: str, namespace: str) -> tuple[PodTerm, ...]:
    """Read the required terms of a pod affinity or anti-affinity.

    Terms with matchLabelKeys, or with a namespaceSelector that is not empty, are not modelled, and
    so left out. An empty namespaceSelector means all namespaces, which a PodTerm writes as `()`.
    """
    return tuple(
        PodTerm(
            label_selector(term["labelSelector"]),
            () if "namespaceSelector" in term else tuple(term.get("namespaces") or [namespace]),
            str(term.get("topologyKey")),
        )
        for term in items(spec, "affinity", field, _REQUIRED)
        if term.get("labelSelector") is not None
        if not (term.get("namespaceSelector") or term.get("matchLabelKeys"))
    )


def _spread_terms(spec: Body, namespace: str) -> Iterator[PodTerm]:
    """Read a pod's DoNotSchedule spread constraints, less those with options not modelled here."""
    unusual = ("matchLabelKeys", "nodeAffinityPolicy", "nodeTaintsPolicy")
    for each in items(spec, "topologySpreadConstraints"):
        is_hard = each.get("whenUnsatisfiable") == "DoNotSchedule"
        selector = label_selector(each.get("labelSelector"))
        if is_hard and selector and not any(map(each.get, unusual)):
            yield PodTerm(selector, (namespace,), str(each.get("topologyKey")), each["maxSkew"])
