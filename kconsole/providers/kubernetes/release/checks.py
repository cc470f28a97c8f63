"""Checks an app's files, namespace and records before it is released, and refuses what is wrong.

An app's inventory is the ConfigMap that lists its objects (members). A state declares one object.
"""

from collections.abc import Sequence
from contextlib import suppress

from kconsole.model.change import Change
from kconsole.model.chart import Rendering
from kconsole.model.errors import ForbiddenError, InputError, RefusedError
from kconsole.model.release import ReleaseRequest
from kconsole.model.state import State
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.release.history import AppHistory
from kconsole.providers.kubernetes.release.inventory import Inventory
from kconsole.providers.kubernetes.release.release_record import MAX_BYTES, ReleaseRecord

_ROOM_FOR_SIGNATURE = 1024


def check_files_are_the_apps(states: Sequence[State], inventory: Inventory) -> None:
    """Raise InputError if the files given to delete an app hold none of its members.

    They may be the overlay of another namespace.
    """
    refs = [ObjectRef.at(state.address) for state in states if not state.error]
    # Two releases of one chart may well share a CRD or a ClusterRole.
    refs = [ref for ref in refs if ref.namespace] or refs
    if refs and inventory.members.keys().isdisjoint(refs):
        raise InputError(
            f"These are not the files of the app '{inventory.name}' in the namespace "
            f"'{inventory.namespace}': none of their objects, such as {refs[0]}, is a member."
        )


def check_app_namespace(
    states: Sequence[State], request: ReleaseRequest, history: AppHistory
) -> None:
    """Raise InputError if none of an app's objects goes to the namespace of its inventory.

    The user has then probably left out `-n`, or given the wrong one. A Helm release is exempt.
    Also refuse a file that declares the inventory itself.
    """
    inventory = history.inventory
    inventory_ref = ObjectRef(gvk.CONFIG_MAP, inventory.namespace, inventory.object_name)
    for state in states:
        if ObjectRef.at(state.address) == inventory_ref:
            raise InputError(f"{state.source.at()}{state} is the app's own inventory")
    whole_objects = (state for state in states if state.present and not state.is_patch)
    namespaces = sorted({state.address.scope for state in whole_objects} - {""})
    has_read_all_files = request.is_whole and not any(state.error for state in states)
    all_go_elsewhere = namespaces and inventory.namespace not in namespaces
    if all_go_elsewhere and has_read_all_files and not history.is_helm:
        move = f", or --into-namespace {inventory.namespace}" if len(namespaces) == 1 else ""
        raise InputError(
            f"The app '{inventory.name}' would be recorded in the namespace "
            f"'{inventory.namespace}', and none of its objects goes there. "
            f"Pass -n {namespaces[0]}{move}."
        )


def check_render_is_current(rendering: Rendering | None, history: AppHistory) -> None:
    """Raise RefusedError if the app has had another release since its chart was rendered."""
    # `follows` is the number of the revision that was the latest at the time of rendering.
    if rendering and rendering.follows != history.latest_number:
        raise RefusedError(f"Another run has changed the app '{history.app.name}'. Plan again.")


async def must_create_namespace(
    cluster: Cluster, states: Sequence[State], inventory: Inventory, earlier: Sequence[Change]
) -> bool:
    """Tell whether these states must first create the namespace for the app's inventory.

    Not if the inventory exists (it has a `version`), or the `earlier` changes of other apps make
    the namespace. Raise RefusedError if it is missing, and nothing would create it.
    """
    made = (ref_of(change) for change in earlier if change.after)
    if inventory.version or any(map(inventory.is_its_namespace, made)):
        return False
    if any(s.present and inventory.is_its_namespace(ObjectRef.at(s.address)) for s in states):
        return True
    with suppress(ForbiddenError):
        if not await cluster.client.find(gvk.NAMESPACE_API.path(name=inventory.namespace)):
            raise RefusedError(
                f"The namespace '{inventory.namespace}' does not exist, and the app's inventory is "
                "kept there. Pass --create-namespace, or add it to the files."
            )
    return False


def why_too_large(record: ReleaseRecord) -> str:
    """Say by how much a revision is too large for its Secret; empty if it fits."""
    size = len(record.packed) + _ROOM_FOR_SIGNATURE
    return f"it takes {size / 2**20:.1f} MiB, and a Secret holds 1" if size > MAX_BYTES else ""
