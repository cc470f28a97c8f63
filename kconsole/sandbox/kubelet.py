"""Serves made-up container logs where the API server expects a kubelet's."""

import asyncio
import itertools
import ssl
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from kconsole.model.body import ItemKey, dig
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.gvk import POD_API
from kconsole.sandbox.loopback import listen
from kconsole.sandbox.pod_status import (
    CRASH_LOOPS,
    NEVER_PULLED,
    RESTARTING,
    Failure,
    simulated_failure,
)

_BACKLOG = 5
"""The lines that a log has from the start. A followed one gains another each second."""
_REQUEST_PATHS = ("/", "/cart", "/healthz", "/products/42")


async def serve(folder: Path, client: Client) -> int:
    """Start the log server, for holders of a sandbox certificate only; return its port."""

    async def logs(request: web.Request) -> web.StreamResponse:
        namespace, name, container = request.match_info.values()
        pod = await client.find(POD_API.path(namespace, name))
        specs = (
            dig(pod, "spec", field, ItemKey.named(container))
            for field in ("containers", "initContainers")
        )
        image = dig(next(filter(None, specs), None), "image", default="")
        failure = simulated_failure(image)
        if failure in NEVER_PULLED:
            raise web.HTTPBadRequest(
                text=(
                    f'container "{container}" is waiting to start: trying and failing to pull image'
                )
            )
        if request.query.get("previous") == "true" and failure not in RESTARTING:
            raise web.HTTPBadRequest(text=f'previous terminated container "{container}" not found')
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            await response.write(f"starting {container} from {image} (simulated)\n".encode())
            if failure is Failure.CRASH:
                await response.write(b"fatal: cannot open /etc/app/config: no such file\n")
            if failure in CRASH_LOOPS:
                return response
            follow = request.query.get("follow") == "true"
            for number in itertools.count(1) if follow else range(1, _BACKLOG + 1):
                path = _REQUEST_PATHS[number % len(_REQUEST_PATHS)]
                await response.write(f"request {number}: GET {path} 200\n".encode())
                if number > _BACKLOG:
                    await asyncio.sleep(1)
        return response

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    tls.load_verify_locations(folder / "ca.crt")
    tls.verify_mode = ssl.CERT_REQUIRED
    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", logs)
    return await listen(app, tls)
