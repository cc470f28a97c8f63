"""Kubernetes manifests as states."""

from collections.abc import Callable, Iterator
from typing import Any

from kconsole.model.body import FieldPath, dig
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.state import Source, State


def within(source: Source, *prefix: str | int) -> Source:
    """The source of a part of a document."""
    line_of: Callable[[FieldPath], int] = source.line_of
    return Source(source.file, lambda path: line_of((*prefix, *path)))


def from_documents(documents: list[Any], source: Source) -> list[State]:
    return [
        state
        for number, document in enumerate(documents)
        for state in from_document(document, within(source, number))
    ]


def from_document(document: Any, source: Source) -> Iterator[State]:
    if document is None or document == {}:
        return
    if isinstance(document, list):
        for number, item in enumerate(document):
            yield from from_document(item, within(source, number))
    elif not isinstance(document, dict):
        raise InputError(f"{source.at()}expected an object with apiVersion, kind and metadata")
    elif _is_list(document):
        # Items of a typed list, as the API returns it, do not say what they are.
        kind = document["kind"].strip()[:-4]
        implied = {"apiVersion": document.get("apiVersion"), "kind": kind} if kind else {}
        for number, item in enumerate(document.get("items") or ()):
            item = implied | item if isinstance(item, dict) else item
            yield from from_document(item, within(source, "items", number))
    else:
        _check(document, source)
        yield State("", document, source=source)


def _is_list(document: dict[str, Any]) -> bool:
    kind = str(document.get("kind")).strip().lower()
    has_items = "items" in document and isinstance(document["items"], list | None)
    return kind.endswith("list") and (has_items or (kind == "list" and "items" not in document))


def _check(document: dict[str, Any], source: Source) -> None:
    for field in ("apiVersion", "kind"):
        if not (isinstance(document.get(field), str) and document[field].strip()):
            near = next(
                (key for key in document if key != field and did_you_mean(key, [field])), ""
            )
            hint = f" Is '{near}' meant to be '{field}'?" if near else ""
            raise InputError(f"{source.at(near or field)}the object has no {field}.{hint}")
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
