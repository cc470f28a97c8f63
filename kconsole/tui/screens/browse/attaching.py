"""Lends the terminal to a container's own process, until the user detaches."""

from collections.abc import AsyncIterator

from kconsole.model.cluster import as_cluster
from kconsole.model.errors import ForbiddenError
from kconsole.model.streams import Terminal, TerminalSize
from kconsole.tui.components.dialogs import ConfirmDialog
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.browse.shell import borrowed_terminal, running_container

_CTRL_BRACKET, _CTRL_C = b"\x1d", b"\x03"


class Detachable:
    """A terminal whose input ends at one of the detach keys, which is not passed on."""

    def __init__(self, terminal: Terminal, *keys: bytes) -> None:
        self._terminal, self._keys = terminal, keys
        self.has_detached = False

    async def input(self) -> AsyncIterator[bytes | TerminalSize]:
        """Pass input on until it holds one of the detach keys."""
        async for each in self._terminal.input():
            if isinstance(each, bytes) and any(key in each for key in self._keys):
                self.has_detached = True
                return
            yield each

    async def write(self, data: bytes) -> None:
        await self._terminal.write(data)


async def attach(selection: RowSelection) -> None:
    """Attach the terminal to a container's main process, as `kubectl attach` does."""
    app, target = selection.app, as_cluster(selection.target, otherwise="has no containers")
    container = await running_container(selection, question="Attach to", what="attaching")
    if container is None:
        return
    pod = await selection.read_cursor_row()
    if "attach" in await target.denied_verbs(pod.kind, pod.address.scope):
        raise ForbiddenError(f"You may not attach to {pod.address}: that needs pods/attach.")
    attachment = target.attachment(pod, container.container)
    why = "It has stdinOnce, so its input is closed when you detach, and it may then end."
    if attachment.ends_with_input and not await app.ask(ConfirmDialog("Attach all the same?", why)):
        return
    detach_keys, hint = [_CTRL_BRACKET, _CTRL_C], "ctrl+c detaches"
    if attachment.takes_input and attachment.has_terminal:
        detach_keys = [_CTRL_BRACKET]
        hint = "ctrl+] detaches; ctrl+c and exit may end the container"
    elif not attachment.takes_input:
        hint += "; it takes no input"
    async with borrowed_terminal(app, target.label, container, hint) as borrowed:
        await target.attach(container, attachment, terminal := Detachable(borrowed, *detach_keys))
    if not terminal.has_detached:
        app.show_toast(f"The process of {container.container} has ended.")
