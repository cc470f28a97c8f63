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


def parts_of(cluster: str) -> tuple[str, str]:
    """Return the ordering key of all states in a cluster, which its rollback must follow."""
    return "parts", cluster


class ClusterPart(ResourceType):
    """A type of resource that lives in an EKS cluster, whose name is its scope."""

    identity: ClassVar[tuple[str, ...]] = ("resource_id",)
    """The arguments that name it within the cluster."""

    @abstractmethod
    async def list_names(self, cluster: str) -> Iterable[str]:
        """List the names of a cluster's resources of this type."""

    @abstractmethod
    async def read_named(self, cluster: str, name: str) -> Body | None:
        """Read one resource; None if it does not exist."""

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return a body's cluster, and its name there; a placeholder while that is not known."""
        parts = [body[name] for name in self.identity]
        return body["cluster_name"], UNKNOWN if has_unknown(parts) else "/".join(parts)

    async def identify(self, state: State) -> Body:
        """Return the arguments that name a resource and its cluster; None for any not given."""
        given = {name: state.body.get(name) for name in ("cluster_name", *self.identity)}
        return given | (await super().identify(state) if "resource_id" in given else {})

    async def read(self, address: Address) -> Body | None:
        return await self.read_named(address.scope, address.name)

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        clusters = (
            [scope] if scope else await self.account.list_all("eks.list_clusters", "clusters")
        )
        return await read_each(clusters, "cluster", self._read_cluster)

    def named_resources(self, body: Body) -> Iterable[ResourceName]:
        return [ResourceName(aws_kinds.CLUSTER, body["cluster_name"])]

    def order(self, state: State, live: Body | None) -> Order:
        """Follow what the resource names, and come before a rollback of its cluster."""
        return super().order(state, live).plus(provides=[parts_of(state.address.scope)])

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Skip a delete or a downgrade that only prepares for a refused change to the cluster."""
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
        """Ask for consent to a delete, or just warn where the cluster's own delete has asked."""
        cluster = findings.planned_change(aws_kinds.CLUSTER, findings.change.state.address.scope)
        (findings.warn if cluster and not cluster.after else findings.require_consent_to_delete)(
            loss
        )

    def lowers_version(self, findings: Findings) -> bool:
        """Tell whether a change lowers a version, as it does ahead of its cluster's rollback."""
        return any(each.kind is ConsentKind.ROLLBACK for each in findings.change.consents)

    async def cluster_of(self, findings: Findings) -> Body:
        """Return the cluster as it will be when this change runs; refuse if there is none."""
        name = findings.change.state.address.scope
        cluster = await findings.expected(aws_kinds.CLUSTER, name)
        if cluster is None:
            findings.refuse(f"there is no EKS cluster '{name}'", "cluster_name")
        if cluster.get("status") in ("FAILED", "DELETING"):
            findings.refuse(f"its cluster is {cluster['status']}", "cluster_name")
        return cluster

    async def _read_cluster(self, cluster: str) -> Sequence[Body]:
        """Read all of a cluster's resources of this type, in the order of their names."""
        names = sorted(await self.list_names(cluster))
        found = await asyncio.gather(*(self.read_named(cluster, name) for name in names))
        return [each for each in found if each]
