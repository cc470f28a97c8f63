"""One command's event loop and workspace."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import click

from kconsole.cli.options import Flags
from kconsole.model.plan import Plan
from kconsole.model.provider import LoginPrompt
from kconsole.model.state import State
from kconsole.model.text import escape_controls
from kconsole.states import loading
from kconsole.states.sls import merge_types
from kconsole.workspace.targets import UntrustedError
from kconsole.workspace.workspace import Workspace

T = TypeVar("T")


def say(text: str) -> None:
    click.echo(escape_controls(text), err=True)


@dataclass(frozen=True)
class Session:
    """Questions are asked between calls of `do`, where Ctrl+C acts at once."""

    workspace: Workspace
    flags: Flags
    _runner: asyncio.Runner

    def do(self, work: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(work)

    @property
    def can_ask(self) -> bool:
        return not self.flags.yes and sys.stdin.isatty()

    def load(self, paths: Sequence[str]) -> list[State]:
        types = merge_types(self.flags.merge_type)
        states = loading.load_some(paths, self.flags.params)
        return [
            replace(s, options=replace(s.options, merge_types=s.options.merge_types or types))
            if types
            else s
            for s in states
        ]

    def plan(self, make: Callable[[], Coroutine[Any, Any, Plan]]) -> Plan:
        while True:
            try:
                return self.do(make())
            except UntrustedError as error:
                if not (
                    self.can_ask
                    and click.confirm(f"{escape_controls(error.question)} Load it?", err=True)
                ):
                    raise
                self.workspace.targets.trust(error.kubeconfig)


@contextmanager
def session(flags: Flags) -> Iterator[Session]:
    workspace = Workspace(flags, LoginPrompt(say, nullcontext if sys.stdin.isatty() else None))
    with asyncio.Runner() as runner:
        try:
            yield Session(workspace, flags, runner)
        finally:
            runner.run(workspace.close())
