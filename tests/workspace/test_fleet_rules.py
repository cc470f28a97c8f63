"""Which contexts a text selects, what the grid lights, and what a promotion brings over."""

import pytest

from kconsole.display.grid import Deployed, grid_cells
from kconsole.model.errors import InputError
from kconsole.model.health import Health
from kconsole.model.problem import ProblemReport
from kconsole.model.resource import ConnectionState, LitCell
from kconsole.model.selection import Selection
from kconsole.model.state import Address, TargetRef
from kconsole.workspace.namesakes import differing_fields, with_fields_from
from kconsole.workspace.workspace import Workspace
from tests.support.objects import write


@pytest.fixture
def targets():
    names = ("prod-us", "prod-eu", "staging", "a,b", "a", "b")
    write("config", f"current-context: a\ncontexts: {[{'name': name} for name in names]}")
    return Workspace(Selection("config")).targets


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("prod-*", ["prod-eu", "prod-us"]),
        ("staging, prod-us,prod-*", ["staging", "prod-us", "prod-eu"]),
        ("a,b", ["a,b"]),
        ("b,a", ["b", "a"]),
    ],
)
def test_a_list_keeps_its_order_and_an_exact_name_wins(targets, text, names):
    assert targets.matching(text) == names


@pytest.mark.parametrize("text", ["dev-*", "staging,prod", "eu,us", ","])
def test_every_part_must_name_a_context(targets, text):
    with pytest.raises(InputError):
        targets.matching(text)


async def test_a_fleet_has_no_default_cluster_and_a_view_reaches_no_other(targets):
    targets.select_fleet(targets.matching("eu,us", by_part=True))
    with pytest.raises(InputError, match="needs one cluster"):
        await targets.open()
    with pytest.raises(InputError, match="is for 'prod-us', and not for 'prod-eu'"):
        await targets.on("prod-eu").open(TargetRef("k8s", "prod-us"))


def test_what_was_checked_on_one_cluster_does_not_cover_another():
    checked = ProblemReport(checked=frozenset({("", "Service", "")}))
    report = ProblemReport.joined([checked.on("eu"), ProblemReport().on("us")]).within("shop")
    covered = [report.covers(Address(c, "", "Service", "shop", "web")) for c in ("eu", "us", "ap")]
    assert covered == [True, False, False]


@pytest.mark.parametrize(
    ("images", "dead", "cells"),
    [
        (["web:2", "web:2", "web:1"], "", ["2", "2", "*1", "differs"]),
        (["web:1", "web:2", "web:2"], "", ["*1", "2", "2", "differs"]),
        (["eu.example/web:1", "us.example/web:1", "web:1"], "", ["1", "1", "1", ""]),
        (["web:1", "web:1", "app:1"], "", ["web:1", "web:1", "*app:1", "differs"]),
        (["web:1", "web:1", None], "", ["1", "1", "*absent", "not everywhere"]),
        (["web:1", "web:1", None], "c", ["1", "1", "?", ""]),
        (["web:1", "web:1", "web:2"], "c", ["1", "1", "? 2", ""]),
    ],
)
def test_the_grid_lights_the_odd_one_out_and_a_silent_cluster_has_no_say(images, dead, cells):
    found = {
        c: Deployed(each, Health.ready()) for c, each in zip("abc", images, strict=True) if each
    }
    states = {c: ConnectionState.STALE if c in dead else ConnectionState.LIVE for c in "abc"}
    *own, verdict = grid_cells(found, states)
    assert [*(f"*{c}" if isinstance(c, LitCell) else c for c in own), verdict] == cells


def test_only_the_chosen_fields_are_brought_over_and_all_of_them_make_it_equal():
    source = {"n": 1, "items": [{"name": "b", "v": 2}, {"name": "a"}, {"name": "new"}]}
    other = {"n": 9, "old": 1, "items": [{"name": "a"}, {"name": "b", "v": 1}]}
    paths = differing_fields(source, [other])
    (value,) = (path for path in paths if path[-1] == "v")
    assert with_fields_from(source, other, [value]) == other | {
        "items": [{"name": "a"}, {"name": "b", "v": 2}]
    }
    assert with_fields_from(source, other, paths) == source


def test_a_field_is_brought_over_to_an_object_that_lacks_its_whole_parent():
    source = {"limits": {"cpu": 2, "memory": 1}}
    second, third = {"limits": {"cpu": 1, "memory": 1, "gpu": 1}}, {}
    cpu, gpu, limits = differing_fields(source, [second, third])
    assert with_fields_from(source, third, [cpu]) == {"limits": {"cpu": 2}}
    assert with_fields_from(source, third, [gpu]) is third
    assert with_fields_from(source, third, [cpu, limits]) == source
