"""Names the workloads that keep a ConfigMap's or Secret's old values, and offers a restart."""

from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.change import Change, Note
from kconsole.model.state import EditBase, State
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb, ref_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import strip_server_fields, template_path, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.operations.quick_edits import QUICK_EDITS
from kconsole.providers.kubernetes.plan.impact.predicted_graph import PredictedGraph, label

LONG_RUNNING_WORKLOADS = (gvk.DEPLOYMENT, gvk.STATEFUL_SET, gvk.DAEMON_SET, gvk.DEPLOYMENT_CONFIG)


def changes_values(change: Change) -> bool:
    """Tell whether a change alters what an existing ConfigMap or Secret holds."""
    is_config = ref_of(change).kind in (gvk.CONFIG_MAP, gvk.SECRET)
    if not (is_config and change.writes and change.before and change.after):
        return False
    return any(change.before.get(key) != change.after.get(key) for key in ("data", "binaryData"))


def restart_notes(prediction: PredictedGraph) -> Iterator[tuple[ObjectRef, Note]]:
    """Warn of each changed ConfigMap or Secret that is read by workloads which do not restart.

    Each note carries the edits that would restart them, for the user to accept.
    """
    live = prediction.related.bodies
    restarts: dict[ObjectRef, State] = {}
    for ref, change in prediction.changes.items():
        if not changes_values(change):
            continue
        readers = [
            r for r in prediction.after.sources(Verb.READS, ref) if _keeps_its_pods(prediction, r)
        ]
        # A paused workload would roll nothing out, so kubectl refuses to restart one too.
        restartable = [reader for reader in readers if not dig(live[reader], "spec", "paused")]
        for reader in restartable:
            if reader not in restarts:
                restarts[reader] = _restart_state(reader, live[reader], change.state)
        if readers:
            text = f"read by {join_truncated([label(r, ref) for r in readers])}: will not restart"
            offered = tuple(restarts[reader] for reader in restartable)
            yield ref, Note(text, warning=True, restarts=offered)


def _keeps_its_pods(prediction: PredictedGraph, workload: ObjectRef) -> bool:
    """Tell whether a workload runs pods before and after the plan, with the same pod template."""
    live = prediction.related.bodies.get(workload)
    if workload.kind not in LONG_RUNNING_WORKLOADS or live is None:
        return False
    if not all(graph.vertices[workload].is_in_use for graph in (prediction.now, prediction.after)):
        return False
    if workload not in prediction.written:
        return True
    change, template = prediction.changes[workload], template_path(live) or ()
    return not change.error and dig(change.before, *template) == dig(change.after, *template)


def _restart_state(workload: ObjectRef, live: Body, config: State) -> State:
    """Build the edit that `kubectl rollout restart` makes, on the cluster of the state `config`."""
    group, kind = workload.kind
    # `api` only serves to strip the server's fields, which needs no plural.
    api = APIResource(
        group, version=live["apiVersion"].rpartition("/")[2], kind=kind, plural="", namespaced=True
    )
    content = strip_server_fields(live, api)
    (restart,) = QUICK_EDITS["restart"](content)
    return State(
        type="",  # Resolved from the manifest.
        body=restart.apply(content, restart.value),
        target_ref=config.target_ref,
        edit_base=EditBase(content, uid_of(live)),  # So only what differs from this is written.
    )
