"""Turns Kubernetes manifests into states."""

from collections.abc import Callable, Iterator
from typing import Any

from kconsole.model.body import FieldPath, dig
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.state import Source, State


def source_at(source: Source, *prefix: str | int) -> Source:
    """Narrow a Source to the part of its document under a path."""
    line_of: Callable[[FieldPath], int] = source.line_of
    return Source(source.file, lambda path: line_of((*prefix, *path)))


def from_documents(documents: list[Any], source: Source) -> list[State]:
    """Return the states of every document in a YAML stream."""
    return [
        state
        for number, document in enumerate(documents)
        for state in from_document(document, source_at(source, number))
    ]


def from_document(document: Any, source: Source) -> Iterator[State]:
    """Yield a state for a manifest, or for each item of a list; none for an empty document."""
    if document is None or document == {}:
        return
    if isinstance(document, list):
        for number, item in enumerate(document):
            yield from from_document(item, source_at(source, number))
    elif not isinstance(document, dict):
        raise InputError(f"{source.at()}expected an object with apiVersion, kind and metadata")
    elif _is_list(document):
        # Items of a typed list, as the API returns it, do not say what they are.
        kind = document["kind"].strip()[:-4]
        implied = {"apiVersion": document.get("apiVersion"), "kind": kind} if kind else {}
        for number, item in enumerate(document.get("items") or ()):
            item = implied | item if isinstance(item, dict) else item
            yield from from_document(item, source_at(source, "items", number))
    else:
        _check_identity(document, source)
        yield State("", document, source=source)


def _is_list(document: dict[str, Any]) -> bool:
    """Tell whether a document is a `List`, or a typed one such as `PodList`."""
    kind = str(document.get("kind")).strip().lower()
    has_items = "items" in document and isinstance(document["items"], list | None)
    return kind.endswith("list") and (has_items or (kind == "list" and "items" not in document))


def _check_identity(document: dict[str, Any], source: Source) -> None:
    """Raise InputError unless a manifest has an apiVersion, a kind and a name."""
    for field in ("apiVersion", "kind"):
        if not (isinstance(document.get(field), str) and document[field].strip()):
            misspelt = next(
                (key for key in document if key != field and did_you_mean(key, [field])), ""
            )
            hint = f" Is '{misspelt}' meant to be '{field}'?" if misspelt else ""
            raise InputError(f"{source.at(misspelt or field)}the object has no {field}.{hint}")
    if document["kind"] == "Kustomization" and "kustomize.config" in document["apiVersion"]:
        raise InputError(
            f"{source.at()}a kustomization. Use: kubectl kustomize DIR | kconsole plan -"
        )
    if (
        not isinstance(dig(document, "metadata", "name"), str | int | float)
        or document["metadata"]["name"] == ""
    ):
        generated = dig(document, "metadata", "generateName")
        why = " generateName would make another object on every run." if generated else ""
        raise InputError(
            f"{source.at('metadata')}the {document['kind']} has no metadata.name.{why}"
        )
