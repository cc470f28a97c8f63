"""Manages EKS Fargate profiles, each declared in a file as a `state`: aws.eks.fargate_profile."""

from collections.abc import Iterable, Sequence
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.providers.aws import tags
from kconsole.providers.aws.arns import ROLE_ARN
from kconsole.providers.aws.eks import order
from kconsole.providers.aws.eks.cluster_part import CLUSTER_NAME, ClusterPart
from kconsole.providers.aws.eks.descriptions import (
    camel_case_parameters,
    from_eks_description,
    with_keys_spelled_as,
)
from kconsole.providers.aws.eks.resource_type import EksResourceType, Update
from kconsole.providers.aws.eks.subnets import (
    check_subnets_are_private,
    require_subnets_in_cluster_vpc,
    subnet_references,
)
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.roles import check_role, role_references
from kconsole.providers.aws.resource_type import Argument, AwsWriter, Order, PendingCall
from kconsole.providers.aws.values import matching, sorted_texts, without_empty

_POD_EXECUTION_ROLE = "pod_execution_role_arn"


def _normalize_selectors(selectors: list[Any]) -> list[Body]:
    """Sort a profile's selectors, in EKS's spelling; raise ValueError if EKS would refuse them."""
    found = [
        without_empty(**with_keys_spelled_as(each, "namespace", "labels")) for each in selectors
    ]
    if len(found) > 5 or not all("namespace" in each for each in found):
        raise ValueError("give up to five, each with a namespace, and labels if you like")
    return sorted(found, key=_selector_terms)


def _selector_terms(selector: Body) -> list[str]:
    """List a selector's namespace, and then its labels as KEY=VALUE."""
    labels = selector.get("labels")
    pairs = sorted(labels.items()) if isinstance(labels, dict) else []
    return [str(selector["namespace"]), *(f"{key}={value}" for key, value in pairs)]


class FargateProfile(ClusterPart, EksResourceType):
    """A profile, which selects the pods that run on Fargate. Only its tags can change."""

    kind = aws_kinds.FARGATE_PROFILE
    stage = 4
    is_checked_for_problems = True
    create_operation = "eks.CreateFargateProfile"
    arguments = {
        "resource_id": Argument(immutable=True, help="The profile's name."),
        "cluster_name": CLUSTER_NAME,
        _POD_EXECUTION_ROLE: Argument(
            required=True,
            immutable=True,
            normalize=matching(*ROLE_ARN),
            help="The role with which Fargate joins the cluster and pulls images.",
        ),
        "selectors": Argument(
            list,
            required=True,
            immutable=True,
            normalize=_normalize_selectors,
            help="A namespace each, with labels or without.",
        ),
        "subnets": Argument(list, immutable=True, normalize=sorted_texts, help="Private ones."),
        "tags": tags.TAGS,
    }
    write_only = {"client_request_token": Argument()}
    read_only = ("fargate_profile_arn", "status")
    uid_attribute = arn_attribute = "fargate_profile_arn"
    shown_in_details = {"selectors": "Selectors"}
    columns = ("status", "selectors", "health")
    timeouts = dict.fromkeys(("create", "delete"), 2400)
    destructive = True
    template = {
        "resource_id": "example",
        "cluster_name": "demo",
        _POD_EXECUTION_ROLE: "arn:aws:iam::123456789012:role/fargate",
        "selectors": [{"namespace": "default"}],
    }

    async def list_names(self, cluster: str) -> Iterable[str]:
        return await self.account.list_all(
            "eks.list_fargate_profiles", "fargateProfileNames", clusterName=cluster
        )

    async def read_named(self, cluster: str, name: str) -> Body | None:
        """Read a profile's settings, ARN and status, keyed in snake case; None if it is missing."""
        found = await self.account.find(
            "eks.describe_fargate_profile", clusterName=cluster, fargateProfileName=name
        )
        if found is None:
            return None
        known = (*self.arguments, *self.read_only)
        # A field that is neither kept nor ignored is reported as one that an export would lose.
        live = from_eks_description(
            found["fargateProfile"], keep=known, ignore=("fargate_profile_name",)
        )
        return live | {"name": name, "resource_id": name}

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        yield from super().referenced_resources(body)
        yield from role_references(body.get(_POD_EXECUTION_ROLE))
        yield from subnet_references(body.get("subnets"))

    def order(self, state: State, live: Body | None) -> Order:
        """Mark the profile as providing nodes, so that the cluster's add-ons wait for it."""
        return order.of_fargate_profile(state, super().order(state, live))

    async def check(self, findings: Findings) -> None:
        """Refuse a new profile whose role, cluster or subnets Fargate cannot use."""
        if not findings.is_create:
            return
        caller = trust.service_principal("eks-fargate-pods.amazonaws.com")
        await check_role(
            findings,
            findings.after[_POD_EXECUTION_ROLE],
            assumed_by=caller,
            field=_POD_EXECUTION_ROLE,
        )
        with findings.warn_if_cannot_check("its cluster"):
            cluster = await self.require_cluster(findings)
            await check_subnets_are_private(
                findings, await require_subnets_in_cluster_vpc(findings, cluster)
            )
        findings.note("pods that run already move to Fargate only once they are restarted")

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Ask before a delete, which stops the profile's pods."""
        await super().review(findings, refused)
        if findings.is_delete:
            namespaces = sorted(
                {each["namespace"] for each in dig(findings.before, "selectors", default=())}
            )
            self.require_consent_unless_cluster_is_deleted(
                findings, f"EKS stops its pods in {join_truncated(namespaces)}"
            )

    def create_call(self, after: Body, options: Body) -> PendingCall:
        """Build the create call from the settings and the `write_only` option, a request token."""
        # `resource_id` is the state's word for the name; the others go to EKS in camel case.
        names = (name for name in (*self.arguments, *self.write_only) if name != "resource_id")
        parameters = {"fargateProfileName": after["resource_id"]}
        return PendingCall(
            "eks.create_fargate_profile", parameters | camel_case_parameters(after | options, names)
        )

    def updates(self, before: Body, after: Body, changed: Body, options: Body) -> Iterable[Update]:
        """Return no calls, since only a profile's tags can change."""
        return ()

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call(
            "eks.delete_fargate_profile",
            clusterName=live["cluster_name"],
            fargateProfileName=live["resource_id"],
        )

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        """Return the profile's status, selectors and health issues."""
        selectors = "; ".join(" ".join(_selector_terms(each)) for each in live["selectors"] or ())
        return live["status"], selectors, "; ".join(live["issues"]) or "ok"


RESOURCE_TYPE = FargateProfile
