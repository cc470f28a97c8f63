"""Lists, reads and writes the Secrets that hold apps' revisions."""

from dataclasses import replace
from http import HTTPStatus

from kconsole.model.errors import RefusedError, TargetError
from kconsole.model.state import AppRef
from kconsole.providers.kubernetes.client.answers import ApiError, may_have_been_applied
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.objects.gvk import SECRET_API
from kconsole.providers.kubernetes.ownership.managed_fields import APPLY_MANAGER
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord

_CACHE_SIZE = 24


class RecordStore:
    """Reads and writes revision Secrets, and keeps the last few that it has read."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._cache: dict[tuple[str, str], ReleaseRecord] = {}
        """By uid and resourceVersion: a chart's render and plan need the same revisions."""

    async def of_app(self, app: AppRef) -> list[ReleaseRecord]:
        """List an app's revisions, Helm's and ours, the oldest first, by their metadata alone."""
        query = {"labelSelector": f"name={app.name},owner in (helm,kconsole)"}
        found = await self.cluster.objects(SECRET_API, app.namespace, query, STRICTLY_METADATA)
        return sorted(filter(None, map(ReleaseRecord.of, found)), key=lambda record: record.number)

    async def load(self, listed: ReleaseRecord) -> ReleaseRecord:
        """Fetch the contents of a revision listed by its metadata alone; the last few are cached.

        One that has gone since comes back as it was listed.
        """
        key = listed.metadata["uid"], listed.metadata["resourceVersion"]
        if key not in self._cache:
            secret = await self.cluster.client.find(_path(listed))
            self._cache = dict(list(self._cache.items())[-_CACHE_SIZE:])
            self._cache[key] = (ReleaseRecord.of(secret) if secret else None) or listed
        return self._cache[key]

    async def create(self, record: ReleaseRecord) -> ReleaseRecord:
        """Store a new revision. Raise RefusedError if another run has taken its number."""
        try:
            return await self._write("POST", SECRET_API.path(record.app.namespace), record)
        except ApiError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
            raise RefusedError(
                f"Nothing was written: another run has released '{record.app.name}'. Plan again."
            ) from error

    async def update(self, record: ReleaseRecord) -> ReleaseRecord:
        """Store a revision again, unless someone else has since it was read."""
        return await self._write("PUT", _path(record), record)

    async def delete(self, record: ReleaseRecord) -> None:
        """Delete a revision's Secret, unless it is gone or has been made anew since it was read."""
        options = {"preconditions": {"uid": record.metadata["uid"]}}
        try:
            await self.cluster.client.request("DELETE", _path(record), body=options)
        except ApiError as error:
            if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    async def _write(self, method: str, path: str, record: ReleaseRecord) -> ReleaseRecord:
        """Send a revision, and if the answer is lost, see whether it has arrived."""
        client, secret = self.cluster.client, record.secret()
        try:
            response = await client.request(method, path, {"fieldManager": APPLY_MANAGER}, secret)
            stored = response.object_named(record.name)
        except TargetError as error:
            found = await client.find(_path(record)) if may_have_been_applied(error) else None
            if not found or found.get("data") != secret["data"]:
                raise
            stored = found
        return replace(record, metadata=stored["metadata"])


def _path(record: ReleaseRecord) -> str:
    return SECRET_API.path(record.app.namespace, record.name)
