"""Reads a hook from Helm's or Argo CD's annotations, and orders the hooks of one event."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kconsole.model.body import Body, dig, without
from kconsole.providers.kubernetes.marks import argo_cd
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

HOOK = "helm.sh/hook"
_RUN_TO_AN_END = (gvk.JOB, gvk.POD)
_HELM_TEST_DELETE_OR_ROLLBACK = re.compile(r"test(-success|-failure)?|(pre|post)-(delete|rollback)")
_ARGO_SYNC_EVENTS = {argo_cd.PRE_SYNC, argo_cd.SYNC, argo_cd.POST_SYNC}
_DELETE_EVENTS = {"pre-delete", "post-delete", argo_cd.PRE_DELETE, argo_cd.POST_DELETE}
_HELM_POLICIES = {"hook-succeeded": True, "hook-failed": False}
_ARGO_POLICIES = {argo_cd.HOOK_SUCCEEDED: True, argo_cd.HOOK_FAILED: False}


class Hook(NamedTuple):
    """What one tool's annotations make of an object."""

    events: tuple[str, ...]
    """In that tool's words, such as pre-install or PreSync; empty for no hook."""
    is_argo: bool
    weight: int
    """Helm's weight, or Argo CD's sync wave."""
    deleted_after: frozenset[bool]
    """Whether its policy deletes it after its success, its failure, or both."""
    runs_to_an_end: bool
    name: str

    @property
    def is_never_applied(self) -> bool:
        """Tell whether an apply skips the object, since no install, upgrade or sync runs the hook.

        Of Helm's test, delete and rollback hooks, only Jobs and Pods are skipped: they would run.
        """
        if self.is_argo:
            return _ARGO_SYNC_EVENTS.isdisjoint(self.events)
        is_for_later = all(map(_HELM_TEST_DELETE_OR_ROLLBACK.fullmatch, self.events))
        return self.runs_to_an_end and bool(self.events) and is_for_later

    @property
    def runs_on_delete(self) -> bool:
        """Tell whether it is a pre-delete or a post-delete hook."""
        return not _DELETE_EVENTS.isdisjoint(self.events)


def read_hook(body: Body, *, from_chart: bool) -> Hook:
    """Parse an object's hook annotations: events, weight, and the outcomes that delete it.

    Where it has both Helm's and Argo CD's, a chart's object goes by Helm's, and a file's by Argo's.
    """
    helm, argo = _words(body, HOOK), argo_cd.words(body, argo_cd.HOOK)
    is_argo = bool(argo) and not (helm and from_chart)
    if is_argo:
        events, weight, outcome_by_policy = argo, argo_cd.wave(body), _ARGO_POLICIES
        policy_names = argo_cd.words(body, argo_cd.DELETE_POLICY)
    else:
        events, weight, outcome_by_policy = helm, _weight(body), _HELM_POLICIES
        policy_names = _words(body, "helm.sh/hook-delete-policy")
    deleted_after = frozenset(
        outcome_by_policy[each] for each in policy_names if each in outcome_by_policy
    )
    name = str(dig(body, "metadata", "name", default=""))
    return Hook(tuple(events), is_argo, weight, deleted_after, runs_to_an_end(body), name)


def hook_events(body: Body) -> list[str]:
    """Return the events in an object's Helm and Argo CD hook annotations; empty for no hook."""
    return [*_words(body, HOOK), *argo_cd.words(body, argo_cd.HOOK)]


def is_helm_hook(body: Body) -> bool:
    return bool(_words(body, HOOK))


def runs_to_an_end(body: Body) -> bool:
    """Tell whether an object is a Job or a Pod, which as a hook is run and awaited."""
    return GroupKind.of(body) in _RUN_TO_AN_END


def has_delete_hook(body: Body) -> bool:
    return not _DELETE_EVENTS.isdisjoint(hook_events(body))


def in_turns(hooks: Sequence[Hook]) -> list[int]:
    """Number each hook's turn in its phase from 0, by weight; those with one number run together.

    Within a weight, Helm's Jobs and Pods go one by one, by name, after the other kinds.
    """
    keys = [
        (hook.weight, hook.name if hook.runs_to_an_end and not hook.is_argo else "")
        for hook in hooks
    ]
    turns = {key: number for number, key in enumerate(sorted(set(keys)))}
    return [turns[key] for key in keys]


def fingerprint(bodies: Iterable[Body]) -> str:
    """Hash manifests for the inventory, which anyone may read: so without a Secret's values."""

    def public(body: Body) -> Body:
        """Drop a Secret's values; any other object stays whole."""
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
    """Split one of Helm's annotations at its commas, in lower case."""
    text = str(dig(body, "metadata", "annotations", annotation, default=""))
    return [word for each in text.lower().split(",") if (word := each.strip())]
