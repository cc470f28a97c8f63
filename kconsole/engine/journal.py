"""Records one run on disk, ahead of each write, so that even a crashed run can be undone.

Format 1 is JSON Lines. The first line is the run's header. A later line has the number `n` of a
change and those of its fields that are new, or else is about the run as a whole. The keys below are
that format: they never change, and one that is added must be one that earlier releases can ignore.
"""

import asyncio
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from kconsole.model.body import MISSING, Body, FieldPath, format_path, overlap, paths_where
from kconsole.model.change import Change
from kconsole.model.errors import RefusedError
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, mask_secrets
from kconsole.model.provider import Provider
from kconsole.model.result import Applied, Result
from kconsole.model.unknown import unknown_paths

FORMAT = 1

_SYNC_WINDOW_SECONDS = 0.01
"""How long a sync waits for the lines of other writes, so that one fsync covers them all."""

Fields = dict[str, Any]
"""Some or all of the stored fields of one change."""


class NotRecordedError(RefusedError):
    """A write is refused because the disk failed: what is not recorded could not be undone."""

    def __init__(self, error: OSError) -> None:
        self.why = f"it could not be recorded for undo: {error}"
        super().__init__(f"Not written, since {self.why}")


class WriteStage(StrEnum):
    """How far a recorded change got."""

    PLANNED = "planned"
    """Nothing was written: it was not sent, or the target rejected it."""
    SENT = "sent"
    """The write was about to go out. Unless a later line says more, it may have been made."""
    WRITTEN = "written"


class AttemptOutcome(StrEnum):
    """How an attempt to write ended as a whole. The values appear in the history."""

    OK = "ok"
    PARTIAL = "partial"
    """It did all that it could, which was less than was asked."""
    FAILED = "failed"
    REFUSED = "refused"
    """It was stopped before its first write."""
    UNCHANGED = "unchanged"


@dataclass
class Journal:
    """Appends to one run's file. With no path, the run has nothing to record."""

    id: str = ""
    path: Path | None = None
    unmasked: dict[int, Fields] = field(default_factory=dict)
    """The bodies that hold secrets, by the number of their change. They never reach the disk."""
    _number_by_key: dict[int, int] = field(default_factory=dict)
    """Each change's number `n` in the file, by the key of its state."""
    _stored_by_number: dict[int, Fields] = field(default_factory=dict)
    """What the file says so far of each change, by its number."""
    _appended_size: int = 0
    """The bytes in the file's whole lines."""
    _synced_size: int = 0
    _syncing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def record_planned(
        self, change: Change, provider: Provider, identity: str, requires: Sequence[int]
    ) -> None:
        """Record a change before the run's first write.

        `identity` is the id of its cluster or account, "route" how to reach that, and "target" its
        name for people. `requires` has the numbers, in this file, of the changes that it needs.
        """
        self._number_by_key[change.state.key] = len(self._number_by_key)
        address, options = change.state.address, change.state.options
        target_ref = provider.target_ref
        fields = {
            "type": change.state.type,
            "address": {
                "target": provider.server or address.target,
                "group": address.group,
                "kind": address.kind,
                "scope": address.scope,
                "name": address.name,
            },
            "route": {
                "provider": target_ref.provider,
                "context": target_ref.context,
                "kubeconfig": target_ref.kubeconfig,
            },
            "target": change.target,
            "identity": identity,
            "requires": list(requires),
            "waiting": {
                "wait": options.wait,
                "timeouts": dict(options.timeouts),
                "intervals": dict(options.intervals),
            },
        }
        self._update(
            change, fields | self._fields_at(WriteStage.PLANNED, change, provider, applied=None)
        )

    async def record_sending(self, change: Change, provider: Provider) -> None:
        """Record on the disk that a write is about to go out; raise NotRecordedError if that fails.

        Writes that start together share one fsync, so that the record outlasts a power cut cheaply.
        """
        self._update(change, self._fields_at(WriteStage.SENT, change, provider, applied=None))
        size_to_sync = self._appended_size
        async with self._syncing:
            if self.path and self._synced_size < size_to_sync:
                await asyncio.sleep(_SYNC_WINDOW_SECONDS)  # Let other writes add their lines.
                # The first time, sync the folder too, since it holds the new file's name.
                paths = [self.path] if self._synced_size else [self.path, self.path.parent]
                size = self._appended_size
                with refusing_on_disk_errors():
                    await asyncio.to_thread(_sync, paths)
                self._synced_size = size

    def record_rejected(self, change: Change) -> None:
        """Set a rejected write's stage back to PLANNED, so that there is nothing to undo."""
        with suppress(RefusedError):
            self._update(change, {"stage": WriteStage.PLANNED})

    def record_written(self, change: Change, applied: Applied, provider: Provider) -> None:
        """Record the target's answer to a write."""
        # Ignore a disk error: the write is made, and the line from before it is enough to undo it.
        with suppress(RefusedError):
            self._update(change, self._fields_at(WriteStage.WRITTEN, change, provider, applied))

    def record_result(self, result: Result) -> None:
        """Record how a change ended, if it is one that writes."""
        if result.change.state.key in self._number_by_key:
            with suppress(RefusedError):
                self._update(result.change, {"outcome": result.outcome})

    def record_end(self, verdict: AttemptOutcome) -> None:
        """Mark the run as finished, with its verdict unless that is OK. A disk error is ignored."""
        with suppress(RefusedError):
            if verdict is not AttemptOutcome.OK:
                self.append({"verdict": verdict})
            self.append({"finished": True})

    def discard(self) -> None:
        """Delete the file, and record nothing more."""
        if self.path:
            with suppress(OSError):
                self.path.unlink()
        self.path = None

    def append(self, line: Body) -> None:
        """Add one line to the file, if there is one. Raise NotRecordedError if the disk fails."""
        if self.path:
            data = json.dumps(line, separators=(",", ":")).encode() + b"\n"
            with refusing_on_disk_errors(), open(self.path, "ab", opener=_open_private) as file:
                if file.tell() > self._appended_size:
                    # An append that failed has left a part of its line.
                    file.truncate(self._appended_size)
                file.write(data)
            self._appended_size += len(data)

    def _fields_at(
        self, stage: WriteStage, change: Change, provider: Provider, applied: Applied | None
    ) -> Fields:
        """Build the fields to store of a change at a stage of its write, with secrets masked.

        `applied` is the target's answer, once there is one. The real bodies are kept in memory, in
        `unmasked`, so that this process can still undo the change. "not_masks" lists the fields
        whose real value only looks like a mask.
        """
        after = applied.after if applied else change.after
        if change.secret_paths:
            number = self._number_by_key[change.state.key]
            self.unmasked[number] = {"before": change.before, "after": after, "masked": False}
        return {
            "stage": stage,
            "action": change.action,
            "before": mask_secrets(change.before, change.secret_paths),
            "after": mask_secrets(after, change.secret_paths, change.before),
            "unknown": unknown_paths(after),  # Fields whose values are known only after apply.
            "masked": bool(change.secret_paths),
            "not_masks": _mask_lookalikes(change.secret_paths, change.before, after),
            "memo": provider.undo_data(change, applied),
        }

    def _update(self, change: Change, fields: Fields) -> None:
        """Append a line with a change's number `n`, and those of its fields that have changed."""
        number = self._number_by_key[change.state.key]
        stored = self._stored_by_number.setdefault(number, {})
        changed = {key: value for key, value in fields.items() if stored.get(key, MISSING) != value}
        self.append({"n": number, **changed})
        stored.update(changed)


def _sync(paths: Sequence[Path]) -> None:
    """Have the kernel write these files or folders to the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _mask_lookalikes(secret_paths: Sequence[FieldPath], *bodies: Body | None) -> list[str]:
    """Name the fields that are not secret, and whose real value reads like a mask: "(hidden)"."""
    # An undo would otherwise take them for secrets. With no secrets it looks for no masks.
    return [
        format_path(path)
        for body in (bodies if secret_paths else ())
        for mask in (HIDDEN, HIDDEN_CHANGED)
        for path in paths_where(body, mask)
        if not any(overlap(path, secret) for secret in secret_paths)
    ]


def _open_private(path: str, flags: int) -> int:
    """Open a file so that, if it is new, only the user can read it."""
    return os.open(path, flags, 0o600)


@contextmanager
def refusing_on_disk_errors() -> Iterator[None]:
    """Turn an OSError into a NotRecordedError."""
    try:
        yield
    except OSError as error:
        raise NotRecordedError(error) from error
