"""Writes states as text that loads back as the same states."""

import hashlib
import json
import re
from enum import StrEnum
from urllib.parse import quote

from kconsole.model import references
from kconsole.model.body import Body
from kconsole.model.state import State, Syntax
from kconsole.states.shebang import RENDERER
from kconsole.states.sls import ENGINE_ARGUMENTS, UNSUPPORTED
from kconsole.yamlio.writer import dump_yaml


class Format(StrEnum):
    SLS = "sls"
    YAML = "yaml"
    JSON = "json"

    @property
    def syntax(self) -> Syntax:
        return Syntax.IDEM if self is Format.SLS else Syntax.MANIFEST


class Snapshot:
    """Writes states one at a time, so that a large export needs little memory."""

    def __init__(self, format: Format) -> None:
        self._format = format
        self._ids: set[str] = set()
        self.count = 0

    def add(self, state: State) -> str:
        """Return the next piece of the snapshot: this state, after any header or separator."""
        first = self.count == 0
        self.count += 1
        if self._format is Format.SLS:
            # The first line keeps Jinja away from values that hold braces.
            return ("#!yaml\n" if first else "\n") + dump_yaml(
                {self._unique_id(state): _sls_block(state)}
            )
        if self._format is Format.YAML:
            return ("" if first else "---\n") + dump_yaml(state.body)
        item = json.dumps(state.body, indent=2, ensure_ascii=False)
        # JSON leaves these bare, and a terminal would act on them.
        item = re.sub(
            "[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda c: f"\\u{ord(c[0]):04x}", item
        )
        return (_LIST_START if first else ",\n") + item

    def end(self) -> str:
        """Return the snapshot's last piece, which is empty except in JSON."""
        return f"{'' if self.count else _LIST_START}\n]}}\n" if self._format is Format.JSON else ""

    def _unique_id(self, state: State) -> str:
        """Choose an SLS id such as `deployment/shop/web`, numbered if it is taken."""
        address = state.address
        kind = (
            f"{address.kind.lower()}.{address.group}"
            if "." in address.group
            else address.kind.lower()
        )
        wanted = state.id or f"{kind}/{address.scoped_name}"
        candidates = (f"{wanted}-{n}" if n > 1 else wanted for n in range(1, len(self._ids) + 2))
        free = next(each for each in candidates if each not in self._ids)
        self._ids.add(free)
        return free


_LIST_START = '{"apiVersion": "v1", "kind": "List", "items": [\n'


def text_of(state: State, format: Format) -> str:
    """Render one state by itself."""
    if format is Format.JSON:
        return json.dumps(state.body, indent=2) + "\n"
    return Snapshot(format).add(state)


def file_name(state: State, format: Format) -> str:
    """Choose a state's relative path. No name can lead out of the folder, or onto another's."""
    address = state.address
    kind = f"{address.kind.lower()}.{address.group}".rstrip(".")
    parts = [address.scope or "_cluster", kind, f"{address.name}.{format}"]
    safe = [re.sub(r"^\.", "%2E", quote(part, safe="")) for part in parts]
    return "/".join(p if len(p) <= 200 else f"{p[:150]}~{_digest(p)}.{format}" for p in safe)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _sls_block(state: State) -> Body:
    """Build what goes under a state's id in SLS: its function and arguments."""
    body = references.escape(state.body)
    if state.target_ref.provider == "k8s" and not body.keys().isdisjoint(
        (*ENGINE_ARGUMENTS, *UNSUPPORTED)
    ):
        # A field of this kind has the name of an argument, so the object goes in as a manifest.
        group, version = state.address.group, state.type.split(".")[2]
        manifest = {
            "apiVersion": f"{group}/{version}".lstrip("/"),
            "kind": state.address.kind,
            **body,
        }
        del manifest["resource_id"]
        return {f"{RENDERER}.object_present": [{"manifest": manifest}]}
    return {f"{state.type}.present": [{key: value} for key, value in body.items()]}
