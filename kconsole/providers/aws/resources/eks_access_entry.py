"""Manages EKS access entries, each declared in a file as a `state`: aws.eks.access_entry."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.change import Change
from kconsole.model.consent import ConsentKind
from kconsole.model.errors import nearest
from kconsole.model.state import Address
from kconsole.model.unknown import has_unknown, known_text
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import is_same_principal
from kconsole.providers.aws.eks import catalogue
from kconsole.providers.aws.eks.cluster_part import CLUSTER_NAME, ClusterPart
from kconsole.providers.aws.eks.cluster_updates import (
    AUTO_MODE_ENABLED,
    CREATOR_IS_ADMIN,
    authentication_mode,
)
from kconsole.providers.aws.eks.descriptions import (
    camel_case_parameters,
    from_eks_description,
    with_keys_spelled_as,
)
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName
from kconsole.providers.aws.iam.roles import check_role, role_references
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore
from kconsole.providers.aws.resource_type import Argument, AwsWriter, PendingCall
from kconsole.providers.aws.values import matching, sorted_texts, without_empty

_STANDARD = "STANDARD"
_GROUPS_AND_USERNAME = ("kubernetes_groups", "username")
"""For a node's entry, EKS chooses these."""
_CLUSTER_ADMIN = {
    "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
    "accessScope": {"type": "cluster"},
}
_ACCESS_POLICY_ARN = re.compile(r"arn:[\w-]+:eks::aws:cluster-access-policy/.+")
_SERVICE_LINKED_PATH = ":role/aws-service-role/"
_SERVICE_LINKED_POLICIES = (
    "AmazonEKSBlockStorageClusterPolicy",
    "AmazonEKSClusterInsightsPolicy",
    "AmazonEKSComputeClusterPolicy",
)
"""EKS gives these only to service-linked roles, which its list of policies does not tell."""


def _normalize_policies(policies: list[Any]) -> list[Body]:
    """Sort access policies by ARN, in EKS's spelling; raise ValueError for a malformed one."""
    normalized = {}
    for policy in (with_keys_spelled_as(each, "policyArn", "accessScope") for each in policies):
        scope = with_keys_spelled_as(policy.get("accessScope", {}), "type", "namespaces")
        namespaces = scope.get("namespaces") or []
        expected = "namespace" if namespaces else "cluster"
        if (
            "policyArn" not in policy
            or scope.get("type") != expected
            or not isinstance(namespaces, list)
        ):
            raise ValueError(
                "each has a policyArn, and an accessScope that is {type: cluster} or "
                "{type: namespace, namespaces: [NAME]}"
            )
        # An ARN that is known only after the apply gives no known text, and is not checked.
        if (arn := known_text(policy["policyArn"])) and not _ACCESS_POLICY_ARN.fullmatch(arn):
            raise ValueError(
                "a policyArn is written as arn:aws:eks::aws:cluster-access-policy/NAME"
            )
        if str(policy["policyArn"]) in normalized:
            raise ValueError(
                f"{policy['policyArn']} is given twice, and AWS keeps one scope for it"
            )
        scope = without_empty(type=expected, namespaces=sorted_texts(namespaces))
        normalized[str(policy["policyArn"])] = {
            "policyArn": policy["policyArn"],
            "accessScope": scope,
        }
    return [normalized[arn] for arn in sorted(normalized)]


class AccessEntry(ClusterPart):
    """An IAM principal's access to a cluster, with its access policies."""

    kind = aws_kinds.ACCESS_ENTRY
    stage = 3
    naming_arguments = ("principal_arn",)
    create_operation = "eks.CreateAccessEntry"
    arguments = {
        "cluster_name": CLUSTER_NAME,
        "principal_arn": Argument(
            required=True,
            immutable=True,
            normalize=matching(r"arn:[\w-]+:(iam|sts)::\d+:.+", "arn:aws:iam::ACCOUNT:role/NAME"),
            help="An IAM role or user.",
        ),
        "type": Argument(
            immutable=True,
            normalize=matching("[A-Z0-9_]+", "STANDARD or EC2_LINUX"),
            help="STANDARD, or a node's type such as EC2_LINUX.",
        ),
        "kubernetes_groups": Argument(
            list, empty=[], normalize=sorted_texts, help="The groups that RBAC sees it in."
        ),
        "username": Argument(help="Its name in Kubernetes; by default EKS chooses one."),
        "access_policies": Argument(
            list,
            empty=[],
            normalize=_normalize_policies,
            help="The whole set, with a policyArn and an accessScope each.",
        ),
        "tags": tags.TAGS,
    }
    read_only = ("access_entry_arn", "resource_id")
    uid_attribute = "access_entry_arn"
    has_name = False
    grants_access = True
    update_resets_the_rest = True
    columns = ("type", "policies", "groups")
    template = {
        "cluster_name": "demo",
        "principal_arn": "arn:aws:iam::123456789012:role/example",
        "access_policies": [
            {
                "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy",
                "accessScope": {"type": "cluster"},
            }
        ],
    }

    def default_state_id(self, body: Body) -> str:
        """Label the entry in an exported file by its cluster and its principal."""
        account, _, principal = body["principal_arn"].rpartition("::")[2].partition(":")
        return f"{body['cluster_name']}-access-{account}-{principal.replace('/', '-')}"

    async def list_names(self, cluster: str) -> Iterable[str]:
        """List a cluster's principals; none if it has only the aws-auth ConfigMap."""
        try:
            return await self.account.list_all(
                "eks.list_access_entries", "accessEntries", clusterName=cluster
            )
        except AwsError as error:
            if _is_config_map_only(error):
                return []
            raise

    async def read_named(self, cluster: str, name: str) -> Body | None:
        """Read a principal's entry with its access policies; None if it has no entry.

        A node's entry gets no groups or username, which EKS chooses. `not_carried` names the
        settings that no argument can hold.
        """
        identifier = {"clusterName": cluster, "principalArn": name}
        try:
            found = await self.account.call("eks.describe_access_entry", **identifier)
            policies = await self.account.list_all(
                "eks.list_associated_access_policies", "associatedAccessPolicies", **identifier
            )
        except AwsError as error:
            if error.is_not_found or _is_config_map_only(error):
                return None
            raise
        live = from_eks_description(found["accessEntry"], keep=(*self.arguments, *self.read_only))
        scoped = [{key: each[key] for key in ("policyArn", "accessScope")} for each in policies]
        left_to_eks = dict.fromkeys(_GROUPS_AND_USERNAME) if live["type"] != _STANDARD else {}
        live["not_carried"] += [
            f"access_policies.{n}" for each in policies for n in fields_unknown_to_botocore(each)
        ]
        return live | left_to_eks | {"access_policies": scoped}

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        return [*super().referenced_resources(body), *role_references(body["principal_arn"])]

    async def check(self, findings: Findings) -> None:
        """Refuse an entry whose principal, arguments, policies or cluster EKS would not take."""
        principal = findings.change.state.address.name
        if _SERVICE_LINKED_PATH in principal or ":assumed-role/" in principal:
            findings.refuse(
                "EKS takes no service-linked role and no session: name a role or a user",
                field="principal_arn",
            )
        if not findings.is_delete:
            _check_arguments(findings)
            await _check_new_policies(findings)
        if findings.is_create:
            await check_role(findings, principal, field="principal_arn")
            _allow_for_entry_made_by_eks(findings)
            with findings.warn_if_cannot_check("whether its cluster takes access entries"):
                if authentication_mode(await self.require_cluster(findings)) == "CONFIG_MAP":
                    findings.refuse(
                        "its cluster takes no access entries: set its access_config to "
                        "{authenticationMode: API_AND_CONFIG_MAP}",
                        field="cluster_name",
                    )

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Ask before the caller or nodes lose access, unless the cluster is deleted too."""
        await super().review(findings, refused)
        address, before = findings.change.state.address, findings.before
        cluster = findings.planned_change(aws_kinds.CLUSTER, name=address.scope)
        is_new = findings.after and not before
        sets_policies = "access_policies" in findings.change.state.body
        # When the plan turns on access entries, EKS makes an admin's entry for the cluster's
        # creator. A new entry may be that one, so judge its policies against an admin's.
        may_narrow_creator = is_new and sets_policies and _enables_access_entries(cluster)
        if cluster and may_narrow_creator and dig(cluster.after, *CREATOR_IS_ADMIN, default=True):
            before = findings.after | {"access_policies": [_CLUSTER_ADMIN]}
        is_cluster_deleted = cluster and not cluster.after
        if not before or is_cluster_deleted or not _removes_rights(before, findings.after):
            return
        if before.get("type", _STANDARD) != _STANDARD:  # Every other type is for nodes.
            findings.require_consent(
                ConsentKind.ROLE_IN_USE, "the nodes that have this role lose their access"
            )
        with findings.warn_if_cannot_check("whether this is your own access"):
            if is_same_principal(address.name, await self.account.caller()):
                how = "may take rights from" if findings.after else "removes"
                reason = f"this {how} your own access to the cluster {address.scope}"
                findings.require_consent(ConsentKind.OWN_ACCESS, reason)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        names = (name for name in self.arguments if name != "access_policies")
        return PendingCall("eks.create_access_entry", camel_case_parameters(after, names))

    async def create(self, writer: AwsWriter, after: Body, options: Body) -> None:
        await super().create(writer, after, options)
        await _set_policies(writer, after, old=[], new=after.get("access_policies", []))

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Set an entry's groups and username, then its access policies, then its tags."""
        if not changed.keys().isdisjoint(_GROUPS_AND_USERNAME):
            # Send both, since EKS resets one that is left out.
            parameters = camel_case_parameters(live | changed, _GROUPS_AND_USERNAME)
            await writer.call("eks.update_access_entry", **_id_parameters(live), **parameters)
        if "access_policies" in changed:
            old = self.arguments_of(live).get("access_policies", [])
            await _set_policies(writer, live, old, changed["access_policies"])
        await tags.update_eks(writer, live["access_entry_arn"], live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call("eks.delete_access_entry", **_id_parameters(live))

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        """Return the entry's type, access policies and Kubernetes groups."""
        policies = "; ".join(map(_policy_label, live["access_policies"]))
        return live["type"] or "", policies, ",".join(live["kubernetes_groups"] or ())

    async def is_auto_created(self, live: Body, reads: AccountReads) -> bool:
        """Recognise the entries for EKS's own role, and for the nodes that it manages."""
        principal, cluster = live["principal_arn"], live["cluster_name"]
        if _SERVICE_LINKED_PATH in principal or live["type"] == "FARGATE_LINUX":
            return True
        if live["type"] == _STANDARD:
            return False
        roles = [each["node_role"] for each in await reads.list_once(aws_kinds.NODEGROUP, cluster)]
        clusters = await reads.list_once(aws_kinds.CLUSTER, "")
        roles += (dig(c, "compute_config", "nodeRoleArn") for c in clusters if c["name"] == cluster)
        return principal in roles


def _policy_label(policy: Body) -> str:
    """Shorten an access policy for a list, as in `View in shop`."""
    name: str = policy["policyArn"].rpartition("/")[2]
    name = name.removeprefix("AmazonEKS").removesuffix("Policy")
    namespaces = dig(policy, "accessScope", "namespaces")
    return f"{name} in {','.join(namespaces)}" if namespaces else name


def _enables_access_entries(cluster: Change | None) -> bool:
    """Tell whether a cluster exists after a change, and had no access entries before it.

    It had none if it is new, or used only the aws-auth ConfigMap.
    """
    return bool(
        cluster and cluster.after and authentication_mode(cluster.before or {}) == "CONFIG_MAP"
    )


def _allow_for_entry_made_by_eks(findings: Findings) -> None:
    """Let an entry's create become an update, if EKS may create the entry first.

    EKS does so when the same plan turns on the cluster's access entries, or its Auto Mode.
    """
    cluster = findings.planned_change(aws_kinds.CLUSTER, findings.change.state.address.scope)
    if not (cluster and cluster.before):
        return
    was_auto, is_auto = (dig(each, *AUTO_MODE_ENABLED) for each in (cluster.before, cluster.after))
    if _enables_access_entries(cluster) or (is_auto and not was_auto):
        findings.change = replace(findings.change, may_find_it_made=True)
        findings.note(
            "EKS may make this entry first, as it does an admin's for the cluster's creator. It is "
            "then updated, and keeps what this leaves out."
        )


def _is_config_map_only(error: AwsError) -> bool:
    """Recognise the answer of a cluster that has only the aws-auth ConfigMap."""
    return error.code == "InvalidRequestException" and "authentication mode" in str(error).lower()


def _id_parameters(body: Body) -> Body:
    """Return the parameters by which EKS calls name an access entry."""
    return camel_case_parameters(body, ("cluster_name", "principal_arn"))


def _check_arguments(findings: Findings) -> None:
    """Refuse groups, a username or policies on a node's entry, and any `system:` group."""
    after = findings.after
    if after.get("type", _STANDARD) != _STANDARD and not has_unknown(after["type"]):
        for name in _GROUPS_AND_USERNAME:
            if name in after:
                findings.refuse(
                    f"only an entry of the type {_STANDARD} can have {name}", field=name
                )
        # The type EC2 is for Auto Mode's nodes, whose entry does have a policy.
        if findings.changes("access_policies") and after["type"] != "EC2":
            findings.refuse(
                f"an entry of the type {after['type']} takes no policies", field="access_policies"
            )
    for group in after.get("kubernetes_groups", ()):
        if group.startswith("system:") and findings.changes("kubernetes_groups"):
            findings.refuse(
                f"EKS refuses the group {group}: use an access policy", field="kubernetes_groups"
            )


async def _check_new_policies(findings: Findings) -> None:
    """Refuse a policy that EKS would not associate, which it says only once the entry is made."""
    old, new = (
        {known_text(policy["policyArn"]) for policy in body.get("access_policies", ())}
        for body in (findings.before, findings.after)
    )
    # An ARN that is known only after the apply is empty here, and is checked before its write.
    names_by_arn = {arn: arn.rpartition("/")[2] for arn in sorted(new - old) if arn}
    if not names_by_arn:
        return
    for name in names_by_arn.values():
        if name in _SERVICE_LINKED_POLICIES:
            findings.refuse(f"{name} is only for service-linked roles", field="access_policies")
    with findings.warn_if_cannot_check("whether EKS has its access policies"):
        offered = await catalogue.access_policies(findings.reads.account)
        for arn, name in names_by_arn.items():
            if arn not in offered.values():
                near = nearest(name, offered)  # By name, since all the ARNs are much alike.
                advice = f" Did you mean '{offered[near]}'?" if near else ""
                findings.refuse(f"EKS has no access policy {arn}.{advice}", field="access_policies")


def _removes_rights(before: Body, after: Body) -> bool:
    """Tell whether an entry is deleted, loses a group or a policy, or gets another username."""
    lists = ("kubernetes_groups", "access_policies")
    has_lost = any(
        each not in after.get(name, ()) for name in lists for each in before.get(name, ())
    )
    return not after or has_lost or before.get("username") != after.get("username")


async def _set_policies(writer: AwsWriter, entry: Body, old: list[Body], new: list[Body]) -> None:
    """Associate before disassociating, so that the principal is never left with neither."""
    for policy in (each for each in new if each not in old):
        await writer.call("eks.associate_access_policy", **_id_parameters(entry), **policy)
    for arn in sorted({each["policyArn"] for each in old} - {each["policyArn"] for each in new}):
        await writer.call("eks.disassociate_access_policy", **_id_parameters(entry), policyArn=arn)


RESOURCE_TYPE = AccessEntry
