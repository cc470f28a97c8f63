"""Manages IAM roles' inline policies, each declared in a file as a `state`: aws.iam.role_policy."""

from collections.abc import Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.state import Address, State
from kconsole.model.unknown import UNKNOWN, has_unknown
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.iam.documents import (
    EXAMPLE,
    as_json,
    check_document,
    check_new_name,
    document_argument,
    may_take_access_away,
)
from kconsole.providers.aws.iam.role_part import ROLE_NAME, RolePart
from kconsole.providers.aws.iam.roles import summarize_policy, warn_of_lost_access
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore
from kconsole.providers.aws.resource_type import Argument, AwsWriter, PendingCall

_MAX_CHARACTERS = 10_240


class RolePolicy(RolePart):
    """A policy that is written into one role."""

    kind = aws_kinds.ROLE_POLICY
    create_operation = "iam.PutRolePolicy"
    arguments = {
        "resource_id": Argument(immutable=True, help="The role's name, a dash, and the policy's."),
        "role_name": ROLE_NAME,
        "policy_document": document_argument("What the role may do."),
    }
    update_resets_the_rest = True
    shown_in_details = {"policy_document": "Document"}
    columns = ("actions",)
    template = {"resource_id": "example-own", "role_name": "example", "policy_document": EXAMPLE}

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return the role, and the policy's name, which is `resource_id` without `ROLE-`."""
        role, given = body["role_name"], body["resource_id"]
        # An id that will be known only after the apply is a placeholder, and stays as it is.
        return role, given if has_unknown(given) else given.removeprefix(f"{role}-")

    def default_state_id(self, body: Body) -> str:
        """Label the policy in an exported file by its role's name and its own."""
        return f"iam-role-policy-{body['resource_id']}"

    async def identifying_arguments(self, state: State) -> Body:
        """Return the role, and `resource_id` as ROLE-POLICY, given that or the policy's name."""
        role, given = state.body.get("role_name"), state.body.get("resource_id")
        name = given.removeprefix(f"{role}-") if given else state.name
        is_unknown = has_unknown([role, given])
        return {"role_name": role, "resource_id": UNKNOWN if is_unknown else f"{role}-{name}"}

    async def read(self, address: Address) -> Body | None:
        return await self._read_named(address.scope, address.name)

    async def read_of_role(self, role: str) -> list[Body]:
        names = await self.account.list_all("iam.list_role_policies", "PolicyNames", RoleName=role)
        return [live for name in sorted(names) if (live := await self._read_named(role, name))]

    async def check(self, findings: Findings) -> None:
        await super().check(findings)
        check_new_name(findings, max_length=128)
        check_document(
            findings, "policy_document", must_have="Resource", max_length=_MAX_CHARACTERS
        )

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Also warn of what uses the role, if the new document may take access away."""
        await super().review(findings, refused)
        old, new = (each.get("policy_document") for each in (findings.before, findings.after))
        if may_take_access_away(old, new) and not has_unknown(role := findings.after["role_name"]):
            await warn_of_lost_access(findings, [role])

    def create_call(self, after: Body, options: Body) -> PendingCall:
        document = as_json(after["policy_document"])
        return PendingCall(
            "iam.put_role_policy", self._id_parameters(after) | {"PolicyDocument": document}
        )

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Write the whole policy again: PutRolePolicy both creates and replaces."""
        await self.create(writer, live | changed, options)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call("iam.delete_role_policy", **self._id_parameters(live))

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        """Return one cell, with the actions that the policy allows and denies."""
        return (summarize_policy(live["policy_document"]),)

    def _id_parameters(self, body: Body) -> Body:
        return dict(zip(("RoleName", "PolicyName"), self.scope_and_name(body), strict=True))

    async def _read_named(self, role: str, name: str) -> Body | None:
        """Read an inline policy; None if absent. `not_carried` names settings with no argument."""
        found = await self.account.find("iam.get_role_policy", RoleName=role, PolicyName=name)
        return found and {
            "name": name,
            "resource_id": f"{role}-{name}",
            "role_name": role,
            "policy_document": found["PolicyDocument"],
            "not_carried": fields_unknown_to_botocore(found),
        }


RESOURCE_TYPE = RolePolicy
