"""Defines what a role's attached and inline policies share."""

from abc import abstractmethod
from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.providers.aws.arns import AWS_MANAGED_PATHS
from kconsole.providers.aws.findings import Findings, Name
from kconsole.providers.aws.iam.roles import ask_if_in_use
from kconsole.providers.aws.resource_type import Argument, Order, ResourceType, read_each

ROLE_NAME = Argument(required=True, immutable=True, help="The role.")


class RolePart(ResourceType):
    """A type whose scope is its role."""

    stage = 1
    grants_access = True
    list_interval = 120

    @abstractmethod
    async def read_of_role(self, role: str) -> list[Body]:
        """Read a role's resources of this type."""

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        if scope:
            return await read_each([scope], "role", self.read_of_role)
        roles = await self.account.list_all("iam.list_roles", "Roles")
        names = [r["RoleName"] for r in roles if not r["Path"].startswith(AWS_MANAGED_PATHS)]
        return await read_each(names, "role", self.read_of_role)

    def order(self, state: State, live: Body | None) -> Order:
        """Stand for a part of the role, so that what names the role follows its policies too."""
        role = Name(aws_kinds.ROLE, state.address.scope)
        return super().order(state, live).plus([role], [("bare", role)])

    async def check(self, findings: Findings) -> None:
        name = findings.change.state.address.scope
        with findings.checking(f"whether the role {name} exists"):
            role = await findings.one(aws_kinds.ROLE, name)
            if findings.after and role is None:
                findings.refuse(f"there is no IAM role '{name}'", "role_name")
            if role and str(role.get("path")).startswith(AWS_MANAGED_PATHS):
                findings.refuse("its role belongs to an AWS service, which alone may change it")

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        if findings.after:
            return
        role = findings.before["role_name"]
        if any((each.kind, each.name) == (aws_kinds.ROLE.name, role) for each in refused):
            findings.skip(f"it stays, since the role {role} does")
        else:
            await ask_if_in_use(findings, role, "loses this policy")
