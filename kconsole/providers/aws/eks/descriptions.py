"""Converts between EKS's descriptions and parameters, and the arguments of states."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from kconsole.model.body import Body, dig, fold_key
from kconsole.model.unknown import Unknown
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore, snake_case

_NEVER_SETTINGS = ("created_at", "modified_at", "health", "client_request_token", "dropped_fields")
_READ_ONLY_MAPS = ("health", "certificate_authority", "identity", "resources")
"""Whatever AWS adds within these is no setting either."""


def from_eks_description(
    described: Body, keep: Collection[str], ignore: Collection[str] = ()
) -> Body:
    """Turn EKS's description of a resource into a dict with keys in snake case.

    It has the fields to `keep`, and the health issues. Its `not_carried` names every other field
    that is set, which an export would lose, except those to `ignore`, which AWS fills in by itself.
    """
    fields = {snake_case(key): value for key, value in described.items()}
    issues = dig(described, "health", "issues", default=())
    # Timestamps, health and the like are no settings; nor is anything inside a read-only map.
    other_fields = fields.keys() - {*keep, *ignore, *_NEVER_SETTINGS}
    not_settings = (*ignore, *_READ_ONLY_MAPS)
    # Fields newer than botocore are dropped from its reply, and come here as dotted paths.
    newer_fields = [
        each
        for each in fields_unknown_to_botocore(described)
        if each.split(".")[0] not in not_settings
    ]
    return {name: fields.get(name) for name in keep} | {
        "issue_codes": [issue.get("code") for issue in issues],
        "issues": [f"{issue.get('code')} ({issue.get('message')})" for issue in issues],
        "created_at": str(fields.get("created_at") or ""),
        "not_carried": sorted({*newer_fields, *(name for name in other_fields if fields[name])}),
    }


def camel_case_parameters(body: Body, names: Iterable[str]) -> Body:
    """Return those of the named arguments that a body has, under EKS's names in camel case."""
    return {
        re.sub("_(.)", lambda found: found[1].upper(), name): body[name]
        for name in names
        if body.get(name) is not None
    }


def with_keys_spelled_as(given: Any, *keys: str) -> Body:
    """Spell a map's keys as EKS does, from any case. Raise ValueError for any other key."""
    spellings = {fold_key(key): key for key in keys}
    if not isinstance(given, dict) or any(fold_key(str(key)) not in spellings for key in given):
        raise ValueError(f"expected a map of {', '.join(keys)}")
    return {spellings[fold_key(key)]: value for key, value in given.items() if value is not None}


def with_one_of(given: Body, key: str, choices: Sequence[str]) -> Body:
    """Return a map as it is; raise ValueError if it has a key whose value is none of these."""
    if key in given and not isinstance(given[key], Unknown) and given[key] not in choices:
        raise ValueError(f"{key} is one of {', '.join(choices)}, not {given[key]}")
    return given
