"""Follows identity from the selected cluster's ServiceAccounts to their roles in AWS.

A role use is one way in which a ServiceAccount's pods get an IAM role: by the account's annotation
(IRSA), or by an EKS pod identity `association`. If there are both, the annotation wins. A use's
`subject` names the ServiceAccount, and its `fault` says why the role cannot be assumed.

Nothing here loads or calls AWS unless that is in use already.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.model import aws_kinds
from kconsole.model.answers import Answer
from kconsole.model.change import Action, Change, Note, NoteOrConsent
from kconsole.model.cluster import ClusterTarget, is_cluster
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.identity import (
    NARROWED_ROLES,
    AwsTarget,
    RoleUse,
    ServiceAccount,
)
from kconsole.model.plan import Plan
from kconsole.model.problem import Affected, Problem, ProblemReport, Severity, not_checked
from kconsole.model.resource import Fact, Resource, Section
from kconsole.model.text import join_truncated
from kconsole.workspace.targets import Targets

_ROLE_POLICY_TYPES = (aws_kinds.ATTACHMENT.type, aws_kinds.ROLE_POLICY.type)
_TITLE = "AWS identity"


async def identity_section(targets: Targets, target: Target, resource: Resource) -> Section:
    """Build the details section on the IAM role of a ServiceAccount, a pod or a workload.

    It is empty for other resources. Unless AWS is in use, it shows only the role's annotation.
    """
    if not is_cluster(target):
        return Section(_TITLE, facts=[])
    # Of several selected clusters, keep only the resource's own.
    targets = targets.on(target.label) if target.label in targets.fleet else targets
    try:
        accounts = await target.service_account_of(resource)
        if not (accounts.entries and targets.aws_in_use()):
            return Section(_TITLE, list(_facts_without_aws(accounts.entries)))
        aws = await _aws(targets)
        uses = await aws.role_uses(accounts.entries, targets.eks_cluster(), with_policies=True)
    except KconsoleError as error:
        return Section(_TITLE, [Fact(("Not read", str(error)), warning=True)])
    return Section(_TITLE, list(_facts(uses)))


def _facts_without_aws(accounts: Sequence[ServiceAccount]) -> Iterator[Fact]:
    """Yield the IAM role that each ServiceAccount's annotation names, without asking AWS."""
    for account in (each for each in accounts if each.role_arn):
        yield Fact(("Role", account.role_arn))
        yield Fact(("Policies", "shown once AWS is in use: open :iamroles, or pass --profile"))


def _facts(uses: Answer[RoleUse]) -> Iterator[Fact]:
    """Yield rows of details for each IAM role that pods get: how, its faults, and its policies."""
    for use in uses.entries:
        is_readable = use.role_exists and not use.unchecked
        yield Fact(("Role", use.role_arn), link=use.role if is_readable else None)
        if not use.association:
            yield Fact(("Given by", f"the annotation of the ServiceAccount {use.subject}"))
        elif use.account and use.account.role_arn:
            unused = "a pod identity association, which AWS's SDKs try after the annotation"
            yield Fact(("Given by", unused), link=use.association)
        else:
            yield Fact(("Given by", "a pod identity association"), link=use.association)
        if use.fault:
            yield Fact(("Fault", f"the role {use.fault}"), warning=True)
        if use.unchecked:  # Why the role could not be judged.
            yield Fact(("Not checked", use.unchecked))
        yield from use.facts  # The role's policies.
    # `unread` says what failed to be read, and `notes` what the check never covers.
    if not (uses.entries or uses.notes or uses.unread):
        yield Fact(("Role", "none of its own"))
    yield from (Fact(("Not read", each), warning=True) for each in uses.unread)
    yield from (Fact(("Note", each)) for each in uses.notes if uses.entries)


async def find_problems(targets: Targets, scope: str) -> ProblemReport:
    """Report each IAM role that pods are meant to get, and cannot. AWS must be in use.

    With an empty `scope`, every other pod identity association is checked too, in any cluster.
    """
    cluster = await targets.cluster()
    accounts = await cluster.service_accounts(scope)
    aws = await _aws(targets)
    uses = await aws.role_uses(accounts.entries, targets.eks_cluster(), with_others=not scope)
    by_fault = defaultdict(list)
    for use in (each for each in uses.entries if each.fault):
        by_fault[use.role, use.fault].append(use)
    problems = [await _problem(cluster, group) for group in by_fault.values()]
    problems += (
        not_checked(target="", what=f"roles of pods: {e}") for e in (*accounts.unread, *uses.unread)
    )
    # A role that could not be judged makes the report inconclusive (`may_hide_errors`), unless
    # it is in another account. An empty `target` ties a warning to no one cluster or account.
    for use in (each for each in uses.entries if each.unchecked):
        unchecked = not_checked(
            target="", what=f"the role {use.role_arn} of {use.subject}: {use.unchecked}"
        )
        problems.append(replace(unchecked, may_hide_errors=not use.is_in_other_account))
    return ProblemReport(list(dict.fromkeys(problems)))


async def unchecked_roles(targets: Targets, scope: str) -> ProblemReport:
    """Say so if ServiceAccounts name roles, which go unchecked while AWS is not in use."""
    cluster = await targets.cluster()
    if not any(each.role_arn for each in (await cluster.service_accounts(scope)).entries):
        return ProblemReport()
    what = "the IAM roles of ServiceAccounts: pass --profile or --region"
    unchecked = not_checked(target="", what=what)  # The warning names no one cluster or account.
    # Unlike most things that go unchecked, this still lets the report count as conclusive.
    return ProblemReport([replace(unchecked, may_hide_errors=False)])


async def _problem(cluster: ClusterTarget, uses: Sequence[RoleUse]) -> Problem:
    """Build the problem for one fault of an IAM role, with the ServiceAccounts and pods it hits.

    All `uses` have that role and fault. The problem is only a warning if no pod needs the role.
    `distance` counts links from the role: first what names the role, then the pods.
    """
    first, affects, is_needed = uses[0], [], False
    for use in uses:
        if use.association:
            affects.append(
                Affected(use.association, "gives a role that cannot be assumed", distance=1)
            )
        if use.account is None:  # Its ServiceAccount was not read, so pods may need the role.
            is_needed = True
            continue
        is_outranked_by_annotation = use.association and use.account.role_arn
        if not is_outranked_by_annotation:
            pods = await cluster.pods_running_as(use.account.address)
            affects.append(Affected(use.account.address, "cannot assume its role", distance=1))
            affects += (Affected(pod, "gets no AWS credentials", distance=2) for pod in pods or ())
            is_needed |= pods is None or bool(pods)  # None: the pods could not be listed.
    return Problem(
        Severity.ERROR if is_needed else Severity.WARNING,
        "RoleNotAssumable" if first.role_exists else "RoleNotFound",
        f"IAM role {first.role.name} {first.fault}",
        first.role,
        tuple(sorted(affects, key=lambda each: each.distance)),
        subject_exists=first.role_exists,
        named_by=first.association or (first.account.address if first.account else None),
        stated_namespaces=tuple(use.account.address.scope for use in uses if use.account),
    )


async def with_identity_notes(plan: Plan, targets: Targets) -> Plan:
    """Warn of a ServiceAccount whose role will not work, and ask before one loses its role."""
    if not targets.aws_in_use():
        return plan
    if targets.fleet:  # Several clusters are selected.
        # Check those that the plan writes to; if none, all, as AWS may take a role from any.
        for context in [name for name in targets.fleet if name in plan.targets] or targets.fleet:
            plan = await with_identity_notes(plan, targets.on(context))
        return plan
    # The two checks fill this in, by the key that identifies each change's state.
    notes: dict[int, list[NoteOrConsent]] = defaultdict(list)
    try:
        await _check_planned_accounts(plan, targets, notes)
        await _check_live_accounts(plan, targets, notes)
    except KconsoleError as error:
        plan = plan.with_notes(
            Note(f"not checked: roles of ServiceAccounts: {error}", warning=True)
        )
    changes = (each.with_notes(*notes[each.state.key]) for each in plan.changes)
    return replace(plan, changes=tuple(changes))


async def _check_planned_accounts(
    plan: Plan, targets: Targets, notes: dict[int, list[NoteOrConsent]]
) -> None:
    """Add to `notes` a warning for each planned ServiceAccount whose annotated role will fail."""
    for target_ref in {each.state.target_ref for each in plan.changes}:
        cluster = targets.get(target_ref)
        if not is_cluster(cluster):
            continue
        changes = (c for c in plan.changes if c.state.target_ref == target_ref and not c.error)
        key_by_account = {
            account: change.state.key
            for change in changes
            if (account := cluster.planned_service_account(change)) and account.role_arn
        }
        if not key_by_account:
            continue
        # The EKS cluster, whose OIDC issuer is checked too, is known only for the selected context.
        is_selected = not target_ref.kubeconfig and target_ref.context == targets.context().name
        eks = targets.eks_cluster() if is_selected else None
        uses = await (await _aws(targets)).role_uses(list(key_by_account), eks, plan.changes)
        for use in (each for each in uses.entries if not each.association):
            assert use.account
            if use.fault:
                text = f"its pods get no AWS credentials: the role {use.role.name} {use.fault}"
                notes[key_by_account[use.account]].append(Note(text, warning=True))
            elif use.unchecked:
                text = f"not checked: the role {use.role.name}: {use.unchecked}"
                notes[key_by_account[use.account]].append(Note(text))


async def _check_live_accounts(
    plan: Plan, targets: Targets, notes: dict[int, list[NoteOrConsent]]
) -> None:
    """Add to `notes` which live ServiceAccounts use the IAM roles that the plan takes access from.

    The selected cluster is read only if it is an EKS cluster, or the plan is for a cluster anyway.
    """
    risky = [each for each in plan.changes if each.writes and _may_take_from_a_role(each)]
    has_cluster = any(each.state.target_ref.provider == "k8s" for each in plan.changes)
    if not (risky and (has_cluster or targets.eks_cluster())):
        return
    cluster, eks = await targets.cluster(), targets.eks_cluster()
    listed = await cluster.service_accounts(scope="")
    planned = {each.state.address: each for each in plan.changes if not each.error}
    accounts_keeping_role = []
    for live in listed.entries:
        change = planned.get(live.address)
        after_plan = cluster.planned_service_account(change) if change else live
        if live.role_arn and after_plan and after_plan.role_arn == live.role_arn:
            accounts_keeping_role.append(live)
    aws = await _aws(targets)
    before = await aws.role_uses(accounts_keeping_role, eks, changes=())
    after = await aws.role_uses(accounts_keeping_role, eks, changes=plan.changes)
    # Only an annotated role that is known to work now can be broken by the plan.
    working = {
        use.subject for use in before.entries if not (use.association or use.fault or use.unchecked)
    }
    uses = [use for use in after.entries if not use.association and use.subject in working]
    unread = [Note(f"not checked: who uses the role: {why}", warning=True) for why in listed.unread]
    for change in risky:
        notes[change.state.key] += (*_notes_on_users(change, uses), *unread)


def _notes_on_users(change: Change, uses: Sequence[RoleUse]) -> Iterator[NoteOrConsent]:
    """Yield a warning or a question about the ServiceAccounts whose IAM role a change weakens.

    A narrower policy gets a warning. Losing a policy, the role or its trust gets a Consent, which
    the user must give before the run. `uses` work now, and are judged as the plan will leave them.
    """
    for role in _narrowed_roles(change):
        if names := join_truncated([use.subject for use in uses if use.role.name == role]):
            text = f"the ServiceAccount {names} uses the role {role}, which may lose access"
            yield Note(text, warning=True)
    if not _alters_trust_or_removes_policy(change):
        return
    is_policy_of_role, address = change.state.type in _ROLE_POLICY_TYPES, change.state.address
    # The scope of an inline or attached policy is its role.
    role = address.scope if is_policy_of_role else address.name
    if users := [u.subject for u in uses if u.role.name == role and (is_policy_of_role or u.fault)]:
        if is_policy_of_role:
            effect = "loses this policy"
        else:
            effect = "will no longer admit it" if change.after else "is deleted"
        reason = f"the ServiceAccount {join_truncated(users)} uses the role, which {effect}"
        yield Consent(ConsentKind.ROLE_IN_USE, reason)


def _narrowed_roles(change: Change) -> list[str]:
    """Name the roles that a change of an IAM policy or boundary may take access from."""
    # The AWS planner stores them here if they lose an Allow, or gain a Deny or a boundary.
    roles = change.state.options.write_options.get(NARROWED_ROLES)
    return roles if isinstance(roles, list) else []


def _may_take_from_a_role(change: Change) -> bool:
    """Tell whether a change narrows a role's policy, alters its trust policy, or detaches one."""
    return bool(_narrowed_roles(change)) or _alters_trust_or_removes_policy(change)


def _alters_trust_or_removes_policy(change: Change) -> bool:
    """Tell whether a change alters a role's trust policy, or removes one of its other policies."""
    if change.state.type == aws_kinds.ROLE.type and change.before:
        return any(each.path[0] == "assume_role_policy_document" for each in change.differences)
    is_inline_or_attached_policy = change.state.type in _ROLE_POLICY_TYPES
    return is_inline_or_attached_policy and change.action is Action.DELETE


async def _aws(targets: Targets) -> AwsTarget:
    """Open the AWS account in use; of several, prefer one in the selected cluster's region."""
    eks = targets.eks_cluster()
    accounts = [await targets.open(ref) for ref in targets.aws_in_use()]
    # An AWS target's context is PROFILE/REGION.
    in_region = (a for a in accounts if eks and a.target_ref.context.endswith(f"/{eks.region}"))
    aws = next(in_region, accounts[0])
    assert isinstance(aws, AwsTarget)
    return aws
