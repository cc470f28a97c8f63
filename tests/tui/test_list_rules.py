"""The pure rules behind lists: layout, cutting, order, filters and the arguments of `:`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.geometry import Size

from kconsole.display import cells
from kconsole.display.lines import text_of
from kconsole.model.errors import InputError
from kconsole.model.resource import Importance
from kconsole.tui.commands.list_arguments import ListArguments, parse_list_arguments
from kconsole.tui.components.trail import trail
from kconsole.tui.screens.browse.side_panes import arrange
from kconsole.tui.widgets import column_layout
from kconsole.tui.widgets.column_layout import GAP, name_demand, share_width, text_demand
from kconsole.tui.widgets.text_filter import TextFilter

ARN = "arn:aws:eks:{}:123456789012:cluster/payments-platform-{}"
DEMANDS = st.lists(
    st.builds(text_demand, st.sampled_from(Importance), st.integers(1, 90)), max_size=8
)


@given(st.integers(4, 90), DEMANDS, st.integers(0, 300))
def test_more_width_never_shows_less(name, others, room):
    demands = [name_demand(name), *others]
    narrower, wider = share_width(demands, room), share_width(demands, room + 1)
    assert all(a <= b for a, b in zip(narrower, wider, strict=True))
    assert sum(width + GAP for width in narrower if width) <= room + GAP
    whole = [0 if each.importance is Importance.WIDE else each.whole for each in demands]
    assert share_width(demands, column_layout.full_width(demands)) == whole


@given(st.integers(20, 250), st.integers(20, 250), st.integers(10, 60))
def test_side_panes_take_only_what_the_list_has_no_use_for(width, table_width, height):
    panes = arrange(Size(width, height), table_width, wanted=None)
    taken = 22 * panes.has_sidebar + panes.detail_width
    assert not taken or width - 2 - taken >= table_width


def test_a_name_and_a_status_are_whole_before_another_column_shows():
    demands = [
        name_demand(40),
        text_demand(Importance.USEFUL, 8),
        text_demand(Importance.ESSENTIAL, 16),
    ]
    assert share_width(demands, 60) == [40, 0, 16]
    assert share_width(demands, 50) == [32, 0, 16]


@pytest.mark.parametrize(
    "ordered",
    [
        "2 9 10 100",
        "0/3 1/3 2/3 1/1 10/10",
        "250m 1 1500m 2",
        "900Ki 500Mi 1G 1Gi 10Gi",
        "45s 5m 5m30s 90m 2h 3d4h 1y",
        "5% 40% 100%",
        "10.0.0.9 10.0.0.10 10.0.1.1",
        "v1.9.3 v1.10.0",
        "apple Banana cherry",
    ],
)
def test_cells_sort_by_what_they_mean(ordered):
    backwards = ordered.split()[::-1]
    assert sorted(backwards, key=cells.sort_value) == ordered.split()


def test_restarts_sort_by_their_number_and_empty_cells_come_last():
    ordered = ["0", "4 (2m ago)", "12 (5s ago)", "unknown", ""]
    backwards = ordered[::-1]
    assert sorted(backwards, key=cells.sort_value) == ordered


@pytest.mark.parametrize(
    ("width", "shown"),
    [
        (60, "localhost:5000/team/web:1.25.3,ghcr.io/envoy/envoy:v1.31"),
        (40, "team/web:1.25.3,envoy/envoy:v1.31"),
        (25, "web:1.25.3,envoy:v1.31"),
        (15, "web:1.25.3 +1"),
        (11, "…:1.25.3 +1"),
    ],
)
def test_an_image_loses_its_tag_last(width, shown):
    assert (
        cells.cut_images("localhost:5000/team/web:1.25.3,ghcr.io/envoy/envoy:v1.31", width) == shown
    )


@given(st.text("ab-日:/", max_size=40), st.integers(1, 30))
def test_what_is_cut_fits(text, width):
    cuts = (
        cells.cut_end,
        cells.cut_middle,
        cells.cut_images,
        lambda *a: cells.cut_apart(*a, ["a-b"]),
    )
    assert all(cell_len(cut(text, width)) <= width for cut in cuts)


@pytest.mark.parametrize("room", [45, 60, 80])
def test_long_contexts_keep_the_part_that_differs_and_the_namespace(room):
    places = [("eu-central-1", "prod"), ("eu-central-1", "staging"), ("us-east-1", "prod")]
    contexts = [ARN.format(*each) for each in places]
    trails = [
        text_of(
            trail([each], "shop", ["Deployments"], version="v1", other_targets=contexts, room=room)
        )
        for each in contexts
    ]
    assert len(set(trails)) == len(contexts)
    for shown, (_, stage) in zip(trails, places, strict=True):
        assert shown.endswith(f"{stage} › shop › Deployments")
        assert len(shown) <= room


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("WEB", "web-1 web-22"),
        ("web !22", "web-1"),
        (r"-\d{2}$", "web-22"),
        (r"^\D+$", "db"),
        ("^(db|web-1)$", "web-1 db"),
        ("!^w", "db"),
        ("web-(", ""),
        ("!(", ""),
    ],
)
def test_a_filter_keeps(typed, kept):
    assert [n for n in ("web-1", "web-22", "db") if TextFilter(typed).matches(n)] == kept.split()
    assert bool(TextFilter(typed).problem) == (not kept)


def test_an_expression_that_would_backtrack_for_ever_ends():
    assert not TextFilter("(a+)+$").matches("a" * 5000 + "b")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("", ListArguments()),
        ("shop", ListArguments(("shop",))),
        ("-n shop", ListArguments(("shop",))),
        ("--namespace=shop", ListArguments(("shop",))),
        ("a,b", ListArguments(("a", "b"))),
        ("-A", ListArguments(())),
        ("all /web", ListArguments((), "web")),
        ("app=web,tier!=db @prod", ListArguments(None, "", "app=web,tier!=db", "prod")),
        ("-l app shop", ListArguments(("shop",), "", "app")),
        ("-l 'tier in (a, b)'", ListArguments(None, "", "tier in (a, b)")),
        ("/app=web /cart", ListArguments(filter_text="cart", labels="app=web")),
        ("/-l tier", ListArguments(labels="tier")),
        ("/restarts>=2", ListArguments(filter_text="restarts>=2")),
    ],
)
def test_what_follows_a_kind(typed, meant):
    assert parse_list_arguments(typed) == meant


@pytest.mark.parametrize("typed", ["a/b", "Shop", "..", "-x"])
def test_what_cannot_be_a_namespace_is_refused(typed):
    with pytest.raises(InputError, match="cannot be a namespace"):
        parse_list_arguments(typed)
