"""Serves the sandbox's AWS endpoint: checks the key, injects faults, and routes each call."""

import asyncio
import json
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import parse_qs

from aiohttp import web

from kconsole.sandbox.aws.addons import AddonCalls
from kconsole.sandbox.aws.clusters import ClusterCalls
from kconsole.sandbox.aws.fargate import FargateCalls
from kconsole.sandbox.aws.moto_backend import REGION, Moto
from kconsole.sandbox.aws.node_groups import NodeGroupCalls
from kconsole.sandbox.aws.protocol import Router, ServiceError
from kconsole.sandbox.loopback import listen

RequestHandler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_TEST_CONTROL_PREFIX = "/sandbox/"
_SAMPLE_ADDONS = {
    "coredns": "v1.11.4-eksbuild.2",
    "kube-proxy": "v1.33.3-eksbuild.4",
    "vpc-cni": "v1.20.4-eksbuild.1",
}


async def serve(delay: float, *, samples: bool) -> dict[str, str]:
    """Start the emulator, and return the environment variables that lead AWS clients to it."""
    # `delay` is the seconds that an emulated step takes. `samples` adds a demo cluster.
    emulator = _Emulator(delay, samples=samples)
    app = web.Application(middlewares=[emulator.middleware])
    app.router.add_post(f"{_TEST_CONTROL_PREFIX}faults", emulator.replace_faults)
    app.router.add_post(f"{_TEST_CONTROL_PREFIX}forget-clusters", emulator.forget_clusters)
    app.router.add_post(f"{_TEST_CONTROL_PREFIX}forget-roles", emulator.forget_roles)
    app.router.add_post(f"{_TEST_CONTROL_PREFIX}stop-clock", emulator.stop_clock)
    app.router.add_post(f"{_TEST_CONTROL_PREFIX}fast-forward", emulator.fast_forward)
    app.router.add_post("/", emulator.handle_others)
    app.router.add_route("*", "/{path:.+}", emulator.handle_eks)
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
    """A regular expression, searched for in 'METHOD /path', or beyond EKS in 'POST / Action'."""
    status: int
    code: str
    times: int | None = None
    """How many requests it fails; None for all."""
    message: str = "The sandbox was told to refuse this."
    after: int = 0
    """How many requests it lets through first."""
    fired: int = 0


class _Eks(ClusterCalls, NodeGroupCalls, FargateCalls, AddonCalls):
    """One region of EKS. Each call is the method of its name in snake case."""


class _Emulator:
    """The HTTP handlers that stand in front of both our EKS and moto."""

    def __init__(self, delay: float, *, samples: bool) -> None:
        """Start empty. `delay` is the seconds that a step takes; `samples` adds a demo cluster."""
        self.access_key = secrets.token_hex(16)
        self._valid_access_keys = {self.access_key}
        self.moto = Moto()
        self._delay = delay
        self._regions: dict[str, _Eks] = {}
        self._wants_samples = samples
        self._loading = asyncio.Lock()
        self._loaded = False
        self._injected_faults: list[_Fault] = []

    async def replace_faults(self, request: web.Request) -> web.Response:
        """Take a new list of faults, and respond with the patterns of old ones that never fired."""
        unfired = [fault.match for fault in self._injected_faults if not fault.fired]
        self._injected_faults = [_Fault(**fields) for fields in await request.json()]
        return web.json_response({"unfired": unfired})

    async def forget_clusters(self, _: web.Request) -> web.Response:
        """Drop every emulated EKS cluster, so that a test starts with none."""
        self._regions.clear()
        return web.json_response({})

    async def forget_roles(self, _: web.Request) -> web.Response:
        """Drop every IAM role, so that a test which lists them reads only its own."""
        self.moto.forget_roles()
        return web.json_response({})

    async def stop_clock(self, _: web.Request) -> web.Response:
        """Let no new create, update or delete end by itself, so that a test sees it under way."""
        for region in self._regions.values():
            region.stop_clock()
        return web.json_response({})

    async def fast_forward(self, _: web.Request) -> web.Response:
        """End every create, update and delete that is under way, so that a test need not wait."""
        for region in self._regions.values():
            region.fast_forward()
        return web.json_response({})

    async def handle_others(self, request: web.Request) -> web.Response:
        """Pass a call to moto, and from then on accept any key that its STS gives out."""
        response = await self.moto.handle(request)
        self._valid_access_keys.update(re.findall("<AccessKeyId>(.*?)<", response.text or ""))
        return response

    async def handle_eks(self, request: web.Request) -> web.Response:
        """Answer a call to EKS, in the region for which the request is signed."""
        # The header has Credential=KEY/DATE/REGION/SERVICE/aws4_request.
        region = self._eks(request.headers["Authorization"].split("/")[2])
        return await self._router.serve(request, region)

    @web.middleware
    async def middleware(self, request: web.Request, handler: RequestHandler) -> web.StreamResponse:
        """Check a request's access key, raise any error that a test has injected, and handle it."""
        try:
            signature = request.headers.get("Authorization", "")
            if not any(f"Credential={key}/" in signature for key in self._valid_access_keys):
                raise ServiceError(
                    403, "UnrecognizedClientException", "The security token is invalid."
                )
            await self._load_once()
            if not request.path.startswith(_TEST_CONTROL_PREFIX):
                # IAM, STS and EC2 take every call at the root, and name it in the form's Action.
                form = parse_qs(await request.text()) if request.path == "/" else {}
                self._raise_matching_fault(
                    " ".join((request.method, request.path, *form.get("Action", ())))
                )
            return await handler(request)
        except ServiceError as error:
            return web.Response(
                status=error.status,
                text=_error_body(request, error),
                headers={"x-amzn-ErrorType": error.code},
            )

    def _raise_matching_fault(self, request_line: str) -> None:
        """Raise the first error that a test has injected for requests like this one.

        A fault lets `after` matching requests through, and then fails `times` of them, or all for
        None.
        """
        for fault in self._injected_faults:
            is_active = fault.times is None or fault.fired < fault.times
            if is_active and re.search(fault.match, request_line):
                fault.after -= 1
                if fault.after < 0:
                    fault.fired += 1
                    raise ServiceError(fault.status, fault.code, fault.message)

    def _eks(self, region: str) -> _Eks:
        """Return a region's emulated EKS, which is made on first use."""
        return self._regions.setdefault(region, _Eks(region, self._delay, self.moto))

    def _add_samples(self) -> None:
        """Make the cluster `demo`, with its roles, a node group and three add-ons."""
        eks, subnets = self._eks(REGION), self.moto.default_subnets()
        role = self.moto.add_role("demo", "eks.amazonaws.com")
        node_role = self.moto.add_role("demo-nodes", "ec2.amazonaws.com")
        eks.create_cluster(
            {
                "name": "demo",
                "roleArn": role,
                "resourcesVpcConfig": {"subnetIds": subnets},
                "accessConfig": {"authenticationMode": "API"},
            }
        )
        group = {"nodegroupName": "workers", "subnets": subnets, "nodeRole": node_role}
        eks.create_nodegroup({"clusterName": "demo", **group})["nodegroup"]["status"] = "ACTIVE"
        for name, version in _SAMPLE_ADDONS.items():
            eks.install("demo", name, version)

    async def _load_once(self) -> None:
        """Load moto and the samples on first use: moto takes seconds and 200 MB."""
        async with self._loading:
            if not self._loaded:
                await asyncio.to_thread(self.moto.load)
                self._router = Router()
                if self._wants_samples:
                    self._add_samples()
                self._loaded = True


def _error_body(request: web.Request, error: ServiceError) -> str:
    """Write an error in its service's protocol: JSON for EKS, XML for IAM, STS and EC2."""
    if request.path != "/":  # Only EKS has paths; the other services take every call at the root.
        return json.dumps({"message": str(error)})
    element = f"<Error><Code>{error.code}</Code><Message>{error}</Message></Error>"
    if "/ec2/" in request.headers.get("Authorization", ""):
        return f"<Response><Errors>{element}</Errors></Response>"
    return f"<ErrorResponse>{element}</ErrorResponse>"
