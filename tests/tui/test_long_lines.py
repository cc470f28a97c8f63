"""A very long line is edited in pieces, and its diff shows only where it changes."""

from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import text_of
from tests.support.console import opened
from tests.support.objects import config_map

LONG = "".join(f"{n:09} " for n in range(5_000)).strip()


def test_a_long_lines_diff_is_cut_down_to_its_change_unless_it_is_unfolded():
    sides = {"a": LONG}, {"a": LONG.replace("000002500", "000002500!")}
    _, old, new = map(text_of, body_diff_lines(*sides))
    assert ("000002500 000002501" in old, "000002500! 000002501" in new) == (True, True)
    assert "characters folded" in new
    assert len(old + new) < 500
    assert LONG in text_of(body_diff_lines(*sides, fold=False)[1])


async def test_an_edit_in_a_long_line_changes_only_what_was_typed(kubectl, ns):
    kubectl.create(config_map(a=LONG.replace(" ", "x"), b="short"))
    async with opened(namespace=ns) as ui:
        await ui.go("cm /settings", "settings")
        await ui.keys("e")
        await ui.until("No change")
        editor = ui.app.screen.editor
        assert max(map(len, editor.document.lines)) == 1001
        await ui.keys("ctrl+f", "'b: short'", "enter")
        assert editor.lines[editor.cursor_position[0]] == "  b: short"
        await ui.keys("ctrl+f", "'000002550'", "enter", "left", "'Z'", "ctrl+s")
        await ui.apply()
    written = kubectl.get("cm/settings")["data"]["a"]
    assert (written.count("Z"), written.replace("Z", "")) == (1, LONG.replace(" ", "x"))
