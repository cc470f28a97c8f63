"""Defines what a role's attached and inline policies share."""

from abc import abstractmethod
from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.providers.aws.arns import AWS_MANAGED_PATHS
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.iam.roles import require_consent_if_in_use
from kconsole.providers.aws.resource_type import Argument, Order, ResourceType, read_each

ROLE_NAME = Argument(required=True, immutable=True, help="The role.")


class RolePart(ResourceType):
    """An attached or inline policy of an IAM role. Its `scope` is the role's name."""

    stage = 1
    grants_access = True
    list_interval = 120

    @abstractmethod
    async def read_of_role(self, role: str) -> list[Body]:
        """Read a role's resources of this type."""

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        """Read one role's resources of this type, or those of every role that is not AWS's own."""
        if scope:
            return await read_each([scope], noun="role", read=self.read_of_role)
        roles = await self.account.list_all("iam.list_roles", "Roles")
        names = [r["RoleName"] for r in roles if not r["Path"].startswith(AWS_MANAGED_PATHS)]
        return await read_each(names, noun="role", read=self.read_of_role)

    def order(self, state: State, live: Body | None) -> Order:
        """Order the change after its role's, and before whatever uses the role.

        A change runs after all that provide a key that it needs. A policy needs a key that only the
        role provides, and provides the key that the role's users need, so that they wait for it.
        """
        role = ResourceName(aws_kinds.ROLE, state.address.scope)
        role_itself = "without policies", role
        return super().order(state, live).plus(provides=[role], needs=[role_itself])

    async def check(self, findings: Findings) -> None:
        """Refuse a policy for a role that will not exist, or that belongs to an AWS service."""
        name = findings.change.state.address.scope
        with findings.warn_if_cannot_check(f"whether the role {name} exists"):
            role = await findings.read_as_planned(aws_kinds.ROLE, name)
            if not findings.is_delete and role is None:
                findings.refuse(f"there is no IAM role '{name}'", field="role_name")
            if role and str(role.get("path")).startswith(AWS_MANAGED_PATHS):
                findings.refuse("its role belongs to an AWS service, which alone may change it")

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Have the user confirm a policy's removal from a role that is in use.

        Skip the removal if the role is among the `refused`, whose planned change has an error.
        """
        if not findings.is_delete:
            return
        role = findings.before["role_name"]
        if any((each.kind, each.name) == (aws_kinds.ROLE.name, role) for each in refused):
            findings.skip(f"it stays, since the role {role} does")
        else:
            await require_consent_if_in_use(findings, role, effect="loses this policy")
