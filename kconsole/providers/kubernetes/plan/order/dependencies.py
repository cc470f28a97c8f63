"""Reads from the graph of relations what must be written before an object.

The order is given by tokens: hashable values, such as a reference or a (verb, target) pair. The
engine writes an object after every object that provides a token which it needs.
"""

from collections.abc import Hashable

from kconsole.model.body import Body
from kconsole.model.provider import Dependencies
from kconsole.model.state import State
from kconsole.providers.kubernetes.export.owners import named_owners
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.kinds.stateful_sets import claim_templates
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.plan.order.operator_order import Operators

_NO_OPERATORS = Operators(kinds={})
_VERBS_WITH_TARGET_FIRST = frozenset(
    {
        Verb.READS,
        Verb.PULLS_WITH,
        Verb.MOUNTS,
        Verb.BINDS,
        Verb.HAS_CLASS,
        Verb.RUNS_AS,
        Verb.GRANTS,
        Verb.TOKEN_FOR,  # A token whose account is missing is deleted at once.
        Verb.ROUTES_TO,
    }
)
_VERBS_WITH_SOURCE_FIRST = frozenset(
    {Verb.CONTAINS, Verb.DEFINES, Verb.LIMITS, Verb.SCALES, Verb.OPERATES}
)

_AS_OWNER, _AS_ORDINAL_CLAIM = "as an owner", "as a StatefulSet's claim"

_WORKLOAD_STAGE, _DEFAULT_STAGE = 4, 5
_STAGES = {
    **dict.fromkeys((*gvk.NAMESPACES, gvk.CRD), 0),
    **dict.fromkeys((gvk.PRIORITY_CLASS, gvk.RUNTIME_CLASS, gvk.STORAGE_CLASS), 1),
    **dict.fromkeys((gvk.INGRESS_CLASS, gvk.RESOURCE_QUOTA, gvk.LIMIT_RANGE), 1),
    **dict.fromkeys((gvk.SERVICE_ACCOUNT, gvk.ROLE, gvk.CLUSTER_ROLE), 1),
    **dict.fromkeys((gvk.ROLE_BINDING, gvk.CLUSTER_ROLE_BINDING, gvk.CONFIG_MAP, gvk.SECRET), 2),
    **dict.fromkeys((gvk.PV, gvk.PVC, gvk.SERVICE), 3),
    **dict.fromkeys((gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS, gvk.API_SERVICE), 6),
}
"""The order in which a plan lists and starts objects that no edge orders."""


def dependencies(state: State, operators: Operators = _NO_OPERATORS) -> Dependencies:
    """Work out the ordering tokens that an object provides and needs.

    It provides the targets that match it, and a (verb, target) for each of its references. It needs
    what it reads, mounts or runs as, and whatever defines, contains, limits, scales or operates it.
    """
    ref = ObjectRef.at(state.address)
    own_targets = _targets_matching(state.body, ref)
    provides: set[Hashable] = {*own_targets, *operators.provides(ref)}
    needs: set[Hashable] = {
        (verb, target) for verb in _VERBS_WITH_SOURCE_FIRST for target in own_targets
    }
    edges = edges_from(state.body, source=ref)
    for edge in edges:
        provides.add((edge.verb, edge.target))
        if edge.verb in _VERBS_WITH_TARGET_FIRST:
            needs.add(edge.target)
        if edge.verb is Verb.RUNS_AS:  # Wait too for the bindings that give its account rights.
            needs.add((Verb.GRANTS_TO, edge.target))
        if edge.verb is Verb.ROUTES_TO and ref.kind in gvk.CALLED_BY_THE_SERVER:
            # A webhook or an aggregated API with no pods behind it makes other requests fail.
            needs.add(Selector(gvk.POD, edge.target.namespace))
    provides.add((_AS_OWNER, ref.kind, ref.name))
    if uidless_owners := named_owners(state.body):
        # An owner given without a uid must be written first, to get one. So nothing may wait for
        # this object by name, or an owner that mounts or reads it would make a cycle.
        provides.discard(ref)
        needs.update((_AS_OWNER, GroupKind.of(owner), owner["name"]) for owner in uidless_owners)
    # A StatefulSet that came first would make its own claims, on other volumes. Claims are named
    # TEMPLATE-STATEFULSET-ORDINAL, so the token is that name without the ordinal.
    if ref.kind == gvk.PVC:
        provides.add((_AS_ORDINAL_CLAIM, ref.namespace, ref.name.rpartition("-")[0]))
    for template in claim_templates(state.body):
        needs.add((_AS_ORDINAL_CLAIM, ref.namespace, f"{template}-{ref.name}"))
    stage = _WORKLOAD_STAGE if pod_spec_path(state.body) else _DEFAULT_STAGE
    return Dependencies(
        frozenset(provides),
        frozenset(needs),
        _STAGES.get(ref.kind, stage),  # Where nothing else decides, lower stages start first.
        # A part of an operator is deleted only after the custom objects that it serves.
        outlasts=frozenset(operators.outlasts(ref)),
        # Delete it only after the plan has written its controller, which will make it again.
        after_writes=frozenset(edge.target for edge in edges if edge.verb is Verb.CONTROLLED_BY),
    )


def _targets_matching(obj: Body, ref: ObjectRef) -> list[ObjectRef | Selector]:
    """Return each way in which a reference can mean this object, bar label selectors.

    That is by its name, as any of its kind, as anything in its namespace, or as any pod there.
    """
    targets: list[ObjectRef | Selector] = [ref, Selector(ref.kind)]
    if ref.namespace:
        targets.append(Selector(namespace=ref.namespace))
        if pod_spec_path(obj):
            targets.append(Selector(gvk.POD, ref.namespace))
    return targets
