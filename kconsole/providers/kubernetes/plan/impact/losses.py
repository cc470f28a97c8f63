"""Finds what a change destroys for good, and asks for consent or lets a keep mark stop it.

A consent is a risk that the user must accept before the change may run. A keep mark is an
annotation that forbids an object's delete. Deletes, prunes and undos are all checked here.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change, Note
from kconsole.model.consent import Consent, ConsentKind, consent_to_delete
from kconsole.model.state import Removal
from kconsole.model.task import NoWriteReason, Rerun
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.apply.cascade import Cascade, Cascades
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds import stateful_sets
from kconsole.providers.kubernetes.kinds.listings import kind_of
from kconsole.providers.kubernetes.marks.app_marks import app_id, app_recorded_by, owner_id
from kconsole.providers.kubernetes.marks.keep_marks import keep_mark
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating, items
from kconsole.providers.kubernetes.objects.gvk import GroupKind, apis_defined_by
from kconsole.providers.kubernetes.ownership.data_loss import made_by_people
from kconsole.providers.kubernetes.plan.impact import crd_fields
from kconsole.providers.kubernetes.plan.lookups import Lookups

_LOSS_BY_KIND = {
    gvk.PVC: "its data may be lost with it",
    gvk.PV: "its data may be lost with it",
    gvk.CRD: "every object of its kind goes with it, in any namespace",
}
_MAX_NAMED = 8


class Losses:
    """Finds what the changes of one plan destroy for good, and adds the consent that each needs."""

    def __init__(
        self, cluster: Cluster, lookups: Lookups, planned: Mapping[ObjectRef, Change]
    ) -> None:
        """Index `planned`, the plan's changes on this cluster, by app and by ownerReference."""
        self._cascades = Cascades(cluster)
        self._lookups = lookups
        self._planned = planned
        self._planned_app_ids = {owner_id(change.before) for change in planned.values()}
        self._planned_by_owner_uid: dict[str, list[Body]] = defaultdict(list)
        for live in filter(None, (change.live for change in planned.values())):
            for owner in items(live, "metadata", "ownerReferences"):
                self._planned_by_owner_uid[str(owner.get("uid"))].append(live)
        # A claim counts as shown only if the plan deletes it, since that asks for its own consent.
        self._shown_in_plan = {
            ref for ref, c in planned.items() if ref.kind != gvk.PVC or c.action is Action.DELETE
        }

    async def review(self, change: Change) -> Change:
        """Add a consent for any data that a change destroys, or let a keep mark stop it."""
        if not (change.live and change.writes):
            return change
        if change.action is not Action.UPDATE:
            return await self._review_delete(change, change.live)
        before, after = change.before or {}, change.after or {}
        if GroupKind.of(after) == gvk.CRD:
            return await self._review_schema(change, before, after)
        if _reclaims_released_volume(change.live, after):
            reason = "it is released, so this reclaim policy deletes it at once, with its data"
            return _with_consent_by_name(change, reason)
        if names := stateful_sets.claims_dropped_by_scaling(before, after):
            return await self._review_scaling(change, names)
        return change

    async def _review_delete(self, change: Change, live: Body) -> Change:
        """Have the user type the object's name if its delete takes data, or unplanned objects.

        A keep annotation on it, or on what goes with it, may stop the delete instead. Evictions and
        other special removals are not checked. The `cascade` is what is deleted along with it.
        """
        if change.state.options.removal is not Removal.DELETE:
            return change
        is_orphaning = change.previewed_write.orphan
        cascade = Cascade() if is_orphaning else await self._cascades.of(live)
        owned = self._planned_by_owner_uid.get(change.uid, ())
        if why := _keep_mark_reason(change, live, [*cascade.objects, *owned]):
            change = _heeding_keep_mark(change, why)
            if not change.writes:  # The mark has stopped the delete.
                return change
        kind = GroupKind.of(live)
        others = self._unplanned_losses(kind, cascade.objects)
        reasons = [_LOSS_BY_KIND[kind]] if kind in _LOSS_BY_KIND else []
        if others:
            named = _names_or_counts(others, holder=live)
            reasons.append(f"{pluralize(len(others), 'object')} will go with it: {named}")
        elif stateful_sets.deletes_its_claims(live) and not is_orphaning:
            reasons.append("its claims go with it, and their data cannot come back")
        if cascade.unreadable:
            kinds = join_truncated(cascade.unreadable)
            reasons.append(f"whatever it holds goes too; not readable: {kinds}")
        # The consent lists what it covers, so that a run can tell if that has grown since the plan.
        lost = [*map(str, others), *cascade.unreadable]
        return _with_consent_by_name(change, "; ".join(reasons), lost) if reasons else change

    def _unplanned_losses(self, kind: GroupKind, objects: Sequence[Body]) -> list[ObjectRef]:
        """Pick, of the `objects` that a delete of this kind takes along, those to warn of.

        Those that the plan shows anyway, or that are terminating, are left out; in a namespace, so
        are what controllers made and the records of the plan's own apps.
        """
        if kind in gvk.NAMESPACES:
            return made_by_people(
                (o for o in objects if not self._is_planned_apps_record(o)), self._shown_in_plan
            )
        refs = (ObjectRef.of(obj) for obj in objects if not is_terminating(obj))
        return [ref for ref in refs if ref not in self._shown_in_plan]

    def _is_planned_apps_record(self, obj: Body) -> bool:
        """Tell whether an object is the inventory, Lease or revision of an app in the plan."""
        return app_id(app_recorded_by(obj), ObjectRef.of(obj).namespace) in self._planned_app_ids

    async def _review_scaling(self, change: Change, names: Sequence[str]) -> Change:
        """Ask for consent to a scale-down by which a StatefulSet deletes the claims in `names`.

        A keep annotation on one of them may stop the change, which then has no write to consent to.
        """
        claims = await self._cascades.claims(change.state.address.scope)
        going = [claim for claim in claims if claim["metadata"]["name"] in names]
        if marked := _names_marked_to_keep(going):
            change = _heeding_keep_mark(change, f"its retention policy would delete {marked}")
        reason = f"its retention policy deletes the claims {join_truncated(names)}, with their data"
        return _with_consent_by_name(change, reason, lost=names) if change.writes else change

    async def _review_schema(self, change: Change, before: Body, after: Body) -> Change:
        """Ask for consent if a CRD's new schema prunes fields that existing objects hold."""
        apis = {api.version: api for api in apis_defined_by(before)}
        kind = dig(after, "spec", "names", "kind")
        # Go through each version whose new `schema` no longer allows some `fields`.
        for version, schema, fields in crd_fields.narrowings(before, after):
            objects = await self._lookups.objects(apis[version], "") if version in apis else None
            dropped = join_truncated(fields)
            if objects is None:
                reason = f"every {kind} loses {dropped}; whether any has that cannot be read"
                change = change.with_notes(Consent(ConsentKind.CRD_FIELDS, reason))
            elif losing := self._pruned_fields_by_object(objects, schema):
                lost = list(dict.fromkeys(name for names in losing.values() for name in names))
                named = _names_or_counts(list(losing), after)
                reason = f"{join_truncated(lost)} is dropped from {named}"
                at_stake = frozenset(map(str, losing))
                change = change.with_notes(Consent(ConsentKind.CRD_FIELDS, reason, lost=at_stake))
            else:
                change = change.with_notes(Note(f"it drops {dropped}, which no {kind} would lose"))
            change = replace(change, destructive=True)  # So the run checks again before it writes.
        return change

    def _pruned_fields_by_object(
        self, objects: Sequence[Body], schema: Body
    ) -> dict[ObjectRef, list[str]]:
        """Map each object to the fields that a schema prunes from it, as the plan will leave it."""
        by_object = {}
        for obj in objects:
            planned = self._planned.get(ref := ObjectRef.of(obj))
            after_plan = planned.after if planned and planned.writes else obj
            if fields := list(crd_fields.pruned_fields(after_plan, schema)):
                by_object[ref] = fields
        return by_object


def _keep_mark_reason(change: Change, live: Body, going_along: Sequence[Body]) -> str:
    """Say which keep mark, on the object or on what goes with it, forbids a delete; else empty."""
    if change.state.task.rerun is not Rerun.NEVER:
        return ""  # A hook, or a Job marked `kconsole/rerun`, is meant to be deleted and run anew.
    if mark := keep_mark(live):
        return f"it is marked to be kept ({mark})"
    marked = _names_marked_to_keep(going_along)
    return marked and f"it holds {marked}"


def _names_marked_to_keep(objects: Sequence[Body]) -> str:
    """Name the objects that have a keep mark, as the end of a sentence; empty if none has."""
    names = [
        str(ObjectRef.of(obj)) for obj in objects if keep_mark(obj) and not is_terminating(obj)
    ]
    return f"{join_truncated(list(dict.fromkeys(names)))}, marked to be kept" if names else ""


def _heeding_keep_mark(change: Change, why: str) -> Change:
    """Hold back a change that would destroy something annotated to be kept; `why` names the mark.

    A user who picked the object by hand (it has an `edit_base`, and is no undo) is asked for
    consent. Otherwise a delete is left out, and a replace or a scale-down is an error.
    """
    state = change.state
    if state.edit_base and not state.is_undo:
        return change.with_notes(Consent(ConsentKind.KEEP_MARK, why))
    if change.action is Action.DELETE:
        return change.without_write(NoWriteReason("kept", f"not deleted: {why}", warning=True))
    what = "replaced" if change.action is Action.REPLACE else "scaled down"
    error = f"{state.source.at()}{state} would have to be {what}, but {why}. Remove the mark first."
    return Change(state, verified=False, target=change.target, error=error)


def _with_consent_by_name(change: Change, reason: str, lost: Sequence[str] = ()) -> Change:
    """Add the consent for which the user types the object's name.

    `lost` names what goes with the object. A replace gets one consent, with the reasons of both,
    in place of its plain `--replace` consent.
    """
    aliases = kind_of(change.previewed_write.api).aliases
    to_delete = consent_to_delete(change.state.address, reason, aliases=aliases, lost=lost)
    if change.action is not Action.REPLACE:
        return replace(change, destructive=True).with_notes(to_delete)
    replace_consents = [each for each in change.consents if each.kind is ConsentKind.REPLACE]
    why = "; ".join([*(each.reason for each in replace_consents), reason])
    by_name = replace(to_delete, kind=ConsentKind.REPLACE_BY_NAME, reason=why)
    consents = (by_name, *(each for each in change.consents if each not in replace_consents))
    return replace(change, consents=consents, destructive=True)


def _reclaims_released_volume(live: Body, after: Body) -> bool:
    """Tell whether an update takes a Released volume off the Retain policy, which erases it."""
    policy = "spec", "persistentVolumeReclaimPolicy"
    is_released = GroupKind.of(live) == gvk.PV and dig(live, "status", "phase") == "Released"
    return is_released and dig(live, *policy) == "Retain" != dig(after, *policy)


def _names_or_counts(refs: Sequence[ObjectRef], holder: Body) -> str:
    """Name a few objects, or count many by kind. The namespace of `holder` goes without saying."""
    if len(refs) > _MAX_NAMED:
        counts = Counter(ref.kind.kind for ref in refs).most_common()
        return ", ".join(f"{number} {kind}" for kind, number in counts)
    # The holder's name counts as well, since it may be the Namespace itself.
    obvious = ("", holder["metadata"]["name"], holder["metadata"].get("namespace"))
    return ", ".join(
        f"{kind.kind} {name if namespace in obvious else f'{namespace}/{name}'}"
        for kind, namespace, name in refs
    )
