"""Reads and writes the Secret that holds one revision of an app.

A chart's is Helm's own record. That of plain files has the same shape under another name, with
`format` 1, and with `objects` in place of Helm's `manifest` and `hooks`. Both are stored data.
"""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import Self

from kconsole.model.body import Body, dig
from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import InputError
from kconsole.model.state import AppRef
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.marks.app_marks import HELM_RECORD_PREFIX, RECORD_PREFIX
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.release import helm_manifest

FORMAT = 1
MAX_BYTES = 2**20
"""What a Secret holds."""
_HELM_SYSTEM_LABELS = ("name", "owner", "status", "version", "createdAt", "modifiedAt")
_SIGNATURE = re.compile(r" \(kconsole; by (.*?)(?:; commit ([0-9a-f]+))?\)$")
"""Ends a description, which is the only place where Helm keeps what it does not know."""


class RevisionStatus(StrEnum):
    """Helm's words for how a revision stands."""

    INSTALLING = "pending-install"
    UPGRADING = "pending-upgrade"
    ROLLING_BACK = "pending-rollback"
    DEPLOYED = "deployed"
    SUPERSEDED = "superseded"
    FAILED = "failed"
    UNINSTALLING = "uninstalling"
    UNINSTALLED = "uninstalled"


@value_class()
class ReleaseRecord:
    """One revision of an app, as its Secret holds it."""

    app: AppRef
    is_helm: bool
    number: int
    status: str
    document: Body = field(default_factory=dict, repr=False)
    """Empty if only the Secret's metadata has been read, or if it is damaged."""
    metadata: Body = field(default_factory=dict, repr=False)
    """The Secret's; empty until it is stored."""

    @classmethod
    def of(cls, secret: Body) -> Self | None:
        """Read a Secret, or its metadata alone; None if it is no revision."""
        metadata = secret["metadata"]
        labels = metadata.get("labels", {})
        if not labels.get("version", "").isdecimal():
            return None
        app = AppRef(labels.get("name", ""), metadata["namespace"])
        is_helm = labels.get("owner") == "helm"
        document = _decoded(dig(secret, "data", "release", default=""))
        return cls(
            app, is_helm, int(labels["version"]), labels.get("status", ""), document, metadata
        )

    @property
    def name(self) -> str:
        """Return the name of its Secret."""
        prefix = HELM_RECORD_PREFIX if self.is_helm else RECORD_PREFIX
        return str(self.metadata.get("name") or f"{prefix}{self.app.name}.v{self.number}")

    @property
    def is_good(self) -> bool:
        """Tell whether its run succeeded, be it the latest revision or a superseded one."""
        return self.status in (RevisionStatus.DEPLOYED, RevisionStatus.SUPERSEDED)

    @property
    def is_pending(self) -> bool:
        """Tell whether its run is under way, or has died. To Helm, that is a lock."""
        return self.status.startswith("pending")

    @property
    def is_ours(self) -> bool:
        """Tell whether kconsole made this revision: it signs those that it writes for Helm."""
        return not self.is_helm or self.signature is not None

    @property
    def signature(self) -> tuple[str, str] | None:
        """Parse the author and git commit that kconsole appends to the description; else None."""
        found = _SIGNATURE.search(self._signed_description)
        return (found[1], found[2] or "") if found else None

    @property
    def description(self) -> str:
        """Return its description, without the author and commit that kconsole appends."""
        return _SIGNATURE.sub("", self._signed_description)

    @cached_property
    def objects(self) -> list[ReleasedObject]:
        """Return the revision's manifests, hooks included; raise InputError if unreadable."""
        if self.is_helm:
            return helm_manifest.objects_in(self.document)
        # The record of plain files lists each body, with the paths of its `ignore_changes`.
        if self.document.get("format", FORMAT) != FORMAT:
            raise InputError(f"The Secret {self.name} was written by a newer kconsole.")
        return [
            ReleasedObject(each["body"], ignored=tuple(map(tuple, each.get("ignored", ()))))
            for each in self.document.get("objects", ())
        ]

    def signed(self, status: RevisionStatus, description: str, author: str, commit: str) -> Self:
        """Return a copy with a new status, and a description that ends in its author and commit."""
        by = f"by {author}; commit {commit}" if commit else f"by {author}"
        info = self.document.get("info", {}) | {"description": f"{description} (kconsole; {by})"}
        return replace(self, document=self.document | {"info": info}).with_status(status)

    def with_status(self, status: RevisionStatus) -> Self:
        """Return a copy with another status, in its document too."""
        info = self.document.get("info", {}) | {"status": status.value}
        return replace(self, status=status, document=self.document | {"info": info})

    def has_the_objects_of(self, other: "ReleaseRecord") -> bool:
        """Tell whether two revisions hold the same manifests, bar hooks."""
        return sorted(self._canonical_objects()) == sorted(other._canonical_objects())

    def has_the_inputs_of(self, other: "ReleaseRecord") -> bool:
        """Tell whether two revisions were rendered from the same chart and values."""
        return self._inputs() == other._inputs()

    def secret(self) -> Body:
        """Build this revision's Secret, keeping any labels that people have added to it."""
        system_labels = {
            "name": self.app.name,
            "owner": "helm" if self.is_helm else "kconsole",
            "status": str(self.status),
            "version": str(self.number),
        }
        metadata = {"name": self.name, "namespace": self.app.namespace}
        metadata |= {k: v for k, v in self.metadata.items() if k == "resourceVersion"}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata | {"labels": self.metadata.get("labels", {}) | system_labels},
            "type": "helm.sh/release.v1" if self.is_helm else "kconsole/revision.v1",
            "data": {"release": base64.b64encode(self.packed).decode()},
        }

    @cached_property
    def packed(self) -> bytes:
        """Encode its document as Helm does: JSON, gzipped, in base64."""
        text = json.dumps(self.document, separators=(",", ":"))
        return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0))

    @property
    def _signed_description(self) -> str:
        return str(dig(self.document, "info", "description", default=""))

    def _canonical_objects(self) -> Iterator[str]:
        """Write each of its objects, bar hooks, as JSON that can be compared."""
        bodies = (each.body for each in self.objects if not hook_events(each.body))
        return (json.dumps(body, sort_keys=True) for body in bodies)

    def _inputs(self) -> list[object]:
        """Pick the values, chart version and templates that it was rendered from.

        Helm 3 and 4 write these alike.
        """
        chart = self.document.get("chart")
        return [
            self.document.get("config") or {},
            dig(chart, "values") or {},
            [dig(chart, "metadata", key) for key in ("name", "version", "appVersion")],
            {each.get("name"): each.get("data") for each in dig(chart, "templates", default=())},
        ]


def following(
    latest: ReleaseRecord | None, app: AppRef, document: Body, *, is_helm: bool
) -> ReleaseRecord:
    """Make the next revision of an app from a document, which may be an earlier revision's."""
    number, now = (latest.number if latest else 0) + 1, datetime.now(UTC).isoformat()
    earlier = latest.document if latest else {}
    first = dig(earlier, "info", "first_deployed") or now
    info = document.get("info", {}) | {"first_deployed": first, "last_deployed": now}
    identity = {"name": app.name, "namespace": app.namespace, "version": number, "info": info}
    # Keep the labels that people gave the latest revision, but not those that Helm sets.
    labels = dig(latest and latest.metadata, "labels", default={})
    metadata = {"labels": {k: v for k, v in labels.items() if k not in _HELM_SYSTEM_LABELS}}
    # The caller gives it a status before it is stored.
    return ReleaseRecord(
        app, is_helm, number, status="", document=document | identity, metadata=metadata
    )


def plain_document(objects: Sequence[ReleasedObject]) -> Body:
    """Build a revision's content for plain files: each manifest, with its `ignore_changes`."""
    stored = [{"body": o.body, **({"ignored": o.ignored} if o.ignored else {})} for o in objects]
    return {"format": FORMAT, "objects": stored}


def _decoded(data: str) -> Body:
    """Decode the `release` value of a revision's Secret; empty if it is missing or damaged."""
    try:
        document = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(data))))
    except (ValueError, OSError, EOFError, zlib.error):
        return {}
    return document if isinstance(document, dict) else {}
