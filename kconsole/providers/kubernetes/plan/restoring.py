"""Reconnects an object that an undo or a snapshot brings back: to its owners, a PVC to its PV."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, dig, put, without
from kconsole.model.change import Action, Change, Note, NoteOrConsent, not_undone
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import ForbiddenError
from kconsole.model.state import State
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.apply.requests import JSON_PATCH, Request, Write
from kconsole.providers.kubernetes.apply.undo import undo_data_of
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.export import owners
from kconsole.providers.kubernetes.export.export import VOLUME_NAME, is_provisioned_name
from kconsole.providers.kubernetes.kinds.rbac import Right
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished, items, uid_of
from kconsole.providers.kubernetes.objects.gvk import PV_API, GroupKind
from kconsole.providers.kubernetes.ownership.managed_fields import EDIT_MANAGER
from kconsole.providers.kubernetes.ownership.origin import outlives_its_claim

_CREATING_ACTIONS = (Action.CREATE, Action.REPLACE)


class RestorePlanner:
    """Reconnects an object that is made again to its owners, and a claim to its volume."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._reviews = SelfReviews(cluster.client)
        self._cache = SingleFlightCache()

    async def plan(
        self,
        unchanged: Change[Write],
        upstream: Sequence[Change],
        build: Callable[[Change[Write]], Awaitable[Change[Write]]],
    ) -> Change[Write]:
        """Fill in a state's owner uids, have `build` preview it, and give a new claim its volume.

        `unchanged` holds the state (the object as asked for) and the live object, with no action
        yet. `upstream` holds the changes that run before this one. An undo's claim stops naming a
        volume that is gone. A finished Job or Pod that comes back gets a note on whether it reruns.
        """
        state = unchanged.state
        if not state.present or state.is_patch:  # A delete or a partial edit creates nothing.
            return await build(unchanged)
        is_claim = GroupKind.at(state.address) == gvk.PVC
        change = await self._with_owner_uids(unchanged, upstream)
        if is_claim and state.is_undo and not change.live:
            change = await self._without_lost_volume(change, upstream)
        change = await build(change)
        if is_claim and change.action in _CREATING_ACTIONS:
            with suppress(ForbiddenError):  # Few users of a namespace may read volumes.
                change = await self._with_volume_binding(change, upstream)
        # A second plan, just before the write, must start from the state as it was given.
        return replace(change, state=state).with_notes(*_notes_on_finished(change))

    async def _with_owner_uids(
        self, change: Change[Write], upstream: Sequence[Change]
    ) -> Change[Write]:
        """Look up the uid of each ownerReference that has only a name, as an export leaves them.

        One is dropped, with a note, if its owner is missing, or is yet to be made by one of the
        `upstream` changes, which run before this one.
        """
        state = change.state
        if not (named := owners.named_owners(state.body)):
            return change
        references = [each for each in items(state.body, *owners.REFERENCES) if each not in named]
        addresses = (each.state.address for each in upstream if each.action in _CREATING_ACTIONS)
        created_earlier = {(GroupKind.at(address), address.name) for address in addresses}
        for owner in named:
            label, uid = f"{owner['kind'].lower()} {owner['name']}", ""
            if (GroupKind.of(owner), owner["name"]) in created_earlier:
                note = Note(f"not verified: its owner, {label}, is made by this plan")
                change = replace(change, verified=False).with_notes(note)
                continue
            if api := await self._cluster.api(GroupKind.of(owner)):
                address = self._cluster.address(api, state.address.scope, owner["name"])
                uid = uid_of(await self._cluster.read(api, address))
            if uid:
                references.append({**owner, "uid": uid})
            else:
                text = f"its owner, {label}, does not exist, so it is not owned by that"
                change = change.with_notes(Note(text, warning=True))
        body = without(state.body, owners.REFERENCES)
        return _with_body(change, put(body, owners.REFERENCES, references) if references else body)

    async def _without_lost_volume(
        self, change: Change[Write], upstream: Sequence[Change]
    ) -> Change[Write]:
        """Drop `volumeName` from a claim that an undo restores, if its provisioned volume is gone.

        A volume counts as gone too if it may not be read, or will be deleted with its former claim.
        """
        name = dig(change.state.body, *VOLUME_NAME)
        if not is_provisioned_name(name):
            return change
        with suppress(ForbiddenError):
            if (volume := await self._volume(name, upstream)) and outlives_its_claim(volume):
                return change
        note = not_undone(f"it comes back empty, without its volume {name}")
        return _with_body(change, without(change.state.body, VOLUME_NAME)).with_notes(note)

    async def _with_volume_binding(
        self, change: Change[Write], upstream: Sequence[Change]
    ) -> Change[Write]:
        """Let a new claim bind to the released volume that it names, or warn that it cannot."""
        name = dig(change.state.body, *VOLUME_NAME)
        if not name or not isinstance(name, str):
            volumes = await self._cache.get("volumes", lambda: self._cluster.objects(PV_API, ""))
            return change.with_notes(*_notes_on_other_volumes(change, volumes))
        volume = await self._volume(name, upstream)
        if volume is None:
            return _with_warning(change, f"its volume {name} does not exist, so it will not bind")
        claim_ref = dig(volume, "spec", "claimRef")
        if claim_ref and not _is_reserved_for(volume, change.state):
            other = f"{claim_ref.get('namespace')}/{claim_ref.get('name')}"
            return _with_warning(
                change, f"its volume {name} is held for {other}, so it will not bind"
            )
        if not dig(claim_ref, "uid"):  # Only a former claim's uid keeps the new one from binding.
            return change
        if dig(volume, "spec", "persistentVolumeReclaimPolicy") != "Retain":
            return _with_warning(change, f"its volume {name} is not retained, so it will not bind")
        return await self._with_claim_ref_uid_removed(change, name, claim_ref["uid"])

    async def _with_claim_ref_uid_removed(
        self, change: Change[Write], name: str, uid: str
    ) -> Change[Write]:
        """Plan a patch, sent before the claim is made, that drops the old uid from its volume."""
        path = "/spec/claimRef/uid"
        patch = [{"op": "test", "path": path, "value": uid}, {"op": "remove", "path": path}]
        address = self._cluster.address(PV_API, "", name)
        request = Request(PV_API, address, patch, JSON_PATCH, EDIT_MANAGER)
        right = Right(verb="patch", group="", resource=PV_API.plural, name=name)
        if await self._reviews.is_denied(right, ""):  # The user may not patch it, so only warn.
            advice = "it will not bind until someone who may removes its spec.claimRef.uid"
            return _with_warning(change, f"its volume {name} is released: {advice}")
        text = f"gets its volume {name} back, with its data: that volume's claimRef.uid is removed"
        write = replace(change.previewed_write, free_volume=request)
        return replace(change, write=write).with_notes(Note(text))

    async def _volume(self, name: str, upstream: Sequence[Change]) -> Body | None:
        """Return a volume as the plan's earlier (`upstream`) changes leave it; None if absent."""
        address = self._cluster.address(PV_API, "", name)
        planned = next((each.after for each in upstream if each.state.address == address), None)
        return planned or await self._cluster.read(PV_API, address)


def _notes_on_other_volumes(change: Change, volumes: list[Body]) -> list[Note]:
    """Warn that a claim with no `volumeName` loses its former volume, or may take another.

    Neither can happen if a volume's claimRef has the claim's name and no uid: it binds to that one.
    """
    reserved = [volume for volume in volumes if _is_reserved_for(volume, change.state)]
    if any(not dig(volume, "spec", "claimRef", "uid") for volume in reserved):
        return []
    wanted_class = dig(change.after, "spec", "storageClassName", default="")
    free = [
        volume["metadata"]["name"]
        for volume in volumes
        if not dig(volume, "spec", "claimRef")
        and dig(volume, "spec", "storageClassName", default="") == wanted_class
    ]
    texts = []
    if former := [volume["metadata"]["name"] for volume in reserved if outlives_its_claim(volume)]:
        texts.append(f"does not get its earlier volume back: {join_truncated(former)}")
    if free:
        texts.append(f"names no volume, so may take one with its contents: {join_truncated(free)}")
    return [Note(text, warning=True) for text in texts]


def _notes_on_finished(change: Change) -> list[NoteOrConsent]:
    """Say what becomes of a finished Job or Pod whose delete is undone, by its recorded status."""
    recorded = undo_data_of(change.state)
    if change.action is not Action.CREATE or not recorded or not has_finished(recorded):
        return []
    if GroupKind.at(change.state.address) == gvk.JOB:
        return [Note("it had finished, so it comes back suspended and does not run again")]
    if GroupKind.at(change.state.address) == gvk.POD:
        return [Consent(ConsentKind.RERUN, "it had finished, and will run again")]
    return []


def _is_reserved_for(volume: Body, claim: State) -> bool:
    """Tell whether a volume's claimRef names this claim."""
    holder = (dig(volume, "spec", "claimRef", key) for key in ("namespace", "name"))
    return tuple(holder) == (claim.address.scope, claim.address.name)


def _with_body(change: Change[Write], body: Body) -> Change[Write]:
    return replace(change, state=replace(change.state, body=body))


def _with_warning(change: Change[Write], text: str) -> Change[Write]:
    return change.with_notes(Note(text, warning=True))
