"""Gives a command its workspace, and an event loop to run it on."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import click

from kconsole.cli.options import Flags
from kconsole.cli.streams import read_answers_from_terminal
from kconsole.cli.terminal import Terminal
from kconsole.model.plan import Plan
from kconsole.model.state import State
from kconsole.model.text import escape_controls
from kconsole.model.value_class import value_class
from kconsole.states import loading
from kconsole.states.chart_values import set_files
from kconsole.states.sls import merge_types
from kconsole.workspace.targets import UntrustedError
from kconsole.workspace.workspace import Workspace

T = TypeVar("T")


@value_class()
class Session:
    """One command's workspace, options and event loop.

    The loop runs only during `run_async`. Prompts come between those calls, so that Ctrl+C
    interrupts a prompt at once.
    """

    workspace: Workspace
    flags: Flags
    terminal: Terminal
    _runner: asyncio.Runner

    def run_async(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the command's event loop, and return its result."""
        return self._runner.run(work)

    @property
    def can_ask(self) -> bool:
        """Tell whether prompts are possible: there is a terminal, and no `--yes`."""
        return not self.flags.yes and sys.stdin.isatty()

    def load(self, paths: Sequence[str]) -> list[State]:
        """Load the states in the paths; `--merge-type` goes to each that names no type itself."""
        default_types = merge_types(self.flags.merge_type)
        loaded = loading.load(
            paths, self.flags.params, values=self.flags.values, charts=self.workspace.charts
        )
        # `as_selected` renders any chart, and applies options such as --into-namespace.
        # `nonempty` raises if there are no states.
        states = self.run_async(self.workspace.as_selected(loading.nonempty(loaded, paths)))
        states = loading.nonempty(states, paths)  # A chart may render nothing.
        files_read = {*paths, *self.flags.params, *self.flags.values}
        files_read.update(file for _key, file in set_files(self.flags))
        # Standard input is used up, so any prompt must read from the terminal instead.
        if files_read & {"-", "/dev/stdin"}:
            read_answers_from_terminal()
        if not default_types:
            return states
        return [
            state
            if state.options.merge_types
            else replace(state, options=replace(state.options, merge_types=default_types))
            for state in states
        ]

    def plan(self, make_plan: Callable[[], Coroutine[Any, Any, Plan]]) -> Plan:
        """Make a plan. If a file names a kubeconfig, offer to trust it, and then try again."""
        while True:
            try:
                return self.run_async(make_plan())
            except UntrustedError as error:
                question = f"{escape_controls(error.question)} Load it?"
                if not (self.can_ask and click.confirm(question, err=True)):
                    raise
                self.workspace.targets.trust(error.kubeconfig)


@contextmanager
def open_session(flags: Flags) -> Iterator[Session]:
    """Yield a workspace and an event loop for a command, and close the connections afterwards."""
    terminal = Terminal()
    workspace = Workspace(
        flags,
        terminal.login_prompt(),
        chart_options=flags,
        # A command that writes has already opened the history of runs, and left it in `obj`.
        history=click.get_current_context().obj,
    )
    with asyncio.Runner() as runner:
        try:
            yield Session(workspace, flags, terminal, runner)
        finally:
            runner.run(workspace.close())
