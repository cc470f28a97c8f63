"""Describes a Helm chart: the user's options for it, and what rendering it gives."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from kconsole.model.body import Body, FieldPath
from kconsole.model.errors import InputError
from kconsole.model.value_class import value_class


@value_class()
class ChartOptions:
    """The options that say how a chart is fetched and rendered, most of them as in Helm."""

    values: tuple[str, ...] = ()
    set_values: tuple[str, ...] = ()
    set_strings: tuple[str, ...] = ()
    set_files: tuple[str, ...] = ()
    reuse_values: bool = False
    reset_values: bool = False
    skip_crds: bool = False
    allow_lookup: bool = False
    regenerate: tuple[str, ...] = ()
    """The objects, as KIND/NAME, that take the chart's new random values."""
    chart_version: str = ""
    repo: str = field(default="", repr=False)
    plain_http: bool = False
    piped: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    """What each pipe among the files gave its first reader, kept for every later rendering."""

    @property
    def gives_values(self) -> bool:
        """Tell whether the user has passed any `--values` or `--set` option."""
        return bool(self.values or self.set_values or self.set_strings or self.set_files)


def values_files(given: Iterable[str]) -> tuple[str, ...]:
    """List the files that `--values` options name. As in Helm, each option is a row of CSV."""
    return tuple(name for each in given for row in csv.reader(each.splitlines()) for name in row)


class ReleasedObject(NamedTuple):
    """One object that a chart renders, or that a revision holds."""

    body: Body
    source: str = ""
    """Helm's name for its template, which starts with the chart's name."""
    is_crd: bool = False
    """Whether it comes from `crds/`."""
    masked: tuple[FieldPath, ...] = ()
    """Its fields that have just been made at random, and that a digest must therefore not pin."""
    ignored: tuple[FieldPath, ...] = ()
    """Its state's `ignore_changes`."""


@dataclass(frozen=True, eq=False)
class Rendering:
    """What all the objects of one Helm release share."""

    name: str
    record: Body = field(default_factory=dict, repr=False)
    """Helm's own record of the release; empty for a chart that was rendered offline."""
    follows: int = 0
    """The number of the latest revision at the time; 0 if there was none."""
    is_upgrade: bool = False
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """Values to mask wherever they appear: what was looked up, decrypted or made at random."""
    secret_values: frozenset[FieldPath] = frozenset()
    """Where, among the chart's values, those are that came from an encrypted file."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Why it may lack something."""


class FromChart(NamedTuple):
    """Says that a state is part of a Helm release."""

    rendering: Rendering
    is_crd: bool = False


class UnknownKindsError(InputError):
    """Helm stops at objects whose kinds it was not told of."""

    def __init__(self, message: str, kinds: Sequence[tuple[str, str]]) -> None:
        super().__init__(message)
        self.kinds = kinds
        """Each as its apiVersion and its kind."""


class NotHelmsError(InputError):
    """Helm stops at an object that exists, and lacks the marks of this release."""


class Helm(Protocol):
    """The user's Helm, set up for one chart and its values. Its methods block."""

    @property
    def options(self) -> ChartOptions:
        """Return the user's options for the chart, such as its values."""

    @property
    def calls(self) -> Mapping[str, str]:
        """Map each template function that the chart may call, such as `lookup`, to one use."""

    @property
    def secrets(self) -> frozenset[str]:
        """Return the values that came from encrypted files."""

    def crds(self, kube_version: str, earlier_values: Body) -> list[ReleasedObject]:
        """Return what is in the `crds/` of the chart, and of those subcharts that are enabled.

        `earlier_values` are the last release's, which count wherever Helm would reuse them.
        """

    def dry_run(self, server: str, namespace: str) -> Body:
        """Dry-run `helm upgrade --install` against a server's URL; return Helm's release record."""
