"""Holds a write as a value, so that the request which was previewed is the one that is sent."""

from dataclasses import field, replace
from typing import Any

from kconsole.model.body import Body, dig, put
from kconsole.model.errors import BusyError
from kconsole.model.state import Address, Removal
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.answers import ApiError, Response, UnexpectedAnswerError
from kconsole.providers.kubernetes.client.rest import Client, QueryParams
from kconsole.providers.kubernetes.objects.fields import template_path, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.ownership.managed_fields import APPLY_MANAGER

APPLY = "application/apply-patch+yaml"
MERGE = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
PATCH_TYPES = {
    "strategic-merge": "application/strategic-merge-patch+json",
    "merge": MERGE,
    "json": JSON_PATCH,
}


@value_class()
class Request:
    """One PATCH of one object: server-side apply, unless another content type is given."""

    api: APIResource
    address: Address
    body: Any = field(repr=False)
    content_type: str = APPLY
    manager: str = APPLY_MANAGER
    subresource: str = ""

    def with_metadata(self, name: str, value: Any) -> "Request":
        """Return a copy that also sets one field of the object's metadata."""
        if self.content_type == JSON_PATCH:
            operation = {"op": "replace", "path": f"/metadata/{name}", "value": value}
            return replace(self, body=[*self.body, operation])
        return replace(self, body=put(self.body, ("metadata", name), value))

    async def send(
        self, client: Client, onto: Body | None = None, *, dry_run: bool = False
    ) -> Response:
        """Send the patch. With `onto`, the server accepts it only at that resourceVersion."""
        request = self
        if version := dig(onto, "metadata", "resourceVersion"):
            request = request.with_metadata("resourceVersion", version)
        if self.content_type == APPLY and (uid := uid_of(onto)):
            # Apply ignores the version of an object that is gone, and would make it again.
            request = request.with_metadata("uid", uid)
        query: dict[str, str] = {"fieldManager": self.manager, "fieldValidation": "Strict"}
        if self.content_type == APPLY:
            # The plan has shown whose fields this takes, and has asked the user where it must.
            query["force"] = "true"
        path = f"{self.api.path(self.address.scope, self.address.name)}/{self.subresource}"
        path = path.removesuffix("/")
        response = await client.request(
            "PATCH", path, query, request.body, content_type=self.content_type, dry_run=dry_run
        )
        return _checked_to_be_object(response, self.address.name)

    async def create(self, client: Client, *, dry_run: bool = False) -> Response:
        """Apply the body only if the object does not exist."""
        # No object has this version, so an existing one gives a conflict and is left alone.
        return await self.send(client, {"metadata": {"resourceVersion": "1"}}, dry_run=dry_run)


async def post(
    client: Client, api: APIResource, body: Body, *, dry_run: bool, manager: str = APPLY_MANAGER
) -> Response:
    """Create an object by POST; raise if the server's answer is not that object."""
    query: QueryParams = {"fieldManager": manager, "fieldValidation": "Strict"}
    path = api.path(body["metadata"].get("namespace", ""))
    response = await client.request("POST", path, query, body, dry_run=dry_run)
    return _checked_to_be_object(response, body["metadata"]["name"])


async def delete(
    client: Client,
    api: APIResource,
    live: Body,
    how: Removal,
    *,
    dry_run: bool = False,
    orphan: bool = False,
) -> Response:
    """Delete exactly this instance of an object, and a workload's pods first, unless `orphan`."""
    # A workload, which has a pod template, is gone when its pods are, unless `how` leaves them to
    # the garbage collector. A policy is always given: without one, a Job would orphan them.
    waits_for_pods = template_path(live) and how is not Removal.BACKGROUND
    policy = "Foreground" if waits_for_pods else "Background"
    if orphan:
        policy = "Orphan"
    # Require the version that was read, so that undo's record is of what was really deleted.
    version = {} if dry_run else {"resourceVersion": live["metadata"]["resourceVersion"]}
    options = {"preconditions": {"uid": uid_of(live), **version}, "propagationPolicy": policy}
    path = api.path(live["metadata"].get("namespace", ""), live["metadata"]["name"])
    if how is Removal.EVICT:
        response = await _evict(client, path, live, dry_run=dry_run)
    else:
        at_once = {"gracePeriodSeconds": 0} if how is Removal.FORCE else {}
        response = await client.request("DELETE", path, body=options | at_once, dry_run=dry_run)
    answer = response.body()
    if (answer.get("kind"), answer.get("status")) == ("Status", "Success"):
        return response
    if dig(answer, "metadata", "name") != live["metadata"]["name"]:
        raise UnexpectedAnswerError("that of a delete")  # Neither a Status nor the object.
    return response


async def _evict(client: Client, path: str, pod: Body, *, dry_run: bool) -> Response:
    """Ask for exactly this pod's eviction; raise BusyError while a budget does not allow it."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {key: pod["metadata"][key] for key in ("name", "namespace")},
        "deleteOptions": {"preconditions": {"uid": uid_of(pod)}},
    }
    try:
        return await client.request(
            "POST", f"{path}/eviction", body=eviction, dry_run=dry_run, retry=False
        )
    except ApiError as error:
        if error.code != 429:
            raise
        raise BusyError(str(dig(error.causes, 0, "message", default=error))) from error


def _checked_to_be_object(response: Response, name: str) -> Response:
    """Return a write's answer; raise UnexpectedAnswerError if that is not the written object."""
    response.object_named(name)
    return response


@value_class()
class Write:
    """The requests that carry out one change. A delete needs only `api`."""

    api: APIResource
    request: Request | None = None
    adopt: Body | None = field(default=None, repr=False)
    """After a patch, the file whose fields kconsole then owns, as if it had applied it."""
    from_kubectl: bool = False
    """Whether adopting also removes the managedFields entries of `kubectl apply`."""
    predecessors: frozenset[str] = frozenset()
    """The other managers whose entries adopting removes."""
    restore: tuple[Body, ...] = field(default=(), repr=False)
    """After an undo, the patches of metadata that put ownership back."""
    orphan: bool = False
    """Whether a replace's delete leaves the object's pods for the new one to adopt."""
    by_post: bool = False
    """Whether to create by POST, for a user who lacks the right to patch that apply needs."""
    free_volume: Request | None = None
    """Before a claim is created, the patch that lets its released volume bind again."""
    project_request: APIResource | None = None
    """Where to ask for an OpenShift project that may not be created directly."""
