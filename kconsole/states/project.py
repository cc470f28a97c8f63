"""Reads `kconsole.toml`, which names a project's environments and apps. It contacts nothing."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.release import APP_NAME
from kconsole.model.text import join_truncated
from kconsole.model.value_class import value_class
from kconsole.settings import NAMESPACE_NAME, TomlFile
from kconsole.states.folders import ARCHIVE_SUFFIXES, CHART

FILE_NAME = "kconsole.toml"
FORMAT = 1
_NAME = re.compile(r"\w[\w.-]{0,62}", re.ASCII)
_REMOTE_CHART = re.compile(r"oci://[^@/]+/\S+|\w[\w.-]*/\w[\w.-]*")
_OVERRIDE_SETTING_TYPES = {"path": str, "version": str, "namespace": str, "values": list}
_APP_SETTING_TYPES = {**_OVERRIDE_SETTING_TYPES, "chart": str, "needs": list, "environments": dict}


@value_class()
class App:
    """One app in one environment: what a command would be given as PATH and options."""

    name: str
    path: str = ""
    """From the working folder; or a chart to pull."""
    version: str = ""
    namespace: str = ""
    """Empty for that of each context."""
    values: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """The apps that are released before it, be they needed directly or not."""


@value_class()
class Environment:
    name: str
    contexts: tuple[str, ...]
    apps: tuple[App, ...]
    """Each after those that it needs."""
    mark: str
    """What its apps' inventories remember of it."""


@value_class()
class Project:
    path: Path
    environments: Mapping[str, Environment]
    _file: TomlFile = field(repr=False)

    def chosen(self, names: str, known_contexts: Collection[str]) -> list[Environment]:
        """Return the environments named in a comma-separated text.

        Raise InputError if one is unknown, or has a context that is not among the kubeconfig's.
        """
        wanted = split_names(names, self.environments, "environment", self.path)
        for name in wanted:
            for context in self.environments[name].contexts:
                if context not in known_contexts:
                    hint = did_you_mean(context, known_contexts)
                    cause = f"the kubeconfig has no context '{context}'.{hint}"
                    raise self._file.error("contexts", cause, "environments", name)
        return [self.environments[name] for name in wanted]


def split_names(text: str, known: Collection[str], what: str, path: Path) -> list[str]:
    """Split `A,B`; raise InputError for an unknown name. `what` is "app" or "environment"."""
    names = list(dict.fromkeys(each.strip() for each in text.split(",")))
    for name in (each for each in names if each not in known):
        hint = did_you_mean(name, known) or f" It has: {join_truncated(list(known), 12)}."
        raise InputError(f"{path} has no {what} '{name}'.{hint}")
    return names


def find_project() -> Path:
    """Find the project file, from the working folder upwards; raise InputError if there is none."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if os.path.lexists(folder / FILE_NAME):
            return Path(os.path.relpath(folder / FILE_NAME))
        # Passing over a misnamed file could release the project of a folder further up.
        if near := next(folder.glob("[kK][cC][oO][nN][sS][oO][lL][eE].[tT][oO][mM][lL]"), None):
            raise InputError(f"{os.path.relpath(near)}: name it {FILE_NAME}, in lower case.")
    raise InputError(f"--environment needs a {FILE_NAME}, and none is in {here} or above it.")


def read_project(path: Path) -> Project:
    """Read and check the whole file, every environment of it. Raise InputError with the line."""
    file = TomlFile(path)
    if (written_as := file.data.get("format")) != FORMAT or isinstance(written_as, bool):
        is_later = isinstance(written_as, int) and written_as > FORMAT
        cause = f"format {written_as} needs a later kconsole" if is_later else ""
        raise file.error("format", cause or f"the file must start with: format = {FORMAT}")
    top = file.table(file.data, {"format": int, "name": str, "environments": dict, "apps": dict})
    if "name" in top and not _NAME.fullmatch(top["name"]):
        raise file.error("name", "a name has up to 63 letters, digits, dots and dashes")
    environments, apps = (
        _required_tables(file, top, heading) for heading in ("environments", "apps")
    )
    reader = _AppReader(file, path.parent, environments)
    needs = reader.needs_in_order(apps)  # For each app, the apps to release before it.
    return Project(
        path,
        {
            name: Environment(
                name,
                contexts=_checked_contexts(file, name, table),
                apps=tuple(reader.app(app, apps[app], name, needs[app]) for app in needs),
                # A released app records this PROJECT/ENVIRONMENT, by which it is found later.
                mark=f"{top.get('name', '')}/{name}".removeprefix("/"),
            )
            for name, table in environments.items()
        },
        file,
    )


def _required_tables(
    file: TomlFile, top: dict[str, Any], heading: str
) -> dict[str, dict[str, Any]]:
    """Return the tables under a heading, such as [apps.NAME], by name; there must be some."""
    if not (tables := top.get(heading)):
        raise file.error(heading, f"it needs at least one table such as [{heading}.NAME]")
    found: dict[str, dict[str, Any]] = file.table_of(dict, tables, heading)
    return found


def _checked_contexts(file: TomlFile, name: str, table: dict[str, Any]) -> tuple[str, ...]:
    """Check an environment's name and table, and return its contexts."""
    if not _NAME.fullmatch(name):
        raise file.error(name, f"'{name}' cannot be an environment's name", "environments")
    # Errors give the line of a key, in the table whose heading the last arguments spell.
    file.table(table, {"contexts": list}, "environments", name)
    if not (contexts := _distinct_texts(file, table, "contexts", "environments", name)):
        cause = f"""'{name}' needs its contexts, as in: contexts = ["{name}"]"""
        raise file.error(name, cause, "environments")
    return contexts


def _distinct_texts(
    file: TomlFile, table: dict[str, Any], key: str, *under: str
) -> tuple[str, ...]:
    """Return the list under a key; raise InputError unless it is of distinct, printable texts.

    `under` is the heading of the table, for the line in errors.
    """
    texts = table.get(key, [])
    for number, text in enumerate(texts):
        if not (isinstance(text, str) and text and text.isprintable()):
            raise file.error(key, f"each of '{key}' must be text in quotes", *under)
        if text in texts[:number]:
            raise file.error(key, f"'{text}' is in '{key}' twice", *under)
    return tuple(texts)


class _AppReader:
    """Reads and checks the [apps.NAME] tables of a project file.

    Errors give the line of a key: `under` is the heading of its table, such as ("apps", "web").
    """

    def __init__(self, file: TomlFile, folder: Path, environments: Collection[str]) -> None:
        self._file = file
        self._folder = folder
        self._environments = environments

    def needs_in_order(self, apps: Mapping[str, dict[str, Any]]) -> dict[str, tuple[str, ...]]:
        """Check the apps' tables; map each app to its transitive `needs`, all in release order."""
        file, direct_needs = self._file, {}
        for name, table in apps.items():
            if not APP_NAME.fullmatch(name):
                cause = "use up to 63 lower-case letters, digits and dashes"
                raise file.error(name, f"'{name}' cannot be an app's name: {cause}", "apps")
            file.table(table, _APP_SETTING_TYPES, "apps", name)
            self._check_environments(table.get("environments", {}), "apps", name, "environments")
            direct_needs[name] = _distinct_texts(file, table, "needs", "apps", name)
            for need in (each for each in direct_needs[name] if each not in apps):
                cause = f"no app is named '{need}'.{did_you_mean(need, apps)}"
                raise file.error("needs", cause, "apps", name)
        try:
            order = list(TopologicalSorter(direct_needs).static_order())
        except CycleError as error:
            circle = error.args[1][::-1]
            cause = f"a cycle: {' needs '.join(circle)}"
            raise file.error("needs", cause, "apps", circle[0]) from None
        needs: dict[str, tuple[str, ...]] = {}
        for name in order:
            found = {each for need in direct_needs[name] for each in (need, *needs[need])}
            needs[name] = tuple(each for each in order if each in found)
        return needs

    def app(self, name: str, table: dict[str, Any], environment: str, needs: Sequence[str]) -> App:
        """Build an app for one environment, whose settings override the app's own, and check it."""
        app_heading: tuple[str, ...] = ("apps", name)
        if "path" in table and "chart" in table:
            raise self._file.error("chart", "give 'path' or 'chart', and not both", *app_heading)
        app, heading_by_key = App(name, needs=tuple(needs)), dict[str, tuple[str, ...]]()
        override = table.get("environments", {}).get(environment, {})
        for given, under in (
            (table, app_heading),
            (override, (*app_heading, "environments", environment)),
        ):
            app = self._with_settings(app, given, under)
            heading_by_key |= dict.fromkeys(given, under)  # For the line in errors.
        if not app.path:
            cause = f"'{name}' needs a 'path' or a 'chart' for the environment '{environment}'"
            raise self._file.error(name, cause, "apps")
        is_local = os.path.lexists(app.path)  # Otherwise `path` holds a chart to pull.
        if "path" in override and "version" not in override:
            app = replace(app, version="")  # The app's own version was for the overridden chart.
        if app.version and is_local:
            cause = f"'version' is for a chart to pull, and {app.path} is here"
            raise self._file.error("version", cause, *heading_by_key["version"])
        is_chart = not is_local or app.path.endswith((*ARCHIVE_SUFFIXES, CHART))
        if app.values and not (is_chart or Path(app.path, CHART).exists()):
            cause = f"'values' are for a chart, and {app.path} has no {CHART}"
            raise self._file.error("values", cause, *heading_by_key["values"])
        return app

    def _check_environments(self, tables: dict[str, Any], *under: str) -> None:
        """Check an app's overrides: each must be for a known environment, and have known keys."""
        for name in (each for each in tables if each not in self._environments):
            cause = f"no environment is named '{name}'.{did_you_mean(name, self._environments)}"
            raise self._file.error(name, cause, *under)
        for name, table in self._file.table_of(dict, tables, *under).items():
            self._file.table(table, _OVERRIDE_SETTING_TYPES, *under, name)

    def _with_settings(self, app: App, given: dict[str, Any], under: Sequence[str]) -> App:
        """Return an app with one table's settings applied. Its `values` add to earlier ones."""
        file = self._file
        if "namespace" in given and not NAMESPACE_NAME.fullmatch(given["namespace"]):
            raise file.error("namespace", f"'{given['namespace']}' cannot be a namespace", *under)
        path = app.path
        for key in given.keys() & {"path", "chart"}:
            text = given[key]
            # REPO/CHART looks like a path too, so it is remote only if it is no local file.
            is_remote = key == "chart" and _REMOTE_CHART.fullmatch(text)
            is_local = text.endswith(ARCHIVE_SUFFIXES) or os.path.lexists(self._folder / text)
            path = text if is_remote and not is_local else self._existing_path(text, key, under)
        texts = _distinct_texts(file, given, "values", *under)
        return replace(
            app,
            path=path,
            version=given.get("version", app.version),
            namespace=given.get("namespace", app.namespace),
            values=(*app.values, *(self._existing_path(each, "values", under) for each in texts)),
        )

    def _existing_path(self, text: str, key: str, under: Sequence[str]) -> str:
        """Turn a path in the project file into one from the working folder; it must exist.

        `key` is the setting that gives it: `values`, `path` or `chart`.
        """
        path = self._folder / text
        if not (text and os.path.exists(path)) or (key == "values" and path.is_dir()):
            what = {"values": "file", "path": "file or folder"}.get(key, "")
            shown = re.sub(r"(?<=://)[^/]*@", "", text)  # A URL may hold a password.
            cause = f"there is no {what} '{shown}' beside {FILE_NAME}"
            if not what:  # A `chart` might also have been meant as a remote one.
                cause = f"'{shown}' is no chart here, no REPO/CHART, and no oci:// without a login"
            raise self._file.error(key, cause, *under)
        return "./-" if str(path) == "-" else str(path)  # A dash would mean standard input.
