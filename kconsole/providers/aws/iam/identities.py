"""Judges whether pods can get their role: by a ServiceAccount's annotation, or by pod identity."""

import asyncio
from collections.abc import Iterator, Sequence

from kconsole.model import aws_kinds
from kconsole.model.answers import Answer
from kconsole.model.body import Body, dig
from kconsole.model.eks import EksClusterRef
from kconsole.model.identity import DEFAULT_AUDIENCE, RoleUse, ServiceAccount
from kconsole.model.resource import Fact, Kind
from kconsole.model.state import Address
from kconsole.model.unknown import UNKNOWN, has_unknown, known_text
from kconsole.providers.aws import secrets
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import account_and_role, oidc_issuer
from kconsole.providers.aws.findings import (
    ExpectedAccount,
    ExpectedResource,
    Findings,
    ResourceName,
)
from kconsole.providers.aws.iam import documents, trust
from kconsole.providers.aws.iam.roles import (
    TRUST_POLICY,
    check_role,
    policy_facts,
    summarize_policy,
)
from kconsole.providers.aws.values import items_if_known

_POD_IDENTITY_SERVICE = "pods.eks.amazonaws.com"
_ADDON_SERVICE_ACCOUNTS = {
    "vpc-cni": "kube-system/aws-node",
    "aws-ebs-csi-driver": "kube-system/ebs-csi-controller-sa",
    "aws-efs-csi-driver": "kube-system/efs-csi-controller-sa",
}
"""The ServiceAccount that gets an add-on's `service_account_role_arn`, where that is well known."""


def pod_identity_caller(association: Body) -> trust.Caller:
    """Describe how EKS asks for an association's role, with the session tags that it sends."""
    has_tags = not association.get("disable_session_tags")
    # None says that the request lacks the tag. One whose value is not known yet is left out.
    context = {
        f"aws:requesttag/{tag}": association[name] if has_tags else None
        for tag, name in (
            ("eks-cluster-name", "cluster_name"),
            ("kubernetes-namespace", "namespace"),
            ("kubernetes-service-account", "service_account"),
        )
        if known_text(association.get(name))
    }
    actions = ("sts:AssumeRole", "sts:TagSession") if has_tags else ("sts:AssumeRole",)
    return trust.Caller("Service", (_POD_IDENTITY_SERVICE,), actions, context)


def why_no_web_identity(role: Body, provider_arn: str, subject: str, audience: str) -> str:
    """Say what in a trust policy keeps a ServiceAccount's token out; empty if nothing.

    Without a `provider_arn`, any OIDC provider that the policy names will do. `subject` is the
    ServiceAccount's NAMESPACE/NAME, or empty for any.
    """
    document = role[TRUST_POLICY]
    reasons = []
    for arn in [provider_arn] if provider_arn else trust.federated_principals(document):
        issuer, claims = oidc_issuer(arn).lower(), {"aud": audience}
        claims["sub"] = f"system:serviceaccount:{subject.replace('/', ':')}" if subject else UNKNOWN
        context = {f"{issuer}:{claim}": value for claim, value in claims.items()}
        caller = trust.Caller("Federated", (arn,), ("sts:AssumeRoleWithWebIdentity",), context)
        reasons.append(trust.why_not_admitted(document, caller))
    if not reasons:
        return "" if has_unknown(document) else "names no OIDC provider"
    return reasons[0] if all(reasons) else ""  # One provider that admits it is enough.


class Identities:
    """Judges whether pods can assume their IAM roles, in the account as a plan will leave it.

    Each verdict is a `RoleUse`: its `fault` says what stops the pods, `unchecked` why it could not
    be judged, and `facts` are rows to show about the role's policies.
    """

    def __init__(self, expected_account: ExpectedAccount, *, with_policies: bool = False) -> None:
        """Take the account as a plan will leave it. `with_policies` lists each role's policies."""
        self._expected_account = expected_account
        self._account = expected_account.reads.account
        self._with_policies = with_policies

    async def uses(
        self, accounts: Sequence[ServiceAccount], wanted: EksClusterRef | None, *, with_others: bool
    ) -> Answer[RoleUse]:
        """Judge the role of each ServiceAccount, whether by annotation or by pod identity.

        `wanted` is the context's EKS cluster, if it is one. `with_others` adds every other pod
        identity association in the AWS account. An association's address has its cluster as the
        `scope`, and its ServiceAccount's NAMESPACE/NAME as the `name`.
        """
        notes, read_errors, cluster, associations = [], [], None, []
        try:
            cluster = await self._find_cluster(wanted)
            if cluster or with_others:
                scope = "" if with_others else dig(cluster, "resource_id")  # Empty is all clusters.
                associations = await self._expected_account.list_as_planned(
                    aws_kinds.POD_IDENTITY, scope
                )
        except AwsError as error:
            read_errors.append(f"the cluster and its pod identities: {error}")
        if not (cluster or read_errors):
            notes.append(
                "the context is not known as an EKS cluster of this account and region, so its "
                "issuer and pod identities are not checked"
            )
        accounts_by_name = {each.address.scoped_name: each for each in accounts} if cluster else {}
        verdicts = [
            self.judge_irsa(each.address.scoped_name, each.role_arn, cluster, each)
            for each in accounts
            if each.role_arn and not has_unknown(each.role_arn)
        ]
        for each in associations:
            is_in_cluster = each.address.scope == dig(cluster, "resource_id")
            account = accounts_by_name.get(each.address.name) if is_in_cluster else None
            if account or with_others:
                verdicts.append(self._judge_pod_identity(each, account))
        return Answer("roles of pods", await asyncio.gather(*verdicts), notes, read_errors)

    async def judge_irsa(
        self, subject: str, arn: str, cluster: Body | None, account: ServiceAccount | None = None
    ) -> RoleUse:
        """Judge whether a ServiceAccount can assume a role with its cluster's OIDC token (IRSA).

        `subject` is NAMESPACE/NAME, or empty for any. Without a cluster, any issuer will do.
        """
        use = RoleUse(subject, arn, self._role_address(arn), account)
        audience = account.audience if account else DEFAULT_AUDIENCE
        try:
            use, role = await self._look_up_role(use, arn)
            if role is None:
                return use
            # A cluster with no ARN is yet to be created, so a fixed policy cannot name its issuer.
            if cluster and "arn" not in cluster and not has_unknown(role[TRUST_POLICY]):
                return _with_trust_fault(
                    use, "cannot name the issuer of a cluster that is not made yet", role
                )
            issuer = oidc_issuer(dig(cluster, "identity", "oidc", "issuer", default=""))
            provider_arn = issuer and await self._account.iam_arn(f"oidc-provider/{issuer}")
            if why := why_no_web_identity(role, provider_arn, subject, audience):
                return _with_trust_fault(use, why, role)
            provider = issuer and await self._expected_account.read_as_planned(
                aws_kinds.OIDC_PROVIDER, issuer
            )
        except AwsError as error:
            return use._replace(unchecked=str(error))
        if provider is None:  # It is "" if there was no issuer to look up, which is no fault.
            return use._replace(fault=f"cannot be assumed: IAM has no OIDC provider for {issuer}")
        if isinstance(provider, dict) and audience not in provider.get("client_id_list", ()):
            lacks = f"the cluster's OIDC provider lacks the audience {audience}"
            return use._replace(fault=f"cannot be assumed: {lacks}")
        return use

    async def _judge_pod_identity(
        self, association: ExpectedResource, account: ServiceAccount | None
    ) -> RoleUse:
        """Judge whether a pod identity association's role, and its target role, can be assumed."""
        body, arn = association.body, association.body["role_arn"]
        use = RoleUse(
            subject=association.address.name,
            role_arn=arn,
            role=self._role_address(arn),
            account=account,
            association=association.address,
        )
        try:
            use, role = await self._look_up_role(use, arn)
            if role is None:
                return use
            if why := trust.why_not_admitted(role[TRUST_POLICY], pod_identity_caller(body)):
                return _with_trust_fault(use, why, role)
            if target_arn := body.get("target_role_arn"):
                use = await self._follow_to_target_role(use, target_arn)
        except AwsError as error:
            return use._replace(unchecked=str(error))
        if self._with_policies and (policy := body.get("policy")):
            is_secret = "policy" in secrets.secret_arguments(body)
            text = "(hidden)" if is_secret else summarize_policy(documents.normalize(policy))
            use = use._replace(facts=[*use.facts, Fact(("Session policy", text))])
        return use

    async def _follow_to_target_role(self, first: RoleUse, arn: str) -> RoleUse:
        """Judge whether an association's `first` role can assume the target role with this ARN."""
        # `facts` are the rows shown with a verdict: drop the first role's, and link to it instead.
        use = first._replace(role_arn=arn, role=self._role_address(arn), facts=())
        use, role = await self._look_up_role(use, arn)
        use = use._replace(facts=[Fact(("Through", first.role_arn), link=first.role), *use.facts])
        caller = trust.role_principal(first.role_arn)
        why = role and trust.why_not_admitted(documents.normalize(role[TRUST_POLICY]), caller)
        return _with_trust_fault(use, why, role) if role and why else use

    async def _look_up_role(self, use: RoleUse, arn: str) -> tuple[RoleUse, Body | None]:
        """Read a role by ARN. Return the verdict `use`, brought up to date, and the role or None.

        With None, the verdict's `fault` says what is wrong, or `unchecked` why it cannot be judged.
        With a role, its `facts` list the role's policies, if those are wanted.
        """
        account_id, name = account_and_role(arn)
        if not name:
            return use._replace(fault="is not a role's ARN", role_exists=False), None
        if account_id != await self._account.number():
            why = f"it is in the account {account_id}"
            return use._replace(unchecked=why, is_in_other_account=True), None
        role = await self._expected_account.read_as_planned(aws_kinds.ROLE, name)
        if role is None:
            return use._replace(fault="does not exist", role_exists=False), None
        if role.get("arn", arn) != arn:
            return use._replace(fault=f"has another path: its ARN is {role['arn']}"), None
        if self._with_policies:
            use = use._replace(facts=await policy_facts(role, self._expected_account.reads))
        return use, role

    async def _find_cluster(self, wanted: EksClusterRef | None) -> Body | None:
        """Return the cluster that a context points to; None unless it is in this account."""
        found = wanted and await self._expected_account.read_as_planned(
            aws_kinds.CLUSTER, wanted.name
        )
        if not (wanted and found):
            return None
        account_id, endpoint = await self._account.number(), found.get("endpoint") or ""
        in_this_account = EksClusterRef(wanted.name, self._account.region, account_id, endpoint)
        # The name alone is no proof: the context's region, account and endpoint must not differ.
        return found if wanted.may_be(in_this_account) else None

    def _role_address(self, arn: str) -> Address:
        """Return the address of the role in an ARN. Any other text is taken whole as the name."""
        return self._expected_account.reads.address(aws_kinds.ROLE, account_and_role(arn)[1] or arn)


def _with_trust_fault(use: RoleUse, why: str, role: Body) -> RoleUse:
    """Return the verdict `use`, failed by the role's trust policy.

    The reason, `why`, quotes that policy, and so is left out if the policy is marked secret.
    """
    is_secret = TRUST_POLICY in secrets.secret_arguments(role)
    detail = "" if is_secret else f": its trust policy {why}"
    return use._replace(fault=f"does not admit {use.subject or 'it'}{detail}")


async def check_association_roles(findings: Findings, association: Body, *, field: str) -> None:
    """Refuse a role that the pod identity service could not assume, or a missing target role."""
    await check_role(
        findings, association["role_arn"], assumed_by=pod_identity_caller(association), field=field
    )
    await check_role(findings, association.get("target_role_arn"), field="target_role_arn")


async def check_addon_roles(findings: Findings) -> None:
    """Refuse an add-on's IRSA role if it is missing, and any unusable pod identity role."""
    after, name = findings.after, "pod_identity_associations"
    if findings.changes("service_account_role_arn"):
        role = after.get("service_account_role_arn")
        await check_role(findings, role, field="service_account_role_arn")
    for each in items_if_known(after.get(name)) if findings.changes(name) else ():
        given = {"role_arn": each["roleArn"], "service_account": each["serviceAccount"]}
        await check_association_roles(
            findings, given | {"cluster_name": after["cluster_name"]}, field=name
        )


async def warn_if_addon_cannot_assume_role(findings: Findings) -> None:
    """Warn if an add-on's pods could not assume its role, which EKS itself does not look at."""
    with findings.warn_if_cannot_check("whether its role admits it"):
        use = await _judge_addon_role(findings, findings.after)
        if use and use.fault:
            findings.warn(f"its pods get no credentials: the role {use.role.name} {use.fault}")


async def _judge_addon_role(expected_account: ExpectedAccount, addon: Body) -> RoleUse | None:
    """Judge whether an add-on's pods can assume its IRSA role; None if it has no known role."""
    if not (arn := known_text(addon.get("service_account_role_arn"))):
        return None
    cluster = await expected_account.read_as_planned(aws_kinds.CLUSTER, addon["cluster_name"])
    subject = _ADDON_SERVICE_ACCOUNTS.get(addon["resource_id"], "")
    return await Identities(expected_account).judge_irsa(subject, arn, cluster)


async def locked_out_by(findings: Findings) -> list[str]:
    """Name the EKS resources that use a role, and that its new trust policy no longer admits."""
    role, users = ResourceName(aws_kinds.ROLE, findings.before["resource_id"]), []
    for kind in (aws_kinds.CLUSTER, *aws_kinds.CLUSTER_PARTS):
        with findings.warn_if_cannot_check(f"which {kind.plural} use {role.name}"):
            for each in await findings.list_referring_to(role, kind):
                if await _is_locked_out(findings, kind, each.body):
                    users.append(str(each.address))
    return users


async def _is_locked_out(findings: Findings, kind: Kind, resource: Body) -> bool:
    """Tell whether an EKS resource can assume a role before the role's change, but not after."""
    if kind is aws_kinds.ADDON:
        # A bare ExpectedAccount is the account as it is; `findings` shows it as the plan leaves it.
        verdict_before = await _judge_addon_role(ExpectedAccount(findings.reads), resource)
        verdict_after = await _judge_addon_role(findings, resource)
        failed_before = verdict_before and verdict_before.fault
        return bool(verdict_after and verdict_after.fault) and not failed_before
    return any(
        trust.why_not_admitted(findings.after[TRUST_POLICY], caller)
        and not trust.why_not_admitted(findings.before[TRUST_POLICY], caller)
        for arn, caller in _roles_and_callers(kind, resource)
        if account_and_role(arn)[1] == findings.before["resource_id"]
    )


def _roles_and_callers(kind: Kind, resource: Body) -> Iterator[tuple[object, trust.Caller]]:
    """Yield the ARN of each role of an EKS resource, or None if unset, and who asks STS for it.

    Yield nothing for an access entry that is not for EC2 nodes: its caller could be anyone.
    """
    ec2 = trust.service_principal("ec2.amazonaws.com")
    if kind is aws_kinds.CLUSTER:
        yield resource["role_arn"], trust.service_principal("eks.amazonaws.com")
        yield dig(resource, "compute_config", "nodeRoleArn"), ec2  # Auto Mode's nodes.
    elif kind is aws_kinds.NODEGROUP:
        yield resource["node_role"], ec2
    elif kind is aws_kinds.FARGATE_PROFILE:
        fargate = trust.service_principal("eks-fargate-pods.amazonaws.com")
        yield resource["pod_execution_role_arn"], fargate
    elif kind is aws_kinds.POD_IDENTITY:
        yield resource["role_arn"], pod_identity_caller(resource)
        yield resource.get("target_role_arn"), trust.role_principal(resource["role_arn"])
    elif kind is aws_kinds.ACCESS_ENTRY and known_text(resource.get("type")).startswith("EC2"):
        yield resource["principal_arn"], ec2
