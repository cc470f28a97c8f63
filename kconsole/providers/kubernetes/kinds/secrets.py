"""Finds the fields of an object that hold secrets, and prepares a Secret's values for people.

The annotation `kconsole/secret-fields` marks fields of any object as secret, by a JSON list of
paths. WITHHELD is the placeholder that stands for a secret value in exported or edited text.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kconsole.model.body import Body, FieldPath, ItemKey, Step, dig, has_path, overlap, put, without
from kconsole.model.masking import (
    MIN_SECRET_LENGTH,
    WITHHELD,
    decode_base64,
    encode_base64,
    is_damaged_placeholder,
    paths_containing,
    values_at,
    withhold_secrets,
)
from kconsole.providers.kubernetes.objects.fields import template_path
from kconsole.providers.kubernetes.objects.gvk import CONTROLLER_REVISION, POD, SECRET, GroupKind

_SECRET_FIELDS_ANNOTATION = ("metadata", "annotations", "kconsole/secret-fields")
_PATHS_IN_A_SECRET: tuple[FieldPath, ...] = (
    ("data",),
    ("stringData",),
    ("metadata", "annotations", "openshift.io/token-secret.value"),  # OpenShift's copy of a token.
)
_KIND_AND_NAME_PATHS = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
_TEMPLATE_COPIES: dict[GroupKind, FieldPath] = {
    POD: (),
    CONTROLLER_REVISION: ("data", "spec", "template"),
}
_OPENSHIFTS_COPY = ("metadata", "annotations", "openshift.io/encoded-deployment-config")


class Marks(NamedTuple):
    """What an object marks as secret, for those who do not keep its body."""

    values: frozenset[str]
    in_template: tuple[FieldPath, ...]
    """The marked fields of its pod template, as paths from there."""


def marks_of(obj: Body) -> Marks | None:
    """Reduce an object to what it marks as secret; None if nothing, or if it is a Secret."""
    if dig(obj, *_SECRET_FIELDS_ANNOTATION) is None or GroupKind.of(obj) == SECRET:
        return None
    return Marks(frozenset(marked_values([obj])), tuple(_marked_in_template(obj)))


def find_secret_paths(kind: GroupKind, *objects: Body | None) -> tuple[FieldPath, ...]:
    """Return the secret fields of these objects: a Secret's values, and what they mark as such."""
    own = _PATHS_IN_A_SECRET if kind == SECRET else ()
    return tuple(dict.fromkeys((*own, *(path for obj in objects for path in _marked_paths(obj)))))


def own_values(kind: GroupKind, *objects: Body | None) -> frozenset[str]:
    """Collect the decoded, stripped `data` values of these Secrets; none for any other kind."""
    encoded = values_at([("data",)], *objects) if kind == SECRET else ()
    texts = (text.strip() for value in encoded if (text := decode_base64(value)))
    return frozenset(filter(None, texts))


def marked_values(objects: Iterable[Body]) -> set[str]:
    """Collect the values in the fields that these objects mark as secret."""
    return {value for obj in objects for value in values_at(_marked_paths(obj), obj)}


def paths_of_copies(obj: Body, secrets: Iterable[str]) -> list[FieldPath]:
    """Find the fields that hold any of these secrets, bar those that must stay readable."""
    long_enough = (each for each in secrets if len(each) >= MIN_SECRET_LENGTH)
    paths = paths_containing(obj, long_enough)
    return [
        path for path in paths if path not in (*_KIND_AND_NAME_PATHS, _SECRET_FIELDS_ANNOTATION)
    ]


def with_data_only(obj: Body) -> Body:
    """Move a Secret's `stringData` into its `data`, as the server does."""
    plain = obj.get("stringData")
    if GroupKind.of(obj) != SECRET or not isinstance(plain, dict):
        return obj
    encoded = {key: encode_base64(str(text or "")) for key, text in plain.items()}
    return dict(without(obj, ("stringData",))) | {"data": (obj.get("data") or {}) | encoded}


def annotate_secret_paths(obj: Body, paths: Sequence[FieldPath], live: Body | None = None) -> Body:
    """Add paths to an object's `kconsole/secret-fields` annotation, so that they stay masked.

    The `live` object's paths are kept for the fields that `obj` does not set. The kind and name are
    never listed, and a Secret needs no annotation: its values are always masked.
    """
    own_paths, live_paths = _parse_annotation(obj), _parse_annotation(live)
    if own_paths is None:
        return obj  # A broken annotation masks everything already.
    inherited = [path for path in live_paths or () if not has_path(obj, path)]
    added = (each for path in paths for each in _sparing_kind_and_name(path))
    wanted = {*own_paths, *inherited, *added}
    if wanted == set(own_paths) or GroupKind.of(obj) == SECRET:
        return obj
    # Reuse the live annotation's text, so that the same paths show no difference in a plan.
    if live_paths and wanted == set(live_paths):
        return dict(put(obj, _SECRET_FIELDS_ANNOTATION, dig(live, *_SECRET_FIELDS_ANNOTATION)))
    as_json = [
        [dict(step.keys) if isinstance(step, ItemKey) else step for step in path] for path in wanted
    ]
    return dict(put(obj, _SECRET_FIELDS_ANNOTATION, json.dumps(sorted(as_json, key=str))))


def with_secrets_withheld(obj: Body, more_paths: Sequence[FieldPath] = ()) -> Body:
    """Put the placeholder WITHHELD in place of each secret value, and of those at `more_paths`."""
    withheld = withhold_secrets(obj, (*find_secret_paths(GroupKind.of(obj), obj), *more_paths))
    # The annotation that lists the secret fields must stay readable, so put it back.
    marks = dig(obj, *_SECRET_FIELDS_ANNOTATION)
    return dict(put(withheld, _SECRET_FIELDS_ANNOTATION, marks)) if marks else withheld


def copied_template_path(obj: Body) -> FieldPath | None:
    """Return where an object may hold a copy of its owner's pod template; None if nowhere."""
    # A Pod is itself the copy, and a ControllerRevision has it under `data`.
    return _TEMPLATE_COPIES.get(GroupKind.of(obj), template_path(obj))


def inherited_paths(owner: Body, obj: Body) -> Iterator[FieldPath]:
    """Yield the fields of an object that are copies of secret ones in its owner's pod template."""
    if (copy_at := copied_template_path(obj)) is None:
        return
    parts = list(_marked_in_template(owner))
    yield from (path for part in parts if has_path(obj, path := (*copy_at, *part)))
    # OpenShift copies the whole DeploymentConfig into an annotation.
    if parts and has_path(obj, _OPENSHIFTS_COPY):
        yield _OPENSHIFTS_COPY


def _marked_in_template(owner: Body) -> Iterator[FieldPath]:
    """Yield the secret fields of a workload's pod template, as paths from that template."""
    if (template_at := template_path(owner)) is None:
        return
    for secret_path in (each for each in _marked_paths(owner) if overlap(each, template_at)):
        path_in_template = secret_path[len(template_at) :]
        # If the whole template is marked, its labels stay readable: Services select by them.
        yield from (
            [path_in_template] if path_in_template else [("spec",), ("metadata", "annotations")]
        )


def with_string_data(obj: Body) -> Body:
    """Move each of a Secret's values that is text to `stringData`, decoded, for people to edit."""
    if GroupKind.of(obj) != SECRET or not obj.get("data"):
        return obj
    texts = {k: v if v == WITHHELD else _editable_text(v) for k, v in obj["data"].items()}
    parts = {
        "data": {key: obj["data"][key] for key, text in texts.items() if text is None},
        "stringData": {key: text for key, text in texts.items() if text is not None},
    }
    return dict(without(obj, ("data",))) | {key: part for key, part in parts.items() if part}


def _editable_text(encoded: Any) -> str | None:
    """Decode a Secret's value; None if it is binary, or looks like the mask for a hidden value."""
    text = decode_base64(encoded)
    if text is None or "\0" in text or text == WITHHELD or is_damaged_placeholder(text):
        return None
    return text


def _marked_paths(obj: Body | None) -> list[FieldPath]:
    """Return the paths that an object's `kconsole/secret-fields` annotation marks as secret.

    If the annotation is broken, any field may be a secret, so nearly all are returned.
    """
    listed = _parse_annotation(obj)
    if listed is not None or obj is None:
        return listed or []
    annotations = (("metadata", "annotations", name) for name in obj["metadata"]["annotations"])
    return [
        *((key,) for key in obj if key not in ("apiVersion", "kind", "metadata")),
        ("metadata", "labels"),
        *(path for path in annotations if path != _SECRET_FIELDS_ANNOTATION),
    ]


def _parse_annotation(obj: Body | None) -> list[FieldPath] | None:
    """Parse an object's `kconsole/secret-fields`; None if it is broken, empty if it is missing."""
    if (annotation := dig(obj, *_SECRET_FIELDS_ANNOTATION)) is None:
        return []
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        listed = json.loads(annotation)
        if isinstance(listed, list) and all(isinstance(each, list) and each for each in listed):
            paths = [tuple(map(_parse_step, steps)) for steps in listed]
            return [each for path in paths for each in _sparing_kind_and_name(path)]
    return None


def _sparing_kind_and_name(path: FieldPath) -> list[FieldPath]:
    """Narrow a path so that it spares the kind, name and namespace, which nothing can hide."""
    if path == ("metadata",):
        return [("metadata", "labels"), ("metadata", "annotations")]
    return [] if path in _KIND_AND_NAME_PATHS else [path]


def _parse_step(as_json: Any) -> Step:
    """Read one step of a JSON field path: a key, a list index, or a list item's keys as a dict."""
    step = ItemKey(tuple(as_json.items())) if isinstance(as_json, dict) else as_json
    hash(step)  # Raises TypeError for a nested list or map: anyone can write the annotation.
    # What is not a key is an index, which may not be negative; `int` raises for a null.
    return step if isinstance(step, str | ItemKey) else abs(int(step))
