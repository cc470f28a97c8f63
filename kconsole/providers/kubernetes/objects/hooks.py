"""Reads Helm's hook annotations, and orders the hooks of one event."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence

from kconsole.model.body import Body, dig, without
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

HOOK = "helm.sh/hook"
_RUN_TO_AN_END = (gvk.JOB, gvk.POD)
_NEVER_ON_APPLY = re.compile(r"test(-success|-failure)?|(pre|post)-(delete|rollback)")


def hook_events(body: Body) -> list[str]:
    """Return the events at which an object is a hook, such as pre-install; empty for no hook."""
    return _words(body, HOOK)


def runs_to_an_end(body: Body) -> bool:
    return GroupKind.of(body) in _RUN_TO_AN_END


def is_never_applied(body: Body) -> bool:
    """Tell whether an object would start work that is meant for a test, a delete or a rollback."""
    events = hook_events(body)
    return runs_to_an_end(body) and bool(events) and all(map(_NEVER_ON_APPLY.fullmatch, events))


def has_delete_hook(body: Body) -> bool:
    return not {"pre-delete", "post-delete"}.isdisjoint(hook_events(body))


def is_deleted_when(body: Body, *, succeeded: bool) -> bool:
    """Tell whether a hook's delete policy removes it after this outcome."""
    policy = "hook-succeeded" if succeeded else "hook-failed"
    return policy in _words(body, "helm.sh/hook-delete-policy")


def in_turns(hooks: Sequence[Body]) -> list[int]:
    """Number each hook's turn from 0: by weight, and in one weight Jobs and Pods singly, by name.

    Other kinds share the first turn of their weight, since they are only written.
    """
    keys = [
        (_weight(hook), hook["metadata"]["name"] if runs_to_an_end(hook) else "") for hook in hooks
    ]
    turns = {key: number for number, key in enumerate(sorted(set(keys)))}
    return [turns[key] for key in keys]


def fingerprint(bodies: Iterable[Body]) -> str:
    """Hash manifests for the inventory, which anyone may read: so without a Secret's values."""

    def public(body: Body) -> Body:
        if GroupKind.of(body) != gvk.SECRET:
            return body
        return dict(without(without(body, ("data",)), ("stringData",)))

    texts = sorted(json.dumps(public(body), sort_keys=True) for body in bodies)
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:32]


def _weight(hook: Body) -> int:
    """Read a hook's weight. For Helm, one that is not a whole number is 0."""
    text = str(dig(hook, "metadata", "annotations", "helm.sh/hook-weight"))
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else 0


def _words(body: Body, annotation: str) -> list[str]:
    text = str(dig(body, "metadata", "annotations", annotation, default=""))
    return [word for each in text.lower().split(",") if (word := each.strip())]
