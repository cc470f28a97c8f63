"""Manages IAM roles, each declared in a file as a `state`: aws.iam.role."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.consent import ConsentKind
from kconsole.model.resource import Section, Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown, known_text
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arns import AWS_MANAGED_PATHS, oidc_issuer
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName, changed_arguments
from kconsole.providers.aws.iam import identities, trust
from kconsole.providers.aws.iam.documents import (
    as_json,
    check_document,
    check_new_name,
    document_argument,
)
from kconsole.providers.aws.iam.roles import (
    ANY_POLICY_KEY,
    TRUST_POLICY,
    attached_policies,
    check_policy_exists,
    policy_facts,
    policy_references,
    require_consent_if_in_use,
    warn_of_lost_access,
)
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Order,
    PendingCall,
    ResourceType,
)
from kconsole.providers.aws.values import without_empty


class Role(ResourceType):
    """An IAM role, with its trust policy."""

    kind = aws_kinds.ROLE
    create_operation = "iam.CreateRole"
    arguments = {
        "resource_id": Argument(immutable=True, help="The role's name."),
        TRUST_POLICY: document_argument("Who may assume it."),
        "description": Argument(empty=""),
        "max_session_duration": Argument(int, help="In seconds."),
        "path": Argument(immutable=True),
        "permissions_boundary": Argument(empty="", help="The ARN of the policy that bounds it."),
        "tags": tags.TAGS,
    }
    write_only = {"detach_role_policies": Argument(bool)}
    read_only = ("arn", "id")
    uid_attribute = "id"
    grants_access = True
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

    def default_state_id(self, body: Body) -> str:
        """Label the role in an exported file by its name."""
        return f"iam-role-{body['resource_id']}"

    async def read(self, address: Address) -> Body | None:
        """Read a role as a state's arguments and read-only attributes; None if it is absent."""
        name = address.name
        found = await self.account.find("iam.get_role", RoleName=name)
        if found is None:
            return None
        role = found["Role"]
        return {
            "name": name,
            "resource_id": name,
            "assume_role_policy_document": role["AssumeRolePolicyDocument"],
            "description": role.get("Description"),
            "max_session_duration": role.get("MaxSessionDuration"),
            "path": role["Path"],
            "permissions_boundary": dig(role, "PermissionsBoundary", "PermissionsBoundaryArn"),
            "tags": role.get("Tags"),
            "arn": role["Arn"],
            "id": role["RoleId"],
            "created_at": str(role["CreateDate"]),
            # These settings are newer than botocore, and so an export would lose them.
            "not_carried": fields_unknown_to_botocore(role),
        }

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        # ListRoles leaves out tags and boundaries.
        roles = await self.account.list_all("iam.list_roles", "Roles")
        return await self.read_by_names((role["RoleName"] for role in roles), noun="role")

    async def attributes_known_before_plan(
        self, state: State, read: Callable[[], Awaitable[Body | None]]
    ) -> Body:
        """Read or predict the role's ARN, so that an access entry's principal can refer to it."""
        if live := await read():
            return {"arn": live["arn"]}
        path = state.body.get("path", "/")
        arn = await self.account.iam_arn(f"role{path}{state.address.name}")
        return {} if has_unknown(path) else {"arn": arn}

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        yield from policy_references(body.get("permissions_boundary"))
        for arn in trust.federated_principals(body.get(TRUST_POLICY)):
            yield ResourceName(aws_kinds.OIDC_PROVIDER, oidc_issuer(arn))

    def order(self, state: State, live: Body | None) -> Order:
        """Return the keys that order a role's change: it runs after whatever provides its `needs`.

        The role's inline policies and attachments wait for the key "without policies": the bare
        role. Whatever uses or refers to the role waits for its name, which those provide too.
        """
        name = ResourceName(self.kind, state.address.name)
        order = Order(
            provides=(name, ("without policies", name)),
            needs=super().order(state, live).needs,
            referred_to_as=(name,),
        )
        # Deletes run in reverse order, so this need puts the role's before any managed policy's.
        is_detaching_delete = not state.present and state.body.get("detach_role_policies")
        return order.plus(needs=[ANY_POLICY_KEY] if is_detaching_delete else [])

    async def detail_sections(self, live: Body, reads: AccountReads) -> Sequence[Section]:
        return [Section("Policies", await policy_facts(live, reads))]

    async def is_auto_created(self, live: Body, reads: AccountReads) -> bool:
        """Tell whether AWS made the role for itself, as it does a service-linked one."""
        return str(live["path"]).startswith(AWS_MANAGED_PATHS)

    async def exported_separately(self, live: Body) -> Sequence[str]:
        """Name the role's inline policies, which are states of their own."""
        try:
            inline = await self.account.list_all(
                "iam.list_role_policies", "PolicyNames", RoleName=live["name"]
            )
        except AwsError:
            return [f"any inline policies of {live['name']}"]
        return [f"{aws_kinds.ROLE_POLICY.name.lower()} {live['name']}/{each}" for each in inline]

    def create_call(self, after: Body, options: Body) -> PendingCall:
        parameters = without_empty(
            RoleName=after["resource_id"],
            AssumeRolePolicyDocument=as_json(after[TRUST_POLICY]),
            Description=after.get("description"),
            MaxSessionDuration=after.get("max_session_duration"),
            Path=after.get("path"),
            PermissionsBoundary=after.get("permissions_boundary"),
            Tags=tags.as_list(after.get("tags", {})),
        )
        return PendingCall("iam.create_role", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Set what changed of the trust policy, description, session, boundary and tags."""
        role, after = {"RoleName": live["name"]}, live | changed
        if policy := changed.get(TRUST_POLICY):
            await writer.call(
                "iam.update_assume_role_policy", **role, PolicyDocument=as_json(policy)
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
        await tags.update_iam(writer, "role", role, live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        """Delete a role, after detaching its managed policies if the state asks for that."""
        if options.get("detach_role_policies"):
            for arn in await attached_policies(self.account, live["name"]):
                await writer.call("iam.detach_role_policy", RoleName=live["name"], PolicyArn=arn)
        await writer.call("iam.delete_role", RoleName=live["name"])

    async def check(self, findings: Findings) -> None:
        """Refuse what IAM would reject."""
        name, live = findings.change.state.address.name, findings.change.live or {}
        belongs_to_aws = str(live.get("path")).startswith(AWS_MANAGED_PATHS)
        changed = changed_arguments(findings.change)
        if belongs_to_aws and not changed <= {"description", "tags"}:
            findings.refuse("it belongs to an AWS service, which alone may change or delete it")
        seconds = findings.after.get("max_session_duration")
        if isinstance(seconds, int) and not 3600 <= seconds <= 43_200:
            findings.refuse("IAM takes from 3600 to 43200 seconds", field="max_session_duration")
        if not findings.is_delete:
            check_new_name(findings, max_length=64)
            check_document(findings, TRUST_POLICY, must_have="Principal")
            if boundary := known_text(_new_boundary(findings)):
                await check_policy_exists(findings, boundary, field="permissions_boundary")
        else:
            await self._check_delete(findings, name)

    async def _check_delete(self, findings: Findings, name: str) -> None:
        """Refuse to delete a role that will still have policies or instance profiles."""
        with findings.warn_if_cannot_check("whether it has inline policies, which stop its delete"):
            if inline := await findings.list_as_planned(aws_kinds.ROLE_POLICY, name):
                names = join_truncated([each.address.name for each in inline])
                findings.refuse(f"AWS does not delete a role that has inline policies: {names}")
        with findings.warn_if_cannot_check(
            "whether it has instance profiles, which stop its delete"
        ):
            profiles = await self.account.list_all(
                "iam.list_instance_profiles_for_role", "InstanceProfiles", RoleName=name
            )
            if [each for each in profiles if not await _is_deleted_with_node_group(findings, each)]:
                findings.refuse("AWS does not delete a role that has instance profiles")
        with findings.warn_if_cannot_check("whether it has policies, which stop its delete"):
            if attached := [
                e.address.name for e in await findings.list_as_planned(aws_kinds.ATTACHMENT, name)
            ]:
                names = join_truncated(attached)
                if not findings.change.state.body.get("detach_role_policies"):
                    findings.refuse(
                        f"{names} are attached, so AWS will refuse unless "
                        "detach_role_policies is true"
                    )
                findings.warn(f"{names} are detached first, and an undo does not attach them")

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Require the user's consent to delete a role in use, or to lock out one of its users.

        Warn of its users if it gets a new boundary, which may take access from them.
        """
        # `findings.before` is the role as it is now, and is empty if the role is new.
        if findings.is_delete:
            await require_consent_if_in_use(
                findings, findings.before["resource_id"], effect="is deleted"
            )
        elif findings.before and findings.changes(TRUST_POLICY):
            for user in await identities.locked_out_by(findings):
                findings.require_consent(
                    ConsentKind.ROLE_IN_USE, f"{user} uses the role, and no longer could"
                )
        if findings.before and _new_boundary(findings):
            await warn_of_lost_access(findings, [findings.before["resource_id"]])


def _new_boundary(findings: Findings) -> str | None:
    """Return the ARN of the boundary that a role's change adds or swaps in; None if it has none."""
    name = "permissions_boundary"
    return findings.after.get(name) if findings.changes(name) else None


async def _is_deleted_with_node_group(findings: Findings, profile: Body) -> bool:
    """Recognise an instance profile that EKS has made for a node group which will be gone."""
    if not profile["InstanceProfileName"].startswith("eks-"):
        return False
    role = ResourceName(aws_kinds.ROLE, findings.before["resource_id"])
    return not await findings.users_of(role, [aws_kinds.NODEGROUP])


RESOURCE_TYPE = Role
