"""Puts into words why a pod fits on no node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from kconsole.model.body import Body
from kconsole.model.quantity import format_amount
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.objects.selectors import label_selector
from kconsole.providers.kubernetes.scheduling.demand import CORDON, Demand, expressions_of
from kconsole.providers.kubernetes.scheduling.fit import Misfit, Nodes, is_from_node_condition

_NOT_ASKED_FOR_BY_POD = (Misfit.NODE_SELECTOR, Misfit.NODE_AFFINITY, Misfit.VOLUME)
"""Nodes that a pod does not ask for matter only if there are no others."""


def by_misfit(misfits: Mapping[str, Misfit | None]) -> dict[Misfit, list[str]]:
    """Group the nodes that do not take a pod by their reason, the most telling group first.

    Larger groups come first, and on a tie the more temporary reason, which has the higher `value`.
    Nodes that the pod's own selector, affinity or volume rules out come last.
    """
    groups: dict[Misfit, list[str]] = defaultdict(list)
    for node, misfit in misfits.items():
        if misfit:
            groups[misfit].append(node)
    order = sorted(groups, key=lambda m: (m in _NOT_ASKED_FOR_BY_POD, -len(groups[m]), -m.value))
    return {misfit: groups[misfit] for misfit in order}


def explain(pod: Demand, nodes: Nodes, misfits: Mapping[str, Misfit | None]) -> str:
    """Say what keeps a pod off the nodes, as in "3 of 4 nodes are cordoned; 1 is too small…"."""
    parts: list[str] = []
    for misfit, names in by_misfit(misfits).items():
        if parts:  # Only the first group says how many nodes there are in all.
            count = str(len(names))
        elif len(names) < len(misfits):
            count = f"{len(names)} of {pluralize(len(misfits), 'node')}"
        else:
            count = f"all {len(names)} nodes" if len(names) > 1 else f"node {names[0]}"
        parts.append(f"{count} {_reason(misfit, pod, nodes, names)}")
    return "; ".join(parts) or "the cluster has no nodes"


def wanted_labels(pod: Demand) -> str:
    """Write a pod's node selector and its required affinity on one line."""
    return " and ".join(filter(None, (pod.node_selector, written_terms(pod.node_affinity))))


def requested(pod: Demand, resources: Iterable[str]) -> str:
    """Write what a pod asks for of some resources, as in "500m cpu and 1Gi memory"."""
    asked = (each for each in resources if each in pod.requests)
    return " and ".join(f"{format_amount(each, pod.requests[each])} {each}" for each in asked)


def _reason(misfit: Misfit, pod: Demand, nodes: Nodes, names: list[str]) -> str:
    """Say what some nodes have in common, in words that follow their number."""
    are, have, s = ("is", "has", "s") if len(names) == 1 else ("are", "have", "")
    match misfit:
        case Misfit.NODE_SELECTOR:
            return f"lack{s} the labels that its nodeSelector asks for, {pod.node_selector}"
        case Misfit.NODE_AFFINITY:
            return f"lack{s} what its node affinity asks for, {written_terms(pod.node_affinity)}"
        case Misfit.VOLUME:
            needs = _one_of(map(written_terms, pod.volume_affinities))
            return f"cannot reach its volume, which needs {needs}"
        case Misfit.TAINT:
            found = (t for name in names for t in pod.untolerated(nodes.offers[name]) - {CORDON})
            taints = sorted({str(taint) for taint in found if not is_from_node_condition(taint)})
            return f"{have} a taint that it does not tolerate, {join_truncated(taints)}"
        case Misfit.TOO_SMALL | Misfit.FULL:
            return _shortage(pod, nodes, names, even_if_empty=misfit is Misfit.TOO_SMALL)
        case Misfit.HOST_PORT:
            ports = join_truncated([str(port.number) for port in pod.host_ports])
            return f"{have} its host port in use, {ports}"
        case Misfit.POD_AFFINITY:
            selector = _one_of(str(term.selector) for term in pod.pod_affinity)
            return f"{are} not beside the pods that its affinity asks for, {selector}"
        case Misfit.ANTI_AFFINITY if pod.anti_affinity:
            limits = _one_of(
                f"one pod with {term.selector} per {term.topology_key.rpartition('/')[2]}"
                for term in pod.anti_affinity
            )
            return f"{are} ruled out by its anti-affinity: {limits}"
        case Misfit.ANTI_AFFINITY:
            return f"{are} ruled out by another pod's anti-affinity"
        case Misfit.SPREAD:
            return f"would break its spread over {_one_of(t.topology_key for t in pod.spread)}"
        case Misfit.UNWELL:
            return f"{are} down or under pressure"
        case Misfit.CORDONED:
            return f"{are} cordoned"


def _one_of(constraints: Iterable[str]) -> str:
    """Name all of a pod's constraints of one sort, since any of them may be the one at fault."""
    return " or ".join(dict.fromkeys(constraints))


def _shortage(pod: Demand, nodes: Nodes, names: list[str], *, even_if_empty: bool) -> str:
    """Say which resource most of these nodes lack: what the pod asks, and the most any node has.

    With `even_if_empty`, they are compared by their allocatable, and not by what is free.
    """
    lacking = Counter(r for n in names for r in nodes.lacking(pod, n, even_if_empty=even_if_empty))
    [(resource, _)] = lacking.most_common(1)
    are = "is" if len(names) == 1 else "are"
    if resource == "pods":
        return f"{are} at the limit of pods"
    short = [n for n in names if resource in nodes.lacking(pod, n, even_if_empty=even_if_empty)]
    asks = f"it asks for {requested(pod, [resource])}"
    if even_if_empty:
        most = max(nodes.offers[name].allocatable.get(resource, 0) for name in short)
        return f"{are} too small: {asks}, and the largest has {format_amount(resource, most)}"
    most = max(0, *(nodes.free(name, resource) for name in short))
    return f"{are} full: {asks}, and at most {format_amount(resource, most)} is free"


def written_terms(terms: Iterable[Body]) -> str:
    """Write a node affinity's terms as label selectors."""

    def written(expression: Body) -> str:
        """Write one requirement of a node affinity as a label selector, or as `key>value`."""
        if sign := {"Gt": ">", "Lt": "<"}.get(expression.get("operator", "")):
            return f"{expression.get('key')}{sign}{''.join(expression.get('values', ()))}"
        return label_selector({"matchExpressions": [expression]})

    return " or ".join(",".join(map(written, expressions_of(term))) for term in terms)
