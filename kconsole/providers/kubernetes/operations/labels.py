"""Checks the keys and values of labels and annotations, as the API server would."""

import re

_NAME = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def key_problem(key: str) -> str:
    """Say what is wrong with a label's or an annotation's key; empty if nothing is."""
    prefix, slash, name = key.rpartition("/")
    is_domain = len(prefix) < 254 and re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", prefix)
    if slash and not is_domain:
        return f"'{key}' is no key: what comes before the slash is a domain, in lower case"
    return "" if re.fullmatch(_NAME, name, re.ASCII) else f"'{key}' is no key, which has {_RULE}"


def label_value_problem(value: str) -> str:
    """Say what is wrong with a label's value; empty if nothing is."""
    return "" if re.fullmatch(f"({_NAME})?", value, re.ASCII) else f"a label's value has {_RULE}"
