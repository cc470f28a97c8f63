"""Opens a shell in a pod, or offers a debug container for an image that has none."""

from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.errors import InputError
from kconsole.model.explorer import HasLogs, HasStreams
from kconsole.model.resource import ContainerRef
from kconsole.model.streams import NoShellError
from kconsole.model.text import escape_controls
from kconsole.tui.components.dialogs import ChoiceDialog, InputDialog, may_act_on
from kconsole.tui.core.raw_terminal import raw_terminal
from kconsole.tui.screens.browse.operations import operate
from kconsole.tui.screens.browse.selection import RowSelection

_DEBUG_IMAGE = "busybox:1.37"
_KILLED = 137


async def open_shell(selection: RowSelection) -> None:
    app, target = selection.app, selection.target
    if not isinstance(target, HasStreams):
        raise InputError(f"{target.label} has no shells.")
    if not await may_act_on(app, target.label, "a shell"):
        return
    running = [each for each in await _containers(selection) if each.is_running]
    running.sort(key=lambda each: not each.is_debugger)
    if not running:
        raise InputError(
            "None of its containers is running. l shows why, and x can add a debugger."
        )
    if (container := await _choose(selection, "Shell in", running)) is None:
        return
    try:
        shell = await target.find_shell(container)
    except NoShellError as error:
        await _plan_debugger(selection, container, f"{error} Add a debug container?")
        return
    async with app.terminal.lend(drops_keys=True):
        with raw_terminal() as terminal:
            banner = f"{target.label} › {container.pod.scoped_name} › {container.container}"
            await terminal.write(f"{escape_controls(banner)}: exit goes back\r\n".encode())
            code = await target.run_shell(container, shell, terminal)
    if code:
        hint = " It was killed, as it is when its container stops." if code == _KILLED else ""
        app.show_toast(f"The shell ended with exit code {code}.{hint}")


async def add_debugger(selection: RowSelection) -> None:
    if container := await _choose(selection, "Debug", await _containers(selection)):
        await _plan_debugger(selection, container, f"Add a debug container to {container.pod}")


async def _containers(selection: RowSelection) -> Sequence[ContainerRef]:
    target, pod = selection.target, await selection.read_cursor_row()
    return await target.containers(pod) if isinstance(target, HasLogs) else ()


async def _choose(
    selection: RowSelection, question: str, containers: Sequence[ContainerRef]
) -> ContainerRef | None:
    """Ask which container is meant, if there are several; None if the user cancels."""
    if len(containers) < 2:
        return next(iter(containers), None)
    picked = await selection.app.ask(ChoiceDialog(question, [c.container for c in containers]))
    return None if picked is None else containers[picked]


async def _plan_debugger(selection: RowSelection, container: ContainerRef, question: str) -> None:
    def check(answers: list[str]) -> None:
        if len(answers[0].split()) != 1:
            raise InputError(f"An image is one word, such as {_DEBUG_IMAGE}")

    detail = f"Once it runs, {selection.app.key_label('shell', 's')} on the pod opens its shell."
    answers = await selection.app.ask(InputDialog(question, {"image": _DEBUG_IMAGE}, check, detail))
    if answers and selection.cursor_row:
        one_pod = replace(selection, rows=[selection.cursor_row])
        await operate(one_pod, "debug", f"{container.container} {answers[0].strip()}")
