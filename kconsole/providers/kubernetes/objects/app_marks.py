"""Names and recognises the marks of an app: those of an ApplySet, which other tools respect.

They are on users' objects, so they never change.
"""

import base64
import hashlib

from kconsole.model.body import Body, dig, put
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

PART_OF = "applyset.kubernetes.io/part-of"
"""The label of a member. It is never on a pod template, so joining an app restarts nothing."""
ID = "applyset.kubernetes.io/id"
"""The label of an app's inventory."""
TOOLING = "applyset.kubernetes.io/tooling"
MEMBER_LABEL = ("metadata", "labels", PART_OF)
RECORD_PREFIX = "kconsole-app-"
"""How the names of an app's inventory and Lease begin."""


def app_id(name: str, namespace: str) -> str:
    """Work out the id of the ApplySet whose parent is this app's inventory."""
    parent = f"{RECORD_PREFIX}{name}.{namespace}.ConfigMap."
    digest = base64.urlsafe_b64encode(hashlib.sha256(parent.encode()).digest())
    return f"applyset-{digest.decode().rstrip('=')}-v1"


def app_id_of(obj: Body | None) -> str:
    """Return the id of the app that an object is labelled with; empty if it has none."""
    return str(dig(obj, *MEMBER_LABEL, default=""))


def as_member(body: Body, app: str) -> Body:
    """Label a body with an app's id, if there is one. Ill-formed labels are left for the server."""
    is_well_formed = isinstance(dig(body, "metadata", "labels", default={}), dict)
    return dict(put(body, MEMBER_LABEL, app)) if app and is_well_formed else body


def is_app_record(obj: Body) -> bool:
    """Tell whether an object is an app's inventory, or its Lease."""
    if not str(dig(obj, "metadata", "name")).startswith(RECORD_PREFIX):
        return False
    kind = GroupKind.of(obj)
    return kind == gvk.LEASE or (
        kind == gvk.CONFIG_MAP and bool(dig(obj, "metadata", "labels", ID))
    )
