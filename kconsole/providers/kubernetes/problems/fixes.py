"""Knows the fixes for some root causes, and turns each into states for a plan."""

from abc import ABC, abstractmethod
from dataclasses import replace

from kconsole.model.body import Body, dig, leaves, put, without
from kconsole.model.errors import StateError
from kconsole.model.problem import Fix
from kconsole.model.state import EditBase, State
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.calls import with_address_corrected
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.graph import EdgeFault
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating, strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.misspelling import Misspelling, Speller
from kconsole.providers.kubernetes.problems.roots import MisspeltAddress, Root
from kconsole.providers.kubernetes.status.fix_states import (
    lasting_finalizer,
    pod_deletion,
    without_finalizer,
)

_IMMUTABLE_KINDS = (gvk.POD, gvk.JOB, gvk.PVC)
"""The kinds whose references the server does not let anyone change."""


@value_class()
class ObjectFix(Fix, ABC):
    """A fix that does the same to each of some objects.

    It is planned as states: a state is the desired form of one object, or its absence.
    """

    objects: tuple[tuple[ObjectRef, str], ...]
    """Each with its uid, so that a namesake that has been made since is left alone."""

    async def states(self, cluster: Cluster) -> list[State]:
        """Read the objects afresh, and build their desired states; raise StateError if none."""
        states = []
        for ref, uid in self.objects:
            api = await cluster.api(ref.kind)
            obj = await cluster.client.find(api.path(ref.namespace, ref.name)) if api else None
            # Skip one that is gone, has been made anew under its name, or no longer needs the fix.
            if api and obj and uid_of(obj) == uid and (state := self._state(api, obj)):
                states.append(replace(state, address=cluster.address_of(api, obj), name=ref.name))
        if not states:
            raise StateError(f"There is no longer any need to {self.description}.")
        return states

    @abstractmethod
    def _state(self, api: APIResource, obj: Body) -> State | None:
        """Build one object's state; None if it does not need the fix any more."""


@value_class()
class DeletePod(ObjectFix):
    """Deletes a pod, so that its controller makes a new one."""

    def _state(self, api: APIResource, obj: Body) -> State | None:
        """Build the desired state in which this pod is gone."""
        return pod_deletion(obj)


@value_class()
class ObjectEdit(ObjectFix, ABC):
    """A fix that edits each object's manifest.

    Its state (the desired object) carries the manifest before the edit as `edit_base`.
    """

    @abstractmethod
    def edited(self, manifest: Body) -> Body:
        """Return a manifest with the fix made; unchanged if it does not need the fix."""

    def _state(self, api: APIResource, obj: Body) -> State | None:
        """Build the state that makes the edit on a live object; None if it changes nothing."""
        manifest = strip_server_fields(obj, api)
        if (edited := self.edited(manifest)) == manifest:
            return None
        # With the manifest as `edit_base`, only the difference from it is written.
        return State(api.state_type, edited, edit_base=EditBase(manifest, uid_of(obj)))


@value_class()
class RemoveFinalizer(ObjectEdit):
    """Lets an object go that is being deleted, and that a finalizer holds."""

    finalizer: str

    def _state(self, api: APIResource, obj: Body) -> State | None:
        """Build the edit that removes the finalizer; None unless the object is being deleted."""
        return super()._state(api, obj) if is_terminating(obj) else None

    def edited(self, manifest: Body) -> Body:
        return without_finalizer(manifest, self.finalizer)


@value_class()
class CorrectReference(ObjectEdit):
    """Corrects a misspelt name, key, port or label by which an object refers to another."""

    misspelling: Misspelling

    def edited(self, manifest: Body) -> Body:
        return self.misspelling.corrected(manifest)


@value_class()
class CorrectAddress(ObjectEdit):
    """Corrects a misspelt host or port in an environment variable, or in a ConfigMap's key."""

    misspelt: MisspeltAddress

    def edited(self, manifest: Body) -> Body:
        """Replace the wrong host or port in the variable or key that has it."""
        corrected = manifest
        _, setting, host, wrong, right = self.misspelt
        for path, value in leaves(manifest):
            is_variable = path[-1] == "value" and dig(manifest, *path[:-1], "name") == setting
            if isinstance(value, str) and (is_variable or path == ("data", setting)):
                corrected = put(corrected, path, with_address_corrected(value, host, wrong, right))
        return corrected


@value_class()
class Uncordon(ObjectEdit):
    def edited(self, manifest: Body) -> Body:
        path = ("spec", "unschedulable")
        return without(manifest, path) if dig(manifest, *path) else manifest


class FixFinder:
    """Looks for the fix of each root cause (`Root`) that a scan of a cluster has found.

    A root cause's `subject` is the object at fault. A fix takes its description, and the objects to
    change, each as a reference and a uid.
    """

    def __init__(self, index: ScanIndex) -> None:
        self._scanned_object = index.summaries.get
        self._speller = Speller(index.graph)

    def misspelt_word(self, root: Root) -> str:
        """Return the word that a suggestion, and its fix, would correct; empty if there is none."""
        found = root.misspelt_address or self._misspelling(root)
        return found.wrong if found else ""

    def suggestion(self, root: Root) -> str:
        """Ask whether a near name, key, port or label was meant; empty if none is near."""
        found = root.misspelt_address or self._misspelling(root)
        return f"Did you mean '{found.right}'?" if found else ""

    def fix(self, root: Root) -> Fix | None:
        """Return the fix for a root cause; None if none is known."""
        finders = (
            self._finalizer_removal,
            self._blocking_pod_deletion,
            self._reference_correction,
            self._address_correction,
            self._uncordon,
        )
        return next(filter(None, (find(root) for find in finders)), None)

    def _address_correction(self, root: Root) -> Fix | None:
        """Offer to correct a misspelt host or port in the variable or key where it is written.

        That is the `setting`; a container's argument has none, and gets no fix. Nor does an object
        (`holder`) that is immutable, or that a controller would put back.
        """
        misspelt = root.misspelt_address
        holder = self._scanned_object(misspelt.holder) if misspelt and misspelt.setting else None
        if not (misspelt and holder) or holder.controller or holder.ref.kind in _IMMUTABLE_KINDS:
            return None
        description = f"change '{misspelt.wrong}' to '{misspelt.right}' in {misspelt.setting}"
        return CorrectAddress(description, ((holder.ref, holder.uid),), misspelt)

    def _uncordon(self, root: Root) -> Fix | None:
        """Offer to uncordon the node that keeps pods pending; None for any other cause."""
        node = self._scanned_object(root.subject) if root.reason == "Cordoned" else None
        if node is None:
            return None
        return Uncordon(f"uncordon node {node.ref.name}", ((node.ref, node.uid),))

    def _finalizer_removal(self, root: Root) -> Fix | None:
        """Offer to remove the finalizer that keeps a deleted object from going; else None."""
        terminating = self._scanned_object(root.subject) if root.reason == "Terminating" else None
        if terminating is None or (finalizer := lasting_finalizer(terminating.finalizers)) is None:
            return None
        description = f"remove the finalizer {finalizer}, skipping its clean-up"
        return RemoveFinalizer(description, ((root.subject, terminating.uid),), finalizer)

    def _blocking_pod_deletion(self, root: Root) -> Fix | None:
        """Offer to delete an unready pod of an old revision, which a StatefulSet never replaces."""
        for pod in filter(None, map(self._scanned_object, root.affected)):
            ref = pod.vertex.ref
            owner = self._scanned_object(pod.controller) if pod.controller else None
            # A pod that has finished or is being deleted is not `is_in_use`, and blocks nothing.
            if ref.kind != gvk.POD or pod.is_ready_pod or not pod.vertex.is_in_use or owner is None:
                continue
            revision = (pod.vertex.pod_labels or {}).get("controller-revision-hash")
            # `update_revision` is empty for any owner but a StatefulSet.
            if owner.update_revision not in ("", revision):
                description = f"delete pod {ref.name}, whose old revision blocks the rollout"
                return DeletePod(description, ((ref, pod.uid),))
        return None

    def _reference_correction(self, root: Root) -> Fix | None:
        """Offer to correct a misspelt reference, in objects that no controller would put back."""
        misspelling = self._misspelling(root)
        # `broken_edges` pairs each object that makes the bad reference with that reference.
        referrers = filter(
            None, map(self._scanned_object, dict.fromkeys(ref for ref, _ in root.broken_edges))
        )
        objects = tuple(
            (each.vertex.ref, each.uid)
            for each in referrers
            if each.controller is None and each.vertex.ref.kind not in _IMMUTABLE_KINDS
        )
        if misspelling is None or not objects:
            return None
        return CorrectReference(
            f"change '{misspelling.wrong}' to '{misspelling.right}'", objects, misspelling
        )

    def _misspelling(self, root: Root) -> Misspelling | None:
        """Find what a root cause's first broken reference was meant to say; None if unclear."""
        # An edge is a reference; an EdgeFault says that its object, key, port or pods are missing.
        if not root.broken_edges or root.reason not in tuple(EdgeFault):
            return None
        _, edge = root.broken_edges[0]
        return self._speller.check(edge, fault=root.reason)
