"""A cluster as the engine sees it."""

import hashlib
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from kconsole.model.body import Body
from kconsole.model.change import Change
from kconsole.model.health import Health
from kconsole.model.provider import LoginPrompt, Planner, RecordedChange
from kconsole.model.result import Applied
from kconsole.model.state import State, TargetRef
from kconsole.providers.kubernetes.apply import undo
from kconsole.providers.kubernetes.apply.writer import Writer
from kconsole.providers.kubernetes.browse.explorer import KubernetesExplorer
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.kubeconfig import Context
from kconsole.providers.kubernetes.client.rest import ApiForbiddenError, Client
from kconsole.providers.kubernetes.objects.fields import uid_of
from kconsole.providers.kubernetes.plan.planner import KubernetesPlanner
from kconsole.providers.kubernetes.status.wait import Waiter


class Kubernetes(KubernetesExplorer):
    def __init__(
        self,
        context: Context,
        target_ref: TargetRef,
        namespace: str,
        login: LoginPrompt,
        timeout: float,
    ) -> None:
        """The namespace, if any, is for objects that name none."""
        super().__init__(Cluster(Client(context, login, timeout)))
        self.label = context.name
        self.target_ref = target_ref
        self._namespace = namespace
        self._waiter = Waiter(self._cluster, self._informers)

    async def close(self) -> None:
        await self._informers.close()
        await self._cluster.close()

    async def identity(self) -> str:
        try:
            return uid_of(await self._cluster.client.find("/api/v1/namespaces/kube-system"))
        except ApiForbiddenError:
            context = self._cluster.client.context
            file = context.cluster.get("certificate-authority")
            authority = (
                Path(file).read_text()
                if file
                else context.cluster.get("certificate-authority-data")
            )
            return hashlib.sha256(f"{context.server} {authority}".encode()).hexdigest()

    def planner(self, states: Sequence[State]) -> Planner:
        return KubernetesPlanner(self._cluster, self._waiter, self._namespace, states)

    async def apply(self, change: Change) -> Applied:
        return await Writer(self._cluster, change).apply()

    def wait(self, change: Change, applied: Applied) -> AsyncGenerator[Health]:
        return self._waiter.wait(change, applied)

    async def current(self, change: Change) -> Body | None:
        return (
            await self._cluster.read(change.previewed_write.api, change.state.address)
            if change.write
            else None
        )

    def undo_data(self, change: Change, applied: Applied | None) -> Body:
        return undo.undo_data(change, applied)

    def reverse(self, record: RecordedChange) -> State:
        return undo.reverse(record)
