"""Selectors, as the API's query parameters take them."""

from kconsole.providers.kubernetes.objects.selectors import label_selector, name_selector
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
