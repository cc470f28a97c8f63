"""Defines aws.iam.role_policy_attachment."""

from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import AWS_MANAGED_PATHS
from kconsole.providers.aws.findings import Findings, Name
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Call,
    Order,
    ResourceType,
    read_each,
)
from kconsole.providers.aws.resources.iam_role import ask_if_in_use, attached_policies


class Attachment(ResourceType):
    """A managed policy's attachment to a role, which is its scope."""

    kind = aws_kinds.ATTACHMENT
    create_operation = "iam.AttachRolePolicy"
    arguments = {
        "role_name": Argument(required=True, immutable=True, help="The role."),
        "policy_arn": Argument(required=True, immutable=True, help="The managed policy."),
    }
    read_only = ("resource_id",)
    has_name = False
    stage = 1
    template = {
        "role_name": "example",
        "policy_arn": "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy",
    }
    list_interval = 120

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        return body["role_name"], body["policy_arn"]

    async def identify(self, state: State) -> Body:
        return {name: state.body.get(name) for name in self.arguments}

    async def read(self, address: Address) -> Body | None:
        try:
            attachments = await self._read_attachments(address.scope)
        except AwsError as error:
            if error.code == "NoSuchEntity":
                return None
            raise
        return next((each for each in attachments if each["policy_arn"] == address.name), None)

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        if scope:
            return await read_each([scope], "role", self._read_attachments)
        roles = await self.account.list_all("iam.list_roles", "Roles")
        names = [
            role["RoleName"] for role in roles if not role["Path"].startswith(AWS_MANAGED_PATHS)
        ]
        return await read_each(names, "role", self._read_attachments)

    def order(self, state: State, live: Body | None) -> Order:
        """Stand for a part of the role, so that what names the role follows its policies too."""
        role = Name(aws_kinds.ROLE, state.address.scope)
        return Order(provides=(role,), needs=(("bare", role),))

    async def check(self, findings: Findings) -> None:
        role = findings.change.state.address.scope
        with findings.checking(f"whether the role {role} exists"):
            if findings.after and await findings.one(aws_kinds.ROLE, role) is None:
                findings.refuse(f"there is no IAM role '{role}'", "role_name")

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        if findings.after:
            return
        role = findings.before["role_name"]
        if any((each.kind, each.name) == (aws_kinds.ROLE.name, role) for each in refused):
            findings.skip(f"it stays, since the role {role} does")
        else:
            await ask_if_in_use(findings, role, "loses this policy")

    def create_call(self, after: Body, options: Body) -> Call:
        parameters = {
            "RoleName": after["role_name"],
            "PolicyArn": after["policy_arn"],
        }
        return Call("iam.attach_role_policy", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        raise AssertionError("its arguments are its identity, so none can differ")

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call(
            "iam.detach_role_policy", RoleName=live["role_name"], PolicyArn=live["policy_arn"]
        )

    async def _read_attachments(self, name: str) -> list[Body]:
        """Return the live body of each attachment of one role."""
        policies = await attached_policies(self.account, name)
        return [{"role_name": name, "policy_arn": arn} for arn in policies]


RESOURCE_TYPE = Attachment
