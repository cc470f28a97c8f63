"""Where `:` can go, and going there."""

import asyncio
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING

from kconsole.model import aws_kinds
from kconsole.model.errors import InputError, KconsoleError, NoTargetError, did_you_mean
from kconsole.model.explorer import HasDiscovery
from kconsole.model.resource import ConnectionState, Kind, Query
from kconsole.tui.screens.no_cluster import UnconfiguredScreen
from kconsole.tui.screens.pickers import ContextsScreen, HistoryScreen
from kconsole.tui.screens.states import StatesScreen
from kconsole.workspace.exporting import find_kind
from kconsole.workspace.monitor import Monitor

if TYPE_CHECKING:
    from kconsole.tui.app import Console

_WORDS = ("ctx", "ns", "states", "history", "theme", "help", "quit")


class Commands:
    def __init__(self, shell: "Console", paths: tuple[str, ...], params: tuple[str, ...]) -> None:
        self.scope = shell.workspace.targets.selection.namespace
        self.kinds: list[Kind] = []
        self._shell = shell
        self._targets = shell.workspace.targets
        self._paths = paths
        self._params = params
        self._namespaces: list[str] = []

    async def start(self) -> None:
        """Open the first page: the states if there are paths, else the selected context."""
        try:
            context = self._targets.context()
        except KconsoleError as error:
            self._shell.browse.stand(ConnectionState.STALE, str(error))
            if not self._paths:
                can_choose = not isinstance(error, NoTargetError) and self._contexts()
                await self._shell.push_screen(
                    ContextsScreen() if can_choose else UnconfiguredScreen(str(error))
                )
                if can_choose:
                    self._shell.show_toast(str(error), trouble=True)
        else:
            self._enter(context.name, self.scope or context.namespace, "")
        if self._paths:
            await self._states("")

    def go(self, command: str) -> None:
        if command:
            self._shell.spawn(self._shell, partial(self._go, command), "go", hold=True)

    def completions(self, typed: str) -> list[str]:
        word, space, rest = typed.lstrip().partition(" ")
        if not space:
            names = [
                *(k.plural for k in self.kinds),
                *_WORDS,
                *(a for k in self.kinds for a in k.aliases if "." not in a),
            ]
            return [name for name in dict.fromkeys(names) if word and name.startswith(word.lower())]
        options = {"ctx": self._contexts(), "theme": list(self._shell.palettes), "states": []}
        found = [each for each in options.get(word, [*self._namespaces, "all"]) if rest in each]
        return [
            f"{word} {each}" for each in sorted(found, key=lambda each: not each.startswith(rest))
        ]

    async def refresh(self) -> None:
        """Learn the namespaces, for completion. Someone who may not list them can type one."""
        with suppress(KconsoleError):
            target, names = await self._targets.open(), []
            for kind in (each for each in self.kinds if each.is_scope):
                async with aclosing(target.watch(Query(kind))) as listings:
                    async for listing in listings:
                        names += [row.address.name for row in listing.rows]
                        if listing.connection is not ConnectionState.LOADING:
                            break
            self._namespaces = names
            self._shell.browse.prompt.offer()

    def doubt(self, query: Query | None) -> str:
        """A sentence on a namespace that is not among those last seen."""
        if not (query and query.scope and self._namespaces) or query.scope in self._namespaces:
            return ""
        return f"There is no such namespace.{did_you_mean(query.scope, self._namespaces)}"

    def _contexts(self) -> list[str]:
        with suppress(KconsoleError):
            return self._targets.contexts()
        return []

    async def _go(self, command: str) -> None:
        shell = self._shell
        word, _, rest = (part.strip() for part in command.partition(" "))
        if word in ("q", "q!", "quit", "exit"):
            await shell.action_quit()
        elif word in ("help", "?"):
            shell.action_help()
        elif word == "theme":
            if rest not in shell.palettes:
                raise InputError(
                    f"The themes are {', '.join(shell.palettes)}.{did_you_mean(rest, shell.palettes)}"
                )
            shell.theme = rest
        elif word in ("ctx", "context", "contexts"):
            await (self._switch(rest) if rest else shell.push_screen(ContextsScreen()))
        elif word in ("history", "runs"):
            await shell.push_screen(HistoryScreen())
        elif word == "states":
            await self._states(rest)
        else:
            await self._browse(word, rest.removeprefix("-n").strip())

    async def _browse(self, name: str, scope: str) -> None:
        kind, shown = await find_kind(self._targets, name), self._shell.browse.query_shown
        if kind.is_scope and scope:
            kind = shown.kind if shown and shown.kind.scoped else self.kinds[0]
        if await self._shell.home():
            scope = "" if scope in ("all", "-A") else scope or self.scope
            self._shell.browse.show(Query(kind, scope if kind.scoped else ""))

    async def _states(self, path: str) -> None:
        self._paths = (path,) if path else self._paths
        if not self._paths:
            raise InputError("Say which files: ':states PATH', or start with 'kconsole PATH'.")
        if await self._shell.home():
            monitor = Monitor(self._shell.workspace, self._paths, self._params)
            await self._shell.push_screen(StatesScreen(monitor, self._paths))

    async def _switch(self, name: str) -> None:
        if name not in self._contexts():
            raise InputError(f"No context is named '{name}'.{did_you_mean(name, self._contexts())}")
        if await self._shell.home():
            self._targets.switch(name)
            shown = self._shell.browse.query_shown
            self._enter(name, self._targets.context().namespace, shown.kind.type if shown else "")

    def _enter(self, label: str, scope: str, kind_type: str) -> None:
        self._shell.context_label, self.scope = label, scope
        self.kinds, self._namespaces = [], []
        self._shell.browse.reset()
        self._shell.spawn(self._shell, partial(self._connect, kind_type), "connect", hold=True)

    async def _connect(self, kind_type: str) -> None:
        browse = self._shell.browse
        await browse.wait_for_refresh()  # The provider's imports would hold up the paint.
        while not self.kinds:
            try:
                target = await self._targets.open()
                self.kinds = [*await target.kinds(), *aws_kinds.KINDS]
            except KconsoleError as error:
                if browse.query_shown is None:
                    browse.stand(ConnectionState.STALE, str(error))
                self._shell.typeahead.release()
                await asyncio.sleep(3)
        if browse.query_shown is None:
            own = (kind for kind in self.kinds if kind.type == kind_type and kind.provider == "k8s")
            kind = next(own, self.kinds[0])
            browse.show(Query(kind, self.scope if kind.scoped else ""))
        if not isinstance(target, HasDiscovery):
            return
        for problem in target.discovery_warnings():
            self._shell.show_toast(problem, trouble=True)
        with suppress(KconsoleError):
            self._shell.headlines[target.label] = await target.version()
            self._shell.show_target()
