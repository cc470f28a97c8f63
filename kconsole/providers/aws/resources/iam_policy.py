"""Manages IAM managed policies, each declared in a file as a `state`: aws.iam.policy."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.errors import StateError
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated, version_numbers
from kconsole.model.unknown import UNKNOWN, has_unknown
from kconsole.providers.aws import tags
from kconsole.providers.aws.account import Account, AwsError
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.iam.documents import (
    EXAMPLE,
    as_json,
    check_document,
    check_new_name,
    document_argument,
    may_take_access_away,
)
from kconsole.providers.aws.iam.roles import ANY_POLICY_KEY, warn_of_lost_access
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Order,
    PendingCall,
    ResourceType,
)
from kconsole.providers.aws.values import matching, without_empty

_MAX_VERSIONS = 5
_MAX_CHARACTERS = 6144


class Policy(ResourceType):
    """One of the account's own managed policies. Its document is that of its default version."""

    kind = aws_kinds.POLICY
    create_operation = "iam.CreatePolicy"
    arguments = {
        "resource_id": Argument(help="The policy's ARN, or its name."),
        "policy_document": document_argument("What it allows and denies."),
        "description": Argument(immutable=True),
        "path": Argument(immutable=True, normalize=matching(r"/(\S+/)?", "/ or /team/")),
        "tags": tags.TAGS,
    }
    read_only = ("arn", "id", "default_version_id")
    uid_attribute = "id"
    grants_access = True
    shown_in_details = {"policy_document": "Document"}
    columns = ("default_version_id", "attachments", "description")
    template = {"resource_id": "example", "policy_document": EXAMPLE}
    list_interval = 120

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        self._arn_by_name: dict[str, str] = {}
        """By name, where each policy was last seen: IAM finds one only by its path."""

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return the two parts of a policy's address: no scope, and the name that ends its ARN."""
        given = body["resource_id"]  # It is unknown while it refers to what is yet to be made.
        return "", given if has_unknown(given) else given.rpartition("/")[2]

    def default_state_id(self, body: Body) -> str:
        """Label the policy in an exported file by its name."""
        return f"iam-policy-{self.scope_and_name(body)[1]}"

    async def identifying_arguments(self, state: State) -> Body:
        """Work out the ARN, in this account, of the policy that a state gives by name or ARN.

        Another account's ARN, as in an export from there, means the same name and path here. Refuse
        to delete by such an ARN, and refuse AWS's own policies.
        """
        given = state.body.get("resource_id") or state.name
        if has_unknown([given, state.body.get("path")]):
            return {"resource_id": UNKNOWN}
        # An ARN is arn:aws:iam::ACCOUNT:policy/PATH/NAME. A bare name has no owner or path.
        arn_up_to_name, _, name = given.rpartition("/")
        owner, _, path = arn_up_to_name.partition(":policy")
        is_foreign = owner and not owner.endswith(await self.account.number())
        if is_foreign and (owner.endswith(":aws") or not state.present):
            raise StateError(f"{state.source.at('resource_id')}{given} is not of this account")
        # If a policy of that name exists, use its ARN, whatever its path; else predict the ARN.
        if live := await self.read(self.address(target="", body={"resource_id": name})):
            return {"resource_id": live["arn"]}
        path = state.body.get("path", f"{path}/")
        self._arn_by_name[name] = await self.account.iam_arn(f"policy{path}{name}")
        return {"resource_id": self._arn_by_name[name]} | ({} if path == "/" else {"path": path})

    async def attributes_known_before_plan(
        self, state: State, read: Callable[[], Awaitable[Body | None]]
    ) -> Body:
        """Return the ARN, which is the policy's `resource_id`, for other states to refer to."""
        return {"arn": state.body["resource_id"]}

    async def read(self, address: Address) -> Body | None:
        """Read the policy with an address's name, under whichever path it has; None if absent.

        `not_carried` names the settings that no argument can hold.
        """
        name = address.name
        likely = self._arn_by_name.get(name) or await self.account.iam_arn(f"policy/{name}")
        found = await self.account.find("iam.get_policy", PolicyArn=likely)
        # It may have another path. Listing the policies records the ARN of each.
        if found is None and name in await self._list_names():
            found = await self.account.find("iam.get_policy", PolicyArn=self._arn_by_name[name])
        if found is None:
            return None
        policy = found["Policy"]
        version = await self.account.call(
            "iam.get_policy_version", PolicyArn=policy["Arn"], VersionId=policy["DefaultVersionId"]
        )
        return {
            "name": name,
            "resource_id": policy["Arn"],
            "policy_document": version["PolicyVersion"]["Document"],
            "description": policy.get("Description") or "",
            "path": policy["Path"],
            "tags": policy.get("Tags"),
            "arn": policy["Arn"],
            "id": policy["PolicyId"],
            "default_version_id": policy["DefaultVersionId"],
            "attachments": policy.get("AttachmentCount", 0),
            "created_at": str(policy["CreateDate"]),
            "not_carried": fields_unknown_to_botocore(policy)
            + fields_unknown_to_botocore(version["PolicyVersion"]),
        }

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        return await self.read_by_names(await self._list_names(), noun="policy")

    def order(self, state: State, live: Body | None) -> Order:
        """Provide the dependency keys by which a run orders other changes around this policy's.

        Whatever uses the policy waits for its name. ANY_POLICY_KEY holds the policy's delete until
        each role that is deleted with `detach_role_policies` is gone, as it may have this policy.
        """
        return Order(provides=(ResourceName(self.kind, state.address.name), ANY_POLICY_KEY))

    async def check(self, findings: Findings) -> None:
        """Refuse what IAM would; say whom a new document affects, and which version it deletes."""
        check_new_name(findings, max_length=128)
        check_document(
            findings, "policy_document", must_have="Resource", max_length=_MAX_CHARACTERS
        )
        live = findings.change.live
        # A delete counts as a change of the document, and so goes on to its own checks.
        if not live or not findings.changes("policy_document"):
            return
        if findings.is_delete:
            await self._check_delete(findings, live)
            return
        with findings.warn_if_cannot_check(
            f"whether it has IAM's limit of {_MAX_VERSIONS} versions"
        ):
            if len(others := await self._non_default_versions(live)) + 1 >= _MAX_VERSIONS:
                findings.warn(f"IAM keeps {_MAX_VERSIONS} versions, so {others[0]} is deleted")
        with findings.warn_if_cannot_check("who has it"):
            if holders := [f"{kind} {name}" for kind, name in await self._attached_to(live)]:
                findings.note(f"it takes effect at once for {join_truncated(holders)}")

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Warn of what uses the policy's roles, if its new document may take access away."""
        old, new = (each.get("policy_document") for each in (findings.before, findings.after))
        if (live := findings.change.live) and may_take_access_away(old, new):
            with findings.warn_if_cannot_check("who has it"):
                roles = [name for kind, name in await self._attached_to(live) if kind == "role"]
                await warn_of_lost_access(findings, roles)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        _, name = self.scope_and_name(after)
        parameters = without_empty(
            PolicyName=name,
            PolicyDocument=as_json(after["policy_document"]),
            Description=after.get("description"),
            Path=after.get("path"),
            Tags=tags.as_list(after.get("tags", {})),
        )
        return PendingCall("iam.create_policy", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Add the document as the default version, deleting the oldest if need be; set tags."""
        identifier = {"PolicyArn": live["arn"]}
        if document := changed.get("policy_document"):
            add_version = partial(
                writer.call,
                "iam.create_policy_version",
                **identifier,
                PolicyDocument=as_json(document),
                SetAsDefault=True,
            )
            try:  # Try before deleting a version, so that a refused document costs none.
                await add_version()
            except AwsError as error:
                if error.code != "LimitExceeded":
                    raise
                others = await self._non_default_versions(live)
                if len(others) + 1 < _MAX_VERSIONS:  # Another limit was hit, such as the size.
                    raise
                await writer.call("iam.delete_policy_version", **identifier, VersionId=others[0])
                await add_version()
        await tags.update_iam(writer, "policy", identifier, live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        for version in await self._non_default_versions(live):
            await writer.call("iam.delete_policy_version", PolicyArn=live["arn"], VersionId=version)
        await writer.call("iam.delete_policy", PolicyArn=live["arn"])

    async def _check_delete(self, findings: Findings, live: Body) -> None:
        """Refuse to delete a policy that will still be attached, and warn that its versions go."""
        with findings.warn_if_cannot_check("whether it is attached, which stops its delete"):
            if holders := [
                f"{kind} {name}"
                for kind, name in await self._attached_to(live)
                if kind != "role" or await _role_keeps_policy(findings, name, live["arn"])
            ]:
                findings.refuse(f"AWS does not delete it while {join_truncated(holders)} has it")
        with findings.warn_if_cannot_check("its earlier versions"):
            if others := await self._non_default_versions(live):
                findings.warn(f"an undo does not bring back its versions {', '.join(others)}")

    async def _attached_to(self, live: Body) -> list[tuple[str, str]]:
        """List who has a policy attached or as a boundary, as (role, user or group, and name)."""
        return [
            (kind.lower(), each[f"{kind}Name"])
            for kind in ("Role", "User", "Group")
            for each in await self.account.list_all(
                "iam.list_entities_for_policy", f"Policy{kind}s", PolicyArn=live["arn"]
            )
        ]

    async def _non_default_versions(self, live: Body) -> list[str]:
        """List the versions that are not the default, the oldest first."""
        found = await self.account.list_all(
            "iam.list_policy_versions", "Versions", PolicyArn=live["arn"]
        )
        spare = (each["VersionId"] for each in found if not each["IsDefaultVersion"])
        return sorted(spare, key=version_numbers)

    async def _list_names(self) -> list[str]:
        """List the names of the account's own policies, and remember each one's ARN."""
        found = await self.account.list_all("iam.list_policies", "Policies", Scope="Local")
        self._arn_by_name |= {each["PolicyName"]: each["Arn"] for each in found}
        return [each["PolicyName"] for each in found]


async def _role_keeps_policy(findings: Findings, role_name: str, arn: str) -> bool:
    """Tell whether a role will still have a policy, once the changes before this one have run."""
    role = await findings.read_as_planned(aws_kinds.ROLE, role_name)
    attached = role and await findings.list_as_planned(aws_kinds.ATTACHMENT, role_name)
    is_boundary = role and role.get("permissions_boundary") == arn
    # The name of an attachment is its policy's ARN.
    return bool(is_boundary) or any(each.address.name == arn for each in attached or ())


RESOURCE_TYPE = Policy
