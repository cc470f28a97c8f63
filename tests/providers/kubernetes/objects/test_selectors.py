"""Selectors, as the API's query parameters take them."""

import pytest

from kconsole.model.errors import InputError
from kconsole.providers.kubernetes.objects.selectors import (
    check_label_selector,
    label_selector,
    matches,
    name_selector,
)
from tests.support.objects import config_map
from tests.support.tables import table


def expression(operator, *values):
    return {"matchExpressions": [{"key": "k", "operator": operator, "values": list(values)}]}


@table(
    "selector, text",
    {
        "none": (None, ""),
        "plain map": ({"a": "1", "b": "2"}, "a=1,b=2"),
        "empty matchLabels": ({"matchLabels": {}}, ""),
        "empty matchExpressions": ({"matchExpressions": []}, ""),
        "In": (expression("In", "x", "y"), "k in (x,y)"),
        "NotIn": (expression("NotIn", "x"), "k notin (x)"),
        "DoesNotExist": (expression("DoesNotExist"), "!k"),
        "both forms": ({"matchLabels": {"a": "1"}} | expression("Exists"), "a=1,k"),
    },
)
def test_a_label_selector_becomes_text(selector, text):
    assert label_selector(selector) == text


def test_a_name_cannot_add_terms_to_a_field_selector():
    assert name_selector(r"a,b=c\d") == r"metadata.name=a\,b\=c\\d"


def test_a_typed_selector_selects_what_the_server_does(kubectl):
    labels = {"one": {"a": "1", "x.io/B_c": "in"}, "two": {"a": "20"}, "blank": {"a": ""}, "no": {}}
    kubectl.create(*(config_map(name, {"labels": each}) for name, each in labels.items()))
    for selector in (
        *(" a == 1 , x.io/B_c=in", "a!=1", "a=", "! a", "a>3", "a < 3"),
        *("a in(1, 20),!x.io/B_c", "a notin (1,)", "a in ()"),
    ):
        check_label_selector(selector)
        listed = {each["metadata"]["name"] for each in kubectl.get("cm", "-l", selector)["items"]}
        assert listed & labels.keys() == {n for n in labels if matches(selector, labels[n])}


@pytest.mark.parametrize(
    "selector",
    ["a=b,", "=b", "a b", "a=b=c", "!a=b", "a in b", "a in (b", "a>b", "a=-b", "A/b", "a" * 64],
)
def test_a_malformed_selector_is_refused(selector):
    with pytest.raises(InputError, match="label selector"):
        check_label_selector(selector)
