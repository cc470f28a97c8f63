"""Says why an object that has left its app must not be deleted. Each rule is one function.

A rule returns its reason, or an empty text if it has nothing against the delete. An app's
inventory lists its objects; a `member` is the entry of one of them.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.state import State
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.marks.app_marks import owner_id
from kconsole.providers.kubernetes.marks.keep_marks import keep_mark
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_owned_by, uid_of
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership.data_loss import made_by_people
from kconsole.providers.kubernetes.ownership.managed_fields import is_deployed_by_us
from kconsole.providers.kubernetes.release.inventory import Member

CONFIGURATION = (gvk.CONFIG_MAP, gvk.SECRET)
_FEW_MEMBERS = 3


def is_partial(states: Sequence[State]) -> str:
    """Say why these states may not be all that the files hold; empty if they are.

    Nothing may be pruned then, since a missing object need not have left the files.
    """
    if any(state.error for state in states):
        return "a state has an error"  # It may have no address, and would seem to have left.
    if any(state.warnings for state in states):  # Each tells of something that was not read.
        return "not all of the files were read"
    return "" if states else "the files hold no states"


def is_another_instance(live: Body, member: Member) -> str:
    """Say so if the live object is not the one that the inventory recorded; empty if not.

    That goes by its uid, or where none was recorded, by whether kconsole or Helm wrote it.
    """
    is_recorded = uid_of(live) == member.uid if member.uid else is_deployed_by_us(live)
    return "" if is_recorded else "this is another object, made under the same name"


def has_lost_the_label(live: Body, app_id: str) -> str:
    """Say so if an object is no longer marked as this app's; empty if not."""
    if owner_id(live) == app_id:
        return ""
    return "another app has taken it" if owner_id(live) else "it no longer has the app's label"


def has_a_controller(live: Body) -> str:
    """Say which controller has adopted an object; empty if none has."""
    owner = controller_of(live)
    return f"{owner.kind.kind} {owner.name} controls it now" if owner else ""


def is_marked_to_keep(live: Body) -> str:
    """Say which mark forbids deleting an object; empty if none does."""
    mark = keep_mark(live)
    return f"it is marked to be kept ({mark})" if mark else ""


def why_no_longer_a_member(live: Body, member: Member, app_id: str) -> str:
    """Say why an object is to be dropped from its app's inventory, but not deleted; else empty."""
    return (
        is_another_instance(live, member)
        or has_lost_the_label(live, app_id)
        or has_a_controller(live)
        or is_marked_to_keep(live)
        or ("other releases may use a CRD from crds/" if member.shared else "")
    )


def is_applied_under_another_name(live: Body, applied_uids: Collection[str]) -> str:
    """Say so if the files still have this object, through another API group; empty if not."""
    return "the files have it in another API group" if uid_of(live) in applied_uids else ""


class Reader(NamedTuple):
    """A pod, a workload or a revision that reads a ConfigMap or Secret."""

    ref: ObjectRef
    workload: ObjectRef


def is_still_read(readers: Iterable[Reader], going: Collection[ObjectRef]) -> str:
    """Name the pods and workloads that will still read a ConfigMap or Secret; empty if none."""
    names = [
        f"{reader.ref.kind.kind.lower()} {reader.ref.name}"
        for reader in readers
        # A reader does not count if it, or its workload, is `going`: deleted by the same prune.
        if reader.ref not in going and reader.workload not in going
    ]
    return f"it is still read by {join_truncated(list(dict.fromkeys(names)))}" if names else ""


def owns_any(live: Body, kept: Iterable[Body]) -> str:
    """Say which `kept` objects the garbage collector would delete with this one; empty if none."""
    owned = [ObjectRef.of(each) for each in kept if is_owned_by(each, uid_of(live))]
    return f"it owns {_names(owned)}, marked to be kept" if owned else ""


def holds_a_member(container: Body, remaining: Iterable[ObjectRef]) -> str:
    """Say which `remaining` objects are in this namespace, or of this CRD; empty if none."""
    if GroupKind.of(container) == gvk.CRD:
        defined = dig(container, "spec", "group"), dig(container, "spec", "names", "kind")
        inside = [ref for ref in remaining if ref.kind == defined]
    else:
        inside = [ref for ref in remaining if ref.namespace == container["metadata"]["name"]]
    return f"it holds {_names(inside)}" if inside else ""


def holds_what_people_made(contents: Iterable[Body], going: Collection[ObjectRef]) -> str:
    """Say which of a namespace's or CRD's contents someone would miss; empty if none.

    What controllers make, and what is `going` in the same prune, does not count.
    """
    would_be_missed = made_by_people(contents, going)
    return f"it holds {_names(would_be_missed)}" if would_be_missed else ""


def serves_in_place_of(live: Body, successor: ObjectRef) -> bool:
    """Tell whether an object to be pruned may still be doing the work of an unready `successor`.

    It may if it has a load balancer's address, or is of the same kind.
    """
    has_address = dig(live, "status", "loadBalancer", "ingress")
    return bool(has_address) or GroupKind.of(live) == successor.kind


def is_most_of_the_app(pruned: int, members: int) -> str:
    """Say so if more than a few members, and over half, are pruned; empty if not.

    That suggests a wrong path or a broken render.
    """
    is_most = pruned > _FEW_MEMBERS and 2 * pruned > members
    return f"this prunes {pruned} of the app's {members} objects" if is_most else ""


def _names(refs: Sequence[ObjectRef]) -> str:
    """Name a few objects with their kinds, for a message."""
    return join_truncated([f"{ref.kind.kind.lower()} {ref.name}" for ref in sorted(refs)])
