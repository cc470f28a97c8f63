"""Finds, replaces and goes to places in the editor's text."""

from kconsole.language import paths, text_edits
from kconsole.model.errors import InputError
from kconsole.model.text import pluralize
from kconsole.tui.components.dialogs import ChoiceDialog, InputDialog
from kconsole.tui.components.page import Page
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.widgets.editor import Editor


class Search:
    """The editor's find, replace and go-to-field prompts."""

    def __init__(self, page: Page, editor: Editor) -> None:
        self._page = page
        self._editor = editor
        self._search_text = ""

    def find(self) -> None:
        """Ask for a text, marking its matches as it is typed, and go to the next."""

        def submit(text: str) -> None:
            self._search_text = text
            if text:
                self.find_next()

        request = PromptRequest(
            "find ", on_submit=submit, value=self._search_text, on_change=self._editor.mark_matches
        )
        self._page.prompt.ask(request)

    def find_next(self) -> None:
        """Go to the end of the next row that holds the text, in any letter case."""
        if not self._search_text:
            return self.find()
        editor, wanted = self._editor, self._search_text.lower()
        rows, (row, _) = editor.document.lines, editor.cursor_location
        order = ((row + n) % len(rows) for n in range(1, len(rows) + 1))
        found = next((n for n in order if wanted in rows[n].lower()), None)
        if found is None:
            return self._page.app.show_toast(f"'{self._search_text}' is not in the text.")
        editor.mark_matches(self._search_text)
        return editor.move_cursor((found, len(rows[found])), center=True)

    async def replace(self) -> None:
        """Replace a text in the selected lines, or else everywhere or just where it comes next."""
        editor, app = self._editor, self._page.app
        selected, lines = text_edits.rows_of(editor.selected_positions), editor.lines
        in_selection = len(selected) > 1
        rows = selected if in_selection else range(len(lines))

        def check(answers: list[str]) -> None:
            if not answers[0] or not text_edits.occurrences(lines, answers[0], rows):
                raise InputError("That is not in the text. Letter case counts.")

        question = f"Replace in {len(rows)} selected lines" if in_selection else "Replace"
        selected_text = "" if in_selection else editor.selected_text.strip()
        fields = {"this": selected_text or self._search_text, "with": ""}
        answers = await app.ask(InputDialog(question, fields, check))
        if answers is None:
            return
        old, new = answers
        places = text_edits.occurrences(lines, old, rows)
        if len(places) > 1 and not in_selection:
            selection_start = min(editor.selected_positions)
            row, column = next((p for p in places if p >= selection_start), places[0])
            options = [f"All {len(places)}", f"Only the next, on line {row + 1}"]
            picked = await app.ask(ChoiceDialog(f"Replace '{old}'", options))
            if picked is None:
                return
            places = [(row, column)] if picked else places  # Option 0 is "All".
        editor.apply_edit(text_edits.replace_at(lines, places, old, new))
        app.show_toast(f"Replaced in {pluralize(len(places), 'place')}.")

    def go_to_field(self) -> None:
        """Go to a line by its number, or to the next field whose path has the typed words."""
        editor = self._editor
        known = paths.destinations(editor.lines)
        row, _ = editor.cursor_position
        # Search from the cursor down, and then from the top.
        known = [each for each in known if each.row > row] + [e for e in known if e.row <= row]

        def completions(typed: str) -> list[str]:
            found = paths.matching(typed, known) if typed.strip() else ()
            return list(dict.fromkeys(each.path for each in found if each.path.strip()))

        def submit(typed: str) -> None:
            """Go to the typed line number, or to the end of the field that best matches."""
            if typed.isdecimal() and len(typed) < 10:  # A longer number is searched as a field.
                editor.go_to_line(int(typed))
            elif typed and (found := paths.matching(typed, known)):
                end = found[0].row, len(editor.lines[found[0].row])
                editor.move_cursor(editor.widget_location_of(end), center=True)
            elif typed:
                self._page.app.show_toast(f"The text has no field '{typed}'.")

        hint = "a path such as limits.memory, or a line's number"
        self._page.prompt.ask(PromptRequest("go to ", submit, hint=hint, completions=completions))
