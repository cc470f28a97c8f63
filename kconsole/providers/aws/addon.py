"""aws.eks.addon."""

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
from kconsole.model.health import Health
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import UNKNOWN, has_unknown
from kconsole.providers.aws import eks, tags
from kconsole.providers.aws.account import Account, AwsError
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Call,
    ResourceType,
    each_of,
    given,
)
from kconsole.yamlio.reader import load_document

_ON_CONFLICT = {
    "PRESERVE": "keeps changes that were made in the cluster",
    "OVERWRITE": "discards changes that were made in the cluster",
    "NONE": "fails if changes were made in the cluster",
}
_SETTINGS = (
    "addon_version",
    "service_account_role_arn",
    "configuration_values",
    "pod_identity_associations",
)


def _values(values: Any) -> Any:
    """Parsed, since AWS respells the text and a comparison of texts would never settle."""
    try:
        parsed = load_document(values, "the text") or {} if isinstance(values, str) else values
    except InputError as error:
        raise ValueError(str(error)) from None
    if not isinstance(parsed, dict):
        raise ValueError("the values are a map, or JSON or YAML text of one")
    return parsed


def _identities(associations: list[Any]) -> list[Body]:
    spelt = [
        {fold_key(k): v for k, v in a.items()} if isinstance(a, dict) else {} for a in associations
    ]
    if any(each.keys() != {"serviceaccount", "rolearn"} for each in spelt):
        raise ValueError("each association has a serviceAccount and a roleArn")
    pairs = sorted((str(each["serviceaccount"]), str(each["rolearn"])) for each in spelt)
    return [{"serviceAccount": account, "roleArn": role} for account, role in pairs]


def _resolution(word: str) -> str:
    if word.upper() not in _ON_CONFLICT:
        raise ValueError(f"it is one of {', '.join(_ON_CONFLICT)}")
    return word.upper()


def _rank(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


class Addon(ResourceType):
    kind = aws_kinds.ADDON
    arguments = {
        "resource_id": Argument(immutable=True, help="The add-on's name, such as coredns."),
        "cluster_name": Argument(required=True, immutable=True, help="The EKS cluster."),
        "addon_version": Argument(help="By default, the one that AWS picks for the cluster."),
        "service_account_role_arn": Argument(help="The IAM role of its service account."),
        "configuration_values": Argument(
            (dict, str), empty={}, normalize=_values, help="Values that fit the add-on's schema."
        ),
        "pod_identity_associations": Argument(
            list, empty=[], normalize=_identities, help="A serviceAccount and a roleArn each."
        ),
        "tags": tags.TAGS,
    }
    write_only = {
        "resolve_conflicts": Argument(normalize=_resolution, help="OVERWRITE, PRESERVE or NONE."),
        "preserve": Argument(bool),
        "client_request_token": Argument(),
    }
    read_only = ("addon_arn", "status")
    needs = (aws_kinds.CLUSTER, aws_kinds.SUBNET, aws_kinds.ROLE, aws_kinds.ATTACHMENT)
    columns = ("version", "status", "newer", "health")
    example = {"resource_id": "kube-proxy", "cluster_name": "demo"}
    deadlines = {"create": 2400, "update": 1200, "delete": 2400}
    list_every = 10

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        self._known_versions: dict[tuple[str, str], Sequence[str]] = {}

    def place(self, body: Body) -> tuple[str, str]:
        return body["cluster_name"], body["resource_id"]

    async def identify(self, state: State) -> Body:
        return await super().identify(state) | {"cluster_name": state.body.get("cluster_name")}

    async def read(self, address: Address) -> Body | None:
        return await self._read(address.scope, address.name)

    async def everything(self) -> Sequence[Body | str]:
        async def of_cluster(cluster: str) -> Sequence[Body | None]:
            names = await self.account.all("eks.list_addons", "addons", clusterName=cluster)
            return await asyncio.gather(*(self._read(cluster, name) for name in sorted(names)))

        return await each_of(
            await self.account.all("eks.list_clusters", "clusters"), "cluster", of_cluster
        )

    def creation(self, after: Body, options: Body) -> Call:
        return "eks.create_addon", given(
            **self._request(after, after, options),
            tags=after.get("tags"),
            clientRequestToken=options.get("client_request_token"),
        )

    async def update(self, write: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        await tags.update_eks(write, live["addon_arn"], live, changed)
        if not changed.keys().isdisjoint(_SETTINGS):
            # Left out of an update, the role would be dropped.
            kept = given(service_account_role_arn=live["service_account_role_arn"])
            await write("eks.update_addon", **self._request(live, kept | changed, options))

    async def delete(self, write: AwsWriter, live: Body, options: Body) -> None:
        await write("eks.delete_addon", **self._which(live), preserve=options["preserve"])

    def write_options(self, change: Change) -> Iterable[tuple[WriteOption, Note]]:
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
            d.path[0] in _SETTINGS for d in change.differences
        ):
            how = chosen.get("resolve_conflicts") or ("PRESERVE" if state.is_edit else "OVERWRITE")
            effect = _ON_CONFLICT["NONE" if change.before is None and how == "PRESERVE" else how]
            yield (
                WriteOption("resolve_conflicts", how, tuple(_ON_CONFLICT)),
                Note(f"resolve_conflicts is {how}, which {effect}", warning=how == "OVERWRITE"),
            )

    async def check(self, change: Change, upstream: Sequence[Change]) -> Change:
        after, state = change.after, change.state
        if after is None or not any(
            d.path[0] in (*_SETTINGS, "resource_id") for d in change.differences
        ):
            return change
        try:
            catalogue = await self._catalogue(
                after["resource_id"], await self._kubernetes_version(state, upstream)
            )
            version = self._version(change, catalogue)
            change = replace(change, after={**after, "addon_version": version})
        except AwsError as error:
            return change.with_notes(Note(f"the version and values were not checked: {error}"))
        values = after.get("configuration_values")
        try:
            if values and not has_unknown(values):
                await self._check_values(state, after["resource_id"], version, values)
        except AwsError as error:
            return change.with_notes(Note(f"the values were not checked: {error}"))
        return change

    def health(self, live: Body) -> Health:
        return eks.health(live)

    async def update_health(self, live: Body, update_id: str) -> Health | None:
        return await eks.update_health(
            self.account,
            live,
            name=live["cluster_name"],
            addonName=live["resource_id"],
            updateId=update_id,
        )

    async def cells(self, live: Body) -> tuple[str, ...]:
        version, newer = live["addon_version"], "?"
        with suppress(AwsError):
            if self.place(live) not in self._known_versions:
                await self.versions(live)
            newer = next(
                (v for v in self._known_versions[self.place(live)] if _rank(v) > _rank(version)), ""
            )
        release = newer.partition("-")[0]
        return (
            version,
            live["status"],
            newer if version.startswith(f"{release}-") else release,
            "; ".join(live["issues"]) or "ok",
        )

    async def versions(self, live: Body) -> Sequence[str]:
        self._known_versions.setdefault(self.place(live), ())
        cluster = (await self.account.call("eks.describe_cluster", name=live["cluster_name"]))[
            "cluster"
        ]
        found = self._known_versions[self.place(live)] = list(
            await self._catalogue(live["resource_id"], cluster["version"])
        )
        return found

    async def _read(self, cluster: str, name: str) -> Body | None:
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
                {k: a[k] for k in ("serviceAccount", "roleArn")} for a in associations
            ],
            "tags": addon.get("tags"),
            "addon_arn": addon["addonArn"],
            "status": addon["status"],
            "issues": eks.issues(addon),
            "created_at": str(addon.get("createdAt", "")),
        }

    def _which(self, body: Body) -> Body:
        return {"clusterName": body["cluster_name"], "addonName": body["resource_id"]}

    def _request(self, which: Body, values: Body, options: Body) -> Body:
        request = self._which(which) | given(
            addonVersion=values.get("addon_version"),
            serviceAccountRoleArn=values.get("service_account_role_arn"),
            resolveConflicts=options.get("resolve_conflicts"),
        )
        # Leaving these out keeps them, so an empty one has to be sent.
        if "configuration_values" in values:
            request["configurationValues"] = json.dumps(values["configuration_values"])
        if "pod_identity_associations" in values:
            request["podIdentityAssociations"] = values["pod_identity_associations"]
        return request

    async def _kubernetes_version(self, state: State, upstream: Sequence[Change]) -> str:
        name = state.address.scope
        for other in upstream:
            if (
                other.state.type == aws_kinds.CLUSTER.type
                and other.state.address.name == name
                and other.after
            ):
                version = other.after.get("version", UNKNOWN)
                return "" if version == UNKNOWN else str(version)
        found = await self.account.find("eks.describe_cluster", name=name)
        if found is None:
            raise StateError(f"{state.source.at('cluster_name')}there is no EKS cluster '{name}'")
        return str(found["cluster"]["version"])

    async def _catalogue(self, name: str, kubernetes: str) -> dict[str, bool]:
        """The versions that fit a cluster, the newest first, and whether each is its default."""
        listed = await self.account.all(
            "eks.describe_addon_versions",
            "addons",
            **given(addonName=name, kubernetesVersion=kubernetes),
        )
        versions = {
            each["addonVersion"]: bool(kubernetes)
            and any(
                c.get("defaultVersion") and c["clusterVersion"] == kubernetes
                for c in each["compatibilities"]
            )
            for addon in listed
            for each in addon["addonVersions"]
        }
        return {version: versions[version] for version in sorted(versions, key=_rank, reverse=True)}

    def _version(self, change: Change, catalogue: dict[str, bool]) -> str:
        state, wanted = change.state, (change.after or {}).get("addon_version")
        if wanted == UNKNOWN or (change.before and wanted == change.before["addon_version"]):
            return str(wanted)
        if not catalogue:
            raise StateError(
                f"{state.source.at('resource_id')}AWS has no add-on "
                f"'{state.address.name}' for this cluster"
            )
        if wanted and wanted not in catalogue:
            raise StateError(
                f"{state.source.at('addon_version')}{state.address.name} has no version "
                f"{wanted} that "
                f"fits the cluster. These do: {join_truncated(list(catalogue), 5)}."
            )
        return str(
            wanted or next((version for version, default in catalogue.items() if default), UNKNOWN)
        )

    async def _check_values(self, state: State, name: str, version: str, values: Body) -> None:
        if version == UNKNOWN:
            return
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
            fault = jsonschema.exceptions.best_match(validator.iter_errors(values))
        except (ValueError, re.error, referencing.exceptions.Unresolvable) as error:
            raise AwsError("", "the add-on's schema cannot be read", 0) from error
        if fault:
            path = ("configuration_values", *fault.absolute_path)
            raise StateError(f"{state.source.at(*path)}{format_path(path)}: {fault.message[:300]}")
