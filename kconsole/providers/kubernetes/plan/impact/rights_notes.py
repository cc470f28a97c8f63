"""Notes who gains or loses what, on each change of a role or a binding."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from kconsole.model.answers import Subject, SubjectKind
from kconsole.model.body import Body
from kconsole.model.change import Change, Note
from kconsole.model.plan import ImpactCheck
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.kinds.rbac import (
    ALL_ACCOUNTS,
    AUTHENTICATED,
    UNAUTHENTICATED,
    Right,
)
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import Catalog
from kconsole.providers.kubernetes.plan.impact.predicted_graph import writes_to
from kconsole.providers.kubernetes.plan.impact.rbac_changes import RbacChanges, RightsShift
from kconsole.providers.kubernetes.plan.lookups import Lookups

_MAX_NOTES, _MAX_RESOURCES = 6, 6
_EVERYONE = (AUTHENTICATED, UNAUTHENTICATED, ALL_ACCOUNTS, "system:anonymous")
_ESCALATING_RESOURCES = ("*", "secrets", "pods/exec", "serviceaccounts/token", "nodes/proxy")
_ESCALATING_VERBS = ("bind", "escalate", "impersonate")


async def rights_impact_check(
    lookups: Lookups, catalog: Catalog, changes: Sequence[Change]
) -> ImpactCheck | None:
    """Read the RBAC around a plan, and return the function that notes who gains or loses rights.

    Return None if the plan changes no role or binding.
    """
    changed = writes_to(gvk.RBAC, changes)
    if not changed:
        return None
    # Any namespace may bind a ClusterRole.
    is_everywhere = any(ref.kind == gvk.CLUSTER_ROLE for ref in changed)
    namespaces = {""} if is_everywhere else {ref.namespace for ref in changed} - {""}
    apis = filter(None, map(catalog.find, gvk.RBAC))
    wanted = [(api, ns) for api in apis for ns in (namespaces if api.namespaced else [""])]
    lists = await asyncio.gather(*(lookups.objects(*each) for each in wanted))
    live = {ObjectRef.of(obj): obj for objects in lists for obj in objects or ()}
    planned = ((ref_of(change), change.before) for change in changes)
    live |= {ref: body for ref, body in planned if body and ref.kind in gvk.RBAC}
    has_read_all = None not in lists
    return partial(_notes, live, has_read_all)


def _notes(
    live: Mapping[ObjectRef, Body], has_read_all: bool, changes: Sequence[Change]
) -> dict[int, list[Note]]:
    """Say who gains or loses rights by each changed role or binding, by the key of its state.

    `has_read_all` is false if some roles or bindings could not be listed.
    """
    changed = writes_to(gvk.RBAC, changes)
    compared = RbacChanges(live, {ref: change.after for ref, change in changed.items()})
    deleted = {ref_of(c) for c in changes if c.writes and c.after is None}

    def is_worth_noting(shift: RightsShift) -> bool:
        """Rule out a role that does not exist, and an account that the plan deletes anyway."""
        account = ObjectRef(gvk.SERVICE_ACCOUNT, shift.subject.namespace, shift.subject.name)
        is_gone = (
            account in deleted
            or ObjectRef(gvk.NAMESPACE, namespace="", name=account.namespace) in deleted
        )
        # `rights` is None for a role that was not found. If all were read, it does not exist.
        return not is_gone and (shift.rights is not None or not has_read_all)

    return {
        change.state.key: list(
            _in_words(list(filter(is_worth_noting, compared.shifts(ref))), has_read_all)
        )
        for ref, change in changed.items()
    }


def _in_words(shifts: Sequence[RightsShift], has_read_all: bool) -> Iterator[Note]:
    """Write a note for each set of rights that is gained or lost, naming all whom that affects.

    A shift is one subject's gain or loss. If its role could not be read, name the role instead.
    """
    groups: dict[tuple[bool, tuple[Right, ...] | ObjectRef], list[RightsShift]] = defaultdict(list)
    for shift in shifts:
        groups[shift.is_gain, shift.rights or shift.role].append(shift)
    for alike in list(groups.values())[:_MAX_NOTES]:
        is_gain, role, rights = alike[0].is_gain, alike[0].role, alike[0].rights
        subjects = list(dict.fromkeys(each.subject for each in alike))
        places = sorted({each.namespace or "the whole cluster" for each in alike})
        verb = ("gain" if is_gain else "lose") + ("s" if len(subjects) == 1 else "")
        what = _summary(rights) if rights else f"the {role.kind.kind} {role.name}"
        who = join_truncated([str(each) for each in subjects])
        text = f"{who} {verb} in {join_truncated(places)}: {what}"
        text += "" if has_read_all else " (as far as you may read roles and bindings)"
        is_sweeping = any(map(_is_everyone, subjects)) or any(map(_allows_escalation, rights or ()))
        yield Note(text, warning=not is_gain or is_sweeping)
    if len(groups) > _MAX_NOTES:
        yield Note("others gain or lose rights too: 'kconsole who-can' lists them")


def _summary(rights: Sequence[Right]) -> str:
    """Write rights as "get, list secrets; delete pods", those that lead to more access first."""
    verbs_by_resource: dict[str, list[str]] = defaultdict(list)
    for right in sorted(rights, key=lambda each: not _allows_escalation(each)):
        resource = "everything" if right.qualified_resource == "*.*" else right.qualified_resource
        name = f"{resource} named {right.name}" if right.name else resource
        verbs_by_resource[name].append("do anything to" if right.verb == "*" else right.verb)
    resources_by_verbs: dict[str, list[str]] = defaultdict(list)
    for name, its_verbs in list(verbs_by_resource.items())[:_MAX_RESOURCES]:
        resources_by_verbs[", ".join(its_verbs)].append(name)
    phrases = [f"{verbs} {', '.join(names)}" for verbs, names in resources_by_verbs.items()]
    if (left_out := len(verbs_by_resource) - _MAX_RESOURCES) > 0:
        phrases.append(f"and {left_out} more")
    return "; ".join(phrases)


def _allows_escalation(right: Right) -> bool:
    """Tell whether a right can be used to get further rights, as reading Secrets can."""
    return right.resource in _ESCALATING_RESOURCES or right.verb in _ESCALATING_VERBS


def _is_everyone(subject: Subject) -> bool:
    """Tell whether a subject is a built-in group such as system:authenticated, or anonymous."""
    return subject.kind is not SubjectKind.SERVICE_ACCOUNT and subject.name in _EVERYONE
