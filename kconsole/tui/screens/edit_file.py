"""Opens the editor on a state file."""

from contextlib import suppress
from functools import partial

from textual.binding import Binding

from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.screens.edit import EditScreen
from kconsole.workspace.assistance import Assistant
from kconsole.workspace.files import ChangedOnDiskError, FileText
from kconsole.workspace.monitor import Monitor


class FileEditScreen(EditScreen):
    """Edits a state file as it is on disk, with its comments and templates."""

    def __init__(self, monitor: Monitor, file: FileText, line_number: int) -> None:
        assistant = Assistant(partial(monitor.target_for, file.path), monitor.namespace)
        super().__init__(f"Edit {file.path}", file.text, str(file.path), assistant)
        self._monitor = monitor
        self._file = file
        self._line_number = line_number

    @property
    def original_text(self) -> str:
        return self._file.text

    async def plan(self, text: str) -> Plan:
        """Plan the edited file with this text in place of what is on disk."""
        return await self._monitor.plan_file(self._file.path, text)

    async def parse(self, text: str) -> None:
        """Load the files with this text in place of the edited file; raise if that fails."""
        await self._monitor.load_with(self._file.path, text)

    def footer_label(self, binding: Binding) -> str:
        return "save and plan" if binding.id == "to_plan" else super().footer_label(binding)

    def on_mount(self) -> None:
        """Go to the line asked for, fetch schemas, start a dry run, and watch the file on disk."""
        self.call_after_refresh(self.editor.go_to_line, self._line_number)
        self._assistant.knowledge.ask_about(self.editor.lines)  # Notes which schemas it needs.
        self.guidance.suggestions_changed()  # Fetches those.
        self._schedule_preview()
        self.set_interval(1, self._check_file_on_disk)

    def action_to_plan(self) -> None:
        """Save the file, asking first if it has changed on disk, and open its plan."""

        async def save() -> None:
            """Save the text, asking before it overwrites changes on disk, and open its plan."""
            text = self.editor.whole_text
            try:
                if self.is_edited or self._file.changed_on_disk():
                    self._file.save(text)
            except ChangedOnDiskError as error:
                options = [
                    "Keep editing; nothing is saved",
                    "Replace the file on disk with my text",
                ]
                picked_index = await self.app.ask(ChoiceDialog(str(error), options))
                if not picked_index:  # The first option, or a cancel.
                    return
                self._file.save(text, over_changes=True)
            await self._open_plan_of(text)

        self.spawn(save, block_keys=True)

    def _check_file_on_disk(self) -> None:
        with suppress(KconsoleError):
            changed = self._file.changed_on_disk()
            self.warn("! changed on disk; your text is kept" if changed else "")
