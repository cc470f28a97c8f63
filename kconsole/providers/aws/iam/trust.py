"""Judges whether a role's trust policy admits a caller.

It says no only where that is certain. A condition on something that is not known here, such as a
source address, is taken to hold where it allows, and not to hold where it denies.
"""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown
from kconsole.providers.aws.iam.documents import listed, statements_of

_OPERATOR = re.compile(
    r"(?P<set>ForAnyValue:|ForAllValues:)?(String|Arn)(?P<not>Not)?(?P<test>Equals|Like)"
    r"(?P<any_case>IgnoreCase)?(?P<if_exists>IfExists)?"
)


class Caller(NamedTuple):
    """Someone who asks STS for a role."""

    type: str
    """Service, Federated or AWS."""
    principals: tuple[str, ...]
    """The names by which a policy may admit it, the most exact first."""
    actions: tuple[str, ...] = ("sts:AssumeRole",)
    context: Mapping[str, str | None] = {}
    """The condition keys that are known, in lower case; None for one that the request lacks."""


def service(name: str) -> Caller:
    return Caller("Service", (name,))


def federated_principals(document: Any) -> list[str]:
    """List the identity providers that a trust policy names."""
    named = (dig(each, "Principal", "Federated") for each in statements_of(document))
    return list(
        dict.fromkeys(name for each in named for name in listed(each) if isinstance(name, str))
    )


def why_not_admitted(document: Any, caller: Caller) -> str:
    """Say what keeps a caller out, in words that follow "its trust policy"; empty if nothing."""
    statements = statements_of(document)
    if not statements or has_unknown(document):
        return ""
    own = [each for each in statements if _names(each, caller)]
    for action in caller.actions:
        fitting = [each for each in own if _covers(each, action)]
        for each in (each for each in fitting if each.get("Effect") == "Deny"):
            if all(holds for holds, _ in _conditions(each, caller)):
                return f"denies it {action}"
        allowing = [each for each in fitting if each.get("Effect") == "Allow"]
        if not allowing:
            name = caller.principals[0]
            return f"does not allow {name} {action}" if own else f"does not name {name}"
        unmet = [
            next((text for holds, text in _conditions(each, caller) if holds is False), "")
            for each in allowing
        ]
        if all(unmet):
            return f"wants {join_truncated(list(dict.fromkeys(unmet)))}"
    return ""


def _names(statement: Body, caller: Caller) -> bool:
    principal = statement.get("Principal")
    if principal == "*" or dig(principal, "AWS") == "*":
        return True
    return any(name in caller.principals for name in listed(dig(principal, caller.type)))


def _covers(statement: Body, action: str) -> bool:
    patterns = listed(statement.get("Action", statement.get("NotAction")))
    is_listed = any(_is_like(action.lower(), str(each).lower()) for each in patterns)
    return is_listed == ("Action" in statement)


def _conditions(statement: Body, caller: Caller) -> Iterator[tuple[bool | None, str]]:
    """Yield whether each condition holds, or None if that is not known, with what it asks for."""
    conditions = statement.get("Condition")
    for operator, tests in conditions.items() if isinstance(conditions, dict) else ():
        for key, wanted in tests.items() if isinstance(tests, dict) else ():
            values = [str(each) for each in listed(wanted)]
            short = key.rpartition(":")[2]
            yield (
                _holds(operator, key.lower(), values, caller),
                f"{short} {operator} {' or '.join(values)}",
            )


def _holds(operator: str, key: str, values: list[str], caller: Caller) -> bool | None:
    parts = _OPERATOR.fullmatch(operator)
    has_variable = any("${" in each for each in values)
    if not parts or has_variable:
        return None
    # A token has no claims under another issuer's name, nor under its own with https://.
    is_claim = caller.type == "Federated" and key.endswith((":sub", ":aud"))
    if has_unknown(caller.context.get(key)) or (key not in caller.context and not is_claim):
        return None
    if (actual := caller.context.get(key)) is None:
        by_set = {"ForAllValues:": True, "ForAnyValue:": False}
        return bool(parts["if_exists"]) or by_set.get(parts["set"], bool(parts["not"]))
    if parts["any_case"]:
        actual, values = actual.lower(), [each.lower() for each in values]
    is_pattern = parts["test"] == "Like" or parts[2] == "Arn"
    matches = any(_is_like(actual, each) if is_pattern else actual == each for each in values)
    return matches != bool(parts["not"])


def _is_like(text: str, pattern: str) -> bool:
    """Match IAM's wildcards, which are * and ? and no others."""
    return fnmatchcase(text, pattern.replace("[", "[[]"))
