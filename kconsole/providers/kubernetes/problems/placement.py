"""Tells whether a pod would fit a node, so that a node's trouble is not blamed for every pod's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from kconsole.model.body import Body, dig
from kconsole.model.quantity import amounts
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches

_NAME_FIELD = "metadata.name"


@dataclass(frozen=True, slots=True)
class Offer:
    """What a node has."""

    labels: Mapping[str, str]
    """With its name, by which a DaemonSet's pod asks for it."""
    allocatable: Mapping[str, float]

    @classmethod
    def of(cls, node: Body) -> Self:
        labels = dig(node, "metadata", "labels", default={})
        allocatable = amounts(dig(node, "status", "allocatable"))
        return cls({**labels, _NAME_FIELD: node["metadata"]["name"]}, allocatable)


@dataclass(frozen=True, slots=True)
class Demand:
    """What a pod asks of a node."""

    node_selector: str
    affinities: tuple[str, ...]
    """Label selectors of which one must match, if there are any."""
    requests: Mapping[str, float]

    @classmethod
    def of(cls, pod: Body) -> Self:
        required = "requiredDuringSchedulingIgnoredDuringExecution"
        affinities = []
        for term in items(pod, "spec", "affinity", "nodeAffinity", required, "nodeSelectorTerms"):
            expressions = [*items(term, "matchExpressions"), *items(term, "matchFields")]
            affinities.append(label_selector({"matchExpressions": expressions}))
        requests: Counter[str] = Counter()
        for container in items(pod, "spec", "containers"):
            requests.update(amounts(dig(container, "resources", "requests")))
        return cls(label_selector(dig(pod, "spec", "nodeSelector")), tuple(affinities), requests)

    @property
    def wanted_labels(self) -> str:
        """Write the node selector and the required affinities on one line."""
        return " and ".join(filter(None, (self.node_selector, " or ".join(self.affinities))))

    def fits(self, offer: Offer) -> bool:
        """Tell whether the node could take the pod, were it well and empty."""
        return (
            matches(self.node_selector, offer.labels)
            and any(matches(each, offer.labels) for each in self.affinities or ("",))
            and all(offer.allocatable.get(name, 0) >= n for name, n in self.requests.items())
        )
