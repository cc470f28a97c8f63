"""Diffs of lists that have no key, and of the words in a line."""

from hypothesis import given
from hypothesis import strategies as st

from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import TextStyle, text_of
from kconsole.model.body import MISSING
from kconsole.model.list_diff import match_items

ITEMS = st.lists(
    st.sampled_from(["a", "b", 1, True, None, ["a"]])
    | st.dictionaries(st.sampled_from("xyz"), st.integers(0, 2)),
    max_size=7,
)


@given(ITEMS, ITEMS)
def test_matching_loses_no_item_and_keeps_both_orders(old, new):
    pairs = match_items(old, new)
    assert repr([left for left, _ in pairs if left is not MISSING]) == repr(old)
    assert repr([right for _, right in pairs if right is not MISSING]) == repr(new)


def test_only_the_changed_rule_of_many_is_shown():
    rules = [{"resources": [name], "verbs": ["get"]} for name in ("pods", "secrets", "nodes")]
    changed = [rules[0], {"resources": ["secrets"], "verbs": ["get", "list"]}, rules[2]]
    shown = [text_of(each) for each in body_diff_lines({"rules": rules}, {"rules": changed})]
    assert [each for each in shown if each[0] in "+-"] == ["+   - list"]
    assert shown.count("  ⋯ 1 unchanged item") == 2
    assert "    - secrets" in shown


def test_the_words_that_changed_are_marked():
    lines = body_diff_lines({"image": "shop/web:1.4"}, {"image": "shop/web:1.5"})
    marks = (TextStyle.REMOVED, TextStyle.ADDED)
    assert [text for each in lines for text, style in each if style in marks] == ["4", "5"]
