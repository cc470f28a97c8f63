"""Writes label and field selectors as the API's query parameters take them, and matches labels."""

import re
from collections.abc import Mapping
from functools import lru_cache

from kconsole.model.errors import InputError
from kconsole.providers.kubernetes.objects.fields import items

_SET_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}
_NEGATIONS = ("!", "!=", "notin")

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_KEY = rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}"
_VALUE = rf"\s*(?:{_NAME}\s*)?"
_CONDITION = rf"\s*(?:==?|!=){_VALUE}|\s*[<>]\s*\d+|\s+(?:in|notin)\s*\({_VALUE}(?:,{_VALUE})*\)"
_VALID_TERM = rf"\s*(?:!\s*{_KEY}|{_KEY}(?:{_CONDITION})?)\s*"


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


def check_label_selector(selector: str) -> None:
    """Raise InputError for a selector that the API server would refuse."""
    # A comma ends a term, unless it is within a set's brackets.
    for term in re.split(r",(?![^(]*\))", selector) if selector.strip() else ():
        if not re.fullmatch(_VALID_TERM, term, re.ASCII):
            raise InputError(
                f"The label selector cannot be read at '{term.strip()}'. Join terms such as "
                "app=web, app!=web, 'app in (web,db)', app and !app with commas."
            )


def matches(selector: str, labels: Mapping[str, object]) -> bool:
    """Tell whether labels satisfy a selector. Any satisfy an empty one."""
    for key, operator, values in _requirements(selector):
        if operator in ("<", ">"):
            holds = _is_beyond(str(labels.get(key)), operator, bound=values[0])
        else:
            has_label = key in labels and (not values or labels[key] in values)
            holds = has_label != (operator in _NEGATIONS)
        if not holds:
            return False
    return True


def required_labels(selector: str) -> list[tuple[str, str]]:
    """Return the labels to which a selector allows just one value, for looking up in an index."""
    return [
        (key, values[0])
        for key, operator, values in _requirements(selector)
        if operator in ("=", "==", "in") and len(values) == 1
    ]


def _is_beyond(value: str, operator: str, bound: str) -> bool:
    """Tell whether a value is less (`<`) or greater (`>`) than a bound; False for no number."""
    if not (value.isdecimal() and bound.isdecimal()):
        return False
    return int(value) < int(bound) if operator == "<" else int(value) > int(bound)


@lru_cache(maxsize=4096)
def _requirements(selector: str) -> list[tuple[str, str, list[str]]]:
    """Parse each term into its key, operator and values. `key` and `!key` have no values."""
    terms = re.finditer(
        r"(!?)\s*([^,=!<>\s]+)(?:\s*(==?|!=|<|>)([^,]*)|\s+(in|notin)\s*\(([^)]*)\))?", selector
    )
    parsed = []
    for absent, key, sign, value, word, listed in (term.groups() for term in terms):
        text = listed if word else value
        values = [] if text is None else [each.strip() for each in text.split(",")]
        parsed.append((key, sign or word or absent, values))
    return parsed
