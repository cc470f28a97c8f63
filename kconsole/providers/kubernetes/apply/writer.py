"""Sends the real writes. Each is made on the very object that was previewed, or not at all."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from kconsole.model.body import Body, dig, same
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences
from kconsole.model.errors import KconsoleError, StalePlanError, TargetError, WriteUnconfirmedError
from kconsole.model.health import Readiness
from kconsole.model.provider import BlockedError
from kconsole.model.result import Applied
from kconsole.model.unknown import has_unknown
from kconsole.model.write_gate import WriteStoppedError
from kconsole.providers.kubernetes.apply import rejections, requests
from kconsole.providers.kubernetes.apply.obstacles import find_obstacle
from kconsole.providers.kubernetes.apply.requests import MERGE, Request, Write
from kconsole.providers.kubernetes.client.answers import ApiError, Response, may_have_been_applied
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects.fields import (
    format_time,
    is_terminating,
    items,
    strip_server_fields,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import CRD, apis_defined_by
from kconsole.providers.kubernetes.ownership import managed_fields
from kconsole.providers.kubernetes.ownership.takeover import manager_for
from kconsole.providers.kubernetes.status.kinds.cluster import definition

_MAX_ATTEMPTS = 8
_RESENDS_AFTER_LOST_ANSWER = 2


class Writer:
    """Sends the requests that the plan chose for one change, which `_write` holds.

    A write's answer is "lost" if, after a timeout or a 5xx, it may or may not have been made.
    """

    def __init__(self, cluster: Cluster, change: Change[Write]) -> None:
        """Take a planned change. Raise StateError if its object is on another cluster."""
        cluster.check_is_here(change.state.address)
        self._cluster = cluster
        self._client = cluster.client
        self._change = change
        self._write = change.previewed_write  # The requests that the plan chose, by dry run.
        self._api = self._write.api
        self._address = change.state.address
        self._manager = manager_for(change.state)
        self._result_notes: list[str] = []

    async def apply(self) -> Applied:
        """Send the change's create, update or delete, and return the result.

        Raise BlockedError if the server refuses it, with a test (`obstacle`) of which other change
        would cure that. The result has the object as returned (`live`), that without server fields
        (`after`), and for a CRD, a function that waits until its kind is served.
        """
        try:
            if self._change.action is Action.DELETE:
                return Applied(
                    after=None, live=await self._delete(), comments=tuple(self._result_notes)
                )
            live = await (
                self._create() if self._change.action is Action.CREATE else self._update()
            )
        except ApiError as error:
            explained = rejections.explain(self._change.state, error, self._change.live)
            obstacle = await find_obstacle(self._cluster, self._change.state, error)
            raise BlockedError(str(explained), obstacle) from None
        try:
            live = await self._record_ownership(live)
        except KconsoleError as error:
            self._result_notes.append(
                f"Written, but who owns its fields could not be recorded: {error}"
            )
        after = strip_server_fields(live, self._api)
        defines_kind = self._api.group_kind == CRD and not is_terminating(live)
        wait = partial(self._wait_until_served, live) if defines_kind else None
        return Applied(
            after=after, live=live, comments=tuple(self._result_notes), wait_until_usable=wait
        )

    async def _create(self) -> Body:
        """Create the object, and return it. For a claim, its volume's stale claimRef goes first."""
        request = self._write.request
        assert request
        if self._write.free_volume:
            await self._write.free_volume.send(self._client)

        async def send(_: Body | None) -> Response:
            """Send the create: as an OpenShift ProjectRequest, a POST or a server-side apply."""
            if project_requests := self._write.project_request:
                return await requests.post(
                    self._client, project_requests, _project_request(request.body), dry_run=False
                )
            if self._write.by_post:
                return await requests.post(
                    self._client, self._api, request.body, dry_run=False, manager=self._manager
                )
            return await request.create(self._client)

        def is_ours(live: Body | None) -> bool:
            """Tell whether a live object came from this create, whose answer was lost."""
            managers = {manager.name for manager in managed_fields.field_managers(live)}
            # An object with no managedFields shows no other author, and so is taken for ours.
            return live is not None and (not managers or self._manager in managers)

        # `previewed` is the object that the plan saw, and for a create it saw none.
        return await self._send_until_applied(previewed=None, send=send, was_applied=is_ours) or {}

    async def _update(self) -> Body:
        """Send the previewed patch, and return the resulting object."""
        assert self._write.request
        assert self._change.live
        return await self._patch(
            self._change.live,
            request_for=lambda _: self._write.request,
            expected=self._change.after,  # After a lost answer, this content shows it landed.
        )

    async def _delete(self) -> Body | None:
        """Delete the object, and return it if the answer shows it terminating; else None."""
        live = self._change.live
        assert live

        def is_deleted(now: Body | None) -> bool:
            """Tell whether the object is gone, terminating, or another under the same name."""
            return uid_of(now) != uid_of(live) or is_terminating(now)

        response = await self._send_until_applied(
            previewed=live,
            send=lambda now: requests.delete(
                self._client,
                self._api,
                now or live,
                self._change.state.options.removal,
                orphan=self._write.orphan,
            ),
            was_applied=is_deleted,
        )
        # The answer is the object while it lingers, and else may be a Status.
        return response if uid_of(response) == uid_of(live) and is_terminating(response) else None

    async def _patch(
        self, live: Body, request_for: Callable[[Body], Request | None], expected: Body | None
    ) -> Body:
        """Send the request made for the object's latest version, and return the result.

        `expected` is the content by which to recognise a write whose answer was lost.
        """

        async def send(current: Body | None) -> Response:
            """Build the request for the object's latest version, and send it."""
            request = request_for(current or live)
            assert request
            return await request.send(self._client, current)

        def was_applied(now: Body | None) -> bool:
            """Tell whether the object has the expected content, bar values that were not known."""
            if now is None or expected is None or uid_of(now) != uid_of(live):
                return False
            return all(
                has_unknown(d.old)
                for d in differences(expected, strip_server_fields(now, self._api))
            )

        return await self._send_until_applied(live, send, was_applied) or live

    async def _send_until_applied(
        self,
        previewed: Body | None,
        send: Callable[[Body | None], Awaitable[Response]],
        was_applied: Callable[[Body | None], bool],
    ) -> Body | None:
        """Send a write at the previewed resourceVersion, and return the resulting object.

        After a conflict or a lost answer, read the object: if only its status has changed, send
        again; if its content has, raise StalePlanError or WriteUnconfirmedError. `was_applied`
        tells from the object whether a write whose answer was lost has landed.
        """
        current, lost_answer = previewed, None
        for attempt in range(_MAX_ATTEMPTS):
            try:
                response = await send(current)
            except WriteStoppedError:  # This attempt was not sent; an earlier one may have landed.
                if lost_answer:
                    raise self._unconfirmed_error(lost_answer) from None
                raise
            except TargetError as error:
                is_conflict = isinstance(error, ApiError) and (
                    rejections.is_conflict(error)
                    or (previewed is not None and rejections.is_gone_or_replaced(error))
                )
                # Some sure refusals come as a 5xx, such as that of a webhook which is down.
                if may_have_been_applied(error) and not (
                    isinstance(error, ApiError) and rejections.is_refused_before_storage(error)
                ):
                    lost_answer = error
                elif not is_conflict:
                    raise (self._unconfirmed_error(error) if lost_answer else error) from error
            else:
                self._note_new_warnings(response)
                return response.body()
            try:
                current = await self._cluster.read(self._api, self._address)
            except TargetError as error:
                raise (self._unconfirmed_error(error) if lost_answer else error) from error
            if lost_answer and was_applied(current):
                return current
            deleted = current is None or (
                is_terminating(current) and uid_of(current) == uid_of(previewed)
            )
            if self._change.action is Action.DELETE and deleted:
                return current  # Someone else deleted it first, which is as good.
            if not self._same_content(previewed, current):
                raise (
                    self._unconfirmed_error(lost_answer)
                    if lost_answer
                    else StalePlanError("it has changed since the plan")
                )
            if lost_answer and attempt >= _RESENDS_AFTER_LOST_ANSWER:
                raise self._unconfirmed_error(lost_answer)
        raise StalePlanError("it keeps changing")

    def _note_new_warnings(self, response: Response) -> None:
        """Add the server's warnings to the result's notes, bar those that a note has already."""
        noted = " ".join(note.text for note in self._change.notes)
        noted += " ".join(self._result_notes)
        new_warnings = [warning for warning in response.warnings if warning not in noted]
        self._result_notes += [f"The server warns: {warning}" for warning in new_warnings]

    def _same_content(self, previewed: Body | None, current: Body | None) -> bool:
        """Tell whether an object is the previewed one, bar status and server-set metadata."""
        if previewed is None or current is None:
            return previewed is current
        is_same_content = same(
            strip_server_fields(previewed, self._api), strip_server_fields(current, self._api)
        )
        return (
            is_same_content
            and uid_of(previewed) == uid_of(current)
            and is_terminating(previewed) == is_terminating(current)
        )

    def _unconfirmed_error(self, error: Exception) -> WriteUnconfirmedError:
        """Build the error for a write whose answer was lost, so that its outcome is not known."""
        return WriteUnconfirmedError(
            f"it may or may not have been written; plan again to see. {error}"
        )

    async def _record_ownership(self, live: Body) -> Body:
        """Send the follow-up requests that change managedFields, and no content.

        After a patch, the file (`adopt`) is applied to own its fields, and the entries of the tools
        taken over from are dropped. After an undo, the recorded metadata (`restore`) is put back.
        No `expected` content can show that such a request has landed, so a lost one is sent again.
        """
        if self._write.adopt is not None:
            live = await self._patch(
                live,
                request_for=lambda _: Request(
                    self._api, self._address, self._write.adopt, manager=self._manager
                ),
                expected=None,
            )
            live = await self._patch(
                live, request_for=self._drop_predecessors_request, expected=None
            )
        for metadata in self._write.restore:
            live = await self._patch(
                live, request_for=partial(self._restore_metadata_request, metadata), expected=None
            )
        return live

    def _drop_predecessors_request(self, live: Body) -> Request:
        """Build the patch that drops the managedFields entries of the tools taken over from.

        Those are `predecessors`, and with `from_kubectl` also `kubectl apply`. Our own Update entry
        goes too, as our Apply entry replaces it. A list of one empty entry clears managedFields.
        """

        def stays(manager: managed_fields.FieldManager) -> bool:
            """Tell whether an entry is neither a predecessor's nor that of our interim patch."""
            inherited = (self._write.from_kubectl and manager.is_kubectl_apply) or (
                manager.name in self._write.predecessors and not manager.subresource
            )
            return not inherited and (manager.name != self._manager or manager.is_apply)

        entries = items(live, "metadata", "managedFields")
        ours = [e for e in entries if e.get("manager") == self._manager]
        # An apply that changes nothing gets no time, so our entry inherits that of the patch.
        latest_time = max(({"time": e["time"]} for e in ours if "time" in e), key=str, default={})
        kept = [e for e in entries if stays(managed_fields.FieldManager(e))]
        kept = [latest_time | e if e in ours else e for e in kept]
        return self._metadata_patch({"managedFields": kept or [{}]})

    def _restore_metadata_request(self, metadata: Body, live: Body) -> Request:
        """Build an undo's patch that puts recorded metadata back, keeping the status's managers.

        A managedFields entry that changes gets the time of the undo's write, so that the object's
        timeline, which is built from these times, shows the undo.
        """
        if "managedFields" in metadata:
            current = items(live, "metadata", "managedFields")
            status = [e for e in current if e.get("subresource") == "status"]
            before_undo = items(self._change.live, "metadata", "managedFields")
            times_of_undo = (
                e["time"] for e in current if "time" in e and e not in (*before_undo, *status)
            )
            undo_time = {"time": max(times_of_undo, default=format_time(time.time()))}
            restored = (e if e in current else e | undo_time for e in metadata["managedFields"])
            metadata = {"managedFields": [*restored, *status]}
        return self._metadata_patch(metadata)

    def _metadata_patch(self, metadata: Body) -> Request:
        """Build a merge patch of the object's metadata alone, as the field manager for edits."""
        return Request(
            self._api, self._address, {"metadata": metadata}, MERGE, managed_fields.EDIT_MANAGER
        )

    async def _wait_until_served(self, crd: Body) -> Body:
        """Poll until discovery lists a CRD's versions, and return the CRD as it was last read.

        Give up if it fails, is deleted or cannot be read.
        """
        pause = 0.1
        with suppress(TargetError):
            # `definition` judges a CRD by its conditions: it is ok once it is Established.
            while definition(crd).health.readiness is not Readiness.FAILED:
                if definition(crd).health.ok:
                    # Redo discovery, unless that was done in the last tenth of a second.
                    catalog = await self._cluster.catalog(since=time.monotonic() - 0.1)
                    if all(catalog.find(a.group_kind, a.version) for a in apis_defined_by(crd)):
                        break
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, 1)  # Back off, since a CRD can be a megabyte to read.
                if (latest := await self._cluster.read(self._api, self._address)) is None:
                    break
                crd = latest
        return crd


def _project_request(project: Body) -> Body:
    """Build the ProjectRequest by which an OpenShift user asks for a project."""
    annotations = dig(project, "metadata", "annotations", default={})
    return {
        "apiVersion": project["apiVersion"],
        "kind": "ProjectRequest",
        "metadata": {"name": project["metadata"]["name"]},
        "displayName": annotations.get("openshift.io/display-name", ""),
        "description": annotations.get("openshift.io/description", ""),
    }
