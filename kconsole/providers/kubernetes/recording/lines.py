"""Defines the lines of a recording's files, and converts between them and entries.

Format 1 is JSON Lines. The first line of a file is its header, and each file can be read without
any other. The keys below are that format: they never change, and one that is added must be one that
earlier releases can ignore. They also ignore a line of a type that they do not know.
"""

import msgspec

from kconsole.model.change import Action
from kconsole.model.coverage import OPEN, Span
from kconsole.model.state import Address
from kconsole.model.timeline import Observation, RecentChange, Recordable, Sign, Version, Versions

FORMAT = 1


class Header(msgspec.Struct):
    format: int
    recorder: str = ""
    """The same in all the files that one process writes."""


class _Version(msgspec.Struct):
    content: msgspec.Raw
    undo_data: msgspec.Raw


class _Line(msgspec.Struct, tag_field="type", omit_defaults=True):
    time: float


class _Change(_Line, tag="change"):
    group: str
    kind: str
    namespace: str
    name: str
    action: Action
    writer: str
    summary: str
    sequence: int
    earliest: float = 0
    is_net: bool = False
    why_irreversible: str = ""
    before: _Version | None = None
    after: _Version | None = None


class _Observation(_Line, tag="observation"):
    group: str
    kind: str
    namespace: str
    name: str
    sign: Sign
    summary: str
    scopes: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    quoted: tuple[str, ...] = ()
    preceded_by: tuple[float, str] | None = None


class SpanLine(_Line, tag="span"):
    """A span that starts at `time`. A later line with the same number gives its end."""

    number: int
    group: str
    kind: str
    plural: str
    scope: str
    is_namespaced: bool
    end: float | None = None

    @property
    def span(self) -> Span:
        """Return the time in which a kind was watched; it is OPEN until a line gives its end."""
        end = OPEN if self.end is None else self.end
        return Span(
            self.group, self.kind, self.plural, self.scope, self.time, end, self.is_namespaced
        )


class Alive(_Line, tag="alive"):
    """Says that the spans without an end have lasted until `time`."""


class _AnyLine(msgspec.Struct):
    type: str


_TYPES = ("change", "observation", "span", "alive")
_decode = msgspec.json.Decoder(_Change | _Observation | SpanLine | Alive).decode


def encoded(line: msgspec.Struct) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def span_line(number: int, span: Span) -> SpanLine:
    """Convert a time in which a kind was watched to a line; `number` pairs its start and end."""
    end = None if span.end == OPEN else span.end
    return SpanLine(
        span.start, number, span.group, span.kind, span.plural, span.scope, span.is_namespaced, end
    )


def entry_line(entry: Recordable) -> msgspec.Struct:
    """Convert a change, or an observation such as a crash, to its line in a recording's file."""
    _, group, kind, namespace, name = entry.address
    if isinstance(entry, Observation):
        return _Observation(
            *(entry.time, group, kind, namespace, name, entry.sign, entry.summary),
            scopes=entry.scopes,
            details=entry.details,
            # Log lines are left out unless they were checked for all the Secrets they could hold.
            quoted=entry.quoted if entry.may_be_stored else (),
            preceded_by=entry.preceded_by,
        )
    assert isinstance(entry.values, Versions), "only a recorded change is stored"
    before, after = (
        _Version(msgspec.Raw(each.content), msgspec.Raw(each.undo_data)) if each else None
        for each in entry.values
    )
    return _Change(
        *(entry.time, group, kind, namespace, name, entry.action, entry.writer, entry.summary),
        sequence=entry.sequence,
        earliest=entry.earliest,
        is_net=entry.is_net,
        why_irreversible=entry.why_irreversible,
        before=before,
        after=after,
    )


def parsed(text: bytes, target: str) -> Recordable | SpanLine | Alive | None:
    """Read one line of the recording of the cluster `target`.

    Return None for a type of line that only a later release knows. Raise ValueError if it is
    damaged.
    """
    try:
        line: _Change | _Observation | SpanLine | Alive = _decode(text)
    except msgspec.ValidationError:
        if msgspec.json.decode(text, type=_AnyLine).type in _TYPES:
            raise
        return None
    if isinstance(line, SpanLine | Alive):  # These only say when the recording was running.
        return line
    address = Address(target, line.group, line.kind, line.namespace, line.name)
    if isinstance(line, _Observation):
        return Observation(
            *(line.time, address, line.sign, line.summary),
            scopes=line.scopes,
            details=line.details,
            quoted=line.quoted,
            preceded_by=line.preceded_by,
        )
    before, after = (
        Version(bytes(each.content), bytes(each.undo_data)) if each else None
        for each in (line.before, line.after)
    )
    return RecentChange(
        line.time,
        address,
        line.writer,
        line.summary,
        action=line.action,
        values=Versions(before, after),
        earliest=line.earliest,
        sequence=line.sequence,
        is_net=line.is_net,
        why_irreversible=line.why_irreversible,
    )
