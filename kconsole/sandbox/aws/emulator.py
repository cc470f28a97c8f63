"""Serves the sandbox's AWS endpoint: checks the key, injects faults, and routes each call."""

import asyncio
import json
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web

from kconsole.sandbox.aws.addons import AddonApi, ServiceError
from kconsole.sandbox.aws.moto_backend import REGION, Moto
from kconsole.sandbox.loopback import listen

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_FAULTS_PATH = "/sandbox/faults"
_SAMPLE_ADDONS = {
    "coredns": "v1.11.4-eksbuild.2",
    "kube-proxy": "v1.33.3-eksbuild.4",
    "vpc-cni": "v1.20.4-eksbuild.1",
}


async def serve(delay: float, *, samples: bool) -> dict[str, str]:
    """Start the emulator, and return the environment variables that lead AWS clients to it."""
    emulator = _Emulator(delay, samples=samples)
    app = web.Application(middlewares=[emulator.middleware])
    app.router.add_post(_FAULTS_PATH, emulator.replace_faults)
    emulator.addons.add_routes(app.router)
    app.router.add_route("*", "/{path:.*}", emulator.moto.handle)
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{await listen(app)}",
        "AWS_ACCESS_KEY_ID": emulator.access_key,
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@dataclass
class _Fault:
    """An error response that a test has asked for."""

    match: str
    """A regular expression, searched for in 'METHOD /path'."""
    status: int
    code: str
    times: int | None = None
    """How many requests it fails; None for all."""
    fired: int = 0


class _Emulator:
    """What stands in front of both the add-on API and moto."""

    def __init__(self, delay: float, *, samples: bool) -> None:
        self.access_key = secrets.token_hex(16)
        self.moto = Moto()
        self.addons = AddonApi(self.moto, delay)
        self._samples = samples
        self._loading = asyncio.Lock()
        self._loaded = False
        self._faults: list[_Fault] = []

    async def replace_faults(self, request: web.Request) -> web.Response:
        """Take a new list of faults, and respond with the patterns of old ones that never fired."""
        unfired = [fault.match for fault in self._faults if not fault.fired]
        self._faults = [_Fault(**fields) for fields in await request.json()]
        return web.json_response({"unfired": unfired})

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Let through a request that has our access key and meets no fault."""
        try:
            if f"Credential={self.access_key}/" not in request.headers.get("Authorization", ""):
                raise ServiceError(
                    403, "UnrecognizedClientException", "The security token is invalid."
                )
            await self._load_once()
            if request.path != _FAULTS_PATH:
                self._raise_matching_fault(f"{request.method} {request.path}")
            return await handler(request)
        except ServiceError as error:
            return web.Response(
                status=error.status,
                text=_error_body(request, error),
                headers={"x-amzn-ErrorType": error.code},
            )

    def _raise_matching_fault(self, request_line: str) -> None:
        """Fire the first fault that matches a request and is not used up."""
        for fault in self._faults:
            is_active = fault.times is None or fault.fired < fault.times
            if is_active and re.search(fault.match, request_line):
                fault.fired += 1
                raise ServiceError(fault.status, fault.code, "The sandbox was told to refuse this.")

    async def _load_once(self) -> None:
        """Load moto and the samples on first use: moto takes seconds and 200 MB."""
        async with self._loading:
            if not self._loaded:
                await asyncio.to_thread(self.moto.load)
                if self._samples:
                    self.moto.add_cluster("demo")
                    for name, version in _SAMPLE_ADDONS.items():
                        self.addons.install("demo", name, version)
                self._loaded = True


def _error_body(request: web.Request, error: ServiceError) -> str:
    """Write an error in its service's protocol: JSON for EKS, XML for IAM, STS and EC2."""
    if request.path != "/":
        return json.dumps({"message": str(error)})
    element = f"<Error><Code>{error.code}</Code><Message>{error}</Message></Error>"
    if "/ec2/" in request.headers.get("Authorization", ""):
        return f"<Response><Errors>{element}</Errors></Response>"
    return f"<ErrorResponse>{element}</ErrorResponse>"
