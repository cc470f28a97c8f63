"""Joins bindings to their roles, and roles to those that they aggregate."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from kconsole.model.answers import Subject
from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.rbac import subjects_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches


class Binding(NamedTuple):
    """A RoleBinding or a ClusterRoleBinding."""

    ref: ObjectRef
    role: ObjectRef
    body: Body

    @classmethod
    def of(cls, body: Body) -> Self:
        """Read a binding, and resolve its roleRef to a Role in its namespace or a ClusterRole."""
        ref, name = ObjectRef.of(body), str(dig(body, "roleRef", "name"))
        if dig(body, "roleRef", "kind") == gvk.ROLE.kind:
            return cls(ref, ObjectRef(gvk.ROLE, ref.namespace, name), body)
        return cls(ref, ObjectRef(gvk.CLUSTER_ROLE, namespace="", name=name), body)

    @property
    def subjects(self) -> list[Subject]:
        return subjects_of(self.body)


class Rbac:
    """Some roles and bindings. A binding whose role is not among them gives nothing."""

    def __init__(self, objects: Iterable[Body]) -> None:
        self.roles: dict[ObjectRef, Body] = {}
        self.bindings: list[Binding] = []
        for obj in objects:
            if obj["kind"].endswith("Binding"):
                self.bindings.append(Binding.of(obj))
            else:
                self.roles[ObjectRef.of(obj)] = obj
        self._cluster_roles = {r: body for r, body in self.roles.items() if not r.namespace}
        self._aggregated_roles: dict[ObjectRef, Mapping[ObjectRef, Body]] = {}

    def rules(self, role: ObjectRef) -> list[Body]:
        """Return a role's rules as stored, before any pending aggregation; none if missing."""
        return items(self.roles.get(role), "rules")

    def rules_once_aggregated(self, role: ObjectRef) -> list[Body]:
        """Return the rules that a role has once the aggregation controller has caught up."""
        if not dig(self.roles.get(role), "aggregationRule"):
            return self.rules(role)
        return [
            rule for part in self.aggregated_roles(role).values() for rule in items(part, "rules")
        ]

    def aggregated_roles(self, role: ObjectRef) -> Mapping[ObjectRef, Body]:
        """Return the ClusterRoles that a role aggregates at any depth, and cache them."""
        if role not in self._aggregated_roles:
            reached, pending = {role}, [role]
            while pending:
                new = set(self._selected_by(pending.pop())) - reached
                reached |= new
                pending += new
            bodies = ((ref, self.roles[ref]) for ref in sorted(reached - {role}))
            # A role that itself aggregates is left out, since its rules are copies of the others'.
            self._aggregated_roles[role] = {
                r: body for r, body in bodies if not body.get("aggregationRule")
            }
        return self._aggregated_roles[role]

    def _selected_by(self, role: ObjectRef) -> Iterator[ObjectRef]:
        """Yield the ClusterRoles that a role's aggregationRule selects directly."""
        for selector in items(self.roles.get(role), "aggregationRule", "clusterRoleSelectors"):
            wanted = label_selector(selector)
            for ref, body in self._cluster_roles.items():
                if matches(wanted, dig(body, "metadata", "labels", default={})):
                    yield ref
