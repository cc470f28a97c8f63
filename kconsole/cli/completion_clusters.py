"""Asks clusters on behalf of shell completion: briefly, and without ever starting a login."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import PurePath

import click

from kconsole.model.body import dig
from kconsole.model.errors import KconsoleError
from kconsole.model.provider import LoginPrompt
from kconsole.model.selection import Selection
from kconsole.workspace.targets import Targets

ANSWER_SECONDS = 2.0
_PLUGINS_THAT_START_NO_LOGIN = ("aws", "aws-iam-authenticator", "gke-gcloud-auth-plugin")
"""Others, such as kubelogin, may open a browser, whatever their `interactiveMode` says."""


def targets_on_the_line(ctx: click.Context) -> Targets:
    """Return the targets that the options typed so far select. None is connected yet."""
    typed = {name: value for name, value in ctx.params.items() if value}
    selection = Selection(
        # The shell expands nothing before it asks for completions.
        kubeconfig=os.path.expandvars(typed.get("kubeconfig", "")),
        context=os.path.expandvars(typed.get("context", "")),
        namespace=os.path.expandvars(typed.get("into_namespace") or typed.get("namespace", "")),
        as_user=typed.get("as_user", ""),
        as_groups=typed.get("as_groups", ()),
    )
    # Completion judges no readiness, so it needs none of the user's `ready_when` rules.
    return Targets(selection, LoginPrompt(), ready_when={})


def ask_selected_clusters(
    ctx: click.Context, lookup: Callable[[Targets], Awaitable[list[str]]]
) -> list[str]:
    """Gather completions from each cluster that the command line selects.

    A slow or failing one adds none, and nor does one whose credential plugin might start a login.
    """

    async def ask(cluster: Targets) -> list[str]:
        with suppress(KconsoleError, TimeoutError):
            plugin = dig(cluster.context().user, "exec", "command")
            if plugin is None or PurePath(plugin).name in _PLUGINS_THAT_START_NO_LOGIN:
                await cluster.open()  # This only imports modules, so it is outside the timeout.
                async with asyncio.timeout(ANSWER_SECONDS):
                    return await lookup(cluster)
        return []

    async def ask_all() -> list[str]:
        targets = targets_on_the_line(ctx)
        try:
            # A --context that is a list or a pattern selects several. `each` has one per context.
            targets.expand_selection()
            answers = await asyncio.gather(*map(ask, targets.each().values()))
        finally:
            await targets.close()
        return sorted({word for words in answers for word in words})

    return asyncio.run(ask_all())
