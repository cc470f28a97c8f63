"""A stand-in for AWS on loopback: our own add-on emulator, and moto for everything else."""

import asyncio
import json
import re
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from kconsole.sandbox.aws.addons import Addons, RefusalError
from kconsole.sandbox.aws.moto_backend import REGION, Moto
from kconsole.sandbox.kubelet import listen

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_DEMO = {
    "coredns": "v1.11.4-eksbuild.2",
    "kube-proxy": "v1.33.3-eksbuild.4",
    "vpc-cni": "v1.20.4-eksbuild.1",
}


async def serve(delay: float, samples: bool) -> dict[str, str]:
    """Start it, and return the variables that lead AWS clients there."""
    emulator = _Emulator(delay, samples)
    app = web.Application(middlewares=[emulator.gate])
    app.router.add_post("/sandbox/faults", emulator.set_faults)
    emulator.addons.add_routes(app.router)
    app.router.add_route("*", "/{path:.*}", emulator.moto.answer)
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{await listen(app)}",
        "AWS_ACCESS_KEY_ID": emulator.key,
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class _Emulator:
    def __init__(self, delay: float, samples: bool) -> None:
        self.key = secrets.token_hex(16)
        self.moto = Moto()
        self.addons = Addons(self.moto, delay)
        self._samples = samples
        self._starting = asyncio.Lock()
        self._started = False
        self._faults: list[dict[str, Any]] = []

    async def set_faults(self, request: web.Request) -> web.Response:
        """A list of {match, status, code, times}: `match` is searched for in 'METHOD /path'."""
        self._faults = await request.json()
        return web.json_response({})

    @web.middleware
    async def gate(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if f"Credential={self.key}/" not in request.headers.get("Authorization", ""):
                raise RefusalError(
                    403, "UnrecognizedClientException", "The security token is invalid."
                )
            await self._start()
            for fault in self._faults if request.path != "/sandbox/faults" else ():
                if fault.get("times", 1) and re.search(
                    fault["match"], f"{request.method} {request.path}"
                ):
                    if "times" in fault:
                        fault["times"] -= 1
                    raise RefusalError(
                        fault["status"], fault["code"], "The sandbox was told to refuse this."
                    )
            return await handler(request)
        except RefusalError as refusal:
            if request.path == "/":  # IAM, STS and EC2 speak XML.
                error = f"<Error><Code>{refusal.code}</Code><Message>{refusal}</Message></Error>"
                is_ec2 = "/ec2/" in request.headers.get("Authorization", "")
                text = (
                    f"<Response><Errors>{error}</Errors></Response>"
                    if is_ec2
                    else f"<ErrorResponse>{error}</ErrorResponse>"
                )
            else:
                text = json.dumps({"message": str(refusal)})
            return web.Response(
                status=refusal.status, text=text, headers={"x-amzn-ErrorType": refusal.code}
            )

    async def _start(self) -> None:
        # moto takes seconds and 200 MB to load, which only those who use AWS should pay.
        async with self._starting:
            if not self._started:
                await asyncio.to_thread(self.moto.load)
                if self._samples:
                    self.moto.add_cluster("demo")
                    for name, version in _DEMO.items():
                        self.addons.install("demo", name, version)
                self._started = True
