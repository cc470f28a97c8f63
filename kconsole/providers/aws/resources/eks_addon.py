"""Manages EKS add-ons, each declared in a file as a `state`: aws.eks.addon."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig, fold_key, format_path
from kconsole.model.change import Action, Change, Note, WriteOption
from kconsole.model.errors import InputError
from kconsole.model.resource import QuickEdit, Resource
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated, version_numbers
from kconsole.model.unknown import UNKNOWN, Unknown, has_unknown, known_text
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import Account, AwsError
from kconsole.providers.aws.eks import addon_conflicts, catalogue, order
from kconsole.providers.aws.eks.cluster_part import CLUSTER_NAME, ClusterPart
from kconsole.providers.aws.eks.descriptions import from_eks_description
from kconsole.providers.aws.eks.resource_type import EksResourceType, Update
from kconsole.providers.aws.findings import Findings, ResourceName, changed_arguments
from kconsole.providers.aws.iam import identities
from kconsole.providers.aws.iam.roles import role_references
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWrite,
    AwsWriter,
    Order,
    PendingCall,
    WrongDespitePlaceholdersError,
)
from kconsole.providers.aws.values import as_text, items_if_known, without_empty
from kconsole.yamlio.reader import load_document, load_documents

_VERSION_CACHE_SECONDS = 300
"""How long the console's list of add-ons keeps the available versions that it has read."""
_UPDATE_ADDON_ARGUMENTS = (
    "addon_version",
    "service_account_role_arn",
    "configuration_values",
    "pod_identity_associations",
)


def _parse_values_leniently(text: str | None) -> Any:
    """Parse configuration values as AWS does, where a repeated key's last value counts.

    Return the text itself if it is neither JSON nor YAML, and None if it is empty.
    """
    with suppress(ValueError, TypeError):
        return json.loads(text or "")
    with suppress(InputError):
        return next(filter(None, load_documents(text or "", "values", last_key_wins=True)), None)
    return text


def _parse_values_strictly(values: Any) -> Any:
    """Parse configuration values: AWS reformats their text, so texts cannot be compared."""
    try:
        parsed = (load_document(values, "the text") or {}) if isinstance(values, str) else values
    except InputError as error:
        # The text may hold UNKNOWN placeholders for values that exist only after the apply, and
        # may parse once those are filled in. A repeated key, which only the lenient parser takes,
        # stays wrong unless that key holds a placeholder itself.
        if UNKNOWN not in str(error) and isinstance(_parse_values_leniently(values), dict):
            raise WrongDespitePlaceholdersError(str(error)) from None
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


class Addon(ClusterPart, EksResourceType):
    """An EKS add-on, whose scope is its cluster."""

    kind = aws_kinds.ADDON
    is_checked_for_problems = True
    create_operation = "eks.CreateAddon"
    arguments = {
        "resource_id": Argument(immutable=True, help="The add-on's name, such as coredns."),
        "cluster_name": CLUSTER_NAME,
        "addon_version": Argument(help="By default, the one that AWS picks for the cluster."),
        "service_account_role_arn": Argument(help="The IAM role of its service account."),
        "configuration_values": Argument(
            (dict, str),
            empty={},
            normalize=_parse_values_strictly,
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
            normalize=addon_conflicts.normalize_mode, help="OVERWRITE, PRESERVE or NONE."
        ),
        "preserve": Argument(bool),
        "client_request_token": Argument(),
    }
    read_only = ("addon_arn", "status")
    stage = 5
    columns = ("version", "status", "newer", "health")
    template = {"resource_id": "kube-proxy", "cluster_name": "demo"}
    timeouts = {"create": 2400, "update": 1200, "delete": 2400}
    uid_attribute = arn_attribute = "addon_arn"
    editor_defaults = {"resolve_conflicts": "PRESERVE"}
    list_interval = 10

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        self._version_cache: dict[tuple[str, str], tuple[float, Sequence[str] | None]] = {}
        """By cluster and add-on: when its versions were read, and those; None if that failed."""

    async def list_names(self, cluster: str) -> Iterable[str]:
        return await self.account.list_all("eks.list_addons", "addons", clusterName=cluster)

    async def read_named(self, cluster: str, name: str) -> Body | None:
        """Read an add-on, with its pod identities; None if it does not exist."""
        found = await self.account.find("eks.describe_addon", clusterName=cluster, addonName=name)
        if found is None:
            return None
        made_by_aws = ("addon_name", "publisher", "owner", "marketplace_information")
        live = from_eks_description(
            found["addon"], keep=(*self.arguments, *self.read_only), ignore=made_by_aws
        )
        # `not_carried` names the fields that are set, and neither kept nor ignored above: an export
        # would lose them. The default namespace is no loss.
        if dig(found["addon"], "namespaceConfig", "namespace") == "kube-system":
            live["not_carried"].remove("namespace_config")
        # EKS returns pod identities only as ARNs, some perhaps of deleted ones: look each up.
        associations = [
            await self.account.find(
                "eks.describe_pod_identity_association",
                clusterName=cluster,
                associationId=arn.rpartition("/")[2],
            )
            for arn in live["pod_identity_associations"] or ()
        ]
        return live | {
            "name": name,
            "resource_id": name,  # The argument by which files name an add-on.
            "configuration_values": _parse_values_leniently(live["configuration_values"]),
            "pod_identity_associations": [
                {key: each["association"][key] for key in ("serviceAccount", "roleArn")}
                for each in associations
                if each
            ],
        }

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        roles = [each["roleArn"] for each in items_if_known(body.get("pod_identity_associations"))]
        return [
            *super().referenced_resources(body),
            *role_references(body.get("service_account_role_arn"), *roles),
        ]

    def order(self, state: State, live: Body | None) -> Order:
        """Put an add-on after its cluster's nodes; or, if nodes need it, before any new ones."""
        return order.of_addon(state, live, super().order(state, live))

    def create_call(self, after: Body, options: Body) -> PendingCall:
        """Build CreateAddon from the planned arguments, and options such as resolve_conflicts."""
        parameters = without_empty(
            **_write_parameters(after, after, options),
            tags=after.get("tags"),
            clientRequestToken=options.get("client_request_token"),
        )
        return PendingCall("eks.create_addon", parameters)

    def updates(self, before: Body, after: Body, changed: Body, options: Body) -> Iterator[Update]:
        """Yield the one UpdateAddon call for the `changed` arguments; none for tags alone."""
        # `before` and `after` hold all its arguments, and `options` has resolve_conflicts.
        if not changed.keys().isdisjoint(_UPDATE_ADDON_ARGUMENTS):
            # Resend unchanged arguments, since EKS drops a role that is left out; but not the pod
            # identities, which it would create anew.
            resent = {
                name: after[name]
                for name in _UPDATE_ADDON_ARGUMENTS
                if name in after and name != "pod_identity_associations"
            }
            if not isinstance(resent.get("configuration_values", {}), dict):
                del resent["configuration_values"]  # The live text is no map, so leave it be.
            parameters = _write_parameters(before, resent | changed, options)
            yield Update(PendingCall("eks.update_addon", parameters), changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        """Start to delete an add-on. With `preserve`, its software keeps running in the cluster."""
        await writer.call(
            "eks.delete_addon", **_name_parameters(live), preserve=options["preserve"]
        )

    def write_options(self, change: Change[AwsWrite]) -> Iterable[tuple[WriteOption, Note]]:
        """Yield the plan screen's switch for this change, with a note on its effect.

        A delete has `preserve`, which is on by default only if the add-on failed to take over a
        self-managed installation. A create or an UpdateAddon has `resolve_conflicts`.
        """
        state = change.state
        chosen = {**state.body, **state.options.write_options}  # The screen outranks the file.
        if change.action is Action.DELETE:
            is_self_managed = addon_conflicts.create_failed_on_conflict(change.live or {})
            preserve = bool(chosen.get("preserve", is_self_managed))
            effect = "keeps running, unmanaged" if preserve else "is removed from the cluster"
            yield (
                WriteOption(name="preserve", value=preserve, choices=(False, True)),
                Note(
                    f"preserve is {str(preserve).lower()}: its software {effect}",
                    warning=not preserve,
                ),
            )
        elif change.action is Action.CREATE or changed_arguments(change) & {
            *_UPDATE_ADDON_ARGUMENTS
        }:
            yield addon_conflicts.write_option(change)

    def is_failed_create(self, live: Body) -> bool:
        """Tell whether the add-on's create failed on a conflict, so that it can be sent again."""
        return addon_conflicts.create_failed_on_conflict(live)

    def explain_failure(self, message: str, codes: Sequence[str], *, is_create: bool) -> str:
        """Add advice on `resolve_conflicts` to the message, if the codes include a conflict."""
        return addon_conflicts.with_advice(message, codes, is_create=is_create)

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Review a change as the base class does, and warn of a role that its pods cannot use."""
        await super().review(findings, refused)
        if not findings.is_delete and findings.changes("service_account_role_arn"):
            await identities.warn_if_addon_cannot_assume_role(findings)

    async def check(self, findings: Findings) -> None:
        """Check a planned change's roles, version and values, and fill in AWS's default version."""
        # If the same plan creates the cluster, resolve_conflicts defaults to OVERWRITE.
        addon_conflicts.overwrite_in_new_cluster(findings)
        after, name = findings.after, findings.change.state.address.name
        # Skip a delete (no `after`) or a change of tags alone. A create sets `resource_id`.
        if not (after and findings.changes_any((*_UPDATE_ADDON_ARGUMENTS, "resource_id"))):
            return None
        await identities.check_addon_roles(findings)
        try:
            cluster = await self.require_cluster(findings)
            kubernetes = known_text(cluster.get("version"))  # Empty if known only after the apply.
            compatible = await catalogue.addon_versions(self.account, name, kubernetes)
            version = _choose_version(findings, compatible)
        except AwsError as error:
            return findings.note(f"the version and values were not checked: {error}")
        findings.set_after(after | {"addon_version": version})
        if self.lowers_version(findings):
            findings.warn("this takes it back to an older version")
        return await self._check_values(findings, name, version)

    async def _check_values(self, findings: Findings, name: str, version: str) -> None:
        """Refuse a change whose planned configuration values break the schema of this version."""
        values = findings.after.get("configuration_values")
        if not (values and isinstance(values, dict)) or has_unknown([values, version]):
            return None
        try:
            violation = await catalogue.schema_violation(self.account, name, version, values)
        except AwsError as error:
            return findings.note(f"the values were not checked: {error}")
        if violation:
            path_in_values, complaint = violation
            path = ("configuration_values", *path_in_values)
            findings.refuse(f"{format_path(path)}: {complaint}", field=path)
        return None

    def lowers_version(self, findings: Findings) -> bool:
        """Tell whether a change takes an add-on to an older version."""
        # A version that is missing, or known only after the apply, reads as empty.
        old, new = (
            known_text(each.get("addon_version")) for each in (findings.before, findings.after)
        )
        return bool(new) and version_numbers(new) < version_numbers(old)

    def describe_update_parameters(self, live: Body) -> Body:
        """Return DescribeUpdate's parameters for an add-on, whose name is its `resource_id`."""
        return {"name": live["cluster_name"], "addonName": live["resource_id"]}

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        """Return the add-on's version, its status, any newer version, and its health issues."""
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
        """Name the newest compatible version; empty if none is newer, "?" if AWS will not say."""
        installed, key = live["addon_version"], self.scope_and_name(live)
        read_at, versions = self._version_cache.get(key, (-math.inf, None))
        if time.monotonic() - read_at > _VERSION_CACHE_SECONDS:
            versions = None
            with suppress(AwsError):
                versions = await self._fetch_versions(live)
            self._version_cache[key] = time.monotonic(), versions
        if versions is None:
            return "?"
        newer = next((v for v in versions if version_numbers(v) > version_numbers(installed)), "")
        # To keep the column narrow, show "-eksbuild.N" only where nothing else differs.
        release = newer.partition("-")[0]
        return newer if installed.startswith(f"{release}-") else release

    async def _fetch_versions(self, live: Body) -> Sequence[str]:
        """Fetch the versions that fit an installed add-on's cluster, the newest first."""
        response = await self.account.call("eks.describe_cluster", name=live["cluster_name"])
        addon_name, kubernetes = live["resource_id"], response["cluster"]["version"]
        return list(await catalogue.addon_versions(self.account, addon_name, kubernetes))


def _name_parameters(body: Body) -> Body:
    """Return the parameters by which EKS calls name an add-on. Its `resource_id` is its name."""
    return {"clusterName": body["cluster_name"], "addonName": body["resource_id"]}


def _write_parameters(addon: Body, arguments: Body, options: Body) -> Body:
    """Build the parameters with which CreateAddon or UpdateAddon sets these arguments.

    `addon` gives only the names of the add-on and its cluster.
    """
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


def _choose_version(findings: Findings, compatible: dict[str, bool]) -> str:
    """Return the add-on version that the change asks for, or else AWS's default, or else UNKNOWN.

    `compatible` maps each version that the cluster supports to whether it is the default. `refuse`
    raises for any other version, and for a jump over one that vpc-cni must pass through.
    """
    name = findings.change.state.address.name
    desired: str = findings.after.get("addon_version", "")
    if desired == findings.before.get("addon_version") or isinstance(desired, Unknown):
        return desired
    if not compatible:
        findings.refuse(f"AWS has no add-on '{name}' for this cluster", field="resource_id")
    if not desired:
        return next((version for version, is_default in compatible.items() if is_default), UNKNOWN)
    if desired not in compatible:
        findings.refuse(
            f"{name} has no version {desired} that fits the cluster. These do: "
            f"{join_truncated(list(compatible), 5)}.",
            field="addon_version",
        )
    installed = findings.before.get("addon_version", "")
    intermediate = catalogue.required_intermediate_version(name, installed, desired, compatible)
    if intermediate is not None:  # It is empty if one is needed, but none fits the cluster.
        rule = f"AWS moves {name} by one minor version at a time"
        if intermediate:
            findings.refuse(f"{rule}: go to {intermediate} first", field="addon_version")
        findings.warn(f"{rule}, and may refuse this: no version in between fits the cluster")
    return desired


RESOURCE_TYPE = Addon
