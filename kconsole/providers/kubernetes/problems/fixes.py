"""Knows the fixes for some root causes, and turns each into states for a plan."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

from kconsole.model.body import Body, dig, put
from kconsole.model.errors import StateError
from kconsole.model.problem import Fix
from kconsole.model.state import Baseline, State
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating, strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.graph import Lack
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.objects.relations import ObjectRef
from kconsole.providers.kubernetes.problems.misspelling import Misspelling, Speller
from kconsole.providers.kubernetes.problems.root_cause import Root
from kconsole.providers.kubernetes.problems.survey import Summary, Survey
from kconsole.providers.kubernetes.status.diagnosis import SELF_CLEARING_FINALIZERS

_FIXED_ONCE_MADE = (gvk.POD, gvk.JOB, gvk.PVC)
"""The kinds whose references the server does not let anyone change."""


@dataclass(frozen=True)
class ObjectFix(Fix, ABC):
    """A fix that does the same to each of some objects."""

    objects: tuple[tuple[ObjectRef, str], ...]
    """Each with its uid, so that a namesake that has been made since is left alone."""

    async def states(self, cluster: Cluster) -> list[State]:
        """Read the objects afresh, and build their states. Raise StateError if none needs it."""
        states = []
        for ref, uid in self.objects:
            api = await cluster.api(ref.kind)
            obj = await cluster.client.find(api.path(ref.namespace, ref.name)) if api else None
            if api and obj and uid_of(obj) == uid and (state := self._state(api, obj)):
                states.append(replace(state, address=cluster.address_of(api, obj), name=ref.name))
        if not states:
            raise StateError(f"There is no longer any need to {self.description}.")
        return states

    @abstractmethod
    def _state(self, api: APIResource, obj: Body) -> State | None:
        """Build one object's state; None if it does not need the fix any more."""


@dataclass(frozen=True)
class RemoveFinalizer(ObjectFix):
    finalizer: str

    def _state(self, api: APIResource, obj: Body) -> State | None:
        content, path = strip_server_fields(obj, api), ("metadata", "finalizers")
        others = [each for each in dig(obj, *path, default=()) if each != self.finalizer]
        if not is_terminating(obj) or others == dig(obj, *path, default=[]):
            return None
        baseline = Baseline(content, uid_of(obj))
        return State(api.state_type, put(content, path, others), baseline=baseline)


@dataclass(frozen=True)
class DeletePod(ObjectFix):
    def _state(self, api: APIResource, obj: Body) -> State | None:
        content = strip_server_fields(obj, api)
        return State(api.state_type, content, present=False, baseline=Baseline(None, uid_of(obj)))


@dataclass(frozen=True)
class CorrectReference(ObjectFix):
    misspelling: Misspelling

    def _state(self, api: APIResource, obj: Body) -> State | None:
        content = strip_server_fields(obj, api)
        corrected = self.misspelling.corrected(content)
        if corrected == content:
            return None
        return State(api.state_type, corrected, baseline=Baseline(content, uid_of(obj)))


class FixFinder:
    """Looks for the fixes of one survey's root causes."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def suggestion(self, root: Root) -> str:
        """Ask whether a near name, key, port or label was meant; empty if none is near."""
        found = self._misspelling(root)
        return f"Did you mean '{found.right}'?" if found else ""

    def fix(self, root: Root) -> Fix | None:
        """Return the fix for a root cause; None if none is known."""
        return self._finalizer(root) or self._blocking_pod(root) or self._correction(root)

    def _finalizer(self, root: Root) -> Fix | None:
        held = self._summary(root.subject) if root.reason == "Terminating" else None
        for finalizer in held.finalizers if held else ():
            if held and not finalizer.startswith(SELF_CLEARING_FINALIZERS):
                description = f"remove the finalizer {finalizer}, skipping its clean-up"
                return RemoveFinalizer(description, ((root.subject, held.uid),), finalizer)
        return None

    def _blocking_pod(self, root: Root) -> Fix | None:
        """Find an unready pod of an old revision, which its StatefulSet will never replace."""
        for pod in filter(None, map(self._summary, root.affected)):
            ref = pod.vertex.ref
            owner = self._summary(pod.controller) if pod.controller else None
            if ref.kind != gvk.POD or pod.is_ready_pod or not pod.vertex.active or owner is None:
                continue
            revision = (pod.vertex.pod_labels or {}).get("controller-revision-hash")
            if owner.update_revision not in ("", revision):
                description = f"delete pod {ref.name}, whose old revision blocks the rollout"
                return DeletePod(description, ((ref, pod.uid),))
        return None

    def _correction(self, root: Root) -> Fix | None:
        """Correct a misspelling where people wrote it; a controller would put its own back."""
        found = self._misspelling(root)
        sources = filter(None, map(self._summary, dict.fromkeys(ref for ref, _ in root.broken)))
        objects = tuple(
            (each.vertex.ref, each.uid)
            for each in sources
            if each.controller is None and each.vertex.ref.kind not in _FIXED_ONCE_MADE
        )
        if found is None or not objects:
            return None
        return CorrectReference(f"change '{found.wrong}' to '{found.right}'", objects, found)

    def _misspelling(self, root: Root) -> Misspelling | None:
        if not root.broken or root.reason not in tuple(Lack):
            return None
        return self._speller.check(root.broken[0][1], root.reason)

    def _summary(self, ref: ObjectRef) -> Summary | None:
        lists = (self._survey.lists.get((ref.kind, scope), {}) for scope in ("", ref.namespace))
        return next((objects[ref] for objects in lists if ref in objects), None)

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self._survey.graph())
