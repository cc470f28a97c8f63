"""Writes and reads the folder that holds one cluster's recording. `lines.py` has the format.

Each recorder appends to files of its own, and holds a lock on the latest. So two cannot corrupt
each other, and a reader can tell whether one is still running.

A span is a period in which no change to one kind was missed; `OPEN` is the end of one that goes on.
An `Alive` line says that the recorder was still running at that time.
"""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

import msgspec

from kconsole.model.coverage import OPEN, Span
from kconsole.model.errors import KconsoleError
from kconsole.model.text import pluralize
from kconsole.model.timeline import Recordable, Records
from kconsole.providers.kubernetes.recording import lines
from kconsole.providers.kubernetes.recording.lines import FORMAT, Alive, Header, SpanLine
from kconsole.providers.kubernetes.recording.memory import MAX_AGE_SECONDS

MAX_BYTES = 64 * 2**20
"""For each cluster."""
FILE_BYTES = 4 * 2**20
ALIVE_SECONDS = 10
_FILE_SECONDS = 3600
_SUFFIX = ".jsonl"


class NotStoredError(KconsoleError):
    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(
            f"The recording has stopped, since {folder} cannot be written: {error.strerror}. "
            "All that was shown is on the disk."
        )


class RecordingWriter:
    """Appends to one recorder's files, and deletes the oldest of anyone's to make room."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._id = secrets.token_hex(4)  # Tells this recorder's files from those of others.
        self._file: FileIO | None = None
        self._opened_at = 0.0
        self._open_spans: dict[int, Span] = {}  # The periods of watching that still go on.
        self._alive_at = 0.0  # The time up to which everything has been written.
        self._has_failed = False  # After a failed write, nothing more is written.

    def append(
        self, entries: Sequence[Recordable], spans: Sequence[tuple[int, Span]], now: float
    ) -> None:
        """Write and fsync entries, spans, and an `Alive` line that says all is known until `now`.

        A span is a numbered period in which a watch missed nothing. Raise NotStoredError if the
        disk fails. Nothing more is written then: a later line would claim that none is missing.
        """
        if self._has_failed:
            return
        try:
            file = self._current_file(now)
            written = [*map(lines.entry_line, entries), *(lines.span_line(*s) for s in spans)]
            _write_all(file, b"".join(map(lines.encoded, [*written, Alive(now)])))
        except OSError as error:
            self._has_failed = True
            raise NotStoredError(self._folder, error) from error
        self._alive_at = now
        # The next file will begin by repeating the spans that have not ended, from this time on.
        self._open_spans = {
            number: span
            for number, span in (self._open_spans | dict(spans)).items()
            if span.end == OPEN
        }

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _current_file(self, now: float) -> FileIO:
        """Return the file to append to, which is a new one once the last is large or old."""
        if self._file and now - self._opened_at < _FILE_SECONDS:
            status = os.fstat(self._file.fileno())
            if status.st_size < FILE_BYTES and status.st_nlink:  # Else someone has deleted it.
                return self._file
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{datetime.fromtimestamp(now, UTC):%Y%m%d-%H%M%S-%f}-{self._id}{_SUFFIX}"
        file = FileIO(self._folder / name, "x", opener=lambda p, flags: os.open(p, flags, 0o600))
        fcntl.flock(file, fcntl.LOCK_EX)
        self.close()
        self._file, self._opened_at = file, now
        _make_room(self._folder)
        # So that each file can be read by itself, repeat the periods of watching (spans) that still
        # go on, from the time of the last write.
        spans = (
            lines.span_line(number, span._replace(start=max(span.start, self._alive_at)))
            for number, span in self._open_spans.items()
        )
        _write_all(file, b"".join(map(lines.encoded, [Header(FORMAT, self._id), *spans])))
        descriptor = os.open(self._folder, os.O_RDONLY)  # A new file's name is part of its folder.
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        return file


def delete_expired(root: Path) -> None:
    """Delete the files, of any cluster's recording, that were last written too long ago."""
    for path in root.glob(f"*/*{_SUFFIX}"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - MAX_AGE_SECONDS and not _is_being_written(path):
                path.unlink()


def _make_room(folder: Path) -> None:
    """Delete the oldest files until one more fits."""
    delete_expired(folder.parent)
    total = FILE_BYTES
    for path in sorted(folder.glob(f"*{_SUFFIX}"), reverse=True):
        with suppress(FileNotFoundError):  # Another recorder is making room too.
            total += path.stat().st_size
            if total > MAX_BYTES and not _is_being_written(path):
                path.unlink()


def _write_all(file: FileIO, data: bytes) -> None:
    """Write all the bytes, and flush them to the disk."""
    while data:
        data = data[file.write(data) :]
    os.fsync(file.fileno())


def _is_being_written(path: Path) -> bool:
    """Tell whether a recorder holds a file's lock."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@dataclass
class _File:
    """As much of one file as has been read."""

    offset: int = 0
    header: Header | None = None
    entries: list[Recordable] = field(default_factory=list)
    spans: dict[int, Span] = field(default_factory=dict)
    alive_at: float = 0
    damaged_periods: list[tuple[float, float]] = field(default_factory=list)
    """For each damaged line, the times between which it was written."""

    def read_more(self, path: Path, target: str) -> None:
        """Parse the whole lines added since the last read, as the cluster `target`'s recording."""
        with path.open("rb") as file:
            file.seek(self.offset)
            for text in file:
                if not text.endswith(b"\n") or (self.header and self.header.format > FORMAT):
                    return  # The line is unfinished, or the file is in a later format.
                self.offset += len(text)
                try:
                    self._add(text, target)
                except (ValueError, RecursionError, msgspec.MsgspecError):
                    # Distrust the time from the last sign of life to the next, which is not known
                    # yet (OPEN). A damaged header gets a stand-in, to read the rest.
                    self.header = self.header or Header(FORMAT, path.name)
                    self.damaged_periods.append((self.alive_at, OPEN))

    def _add(self, text: bytes, target: str) -> None:
        """Take in a line: the header, a period of watching (span), a sign of life, or an entry."""
        if self.header is None:
            self.header = msgspec.json.decode(text, type=Header)
        elif isinstance(line := lines.parsed(text, target), SpanLine):  # `target` is the cluster.
            # A later line for the same span gives its end, and leaves its start as it was.
            earlier = self.spans.get(line.number, line.span)
            self.spans[line.number] = line.span._replace(start=earlier.start)
        elif isinstance(line, Alive):
            self.alive_at = line.time
            # This also closes the period of any damaged line since the last sign of life.
            self.damaged_periods = [
                (start, line.time if end == OPEN else end) for start, end in self.damaged_periods
            ]
        elif line:
            self.entries.append(line)


class RecordingReader:
    """Reads a folder again and again, each time only what has been added to it."""

    def __init__(self, folder: Path, target: str) -> None:
        self._folder, self._target = folder, target  # `target` names the recorded cluster.
        self._files: dict[Path, _File] = {}  # What has been read of each so far.

    def read(self) -> Records:
        """Return the unexpired entries, the periods watched (spans), and a caveat per bad file."""
        caveats = []
        paths = sorted(self._folder.glob(f"*{_SUFFIX}"))
        self._files = {path: self._files.get(path) or _File() for path in paths}
        for path, file in self._files.items():
            try:
                file.read_more(path, self._target)
            except FileNotFoundError:
                continue  # A recorder has just made room.
            except OSError as error:
                caveats.append(f"{path} cannot be read: {error.strerror}.")
            if file.header and file.header.format > FORMAT:
                caveats.append(f"{path} is from a later kconsole, and was not read.")
            elif file.damaged_periods:
                caveats.append(
                    f"{path} has {pluralize(len(file.damaged_periods), 'damaged line')}."
                )
        oldest = time.time() - MAX_AGE_SECONDS
        entries = [e for file in self._files.values() for e in file.entries if e.time >= oldest]
        spans = [s._replace(start=max(s.start, oldest)) for s in self._spans() if s.end > oldest]
        return Records(entries, spans, caveats=caveats)

    def _spans(self) -> Iterator[Span]:
        """Yield the periods in which a watch missed nothing, less those of damaged lines."""
        # A span is repeated in each of its recorder's files, and the latest file has its true end.
        ends = {
            (file.header and file.header.recorder, number): span.end
            for file in self._files.values()
            for number, span in file.spans.items()
        }
        for path, file in self._files.items():
            # A file vouches only up to its last sign of life, unless its recorder is still running.
            is_recent = time.time() - file.alive_at <= 2 * ALIVE_SECONDS
            vouched_until = OPEN if is_recent and _is_being_written(path) else file.alive_at
            for number, span in file.spans.items():
                recorder = file.header and file.header.recorder
                start, end = span.start, min(ends[recorder, number], vouched_until)
                for lost_from, lost_until in file.damaged_periods:
                    yield span._replace(start=start, end=min(end, lost_from))
                    start = max(start, lost_until)
                yield span._replace(start=start, end=end)
