"""Answers questions about a cluster, such as who may do what, for the commands and the console."""

import asyncio
from collections.abc import Sequence

from kconsole.model.answers import (
    Answer,
    Footprint,
    Grant,
    Hop,
    Permission,
    Subject,
    SubjectKind,
)
from kconsole.model.cluster import ClusterTarget
from kconsole.model.errors import InputError
from kconsole.model.resource import Resource
from kconsole.model.state import Address
from kconsole.workspace.kind_names import find_kind
from kconsole.workspace.targets import Targets

_SUBJECT_KINDS = {
    **dict.fromkeys(("sa", "serviceaccount", "serviceaccounts"), SubjectKind.SERVICE_ACCOUNT),
    **dict.fromkeys(("user", "users"), SubjectKind.USER),
    **dict.fromkeys(("group", "groups"), SubjectKind.GROUP),
}


async def who_can(targets: Targets, verb: str, resource: str, scope: str) -> Answer[Grant]:
    """Ask the selected cluster who may use a verb on a resource, in a namespace or in all."""
    return await (await _cluster(targets, scope)).who_can(verb, resource, scope)


async def rights_of(
    targets: Targets, subject: Subject, groups: Sequence[str], scope: str
) -> Answer[Permission]:
    """Ask the selected cluster what a subject may do, itself and through these groups."""
    return await (await _cluster(targets, scope)).rights_of(subject, groups, scope)


async def capacity(targets: Targets, scope: str) -> Answer[Footprint]:
    """Ask the selected cluster what pods request and use, in a namespace or in all."""
    return await (await _cluster(targets, scope)).capacity(scope)


async def reach(targets: Targets, source: str, destination: str, namespace: str) -> Answer[Hop]:
    """Check whether [NAMESPACE/]KIND/NAME can connect to [NAMESPACE/]KIND/NAME:PORT.

    `namespace` is for an end that names none. No traffic is sent.
    """
    destination, colon, port = destination.rpartition(":")
    if not colon:
        raise InputError(f"'{port}' has no port. Write it as in svc/database:5432.")
    cluster = await _cluster(targets, scope="")
    start, end = await asyncio.gather(
        *(_read(targets, e, namespace) for e in (source, destination))
    )
    return await cluster.reach(start, end, port)


def parse_subject(text: str, namespace: str) -> Subject:
    """Read user/NAME, group/NAME or [NAMESPACE/]sa/NAME. An IAM role's name may hold slashes."""
    # This is the user name under which a ServiceAccount logs in, so take it as it is.
    if text.startswith("system:serviceaccount:"):
        return Subject(SubjectKind.USER, namespace="", name=text)
    prefix, _, rest = text.partition("/")  # The prefix is a namespace, or else the subject's kind.
    second, _, account_name = rest.partition("/")
    if _SUBJECT_KINDS.get(second.lower()) is SubjectKind.SERVICE_ACCOUNT and account_name:
        return Subject(SubjectKind.SERVICE_ACCOUNT, namespace=prefix, name=account_name)
    kind = _SUBJECT_KINDS.get(prefix.lower())
    is_account = kind is SubjectKind.SERVICE_ACCOUNT
    if kind is None or not rest or (is_account and account_name):
        raise InputError(f"'{text}' is not user/NAME, group/NAME or [NAMESPACE/]sa/NAME.")
    return Subject(kind, namespace=namespace if is_account else "", name=rest)


def path_of(address: Address) -> str:
    """Write an address as NAMESPACE/KIND/NAME, with KIND.GROUP if the group has a dot."""
    kind = f"{address.kind}.{address.group}" if "." in address.group else address.kind
    return f"{address.scope}/{kind.lower()}/{address.name}"


async def _read(targets: Targets, text: str, namespace: str) -> Resource:
    """Read the object that [NAMESPACE/]KIND/NAME names; raise InputError if there is none."""
    # The namespace is the text's `prefix`, or else the `namespace` argument, or else the context's.
    *prefix, kind_name, name = text.split("/") if "/" in text else ("", "")
    if len(prefix) > 1 or not all((*prefix, kind_name, name)) or {*prefix, name} & {".", ".."}:
        raise InputError(f"'{text}' is not [NAMESPACE/]KIND/NAME, as in deploy/web.")
    kind, target = await find_kind(targets, kind_name), await targets.open()
    scope = "".join(prefix) or namespace or targets.context().namespace
    # The first field, the cluster's name, is not needed for a read. `scoped` means namespaced.
    address = Address("", kind.group, kind.name, scope if kind.scoped else "", name)
    if kind.provider != "k8s" or (resource := await target.read(kind, address)) is None:
        raise InputError(f"{address} does not exist in '{target.label}'.")
    return resource


async def _cluster(targets: Targets, scope: str) -> ClusterTarget:
    """Open the selected cluster. Refuse a misspelt namespace, which would get a wrong answer."""
    cluster = await targets.cluster()
    if scope:
        await cluster.check_scope(scope)
    return cluster
