"""Calls moto within this process, so that it needs no port of its own."""

import asyncio
import os
from typing import Any

from aiohttp import web

ACCOUNT = "123456789012"
REGION = "us-east-1"


class Moto:
    """moto's WSGI application, for IAM, EC2 and STS. Call `load` before anything else."""

    _client: Any

    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()

    def load(self) -> None:
        """Import and configure moto, which blocks for seconds."""
        os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
        from werkzeug.test import Client

        self._client = Client(DomainDispatcherApplication(create_backend_app))

    def default_subnets(self) -> list[str]:
        """Return the ids of two subnets of the default VPC, in two zones."""
        from moto.ec2.models import ec2_backends

        subnets = ec2_backends[ACCOUNT][REGION].describe_subnets()
        return [subnet.id for subnet in subnets[:2]]

    async def handle(self, request: web.Request) -> web.Response:
        """Pass a request to moto, one at a time, and return its response."""
        data = await request.read()
        async with self._one_at_a_time:
            response = await asyncio.to_thread(
                self._client.open,
                request.raw_path,
                method=request.method,
                headers=list(request.headers.items()),
                data=data,
            )
        headers = {
            k: v for k, v in response.headers if k.lower() in ("content-type", "x-amzn-errortype")
        }
        return web.Response(status=response.status_code, body=response.get_data(), headers=headers)
