"""Finds the fields of an object that hold secrets, and prepares a Secret's values for people."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kconsole.model.body import Body, FieldPath, ItemKey, Step, dig, put, without
from kconsole.model.masking import WITHHELD, decode_base64, withhold_secrets
from kconsole.providers.kubernetes.objects.gvk import SECRET, GroupKind

_SECRET_FIELDS_ANNOTATION = ("metadata", "annotations", "kconsole/secret-fields")
_PATHS_IN_A_SECRET: tuple[FieldPath, ...] = (
    ("data",),
    ("stringData",),
    ("metadata", "annotations", "openshift.io/token-secret.value"),  # OpenShift's copy of a token.
)


def find_secret_paths(kind: GroupKind, *objects: Body | None) -> tuple[FieldPath, ...]:
    """Return the secret fields of these objects: a Secret's values, and what they mark as such."""
    paths = list(_PATHS_IN_A_SECRET) if kind == SECRET else []
    for annotation in filter(None, (dig(obj, *_SECRET_FIELDS_ANNOTATION) for obj in objects)):
        with suppress(ValueError, TypeError, OverflowError):
            paths += [tuple(map(_parse_step, steps)) for steps in json.loads(annotation) if steps]
    return tuple(dict.fromkeys(paths))


def annotate_secret_paths(obj: Body, paths: Sequence[FieldPath]) -> Body:
    """Record on an object where secrets were copied into it, so that they stay masked later."""
    if not paths or GroupKind.of(obj) == SECRET:
        return obj
    as_json = [
        [dict(step.keys) if isinstance(step, ItemKey) else step for step in path]
        for path in dict.fromkeys(paths)
    ]
    return dict(put(obj, _SECRET_FIELDS_ANNOTATION, json.dumps(as_json)))


def with_secrets_withheld(obj: Body) -> Body:
    """Put the placeholder of snapshots in place of each secret value."""
    return withhold_secrets(obj, find_secret_paths(GroupKind.of(obj), obj))


def with_string_data(obj: Body) -> Body:
    """Move each of a Secret's values that is text to `stringData`, decoded, for people to edit."""
    if GroupKind.of(obj) != SECRET or not obj.get("data"):
        return obj
    texts = {k: v if v == WITHHELD else decode_base64(v) for k, v in obj["data"].items()}
    parts = {
        "data": {key: obj["data"][key] for key, text in texts.items() if text is None},
        "stringData": {key: text for key, text in texts.items() if text is not None},
    }
    return dict(without(obj, ("data",))) | {key: part for key, part in parts.items() if part}


def _parse_step(as_json: Any) -> Step:
    """Read one step of the annotation's paths; raise an exception if it is ill-formed."""
    step = ItemKey(tuple(as_json.items())) if isinstance(as_json, dict) else as_json
    hash(step)  # Anyone can write the annotation.
    return step if isinstance(step, str | ItemKey) else abs(int(step))
