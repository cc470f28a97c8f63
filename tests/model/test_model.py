import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole.display.diffs import FOLD, diff_lines
from kconsole.display.lines import line
from kconsole.model.body import MISSING, format_path, same
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences, differing_parts
from kconsole.model.masking import mask_secrets, redact
from kconsole.model.rebase import rebase
from kconsole.model.state import State
from tests.support.strategies import json_values

bodies = st.dictionaries(st.sampled_from("abc"), json_values)


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


def told(old, new):
    return {format_path(d.path): (d.old, d.new) for d in differences(old, new)}


def shown(old, new, **how):
    change = Change(State("", {}), Action.UPDATE, old, new)
    return ["".join(text for text, _ in each) for each in diff_lines(change, **how)]


def test_list_items_are_matched_by_their_keys():
    assert told(env(A="1", B="2"), env(Z="0", A="1", B="3")) == {
        "env[B].value": ("2", "3"),
        "env[Z]": (MISSING, {"name": "Z", "value": "0"}),
    }


def test_a_new_order_is_a_difference():
    assert told(env(A="1", B="2"), env(B="2", A="1")) == {"env.(order)": (["A", "B"], ["B", "A"])}


def test_ports_differ_by_protocol_too():
    tcp, udp = {"port": 53}, {"port": 53, "protocol": "UDP"}
    assert told({"p": [tcp]}, {"p": [tcp, udp]}) == {"p[53/UDP]": (MISSING, udp)}


@given(bodies, bodies)
def test_there_are_differences_exactly_when_bodies_differ(old, new):
    assert bool(differences(old, new)) is not same(old, new)


def test_one_is_not_true():
    assert told({"a": 1}, {"a": True}) == {"a": (1, True)}


def test_idems_changes_hold_only_the_differing_keys():
    old, new = {"spec": {"a": 1, "b": [1]}, "c": 1}, {"spec": {"a": 1, "b": [1, 2], "d": 0}, "c": 1}
    assert differing_parts(old, new) == ({"spec": {"b": [1]}}, {"spec": {"b": [1, 2], "d": 0}})


def test_text_diffs_by_line():
    old = "".join(f"line {n}\n" for n in range(1, 30))
    assert shown({"t": old}, {"t": old.replace("line 9\n", "nine\n")}) == [
        *("t", "  ⋯ line 7", "  line 7", "  line 8", "- line 9", "+ nine", "  line 10", "  line 11")
    ]


def test_a_long_value_folds_and_hides_no_other_field():
    old, new = {"a": "x\n", "z": 1}, {"a": "y\n" * 100, "z": 2}
    assert shown(old, new)[FOLD + 1 :] == ["  ⋯ 81 more lines folded", "z", "- 1", "+ 2"]
    assert len(shown(old, new, fold=False)) == 105


def test_an_edit_keeps_what_others_changed_in_the_same_list():
    assert rebase(env(A="1"), env(A="2"), env(A="1", B="3")) == (env(A="2", B="3"), [])


def test_an_edit_of_what_others_changed_is_a_clash():
    merged, clashes = rebase(env(A="1"), env(A="2"), env(A="3"))
    assert (merged, list(map(format_path, clashes))) == (env(A="2"), ["env[A].value"])


def test_removing_my_only_label_keeps_theirs():
    assert rebase({"l": {"a": "1"}}, {}, {"l": {"a": "1", "b": "2"}}) == ({"l": {"b": "2"}}, [])


@given(bodies, bodies)
def test_an_edit_of_an_unmoved_body_is_the_edit(base, mine):
    assert rebase(base, mine, base) == (mine, [])


def test_masking_shows_which_keys_change():
    before, after = {"data": {"a": "1", "b": "2"}}, {"data": {"a": "1", "b": "3"}}
    assert mask_secrets(after, [("data",)], before) == {
        "data": {"a": "(hidden)", "b": "(hidden, changed)"}
    }


@pytest.mark.parametrize("quoted", ['hun"ter2', "aHVuInRlcjI=", 'hun\\"ter2'])
def test_a_secret_is_cut_from_text_in_each_spelling(quoted):
    assert redact(f"bad: {quoted}!", ["aHVuInRlcjI="]) == "bad: (hidden)!"


def test_control_codes_are_spelt_out():
    assert line("a\x1b[2J\x9b\u202e[b]")[0][0] == "a\\x1b[2J\\x9b\\u202e[b]"
