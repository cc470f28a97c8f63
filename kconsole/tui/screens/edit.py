"""Shows the editor, with the plan of its text beside it."""

import asyncio
import re
import time
from collections.abc import Iterable
from functools import partial

from textual.widget import Widget

from kconsole.display import plans
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.model.errors import InputError, KconsoleError, TargetError
from kconsole.model.plan import Plan
from kconsole.states.loading import is_template
from kconsole.tui.components.dialogs import confirm_discard
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.screens.edit_guidance import (
    DEFAULTS_KEY,
    EXPLAIN_KEY,
    FIX_KEY,
    NEXT_MISTAKE_KEY,
    Guidance,
)
from kconsole.tui.screens.edit_search import Search
from kconsole.tui.widgets.editor import Editor
from kconsole.tui.widgets.pane import Group, Pane
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.assistance import Assistant
from kconsole.workspace.editing import EDITOR
from kconsole.workspace.files import edit_outside
from kconsole.workspace.targets import UntrustedError

_DEBOUNCE_SECONDS = 0.25
"""Seconds without a key before the server is asked again, or an error is shown."""
_RETRY_SECONDS = 2
"""Between previews while the server gives no answer."""


def _reword_line_prefix(message: str) -> str:
    """Write "line 3" where a message names a line of the editor, which has no file name."""
    return re.sub(rf"^{EDITOR}:(?=\d)", "line ", message)


class EditScreen(Page):
    """The YAML editor beside a server-side dry run of its text. Subclasses supply the text.

    The preview is that dry run, shown as a diff. `guidance` shows suggestions, mistakes and help on
    fields, which it gets from the `assistant`, the holder of the cluster's schemas.
    """

    AUTO_FOCUS = "Editor"
    BINDINGS = [
        key("to_plan", "ctrl+s", "to_plan", "plan", "Go on to the plan; a file is saved first"),
        key("suggest", "ctrl+@,ctrl+space", "suggest", "suggest", "List what may go here"),
        key("fix_mistake", FIX_KEY, "fix", "fix", "Take the suggestion for the nearest mistake"),
        key(
            "find", "ctrl+f", "find", "find", "Go to the next line that holds a text", priority=True
        ),
        key("go_to_field", "ctrl+g", "go_to_field", "field", "Go to a field by its path"),
        *(
            key(id, keys, id, hint="", help=help, show=False)
            for id, keys, help in (
                (
                    "explain_field",
                    EXPLAIN_KEY,
                    "Show all that is known of the field under the cursor",
                ),
                ("find_next", "f3", "Find the same text again"),
                ("replace_text", "f4", "Replace a text"),
                ("next_mistake", NEXT_MISTAKE_KEY, "Go to the next mistake"),
                ("fold_defaults", DEFAULTS_KEY, "Show the server's defaults, or fold them again"),
            )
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
            "Close the list, or leave the editor; it asks if there are changes",
            priority=True,
        ),
    ]
    crumb = "Edit"
    is_editor = True

    def __init__(self, title: str, text: str, file_name: str, assistant: Assistant) -> None:
        super().__init__()
        self.editor, self._diff = Editor(text, assistant.knowledge), TextView(id="diff")
        # The top border has the title on the left, and a status from `guidance` on the right.
        show_status = partial(self.pane.show, line((title, TextStyle.STRONG)))
        self.guidance = Guidance(self, self.editor, assistant, show_status, self._is_template)
        self._search = Search(self, self.editor)
        self._assistant = assistant
        self._file_name = file_name
        self._diff_pane = Pane("What the server predicts", id="prediction")
        self._diff.can_focus = False
        self._title = title
        self._file_line_error_pattern = re.compile(
            rf"^{re.escape(file_name)}:(\d+): ?(.*)", re.MULTILINE
        )
        self._preview_awaits_suggestions = False
        """Whether a dry run of the text is put off until the list of suggestions closes."""
        self._last_edit_at = 0.0  # A monotonic time, which tells typing from a single edit.
        self._diff_is_outdated = False  # While it is, the diff is dimmed.
        show_status(())  # Draws the title, with no status yet.

    @property
    def original_text(self) -> str:
        """Return the text that the editor opened with, or that was last saved."""
        raise NotImplementedError

    async def plan(self, text: str) -> Plan:
        """Plan what applying this text would change."""
        raise NotImplementedError

    @property
    def is_edited(self) -> bool:
        """Tell whether the text has changed, apart from the style of its line breaks."""
        # Without the added break, `splitlines` would hide whether a text ends in one.
        return f"{self.editor.whole_text}\n".splitlines() != f"{self.original_text}\n".splitlines()

    @property
    def unsaved_text(self) -> str:
        """Return the editor's text if it has been changed; else an empty text."""
        return self.editor.whole_text if self.is_edited else ""

    def body(self) -> Iterable[Widget]:
        field = Pane("Field", id="field").around(self.guidance.help_view)
        beside = Group(self._diff_pane.around(self._diff), field, id="beside-editor")
        yield Group(self.pane.around(self.editor), beside, classes="sides")

    def warn(self, warning: str) -> None:
        """Show a warning under the text; an empty one clears it."""
        self.pane.show_footnote(line((warning, TextStyle.BUSY)))

    def on_unmount(self) -> None:
        self._assistant.close()

    def on_text_area_changed(self) -> None:
        self._schedule_preview()

    def on_text_area_selection_changed(self) -> None:
        self.guidance.cursor_changed()

    def on_marked_area_folds_changed(self) -> None:
        self.guidance.update_status()

    def on_editor_list_changed(self) -> None:
        """Update the help when the suggestions change; once they close, run a postponed dry run."""
        self.guidance.suggestions_changed()
        if self._preview_awaits_suggestions and not self.editor.completions:
            self._schedule_preview()

    def _schedule_preview(self) -> None:
        """Start a dry run of the text: at once after a single edit, or after a pause in typing."""
        previous_edit_at, self._last_edit_at = self._last_edit_at, time.monotonic()
        # Two edits within a second count as typing.
        is_typing = self._last_edit_at - previous_edit_at < 4 * _DEBOUNCE_SECONDS
        self._preview_awaits_suggestions = False
        self.spawn(
            partial(self._preview, _DEBOUNCE_SECONDS if is_typing else 0), cancel_earlier="preview"
        )
        # Clear the old error marks, and look for mistakes in the text again after the pause.
        self.guidance.text_changed(_DEBOUNCE_SECONDS)

    def _is_template(self) -> bool:
        return is_template(self.editor.whole_text, self._file_name)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Switch off the editor's keys, all but `to_plan`, while a find or go-to prompt is open."""
        is_editing_action = action != "to_plan" and any(
            action == each.action for each in vars(EditScreen)["BINDINGS"]
        )
        return not (is_editing_action and self.prompt.display)

    async def parse(self, text: str) -> None:
        """Raise InputError if this text cannot be parsed as manifests or SLS states."""
        raise NotImplementedError

    def action_to_plan(self) -> None:
        self.spawn(partial(self._open_plan_of, self.editor.whole_text), block_keys=True)

    async def _open_plan_of(self, text: str) -> None:
        """Open the plan of a text; if the text does not parse, stay in the editor and say why."""
        try:
            await self.parse(text)
        except UntrustedError:
            pass  # The plan screen asks whether to trust the kubeconfig that the text names.
        except InputError as error:
            return self.app.show_toast(_reword_line_prefix(str(error)), error=True)
        return await self.app.open_plan(partial(self.plan, text))

    def action_suggest(self) -> None:
        self.guidance.open_suggestions()

    def action_fix(self) -> None:
        self.guidance.apply_nearest_fix()

    def action_explain_field(self) -> None:
        self.guidance.explain_in_full()

    def action_next_mistake(self) -> None:
        self.guidance.go_to_next_mistake()

    def action_fold_defaults(self) -> None:
        """Fold away the lines that hold only server defaults, or show them again."""
        if not self.editor.has_defaults:
            self.app.show_toast("No line here is known to hold just a default.")
        self.editor.fold_defaults(is_folded=not self.editor.folded_default_count)

    def action_find(self) -> None:
        self._search.find()

    def action_find_next(self) -> None:
        self._search.find_next()

    def action_replace_text(self) -> None:
        self.spawn(self._search.replace, block_keys=True)

    def action_go_to_field(self) -> None:
        self._search.go_to_field()

    def action_outside_editor(self) -> None:
        """Edit the text in $EDITOR, and take the result back into this editor."""
        app = self.app

        def report_rescue(message: str) -> None:
            """Say where the text of a failed $EDITOR was saved: now, and again on exit."""
            app.exit_messages.append(message)
            app.show_toast(message, error=True)

        async def edit() -> None:
            async with app.terminal.lend():
                text = await edit_outside(self.editor.whole_text, report_rescue)
            self.editor.set_text(text)

        self.spawn(edit, block_keys=True)

    def action_leave(self) -> None:
        """Close the list of suggestions, or else the editor, asking first if it has changes."""

        async def ask() -> None:
            if not self.unsaved_text or await confirm_discard(self.app):
                self.app.pop_screen()

        if self.editor.completions:
            self.editor.close_suggestions()
        else:
            self.spawn(ask, block_keys=True)

    def action_back(self) -> None:
        """Close the suggestions, or else the editor, asking first if it has changes."""
        self.action_leave()

    async def _preview(self, pause: float) -> None:
        """Dry-run the text after a pause, then show the diff and mark the lines with errors.

        The old diff dims meanwhile. If the server gives no answer, try again.
        """
        self._diff_is_outdated = True
        dimming_timer = self.set_timer(0.1, self._update_dimming)  # The delay avoids flicker.
        await asyncio.sleep(pause)
        await self.guidance.wait_for_suggestions()
        if self.editor.completions:  # A word that is half typed is not worth a request.
            self._preview_awaits_suggestions = True
            return
        is_unanswered = False
        try:
            plan = await self.plan(self.editor.whole_text)
            errors = "\n".join(change.error for change in plan.errors)
            lines = self._plan_lines(plan)
        except KconsoleError as error:
            errors, is_unanswered = str(error), isinstance(error, TargetError)
            lines = [line(("✖ error", TextStyle.BAD)), line((errors, TextStyle.BAD))]
        if errors:  # Wait for a pause in typing: the next key may well mend the error.
            await asyncio.sleep(self._last_edit_at + _DEBOUNCE_SECONDS - time.monotonic())
        located = self._file_line_error_pattern.findall(errors)
        errors_by_row = {max(0, int(line_number) - 1): message for line_number, message in located}
        self.guidance.show_plan_errors(errors_by_row)
        self._diff.show(
            tuple((_reword_line_prefix(text), style) for text, style in each) for each in lines
        )
        dimming_timer.stop()
        self._diff_is_outdated = False
        self._update_dimming()
        if is_unanswered:
            await asyncio.sleep(_RETRY_SECONDS)
            self.spawn(partial(self._preview, pause=0), cancel_earlier="preview")

    def _update_dimming(self) -> None:
        """Dim the diff while it is older than the text, and say if the suggestions hold it up."""
        # A timer's call may already be queued when the timer is stopped, and so come late.
        self._diff.set_class(self._diff_is_outdated, "outdated")
        is_held = self._diff_is_outdated and self.editor.completions
        note = line(("outdated until the list closes", TextStyle.MUTED)) if is_held else ()
        self._diff_pane.show_footnote(note)

    def _plan_lines(self, plan: Plan) -> list[Line]:
        """Describe a plan for the side pane: a lone change in full, several under a summary."""
        if len(plan.changes) != 1:
            return [
                line((plans.summary(plan).capitalize(), TextStyle.STRONG)),
                *plans.plan_lines(plan, reveal=self.app.shows_secrets),
            ]
        (change,) = plan.changes
        verdict, style = plans.verdict(change)
        return [
            line((verdict.capitalize(), style)),
            *indented(plans.change_lines(change, reveal=self.app.shows_secrets), by=0),
        ]
