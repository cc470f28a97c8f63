"""Presents the answers to the console and the commands. Each is imported on its first use."""

from collections.abc import Sequence

from kconsole.model.answers import Answer, Footprint, Grant, Hop, Permission, Subject
from kconsole.model.change import Change
from kconsole.model.identity import ServiceAccount
from kconsole.model.resource import Kind, Resource
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cluster import Cluster


class Answers:
    """Answers questions that span many objects.

    A `scope` is a namespace, or empty for all. A resource's `live` is its object as last read.
    """

    _cluster: Cluster

    async def who_can(self, verb: str, resource: str, scope: str) -> Answer[Grant]:
        from kconsole.providers.kubernetes.answers.permissions import who_can

        return await who_can(self._cluster, verb, resource, scope)

    async def rights_of(
        self, subject: Subject, groups: Sequence[str], scope: str
    ) -> Answer[Permission]:
        from kconsole.providers.kubernetes.answers.permissions import rights_of

        return await rights_of(self._cluster, subject, groups, scope)

    async def reach(self, source: Resource, destination: Resource, port: str) -> Answer[Hop]:
        """Trace from objects alone whether `source` can connect to a port of `destination`."""
        from kconsole.providers.kubernetes.answers.reach import reach

        return await reach(self._cluster, source.live, destination.live, port)

    async def capacity(self, scope: str) -> Answer[Footprint]:
        """Add up what pods request and use, by node, namespace and workload."""
        from kconsole.providers.kubernetes.answers.capacity import capacity

        return await capacity(self._cluster, scope)

    async def kinds_in_use(self, kinds: Sequence[Kind], scope: str) -> Sequence[Kind]:
        """Keep the kinds that have at least one object which the user may list."""
        from kconsole.providers.kubernetes.answers.kinds_in_use import kinds_in_use

        return await kinds_in_use(self._cluster, kinds, scope)

    async def service_accounts(self, scope: str) -> Answer[ServiceAccount]:
        """List ServiceAccounts, each with the IAM role that it asks EKS for."""
        from kconsole.providers.kubernetes.answers.service_accounts import service_accounts

        return await service_accounts(self._cluster, scope)

    async def service_account_of(self, resource: Resource) -> Answer[ServiceAccount]:
        """Read the IAM role of the ServiceAccount that a resource is, or runs as."""
        from kconsole.providers.kubernetes.answers.service_accounts import service_account_of

        return await service_account_of(self._cluster, resource)

    async def pods_running_as(self, account: Address) -> Sequence[Address] | None:
        """List the unfinished pods that use a ServiceAccount; None if that is forbidden."""
        from kconsole.providers.kubernetes.answers.service_accounts import pods_running_as

        return await pods_running_as(self._cluster, account)

    def planned_service_account(self, change: Change) -> ServiceAccount | None:
        """Read the IAM role of a ServiceAccount as a change leaves it; None if it leaves none."""
        from kconsole.providers.kubernetes.answers.service_accounts import as_service_account

        return as_service_account(change.state.address, change.after)
