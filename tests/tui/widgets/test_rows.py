from hypothesis import given
from hypothesis import strategies as st

from kconsole.model.health import Health
from kconsole.model.resource import Column, Row
from kconsole.model.state import Address
from kconsole.tui.widgets.rows import Rows

addresses = st.builds(
    lambda name: Address("", "", "", "n", name), st.text("abc", min_size=1, max_size=2)
)
rows = st.builds(
    Row,
    addresses,
    st.tuples(st.sampled_from(["9", "10", "a"])),
    st.sampled_from([Health.ready(), Health.failed("")]),
    st.integers(0, 3),
)


@given(
    st.lists(
        st.tuples(
            st.lists(rows, max_size=4, unique_by=lambda row: row.address),
            st.lists(addresses, max_size=2),
        )
    ),
    st.sampled_from(["name", "age", "health", "N"]),
    st.sampled_from(["", "a", "!b 9"]),
)
def test_changes_one_by_one_give_what_sorting_afresh_would(batches, order, text):
    table = Rows()
    table.set_columns((Column("N"),))
    table.order = order
    table.filter(text)
    for changed, gone in batches:
        table.update(changed, gone)
    stepwise = list(table.shown)
    table.rebuild()
    assert stepwise == table.shown


@given(st.lists(rows, unique_by=lambda row: row.address), st.text("ab9 !|^$.*", max_size=6))
def test_a_filter_typed_key_by_key_gives_what_the_whole_would(listed, text):
    table = Rows()
    table.update(listed)
    for typed in range(len(text) + 1):
        table.filter(text[:typed])
    stepwise = list(table.shown)
    table.rebuild()
    assert stepwise == table.shown


def test_numbers_sort_as_numbers():
    table = Rows()
    table.set_columns((Column("N"),))
    table.order = "N"
    table.update(
        [Row(Address("", "", "", "", n), (f"{n}/10",), Health.ready()) for n in ("10", "9")]
    )
    assert [row.cells[0] for row in table.shown] == ["9/10", "10/10"]
