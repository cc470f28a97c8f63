"""Asks what to copy from or to a container, and shows the copy's progress."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path, PurePosixPath

from textual.app import ComposeResult
from textual.widgets import Label

from kconsole.model.cluster import ClusterTarget, as_cluster
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.pod_tools import Copied, CopyProgress
from kconsole.model.quantity import format_amount
from kconsole.model.resource import ContainerRef
from kconsole.model.text import join_truncated, pluralize
from kconsole.tui.components.dialogs import ConfirmDialog, Dialog, InputDialog
from kconsole.tui.core.host import Host
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.browse.shell import running_container

_BAR_WIDTH = 30
_Copy = Callable[[CopyProgress], Awaitable[Copied]]


class CopyDialog(Dialog[Copied | KconsoleError]):
    """Runs a copy for as long as it is open."""

    key_hints = "esc cancel"

    def __init__(self, host: Host, title: str, copy: _Copy) -> None:
        super().__init__(title)
        self._host, self._copy = host, copy
        self._label = Label("Starting…", markup=False)
        self._progress = 0, 0

    def fields(self) -> ComposeResult:
        yield self._label

    def on_mount(self) -> None:
        self._host.spawn(self, self._run)
        self.set_interval(0.1, self._show_progress)

    async def _run(self) -> None:
        """Copy, and close with the result or the error."""

        def record_progress(done: int, total: int) -> None:
            self._progress = done, total

        try:
            self.dismiss(await self._copy(record_progress))
        except KconsoleError as error:
            self.dismiss(error)
        except Exception:
            self.dismiss(None)  # After a bug too, or the dialog would stay open for ever.
            raise

    def _show_progress(self) -> None:
        """Draw a bar of the bytes copied, or only their count if the total is not known."""
        done, total = self._progress
        if done and total:
            filled = round(_BAR_WIDTH * min(done / total, 1))
            bar = "━" * filled + "─" * (_BAR_WIDTH - filled)
            self._label.update(
                f"{bar}  {_format_size(done)} of about {_format_size(max(done, total))}"
            )
        elif done:
            self._label.update(_format_size(done))


async def copy_from(selection: RowSelection) -> None:
    """Ask for a path in a container and a local folder, and download the one into the other."""
    if not (chosen := await _choose_container(selection, "Copy from")):
        return
    target, container = chosen

    def check(answers: list[str]) -> None:
        remote_path, local_folder = answers
        if not remote_path.strip():
            raise InputError("Name a file or a folder in the container.")
        if not _local_path(local_folder).is_dir():
            raise InputError(f"{local_folder} is no folder.")

    fields = {"File or folder in the container": "", "Into the local folder": "."}
    if answers := await selection.app.ask(
        InputDialog(f"Copy from {_name(container)}", fields, check)
    ):
        copy = partial(target.download, container, answers[0].strip(), _local_path(answers[1]))
        title = f"Copying {answers[0]}"
        await _copy_with_dialog(selection.app, title, copy, if_cancelled="Nothing was kept.")


async def copy_to(selection: RowSelection) -> None:
    """Ask for a local path and a container's folder, and upload; ask before overwriting."""
    if not (chosen := await _choose_container(selection, "Copy to")):
        return
    app, (target, container) = selection.app, chosen

    def check(answers: list[str]) -> None:
        source, remote_folder = answers
        if not (source.strip() and _local_path(source).name and _local_path(source).exists()):
            raise InputError(f"'{source}' is no local file or folder.")
        if not remote_folder.strip():
            raise InputError("Name a folder in the container.")

    fields = {"Local file or folder": "", "Into the container's folder": "/tmp"}
    if not (answers := await app.ask(InputDialog(f"Copy to {_name(container)}", fields, check))):
        return
    local, folder = await asyncio.to_thread(_local_path, answers[0]), answers[1].strip()
    remote = str(PurePosixPath(folder, local.name))
    question = ConfirmDialog(f"Overwrite {remote} in the container?", "This cannot be undone.")
    if not await target.may_exist(container, remote) or await app.ask(question):
        copy = partial(target.upload, container, local, folder)
        await _copy_with_dialog(
            app, f"Copying {local.name}", copy, if_cancelled=f"A part of {remote} may be there."
        )


async def _choose_container(
    selection: RowSelection, question: str
) -> tuple[ClusterTarget, ContainerRef] | None:
    """Choose a running container of the pod, and return it with its cluster; None on Esc."""
    target = as_cluster(selection.target, otherwise="has no containers")
    # A copy runs tar in the container. `what` names that when a protected context asks.
    container = await running_container(selection, question, what="a copy's tar")
    return (target, container) if container else None


async def _copy_with_dialog(app: Host, title: str, copy: _Copy, if_cancelled: str) -> None:
    """Run a copy under a dialog of its progress, and say how it ended."""
    outcome = await app.ask(CopyDialog(app, title, copy))
    if isinstance(outcome, KconsoleError):
        raise outcome
    if outcome is None:
        return app.show_toast(f"The copy was cancelled. {if_cancelled}")
    files, size = pluralize(outcome.files, "file"), _format_size(outcome.size)
    text = f"Copied {files}, {size}, to {outcome.path}."
    if outcome.left_out:
        text += f" Not all of it: {join_truncated(outcome.left_out)}"
    return app.show_toast(text, error=bool(outcome.left_out))


def _local_path(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text.strip())))


def _name(container: ContainerRef) -> str:
    return f"{container.container} in {container.pod}"


def _format_size(size: int) -> str:
    """Write a size in bytes, with a binary prefix from 1024 on, as for memory."""
    return f"{format_amount('memory', size)}B" if size >= 1024 else pluralize(size, "byte")
