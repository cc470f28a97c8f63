"""The record of runs: one file each, written ahead of every write so that a crash loses nothing.

Format 1 is JSON Lines. The first line is the run's header. Every later line has the number `n` of
a change and the fields of it that are new; a line that a crash cut short is ignored.
"""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import Any

from kconsole.engine.planning import Providers
from kconsole.model.body import Body, leaves
from kconsole.model.body import Path as BodyPath
from kconsole.model.change import Action, Change, Plan
from kconsole.model.errors import InputError, RefusedError
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, masked
from kconsole.model.provider import Provider, Record
from kconsole.model.result import Applied, Result
from kconsole.model.state import Address, Route

FORMAT = 1
MOST_RUNS = 200
MOST_BYTES = 100 * 2**20


class Stage(StrEnum):
    PLANNED = "planned"
    SENT = "sent"
    """The write was about to go out. Unless a later line says more, it may have landed."""
    WRITTEN = "written"


@dataclass(frozen=True)
class Entry:
    """One change of a past run."""

    record: Record
    route: Route
    target: str
    identity: str
    stage: Stage
    outcome: str
    secrets_at: tuple[BodyPath, ...]
    masked: bool
    """Whether those secrets are hidden in the record's bodies."""


@dataclass(frozen=True)
class PastRun:
    id: str
    time: datetime
    title: str
    entries: tuple[Entry, ...]
    finished: bool

    @property
    def targets(self) -> list[str]:
        return sorted({entry.target for entry in self.entries})

    @property
    def outcome(self) -> str:
        if not self.finished:
            return "unfinished"
        return next((entry.outcome for entry in self.entries if entry.outcome != "ok"), "ok")


@dataclass
class Journal:
    """Writes one run's file. With no path, the run has nothing to record."""

    id: str = ""
    path: Path | None = None
    unmasked: dict[int, dict[str, Any]] = field(default_factory=dict)
    _numbers: dict[int, int] = field(default_factory=dict)
    _said: dict[int, dict[str, Any]] = field(default_factory=dict)

    def planned(self, change: Change, provider: Provider, identity: str) -> None:
        self._numbers[change.state.key] = len(self._numbers)
        address, route = change.state.address, provider.route
        self._say(
            change,
            type=change.state.type,
            address={
                "target": address.target,
                "group": address.group,
                "kind": address.kind,
                "scope": address.scope,
                "name": address.name,
            },
            route={
                "provider": route.provider,
                "context": route.context,
                "kubeconfig": route.kubeconfig,
            },
            target=change.target,
            identity=identity,
            stage=Stage.PLANNED,
            **self._bodies(change, change.after, provider.memo(change, None)),
        )

    def sending(self, change: Change, provider: Provider) -> None:
        bodies = self._bodies(change, change.after, provider.memo(change, None))
        self._say(change, stage=Stage.SENT, **bodies)

    def refused(self, change: Change) -> None:
        self._say(change, stage=Stage.PLANNED)

    def wrote(self, change: Change, applied: Applied, provider: Provider) -> None:
        # The write has landed whatever the disk says, and "sent" is enough to undo it.
        with suppress(RefusedError):
            bodies = self._bodies(change, applied.after, provider.memo(change, applied))
            self._say(change, stage=Stage.WRITTEN, **bodies)

    def ended(self, result: Result) -> None:
        if result.change.state.key in self._numbers:
            with suppress(RefusedError):
                self._say(result.change, outcome=result.outcome)

    def end(self) -> None:
        with suppress(RefusedError):
            self.append({"finished": True})

    def append(self, line: Body) -> None:
        if self.path:
            with _recording(), open(self.path, "a", encoding="ascii", opener=_private) as file:
                file.write(json.dumps(line, separators=(",", ":")) + "\n")

    def _bodies(self, change: Change, after: Body | None, memo: Body) -> dict[str, Any]:
        if change.hidden:
            number = self._numbers[change.state.key]
            self.unmasked[number] = {"before": change.before, "after": after, "masked": False}
        return {
            "action": change.action,
            "before": masked(change.before, change.hidden),
            "after": masked(after, change.hidden, change.before),
            "masked": bool(change.hidden),
            "memo": memo,
        }

    def _say(self, change: Change, **fields: Any) -> None:
        number = self._numbers[change.state.key]
        said = self._said.setdefault(number, {})
        news = {key: value for key, value in fields.items() if said.get(key, ...) != value}
        self.append({"n": number, **news})
        said.update(news)


class History:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Secrets never reach the disk, so they can be put back only while this object lives.
        self._unmasked: dict[str, dict[int, dict[str, Any]]] = {}

    async def begin(self, plan: Plan, providers: Providers) -> Journal:
        """Record everything that a plan is about to write."""
        if not plan.pending:
            return Journal()
        routes = {change.state.route for change in plan.pending}
        identities = {route: await providers(route).identity() for route in routes}
        now = datetime.now(UTC)
        name = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(1)}"
        journal = Journal(name, self._folder / f"{name}.jsonl")
        self._unmasked[name] = journal.unmasked
        with _recording():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._trim()
        journal.append({"format": FORMAT, "time": now.isoformat(), "title": plan.title})
        for change in plan.pending:
            route = change.state.route
            journal.planned(change, providers(route), identities[route])
        return journal

    def runs(self) -> Iterator[PastRun]:
        """Every run that can be read, the latest first, as it is on disk: without secrets."""
        for path in self._files():
            with suppress(InputError):
                yield self._read(path, {})

    def run(self, name: str) -> PastRun:
        """The run with this id, or with the only id that ends so."""
        paths = [path for path in self._files() if path.stem.endswith(name)]
        if len(paths) != 1:
            raise InputError(f"No single run '{name}' in the history. See 'kconsole history'.")
        return self._read(paths[0], self._unmasked.get(paths[0].stem, {}))

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.jsonl"), reverse=True)

    def _trim(self) -> None:
        size = 0
        for number, path in enumerate(self._files(), 1):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
                if number >= MOST_RUNS or (size > MOST_BYTES and number > 1):
                    path.unlink()

    def _read(self, path: Path, unmasked: dict[int, dict[str, Any]]) -> PastRun:
        try:
            header, *lines = map(json.loads, path.read_bytes().split(b"\n")[:-1])
            if header["format"] != FORMAT:
                raise InputError(f"{path}: written by a newer kconsole")
            fields: dict[int, dict[str, Any]] = {}
            for line in lines:
                if "n" in line:
                    fields.setdefault(line["n"], {}).update(line)
            entries = tuple(_entry(each, unmasked.get(n, {})) for n, each in fields.items())
            time = datetime.fromisoformat(header["time"])
            return PastRun(path.stem, time, header["title"], entries, {"finished": True} in lines)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: not a readable record of a run") from error


def _entry(stored: dict[str, Any], unmasked: dict[str, Any]) -> Entry:
    bodies = (stored["before"], stored["after"]) if stored["masked"] else ()
    secrets_at = {
        # A list item whose own name is hidden can be found again only with its whole list.
        tuple(takewhile(lambda step: "(hidden" not in str(step), path))
        for body in bodies
        for path, value in leaves(body)
        if value in (HIDDEN, HIDDEN_CHANGED)
    }
    said = stored | unmasked
    action = Action(said["action"])
    address = Address(*(said["address"][k] for k in ("target", "group", "kind", "scope", "name")))
    return Entry(
        Record(said["type"], address, said["before"], said["after"], said["memo"], action),
        Route(*(said["route"][key] for key in ("provider", "context", "kubeconfig"))),
        said["target"],
        said["identity"],
        Stage(said["stage"]),
        said.get("outcome", ""),
        tuple(secrets_at),
        said["masked"],
    )


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def _recording() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusedError(
            f"Not written, since it could not be recorded for undo: {error}"
        ) from error
