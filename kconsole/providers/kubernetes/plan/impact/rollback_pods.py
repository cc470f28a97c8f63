"""Corrects the count of restarts where a workload goes back to pods that are still up."""

from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Change, Note, NoteKind
from kconsole.model.errors import TargetError
from kconsole.model.text import pluralize
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.kinds.revisions import KEPT_IN, split_pods
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.status.revisions import read_kept, read_pods


async def with_pods_that_stay(cluster: Cluster, change: Change) -> Change:
    """Correct the "restarts N pods" note where a half-done rollout is taken back.

    The pods that already have the template being written are not restarted. They are found through
    the workload's ReplicaSets or ControllerRevisions, so only the kinds that keep those are
    checked.
    """
    live, after = change.live or {}, change.after or {}
    restarts = next((note for note in change.notes if note.kind is NoteKind.RESTARTS), None)
    if restarts is None or GroupKind.of(live) not in KEPT_IN or not _has_old_pods(live):
        return change
    with suppress(TargetError):
        pods = await read_pods(cluster, live) or []
        revisions = await read_kept(cluster, live)
        staying, going = split_pods(after, revisions, pods)  # By whether they have the template.
        if staying:
            have = "has" if len(staying) == 1 else "have"
            text = (
                f"keeps the {pluralize(len(staying), 'pod')} that {have} this template "
                f"already, and stops {pluralize(len(going), 'other')}"
            )
            note = Note(text, warning=bool(going))
            return replace(change, notes=tuple(note if n is restarts else n for n in change.notes))
    return change


def _has_old_pods(workload: Body) -> bool:
    """Tell whether a workload's status shows pods that do not have its latest template."""
    status = workload.get("status")
    total = dig(status, "replicas") or dig(status, "currentNumberScheduled", default=0)
    updated = dig(status, "updatedReplicas") or dig(status, "updatedNumberScheduled", default=0)
    return bool(total > updated)
