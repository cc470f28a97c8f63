"""Describes roles, bindings and ServiceAccounts."""

from collections.abc import Iterator

from kconsole.model.answers import SubjectKind
from kconsole.model.body import Body, dig
from kconsole.model.resource import Fact, Section
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    fact,
    section,
    under_label,
)
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.rbac import rights_in, rule_values
from kconsole.providers.kubernetes.kinds.roles import Binding
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.selectors import label_selector

_AGGREGATE_TO = "rbac.authorization.k8s.io/aggregate-to-"


def role_facts(role: DescribedObject) -> Iterator[Fact]:
    """Say which ClusterRoles a role aggregates, and which it is aggregated into."""
    selectors = items(role.body, "aggregationRule", "clusterRoleSelectors")
    yield from fact("Aggregates", [f"ClusterRoles with {label_selector(s)}" for s in selectors])
    labels = dig(role.body, "metadata", "labels", default={})
    names = [key.removeprefix(_AGGREGATE_TO) for key in labels if key.startswith(_AGGREGATE_TO)]
    aggregating_roles = (
        fact(label="", value=name, link=role.cluster_scoped_address(gvk.CLUSTER_ROLE, name))
        for name in names
    )
    yield from under_label("Part of", aggregating_roles)


def role_rules(role: DescribedObject) -> Section:
    return _rules("Rules", role.body)


def binding_facts(subject: DescribedObject) -> Iterator[Fact]:
    """Say which role a RoleBinding or ClusterRoleBinding (`subject`) gives, where and to whom."""
    binding = Binding.of(subject.body)
    is_missing = subject.role_as_list == []  # None would mean that the role was not read.
    role = f"{binding.role.kind.kind} {binding.role.name}" + is_missing * ", which does not exist"
    link = None if is_missing else subject.address_of(binding.role)
    yield from fact("Role", role, warning=is_missing, link=link)
    yield from fact("Holds in", binding.ref.namespace or "the whole cluster")
    subjects = [
        fact(
            label="",
            value=f"{each.kind} {each.scoped_name}",
            link=subject.address_of(ObjectRef(gvk.SERVICE_ACCOUNT, each.namespace, each.name))
            if each.kind is SubjectKind.SERVICE_ACCOUNT
            else None,
        )
        for each in binding.subjects
    ]
    yield from under_label("Subjects", subjects or [fact(label="", value="none")])


def bound_rules(binding: DescribedObject) -> Section:
    """List the rules of a binding's role; none if the role does not exist."""
    title = "Rules of the role"
    # The list holds the one role. It is empty if there is no such role, and None if not read.
    if binding.role_as_list is None:
        return section(title, [Fact(("cannot be read",))])
    return _rules(title, binding.role_as_list[0]) if binding.role_as_list else section(title)


def account_facts(account: DescribedObject) -> Iterator[Fact]:
    address = account.address
    yield from fact("User name", f"system:serviceaccount:{address.scope}:{address.name}")
    annotations = dig(account.body, "metadata", "annotations", default={})
    yield from fact("IAM role", annotations.get("eks.amazonaws.com/role-arn"))
    yield from fact("Token mounted", account.body.get("automountServiceAccountToken", True))
    for label, field in (("Pull secrets", "imagePullSecrets"), ("Secrets", "secrets")):
        names = (each.get("name") for each in items(account.body, field))
        yield from under_label(
            label,
            (
                fact(label="", value=n, link=account.address_in_namespace(gvk.SECRET, n))
                for n in names
            ),
        )


def _rules(title: str, role: Body) -> Section:
    """List each resource, with the names that a rule is limited to, and its verbs."""
    verbs: dict[str, dict[str, None]] = {}
    for rule in items(role, "rules"):
        names = ", ".join(rule_values(rule, "resourceNames"))
        resources = (right.qualified_resource for right in rights_in([rule]))
        for resource in dict.fromkeys((*resources, *rule_values(rule, "nonResourceURLs"))):
            label = f"{resource} named {names}" if names else resource
            verbs.setdefault(label, {}).update(dict.fromkeys(rule_values(rule, "verbs")))
    rows = [Fact((label, ", ".join(granted))) for label, granted in sorted(verbs.items())]
    return section(title, rows or [Fact(("none",))])
