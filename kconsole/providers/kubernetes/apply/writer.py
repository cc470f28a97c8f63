"""The only writes. Each is guarded, so that it lands on the previewed object or not at all."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from kconsole.model.body import Body, dig, same
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences
from kconsole.model.errors import KconsoleError, StalePlanError, TargetError, WriteUnconfirmedError
from kconsole.model.health import Phase
from kconsole.model.result import Applied
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.apply import rejections, requests
from kconsole.providers.kubernetes.apply.requests import MERGE, Request, Write
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.discovery import CRD, defined_by
from kconsole.providers.kubernetes.client.rest import ApiError, Response, may_have_landed
from kconsole.providers.kubernetes.objects import managed_fields
from kconsole.providers.kubernetes.objects.fields import (
    is_terminating,
    items,
    strip_server_fields,
    uid_of,
)
from kconsole.providers.kubernetes.status.readiness import health_of

_ATTEMPTS = 8
_SERVED_WITHIN = 60


class Writer:
    """One change's requests."""

    def __init__(self, cluster: Cluster, change: Change) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._change = change
        self._write: Write = change.previewed_write
        self._api = self._write.api
        self._address = change.state.address
        self._comments: list[str] = []

    async def apply(self) -> Applied:
        try:
            if self._change.action is Action.DELETE:
                return Applied(None, await self._delete())
            live = await (
                self._create() if self._change.action is Action.CREATE else self._update()
            )
        except ApiError as error:
            raise rejections.of_server(self._change.state, error, self._change.live) from None
        after = strip_server_fields(live, self._api)
        try:
            live = await self._settle_ownership(live)
        except KconsoleError as error:
            self._comments.append(
                f"Written, but who owns its fields could not be recorded: {error}"
            )
        if self._api.key == CRD and not is_terminating(live):
            live = await self._until_served(live)
        return Applied(after, live, tuple(self._comments))

    async def _create(self) -> Body:
        request = self._write.request
        assert request

        async def send(_: Body | None) -> Response:
            if asking := self._write.project_request:
                return await requests.post(
                    self._client, asking, _project_request(request.body), dry_run=False
                )
            return await request.create(self._client)

        def is_ours(live: Body | None) -> bool:
            makers = {owner.name for owner in managed_fields.field_managers(live)}
            return live is not None and (not makers or managed_fields.MANAGER in makers)

        return await self._guarded(None, send, landed=is_ours) or {}

    async def _update(self) -> Body:
        assert self._write.request
        assert self._change.live
        return await self._patch(
            self._change.live, lambda _: self._write.request, self._change.after
        )

    async def _delete(self) -> Body | None:
        live = self._change.live
        assert live

        def is_going(now: Body | None) -> bool:
            return uid_of(now) != uid_of(live) or is_terminating(now)

        answer = await self._guarded(
            live, lambda now: requests.delete(self._client, self._api, now or live), is_going
        )
        # The answer is the object while it lingers, and else may be a Status.
        return answer if uid_of(answer) == uid_of(live) and is_terminating(answer) else None

    async def _patch(
        self, live: Body, request_for: Callable[[Body], Request | None], expected: Body | None
    ) -> Body:
        async def send(current: Body | None) -> Response:
            request = request_for(current or live)
            assert request
            return await request.send(self._client, current)

        def has_landed(now: Body | None) -> bool:
            if now is None or expected is None or uid_of(now) != uid_of(live):
                return False
            return all(
                has_unknown(d.old)
                for d in differences(expected, strip_server_fields(now, self._api))
            )

        return await self._guarded(live, send, has_landed) or live

    async def _guarded(
        self,
        previewed: Body | None,
        send: Callable[[Body | None], Awaitable[Response]],
        landed: Callable[[Body | None], bool],
    ) -> Body | None:
        """Send until it lands. After a conflict or a lost answer, a read decides what follows."""
        current, doubt = previewed, None
        for attempt in range(_ATTEMPTS):
            try:
                answer = await send(current)
            except TargetError as error:
                conflict = isinstance(error, ApiError) and (
                    error.code == 409
                    or (previewed is not None and rejections.is_another_object(error))
                )
                if may_have_landed(error) and not (
                    isinstance(error, ApiError) and rejections.is_users_mistake(error)
                ):
                    doubt = error
                elif not conflict:
                    raise (self._uncertain(error) if doubt else error) from error
            else:
                told = " ".join(note.text for note in self._change.notes)
                self._comments += [
                    f"The server warns: {w}" for w in answer.warnings if w not in told
                ]
                return answer.body()
            try:
                current = await self._cluster.read(self._api, self._address)
            except TargetError as error:
                raise (self._uncertain(error) if doubt else error) from error
            if doubt and landed(current):
                return current
            going = current is None or (
                is_terminating(current) and uid_of(current) == uid_of(previewed)
            )
            if self._change.action is Action.DELETE and going:
                return current  # Someone else deleted it first, which is as good.
            if not self._same_content(previewed, current):
                raise (
                    self._uncertain(doubt)
                    if doubt
                    else StalePlanError("it has changed since the plan")
                )
            if doubt and attempt >= 2:
                raise self._uncertain(doubt)
        raise StalePlanError("it keeps changing")

    def _same_content(self, previewed: Body | None, current: Body | None) -> bool:
        if previewed is None or current is None:
            return previewed is current
        unmoved = same(
            strip_server_fields(previewed, self._api), strip_server_fields(current, self._api)
        )
        return (
            unmoved
            and uid_of(previewed) == uid_of(current)
            and is_terminating(previewed) == is_terminating(current)
        )

    def _uncertain(self, error: Exception) -> WriteUnconfirmedError:
        return WriteUnconfirmedError(
            f"it may or may not have been written; plan again to see. {error}"
        )

    async def _settle_ownership(self, live: Body) -> Body:
        """Requests that change who owns which field, and no content."""
        if self._write.adopt is not None:
            live = await self._patch(
                live, lambda _: Request(self._api, self._address, self._write.adopt), None
            )
            live = await self._patch(live, self._without_predecessors, None)
        for metadata in self._write.restore:
            live = await self._patch(live, partial(self._restoring, metadata), None)
        return live

    def _without_predecessors(self, live: Body) -> Request:
        def stays(owner: managed_fields.FieldManager) -> bool:
            inherited = self._write.inherits and owner.is_kubectl_apply
            return not inherited and (owner.name != managed_fields.MANAGER or owner.applies)

        entries = [
            e
            for e in items(live, "metadata", "managedFields")
            if stays(managed_fields.FieldManager(e))
        ]
        return self._metadata_patch({"managedFields": entries or [{}]})

    def _restoring(self, metadata: Body, live: Body) -> Request:
        if "managedFields" in metadata:
            status = [
                e
                for e in items(live, "metadata", "managedFields")
                if e.get("subresource") == "status"
            ]
            metadata = {"managedFields": [*metadata["managedFields"], *status]}
        return self._metadata_patch(metadata)

    def _metadata_patch(self, metadata: Body) -> Request:
        return Request(
            self._api, self._address, {"metadata": metadata}, MERGE, managed_fields.EDITOR
        )

    async def _until_served(self, definition: Body) -> Body:
        """A definition is not written until its objects can be."""
        deadline, pause = time.monotonic() + _SERVED_WITHIN, 0.1
        with suppress(TargetError):
            while time.monotonic() < deadline and health_of(definition).phase is not Phase.FAILED:
                if health_of(definition).ok:
                    catalog = await self._cluster.catalog(since=time.monotonic() - 0.1)
                    if all(
                        catalog.find(a.group, a.kind, a.version) for a in defined_by(definition)
                    ):
                        break
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, 1)  # A definition can be a megabyte.
                definition = await self._cluster.read(self._api, self._address) or definition
        return definition


def _project_request(project: Body) -> Body:
    annotations = dig(project, "metadata", "annotations", default={})
    return {
        "apiVersion": project["apiVersion"],
        "kind": "ProjectRequest",
        "metadata": {"name": project["metadata"]["name"]},
        "displayName": annotations.get("openshift.io/display-name", ""),
        "description": annotations.get("openshift.io/description", ""),
    }
