"""Loads states from paths: tells each file's format, and follows its includes."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kconsole.model.body import Body, dig, leaves
from kconsole.model.errors import InputError, rewording_input_errors
from kconsole.model.masking import redact
from kconsole.model.state import Source, State
from kconsole.model.text import line_at
from kconsole.states import manifests, metalk8s, overlays, shebang, sls, sops
from kconsole.states.chart_dependencies import folders_of
from kconsole.states.chart_sources import ChartSources
from kconsole.states.ciphertext import refuse_ciphertext
from kconsole.states.folders import (
    CHART,
    STDIN,
    all_files_in,
    empty_input_error,
    files_in,
    is_build_file,
    read_text,
)
from kconsole.states.params import Params, read_params
from kconsole.states.search_path import SearchPath
from kconsole.states.secret_marks import with_secrets_marked
from kconsole.states.snapshot_record import (
    SnapshotRecord,
    lack_warning,
    records_in_comments,
    records_in_lists,
)
from kconsole.states.templating import Renderer
from kconsole.yamlio.positions import line_of
from kconsole.yamlio.reader import (
    MAX_BYTES,
    ParseError,
    decode_text,
    is_blank,
    load_documents,
)
from kconsole.yamlio.spelling import as_values, as_written

_DELAYED_BLOCK = re.compile(r"^#!require\b", re.MULTILINE)
_JINJA = re.compile(r"\{[{%#]")
_STATE_KEY = re.compile(
    r"""^[ \t]+["']?(k8s|aws|metalk8s_kubernetes)\.[\w.-]+["']?:""", re.MULTILINE
)
_MANIFEST_KEY = re.compile(
    r"""^(- +)?["']?(apiVersion|kind)["']?:|\A\s*[{\[]\s*["{]""", re.MULTILINE
)


def load(
    paths: Sequence[str],
    params: Sequence[str | Body] = (),
    drafts: Mapping[Path, str] | None = None,
    *,
    values: Sequence[str] = (),
    texts: Mapping[str, str] | None = None,
    charts: ChartSources | None = None,
    note_records: Callable[[Sequence[SnapshotRecord]], None] = lambda _: None,
) -> list[State]:
    """Load the states in files, folders, charts and standard input, and in `texts` by their names.

    `drafts` are unsaved texts that replace their files'. The files in `params` (for Jinja) and
    `values` (for Helm) are not loaded as states. If the input is an export, `note_records` is told
    what it says about itself, such as what it failed to read from its cluster.
    """
    charts = charts or ChartSources()
    chart_archives = list(filter(charts.is_packed, dict.fromkeys(paths)))
    paths = [path for path in paths if path not in chart_archives]
    roots = [Path(p) if os.path.isdir(p) else Path(p).parent for p in paths if p != "-"]
    skipped = {os.path.realpath(path) for path in (*params, *values) if isinstance(path, str)}
    parameters = read_params(params)
    decrypted = set(parameters.secrets)  # The loader adds to these, and errors mask them all.
    with (
        closing(Renderer()) as renderer,
        rewording_input_errors(lambda message: redact(message, decrypted)),
    ):
        loader = _Loader(renderer, parameters, roots, drafts or {}, charts, decrypted)
        loader.declared += (sls.SlsDeclaration(charts.from_archive(p)) for p in chart_archives)
        files = files_in(paths, loader.warnings.append)
        loader.add_files([(p, root) for p, root in files if os.path.realpath(p) not in skipped])
        if "-" in paths:
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
            loader.add_piped(decode_text(data, STDIN))
        for name, text in (texts or {}).items():
            loader.add_text(text, name, path=None)
        states = loader.states()
    refuse_ciphertext(states)
    note_records(loader.records)
    return states


def nonempty(states: list[State], sources: Sequence[str]) -> list[State]:
    """Return states, or raise if there are none: a command with no work must not succeed."""
    if not states:
        raise InputError(f"No states in {', '.join(sources) or 'the given paths'}.")
    return states


def inputs(paths: Sequence[str]) -> Iterator[Path]:
    """Yield the files that the paths' states are made from, as far as is known without loading."""
    for path, _ in files_in(paths):
        if not is_build_file(path):
            yield path
        elif path.name == CHART:
            yield from (file for each in folders_of(path.parent) for file in all_files_in(each))
        else:
            yield from overlays.inputs(path)


def load_text(text: str, name: str) -> list[State]:
    """Load the states in a text that is not a file, and so can include none."""
    with closing(Renderer()) as renderer:
        loader = _Loader(
            renderer, Params(), roots=[], drafts={}, charts=ChartSources(), decrypted=set()
        )
        loader.add_text(text, name, path=None)
    return loader.states()


def is_template(text: str, name: str) -> bool:
    """Tell whether a text would be rendered by Jinja; True too if its shebang cannot be parsed."""
    try:
        header = shebang.parse(text, name)
    except InputError:
        return True
    return header.jinja if header else _is_sls(text, name)


def _is_sls(text: str, name: str) -> bool:
    """Tell whether a text is SLS: by its suffix, or by having states and no manifest's keys."""
    has_states = not _MANIFEST_KEY.search(text) and _STATE_KEY.search(text)
    return name.lower().endswith(".sls") or bool(has_states)


def _refuse_delayed_blocks(text: str, name: str) -> None:
    """Raise InputError for `#!require:`, by which Idem delays the rendering of a block."""
    if block := _DELAYED_BLOCK.search(text):
        line = line_at(text, block.start())
        raise InputError(f"{name}:{line}: '#!require:' blocks are not supported")


def _is_manifest(document: Any) -> bool:
    return isinstance(dig(document, "kind"), str) and "apiVersion" in document


class _Loader:
    """Collects the states of one load. It includes no file from outside the given folders.

    A state declares one resource, and its key is its number. A file has manifests, or SLS, the
    state format of Salt and Idem. Its shebang, a first line with `#!`, may ask for Jinja or a
    cluster.
    """

    def __init__(
        self,
        renderer: Renderer,
        params: Params,
        roots: Sequence[Path],
        drafts: Mapping[Path, str],
        charts: ChartSources,
        decrypted: set[str],
    ) -> None:
        self.declared: list[sls.SlsDeclaration] = []
        self.modules: dict[str, list[int]] = {}
        """The keys (unique numbers) of each file's states, by its name in `require: [sls: ...]`."""
        self.warnings: list[str] = []
        """Each names some input that was given, and is not read."""
        self.records: list[SnapshotRecord] = []  # What the input's exports say about themselves.
        self._blank_inputs: list[str] = []
        """The names of the files and texts that held nothing at all."""
        self._renderer = renderer
        self._params = params
        self._charts = charts
        self._secrets_to_mask = decrypted
        self._search_path = SearchPath(roots)
        self._drafts = {os.path.realpath(path): text for path, text in drafts.items()}
        self._keys_by_real_path: dict[str, list[int]] = {}
        self._source_by_type_and_id: dict[tuple[str, str], Source] = {}

    def states(self) -> list[State]:
        """Return the loaded states, each linked to those it requires, and with all the warnings.

        Raise InputError for a blank file among others, whose objects would look removed, and if
        there are warnings but no state to carry them.
        """
        if self._blank_inputs and self.declared:
            raise empty_input_error(self._blank_inputs[0])
        states = sls.resolve_requisites(self.declared, self.modules)
        if self.warnings and not states:
            raise InputError(f"No states: {'; '.join(self.warnings)}.")
        if self.warnings:
            return [replace(state, warnings=tuple(self.warnings)) for state in states]
        return states

    def add_files(self, files: Sequence[tuple[Path, Path]]) -> None:
        """Load these files, each paired with the given folder that it was found through."""
        # Other files may include these, even where a symbolic link leads out of the given folders.
        self._search_path.given_files.update(os.path.realpath(path) for path, _ in files)
        # State files go first, since they may name a manifest that must then not be loaded again.
        for path, root in sorted(files, key=lambda found: found[0].suffix.lower() != ".sls"):
            self.add_file(path, root)

    def add_file(self, path: Path, root: Path) -> list[int]:
        """Load a file unless it is already loaded, and return its states' unique numbers (keys).

        A draft, the editor's unsaved text, replaces the file's. The keys are also kept under the
        name by which Salt states require it: `a.b` for `a/b.sls` or `a/b/init.sls` in `root`.
        """
        real = os.path.realpath(path)
        if real not in self._keys_by_real_path and is_build_file(path):
            self._keys_by_real_path[real] = self._add_build_file(path)
        elif real not in self._keys_by_real_path:
            keys = self._keys_by_real_path[real] = []  # Noted first, to end a cycle of includes.
            keys += self.add_text(
                self._drafts[real] if real in self._drafts else read_text(path), str(path), path
            )
            module = ".".join(Path(os.path.relpath(path, root)).parts).removesuffix(path.suffix)
            self.modules.setdefault(module.removesuffix(".init"), keys)
        return self._keys_by_real_path[real]

    def add_piped(self, text: str) -> None:
        """Load standard input, and note it as blank if it has no state and no comment.

        A command that fails may well print just `---` or an empty list.
        """
        if not self.add_text(text, STDIN, path=None) and "#" not in text:
            self._blank_inputs.append(STDIN)

    def add_text(self, stored: str, name: str, path: Path | None) -> list[int]:
        """Load a text as Salt states (SLS) or manifests, and return its states' unique numbers.

        `stored` is the text before SOPS decrypts it and Jinja renders it. Only SLS keeps a number's
        spelling, such as 1.10. A file that kconsole exported has `records` of its format, and of
        what the export failed to read.
        """
        text, secrets = self._decrypt(stored, name)
        # Check an export's format before parsing, since a newer one may not parse.
        records = list(records_in_comments(text, name))
        shebang_line = shebang.parse(text, name)
        is_sls = _is_sls(text, name)
        if is_sls or shebang_line:
            _refuse_delayed_blocks(text, name)
        uses_jinja = shebang_line.jinja if shebang_line else is_sls
        documents, source = self._parse(
            text, name, path, defaults={}, jinja=uses_jinja, keep_spelling=is_sls
        )
        if sops.is_encrypted_whole(stored, name):  # Then every value in it counts as a secret.
            secrets |= {str(value) for _, value in leaves(documents)}
        elif secrets:  # Errors must give the lines of the encrypted file.
            source = Source(name, lambda at: line_of(stored, at))
        records += records_in_lists(documents, name)
        self._add_records(records, name)
        shebang_says_manifests = shebang_line and shebang_line.manifests
        if is_sls and not shebang_says_manifests and not any(map(_is_manifest, documents)):
            declared = [
                each
                for number, document in enumerate(documents)
                for each in self._declare_sls(document, manifests.source_at(source, number), path)
            ]
        else:
            documents = as_values(documents) if is_sls else documents  # Drop numbers' spelling.
            declared = self._declare_manifests(documents, source, shebang_line, path)
        secrets |= self._params.secrets if uses_jinja else set()
        # A state from a manifest that this text names comes with the secrets of its own template.
        self.declared += (
            replace(each, state=with_secrets_marked(each.state, secrets | each.state.secrets))
            for each in declared
        )
        return [each.state.key for each in declared]

    def _declare_manifests(
        self,
        documents: list[Any],
        source: Source,
        header: shebang.Shebang | None,
        path: Path | None,
    ) -> list[sls.SlsDeclaration]:
        """Turn manifests into states. A `#!` line may name their cluster, or have them deleted."""
        states = manifests.from_documents(documents, source, self.warnings.append)
        if header and header.manifests:  # Only a line that declares manifests can do either.
            target_ref = header.target_ref(path)
            states = [replace(s, present=not header.absent, target_ref=target_ref) for s in states]
        return list(map(sls.SlsDeclaration, states))

    def _decrypt(self, stored: str, name: str) -> tuple[str, frozenset[str]]:
        """Return a text, decrypted if need be, and its secrets, which errors then mask."""
        text, secrets = sops.decrypted_text(stored, name)
        self._secrets_to_mask.update(secrets)
        return text, secrets

    def _add_records(self, records: Sequence[SnapshotRecord], name: str) -> None:
        """Keep the records of the export in the file `name`; warn of any lack but a minor one."""
        self.records += records
        # A minor part is a kind that controllers make, and that is rarely exported anyway.
        if major := [lack for record in records for lack in record.lacks if not lack.minor]:
            self.warnings.append(lack_warning(major, name))

    def _add_build_file(self, path: Path) -> list[int]:
        """Load a kustomization or a Chart.yaml, and return its states' unique numbers.

        A chart can be rendered only once its cluster is known, so one state stands for it.
        """
        if path.name == CHART:
            states = [self._charts.from_folder(path)]
        else:
            states = overlays.build(path, self.warnings.append)
        self.declared += map(sls.SlsDeclaration, states)
        return [state.key for state in states]

    def _parse(
        self,
        text: str,
        name: str,
        path: Path | None,
        defaults: Body,
        *,
        jinja: bool,
        keep_spelling: bool = False,
    ) -> tuple[list[Any], Source]:
        """Render a text's Jinja, if asked to, and parse it into documents.

        `defaults` are the template's variables. With `keep_spelling`, numbers also keep their text.
        The Source maps each field to its line in the unrendered text.
        """
        if is_blank(text):
            self._blank_inputs.append(name)
            return [], Source(name)
        if not (jinja and _JINJA.search(text)):
            documents = load_documents(text, name, keep_spelling=keep_spelling)
            return documents, Source(name, lambda at: line_of(text, at))
        rendering = self._renderer.render(
            text, name, {**defaults, "params": self._params.values}, self._search_path.folders(path)
        )
        try:
            documents = load_documents(rendering.text, name, keep_spelling=keep_spelling)
        except ParseError as error:
            raise ParseError(name, rendering.source_line(error.line), error.cause) from None
        return documents, Source(
            name, lambda at: rendering.source_line(line_of(rendering.text, at))
        )

    def _declare_sls(
        self, document: Any, source: Source, path: Path | None
    ) -> list[sls.SlsDeclaration]:
        """Load what a Salt state file includes, then return its own states. Refuse a reused id."""
        if document is None:
            return []
        if not isinstance(document, dict):
            raise InputError(f"{source.at()}a state file is a map of ids to states")
        included = as_written(document.get("include")) or []
        for number, module in enumerate(included if isinstance(included, list) else [included]):
            found = self._search_path.find_module(module, path) if isinstance(module, str) else None
            if found is None:
                at = source.at("include", number)
                raise InputError(
                    f"{at}cannot include '{module}': no such file within the given folders"
                )
            # Let `require: [sls: NAME]` find the included states by the name that was used here.
            self.modules.setdefault(module.lstrip("."), self.add_file(*found))

        def expand(state: State, function: str) -> Sequence[State]:
            """Turn a MetalK8s object_present or object_absent into a state for each manifest."""
            return metalk8s.expand(
                state,
                function,
                partial(self._read_named_manifests, path=path),
                partial(shebang.cluster_named_in, path),
                self.warnings.append,
            )

        # `expand` handles the states whose type is RENDERER, that is `metalk8s_kubernetes`.
        declared = list(sls.declarations(document, source, {shebang.RENDERER: expand}))
        self._claim_ids([each.state for each in declared])
        return declared

    def _claim_ids(self, states: Sequence[State]) -> None:
        """Record where these states are declared; refuse a type and id that is declared twice."""
        sources = {(state.type, state.id): state.source for state in states}
        for (state_type, state_id), source in sources.items():
            first = self._source_by_type_and_id.setdefault((state_type, state_id), source)
            if first is not source:
                place = first.location
                raise InputError(f"{source.at()}the id '{state_id}' is also used at {place}")

    def _read_named_manifests(self, state: State, path: Path | None) -> list[State]:
        """Read the manifest file that a MetalK8s Salt state gives as `name`, if none is inline."""
        # It is looked for beside `path`, the state's own file, and then in the given folders.
        named = self._search_path.find_file(state.name, path)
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
        # So that the file is not loaded a second time, as manifests of its own.
        self._keys_by_real_path.setdefault(os.path.realpath(named), [])
        states = manifests.from_documents(
            *self._parse(read_text(named), str(named), named, defaults, jinja=bool(template)),
            self.warnings.append,
        )
        # A template may use encrypted parameters, even if the file that names it has no Jinja.
        return [replace(s, secrets=self._params.secrets) for s in states] if template else states
