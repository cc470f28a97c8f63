"""Reads the objects out of Helm's record of a release, and writes changed ones back."""

from collections.abc import Iterator, Sequence

from kconsole.model.body import Body, dig
from kconsole.model.chart import ReleasedObject
from kconsole.yamlio import rendered
from kconsole.yamlio.writer import dump_yaml


def objects_in(record: Body) -> list[ReleasedObject]:
    """List a release's objects, then its hooks. Raise InputError for broken YAML."""
    return [
        ReleasedObject(body, source)
        for source, text in _pieces(record)
        for body in _bodies(source, text)
    ]


def with_objects(record: Body, objects: Sequence[ReleasedObject]) -> Body:
    """Return Helm's release record with its objects and hooks replaced by `objects`, in order.

    The YAML of a template whose objects are unchanged stays as it is.
    """
    replacements = (each.body for each in objects)

    def rewritten(source: str, text: str) -> tuple[str, Body]:
        """Swap the objects of one template's YAML for as many of the remaining replacements.

        Return the new YAML, and its first object, from which a hook takes its name.
        """
        old = list(_bodies(source, text))
        bodies = [next(replacements) for _ in old]
        new_text = text if bodies == old else "---\n".join(map(dump_yaml, bodies))
        return new_text, bodies[0] if bodies else {}

    texts = [
        rendered.joined(source, rewritten(source, text)[0])
        for source, text in rendered.pieces(record.get("manifest") or "")
    ]
    hooks = []
    for hook in record.get("hooks") or ():
        text, body = rewritten(hook["path"], hook["manifest"])
        hooks.append(hook | {"manifest": text, "name": dig(body, "metadata", "name", default="")})
    return record | {"manifest": "".join(texts), **({"hooks": hooks} if hooks else {})}


def _pieces(record: Body) -> Iterator[tuple[str, str]]:
    """Yield the template path and YAML of each part of a release's manifest, then of its hooks."""
    yield from rendered.pieces(record.get("manifest") or "")
    yield from ((hook["path"], hook["manifest"]) for hook in record.get("hooks") or ())


def _bodies(source: str, text: str) -> Iterator[Body]:
    """Parse the YAML of one template into objects, unpacking any `List`."""
    for document in filter(None, rendered.documents(text, source)):
        is_list = dig(document, "kind") == "List" and isinstance(document.get("items"), list)
        yield from document["items"] if is_list else [document]
