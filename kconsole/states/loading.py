"""From paths to states: which files, in which format, and what they include."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.model.state import Source, State, TargetRef
from kconsole.states import manifests, metalk8s, shebang, sls
from kconsole.yamlio.positions import line_of
from kconsole.yamlio.reader import MAX_BYTES, ParseError, decode_text, load_document, load_documents

SUFFIXES = (".yaml", ".yml", ".json", ".sls")
STDIN = "<stdin>"
_DELAYED_BLOCK = re.compile(r"^#!require\b", re.MULTILINE)
_JINJA = re.compile(r"\{[{%#]")
_STATE_KEY = re.compile(
    r"""^[ \t]+["']?(k8s|aws|metalk8s_kubernetes)\.[\w.-]+["']?:""", re.MULTILINE
)
_MANIFEST_KEY = re.compile(
    r"""^(- +)?["']?(apiVersion|kind)["']?:|\A\s*[{\[]\s*["{]""", re.MULTILINE
)


def files_in(paths: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """Each file that the paths stand for, with the folder that it was found through."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    for path in (Path(each) for each in paths if each != "-"):
        if not os.path.isdir(path):
            yield path, path.parent
            continue
        for folder, subfolders, names in os.walk(path, onerror=refuse):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in sorted(names):
                if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                    yield Path(folder, name), path


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode_text(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: not a possible file name") from error


def load(
    paths: Sequence[str], params: Sequence[str] = (), drafts: Mapping[Path, str] | None = None
) -> list[State]:
    """The states in files, folders and standard input. A draft stands in for its file's text."""
    loader = _Loader(
        _params(params),
        [Path(p) if os.path.isdir(p) else Path(p).parent for p in paths if p != "-"],
        drafts or {},
    )
    skipped = {os.path.realpath(path) for path in params}
    # State files go first, since they may name a manifest that must then not be loaded again.
    for path, root in sorted(files_in(paths), key=lambda found: found[0].suffix != ".sls"):
        if os.path.realpath(path) not in skipped:
            loader.file(path, root)
    if "-" in paths:
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
        loader.text(decode_text(data, STDIN), STDIN, None)
    return sls.link(loader.declared, loader.modules)


def load_nonempty(paths: Sequence[str], params: Sequence[str] = ()) -> list[State]:
    """The same, for a command: one with nothing to do must not pass for a success."""
    if states := load(paths, params):
        return states
    raise InputError(f"No states in {', '.join(paths) or 'the given paths'}.")


def load_text(text: str, name: str) -> list[State]:
    """The states in a text that is no file, and so can include none."""
    loader = _Loader({}, [], {})
    loader.text(text, name, None)
    return sls.link(loader.declared, loader.modules)


def _params(files: Sequence[str]) -> Body:
    merged: Body = {}
    for file in files:
        given = load_document(read_text(Path(file)), file) or {}
        if not isinstance(given, dict):
            raise InputError(f"{file}:1: parameters are a map of names to values")
        merged.update(given)
    return merged


class _Loader:
    def __init__(self, params: Body, roots: Sequence[Path], drafts: Mapping[Path, str]) -> None:
        self.declared: list[sls.Declaration] = []
        self.modules: dict[str, list[int]] = {}
        """The keys of each file's states, under the names that `require: [sls: ...]` may use."""
        self._params = params
        self._roots = roots
        self._drafts = {os.path.realpath(path): text for path, text in drafts.items()}
        self._loaded: dict[str, list[int]] = {}
        self._ids: dict[tuple[str, str], Source] = {}

    def file(self, path: Path, root: Path) -> list[int]:
        real = os.path.realpath(path)
        if real not in self._loaded:
            keys = self._loaded[real] = []
            keys += self.text(
                self._drafts[real] if real in self._drafts else read_text(path), str(path), path
            )
            module = ".".join(Path(os.path.relpath(path, root)).parts).removesuffix(path.suffix)
            self.modules.setdefault(module.removesuffix(".init"), keys)
        return self._loaded[real]

    def text(self, text: str, name: str, path: Path | None) -> list[int]:
        line = shebang.parse(text, name)
        is_sls = name.lower().endswith(".sls") or bool(
            _STATE_KEY.search(text) and not _MANIFEST_KEY.search(text)
        )
        if (is_sls or line) and (block := _DELAYED_BLOCK.search(text)):
            number = text.count("\n", 0, block.start()) + 1
            raise InputError(f"{name}:{number}: '#!require:' blocks are not supported")
        documents, source = self._parse(text, name, path, line.jinja if line else is_sls, {})
        if line and line.manifests:
            target_ref = self._target_ref(path, line.kubeconfig, line.context)
            found = manifests.from_documents(documents, source)
            declared = [
                sls.Declaration(replace(s, present=not line.absent, target_ref=target_ref))
                for s in found
            ]
        elif is_sls and not any(
            isinstance(d, dict) and isinstance(d.get("kind"), str) and "apiVersion" in d
            for d in documents
        ):
            declared = [
                each
                for number, document in enumerate(documents)
                for each in self._sls(document, manifests.within(source, number), path)
            ]
        else:
            declared = [
                sls.Declaration(state) for state in manifests.from_documents(documents, source)
            ]
        self.declared += declared
        return [each.state.key for each in declared]

    def _parse(
        self, text: str, name: str, path: Path | None, jinja: bool, defaults: Body
    ) -> tuple[list[Any], Source]:
        if not (jinja and _JINJA.search(text)):
            return load_documents(text, name), Source(name, lambda at: line_of(text, at))
        from kconsole.states.templating import Rendering  # Jinja is slow to import.

        rendering = Rendering(text, name, {**defaults, "params": self._params}, self._folders(path))
        try:
            documents = load_documents(rendering.text, name)
        except ParseError as error:
            raise ParseError(name, rendering.source_line(error.line), error.cause) from None
        return documents, Source(
            name, lambda at: rendering.source_line(line_of(rendering.text, at))
        )

    def _sls(self, document: Any, source: Source, path: Path | None) -> list[sls.Declaration]:
        if document is None:
            return []
        if not isinstance(document, dict):
            raise InputError(f"{source.at()}a state file is a map of ids to states")
        included = document.get("include") or []
        for number, module in enumerate(included if isinstance(included, list) else [included]):
            found = self._module(module, path) if isinstance(module, str) else None
            if found is None:
                at = source.at("include", number)
                raise InputError(
                    f"{at}cannot include '{module}': no such file within the given folders"
                )
            self.modules.setdefault(module.lstrip("."), self.file(*found))

        def expand(state: State, function: str) -> Sequence[State]:
            return metalk8s.expand(
                state,
                function,
                lambda s: self._manifests(s, path),
                lambda k, c: self._target_ref(path, k, c),
            )

        declared = list(sls.declarations(document, source, {shebang.RENDERER: expand}))
        for key, here in {(d.state.type, d.state.id): d.state.source for d in declared}.items():
            if (first := self._ids.setdefault(key, here)) is not here:
                raise InputError(f"{here.at()}the id '{key[1]}' is also used at {first.at()[:-2]}")
        return declared

    def _module(self, module: str, path: Path | None) -> tuple[Path, Path] | None:
        """The file of a module, and the folder that its name starts from."""
        dots = len(module) - len(module.lstrip("."))
        stem = module[dots:].removesuffix(".sls").replace(".", "/")
        bases = (
            [path.parent.joinpath(*[".."] * (dots - 1))]
            if dots and path
            else self._folders(path)[::-1]
        )
        candidates = (
            (base / name, base) for base in bases for name in (f"{stem}.sls", f"{stem}/init.sls")
        )
        return next((found for found in candidates if self._is_within(found[0])), None)

    def _manifests(self, state: State, path: Path | None) -> list[State]:
        named = next(
            (f / state.name for f in self._folders(path) if self._is_within(f / state.name)), None
        )
        if named is None:
            raise InputError(
                f"{state.source.at('name')}there is no manifest, and '{state.name}' is not a file "
                "within the given folders"
            )
        template, defaults = state.body.get("template", "jinja"), state.body.get("defaults") or {}
        if template not in ("jinja", None, False) or not isinstance(defaults, dict):
            raise InputError(
                f"{state.source.at('template')}the template can be jinja, with a map of defaults"
            )
        self._loaded.setdefault(os.path.realpath(named), [])
        return manifests.from_documents(
            *self._parse(read_text(named), str(named), named, bool(template), defaults)
        )

    def _folders(self, path: Path | None) -> list[Path]:
        return [*([path.parent] if path else []), *self._roots]

    def _is_within(self, path: Path) -> bool:
        if not os.path.isfile(path):
            return False
        return any(path.resolve().is_relative_to(root.resolve()) for root in self._roots)

    def _target_ref(self, path: Path | None, kubeconfig: str, context: str) -> TargetRef:
        if "\0" in kubeconfig:
            raise InputError(f"{path or STDIN}: the kubeconfig is not a possible file name")
        beside = path.parent if path else Path()
        file = os.path.realpath(beside / os.path.expanduser(kubeconfig)) if kubeconfig else ""
        return TargetRef("k8s", context, file)
