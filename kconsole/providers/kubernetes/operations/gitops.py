"""Builds the states that suspend, resume and reconcile what Argo CD and Flux keep in sync."""

import json
from contextlib import suppress
from datetime import UTC, datetime

from kconsole.model.body import Body, dig, put, without
from kconsole.model.change import ExplainedState, Note
from kconsole.model.errors import InputError
from kconsole.model.resource import Resource
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.kinds.gitops import APPLICATION, AUTOMATED, syncs_by_itself
from kconsole.providers.kubernetes.marks.argo_cd import TRACKING_ID
from kconsole.providers.kubernetes.operations import states

_ANNOTATIONS = ("metadata", "annotations")
_SUSPEND = ("spec", "suspend")
_REQUESTED_AT = (*_ANNOTATIONS, "reconcile.fluxcd.io/requestedAt")
_REFRESH = (*_ANNOTATIONS, "argocd.argoproj.io/refresh")
_SAVED_POLICY_ANNOTATION = (*_ANNOTATIONS, "kconsole/automated-sync")
"""Holds an Application's `automated` while it is suspended, where that has no `enabled`."""
_ENABLED = (*AUTOMATED, "enabled")
_NOTE_UNDO_CANNOT_REVERSE = Note("undo does not reverse what the controller then does")


async def suspend_flux(_: Cluster, resource: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that sets `spec.suspend` on a Flux object."""
    note = Note("Flux neither applies new revisions nor corrects drift, until it is resumed")
    return [states.edit(resource, put(resource.body, _SUSPEND, value=True), note, wait=False)]


async def resume_flux(_: Cluster, resource: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that removes `spec.suspend` from a Flux object."""
    catch_up = _will_sync_warning("Flux", prunes=dig(resource.body, "spec", "prune"))
    return [
        states.edit(resource, without(resource.body, _SUSPEND), catch_up, _NOTE_UNDO_CANNOT_REVERSE)
    ]


async def reconcile_flux(_: Cluster, resource: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that asks Flux to reconcile an object now; refuse one that is suspended."""
    body = resource.body
    if dig(body, *_SUSPEND):
        raise InputError(f"{resource.address} is suspended, so Flux would ignore it. Resume it.")
    notes = [
        _will_sync_warning("Flux", prunes=dig(body, "spec", "prune")),
        _NOTE_UNDO_CANNOT_REVERSE,
    ]
    paths = (("sourceRef",), ("chartRef",), ("chart", "spec", "sourceRef"))
    for source in filter(None, (dig(body, "spec", *path) for path in paths)):
        named = f"{source.get('kind')} {source.get('name')}"
        notes.append(Note(f"it uses what {named} has fetched: reconcile that first for the latest"))
    return [states.edit(resource, put(body, _REQUESTED_AT, datetime.now(UTC).isoformat()), *notes)]


async def suspend_argo(cluster: Cluster, application: Resource, _: str) -> list[ExplainedState]:
    """Build the edit that turns off an Application's automated sync.

    Before Argo CD 3.1 there is no switch, so the policy is moved to an annotation.
    """
    body = application.body
    if not syncs_by_itself(body):
        raise InputError(f"{application.address} has no automated sync to suspend.")
    if await _has_enabled_field(cluster):
        body = put(body, _ENABLED, value=False)
    else:
        policy = json.dumps(dig(body, *AUTOMATED))
        body = put(without(body, AUTOMATED), _SAVED_POLICY_ANNOTATION, policy)
    notes = [Note("Argo CD stops syncing it by itself, and a sync that is under way goes on")]
    if dig(body, *TRACKING_ID):  # Argo CD puts this annotation on the objects that it manages.
        notes.append(Note("another Application manages it, and may undo this", warning=True))
    return [states.edit(application, body, *notes, wait=False)]


async def resume_argo(_: Cluster, application: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that turns an Application's automated sync on again.

    That sets `enabled`, or restores the policy that a suspend had moved to an annotation.
    """
    body = application.body
    if dig(body, *_ENABLED) is False:
        body = put(body, _ENABLED, value=True)
    elif not syncs_by_itself(body):
        body = put(body, AUTOMATED, _saved_sync_policy(application))
    catch_up = _will_sync_warning("Argo CD", prunes=dig(body, *AUTOMATED, "prune"))
    return [
        states.edit(
            application,
            without(body, _SAVED_POLICY_ANNOTATION, tidy=True),
            catch_up,
            _NOTE_UNDO_CANNOT_REVERSE,
        )
    ]


async def reconcile_argo(_: Cluster, application: Resource, __: str) -> list[ExplainedState]:
    """Build the edit that asks Argo CD to refresh an Application."""
    body = put(application.body, _REFRESH, "normal")
    if syncs_by_itself(body):
        catch_up = _will_sync_warning("Argo CD", prunes=dig(body, *AUTOMATED, "prune"))
        return [states.edit(application, body, catch_up, _NOTE_UNDO_CANNOT_REVERSE)]
    note = Note(
        "Argo CD compares it with its source again, and syncs nothing: that is not automated"
    )
    return [states.edit(application, body, note, wait=False)]


async def _has_enabled_field(cluster: Cluster) -> bool:
    """Tell whether Applications have `automated.enabled`, as they do from Argo CD 3.1."""
    api = await cluster.api(APPLICATION)
    schema = await cluster.schema(api) if api else None
    for step in AUTOMATED:
        schema = schema and schema.child(step)
    return bool(schema and "enabled" in schema.node.get("properties", ()))


def _saved_sync_policy(application: Resource) -> Body:
    """Read the sync policy that a suspend saved in an annotation; or raise InputError."""
    with suppress(ValueError, TypeError):
        automated = json.loads(dig(application.body, *_SAVED_POLICY_ANNOTATION))
        if isinstance(automated, dict):
            return automated
    raise InputError(
        f"{application.address} was not suspended here, so its policy is not known. "
        "Edit spec.syncPolicy.automated."
    )


def _will_sync_warning(controller: str, *, prunes: object) -> Note:
    """Warn that a GitOps controller will now apply its source, and perhaps prune."""
    text = f"{controller} applies what its source holds now, which this plan cannot show"
    return Note(text + (", and deletes what has left it" if prunes else ""), warning=True)
