"""Keeps the folder of past runs, and reads their records back. `journal.py` has the format."""

import json
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from kconsole.engine.journal import FORMAT, Fields, Journal, Stage, refusing_on_disk_errors
from kconsole.engine.planning import Providers
from kconsole.model.body import FieldPath, format_path, leaves
from kconsole.model.change import Action
from kconsole.model.errors import InputError
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED
from kconsole.model.plan import Plan
from kconsole.model.provider import RecordedChange
from kconsole.model.state import Address, TargetRef
from kconsole.model.unknown import mark_unknowns

MAX_RUNS = 200
MAX_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Entry:
    """One change of a past run."""

    record: RecordedChange
    target_ref: TargetRef
    target: str
    identity: str
    """The id of the cluster or account, which its label alone does not prove."""
    stage: Stage
    outcome: str
    """Empty if the run ended before the change did."""
    secret_paths: tuple[FieldPath, ...]
    masked: bool
    """Whether the record's bodies have masks at `secret_paths`, in place of the values."""


@dataclass(frozen=True)
class PastRun:
    """A run as its record tells it."""

    id: str
    time: datetime
    title: str
    entries: tuple[Entry, ...]
    finished: bool

    @property
    def targets(self) -> list[str]:
        """Return the labels of the targets that it planned to write to."""
        return sorted({entry.target for entry in self.entries})

    @property
    def outcome(self) -> str:
        """Return `ok`, `unfinished`, or the outcome of the first change that went wrong."""
        if not self.finished:
            return "unfinished"
        return next((entry.outcome for entry in self.entries if entry.outcome != "ok"), "ok")


class History:
    """The folder that holds one file for each run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Secrets never reach the disk, so they can be put back only while this object lives.
        self._unmasked: dict[str, dict[int, Fields]] = {}

    async def begin(self, plan: Plan, providers: Providers) -> Journal:
        """Start the record of a run, with everything that its plan is about to write."""
        if not plan.pending:
            return Journal()
        target_refs = {change.state.target_ref for change in plan.pending}
        identities = {ref: await providers(ref).identity() for ref in target_refs}
        now = datetime.now(UTC)
        run_id = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(1)}"
        journal = Journal(run_id, self._folder / f"{run_id}.jsonl")
        self._unmasked[run_id] = journal.unmasked
        with refusing_on_disk_errors():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._delete_oldest()
        journal.append({"format": FORMAT, "time": now.isoformat(), "title": plan.title})
        for change in plan.pending:
            ref = change.state.target_ref
            journal.record_planned(change, providers(ref), identities[ref], ())
        return journal

    def runs(self) -> Iterator[PastRun]:
        """Yield every run that can be read, the latest first, with its secrets masked."""
        for path in self._files():
            with suppress(InputError):
                yield _read_run(path, {})

    def run(self, run_id: str) -> PastRun:
        """Read the run whose id ends in `run_id`, with its secrets if this process made it.

        Raise InputError if no run matches, if several do, or if the record cannot be read.
        """
        paths = [path for path in self._files() if path.stem.endswith(run_id)]
        if len(paths) != 1:
            raise InputError(f"No single run '{run_id}' in the history. See 'kconsole history'.")
        return _read_run(paths[0], self._unmasked.get(paths[0].stem, {}))

    def _files(self) -> list[Path]:
        """List the records, the latest first."""
        return sorted(self._folder.glob("*.jsonl"), reverse=True)

    def _delete_oldest(self) -> None:
        """Make room for one more run within MAX_RUNS and MAX_BYTES, always keeping the latest."""
        size = 0
        for number, path in enumerate(self._files(), 1):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
                if number >= MAX_RUNS or (size > MAX_BYTES and number > 1):
                    path.unlink()


def _read_run(path: Path, unmasked: dict[int, Fields]) -> PastRun:
    """Parse one record, ignoring a last line that a crash cut short."""
    try:
        header, *lines = map(json.loads, path.read_bytes().split(b"\n")[:-1])
        if header["format"] != FORMAT:
            raise InputError(f"{path}: written by a newer kconsole")
        changes: dict[int, Fields] = {}
        for line in lines:
            if "n" in line:
                changes.setdefault(line["n"], {}).update(line)
        entries = tuple(_entry(fields, unmasked.get(n, {})) for n, fields in changes.items())
        time = datetime.fromisoformat(header["time"])
        return PastRun(path.stem, time, header["title"], entries, {"finished": True} in lines)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a readable record of a run") from error


def _entry(stored: Fields, unmasked: Fields) -> Entry:
    """Build an entry from a change's stored fields, and any secret bodies kept in memory."""
    fields = stored | unmasked
    stage, address, route = Stage(fields["stage"]), fields["address"], fields["route"]
    record = RecordedChange(
        fields["type"],
        Address(*(address[key] for key in ("target", "group", "kind", "scope", "name"))),
        fields["before"],
        # Until the target has answered, `after` is the preview, with its placeholders.
        fields["after"] if stage is Stage.WRITTEN else mark_unknowns(fields["after"]),
        fields["memo"],
        Action(fields["action"]),
    )
    return Entry(
        record,
        TargetRef(route["provider"], route["context"], route["kubeconfig"]),
        fields["target"],
        fields["identity"],
        stage,
        fields.get("outcome", ""),
        _masked_paths(stored),
        fields["masked"],
    )


def _masked_paths(stored: Fields) -> tuple[FieldPath, ...]:
    """Find where a change's stored bodies have masks."""
    bodies = (stored["before"], stored["after"]) if stored["masked"] else ()
    paths = {
        # A list item whose own name is hidden can be found again only with its whole list.
        tuple(takewhile(lambda step: "(hidden" not in str(step), path))
        for body in bodies
        for path, value in leaves(body)
        if value in (HIDDEN, HIDDEN_CHANGED)
        and format_path(path) not in stored.get("not_masks", ())
    }
    return tuple(paths)
