"""Writes label and field selectors as the API's query parameters take them, and matches labels."""

import re
from collections.abc import Mapping
from functools import lru_cache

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


def matches(selector: str, labels: Mapping[str, object]) -> bool:
    """Tell whether labels satisfy a selector from `label_selector`. Any satisfy an empty one."""
    for key, values, negated in _requirements(selector):
        has_label = key in labels and (values is None or labels[key] in values)
        if has_label == negated:
            return False
    return True


def required_labels(selector: str) -> list[tuple[str, str]]:
    """Return the labels to which a selector allows just one value, for looking up in an index."""
    return [
        (key, values[0])
        for key, values, negated in _requirements(selector)
        if values and len(values) == 1 and not negated
    ]


@lru_cache(maxsize=4096)
def _requirements(selector: str) -> list[tuple[str, list[str] | None, bool]]:
    """Parse each term into its key, its values (None for any) and whether it is negated."""
    # A term is `key`, `!key`, `key=value`, `key in (a,b)` or `key notin (a,b)`.
    terms = re.finditer(r"(!?)([^,=! ]+)(?:=([^,]*)| (in|notin) \(([^)]*)\))?", selector)
    parsed = []
    for absent, key, value, operator, listed in (term.groups() for term in terms):
        text = listed if operator else value
        values = None if text is None else text.split(",")
        parsed.append((key, values, bool(absent) or operator == "notin"))
    return parsed
