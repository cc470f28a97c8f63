"""Finds operators in the graph: the workloads whose rights name a custom resource."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.graph import Graph
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import ROLES, GroupKind, is_built_in


class GroupResource(NamedTuple):
    """A resource as RBAC names it. The plural `*` stands for every one in the group."""

    group: str
    plural: str

    def covers(self, group: str, plural: str) -> bool:
        """Tell whether it stands for this resource, by name or by wildcard."""
        return self.group == group and self.plural in (plural, "*")


def find_operators(objects: Iterable[Body]) -> Mapping[ObjectRef, set[GroupResource]]:
    """Map each part of an operator to the custom resources that it operates.

    The parts are a role that names such a resource, that role's bindings, their ServiceAccounts,
    and the workloads that run as those.
    """
    bodies = list(objects)
    roles = (obj for obj in bodies if GroupKind.of(obj) in ROLES)
    grants = [(role, named) for role in roles if (named := set(_custom_resources_named_by(role)))]
    graph = Graph(bodies if grants else ())
    operated: dict[ObjectRef, set[GroupResource]] = defaultdict(set)
    for role, resources in grants:
        for part in _holders_of(ObjectRef.of(role), graph):
            operated[part] |= resources
    return dict(operated)


def _holders_of(role: ObjectRef, graph: Graph) -> Iterator[ObjectRef]:
    """Yield a role, and every binding, ServiceAccount and workload through which it is held."""
    yield role
    for binding in graph.sources(Verb.GRANTS, role):
        yield binding
        for account in graph.targets(binding, Verb.GRANTS_TO):
            yield account
            yield from graph.sources(Verb.RUNS_AS, account)


def _custom_resources_named_by(role: Body) -> Iterator[GroupResource]:
    """Yield the custom resources that a role's rules name, each without its subresource."""
    for rule in items(role, "rules"):
        for group in _texts(rule.get("apiGroups")):
            if not is_built_in(group):  # `*` counts as built in, or admins would be operators.
                for resource in _texts(rule.get("resources")):
                    yield GroupResource(group, resource.partition("/")[0])


def _texts(values: object) -> list[str]:
    """Pick the strings in a list; none if it is no list."""
    return [value for value in values if isinstance(value, str)] if isinstance(values, list) else []
