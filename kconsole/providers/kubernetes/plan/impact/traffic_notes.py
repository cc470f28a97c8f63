"""Notes whom a change of a NetworkPolicy cuts off from what."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from kconsole.model.body import Body
from kconsole.model.change import Change, Note
from kconsole.model.plan import ImpactCheck
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb, ref_of
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import Catalog, GroupKind
from kconsole.providers.kubernetes.plan.impact.cut_offs import CutOff, CutOffs
from kconsole.providers.kubernetes.plan.impact.predicted_graph import name_beside, writes_to
from kconsole.providers.kubernetes.plan.lookups import Lookups

_LISTED_CLUSTER_WIDE = (
    *(gvk.NETWORK_POLICY, gvk.NAMESPACE, gvk.SERVICE),
    *(gvk.DEPLOYMENT, gvk.STATEFUL_SET, gvk.DAEMON_SET, gvk.CRON_JOB),
)
"""A caller may be in any namespace, and so may what a pod calls."""
_ROUTES = (gvk.INGRESS, *gvk.GATEWAY_ROUTES)
_CONFIG_KINDS = (gvk.CONFIG_MAP, gvk.SECRET)
_MAX_CONFIG_READS = 100


async def traffic_impact_check(
    lookups: Lookups, catalog: Catalog, changes: Sequence[Change]
) -> ImpactCheck | None:
    """Read the workloads around a plan, and return the function that notes lost connections.

    Their ConfigMaps and Secrets are read too, for the addresses in them. Return None if the plan
    changes no NetworkPolicy.
    """
    policy_namespaces = {ref.namespace for ref in writes_to([gvk.NETWORK_POLICY], changes)}
    if not policy_namespaces:
        return None

    async def listed(kind: GroupKind) -> list[Body]:
        """List a kind cluster-wide if needed and allowed, or else in the policies' namespaces."""
        if (api := catalog.find(kind)) is None:
            return []
        if kind in _LISTED_CLUSTER_WIDE and (objects := await lookups.objects(api, "")) is not None:
            return objects
        return [obj for ns in policy_namespaces for obj in await lookups.objects(api, ns) or ()]

    async def named(ref: ObjectRef) -> list[Body]:
        """Get one object, as a list that is empty if it is missing or cannot be read."""
        api = catalog.find(ref.kind)
        return (api and await lookups.named(api, ref.namespace, ref.name)) or []

    lists = await asyncio.gather(*map(listed, (*_LISTED_CLUSTER_WIDE, *_ROUTES)))
    live = {ObjectRef.of(obj): obj for objects in lists for obj in objects}
    planned = (change.after for change in changes if change.after)
    # An Ingress or a Gateway route names its Services itself, so what it reads is not needed.
    readers = (obj for obj in (*planned, *live.values()) if GroupKind.of(obj) not in _ROUTES)
    referenced = dict.fromkeys(r for obj in readers for r in refs_from(obj, Verb.READS))
    # A plan has no business with the Secrets of namespaces that it does not touch.
    own_config = [
        ref
        for ref in referenced
        if ref.namespace in policy_namespaces and ref.kind in _CONFIG_KINDS
    ]
    other_config_maps = [
        ref
        for ref in referenced
        if ref.namespace not in policy_namespaces and ref.kind == gvk.CONFIG_MAP
    ]
    to_read = [*own_config, *other_config_maps][:_MAX_CONFIG_READS]
    for objects in await asyncio.gather(*map(named, to_read)):
        live |= {ObjectRef.of(obj): obj for obj in objects}
    live |= {ref_of(c): c.before for c in changes if c.before}  # Planning has read these already.
    return partial(_notes, live)


def _notes(live: Mapping[ObjectRef, Body], changes: Sequence[Change]) -> dict[int, list[Note]]:
    """Warn of the connections to Services or DNS that each changed policy cuts, by state key."""
    changed = writes_to([gvk.NETWORK_POLICY], changes)
    written = {ref_of(each): each.after for each in changes if each.writes}
    after = {ref: body for ref, body in {**live, **written}.items() if body}
    old_policies, new_policies = (
        [b for r, b in side.items() if r.kind == gvk.NETWORK_POLICY] for side in (live, after)
    )
    lost: dict[tuple[ObjectRef, ObjectRef | None], list[CutOff]] = defaultdict(list)
    for cut_off in CutOffs(after.values(), old_policies, new_policies) if changed else ():
        # Blame the changed policies that admitted the connection before, or isolate its pods after.
        for policy in cut_off.policies & changed.keys():
            lost[policy, cut_off.service].append(cut_off)
    notes: dict[int, list[Note]] = defaultdict(list)
    for (policy, service), cut_offs in lost.items():
        subject = "this policy" if changed[policy].after else "deleting this policy"
        text = _in_words(policy, service, cut_offs)
        notes[changed[policy].state.key].append(Note(f"{subject} {text}", warning=True))
    return notes


def _in_words(policy: ObjectRef, service: ObjectRef | None, cut_offs: Sequence[CutOff]) -> str:
    """Say which callers a policy cuts off from a Service, or from DNS if `service` is None."""

    def name(caller: ObjectRef) -> str:
        """Name a caller: a workload by its name alone, an Ingress or a route with its kind."""
        kind = f"{caller.kind.kind.lower()} " if caller.kind in _ROUTES else ""
        return kind + name_beside(caller, policy)

    callers = join_truncated(sorted({name(each.caller) for each in cut_offs}))
    if service is None:
        return f"cuts {callers} off from DNS: no rule admits port 53/UDP to the cluster's"
    # The setting is named, and never its value, which may be a secret.
    settings = sorted({each.call.where for each in cut_offs if each.call})
    evidence = f", going by {join_truncated(settings, 2)}" if settings else ""
    return f"cuts {callers} off from {name_beside(service, policy)}{evidence}"
