"""Reads Argo CD's annotations for hooks and sync waves."""

import re
from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.errors import did_you_mean

HOOK = "argocd.argoproj.io/hook"
DELETE_POLICY = "argocd.argoproj.io/hook-delete-policy"
WAVE = "argocd.argoproj.io/sync-wave"

TRACKING_ID = ("metadata", "annotations", "argocd.argoproj.io/tracking-id")
"""Where an object names the Application that it belongs to."""

PRE_SYNC, SYNC, POST_SYNC = "PreSync", "Sync", "PostSync"
PRE_DELETE, POST_DELETE = "PreDelete", "PostDelete"
SYNC_FAIL, SKIP = "SyncFail", "Skip"
HOOK_SUCCEEDED, HOOK_FAILED = "HookSucceeded", "HookFailed"

_CHOICES = {
    HOOK: (PRE_SYNC, SYNC, POST_SYNC, PRE_DELETE, POST_DELETE, SYNC_FAIL, SKIP),
    DELETE_POLICY: (HOOK_SUCCEEDED, HOOK_FAILED, "BeforeHookCreation"),
}
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")


def words(body: Body, annotation: str) -> list[str]:
    """Split an annotation at its commas. Argo CD, unlike Helm, heeds the case of each word."""
    return [word for each in _annotation(body, annotation).split(",") if (word := each.strip())]


def wave(body: Body) -> int:
    """Return an object's sync wave; 0 if it has none that can be read."""
    text = _annotation(body, WAVE)
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else 0


def mistakes(body: Body) -> Iterator[tuple[str, str]]:
    """Yield each annotation that cannot be read, with what is wrong."""
    if (text := _annotation(body, WAVE)) and not _WHOLE_NUMBER.fullmatch(text):
        yield WAVE, f"'{text}' is not a whole number"
    # The hook's phases and its delete policy are checked only on an object that is a hook.
    for annotation, choices in _CHOICES.items() if words(body, HOOK) else ():
        for word in (each for each in words(body, annotation) if each not in choices):
            near = did_you_mean(word, choices)
            yield annotation, f"'{word}' is not one of {', '.join(choices)}.{near}"


def _annotation(body: Body, annotation: str) -> str:
    return str(dig(body, "metadata", "annotations", annotation, default="")).strip()
