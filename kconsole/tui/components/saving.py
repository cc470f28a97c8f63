"""Asks where to save a file, and never replaces one unasked."""

from typing import Protocol

from kconsole.tui.components.dialogs import ConfirmDialog, InputDialog
from kconsole.tui.core.host import Host
from kconsole.workspace.exporting import ExistsError


class Save(Protocol):
    async def __call__(self, path: str, *, overwrite: bool) -> None:
        """Write the file; without `overwrite`, raise ExistsError if there is one already."""


async def ask_and_save(
    app: Host,
    question: str,
    name: str,
    suffix: str,
    save: Save,
    detail: str = "",
) -> None:
    """Ask for a path, suggesting one made of `name` and `suffix`, and save to that path.

    If a file is there already, ask whether to replace it.
    """
    stem = "".join(c if c.isalnum() or c in "-_" else "_" for c in name)
    answers = await app.ask(InputDialog(question, {"To": stem + suffix}, detail=detail))
    if answers and (path := answers[0].strip()):
        try:
            await save(path, overwrite=False)
        except ExistsError:
            if await app.ask(ConfirmDialog(f"{path} exists already. Replace it?")):
                await save(path, overwrite=True)
