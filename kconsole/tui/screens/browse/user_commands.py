"""Runs a program from the settings on a row, with the terminal and with no shell."""

import asyncio
import os
import shlex
from contextlib import suppress

from kconsole.model.errors import InputError
from kconsole.model.text import escape_controls
from kconsole.model.user_command import UserCommand
from kconsole.tui.components.dialogs import ConfirmDialog, may_act_on
from kconsole.tui.core.raw_terminal import raw_terminal
from kconsole.tui.screens.browse.selection import RowSelection


async def run_user_command(command: UserCommand, selection: RowSelection) -> None:
    """Run a user's program on the cursor's row, after any confirmations, and await a key."""
    app, label, row = selection.app, selection.target.label, selection.cursor_row
    # A command that writes is refused on a read-only context, and confirmed on a protected one.
    if row is None or (command.writes and not await may_act_on(app, label, f"'{command.name}'")):
        return
    user = app.workspace.targets.selection.as_user
    question = f"'{command.name}' runs with your own rights, and not as {user}. Go on?"
    if user and not await app.ask(ConfirmDialog(question)):
        return
    values = {"name": row.address.name, "namespace": row.address.scope, "context": label}
    arguments = command.arguments(values | {"kind": row.address.kind.lower()})
    environment = _environment(app.workspace.targets.selection.kubeconfig)
    async with app.terminal.lend(drops_keys=True):  # Keys typed ahead must not reach the console.
        with raw_terminal() as terminal:
            await terminal.write(f"$ {escape_controls(shlex.join(arguments))}\r\n".encode())
        code = await _run(arguments, environment)
        with raw_terminal() as terminal:
            await terminal.write(
                f"\r\nIt ended with exit code {code}. Any key goes back.\r\n".encode()
            )
            await terminal.typed.get()


def _environment(kubeconfig: str) -> dict[str, str]:
    """Pass --kubeconfig on, so that the context's name means the same to the program."""
    return os.environ | ({"KUBECONFIG": os.path.expanduser(kubeconfig)} if kubeconfig else {})


async def _run(arguments: list[str], environment: dict[str, str]) -> int:
    """Run a program and return its exit code. If cancelled, terminate it."""
    try:
        process = await asyncio.create_subprocess_exec(*arguments, env=environment)
    except OSError as error:
        raise InputError(f"{arguments[0]}: {error.strerror}") from error
    try:
        return await process.wait()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
