import tomllib
from pathlib import Path

from kconsole.model.resource import Kind
from kconsole.tui.help import key_ids
from kconsole.tui.screens.browse.actions import ROW_ACTIONS

RELEASED_SETTINGS = Path(__file__).parents[3] / "released/04f051f/config.toml"


def applicable(*actions):
    kind = Kind("k8s.core.v1.kiln", "", "Kiln", "kilns", actions=frozenset(actions))
    return {action.id for action in ROW_ACTIONS if action.applies_to(kind)}


def test_a_kind_gets_the_general_actions_and_those_that_it_names():
    assert {"edit", "delete", "yaml"} <= applicable()
    assert applicable("scale", "logs") - applicable() == {"scale", "logs"}


def test_no_two_actions_share_an_id():
    assert len({action.id for action in ROW_ACTIONS}) == len(ROW_ACTIONS)


def test_every_released_id_of_a_key_is_still_known():
    assert tomllib.loads(RELEASED_SETTINGS.read_text())["keys"].keys() <= key_ids()
