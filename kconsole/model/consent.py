"""Defines a consent: the user's agreement to one risk, which `--yes` never gives."""

import shlex
from collections.abc import Iterable
from dataclasses import field
from enum import StrEnum
from typing import NamedTuple

from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.state import Address
from kconsole.model.value_class import value_class

_CONFIRM = "--confirm"


class ConsentKind(StrEnum):
    """The risks that a user accepts one by one. `docs/plans.md` says when each arises.

    A value that starts with dashes is the option that gives it. Any other is for `--confirm`.
    """

    FORCE = "--force-conflicts"
    REPLACE = "--replace"
    PARTIAL_UNDO = "--skip-errors"
    REPLACE_BY_NAME = "--confirm-replace"
    DELETE_BY_NAME = "--confirm-delete"
    UPGRADE = "--confirm-upgrade"
    ROLLBACK = "--confirm-rollback"
    CONTEXT = "--confirm-context"
    OWN_ACCESS = "own-access"
    CRD_FIELDS = "crd-fields"
    ORIGINAL = "change-original"
    RERUN = "rerun"
    UNMASKED = "unmasked"
    PARTIAL_INPUT = "partial-input"
    EARLIER_RUN = "earlier-run"
    DAMAGED_RECORD = "damaged-record"
    OTHER_NAMESPACES = "other-namespaces"
    HELM_LOCK = "helm-lock"
    ENDPOINT_ACCESS = "endpoint-access"
    AUTO_MODE = "auto-mode"
    ROLE_IN_USE = "role-in-use"
    INCOMPATIBLE_UPGRADE = "incompatible-upgrade"
    KEEP_MARK = "keep-mark"
    BARE_POD = "bare-pod"
    EMPTY_DIR = "emptydir-data"
    FORCE_DELETE = "force-delete"
    SKIP_FINALIZER = "skip-finalizer"

    @property
    def is_risk(self) -> bool:
        """Tell whether it has no option of its own, and is given as `--confirm RISK`."""
        return not self.startswith("--")


class Approval(NamedTuple):
    """One consent that the user has given, in the words of the command line.

    An answer in a terminal, and an argument in Python, stand for the same words.
    """

    option: str
    name: str = ""
    """The risk, resource, cluster or context that the option names; empty for a flag."""

    def __str__(self) -> str:
        return f"{self.option} {shlex.quote(self.name)}" if self.name else str(self.option)


Approvals = frozenset[Approval]


@value_class()
class Consent:
    """Something that the user must agree to before a change, or a whole plan, may run."""

    kind: ConsentKind
    reason: str
    names: tuple[str, ...] = field(default=(), compare=False)
    """What is at stake, the fullest name first. A terminal asks for a name to be typed."""
    lost: frozenset[str] = field(default=frozenset(), compare=False)
    """What else it destroys, so that a run can tell when that has grown since the plan."""
    given: bool = field(default=False, compare=False)
    """Whether the user has agreed already. It is for display: the guard goes by approvals."""

    @property
    def approvals(self) -> list[Approval]:
        """List the options, with their arguments, of which any one accepts this risk, best first.

        A kind with no option of its own (`is_risk`) takes `--confirm KIND`. Any other kind is
        itself the option, and takes one of the `names` of what is at stake, if it has any.
        """
        if self.kind.is_risk:
            return [Approval(_CONFIRM, self.kind)]
        return [Approval(self.kind, name) for name in self.names or [""]]

    def includes(self, other: "Consent") -> bool:
        """Tell whether agreeing to this risk also covers `other`, from a later plan of the change.

        An overwrite or a replace must have the very same reason. For any other risk, the things
        that would be destroyed (`lost`) must not have grown.
        """
        if self.kind in (ConsentKind.FORCE, ConsentKind.REPLACE):
            return self == other
        return self.kind is other.kind and other.lost <= self.lost

    def __str__(self) -> str:
        """Word the risk for a plan, with its `--confirm` name if it has no option of its own."""
        risk = f" ({self.kind})" if self.kind.is_risk else ""
        return f"{'consent given' if self.given else 'needs consent'}{risk}: {self.reason}"


def consent_to_delete(
    address: Address, reason: str, *, aliases: Iterable[str] = (), lost: Iterable[str] = ()
) -> Consent:
    """Build the consent that `--confirm-delete [KIND/][NAMESPACE/]NAME` gives.

    Any of those spellings will do, with `aliases` as other words for KIND, such as pvc. `lost`
    names what the delete takes with it, so that a run can tell if that has grown since the plan.
    """
    names = address.scoped_name, address.name
    with_kind = (f"{kind}/{name}" for kind in (address.kind.lower(), *aliases) for name in names)
    spellings = tuple(dict.fromkeys((*with_kind, *names)))
    return Consent(ConsentKind.DELETE_BY_NAME, reason, names=spellings, lost=frozenset(lost))


def approvals_from(
    *,
    force_conflicts: bool = False,
    replace: bool = False,
    skip_errors: bool = False,
    confirm: Iterable[str] = (),
    confirm_replace: Iterable[str] = (),
    confirm_delete: Iterable[str] = (),
    confirm_upgrade: Iterable[str] = (),
    confirm_rollback: Iterable[str] = (),
    confirm_context: Iterable[str] = (),
) -> Approvals:
    """Turn the command-line options of these names into the set of risks that they accept.

    Raise InputError if `confirm` names an unknown risk.
    """
    flags = {
        ConsentKind.FORCE: force_conflicts,
        ConsentKind.REPLACE: replace,
        ConsentKind.PARTIAL_UNDO: skip_errors,
    }
    named: dict[str, Iterable[str]] = {
        _CONFIRM: map(_risk_named, confirm),
        ConsentKind.REPLACE_BY_NAME: map(_with_kind_in_lower_case, confirm_replace),
        ConsentKind.DELETE_BY_NAME: map(_with_kind_in_lower_case, confirm_delete),
        ConsentKind.UPGRADE: confirm_upgrade,
        ConsentKind.ROLLBACK: confirm_rollback,
        ConsentKind.CONTEXT: confirm_context,
    }
    return frozenset(
        (
            *(Approval(option) for option, is_given in flags.items() if is_given),
            *(Approval(option, name) for option, names in named.items() for name in names),
        )
    )


def _risk_named(name: str) -> ConsentKind:
    """Find the risk that `--confirm NAME` means; raise InputError if there is none."""
    risks = [kind for kind in ConsentKind if kind.is_risk]
    if name.lower() not in risks:
        advice = did_you_mean(name, map(str, risks)) or " The plan names each risk that it has."
        raise InputError(f"--confirm: there is no risk '{name}'.{advice}")
    return ConsentKind(name.lower())


def _with_kind_in_lower_case(name: str) -> str:
    """Put the part before the first slash in lower case, so that `PVC/data` will do."""
    kind, slash, rest = name.partition("/")
    return f"{kind.lower()}/{rest}" if slash else name
