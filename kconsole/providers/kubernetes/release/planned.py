"""Holds what a finished plan knows of its app, so that its run can record the release."""

from collections.abc import Mapping, Sequence
from dataclasses import field

from kconsole.model.body import Body, FieldPath
from kconsole.model.release import ReleaseRequest, RevisionMark
from kconsole.model.result import Result
from kconsole.model.state import Address, TargetRef
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.release.history import AppHistory
from kconsole.providers.kubernetes.release.inventory import Inventory
from kconsole.providers.kubernetes.release.prune_candidates import PruneCandidate
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord


@value_class()
class PlannedKubernetesRelease:
    """What a finished plan knows of its app, and what its run must record."""

    request: ReleaseRequest
    target_ref: TargetRef
    label: str
    inventory_address: Address
    history: AppHistory
    inventory: Inventory
    """As it was read, with the members that only Helm's record has."""
    candidates: Mapping[ObjectRef, PruneCandidate]
    declared: Sequence[Body] = field(repr=False)
    keys: frozenset[int]
    """Those of the whole plan's states, bar the prunes. A run that lacks one is partial."""
    hooks_hash: str
    is_install: bool
    record: ReleaseRecord | None
    """The revision that it makes; None if it makes none."""
    chart_notes: str = field(default="", repr=False)
    secret_values: frozenset[FieldPath] = frozenset()

    @property
    def mark(self) -> RevisionMark:
        """Name the revision that the app is at after the run, and whether the run makes it."""
        # `record` is the revision that the run makes; None if it makes none.
        number = self.record.number if self.record else self.history.latest_number
        return RevisionMark(self.history.app, number, is_own=self.record is not None)

    def has_ended_well(self, results: Sequence[Result]) -> bool:
        """Tell whether a run covered all of the app's files and all of this plan, and succeeded."""
        ran_whole_plan = self.keys <= {result.change.state.key for result in results}
        return self.request.is_whole and ran_whole_plan and all(result.ok for result in results)
