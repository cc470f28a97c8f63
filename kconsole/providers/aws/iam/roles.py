"""Looks up a role for what uses it: whether it exists, whom it admits, and what it may do."""

from collections.abc import Iterable, Iterator

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.consent import ConsentKind
from kconsole.model.identity import NARROWED_ROLES
from kconsole.model.resource import Fact
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown
from kconsole.providers.aws import secrets
from kconsole.providers.aws.account import Account, AwsError
from kconsole.providers.aws.arns import account_and_role, customer_policy_name
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.documents import as_list, statements_of

TRUST_POLICY = "assume_role_policy_document"
ANY_POLICY_KEY = "any policy"
"""What every policy provides, for a role that detaches whichever it has to be deleted first."""
_EKS_KINDS = (aws_kinds.CLUSTER, *aws_kinds.CLUSTER_PARTS)
_MAX_ACTIONS_SHOWN = 6


def role_references(*arns: object) -> Iterator[ResourceName]:
    """Yield the roles among some ARNs, except those that are not known yet."""
    roles = (account_and_role(arn)[1] for arn in arns)
    return (ResourceName(aws_kinds.ROLE, role) for role in roles if role)


def policy_references(*arns: object) -> Iterator[ResourceName]:
    """Yield an account's own policies among some ARNs."""
    return (
        ResourceName(aws_kinds.POLICY, name) for name in map(customer_policy_name, arns) if name
    )


async def check_role(
    findings: Findings,
    arn: object,
    *,
    assumed_by: trust.Caller | None = None,
    field: str | tuple[str, ...],
) -> None:
    """Refuse a role of this account that will not exist, or that does not trust `assumed_by`.

    `field` is where the user's file gives the ARN, for the error to point to.
    """
    account, name = account_and_role(arn)
    with findings.warn_if_cannot_check(f"the role {name}"):
        if not name or has_unknown(arn) or account != await findings.reads.account.number():
            return
        if (role := await findings.read_as_planned(aws_kinds.ROLE, name)) is None:
            findings.refuse(f"there is no IAM role '{name}'", field=field)
        if assumed_by and (why := trust.why_not_admitted(role[TRUST_POLICY], assumed_by)):
            if TRUST_POLICY in secrets.secret_arguments(role):
                why = "does not admit it"  # The full reason quotes the policy.
            findings.refuse(f"EKS cannot use the role {name}: its trust policy {why}", field=field)


async def check_policy_exists(findings: Findings, arn: str, *, field: str) -> None:
    """Refuse a managed policy that will not exist. `field` is where the user's file gives it."""
    with findings.warn_if_cannot_check("whether the policy exists"):
        if name := customer_policy_name(arn):
            policy = await findings.read_as_planned(aws_kinds.POLICY, name)
            exists = dig(policy, "resource_id") == arn  # Its ARN, which includes its path.
        else:
            exists = bool(await findings.reads.account.find("iam.get_policy", PolicyArn=arn))
        if not exists:
            findings.refuse(f"there is no IAM policy {arn}", field=field)


async def require_consent_if_in_use(findings: Findings, role: str, effect: str) -> None:
    """Have the user confirm if they themselves, or an EKS resource, use a role.

    `effect` ends the message, as in "which is deleted".
    """
    with findings.warn_if_cannot_check(f"whether {role} is your own role"):
        if account_and_role(await findings.reads.account.caller())[1] == role:
            findings.require_consent(
                ConsentKind.OWN_ACCESS, f"this is your own role, which {effect}"
            )
    if users := await findings.users_of(ResourceName(aws_kinds.ROLE, role), _EKS_KINDS):
        reason = f"{join_truncated(users)} uses the role, which {effect}"
        findings.require_consent(ConsentKind.ROLE_IN_USE, reason)


async def warn_of_lost_access(findings: Findings, roles: Iterable[str]) -> None:
    """Warn of what uses these roles, which lose an Allow, or gain a Deny or a boundary."""
    # Leave out the roles that the plan creates: they have no access to lose yet.
    existing = [
        r
        for r in roles
        if not (change := findings.planned_change(aws_kinds.ROLE, r)) or change.before
    ]
    for role in existing:
        if users := await findings.users_of(ResourceName(aws_kinds.ROLE, role), _EKS_KINDS):
            findings.warn(f"{join_truncated(users)} uses the role {role}, which may lose access")
    if existing:
        # So that the plan can also warn of the ServiceAccounts that use these roles.
        findings.save_write_options(**{NARROWED_ROLES: existing})


async def attached_policies(account: Account, role: str) -> list[str]:
    """List the ARNs of the managed policies that are attached to a role."""
    found = await account.list_all(
        "iam.list_attached_role_policies", "AttachedPolicies", RoleName=role
    )
    return sorted(policy["PolicyArn"] for policy in found)


async def policy_facts(role: Body, reads: AccountReads) -> list[Fact]:
    """Name a role's policies, each with a link and, unless it is AWS's own, its actions."""

    def fact(label: str, name: str, live: Body | None, address: Address) -> Fact:
        """Build a policy's row: its name and, if it was read and is not secret, its actions."""
        is_shown = live and not secrets.secret_arguments(live)  # A tag may mark it as secret.
        actions = f": {summarize_policy(live['policy_document'])}" if live and is_shown else ""
        return Fact((label, name + actions), link=address if live else None)

    async def managed(label: str, arn: str) -> Fact:
        """Build a managed policy's row, and read its document unless it is AWS's own."""
        policy_type, name = reads.types[aws_kinds.POLICY.type], arn.rpartition("/")[2]
        address = policy_type.address(reads.label, {"resource_id": arn})
        live = await policy_type.read_consistently(address) if customer_policy_name(arn) else None
        return fact(label, name, live, address)

    facts, inline_type = [], reads.types[aws_kinds.ROLE_POLICY.type]
    try:
        for arn in await attached_policies(reads.account, role["name"]):
            facts.append(await managed("Policy", arn))
        for live in await reads.list_once(aws_kinds.ROLE_POLICY, role["name"]):
            address = inline_type.address(reads.label, live)
            facts.append(fact("Inline policy", address.name, live, address))
        facts = facts or [Fact(("Policy", "none"))]
        if role["permissions_boundary"]:
            facts.append(await managed("Boundary", role["permissions_boundary"]))
    except AwsError as error:
        facts.append(Fact(("Not read", str(error)), warning=True))
    return facts


def summarize_policy(document: object) -> str:
    """Say which actions a policy allows and denies, on whatever resources."""
    actions_by_verb: dict[str, dict[str, None]] = {}  # The inner dicts are ordered sets.
    for each in statements_of(document):
        verb = "allows" if each.get("Effect") == "Allow" else "denies"
        verb += "" if "Action" in each else " all but"
        actions = as_list(each.get("Action", each.get("NotAction")))
        actions_by_verb.setdefault(verb, {}).update(dict.fromkeys(map(str, actions)))
    return "; ".join(
        f"{verb} {join_truncated(list(names), _MAX_ACTIONS_SHOWN)}"
        for verb, names in actions_by_verb.items()
    )
