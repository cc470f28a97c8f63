"""Defines aws.iam.role."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.consent import ConsentKind
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import Account, AwsError
from kconsole.providers.aws.arns import AWS_MANAGED_PATHS, account_and_role
from kconsole.providers.aws.findings import Findings, Lookups, Name
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Call,
    Order,
    ResourceType,
    read_each,
    without_empty,
)


def roles_named(*arns: object) -> Iterator[Name]:
    """Yield the roles among some ARNs, bar those that are not known yet."""
    roles = (account_and_role(arn)[1] for arn in arns)
    return (Name(aws_kinds.ROLE, role) for role in roles if role)


async def check_role_exists(findings: Findings, arn: object) -> None:
    """Warn of a role that this account lacks. Another tool may only just have made it."""
    account, role = account_and_role(arn)
    with findings.checking(f"whether the role {role} exists"):
        is_ours = role and account == (await findings.lookups.account.caller()).split(":")[4]
        if is_ours and await findings.one(aws_kinds.ROLE, role) is None:
            findings.warn(f"AWS shows no role {role}, and will refuse if there is none")


async def ask_if_in_use(findings: Findings, role: str, effect: str) -> None:
    """Ask if anything still has a role, the caller included: IAM itself does not mind."""
    with findings.checking(f"what uses the role {role}"):
        if account_and_role(await findings.lookups.account.caller())[1] == role:
            findings.ask(ConsentKind.OWN_ACCESS, f"this is your own role, which {effect}")
        kinds = (aws_kinds.CLUSTER, *aws_kinds.CLUSTER_PARTS)
        if users := await findings.users_of(Name(aws_kinds.ROLE, role), kinds):
            findings.ask(
                ConsentKind.ROLE_IN_USE, f"{join_truncated(users)} uses the role, which {effect}"
            )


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
    if node is None:
        raise ValueError(f"{key or 'Statement'} has no value")
    if key == "AWS" and (root := re.fullmatch(r"arn:[\w-]+:iam::(\d{12}):root", str(node))):
        return root[1]  # IAM spells a bare account id as this ARN.
    return node if isinstance(node, str) else json.dumps(node)


class Role(ResourceType):
    """An IAM role, with its trust policy."""

    kind = aws_kinds.ROLE
    create_operation = "iam.CreateRole"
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

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        # ListRoles leaves out tags and boundaries.
        roles = await self.account.list_all("iam.list_roles", "Roles")
        return await read_each([role["RoleName"] for role in roles], "role", self._read_named)

    async def foreseen(self, state: State, read: Callable[[], Awaitable[Body | None]]) -> Body:
        """Work out the ARN, which is what names an access entry."""
        if live := await read():
            return {"arn": live["arn"]}
        _, partition, _, _, account, *_ = (await self.account.caller()).split(":")
        path = state.body.get("path", "/")
        arn = f"arn:{partition}:iam::{account}:role{path}{state.address.name}"
        return {} if has_unknown(path) else {"arn": arn}

    def order(self, state: State, live: Body | None) -> Order:
        name = Name(self.kind, state.address.name)
        return Order((name, ("bare", name)), referred_to_as=(name,))

    async def is_generated(self, live: Body, lookups: Lookups) -> bool:
        return str(live["path"]).startswith(AWS_MANAGED_PATHS)

    async def not_carried(self, live: Body) -> Sequence[str]:
        try:
            inline = await self.account.list_all(
                "iam.list_role_policies", "PolicyNames", RoleName=live["name"]
            )
        except AwsError:
            return ["inline policies, if there are any"]
        return ["inline policies"] if inline else []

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

    async def check(self, findings: Findings) -> None:
        """Refuse what IAM would reject."""
        name, live = findings.change.state.address.name, findings.change.live or {}
        is_protected = str(live.get("path")).startswith(AWS_MANAGED_PATHS)
        changed = {each.path[0] for each in findings.change.differences}
        if is_protected and not changed <= {"description", "tags"}:
            findings.refuse("it belongs to an AWS service, which alone may change or delete it")
        seconds = findings.after.get("max_session_duration")
        if isinstance(seconds, int) and not 3600 <= seconds <= 43_200:
            findings.refuse("IAM takes from 3600 to 43200 seconds", "max_session_duration")
        if findings.after:
            return
        for operation, key, blockers in (
            ("iam.list_role_policies", "PolicyNames", "inline policies"),
            ("iam.list_instance_profiles_for_role", "InstanceProfiles", "instance profiles"),
        ):
            with findings.checking(f"whether it has {blockers}, which stop its delete"):
                found = await self.account.list_all(operation, key, RoleName=name)
                if [each for each in found if not await _goes_with_nodes(findings, each)]:
                    findings.refuse(f"AWS does not delete a role that has {blockers}")
        with findings.checking("whether it has policies, which stop its delete"):
            if attached := [
                e.address.name for e in await findings.all_of(aws_kinds.ATTACHMENT, name)
            ]:
                names = join_truncated(attached)
                if not findings.change.state.body.get("detach_role_policies"):
                    findings.refuse(
                        f"{names} are attached, so AWS will refuse unless "
                        "detach_role_policies is true"
                    )
                findings.warn(f"{names} are detached first, and an undo does not attach them")

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        if not findings.after:
            await ask_if_in_use(findings, findings.before["resource_id"], "is deleted")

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


async def _goes_with_nodes(findings: Findings, blocker: object) -> bool:
    """Recognise an instance profile that EKS has made for a node group which will be gone."""
    if not str(dig(blocker, "InstanceProfileName")).startswith("eks-"):
        return False
    role = Name(aws_kinds.ROLE, findings.before["resource_id"])
    return not await findings.users_of(role, [aws_kinds.NODEGROUP])


RESOURCE_TYPE = Role
