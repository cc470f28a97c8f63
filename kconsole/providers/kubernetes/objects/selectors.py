"""Writes label and field selectors as the API's query parameters take them."""

import re

from kconsole.providers.kubernetes.objects.fields import items

_SET_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


def name_selector(name: str) -> str:
    """Return the field selector for one object's name."""
    return "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


def label_selector(selector: object) -> str:
    """Convert a `spec.selector`, a plain map or a LabelSelector, to text; empty for none."""
    if not isinstance(selector, dict):
        return str(selector or "")
    expressions = items(selector, "matchExpressions")
    is_structured = any(isinstance(value, dict | list) for value in selector.values())
    labels = selector.get("matchLabels") if is_structured else selector
    terms = [f"{key}={value}" for key, value in labels.items()] if isinstance(labels, dict) else []
    for term in expressions:
        values = term["values"] if isinstance(term.get("values"), list) else []
        template = _SET_OPERATORS.get(str(term.get("operator")), "{key}")
        terms.append(template.format(key=term.get("key"), values=",".join(map(str, values))))
    return ",".join(terms)
