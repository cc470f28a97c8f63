"""Warns, or asks for consent, when a write takes an object or its fields from another owner.

An app is a named set of objects that kconsole releases and prunes as one. A consent is a risk that
the user must accept before the run. A state is one object as a file, an edit or an undo wants it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import MISSING, Body, format_paths
from kconsole.model.change import Action, Change, Note, NoteKind, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.diff import differences
from kconsole.model.errors import StateError, TargetError
from kconsole.model.state import State
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.apply.undo import undo_data_of
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.marks.app_marks import (
    app_id,
    app_id_of,
    helm_release_of,
    owner_id,
)
from kconsole.providers.kubernetes.ownership import managed_fields
from kconsole.providers.kubernetes.ownership.takeover import (
    Claim,
    holds_only_tool_marks,
    is_tool_mark,
    manager_for,
    predecessors,
)
from kconsole.providers.kubernetes.plan.dry_run.previewer import Previewer
from kconsole.providers.kubernetes.release.inventory_store import find_app

_EKS_ADDON_BY_OBJECT_NAME = {
    **{
        name: name for name in ("coredns", "kube-proxy", "eks-pod-identity-agent", "metrics-server")
    },
    **dict.fromkeys(("ebs-csi-controller", "ebs-csi-node"), "aws-ebs-csi-driver"),
    **dict.fromkeys(("efs-csi-controller", "efs-csi-node"), "aws-efs-csi-driver"),
    "aws-node": "vpc-cni",
}
"""The add-on behind each well-known name of an object that EKS's field manager has written."""


class AppOwnership:
    """Checks the objects of one plan against the apps that they belong to."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._cache = SingleFlightCache()

    async def claim(self, unchanged: Change[Write]) -> Change[Write]:
        """Check that the state's app may write this object; raise StateError if another app has it.

        `unchanged` holds the state and the live object, and comes back with notes. With `--adopt`
        the object is taken over. A CRD from a chart's crds/ that exists already joins no app.
        """
        state, live = unchanged.state, unchanged.live
        # Only to a chart is a Helm release another app: `owner_id` reads Helm's annotations too.
        current_app_id = owner_id(live) if state.chart else app_id_of(live)
        own_app = state.options.app
        if not (own_app and state.present) or current_app_id == app_id(*own_app):
            return unchanged
        # Every release of a chart brings the same CRDs, and Helm marks them as nobody's.
        is_shared_crd = bool(live and state.chart and state.chart.is_crd)
        if is_shared_crd:
            state = replace(state, options=replace(state.options, app=None))
            unchanged = replace(unchanged, state=state)
        if not current_app_id:
            return unchanged
        owner = await self._cache.get(
            current_app_id, lambda: self._describe_app(current_app_id, state, live)
        )
        if is_shared_crd:
            return unchanged.with_notes(Note(f"shared: it stays in {owner}"))
        if not state.options.adopt:
            raise StateError(
                f"{state.source.at()}{state} belongs to {owner}. --adopt takes it over."
            )
        text = f"taken from {owner}, whose next plan fails if its files still have it"
        return replace(unchanged, takes_over=True).with_notes(Note(text, warning=True))

    async def _describe_app(self, other: str, state: State, live: Body | None) -> str:
        """Name, for a message, the Helm release or the app whose id is `other`."""
        if not app_id_of(live) and (release := helm_release_of(live)):
            return f"the Helm release '{release.name}' in {release.namespace}"
        with suppress(TargetError):
            if app := await find_app(self._cluster, other, state.address.scope):
                return f"the app '{app.name}' in {app.namespace}"
        return f"another app ({other})"


def with_consents(change: Change[Write]) -> Change[Write]:
    """Ask for consent before a file takes an object from another tool; `--adopt` gives it.

    That covers changing a CRD that a chart shares with another app, replacing another tool's
    object, and first adding another tool's object to an app.
    """
    state, live = change.state, change.live
    if not (live and change.writes and state.present and not state.is_patch):
        return change
    if state.chart and state.chart.is_crd and app_id_of(live) and not state.options.app:
        reason = "it changes a CRD that another app has; --skip-crds leaves it as it is"
        return change.with_notes(Consent(ConsentKind.FORCE, reason))
    own_manager = manager_for(state)
    current_tool = managed_fields.managing_tool(live, own_manager)
    earlier_tools = predecessors(live, state.body, own_manager).values()
    tools = sorted({*earlier_tools, current_tool} - {""})
    # A hook, such as a migration Job, is exempt: another tool may well have run it last.
    if current_tool and change.action is Action.REPLACE and not state.task.is_hook:
        reason = f"takes the object from {current_tool}"
        change = change.with_notes(Consent(ConsentKind.FORCE, reason))
    if state.options.adopt and (tools or change.takes_over):  # `takes_over`: from another app.
        return _as_adopted(change, tools)
    # Only to a chart is a Helm release an app too: `owner_id` also reads Helm's annotations.
    current_app_id = owner_id(live) if state.chart else app_id_of(live)
    if tools and state.options.app and not (current_app_id or state.task.is_hook):
        reason = f"{tools[0]} manages it, and as a member it could be pruned; --adopt takes it over"
        return change.with_notes(Consent(ConsentKind.FORCE, reason))
    return change


def _as_adopted(change: Change[Write], tools: Sequence[str]) -> Change[Write]:
    """Mark a change as a takeover from `tools`, and turn its `--force` consents into notes."""
    forced = [each for each in change.consents if each.kind is ConsentKind.FORCE]
    notes = [Note(each.reason) for each in forced]
    for tool in tools:
        text = f"taken over from {tool}, whose own record stays: its uninstall would still delete"
        notes.append(Note(f"{text} what it installed", NoteKind.GENERAL, warning=True))
    consents = tuple(each for each in change.consents if each not in forced)
    return replace(change, consents=consents, takes_over=True).with_notes(*notes)


def managed_by(live: Body, state: State) -> Iterator[Note]:
    """Warn that a tool such as Helm, or the object's controller, may undo a change."""
    if any(manager.name == "eks" for manager in managed_fields.field_managers(live)):
        name = _EKS_ADDON_BY_OBJECT_NAME.get(live["metadata"]["name"])
        text = (
            f"the EKS add-on {name} manages it" if name else "EKS, or an add-on of it, manages it"
        )
        text += ", and may put it back: the change belongs in the add-on's configuration_values"
        yield Note(text, warning=True)
    elif tool := managed_fields.managing_tool(live, _acting_manager(state)):
        text = f"managed by {tool}, whose next run may undo this or conflict"
        yield Note(text, NoteKind.MANAGED, warning=True)
    elif owner := controller_of(live):
        text = f"controlled by {owner.kind.kind} {owner.name}, which may undo this"
        yield Note(text, NoteKind.CONTROLLED, warning=True)


def taken_fields(live: Body, predicted: Body | None, state: State) -> Iterator[NoteOrConsent]:
    """Say from which field managers a write takes fields, going by its dry run (`predicted`).

    A file needs consent to take fields from a controller or deploy tool. For a tool that people
    run, such as kubectl, it only gets a note. An edit (`is_patch`) needs no consent: it warns of a
    controller or deploy tool, and notes where applying a file again will undo it.
    """
    ours = (managed_fields.APPLY_MANAGER, _acting_manager(state))
    for manager, paths in managed_fields.fields_taken(live, predicted) if predicted else ():
        text = f"takes {format_paths(paths)} from {manager.name}"
        if not state.is_patch:
            if manager.name not in ours:
                yield Note(text) if manager.is_user_tool else Consent(ConsentKind.FORCE, text)
        elif not (manager.is_user_tool or manager.name in ours):
            if manager.name == managed_fields.HELM_MANAGER and manager.is_apply:
                text += ": to set other values, its next upgrade needs --force-conflicts"
            yield Note(text, warning=True)
        elif manager.is_apply or manager.is_kubectl_apply:
            yield Note("set from a file: applying that file again will undo this")


def _acting_manager(state: State) -> str:
    """Return the field manager whose fields a state may change without a warning.

    kconsole writes charts as Helm. So when an app prunes an object, or a change of an app is
    undone, Helm's fields count as its own.
    """
    is_of_release = (state.is_prune and state.options.app) or undo_data_of(state).get("app")
    return managed_fields.HELM_MANAGER if is_of_release else manager_for(state)


async def with_fields_left_behind(
    change: Change[Write], previewer: Previewer, desired: Body
) -> Change[Write]:
    """Note the fields that an earlier deploy tool set and the file lacks: `--adopt` removes them.

    To tell such fields from the server's defaults, dry-run the write as `--adopt` would make it,
    and compare the two results. Nothing is noted without the server's answer (`predicted`) to that
    dry run, nor for the labels and annotations by which tools mark their objects.
    """
    live, after = change.live or {}, change.after or {}
    tool_by_manager = predecessors(live, desired, manager_for(change.state))
    dropped = managed_fields.fields_to_prune(
        live, after, desired, from_kubectl=False, inherited=tool_by_manager
    )
    if not tool_by_manager or all(map(is_tool_mark, dropped)):
        return change
    as_adopting = Claim(manager_for(change.state), tool="", inherited=frozenset(tool_by_manager))
    try:
        adopted = await previewer.apply(live, desired, as_adopting)
    except ApiError:
        return change
    paths = [
        each.path
        for each in differences(after, adopted.after)
        if adopted.predicted
        and each.old is not MISSING
        and not (has_unknown(each.old) or holds_only_tool_marks(each.path, each.old))
    ]
    if not paths:
        return change
    text = f"not in the file, kept: {format_paths(paths)}"
    text += f" ({min(tool_by_manager.values())} set it; --adopt removes it)"
    return replace(change, unmanaged_paths=(*change.unmanaged_paths, *paths)).with_notes(Note(text))
