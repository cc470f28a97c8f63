"""Defines aws.eks.addon."""

import asyncio
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, fold_key, format_path
from kconsole.model.change import Action, Change, Note, WriteOption
from kconsole.model.errors import InputError, StateError
from kconsole.model.resource import QuickEdit, Resource, Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import UNKNOWN, Unknown, has_unknown
from kconsole.providers.aws import eks, tags
from kconsole.providers.aws.account import Account, AwsError
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWrite,
    AwsWriter,
    Call,
    as_text,
    read_each,
    without_empty,
)
from kconsole.yamlio.reader import load_document

_CONFLICT_EFFECTS = {
    "PRESERVE": "keeps changes that were made in the cluster",
    "OVERWRITE": "discards changes that were made in the cluster",
    "NONE": "fails if changes were made in the cluster",
}
_UPDATE_ADDON_ARGUMENTS = (
    "addon_version",
    "service_account_role_arn",
    "configuration_values",
    "pod_identity_associations",
)


class _UnreadableSchemaError(Exception):
    """AWS returned a configuration schema that cannot be used."""


def _parse_values(values: Any) -> Any:
    """Parse configuration values: AWS reformats their text, so texts cannot be compared."""
    try:
        parsed = (load_document(values, "the text") or {}) if isinstance(values, str) else values
    except InputError as error:
        raise ValueError(str(error)) from None
    if not isinstance(parsed, dict):
        raise ValueError("the values are a map, or JSON or YAML text of one")
    return parsed


def _normalize_associations(associations: list[Any]) -> list[Body]:
    """Sort pod identity associations, and put their keys in camel case."""
    folded = [
        {fold_key(key): value for key, value in each.items()} if isinstance(each, dict) else {}
        for each in associations
    ]
    if any(each.keys() != {"serviceaccount", "rolearn"} for each in folded):
        raise ValueError("each association has a serviceAccount and a roleArn")
    pairs = sorted((as_text(each["serviceaccount"]), as_text(each["rolearn"])) for each in folded)
    return [{"serviceAccount": account, "roleArn": role} for account, role in pairs]


def _normalize_resolve_conflicts(word: str) -> str:
    if word.upper() not in _CONFLICT_EFFECTS:
        raise ValueError(f"it is one of {', '.join(_CONFLICT_EFFECTS)}")
    return word.upper()


def _version_key(version: str) -> list[int]:
    """Return a version's numbers, by which to sort it."""
    return [int(number) for number in re.findall(r"\d+", version)]


class Addon(eks.EksResourceType):
    """An EKS add-on, whose scope is its cluster."""

    kind = aws_kinds.ADDON
    is_checked_for_problems = True
    arguments = {
        "resource_id": Argument(immutable=True, help="The add-on's name, such as coredns."),
        "cluster_name": Argument(required=True, immutable=True, help="The EKS cluster."),
        "addon_version": Argument(help="By default, the one that AWS picks for the cluster."),
        "service_account_role_arn": Argument(help="The IAM role of its service account."),
        "configuration_values": Argument(
            (dict, str),
            empty={},
            normalize=_parse_values,
            help="Values that fit the add-on's schema.",
        ),
        "pod_identity_associations": Argument(
            list,
            empty=[],
            normalize=_normalize_associations,
            help="A serviceAccount and a roleArn each.",
        ),
        "tags": tags.TAGS,
    }
    write_only = {
        "resolve_conflicts": Argument(
            normalize=_normalize_resolve_conflicts, help="OVERWRITE, PRESERVE or NONE."
        ),
        "preserve": Argument(bool),
        "client_request_token": Argument(),
    }
    read_only = ("addon_arn", "status")
    needs = (aws_kinds.CLUSTER, aws_kinds.SUBNET, aws_kinds.ROLE, aws_kinds.ATTACHMENT)
    columns = ("version", "status", "newer", "health")
    template = {"resource_id": "kube-proxy", "cluster_name": "demo"}
    timeouts = {"create": 2400, "update": 1200, "delete": 2400}
    uid_attribute = "addon_arn"
    editor_defaults = {"resolve_conflicts": "PRESERVE"}
    list_interval = 10

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        self._version_cache: dict[tuple[str, str], Sequence[str]] = {}

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        return body["cluster_name"], body["resource_id"]

    async def identify(self, state: State) -> Body:
        return await super().identify(state) | {"cluster_name": state.body.get("cluster_name")}

    async def read(self, address: Address) -> Body | None:
        return await self._read(address.scope, address.name)

    async def read_all(self) -> Sequence[Body | Unreadable]:
        async def read_cluster_addons(cluster: str) -> Sequence[Body]:
            names = await self.account.list_all("eks.list_addons", "addons", clusterName=cluster)
            addons = await asyncio.gather(*(self._read(cluster, name) for name in sorted(names)))
            return [addon for addon in addons if addon]

        return await read_each(
            await self.account.list_all("eks.list_clusters", "clusters"),
            "cluster",
            read_cluster_addons,
        )

    def create_call(self, after: Body, options: Body) -> Call:
        parameters = without_empty(
            **_write_parameters(after, after, options),
            tags=after.get("tags"),
            clientRequestToken=options.get("client_request_token"),
        )
        return Call("eks.create_addon", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Set the tags, then start an update if another argument changed, keeping the role."""
        await tags.update_eks(writer, live["addon_arn"], live, changed)
        if not changed.keys().isdisjoint(_UPDATE_ADDON_ARGUMENTS):
            # Left out of an update, the role would be dropped.
            kept = without_empty(service_account_role_arn=live["service_account_role_arn"])
            await writer.call(
                "eks.update_addon", **_write_parameters(live, kept | changed, options)
            )

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call(
            "eks.delete_addon", **_name_parameters(live), preserve=options["preserve"]
        )

    def write_options(self, change: Change[AwsWrite]) -> Iterable[tuple[WriteOption, Note]]:
        """Yield `preserve` for a delete, and `resolve_conflicts` for a create or UpdateAddon."""
        state = change.state
        chosen = {**state.body, **state.options.write_options}
        if change.action is Action.DELETE:
            preserve = bool(chosen.get("preserve"))
            effect = "keeps running, unmanaged" if preserve else "is removed from the cluster"
            yield (
                WriteOption("preserve", preserve, (False, True)),
                Note(
                    f"preserve is {str(preserve).lower()}: its software {effect}",
                    warning=not preserve,
                ),
            )
        elif change.action is Action.CREATE or any(
            d.path[0] in _UPDATE_ADDON_ARGUMENTS for d in change.differences
        ):
            default = "PRESERVE" if state.is_edit else "OVERWRITE"
            mode = chosen.get("resolve_conflicts") or default
            # When it creates an add-on, EKS treats PRESERVE as NONE.
            acts_as = "NONE" if change.before is None and mode == "PRESERVE" else mode
            effect = _CONFLICT_EFFECTS[acts_as]
            yield (
                WriteOption("resolve_conflicts", mode, tuple(_CONFLICT_EFFECTS)),
                Note(f"resolve_conflicts is {mode}, which {effect}", warning=mode == "OVERWRITE"),
            )

    async def check(self, change: Change[AwsWrite], upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Check the version and values against AWS's catalogue, or note that it is unreadable."""
        after, state = change.after, change.state
        if after is None or not any(
            d.path[0] in (*_UPDATE_ADDON_ARGUMENTS, "resource_id") for d in change.differences
        ):
            return change
        try:
            catalogue = await self._compatible_versions(
                after["resource_id"], await self._kubernetes_version(state, upstream)
            )
            version = _choose_version(change, catalogue)
            change = replace(change, after={**after, "addon_version": version})
        except AwsError as error:
            return change.with_notes(Note(f"the version and values were not checked: {error}"))
        values = after.get("configuration_values")
        try:
            if values and not has_unknown([values, version]):
                await self._check_values(state, after["resource_id"], version, values)
        except (AwsError, _UnreadableSchemaError) as error:
            return change.with_notes(Note(f"the values were not checked: {error}"))
        return change

    def describe_update_parameters(self, live: Body) -> Body:
        return {"name": live["cluster_name"], "addonName": live["resource_id"]}

    async def cells(self, live: Body) -> tuple[str, ...]:
        issues = "; ".join(live["issues"]) or "ok"
        return live["addon_version"], live["status"], await self._newer_version(live), issues

    async def quick_edits(self, resource: Resource, action: str) -> Sequence[QuickEdit]:
        """Offer the versions that fit the add-on's cluster."""
        choices: Sequence[str] = ()
        with suppress(AwsError):  # Without the catalogue, the user can still type a version.
            choices = await self._fetch_versions(resource.live)
        edit = QuickEdit(
            "version",
            resource.body["addon_version"],
            lambda body, version: body | {"addon_version": version},
            tuple(choices),
        )
        return [edit]

    async def _newer_version(self, live: Body) -> str:
        """Name the newest compatible version; empty if it is installed, "?" if AWS will not say."""
        installed, key = live["addon_version"], self.scope_and_name(live)
        if key not in self._version_cache:
            try:
                await self._fetch_versions(live)
            except AwsError:
                return "?"
        versions = self._version_cache[key]
        newer = next((v for v in versions if _version_key(v) > _version_key(installed)), "")
        # The "-eksbuild.N" is worth its width only where nothing else differs.
        release = newer.partition("-")[0]
        return newer if installed.startswith(f"{release}-") else release

    async def _fetch_versions(self, live: Body) -> Sequence[str]:
        """Fetch and cache the versions that fit an installed add-on's cluster, the newest first."""
        key = self.scope_and_name(live)
        # So that a list does not repeat a denied look-up at every poll.
        self._version_cache.setdefault(key, ())
        response = await self.account.call("eks.describe_cluster", name=live["cluster_name"])
        catalogue = await self._compatible_versions(
            live["resource_id"], response["cluster"]["version"]
        )
        self._version_cache[key] = list(catalogue)
        return self._version_cache[key]

    async def _read(self, cluster: str, name: str) -> Body | None:
        """Describe an add-on and its pod identity associations; None if it does not exist."""
        found = await self.account.find("eks.describe_addon", clusterName=cluster, addonName=name)
        if found is None:
            return None
        addon = found["addon"]
        # They are written as account and role, and read back as ARNs.
        associations = [
            (
                await self.account.call(
                    "eks.describe_pod_identity_association",
                    clusterName=cluster,
                    associationId=arn.rpartition("/")[2],
                )
            )["association"]
            for arn in addon.get("podIdentityAssociations") or ()
        ]
        return {
            "name": name,
            "resource_id": name,
            "cluster_name": cluster,
            "addon_version": addon["addonVersion"],
            "service_account_role_arn": addon.get("serviceAccountRoleArn"),
            "configuration_values": addon.get("configurationValues"),
            "pod_identity_associations": [
                {key: each[key] for key in ("serviceAccount", "roleArn")} for each in associations
            ],
            "tags": addon.get("tags"),
            "addon_arn": addon["addonArn"],
            "status": addon["status"],
            "issues": eks.format_issues(addon),
            "created_at": str(addon.get("createdAt", "")),
        }

    async def _kubernetes_version(self, state: State, upstream: Sequence[Change]) -> str:
        """Return the version that the add-on's cluster will run; empty if not known yet."""
        name = state.address.scope
        for other in upstream:
            if (
                other.state.type == aws_kinds.CLUSTER.type
                and other.state.address.name == name
                and other.after
            ):
                version = other.after.get("version", "")
                return "" if isinstance(version, Unknown) else str(version)
        found = await self.account.find("eks.describe_cluster", name=name)
        if found is None:
            raise StateError(f"{state.source.at('cluster_name')}there is no EKS cluster '{name}'")
        return str(found["cluster"]["version"])

    async def _compatible_versions(self, name: str, kubernetes_version: str) -> dict[str, bool]:
        """Map each version that fits a cluster, the newest first, to whether it is the default."""
        listed = await self.account.list_all(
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
        newest_first = sorted(is_default, key=_version_key, reverse=True)
        return {version: is_default[version] for version in newest_first}

    async def _check_values(self, state: State, name: str, version: str, values: Body) -> None:
        """Raise StateError if the values break the JSON schema of this version of the add-on."""
        import jsonschema  # Slow to import, and seldom needed.
        import referencing

        described = await self.account.call(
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
            raise _UnreadableSchemaError("the add-on's schema cannot be read") from error
        if violation:
            path = ("configuration_values", *violation.absolute_path)
            raise StateError(
                f"{state.source.at(*path)}{format_path(path)}: {violation.message[:300]}"
            )


def _name_parameters(body: Body) -> Body:
    """Return the parameters by which EKS calls name an add-on."""
    return {"clusterName": body["cluster_name"], "addonName": body["resource_id"]}


def _write_parameters(addon: Body, arguments: Body, options: Body) -> Body:
    """Build the parameters with which CreateAddon or UpdateAddon sets these arguments."""
    parameters = _name_parameters(addon) | without_empty(
        addonVersion=arguments.get("addon_version"),
        serviceAccountRoleArn=arguments.get("service_account_role_arn"),
        resolveConflicts=options.get("resolve_conflicts"),
    )
    # Leaving these out keeps them, so an empty one has to be sent.
    if "configuration_values" in arguments:
        parameters["configurationValues"] = json.dumps(arguments["configuration_values"])
    if "pod_identity_associations" in arguments:
        parameters["podIdentityAssociations"] = arguments["pod_identity_associations"]
    return parameters


def _choose_version(change: Change[AwsWrite], catalogue: dict[str, bool]) -> str:
    """Return the state's version, or else AWS's default; UNKNOWN if that cannot be told yet.

    Raise StateError if the catalogue has no such add-on or version.
    """
    state = change.state
    desired: str = (change.after or {}).get("addon_version", "")
    unchanged = change.before is not None and desired == change.before["addon_version"]
    if unchanged or isinstance(desired, Unknown):
        return desired
    if not catalogue:
        raise StateError(
            f"{state.source.at('resource_id')}AWS has no add-on "
            f"'{state.address.name}' for this cluster"
        )
    if not desired:
        return next((version for version, is_default in catalogue.items() if is_default), UNKNOWN)
    if desired not in catalogue:
        raise StateError(
            f"{state.source.at('addon_version')}{state.address.name} has no version {desired} "
            f"that fits the cluster. These do: {join_truncated(list(catalogue), 5)}."
        )
    return desired


RESOURCE_TYPE = Addon
