"""Defines aws.iam.role."""

import json
import re
from collections.abc import Sequence
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.change import Change, Note
from kconsole.model.errors import StateError
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import Account
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWrite,
    AwsWriter,
    Call,
    ResourceType,
    read_each,
    without_empty,
)

AWS_MANAGED_PATHS = ("/aws-service-role/", "/aws-reserved/")


async def attached_policies(account: Account, role: str) -> list[str]:
    """List the ARNs of the managed policies that are attached to a role."""
    found = await account.list_all(
        "iam.list_attached_role_policies", "AttachedPolicies", RoleName=role
    )
    return sorted(policy["PolicyArn"] for policy in found)


def _normalize_policy(document: Any) -> Body:
    """Parse a policy into one spelling, since IAM does not return it as it was written."""
    try:
        parsed = json.loads(document) if isinstance(document, str) else document
        statements = parsed["Statement"]
    except (ValueError, KeyError, TypeError):
        raise ValueError("a policy is a map, or JSON text of one, with a Statement") from None
    return {
        **parsed,
        "Statement": [
            _normalize_policy_element(each)
            for each in (statements if isinstance(statements, list) else [statements])
        ],
    }


def _normalize_policy_element(node: Any, key: str = "") -> Any:
    """Sort lists, unwrap those of one item, and write scalars as text, at every depth."""
    if isinstance(node, dict):
        return {name: _normalize_policy_element(value, name) for name, value in node.items()}
    if isinstance(node, list):
        items = sorted((_normalize_policy_element(item, key) for item in node), key=str)
        return items[0] if len(items) == 1 else items
    if key == "AWS" and (root := re.fullmatch(r"arn:[\w-]+:iam::(\d{12}):root", str(node))):
        return root[1]  # IAM spells a bare account id as this ARN.
    return node if isinstance(node, str) else json.dumps(node)


class Role(ResourceType):
    """An IAM role, with its trust policy."""

    kind = aws_kinds.ROLE
    arguments = {
        "resource_id": Argument(immutable=True, help="The role's name."),
        "assume_role_policy_document": Argument(
            (dict, str), required=True, normalize=_normalize_policy, help="Who may assume it."
        ),
        "description": Argument(empty=""),
        "max_session_duration": Argument(int, help="In seconds."),
        "path": Argument(immutable=True),
        "permissions_boundary": Argument(empty="", help="The ARN of the policy that bounds it."),
        "tags": tags.TAGS,
    }
    write_only = {"detach_role_policies": Argument(bool)}
    read_only = ("arn", "id")
    uid_attribute = "id"
    child_kind = aws_kinds.ATTACHMENT
    columns = ("path", "description")
    template = {
        "resource_id": "example",
        "assume_role_policy_document": {
            "Version": "2012-10-17",
            "Statement": [
                {
                    "Effect": "Allow",
                    "Principal": {"Service": "eks.amazonaws.com"},
                    "Action": "sts:AssumeRole",
                }
            ],
        },
    }
    list_interval = 120

    def state_id(self, body: Body) -> str:
        return f"iam-role-{body['resource_id']}"

    async def read(self, address: Address) -> Body | None:
        return next(iter(await self._read_named(address.name)), None)

    async def read_all(self) -> Sequence[Body | Unreadable]:
        # ListRoles leaves out tags and boundaries.
        roles = await self.account.list_all("iam.list_roles", "Roles")
        return await read_each([role["RoleName"] for role in roles], "role", self._read_named)

    def is_generated(self, live: Body) -> bool:
        return str(live["path"]).startswith(AWS_MANAGED_PATHS)

    def create_call(self, after: Body, options: Body) -> Call:
        parameters = without_empty(
            RoleName=after["resource_id"],
            AssumeRolePolicyDocument=json.dumps(after["assume_role_policy_document"]),
            Description=after.get("description"),
            MaxSessionDuration=after.get("max_session_duration"),
            Path=after.get("path"),
            PermissionsBoundary=after.get("permissions_boundary"),
            Tags=tags.as_list(after.get("tags", {})),
        )
        return Call("iam.create_role", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Set what changed of the trust policy, description, session, boundary and tags."""
        role, after = {"RoleName": live["name"]}, live | changed
        if policy := changed.get("assume_role_policy_document"):
            await writer.call(
                "iam.update_assume_role_policy", **role, PolicyDocument=json.dumps(policy)
            )
        if changed.keys() & {"description", "max_session_duration"}:
            duration = without_empty(MaxSessionDuration=after["max_session_duration"])
            await writer.call(
                "iam.update_role", **role, Description=after["description"] or "", **duration
            )
        if boundary := changed.get("permissions_boundary"):
            await writer.call(
                "iam.put_role_permissions_boundary", **role, PermissionsBoundary=boundary
            )
        elif "permissions_boundary" in changed:
            await writer.call("iam.delete_role_permissions_boundary", **role)
        added, removed = tags.diff(live, changed)
        if removed:
            await writer.call("iam.untag_role", **role, TagKeys=removed)
        if added:
            await writer.call("iam.tag_role", **role, Tags=tags.as_list(added))

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        if options.get("detach_role_policies"):
            for arn in await attached_policies(self.account, live["name"]):
                await writer.call("iam.detach_role_policy", RoleName=live["name"], PolicyArn=arn)
        await writer.call("iam.delete_role", RoleName=live["name"])

    async def check(self, change: Change[AwsWrite], upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Refuse a delete that IAM would reject, and warn of policies that are still attached."""
        if change.after is not None:
            return change
        name = change.state.address.name
        for operation, key, blockers in (
            ("iam.list_role_policies", "PolicyNames", "inline policies"),
            ("iam.list_instance_profiles_for_role", "InstanceProfiles", "instance profiles"),
        ):
            if await self.account.list_all(operation, key, RoleName=name):
                raise StateError(
                    f"{change.state.source.at()}AWS does not delete a role that has {blockers}"
                )
        in_plan = {
            other.state.address.name for other in upstream if other.state.address.scope == name
        }
        attached = await attached_policies(self.account, name)
        if not (remaining := [arn for arn in attached if arn not in in_plan]):
            return change
        detaches = change.state.body.get("detach_role_policies")
        effect = (
            "are detached first, and an undo does not attach them"
            if detaches
            else "are attached, so AWS will refuse unless detach_role_policies is true"
        )
        return change.with_notes(Note(f"{join_truncated(remaining)} {effect}", warning=True))

    async def _read_named(self, name: str) -> list[Body]:
        """Return the role with this name as a list of one; empty if it does not exist."""
        found = await self.account.find("iam.get_role", RoleName=name)
        if found is None:
            return []
        role = found["Role"]
        return [
            {
                "name": name,
                "resource_id": name,
                "assume_role_policy_document": role["AssumeRolePolicyDocument"],
                "description": role.get("Description"),
                "max_session_duration": role.get("MaxSessionDuration"),
                "path": role["Path"],
                "permissions_boundary": role.get("PermissionsBoundary", {}).get(
                    "PermissionsBoundaryArn"
                ),
                "tags": role.get("Tags"),
                "arn": role["Arn"],
                "id": role["RoleId"],
                "created_at": str(role["CreateDate"]),
            }
        ]


RESOURCE_TYPE = Role
