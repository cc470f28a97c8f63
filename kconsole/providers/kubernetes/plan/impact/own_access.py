"""Finds what a plan does to the access of the user who runs it.

A replace (a delete, then a create) that the user could not finish is an error. Any other loss of
access needs their consent before the change may run.
"""

import re
from collections import Counter
from collections.abc import Mapping

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import TargetError
from kconsole.model.text import join_truncated
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.kinds.rbac import Right, User, not_covered, rights_in
from kconsole.providers.kubernetes.kinds.roles import Binding
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_RBAC_GROUP = gvk.ROLE.group
_AWS_AUTH = ObjectRef(gvk.CONFIG_MAP, "kube-system", "aws-auth")
_ALL_RIGHTS = Right("*", "*", "*")
_VERBS_OF_A_REPLACE = ("delete", "create", "patch")
"""The new object is made by server-side apply, which takes both create and patch."""


@value_class()
class _Grant:
    """A binding that names the user, and the role that it gives them."""

    binding: ObjectRef
    role: ObjectRef

    @classmethod
    def of(cls, body: Body) -> "_Grant":
        """Read a RoleBinding or a ClusterRoleBinding."""
        binding = Binding.of(body)
        return cls(binding.ref, binding.role)

    def holds_in(self, namespace: str) -> bool:
        """Tell whether it applies in a namespace, as a ClusterRoleBinding does in all."""
        return self.binding.namespace in ("", namespace)

    def is_named_in(self, reason: str) -> bool:
        """Tell whether an access review gives this binding as its reason."""
        kind, namespace, name = self.binding
        where = f"/{namespace}" if namespace else ""
        return f' {kind.kind} "{name}{where}"' in reason


class OwnAccess:
    """Finds the changes of a plan that take access from the user who runs it.

    A grant is a binding of theirs with its role; the plan "cuts" it if it removes or narrows it.
    `_planned` maps each object that the plan writes to its change.
    """

    def __init__(
        self, cluster: Cluster, reviews: SelfReviews, planned: Mapping[ObjectRef, Change]
    ) -> None:
        """`planned` holds the changes that write to this cluster."""
        self._cluster = cluster
        self._reviews = reviews
        self._planned = planned
        self._cache = SingleFlightCache()

    async def review(self, change: Change) -> Change:
        """Return the change with an error or a consent, if it takes the user's own access.

        It may do so through RBAC, EKS's aws-auth, or by deleting their ServiceAccount or its
        namespace.
        """
        if change.action is Action.REPLACE and (verb := await self._denied_replace_verb(change)):
            return _as_refused_replace(change, f"you may not {verb} it")
        if not _may_take_access(change) or not (user := await self._reviews.user()):
            return change
        ref = ref_of(change)
        if ref.kind in gvk.RBAC:
            return await self._review_rbac(change, user)
        if ref == _AWS_AUTH:
            was_mapped = _is_mapped_in_aws_auth(change.before, user)
            if was_mapped and not _is_mapped_in_aws_auth(change.after, user):
                text = f"it lets {user.arn} in: without an access entry, you lose all access"
                return _with_lockout_consent(change, text)
        elif user.service_account:
            namespace, name = user.service_account
            if ref == ObjectRef(gvk.SERVICE_ACCOUNT, namespace, name):
                return _with_lockout_consent(
                    change, f"you are signed in as {change.state}, and lose all access"
                )
            # The only other kinds that get this far are Namespace and OpenShift's Project.
            if ref.kind != gvk.SERVICE_ACCOUNT and ref.name == namespace:
                text = f"{change.state} holds your own account, {name}: you lose all access"
                return _with_lockout_consent(change, text)
        return change

    async def _denied_replace_verb(self, change: Change) -> str:
        """Name a verb that a replace takes and the user lacks; empty if there is none."""
        for verb in _VERBS_OF_A_REPLACE:
            if await self._reviews.is_denied(_right_on(change, verb), change.state.address.scope):
                return verb
        return ""

    async def _review_rbac(self, change: Change, user: User) -> Change:
        """Ask for consent if a change to a role or binding takes rights from the user.

        Refuse a replace that they could not finish once the old object is gone.
        """
        ref = ref_of(change)
        if ref.kind in gvk.BINDINGS and not _unbinds_user(change, user):
            return change
        if await self._is_cluster_admin(user):
            return change
        for grant in await self._grants_cut_by_plan(user):
            if ref not in (grant.binding, grant.role):
                continue
            namespace = grant.binding.namespace
            if await self._is_allowed_despite_plan(_ALL_RIGHTS, namespace, user):
                continue  # Another binding lets them do anything there.
            if change.action is Action.REPLACE and not await self._can_recreate(
                change, grant, user
            ):
                return _as_refused_replace(
                    change,
                    "your own rights come from it, so once it is deleted you could not create it "
                    "again. Add the new binding under another name first, then delete this one",
                )
            if lost := await self._rights_lost(grant, user):
                where = f"in {namespace}" if namespace else "in the cluster"
                text = f"{change.state} gives you your own access {where}: you lose {lost}"
                return _with_lockout_consent(change, text)
        return change

    async def _is_cluster_admin(self, user: User) -> bool:
        """Tell whether the user may do anything, through no role or binding that the plan changes.

        An access review's `reason` quotes the names of the binding and the role that allow it.
        """
        decision = await self._reviews.access(_ALL_RIGHTS, namespace="")
        if decision is None or not decision.allowed:
            return False
        names = (ref.name for ref in self._planned if ref.kind in gvk.RBAC)
        if not any(f' "{name}"' in decision.reason for name in names):
            return True
        return await self._is_allowed_despite_plan(_ALL_RIGHTS, namespace="", user=user)

    async def _can_recreate(self, change: Change, grant: _Grant, user: User) -> bool:
        """Tell whether the user could create a replaced binding, `grant`, again while it is gone.

        RBAC lets them bind only a role whose rights they hold, unless they may `bind` it.
        Where their rights cannot be listed, the answer is yes.
        """
        namespace = grant.binding.namespace
        kept = await self._rights_left_by_plan(namespace, user)

        async def keeps(right: Right) -> bool:
            """Tell whether the user has a right without the grants that the plan cuts."""
            if not not_covered([right], kept or ()):
                return True
            return await self._is_allowed_despite_plan(right, namespace, user)

        for verb in ("create", "patch"):  # A server-side apply that creates needs both.
            if not await keeps(_right_on(change, verb)):
                return False
        role = _Grant.of(change.after or {}).role
        if await keeps(Right("bind", _RBAC_GROUP, f"{role.kind.kind.lower()}s", role.name)):
            return True
        # If the new role cannot be read, ask for the old role's rights instead. The dry run showed
        # that the user's present rights suffice, and the old role's are the ones that they lose.
        needed = await self._rights_of(role, after=True)
        if needed is None:
            needed = await self._rights_of(grant.role)
        return kept is None or not not_covered(needed or (), kept)

    async def _rights_lost(self, grant: _Grant, user: User) -> str:
        """Describe what a grant gives now and nothing will after the plan; empty if nothing."""
        namespace = grant.binding.namespace
        new_grants = [g for g in await self._grants_written(user) if g.holds_in(namespace)]
        had = await self._rights_of(grant.role)
        kept = await self._rights_left_by_plan(namespace, user)
        gained = [await self._rights_of(each.role, after=True) for each in new_grants]
        if had is not None and kept is not None:
            lost = not_covered(had, [*kept, *(right for each in gained for right in each or ())])
            return f"the right to {join_truncated([str(r) for r in lost])}" if lost else ""
        # The rights cannot be listed, so name the role, unless the user could bind it again or the
        # plan does.
        to_bind = Right("create", _RBAC_GROUP, f"{grant.binding.kind.kind.lower()}s")
        if await self._is_allowed_despite_plan(to_bind, namespace, user):
            return ""
        if any(each.role == grant.role for each in new_grants):
            return ""
        return f"the {grant.role.kind.kind} {grant.role.name}"

    async def _is_allowed_despite_plan(self, right: Right, namespace: str, user: User) -> bool:
        """Tell whether the user has a right through some binding that the plan does not cut.

        An access review's `reason` names the binding that allows the right.
        """
        decision = await self._reviews.access(right, namespace)
        if decision is None or not decision.allowed:
            return False
        cut = await self._grants_cut_by_plan(user)
        if not any(grant.is_named_in(decision.reason) for grant in cut):
            return True
        # The reason names only the first binding that allows it, so check the user's other grants.
        others = [g for g in await self._grants_now(user) if g not in cut and g.holds_in(namespace)]
        other_rights = [
            each for grant in others for each in await self._rights_of(grant.role) or ()
        ]
        return not not_covered([right], other_rights)

    async def _rights_left_by_plan(self, namespace: str, user: User) -> list[Right] | None:
        """List the user's rights less those of the grants that the plan cuts; None if unknown."""
        if (held := await self._reviews.rights(namespace)) is None:
            return None
        kept = Counter(held)  # Counted, so that a right which two grants give outlasts one of them.
        for grant in await self._grants_cut_by_plan(user):
            if grant.holds_in(namespace):
                if (given := await self._rights_of(grant.role)) is None:
                    return None
                kept -= Counter(given)
        return list(kept)

    async def _grants_cut_by_plan(self, user: User) -> list[_Grant]:
        """List the user's grants whose role the plan narrows, or leaves no binding to."""
        grants = await self._grants_now(user)
        staying = [g for g in grants if not _unbinds_user(self._planned.get(g.binding), user)]

        def is_cut(grant: _Grant) -> bool:
            """Tell whether the plan narrows a grant's role, or leaves no binding to it."""
            if (role := self._planned.get(grant.role)) and _may_take_access(role):
                return True
            namespace = grant.binding.namespace
            return not any(g.role == grant.role and g.holds_in(namespace) for g in staying)

        return list(filter(is_cut, grants))

    async def _grants_written(self, user: User) -> list[_Grant]:
        """List the user's grants after the plan whose binding or role the plan writes."""
        written = [
            _Grant.of(change.after)
            for ref, change in self._planned.items()
            if ref.kind in gvk.BINDINGS and change.after and user.is_subject_of(change.after)
        ]
        grants = await self._grants_now(user)
        return written + [
            g for g in grants if g.role in self._planned and g.binding not in self._planned
        ]

    async def _grants_now(self, user: User) -> list[_Grant]:
        """List the user's grants now, among the bindings that are planned or can be listed."""

        async def find() -> list[_Grant]:
            """Read the bindings, and keep those that name the user."""
            rbac = [ref for ref in self._planned if ref.kind in gvk.RBAC]
            bindings = [self._planned[ref].before for ref in rbac if ref.kind in gvk.BINDINGS]
            bindings += await self._list(gvk.CLUSTER_ROLE_BINDING, namespace="")
            for namespace in {ref.namespace for ref in rbac}:
                bindings += await self._list(gvk.ROLE_BINDING, namespace)
            grants = (_Grant.of(each) for each in bindings if each and user.is_subject_of(each))
            return list(dict.fromkeys(grants))

        return await self._cache.get("grants", find)

    async def _rights_of(self, role: ObjectRef, *, after: bool = False) -> list[Right] | None:
        """List a role's rights now, or after the plan; None if it may not be read."""
        if change := self._planned.get(role):
            return list(rights_in(items(change.after if after else change.before, "rules")))
        api = await self._cluster.api(role.kind)
        if api is None:
            return None
        path = api.path(role.namespace, role.name)
        try:
            body = await self._cache.get(path, lambda: self._cluster.client.find(path))
        except TargetError:
            return None
        return list(rights_in(items(body, "rules")))

    async def _list(self, kind: GroupKind, namespace: str) -> list[Body]:
        """List a kind's objects; empty if that fails or is forbidden."""
        try:
            api = await self._cluster.api(kind)
            return await self._cluster.objects(api, namespace) if api else []
        except TargetError:
            return []


def _may_take_access(change: Change) -> bool:
    """Tell, without a request, whether a change takes access away from anyone at all."""
    kind = GroupKind.at(change.state.address)
    if not change.writes or change.before is None:
        return False
    if ref_of(change) == _AWS_AUTH:
        return True
    if kind in gvk.ROLES:
        had, has = (rights_in(items(body, "rules")) for body in (change.before, change.after))
        return bool(not_covered(had, has))
    if kind in gvk.BINDINGS and change.action is Action.UPDATE:
        had_subjects, subjects = (items(b, "subjects") for b in (change.before, change.after))
        return any(subject not in subjects for subject in had_subjects)
    removable = (*gvk.BINDINGS, gvk.SERVICE_ACCOUNT, *gvk.NAMESPACES)
    return kind in removable and change.action is not Action.UPDATE


def _is_mapped_in_aws_auth(aws_auth: Body | None, user: User) -> bool:
    """Tell whether EKS's aws-auth ConfigMap names the user's IAM role or user."""
    words = (
        re.findall(r"[\w+=.@:/-]+", text) for text in dig(aws_auth, "data", default={}).values()
    )
    return any(user.arn in each for each in words)


def _unbinds_user(binding: Change | None, user: User) -> bool:
    """Tell whether a change takes a binding from the user, be it only for a moment."""
    if binding is None or not user.is_subject_of(binding.before):
        return False
    return binding.action is not Action.UPDATE or not user.is_subject_of(binding.after)


def _right_on(change: Change, verb: str) -> Right:
    """Return the RBAC right to use a verb on the object that a change is about."""
    api = change.previewed_write.api
    return Right(verb, api.group, api.plural, change.state.address.name)


def _as_refused_replace(change: Change, why: str) -> Change:
    """Turn a replace into an error that says why the user could not carry it out."""
    error = f"{change.state.source.at()}{change.state} would have to be replaced, but {why}."
    return Change(change.state, verified=False, target=change.target, error=error)


def _with_lockout_consent(change: Change, text: str) -> Change:
    """Make a change need the user's consent to losing their own access."""
    return change.with_notes(Consent(ConsentKind.OWN_ACCESS, text))
