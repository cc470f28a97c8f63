"""Reads IAM's names out of ARNs."""

import re

_ROLE = re.compile(
    r"arn:[\w-]+:(?:iam::(\d+):role/(?:.*/)?([^/]+)|sts::(\d+):assumed-role/([^/]+)/.*)"
)
AWS_MANAGED_PATHS = ("/aws-service-role/", "/aws-reserved/")
ROLE_ARN = r"arn:[\w-]+:iam::\d+:role/.+", "arn:aws:iam::ACCOUNT:role/NAME"
"""A pattern, and how a message shows it."""


def account_and_role(arn: object) -> tuple[str, str]:
    """Split the ARN of a role, or of a session in one. Both parts are empty for any other."""
    found = _ROLE.fullmatch(str(arn))
    return (found[1] or found[3], found[2] or found[4]) if found else ("", "")


def is_same_principal(left: str, right: str) -> bool:
    """Compare two ARNs, of which a session's stands for its role, whose path it lacks."""
    return left == right or account_and_role(left) == account_and_role(right) != ("", "")
