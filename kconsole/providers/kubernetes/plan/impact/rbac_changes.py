"""Works out who gains or loses which rights, when roles and bindings change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from kconsole.model.answers import Subject
from kconsole.model.body import Body
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.rbac import Right, identities_of, rights_in, rule_values
from kconsole.providers.kubernetes.kinds.roles import Binding, Rbac
from kconsole.providers.kubernetes.objects import gvk


class RightsShift(NamedTuple):
    """Rights that one subject has on only one side of a change."""

    is_gain: bool
    subject: Subject
    namespace: str
    """Empty for the whole cluster."""
    role: ObjectRef
    rights: tuple[Right, ...] | None
    """None if the role is not known."""


class _RbacSnapshot:
    """The roles and bindings before, or after, some changes."""

    def __init__(self, objects: Iterable[Body]) -> None:
        """Index the bindings by their roles, aggregated ones too, and the roles by subject."""
        self.rbac = Rbac(objects)
        self._bindings = {each.ref: each for each in self.rbac.bindings}
        self._roles_of: dict[tuple[Subject, str], set[ObjectRef]] = defaultdict(set)
        self._bindings_of: dict[ObjectRef, list[Binding]] = defaultdict(list)
        for binding in self.rbac.bindings:
            for role in (binding.role, *self.rbac.aggregated_roles(binding.role)):
                self._bindings_of[role].append(binding)
            for subject in binding.subjects:
                self._roles_of[subject, binding.ref.namespace].add(binding.role)

    def grants(self, changed: ObjectRef) -> dict[tuple[Subject, ObjectRef, ObjectRef], None]:
        """Return, as dict keys, each (subject, binding, role) that involves a role or binding."""
        bindings = self._bindings_of.get(changed, [])
        if changed.kind in gvk.BINDINGS:
            bindings = [self._bindings[changed]] if changed in self._bindings else []
        return {(s, each.ref, each.role): None for each in bindings for s in each.subjects}

    def roles_held(self, subject: Subject, namespace: str) -> frozenset[ObjectRef]:
        """Return the roles that a subject has in a namespace, itself or through its groups."""
        keys = ((each, scope) for each in identities_of(subject) for scope in ("", namespace))
        return frozenset(role for key in keys for role in self._roles_of.get(key, ()))


class RbacChanges:
    """Compares what each subject may do, so that a right which it keeps another way is no loss."""

    def __init__(self, live: Mapping[ObjectRef, Body], written: Mapping[ObjectRef, Body | None]):
        """Index RBAC before and after the `written` objects, where None stands for a delete."""
        self._before = _RbacSnapshot(live.values())
        self._after = _RbacSnapshot(filter(None, {**live, **written}.values()))
        self._rights_cache: dict[object, tuple[Right, ...]] = {}

    def shifts(self, changed: ObjectRef) -> Iterator[RightsShift]:
        """Yield the rights that each subject loses, and then gains, by one changed role or binding.

        `having` is the RBAC on the side of the plan that has the right, and `lacking` that on the
        other. A grant is a (subject, binding, role). One that comes or goes is reported for its
        binding, and a change of rules for the role. An unreadable role has None for its rights.
        """
        before, after = self._before, self._after
        for is_gain, having, lacking in ((False, before, after), (True, after, before)):
            grants_on_other_side = cache(lacking.grants)
            for subject, binding, role in having.grants(changed):
                is_on_both_sides = (subject, binding, role) in grants_on_other_side(binding)
                is_binding_change = changed == binding
                # For a binding, skip the grants that stay; for a role, those that come or go.
                if is_on_both_sides == is_binding_change:
                    continue
                roles_on_other_side = lacking.roles_held(subject, binding.namespace)
                # A changed role may be just one of those that are aggregated into the bound role.
                giving_role = role if is_binding_change else changed
                if role not in having.rbac.roles:
                    if role not in roles_on_other_side:
                        yield RightsShift(is_gain, subject, binding.namespace, role, rights=None)
                    continue
                key = is_gain, giving_role, roles_on_other_side, bool(binding.namespace)
                if key not in self._rights_cache:
                    given = _rights_of_role(having, giving_role, with_urls=not binding.namespace)
                    self._rights_cache[key] = _not_held(given, lacking, roles_on_other_side)
                if rights := self._rights_cache[key]:
                    yield RightsShift(is_gain, subject, binding.namespace, role, rights)


def _rights_of_role(side: _RbacSnapshot, role: ObjectRef, *, with_urls: bool) -> Iterator[Right]:
    """Yield each right that a role gives, with those on non-resource URLs only if `with_urls`."""
    rules = side.rbac.rules_once_aggregated(role)
    yield from rights_in(rules)
    for rule in rules if with_urls else ():
        # A Right holds a URL as its resource, with no group, so "*" would read as all resources.
        urls = rule_values(rule, "nonResourceURLs")
        yield from (
            Right(verb, group="", resource=url)
            for verb in rule_values(rule, "verbs")
            for url in urls
            if url != "*"
        )


def _not_held(
    rights: Iterable[Right], side: _RbacSnapshot, roles: Iterable[ObjectRef]
) -> tuple[Right, ...]:
    """Pick the rights that none of these roles gives."""
    rules = [rule for role in roles for rule in side.rbac.rules_once_aggregated(role)]
    return tuple(r for r in dict.fromkeys(rights) if not any(map(r.is_allowed_by, rules)))
