"""Follows what the pods on each node request. It needs no metrics API."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.browse.usage.samples import ResourceUse
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.client.watch import (
    EventBatch,
    ListChunk,
    WatchExpired,
    WatchFailed,
    list_and_watch,
)
from kconsole.providers.kubernetes.objects.gvk import POD_API
from kconsole.providers.kubernetes.scheduling import usage
from kconsole.providers.kubernetes.scheduling.usage import UNFINISHED_PODS, Amounts

NodeLoads = Mapping[str, ResourceUse]
"""The requests and the number of pods, by node. A node without pods is not in it."""


async def watch_node_loads(client: Client) -> AsyncGenerator[NodeLoads | None]:
    """Yield each node's summed pod requests and pod count, whenever they change.

    Yield None while the pods cannot be watched.
    """
    requests_by_node: dict[str, dict[str, Amounts]] = defaultdict(dict)  # Then by pod uid.
    loads: dict[str, ResourceUse] = {}
    changed_nodes: set[str] = set()

    def store(pod: Body, *, is_gone: bool = False) -> None:
        """Update one pod's requests on its node, and mark that node if they have changed."""
        node, uid = dig(pod, "spec", "nodeName"), pod["metadata"]["uid"]
        requests = None if is_gone else usage.requested(pod)
        if requests_by_node[node].pop(uid, None) != requests:
            changed_nodes.add(node)
        if requests is not None:
            requests_by_node[node][uid] = requests

    query = {"fieldSelector": f"{UNFINISHED_PODS},spec.nodeName!="}
    has_yielded_loads = False
    async with aclosing(list_and_watch(client, POD_API.path(), query)) as updates:
        async for update in updates:
            match update:
                case ListChunk():
                    if update.first:  # A new list replaces all, so every node is summed again.
                        changed_nodes.update(requests_by_node)
                        requests_by_node.clear()
                    for pod in update.objects():
                        store(pod)
                    if not update.last:
                        continue
                case EventBatch(events):
                    for event in events:
                        store(event.body(), is_gone=event.type == "DELETED")
                case WatchExpired():  # This is routine, and a new list comes next.
                    continue
                case WatchFailed():
                    has_yielded_loads = False
                    yield None
                    continue
            if changed_nodes or not has_yielded_loads:
                for node in changed_nodes:
                    pods = requests_by_node[node]
                    loads[node] = ResourceUse(usage.total(pods.values()), len(pods))
                changed_nodes.clear()
                has_yielded_loads = True
                yield dict(loads)
