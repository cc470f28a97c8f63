"""Judges whether pods can get their role: by a ServiceAccount's annotation, or by pod identity."""

import asyncio
from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.answers import Answer
from kconsole.model.body import Body, dig
from kconsole.model.eks import EksClusterRef
from kconsole.model.identity import DEFAULT_AUDIENCE, RoleUse, ServiceAccount
from kconsole.model.resource import Fact
from kconsole.model.state import Address
from kconsole.model.unknown import UNKNOWN, has_unknown, known_text
from kconsole.providers.aws import secrets
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import account_and_role, oidc_issuer
from kconsole.providers.aws.findings import ExpectedResource, Findings, Name, Outlook
from kconsole.providers.aws.iam import documents, trust
from kconsole.providers.aws.iam.roles import TRUST_POLICY, check_role, policy_facts, summary_of

_POD_IDENTITY_SERVICE = "pods.eks.amazonaws.com"
_ADDON_ACCOUNTS = {
    "vpc-cni": "kube-system/aws-node",
    "aws-ebs-csi-driver": "kube-system/ebs-csi-controller-sa",
    "aws-efs-csi-driver": "kube-system/efs-csi-controller-sa",
}
"""The ServiceAccount that gets an add-on's `service_account_role_arn`, where that is well known."""
_SERVICES = {
    aws_kinds.CLUSTER: "eks.amazonaws.com",
    aws_kinds.NODEGROUP: "ec2.amazonaws.com",
    aws_kinds.FARGATE_PROFILE: "eks-fargate-pods.amazonaws.com",
}


def pod_identity_caller(association: Body) -> trust.Caller:
    """Describe how EKS asks for an association's role, with the session tags that it sends."""
    has_tags = not association.get("disable_session_tags")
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

    Without a provider, any that the policy names will do. Without a subject, any account will.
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
    return reasons[0] if all(reasons) else ""


class Identities:
    """The roles of pods, in an account as it will be."""

    def __init__(self, outlook: Outlook, *, with_policies: bool = False) -> None:
        self._outlook = outlook
        self._account = outlook.lookups.account
        self._with_policies = with_policies

    async def uses(
        self, accounts: Sequence[ServiceAccount], wanted: EksClusterRef | None, *, with_others: bool
    ) -> Answer[RoleUse]:
        """Do as `AwsTarget.role_uses` says."""
        notes, unread, cluster, associations = [], [], None, []
        try:
            cluster = await self._find_cluster(wanted)
            if cluster or with_others:
                scope = "" if with_others else dig(cluster, "resource_id")
                associations = await self._outlook.all_of(aws_kinds.POD_IDENTITY, scope)
        except AwsError as error:
            unread.append(f"the cluster and its pod identities: {error}")
        if not (cluster or unread):
            notes.append(
                "the context is not known as an EKS cluster of this account and region, so its "
                "issuer and pod identities are not checked"
            )
        here = {each.address.scoped_name: each for each in accounts} if cluster else {}
        judged = [
            self.by_annotation(each.address.scoped_name, each.role_arn, cluster, each)
            for each in accounts
            if each.role_arn and not has_unknown(each.role_arn)
        ]
        for each in associations:
            is_here = each.address.scope == dig(cluster, "resource_id")
            account = here.get(each.address.name) if is_here else None
            if account or with_others:
                judged.append(self._by_association(each, account))
        return Answer("roles of pods", await asyncio.gather(*judged), notes, unread)

    async def by_annotation(
        self, subject: str, arn: str, cluster: Body | None, account: ServiceAccount | None = None
    ) -> RoleUse:
        """Judge a role that is asked for with the cluster's own token."""
        use = RoleUse(subject, arn, self._address(arn), account)
        audience = account.audience if account else DEFAULT_AUDIENCE
        try:
            use, role = await self._with_role(use, arn)
            if role is None:
                return use
            if cluster and "arn" not in cluster and not has_unknown(role[TRUST_POLICY]):
                return _kept_out(
                    use, "cannot name the issuer of a cluster that is not made yet", role
                )
            issuer = oidc_issuer(dig(cluster, "identity", "oidc", "issuer", default=""))
            provider_arn = issuer and await self._account.iam_arn(f"oidc-provider/{issuer}")
            if why := why_no_web_identity(role, provider_arn, subject, audience):
                return _kept_out(use, why, role)
            provider = issuer and await self._outlook.one(aws_kinds.OIDC_PROVIDER, issuer)
        except AwsError as error:
            return use._replace(unchecked=str(error))
        if provider is None:
            return use._replace(fault=f"cannot be assumed: IAM has no OIDC provider for {issuer}")
        if isinstance(provider, dict) and audience not in provider.get("client_id_list", ()):
            lacks = f"the cluster's OIDC provider lacks the audience {audience}"
            return use._replace(fault=f"cannot be assumed: {lacks}")
        return use

    async def _by_association(
        self, found: ExpectedResource, account: ServiceAccount | None
    ) -> RoleUse:
        body, arn = found.body, found.body["role_arn"]
        use = RoleUse(found.address.name, arn, self._address(arn), account, found.address)
        try:
            use, role = await self._with_role(use, arn)
            if role is None:
                return use
            if why := trust.why_not_admitted(role[TRUST_POLICY], pod_identity_caller(body)):
                return _kept_out(use, why, role)
            if target_arn := body.get("target_role_arn"):
                use = await self._on_to_target(use, target_arn)
        except AwsError as error:
            return use._replace(unchecked=str(error))
        if self._with_policies and (policy := body.get("policy")):
            is_secret = "policy" in secrets.marked_names(body)
            text = "(hidden)" if is_secret else summary_of(documents.normalize(policy))
            use = use._replace(facts=[*use.facts, Fact(("Session policy", text))])
        return use

    async def _on_to_target(self, first: RoleUse, arn: str) -> RoleUse:
        """Follow an association from its role to the one that its pods get in the end."""
        use = first._replace(role_arn=arn, role=self._address(arn), facts=())
        use, role = await self._with_role(use, arn)
        use = use._replace(facts=[Fact(("Through", first.role_arn), link=first.role), *use.facts])
        caller = trust.Caller("AWS", (first.role_arn, account_and_role(first.role_arn)[0]))
        why = role and trust.why_not_admitted(documents.normalize(role[TRUST_POLICY]), caller)
        return _kept_out(use, why, role) if role and why else use

    async def _with_role(self, use: RoleUse, arn: str) -> tuple[RoleUse, Body | None]:
        """Read a role. If there is none to judge, the use that comes back says why."""
        number, name = account_and_role(arn)
        if not name:
            return use._replace(fault="is not a role's ARN", role_exists=False), None
        if number != await self._account.number():
            why = f"it is in the account {number}"
            return use._replace(unchecked=why, is_in_other_account=True), None
        role = await self._outlook.one(aws_kinds.ROLE, name)
        if role is None:
            return use._replace(fault="does not exist", role_exists=False), None
        if role.get("arn", arn) != arn:
            return use._replace(fault=f"has another path: its ARN is {role['arn']}"), None
        if self._with_policies:
            use = use._replace(facts=await policy_facts(role, self._outlook.lookups))
        return use, role

    async def _find_cluster(self, wanted: EksClusterRef | None) -> Body | None:
        found = wanted and await self._outlook.one(aws_kinds.CLUSTER, wanted.name)
        if not (wanted and found):
            return None
        number, endpoint = await self._account.number(), found.get("endpoint") or ""
        own = EksClusterRef(wanted.name, self._account.region, number, endpoint)
        return found if wanted.may_be(own) else None

    def _address(self, arn: str) -> Address:
        kind, name = aws_kinds.ROLE, account_and_role(arn)[1] or arn
        return Address(self._outlook.lookups.label, kind.group, kind.name, "", name)


def _kept_out(use: RoleUse, why: str, role: Body) -> RoleUse:
    is_secret = TRUST_POLICY in secrets.marked_names(role)
    detail = "" if is_secret else f": its trust policy {why}"
    return use._replace(fault=f"does not admit {use.subject or 'it'}{detail}")


async def check_of_association(findings: Findings, association: Body, *path: str) -> None:
    """Refuse a role that the pod identity service could not assume, or a missing target role."""
    await check_role(findings, association["role_arn"], pod_identity_caller(association), *path)
    await check_role(findings, association.get("target_role_arn"), None, "target_role_arn")


async def check_of_addon(findings: Findings) -> None:
    """Refuse the roles that EKS would not give to an add-on."""
    after, name = findings.after, "pod_identity_associations"
    if findings.changes("service_account_role_arn"):
        role = after.get("service_account_role_arn")
        await check_role(findings, role, None, "service_account_role_arn")
    for each in after[name] if findings.changes(name) and isinstance(after.get(name), list) else ():
        given = {"role_arn": each["roleArn"], "service_account": each["serviceAccount"]}
        await check_of_association(findings, given | {"cluster_name": after["cluster_name"]}, name)


async def warn_of_addon(findings: Findings) -> None:
    """Warn if an add-on's pods could not assume its role, which EKS itself does not look at."""
    with findings.checking("whether its role admits it"):
        use = await _use_by_addon(findings, findings.after)
        if use and use.fault:
            findings.warn(f"its pods get no credentials: the role {use.role.name} {use.fault}")


async def _use_by_addon(outlook: Outlook, addon: Body) -> RoleUse | None:
    if not (arn := known_text(addon.get("service_account_role_arn"))):
        return None
    cluster = await outlook.one(aws_kinds.CLUSTER, addon["cluster_name"])
    subject = _ADDON_ACCOUNTS.get(addon["resource_id"], "")
    return await Identities(outlook).by_annotation(subject, arn, cluster)


async def locked_out_by(findings: Findings) -> list[str]:
    """Name what EKS runs with a role, and its old trust policy admits, but its new one does not."""
    role, users = Name(aws_kinds.ROLE, findings.before["resource_id"]), []
    for kind in (*_SERVICES, aws_kinds.POD_IDENTITY, aws_kinds.ADDON):
        with findings.checking(f"which {kind.plural} use {role.name}"):
            for each in await findings.all_of(kind):
                if role not in findings.lookups.types[kind.type].names(each.body):
                    continue
                if kind is aws_kinds.ADDON:
                    outlooks = Outlook(findings.lookups), findings
                    uses = [await _use_by_addon(outlook, each.body) for outlook in outlooks]
                    was, will = (use and use.fault for use in uses)
                else:
                    is_pods = kind is aws_kinds.POD_IDENTITY
                    caller = (
                        pod_identity_caller(each.body)
                        if is_pods
                        else trust.service(_SERVICES[kind])
                    )
                    bodies = findings.before, findings.after
                    was, will = (trust.why_not_admitted(b[TRUST_POLICY], caller) for b in bodies)
                if will and not was:
                    users.append(str(each.address))
    return users
