"""Keeps the editor's suggestions, marks and help current, as the text and what is known change."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from kconsole.display.lines import Line, TextStyle, line
from kconsole.language.field_help import help_at
from kconsole.language.review import Mistake, TextReview, review, whole_row
from kconsole.tasks import wait_at_most
from kconsole.tui.components.page import Page, TextPage
from kconsole.tui.widgets.editing.help_view import HelpView, help_lines
from kconsole.tui.widgets.editing.marked_area import sign_of
from kconsole.tui.widgets.editor import Editor
from kconsole.workspace.assistance import Assistant
from kconsole.workspace.editing import Draft

_REST_SECONDS = 0.06
"""How long the cursor rests before its field is explained."""
_FETCH_WAIT_SECONDS = 0.5
"""How long keys wait for an answer that would change what they do, as names do for Tab."""
FIX_KEY, EXPLAIN_KEY, NEXT_MISTAKE_KEY, DEFAULTS_KEY = "ctrl+l", "f2", "f8", "f9"


class Guidance:
    """The editor's assistance: it reviews the text, marks mistakes and explains fields.

    A review validates the text locally, against the schemas and resource names fetched so far. It
    also notes those that it lacks. `Assistant.learn` fetches them, and tells whether any came.
    """

    def __init__(
        self,
        page: Page,
        editor: Editor,
        assistant: Assistant,
        show_status: Callable[[Line], None],
        is_template: Callable[[], bool],
    ) -> None:
        self.help_view = HelpView()
        self._page = page
        self._editor = editor
        self._assistant = assistant
        self._show_status = show_status
        self._is_template = is_template
        self._review = TextReview()
        self._reviewed_lines: Sequence[str] = ()
        self._dry_run_errors: dict[int, str] = {}  # By row of `_reviewed_lines`.

    @property
    def mistakes(self) -> list[Mistake]:
        """List the mistakes that local validation found, and the dry run's errors on other rows.

        While the YAML does not parse, the dry run's errors are left out.
        """
        local, lines = self._review.mistakes, self._reviewed_lines
        marked_rows = {each.row for each in local}
        is_broken = self._review.is_broken  # The plan may then blame a broken line's neighbour.
        from_dry_run = [
            whole_row(lines, row, message)
            for row, message in self._dry_run_errors.items()
            if row not in marked_rows and row < len(lines) and not is_broken
        ]
        return sorted([*local, *from_dry_run], key=lambda each: (each.row, each.start))

    def text_changed(self, pause: float) -> None:
        """Drop the dry run's errors and the search's marks, and review again after a pause."""
        self._dry_run_errors = {}
        self._editor.mark_matches("")
        self._page.spawn(partial(self._review_after, pause), cancel_earlier="review")

    def cursor_changed(self) -> None:
        """Explain the field under the cursor, once the cursor rests."""
        self._page.spawn(self._explain_when_resting, cancel_earlier="field_help")

    def suggestions_changed(self) -> None:
        """Fetch the schemas and resource names that suggestions lack; explain the selected one."""
        if self._assistant.has_questions:  # Something is wanted that no fetch has begun for.
            # Hold keys back briefly, since the answer changes what Tab would insert.
            self._page.spawn(partial(self._fetch_and_suggest, _FETCH_WAIT_SECONDS), block_keys=True)
        self.cursor_changed()

    def show_plan_errors(self, by_row: dict[int, str]) -> None:
        """Mark the errors of the server's dry run, given by line number, in place of any others."""
        if by_row or self._dry_run_errors:
            self._dry_run_errors = by_row
            self._review_now()  # Validate the latest text first, since the marks go on its lines.
            self._draw_marks()

    async def fold_server_defaults(self, draft: Draft) -> None:
        """Fold away the lines that hold only server defaults, unless finding them is slow."""
        defaults_are_known = asyncio.Event()

        async def learn() -> None:
            """Fetch the schemas and the field managers, and review the text with them."""
            self._assistant.knowledge.ask_about(self._editor.lines)  # Note the kinds to fetch.
            await asyncio.gather(self._assistant.learn(), self._assistant.learn_owners(draft))
            await self._review_in_thread()
            defaults_are_known.set()

        self._page.spawn(learn, cancel_earlier="owners")
        if await wait_at_most(defaults_are_known, 2 * _FETCH_WAIT_SECONDS):
            self._editor.fold_defaults(is_folded=True)

    def open_suggestions(self) -> None:
        """Open the list of suggestions, and allow failed fetches of names to be tried again."""
        self._assistant.ask_again()
        self._editor.suggest()

    async def wait_for_suggestions(self) -> None:
        """Wait briefly for schemas and resource names being fetched, and then suggest from them.

        It waits only while suggestions are wanted at the cursor, and there are none yet.
        """
        if self._editor.wants_suggestions and not self._editor.completions:
            data_arrived = await self._assistant.learn(_FETCH_WAIT_SECONDS)
            if data_arrived and self._editor.wants_suggestions:  # The user may have moved on.
                self._editor.suggest()

    def go_to_next_mistake(self) -> None:
        """Move the cursor to the next marked mistake, or after the last to the first."""
        self._review_now()
        cursor = self._editor.cursor_position
        if mistakes := self.mistakes:
            following = next((m for m in mistakes if (m.row, m.start) > cursor), mistakes[0])
            self._editor.move_cursor(
                self._editor.widget_location_of((following.row, following.start)), center=True
            )
        else:
            self._page.app.show_toast("No mistake is marked.")

    def apply_nearest_fix(self) -> None:
        """Apply the suggested fix that is nearest to the cursor's line."""
        self._review_now()
        row, _ = self._editor.cursor_position
        fixes = [each.fix for each in self.mistakes if each.fix]
        if fixes:
            self._editor.apply_edit(min(fixes, key=lambda each: abs(each.start[0] - row)))
        else:
            self._page.app.show_toast("No mistake has a suggestion.")

    def explain_in_full(self) -> None:
        """Open a page with all that is known of the field under the cursor."""
        if lines := self._help_lines():
            self._page.app.push_screen(TextPage("Field", "About this field", lines))
        else:
            self._page.app.show_toast("Nothing is known of this field.")

    def update_status(self) -> None:
        """Show in the pane's border the place among the suggestions, or the count of mistakes."""
        editor, label = self._editor, self._page.app.key_label
        if listed := editor.completions:
            place = f"{listed.index + 1}/{len(listed.suggestions)}"
            return self._show_status(
                line((f"{place}  {label('indent', default='tab')} accepts", TextStyle.MUTED))
            )
        signs = [sign_of(each) for each in self.mistakes]  # Each is a glyph and its style.
        errors_first = sorted(set(signs))[::-1]  # An error's ✖ sorts after a warning's ▲.
        status = [(f"{sign} {signs.count((sign, style))} ", style) for sign, style in errors_first]
        if signs:
            status.append((label("next_mistake", default=NEXT_MISTAKE_KEY), TextStyle.MUTED))
        if editor.folded_default_count:
            folded = f"▸ defaults {label('fold_defaults', default=DEFAULTS_KEY)}"
            status.append((f"  {folded}" if signs else folded, TextStyle.MUTED))
        return self._show_status(line(*status))

    async def _review_after(self, pause: float) -> None:
        """Validate the text after a pause, and again once the schemas or names it lacks arrive."""
        await asyncio.sleep(pause)
        if not self._editor.completions:  # A word that is half typed is no mistake yet.
            await self._review_in_thread()
            if await self._assistant.learn():
                await self._review_in_thread()

    async def _review_in_thread(self) -> None:
        """Validate the text in a thread, to keep keys quick; drop the result if it is outdated."""
        lines = list(self._editor.lines)
        result = await asyncio.to_thread(self._review_of, lines, self._is_template())
        if lines == self._editor.lines:
            self._reviewed_lines, self._review = lines, result
            self._draw_marks()

    def _review_now(self) -> None:
        """Validate the text and mark its mistakes now, if it has changed since the last time."""
        if (lines := list(self._editor.lines)) != self._reviewed_lines:
            self._reviewed_lines, self._review = lines, self._review_of(lines, self._is_template())
            self._draw_marks()

    def _review_of(self, lines: Sequence[str], is_template: bool) -> TextReview:
        """Validate lines against the schemas fetched so far, and find their server defaults."""
        return review(lines, self._assistant.knowledge, is_template=is_template)

    def _draw_marks(self) -> None:
        """Mark the mistakes and the lines with mere server defaults; update the field's help."""
        self._editor.mark(self.mistakes, self._review.default_rows)
        self.cursor_changed()

    async def _fetch_and_suggest(self, patience: float | None) -> None:
        """Fetch the schemas and resource names that suggestions need, and then suggest again.

        Suggestions that the user has closed, or moved in, are left alone. If `patience` seconds
        pass first, go on fetching in the background.
        """
        data_arrived = await self._assistant.learn(patience)
        user_has_picked = self._editor.completions and self._editor.completions.user_has_picked
        if data_arrived and self._editor.wants_suggestions and not user_has_picked:
            self._editor.suggest()
        elif patience and not data_arrived:
            self._page.spawn(partial(self._fetch_and_suggest, None), cancel_earlier="names")

    async def _explain_when_resting(self) -> None:
        """Update the status and the field's help, once the cursor has rested for a moment."""
        await asyncio.sleep(_REST_SECONDS)
        self.update_status()
        key_for_full_help = self._page.app.key_label("explain_field", default=EXPLAIN_KEY)
        self.help_view.show(self._help_lines(), key_for_full_help)

    def _help_lines(self) -> list[Line]:
        """Render the help of the selected suggestion, or of the cursor's field and mistakes."""
        editor, fix_key = self._editor, self._page.app.key_label("fix_mistake", default=FIX_KEY)
        if editor.completions:
            return list(help_lines(editor.completions.selected.help, mistakes=(), fix_key=fix_key))
        row, _ = editor.cursor_position
        is_current = editor.lines == self._reviewed_lines  # Else the mistakes are of an older text.
        mistakes = [each for each in self.mistakes if each.row == row and is_current]
        help = help_at(editor.lines, row, self._assistant.knowledge)  # From the fetched schemas.
        return list(help_lines(help, mistakes, fix_key))
