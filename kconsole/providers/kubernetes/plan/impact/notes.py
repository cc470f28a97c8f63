"""Gathers what is foreseen for any part of a plan, from objects that have been read already."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kconsole.model.change import Change, Note
from kconsole.providers.kubernetes.plan.impact.broken_edges import BrokenEdges
from kconsole.providers.kubernetes.plan.impact.finalizers import finalizer_notes
from kconsole.providers.kubernetes.plan.impact.nodes import node_notes
from kconsole.providers.kubernetes.plan.impact.outages import outage_notes
from kconsole.providers.kubernetes.plan.impact.placement import placement_notes
from kconsole.providers.kubernetes.plan.impact.predicted_graph import PredictedGraph, RelatedObjects
from kconsole.providers.kubernetes.plan.impact.restarts import restart_notes


def foresee(related: RelatedObjects, changes: Sequence[Change]) -> Mapping[int, Sequence[Note]]:
    """Warn of what these changes break, if they run and no others do.

    `related` has the live objects around them. The notes are indexed by the key of each change's
    state.
    """
    prediction = PredictedGraph(related, changes)
    notes = defaultdict(list)
    for ref, note in (
        *BrokenEdges(prediction).notes(),
        *node_notes(prediction),
        *placement_notes(prediction),
        *outage_notes(prediction),
        *finalizer_notes(prediction),
        *restart_notes(prediction),
    ):
        if (change := prediction.changes[ref]).writes:
            notes[change.state.key].append(note)
    return notes
