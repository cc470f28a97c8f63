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
_PATIENCE_SECONDS = 0.5
"""How long keys wait for an answer that would change what they do, as names do for Tab."""
FIX_KEY, EXPLAIN_KEY, NEXT_MISTAKE_KEY, DEFAULTS_KEY = "ctrl+l", "f2", "f8", "f9"


class Guidance:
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
        self._reviewed: Sequence[str] = ()
        """The lines that the review is of."""
        self._refusals: dict[int, str] = {}
        """What the plan of these same lines has said, by row."""

    @property
    def mistakes(self) -> list[Mistake]:
        """List the review's mistakes, and those of the plan that it has not foreseen."""
        own, lines = self._review.mistakes, self._reviewed
        rows = {each.row for each in own}
        is_broken = self._review.is_broken  # The plan may then blame a broken line's neighbour.
        refused = [
            whole_row(lines, row, message)
            for row, message in self._refusals.items()
            if row not in rows and row < len(lines) and not is_broken
        ]
        return sorted([*own, *refused], key=lambda each: each[:2])

    def text_changed(self, pause: float) -> None:
        self._refusals = {}
        self._editor.mark_matches("")
        self._page.spawn(partial(self._review_after, pause), "review")

    def cursor_changed(self) -> None:
        self._page.spawn(self._explain_when_resting, "field_help")

    def list_changed(self) -> None:
        if self._assistant.has_questions:
            self._page.spawn(partial(self._suggest_anew, _PATIENCE_SECONDS), block_keys=True)
        self.cursor_changed()

    def show_refusals(self, by_row: dict[int, str]) -> None:
        if by_row or self._refusals:
            self._refusals = by_row
            self._catch_up()
            self._mark()

    async def take_up(self, draft: Draft) -> None:
        """Fold a draft's defaults, if they are known before the user's keys must go on."""
        has_come = asyncio.Event()

        async def learn() -> None:
            self._assistant.knowledge.ask_about(self._editor.lines)
            await asyncio.gather(self._assistant.learn(), self._assistant.learn_owners(draft))
            await self._review_aside()
            has_come.set()

        self._page.spawn(learn, "owners")
        if await wait_at_most(has_come, 2 * _PATIENCE_SECONDS):
            self._editor.fold_defaults(is_folded=True)

    def complete(self) -> None:
        self._assistant.ask_again()
        self._editor.suggest()

    async def complete_list(self) -> None:
        """Wait briefly for names that are on their way, since they may open the list."""
        is_awaited = self._editor.is_asking and not self._editor.completions
        if is_awaited and await self._assistant.learn(_PATIENCE_SECONDS) and self._editor.is_asking:
            self._editor.suggest()

    def go_to_next_mistake(self) -> None:
        self._catch_up()
        cursor = self._editor.cursor_position
        if mistakes := self.mistakes:
            following = next((m for m in mistakes if (m.row, m.start) > cursor), mistakes[0])
            self._editor.move_cursor(self._editor.location_of(following[:2]), center=True)
        else:
            self._page.app.show_toast("No mistake is marked.")

    def fix(self) -> None:
        """Take the suggestion on the cursor's line, or else the nearest one."""
        self._catch_up()
        row, _ = self._editor.cursor_position
        fixes = [each.fix for each in self.mistakes if each.fix]
        if fixes:
            self._editor.apply(min(fixes, key=lambda each: abs(each.start[0] - row)))
        else:
            self._page.app.show_toast("No mistake has a suggestion.")

    def explain_in_full(self) -> None:
        if lines := self._help_lines():
            self._page.app.push_screen(TextPage("Field", "About this field", lines))
        else:
            self._page.app.show_toast("Nothing is known of this field.")

    def update_status(self) -> None:
        """Sum up, in the pane's border, the open list or else the marks."""
        editor, label = self._editor, self._page.app.key_label
        if listed := editor.completions:
            place = f"{listed.index + 1}/{len(listed.suggestions)}"
            return self._show_status(
                line((f"{place}  {label('indent', 'tab')} accepts", TextStyle.MUTED))
            )
        signs = [sign_of(each) for each in self.mistakes]
        status = [(f"{sign[0]} {signs.count(sign)} ", sign[1]) for sign in sorted(set(signs))[::-1]]
        if signs:
            status.append((label("next_mistake", NEXT_MISTAKE_KEY), TextStyle.MUTED))
        if editor.folded_defaults:
            folded = f"▸ defaults {label('fold_defaults', DEFAULTS_KEY)}"
            status.append((f"  {folded}" if signs else folded, TextStyle.MUTED))
        return self._show_status(line(*status))

    async def _review_after(self, pause: float) -> None:
        await asyncio.sleep(pause)
        if not self._editor.completions:  # A word that is half typed is no mistake yet.
            await self._review_aside()
            if await self._assistant.learn():
                await self._review_aside()

    async def _review_aside(self) -> None:
        """Review in a thread, since a large text would hold the keys up."""
        lines = list(self._editor.lines)
        found = await asyncio.to_thread(self._review_of, lines, self._is_template())
        if lines == self._editor.lines:
            self._reviewed, self._review = lines, found
            self._mark()

    def _catch_up(self) -> None:
        """Review at once, if the text has changed since."""
        if (lines := list(self._editor.lines)) != self._reviewed:
            self._reviewed, self._review = lines, self._review_of(lines, self._is_template())
            self._mark()

    def _review_of(self, lines: Sequence[str], is_template: bool) -> TextReview:
        return review(lines, self._assistant.knowledge, is_template=is_template)

    def _mark(self) -> None:
        self._editor.mark(self.mistakes, self._review.default_rows)
        self.cursor_changed()

    async def _suggest_anew(self, patience: float | None) -> None:
        """Fetch what the list lacks, and show it if the cursor is still there."""
        has_learnt = await self._assistant.learn(patience)
        listed = self._editor.completions
        if has_learnt and self._editor.is_asking and not (listed and listed.has_moved):
            self._editor.suggest()
        elif patience and not has_learnt:
            self._page.spawn(partial(self._suggest_anew, None), "names")

    async def _explain_when_resting(self) -> None:
        await asyncio.sleep(_REST_SECONDS)
        self.update_status()
        more = self._page.app.key_label("explain_field", EXPLAIN_KEY)
        self.help_view.show(self._help_lines(), more)

    def _help_lines(self) -> list[Line]:
        editor, fix_key = self._editor, self._page.app.key_label("fix_mistake", FIX_KEY)
        if editor.completions:
            return list(help_lines(editor.completions.selected.help, (), fix_key))
        row, _ = editor.cursor_position
        is_current = editor.lines == self._reviewed
        mistakes = [each for each in self.mistakes if each.row == row and is_current]
        help = help_at(editor.lines, row, self._assistant.knowledge)
        return list(help_lines(help, mistakes, fix_key))
