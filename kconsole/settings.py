"""Reads the settings file, and locates and writes kconsole's own files."""

import os
import re
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TextIO

import platformdirs

from kconsole.model.body import has_path
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.ready_when import ReadyWhen, ReadyWhenByKind
from kconsole.model.references import parse_path
from kconsole.model.resource import CustomColumn, Kind
from kconsole.model.user_command import PLACEHOLDER, PLACEHOLDERS, UserCommand
from kconsole.model.value_class import value_class

_FOLDERS = platformdirs.PlatformDirs("kconsole", appauthor=False)
_LABEL_COLUMN = re.compile(r"label:([\w./-]+)")
_FIELD_COLUMN = re.compile(r"(\.([\w/-]|\\\.)+(\[(\d+|\*)\])*)+")
"""A path as kubectl's custom-columns write it, where a backslash keeps a dot within a key."""
_KIND = re.compile(r"[A-Za-z][\w-]*(\.[\w-]+)*")
NAMESPACE_NAME = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")
_FAVOURITES = "favourite-namespaces"
_SETTINGS_STEMS = ("config", "configuration", "settings", "kconsole")
_SETTINGS_SUFFIXES = ("toml", "txt", "yaml", "json", "ini", "conf", "cfg", "rtf")
_BACKUP_OR_SAMPLE = re.compile(
    r"~$|^#|\b(bak|backup|old|orig|sw[a-p]|example|sample|disabled|off)\b"
)
"""Finds the mark of a backup or a template in a file's name."""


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


@value_class(kw_only=True)
class Rule:
    """What a context allows: `readonly` refuses writes, and `protected` asks for its name first."""

    readonly: bool = False
    protected: bool = False
    reason: str = ""
    """Why it is read-only although no rule says so, and what to do; else empty."""


@value_class()
class Settings:
    """The contents of config.toml."""

    theme: str = ""
    keys: Mapping[str, str] = field(default_factory=dict)
    contexts: Mapping[str, Rule] = field(default_factory=dict)
    """Rules by a context's name, or by a pattern for names, in any letter case."""
    ready_when: ReadyWhenByKind = field(default_factory=dict)
    columns: Mapping[str, tuple[CustomColumn, ...]] = field(default_factory=dict)
    """By `kind.group` or a bare `kind`, in lower case."""
    count_problems: bool = True
    """Whether the console watches for problems without being asked, to count them."""
    commands: tuple[UserCommand, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    """What a word, in lower case, stands for at `:`."""
    hotkeys: Mapping[str, str] = field(default_factory=dict)
    """What a key enters at `:`."""
    favourites: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The namespaces for the number keys, by the names of `contexts`."""
    misnamed_file: Path | None = None
    """A file that seems meant as config.toml. It may hold a protection, so it stops all writes."""

    def columns_of(self, kind: Kind) -> tuple[CustomColumn, ...]:
        """Return the columns that are added to a kind's list."""
        names = dict.fromkeys((kind.name, f"{kind.name}.{kind.group}".rstrip(".")))
        return tuple(column for name in names for column in self.columns.get(name.lower(), ()))

    def favourites_of(self, context: str) -> tuple[str, ...]:
        """Return the favourite namespaces of every rule that matches a context, in their order."""
        lists = (
            names
            for pattern, names in self.favourites.items()
            if _matches_context(pattern, context)
        )
        return tuple(dict.fromkeys(name for names in lists for name in names))

    def rule(self, context: str) -> Rule:
        """Combine the rules that match a context, keeping the strictest of each setting.

        While a file seems to be misnamed settings, every context is read-only: it may hold a
        protection.
        """
        if self.misnamed_file:
            reason = (
                f"{self.misnamed_file} looks like settings, but only {settings_file()} is read. "
                "Move its rules there, in TOML, and remove it"
            )
            return Rule(readonly=True, reason=reason)
        rules = [rule for name, rule in self.contexts.items() if _matches_context(name, context)]
        return Rule(
            readonly=any(rule.readonly for rule in rules),
            protected=any(rule.protected for rule in rules),
        )


def _matches_context(pattern: str, context: str) -> bool:
    """Tell whether a rule's name or pattern matches a context, in any letter case."""
    return pattern.lower() == context.lower() or fnmatchcase(context.lower(), pattern.lower())


def settings_file() -> Path:
    return config_folder() / "config.toml"


def load_settings() -> Settings:
    """Read config.toml, if any. Every mistake is an error, since it might hide a protection.

    `file.table` checks a table's keys and their types, and `file.table_of` just its values' type.
    """
    path = settings_file()
    if not os.path.lexists(path):
        return Settings(misnamed_file=_misnamed_file())
    file = TomlFile(path)
    tables = dict.fromkeys(
        ("keys", "contexts", "ready-when", "columns", "commands", "aliases", "hotkeys"), dict
    )
    top = file.table(file.data, {"theme": str, "count-problems": bool, **tables})
    keys, contexts = top.get("keys", {}), top.get("contexts", {})
    file.table_of(dict, contexts, "contexts")
    for name, rule in contexts.items():
        file.table(rule, {"readonly": bool, "protected": bool, _FAVOURITES: list}, "contexts", name)
    return Settings(
        theme=top.get("theme", ""),
        keys=file.table_of(str, keys, "keys"),
        contexts={
            name: Rule(**{flag: value for flag, value in rule.items() if flag != _FAVOURITES})
            for name, rule in contexts.items()
        },
        ready_when=_ready_when(file, top.get("ready-when", {})),
        columns=_columns(file, top.get("columns", {})),
        count_problems=top.get("count-problems", True),
        commands=_commands(file, top.get("commands", {})),
        aliases=_aliases(file, top.get("aliases", {})),
        hotkeys=_typed_commands(file, top.get("hotkeys", {}), "hotkeys"),
        favourites={name: _favourites(file, name, rule) for name, rule in contexts.items()},
        misnamed_file=_misnamed_file(),
    )


def _misnamed_file() -> Path | None:
    """Find a file that just misses the name or the folder of config.toml; None if there is none."""
    folder, real_file = config_folder(), settings_file()

    def is_near_miss(path: Path) -> bool:
        """Tell whether a file seems meant as the settings file, and is no backup or sample."""
        name = path.name.lower()
        stem, *suffixes = re.findall(r"[a-z]+", name) or [""]
        if _BACKUP_OR_SAMPLE.search(name) or not os.path.isfile(path):
            return False
        # Without a config.toml, any TOML file here counts. Else it takes a name much like it.
        if not real_file.exists() and "toml" in suffixes:
            return True
        return (
            bool(get_close_matches(stem, _SETTINGS_STEMS, cutoff=0.75))
            and all(get_close_matches(each, _SETTINGS_SUFFIXES, cutoff=0.7) for each in suffixes)
            # Where names ignore letter case, Config.toml is the file itself.
            and not (real_file.exists() and path.samefile(real_file))
        )

    nearby = sorted((*folder.glob("*"), *folder.parent.glob(f"{folder.name}.*")))
    return next(filter(is_near_miss, nearby), None)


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
        """Parse one column: `label:KEY`, or a path such as `.spec.nodeName`."""
        if isinstance(source, str) and (label := _LABEL_COLUMN.fullmatch(source)):
            return CustomColumn(title.upper(), ("metadata", "labels", label[1]))
        if isinstance(source, str) and _FIELD_COLUMN.fullmatch(f".{source.removeprefix('.')}"):
            # Split at the dots that no backslash escapes; `parse_path` takes colons between keys.
            keys = re.split(r"(?<!\\)\.", source.removeprefix("."))
            return CustomColumn(title.upper(), parse_path(":".join(keys).replace("\\", "")))
        cause = f"""'{title}' must be "label:KEY", or a plain path such as ".spec.nodeName\""""
        if isinstance(source, dict):
            cause = 'write a kind and its group in quotes: [columns."Deployment.apps"]'
        raise file.error(title, cause, "columns", kind)

    file.table_of(dict, table, "columns")
    return {
        kind.lower(): tuple(column(kind, *each) for each in columns.items())
        for kind, columns in table.items()
    }


def _commands(file: "TomlFile", table: dict[str, Any]) -> tuple[UserCommand, ...]:
    """Parse [commands.NAME]: the user's own programs, to run on the selected resource."""
    types = {"key": str, "kinds": list, "args": list, "writes": bool, "description": str}

    def command(name: str) -> UserCommand:
        """Check and build the command of one [commands.NAME] table."""
        heading = ("commands", name)
        settings = {"args": [], "kinds": []} | file.table(table[name], types, *heading)
        for setting in ("args", "kinds"):
            if not all(isinstance(each, str) and "\0" not in each for each in settings[setting]):
                raise file.error(setting, f"each of '{setting}' must be text in quotes", *heading)
        # A placeholder such as {name} is filled in from the resource, so it cannot be the program.
        if not settings["args"] or PLACEHOLDER.search(settings["args"][0]):
            cause = (
                f"""'{name}' needs args that start with a program, as in ["stern", "{{name}}"]"""
            )
            raise file.error(name, cause, "commands")
        for word in (each for arg in settings["args"] for each in PLACEHOLDER.findall(arg)):
            if word not in PLACEHOLDERS:
                hint = did_you_mean(word, PLACEHOLDERS) or f" Known: {', '.join(PLACEHOLDERS)}."
                raise file.error("args", f"{{{word}}} is no placeholder.{hint}", *heading)
        lists = {"args": tuple(settings["args"]), "kinds": tuple(map(str.lower, settings["kinds"]))}
        return UserCommand(name=name, **settings | lists)

    return tuple(map(command, file.table_of(dict, table, "commands")))


def _typed_commands(file: "TomlFile", table: dict[str, Any], heading: str) -> dict[str, str]:
    """Parse a table whose values are commands, as typed at the console's `:` prompt."""
    file.table_of(str, table, heading)
    commands = {name: " ".join(text.split()).removeprefix(":") for name, text in table.items()}
    for name in (name for name, text in commands.items() if not text):
        raise file.error(name, f"""'{name}' needs a command, such as "pods shop\"""", heading)
    return commands


def _aliases(file: "TomlFile", table: dict[str, Any]) -> dict[str, str]:
    """Parse [aliases]: words, put in lower case, for commands at the console's `:` prompt."""
    aliases: dict[str, str] = {}
    for name, text in _typed_commands(file, table, "aliases").items():
        is_one_word = _KIND.fullmatch(name)
        if not is_one_word or name.lower() in aliases:
            cause = f"'{name}' must be one word, and differ from the others by more than its case"
            raise file.error(name, cause, "aliases")
        aliases[name.lower()] = text
    return aliases


def _favourites(file: "TomlFile", context: str, rule: dict[str, Any]) -> tuple[str, ...]:
    """Check and return the favourite namespaces in a context's table, for the keys 1 to 9."""
    names = rule.get(_FAVOURITES, [])
    wrong = [
        each for each in names if not (isinstance(each, str) and NAMESPACE_NAME.fullmatch(each))
    ]
    if wrong or len(names) > 9:
        cause = (
            f"{wrong[0]!r} cannot be a namespace" if wrong else "there are only nine number keys"
        )
        raise file.error(_FAVOURITES, cause, "contexts", context)
    return tuple(names)


class TomlFile:
    """A TOML file whose mistakes are reported with their line.

    `under` is a table's heading, as its parts: ("contexts", "prod") for [contexts.prod].
    """

    _TYPES: Mapping[type, str] = {
        str: "text in quotes",
        int: "a whole number",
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
        except RecursionError:
            raise InputError(f"{path}: its values are nested too deeply") from None

    def table(self, table: dict[str, Any], types: Mapping[str, type], *under: str) -> Any:
        """Return the table at the path `under`, having checked its keys and their types."""
        for key, value in table.items():
            if key not in types:
                hint = did_you_mean(key, types) or f" Known here: {', '.join(types)}."
                # TOML reads an unquoted [contexts.a.b] as the key b under ("contexts", "a").
                if isinstance(value, dict) and len(under) > 1 and not did_you_mean(key, types):
                    hint = f' A name with dots needs quotes: [{under[0]}."{under[1]}.{key}"].'
                raise self.error(key, f"unknown setting '{key}'.{hint}", *under)
            if not isinstance(value, types[key]):
                raise self.error(key, f"'{key}' must be {self._TYPES[types[key]]}", *under)
        return table

    def table_of(self, value_type: type, table: dict[str, Any], *under: str) -> Any:
        """Return a table whose keys the user chooses, having checked the type of its values."""
        return self.table(table, dict.fromkeys(table, value_type), *under)

    def error(self, key: str, cause: str, *under: str) -> InputError:
        """Build an error at the line that sets a key, in the table at the path `under`."""
        return InputError(f"{self._path}:{self._line_of((*under, key))}: {cause}")

    def _line_of(self, path: tuple[str, ...]) -> int:
        """Find the line on which the statement that sets a path starts; 1 if there is none."""
        # tomllib keeps no positions, so parse one more line each time, until the path appears.
        lines, statement_start = self._text.split("\n"), 1
        for end in range(1, len(lines) + 1):
            with suppress(tomllib.TOMLDecodeError):  # It ends within a value of several lines.
                if has_path(tomllib.loads("\n".join(lines[:end])), path):
                    return statement_start
                statement_start = end + 1
        return 1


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
