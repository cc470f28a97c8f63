"""Opens a shell in a pod, or offers a debug container for an image that has none."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from operator import attrgetter

from kconsole.model.cluster import as_cluster, is_cluster
from kconsole.model.errors import InputError
from kconsole.model.resource import ContainerRef
from kconsole.model.streams import NoShellError, Terminal
from kconsole.model.text import escape_controls
from kconsole.tui.components.dialogs import InputDialog, choose_one, may_act_on
from kconsole.tui.core.host import Host
from kconsole.tui.core.raw_terminal import raw_terminal
from kconsole.tui.screens.browse.operations import operate
from kconsole.tui.screens.browse.selection import RowSelection

DEBUG_IMAGE = "busybox:1.37"
_SIGKILL_EXIT_CODE = 137


async def open_shell(selection: RowSelection) -> None:
    """Give the terminal to a shell in a container; if it has none, offer a debug container."""
    app, target = selection.app, as_cluster(selection.target, otherwise="has no shells")
    container = await running_container(selection, question="Shell in", what="a shell")
    if container is None:
        return
    try:
        shell = await target.find_shell(container)
    except NoShellError as error:
        await _plan_debugger(selection, container, f"{error} Add a debug container?")
        return
    async with borrowed_terminal(app, target.label, container, hint="exit goes back") as terminal:
        code = await target.run_shell(container, shell, terminal)
    if code:
        hint = (
            " It was killed, as it is when its container stops."
            if code == _SIGKILL_EXIT_CODE
            else ""
        )
        app.show_toast(f"The shell ended with exit code {code}.{hint}")


async def running_container(
    selection: RowSelection, question: str, what: str
) -> ContainerRef | None:
    """Ask which running container of the pod is meant, debug containers first; None if cancelled.

    A protected context asks for confirmation first, in which `what` names the action.
    """
    if not await may_act_on(selection.app, selection.target.label, what):
        return None
    running = [each for each in await _containers(selection) if each.is_running]
    running.sort(key=lambda each: not each.is_debugger)
    if not running:
        which = (
            f"{selection.container} is not" if selection.container else "None of its containers is"
        )
        logs = selection.app.key_label("logs", default="l")
        menu = selection.app.key_label("menu", default="x")
        raise InputError(f"{which} running. {logs} shows why, and {menu} can add a debugger.")
    return await choose_one(selection.app, question, running, attrgetter("container"))


@asynccontextmanager
async def borrowed_terminal(
    app: Host, target_label: str, container: ContainerRef, hint: str
) -> AsyncIterator[Terminal]:
    """Leave the console for a raw terminal, under a line that says where its keys go."""
    # Keys that were typed ahead were meant for the container, so the console discards them.
    async with app.terminal.lend(drops_keys=True):
        with raw_terminal() as terminal:
            banner = f"{target_label} › {container.pod.scoped_name} › {container.container}"
            await terminal.write(f"{escape_controls(banner)}: {hint}\r\n".encode())
            yield terminal


async def add_debugger(selection: RowSelection) -> None:
    """Ask which container to debug, and plan an ephemeral container for it."""
    containers = await _containers(selection)
    if container := await choose_one(selection.app, "Debug", containers, attrgetter("container")):
        await _plan_debugger(selection, container, f"Add a debug container to {container.pod}")


async def _containers(selection: RowSelection) -> Sequence[ContainerRef]:
    """List the containers of the cursor's pod, or only the one that the page has selected."""
    target, pod = selection.target, await selection.read_cursor_row()
    containers = await target.containers(pod) if is_cluster(target) else ()
    return [each for each in containers if selection.container in ("", each.container)]


async def _plan_debugger(selection: RowSelection, container: ContainerRef, question: str) -> None:
    """Ask for an image, and plan an ephemeral debug container that targets `container`."""

    def check(answers: list[str]) -> None:
        if len(answers[0].split()) != 1:
            raise InputError(f"An image is one word, such as {DEBUG_IMAGE}")

    detail = (
        f"Once it runs, {selection.app.key_label('shell', default='s')} on the pod opens its shell."
    )
    answers = await selection.app.ask(InputDialog(question, {"image": DEBUG_IMAGE}, check, detail))
    if answers and selection.cursor_row:
        one_pod = replace(selection, rows=[selection.cursor_row])
        # The debug operation takes its input as one text: "TARGET_CONTAINER IMAGE".
        await operate(one_pod, name="debug", answer=f"{container.container} {answers[0].strip()}")
