"""Chooses the side pane's kinds: those that the cluster has objects of, or the user has listed."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from kconsole.model.answers import HasAnswers
from kconsole.model.errors import KconsoleError
from kconsole.model.resource import Kind
from kconsole.tui.core.context import KubeContext
from kconsole.tui.core.host import Host

_PAUSE_SECONDS = 1
"""Lets the first rows, and the count of problems, come first."""
_MAX_ASKED, _MAX_CUSTOM = 80, 10
_RECENT, _CUSTOM = "Recent", "Custom"


def kinds_to_show(context: KubeContext, current: Kind) -> list[Kind]:
    """Return the kinds in order, each with its heading as its section."""
    visited, in_use = {*context.place.kinds, current.type}, context.kinds_in_use
    common = [
        kind
        for kind in context.kinds
        if kind.section
        and (
            in_use is None or kind.provider != "k8s" or kind.type in in_use or kind.type in visited
        )
    ]
    others = [kind for kind in context.kinds if not kind.section]
    recent = [replace(kind, section=_RECENT) for kind in others if kind.type in visited]
    found = (kind for kind in others if kind.type in (in_use or ()) and kind.type not in visited)
    custom = [replace(kind, section=_CUSTOM) for kind in found][:_MAX_CUSTOM]
    on_cluster = [kind for kind in common if kind.provider == "k8s"]
    return [*on_cluster, *recent, *custom, *(kind for kind in common if kind not in on_cluster)]


async def find_kinds_in_use(app: Host, context: KubeContext) -> None:
    """Ask about the common kinds and the custom ones. If that fails, all stay listed."""
    await asyncio.sleep(_PAUSE_SECONDS)
    asked = [k for k in context.kinds if k.provider == "k8s" and (k.section or k.is_custom)]
    with suppress(KconsoleError):
        target = await app.workspace.targets.open()
        if context is app.kube_context and isinstance(target, HasAnswers):
            found = await target.kinds_in_use(asked[:_MAX_ASKED], context.namespace)
            context.kinds_in_use = {kind.type for kind in found}
