"""Finds, for each node, what keeps a pod off it.

A rule that is not judged here, such as one for devices, never keeps a pod off: "it fits on no
node" is certain, and "it fits" is not.

A `Demand` is what a pod asks of a node, and an `Offer` is what a node has.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto

from kconsole.providers.kubernetes.objects.selectors import matches
from kconsole.providers.kubernetes.scheduling.demand import CORDON, Demand, Offer, PodTerm, Taint

_Domain = tuple[str, str]
"""A topology key and its value: the nodes that have this label."""
_ROUNDING = 1e-6
"""Sums of millicores are not exact as floats."""


class Misfit(Enum):
    """Why a node does not take a pod. The first that applies is given: the lasting first."""

    NODE_SELECTOR = auto()
    NODE_AFFINITY = auto()
    VOLUME = auto()
    TAINT = auto()
    TOO_SMALL = auto()
    HOST_PORT = auto()
    POD_AFFINITY = auto()
    ANTI_AFFINITY = auto()
    SPREAD = auto()
    FULL = auto()
    UNWELL = auto()
    """It would take the pod, were it not down or under pressure."""
    CORDONED = auto()


def is_from_node_condition(taint: Taint) -> bool:
    """Tell whether Kubernetes sets a taint because a node is down or under pressure."""
    return taint.key.startswith("node.kubernetes.io/") and taint.key != CORDON.key


class Nodes:
    """A cluster's nodes, and the unfinished pods that are known to be on them."""

    def __init__(self, offers: Iterable[Offer], placed: Iterable[Demand] = ()) -> None:
        self.offers = {offer.name: offer for offer in offers}
        self._pods: dict[str, list[Demand]] = defaultdict(list)
        self._requested: dict[str, Counter[str]] = defaultdict(Counter)
        for pod in placed:
            self.place(pod, pod.node)

    def place(self, pod: Demand, node: str) -> None:
        """Count a pod as being on a node."""
        if node in self.offers:
            self._pods[node].append(pod if pod.node == node else replace(pod, node=node))
            self._requested[node].update(pod.requests, pods=1)

    def free(self, node: str, resource: str) -> float:
        """Return how much of a resource no pod has asked for. The resource `pods` counts them."""
        return self.offers[node].allocatable.get(resource, 0) - self._requested[node][resource]

    def lacking(self, pod: Demand, node: str, *, even_if_empty: bool = False) -> list[str]:
        """Name the resources, pod slots included, of which a node has too little left for a pod."""
        allocatable = self.offers[node].allocatable
        # With `even_if_empty`, compare with all that the node has, as if no pod were on it.
        return [
            resource
            for resource, amount in {**pod.requests, "pods": 1}.items()
            if amount - _ROUNDING
            > (allocatable.get(resource, 0) if even_if_empty else self.free(node, resource))
        ]

    def misfits(self, pod: Demand) -> dict[str, Misfit | None]:
        """Say of each node what keeps a pod off it; None where the pod fits."""
        neighbours = _Neighbours(pod, self.offers, [p for on in self._pods.values() for p in on])
        return {
            name: next(self._misfits(pod, node, neighbours), None)
            for name, node in self.offers.items()
        }

    def _misfits(self, pod: Demand, node: Offer, neighbours: "_Neighbours") -> Iterator[Misfit]:
        """Yield each reason why a node does not take a pod, the most permanent one first."""
        yield from _label_misfits(pod, node)
        if not all(map(node.matches_any, pod.volume_affinities)):
            yield Misfit.VOLUME
        taints = pod.untolerated(node)
        if any(not is_from_node_condition(taint) for taint in taints - {CORDON}):
            yield Misfit.TAINT
        if self.lacking(pod, node.name, even_if_empty=True):
            yield Misfit.TOO_SMALL
        taken = (port for other in self._pods[node.name] for port in other.host_ports)
        if pod.host_ports and any(a.clashes_with(b) for a in taken for b in pod.host_ports):
            yield Misfit.HOST_PORT
        yield from neighbours.misfits(node)
        if self.lacking(pod, node.name):
            yield Misfit.FULL
        # Temporary taints come last: a cordon, or a node that is down or under pressure.
        if taints:
            yield Misfit.CORDONED if taints == {CORDON} else Misfit.UNWELL


def _label_misfits(pod: Demand, node: Offer) -> list[Misfit]:
    """Return the nodeSelector or the node affinity as the misfit, if one rules a node out."""
    if not matches(pod.node_selector, node.labels):
        return [Misfit.NODE_SELECTOR]
    is_unwanted = pod.node_affinity and not node.matches_any(pod.node_affinity)
    return [Misfit.NODE_AFFINITY] if is_unwanted else []


class _Neighbours:
    """The topology domains, such as zones, that other pods open or close to one pod."""

    def __init__(self, pod: Demand, offers: dict[str, Offer], placed: list[Demand]) -> None:
        """Work out where anti-affinity forbids a pod, where affinity allows it, and its spread."""
        self._pod = pod
        self._offers = offers
        self._forbidden_domains = set(self._closed_by_anti_affinity(placed))
        terms = pod.pod_affinity
        # A placed pod satisfies the affinity only if it meets all the terms at once.
        companions = [p for p in placed if terms and all(t.selects(p) for t in terms)]
        self._affinity_domains = {each for t in terms for each in self._domains_of(companions, t)}
        # With no companion yet, a pod that matches its own affinity may go to any domain.
        self._is_first_of_group = not self._affinity_domains and all(t.selects(pod) for t in terms)
        self._pods_per_domain = {term: self._count_for_spread(term, placed) for term in pod.spread}

    def _domains_of(self, pods: Iterable[Demand], term: PodTerm) -> Iterator[_Domain]:
        """Yield the domain of each pod's node: the term's topology key, and that label's value."""
        values = (self._offers[each.node].labels.get(term.topology_key) for each in pods)
        return ((term.topology_key, value) for value in values if value is not None)

    def _closed_by_anti_affinity(self, placed: list[Demand]) -> Iterator[_Domain]:
        """Yield the domains of the placed pods that this pod avoids, and of those that avoid it."""
        for term in self._pod.anti_affinity:
            yield from self._domains_of(filter(term.selects, placed), term)
        for other in placed:
            for term in other.anti_affinity:
                if term.selects(self._pod):
                    yield from self._domains_of([other], term)

    def _count_for_spread(self, term: PodTerm, placed: list[Demand]) -> Counter[str]:
        """Count the pods that a spread constraint selects in each domain, empty ones included."""
        # As in the scheduler, a node counts only if the pod's selector and affinity allow it.
        eligible = {
            name: node
            for name, node in self._offers.items()
            if not _label_misfits(self._pod, node)
            if all(each.topology_key in node.labels for each in self._pod.spread)
        }
        counts = Counter({node.labels[term.topology_key]: 0 for node in eligible.values()})
        selected = (each for each in placed if each.node in eligible and term.selects(each))
        counts.update(value for _, value in self._domains_of(selected, term))
        return counts

    def misfits(self, node: Offer) -> Iterator[Misfit]:
        """Yield each of pod affinity, anti-affinity and spread that keeps the pod off a node."""
        for term in self._pod.pod_affinity:
            value = node.labels.get(term.topology_key)
            is_open = (
                self._is_first_of_group or (term.topology_key, value) in self._affinity_domains
            )
            if value is None or not is_open:
                yield Misfit.POD_AFFINITY
        if self._forbidden_domains and not self._forbidden_domains.isdisjoint(node.labels.items()):
            yield Misfit.ANTI_AFFINITY
        for term, counts in self._pods_per_domain.items():
            value, least = node.labels.get(term.topology_key), min(counts.values(), default=0)
            # The skew is measured as if the pod were here, and it counts if the term selects it.
            if value is None or counts[value] + term.selects(self._pod) - least > term.max_skew:
                yield Misfit.SPREAD
