"""Plans a node's drain: its cordon, and an eviction for each pod that kubectl would evict."""

from collections.abc import Iterator, Sequence

from kconsole.model.body import Body, dig, put
from kconsole.model.change import ExplainedState, Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import ForbiddenError
from kconsole.model.resource import Resource
from kconsole.model.state import Removal
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import controller_of, workload_of
from kconsole.providers.kubernetes.kinds.revisions import is_serving
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    has_finished,
    is_terminating,
    items,
    uid_of,
)
from kconsole.providers.kubernetes.operations import states
from kconsole.providers.kubernetes.operations.rescheduling import where_they_go
from kconsole.providers.kubernetes.scheduling.eviction import (
    budget_covers,
    can_never_allow,
    lets_unready_go,
    stays_in_a_drain,
)
from kconsole.providers.kubernetes.status.draining import pods_on

UNSCHEDULABLE = ("spec", "unschedulable")


async def drain(cluster: Cluster, node: Resource, _: str) -> list[ExplainedState]:
    """Build a node's cordon and its pods' evictions, with notes on what blocks or is lost.

    The cordon carries the uids of the pods seen now, so that its wait fails if another appears.
    """
    pods = await pods_on(cluster, node.address.name)
    leaving = [pod for pod in pods if not stays_in_a_drain(pod)]
    staying = [pod["metadata"]["name"] for pod in pods if stays_in_a_drain(pod)]
    notes = [Note(f"{pluralize(len(leaving), 'pod')} will be evicted, and undo moves none back")]
    if staying:
        notes.append(Note(f"pods of DaemonSets, and static ones, stay: {join_truncated(staying)}"))
    moving = [pod for pod in leaving if _is_made_again(pod)]
    # A pod's note is a warning if no other node takes the pod.
    move_notes_by_uid = await where_they_go(cluster, node.address.name, moving) if moving else {}
    if stranded := sum(note.warning for note in move_notes_by_uid.values()):
        text = f"no other node takes {pluralize(stranded, 'pod')} of those to be evicted"
        notes.append(Note(text, warning=True))
    if leaving and await _is_down(cluster, node):
        text = "its kubelet does not answer: its pods stay Terminating until it does"
        notes.append(Note(text, warning=True))
    budgets: Sequence[Body] = ()
    try:
        budgets = await cluster.objects(gvk.PDB_API, "")
    except ForbiddenError:
        notes.append(Note("you may not list budgets, so it is not known which block", warning=True))
    planned_uids = frozenset(map(uid_of, pods))
    cordon = states.edit(
        node, put(node.body, UNSCHEDULABLE, value=True), *notes, drained_uids=planned_uids
    )
    evictions = (
        ExplainedState(
            states.remove(cluster, gvk.POD_API, pod, Removal.EVICT, after=(cordon.state.key,)),
            (
                *_what_is_lost(pod, move_notes_by_uid.get(uid_of(pod))),
                *_what_blocks(pod, leaving, budgets),
            ),
        )
        for pod in leaving
    )
    return [cordon, *evictions]


async def _is_down(cluster: Cluster, node: Resource) -> bool:
    """Tell whether a node's kubelet has stopped reporting."""
    live = await cluster.read(gvk.NODE_API, node.address)
    return condition(live or {}, "Ready").get("status") == "Unknown"


def _is_made_again(pod: Body) -> bool:
    """Tell whether a controller, other than a Job, will replace this pod once it is evicted."""
    owner = controller_of(pod)
    return bool(owner and owner.kind != gvk.JOB and not (has_finished(pod) or is_terminating(pod)))


def _what_is_lost(pod: Body, move: Note | None) -> Iterator[NoteOrConsent]:
    """Say what becomes of an evicted pod, asking for consent where kubectl would want a flag.

    `move` says whether its successor fits on another node; it is None for a terminating pod.
    """
    if has_finished(pod):
        yield Note("it has finished, and its log goes with it")
        return
    owner = workload_of(pod)
    if controller_of(pod) is None:
        yield Consent(ConsentKind.BARE_POD, "no controller makes it again")
    elif owner.kind == gvk.JOB:
        yield Note(f"it is stopped midway, which counts as a failure of {owner}", warning=True)
    else:
        yield move or Note("it is being deleted already")
    if any("emptyDir" in volume for volume in items(pod, "spec", "volumes")):
        yield Consent(ConsentKind.EMPTY_DIR, "the data in its emptyDir volumes is lost")


def _what_blocks(pod: Body, leaving: Sequence[Body], budgets: Sequence[Body]) -> Iterator[Note]:
    """Say which disruption budgets hold up a pod's eviction; `leaving` are all the evicted pods.

    A pod that is not ready is exempt where its budget lets unhealthy pods go.
    """
    if dig(pod, "status", "phase") != "Running" or is_terminating(pod):
        return
    covering = [each for each in budgets if budget_covers(each, pod)]
    if len(covering) > 1:
        names = join_truncated([each["metadata"]["name"] for each in covering])
        yield Note(f"the server evicts no pod that is under several budgets: {names}", warning=True)
        return
    for budget in (each for each in covering if is_serving(pod) or not lets_unready_go(each)):
        name = f"the budget {budget['metadata']['name']}"
        allowed = dig(budget, "status", "disruptionsAllowed", default=0)
        on_this_node = sum(budget_covers(budget, each) for each in leaving)
        if can_never_allow(budget):
            yield Note(f"{name} will block: it needs every one of its pods", warning=True)
        elif not allowed:
            yield Note(f"{name} will block until more of its pods are ready", warning=True)
        elif on_this_node > allowed:
            yield Note(f"{name} lets {allowed} of its {on_this_node} here go at a time")
