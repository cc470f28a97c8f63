"""Reads IAM policy documents, compares them by meaning, and finds what IAM would refuse in one."""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from kconsole.model.body import Body
from kconsole.model.errors import did_you_mean
from kconsole.model.unknown import UNKNOWN, Unknown, has_unknown
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.resource_type import Argument, WrongDespitePlaceholdersError

EXAMPLE = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "s3:ListAllMyBuckets", "Resource": "*"}],
}
_VERSIONS = ("2012-10-17", "2008-10-17")
_ELEMENTS = (
    *("Sid", "Effect", "Condition"),
    *(f"{prefix}{name}" for name in ("Action", "Resource", "Principal") for prefix in ("", "Not")),
)
_ORDERS = ("Equals", "NotEquals", "LessThan", "LessThanEquals", "GreaterThan", "GreaterThanEquals")
_MATCHES = ("Equals", "NotEquals", "Like", "NotLike")
_OPERATORS = (
    *(f"{sort}{test}" for sort in ("Numeric", "Date") for test in _ORDERS),
    *(f"{sort}{test}" for sort in ("String", "Arn") for test in _MATCHES),
    *("StringEqualsIgnoreCase", "StringNotEqualsIgnoreCase", "BinaryEquals", "BinaryNotEquals"),
    *("Bool", "Null", "IpAddress", "NotIpAddress"),
)


def document_argument(help: str, *, required: bool = True) -> Argument:
    """Describe an argument that holds a policy, as a map or as JSON text.

    An optional one is cleared by an empty map (`empty`), which is therefore not parsed as a policy.
    Two policies with the same `meaning` count as no change.
    """
    return Argument(
        (dict, str),
        required=required,
        empty=None if required else {},
        normalize=lambda given: normalize(given) if given or required else {},
        meaning=comparable_form,
        help=help,
    )


def as_json(document: Any) -> str:
    """Write a document without the white space that counts towards some of AWS's limits."""
    return json.dumps(document, separators=(",", ":"))


def as_list(value: Any) -> list[Any]:
    """Return a policy element's values as a list: IAM takes a single value in place of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def statements_of(document: Any) -> list[Body]:
    """Return a document's statements; none if it is not known yet."""
    found = as_list(document.get("Statement")) if isinstance(document, dict) else []
    return [each for each in found if isinstance(each, dict)]


def normalize(document: Any) -> Body:
    """Parse a policy into one spelling, since IAM does not return it as it was written."""
    parsed = _parse_json(document) if isinstance(document, str) else document
    try:
        statements = parsed["Statement"]
    except (KeyError, TypeError):
        raise ValueError("a policy is a map, or JSON text of one, with a Statement") from None
    statements = statements if isinstance(statements, list) else [statements]
    return {
        **parsed,
        "Statement": [_normalize_element(each) for each in statements],
    }


def _parse_json(text: str) -> Any:
    """Parse JSON text, keeping the spelling of decimals. Raise ValueError for a repeated key."""

    def as_map(pairs: list[tuple[str, Any]]) -> Body:
        """Build a JSON object, and raise for a repeated key.

        A repeated key that holds a placeholder, for a value known only after an apply, is just
        noted in `ambiguous`, since the two may yet turn out to differ.
        """
        found: Body = {}
        for key, value in pairs:
            if key in found and UNKNOWN in key:
                ambiguous.append(key)
            elif key in found:
                raise WrongDespitePlaceholdersError(
                    f"the key '{key}' is given twice: join the two into one"
                )
            found[key] = value
        return found

    ambiguous: list[str] = []
    try:
        parsed = json.loads(text, object_pairs_hook=as_map, parse_float=str)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno} of the text"
        raise ValueError(f"a policy is a map, or JSON text of one: {error.msg} ({where})") from None
    if ambiguous:
        raise ValueError(f"the key '{ambiguous[0]}' is given twice")
    return parsed


def _normalize_element(node: Any, key: str = "") -> Any:
    """Sort lists, unwrap those of one item, and write scalars as text, at every depth."""
    if isinstance(node, dict):
        return {name: _normalize_element(value, name) for name, value in node.items()}
    if isinstance(node, list):
        items = sorted((_normalize_element(item, key) for item in node), key=str)
        return items[0] if len(items) == 1 else items
    if node is None:
        raise ValueError(f"{key or 'Statement'} has no value")
    if key == "AWS" and (root := re.fullmatch(r"arn:[\w-]+:iam::(\d{12}):root", str(node))):
        return root[1]  # IAM treats an account's id and its root ARN as the same principal.
    return node if isinstance(node, str) else json.dumps(node)


def comparable_form(node: Any, key: str = "") -> object:
    """Reduce a policy, or its element under `key`, to a value that can be compared.

    It drops what IAM ignores: order, repeats, and the case of actions and of condition keys.
    """
    if isinstance(node, dict):
        # Any other map stands under a condition's operator, such as StringEquals.
        element_maps = ("", "Statement", "Principal", "NotPrincipal", "Condition")
        holds_condition_keys = key not in element_maps
        return frozenset(
            (name.lower() if holds_condition_keys else name, comparable_form(value, name))
            for name, value in node.items()
        )
    if isinstance(node, list):
        items = frozenset(comparable_form(item, key) for item in node)
        return next(iter(items)) if len(items) == 1 else items
    return str(node).lower() if key in ("Action", "NotAction") else node


def may_take_access_away(before: Any, after: Any) -> bool:
    """Tell whether a new policy lacks an Allow of the old one, or has a Deny that it lacked.

    Return False if the policy is deleted, or if its new document is not known yet.
    """
    if after is None or isinstance(after, Unknown):
        return False
    keeps_every_allow = _covers(wide=after, narrow=before, effect="Allow")
    return not (keeps_every_allow and _covers(wide=before, narrow=after, effect="Deny"))


def matches_wildcards(text: str, pattern: str) -> bool:
    """Match IAM's wildcards, which are * and ? and no others.

    The text may be a pattern itself. A * in it stands for any length, which a ? does not cover.
    """
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[!*]"))


class _Rule(NamedTuple):
    """What a statement says of one action on one resource."""

    action: str
    resource: str
    other_elements: object
    """The meaning of its other elements, such as its Condition."""


def _rules(document: Any, effect: str) -> set[_Rule]:
    """Split a policy's Allow statements, or its Deny statements, by action and resource."""
    return {
        _Rule(
            str(action).lower(),
            str(resource),
            # The statement's other elements, such as its Condition, stay with each of its rules.
            comparable_form(
                {k: v for k, v in each.items() if k not in ("Sid", "Action", "Resource")}
            ),
        )
        for each in statements_of(document)
        if each.get("Effect") == effect
        for action in as_list(each.get("Action", ""))
        for resource in as_list(each.get("Resource", ""))
    }


def _covers(wide: Any, narrow: Any, effect: str) -> bool:
    """Tell whether the policy `wide` plainly allows, or denies, all that `narrow` does."""
    wide_rules = _rules(wide, effect)
    return all(
        any(
            matches_wildcards(rule.action, wider.action)
            and matches_wildcards(rule.resource, wider.resource)
            and rule.other_elements == wider.other_elements
            for wider in wide_rules
        )
        for rule in _rules(narrow, effect) - wide_rules
    )


def check_document(findings: Findings, name: str, *, must_have: str, max_length: int = 0) -> None:
    """Refuse a changed document that is malformed, or longer than `max_length` characters.

    Each statement needs the `must_have`: Principal in a trust policy, else Resource.
    """
    document = findings.after.get(name)
    if not (isinstance(document, dict) and findings.changes(name)):
        return
    if mistake := next(_mistakes(document, must_have), None):
        findings.refuse(f"{name}: {mistake}", field=name)
    if max_length and (size := len("".join(as_json(document).split()))) > max_length:
        findings.refuse(f"{name} has {size} characters, and IAM takes {max_length}", field=name)


def check_new_name(findings: Findings, max_length: int) -> None:
    """Refuse a new role's or policy's name if it is too long, or has characters that IAM bars."""
    name = findings.change.state.address.name
    if not (findings.before or re.fullmatch(rf"[\w+=,.@-]{{1,{max_length}}}", name, re.ASCII)):
        findings.refuse(
            f"IAM takes a name of up to {max_length} letters, digits and any of _+=,.@-"
        )


def _mistakes(document: Body, must_have: str) -> Iterator[str]:
    """Yield what IAM would refuse in a policy, whose statements each need `must_have`."""
    current_version = _VERSIONS[0]
    for key in document.keys() - {"Version", "Id", "Statement"}:
        yield f"a policy has no element '{key}'"
    if document.get("Version", current_version) not in _VERSIONS:
        yield f'its Version is "{document["Version"]}", and IAM takes "{current_version}"'
    if not document["Statement"]:
        yield "it has no statement"
    for number, statement in enumerate(document["Statement"], 1):
        if isinstance(statement, dict):
            yield from (
                f"statement {number} {each}"
                for each in _mistakes_in_statement(statement, must_have)
            )
        elif not isinstance(statement, Unknown):  # An Unknown gets its value only during the run.
            yield f"statement {number} is not a map"


def _mistakes_in_statement(statement: Body, must_have: str) -> Iterator[str]:
    """Yield what IAM would refuse in a statement that needs a Principal, or else a Resource."""
    for key in statement.keys() - {*_ELEMENTS}:
        yield f"has the unknown element '{key}'.{did_you_mean(str(key), _ELEMENTS)}"
    if statement.get("Effect") not in ("Allow", "Deny"):
        yield "needs the Effect Allow or Deny"
    for needed in ("Action", must_have):
        if (needed in statement) == (f"Not{needed}" in statement):
            yield f"needs either {needed} or Not{needed}"
    forbidden = "Resource" if must_have == "Principal" else "Principal"
    if statement.keys() & {forbidden, f"Not{forbidden}"}:
        yield f"has a {forbidden}, which this sort of policy cannot have"
    condition = statement.get("Condition", {})
    operands = condition.values() if isinstance(condition, dict) else [condition]
    if not all(isinstance(each, dict | Unknown) for each in operands):
        yield "has a Condition that is not {OPERATOR: {KEY: VALUE}}"
    elif isinstance(condition, dict):
        yield from _mistakes_in_condition(condition)
    for arn in as_list(statement.get("Resource")) + as_list(statement.get("NotResource")):
        if not (has_unknown(arn) or arn == "*" or str(arn).startswith("arn:")):
            yield f"has the resource '{arn}', which is neither an ARN nor *"
    for action in as_list(statement.get("Action")) + as_list(statement.get("NotAction")):
        if not (isinstance(action, Unknown) or re.fullmatch(r"\*|[\w-]+:\S+", str(action))):
            yield f"has the action '{action}', which is not SERVICE:ACTION"


def _mistakes_in_condition(condition: Body) -> Iterator[str]:
    """Yield a Condition's unknown operators, and its booleans that are neither true nor false."""
    for written, operands in condition.items():
        operator = re.sub(r"^(ForAllValues|ForAnyValue):|IfExists$", "", written, flags=re.I)
        if operator.lower() not in map(str.lower, _OPERATORS):
            yield f"has the unknown operator '{written}'.{did_you_mean(operator, _OPERATORS)}"
        elif operator in ("Bool", "Null") and isinstance(operands, dict):
            for value in (each for values in operands.values() for each in as_list(values)):
                if not (has_unknown(value) or re.fullmatch(r"(?i)true|false|\$\{.*", str(value))):
                    yield f"gives {written} the value '{value}': write true or false"
