"""Reads AWS's catalogue of Kubernetes versions, access policies, add-on versions and schemas."""

import json
import re
from collections.abc import Mapping

from kconsole.model.body import Body, FieldPath
from kconsole.model.text import version_numbers
from kconsole.providers.aws.account import Account, UnavailableError
from kconsole.providers.aws.values import without_empty


def minors_between(older: str, newer: str) -> int:
    """Count the minor versions from one Kubernetes version up to another; negative if down."""
    return version_numbers(newer)[1] - version_numbers(older)[1]


def next_minor(version: str) -> str:
    major, minor = version_numbers(version)[:2]
    return f"{major}.{minor + 1}"


async def kubernetes_versions(account: Account) -> dict[str, Body]:
    """Describe each version that EKS supports, by its number."""
    listed = await account.list_all("eks.describe_cluster_versions", "clusterVersions")
    return {
        each["clusterVersion"]: each
        for each in listed
        if each.get("versionStatus") != "UNSUPPORTED"
    }


async def access_policies(account: Account) -> dict[str, str]:
    """Map the name of each of EKS's access policies to its ARN."""
    listed = await account.list_all("eks.list_access_policies", "accessPolicies")
    if not listed:  # EKS always has some, so this answer rules none out.
        raise UnavailableError("it lists none")
    return {each["name"]: each["arn"] for each in listed}


async def addon_versions(account: Account, name: str, kubernetes_version: str) -> dict[str, bool]:
    """Map each version that fits a cluster, the newest first, to whether it is the default."""
    listed = await account.list_all(
        "eks.describe_addon_versions",
        "addons",
        **without_empty(addonName=name, kubernetesVersion=kubernetes_version),
    )
    is_default = {
        version["addonVersion"]: any(
            each.get("defaultVersion") and each["clusterVersion"] == kubernetes_version
            for each in version["compatibilities"]
        )
        for addon in listed
        for version in addon["addonVersions"]
    }
    newest_first = sorted(is_default, key=version_numbers, reverse=True)
    return {version: is_default[version] for version in newest_first}


def required_intermediate_version(
    name: str, installed: str, wanted: str, compatible: Mapping[str, bool]
) -> str | None:
    """Name the next version that vpc-cni must pass through, as it moves one minor at a time.

    `compatible` has the versions that the cluster supports. Return None if no version is needed in
    between, as for any other add-on, and empty if one is needed but none is compatible.
    """
    old, new = version_numbers(installed)[:2], version_numbers(wanted)[:2]
    if name != "vpc-cni" or len(old) < 2 or len(new) < 2 or abs(new[1] - old[1]) < 2:
        return None
    step = 1 if old < new else -1
    return next((each for each in compatible if minors_between(installed, each) == step), "")


def version_to_move_to(name: str, installed: str, compatible: Mapping[str, bool]) -> str:
    """Choose an add-on's version for a cluster's upgrade; empty if none is compatible.

    `compatible` maps each version that the new Kubernetes supports, the newest first, to whether it
    is AWS's default. Choose that default (with none, the newest), or a version on the way to it.
    Keep the installed one if it is compatible and newer.
    """
    newest = next(iter(compatible), "")
    default = next((version for version, is_default in compatible.items() if is_default), newest)
    is_ahead = installed in compatible and version_numbers(installed) > version_numbers(default)
    return (
        installed
        if is_ahead
        else required_intermediate_version(name, installed, default, compatible) or default
    )


async def schema_violation(
    account: Account, name: str, version: str, values: Body
) -> tuple[FieldPath, str] | None:
    """Say where and how some values break the schema of an add-on's version; None if they fit."""
    import jsonschema  # Slow to import, and seldom needed.
    import referencing

    described = await account.call(
        "eks.describe_addon_configuration", addonName=name, addonVersion=version
    )
    try:
        schema = json.loads(described.get("configurationSchema") or "{}")
        # An empty registry, so that a schema cannot make us fetch another.
        validator = jsonschema.validators.validator_for(schema)(
            schema, registry=referencing.Registry()
        )
        violation = jsonschema.exceptions.best_match(validator.iter_errors(values))
    except (ValueError, re.error, referencing.exceptions.Unresolvable) as error:
        raise UnavailableError("the add-on's schema cannot be read") from error
    return (tuple(violation.absolute_path), violation.message[:300]) if violation else None
