"""Defines what the types that live in an EKS cluster share."""

import asyncio
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.change import Action
from kconsole.model.consent import ConsentKind
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.model.unknown import UNKNOWN, has_unknown
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.resource_type import Argument, Order, ResourceType, read_each

CLUSTER_NAME = Argument(required=True, immutable=True, help="The EKS cluster.")


def cluster_contents_key(cluster: str) -> tuple[str, str]:
    """Return the dependency key that every resource in a cluster provides.

    A downgrade of the cluster's version needs that key, and so runs after their changes.
    """
    return "parts", cluster


class ClusterPart(ResourceType):
    """A type of resource in an EKS cluster, such as an add-on. Its `scope` is that cluster."""

    naming_arguments: ClassVar[tuple[str, ...]] = ("resource_id",)
    """The arguments that name it within the cluster."""

    @abstractmethod
    async def list_names(self, cluster: str) -> Iterable[str]:
        """List the names of a cluster's resources of this type."""

    @abstractmethod
    async def read_named(self, cluster: str, name: str) -> Body | None:
        """Read one resource; None if it does not exist."""

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return a body's cluster, and its name there; UNKNOWN if only the apply will tell it."""
        # Some types are named by several arguments, such as a namespace and a ServiceAccount.
        parts = [body[name] for name in self.naming_arguments]
        return body["cluster_name"], UNKNOWN if has_unknown(parts) else "/".join(parts)

    async def identifying_arguments(self, state: State) -> Body:
        """Return the arguments that name a resource and its cluster; None for any not given.

        If this type is named by `resource_id`, `super()` defaults that to the state's own name.
        """
        given = {name: state.body.get(name) for name in ("cluster_name", *self.naming_arguments)}
        if "resource_id" not in given:
            return given
        return given | await super().identifying_arguments(state)

    async def read(self, address: Address) -> Body | None:
        return await self.read_named(address.scope, address.name)  # The scope is its cluster.

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        """Read this type's resources in the cluster named by `scope`, or else in every cluster."""
        clusters = (
            [scope] if scope else await self.account.list_all("eks.list_clusters", "clusters")
        )
        return await read_each(clusters, noun="cluster", read=self._read_cluster)

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        return [ResourceName(aws_kinds.CLUSTER, body["cluster_name"])]

    def order(self, state: State, live: Body | None) -> Order:
        """Order the change after what it refers to, and before a downgrade of its cluster."""
        needed_by_downgrade = cluster_contents_key(state.address.scope)
        return super().order(state, live).plus(provides=[needed_by_downgrade])

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Skip a delete or a downgrade that only prepares for a refused change to the cluster.

        `refused` are the resources whose planned change has an error.
        """
        cluster = findings.change.state.address.scope
        is_refused = any(
            (each.kind, each.name) == (aws_kinds.CLUSTER.name, cluster) for each in refused
        )
        if is_refused and (
            findings.change.action is Action.DELETE or self.lowers_version(findings)
        ):
            findings.skip(
                f"it stays as it is, since the change to the cluster {cluster} is refused"
            )

    def require_consent_unless_cluster_is_deleted(self, findings: Findings, loss: str) -> None:
        """Have the user confirm a delete that causes this `loss`.

        If the plan deletes the cluster too, which the user confirms anyway, only warn.
        """
        cluster = findings.planned_change(aws_kinds.CLUSTER, findings.change.state.address.scope)
        if cluster and not cluster.after:  # A delete leaves no body after it.
            findings.warn(loss)
        else:
            findings.require_consent_to_delete(loss)

    def lowers_version(self, findings: Findings) -> bool:
        """Tell whether a change is a downgrade: one that the user must confirm as a rollback."""
        return any(each.kind is ConsentKind.ROLLBACK for each in findings.change.consents)

    async def require_cluster(self, findings: Findings) -> Body:
        """Return the cluster as it will be when this change runs; refuse if there is none."""
        name = findings.change.state.address.scope
        cluster = await findings.read_as_planned(aws_kinds.CLUSTER, name)
        if cluster is None:
            findings.refuse(f"there is no EKS cluster '{name}'", field="cluster_name")
        if cluster.get("status") in ("FAILED", "DELETING"):
            findings.refuse(f"its cluster is {cluster['status']}", field="cluster_name")
        return cluster

    async def _read_cluster(self, cluster: str) -> Sequence[Body]:
        """Read all of a cluster's resources of this type, in the order of their names."""
        names = sorted(await self.list_names(cluster))
        found = await asyncio.gather(*(self.read_named(cluster, name) for name in names))
        return [each for each in found if each]
