"""Warns of the delete of an operator whose objects stay behind with their finalizers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.change import Note
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.graph import Graph
from kconsole.providers.kubernetes.graph.operators import GroupResource, find_operators
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.plan.impact.predicted_graph import PredictedGraph, label

_CLEARING_VERBS = ("update", "patch", "*")
_GARBAGE_COLLECTOR_FINALIZERS = {"foregroundDeletion", "orphan"}


class OperatorScope(NamedTuple):
    """The custom objects whose finalizers an operator may clear."""

    resource: GroupResource
    namespace: str
    """Empty for all."""

    def covers(self, group: str, plural: str, namespace: str) -> bool:
        """Tell whether the operator may write the objects of this resource in a namespace."""
        # An empty `self.namespace` means that its rights hold in all namespaces.
        return self.resource.covers(group, plural) and self.namespace in ("", namespace)


def has_finalizers(obj: Body) -> bool:
    """Tell whether an object's delete would wait for an operator."""
    return bool(set(dig(obj, "metadata", "finalizers", default=())) - _GARBAGE_COLLECTOR_FINALIZERS)


def lost_operators(prediction: PredictedGraph) -> Iterator[tuple[OperatorScope, list[ObjectRef]]]:
    """Yield each operator of which the plan deletes a part: what it serves, and all its parts.

    `scope` is the custom resource and namespace that it serves. The parts are, in order, its
    workload, ServiceAccount, binding and role, as they are `now`, before the plan.
    """
    for scope, parts in _operators(prediction.now, prediction.related.bodies):
        if any(map(prediction.deleted_by, parts)):
            yield scope, parts


def finalizer_notes(prediction: PredictedGraph) -> Iterator[tuple[ObjectRef, Note]]:
    """Warn of each delete that stops an operator while objects with its finalizers remain.

    Objects do not count if they, or their CRD, are deleted first, or another operator serves them.
    """
    # These are the custom objects that have finalizers, by API group and plural.
    with_finalizers = prediction.related.finalized
    if not any(with_finalizers.values()):
        return
    bodies = prediction.related.bodies | prediction.bodies
    still_served = {scope for scope, _ in _operators(prediction.after, bodies)}
    # For each deleted object that stops an operator, an ordered set of the objects left behind.
    stranded: dict[ObjectRef, dict[ObjectRef, None]] = defaultdict(dict)
    for scope, parts in lost_operators(prediction):
        cause = next(filter(None, map(prediction.deleted_by, parts)))
        workload, *_ = parts
        for (group, plural), objects in with_finalizers.items():
            if ObjectRef(gvk.CRD, namespace="", name=f"{plural}.{group}") in prediction.deleted:
                continue
            for obj in (o for o in objects if scope.covers(group, plural, o.namespace)):
                has_another_operator = any(
                    other.covers(group, plural, obj.namespace) for other in still_served
                )
                # In any deleted namespace but its own, the operator still runs to clear finalizers.
                goes_first = obj in prediction.deleted or (
                    prediction.deleted_by(obj) and obj.namespace != workload.namespace
                )
                if not (has_another_operator or goes_first):
                    stranded[cause][obj] = None
    for cause, left in stranded.items():
        named = join_truncated([label(obj, cause) for obj in left])
        text = (
            f"this stops an operator of {pluralize(len(left), 'object')} with finalizers, "
            f"whose delete may then hang: {named}"
        )
        yield cause, Note(text, warning=True)


def _operators(
    graph: Graph, bodies: Mapping[ObjectRef, Body]
) -> Iterator[tuple[OperatorScope, list[ObjectRef]]]:
    """Yield each operator: the custom objects whose finalizers it may clear, and its parts.

    An operator is a running workload whose ServiceAccount is bound to a role that may update a
    custom resource. Its parts are [workload, ServiceAccount, binding, role]. The graph has objects
    as `vertices`, and references such as `RUNS_AS` as edges from `sources` to `targets`.
    """
    for binding in (ref for ref in graph.vertices if ref.kind in gvk.BINDINGS):
        for role in graph.targets(binding, Verb.GRANTS):
            if role not in graph.vertices or role not in bodies:
                continue
            rules = [rule for rule in items(bodies[role], "rules") if _may_clear_finalizers(rule)]
            # Find the custom resources that the role names in just those rules.
            for resource in find_operators([bodies[role] | {"rules": rules}]).get(role, ()):
                for account in graph.targets(binding, Verb.GRANTS_TO):
                    workloads = graph.sources(Verb.RUNS_AS, account)
                    for workload in workloads if account in graph.vertices else ():
                        if graph.vertices[workload].is_in_use and workload.kind != gvk.POD:
                            parts = [workload, account, binding, role]
                            yield OperatorScope(resource, binding.namespace), parts


def _may_clear_finalizers(rule: Body) -> bool:
    """Tell whether an RBAC rule has a verb by which a finalizer can be removed."""
    verbs = rule.get("verbs")
    return isinstance(verbs, list) and any(verb in _CLEARING_VERBS for verb in verbs)
