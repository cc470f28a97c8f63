"""Orders a cluster's node groups and add-ons, which do not name each other.

A new node needs the network's add-ons, and the other add-ons need nodes. In an upgrade, where all
of them run already, the nodes come first.
"""

from collections.abc import Hashable

from kconsole.model.body import Body
from kconsole.model.state import State

_NEEDED_BY_NODES = ("vpc-cni", "kube-proxy", "eks-pod-identity-agent")
"""These are DaemonSets, which are healthy without any node."""

_ProvidesAndNeeds = tuple[list[Hashable], list[Hashable]]


def of_node_group(state: State, live: Body | None) -> _ProvidesAndNeeds:
    cluster = state.address.scope
    if live and state.present:
        return [("nodes", cluster), ("running nodes", cluster)], []
    return [("nodes", cluster)], [("network", cluster)]


def of_addon(state: State, live: Body | None) -> _ProvidesAndNeeds:
    cluster = state.address.scope
    if state.address.name not in _NEEDED_BY_NODES:
        return [], [("nodes", cluster)]
    return [("network", cluster)], [("running nodes", cluster)] if live else []
