"""Manages policy attachments, each a `state` in a file: aws.iam.role_policy_attachment."""

from collections.abc import Iterable

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.state import Address, State
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.iam.role_part import ROLE_NAME, RolePart
from kconsole.providers.aws.iam.roles import (
    attached_policies,
    check_policy_exists,
    policy_references,
)
from kconsole.providers.aws.resource_type import Argument, AwsWriter, PendingCall


class PolicyAttachment(RolePart):
    """A managed policy's attachment to a role."""

    kind = aws_kinds.ATTACHMENT
    create_operation = "iam.AttachRolePolicy"
    arguments = {
        "role_name": ROLE_NAME,
        "policy_arn": Argument(required=True, immutable=True, help="The managed policy."),
    }
    read_only = ("resource_id",)
    has_name = False
    template = {
        "role_name": "example",
        "policy_arn": "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy",
    }

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return the two parts of an attachment's address: its role, and its policy's ARN."""
        return body["role_name"], body["policy_arn"]

    async def identifying_arguments(self, state: State) -> Body:
        """Return the role's name and the policy's ARN; None for one that the state lacks."""
        return {name: state.body.get(name) for name in self.arguments}

    async def read(self, address: Address) -> Body | None:
        try:
            attachments = await self.read_of_role(address.scope)
        except AwsError as error:
            if error.is_not_found:
                return None
            raise
        return next((each for each in attachments if each["policy_arn"] == address.name), None)

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        return policy_references(body["policy_arn"])

    async def check(self, findings: Findings) -> None:
        """Also refuse to attach a policy that will not exist."""
        await super().check(findings)
        if arn := findings.after.get("policy_arn"):
            await check_policy_exists(findings, arn, field="policy_arn")

    def create_call(self, after: Body, options: Body) -> PendingCall:
        parameters = {"RoleName": after["role_name"], "PolicyArn": after["policy_arn"]}
        return PendingCall("iam.attach_role_policy", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        raise AssertionError("its arguments are its identity, so none can differ")

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call(
            "iam.detach_role_policy", RoleName=live["role_name"], PolicyArn=live["policy_arn"]
        )

    async def read_of_role(self, role: str) -> list[Body]:
        policies = await attached_policies(self.account, role)
        return [{"role_name": role, "policy_arn": arn} for arn in policies]


RESOURCE_TYPE = PolicyAttachment
