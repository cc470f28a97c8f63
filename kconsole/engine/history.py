"""Keeps the folder of past runs, with one record for each."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from kconsole.engine.journal import FORMAT, Fields, Journal, refusing_on_disk_errors
from kconsole.engine.planning import Providers
from kconsole.engine.records import PastRun, read_run
from kconsole.model.errors import InputError, RefusedError
from kconsole.model.plan import Plan

MAX_RUNS = 200
MAX_BYTES = 100 * 2**20


class History:
    """The folder that holds one file for each run."""

    def __init__(self, folder: Path, namespace: str = "") -> None:
        """Take `namespace` as what `-n` says, to be noted in each new record."""
        self._folder = folder
        self._namespace = namespace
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
        path = self._folder / f"{run_id}.jsonl"
        journal = Journal(run_id, path)
        self._unmasked[run_id] = journal.unmasked
        with refusing_on_disk_errors():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._delete_oldest()
        header = {"format": FORMAT, "time": now.isoformat(), "title": plan.title}
        required = _required_numbers(plan)
        try:
            journal.append(header | {"namespace": self._namespace})
            for change in plan.pending:
                ref, key = change.state.target_ref, change.state.key
                journal.record_planned(change, providers(ref), identities[ref], required[key])
        except RefusedError:
            # Nothing was written, and half a record would stand in the way of the next undo.
            with suppress(OSError):
                path.unlink()
            raise
        return journal

    def runs(self) -> Iterator[PastRun]:
        """Yield every run, damaged or not, the latest first, with its secrets masked."""
        for path in self._files():
            yield read_run(path, {})

    def run(self, run_id: str) -> PastRun:
        """Read the run whose id ends in `run_id`, with its secrets if this process made it.

        Raise InputError if no run matches, or if several do.
        """
        paths = [path for path in self._files() if path.stem.endswith(run_id)]
        if len(paths) != 1:
            raise InputError(f"No single run '{run_id}' in the history. See 'kconsole history'.")
        return read_run(paths[0], self._unmasked.get(paths[0].stem, {}))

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


def _required_numbers(plan: Plan) -> dict[int, list[int]]:
    """Map each key to the places in `plan.pending` of the changes that its state requires.

    A change that writes nothing is not recorded, so it passes on what it requires itself.
    """
    numbers = {change.state.key: number for number, change in enumerate(plan.pending)}
    required: dict[int, list[int]] = {}
    for change in plan.changes:
        found: set[int] = set()
        for key in change.state.requires:
            found.update([numbers[key]] if key in numbers else required.get(key, ()))
        required[change.state.key] = sorted(found)
    return required
