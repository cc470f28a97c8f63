"""Explains a pod that the scheduler has turned down."""

import re
from typing import NamedTuple

from kconsole.providers.kubernetes.scheduling.demand import Demand
from kconsole.providers.kubernetes.scheduling.explanation import (
    by_misfit,
    explain,
    requested,
    wanted_labels,
)
from kconsole.providers.kubernetes.scheduling.fit import Misfit, Nodes

_SHORT_OF = re.compile(r"Insufficient ([\w./-]*\w)")


class WhyPending(NamedTuple):
    cause: str
    nodes: dict[Misfit, list[str]]
    """Those that do not take it, the most telling group first; empty where that is not known."""


def why_pending(pod: Demand, message: str, nodes: Nodes | None) -> WhyPending:
    """Say why a pod fits on no node, and group the nodes by their reason (misfit) if known.

    If our own check rules out every node, give its reasons. If a node seems to fit, or the nodes
    are not known, add what the pod asks for to the scheduler's `message`; the text is empty if
    there is nothing to add.
    """
    misfits = nodes.misfits(pod) if nodes else {}
    if nodes and all(misfits.values()):
        return WhyPending(explain(pod, nodes, misfits), by_misfit(misfits))
    asks = [requested(pod, _SHORT_OF.findall(message))]  # From "Insufficient cpu" and the like.
    asks += [wanted_labels(pod)] if "node affinity/selector" in message else []
    asked = " and ".join(filter(None, asks))
    return WhyPending(f"it asks for {asked}, and {message.rstrip('.')}" if asked else "", nodes={})
