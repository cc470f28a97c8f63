"""The editor's keys on the widget itself: each changes only what it is asked to, and is undone."""

from contextlib import asynccontextmanager

from hypothesis import given, seed, settings
from hypothesis import strategies as st
from textual._xterm_parser import XTermParser
from textual.events import Key, Paste
from textual.screen import Screen
from textual.widgets.text_area import Selection

from kconsole.language.review import review
from kconsole.model.field_guide import FieldOwner
from kconsole.model.plan import Plan
from kconsole.tui.screens.edit import EditScreen
from kconsole.tui.widgets.editor import Editor
from kconsole.workspace.assistance import Assistant
from tests.support.console import opened
from tests.support.editing import HEAD, knowledge

KILN = f"""{HEAD}spec:
  heat: 900  # hot: very
  isLit: false
  cooling:
    hours: 12
    fan: slow

  notes:
    é: |
      - a: 窯
        # no comment
  shelves:
  - name: top
    secretKeyRef: {{name: login, key: password}}
  - pots: 2
    name: low
"""
KNOWN = knowledge()
KNOWN.owners = {"shop/first": lambda _: FieldOwner()}
LONG_LINE = KILN.replace("name: top", "name: " + "long" * 600)


def fold_defaults(editor):
    editor.mark((), review(editor.lines, KNOWN).default_rows)
    editor.fold_defaults(is_folded=True)


@asynccontextmanager
async def staged():
    """Yield what puts a new editor on the screen, with its text's defaults folded."""
    async with opened(size=(50, 30)) as ui:
        pilot = ui.pilot

        async def editor_of(text):
            await pilot.app.push_screen(Screen())
            await pilot.app.screen.mount(editor := Editor(text, KNOWN))
            await pilot.pause()
            fold_defaults(editor)
            return editor

        yield editor_of


def drawn_rows(editor):
    editor.scroll_home(animate=False, immediate=True)
    drawn = (editor.row_drawn_at(y) for y in range(editor.wrapped_document.height))
    return [row for row, part in filter(None, drawn) if part == 0]


def type_in(editor, text):
    for each in text:
        editor.on_key(Key(each, each))


def visible(text):
    return "".join(text.split())


def completes(editor, choose):
    editor.move_cursor((editor.cursor_location[0], 10**6))
    editor.on_key(Key("enter", None))
    type_in(editor, choose(st.sampled_from(["s", "- ", "co", "fuel: ", "resources: {", "n"])))
    if not editor.completions:
        return None
    editor.completions.move(choose(st.integers(0, 5)))
    (row, column), lines = editor.cursor_position, list(editor.lines)
    suggestion, before = editor.completions.selected, editor.whole_text
    editor.action_tab()
    if suggestion.detail.startswith("go to"):
        assert list(editor.lines) == lines[:row] + lines[row + 1 :]
    else:
        newline = editor.document.newline
        head = newline.join([*lines[:row], lines[row][: suggestion.word_start]])
        tail = newline.join([lines[row][column:], *lines[row + 1 :]])
        assert editor.whole_text.startswith(head) and editor.whole_text.endswith(tail)
        assert suggestion.label in editor.whole_text[len(head) : len(editor.whole_text) - len(tail)]
    return before


def indents(editor, choose):
    before, lines = editor.whole_text, list(editor.lines)
    (first, _), (last, _) = sorted(editor.selected_positions)
    asked = editor.with_folded_blocks(range(first, last + 1))
    editor.action_shift(choose(st.sampled_from([1, -1])))
    assert [each.lstrip(" ") for each in editor.lines] == [each.lstrip(" ") for each in lines]
    assert all(editor.lines[row] == old for row, old in enumerate(lines) if row not in asked)
    pairs = zip(editor.lines, lines, strict=True)
    assert len({len(new) - len(old) for new, old in pairs if old.strip()} - {0}) <= 1
    return before


def pastes(editor, choose):
    start, length = choose(st.integers(0, len(KILN))), choose(st.integers(1, 120))
    pasted = choose(st.just(KILN[start : start + length]) | st.text(" \n\t:-#a", max_size=12))
    before, lines = editor.whole_text, list(editor.lines)
    (first, left), (last, right) = sorted(editor.selected_positions)
    editor.on_paste(Paste(pasted))
    new = list(editor.lines)
    assert (
        new[:first] == lines[:first]
        and new[len(new) - len(lines[last + 1 :]) :] == lines[last + 1 :]
    )
    head, tail = (
        visible("".join(lines[:first]) + lines[first][:left]),
        visible(lines[last][right:] + "".join(lines[last + 1 :])),
    )
    # A list's own dash stands for the one before the cursor, and plain text gets a block's mark.
    bare = head.removesuffix("-")
    allowed = [(head, tail), (head + "|", tail), (bare, tail), (bare, "-" + tail)]
    assert visible(editor.whole_text) in [left + visible(pasted) + right for left, right in allowed]
    return before


def folds(editor, choose):
    before = editor.whole_text
    if choose(st.booleans()):
        editor.action_fold()
    else:
        editor.fold_defaults(is_folded=not editor.folded_default_count)
    assert editor.whole_text == before
    return before


def rearranges(editor, choose):
    before, lines = editor.whole_text, list(editor.lines)
    action = choose(st.sampled_from(["up", "down", "duplicate", "comment"]))
    if action == "duplicate":
        editor.action_duplicate()
        assert set(editor.lines) == set(lines) and len(editor.lines) > len(lines)
    elif action == "comment":
        editor.action_comment()
        assert visible(editor.whole_text).replace("#", "") == visible(before).replace("#", "")
    else:
        editor.action_move(-1 if action == "up" else 1)
        assert sorted(editor.lines) == sorted(lines)
    return before


async def test_completing_indenting_pasting_and_folding_change_nothing_else_and_are_undone():
    @seed(27)
    @settings(max_examples=60, deadline=None, database=None)
    @given(st.data())
    def holds(editor, shown, data):
        def location():
            row = data.draw(st.integers(0, editor.document.line_count - 1))
            return row, data.draw(st.sampled_from([0, 2, 4, 9, 10**6]))

        editor.clear()
        editor.insert(shown)
        editor.history.clear()
        fold_defaults(editor)
        acts = st.sampled_from([completes, indents, pastes, folds, rearranges])
        for act in data.draw(st.lists(acts, min_size=1, max_size=5)):
            start = location()
            editor.selection = Selection(start, location() if data.draw(st.booleans()) else start)
            before = act(editor, data.draw)
            if before not in (None, changed := editor.whole_text):
                editor.undo()
                assert editor.whole_text == before
                editor.redo()
                assert editor.whole_text == changed
            hidden = editor.hidden_rows()
            assert editor.cursor_location[0] not in hidden
            assert drawn_rows(editor) == sorted(set(range(editor.document.line_count)) - hidden)
        while editor.history.undo_stack:
            editor.undo()
        assert editor.text == shown

    async with staged() as editor_of:
        for text in (KILN, KILN.replace("\n", "\r\n"), LONG_LINE):
            editor = await editor_of(text)
            holds(editor, editor.text)


async def test_the_cursor_steps_over_folded_rows_and_opens_those_that_it_enters():
    async with staged() as editor_of:
        editor = await editor_of(KILN)
        assert drawn_rows(editor)[4:6] == [4, 9]
        editor.move_cursor((4, 0))
        editor.action_cursor_down()
        assert (editor.cursor_location, editor.folded_default_count) == ((9, 0), 4)
        editor.action_delete_left()  # Joins it to a row that was folded.
        assert (editor.whole_text, editor.folded_default_count) == (
            KILN.replace("slow\n", "slow"),
            0,
        )


async def test_a_key_beside_a_long_lines_continuation_mark_never_breaks_the_line():
    def types_z(editor):
        editor.on_key(Key("Z", "Z"))

    text = f"a: {'x' * 2500}\n"
    async with staged() as editor_of:
        for start, end, press, expected in (
            ((0, 1001), (0, 1001), types_z, f"{text[:1000]}Z{text[1000:]}"),
            ((0, 1001), (0, 1001), Editor.action_delete_left, text),
            ((0, 1000), (0, 1000), Editor.action_delete_right, text),
            ((1, 0), (1, 0), Editor.action_delete_left, text),
            ((0, 3), (0, 1001), Editor.action_delete_left, text[:3] + text[1000:]),
        ):
            editor = await editor_of(text)
            editor.selection = Selection(start, end)
            press(editor)
            assert editor.whole_text == expected
            editor.undo()
            assert editor.whole_text == text


async def test_a_folded_block_moves_as_one():
    async with staged() as editor_of:
        editor = await editor_of(KILN)
        for row in (17, 15):
            editor.move_cursor((row, 0))
            editor.action_fold()
        editor.action_move(1)
        assert [each.strip()[:7] for each in editor.lines[15:19]] == [
            "- pots:",
            "name: l",
            "- name:",
            "secretK",
        ]


async def test_the_bytes_that_a_terminal_sends_reach_the_keys_and_esc_closes_only_the_list():
    class Offline(EditScreen):
        original_text = KILN

        async def plan(self, text):
            return Plan(())

    async def send(*sequences):
        for each in sequences:
            for event in XTermParser().feed(each):
                ui.app.post_message(event)
        await ui.keys()

    async with opened() as ui:
        assistant = Assistant(None, "")
        assistant.knowledge = KNOWN
        await ui.app.push_screen(screen := Offline("Edit", KILN, "edit", assistant))
        await ui.keys("ctrl+g", "'low.pots'", "enter", "shift+down", "tab")
        assert screen.editor.lines[17:19] == ["    - pots: 2", "      name: low"]
        await ui.keys("shift+tab", "right")
        await send("\x1b[1;4B", "\x1f", "\x1b[1;3A")  # Alt+Shift+Down, ctrl+/, Alt+Up
        assert screen.editor.lines[17:20] == ["  - pots: 2", "    # name: low", "    name: low"]
        await ui.keys("end", "enter")
        await send("\x00")  # ctrl+space
        await ui.until("defaultMode", "tab accepts")
        await ui.keys("escape")
        await ui.until("pots: 2", gone=["defaultMode", "Discard"])
        await send("\x1b[200~secretKeyRef:\r  nmae: a\x1b[201~")
        await ui.until("unknown field 'nmae'")
        await ui.keys("ctrl+l")
        assert screen.editor.lines[19:21] == ["    secretKeyRef:", "      name: a"]
