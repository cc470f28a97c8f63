"""Polls the metrics API, which cannot be watched, and keeps the last few answers for trends."""

import time
from collections import defaultdict, deque
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from kconsole.model.errors import TargetError
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import gvk, selectors
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind
from kconsole.providers.kubernetes.scheduling import usage
from kconsole.providers.kubernetes.scheduling.usage import Amounts

POLL_SECONDS = 15
"""As often as metrics-server measures."""
_TREND_POINTS = 20
_MOST_PODS_OVER_ALL_SAMPLES = 30_000
"""Pods, over all the samples of one list: a large cluster gets a shorter trend."""
_RECENT_LISTS_KEPT = 4

_Name = tuple[str, str]
"""A namespace and a name."""


class ResourceUse(NamedTuple):
    amounts: Amounts
    pods: int
    """How many pods it is the sum of."""


class Sample:
    """One answer of the metrics API."""

    def __init__(self) -> None:
        self.taken_at = time.monotonic()
        self.used: dict[_Name, Amounts] = {}
        self._labels: dict[_Name, dict[str, str]] = {}
        self._by_namespace_and_label: dict[tuple[str, ...], list[_Name]] = defaultdict(list)

    def add(self, name: _Name, labels: dict[str, str], amounts: Amounts) -> None:
        """Store the use of a pod or a node, and index it by namespace and by each label.

        `name` is a namespace and a name.
        """
        self.used[name], self._labels[name] = amounts, labels
        namespace, _ = name
        for key in ((namespace,), *((namespace, *label) for label in labels.items())):
            self._by_namespace_and_label[key].append(name)

    def use_of(self, address: Address, selector: str) -> ResourceUse | None:
        """Return the use of a pod or a node, or of the pods that a selector takes; None if none."""
        names = [(address.scope, address.name)]
        if selector:
            keys: list[tuple[str, ...]] = [
                (address.scope, *label) for label in selectors.required_labels(selector)
            ]
            # Search only the shortest index entry: that of a required label, or else the namespace.
            candidates = min(
                (self._by_namespace_and_label.get(k, []) for k in keys or [(address.scope,)]),
                key=len,
            )
            names = [name for name in candidates if selectors.matches(selector, self._labels[name])]
        found = [self.used[name] for name in names if name in self.used]
        return ResourceUse(usage.total(found), len(found)) if found else None


class UsagePoller:
    """Shares one poll among every list and pane that shows usage."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._polls = SingleFlightCache()
        self._samples: dict[tuple[APIResource, str], deque[Sample]] = {}

    def close(self) -> None:
        self._polls.clear()

    async def is_served(self, kind: GroupKind) -> bool:
        """Tell whether metrics apply to a kind, and the cluster serves the metrics API."""
        if kind not in usage.MEASURED_KINDS:
            return False
        return (await self._cluster.catalog()).find(_api_for(kind).group_kind) is not None

    async def samples(self, kind: GroupKind, namespace: str) -> list[Sample]:
        """Return the recent samples, the latest last; none if there is no fresh one."""
        if not await self.is_served(kind):
            return []
        api, now = _api_for(kind), time.monotonic()
        # A poll of all namespaces within the last two intervals serves for any one of them.
        everywhere = self._samples.get((api, ""))
        if everywhere and everywhere[-1].taken_at > now - 2 * POLL_SECONDS:
            namespace = ""
        key = api, namespace if api.namespaced else ""
        # Share a poll from within the last interval, less a second, so that a caller who asks once
        # in each interval always gets a new one.
        is_fresh = await self._polls.get(
            key, partial(self._poll, *key), since=now - POLL_SECONDS + 1
        )
        return list(self._samples.get(key, ())) if is_fresh else []

    async def _poll(self, api: APIResource, namespace: str) -> bool:
        """List the metrics once, and add them to the recent samples. Tell whether that worked."""
        sample = Sample()
        with suppress(TargetError):
            async for page, _ in self._cluster.pages(api, namespace):
                for metrics in page:
                    metadata = metrics["metadata"]
                    name = metadata.get("namespace", ""), metadata["name"]
                    sample.add(name, metadata.get("labels", {}), usage.used(metrics))
            # Popping moves this list to the end of the dict, of which only the last few are kept.
            earlier = self._samples.pop((api, namespace), ())
            recent = (
                s for s in earlier if s.taken_at > sample.taken_at - _TREND_POINTS * POLL_SECONDS
            )
            # To bound memory, a list of many pods keeps a shorter trend.
            max_samples = max(
                1, min(_TREND_POINTS, _MOST_PODS_OVER_ALL_SAMPLES // max(1, len(sample.used)))
            )
            self._samples[api, namespace] = deque([*recent, sample], max_samples)
            self._samples = dict(list(self._samples.items())[-_RECENT_LISTS_KEPT:])
            return True
        return False


def _api_for(kind: GroupKind) -> APIResource:
    return gvk.NODE_METRICS_API if kind == gvk.NODE else gvk.POD_METRICS_API
