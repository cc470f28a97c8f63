"""Asks the server which of the console's actions on a kind it would refuse."""

import asyncio

from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.kinds.rbac import Right
from kconsole.providers.kubernetes.objects.gvk import APIResource

_RIGHTS_OF_ACTIONS = {
    "logs": Right("get", group="", resource="pods/log"),
    "shell": Right("get", group="", resource="pods/exec"),
    "forward": Right("get", group="", resource="pods/portforward"),
    "attach": Right("get", group="", resource="pods/attach"),
    "node_shell": Right("create", group="", resource="pods"),
    "debug": Right("patch", group="", resource="pods/ephemeralcontainers"),
    "run_now": Right("create", "batch", "jobs"),
}


async def denied_verbs(
    reviews: SelfReviews, api: APIResource, namespace: str, actions: frozenset[str]
) -> frozenset[str]:
    """Return the verbs and actions that the user may use on no object of a kind in a namespace.

    Beside create, patch and delete, those of the console's `actions` are checked that need a right
    of their own, as "logs" needs pods/log.
    """
    rights = {verb: Right(verb, api.group, api.plural) for verb in ("create", "patch", "delete")}
    rights |= {action: right for action, right in _RIGHTS_OF_ACTIONS.items() if action in actions}
    answers = await asyncio.gather(*(reviews.is_denied(r, namespace) for r in rights.values()))
    denied = {verb for verb, is_denied in zip(rights, answers, strict=True) if is_denied}
    # A review that names no object is denied to someone who may change only certain ones.
    granted = await reviews.rights(namespace) if denied else None
    granted_on_some_names = [right._replace(name="") for right in granted or () if right.name]
    return frozenset(
        v for v in denied if not any(each.covers(rights[v]) for each in granted_on_some_names)
    )
