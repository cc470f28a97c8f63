"""Reads back as much of a run's record as can be read. `journal.py` has the format.

A record is JSON Lines: a header, then lines that each add fields to the change numbered `n`, or are
about the whole run. A crash may cut a line short. Secret values are stored as masks.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from kconsole.engine.journal import FORMAT, AttemptOutcome, Fields, WriteStage
from kconsole.model.body import FieldPath, format_path, leaves
from kconsole.model.change import Action
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED
from kconsole.model.provider import RecordedChange
from kconsole.model.release import RevisionMark
from kconsole.model.result import Outcome
from kconsole.model.state import Address, AppRef, Options, TargetRef
from kconsole.model.text import join_truncated
from kconsole.model.unknown import mark_unknowns, mark_unknowns_at
from kconsole.model.value_class import value_class

_HEADER = -1
"""Stands for a change's number on the first line, which is about none."""
_LINE_START = re.compile(rb'\{"(?:n|verdict|finished)":')
_CHANGE_NUMBER = re.compile(rb'\{"n":(\d{1,9}),')


@value_class()
class PastChange:
    """One change of a past run."""

    record: RecordedChange
    target_ref: TargetRef
    target: str
    identity: str
    """The id of the cluster or account, which its label alone does not prove."""
    stage: WriteStage
    outcome: str
    """Empty if the run ended before the change did."""
    secret_paths: tuple[FieldPath, ...]
    masked: bool
    """Whether the record's bodies have masks at `secret_paths`, in place of the values."""
    number: int
    requires: tuple[int, ...]
    """The numbers of the changes that had to be ready before it."""
    options: Options
    """How its state said to wait for it."""


class Aim(NamedTuple):
    """What is known of an attempt that has no changes on record. What is empty is not known."""

    targets: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    is_bare_undo: bool = False
    """Whether it was an undo that named no run, and so meant the same as the next such undo."""


@value_class()
class PastRun:
    """A run as its record tells it."""

    id: str
    time: datetime
    title: str
    entries: tuple[PastChange, ...]
    finished: bool
    namespace: str = ""
    """What `-n` said when it was made."""
    damage: str = ""
    """What of its record cannot be read; empty if all can."""
    lost_changes: tuple[int, ...] = ()
    """The numbers of the changes that the damage leaves out of `entries`."""
    only_end_is_cut: bool = False
    """Whether the damage is just a last line cut short, as any crash may leave."""
    verdict: str = ""
    """An `AttemptOutcome`; empty if the record does not say."""
    aim: Aim | None = None
    """For an attempt that never came to a run, where it was meant to write."""
    mark: RevisionMark | None = None
    """None unless it was a release of an app."""
    is_automatic: bool = False
    """Whether it was the undo that a failed run starts by itself."""
    is_bare_undo: bool = False
    rollout: str = ""
    """The id that it shares with the other runs of one plan; empty if it was the only one."""

    @property
    def written(self) -> list[PastChange]:
        """Return the changes that were written, or may have been."""
        return [entry for entry in self.entries if entry.stage is not WriteStage.PLANNED]

    @property
    def targets(self) -> list[str]:
        """Return the labels of its changes' targets, or of those in `aim`."""
        # Only a command that stopped before it had changes has an `aim`: where it meant to write.
        return sorted(self.aim.targets if self.aim else {entry.target for entry in self.entries})

    @property
    def outcome(self) -> str:
        """Sum the run up in a word: `damaged`, `unfinished`, its first failure, or its verdict."""
        # The `verdict` is the outcome that was recorded for the run as a whole.
        # A last line cut short, as a crash leaves it, does not count as damage.
        if self.damage and not self.only_end_is_cut:
            return "damaged"
        if not self.finished:
            return "unfinished"
        if self.verdict in (AttemptOutcome.REFUSED, AttemptOutcome.PARTIAL):
            return self.verdict
        outcomes = (entry.outcome or "unfinished" for entry in self.entries)
        return next((outcome for outcome in outcomes if outcome != "ok"), self.verdict or "ok")


@dataclass
class _Lines:
    """The lines of a record, sorted into those that can be read and those that cannot."""

    readable: list[Fields] = field(default_factory=list)
    damaged: dict[int, int | None] = field(default_factory=dict)
    """By line number, the number of a damaged line's change; None if that is lost too."""

    def add(self, line_number: int, text: bytes) -> None:
        """Parse one line. If it is damaged, note the number of its change, or None if that is lost.

        A write that was cut short has no line break, so the next entry follows on the same line.
        That entry is rescued.
        """
        if (parsed := _parse_line(text)) is not None:
            self.readable.append(parsed)
            return
        number = _CHANGE_NUMBER.match(text)
        later_starts = [found.start() for found in _LINE_START.finditer(text, 1)]
        # With more than two entries on the line, the middle ones may be about any change.
        self.damaged[line_number] = int(number[1]) if number and len(later_starts) <= 1 else None
        if later_starts and (parsed := _parse_line(text[later_starts[-1] :])) is not None:
            self.readable.append(parsed)


def read_run(path: Path, unmasked: dict[int, Fields]) -> PastRun:
    """Parse a run's file of JSON lines. What cannot be read is no error: `damage` names it.

    `unmasked` has the real bodies that are still in memory, by change number.
    """
    run = PastRun(path.stem, _time_in_name(path), title="", entries=(), finished=False)
    try:
        texts = path.read_bytes().splitlines()
    except OSError as error:
        return replace(run, damage=f"it cannot be opened: {error.strerror}")
    if not texts:
        return replace(run, damage="it is empty")
    lines = _Lines()
    for line_number, text in enumerate(texts, 1):
        lines.add(line_number, text)
    header = _parse_line(texts[0]) or {}
    try:
        time, title = datetime.fromisoformat(header["time"]), _checked(header["title"], str)
        run = replace(run, time=time, title=title, namespace=str(header.get("namespace", "")))
    except (KeyError, TypeError, ValueError):
        lines.damaged[1] = _HEADER  # Line 1 is damaged, and it is about no change.
    if header.get("format", FORMAT) != FORMAT:
        return replace(run, damage="it was written by a newer kconsole")
    entries, lost = _entries(lines, unmasked)
    finished, aim = {"finished": True} in lines.readable, _aim(lines)
    only_last_line_is_damaged = list(lines.damaged) == [len(texts)]
    unreadable = [*(f"line {n}" for n in sorted(lines.damaged)), *(f"change {n + 1}" for n in lost)]
    return replace(
        run,
        entries=entries,
        finished=finished,
        verdict=next((str(line["verdict"]) for line in lines.readable if "verdict" in line), ""),
        aim=aim,  # Where a command that stopped before it had changes meant to write.
        mark=_revision_mark(header, entries),  # The app and revision that it released.
        is_automatic=bool(header.get("is_automatic")),  # An undo that a failed run started.
        # A bare undo is one that named no run.
        is_bare_undo=aim.is_bare_undo if aim else bool(header.get("is_bare_undo")),
        rollout=str(header.get("rollout", "")),  # An id shared by all the runs of one plan.
        lost_changes=lost,
        damage=f"{join_truncated(unreadable)} cannot be read" if unreadable else "",
        only_end_is_cut=only_last_line_is_damaged and bool(entries) and not finished,
    )


def _revision_mark(header: Fields, entries: tuple[PastChange, ...]) -> RevisionMark | None:
    """Read which app a run released, and the revision that it left; None if it was no release.

    A record from before there were revisions names the app only in its changes' undo data, and
    gets revision 0, for none.
    """
    # Each is stored as [app, revision number, whether this run made that revision].
    apps = ([entry.record.undo_data.get("app"), 0, False] for entry in entries)
    for stored in (header.get("revision"), *apps):
        with suppress(TypeError, ValueError):
            app, number, is_own = _checked(stored, list)
            return RevisionMark(AppRef(*map(str, app)), int(number), bool(is_own))
    return None


def _aim(lines: _Lines) -> Aim | None:
    """Read where a command meant to write, if it stopped before it had changes; else None."""
    # The last such line that is whole wins. `is_bare_undo` marks an undo that named no run.
    for stored in (line["aim"] for line in reversed(lines.readable) if "aim" in line):
        with suppress(KeyError, TypeError):
            targets, namespaces = (tuple(map(str, stored[k])) for k in ("targets", "namespaces"))
            return Aim(targets, namespaces, bool(stored["is_bare_undo"]))
    return None


def _parse_line(text: bytes) -> Fields | None:
    """Parse a JSON line; None unless it is an object whose change number `n`, if any, is an int."""
    with suppress(ValueError, RecursionError):
        line = json.loads(text)
        if isinstance(line, dict) and isinstance(line.get("n", 0), int):
            return line
    return None


def _time_in_name(path: Path) -> datetime:
    """Read a run's start from its id, for when its header is lost; else return the epoch."""
    with suppress(ValueError):
        return datetime.strptime(path.stem[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
    return datetime.fromtimestamp(0, UTC)


def _entries(
    lines: _Lines, unmasked: dict[int, Fields]
) -> tuple[tuple[PastChange, ...], tuple[int, ...]]:
    """Merge each change's lines into an entry. Also return the numbers of unreadable changes.

    A line has its change's number under "n". `unmasked` has the real bodies still in memory, by
    number. A change that is still only PLANNED, but may have lost a line, counts as SENT.
    """
    # The change of each damaged line: None if it could be any, and _HEADER for the first line.
    damaged_changes = set(lines.damaged.values())
    changes: dict[int, Fields] = {n: {} for n in damaged_changes if n is not None and n != _HEADER}
    for line in lines.readable:
        if "n" in line:
            changes.setdefault(line["n"], {}).update(line)
    entries, lost = [], []
    for number, stored in sorted(changes.items()):
        try:
            entry = _entry(stored, unmasked.get(number, {}))
        except (KeyError, TypeError, ValueError):
            lost.append(number)
            continue
        lacks_a_line = number in damaged_changes or None in damaged_changes
        if lacks_a_line and entry.stage is WriteStage.PLANNED and entry.outcome != Outcome.SKIPPED:
            entry = replace(entry, stage=WriteStage.SENT)  # So it may have been written.
        entries.append(entry)
    return tuple(entries), tuple(lost)


def _checked(value: Any, expected: Any) -> Any:
    """Return a stored value; raise TypeError unless it has the expected type."""
    if not isinstance(value, expected):
        raise TypeError
    return value


def _entry(stored: Fields, unmasked: Fields) -> PastChange:
    """Build an entry from a change's stored fields, and any secret bodies kept in memory."""
    # "stage" is how far the write got, "memo" what an undo needs, and "n" the change's number. Its
    # cluster or account has a label ("target"), an id ("identity") and a way to reach it ("route").
    fields = stored | unmasked

    def texts(source: Fields, *keys: str) -> list[str]:
        return [_checked(source[key], str) for key in keys]

    stage, after = WriteStage(fields["stage"]), _checked(fields["after"], dict | None)
    if "unknown" in fields:  # The paths of the values that were known only after apply.
        after = mark_unknowns_at(after, fields["unknown"])
    elif stage is not WriteStage.WRITTEN:
        # Until the target has answered, `after` is the preview, with its placeholders.
        after = mark_unknowns(after)
    state_type, target, identity = texts(fields, "type", "target", "identity")
    target_ref = TargetRef(*texts(fields["route"], "provider", "context", "kubeconfig"))
    address = Address(*texts(fields["address"], "target", "group", "kind", "scope", "name"))
    if "://" in address.target:  # The format names a cluster by its server's URL here.
        address = address._replace(target=target_ref.name)
    record = RecordedChange(
        state_type,
        address,
        before=_checked(fields["before"], dict | None),
        after=after,
        undo_data=_checked(fields["memo"], dict),
        action=Action(fields["action"]),
    )
    return PastChange(
        record,
        target_ref,
        target,
        identity,
        stage,
        outcome=_checked(fields.get("outcome", ""), str),
        secret_paths=_masked_paths(stored),
        masked=fields["masked"],
        number=fields["n"],
        requires=tuple(map(int, fields.get("requires", ()))),
        options=_wait_options(_checked(fields.get("waiting", {}), dict)),
    )


def _wait_options(waiting: Fields) -> Options:
    """Rebuild a state's wait, timeouts and polling intervals from their stored form."""
    timeouts, intervals = (
        {action: float(seconds) for action, seconds in _checked(waiting.get(key, {}), dict).items()}
        for key in ("timeouts", "intervals")
    )
    return Options(timeouts, intervals, wait=bool(waiting.get("wait", True)))


def _masked_paths(stored: Fields) -> tuple[FieldPath, ...]:
    """Find the fields of a stored change in which a mask, such as "(hidden)", replaces a secret."""
    # "masked" says whether there are any. "not_masks" lists real values that only look like masks.
    bodies = (stored["before"], stored["after"]) if stored["masked"] else ()
    paths = {
        # A list item whose own name is masked cannot be found again, so end the path at its list.
        tuple(takewhile(lambda step: "(hidden" not in str(step), path))
        for body in bodies
        for path, value in leaves(body)
        if value in (HIDDEN, HIDDEN_CHANGED)
        and format_path(path) not in stored.get("not_masks", ())
    }
    return tuple(paths)
