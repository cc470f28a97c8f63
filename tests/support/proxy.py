"""Proxies the real API server on loopback, and injects the faults that a test asks for."""

import asyncio
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from kconsole.sandbox.loopback import listen
from tests.support.kubectl import kubeconfig


@dataclass
class Fault:
    match: str
    """Searched for in 'METHOD /path?query', which ends in ' dry' for a dry run."""
    effect: object
    """What happens to a request that matches. One of:

    a status, or bytes with status 200, sent in place of the server's answer; 'cut', to drop the
    connection before the server sees the request; 'lose', to drop it afterwards; 'stall';
    a function to call before forwarding it; or None, to forward it untouched and so keep it from
    later faults. A status may be paired with its Retry-After.
    """
    remaining: int
    fired: threading.Event = field(default_factory=threading.Event, repr=False)


class FaultyProxy:
    def __init__(self, kubectl):
        self._faults = []
        self.seen = []
        self.accepted = []
        """Each request's line, with its Accept header."""
        self._kubectl = kubectl
        self._streams = set()
        self._writes = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        port = self._run_in_loop(self._start())
        self.kubeconfig = kubeconfig(
            self._kubectl, "proxied", cluster={"server": f"http://127.0.0.1:{port}"}
        )
        return self

    def __exit__(self, error_type, *_):
        self._run_in_loop(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        if error_type is None:
            assert not self.unfired(), f"these faults never fired: {self.unfired()}"

    def fail(self, match, effect, times=1):
        """Inject a fault into the next requests that match. The test fails if none does."""
        self._faults.append(Fault(match, effect, times))

    def stop_failing(self):
        """Forward every request from now on. A fault that has not fired still fails the test."""
        for fault in self._faults:
            fault.remaining = 0

    def forget_faults(self):
        """Drop every fault, fired or not, for a test that injects them at random."""
        self._faults = []

    def unfired(self):
        """Return the faults that no request has met so far."""
        return [fault for fault in self._faults if not fault.fired.is_set()]

    async def wait_until_fired(self):
        """Wait until a request has met each fault."""
        for fault in self._faults:
            assert await asyncio.to_thread(fault.fired.wait, 60), f"{fault} never fired"

    def count(self, match):
        """Count the requests so far that match a pattern."""
        return sum(bool(re.search(match, line)) for line in self.seen)

    def wait_until_idle(self):
        """Wait until the server has answered each write that is on its way."""

        async def wait():
            while self._writes:
                await asyncio.sleep(0.01)

        self._run_in_loop(wait())

    def fetch(self, path, accept):
        """Return the server's own answer, to make a faulty one from."""

        async def get():
            headers = {"Accept": accept, "Authorization": f"Bearer {self.token}"}
            async with self._session.get(self._server + path, headers=headers) as response:
                return await response.read()

        return self._run_in_loop(get())

    def cut_streams(self):
        """Drop the connection of every open watch, and of every log that is followed."""
        for transport in list(self._streams):
            self._loop.call_soon_threadsafe(transport.abort)

    def _run_in_loop(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        config = json.loads(self._kubectl.box.kubeconfig.read_text())
        self._server = config["clusters"][0]["cluster"]["server"]
        self.token = config["users"][0]["user"]["token"]
        tls = self._kubectl.tls()
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls, limit=0))
        app = web.Application(client_max_size=2**25)
        app.router.add_route("*", "/{path:.*}", self._count_and_handle)
        return await listen(app)

    async def _stop(self):
        await self._session.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _fire_fault(self, line):
        """Use up one turn of the first fault that matches, and return its effect, if any."""
        for fault in self._faults:
            if fault.remaining and re.search(fault.match, line):
                fault.remaining -= 1
                fault.fired.set()
                return fault.effect
        return None

    async def _count_and_handle(self, request):
        self._writes += request.method != "GET"
        try:
            return await self._handle(request)
        finally:
            self._writes -= request.method != "GET"

    async def _handle(self, request):
        body = await request.read()
        dry = "dryRun" in request.query or b"dryRun" in body
        self.seen.append(line := f"{request.method} {request.path_qs}{' dry' if dry else ''}")
        self.accepted.append((line, request.headers.get("Accept", "")))
        effect = self._fire_fault(line)
        if isinstance(effect, tuple):
            return web.Response(status=effect[0], headers={"Retry-After": str(effect[1])})
        if isinstance(effect, int):
            return web.Response(
                status=effect,
                text="proxy says no",
                headers={"Retry-After": "1"} if effect == 429 else {},
            )
        if isinstance(effect, bytes):
            return web.Response(body=effect, content_type="application/json")
        if callable(effect):
            await asyncio.to_thread(effect)
        if effect == "stall":
            await asyncio.Event().wait()
        transport, response = request.transport, web.StreamResponse()
        if effect != "cut":
            headers = {k: v for k, v in request.headers.items() if k in ("Accept", "Content-Type")}
            headers["Authorization"] = f"Bearer {self.token}"
            with suppress(aiohttp.ClientError, ConnectionError):
                async with self._session.request(
                    request.method,
                    self._server + request.path_qs,
                    data=body or None,
                    headers=headers,
                ) as upstream:
                    if effect != "lose":
                        response.set_status(upstream.status)
                        response.headers["Content-Type"] = upstream.headers.get("Content-Type", "")
                        await response.prepare(request)
                        if "watch" in request.query or "follow" in request.query:
                            self._streams.add(transport)
                        async for chunk in upstream.content.iter_any():
                            await response.write(chunk)
                        return response
        if transport:
            transport.abort()
        return response
