"""aws.iam.role."""

import json
import re
from collections.abc import Sequence
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.change import Change, Note
from kconsole.model.errors import StateError
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import Account
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Call,
    ResourceType,
    each_of,
    given,
)

AWS_OWN_PATHS = ("/aws-service-role/", "/aws-reserved/")


async def attached_policies(account: Account, role: str) -> list[str]:
    found = await account.all("iam.list_attached_role_policies", "AttachedPolicies", RoleName=role)
    return sorted(policy["PolicyArn"] for policy in found)


def _policy(document: Any) -> Body:
    """A policy as IAM gives it back, which takes a list of one for its item and sorts nothing."""
    try:
        parsed = json.loads(document) if isinstance(document, str) else document
        statements = parsed["Statement"]
    except (ValueError, KeyError, TypeError):
        raise ValueError("a policy is a map, or JSON text of one, with a Statement") from None
    return {
        **parsed,
        "Statement": [
            _plain(s) for s in (statements if isinstance(statements, list) else [statements])
        ],
    }


def _plain(node: Any, key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _plain(value, name) for name, value in node.items()}
    if isinstance(node, list):
        items = sorted((_plain(item, key) for item in node), key=str)
        return items[0] if len(items) == 1 else items
    if key == "AWS" and (root := re.fullmatch(r"arn:[\w-]+:iam::(\d{12}):root", str(node))):
        return root[1]  # IAM spells a bare account id as this ARN.
    return node if isinstance(node, str) else json.dumps(node)


class Role(ResourceType):
    kind = aws_kinds.ROLE
    arguments = {
        "resource_id": Argument(immutable=True, help="The role's name."),
        "assume_role_policy_document": Argument(
            (dict, str), required=True, normalize=_policy, help="Who may assume it."
        ),
        "description": Argument(empty=""),
        "max_session_duration": Argument(int, help="In seconds."),
        "path": Argument(immutable=True),
        "permissions_boundary": Argument(empty="", help="The ARN of the policy that bounds it."),
        "tags": tags.TAGS,
    }
    write_only = {"detach_role_policies": Argument(bool)}
    read_only = ("arn", "id")
    columns = ("path", "description")
    example = {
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
    list_every = 120

    def state_id(self, body: Body) -> str:
        return f"iam-role-{body['resource_id']}"

    async def read(self, address: Address) -> Body | None:
        return (await self._read(address.name))[0]

    async def everything(self) -> Sequence[Body | str]:
        # A list leaves out tags and boundaries.
        roles = await self.account.all("iam.list_roles", "Roles")
        return await each_of([role["RoleName"] for role in roles], "role", self._read)

    def is_generated(self, live: Body) -> bool:
        return str(live["path"]).startswith(AWS_OWN_PATHS)

    def creation(self, after: Body, options: Body) -> Call:
        return "iam.create_role", given(
            RoleName=after["resource_id"],
            AssumeRolePolicyDocument=json.dumps(after["assume_role_policy_document"]),
            Description=after.get("description"),
            MaxSessionDuration=after.get("max_session_duration"),
            Path=after.get("path"),
            PermissionsBoundary=after.get("permissions_boundary"),
            Tags=tags.as_list(after.get("tags", {})),
        )

    async def update(self, write: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        role, now = {"RoleName": live["name"]}, live | changed
        if policy := changed.get("assume_role_policy_document"):
            await write("iam.update_assume_role_policy", **role, PolicyDocument=json.dumps(policy))
        if changed.keys() & {"description", "max_session_duration"}:
            duration = given(MaxSessionDuration=now["max_session_duration"])
            await write("iam.update_role", **role, Description=now["description"] or "", **duration)
        if boundary := changed.get("permissions_boundary"):
            await write("iam.put_role_permissions_boundary", **role, PermissionsBoundary=boundary)
        elif "permissions_boundary" in changed:
            await write("iam.delete_role_permissions_boundary", **role)
        added, removed = tags.changes(live, changed)
        if removed:
            await write("iam.untag_role", **role, TagKeys=removed)
        if added:
            await write("iam.tag_role", **role, Tags=tags.as_list(added))

    async def delete(self, write: AwsWriter, live: Body, options: Body) -> None:
        if options.get("detach_role_policies"):
            for arn in await attached_policies(self.account, live["name"]):
                await write("iam.detach_role_policy", RoleName=live["name"], PolicyArn=arn)
        await write("iam.delete_role", RoleName=live["name"])

    async def check(self, change: Change, upstream: Sequence[Change]) -> Change:
        if change.after is not None:
            return change
        name = change.state.address.name
        for action, key, what in (
            ("iam.list_role_policies", "PolicyNames", "inline policies"),
            ("iam.list_instance_profiles_for_role", "InstanceProfiles", "instance profiles"),
        ):
            if await self.account.all(action, key, RoleName=name):
                raise StateError(
                    f"{change.state.source.at()}AWS does not delete a role that has {what}"
                )
        going = {c.state.address.name for c in upstream if c.state.address.scope == name}
        attached = await attached_policies(self.account, name)
        if not (staying := [arn for arn in attached if arn not in going]):
            return change
        detached = change.state.body.get("detach_role_policies")
        fate = (
            "are detached first, and an undo does not attach them"
            if detached
            else "are attached, so AWS will refuse unless detach_role_policies is true"
        )
        return change.with_notes(Note(f"{join_truncated(staying)} {fate}", warning=True))

    async def _read(self, name: str) -> list[Body | None]:
        found = await self.account.find("iam.get_role", RoleName=name)
        if found is None:
            return [None]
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
