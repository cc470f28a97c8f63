"""Deals with the fields that AWS has gained since the botocore that aioboto3 pins.

Those that states can carry are added to botocore's models by the files in `models/`. botocore drops
any other from a reply without a word, so this names them in the resource that had them.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from kconsole.model.body import Body, FieldPath, dig

_MODELS = Path(__file__).with_name("models")
_EXTRAS_TYPE = "kconsole"
_DROPPED_FIELDS_KEY = "DroppedFields"
"""Our key in a reply, and then in each resource of it."""


def extend_models(session: Any) -> Any:
    """Have a botocore session merge our additions into its models, and return it."""
    loader = session.get_component("data_loader")
    if _EXTRAS_TYPE not in loader.extras_types:
        loader.search_paths.append(str(_MODELS))
        loader.extras_types.append(_EXTRAS_TYPE)
    return session


def notice_dropped_fields(client: Any) -> None:
    """Hook a botocore client, so that each reply records the fields that its model lacks."""
    client.meta.events.register("before-parse", _find_in_reply)
    client.meta.events.register("after-call", _move_into_resources)


def fields_unknown_to_botocore(described: Body) -> list[str]:
    """Name the fields that botocore dropped from one resource of a reply, as dotted paths.

    The first step is in snake case, as kconsole's arguments are.
    """
    return [
        ".".join((snake_case(first), *rest))
        for first, *rest in described.get(_DROPPED_FIELDS_KEY, ())
    ]


def snake_case(name: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _find_in_reply(
    operation_model: Any, response_dict: Body, customized_response_dict: Body, **_: Any
) -> None:
    """Before botocore parses a reply, record the paths of the fields that its model lacks."""
    shape, text = operation_model.output_shape, response_dict["body"]
    if not (shape and text and response_dict["status_code"] < 300):
        return
    if operation_model.service_model.protocol == "rest-json":
        found = _unmodelled_json(json.loads(text), shape, path=())
    else:
        root, wrapper = ElementTree.fromstring(text), shape.serialization.get("resultWrapper")
        results = [each for each in root if _tag(each) == wrapper] if wrapper else [root]
        found = (path for each in results for path in _unmodelled_xml(each, shape, path=()))
    customized_response_dict[_DROPPED_FIELDS_KEY] = list(found)


def _move_into_resources(parsed: Body, **_: Any) -> None:
    """Move the path of each field that botocore dropped to the resource that had the field.

    `depth` counts the steps from the reply to that resource: 0 for the reply itself, 1 for a field
    of it, as in ("cluster", ...), and 2 for a list's item, as in ("Roles", 0, ...).
    """
    for path in parsed.pop(_DROPPED_FIELDS_KEY, ()):
        depth = 0 if len(path) == 1 else 2 if isinstance(path[1], int) else 1
        if isinstance(resource := dig(parsed, *path[:depth]), dict):
            names = [step for step in path[depth:] if isinstance(step, str)]
            resource.setdefault(_DROPPED_FIELDS_KEY, []).append(names)


def _unmodelled_json(value: Any, shape: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yield the path of each non-empty field in a JSON value that botocore's shape lacks."""
    if shape.type_name == "list" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unmodelled_json(item, shape.member, (*path, index))
    elif shape.type_name == "structure" and isinstance(value, dict) and not shape.is_document_type:
        for key, child in value.items():
            if key in shape.members:
                yield from _unmodelled_json(child, shape.members[key], (*path, key))
            elif child not in (None, "", [], {}):
                yield (*path, key)


def _unmodelled_xml(
    element: ElementTree.Element, shape: Any, path: FieldPath
) -> Iterator[FieldPath]:
    """Yield the path of each non-empty field in an XML element that botocore's shape lacks."""
    if shape.type_name == "list":
        for index, item in enumerate(element):
            yield from _unmodelled_xml(item, shape.member, (*path, index))
    elif shape.type_name == "structure":
        names = {each.serialization.get("name", key): key for key, each in shape.members.items()}
        for child in element:
            if key := names.get(_tag(child)):
                yield from _unmodelled_xml(child, shape.members[key], (*path, key))
            elif "".join(child.itertext()).strip():
                yield (*path, _tag(child))


def _tag(element: ElementTree.Element) -> str:
    """Return an element's name without its XML namespace."""
    return element.tag.rpartition("}")[2]
