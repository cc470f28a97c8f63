"""Describes a node: what it has, what its pods take of that, and what keeps pods away."""

from collections import Counter
from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.quantity import amounts, format_amount
from kconsole.model.resource import Fact, Section
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    fact,
    joined,
    section,
)
from kconsole.providers.kubernetes.browse.details.pods import taint_text
from kconsole.providers.kubernetes.objects.fields import has_finished, items
from kconsole.providers.kubernetes.scheduling.pod_resources import requests_of

_ROLE_PREFIX = "node-role.kubernetes.io/"
_NEARLY_FULL = 0.9


def node_facts(node: DescribedObject) -> Iterator[Fact]:
    labels, info = dig(node.body, "metadata", "labels", default={}), node.status("nodeInfo")
    roles = (key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX))
    yield from fact("Cordoned", node.spec("unschedulable"), warning=True)
    yield from fact("Taints", [taint_text(each) for each in items(node.body, "spec", "taints")])
    yield from fact("Roles", joined(*roles))
    machine = ("node.kubernetes.io/instance-type", "topology.kubernetes.io/zone")
    yield from fact("Machine", joined(*map(labels.get, machine), node.spec("providerID")))
    addresses = items(node.body, "status", "addresses")
    yield from fact(
        "Addresses", [f"{each.get('type')} {each.get('address')}" for each in addresses]
    )
    yield from fact("Pod range", node.spec("podCIDRs"))
    yield from fact("Kubelet", dig(info, "kubeletVersion"))
    yield from fact("Runtime", dig(info, "containerRuntimeVersion"))
    system = (dig(info, key) for key in ("osImage", "kernelVersion", "architecture"))
    yield from fact("System", joined(*system))


def allocation(node: DescribedObject) -> Section:
    """Tabulate each resource's capacity and allocatable beside its pods' requests and limits."""
    capacity, allocatable = (amounts(node.status(field)) for field in ("capacity", "allocatable"))
    running = [pod for pod in node.pods or () if not has_finished(pod)]
    requests, limits = Counter[str](pods=len(running)), Counter[str]()
    for pod in running:
        requests.update(requests_of(pod["spec"]))
        limits.update(_limits_of(pod["spec"]))
    # Where the pods could not be read, their two columns are left out.
    pod_totals = () if node.pods is None else (requests, limits)
    rows = [
        Fact(
            (
                name,
                format_amount(name, capacity.get(name, available)),
                format_amount(name, available),
                *(_share(name, total.get(name, 0), available) for total in pod_totals),
            ),
            warning=requests.get(name, 0) > available * _NEARLY_FULL,
        )
        for name, available in allocatable.items()
        if available
    ]
    heading = Fact(("", "capacity", "allocatable", "requested", "limits")[: 3 + len(pod_totals)])
    return section("Allocation", [heading, *rows] if rows else [])


def _limits_of(spec: Body) -> dict[str, float]:
    """Total a pod's limits, by passing them off as requests to `requests_of`, which sums those."""

    def as_requests(holder: Body) -> Body:
        """Return a pod spec or a container with its limits put in the place of its requests."""
        limits = dig(holder, "resources", "limits")
        return holder | {"resources": limits and {"requests": limits}}

    fields = ("containers", "initContainers")
    each_container = {field: list(map(as_requests, items(spec, field))) for field in fields}
    return requests_of(as_requests(spec) | each_container)


def _share(name: str, amount: float, allocatable: float) -> str:
    """Write an amount of a resource with its percentage of a node's allocatable."""
    return f"{format_amount(name, amount)} ({amount / allocatable:.0%})" if amount else "0"
