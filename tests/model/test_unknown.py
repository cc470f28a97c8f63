import json

import pytest

from kconsole.model.references import expand
from kconsole.model.unknown import (
    UNKNOWN,
    has_unknown,
    mark_unknowns,
    mark_unknowns_at,
    unknown_paths,
)

REFERENCE = "${k8s.core.v1.service:db:spec:clusterIP}"


@pytest.mark.parametrize("value", [UNKNOWN, [1, UNKNOWN], {"a": [{"b": UNKNOWN}], "c": 1}])
def test_an_unknown_is_found_at_any_depth(value):
    assert has_unknown(value)


@pytest.mark.parametrize("value", ["(known after apply)", {"a": ["(known after apply)"]}, None, {}])
def test_a_users_text_is_never_unknown(value):
    assert not has_unknown(value)


@pytest.mark.parametrize(
    ("text", "value", "expected", "unknown"),
    [
        (REFERENCE, UNKNOWN, "(known after apply)", True),
        (f"db://{REFERENCE}/", UNKNOWN, "db://(known after apply)/", True),
        (f"ips={REFERENCE}", [UNKNOWN], 'ips=["(known after apply)"]', True),
        (f"db://{REFERENCE}/", "(known after apply)", "db://(known after apply)/", False),
        (f"{REFERENCE} (known after apply)", "db", "db (known after apply)", False),
        (f"${REFERENCE}", UNKNOWN, REFERENCE, False),
    ],
)
def test_text_is_unknown_only_if_a_reference_in_it_is(text, value, expected, unknown):
    expanded = expand({"field": text}, "k8s", lambda _: value)
    assert (expanded, has_unknown(expanded)) == ({"field": expected}, unknown)


def test_unknowns_are_marked_again_after_a_trip_through_json():
    stored = json.loads(json.dumps({"whole": UNKNOWN, "part": [f"db://{UNKNOWN}"], "known": "db"}))
    assert not has_unknown(stored)
    marked = mark_unknowns(stored)
    assert marked == stored
    assert [field for field, value in marked.items() if has_unknown(value)] == ["whole", "part"]


def test_placeholders_are_found_again_by_where_they_were():
    body = {"text": str(UNKNOWN), "items": [{"name": "a"}, {"name": "b", "id": UNKNOWN}]}
    stored, paths = json.loads(json.dumps([body, unknown_paths(body)]))
    assert unknown_paths(mark_unknowns_at(stored, paths)) == [["items", 1, "id"]]
