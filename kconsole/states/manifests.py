"""Turns Kubernetes manifests into states."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from kconsole.model.body import FieldPath, dig, put
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.state import Source, State
from kconsole.states.withheld import without_guard

Warn = Callable[[str], None]
"""Takes a message about something that a file holds, and that is not read."""
_MAX_GENERATED_PREFIX = 58
_HOOK_ANNOTATIONS = ("helm.sh/hook", "argocd.argoproj.io/hook")
_NO_MANIFEST = (
    "this is no manifest: it has no apiVersion and no metadata. Pass a chart's values with "
    "--values, and a template's with --params. Keep other YAML and JSON files out of the folder, "
    "or name the manifests one by one."
)


def source_at(source: Source, *prefix: str | int) -> Source:
    """Narrow a Source to the part of its document under a path."""
    line_of: Callable[[FieldPath], int] = source.line_of
    return Source(source.file, lambda path: line_of((*prefix, *path)))


def from_documents(documents: list[Any], source: Source, warn: Warn) -> list[State]:
    """Return the states of every document in a YAML stream."""
    return [
        state
        for number, document in enumerate(documents)
        for state in from_document(document, source_at(source, number), warn)
    ]


def from_document(document: Any, source: Source, warn: Warn) -> Iterator[State]:
    """Yield a state for a manifest, or for each item of a list; none for an empty document."""
    if document is None or document == {}:
        return
    if isinstance(document, list):
        for number, item in enumerate(document):
            yield from from_document(item, source_at(source, number), warn)
    elif not isinstance(document, dict):
        raise InputError(f"{source.at()}expected an object with apiVersion, kind and metadata")
    elif _is_list(document):
        yield from _from_list(document, source, warn)
    else:
        document = _with_generated_name(document)
        _check_identity(document, source)
        # The server would refuse such a key, but a delete sends it no body.
        for key in document["metadata"]:
            if key != "namespace" and key.lower() == "namespace":
                warn(f"{source.at('metadata', key)}'{key}' is not read: write 'namespace'")
        # Take off the invalid annotation by which an export stops other tools from applying its
        # placeholders for secrets. The state's type is filled in later, by its provider.
        yield State(type="", body=without_guard(document), source=source)


def _with_generated_name(document: dict[str, Any]) -> dict[str, Any]:
    """Give a hook that has only a `generateName` a name: always the same, so that plans compare."""
    prefix = dig(document, "metadata", "generateName")
    is_hook = any(dig(document, "metadata", "annotations", key) for key in _HOOK_ANNOTATIONS)
    if not (is_hook and isinstance(prefix, str)) or dig(document, "metadata", "name"):
        return document
    suffix = hashlib.sha256(prefix.encode()).hexdigest()[:5]  # As long as the server's own.
    return dict(put(document, ("metadata", "name"), prefix[:_MAX_GENERATED_PREFIX] + suffix))


def _is_list(document: dict[str, Any]) -> bool:
    """Tell whether a document is a `List`, or a typed one such as `PodList`."""
    kind = str(document.get("kind")).strip().lower()
    keys = _item_keys(document)  # Its key `items`, in any letter case.
    if not kind.endswith("list") or not all(isinstance(document[k], list | None) for k in keys):
        return False
    # A custom kind may end in List too, and have a field called Items. But it then has a name.
    return kind == "list" or "items" in keys or bool(keys and not dig(document, "metadata", "name"))


def _item_keys(document: dict[str, Any]) -> list[str]:
    return [key for key in document if key.lower() == "items"]


def _from_list(document: dict[str, Any], source: Source, warn: Warn) -> Iterator[State]:
    """Yield the states of a List's `items`, in any letter case; warn of objects elsewhere in it."""
    # Items of a typed list, as the API returns it, do not say what they are.
    kind = document["kind"].strip()[: -len("List")]
    implied = {"apiVersion": document.get("apiVersion"), "kind": kind} if kind else {}
    for key, value in document.items():
        if key.lower() == "items":
            for number, item in enumerate(value or ()):
                item = implied | item if isinstance(item, dict) else item
                yield from from_document(item, source_at(source, key, number), warn)
        elif key.lower() != "metadata" and value and isinstance(value, list | dict):
            warn(f"{source.at(key)}'{key}' is not read: a List's objects go under 'items'")


def _check_identity(document: dict[str, Any], source: Source) -> None:
    """Raise InputError unless a manifest has an apiVersion, a kind and a name."""
    if {key.lower() for key in document}.isdisjoint(("apiversion", "metadata", "items")):
        raise InputError(source.at() + _NO_MANIFEST)
    for field in ("apiVersion", "kind"):
        if not (isinstance(document.get(field), str) and document[field].strip()):
            misspelt = next(
                (key for key in document if key != field and did_you_mean(key, [field])), ""
            )
            hint = f" Is '{misspelt}' meant to be '{field}'?" if misspelt else ""
            raise InputError(f"{source.at(misspelt or field)}the object has no {field}.{hint}")
    if document["kind"] == "Kustomization" and "kustomize.config" in document["apiVersion"]:
        raise InputError(
            f"{source.at()}a kustomization is read only from a file named kustomization.yaml"
        )
    name = dig(document, "metadata", "name")
    if not isinstance(name, str | int | float) or name == "":
        generated = dig(document, "metadata", "generateName")
        hint = " generateName would make another object on every run." if generated else ""
        if _item_keys(document):
            hint = " If it is a list of objects, its kind is List, and its items are a list."
        raise InputError(
            f"{source.at('metadata')}the {document['kind']} has no metadata.name.{hint}"
        )
