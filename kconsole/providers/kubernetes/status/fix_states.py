"""Builds the states of the fixes that waits, rollbacks and problems suggest."""

from collections.abc import Iterable

from kconsole.model.body import Body, dig, put
from kconsole.model.state import EditBase, State
from kconsole.providers.kubernetes.objects.fields import strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.gvk import POD_API

_SELF_CLEARING_FINALIZERS = (
    "foregroundDeletion",
    "orphan",
    "kubernetes.io/",
    "batch.kubernetes.io/",
    "customresourcecleanup.",
)


def pod_deletion(pod: Body) -> State:
    """Build the state that deletes this very pod, and never a later one of the same name."""
    body = strip_server_fields(pod, POD_API)
    only_this_uid = EditBase(body=None, uid=uid_of(pod))
    return State(POD_API.state_type, body, present=False, edit_base=only_this_uid)


def lasting_finalizer(finalizers: Iterable[str]) -> str | None:
    """Return the first finalizer that Kubernetes will not clear by itself; None if none."""
    return next((f for f in finalizers if not f.startswith(_SELF_CLEARING_FINALIZERS)), None)


def without_finalizer(body: Body, finalizer: str) -> Body:
    """Return an object less one finalizer; as it is if it does not have that one."""
    path = ("metadata", "finalizers")
    held = dig(body, *path, default=())
    return put(body, path, [f for f in held if f != finalizer]) if finalizer in held else body
