"""Filters on a column."""

import time

import pytest

from kconsole.model.health import Health
from kconsole.model.resource import Column, Row
from kconsole.model.state import Address
from kconsole.tui.widgets.rows import Rows

COLUMNS = tuple(map(Column, ("READY", "STATUS", "RESTARTS", "MEM", "%CPU/R", "IMAGE", "UP TO")))
CELLS = {
    "web": (90, "2/2", "Running", "0", "900Mi", "45%", "web:1", "v1.9"),
    "cart": (7200, "1/2", "Running", "12", "2Gi", "120%", "cart:2", "v1.30"),
    "job": (86400 * 3, "0/1", "Error", "3", "", "", "job:1", ""),
}


def rows():
    made = Rows()
    made.set_columns(COLUMNS)
    made.update(
        [
            Row(
                Address("", "", "Pod", "shop", name),
                tuple(cells),
                Health.ready(),
                time.time() - age,
            )
            for name, (age, *cells) in CELLS.items()
        ]
    )
    return made


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("restarts>2", "cart job"),
        ("RESTARTS>=12", "cart"),
        ("!restarts>2", "web"),
        ("restarts>2 running", "cart"),
        ("restarts>2 restarts<10", "job"),
        ("mem>1Gi", "cart"),
        ("mem<1Gi", "web"),
        ("%cpu/r>100", "cart"),
        ("ready<100%", "cart job"),
        ("ready<1", "job"),
        ("age<5m", "web"),
        ("age>2d", "job"),
        ("up-to<v1.10", "web"),
        ("status:err|crash", "job"),
        ("name:^c", "cart"),
        ("web:1", "web"),
        ("restarts>", "cart job web"),
    ],
)
def test_a_term_is_typed_letter_by_letter(typed, shown):
    found = rows()
    for end in range(len(typed) + 1):
        found.filter(typed[:end])
    assert " ".join(row.address.name for row in found.shown) == shown


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("restart>2", "Did you mean 'restarts'"),
        ("age>5", "is no age"),
        ("status:(", "no regular expression"),
    ],
)
def test_a_mistake_is_named_and_matches_nothing(typed, said):
    found = rows()
    found.filter(typed)
    assert said in found.text_filter.problem
    assert found.shown == []


def test_a_filter_that_comes_before_its_column_works_once_that_is_there():
    found = Rows()
    found.filter("restarts>5")
    found.set_columns(COLUMNS)
    found.update(rows().shown)
    assert [row.address.name for row in found.shown] == ["cart"]
