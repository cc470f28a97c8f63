"""Runs the user's Helm on a chart, and turns the objects of a release into states."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath

from kconsole.model.body import Body, dig
from kconsole.model.chart import (
    ChartOptions,
    FromChart,
    NotHelmsError,
    ReleasedObject,
    Rendering,
    UnknownKindsError,
)
from kconsole.model.errors import InputError
from kconsole.model.masking import redact
from kconsole.model.state import State
from kconsole.model.task import NoWriteReason
from kconsole.model.value_class import value_class
from kconsole.states.chart_files import (
    ChartFiles,
    copy_without_templates,
    functions_called,
    texts_in,
)
from kconsole.states.chart_values import Values
from kconsole.states.ciphertext import refuse_ciphertext, refuse_ciphertext_in_text
from kconsole.states.folders import CHART
from kconsole.states.helm import run_helm
from kconsole.states.programs import renaming_in_errors, rendered_states, unnamed_file
from kconsole.states.secret_marks import with_secrets_marked
from kconsole.states.sops import holds_ciphertext
from kconsole.yamlio import rendered

_UNKNOWN_KIND = re.compile(r'no matches for kind "(\w+)" in version "([^"]+)"')
_UNPARSED_SET = re.compile(r"failed parsing (--set(?:-string)?) data.*", re.DOTALL)
_HOW_TO_SET = r"\1 takes KEY=VALUE, and a comma starts the next. Write one within a value as \\,"
_NO_THROTTLING = ("--burst-limit=10000", "--qps=10000")


@value_class()
class Chart:
    """A chart as the user wants it rendered. It implements `Helm` from `model/chart.py`."""

    files: ChartFiles
    release_name: str
    options: ChartOptions

    @cached_property
    def calls(self) -> dict[str, str]:
        """Map each template function that the chart may call to the first place that does."""
        # Values files count too, since `tpl` can run their texts as templates.
        return functions_called(self.files, self._values.texts)

    @property
    def secrets(self) -> frozenset[str]:
        """Return the values that came from encrypted files."""
        return self._values.secrets

    @property
    def notes(self) -> tuple[str, ...]:
        """Name the chart and version that an archive or a repository gave; nothing for a folder."""
        if os.path.isdir(self.files.location):
            return ()
        version = dig(self.files.document(CHART), "version")
        return (f"{self.files.location} is the chart {self.files.chart_name} {version}",)

    def crds(self, kube_version: str, earlier_values: Body) -> list[ReleasedObject]:
        """Render just the `crds/` of the chart and of its enabled subcharts, with no cluster.

        `earlier_values` are the last release's, which count wherever Helm would reuse them.
        """
        # The templates are left out, since they may fail to render without a cluster.
        with tempfile.TemporaryDirectory(prefix="kconsole-") as folder:
            if not copy_without_templates(self.files, Path(folder)):
                return []
            options = self.options
            # Helm reuses them with --reuse-values, or given neither values nor --reset-values.
            reuses = options.reuse_values or not (options.gives_values or options.reset_values)
            command = ["template", self.release_name, "--include-crds"]
            command.append(f"--kube-version={kube_version}")
            with renaming_in_errors({folder: self.files.location}):
                output = self._run(command, folder, first_values=earlier_values if reuses else None)
        return [each._replace(is_crd=True) for each in _objects_in(output)]

    def dry_run(self, server: str, namespace: str) -> Body:
        """Dry-run `helm upgrade --install` against a server's URL; return the release's record."""
        # The plan validates the objects later. An unknown kind, and an existing object that is not
        # this release's, raise errors of their own, so that the caller can retry.
        command = ["upgrade", self.release_name, "--install", "--dry-run=server"]
        command += [f"--namespace={namespace}", "--output=json", "--disable-openapi-validation"]
        command += ["--reuse-values"] if self.options.reuse_values else []
        command += ["--reset-values"] if self.options.reset_values else []
        try:
            with self.files.on_disk() as chart:
                output = self._run([*command, *_NO_THROTTLING], chart, server)
        except InputError as error:
            if unknown := _UNKNOWN_KIND.findall(str(error)):
                versions_and_kinds = [(version, kind) for kind, version in unknown]
                raise UnknownKindsError(str(error), versions_and_kinds) from None
            if "invalid ownership metadata" in str(error):
                raise NotHelmsError(str(error)) from None
            raise
        try:
            return dict(json.loads(output))
        except (ValueError, TypeError):
            raise InputError(f"{self.files.location}: helm printed no release.") from None

    def offline(self, namespace: str) -> list[State]:
        """Render the chart to states with no cluster, so with Helm's default version and APIs."""
        # Fields that hold a value from an encrypted file are marked, so that they are masked.
        command = ["template", self.release_name, f"--namespace={namespace or 'default'}"]
        command += [] if self.options.skip_crds else ["--include-crds"]
        with self.files.on_disk() as chart:
            objects = _objects_in(self._run(command, chart))
        states = self.states(Rendering(self.release_name, secrets=self.secrets), objects)
        return [with_secrets_marked(state, self.secrets) for state in states]

    def states(self, rendering: Rendering, objects: Sequence[ReleasedObject]) -> list[State]:
        """Turn the chart's rendered objects into states; raise InputError for SOPS ciphertext."""
        states = states_of_objects(rendering, objects, self.files.location)
        # A template may disguise ciphertext, so check the values too, unless a SopsSecret needs it.
        if not any(holds_ciphertext(state.body) for state in states):
            for name, text in self._values_in_effect.items():
                refuse_ciphertext_in_text(text, name)
        refuse_ciphertext(states, chain(self._values.texts.items(), texts_in(self.files)))
        # With --skip-crds, the plan lists each CRD from `crds/` as kept, and never writes it.
        crd_skip_reason = NoWriteReason(verdict="kept") if self.options.skip_crds else None
        return [
            state.with_task(no_write_reason=crd_skip_reason)
            if state.chart and state.chart.is_crd
            else state
            for state in states
        ]

    @cached_property
    def _values(self) -> Values:
        return Values.read(self.options, self.files)

    @property
    def _values_in_effect(self) -> dict[str, str]:
        """Map each source of values to its text, the chart's own values.yaml included."""
        own = self.files.name_of("values.yaml")
        # If --values names that very file, it is among the given texts already.
        is_given = os.path.realpath(own) in map(os.path.realpath, self.options.values)
        return {**({} if is_given else {own: self.files.text("values.yaml")}), **self._values.texts}

    def _run(
        self, arguments: list[str], chart: str, server: str = "", first_values: Body | None = None
    ) -> str:
        """Run Helm on the chart at a path, with the user's values, and return its output.

        Helm can reach no API server but `server`. The user's values override `first_values`.
        """
        if (driver := os.environ.get("HELM_DRIVER", "")) not in ("", "secret", "secrets"):
            raise InputError(
                f"HELM_DRIVER is '{driver}', and kconsole keeps releases in Secrets only."
            )
        with ExitStack() as stack:
            descriptors: list[int] = []
            name_by_path: dict[str, str] = {}

            def path_for_bytes(name: str, data: bytes) -> str:
                """Put bytes in a nameless file, and return the path at which Helm can read them."""
                descriptors.append(stack.enter_context(unnamed_file(data)))
                name_by_path[path := f"/dev/fd/{descriptors[-1]}"] = name
                return path

            command = [*arguments, chart]
            if first_values:
                earlier = path_for_bytes("the release's values", json.dumps(first_values).encode())
                command.append(f"--values={earlier}")
            command += self._values.arguments(path_for_bytes)
            try:
                with renaming_in_errors(name_by_path):
                    return run_helm(command, self.files.location, server, descriptors)
            except InputError as error:
                # Helm quotes the part of a --set that it cannot parse, which may be of a password.
                message = _UNPARSED_SET.sub(_HOW_TO_SET, str(error))
                raise InputError(redact(message, self.secrets)) from None


def states_of_objects(
    rendering: Rendering | None, objects: Sequence[ReleasedObject], folder: Path | str
) -> list[State]:
    """Turn a chart's or a revision's objects into states, with templates named under `folder`.

    `rendering` is what Helm said of the release as a whole; None for an app that is no chart.
    Each object's fields to mask and to ignore carry over, and every state gets all the warnings.
    """
    warnings = list(rendering.warnings if rendering else ())
    states = [
        replace(
            state,
            chart=FromChart(rendering, each.is_crd) if rendering else None,
            options=replace(state.options, secret_paths=each.masked, ignore_changes=each.ignored),
        )
        for each in objects
        # Helm's name for a template starts with the chart's name.
        for file in [os.path.join(folder, *PurePosixPath(each.source).parts[1:])]
        for state in rendered_states([each.body], file.removeprefix("./"), warnings.append)
    ]
    return [replace(state, warnings=tuple(warnings)) for state in states] if warnings else states


def _objects_in(output: str) -> list[ReleasedObject]:
    """Parse the output of `helm template` into objects, each with the name of its template."""
    return [
        ReleasedObject(document, source)
        for source, text in rendered.pieces(output)
        for document in rendered.documents(text, source)
        if document
    ]
