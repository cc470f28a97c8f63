"""Sends requests to one API server, in plain JSON, with timeouts and bounded retries."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import aiohttp
import msgspec
import tenacity

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, InputError, TargetError
from kconsole.model.provider import LoginPrompt
from kconsole.providers.kubernetes.client import transport
from kconsole.providers.kubernetes.client.credentials import Credential, Credentials
from kconsole.providers.kubernetes.client.kubeconfig import Context

_log = logging.getLogger(__name__)

JSON = "application/json"
_ATTEMPTS = 5
_ATTEMPTS_WHEN_THROTTLED = 10
MAX_RETRY_SECONDS = 30
_WARNING = re.compile(r'299 - "((?:[^"\\]|\\.)*)"')
# An apply body is read as YAML, which refuses or rewrites these unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

QueryParams = Mapping[str, str | int]
Warn = Callable[[Sequence[str]], None]
"""Takes the texts of an answer's Warning headers."""


def ignore_warnings(_: Sequence[str]) -> None:
    """Stand in for `Warn` on a read that the user did not ask for."""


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


class UnexpectedAnswerError(TargetError):
    """An answer that claims success and is not what was asked for, as a proxy may give."""

    def __init__(self, expected: str) -> None:
        super().__init__(f"The answer is not {expected}. Is this a Kubernetes API server?")


def api_error(code: int, raw: bytes, retry_after: str = "") -> ApiError:
    """Build the exception for an error response, whose body need not be a Status."""
    try:
        status = msgspec.json.decode(raw, type=Body)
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


@dataclass(frozen=True)
class Response:
    """A successful answer, with the texts of its Warning headers."""

    raw: bytes = field(repr=False)
    warnings: tuple[str, ...] = ()
    date: str = ""
    """The Date header, which is the server's clock."""

    def body(self) -> Body:
        """Parse the answer as a JSON object."""
        try:
            return msgspec.json.decode(self.raw, type=Body)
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
        if items is None and str(body.get("kind")).endswith("List"):
            return body
        if not isinstance(items, list) or not all(dig(item, "metadata", "name") for item in items):
            raise UnexpectedAnswerError("a list of objects")
        return body


class Client:
    """The connections to the API server of one kubeconfig context."""

    def __init__(self, context: Context, login: LoginPrompt, timeout: float = 30) -> None:
        self.context = context
        self._timeout = timeout
        self._credentials = Credentials(context, login)
        self._proxy = transport.proxy_for(context)
        self._headers = [("User-Agent", "kconsole"), *transport.impersonation(context.user)]
        if context.cluster.get("disable-compression"):
            self._headers.append(("Accept-Encoding", "identity"))
        self._pools: dict[tuple[str, str] | None, aiohttp.ClientSession] = {}

    async def close(self) -> None:
        self._credentials.close()
        while self._pools:
            await self._pools.popitem()[1].close()

    async def get(self, path: str, query: QueryParams | None = None, accept: str = JSON) -> Body:
        return (await self.request("GET", path, query, accept=accept)).body()

    async def find(self, path: str, warn: Warn = ignore_warnings) -> Body | None:
        """Get an object; None only if the server itself says NotFound."""
        try:
            response = await self.request("GET", path)
        except ApiError as error:
            # A 404 with no Status may come from a proxy, and says nothing about the object.
            if error.code == 404 and error.reason == "NotFound":
                return None
            raise
        warn(response.warnings)
        return response.object_named(unquote(path.rpartition("/")[2]))

    async def request(
        self,
        method: str,
        path: str,
        query: QueryParams | None = None,
        body: Any = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        dry_run: bool = False,
    ) -> Response:
        """Send a request, retrying transient failures.

        A real write is repeated only where the server cannot have acted on it.
        """
        query = dict(query or {})
        if dry_run and method == "DELETE":
            body = {**(body or {}), "dryRun": ["All"]}  # Beside a body, the query is ignored.
        if dry_run:
            query["dryRun"] = "All"
        is_read_only = dry_run or method == "GET"
        data = None if body is None else _encode(body, content_type)
        headers = {"Accept": accept, "Content-Type": content_type}
        retrying = self._retrying(
            f"{method} {path}",
            lambda error: (
                _is_transient(error) and (is_read_only or not may_have_been_applied(error))
            ),
        )
        return await retrying(self._send_once, method, path, query, data, headers)

    async def lines(
        self,
        path: str,
        query: QueryParams,
        accept: str = JSON,
        silence: float | None = None,
        *,
        retry: bool = True,
    ) -> AsyncGenerator[list[bytes]]:
        """Yield a stream's lines in batches as they arrive, and an empty one once it is open.

        `silence` is how many seconds without a byte count as a dead connection. With `retry`, a
        stream that the server is too busy to open is asked for again.
        """
        timeout = aiohttp.ClientTimeout(connect=self._timeout, sock_read=silence)
        async with AsyncExitStack() as stack:

            async def open_stream() -> aiohttp.ClientResponse:
                opening = self._open("GET", path, query, None, {"Accept": accept}, timeout)
                return await stack.enter_async_context(opening)

            retrying = self._retrying(f"GET {path}", lambda error: retry and is_throttled(error))
            response: aiohttp.ClientResponse = await retrying(open_stream)
            yield []
            # aiohttp's own line reader gives up on the megabytes that one object can take.
            partial = bytearray()
            async for chunk in response.content.iter_any():
                whole, newline, rest = chunk.rpartition(b"\n")
                if newline:
                    yield bytes(partial + whole).split(b"\n")
                    partial.clear()
                partial += rest
            if partial:
                yield [bytes(partial)]

    def _retrying(
        self, request: str, may_repeat: Callable[[BaseException], bool]
    ) -> tenacity.AsyncRetrying:
        """Build the retry policy for a request. A server that throttles gets more tries."""

        def is_exhausted(attempt: tenacity.RetryCallState) -> bool:
            if is_throttled(_error_of(attempt)):
                return attempt.attempt_number >= _ATTEMPTS_WHEN_THROTTLED
            seconds = attempt.seconds_since_start or 0
            return attempt.attempt_number >= _ATTEMPTS or seconds >= self._timeout * 1.5

        return tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(may_repeat),
            wait=_retry_delay,
            stop=is_exhausted,
            before_sleep=lambda attempt: _log.debug(
                "retrying %s in %.2f s", request, attempt.upcoming_sleep
            ),
            reraise=True,
        )

    async def _send_once(
        self,
        method: str,
        path: str,
        query: QueryParams,
        data: bytes | None,
        headers: dict[str, str],
    ) -> Response:
        timeout = aiohttp.ClientTimeout(total=self._timeout * 4, sock_read=self._timeout)
        async with self._open(method, path, query, data, headers, timeout) as response:
            found = _WARNING.findall(",".join(response.headers.getall("Warning", ())))
            warnings = tuple(re.sub(r"\\(.)", r"\1", warning) for warning in found)
            return Response(await response.read(), warnings, response.headers.get("Date", ""))

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: QueryParams,
        data: bytes | None,
        headers: dict[str, str],
        limits: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send one request and yield its response. After a 401, renew the credential, once."""
        began = time.monotonic()
        try:
            for is_second_try in (False, True):
                credential = await self._credentials.get()
                pool = await self._pool(credential)
                sent = [*self._headers, *headers.items()]
                if credential.authorization:
                    sent.append(("Authorization", credential.authorization))
                async with asyncio.timeout(self._timeout):
                    response = await pool.request(
                        method,
                        self.context.server + path,
                        params=query,
                        data=data,
                        headers=sent,
                        timeout=limits,
                        proxy=self._proxy,
                        server_hostname=self.context.cluster.get("tls-server-name"),
                        allow_redirects=False,
                    )
                _log_request(method, path, query, response.status, began)
                async with response:
                    if response.status < 300:
                        yield response
                        return
                    if response.status != 401 or is_second_try:
                        wait = response.headers.get("Retry-After", "")
                        raise api_error(response.status, await response.read(), wait)
                self._credentials.reject(credential)
        except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
            _log_request(method, path, query, type(error).__name__, began)
            raise self._unreachable(error) from error

    async def _pool(self, credential: Credential) -> aiohttp.ClientSession:
        """Return the connection pool for a credential's client certificate, opened once."""
        key = credential.certificate
        if key not in self._pools:
            try:
                self._pools[key] = await transport.open_pool(self.context, key)
            except InputError:
                # A certificate and its key are not rotated in the same instant.
                self._credentials.reject(credential)
                raise
        return self._pools[key]

    def _unreachable(self, error: Exception) -> UnreachableError:
        """Say in plain words why a request got no answer, and whether it can have arrived."""
        cause = "the connection broke"
        if isinstance(error, TimeoutError):
            cause = "no answer in time"
        elif isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = f"its certificate is not trusted ({error.certificate_error})"
        elif isinstance(error, aiohttp.ClientConnectorError):
            refused = isinstance(error.os_error, ConnectionRefusedError)
            cause = "connection refused" if refused else error.strerror or cause
        elif isinstance(error, aiohttp.ClientHttpProxyError):
            cause = f"the proxy answered {error.status}"
        return UnreachableError(
            f"Cannot reach '{self.context.name}' at {self.context.server}: {cause}",
            sent=not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError),
            retry=not isinstance(error, aiohttp.ClientSSLError | aiohttp.InvalidURL),
        )


def _log_request(method: str, path: str, query: QueryParams, outcome: object, began: float) -> None:
    """Log a request's status, or its exception's type, and the time until its headers came."""
    if _log.isEnabledFor(logging.DEBUG):
        params = "&".join(f"{name}={value}" for name, value in query.items() if value != "")
        url = f"{path}?{params}" if params else path
        _log.debug("%s %s: %s in %.0f ms", method, url, outcome, (time.monotonic() - began) * 1000)


def _encode(body: Any, content_type: str) -> bytes:
    """Write a body as JSON, which for apply must be valid as YAML too."""
    data = msgspec.json.encode(body)
    if "yaml" not in content_type:
        return data
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def _is_transient(error: BaseException) -> bool:
    """Tell whether the same request may well succeed a moment later."""
    if isinstance(error, UnreachableError):
        return error.retry
    return is_throttled(error) or (isinstance(error, ApiError) and error.code in (502, 503, 504))


_BACKOFF = tenacity.wait_exponential(multiplier=0.15, max=5)
_JITTER = tenacity.wait_random(0, 0.1)


def _retry_delay(attempt: tenacity.RetryCallState) -> float:
    """Wait for as long as Retry-After asks, or without one, back off exponentially."""
    error = _error_of(attempt)
    asked = error.retry_after if isinstance(error, ApiError) else None
    return (_BACKOFF(attempt) if asked is None else asked) + _JITTER(attempt)


def _error_of(attempt: tenacity.RetryCallState) -> BaseException | None:
    return attempt.outcome.exception() if attempt.outcome else None
