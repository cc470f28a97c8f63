"""Serves EKS's REST protocol by botocore's own model, and holds requests and answers to it."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from kconsole.model.body import Body, dig, put
from kconsole.providers.aws.newer_fields import extend_models, snake_case

_PAGE_SIZE = 2
"""Small, so that a client which forgets to page is found out."""
_TYPES: dict[str, type | tuple[type, ...]] = {
    "structure": dict,
    "map": dict,
    "list": list,
    "string": str,
    "integer": int,
    "boolean": bool,
    "timestamp": (int, float),
}


class ServiceError(Exception):
    """An error response, with AWS's error code and HTTP status."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def not_found(what: str) -> ServiceError:
    return ServiceError(404, "ResourceNotFoundException", f"No {what} found")


def invalid_parameter(message: str) -> ServiceError:
    return ServiceError(400, "InvalidParameterException", message)


def in_use(message: str) -> ServiceError:
    return ServiceError(409, "ResourceInUseException", message)


def page(params: Body, key: str, items: list[Any]) -> Body:
    """Return the page of items that a call's nextToken asks for."""
    end = int(params.get("nextToken", 0)) + _PAGE_SIZE
    return {key: items[end - _PAGE_SIZE : end], "nextToken": str(end) if end < len(items) else None}


def shape_violations(value: Any, shape: Any, path: str = "") -> Iterator[str]:
    """Say where a value departs from a botocore shape. A null stands for a field left out."""
    has_its_type: bool = isinstance(value, _TYPES[shape.type_name])
    if not has_its_type:
        yield f"{path} is not of the type {shape.type_name}"
    elif shape.type_name == "structure" and not shape.is_document_type:
        yield from (
            f"{path}.{key} is missing" for key in shape.required_members if key not in value
        )
        for key, child in value.items():
            if key not in shape.members:
                yield f"{path}.{key} is unknown"
            elif child is not None:
                yield from shape_violations(child, shape.members[key], f"{path}.{key}")
    elif shape.type_name in ("list", "map"):
        is_list = shape.type_name == "list"
        for child in value if is_list else value.values():
            yield from shape_violations(
                child, shape.member if is_list else shape.value, f"{path}[]"
            )
    elif (allowed := getattr(shape, "enum", None)) and value not in allowed:
        yield f"{path} cannot be {value}"


class Router:
    """Matches a request to one of EKS's operations."""

    def __init__(self) -> None:
        """Build a pattern for the path of each operation in botocore's model of EKS."""
        import botocore.session

        model = extend_models(botocore.session.get_session()).get_service_model("eks")
        self._routes = [
            (re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", each.http["requestUri"])), each)
            for each in map(model.operation_model, model.operation_names)
        ]

    async def serve(self, request: web.Request, region: object) -> web.Response:
        """Find a request's EKS operation, and call the method of `region` that is named after it.

        That method takes the call's parameters and returns its answer. Both must fit the model.
        """
        for pattern, model in self._routes:
            path_match = pattern.fullmatch(request.rel_url.raw_path)
            if not path_match or model.http["method"] != request.method:
                continue
            if operation := getattr(region, snake_case(model.name), None):
                params = await _parameters(request, path_match.groupdict(), model.input_shape)
                if problem := next(shape_violations(params, model.input_shape), ""):
                    raise invalid_parameter(problem)
                answer = operation(params)
                if problem := next(shape_violations(answer, model.output_shape), ""):
                    # A bug in the emulator, under a status that no client retries or expects.
                    raise ServiceError(418, "SandboxFault", f"{model.name}'s answer{problem}")
                return web.json_response(_with_unmodelled_field_if_tagged(answer))
        raise ServiceError(404, "UnknownOperationException", "The sandbox does not have this call.")


def _with_unmodelled_field_if_tagged(answer: Body) -> Body:
    """Add a field that botocore does not know to an answer, as a later AWS might.

    The resource's tag `sandbox` asks for it, with the value `newer:FIELD`.
    """
    for key, described in answer.items():
        fault, _, path = dig(described, "tags", "sandbox", default="").partition(":")
        if fault == "newer":
            return dict(put(answer, (key, *path.split(".")), "set"))
    return answer


async def _parameters(request: web.Request, path_parameters: dict[str, str], shape: Any) -> Body:
    """Gather a call's parameters from its body, path and query, as botocore's shape says."""
    params: Body = await request.json() if request.can_read_body else {}
    for name, member in shape.members.items():
        where, key = member.serialization.get("location"), member.serialization.get("name")
        if where == "uri":
            params[name] = unquote(path_parameters[key])
        elif where == "querystring" and key in request.query:
            if member.type_name == "list":
                params[name] = request.query.getall(key)
            else:
                text = request.query[key]
                params[name] = text if member.type_name == "string" else json.loads(text)
    return params
