"""Joins the parts of the Kubernetes provider into one target.

What the first rows do not need is imported where it is used.
"""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from kconsole.model.body import Body
from kconsole.model.change import Change, ExplainedState, NoteOrConsent
from kconsole.model.health import Health
from kconsole.model.provider import LoginPrompt, Planner, RecordedChange
from kconsole.model.ready_when import ReadyWhenByKind
from kconsole.model.resource import Resource
from kconsole.model.result import Applied
from kconsole.model.state import State, TargetRef
from kconsole.providers.kubernetes.answers.access import Answers
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.browse.explorer import KubernetesExplorer
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.kubeconfig import Context
from kconsole.providers.kubernetes.client.login_turns import LoginTurns
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.release.access import ReleaseAccess
from kconsole.providers.kubernetes.status.symptom import GRACE_SECONDS
from kconsole.providers.kubernetes.status.wait import Waiter
from kconsole.providers.kubernetes.streams.access import PodAccess
from kconsole.providers.kubernetes.streams.tools import PodTools

if TYPE_CHECKING:
    from kconsole.providers.kubernetes.problems.during_a_wait import RootCauses


class Kubernetes(KubernetesExplorer, Answers, PodAccess, PodTools, ReleaseAccess):
    """One cluster. It implements `Provider`; `model/provider.py` describes each method."""

    def __init__(
        self,
        context: Context,
        target_ref: TargetRef,
        namespace: str,
        login: LoginPrompt,
        timeout: float,
        ready_when: ReadyWhenByKind,
        turns: LoginTurns | None = None,
    ) -> None:
        """Set up the client, and the waiter for readiness.

        `namespace` is for objects that name none; if empty, the context's is used. `ready_when` has
        the user's own readiness rules, and `login` and `turns` serve interactive logins.
        """
        client = Client(context, login, timeout, turns)
        super().__init__(Cluster(client, ready_when, target_ref.name))
        self.label = context.name
        self.server = context.server
        self.target_ref = target_ref
        self._namespace = namespace
        self._waiter = Waiter(self._cluster, self._informers)

    def in_namespace(self, namespace: str) -> Self:
        """Return the same connection, with another namespace for objects that name none."""
        other = copy(self)
        other._namespace = namespace
        other.target_ref = replace(self.target_ref, namespace=namespace)
        return other

    async def close(self) -> None:
        """Stop the background work that was started, and close the connection."""
        self._usage.close()
        # These two are cached properties, which exist only once they have been used.
        if "_recorder" in vars(self):
            self._recorder.observer.close()
        if "_root_causes" in vars(self):
            await self._root_causes.close()
        await self._informers.close()
        await self._cluster.close()

    async def identity(self) -> str:
        """Return what tells this cluster from any other, whatever its context is called."""
        return await self._cluster.identity()

    async def operation(
        self, name: str, resource: Resource, answer: str
    ) -> Sequence[ExplainedState]:
        """Build the states of a day-two action, such as drain.

        `answer` is what the user typed for it.
        """
        from kconsole.providers.kubernetes.operations.table import operation_for

        return await operation_for(name, resource)(self._cluster, resource, answer)

    async def upgrade_notes(self, version: str) -> Sequence[NoteOrConsent]:
        """Say what stands in the way of an upgrade to this Kubernetes version."""
        from kconsole.providers.kubernetes.operations.upgrade import upgrade_notes

        return await upgrade_notes(self._cluster, version)

    def planner(self, states: Sequence[State]) -> Planner[Write]:
        """Make the planner for one plan, which will hold these states."""
        from kconsole.providers.kubernetes.plan.planner import KubernetesPlanner

        return KubernetesPlanner(self._cluster, self._waiter, self._namespace, states)

    async def apply(self, change: Change[Write]) -> Applied:
        """Send the write that a change previewed."""
        from kconsole.providers.kubernetes.apply.writer import Writer

        return await Writer(self._cluster, change).apply()

    async def wait(self, change: Change[Write], applied: Applied) -> AsyncGenerator[Health]:
        """Yield a written object's health until it is ready, with a root cause once it is stuck.

        No root cause is sought for a delete, a hook or a cluster-scoped object.
        """
        state, began = change.state, time.monotonic()
        is_traceable = state.present and state.address.scope and not state.task.is_hook
        async with aclosing(self._waiter.wait(change, applied)) as healths:
            async for health in healths:
                # A health that already blames a resource, such as a pod, needs no grace period.
                patience_seconds = 1 if health.cause else GRACE_SECONDS
                is_stuck = time.monotonic() - began > patience_seconds
                if is_traceable and is_stuck and not health.ok:
                    yield self._root_causes.add_to(health, state.address)
                else:
                    yield health

    @cached_property
    def _root_causes(self) -> "RootCauses":
        """Start tracing why objects are not ready, when a wait first needs that."""
        from kconsole.providers.kubernetes.problems.during_a_wait import RootCauses

        return RootCauses(self._cluster)

    async def hook_log(self, hook: Body, plan: Sequence[Change]) -> Sequence[str]:
        """Return the end of a failed hook's log, with the plan's secrets cut out."""
        from kconsole.providers.kubernetes.status.hook_log import failed_hook_log

        return await failed_hook_log(self._cluster, hook, plan)

    async def current(self, change: Change[Write]) -> Body | None:
        """Read the object of a change as it is now; None if it is gone, or was never planned."""
        if not change.write:
            return None
        return await self._cluster.read(change.write.api, change.state.address)

    def undo_data(self, change: Change[Write], applied: Applied | None) -> Body:
        """Collect what the history must keep of a change, so that it can be undone."""
        from kconsole.providers.kubernetes.apply import undo

        return undo.undo_data(change, applied)

    def reverse(self, record: RecordedChange, *, unattended: bool = False) -> State:
        """Build the state that undoes a change; if `unattended`, it risks no data or Job rerun."""
        from kconsole.providers.kubernetes.apply import undo

        return undo.reverse(record, unattended=unattended)
