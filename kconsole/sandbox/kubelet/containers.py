"""Finds the simulated container that a request to the kubelet is about."""

import asyncio
import time
from collections.abc import Mapping

from aiohttp import web

from kconsole.model.body import Body, dig
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.fields import container_status, uid_of
from kconsole.providers.kubernetes.objects.gvk import POD_API
from kconsole.sandbox.failures import image_tag

_CHECK_SECONDS = 2


@value_class()
class SimulatedContainer:
    """One container of a pod, as it was when the request came."""

    pod: Body
    name: str

    @property
    def pod_name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def status(self) -> Body:
        return container_status(self.pod, self.name)

    @property
    def image(self) -> str:
        return str(self.status.get("image", ""))

    @property
    def tag(self) -> str:
        return image_tag(self.image)

    @property
    def is_running(self) -> bool:
        return dig(self.status, "state", "running") is not None


class Pods:
    """Reads the node's pods, and knows when each one stopped."""

    def __init__(self, client: Client, stop_times: Mapping[str, float]) -> None:
        """Take `stop_times`, where the node notes when each deleted pod stops, by its uid."""
        self._client = client
        self._stop_times = stop_times

    async def requested_pod(self, request: web.Request) -> Body:
        """Read the pod in a request's path; answer 404 if it is gone."""
        name = request.match_info["pod"]
        pod = await self._client.find(POD_API.path(request.match_info["namespace"], name))
        if pod is None:
            raise web.HTTPNotFound(text=f'pod "{name}" does not exist')
        return pod

    async def requested_container(self, request: web.Request) -> SimulatedContainer:
        """Read the pod in a request's path, and return the container that the path names."""
        return SimulatedContainer(
            await self.requested_pod(request), request.match_info["container"]
        )

    def stop_time(self, pod: Body) -> float:
        """Return the Unix time at which a pod's containers stop; infinite if it is not deleted."""
        return self._stop_times.get(uid_of(pod), float("inf"))

    async def until_ended(self, container: SimulatedContainer) -> None:
        """Return once this run of a container is over: it has ended, or its pod has."""
        path = POD_API.path(container.pod["metadata"]["namespace"], container.pod_name)
        while time.time() < self.stop_time(container.pod):
            await asyncio.sleep(_CHECK_SECONDS)
            now = SimulatedContainer(await self._client.find(path) or {}, container.name)
            if not now.is_running or now.status["containerID"] != container.status["containerID"]:
                return
