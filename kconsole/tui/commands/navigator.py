"""Moves the console between contexts, kinds, namespaces and state files.

A fleet is several kubeconfig contexts that are selected together; it is empty if only one is.
"""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from kconsole.model import aws_kinds
from kconsole.model.errors import InputError, KconsoleError, NoTargetError, did_you_mean
from kconsole.model.resource import PARENT_SELECTOR, ConnectionState, Kind, Query
from kconsole.tasks import keep_trying
from kconsole.tui.commands.list_arguments import parse_list_arguments
from kconsole.tui.components.dialogs import choose_context, confirm_discard
from kconsole.tui.components.page import Page, unsaved_texts
from kconsole.tui.core.context import KubeContext
from kconsole.tui.core.host import Host
from kconsole.tui.screens.browse.screen import BrowseScreen
from kconsole.workspace.fleet import ask_each
from kconsole.workspace.kind_names import find_kind, kinds_of
from kconsole.workspace.targets import Targets

if TYPE_CHECKING:
    from kconsole.workspace.projects import ChosenApps

_OTHER_KINDS_PAUSE_SECONDS = 1
"""Lets the first rows come first."""


class Navigator:
    """Opens lists and pages, and switches contexts, on behalf of the `:` commands."""

    def __init__(
        self,
        app: Host,
        browse: BrowseScreen,
        paths: tuple[str, ...],
        params: tuple[str, ...],
        project: "ChosenApps | None" = None,
    ) -> None:
        """Take the main list, and the manifests or project that the console was started on."""
        self._project = project
        self.app = app
        self._main_list = browse
        self._targets = app.workspace.targets
        self._manifest_paths = paths
        self._template_params = params

    async def open_first_page(self, view: str = "") -> None:
        """Connect to the selected context, and open what the console was started on.

        That is the manifest files, the project's apps, or the `:` command `view`.
        """
        try:
            self._targets.expand_selection()  # A --context list or pattern becomes `fleet`.
            names = self._targets.fleet
            if self._project:  # It rolls out in stages, each on one context.
                names = tuple(dict.fromkeys(stage.context for stage in self._project.stages))
            if names:
                self._select_contexts(names)
            self._enter_context(self.app.kube_context.namespace, view=view)
        except KconsoleError as error:
            self._main_list.show_connection(ConnectionState.STALE, str(error))
            if not self._manifest_paths:
                await self._offer_another_cluster(error)
        if self._manifest_paths:
            await self.open_states(path="")
        elif self._project:
            await self.open_environment("")

    async def open_kind(self, name: str, argument: str) -> None:
        """List a kind by any of its names, with the namespaces, filter and context that follow.

        `:ns NAME` lists no namespaces, but shows the current kind in that one. "Scope" means
        namespace: `is_scope` is the kind Namespace, and `scoped` is any namespaced kind.
        """
        wanted = parse_list_arguments(argument)
        shown = self._main_list.current_query
        if wanted.context and not await self.switch_context(wanted.context):
            return
        kind = await find_kind(self._targets, name)
        if kind.is_scope and wanted.namespaces is not None:
            kind = shown.kind if shown and shown.kind.scoped else await self._first_kind()
        if not await self._close_pages():
            return
        query = replace(self._main_list.query_for(kind), labels=wanted.labels)
        if kind.scoped and (names := wanted.namespaces) is not None:
            scope, several = ("", names) if len(names) > 1 else ("".join(names), ())
            query = replace(query, scope=scope, several_scopes=several)
        # For node groups, add-ons and the like, the "namespace" names their parent EKS cluster.
        if kind in aws_kinds.CLUSTER_PARTS and (names := wanted.namespaces) is not None:
            query = replace(query, fields=PARENT_SELECTOR + names[0] if names else "")
        self._main_list.show(query)
        self._main_list.filter_by(wanted.filter_text)

    async def open_last_view(self) -> None:
        """Close the pages above the list or, if there are none, show the list before it."""
        if isinstance(page := self.app.screen, BrowseScreen):
            page.show_last_view()
        else:
            await self._close_pages()

    async def open_states(self, path: str) -> None:
        """Show the sync status of the manifests at a path; if it is empty, at the last path."""
        from kconsole.tui.screens.states import StatesScreen
        from kconsole.workspace.monitor import Monitor

        self._manifest_paths = (path,) if path else self._manifest_paths
        if not self._manifest_paths:
            raise InputError("Say which files: ':states PATH', or start with 'kconsole PATH'.")
        context = await choose_context(self.app, "The states on which cluster?")
        if context is not None and await self._close_pages():
            monitor = Monitor(
                self.app.workspace.on(context), self._manifest_paths, self._template_params
            )
            await self.app.push_screen(StatesScreen(monitor, self._manifest_paths))

    async def open_environment(self, _: str) -> None:
        """Show the apps of the environment that the console was started on."""
        from kconsole.tui.screens.environment import EnvironmentScreen

        if self._project is None:
            raise InputError("Start with 'kconsole -e NAME', in a folder that has a kconsole.toml.")
        if await self._close_pages():
            await self.app.push_screen(EnvironmentScreen(self._project))

    async def switch_context(self, part: str) -> bool:
        """Go to the context that a name, or a part of one, stands for; or to a fleet of several.

        Return False if the user has yet to choose. The kubeconfig is not written.
        """
        from kconsole.tui.screens.pickers import ContextsScreen

        names = self._targets.contexts()
        matches = [part] if part in names else [n for n in names if part.lower() in n.lower()]
        if self._targets.names_several(part):  # A list such as a,b, or a pattern such as prod-*.
            matches = self._targets.matching(part, by_part=True)
        elif not matches:
            raise InputError(f"No context is named '{part}'.{did_you_mean(part, names)}")
        elif len(matches) > 1:
            await self.app.push_screen(ContextsScreen(part))
            return False
        if not await self._close_pages():
            return False
        self._select_contexts(matches)
        shown = self._main_list.current_query
        self._enter_context(kind_type=shown.kind.type if shown else "")
        return True

    def context_names(self) -> list[str]:
        """Return the kubeconfig's contexts; empty if it cannot be read."""
        with suppress(KconsoleError):
            return self._targets.contexts()
        return []

    async def refresh_namespaces(self) -> None:
        """List the namespaces, for completion. Someone who may not list them can type one."""
        context, names = self.app.kube_context, set[str]()

        async def add_from_cluster(targets: Targets, _: str) -> None:
            """Add one cluster's namespaces to those that the prompt completes."""
            target = await targets.open()
            for kind in (each for each in context.kinds if each.is_scope):  # The kind Namespace.
                async with aclosing(target.watch(Query(kind))) as updates:
                    async for update in updates:
                        names.update(row.address.name for row in update.rows)
                        if update.connection is not ConnectionState.LOADING:
                            break  # The first full list is in, or has failed.
            context.namespaces = sorted(names)
            if isinstance(self.app.screen, Page):
                self.app.screen.prompt.show_completions()

        with suppress(KconsoleError):
            await ask_each(self._targets, add_from_cluster)

    async def _first_kind(self) -> Kind:
        """Return the first kind that discovery lists, as the default one to show."""
        return (await kinds_of(self._targets))[0]

    def _select_contexts(self, contexts: Sequence[str]) -> None:
        """Make these the selected contexts: one alone, or several as a fleet."""
        if len(contexts) > 1:
            self._targets.select_fleet(contexts)
        else:
            self._targets.switch(contexts[0])

    async def _offer_another_cluster(self, error: KconsoleError) -> None:
        """Offer the other contexts when the selected one is unusable, or else the sandbox."""
        from kconsole.tui.screens.no_cluster import NoClusterScreen
        from kconsole.tui.screens.pickers import ContextsScreen

        if isinstance(error, NoTargetError) or not self.context_names():
            await self.app.push_screen(NoClusterScreen(str(error)))
        else:
            await self.app.push_screen(ContextsScreen())
            self.app.show_toast(str(error), error=True)

    async def _close_pages(self) -> bool:
        """Close every page above the list; return False if the user would rather keep an edit."""
        if unsaved_texts(self.app) and not await confirm_discard(self.app):
            return False
        while len(self.app.screen_stack) > 1:
            await self.app.pop_screen()
        return True

    def _enter_context(self, namespace: str = "", *, kind_type: str = "", view: str = "") -> None:
        """Reset the console for the selected contexts, and start to connect to them.

        The list opens in `namespace`, or else in the namespaces of the user's last visit. Its kind
        is that of the last visit, or else `kind_type`. `view` is a `:` command to run at the start.
        """
        if fleet := self._targets.fleet:
            name, server, default_namespace = ",".join(fleet), "", self._shared_namespace(fleet)
        else:
            selected = self._targets.context()
            name, server, default_namespace = selected.name, selected.server, selected.namespace
        # What is remembered is dropped in part or whole if the namespace or server has changed.
        last_visit = self.app.places.of(name, server, default_namespace)
        namespaces = [default_namespace] if last_visit.namespaces is None else last_visit.namespaces
        namespaces = [namespace] if namespace else namespaces
        self.app.kube_context = KubeContext(
            name,
            namespace=namespaces[0] if len(namespaces) == 1 else "",
            several_scopes=tuple(namespaces) if len(namespaces) > 1 else (),
            all_context_names=self.context_names(),
            last_visit=last_visit,
            favourites=self.app.workspace.settings.favourites_of(fleet[0] if fleet else name),
            fleet=fleet,
        )
        self.app.problem_scanner.reset()
        self._main_list.reset()
        connect = partial(self._connect, last_visit.kind or kind_type, view)
        self.app.spawn(self.app, connect, cancel_earlier="connect", block_keys=True)

    def _shared_namespace(self, fleet: Sequence[str]) -> str:
        """Return the default namespace of these contexts; empty, meaning all, if they differ."""
        namespaces = {context: ns for context, (ns, *_) in self._targets.context_cells().items()}
        defaults = {namespaces[each] or "default" for each in fleet if each in namespaces}
        return defaults.pop() if len(defaults) == 1 else ""

    async def _connect(self, kind_type: str, view: str) -> None:
        """Discover the context's kinds, list one, and read the server's version.

        `kind_type` is the kind to list if the cluster has it. `view` is a `:` command to run then.
        """
        # Let the first frame be drawn, since the provider's imports would delay it.
        await self._main_list.wait_for_refresh()
        context = self.app.kube_context
        await self._discover_kinds()
        if self._main_list.current_query is None:
            same = (k for k in context.kinds if k.type == kind_type and k.provider == "k8s")
            self._main_list.show(context.query_for(next(same, context.kinds[0])))
        self._main_list.update_sidebar()
        if view:
            self._main_list.is_placeholder = True  # Esc will not lead back to this list.
            self.app.run_command(view, is_typed=True)  # So it may be an alias.
        if context.fleet:
            self.app.spawn(self.app, self._add_other_kinds, cancel_earlier="kinds of the fleet")
        else:
            target = await self._targets.cluster()
            for warning in target.discovery_warnings():
                self.app.show_toast(warning, error=True)
            with suppress(KconsoleError):
                self.app.server_versions[target.label] = await target.version()
                self.app.update_headers()

    async def _add_other_kinds(self) -> None:
        """Add the kinds that only some of the selected clusters have, as each cluster answers."""
        context = self.app.kube_context

        async def add_from_cluster(targets: Targets, _: str) -> None:
            """Add the kinds of one cluster that are not known yet."""
            theirs = await kinds_of(targets)
            known = {(kind.group, kind.name) for kind in context.kinds}
            context.kinds += (kind for kind in theirs if (kind.group, kind.name) not in known)

        await asyncio.sleep(_OTHER_KINDS_PAUSE_SECONDS)
        # The user may have switched context during the pause.
        if context is self.app.kube_context:
            await ask_each(self._targets, add_from_cluster)

    async def _discover_kinds(self) -> None:
        """Store the kinds of the first cluster to answer, and AWS's, retrying until one does."""
        context = self.app.kube_context

        async def discover() -> None:
            context.kinds = [*await kinds_of(self._targets), *aws_kinds.KINDS]

        def show_error(error: KconsoleError) -> None:
            if self._main_list.current_query is None:  # No list is shown yet.
                self._main_list.show_connection(ConnectionState.STALE, str(error))
            self.app.typeahead.unblock_all()  # Keys must not wait for a cluster that is down.

        await keep_trying(discover, show_error)
