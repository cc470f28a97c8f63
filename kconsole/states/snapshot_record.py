"""Writes and reads what a snapshot says about itself: its format, selector and what it lacks.

That record is JSON in a place that no tool sends to a server: a comment, or a List's metadata.
"""

import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import InputError
from kconsole.model.text import join_truncated

FORMAT = 1
KEY = "kconsole/snapshot"

_COMMENT = re.compile(rf"\n# {KEY}:(.*)")
_OLD_NOT_EXPORTED_LINE = re.compile(r"# Not exported: (((?:k8s|aws)\.[\w.-]+(?=: ))?.*)")
"""How a snapshot without a number names what it lacks, in its last lines."""
_VERSION = re.compile(r"(?<=\.)v\d\w*(?=\.[^.]+$)")


class SnapshotPart(msgspec.Struct, frozen=True, omit_defaults=True):
    """Some of a target's resources. An empty namespace or name stands for any."""

    type: str
    """A state type, or a pattern for several."""
    namespace: str = ""
    name: str = ""

    def covers(self, other: "SnapshotPart") -> bool:
        """Tell whether all of another part lies in this one. A kind is the same in any version.

        A type reads like k8s.apps.v1.deployment, may be a pattern, and is matched without
        underscores.
        """
        pattern = self.type if "*" in self.type else _VERSION.sub("*", self.type)
        return (
            fnmatchcase(other.type.replace("_", ""), pattern.replace("_", ""))
            and self.namespace in ("", other.namespace)
            and self.name in ("", other.name)
        )


class UnreadPart(SnapshotPart, frozen=True):
    """A part that was asked for and could not be read."""

    reason: str = ""
    minor: bool = False
    """Whether controllers make nearly all of this kind, so that it is rarely exported anyway."""


class SelectedPart(SnapshotPart, frozen=True):
    """A part of which only the resources with certain labels were asked for."""

    selector: str = ""


class SnapshotRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a snapshot, or one file of a folder, says about itself."""

    format: int
    file: str = ""
    """Its path within a folder. Only a file that is still there is kconsole's to remove."""
    holds: SnapshotPart | None = None
    """For a file of a folder, its one resource."""
    lacks: tuple[UnreadPart, ...] = ()
    selected: tuple[SelectedPart, ...] = ()

    def as_json(self) -> Body:
        """Return the `metadata` of a List that has this record."""
        return {KEY: msgspec.to_builtins(self)}

    def as_comment(self) -> str:
        return f"# {KEY}: {json.dumps(msgspec.to_builtins(self))}\n"


def records_in_comments(text: str, name: str) -> Iterator[SnapshotRecord]:
    """Yield the records in a snapshot's comments. Raise InputError for a newer or damaged one.

    An old snapshot only ends in `# Not exported:` lines; the last 500 give a record of format 0.
    """
    # The pattern finds a comment by the newline before it, so the first line is given one too.
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n")
    for found in _COMMENT.finditer(text):
        at = f"{name}:{text.count(chr(10), 0, found.end())}"
        try:
            fields = json.loads(found[1])
        except (ValueError, RecursionError):
            fields = None
        yield _parse(fields, at)
    lacks = []
    for line in reversed(text.rstrip().rsplit("\n", maxsplit=500)):
        if not (unread := _OLD_NOT_EXPORTED_LINE.fullmatch(line.rstrip())):
            break
        reason, named_type = unread.groups()
        lacks.append(UnreadPart(type=named_type or "*", reason=reason))
    if lacks:
        yield SnapshotRecord(format=0, lacks=tuple(reversed(lacks)))


def records_in_lists(documents: Sequence[Any], name: str) -> Iterator[SnapshotRecord]:
    """Yield the records in the metadata of JSON Lists. Raise InputError for a bad one."""
    for document in documents:
        if (fields := dig(document, "metadata", KEY)) is not None:
            yield _parse(fields, name)


def lack_warning(lacks: Sequence[UnreadPart], name: str) -> str:
    """Say what an export could not read: the reason, or for several parts, their types."""
    what = lacks[0].reason if len(lacks) == 1 else join_truncated([each.type for each in lacks], 8)
    return f"{name} lacks what could not be read when it was exported: {what.removesuffix('.')}"


def _parse(fields: Any, at: str) -> SnapshotRecord:
    """Build a snapshot's record; raise InputError if it is damaged, or of a later format."""
    number = dig(fields, "format")
    if isinstance(number, int) and number > FORMAT:
        raise InputError(
            f"{at}: the snapshot has format {number}, and this kconsole reads up to {FORMAT}. "
            "Upgrade kconsole."
        )
    try:
        return msgspec.convert(fields, SnapshotRecord)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{at}: '{KEY}' is damaged, so the snapshot may be incomplete: {error}"
        ) from error
