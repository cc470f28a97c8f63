"""Sends requests to one API server, in plain JSON, with timeouts and bounded retries.

A run is the carrying out of a plan of changes. Each of its writes first calls `pass_gate`, which
raises if the run has been interrupted or has lost its lock.
"""

import asyncio
import logging
import random
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote

import aiohttp
import msgspec

from kconsole.model.body import Body
from kconsole.model.errors import InputError, TargetError
from kconsole.model.provider import LoginPrompt
from kconsole.model.write_gate import pass_gate
from kconsole.providers.kubernetes.client import transport
from kconsole.providers.kubernetes.client.answers import (
    ApiError,
    Response,
    UnreachableError,
    api_error,
    is_throttled,
    may_have_been_applied,
)
from kconsole.providers.kubernetes.client.credentials import Credential, Credentials
from kconsole.providers.kubernetes.client.kubeconfig import Context
from kconsole.providers.kubernetes.client.login_turns import LoginTurns

_log = logging.getLogger(__name__)

JSON = "application/json"
_ATTEMPTS = 5
_ATTEMPTS_WHEN_THROTTLED = 10
_WARNING = re.compile(r'299 - "((?:[^"\\]|\\.)*)"')
# An apply body is read as YAML, which refuses or rewrites these unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

T = TypeVar("T")
QueryParams = Mapping[str, str | int]
WarningHandler = Callable[[Sequence[str]], None]
"""Takes the texts of an answer's Warning headers."""


def ignore_warnings(_: Sequence[str]) -> None:
    """Drop the server's warnings, as suits a read that the user did not ask for."""


class Client:
    """The connections to the API server of one kubeconfig context."""

    def __init__(
        self,
        context: Context,
        login: LoginPrompt,
        timeout: float = 30,
        turns: LoginTurns | None = None,
    ) -> None:
        """Take `login`, by which exec plugins prompt the user, and `turns`, which queues them."""
        self.context = context
        self._timeout = timeout
        self._credentials = Credentials(context, login, turns or LoginTurns())
        self._proxy = transport.proxy_for(context)
        self._headers = [("User-Agent", "kconsole"), *transport.impersonation(context.user)]
        if context.cluster.get("disable-compression"):
            self._headers.append(("Accept-Encoding", "identity"))
        # There is one pool for each client certificate and key; None stands for no certificate.
        self._pools: dict[tuple[str, str] | None, aiohttp.ClientSession] = {}

    async def close(self) -> None:
        self._credentials.close()
        while self._pools:
            await self._pools.popitem()[1].close()

    async def get(self, path: str, query: QueryParams | None = None, accept: str = JSON) -> Body:
        return (await self.request("GET", path, query, accept=accept)).body()

    async def find(self, path: str, warn: WarningHandler = ignore_warnings) -> Body | None:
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
        retry: bool = True,
    ) -> Response:
        """Send a request and, with `retry`, send it again after a transient failure.

        A real write is repeated only where the server cannot have acted on it.
        """
        query = dict(query or {})
        if dry_run and method == "DELETE":
            body = {**(body or {}), "dryRun": ["All"]}  # A DELETE's body overrides its query.
        if dry_run:
            query["dryRun"] = "All"
        is_read_only = dry_run or method == "GET"
        data = None if body is None else _encode(body, content_type)
        headers = {"Accept": accept, "Content-Type": content_type}
        return await self._with_retries(
            f"{method} {path}",
            partial(self._send_once, method, path, query, data, headers),
            may_repeat=lambda error: (
                retry
                and _is_transient(error)
                and (is_read_only or not may_have_been_applied(error))
            ),
            pause=asyncio.sleep if is_read_only else _sleep_unless_run_stops,
        )

    async def lines(
        self,
        path: str,
        query: QueryParams,
        accept: str = JSON,
        silence: float | None = None,
        *,
        retry: bool = True,
        longest: int | None = None,
    ) -> AsyncGenerator[list[bytes]]:
        """Yield a stream's lines in batches as they arrive, and an empty one once it is open.

        `silence` is how many seconds without a byte count as a dead connection. With `retry`, a
        stream that the server is too busy to open is asked for again. Each line is cut to its
        first `longest` bytes.
        """
        timeout = aiohttp.ClientTimeout(connect=self._timeout, sock_read=silence)
        async with AsyncExitStack() as stack:

            async def open_stream() -> aiohttp.ClientResponse:
                opening = self._open(
                    "GET", path, query, data=None, headers={"Accept": accept}, limits=timeout
                )
                return await stack.enter_async_context(opening)

            response = await self._with_retries(
                f"GET {path}", open_stream, lambda error: retry and is_throttled(error)
            )
            yield []
            # aiohttp's own line reader gives up on the megabytes that one object can take.
            unfinished = bytearray()
            async for chunk in response.content.iter_any():
                whole, newline, rest = chunk.rpartition(b"\n")
                if newline:
                    yield [line[:longest] for line in bytes(unfinished + whole).split(b"\n")]
                    unfinished.clear()
                unfinished += rest
                if longest:
                    del unfinished[longest:]
            if unfinished:
                yield [bytes(unfinished)]

    async def _with_retries(
        self,
        request: str,
        send: Callable[[], Awaitable[T]],
        may_repeat: Callable[[TargetError], bool],
        pause: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> T:
        """Call `send` again, while `may_repeat` allows, until it succeeds or the tries run out."""
        # The deadline lets a request that timed out be sent once more. Throttling has no deadline.
        deadline, attempt = time.monotonic() + self._timeout * 1.5, 1
        while True:
            try:
                return await send()
            except TargetError as error:
                if is_throttled(error):
                    is_last = attempt >= _ATTEMPTS_WHEN_THROTTLED
                else:
                    is_last = attempt >= _ATTEMPTS or time.monotonic() >= deadline
                if is_last or not may_repeat(error):
                    raise
                seconds = _retry_delay(error, attempt)
            _log.debug("retrying %s in %.2f s", request, seconds)
            await pause(seconds)
            attempt += 1

    async def _send_once(
        self,
        method: str,
        path: str,
        query: QueryParams,
        data: bytes | None,
        headers: dict[str, str],
    ) -> Response:
        """Send a request without retries, and read its whole answer and its warnings."""
        timeout = aiohttp.ClientTimeout(total=self._timeout * 4, sock_read=self._timeout)
        async with self._open(method, path, query, data, headers, timeout) as response:
            quoted = _WARNING.findall(",".join(response.headers.getall("Warning", ())))
            warnings = tuple(re.sub(r"\\(.)", r"\1", warning) for warning in quoted)
            return Response(await response.read(), warnings, response.headers.get("Date", ""))

    @asynccontextmanager
    async def websocket(
        self, path: str, query: Sequence[tuple[str, str]], protocols: Sequence[str]
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """Open a WebSocket. A refusal raises ApiError, as for any request."""

        async def connect(pool: aiohttp.ClientSession, request_args: Body) -> Any:
            # A middleware belongs to a session, and this one only borrows the pool's connections.
            async with aiohttp.ClientSession(
                connector=pool.connector,
                connector_owner=False,
                middlewares=[_raise_unless_upgraded],
            ) as session:
                return await session.ws_connect(params=query, protocols=protocols, **request_args)

        async with self._authenticated("GET", path, {}, {}, connect) as socket:
            yield socket

    def _open(
        self,
        method: str,
        path: str,
        query: QueryParams,
        data: bytes | None,
        headers: dict[str, str],
        limits: aiohttp.ClientTimeout,
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """Send one request, and yield its response unless that is an error."""

        async def send(pool: aiohttp.ClientSession, request_args: Body) -> aiohttp.ClientResponse:
            response = await pool.request(
                method,
                params=query,
                data=data,
                timeout=limits,
                allow_redirects=False,
                **request_args,
            )
            if response.status >= 300:
                raise await _refusal(response)
            return response

        return self._authenticated(method, path, query, headers, send)

    @asynccontextmanager
    async def _authenticated(
        self,
        method: str,
        path: str,
        query: QueryParams,
        headers: dict[str, str],
        send: Callable[[aiohttp.ClientSession, Body], Awaitable[Any]],
    ) -> AsyncIterator[Any]:
        """Yield what `send` opens, and then close it. After a 401, renew the credential, once."""
        began = time.monotonic()
        try:
            for is_second_try in (False, True):
                credential = await self._credentials.get()
                pool = await self._pool(credential)
                all_headers = [*self._headers, *headers.items()]
                if credential.authorization:
                    all_headers.append(("Authorization", credential.authorization))
                request_args = {
                    "url": self.context.server + path,
                    "headers": all_headers,
                    "proxy": self._proxy,
                    "server_hostname": self.context.cluster.get("tls-server-name"),
                }
                if method != "GET" and "dryRun" not in query:
                    await pass_gate()  # Raises if the run that makes this write has to stop.
                try:
                    async with asyncio.timeout(self._timeout):
                        opened = await send(pool, request_args)
                except ApiError as error:
                    _log_request(method, path, query, error.code, began)
                    if error.code != 401 or is_second_try:
                        raise
                    self._credentials.reject(credential)
                else:
                    # An open WebSocket has no `status`; its upgrade was answered with 101.
                    _log_request(method, path, query, getattr(opened, "status", 101), began)
                    async with opened:
                        yield opened
                    return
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
                # The certificate and key may be half rotated, so have the next try read them anew.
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


async def _sleep_unless_run_stops(seconds: float) -> None:
    """Sleep between two attempts at a write; raise as soon as the write's run is cancelled."""
    # Within a run, `pass_gate` does the sleeping. Outside one, it returns False at once.
    if not await pass_gate(seconds):
        await asyncio.sleep(seconds)


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    """Read an error response to its end, and build the exception for it."""
    async with response:
        wait = response.headers.get("Retry-After", "")
        return api_error(response.status, await response.read(), wait)


async def _raise_unless_upgraded(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Keep the text of a refused upgrade, which aiohttp would drop."""
    response = await send(request)
    if response.status != 101:
        raise await _refusal(response)
    return response


def _log_request(method: str, path: str, query: QueryParams, outcome: object, began: float) -> None:
    """Log a request's status, or its exception's type, and the time until its headers came."""
    if _log.isEnabledFor(logging.DEBUG):
        params = "&".join(f"{name}={value}" for name, value in query.items() if value != "")
        url = f"{path}?{params}" if params else path
        _log.debug("%s %s: %s in %.0f ms", method, url, outcome, (time.monotonic() - began) * 1000)


def _encode(body: Any, content_type: str) -> bytes:
    """Write a body as JSON, which for apply must be valid as YAML too."""
    data = msgspec.json.encode(body)
    if "yaml" not in content_type or (data.isascii() and b"\x7f" not in data):
        return data
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def _is_transient(error: BaseException) -> bool:
    """Tell whether the same request may well succeed a moment later."""
    if isinstance(error, UnreachableError):
        return error.retry
    return is_throttled(error) or (isinstance(error, ApiError) and error.code in (502, 503, 504))


def _retry_delay(error: TargetError, attempt: int) -> float:
    """Return the seconds that Retry-After asks for, or else an exponential backoff; with jitter."""
    asked = error.retry_after if isinstance(error, ApiError) else None
    backoff = min(0.15 * 2.0 ** (attempt - 1), 5)
    return (backoff if asked is None else asked) + random.uniform(0, 0.1)
