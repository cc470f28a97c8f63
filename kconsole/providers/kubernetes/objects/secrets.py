"""Where objects hold secrets. It needs no client, so that offline commands can ask too."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kconsole.model.body import Body, FieldPath, ItemKey, Step, dig, put

SECRET = ("", "Secret")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""kubectl's copy of an object, with whatever secrets that holds."""
_SECRET_MARK = ("metadata", "annotations", "kconsole/secret-fields")


def find_secret_paths(key: tuple[str, str], *objects: Body | None) -> tuple[FieldPath, ...]:
    """Where objects of a kind hold secrets: by their kind, and by their own mark."""
    # OpenShift copies tokens into an annotation.
    copy = ("metadata", "annotations", "openshift.io/token-secret.value")
    paths: list[FieldPath] = [("data",), ("stringData",), copy] if key == SECRET else []
    for mark in filter(None, (dig(obj, *_SECRET_MARK) for obj in objects)):
        with suppress(ValueError, TypeError):
            paths += [tuple(map(_step, steps)) for steps in json.loads(mark) if steps]
    return tuple(dict.fromkeys(paths))


def marking_secrets(obj: Body, paths: Sequence[FieldPath]) -> Body:
    """An object that says where secrets were copied into it, so that they stay masked later."""
    if not paths or (obj["apiVersion"], obj["kind"]) == ("v1", "Secret"):
        return obj
    spelt = [
        [dict(s.keys) if isinstance(s, ItemKey) else s for s in path]
        for path in dict.fromkeys(paths)
    ]
    return dict(put(obj, _SECRET_MARK, json.dumps(spelt)))


def _step(spelt: Any) -> Step:
    step = ItemKey(tuple(spelt.items())) if isinstance(spelt, dict) else spelt
    hash(step)  # Anyone can write the annotation.
    return step if isinstance(step, str | ItemKey) else abs(int(step))
