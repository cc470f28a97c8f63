"""Names and recognises the marks of an app: an ApplySet's, or for a chart's objects, Helm's.

An app is a set of objects, its members, that are released together; its inventory is the ConfigMap
that lists them. The marks are on users' objects, so they never change.
"""

import base64
import hashlib

from kconsole.model.body import Body, dig, put
from kconsole.model.state import AppRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

PART_OF = "applyset.kubernetes.io/part-of"
"""The label of a member. It is never on a pod template, so joining an app restarts nothing."""
ID = "applyset.kubernetes.io/id"
"""The label of an app's inventory."""
TOOLING = "applyset.kubernetes.io/tooling"
ENVIRONMENT = "kconsole/environment"
"""The annotation of an inventory that says which project and environment release its app."""
MEMBER_LABEL = ("metadata", "labels", PART_OF)
RECORD_PREFIX = "kconsole-app-"
"""How the names of an app's inventory, Lease and revisions begin."""
HELM_RECORD_PREFIX = "sh.helm.release.v1."
_HELM_RELEASE = ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace")


def app_id(name: str, namespace: str) -> str:
    """Work out the id of the ApplySet whose parent is this app's inventory."""
    parent = f"{RECORD_PREFIX}{name}.{namespace}.ConfigMap."
    digest = base64.urlsafe_b64encode(hashlib.sha256(parent.encode()).digest())
    return f"applyset-{digest.decode().rstrip('=')}-v1"


def app_id_of(obj: Body | None) -> str:
    """Return the id of the app that an object is labelled with; empty if it has none."""
    return str(dig(obj, *MEMBER_LABEL, default=""))


def helm_release_of(obj: Body | None) -> AppRef | None:
    """Return the Helm release that an object is marked with; None if it has no such marks."""
    name, namespace = (dig(obj, "metadata", "annotations", key) for key in _HELM_RELEASE)
    return AppRef(str(name), str(namespace)) if name and namespace else None


def owner_id(obj: Body | None) -> str:
    """Return an object's app id, from its ApplySet label or Helm's annotations; empty if none."""
    release = helm_release_of(obj)
    return app_id_of(obj) or (app_id(*release) if release else "")


def as_helm_member(body: Body, release: AppRef) -> Body:
    """Mark a body just as Helm does. Ill-formed metadata is left for the server to refuse."""
    marks = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": dict(zip(_HELM_RELEASE, release, strict=True)),
    }
    for field, added in marks.items():
        if isinstance(own := dig(body, "metadata", field, default={}), dict):
            body = put(body, ("metadata", field), own | added)
    return body


def as_member(body: Body, app: str) -> Body:
    """Label a body with an app's id, if there is one. Ill-formed labels are left for the server."""
    is_well_formed = isinstance(dig(body, "metadata", "labels", default={}), dict)
    return dict(put(body, MEMBER_LABEL, app)) if app and is_well_formed else body


def app_recorded_by(obj: Body) -> str:
    """Name the app for which this object is kconsole's or Helm's bookkeeping; empty if it is not.

    That is the app's inventory ConfigMap, its Lease, or the Secret of one of its revisions.
    """
    name, kind = str(dig(obj, "metadata", "name")), GroupKind.of(obj)
    labels = dig(obj, "metadata", "labels", default={})
    if kind == gvk.SECRET:
        is_revision = name.startswith((RECORD_PREFIX, HELM_RECORD_PREFIX)) and "version" in labels
        return str(labels.get("name", "")) if is_revision and "owner" in labels else ""
    is_record = kind == gvk.LEASE or (kind == gvk.CONFIG_MAP and ID in labels)
    return name.removeprefix(RECORD_PREFIX) if is_record and name.startswith(RECORD_PREFIX) else ""


def app_of_inventory(config_map: Body) -> AppRef:
    """Return the app whose members an inventory ConfigMap lists."""
    metadata = config_map["metadata"]
    return AppRef(metadata["name"].removeprefix(RECORD_PREFIX), metadata["namespace"])


def is_app_record(obj: Body) -> bool:
    """Tell whether an object is an app's inventory, Lease or revision, in kconsole's own format."""
    name = str(dig(obj, "metadata", "name"))
    return name.startswith(RECORD_PREFIX) and bool(app_recorded_by(obj))
