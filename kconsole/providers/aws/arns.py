"""Reads IAM's names out of ARNs."""

import re

_ROLE_OR_SESSION_ARN = re.compile(
    r"arn:[\w-]+:(?:iam::(?P<account>\d+):role/(?:.*/)?(?P<role>[^/]+)"
    r"|sts::(?P<session_account>\d+):assumed-role/(?P<session_role>[^/]+)/.*)"
)
AWS_MANAGED_PATHS = ("/aws-service-role/", "/aws-reserved/")
ROLE_ARN = r"arn:[\w-]+:iam::\d+:role/.+", "arn:aws:iam::ACCOUNT:role/NAME"
"""A pattern, and how a message shows it."""


def account_and_role(arn: object) -> tuple[str, str]:
    """Return the account number and role name in a role's or session's ARN; else both empty."""
    found = _ROLE_OR_SESSION_ARN.fullmatch(str(arn))
    if not found:
        return "", ""
    return found["account"] or found["session_account"], found["role"] or found["session_role"]


def customer_policy_name(arn: object) -> str:
    """Return the name in the ARN of an account's own policy; empty for any other."""
    found = re.fullmatch(r"arn:[\w-]+:iam::\d+:policy/(?:.*/)?([^/]+)", str(arn))
    return found[1] if found else ""


def oidc_issuer(text: object) -> str:
    """Return the host and path in an OIDC provider's ARN or URL, which is how IAM names it."""
    return str(text).rpartition(":oidc-provider/")[2].removeprefix("https://")


def is_same_principal(left: str, right: str) -> bool:
    """Tell whether two ARNs are one IAM principal. A session's ARN counts as its role's."""
    return left == right or account_and_role(left) == account_and_role(right) != ("", "")
