"""Reads what the API server answers: an object, a list, or an error."""

from dataclasses import field
from functools import cached_property

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.value_class import value_class

MAX_RETRY_SECONDS = 30

_decode_object = msgspec.json.Decoder(Body).decode


class ApiError(TargetError):
    """An answer with an error code, and the fields of its Status."""

    def __init__(self, code: int, status: Body, retry_after: float | None = None) -> None:
        super().__init__(status.get("message") or f"HTTP {code}")
        self.code = code
        self.reason: str = status.get("reason", "")
        self.details: Body = status.get("details") or {}
        self.causes: list[Body] = self.details.get("causes") or []
        self.retry_after = retry_after
        """The seconds that the server asks us to wait; None if it does not say."""


class ApiForbiddenError(ApiError, ForbiddenError):
    """A 403, from RBAC or from admission."""


class UnreachableError(TargetError):
    """A request that got no answer."""

    def __init__(self, message: str, *, sent: bool, retry: bool = True) -> None:
        super().__init__(message)
        self.sent = sent
        """Whether the server may have acted on the request."""
        self.retry = retry
        """Whether another try may help, which it does not after a TLS error or a bad URL."""


class UnexpectedAnswerError(TargetError):
    """An answer that claims success and is not what was asked for, as a proxy may give."""

    def __init__(self, expected: str) -> None:
        super().__init__(f"The answer is not {expected}. Is this a Kubernetes API server?")


def api_error(code: int, raw: bytes, retry_after: str = "") -> ApiError:
    """Build the exception for an error response, whose body need not be a Status."""
    try:
        status = _decode_object(raw)
    except msgspec.DecodeError:
        status = {"message": f"HTTP {code}: {raw[:200].decode(errors='replace').strip()}"}
    if code == 401:
        status["message"] = (
            "Unauthorized: the server does not accept the credentials. Log in again."
        )
    kind = ApiForbiddenError if code == 403 else ApiError
    seconds = min(float(retry_after), MAX_RETRY_SECONDS) if retry_after.isdecimal() else None
    return kind(code, status, seconds)


def is_throttled(error: BaseException | None) -> bool:
    """Tell whether the server asks us to come back later: a 429, or a 5xx with Retry-After."""
    if not isinstance(error, ApiError):
        return False
    return error.code == 429 or (error.code >= 500 and error.retry_after is not None)


def may_have_been_applied(error: BaseException) -> bool:
    """Tell whether the server may have made a write that ended in this error."""
    if isinstance(error, UnreachableError):
        return error.sent
    if isinstance(error, ApiError):
        return error.code >= 500
    return isinstance(error, UnexpectedAnswerError)


@value_class()
class Response:
    """A successful answer, with the texts of its Warning headers."""

    raw: bytes = field(repr=False)
    warnings: tuple[str, ...] = ()
    date: str = ""
    """The Date header, which is the server's clock."""

    def body(self) -> Body:
        """Return the answer as a JSON object, the same one on each call."""
        return self._parsed

    @cached_property
    def _parsed(self) -> Body:
        try:
            return _decode_object(self.raw)
        except msgspec.DecodeError as error:
            raise UnexpectedAnswerError("JSON") from error

    def object_named(self, name: str) -> Body:
        """Parse the answer; raise UnexpectedAnswerError unless it is an object of this name."""
        body = self.body()
        if dig(body, "metadata", "name") != name or "kind" not in body:
            raise UnexpectedAnswerError(f"the object '{name}'")
        return body

    def list_page(self) -> Body:
        """Parse the answer; raise UnexpectedAnswerError unless it is a list of objects."""
        body = self.body()
        items = body.get("items")
        # An empty list may have null for its items, or lack the field.
        if items is None and str(body.get("kind")).endswith("List"):
            return body
        if not isinstance(items, list) or not all(dig(item, "metadata", "name") for item in items):
            raise UnexpectedAnswerError("a list of objects")
        return body
