"""Presents the answers to the console and the commands. Each is imported on its first use."""

from collections.abc import Sequence

from kconsole.model.answers import Answer, Footprint, Grant, Hop, Permission, Subject
from kconsole.model.resource import Kind, Resource
from kconsole.providers.kubernetes.client.cluster import Cluster


class Answers:
    """Implements `HasAnswers` in `model/answers.py`, which describes each method."""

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
        from kconsole.providers.kubernetes.answers.reach import reach

        return await reach(self._cluster, source.live, destination.live, port)

    async def capacity(self, scope: str) -> Answer[Footprint]:
        from kconsole.providers.kubernetes.answers.capacity import capacity

        return await capacity(self._cluster, scope)

    async def kinds_in_use(self, kinds: Sequence[Kind], scope: str) -> Sequence[Kind]:
        from kconsole.providers.kubernetes.answers.kinds_in_use import kinds_in_use

        return await kinds_in_use(self._cluster, kinds, scope)
