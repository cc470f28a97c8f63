"""Tells who made an object, and so whether a snapshot should hold it."""

from collections.abc import Callable

from kconsole.model.body import Body, dig, has_path
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import controller_of, refs_from
from kconsole.providers.kubernetes.marks.app_marks import is_app_record
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished, is_terminating
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership.managed_fields import field_managers

TOKEN_TYPE = "kubernetes.io/service-account-token"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_ACCOUNT_SETTINGS = (
    ("imagePullSecrets",),
    ("automountServiceAccountToken",),
    ("metadata", "annotations"),
    ("metadata", "labels"),
)


def is_generated_or_terminating(obj: Body) -> bool:
    """Tell whether an object is being deleted, or was made by software rather than by people.

    kconsole's records of an app count, as does an object with a controller, or an owned one that
    no person wrote. Some kinds have their own test; the rest count if only Kubernetes wrote them.
    """
    if is_terminating(obj) or is_app_record(obj):
        return True
    if GroupKind.of(obj) == gvk.PVC:
        # A StatefulSet's claims do not count: it could not restore their sizes or their volumes.
        return any(owner.kind != gvk.STATEFUL_SET for owner in refs_from(obj, Verb.CONTROLLED_BY))
    if controller_of(obj) or (refs_from(obj, Verb.OWNED_BY) and not was_written_by_people(obj)):
        return True
    return _IS_GENERATED_BY_KIND.get(GroupKind.of(obj), _is_kubernetes_own)(obj)


def was_written_by_people(obj: Body) -> bool:
    """Tell whether kubectl, Helm or the like has set any of an object's fields."""
    return any(manager.acts_for_people for manager in field_managers(obj))


def outlives_its_claim(volume: Body) -> bool:
    """Tell whether a volume can serve its claim again: it is hand-made, or is retained."""
    retained = dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain"
    return retained or not has_path(volume, ("metadata", "annotations", PROVISIONED_BY))


def why_left_out(obj: Body, *, rarely_hand_made: bool) -> str:
    """Say why an export of the cluster leaves an object out; empty if the object is exported.

    With `rarely_hand_made`, as for a Lease, an object is exported only if people alone wrote it.
    """
    if is_terminating(obj):
        return "being deleted"
    if is_app_record(obj):
        return "an app's own record"
    if controller_of(obj) and is_generated_or_terminating(obj):
        return "kept by a controller"
    if is_generated_or_terminating(obj):
        has_owner = bool(refs_from(obj, Verb.OWNED_BY))
        return "made for an owner" if has_owner else "made by the cluster"
    if GroupKind.of(obj) == gvk.POD and has_finished(obj):
        return "finished, and must not run again"
    return "made by the cluster" if rarely_hand_made and not _is_hand_made(obj) else ""


def may_be_missed(obj: Body) -> bool:
    """Tell whether an export should report that it left an object out, since people may want it.

    Report any PVC that no pod controls, and what people wrote, except kconsole's own records of an
    app. People may also have made an owned, terminating or finished object, so report that too,
    unless it has a controller or only Kubernetes wrote it.
    """
    if was_written_by_people(obj):
        return not is_app_record(obj)
    if GroupKind.of(obj) == gvk.PVC:
        return all(owner.kind != gvk.POD for owner in refs_from(obj, Verb.CONTROLLED_BY))
    is_unusual = refs_from(obj, Verb.OWNED_BY) or is_terminating(obj) or has_finished(obj)
    return bool(is_unusual) and not controller_of(obj) and not _is_kubernetes_own(obj)


def _is_hand_made(obj: Body) -> bool:
    """Tell whether people alone wrote an object. A Node stands for a machine, whoever wrote it."""
    if GroupKind.of(obj) == gvk.CSR:  # No manager owns its spec, which names who asked instead.
        return not dig(obj, "spec", "username", default="").startswith("system:")
    writers = [manager for manager in field_managers(obj) if not manager.is_system]
    by_people = bool(writers) and all(manager.acts_for_people for manager in writers)
    return by_people and GroupKind.of(obj) != gvk.NODE


def _is_kubernetes_own(obj: Body) -> bool:
    """Tell whether only Kubernetes' own components have written an object."""
    managers = field_managers(obj)
    return bool(managers) and all(manager.is_system for manager in managers)


def _is_generated_account(account: Body) -> bool:
    """Tell whether Kubernetes made a ServiceAccount, and nobody has changed it.

    An account that was created with no fields has no field manager, and an update gives it none, so
    its name and content count too.
    """
    metadata, managers = account["metadata"], field_managers(account)
    if metadata["name"] != "default" and metadata.get("namespace") != "kube-system":
        return False
    if managers:
        return all(manager.is_system for manager in managers)
    return not any(has_path(account, path) for path in _ACCOUNT_SETTINGS)


def _is_generated_secret(secret: Body) -> bool:
    """Tell whether Kubernetes or OpenShift made a Secret, such as an account's token."""
    if secret.get("type") != TOKEN_TYPE:
        return _is_kubernetes_own(secret)
    by_openshift = has_path(secret, ("metadata", "annotations", "kubernetes.io/created-by"))
    return by_openshift or all(manager.is_system for manager in field_managers(secret))


_IS_GENERATED_BY_KIND: dict[GroupKind, Callable[[Body], bool]] = {
    gvk.SERVICE_ACCOUNT: _is_generated_account,
    gvk.SECRET: _is_generated_secret,
    gvk.PV: lambda volume: not outlives_its_claim(volume),
    gvk.API_SERVICE: lambda obj: has_path(
        obj, ("metadata", "labels", "kube-aggregator.kubernetes.io/automanaged")
    ),
}
"""How to tell a generated object that has no owner, where its managers do not say."""
