"""Orders a cluster's node groups and add-ons, which do not name each other.

A new node needs the network's add-ons, and the other add-ons need nodes. In an upgrade, where all
of them run already, the nodes come first.
"""

from kconsole.model.body import Body
from kconsole.model.state import State
from kconsole.providers.aws.resource_type import Order

_NEEDED_BY_NODES = ("vpc-cni", "kube-proxy", "eks-pod-identity-agent")
"""These are DaemonSets, which are healthy without any node."""


def of_node_group(state: State, live: Body | None, order: Order) -> Order:
    """Add to a node group's order that it provides nodes, and that a new one needs the network."""
    cluster = state.address.scope
    nodes = "nodes", cluster
    if not (live and state.present):
        # An old group is drained only once those that stay are ready for its pods.
        return order.plus(provides=[nodes], needs=[("network", cluster)])._replace(
            after_writes=(nodes,)
        )
    is_upgraded = state.body.get("version", live["version"]) != live["version"]
    return order.plus(provides=[nodes, ("upgraded nodes", cluster)] if is_upgraded else [nodes])


def of_addon(state: State, live: Body | None, order: Order) -> Order:
    """Add to an add-on's order that it needs nodes or, if nodes need it, provides the network."""
    cluster = state.address.scope
    if state.address.name not in _NEEDED_BY_NODES:
        return order.plus(needs=[("nodes", cluster)])
    return order.plus(
        provides=[("network", cluster)], needs=[("upgraded nodes", cluster)] if live else []
    )


def of_fargate_profile(state: State, order: Order) -> Order:
    """Add to a Fargate profile's order that it provides nodes, for which add-ons wait."""
    nodes = "nodes", state.address.scope
    return order.plus(provides=[nodes])._replace(after_writes=(nodes,))
