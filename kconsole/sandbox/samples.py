"""Installs the samples that the sandbox opens with: a healthy shop, and a few incidents."""

import asyncio
import shutil
from pathlib import Path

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
    asyncio.run(_apply(sandbox, bundled("sample_states") / "shop", wait=True))


def install_next_release(sandbox: Sandbox) -> None:
    """Apply the shop as a staging cluster would have it: `web` is newer, and has one replica."""
    shop = shutil.copytree(bundled("sample_states") / "shop", sandbox.folder / "shop")
    web = (shop / "web.yaml").read_text()
    (shop / "web.yaml").write_text(
        web.replace("web:1.4", "web:1.5").replace("replicas: 3", "replicas: 1")
    )
    asyncio.run(_apply(sandbox, shop, wait=True))


def install_incidents(sandbox: Sandbox) -> None:
    """Apply a namespace of things that are broken, and so are not waited for."""
    asyncio.run(_apply(sandbox, Path(__file__).with_name("incidents.yaml"), wait=False))


async def _apply(sandbox: Sandbox, path: Path, *, wait: bool) -> None:
    """Apply the states at a path to a sandbox. Raise TargetError if one fails."""
    # Use default settings and a separate history, so that the user's safety rules do not block
    # this, and their undo does not find it.
    workspace = Workspace(
        Selection(str(sandbox.kubeconfig)), history=History(sandbox.folder / "history")
    )
    workspace.settings = Settings()
    try:
        plan = await workspace.plan(await workspace.load([str(path)]))
        async for event in workspace.run(plan, wait=wait, timeout=120).events():
            if isinstance(event, Result) and not event.ok:
                raise TargetError(f"The sample {event.change.state} failed: {event.reason}")
    finally:
        await workspace.close()
