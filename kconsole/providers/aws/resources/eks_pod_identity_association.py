"""Defines aws.eks.pod_identity_association."""

from collections.abc import Iterable, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.change import Action
from kconsole.model.state import Address
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import ROLE_ARN
from kconsole.providers.aws.eks.cluster_part import CLUSTER_NAME, ClusterPart
from kconsole.providers.aws.eks.descriptions import live_body, parameters_of
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName
from kconsole.providers.aws.iam import identities
from kconsole.providers.aws.iam.documents import as_json, check_document, document_argument
from kconsole.providers.aws.iam.roles import roles_named
from kconsole.providers.aws.resource_type import Argument, AwsWriter, PendingCall
from kconsole.providers.aws.values import matching

_AGENT = "eks-pod-identity-agent"
_UPDATED = ("role_arn", "target_role_arn", "disable_session_tags", "policy")


class PodIdentityAssociation(ClusterPart):
    """The IAM role of a service account. AWS picks its id, so that account is its name."""

    kind = aws_kinds.POD_IDENTITY
    stage = 3
    identity = ("namespace", "service_account")
    create_operation = "eks.CreatePodIdentityAssociation"
    arguments = {
        "cluster_name": CLUSTER_NAME,
        "namespace": Argument(required=True, immutable=True),
        "service_account": Argument(required=True, immutable=True),
        "role_arn": Argument(
            required=True, normalize=matching(*ROLE_ARN), help="The IAM role that its pods get."
        ),
        "target_role_arn": Argument(empty="", help="A role that the first then assumes."),
        "disable_session_tags": Argument(bool),
        "policy": document_argument("A session policy, which narrows the role.", required=False),
        "tags": tags.TAGS,
    }
    read_only = ("association_arn", "association_id", "owner_arn", "external_id", "resource_id")
    uid_attribute = "association_id"
    has_name = False
    grants_access = True
    update_resets_the_rest = True
    columns = ("role", "owner")
    template = {
        "cluster_name": "demo",
        "namespace": "default",
        "service_account": "example",
        "role_arn": "arn:aws:iam::123456789012:role/example",
    }

    def state_id(self, body: Body) -> str:
        return f"{body['cluster_name']}-{body['namespace']}.{body['service_account']}"

    async def list_names(self, cluster: str) -> Iterable[str]:
        return [
            f"{each['namespace']}/{each['serviceAccount']}" for each in await self._list(cluster)
        ]

    async def read_named(self, cluster: str, name: str) -> Body | None:
        """Read the association of a NAMESPACE/SERVICE_ACCOUNT; None if it has none."""
        namespace, _, account = name.partition("/")
        try:
            for summary in await self._list(cluster, namespace=namespace, serviceAccount=account):
                found = await self.account.call(
                    "eks.describe_pod_identity_association",
                    clusterName=cluster,
                    associationId=summary["associationId"],
                )
                live = live_body(found["association"], (*self.arguments, *self.read_only))
                return live | {"disable_session_tags": bool(live["disable_session_tags"])}
        except AwsError as error:
            if not error.is_not_found:
                raise
        return None

    def named_resources(self, body: Body) -> Iterable[ResourceName]:
        return [
            *super().named_resources(body),
            *roles_named(body.get("role_arn"), body.get("target_role_arn")),
        ]

    async def check(self, findings: Findings) -> None:
        """Refuse a write that EKS would, or one to an add-on's association, and warn of effects."""
        if owner := _owner(findings.change.live or {}):
            findings.refuse(
                f"the add-on {owner} owns it: change that add-on's pod_identity_associations"
            )
        if not findings.after:
            return findings.warn("its pods lose their AWS credentials")
        check_document(findings, "policy", must_have="Resource")
        if "policy" in findings.after and not findings.after.get("disable_session_tags"):
            findings.refuse("EKS takes a policy only with disable_session_tags: true", "policy")
        if "policy" in findings.before and "policy" not in findings.after:
            findings.warn("without its policy, its pods get all that the role allows")
        if findings.changes_any(_UPDATED):
            await identities.check_association_roles(findings, findings.after, "role_arn")
        if not findings.before:
            findings.note("pods that run already get the role only once they are restarted")
            with findings.checking("its cluster"):
                await self.cluster_of(findings)
        return None

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Warn if a new association's cluster will have no agent to give pods their credentials."""
        await super().review(findings, refused)
        if findings.change.action is Action.CREATE:
            name = findings.after["cluster_name"]
            with findings.checking(f"whether its cluster has the add-on {_AGENT}"):
                is_auto = dig(
                    await findings.expected(aws_kinds.CLUSTER, name), "compute_config", "enabled"
                )
                if not (is_auto or await findings.expected(aws_kinds.ADDON, _AGENT, name)):
                    findings.warn(f"pods get no credentials without the add-on {_AGENT}")

    def create_call(self, after: Body, options: Body) -> PendingCall:
        return PendingCall(
            "eks.create_pod_identity_association", _parameters(after, self.arguments)
        )

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        if not changed.keys().isdisjoint(_UPDATED):
            parameters = _parameters(live | changed, ("cluster_name", "association_id", *_UPDATED))
            await writer.call("eks.update_pod_identity_association", **parameters)
        await tags.update_eks(writer, live["association_arn"], live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        identifier = parameters_of(live, ("cluster_name", "association_id"))
        await writer.call("eks.delete_pod_identity_association", **identifier)

    async def cells(self, live: Body) -> tuple[str, ...]:
        return live["role_arn"].rpartition("/")[2], _owner(live)

    async def is_generated(self, live: Body, reads: AccountReads) -> bool:
        """Tell whether an add-on has made the association."""
        return bool(live["owner_arn"])

    async def _list(self, cluster: str, **filters: str) -> list[Body]:
        return await self.account.list_all(
            "eks.list_pod_identity_associations", "associations", clusterName=cluster, **filters
        )


def _parameters(body: Body, names: Iterable[str]) -> Body:
    """Build a call's parameters, in which the policy is text, and empty to remove it."""
    if isinstance(policy := body.get("policy"), dict):
        body = body | {"policy": as_json(policy) if policy else ""}
    return parameters_of(body, names)


def _owner(live: Body) -> str:
    """Name the add-on that made an association, from an ARN that ends in CLUSTER/NAME/ID."""
    arn = str(live.get("owner_arn") or "")
    return arn.split("/")[2] if arn.count("/") >= 2 else arn


RESOURCE_TYPE = PodIdentityAssociation
