"""Listens where the API server expects a kubelet."""

import ssl
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from aiohttp import web

from kconsole.providers.kubernetes.client.rest import Client
from kconsole.sandbox.kubelet.containers import Pods
from kconsole.sandbox.kubelet.logs import serve_log
from kconsole.sandbox.kubelet.shell import serve_exec
from kconsole.sandbox.kubelet.site import serve_forward
from kconsole.sandbox.loopback import listen

_ROUTES = {
    "/containerLogs/{namespace}/{pod}/{container}": serve_log,
    "/exec/{namespace}/{pod}/{container}": serve_exec,
    "/portForward/{namespace}/{pod}": serve_forward,
}


async def serve(folder: Path, client: Client, stop_times: Mapping[str, float]) -> int:
    """Start the server, for holders of a sandbox certificate only; return its port."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    tls.load_verify_locations(folder / "ca.crt")
    tls.verify_mode = ssl.CERT_REQUIRED
    app, pods = web.Application(), Pods(client, stop_times)
    for path, handler in _ROUTES.items():
        app.router.add_route("*", path, partial(handler, pods))
    return await listen(app, tls)
