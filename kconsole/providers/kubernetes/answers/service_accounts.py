"""Reads which IAM role each ServiceAccount asks EKS for, and which pods run as it."""

from kconsole.model.answers import Answer
from kconsole.model.body import Body, dig
from kconsole.model.identity import DEFAULT_AUDIENCE, ServiceAccount
from kconsole.model.resource import Resource
from kconsole.model.state import Address
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.scheduling.usage import UNFINISHED_PODS

_QUESTION = "service accounts"


def as_service_account(address: Address, body: Body | None) -> ServiceAccount | None:
    """Read a ServiceAccount's IAM role and token audience; None for any other object."""
    if body is None or (address.group, address.kind) != gvk.SERVICE_ACCOUNT:
        return None
    annotations = dig(body, "metadata", "annotations", default={})
    return ServiceAccount(
        address,
        dig(annotations, "eks.amazonaws.com/role-arn", default=""),
        dig(annotations, "eks.amazonaws.com/audience", default=DEFAULT_AUDIENCE),
    )


async def service_accounts(cluster: Cluster, scope: str) -> Answer[ServiceAccount]:
    """List the ServiceAccounts of a namespace, or of all, each with its IAM role."""
    reader = Reader(cluster)
    found = [
        as_service_account(reader.address(ObjectRef.of(each)), each)
        for each in await reader.objects(gvk.SERVICE_ACCOUNT, scope) or ()
    ]
    return Answer(_QUESTION, [each for each in found if each], unread=reader.forbidden_reads)


async def pods_running_as(cluster: Cluster, account: Address) -> list[Address] | None:
    """List the unfinished pods that use a ServiceAccount; None if pods may not be listed."""
    reader, selector = Reader(cluster), f"spec.serviceAccountName={account.name},{UNFINISHED_PODS}"
    pods = await reader.objects(gvk.POD, account.scope, fieldSelector=selector)
    return None if pods is None else [reader.address(ObjectRef.of(each)) for each in pods]


async def service_account_of(cluster: Cluster, resource: Resource) -> Answer[ServiceAccount]:
    """Read the ServiceAccount that a resource is, or that its pods run as."""
    if own := as_service_account(resource.address, resource.live):
        return Answer(_QUESTION, [own])
    if (path := pod_spec_path(resource.live)) is None:
        return Answer(_QUESTION, [])
    name = dig(resource.live, *path, "serviceAccountName") or "default"
    reader, ref = Reader(cluster), ObjectRef(gvk.SERVICE_ACCOUNT, resource.address.scope, name)
    found = (
        as_service_account(reader.address(ref), each)
        for each in await reader.get_as_list(ref) or ()
    )
    return Answer(_QUESTION, [each for each in found if each], unread=reader.forbidden_reads)
