"""Reads IAM policy documents, compares them by meaning, and finds what IAM would refuse in one."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kconsole.model.body import Body
from kconsole.model.errors import did_you_mean
from kconsole.model.unknown import Unknown
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.resource_type import Argument

EXAMPLE = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "s3:ListAllMyBuckets", "Resource": "*"}],
}
_VERSIONS = ("2012-10-17", "2008-10-17")
_ELEMENTS = (
    *("Sid", "Effect", "Condition"),
    *(f"{prefix}{name}" for name in ("Action", "Resource", "Principal") for prefix in ("", "Not")),
)


def document_argument(help: str, *, required: bool = True) -> Argument:
    """Describe an argument that holds a policy, as a map or as JSON text."""
    return Argument(
        (dict, str),
        required=required,
        empty=None if required else {},
        normalize=lambda given: normalize(given) if given or required else {},
        meaning=meaning,
        help=help,
    )


def as_json(document: Any) -> str:
    """Write a document without the white space that counts towards some of AWS's limits."""
    return json.dumps(document, separators=(",", ":"))


def listed(value: Any) -> list[Any]:
    """Return an element's values, which IAM lets a single one stand for."""
    return value if isinstance(value, list) else [] if value is None else [value]


def statements_of(document: Any) -> list[Body]:
    """Return a document's statements; none if it is not known yet."""
    found = listed(document.get("Statement")) if isinstance(document, dict) else []
    return [each for each in found if isinstance(each, dict)]


def normalize(document: Any) -> Body:
    """Parse a policy into one spelling, since IAM does not return it as it was written."""
    try:
        parsed = json.loads(document) if isinstance(document, str) else document
        statements = parsed["Statement"]
    except (ValueError, KeyError, TypeError):
        raise ValueError("a policy is a map, or JSON text of one, with a Statement") from None
    return {
        **parsed,
        "Statement": [
            _normalize_element(each)
            for each in (statements if isinstance(statements, list) else [statements])
        ],
    }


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
        return root[1]  # IAM spells a bare account id as this ARN.
    return node if isinstance(node, str) else json.dumps(node)


def meaning(node: Any, key: str = "") -> object:
    """Drop what IAM ignores: order, repeats, and the case of actions and of condition keys."""
    if isinstance(node, dict):
        is_of_operator = key not in ("", "Statement", "Principal", "NotPrincipal", "Condition")
        return frozenset(
            (name.lower() if is_of_operator else name, meaning(value, name))
            for name, value in node.items()
        )
    if isinstance(node, list):
        items = frozenset(meaning(item, key) for item in node)
        return next(iter(items)) if len(items) == 1 else items
    return str(node).lower() if key in ("Action", "NotAction") else node


def check_document(findings: Findings, name: str, *, about: str, most: int = 0) -> None:
    """Refuse a changed document that is malformed, or longer than `most` characters.

    `about` is the element that each statement needs: Principal in a trust policy, else Resource.
    """
    document = findings.after.get(name)
    if not (isinstance(document, dict) and findings.changes(name)):
        return
    for mistake in _mistakes(document, about):
        findings.refuse(f"{name}: {mistake}", name)
    if most and (size := len("".join(as_json(document).split()))) > most:
        findings.refuse(f"{name} has {size} characters, and IAM takes {most}", name)


def check_new_name(findings: Findings, most: int) -> None:
    """Refuse a name that IAM gives to no role or policy."""
    name = findings.change.state.address.name
    if not (findings.before or re.fullmatch(rf"[\w+=,.@-]{{1,{most}}}", name, re.ASCII)):
        findings.refuse(f"IAM takes a name of up to {most} letters, digits and any of _+=,.@-")


def _mistakes(document: Body, about: str) -> Iterator[str]:
    for key in document.keys() - {"Version", "Id", "Statement"}:
        yield f"a policy has no element '{key}'"
    if document.get("Version", _VERSIONS[0]) not in _VERSIONS:
        yield f'its Version is "{_VERSIONS[0]}"'
    if not document["Statement"]:
        yield "it has no statement"
    other = "Resource" if about == "Principal" else "Principal"
    for number, statement in enumerate(document["Statement"], 1):
        if isinstance(statement, Unknown):
            continue
        subject = f"statement {number}"
        if not isinstance(statement, dict):
            yield f"{subject} is not a map"
            continue
        for key in statement.keys() - {*_ELEMENTS}:
            yield f"{subject} has the unknown element '{key}'.{did_you_mean(str(key), _ELEMENTS)}"
        if statement.get("Effect") not in ("Allow", "Deny"):
            yield f"{subject} needs the Effect Allow or Deny"
        for needed in ("Action", about):
            if (needed in statement) == (f"Not{needed}" in statement):
                yield f"{subject} needs either {needed} or Not{needed}"
        if statement.keys() & {other, f"Not{other}"}:
            yield f"{subject} has a {other}, which this sort of policy cannot have"
        tests = statement.get("Condition", {})
        operands = tests.values() if isinstance(tests, dict) else [tests]
        if not all(isinstance(each, dict | Unknown) for each in operands):
            yield f"{subject} has a Condition that is not {{OPERATOR: {{KEY: VALUE}}}}"
        for action in listed(statement.get("Action")) + listed(statement.get("NotAction")):
            if not (isinstance(action, Unknown) or re.fullmatch(r"\*|[\w-]+:\S+", str(action))):
                yield f"{subject} has the action '{action}', which is not SERVICE:ACTION"
