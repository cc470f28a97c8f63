"""Defines the class of every command, which lists only the options that the command heeds."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import fields
from typing import Any

import click
from click.core import ParameterSource

from kconsole.cli import options
from kconsole.cli.options import Flags

_FLAG_NAMES = frozenset(field.name for field in fields(Flags))


class Command(click.Command):
    """A command whose function gets the shared options as `flags`, and its own by their names."""

    def __init__(
        self,
        *,
        shared_options: Sequence[click.Option],
        ignored_options: Sequence[click.Option] = (),
        **settings: Any,
    ) -> None:
        """Add the `shared_options` that the command uses, which --help lists.

        The rest of the global options, and the `ignored_options`, are accepted but hidden, and
        only cause a warning that they have no effect.
        """
        super().__init__(**settings)
        self.params += shared_options
        heeded = {parameter.name for parameter in self.params}
        self._options_without_effect = [
            _hidden(option)
            for option in (*options.ACCEPTED_EVERYWHERE, *ignored_options)
            if option.name not in heeded
        ]
        self.params += self._options_without_effect

    def invoke(self, ctx: click.Context) -> Any:
        """Say which of the given options have no effect, then call the command's function."""
        warn_of_no_effect(self._options_without_effect, str(self.name))
        # The options that commands share are the fields of `Flags`, and go as that one argument.
        shared = {name: value for name, value in ctx.params.items() if name in _FLAG_NAMES}
        own = {name: value for name, value in ctx.params.items() if name not in _FLAG_NAMES}
        assert self.callback
        return ctx.invoke(self.callback, flags=Flags(**shared), **own)


def given_among(candidates: Iterable[click.Option]) -> list[str]:
    """Return the long names of those of these options that are on the present command line."""
    source_of = click.get_current_context().get_parameter_source
    return [
        option.opts[-1]
        for option in candidates
        if source_of(option.name) is ParameterSource.COMMANDLINE
    ]


def warn_of_no_effect(unused: Iterable[click.Option], command_form: str) -> None:
    """Print a warning for each of these options that is on the present command line."""
    for name in given_among(unused):
        if name != "--readonly":  # A command that never writes already honours it.
            click.echo(f"{name} has no effect on {command_form}.", err=True)


def _hidden(option: click.Option) -> click.Option:
    """Return a copy of an option that neither --help nor completion shows."""
    hidden = copy(option)
    hidden.hidden = True
    return hidden
