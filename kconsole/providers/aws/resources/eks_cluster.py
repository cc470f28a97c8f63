"""Manages EKS clusters, each declared in a file as a `state`: aws.eks.cluster."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig, has_path, put, without
from kconsole.model.change import Action, Change, ExplainedState
from kconsole.model.consent import ConsentKind
from kconsole.model.resource import Resource, Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import ROLE_ARN
from kconsole.providers.aws.eks import cluster_checks, version_checks
from kconsole.providers.aws.eks.cluster_part import cluster_contents_key
from kconsole.providers.aws.eks.cluster_updates import (
    AUTO_MODE_ENABLED,
    AUTO_MODE_SWITCHES,
    CONTROL_PLANE_ARGUMENTS,
    CREATOR_IS_ADMIN,
    cluster_updates,
)
from kconsole.providers.aws.eks.descriptions import (
    camel_case_parameters,
    from_eks_description,
    with_keys_spelled_as,
    with_one_of,
)
from kconsole.providers.aws.eks.resource_type import VERSION, EksResourceType, Update
from kconsole.providers.aws.eks.subnets import SUBNET_IDS, subnet_references
from kconsole.providers.aws.eks.upgrade import upgrade_states
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.roles import check_role, role_references
from kconsole.providers.aws.resource_type import Argument, AwsWrite, AwsWriter, Order, PendingCall
from kconsole.providers.aws.values import matching, with_sorted_lists, without_empty

_SWITCHES_OMITTED_UNTIL_ENABLED = (
    *AUTO_MODE_SWITCHES,
    ("deletion_protection",),
    ("zonal_shift_config", "enabled"),
)
"""AWS leaves these out of a cluster on which they have never been on."""
_AUTO_MODE_ROLLBACK_SECONDS = 13 * 3600
"""EKS gives its nodes 12 hours to go back, and then takes the control plane."""


def _normalize_vpc_config(config: Body) -> Body:
    """Sort the lists, and drop the keys that AWS fills in."""
    settable = {
        key: value
        for key, value in config.items()
        if key not in ("vpcId", "clusterSecurityGroupId") and value is not None
    }
    return with_sorted_lists(settable)


def _normalize_logging(logging: Any) -> Body:
    """Keep just the log types that are enabled, in one sorted group."""
    try:
        groups = with_keys_spelled_as(logging, "clusterLogging").get("clusterLogging") or ()
        enabled = sorted({each for group in groups if group["enabled"] for each in group["types"]})
    except (KeyError, TypeError):
        raise ValueError(
            "it is written as {clusterLogging: [{types: [api], enabled: true}]}"
        ) from None
    return {"clusterLogging": [{"types": enabled, "enabled": True}]} if enabled else {}


def _normalize_compute(config: Body) -> Body:
    """Spell Auto Mode's compute_config as EKS does, with its pools sorted."""
    return with_sorted_lists(with_keys_spelled_as(config, "enabled", "nodePools", "nodeRoleArn"))


def _normalize_network_config(config: Body) -> Body:
    """Drop the IPv6 range, which AWS picks."""
    return {key: value for key, value in config.items() if key != "serviceIpv6Cidr"}


class EksCluster(EksResourceType):
    """An EKS control plane."""

    kind = aws_kinds.CLUSTER
    create_operation = "eks.CreateCluster"
    arguments = {
        "resource_id": Argument(immutable=True, help="The cluster's name."),
        "role_arn": Argument(
            required=True,
            immutable=True,
            normalize=matching(*ROLE_ARN),
            help="The control plane's IAM role.",
        ),
        "version": VERSION,
        "resources_vpc_config": Argument(
            dict,
            required=True,
            merges=True,
            normalize=_normalize_vpc_config,
            help="Subnets, security groups and endpoint access.",
        ),
        "kubernetes_network_config": Argument(
            dict, merges=True, normalize=_normalize_network_config
        ),
        "logging": Argument(
            dict,
            empty={},
            normalize=_normalize_logging,
            help="The control plane's logs that are on.",
        ),
        "encryption_config": Argument(list, immutable=True, can_be_added=True),
        "outpost_config": Argument(dict, immutable=True, merges=True),
        "access_config": Argument(
            dict,
            merges=True,
            normalize=lambda given: with_one_of(
                with_keys_spelled_as(given, "authenticationMode", CREATOR_IS_ADMIN[1]),
                "authenticationMode",
                cluster_checks.AUTH_MODES,
            ),
            help="Its authenticationMode: CONFIG_MAP, API_AND_CONFIG_MAP or API.",
        ),
        "deletion_protection": Argument(bool, empty=False),
        "upgrade_policy": Argument(
            dict,
            normalize=lambda given: with_one_of(
                with_keys_spelled_as(given, "supportType"), "supportType", ("STANDARD", "EXTENDED")
            ),
            help="Its supportType: STANDARD or EXTENDED.",
        ),
        "compute_config": Argument(
            dict,
            merges=True,
            empty={"enabled": False},
            normalize=_normalize_compute,
            help="Auto Mode's nodes.",
        ),
        "storage_config": Argument(
            dict,
            empty={"blockStorage": {"enabled": False}},
            normalize=lambda given: with_keys_spelled_as(given, "blockStorage"),
            help="Auto Mode's volumes.",
        ),
        "zonal_shift_config": Argument(dict, empty={"enabled": False}),
        "remote_network_config": Argument(
            dict,
            empty={},
            normalize=lambda given: without_empty(
                **with_keys_spelled_as(given, "remoteNodeNetworks", "remotePodNetworks")
            ),
            help="The networks of hybrid nodes.",
        ),
        **dict.fromkeys(CONTROL_PLANE_ARGUMENTS, Argument(dict, merges=True)),
        "tags": tags.TAGS,
    }
    write_only = {
        "client_request_token": Argument(),
        "bootstrap_self_managed_addons": Argument(
            bool, help="Whether a new cluster gets unmanaged vpc-cni, kube-proxy and coredns."
        ),
    }
    read_only = (
        "arn",
        "status",
        "endpoint",
        "certificate_authority",
        "platform_version",
        "identity",
    )
    stage = 2
    arn_attribute = "arn"
    columns = ("version", "status", "platform_version")
    template = {
        "resource_id": "example",
        "role_arn": "arn:aws:iam::123456789012:role/eks",
        "resources_vpc_config": {"subnetIds": ["subnet-a", "subnet-b"]},
    }
    timeouts = dict.fromkeys(("create", "update", "delete"), 2400)
    destructive = True
    uid_attribute = "created_at"
    child_kind = aws_kinds.ADDON

    async def read(self, address: Address) -> Body | None:
        """Read the cluster's arguments and read-only fields, in snake case; None if absent."""
        name = address.name
        found = await self.account.find("eks.describe_cluster", name=name)
        if found is None:
            return None
        # Any other field that is set is noted as lost in an export, except those to `ignore`.
        live = from_eks_description(
            found["cluster"], keep=(*self.arguments, *self.read_only), ignore=("name", "id")
        )
        return live | {"name": name, "resource_id": name}

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        names = await self.account.list_all("eks.list_clusters", "clusters")
        return await self.read_by_names(names, noun="cluster")

    async def attributes_known_before_plan(
        self, state: State, read: Callable[[], Awaitable[Body | None]]
    ) -> Body:
        """Read the cluster's OIDC issuer, so that an OIDC provider's URL can refer to it."""
        return without_empty(identity=dig(await read(), "identity"))

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        yield from role_references(body.get("role_arn"), dig(body, "compute_config", "nodeRoleArn"))
        yield from subnet_references(dig(body, *SUBNET_IDS))

    def order(self, state: State, live: Body | None) -> Order:
        """Order the change before those of the cluster's add-ons, node groups and the like.

        A change runs after whichever `provides` a key that it `needs`. A rollback to an earlier
        version comes after them instead, by needing a key that they all provide.
        """
        name, after_references = state.address.name, super().order(state, live)
        if state.present and version_checks.minor_version_change(live, state.body) < 0:
            return after_references.plus(needs=[cluster_contents_key(name)])
        return after_references.plus(provides=[ResourceName(self.kind, name)])

    async def adjust_planned_update(self, findings: Findings) -> None:
        """Correct an update's planned arguments, so that it shows only what AWS will change.

        An edit or an undo has an `edit_base`: the version that it started from. A switch that it
        removes from that version is turned off.
        """
        before, after = findings.before, findings.after
        if not has_path(before, CREATOR_IS_ADMIN):  # This setting counts only at creation.
            after = without(after, CREATOR_IS_ADMIN, tidy=True)
        state = findings.change.state
        for switch in _SWITCHES_OMITTED_UNTIL_ENABLED:
            was_set = state.edit_base and has_path(state.edit_base.body, switch)
            if was_set and not has_path(state.body, switch):
                after = put(after, switch, value=False)
            # AWS omits a switch that was never on, so setting that to false is no change.
            if dig(after, *switch) is False and not has_path(before, switch):
                after = without(after, switch, tidy=True)
        if dig(before, *AUTO_MODE_ENABLED) and not dig(after, *AUTO_MODE_ENABLED):
            after = after | {"compute_config": {"enabled": False}}  # Its pools and role go too.
        findings.set_after(after)
        cluster_checks.drop_node_role_without_pools(findings)

    async def check(self, findings: Findings) -> None:
        """Refuse a create, update or delete that EKS would, and ask before one that does harm."""
        if findings.is_delete:
            return await cluster_checks.check_delete(findings)
        if dig(findings.change.live, "status") == "FAILED":
            findings.refuse("it is FAILED, and EKS cannot update it. Delete it and make it again.")
        if findings.is_create:
            is_local = "outpost_config" in findings.after  # Its control plane runs on EC2.
            caller = trust.service_principal(f"{'ec2' if is_local else 'eks'}.amazonaws.com")
            await check_role(
                findings, findings.after["role_arn"], assumed_by=caller, field="role_arn"
            )
        elif findings.changes(*CREATOR_IS_ADMIN):
            findings.refuse("it counts only when the cluster is made", field=CREATOR_IS_ADMIN)
        await cluster_checks.check_settings(findings)
        return await version_checks.check_version(findings)

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Check an upgrade against the whole plan.

        For a new cluster, warn that the plan's Kubernetes objects go to an existing context, not to
        it.
        """
        if version_checks.minor_version_change(findings.before, findings.after) > 0:
            await version_checks.review_upgrade(findings)
        others = findings.other_changes.values()
        contexts = {other.target for other in others if other.state.target_ref.provider != "aws"}
        if findings.change.action is Action.CREATE and contexts:
            names = join_truncated(sorted(contexts))
            findings.warn(f"the Kubernetes states go to {names}, not to this new cluster")

    def timeout(self, change: Change[AwsWrite]) -> float:
        """Return the seconds to wait, which are many more for a rollback with Auto Mode."""
        is_rollback = version_checks.minor_version_change(change.before, change.after) < 0
        if is_rollback and dig(change.before, *AUTO_MODE_ENABLED):
            return _AUTO_MODE_ROLLBACK_SECONDS
        return super().timeout(change)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        """Build CreateCluster. Auto Mode forbids the self-managed default add-ons."""
        if dig(after, *AUTO_MODE_ENABLED):
            options = options | {"bootstrap_self_managed_addons": False}
        names = (name for name in (*self.arguments, *self.write_only) if name != "resource_id")
        parameters = camel_case_parameters(after | options, names)
        return PendingCall("eks.create_cluster", {"name": after["resource_id"], **parameters})

    def updates(self, before: Body, after: Body, changed: Body, options: Body) -> Iterable[Update]:
        """Split a change into EKS's update calls."""
        # The UPGRADE consent is the user's agreement to force it past EKS's insight checks.
        return cluster_updates(before, changed, force=ConsentKind.UPGRADE in options["consents"])

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call("eks.delete_cluster", name=live["name"])

    async def operation(self, resource: Resource, reads: AccountReads) -> Sequence[ExplainedState]:
        """Build the states that upgrade the cluster to the next version."""
        return await upgrade_states(resource, reads)

    async def settings_lost_in_export(self, live: Body) -> Sequence[str]:
        """Name what an export lacks: creation-only settings, and users' identity providers."""
        names = [*await super().settings_lost_in_export(live), "bootstrap_self_managed_addons"]
        if not has_path(live, CREATOR_IS_ADMIN):
            names.append(".".join(CREATOR_IS_ADMIN))
        try:
            if await self.account.list_all(
                "eks.list_identity_provider_configs",
                "identityProviderConfigs",
                clusterName=live["name"],
            ):
                names.append("identity providers for its users")
        except AwsError:
            names.append("identity providers for its users, if there are any")
        return names


RESOURCE_TYPE = EksCluster
