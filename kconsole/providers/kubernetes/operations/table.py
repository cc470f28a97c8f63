"""Lists the day-two actions. Each is a row of OPERATIONS and a function that builds its states."""

import secrets
from collections.abc import Awaitable, Callable

from kconsole.model.body import Body, dig, put, without
from kconsole.model.change import ExplainedState, Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.resource import Resource
from kconsole.model.state import Removal
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.kinds.gitops import APPLICATION, FLUX_KINDS
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import EPHEMERAL_CONTAINERS, is_terminating, items
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.operations import gitops, jobs, states
from kconsole.providers.kubernetes.operations.drain import UNSCHEDULABLE, drain
from kconsole.providers.kubernetes.operations.node_shell import node_shell

Operation = Callable[[Cluster, Resource, str], Awaitable[list[ExplainedState]]]
"""Takes the cluster, the object as it is now, and what the user was asked for."""

_PAUSED, _SUSPEND = ("spec", "paused"), ("spec", "suspend")
_FINALIZERS = ("metadata", "finalizers")


async def _pause(_: Cluster, deployment: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that pauses a Deployment's rollouts."""
    note = Note("its pods go on running, and no change of its template rolls out until it resumes")
    return [states.edit(deployment, put(deployment.body, _PAUSED, value=True), note)]


async def _suspend(_: Cluster, cron_job: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that suspends a CronJob, naming the Jobs that go on."""
    notes = [Note("it starts no more Jobs")]
    if active := items(cron_job.live, "status", "active"):
        notes.append(Note(f"these go on: {join_truncated([each['name'] for each in active])}"))
    return [states.edit(cron_job, put(cron_job.body, _SUSPEND, value=True), *notes)]


async def _resume(_: Cluster, resource: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that resumes a suspended CronJob or a paused Deployment."""
    body, status = resource.body, resource.live.get("status", {})
    notes = []
    if dig(body, *_SUSPEND):
        notes.append(Note("if it missed a run, that may start at once", warning=True))
        body = put(body, _SUSPEND, value=False)
    behind = status.get("replicas", 0) - status.get("updatedReplicas", 0)
    if dig(body, *_PAUSED) and behind > 0:
        notes.append(
            Note(f"the rollout goes on, and replaces {pluralize(behind, 'pod')}", warning=True)
        )
    return [states.edit(resource, without(body, _PAUSED), *notes)]


async def _cordon(_: Cluster, node: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that makes a node unschedulable, with no wait for the node to be ready."""
    return [states.edit(node, put(node.body, UNSCHEDULABLE, value=True), wait=False)]


async def _uncordon(_: Cluster, node: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that makes a node schedulable again, with no wait for it to be ready."""
    note = Note("it takes new pods again, and none moves back by itself")
    return [states.edit(node, without(node.body, UNSCHEDULABLE), note, wait=False)]


async def _force_delete(cluster: Cluster, pod: Resource, _: str) -> list[ExplainedState]:
    """Build a pod's delete with no grace period, for which the user must type its name."""
    text = f"{pod.address} is forgotten at once, and may go on running on its node"
    if (owner := controller_of(pod.live)) and owner.kind == gvk.STATEFUL_SET:
        text += ", beside its successor and on the same data"
    notes: list[NoteOrConsent] = [Consent(ConsentKind.FORCE_DELETE, text, (pod.address.name,))]
    if finalizers := dig(pod.body, *_FINALIZERS):
        notes.append(Note(f"it stays until {join_truncated(finalizers)} is removed", warning=True))
    return [
        ExplainedState(states.remove(cluster, gvk.POD_API, pod.live, Removal.FORCE), tuple(notes))
    ]


async def _remove_finalizer(_: Cluster, resource: Resource, name: str) -> list[ExplainedState]:
    """Build the edit that removes one finalizer, for which the user must type the object's name."""
    others = [each for each in dig(resource.body, *_FINALIZERS, default=()) if each != name]
    body = (
        put(resource.body, _FINALIZERS, others) if others else without(resource.body, _FINALIZERS)
    )
    text = f"the clean-up of {name} is skipped: what {resource.address} stands for may be left"
    notes: list[NoteOrConsent] = [
        Consent(ConsentKind.SKIP_FINALIZER, text, (resource.address.name,))
    ]
    if is_terminating(resource.live):
        why = "it is being deleted" if others else "it then goes at once"
        notes.append(Note(f"this cannot be undone: {why}", warning=True))
    # The run does not wait for the object to be ready afterwards.
    return [states.edit(resource, body, *notes, wait=False)]


async def _debug(_: Cluster, pod: Resource, answer: str) -> list[ExplainedState]:
    """Build the edit that adds an ephemeral container. `answer` is "TARGET-CONTAINER IMAGE"."""
    target, image = answer.split(" ", 1)
    earlier = items(pod.body, *EPHEMERAL_CONTAINERS)
    debugger: Body = {"name": f"debugger-{secrets.token_hex(2)}", "image": image}
    # With a terminal, an image's shell keeps it running.
    debugger |= {"targetContainerName": target, "stdin": True, "tty": True}
    note = Note(f"it sees the processes of {target}, and its files under /proc/1/root")
    return [states.edit(pod, put(pod.body, EPHEMERAL_CONTAINERS, [*earlier, debugger]), note)]


OPERATIONS: dict[str, Operation] = {
    "pause": _pause,
    "suspend": _suspend,
    "resume": _resume,
    "run_now": jobs.run_now,
    "run_again": jobs.run_again,
    "cordon": _cordon,
    "uncordon": _uncordon,
    "drain": drain,
    "force_delete": _force_delete,
    "remove_finalizer": _remove_finalizer,
    "debug": _debug,
    "node_shell": node_shell,
}
_OF_FLUX: dict[str, Operation] = {
    "suspend": gitops.suspend_flux,
    "resume": gitops.resume_flux,
    "reconcile": gitops.reconcile_flux,
}
OPERATIONS_BY_KIND: dict[GroupKind, dict[str, Operation]] = {
    **dict.fromkeys(FLUX_KINDS, _OF_FLUX),
    APPLICATION: {
        "suspend": gitops.suspend_argo,
        "resume": gitops.resume_argo,
        "reconcile": gitops.reconcile_argo,
    },
}
"""The kinds for which an action means something of its own."""


def operation_for(name: str, resource: Resource) -> Operation:
    """Look up a day-two action by name, preferring one that is particular to the object's kind."""
    return (OPERATIONS | OPERATIONS_BY_KIND.get(GroupKind.at(resource.address), {}))[name]
