"""Keeps the side pane of kinds: those that the cluster has objects of, or the user has listed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kconsole.model.errors import KconsoleError
from kconsole.model.resource import Kind
from kconsole.tui.core.context import KubeContext
from kconsole.tui.widgets.pane import Pane
from kconsole.tui.widgets.sidebar import Choice, Sidebar

_PAUSE_SECONDS = 1
"""Lets the first rows, and the count of problems, come first."""
_MAX_KINDS_ASKED, _MAX_CUSTOM_KINDS_SHOWN = 80, 10
_RECENT, _CUSTOM = "Recent", "Custom"


class KindsPane(Pane):
    """The sidebar left of a list, from which a kind or a namespace is picked."""

    def __init__(self, on_pick: Callable[[Choice], None]) -> None:
        super().__init__("Kinds", id="kinds")
        self.sidebar = Sidebar(on_pick)
        self._current_kind: Kind | None = None
        self._context_asked_about: KubeContext | None = None
        """The last context that was asked which kinds have objects, so that it is asked once."""
        self.around(self.sidebar)  # Makes the sidebar this pane's content.

    def show_kinds(self, current: Kind) -> None:
        """List the context's kinds and numbered namespaces."""
        context, self._current_kind = self.app.kube_context, current
        kinds, namespaces = _kinds_to_show(context, current), context.numbered_namespaces
        self.sidebar.list_choices(kinds, current, namespaces, context.namespace)

    def find_kinds_in_use(self) -> None:
        """Start to find out which kinds have objects, once for each context."""
        context = self.app.kube_context
        if (
            context.kinds
            and not context.fleet  # Not while several contexts are selected side by side.
            and context.kinds_in_use is None
            and self._context_asked_about is not context
        ):
            self._context_asked_about = context
            self.app.spawn(self, partial(self._hide_unused_kinds, context), cancel_earlier="kinds")

    async def _hide_unused_kinds(self, context: KubeContext) -> None:
        """Ask the cluster which kinds have objects, and list those. If that fails, all stay."""
        await asyncio.sleep(_PAUSE_SECONDS)  # Lets the list's first rows load first.
        # Ask about a limited number of custom kinds and common ones, which have a `section`.
        asked = [k for k in context.kinds if k.provider == "k8s" and (k.section or k.is_custom)]
        with suppress(KconsoleError):
            target = await self.app.workspace.targets.cluster()
            # The user may have switched context meanwhile.
            if context is self.app.kube_context:
                found = await target.kinds_in_use(asked[:_MAX_KINDS_ASKED], context.namespace)
                context.kinds_in_use = {kind.type for kind in found}
        if self._current_kind:
            self.show_kinds(self._current_kind)


def _kinds_to_show(context: KubeContext, current: Kind) -> list[Kind]:
    """List the sidebar's kinds under their headings: common, recent, custom, then AWS's.

    Only a common kind has a `section` of its own. A cluster's kind is left out if it is known to
    have no objects, and was not visited.
    """
    visited, in_use = {*context.last_visit.kinds, current.type}, context.kinds_in_use

    def is_known_unused(kind: Kind) -> bool:
        return in_use is not None and kind.provider == "k8s" and kind.type not in in_use | visited

    common = [kind for kind in context.kinds if kind.section and not is_known_unused(kind)]
    others = [kind for kind in context.kinds if not kind.section]
    recent = [replace(kind, section=_RECENT) for kind in others if kind.type in visited]
    unvisited = (
        kind for kind in others if kind.type in (in_use or ()) and kind.type not in visited
    )
    custom = [replace(kind, section=_CUSTOM) for kind in unvisited][:_MAX_CUSTOM_KINDS_SHOWN]
    on_cluster = [kind for kind in common if kind.provider == "k8s"]
    return [*on_cluster, *recent, *custom, *(kind for kind in common if kind not in on_cluster)]
