"""Calls moto within this process, so that it needs no port of its own."""

import asyncio
import os
from typing import Any

from aiohttp import web

ACCOUNT = "123456789012"
REGION = "us-east-1"
KUBERNETES_VERSION = "1.33"


class Moto:
    """moto's WSGI application and its EKS backend. Call `load` before anything else."""

    _client: Any
    _backends: Any

    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()

    def load(self) -> None:
        """Import and configure moto, which blocks for seconds."""
        os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
        from moto.eks import models
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
        from werkzeug.test import Client

        # moto's own are a version that no add-on fits, and an address at amazonaws.com.
        models.DEFAULT_KUBERNETES_VERSION = KUBERNETES_VERSION
        models.ENDPOINT_TEMPLATE = "https://cluster.eks.invalid"
        self._backends = models.eks_backends
        self._client = Client(DomainDispatcherApplication(create_backend_app))

    def cluster(self, name: str) -> Any:
        """Return moto's own mutable object for an EKS cluster; None if there is none."""
        return self._backends[ACCOUNT][REGION].clusters.get(name)

    def add_cluster(self, name: str) -> None:
        network = {"subnetIds": ["subnet-0a000000", "subnet-0b000000"]}
        self._backends[ACCOUNT][REGION].create_cluster(
            name, f"arn:aws:iam::{ACCOUNT}:role/{name}", network
        )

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
