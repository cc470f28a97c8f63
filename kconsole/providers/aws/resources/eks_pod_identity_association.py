"""Manages pod identities, each a `state` in a file: aws.eks.pod_identity_association."""

from collections.abc import Iterable, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.change import Action
from kconsole.model.state import Address
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import ROLE_ARN
from kconsole.providers.aws.eks.cluster_part import CLUSTER_NAME, ClusterPart
from kconsole.providers.aws.eks.descriptions import camel_case_parameters, from_eks_description
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName
from kconsole.providers.aws.iam import identities
from kconsole.providers.aws.iam.documents import as_json, check_document, document_argument
from kconsole.providers.aws.iam.roles import role_references
from kconsole.providers.aws.resource_type import Argument, AwsWriter, PendingCall
from kconsole.providers.aws.values import matching

_AGENT_ADDON = "eks-pod-identity-agent"
_UPDATABLE_ARGUMENTS = ("role_arn", "target_role_arn", "disable_session_tags", "policy")


class PodIdentityAssociation(ClusterPart):
    """The IAM role of a service account. AWS picks its id, so it goes by that account's name."""

    kind = aws_kinds.POD_IDENTITY
    stage = 3
    naming_arguments = ("namespace", "service_account")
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

    def default_state_id(self, body: Body) -> str:
        """Label the association in an exported file by its cluster and ServiceAccount."""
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
                live = from_eks_description(
                    found["association"], keep=(*self.arguments, *self.read_only)
                )
                return live | {"disable_session_tags": bool(live["disable_session_tags"])}
        except AwsError as error:
            if not error.is_not_found:
                raise
        return None

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        return [
            *super().referenced_resources(body),
            *role_references(body.get("role_arn"), body.get("target_role_arn")),
        ]

    async def check(self, findings: Findings) -> None:
        """Refuse a write that EKS would, or one to an add-on's association, and warn of effects."""
        if owner := _owning_addon(findings.change.live or {}):
            findings.refuse(
                f"the add-on {owner} owns it: change that add-on's pod_identity_associations"
            )
        if findings.is_delete:
            return findings.warn("its pods lose their AWS credentials")
        check_document(findings, "policy", must_have="Resource")
        if "policy" in findings.after and not findings.after.get("disable_session_tags"):
            findings.refuse(
                "EKS takes a policy only with disable_session_tags: true", field="policy"
            )
        if "policy" in findings.before and "policy" not in findings.after:
            findings.warn("without its policy, its pods get all that the role allows")
        if findings.changes_any(_UPDATABLE_ARGUMENTS):
            await identities.check_association_roles(findings, findings.after, field="role_arn")
        if findings.is_create:
            findings.note("pods that run already get the role only once they are restarted")
            with findings.warn_if_cannot_check("its cluster"):
                await self.require_cluster(findings)
        return None

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Warn if a new association's cluster will have no agent to give pods their credentials."""
        await super().review(findings, refused)
        if findings.change.action is Action.CREATE:
            name = findings.after["cluster_name"]
            with findings.warn_if_cannot_check(
                f"whether its cluster has the add-on {_AGENT_ADDON}"
            ):
                cluster = await findings.read_as_planned(aws_kinds.CLUSTER, name)
                is_auto_mode = dig(cluster, "compute_config", "enabled")  # It has its own agent.
                if not (
                    is_auto_mode
                    or await findings.read_as_planned(aws_kinds.ADDON, _AGENT_ADDON, name)
                ):
                    findings.warn(f"pods get no credentials without the add-on {_AGENT_ADDON}")

    def create_call(self, after: Body, options: Body) -> PendingCall:
        return PendingCall(
            "eks.create_pod_identity_association", _parameters(after, self.arguments)
        )

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        if not changed.keys().isdisjoint(_UPDATABLE_ARGUMENTS):
            parameters = _parameters(
                live | changed, ("cluster_name", "association_id", *_UPDATABLE_ARGUMENTS)
            )
            await writer.call("eks.update_pod_identity_association", **parameters)
        await tags.update_eks(writer, live["association_arn"], live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        identifier = camel_case_parameters(live, ("cluster_name", "association_id"))
        await writer.call("eks.delete_pod_identity_association", **identifier)

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        """Return the role's name, and the add-on that owns the association, if any."""
        return live["role_arn"].rpartition("/")[2], _owning_addon(live)

    async def is_auto_created(self, live: Body, reads: AccountReads) -> bool:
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
    return camel_case_parameters(body, names)


def _owning_addon(live: Body) -> str:
    """Name the add-on that made an association, from an ARN that ends in CLUSTER/NAME/ID."""
    arn = str(live.get("owner_arn") or "")
    return arn.split("/")[2] if arn.count("/") >= 2 else arn


RESOURCE_TYPE = PodIdentityAssociation
