"""Installs the sample application that the sandbox opens with."""

import asyncio

from kconsole.engine.history import History
from kconsole.model.errors import TargetError
from kconsole.model.result import Result
from kconsole.model.selection import Selection
from kconsole.sandbox.sandbox import Sandbox
from kconsole.settings import Settings, bundled
from kconsole.workspace.workspace import Workspace

NAMESPACE = "shop"


def install(sandbox: Sandbox) -> None:
    """Apply the sample shop to a sandbox, and wait until it is ready."""
    asyncio.run(_install(sandbox))


async def _install(sandbox: Sandbox) -> None:
    # This run is not the user's: their rules do not bind it, and their undo must not find it.
    workspace = Workspace(
        Selection(str(sandbox.kubeconfig)), history=History(sandbox.folder / "history")
    )
    workspace.settings = Settings()
    try:
        states = await workspace.load([str(bundled("sample_states") / "shop")])
        async for event in workspace.run(await workspace.plan(states), timeout=120).events():
            if isinstance(event, Result) and not event.ok:
                raise TargetError(f"The sample {event.change.state} failed: {event.reason}")
    finally:
        await workspace.close()
