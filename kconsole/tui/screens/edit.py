"""The editor, with the plan of its text beside it."""

import asyncio
import re
import time
from collections.abc import Iterable
from contextlib import aclosing, suppress
from functools import partial

from textual.containers import Container
from textual.widget import Widget

from kconsole.display import plans
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.model.body import same
from kconsole.model.errors import KconsoleError, TargetError
from kconsole.model.plan import Plan
from kconsole.model.state import Syntax
from kconsole.tui.components.dialogs import ChoiceDialog, ConfirmDialog
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.bars import Bar
from kconsole.tui.widgets.editor import Editor
from kconsole.tui.widgets.prompt import Question
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.editing import EDITOR, Draft
from kconsole.workspace.files import ChangedOnDiskError, FileText, edit_outside
from kconsole.workspace.monitor import Monitor
from kconsole.workspace.targets import preload

_PAUSE = 0.25
"""Seconds without a key before the server is asked again, or an error is shown."""


class EditScreen(Page):
    AUTO_FOCUS = "Editor"
    BINDINGS = [
        key("to_plan", "ctrl+s", "to_plan", "plan", "Go on to the plan; a file is saved first"),
        key(
            "find", "ctrl+f", "find", "find", "Go to the next line that holds a text", priority=True
        ),
        key(
            "outside_editor",
            "ctrl+o",
            "outside_editor",
            "$EDITOR",
            "Edit in $KUBE_EDITOR or $EDITOR",
        ),
        key(
            "leave",
            "escape",
            "leave",
            "leave",
            "Leave the editor; it asks if there are changes",
            priority=True,
        ),
    ]
    is_draft = True

    def __init__(self, title: str, text: str, file_name: str) -> None:
        super().__init__()
        self.editor, self._diff, self.field_bar = Editor(text), TextView(id="diff"), Bar(id="field")
        self._diff.can_focus = False
        self._title = title
        self._own_lines = re.compile(rf"^{re.escape(file_name)}:(\d+):", re.MULTILINE)
        self._sought = ""
        self._last_change = 0.0
        self.warn("")

    @property
    def original(self) -> str:
        raise NotImplementedError

    async def plan(self, text: str) -> Plan:
        raise NotImplementedError

    @property
    def unsaved(self) -> str:
        return (
            self.editor.text if self.editor.text.splitlines() != self.original.splitlines() else ""
        )

    def body(self) -> Iterable[Widget]:
        yield Container(self.editor, self._diff, id="sides")
        yield self.field_bar

    def warn(self, warning: str) -> None:
        self.title_bar.show(line((self._title, TextStyle.STRONG)), line((warning, TextStyle.BUSY)))

    def on_mount(self) -> None:
        self.preview()
        self.spawn(partial(preload, "deepdiff"))

    def on_text_area_changed(self) -> None:
        self.preview()

    def preview(self) -> None:
        """A change on its own is previewed at once; typing, when it pauses."""
        earlier, self._last_change = self._last_change, time.monotonic()
        is_typing = self._last_change - earlier < 4 * _PAUSE
        self.spawn(partial(self._preview, _PAUSE * is_typing), "preview")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("leave", "find") or not self.has_class("asking")

    def action_to_plan(self) -> None:
        self.open_plan(partial(self.plan, self.editor.text))

    def action_find(self) -> None:
        def find(text: str) -> None:
            self._sought = text
            if text and not self.editor.find(text):
                self.shell.show_toast(f"'{text}' is not in the text.")

        self.prompt.ask(Question("find ", find, self._sought))

    def action_outside_editor(self) -> None:
        async def hand_over() -> None:
            with self.shell.terminal():
                text = edit_outside(self.editor.text)
            self.editor.set_text(text)

        self.spawn(hand_over, hold=True)

    def action_leave(self) -> None:
        async def ask() -> None:
            if not self.unsaved or await self.shell.ask(ConfirmDialog("Discard your changes?")):
                self.app.pop_screen()

        self.spawn(ask, hold=True)

    async def _preview(self, pause: float) -> None:
        dimming = self.set_timer(0.1, partial(self._diff.add_class, "outdated"))
        await asyncio.sleep(pause)
        try:
            plan = await self.plan(self.editor.text)
            errors = "\n".join(change.error for change in plan.errors)
            lines = self._plan_lines(plan)
        except KconsoleError as error:
            errors = str(error)
            lines = [line(("✖ error", TextStyle.BAD)), line((errors, TextStyle.BAD))]
        if errors:  # The next key may well mend it.
            await asyncio.sleep(self._last_change + _PAUSE - time.monotonic())
        self.editor.mark(set(map(int, self._own_lines.findall(errors))))
        self._diff.show(
            tuple((re.sub(rf"^{EDITOR}:(?=\d)", "line ", t), tone) for t, tone in each)
            for each in lines
        )
        dimming.stop()
        self._diff.remove_class("outdated")

    def _plan_lines(self, plan: Plan) -> list[Line]:
        if len(plan.changes) != 1:
            return [
                line((plans.summary(plan).capitalize(), TextStyle.STRONG)),
                *plans.plan_lines(plan, reveal=self.shell.reveal),
            ]
        (change,) = plan.changes
        verdict, tone = plans.verdict(change)
        return [
            line((verdict.capitalize(), tone)),
            *indented(plans.body(change, reveal=self.shell.reveal), 0),
        ]


class ResourceEditScreen(EditScreen):
    BINDINGS = [
        key(
            "switch_form",
            "ctrl+t",
            "switch_form",
            "SLS/manifest",
            "Switch between the manifest and the SLS form",
        ),
        key(
            "reveal_secret", "ctrl+r", "reveal_secret", "reveal", "Show a Secret's values, decoded"
        ),
    ]

    def __init__(self, draft: Draft) -> None:
        title = (
            f"Edit {draft.resource.address}" if draft.resource else f"New {draft.kind.name.lower()}"
        )
        super().__init__(title, draft.text, EDITOR)
        self._draft = draft
        self.labels = [draft.target.label]

    @property
    def original(self) -> str:
        return self._draft.text

    async def plan(self, text: str) -> Plan:
        title = self._title[0].lower() + self._title[1:]
        return await self.shell.workspace.plan(self._draft.states(text), title)

    def on_mount(self) -> None:
        self.spawn(self._watch)
        if self.check_action("reveal_secret", ()):
            self.warn("values are withheld; ^r reveals them")

    def on_unmount(self) -> None:
        self.app.clear_notifications()  # They speak of lines of this text.

    def on_text_area_selection_changed(self) -> None:
        self.spawn(self._explain, "explain")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        draft = self._draft
        if action == "reveal_secret":
            return bool(draft.resource and draft.resource.secret_paths and not draft.revealed)
        if action == "switch_form":
            return len(draft.target.syntaxes) > 1
        return super().check_action(action, parameters)

    def action_switch_form(self) -> None:
        other = next(form for form in self._draft.target.syntaxes if form is not self._draft.syntax)
        self.spawn(partial(self._respell, other, self._draft.revealed), hold=True)

    def action_reveal_secret(self) -> None:
        self.spawn(partial(self._respell, self._draft.syntax, True), hold=True)

    async def _respell(self, form: Syntax, reveal: bool) -> None:
        self._draft, text = await self._draft.convert(self.editor.text, form, reveal=reveal)
        self.editor.set_text(text)
        self.refresh_bindings()
        if reveal:
            self.warn("")

    async def _explain(self) -> None:
        await asyncio.sleep(0.1)
        with suppress(KconsoleError):
            path, description = await self._draft.explain(
                self.editor.text, self.editor.cursor_location[0] + 1
            )
            name = next((step for step in reversed(path) if isinstance(step, str)), "")
            self.field_bar.show(
                line((f"{name}  ", TextStyle.ACCENT), (description, TextStyle.MUTED))
            )

    async def _watch(self) -> None:
        if not (resource := self._draft.resource):
            return
        seen = resource.body
        with suppress(TargetError):
            async with aclosing(
                self._draft.target.resource_events([resource.address])
            ) as revisions:
                async for revision in revisions:
                    if not same(revision.body, seen):
                        seen = revision.body or {}
                        what = "changed" if revision.body else "deleted"
                        self.warn(f"! {what} meanwhile; your text is kept")
                        self.preview()


class FileEditScreen(EditScreen):
    def __init__(self, monitor: Monitor, file: FileText, line_number: int) -> None:
        super().__init__(f"Edit {file.path}", file.text, str(file.path))
        self._monitor = monitor
        self._file = file
        self._line_number = line_number

    @property
    def original(self) -> str:
        return self._file.text

    async def plan(self, text: str) -> Plan:
        return await self._monitor.plan_file(self._file.path, text)

    def on_mount(self) -> None:
        self.call_after_refresh(self.editor.move_cursor, (self._line_number - 1, 0), center=True)
        self.field_bar.show(line(("ctrl+s saves the file, then shows its plan.", TextStyle.MUTED)))
        self.set_interval(1, self._look_at_disk)

    def action_to_plan(self) -> None:
        async def save() -> None:
            text = self.editor.text
            try:
                if self.unsaved:
                    self._file.save(text)
            except ChangedOnDiskError as error:
                options = [
                    "Keep editing; nothing is saved",
                    "Replace the file on disk with my text",
                ]
                if not await self.shell.ask(ChoiceDialog(str(error), options)):
                    return
                self._file.save(text, over_changes=True)
            await self.shell.open_plan(partial(self.plan, text))

        self.spawn(save, hold=True)

    def _look_at_disk(self) -> None:
        with suppress(KconsoleError):
            self.warn("! changed on disk; your text is kept" * self._file.changed_on_disk())
