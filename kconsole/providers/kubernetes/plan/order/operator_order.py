"""Orders a plan around its operators: written before their objects, and deleted after them.

An object's finalizer is cleared only while its operator runs and has its rights. An
operator's parts are its workloads, service accounts, roles and role bindings.
"""

import asyncio
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress

from kconsole.model.body import Body
from kconsole.model.errors import ForbiddenError
from kconsole.model.state import State, Syntax
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.operators import find_operators
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in

_WORKLOADS = (gvk.DEPLOYMENT, gvk.STATEFUL_SET, gvk.DAEMON_SET, gvk.POD)


@value_class()
class Operators:
    """The operators among a plan's objects."""

    kinds: Mapping[ObjectRef, frozenset[GroupKind]]
    """The custom kinds that each workload, account, binding and role of an operator is for."""
    deleted_namespaces: frozenset[ObjectRef] = frozenset()
    """The namespaces that the plan deletes, bar those with a part of an operator in them."""

    def provides(self, ref: ObjectRef) -> set[Hashable]:
        """Return an ordering token for each custom kind whose operator this object is a part of.

        A token is a value by which the planner matches changes. This one means "operates any object
        of that kind"; each of those needs it, and so is written later.
        """
        return {(Verb.OPERATES, Selector(kind)) for kind in self.kinds.get(ref, ())}

    def outlasts(self, ref: ObjectRef) -> set[Hashable]:
        """Return the ordering tokens of what must be deleted before this part of an operator.

        A token stands for objects: a Selector for all of one custom kind, and DEFINES with it for
        that kind's CRD. Deleting a CRD or a namespace takes such objects too, so those count. It is
        empty for an object that is no operator's workload, account, role or binding.
        """
        objects = [Selector(kind) for kind in self.kinds.get(ref, ())]
        if not objects:
            return set()
        return {*objects, *((Verb.DEFINES, each) for each in objects), *self.deleted_namespaces}


def operators_among(
    states: Sequence[State], apis: Iterable[APIResource], live: Iterable[Body] = ()
) -> Operators:
    """Find which custom kinds each workload, account, role and binding is the operator of.

    A role that names a custom resource makes an operator of whatever holds that role. Also list the
    namespaces that the states delete, bar those from which a part of an operator is deleted too.
    """
    custom = [api for api in apis if not is_built_in(api.group)]
    # A state that only sets env variables has no manifest.
    bodies = [state.body for state in states if state.syntax is not Syntax.ENV]
    kinds = {
        part: frozenset(
            api.group_kind
            for api in custom
            if any(resource.covers(api.group, api.plural) for resource in resources)
        )
        for part, resources in find_operators([*bodies, *live]).items()
        # A custom object that runs pods, such as a Workflow, is not the operator of its kind.
        if is_built_in(part.kind.group) or part.kind == gvk.DEPLOYMENT_CONFIG
    }
    deleted = {ObjectRef.at(state.address) for state in states if _is_delete(state)}
    occupied = {part.namespace for part in deleted if kinds.get(part)}
    namespaces = (ref for ref in deleted if ref.kind in gvk.NAMESPACES and ref.name not in occupied)
    return Operators(kinds, frozenset(namespaces))


async def read_operator_parts(cluster: Cluster, states: Sequence[State]) -> list[Body]:
    """Read the live RBAC and workloads that could make a deleted object part of an operator.

    A delete may name its object and no more, and an operator's role may be in another file.
    Nothing is read for a plan that cannot delete both an operator and its objects.
    """
    deleted = {ObjectRef.at(s.address): s.body for s in states if _is_delete(s)}
    may_delete_custom_objects = any(
        ref.kind in (gvk.CRD, *gvk.NAMESPACES) or not is_built_in(ref.kind.group) for ref in deleted
    )
    possible_parts = [
        ref
        for ref, body in deleted.items()
        if ref.kind in (*gvk.RBAC, *_WORKLOADS, gvk.SERVICE_ACCOUNT) or pod_spec_path(body)
    ]
    if not (may_delete_custom_objects and possible_parts):
        return []
    catalog = await cluster.catalog()
    namespaces = {ref.namespace for ref in deleted if ref.namespace}
    lists_to_read = {
        (api, namespace if api.namespaced else "")
        for api in filter(None, map(catalog.find, gvk.RBAC))
        for namespace in namespaces or {""}
    }
    lists_to_read |= {
        (api, ref.namespace)
        for ref in possible_parts
        if ref.kind in _WORKLOADS and (api := catalog.find(ref.kind))
    }

    async def read(api: APIResource, namespace: str) -> list[Body]:
        """List a kind's objects; none if that is forbidden."""
        with suppress(ForbiddenError):
            return await cluster.objects(api, namespace)
        return []

    listed = await asyncio.gather(*(read(api, namespace) for api, namespace in lists_to_read))
    return [obj for objects in listed for obj in objects]


def _is_delete(state: State) -> bool:
    """Tell whether a state deletes its object, and does not just remove variables from it."""
    return not state.present and not state.is_patch
