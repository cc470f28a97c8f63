"""Shows the user's Helm the cluster as a release will find it, on a loopback port.

Helm renders truly only in a dry run against a server, and that fails where kconsole can go on: at
a kind whose CRD the chart has yet to install, at an object that is being adopted, and at the lock
of a run that has died. This view answers discovery and the release's record itself, and passes
only a chart's lookups on. So Helm needs no credentials, and can write nothing.
"""

import secrets
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

from aiohttp import web

from kconsole.model.body import Body
from kconsole.model.errors import TargetError
from kconsole.model.state import AppRef
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.kinds.secrets import own_values
from kconsole.providers.kubernetes.marks.app_marks import as_helm_member
from kconsole.providers.kubernetes.objects.gvk import SECRET, SECRET_API, APIResource
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord


class HelmView:
    """A read-only stand-in for the API server, against which Helm renders a chart."""

    def __init__(self, client: Client, app: AppRef, version: Body, *, allows_lookup: bool) -> None:
        self.release: ReleaseRecord | None = None
        """The revision that Helm upgrades; with None, it installs."""
        self.marks_objects_as_helms = False
        """Whether looked-up objects get Helm's ownership label and annotations for this release."""
        self.hidden: set[str] = set()
        """The URL paths of the objects that a chart's `lookup` is told do not exist."""
        self.secrets_read: set[str] = set()  # The Secrets' values that lookups got, to be masked.
        self._client = client
        self._app = app
        self._version = version  # The cluster's answer to /version.
        self.allows_lookup = allows_lookup  # If not, every lookup finds nothing.
        self._kinds_by_api_version: dict[str, dict[str, APIResource]] = {}
        """A group's preferred version comes first."""

    def offer(self, apis: Iterable[APIResource]) -> None:
        """Add kinds to those that discovery reports to Helm."""
        for api in apis:
            self._kinds_by_api_version.setdefault(api.api_version, {}).setdefault(api.kind, api)

    @asynccontextmanager
    async def served(self) -> AsyncIterator[str]:
        """Yield the server's URL. Its path is a secret, since other users can reach the port."""
        prefix, app = secrets.token_urlsafe(24), web.Application()
        app.router.add_get(f"/{prefix}/{{path:.*}}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0)
        await runner.setup()
        try:
            listener = socket.create_server(("127.0.0.1", 0))
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/{prefix}"
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.Response:
        """Answer a GET of Helm's: discovery and its release from here, a lookup from the cluster.

        A chart's lookup finds nothing if it is not allowed, or asks for a hidden object. The values
        of Secrets that it returns are remembered, to be masked. If asked, an object is shown with
        this release's label and annotations, so that Helm accepts those of other tools.
        """
        path = "/" + request.rel_url.raw_path.split("/", 2)[2]  # Less the secret prefix.
        lists_releases = "owner=helm" in request.query.get("labelSelector", "")
        if (answer := self._discovery(path)) is not None:
            return web.json_response(answer)
        if lists_releases and path == SECRET_API.path(self._app.namespace):
            items = [self.release.secret()] if self.release else []
            return web.json_response({"apiVersion": "v1", "kind": "SecretList", "items": items})
        if path in self.hidden or not self.allows_lookup:
            return _failure(HTTPStatus.NOT_FOUND, "not found")
        try:
            found = await self._client.get(path, dict(request.query))
        except TargetError as error:
            code = error.code if isinstance(error, ApiError) else HTTPStatus.BAD_GATEWAY
            return _failure(code, str(error))
        if found.get("kind") in (SECRET.kind, "SecretList"):
            self.secrets_read |= own_values(SECRET, found, *found.get("items") or ())
        must_mark = self.marks_objects_as_helms and "items" not in found
        return web.json_response(as_helm_member(found, self._app) if must_mark else found)

    def _discovery(self, path: str) -> Any:
        """Answer a question about the server or its kinds; None for any other."""
        if path == "/version":
            return self._version
        if path == "/api":
            return {"kind": "APIVersions", "versions": ["v1"]}
        if path == "/apis":
            return {"apiVersion": "v1", "kind": "APIGroupList", "groups": self._groups()}
        api_version = path.removeprefix("/apis/").removeprefix("/api/")
        if api_version not in self._kinds_by_api_version:
            return None
        resources = [
            {"name": a.plural, "kind": a.kind, "namespaced": a.namespaced, "verbs": sorted(a.verbs)}
            for a in self._kinds_by_api_version[api_version].values()
        ]
        return {"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}

    def _groups(self) -> list[Body]:
        """List the named API groups with their versions, as `/apis` does."""
        versions: dict[str, list[Body]] = {}
        for api_version in self._kinds_by_api_version:
            group, _, version = api_version.rpartition("/")
            versions.setdefault(group, []).append({"groupVersion": api_version, "version": version})
        return [
            {"name": group, "versions": of_group, "preferredVersion": of_group[0]}
            for group, of_group in versions.items()
            if group
        ]


def _failure(code: int, message: str) -> web.Response:
    """Build an error response in the form of a Kubernetes Status."""
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": message}
    reason = {"reason": "NotFound"} if code == HTTPStatus.NOT_FOUND else {}
    return web.json_response(status | reason | {"code": code}, status=code)
