"""Made-up logs, served where the API server expects a kubelet's."""

import asyncio
import itertools
import socket
import ssl
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from kconsole.model.body import ItemKey, dig
from kconsole.providers.kubernetes.client.discovery import POD
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.sandbox.node import fate

_PAGES = ("/", "/cart", "/healthz", "/products/42")


async def listen(app: web.Application, tls: ssl.SSLContext | None = None) -> int:
    """Serve on a free loopback port, and return it."""
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, ssl_context=tls).start()
    return int(listener.getsockname()[1])


async def serve(folder: Path, client: Client) -> int:
    async def logs(request: web.Request) -> web.StreamResponse:
        namespace, name, container = request.match_info.values()
        pod = await client.find(POD.path(namespace, name))
        specs = (
            dig(pod, "spec", field, ItemKey.named(container))
            for field in ("containers", "initContainers")
        )
        image = dig(next(filter(None, specs), None), "image", default="")
        if fate(image) == "bad":
            raise web.HTTPBadRequest(
                text=(
                    f'container "{container}" is waiting to start: trying and failing to pull image'
                )
            )
        if request.query.get("previous") == "true" and not fate(image):
            raise web.HTTPBadRequest(text=f'previous terminated container "{container}" not found')
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            await response.write(f"starting {container} from {image} (simulated)\n".encode())
            if fate(image):
                await response.write(b"fatal: cannot open /etc/app/config: no such file\n")
                return response
            for number in (
                itertools.count(1) if request.query.get("follow") == "true" else range(1, 6)
            ):
                await response.write(f"request {number}: GET {_PAGES[number % 4]} 200\n".encode())
                await asyncio.sleep(1 if number > 5 else 0)
        return response

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    tls.load_verify_locations(folder / "ca.crt")
    tls.verify_mode = ssl.CERT_REQUIRED
    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", logs)
    return await listen(app, tls)
