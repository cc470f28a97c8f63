"""Reads RBAC rules and subjects the way that the API server's authorizer does."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from kconsole.model.answers import Subject, SubjectKind
from kconsole.model.body import Body, dig
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects.fields import items

AUTHENTICATED, UNAUTHENTICATED = "system:authenticated", "system:unauthenticated"
ALL_ACCOUNTS = "system:serviceaccounts"
MASTERS = Subject(SubjectKind.GROUP, namespace="", name="system:masters")
"""The server allows this group everything, before it looks at any binding."""
_SUBJECT_KINDS = {str(kind): kind for kind in SubjectKind}


class Right(NamedTuple):
    """One verb on one resource. Any part may be the wildcard `*`."""

    verb: str
    group: str
    resource: str
    name: str = ""
    """Empty for every object of the resource."""

    def covers(self, other: "Right") -> bool:
        """Tell whether whoever has this right has the other too."""
        return (
            self.verb in ("*", other.verb)
            and self.group in ("*", other.group)
            and self.resource in other._covering_resources
            and self.name in ("", other.name)
        )

    def is_allowed_by(self, rule: Body, *, for_some_name: bool = False) -> bool:
        """Tell whether a policy rule gives this right.

        A resource that starts with / is a URL. With `for_some_name`, a rule that is limited to
        certain names counts too.
        """
        if not _has_any(rule, "verbs", "*", self.verb):
            return False
        if self.is_url:
            return any(
                _url_covers(each, self.resource) for each in rule_values(rule, "nonResourceURLs")
            )
        names = rule_values(rule, "resourceNames")
        return (
            _has_any(rule, "apiGroups", "*", self.group)
            and _has_any(rule, "resources", *self._covering_resources)
            and (not names or self.name in names or for_some_name)
        )

    @property
    def is_url(self) -> bool:
        return self.resource.startswith("/")

    @property
    def qualified_resource(self) -> str:
        """Write its resource with the group, as in deployments.apps/scale."""
        resource, slash, subresource = self.resource.partition("/")
        return f"{resource}.{self.group}{slash}{subresource}" if self.group else self.resource

    @property
    def _covering_resources(self) -> tuple[str, ...]:
        """List the entries of a rule's `resources` that match this one, wildcards included."""
        subresource = self.resource.partition("/")[2]
        return ("*", self.resource, *([f"*/{subresource}"] if subresource else []))

    def __str__(self) -> str:
        verb = "do anything to" if self.verb == "*" else self.verb
        resource = self.resource
        if resource == "*":
            resource = f"all of {self.group or 'core'}" if self.group != "*" else "everything"
        return f"{verb} {resource} {self.name}".rstrip()


def rule_values(rule: Body, field: str) -> list[str]:
    """Return one of a rule's lists, such as its verbs, as strings; empty if it is no list."""
    found = rule.get(field)
    return [str(each) for each in found] if isinstance(found, list) else []


def _has_any(rule: Body, field: str, *wanted: str) -> bool:
    """Tell whether one of a rule's lists, such as its verbs, has any of these values."""
    listed = rule.get(field)
    return isinstance(listed, list) and any(each in listed for each in wanted)


def _url_covers(pattern: str, path: str) -> bool:
    """Match a path with an entry of `nonResourceURLs`, which may end in a wildcard."""
    return pattern == path or (pattern.endswith("*") and path.startswith(pattern.rstrip("*")))


def rights_in(rules: Iterable[Body]) -> Iterator[Right]:
    """Spell out RBAC rules as one right for each verb, group, resource and name; skip URL rules."""
    for rule in rules:
        parts = [rule_values(rule, field) for field in ("verbs", "apiGroups", "resources")]
        for right in product(*parts, rule_values(rule, "resourceNames") or [""]):
            yield Right(*right)


def not_covered(wanted: Iterable[Right], granted: Iterable[Right]) -> list[Right]:
    """Return the wanted rights that none of the granted ones covers, each once."""
    distinct = set(granted)
    return [w for w in dict.fromkeys(wanted) if not any(each.covers(w) for each in distinct)]


@value_class()
class User:
    """Whom the server takes a client for."""

    name: str
    groups: frozenset[str] = frozenset()
    arn: str = ""
    """On EKS, the IAM role or user behind it."""

    @property
    def service_account(self) -> tuple[str, str] | None:
        """Return the namespace and name of the user's ServiceAccount; None if it is not one."""
        match self.name.split(":"):
            case ["system", "serviceaccount", namespace, name]:
                return namespace, name
        return None

    def is_subject_of(self, binding: Body | None) -> bool:
        """Tell whether a binding names this user, one of its groups or its account."""
        own = {_subject(SubjectKind.USER, namespace="", name=self.name)}
        own.update(Subject(SubjectKind.GROUP, namespace="", name=group) for group in self.groups)
        return not own.isdisjoint(subjects_of(binding))


def subjects_of(binding: Body | None) -> list[Subject]:
    """Return whom a binding names, each once."""
    own_namespace = dig(binding, "metadata", "namespace", default="")
    return list(
        dict.fromkeys(
            _subject(kind, str(each.get("namespace") or own_namespace), str(each.get("name")))
            for each in items(binding, "subjects")
            if (kind := _SUBJECT_KINDS.get(str(each.get("kind"))))
        )
    )


def identities_of(subject: Subject, groups: Iterable[str] = ()) -> list[Subject]:
    """Return a subject, with these groups and those that the server always gives it."""
    subject = _subject(*subject)
    names = list(groups)
    if subject.kind is SubjectKind.SERVICE_ACCOUNT:
        names.append(f"{ALL_ACCOUNTS}:{subject.namespace}")
    if subject.kind is SubjectKind.SERVICE_ACCOUNT or subject.name.startswith(f"{ALL_ACCOUNTS}:"):
        names.append(ALL_ACCOUNTS)
    is_anonymous = subject.name in ("system:anonymous", UNAUTHENTICATED)
    names.append(UNAUTHENTICATED if is_anonymous else AUTHENTICATED)
    return list(
        dict.fromkeys(
            [subject, *(Subject(SubjectKind.GROUP, namespace="", name=each) for each in names)]
        )
    )


def _subject(kind: SubjectKind, namespace: str, name: str) -> Subject:
    """Build a subject. A user named system:serviceaccount:NS:NAME becomes that ServiceAccount."""
    if kind is SubjectKind.USER and (account := User(name).service_account):
        return Subject(SubjectKind.SERVICE_ACCOUNT, *account)
    return Subject(kind, namespace if kind is SubjectKind.SERVICE_ACCOUNT else "", name)
