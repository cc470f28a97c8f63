"""Writes a snapshot as a folder, and removes from it what an earlier one held and is now gone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kconsole.model.body import fold_key
from kconsole.model.errors import InputError, TargetError
from kconsole.model.state import State
from kconsole.model.text import join_truncated
from kconsole.settings import atomic
from kconsole.states.folders import read_text
from kconsole.states.loading import load_text
from kconsole.states.snapshot_record import (
    SelectedPart,
    SnapshotPart,
    SnapshotRecord,
    UnreadPart,
    records_in_comments,
    records_in_lists,
)
from kconsole.states.snapshots import Format, Snapshot, file_name
from kconsole.workspace.comparing import offline_address
from kconsole.yamlio.reader import ParseError, load_documents

_UNREAD_FILE_STEM = "_lacks"
"""The stem of the file that holds no resource, and says what the folder lacks."""


@dataclass
class SnapshotFolder:
    """The files of one export, one for each resource. Nothing on disk changes before `write`.

    Each file has a record, as a comment or in metadata, of its own path and of the resource that it
    `holds`. By that record, a later export can tell whether the file is its own to remove.
    """

    path: Path
    format: Format
    selected: Sequence[SelectedPart] = ()
    _new_texts: dict[Path, str] = field(default_factory=dict)

    def add(self, state: State) -> None:
        """Render one resource as the text of its own file, to be written later."""
        name = file_name(state, self.format)
        holds = SnapshotPart(state.type, state.address.scope, state.address.name)
        snapshot = Snapshot(self.format, name, holds, selected=self.selected)
        self._new_texts[self.path / name] = snapshot.add(state) + snapshot.end()

    def add_lacks(self, lacks: Sequence[UnreadPart]) -> None:
        """Add the file that lists `lacks`, the resources that the export could not read."""
        name = f"{_UNREAD_FILE_STEM}.{self.format}"
        text = Snapshot(self.format, name, selected=self.selected).end(lacks)
        # It is written first, so that it is there even if writing the others fails.
        self._new_texts = {self.path / name: text, **self._new_texts}

    @property
    def files(self) -> list[Path]:
        return list(self._new_texts)

    def earlier_files(self) -> dict[Path, SnapshotRecord]:
        """Find the files that an earlier export wrote here, and that this one has no text for."""
        found = (
            (file, self._own_record(file)) for file in self._on_disk() - self._new_texts.keys()
        )
        return {file: record for file, record in sorted(found) if record}

    def check_replaceable(
        self,
        earlier: dict[Path, SnapshotRecord],
        stale: Sequence[Path],
        lacks: Sequence[UnreadPart],
    ) -> None:
        """Raise unless the resource of each earlier file, which would be removed, is gone.

        It is not known to be gone if it is among `lacks`, which could not be read, or if its
        file is not among the `stale` ones, since this export did not look for it.
        """
        resource_in = {str(file): record.holds for file, record in earlier.items() if record.holds}
        for lack in lacks:
            if unread := [file for file, part in resource_in.items() if lack.covers(part)]:
                raise TargetError(
                    f"{self.path} was not written: it would lose {join_truncated(unread)}, which "
                    f"could not be read this time. {lack.reason}"
                )
        unsought = sorted(resource_in.keys() - set(map(str, stale)))
        if unsought:
            raise InputError(
                f"{self.path} was not written: it holds {join_truncated(unsought)}, which this "
                "export does not look for. Export those too, remove them, or use another folder."
            )
        if unmarked := self._unmarked_files():
            raise InputError(
                f"{self.path} was not written: {join_truncated(unmarked)} may be left from a "
                "snapshot that did not mark its files. Remove what is stale, or use another folder."
            )

    def write(self, stale: Sequence[Path], *, overwrite: bool) -> None:
        """Write the new files, then remove the stale ones and the folders that this empties."""
        for file, text in self._new_texts.items():
            with atomic(file, overwrite=overwrite) as draft:
                draft.write(text)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            for file in stale:
                file.unlink()
                with suppress(OSError):  # Stop at the first folder that is not empty.
                    for folder in file.relative_to(self.path).parents[:-1]:
                        (self.path / folder).rmdir()
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error

    def _on_disk(self) -> set[Path]:
        """List the files named as an export's: NAMESPACE/KIND/NAME, and that of unread parts."""
        patterns = (
            f"{stem}.{suffix}" for stem in ("[!.]*/*/*", _UNREAD_FILE_STEM) for suffix in Format
        )
        return {file for each in patterns for file in self.path.glob(each) if file.is_file()}

    def _own_record(self, file: Path) -> SnapshotRecord | None:
        """Return the note that an export left in a file; None unless it names this path."""
        with suppress(ParseError):
            text, name = read_text(file), str(file)
            # The note is in the list's metadata in JSON, and else in a comment. A file that was
            # copied or renamed still names its old path, and so is not kconsole's to remove.
            records = (
                records_in_lists(load_documents(text, name), name)
                if file.suffix == ".json"
                else records_in_comments(text, name)
            )
            return next((r for r in records if self.path / r.file == file), None)
        return None

    def _unmarked_files(self) -> list[str]:
        """Name the files that may be left from an old export, one that did not mark its files.

        Nothing proves that kconsole wrote them, so they must not be removed. If any file here has
        such a mark (its record), the folder is from a newer export, and there are none.
        """
        on_disk = sorted(self._on_disk())
        if any(map(self._own_record, on_disk)):
            return []
        return [str(f) for f in on_disk if f not in self._new_texts and _is_named_as_exported(f)]


def _is_named_as_exported(file: Path) -> bool:
    """Tell whether a file holds one resource, in a folder that is named after its kind."""
    with suppress(InputError):
        states = load_text(read_text(file), str(file))
        kinds = [fold_key(offline_address(state).kind) for state in states]
        return kinds == [fold_key(file.parent.name.partition(".")[0])]
    return False
