"""Parses a user's own rule for when an object is ready."""

import re
from collections.abc import Mapping
from typing import Self, TypeAlias

from kconsole.model.references import parse_path
from kconsole.model.value_class import value_class

ANNOTATION = "kconsole/ready-when"

_CONDITION = re.compile(r"condition=([\w./-]+)(?:=((?i:true|false|unknown)))?")
_KEY = r"[\w/-][\w./-]*(?:\[(?:\d+|\*)\])*"
_FIELD = re.compile(rf"({_KEY}(?::{_KEY})+)=([^=].*)")


@value_class()
class ReadyWhen:
    """The value that a condition or a field must have. With neither, the write is enough."""

    text: str
    """The rule as the user wrote it."""
    condition: str = ""
    path: tuple[str | int, ...] = ()
    value: str = ""

    @property
    def reads_status(self) -> bool:
        """Tell whether the rule waits for a condition or a field, and not just for the write."""
        return bool(self.condition or self.path)

    @classmethod
    def parse(cls, text: object) -> Self:
        """Read `written`, `condition=NAME[=STATUS]` or `PATH=VALUE`; else raise ValueError."""
        rule = text.strip() if isinstance(text, str) else ""
        if rule == "written":
            return cls(rule)
        if found := _CONDITION.fullmatch(rule):
            return cls(rule, condition=found[1], value=found[2] or "True")
        if found := _FIELD.fullmatch(rule):
            return cls(rule, path=parse_path(found[1]), value=found[2].strip())
        raise ValueError(
            "must be condition=NAME, written, or a path and a value such as status:phase=Running, "
            f"not {text!r}"
        )


ReadyWhenByKind: TypeAlias = Mapping[str, ReadyWhen]
"""The settings' rules, by `kind.group` or a bare `kind`, in lower case."""
