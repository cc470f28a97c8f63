"""Builds the states that take a recorded change back, and finds the tools that would redo it.

A `Reconciler` is such a tool, Flux for one: a warning about it, and any edit that would suspend it.
"""

import json
from collections.abc import AsyncIterator
from contextlib import suppress

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, ExplainedState, Note
from kconsole.model.errors import InputError, TargetError
from kconsole.model.provider import RecordedChange
from kconsole.model.resource import Resource
from kconsole.model.state import State
from kconsole.model.timeline import RecentChange, Reconciler, Version, Versions
from kconsole.providers.kubernetes.apply import undo
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.kinds.gitops import APPLICATION, AUTOMATED, syncs_by_itself
from kconsole.providers.kubernetes.kinds.listings import kind_of
from kconsole.providers.kubernetes.marks.app_marks import helm_release_of
from kconsole.providers.kubernetes.marks.argo_cd import TRACKING_ID
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items, strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind
from kconsole.providers.kubernetes.operations.gitops import suspend_argo, suspend_flux
from kconsole.providers.kubernetes.ownership.managed_fields import managing_tool
from kconsole.providers.kubernetes.status import revisions

_FLUX_APPLIERS = (
    GroupKind("kustomize.toolkit.fluxcd.io", "Kustomization"),
    GroupKind("helm.toolkit.fluxcd.io", "HelmRelease"),
)
"""Each labels what it applies with its name and namespace, under its own group."""


async def reverse_states(cluster: Cluster, change: RecentChange) -> list[ExplainedState]:
    """Build the state that undoes a change on the timeline, whoever made it.

    The object's recorded `Versions`, before and after, are put into the form in which kconsole
    records its own changes, so that the usual undo can reverse them. For a StatefulSet, add the
    deletes of the unready pods that would block its rollback.
    """
    if not isinstance(change.values, Versions) or change.why_irreversible:
        why = change.why_irreversible or "its earlier values are not known"
        raise InputError(f"The change of {change.subject} cannot be reversed: {why}.")
    before, after = change.values.diff
    meta_before, meta_after = map(_recorded_metadata, change.values)
    undo_data = {
        "action": change.action,
        "uid": meta_after.get("uid", ""),
        "version": meta_after.get("version", ""),
        "last_applied": meta_before.get("last_applied"),
        "status": meta_before.get("status"),
        # Owners are field managers. A change known only from a scaling event does not tell them.
        "owners_before": meta_before.get("owners", []) if change.is_recorded else [],
        "owners_after": meta_after.get("owners", []),
    }
    state_type = (meta_before or meta_after)["type"]
    state = undo.reverse(
        RecordedChange(state_type, change.address, before, after, undo_data, change.action)
    )
    stuck = Note("it is not ready, and so would never be replaced")
    return [
        ExplainedState(state),
        *(ExplainedState(each, (stuck,)) for each in await _deletes_of_stuck_pods(cluster, change)),
    ]


async def reconcilers_of(cluster: Cluster, change: RecentChange) -> list[Reconciler]:
    """Find whether Flux, Argo CD or Helm manages a changed object, and so may undo a reversal.

    None is reported for the release of a whole app (`change.app`), which is no single object.
    """
    api = await cluster.api(GroupKind.at(change.address))
    if api is None or change.app:
        return []
    obj = None
    with suppress(TargetError):  # The reversal's own plan reports that.
        obj = await cluster.read(api, change.address)
    # An object that is gone or unreadable is judged by its labels and annotations as they were.
    obj = obj or (change.diff and change.diff.before) or {}
    reconcilers = [each async for each in _flux_reconcilers(cluster, obj)]
    reconcilers += [each async for each in _argo_reconcilers(cluster, obj, change)]
    if (release := helm_release_of(obj)) and not reconcilers:
        text = (
            f"Helm keeps it in the release {release.name}, whose next upgrade sets it as the chart "
            "and its values say. Helm does not run by itself, so there is nothing to suspend"
        )
        reconcilers.append(Reconciler("Helm", Note(text, warning=True)))
    return reconcilers


def _recorded_metadata(version: Version | None) -> Body:
    """Parse what is kept beside an object's recorded body, such as its uid; empty for None."""
    return dict(json.loads(version.undo_data)) if version else {}


async def _deletes_of_stuck_pods(cluster: Cluster, change: RecentChange) -> tuple[State, ...]:
    """Return the deletes of the unready pods that would block a StatefulSet's rollback.

    There are none unless it still has the template that `change` gave it, and the one before that
    is among its ControllerRevisions.
    """
    if GroupKind.at(change.address) != gvk.STATEFUL_SET or change.action is not Action.UPDATE:
        return ()
    before, after = change.diff or (None, None)
    with suppress(TargetError):
        api = await cluster.api(gvk.STATEFUL_SET)
        live = await cluster.read(api, change.address) if api else None
        templates = await revisions.read_kept(cluster, live) if live else []
        # After a later rollout, the reversal would result in a template that no revision has.
        if not live or not any(
            each.is_template_of(live) and each.is_template_of(after or {}) for each in templates
        ):
            return ()
        for rollback_target in (each for each in templates if each.is_template_of(before or {})):
            if not rollback_target.is_template_of(live):  # Else the change left the template alone.
                pods = await revisions.read_pods(cluster, live) or []
                return tuple(revisions.deletes_of_stuck_pods(live, rollback_target, pods))
    return ()


async def _flux_reconcilers(cluster: Cluster, obj: Body) -> AsyncIterator[Reconciler]:
    """Yield each active Kustomization or HelmRelease that applies an object, and how to stop it."""
    labels = dig(obj, "metadata", "labels", default={})
    for kind in _FLUX_APPLIERS:
        name, namespace = (labels.get(f"{kind.group}/{each}") for each in ("name", "namespace"))
        api = await cluster.api(kind) if name and namespace else None
        if api is None:
            continue
        address = cluster.address(api, namespace, name)
        try:
            applier = await cluster.read(api, address)
        except TargetError:
            yield _unreadable_reconciler("Flux", str(address))
            continue
        if applier and not dig(applier, "spec", "suspend"):
            corrects_drift = dig(applier, "spec", "driftDetection", "mode") == "enabled"
            waits_for_upgrade = kind.kind == "HelmRelease" and not corrects_drift
            when = "its next upgrade" if waits_for_upgrade else "its next reconciliation"
            # This only builds the edit, and writes nothing. Its last argument is not used.
            (suspension,) = await suspend_flux(cluster, _resource(cluster, api, applier), "")
            yield _suspendable_reconciler("Flux", suspension, when)


async def _argo_reconcilers(
    cluster: Cluster, obj: Body, change: RecentChange
) -> AsyncIterator[Reconciler]:
    """Yield each auto-syncing Argo CD Application that manages an object, and how to suspend it.

    Where the object seems to be Argo CD's and no Application can be read, yield a warning instead.
    """
    api = await cluster.api(APPLICATION)
    if api is None:
        if dig(obj, *TRACKING_ID):
            yield _unreadable_reconciler("Argo CD", "its Application, which is on another cluster,")
        return
    try:
        applications = await cluster.objects(api, "")
    except TargetError:
        if managing_tool(obj) == "Argo CD":
            yield _unreadable_reconciler("Argo CD", "its Application")
        return
    for application in applications:
        if syncs_by_itself(application) and _manages(application, obj, change):
            resource = _resource(cluster, api, application)
            # `when` follows the word "at" in the message: a self-healing one acts "at once".
            when = "once" if dig(application, *AUTOMATED, "selfHeal") else "its next sync"
            # This only builds the edit, and writes nothing. Its last argument is not used.
            (suspension,) = await suspend_argo(cluster, resource, "")
            yield _suspendable_reconciler("Argo CD", suspension, when)


def _manages(application: Body, obj: Body, change: RecentChange) -> bool:
    """Tell whether an Argo CD Application manages an object: by tracking id, else by label."""
    name, namespace = (application["metadata"].get(each) for each in ("name", "namespace"))
    names = name, f"{namespace}_{name}"  # The latter is for one outside Argo CD's own namespace.
    if tracking_id := dig(obj, *TRACKING_ID):
        return str(tracking_id).partition(":")[0] in names
    # Require both a label and an entry in `status.resources`, which may be of another cluster.
    is_labelled = any(v in names for v in dig(obj, "metadata", "labels", default={}).values())
    return is_labelled and any(
        tuple(each.get(key, "") for key in ("group", "kind", "namespace", "name"))
        == (change.address.group, change.address.kind, change.address.scope, change.address.name)
        for each in items(application, "status", "resources")
    )


def _suspendable_reconciler(tool: str, suspension: ExplainedState, when: str) -> Reconciler:
    """Describe a tool that will put the object back at `when`, with the edit that suspends it."""
    text = f"{tool} keeps it, by {suspension.state}, and sets it as its source says at {when}"
    return Reconciler(tool, Note(text, warning=True), suspension)


def _unreadable_reconciler(tool: str, source: str) -> Reconciler:
    """Describe a tool that may put the object back, and whose object `source` is out of reach."""
    text = f"{tool} keeps it, and may put it back; {source} cannot be read or suspended from here"
    return Reconciler(tool, Note(text, warning=True))


def _resource(cluster: Cluster, api: APIResource, obj: Body) -> Resource:
    """Wrap a live object as the Resource that an action on it, such as a suspend, takes."""
    content = strip_server_fields(obj, api)
    return Resource(
        kind_of(api), cluster.address_of(api, obj), content, obj, with_status=obj, uid=uid_of(obj)
    )
