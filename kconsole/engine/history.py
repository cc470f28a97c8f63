"""Keeps the folder of past runs, with one record for each attempt to write.

An attempt is a command that sets out to write; its `Aim` is where. Once it has a plan with writes,
it becomes a run. A rollout is the runs of one plan for several clusters or apps.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kconsole.engine.journal import FORMAT, AttemptOutcome, Fields, Journal, refusing_on_disk_errors
from kconsole.engine.planning import Providers
from kconsole.engine.records import Aim, PastRun, read_run
from kconsole.model.errors import InputError, RefusedError
from kconsole.model.plan import Plan

MAX_RUNS = 200
MAX_BYTES = 100 * 2**20
ROLLOUT_PREFIX = "all-"
"""Starts the id that stands for all the runs of one plan."""
_MILLISECOND = timedelta(milliseconds=1)


def new_id(now: datetime) -> str:
    """Make a run's id: its time to the millisecond, so that ids sort, and a random byte."""
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(1)}"


class History:
    """The folder that holds one file for each run, and for each attempt that made none."""

    def __init__(self, folder: Path, namespace: str = "") -> None:
        """Take `namespace` as what `-n` says, to be noted in each new record."""
        self._folder = folder
        # Attempts are kept apart, so that they do not count against the limit on runs.
        self._attempts_folder = folder.with_name("attempts")
        self._namespace = namespace
        # Secrets never reach the disk, so they can be put back only while this object lives.
        self._secrets_by_run: dict[str, dict[int, Fields]] = {}
        self._last_begun = datetime.fromtimestamp(0, UTC)
        # The writing command that is under way: its record (none yet), where it is to write, and
        # the outcome to record if it ends without a run.
        self._attempt_journal = Journal()
        self._aim, self._attempt_verdict = Aim(), AttemptOutcome.REFUSED

    @contextmanager
    def attempt(self, title: str, aim: Aim) -> Iterator[None]:
        """Record that a command sets out to write, and where (`aim`), until its run is recorded.

        It is recorded first, since the command may be killed. A disk that fails stops nothing here.
        """
        # It counts as refused, unless it gets as far as starting a run.
        self._aim, self._attempt_verdict = aim, AttemptOutcome.REFUSED
        with suppress(RefusedError):
            self._attempt_journal = self._new_record(
                self._attempts_folder, title, aim=aim._asdict()
            )
        try:
            yield
        finally:
            self._attempt_journal.record_end(self._attempt_verdict)
            self._attempt_journal, self._aim = Journal(), Aim()

    def record_attempt_scope(self, targets: Sequence[str], namespaces: Sequence[str]) -> None:
        """Add to the record of the command under way where it means to write, which is its `aim`.

        An empty argument leaves what was recorded before. A disk that fails is ignored.
        """
        aim = self._aim._replace(
            targets=tuple(targets) or self._aim.targets,
            namespaces=tuple(namespaces) or self._aim.namespaces,
        )
        with suppress(RefusedError):
            self._attempt_journal.append({"aim": aim._asdict()})

    async def begin(self, plan: Plan, providers: Providers) -> Journal:
        """Start the record of a run, with everything that its plan is about to write.

        This record replaces that of the attempt. If the plan has no writes (`pending`), no run is
        recorded, and the attempt will end as UNCHANGED, or as PARTIAL if something was left undone.
        """
        if not plan.pending:
            self._attempt_verdict = (
                AttemptOutcome.PARTIAL if plan.falls_short else AttemptOutcome.UNCHANGED
            )
            return Journal()
        target_refs = {change.state.target_ref for change in plan.pending}
        identities = {ref: await providers(ref).identity() for ref in target_refs}
        header_fields = {
            "revision": plan.release and plan.release.mark,
            "is_automatic": plan.is_automatic,  # An undo that a failed run started by itself.
            "is_bare_undo": self._aim.is_bare_undo,  # An undo that named no run.
            "rollout": plan.rollout,  # The id shared by the runs for several apps or clusters.
        }
        journal = self._new_record(
            self._folder, plan.title, **{k: v for k, v in header_fields.items() if v}
        )
        self._secrets_by_run[journal.id] = journal.unmasked  # For an undo; never put on disk.
        required = _required_numbers(plan)
        try:
            for change in plan.pending:
                ref, key = change.state.target_ref, change.state.key
                journal.record_planned(change, providers(ref), identities[ref], required[key])
        except RefusedError:
            journal.discard()  # Half a record would stand in the way of the next undo.
            raise
        self._attempt_journal.discard()
        return journal

    def runs(self) -> Iterator[PastRun]:
        """Yield each run, and each command that came to none, damaged or not, the latest first."""
        for path in self._files(self._folder, self._attempts_folder):
            yield read_run(path, unmasked={})  # Secrets stay masked.

    def run(self, run_id: str) -> PastRun:
        """Read the run whose id ends in `run_id`, with its secrets if this process made it.

        Raise InputError if no run matches, or if several do.
        """
        files = self._files(self._folder, self._attempts_folder)
        paths = [path for path in files if path.stem.endswith(run_id)]
        if len(paths) != 1:
            raise InputError(f"No single run '{run_id}' in the history. See 'kconsole history'.")
        return read_run(paths[0], self._secrets_by_run.get(paths[0].stem, {}))

    def runs_of(self, rollout: str) -> list[PastRun]:
        """Read the runs of one plan for several apps or clusters, by their shared `rollout` id."""
        # The latest comes first. Only the runs that this process made still have their secrets.
        paths = self._files(self._folder)
        runs = (read_run(path, self._secrets_by_run.get(path.stem, {})) for path in paths)
        members = [run for run in runs if run.rollout == rollout]
        if not members:
            raise InputError(f"No run of '{rollout}' is in the history. See 'kconsole history'.")
        # Keep those that wrote, or whose record is unreadable; if there are none, the latest.
        return [run for run in members if run.written or run.damage] or members[:1]

    def _new_record(self, folder: Path, title: str, **more: object) -> Journal:
        """Start a record whose header also has `more`; raise NotRecordedError if that fails."""
        # Runs that overlap may begin in one millisecond, and are undone in the order of their ids.
        now = self._last_begun = max(datetime.now(UTC), self._last_begun + _MILLISECOND)
        run_id = new_id(now)
        journal = Journal(run_id, folder / f"{run_id}.jsonl")
        with refusing_on_disk_errors():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._delete_beyond_limits(folder)
        header = {"format": FORMAT, "time": now.isoformat(), "title": title}
        try:
            journal.append(header | {"namespace": self._namespace} | more)
        except RefusedError:
            journal.discard()
            raise
        return journal

    def _files(self, *folders: Path) -> list[Path]:
        """List the record files in these folders, the latest first, bar the running command's."""
        paths = (path for folder in folders for path in folder.glob("*.jsonl"))
        past = (path for path in paths if path != self._attempt_journal.path)
        return sorted(past, key=lambda path: path.name, reverse=True)  # Names start with the time.

    def _delete_beyond_limits(self, folder: Path) -> None:
        """Delete the oldest records beyond MAX_RUNS and MAX_BYTES, but never the latest."""
        size = 0
        for number, path in enumerate(self._files(folder), 1):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
                if number >= MAX_RUNS or (size > MAX_BYTES and number > 1):
                    path.unlink()


def _required_numbers(plan: Plan) -> dict[int, list[int]]:
    """Map each state's key to the indexes, among the plan's writes, of those that it requires.

    A required change that writes nothing has no index, so the writes that it requires stand in.
    """
    numbers = {change.state.key: number for number, change in enumerate(plan.pending)}
    required: dict[int, list[int]] = {}
    for change in plan.changes:
        found: set[int] = set()
        for key in change.state.requires:
            found.update([numbers[key]] if key in numbers else required.get(key, ()))
        required[change.state.key] = sorted(found)
    return required
