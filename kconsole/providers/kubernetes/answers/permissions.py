"""Says who may do a thing, and what a subject may do, by RBAC's roles and bindings."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from kconsole.model.answers import Answer, Grant, Permission, Subject, SubjectKind
from kconsole.model.body import Body
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.listings import common_first, kind_of
from kconsole.providers.kubernetes.kinds.rbac import (
    MASTERS,
    Right,
    identities_of,
    rights_in,
    rule_values,
)
from kconsole.providers.kubernetes.kinds.roles import Binding, Rbac
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import APIResource

_ONLY_RBAC = (
    "Only RBAC is counted. Other authorizers, such as EKS's access policies, may allow more."
)
_CLUSTER_ONLY = "(cluster)"
"""Stands for the scope of a request that is in no namespace, where RoleBindings do not count."""
_KNOWN_VERBS = (
    *("*", "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"),
    *("use", "bind", "escalate", "impersonate", "approve", "sign", "attest", "proxy"),
)
"""In the order in which people read them. A cluster's own components may ask for others."""
_URL_VERBS = ("post", "put", "head", "options")
_GROUPS_OF_UNDISCOVERABLE = {
    "users": "",
    "groups": "",
    "uids": "authentication.k8s.io",
    "userextras": "authentication.k8s.io",
    "signers": "certificates.k8s.io",
}
"""The resources that only rules name, and discovery does not, with their groups."""


async def who_can(cluster: Cluster, verb: str, resource: str, scope: str) -> Answer[Grant]:
    """List each subject that may use a verb on a resource, with each binding that allows it.

    `scope` is a namespace, or empty for any.
    """
    right, api = await _parse_right(cluster, verb.lower(), resource)
    notes = []
    if api and api.group_kind == gvk.NAMESPACE and right.name:
        scope = right.name  # The server takes a request for a namespace as one within it.
    elif right.is_url or (api and not api.namespaced):
        scope = _CLUSTER_ONLY
    reader = Reader(cluster)
    rbac = await _read_rbac(reader, scope)
    _check_verb(right, rbac)

    @cache
    def allows(role: ObjectRef, *, for_some_name: bool = False) -> bool:
        """Tell whether a role gives the right; with `for_some_name`, on any one named object."""
        return any(right.is_allowed_by(r, for_some_name=for_some_name) for r in rbac.rules(role))

    @cache
    def sources(role: ObjectRef) -> tuple[str, ...]:
        """Name the roles, aggregated into this one, from which it has the right."""
        return _aggregated_from(rbac, role, right.is_allowed_by)

    grants = [
        Grant(subject, reader.address(each.ref), reader.address(each.role), sources(each.role))
        for each in rbac.bindings
        if allows(each.role)
        for subject in each.subjects
    ]
    # The server allows system:masters everywhere, even without a ClusterRoleBinding.
    if not any(each.subject == MASTERS and not each.scope for each in grants):
        grants.append(Grant(MASTERS))
    grants.sort(
        key=lambda each: (each.subject.name.startswith("system:"), each.subject, each.scope)
    )
    if not right.name:
        by_name = (each for each in rbac.bindings if allows(each.role, for_some_name=True))
        fully_allowed = {each.subject for each in grants}
        if only_by_name := {s for each in by_name for s in each.subjects} - fully_allowed:
            names = join_truncated([str(each) for each in sorted(only_by_name)], 5)
            notes.append(f"Only on objects of certain names: {names}. Add /NAME to ask about one.")
    where = "" if scope == _CLUSTER_ONLY else f" in {scope or 'any namespace'}"
    named = f" named {right.name}" if right.name else ""
    question = f"Who can {right.verb} {right.qualified_resource}{named}{where}"
    return Answer(question, grants, [*notes, _ONLY_RBAC], unread=reader.forbidden_reads)


async def rights_of(
    cluster: Cluster, subject: Subject, groups: Sequence[str], scope: str
) -> Answer[Permission]:
    """List a subject's verbs by resource and binding, its own before those of its groups."""
    reader, identities = Reader(cluster), identities_of(subject, groups)
    subject = identities[0]  # The user system:serviceaccount:NS:NAME becomes that account.
    rbac = await _read_rbac(reader, scope, own_namespace=subject.namespace)
    # The server allows system:masters everything, without any binding.
    permissions = (
        [Permission("*.*", names=(), verbs=("*",), grant=Grant(MASTERS))]
        if MASTERS in identities
        else []
    )
    notes = []
    for binding in rbac.bindings:
        bound_subjects = binding.subjects
        if holder := next((each for each in identities if each in bound_subjects), None):
            permissions += _permissions(
                reader, rbac, binding, holder, is_by_group=holder != subject
            )
            if binding.role not in rbac.roles and not reader.forbidden_reads:
                notes.append(f"{binding.ref} gives nothing: {binding.role} does not exist.")
    permissions.sort(key=lambda p: (identities.index(p.grant.subject), p.grant.scope, p.resource))
    if subject.kind is SubjectKind.USER and not groups:
        notes.append("A user's groups come with their login, and count only if you name them.")
    if subject.kind is SubjectKind.SERVICE_ACCOUNT:
        account = ObjectRef(gvk.SERVICE_ACCOUNT, subject.namespace, subject.name)
        if await reader.get_as_list(account, report_forbidden=False) == []:
            notes.append(f"{account} does not exist.")
    question = f"What {subject} may do" + (f" in {scope}" if scope else "")
    return Answer(question, permissions, [*notes, _ONLY_RBAC], unread=reader.forbidden_reads)


async def _read_rbac(reader: Reader, scope: str, own_namespace: str = "") -> Rbac:
    """List the roles and bindings for a `scope`: one namespace, all if empty, or _CLUSTER_ONLY."""
    cluster_wide = (gvk.CLUSTER_ROLE, gvk.CLUSTER_ROLE_BINDING)
    kinds = cluster_wide if scope == _CLUSTER_ONLY else gvk.RBAC

    async def read(kind: gvk.GroupKind) -> list[Body]:
        """List a kind; if all namespaces are forbidden, in `own_namespace` or the context's."""
        found = await reader.objects(kind, scope)
        if found is None and not scope:
            found = await reader.objects(
                kind, own_namespace or reader.cluster.client.context.namespace
            )
        return found or []

    return Rbac(obj for found in await asyncio.gather(*map(read, kinds)) for obj in found)


def _permissions(
    reader: Reader, rbac: Rbac, binding: Binding, subject: Subject, *, is_by_group: bool
) -> Iterator[Permission]:
    """Yield the verbs that one binding gives a subject, for each resource and its resourceNames.

    Each grant names the ClusterRoles from which its rules were aggregated. `is_by_group` means that
    the binding names a group of whoever was asked about.
    """
    verbs: dict[tuple[str, tuple[str, ...]], set[str]] = defaultdict(set)
    aggregated_from: dict[tuple[str, tuple[str, ...]], set[str]] = defaultdict(set)
    for rule in rbac.rules(binding.role):
        resources = [right.qualified_resource for right in rights_in([rule])]
        # Only a ClusterRoleBinding can grant URLs.
        urls = [] if binding.ref.namespace else rule_values(rule, "nonResourceURLs")
        source_roles = _aggregated_from(rbac, binding.role, rule_matches=rule.__eq__)
        for resource in {*resources, *urls}:
            key = resource, tuple(rule_values(rule, "resourceNames"))
            verbs[key].update(rule_values(rule, "verbs"))
            aggregated_from[key].update(source_roles)
    binding_address, role_address = reader.address(binding.ref), reader.address(binding.role)
    for (resource, names), granted in verbs.items():
        ordered = (
            *(each for each in _KNOWN_VERBS if each in granted),
            *sorted(granted.difference(_KNOWN_VERBS)),
        )
        sources = tuple(sorted(aggregated_from[resource, names]))
        grant = Grant(subject, binding_address, role_address, aggregated_from=sources)
        yield Permission(resource, names, ("*",) if "*" in granted else ordered, grant, is_by_group)


def _aggregated_from(
    rbac: Rbac, role: ObjectRef, rule_matches: Callable[[Body], object]
) -> tuple[str, ...]:
    """Name the ClusterRoles that are aggregated into a role, and have a rule that passes a test."""
    parts = rbac.aggregated_roles(role).items()
    return tuple(ref.name for ref, part in parts if any(map(rule_matches, items(part, "rules"))))


def _check_verb(right: Right, rbac: Rbac) -> None:
    """Refuse a verb that is neither known nor in any role, since it is probably a typo."""
    if right.verb in (*_KNOWN_VERBS, *(_URL_VERBS if right.is_url else ())):
        return
    if not any(
        right.verb in rule_values(r, "verbs") for role in rbac.roles for r in rbac.rules(role)
    ):
        usual = _KNOWN_VERBS[1:9]  # From get to deletecollection, without "*" and rare ones.
        hint = did_you_mean(right.verb, _KNOWN_VERBS) or f" The usual ones: {', '.join(usual)}."
        if right.verb in ("exec", "attach", "portforward"):
            hint = f" Ask for: create pods/{right.verb}"
        raise InputError(f"'{right.verb}' is no verb.{hint}")


async def _parse_right(cluster: Cluster, verb: str, text: str) -> tuple[Right, APIResource | None]:
    """Parse RESOURCE[/SUBRESOURCE][/NAME] or a /URL into a right, and its API if it is served."""
    if text.startswith("/"):
        return Right(verb, group="", resource=text), None
    word, _, rest = text.partition("/")
    word = word.lower()
    apis = common_first((await cluster.catalog()).apis)
    api = next((each for each in apis if word in kind_of(each).aliases), None)
    if api is None:
        return _undiscoverable_right(verb, word, rest, apis), None
    subresource_or_name, slash, name = rest.partition("/")
    if subresource_or_name and (
        slash or f"{api.plural}/{subresource_or_name}" in await _subresources(cluster, api)
    ):
        return Right(verb, api.group, f"{api.plural}/{subresource_or_name}", name), api
    # An empty subresource, as in pods//log, names an object that is called like a subresource.
    return Right(verb, api.group, api.plural, subresource_or_name or name), api


def _undiscoverable_right(verb: str, word: str, rest: str, apis: Sequence[APIResource]) -> Right:
    """Parse a RESOURCE[.GROUP] that rules can name though discovery lacks it; refuse a typo.

    `rest` is what follows its slash: a NAME, or for `*` and `userextras`, SUBRESOURCE[/NAME].
    """
    resource, dot, group = word.partition(".")
    if resource not in ("*", *_GROUPS_OF_UNDISCOVERABLE) and not dot:
        hint = did_you_mean(word, (each.plural for each in apis))
        hint = hint or " For one that only rules name, add its group: widgets.example.com"
        raise InputError(f"The server has no resource '{word}'.{hint}")
    served_in_group = (each.plural for each in apis if dot and each.group == group)
    if hint := did_you_mean(resource, served_in_group):
        raise InputError(f"The group {group} has no resource '{resource}'.{hint}")
    group = group if dot else _GROUPS_OF_UNDISCOVERABLE.get(resource, "*")
    if resource not in ("*", "userextras"):
        return Right(verb, group, resource, name=rest)  # A signer's or a user's may have slashes.
    subresource, _, name = rest.partition("/")
    if resource == "userextras" and "." in subresource:  # As in example.com/team, all one key.
        subresource, name = rest, ""
    return Right(verb, group, f"{resource}/{subresource}" if subresource else resource, name)


async def _subresources(cluster: Cluster, api: APIResource) -> set[str]:
    """List what a rule can name in a resource's group version, such as `pods/log`."""
    listed = {each["name"] for each in items(await cluster.client.get(api.root), "resources")}
    # Discovery lacks these, though they are checked: a node's by the kubelet, and any object's
    # `finalizers` by an admission plugin.
    unlisted = ("metrics", "stats", "log", "configz", "healthz", "pods")
    own = ("finalizers", *(unlisted if api.group_kind == gvk.NODE else ()))
    return listed | {f"{api.plural}/{each}" for each in own}
