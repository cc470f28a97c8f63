"""Serves HTTP on loopback, for the sandbox's own small servers."""

import socket
import ssl

from aiohttp import web


async def listen(app: web.Application, tls: ssl.SSLContext | None = None) -> int:
    """Serve an application on a free loopback port, and return the port."""
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, ssl_context=tls).start()
    return int(listener.getsockname()[1])
