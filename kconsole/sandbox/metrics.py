"""Makes up usage figures, and serves them as the metrics API by means of two CRDs."""

import asyncio
import math
import time
import zlib
from collections import Counter, defaultdict
from contextlib import suppress

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.quantity import amounts
from kconsole.providers.kubernetes.apply.requests import APPLY
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import (
    CRD_API,
    NODE_METRICS_API,
    POD_METRICS_API,
    APIResource,
)
from kconsole.sandbox.container_life import timestamp
from kconsole.tasks import start_task

_SAMPLE_SECONDS = 5
_DEFAULT_REQUESTS = {"cpu": 0.05, "memory": 96 * 2**20}
_NODE_OVERHEAD = {"cpu": 0.4, "memory": 2**30}
_AMPLITUDES = {"cpu": 0.3, "memory": 0.03}


async def start(client: Client) -> None:
    """Create the PodMetrics and NodeMetrics CRDs, and start keeping their objects up to date."""
    for api in (POD_METRICS_API, NODE_METRICS_API):
        await client.request("POST", CRD_API.path(), body=_definition(api))
    start_task(_sample_for_ever(client), "sandbox usage figures")


def _definition(api: APIResource) -> Body:
    """Build the CRD that stands in for one kind of the metrics API."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    approval = {"api-approved.kubernetes.io": "unapproved, stands in for metrics-server"}
    return {
        "metadata": {"name": f"{api.plural}.{api.group}", "annotations": approval},
        "spec": {
            "group": api.group,
            "scope": "Namespaced" if api.namespaced else "Cluster",
            "names": {"plural": api.plural, "kind": api.kind},
            "versions": [{"name": api.version, "served": True, "storage": True, "schema": schema}],
        },
    }


async def _sample_for_ever(client: Client) -> None:
    """Every few seconds, apply the metrics objects, and delete those whose pod has stopped."""
    written: set[str] = set()
    while True:
        began = time.monotonic()
        with suppress(TargetError):
            samples = await _samples(client)
            for path, body in samples.items():
                with suppress(TargetError):  # Its namespace may be going.
                    query = {"fieldManager": "kubelet", "force": "true"}
                    await client.request("PATCH", path, query, body, content_type=APPLY)
            for path in written - samples.keys():
                with suppress(TargetError):
                    await client.request("DELETE", path)
            written = set(samples)
        # On a busy machine, spend at most about a tenth of the time on this.
        await asyncio.sleep(max(_SAMPLE_SECONDS, 10 * (time.monotonic() - began)))


async def _samples(client: Client) -> dict[str, Body]:
    """Build the objects that the metrics API should have now, by their paths."""
    samples: dict[str, Body] = {}
    usage_by_node: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in (await client.get("/api/v1/pods"))["items"]:
        statuses = items(pod, "status", "containerStatuses")
        running = {each["name"] for each in statuses if "running" in each["state"]}
        specs = [each for each in pod["spec"]["containers"] if each["name"] in running]
        usages = {each["name"]: _usage(pod, each) for each in specs}
        for usage in usages.values():
            usage_by_node[pod["spec"]["nodeName"]].update(usage)
        if usages:
            containers = [{"name": name, "usage": _in_units(u)} for name, u in usages.items()]
            samples |= _sample(POD_METRICS_API, pod, {"containers": containers})
    for node in (await client.get("/api/v1/nodes"))["items"]:
        used = {
            name: overhead + usage_by_node[node["metadata"]["name"]][name]
            for name, overhead in _NODE_OVERHEAD.items()
        }
        samples |= _sample(NODE_METRICS_API, node, {"usage": _in_units(used)})
    return samples


def _sample(api: APIResource, subject: Body, fields: Body) -> dict[str, Body]:
    """Build a pod's or node's metrics object, as a map of one entry from its API path."""
    metadata = {
        k: v for k, v in subject["metadata"].items() if k in ("name", "namespace", "labels")
    }
    head = {"apiVersion": api.api_version, "kind": api.kind, "metadata": metadata}
    path = api.path(metadata.get("namespace", ""), metadata["name"])
    return {path: head | {"timestamp": timestamp(), "window": f"{_SAMPLE_SECONDS}s"} | fields}


def _usage(pod: Body, container: Body) -> dict[str, float]:
    """Make up a container's cores and bytes in use, which swing around 60% of its requests."""
    requests = _DEFAULT_REQUESTS | amounts(dig(container, "resources", "requests"))
    # A slow sine wave, whose phase comes from the pod's name so that pods differ.
    wave = math.sin(time.time() / 20 + zlib.crc32(pod["metadata"]["name"].encode()))
    return {name: requests[name] * (0.6 + swing * wave) for name, swing in _AMPLITUDES.items()}


def _in_units(usage: dict[str, float]) -> dict[str, str]:
    """Write cores and bytes as the quantities that metrics-server gives."""
    return {"cpu": f"{usage['cpu'] * 1e9:.0f}n", "memory": f"{usage['memory'] / 1024:.0f}Ki"}
