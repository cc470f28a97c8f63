from hypothesis import given
from hypothesis import strategies as st

from kconsole.model import sequence_diff
from kconsole.model.sequence_diff import Matcher

ITEMS = st.lists(st.sampled_from("aabbcdefghijkl"), max_size=30)


def changed(left, right):
    opcodes = Matcher(left, right).get_opcodes()
    return sum(max(b - a, d - c) for operation, a, b, c, d in opcodes if operation != "equal")


@given(ITEMS, ITEMS, st.sampled_from([0, 4, 50]))
def test_the_opcodes_always_lead_from_one_side_to_the_other(left, right, most_pairs):
    usual, sequence_diff._MOST_PAIRS = sequence_diff._MOST_PAIRS, most_pairs
    try:
        opcodes = Matcher(left, right).get_opcodes()
    finally:
        sequence_diff._MOST_PAIRS = usual
    assert [item for _, a, b, _, _ in opcodes for item in left[a:b]] == left
    assert [item for _, _, _, c, d in opcodes for item in right[c:d]] == right
    assert all(left[a:b] == right[c:d] for operation, a, b, c, d in opcodes if operation == "equal")


def test_long_texts_differ_in_just_their_changed_lines():
    lines = [f"line {n}" for n in range(10_000)]
    assert changed(lines, [f"{each}!" if n % 2 else each for n, each in enumerate(lines)]) == 5_000
    assert changed(lines, ["first", *lines[:5000], *lines[5001:]]) == 2
    assert changed(lines, [lines[-1], *lines[:-1]]) == 2
    assert changed(["}"] * 9_000, ["{", *["}"] * 9_000]) == 1
