"""Writes states as text that loads back as the same states."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from urllib.parse import quote

import msgspec

from kconsole.model import references
from kconsole.model.body import Body
from kconsole.model.state import State, Syntax
from kconsole.states import withheld
from kconsole.states.shebang import RENDERER
from kconsole.states.sls import ENGINE_ARGUMENTS, UNSUPPORTED
from kconsole.states.snapshot_record import (
    FORMAT,
    SelectedPart,
    SnapshotPart,
    SnapshotRecord,
    UnreadPart,
)
from kconsole.yamlio.writer import dump_yaml


class Format(StrEnum):
    SLS = "sls"
    YAML = "yaml"
    JSON = "json"

    @property
    def syntax(self) -> Syntax:
        return Syntax.IDEM if self is Format.SLS else Syntax.MANIFEST


_SEPARATORS = {Format.SLS: "\n", Format.YAML: "---\n", Format.JSON: ",\n"}
_NO_JINJA = "#!yaml\n"
"""The first line that keeps Jinja away from values that hold braces."""


class Snapshot:
    """Writes states one at a time, so that a large export needs little memory.

    The text also has a record of its format, and of what the export could not read.
    """

    def __init__(
        self,
        format: Format,
        file: str = "",
        holds: SnapshotPart | None = None,
        *,
        selected: Sequence[SelectedPart] = (),
    ) -> None:
        """Begin a snapshot, whose text has a record of its FORMAT version and these arguments.

        For one file of a folder, `file` is its path there, and `holds` names its resource.
        """
        self._format = format
        self._record = SnapshotRecord(FORMAT, file, holds, selected=tuple(selected))
        self._taken_ids: set[str] = set()
        self.count = 0  # The states added so far.

    def add(self, state: State) -> str:
        """Return the next piece of the snapshot: this state, after the header or a separator."""
        before = _SEPARATORS[self._format] if self.count else self._header()
        self.count += 1
        state = _with_guard_if_secrets_withheld(state)
        if self._format is Format.SLS:
            return before + dump_yaml({self._unique_id(state): _sls_block(state)})
        if self._format is Format.YAML:
            return before + dump_yaml(state.body)
        item = json.dumps(state.body, indent=2, ensure_ascii=False)
        # JSON leaves these control and bidi characters unescaped, and a terminal would obey them.
        return before + re.sub(
            "[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda c: f"\\u{ord(c[0]):04x}", item
        )

    def end(self, lacks: Sequence[UnreadPart] = ()) -> str:
        """Return the snapshot's last piece, with a record of what the export could not read.

        If no state was added, the header is still to be written, and comes first.
        """
        before = "" if self.count else self._header()
        record = msgspec.structs.replace(self._record, lacks=tuple(lacks))
        if self._format is Format.JSON:
            return f'{before}\n], "metadata": {json.dumps(record.as_json())}}}\n'
        return before + (record.as_comment() if lacks else "")

    def _header(self) -> str:
        """Return the text that comes before the first state."""
        if self._format is Format.JSON:
            return '{"apiVersion": "v1", "kind": "List", "items": [\n'
        return (_NO_JINJA if self._format is Format.SLS else "") + self._record.as_comment()

    def _unique_id(self, state: State) -> str:
        """Choose a state's SLS id, numbered if it is taken."""
        wanted = _sls_id(state)
        candidates = (
            f"{wanted}-{n}" if n > 1 else wanted for n in range(1, len(self._taken_ids) + 2)
        )
        free = next(each for each in candidates if each not in self._taken_ids)
        self._taken_ids.add(free)
        return free


def text_of(states: Sequence[State], format: Format) -> str:
    """Render states for the editor, without a snapshot's header record or its guards on secrets.

    SLS is Idem's format. Its first line turns Jinja off, so that braces in values stay text.
    """
    if format is Format.SLS:
        return _NO_JINJA + "\n".join(dump_yaml({_sls_id(s): _sls_block(s)}) for s in states)
    return _SEPARATORS[format].join(dump_yaml(state.body) for state in states)


def file_name(state: State, format: Format) -> str:
    """Choose a state's path, NAMESPACE/KIND/NAME.FORMAT, shortening a long part with a hash.

    No name can lead out of the folder, be hidden, or land on another's.
    """
    address = state.address
    kind = f"{address.kind.lower()}.{address.group}".rstrip(".")
    parts = [address.scope or "_cluster", kind, f"{address.name}.{format}"]
    safe = [re.sub(r"^\.", "%2E", quote(part, safe="")) for part in parts]
    return "/".join(p if len(p) <= 200 else f"{p[:150]}~{_digest(p)}.{format}" for p in safe)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _with_guard_if_secrets_withheld(state: State) -> State:
    """If a state has withheld secrets, add what makes kubectl or Idem refuse to apply it.

    They would write the placeholders. The guard is an invalid annotation, or for AWS a `require` of
    a state that does not exist.
    """
    if not withheld.has_placeholder(state.body):
        return state
    if state.target_ref.provider == "k8s":
        return replace(state, body=withheld.with_guard(state.body))
    return replace(state, body=state.body | {"require": [withheld.REQUISITE]})


def _sls_id(state: State) -> str:
    """Return a state's own id, or else one such as `deployment/shop/web`.

    A group with a dot, as every custom kind has, is added to the kind; `apps` and such are not.
    """
    address = state.address
    kind = address.kind.lower() + (f".{address.group}" if "." in address.group else "")
    return state.id or f"{kind}/{address.scoped_name}"


def _sls_block(state: State) -> Body:
    """Build what goes under a state's id in SLS: its function and arguments."""
    body = references.escape(state.body, state.target_ref.provider)  # So that ${...} stays text.
    has_reserved_field = not body.keys().isdisjoint((*ENGINE_ARGUMENTS, *UNSUPPORTED))
    if state.target_ref.provider == "k8s" and has_reserved_field:
        # A field is named like an SLS argument, so use MetalK8s's state, which takes a manifest.
        # A type reads like k8s.apps.v1.deployment.
        group, version = state.address.group, state.type.split(".")[2]
        manifest = {
            "apiVersion": f"{group}/{version}".lstrip("/"),
            "kind": state.address.kind,
            **body,
        }
        del manifest["resource_id"]  # Idem's argument for the name is no field of the object.
        return {f"{RENDERER}.object_present": [{"manifest": manifest}]}
    return {f"{state.type}.present": [{key: value} for key, value in body.items()]}
