"""Declares what joins a Kubernetes ServiceAccount to the IAM role that its pods get."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from kconsole.model.answers import Answer
from kconsole.model.change import Change
from kconsole.model.eks import EksClusterRef
from kconsole.model.resource import Fact
from kconsole.model.state import Address

DEFAULT_AUDIENCE = "sts.amazonaws.com"

NARROWED_ROLES = "narrowed_roles"
"""The write option that names the roles which a policy's change may take access from."""


class ServiceAccount(NamedTuple):
    """A ServiceAccount, with what its annotations ask of EKS."""

    address: Address
    role_arn: str = ""
    audience: str = DEFAULT_AUDIENCE


class RoleUse(NamedTuple):
    """One way in which a ServiceAccount's pods get a role, and whether it works."""

    subject: str
    """The ServiceAccount, as NAMESPACE/NAME."""
    role_arn: str
    role: Address
    account: ServiceAccount | None = None
    """None if it is not among those that were asked about."""
    association: Address | None = None
    """The pod identity association that gives the role; None where the annotation does."""
    fault: str = ""
    """What stops it, in words that follow the role's name: "does not exist"."""
    role_exists: bool = True
    unchecked: str = ""
    """Why it was not judged, or not in full."""
    is_in_other_account: bool = False
    facts: Sequence[Fact] = ()
    """The role's policies, where they were asked for."""


@runtime_checkable
class AwsTarget(Protocol):
    """An AWS account, as far as it gives roles to pods."""

    async def role_uses(
        self,
        accounts: Sequence[ServiceAccount],
        cluster: EksClusterRef | None,
        changes: Sequence[Change] = (),
        *,
        with_policies: bool = False,
        with_others: bool = False,
    ) -> Answer[RoleUse]:
        """Check that each ServiceAccount can get its IAM role, once `changes` have been made.

        `with_policies` adds each role's policies. `with_others` adds every other pod identity
        association, in any cluster.
        """
