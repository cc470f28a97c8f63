"""aws.iam.role_policy_attachment."""

from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.state import Address, State
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.resource_type import Argument, AwsWriter, Call, ResourceType, each_of
from kconsole.providers.aws.role import AWS_OWN_PATHS, attached_policies


class Attachment(ResourceType):
    kind = aws_kinds.ATTACHMENT
    arguments = {
        "role_name": Argument(required=True, immutable=True, help="The role."),
        "policy_arn": Argument(required=True, immutable=True, help="The managed policy."),
    }
    read_only = ("resource_id",)
    needs = (aws_kinds.ROLE,)
    example = {
        "role_name": "example",
        "policy_arn": "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy",
    }
    list_every = 120

    def place(self, body: Body) -> tuple[str, str]:
        return body["role_name"], body["policy_arn"]

    async def identify(self, state: State) -> Body:
        return {name: state.body.get(name) for name in self.arguments}

    async def read(self, address: Address) -> Body | None:
        try:
            return next(
                (a for a in await self._of_role(address.scope) if a["policy_arn"] == address.name),
                None,
            )
        except AwsError as error:
            if error.code == "NoSuchEntity":
                return None
            raise

    async def everything(self) -> Sequence[Body | str]:
        roles = await self.account.all("iam.list_roles", "Roles")
        own = [r["RoleName"] for r in roles if not r["Path"].startswith(AWS_OWN_PATHS)]
        return await each_of(own, "role", self._of_role)

    def creation(self, after: Body, options: Body) -> Call:
        return "iam.attach_role_policy", {
            "RoleName": after["role_name"],
            "PolicyArn": after["policy_arn"],
        }

    async def update(self, write: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        raise AssertionError("its arguments are its identity, so none can differ")

    async def delete(self, write: AwsWriter, live: Body, options: Body) -> None:
        await write(
            "iam.detach_role_policy", RoleName=live["role_name"], PolicyArn=live["policy_arn"]
        )

    async def _of_role(self, name: str) -> list[Body]:
        policies = await attached_policies(self.account, name)
        return [{"role_name": name, "policy_arn": arn} for arn in policies]
