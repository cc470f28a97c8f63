"""Holds an app's Lease for the length of a run, so that a second run cannot start."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from secrets import token_hex

from kconsole.model.body import Body, dig, put
from kconsole.model.errors import RefusedError, TargetError
from kconsole.model.write_gate import WriteStoppedError, gating_writes
from kconsole.providers.kubernetes.client.answers import ApiError, may_have_been_applied
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.marks.app_marks import RECORD_PREFIX
from kconsole.providers.kubernetes.objects.fields import parse_time
from kconsole.providers.kubernetes.objects.gvk import LEASE_API
from kconsole.providers.kubernetes.ownership.managed_fields import APPLY_MANAGER
from kconsole.tasks import start_task

DURATION_SECONDS = 30
"""For how long a run that was killed keeps others out."""
_RENEWALS_PER_DURATION = 6
_HOLDER = ("spec", "holderIdentity")


class Lease:
    """One run's claim on an app. Its times are the server's, since runners' clocks differ."""

    def __init__(self, client: Client, app: str, namespace: str) -> None:
        self._client = client
        self._app = app
        self._namespace = namespace
        self._name = RECORD_PREFIX + app
        self._path = LEASE_API.path(namespace, self._name)
        user = os.environ.get("USER") or "kconsole"
        self._identity = f"{user}@{socket.gethostname()} (process {os.getpid()}, {token_hex(3)})"
        self._server_clock_offset = 0.0
        self._last_written: Body | None = None
        self._writes_safe_until = 0.0
        """Until when a write needs no renewal first; by the wall clock, which counts sleep too."""
        self._renewal_task: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    async def check_free(self) -> Body | None:
        """Raise RefusedError if another run holds the Lease; else return it, or None if absent.

        The Date header of a request tells the server's clock, by which expiry is judged.
        """
        version, lease = await asyncio.gather(
            self._client.request("GET", "/version"), self._client.find(self._path)
        )
        with suppress(ValueError):
            self._server_clock_offset = (
                parsedate_to_datetime(version.date).timestamp() - time.time()
            )
        spec = dig(lease, "spec", default={})
        renewed = parse_time(spec.get("renewTime") or spec.get("acquireTime"))
        seconds_left = renewed + spec.get("leaseDurationSeconds", 0) - self._server_time()
        has_other_holder = spec.get("holderIdentity", "") not in ("", self._identity)
        if has_other_holder and seconds_left > 0:
            raise RefusedError(
                f"Nothing was written: another run of the app '{self._app}' is under way, by "
                f"{spec['holderIdentity']}. If that run has died, its Lease expires in "
                f"{seconds_left + 1:.0f} s."
            )
        return lease

    async def acquire(self) -> None:
        """Take the Lease and keep renewing it. Raise RefusedError if another run is first."""
        for attempts_left in reversed(range(3)):  # After a race or a lost reply, look again.
            # An expired Lease is overwritten at its resourceVersion, so one of two rivals fails.
            expired = await self.check_free()
            lease = {
                "apiVersion": LEASE_API.api_version,
                "kind": LEASE_API.kind,
                "metadata": dig(expired, "metadata", default={"name": self._name}),
                "spec": {
                    "holderIdentity": self._identity,
                    "leaseDurationSeconds": DURATION_SECONDS,
                    "acquireTime": self._timestamp(),
                },
            }
            try:
                await self._write(lease)
                break
            except TargetError as error:
                has_lost_race = isinstance(error, ApiError) and error.code in (404, 409)
                if not (attempts_left and (has_lost_race or may_have_been_applied(error))):
                    raise
        with gating_writes(None):  # Renewals go on after an interrupt stops other writes.
            self._renewal_task = start_task(
                self._keep_renewing(), f"renew the Lease of {self._app}"
            )

    async def check_held(self) -> None:
        """Raise WriteStoppedError if this run took the Lease and lost it; renew it if overdue."""
        was_acquired = self._renewal_task is not None
        if not was_acquired or time.time() < self._writes_safe_until:
            return
        try:
            await self._renew()
        except (TargetError, RefusedError) as error:
            raise WriteStoppedError(f"this run has lost its Lease: {error}") from error

    async def release(self) -> None:
        """Delete the Lease if it is still this run's. Where that fails, it expires."""
        if self._renewal_task is None:  # It was never acquired.
            return
        async with self._lock:  # A renewal in flight would outdate the version.
            self._renewal_task.cancel()
        version = dig(self._last_written, "metadata", "resourceVersion")
        with suppress(TargetError):
            options = {"preconditions": {"resourceVersion": version}}
            await self._client.request("DELETE", self._path, body=options)

    async def _keep_renewing(self) -> None:
        """Renew the Lease several times in each duration, until the task is cancelled."""
        while True:
            await asyncio.sleep(DURATION_SECONDS / _RENEWALS_PER_DURATION)
            with suppress(TargetError, RefusedError):  # The next write finds out if it matters.
                await self._renew()

    async def _renew(self) -> None:
        """Extend the Lease; raise RefusedError if it is gone or has another holder."""
        async with self._lock:
            lease = await self._client.find(self._path)
            if lease is None or dig(lease, *_HOLDER) != self._identity:
                self._writes_safe_until = 0  # The run's next write then checks, and stops.
                raise RefusedError(f"{dig(lease, *_HOLDER) or 'someone'} has taken it")
            await self._write(lease)

    async def _write(self, lease: Body) -> None:
        """Create or update the Lease, renewed, at the version that it was read at."""
        began, exists = time.time(), "resourceVersion" in lease["metadata"]
        method, path = ("PUT", self._path) if exists else ("POST", LEASE_API.path(self._namespace))
        body = put(lease, ("spec", "renewTime"), self._timestamp())
        response = await self._client.request(method, path, {"fieldManager": APPLY_MANAGER}, body)
        self._last_written = response.object_named(self._name)
        # The run may start writes until then. The last third leaves time for them to land.
        self._writes_safe_until = began + DURATION_SECONDS * 2 / 3

    def _server_time(self) -> float:
        """Return the Unix time by the API server's clock."""
        return time.time() + self._server_clock_offset

    def _timestamp(self) -> str:
        """Write the server's present time as a Lease's MicroTime."""
        return f"{datetime.fromtimestamp(self._server_time(), UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
