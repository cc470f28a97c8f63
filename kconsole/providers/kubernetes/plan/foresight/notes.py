"""Gathers what is foreseen for any part of a plan, from objects that have been read already."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kconsole.model.change import Change, Note
from kconsole.providers.kubernetes.plan.foresight.aftermath import Aftermath, Surroundings
from kconsole.providers.kubernetes.plan.foresight.edges import BrokenEdges
from kconsole.providers.kubernetes.plan.foresight.finalizers import finalizer_notes
from kconsole.providers.kubernetes.plan.foresight.nodes import node_notes
from kconsole.providers.kubernetes.plan.foresight.outages import outage_notes
from kconsole.providers.kubernetes.plan.foresight.placement import placement_notes
from kconsole.providers.kubernetes.plan.foresight.restarts import restart_notes


def foresee(surroundings: Surroundings, changes: Sequence[Change]) -> Mapping[int, Sequence[Note]]:
    """Say what these changes break if they run and no others do, by the key of each state."""
    aftermath = Aftermath(surroundings, changes)
    notes = defaultdict(list)
    for ref, note in (
        *BrokenEdges(aftermath).notes(),
        *node_notes(aftermath),
        *placement_notes(aftermath),
        *outage_notes(aftermath),
        *finalizer_notes(aftermath),
        *restart_notes(aftermath),
    ):
        if (change := aftermath.changes[ref]).writes:
            notes[change.state.key].append(note)
    return notes
