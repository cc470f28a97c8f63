"""Orders a cluster's node groups and add-ons, which do not refer to each other.

A change runs after every change that `provides` a key that it `needs`; deletes go the other way
round. A new node needs the network's add-ons, and the other add-ons need nodes. In an upgrade,
where all of them run already, the nodes come first.
"""

from kconsole.model.body import Body
from kconsole.model.state import State
from kconsole.providers.aws.resource_type import Order

_NEEDED_BY_NODES = ("vpc-cni", "kube-proxy", "eks-pod-identity-agent")
"""These are DaemonSets, which are healthy without any node."""


def of_node_group(state: State, live: Body | None, order: Order) -> Order:
    """Add to `order` what a node group provides and needs; a write runs after what it needs.

    Every group provides nodes. A create or a delete needs the "network": add-ons such as vpc-cni.
    A group that changes its version provides upgraded nodes too, which those add-ons wait for.
    """
    cluster = state.address.scope
    nodes = "nodes", cluster
    if not (live and state.present):
        # `after_writes` holds a delete until the groups that stay are ready for its pods.
        return order.plus(provides=[nodes], needs=[("network", cluster)])._replace(
            after_writes=(nodes,)
        )
    is_upgraded = state.body.get("version", live["version"]) != live["version"]
    return order.plus(provides=[nodes, ("upgraded nodes", cluster)] if is_upgraded else [nodes])


def of_addon(state: State, live: Body | None, order: Order) -> Order:
    """Add an add-on's dependency keys to `order`. Most add-ons just need nodes.

    An add-on that nodes need, such as vpc-cni, provides the network instead. If it is installed
    already (`live`), it waits for the nodes' upgrade.
    """
    cluster = state.address.scope
    if state.address.name not in _NEEDED_BY_NODES:
        return order.plus(needs=[("nodes", cluster)])
    return order.plus(
        provides=[("network", cluster)], needs=[("upgraded nodes", cluster)] if live else []
    )


def of_fargate_profile(state: State, order: Order) -> Order:
    """Add to a Fargate profile's order that it provides nodes, for which add-ons wait.

    `after_writes` holds its delete until the node groups and profiles that stay are ready.
    """
    cluster = state.address.scope
    nodes = "nodes", cluster
    return order.plus(provides=[nodes])._replace(after_writes=(nodes,))
