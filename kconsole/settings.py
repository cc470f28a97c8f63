"""Reads the settings file, and locates and writes kconsole's own files."""

import os
import re
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TextIO

import platformdirs

from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.ready_when import ReadyWhen, ReadyWhenByKind
from kconsole.model.references import parse_path
from kconsole.model.resource import CustomColumn, Kind
from kconsole.model.user_command import PLACEHOLDER, PLACEHOLDERS, UserCommand

_FOLDERS = platformdirs.PlatformDirs("kconsole", appauthor=False)
_LABEL_COLUMN = re.compile(r"label:([\w./-]+)")
_FIELD_COLUMN = re.compile(r"(\.([\w/-]|\\\.)+(\[(\d+|\*)\])*)+")
"""A path as kubectl's custom-columns write it, where a backslash keeps a dot within a key."""
_KIND = re.compile(r"[A-Za-z][\w-]*(\.[\w-]+)*")


def config_folder() -> Path:
    return _FOLDERS.user_config_path


def state_folder() -> Path:
    return _FOLDERS.user_state_path


def cache_folder() -> Path:
    return _FOLDERS.user_cache_path


def bundled(name: str) -> Path:
    """Locate a folder that ships with kconsole: in the package, or beside it in a checkout."""
    package = Path(__file__).parent
    shipped = package / "_data" / name
    return shipped if shipped.is_dir() else package.parent / name


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What a context allows: `readonly` refuses writes, and `protected` asks for its name first."""

    readonly: bool = False
    protected: bool = False


@dataclass(frozen=True)
class Settings:
    """The contents of config.toml."""

    theme: str = ""
    keys: Mapping[str, str] = field(default_factory=dict)
    contexts: Mapping[str, Rule] = field(default_factory=dict)
    """Rules by a context's name, or by a pattern for names."""
    ready_when: ReadyWhenByKind = field(default_factory=dict)
    columns: Mapping[str, tuple[CustomColumn, ...]] = field(default_factory=dict)
    """By `kind.group` or a bare `kind`, in lower case."""
    count_problems: bool = True
    """Whether the console watches for problems without being asked, to count them."""
    commands: tuple[UserCommand, ...] = ()

    def columns_of(self, kind: Kind) -> tuple[CustomColumn, ...]:
        """Return the columns that are added to a kind's list."""
        names = dict.fromkeys((kind.name, f"{kind.name}.{kind.group}".rstrip(".")))
        return tuple(column for name in names for column in self.columns.get(name.lower(), ()))

    def rule(self, context: str) -> Rule:
        """Combine the rules that match a context, keeping the strictest of each setting."""
        rules = [
            rule
            for name, rule in self.contexts.items()
            if name == context or fnmatchcase(context, name)
        ]
        return Rule(
            readonly=any(rule.readonly for rule in rules),
            protected=any(rule.protected for rule in rules),
        )


def settings_file() -> Path:
    return config_folder() / "config.toml"


def load_settings() -> Settings:
    """Read config.toml, if any. Every mistake is an error, since it might hide a protection."""
    path = settings_file()
    if not os.path.lexists(path):
        return Settings()
    file = TomlFile(path)
    tables = dict.fromkeys(("keys", "contexts", "ready-when", "columns", "commands"), dict)
    top = file.table(file.data, {"theme": str, "count-problems": bool, **tables})
    keys, contexts = top.get("keys", {}), top.get("contexts", {})
    file.table(contexts, dict.fromkeys(contexts, dict))
    flags = {"readonly": bool, "protected": bool}
    return Settings(
        top.get("theme", ""),
        file.table(keys, dict.fromkeys(keys, str)),
        {name: Rule(**file.table(rule, flags, name)) for name, rule in contexts.items()},
        _ready_when(file, top.get("ready-when", {})),
        _columns(file, top.get("columns", {})),
        count_problems=top.get("count-problems", True),
        commands=_commands(file, top.get("commands", {})),
    )


def _ready_when(file: "TomlFile", table: dict[str, Any]) -> ReadyWhenByKind:
    """Parse the table that says, by kind, when an object is ready."""
    rules = {}
    for kind, text in table.items():
        if isinstance(text, dict) or not _KIND.fullmatch(kind):
            cause = 'write a kind and its group in quotes: "Queue.example.com" = "written"'
            raise file.error(kind, cause, "ready-when")
        try:
            rules[kind.lower()] = ReadyWhen.parse(text)
        except ValueError as error:
            raise file.error(kind, f"'{kind}' {error}", "ready-when") from error
    return rules


def _columns(file: "TomlFile", table: dict[str, Any]) -> dict[str, tuple[CustomColumn, ...]]:
    """Parse the tables that add columns, by kind, each for a label or a field."""

    def column(kind: str, title: str, source: object) -> CustomColumn:
        if isinstance(source, str) and (label := _LABEL_COLUMN.fullmatch(source)):
            return CustomColumn(title.upper(), ("metadata", "labels", label[1]))
        if isinstance(source, str) and _FIELD_COLUMN.fullmatch(f".{source.removeprefix('.')}"):
            keys = re.split(r"(?<!\\)\.", source.removeprefix("."))
            return CustomColumn(title.upper(), parse_path(":".join(keys).replace("\\", "")))
        cause = f"""'{title}' must be "label:KEY", or a plain path such as ".spec.nodeName\""""
        if isinstance(source, dict):
            cause = 'write a kind and its group in quotes: [columns."Deployment.apps"]'
        raise file.error(title, cause, kind)

    file.table(table, dict.fromkeys(table, dict), "columns")
    return {
        kind.lower(): tuple(column(kind, *each) for each in columns.items())
        for kind, columns in table.items()
    }


def _commands(file: "TomlFile", table: dict[str, Any]) -> tuple[UserCommand, ...]:
    """Parse the tables that each give a program to run on a row."""
    types = {"key": str, "kinds": list, "args": list, "writes": bool, "description": str}

    def command(name: str) -> UserCommand:
        heading = f"commands.{name}"
        given = {"args": [], "kinds": []} | file.table(table[name], types, heading)
        for setting in ("args", "kinds"):
            if not all(isinstance(each, str) and "\0" not in each for each in given[setting]):
                raise file.error(setting, f"each of '{setting}' must be text in quotes", heading)
        if not given["args"] or PLACEHOLDER.search(given["args"][0]):
            cause = (
                f"""'{name}' needs args that start with a program, as in ["stern", "{{name}}"]"""
            )
            raise file.error(name, cause, "commands")
        for word in (each for arg in given["args"] for each in PLACEHOLDER.findall(arg)):
            if word not in PLACEHOLDERS:
                hint = did_you_mean(word, PLACEHOLDERS) or f" Known: {', '.join(PLACEHOLDERS)}."
                raise file.error(f"{{{word}}}", f"{{{word}}} is no placeholder.{hint}", heading)
        lists = {"args": tuple(given["args"]), "kinds": tuple(map(str.lower, given["kinds"]))}
        return UserCommand(name=name, **given | lists)

    return tuple(map(command, file.table(table, dict.fromkeys(table, dict), "commands")))


class TomlFile:
    """A TOML file whose mistakes are reported with their line."""

    _TYPES: Mapping[type, str] = {
        str: "text in quotes",
        bool: "true or false",
        dict: "a table",
        list: "a list in [ ]",
    }

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._text = path.read_text(encoding="utf-8-sig")
            self.data = tomllib.loads(self._text)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not UTF-8 text, which TOML must be") from error
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: {error}") from error

    def table(self, table: dict[str, Any], types: Mapping[str, type], name: str = "") -> Any:
        """Return a table after checking that it has only these keys, each of its type."""
        for key, value in table.items():
            if key not in types:
                hint = did_you_mean(key, types) or f" Known here: {', '.join(types)}."
                if isinstance(value, dict) and name:
                    hint = f' A name with dots needs quotes: [contexts."{name}.{key}"].'
                raise self.error(key, f"unknown setting '{key}'.{hint}", name)
            if not isinstance(value, types[key]):
                raise self.error(key, f"'{key}' must be {self._TYPES[types[key]]}", name)
        return table

    def error(self, key: str, cause: str, under: str = "") -> InputError:
        """Build an error at the line where a key first appears, after the table name `under`."""
        at = self._text.find(key, max(0, self._text.find(under)))
        line = self._text.count("\n", 0, max(at, 0)) + 1
        return InputError(f"{self._path}:{line}: {cause}")


@contextmanager
def atomic(path: Path, *, overwrite: bool = True, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Yield a temporary file, and rename it to `path` if the block succeeds.

    A new file is private to the user; an existing one keeps its mode.
    """
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".kconsole-") as scratch:
            draft = Path(scratch, "draft")
            draft.touch(0o600)
            with draft.open("w", encoding=encoding, newline="") as file:
                yield file
            if not path.exists():
                draft.rename(path)
            elif overwrite:
                draft.chmod(path.stat().st_mode)
                draft.replace(path)
            else:
                raise InputError(f"{path} exists already")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
