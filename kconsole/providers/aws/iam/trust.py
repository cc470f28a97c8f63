"""Judges whether a role's trust policy admits a caller.

It says no only where that is certain. A condition on something that is not known here, such as a
source address, is taken to hold where it allows, and not to hold where it denies. A caller's
`context` has the request's condition keys that are known here.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown
from kconsole.providers.aws.arns import account_and_role
from kconsole.providers.aws.iam.documents import as_list, matches_wildcards, statements_of

_OPERATOR = re.compile(
    r"(?P<set>ForAnyValue:|ForAllValues:)?(?P<type>String|Arn)(?P<not>Not)?(?P<test>Equals|Like)"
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


def service_principal(name: str) -> Caller:
    """Describe an AWS service, such as ec2.amazonaws.com, as one who asks for a role."""
    # In China, some services, EC2 among them, go by a name that ends in .cn.
    return Caller("Service", (name, f"{name}.cn"))


def role_principal(arn: str) -> Caller:
    """Describe a role as one who asks for another. A policy may name it, or its whole account."""
    account, _ = account_and_role(arn)
    return Caller("AWS", (arn, account))


def federated_principals(document: Any) -> list[str]:
    """List the identity providers that a trust policy names."""
    named = (dig(each, "Principal", "Federated") for each in statements_of(document))
    return list(
        dict.fromkeys(name for each in named for name in as_list(each) if isinstance(name, str))
    )


def why_not_admitted(document: Any, caller: Caller) -> str:
    """Say what keeps a caller out, in words that follow "its trust policy"; empty if nothing."""
    statements = statements_of(document)
    if not statements or has_unknown(document):  # Part of it is known only after the apply.
        return ""
    about_caller = [each for each in statements if _names_caller(each, caller)]
    for action in caller.actions:
        about_action = [each for each in about_caller if _covers_action(each, action)]
        for each in (each for each in about_action if each.get("Effect") == "Deny"):
            if all(holds for holds, _ in _conditions(each, caller)):
                return f"denies it {action}"
        allowing = [each for each in about_action if each.get("Effect") == "Allow"]
        if not allowing:
            name = caller.principals[0]  # Its most exact name.
            return f"does not allow {name} {action}" if about_caller else f"does not name {name}"
        unmet_by_statement = [
            next((text for holds, text in _conditions(each, caller) if holds is False), "")
            for each in allowing
        ]
        if all(unmet_by_statement):
            return f"wants {join_truncated(list(dict.fromkeys(unmet_by_statement)))}"
    return ""


def _names_caller(statement: Body, caller: Caller) -> bool:
    """Tell whether a statement's Principal is the caller, or everyone."""
    principal = statement.get("Principal")
    if principal == "*" or dig(principal, "AWS") == "*":
        return True
    return any(name in caller.principals for name in as_list(dig(principal, caller.type)))


def _covers_action(statement: Body, action: str) -> bool:
    """Tell whether a statement applies to an action, by its Action or its NotAction."""
    patterns = as_list(statement.get("Action", statement.get("NotAction")))
    is_listed = any(matches_wildcards(action.lower(), str(each).lower()) for each in patterns)
    return is_listed == ("Action" in statement)


def _conditions(statement: Body, caller: Caller) -> Iterator[tuple[bool | None, str]]:
    """Yield whether each condition holds, or None if that is not known, with what it asks for."""
    conditions = statement.get("Condition")
    for operator, tests in conditions.items() if isinstance(conditions, dict) else ():
        for key, wanted in tests.items() if isinstance(tests, dict) else ():
            values = [str(each) for each in as_list(wanted)]
            short = key.rpartition(":")[2]
            yield (
                _holds(operator, key.lower(), values, caller),
                f"{short} {operator} {' or '.join(values)}",
            )


def _holds(operator: str, key: str, values: list[str], caller: Caller) -> bool | None:
    """Tell whether one condition of a trust policy holds for a caller.

    Return None for an unsupported operator, a policy variable, or a value that is not known yet.
    """
    parts = _OPERATOR.fullmatch(operator)
    has_variable = any("${" in each for each in values)
    if not parts or has_variable:
        return None
    # A token's `sub` and `aud` claims are all known, so one that the context lacks is absent.
    is_claim = caller.type == "Federated" and key.endswith((":sub", ":aud"))
    is_known = key in caller.context or is_claim
    if has_unknown(caller.context.get(key)) or not is_known:
        return None
    if (actual := caller.context.get(key)) is None:
        # By IAM's rules, an absent key passes IfExists, ForAllValues and a negated operator.
        by_set_prefix = {"ForAllValues:": True, "ForAnyValue:": False}
        return bool(parts["if_exists"]) or by_set_prefix.get(parts["set"], bool(parts["not"]))
    if parts["any_case"]:
        actual, values = actual.lower(), [each.lower() for each in values]
    is_pattern = parts["test"] == "Like" or parts["type"] == "Arn"
    matches = any(
        matches_wildcards(actual, each) if is_pattern else actual == each for each in values
    )
    return matches != bool(parts["not"])
