"""Guards the AWS settings that kconsole has no argument for, where losing one may widen access.

A live body lists them under `not_carried`. Nobody can know what a field that is newer than this
code does, so its resource type and its name decide.
"""

import re

from kconsole.model.body import Body, dig
from kconsole.model.change import Action
from kconsole.model.text import join_truncated
from kconsole.providers.aws.findings import Findings, changed_arguments
from kconsole.providers.aws.resource_type import ResourceType

LOST_LIMITS = "lost_limits"
"""The key in a delete's undo data for what `unsupported_access_limits` found."""
_ACCESS_RELATED_NAME = re.compile(
    r"access|allow|auth|cidr|deny|encrypt|firewall|identity|metadata_?options|permission"
    r"|(?<!upgrade_)polic|restrict|security|vpc_config",
    re.IGNORECASE,
)
_INFORMATIONAL_NAME = re.compile(r"source_role_template|.*_(at|date|time)")


def unsupported_access_limits(resource_type: ResourceType, live: Body | None) -> list[str]:
    """Name the settings of a resource that no state can hold, and that may limit access."""
    return [
        name
        for name in dig(live, "not_carried", default=())
        if (resource_type.grants_access or _ACCESS_RELATED_NAME.search(name))
        and not _INFORMATIONAL_NAME.fullmatch(name)
    ]


def would_lose_message(names: list[str]) -> str:
    """Word the end of a refusal, for settings that no state can hold and that may limit access."""
    return f"would lose {join_truncated(names)}, which kconsole cannot carry and may limit access"


def check_for_lost_settings(findings: Findings, resource_type: ResourceType) -> None:
    """Refuse a write that loses a setting which may limit access; warn of any other loss.

    At risk are the settings that kconsole has no argument for, which a live body lists under
    `not_carried`. An update may reset them, and the undo of a delete cannot bring them back.
    """
    change = findings.change
    if change.action is Action.CREATE:
        # If this undoes a delete, its undo data names the access limits that the resource had.
        if lost := dig(change.state.edit_base and change.state.edit_base.undo_data, LOST_LIMITS):
            findings.refuse(f"making it again {would_lose_message(lost)}")
        return
    at_risk = dig(change.live, "not_carried", default=[])
    limits = unsupported_access_limits(resource_type, change.live)
    if change.action is Action.DELETE:
        if at_risk:
            effect = "will be refused, since it would lack" if limits else "does not bring back"
            findings.warn(f"an undo {effect} {join_truncated(limits or at_risk)}")
        return
    changed = changed_arguments(change) - {"tags"}
    if not (changed and resource_type.update_resets_the_rest):
        # This update leaves other arguments alone, and so loses only the settings inside a changed
        # one that is replaced whole, not merged.
        rewritten = {name for name in changed if not resource_type.arguments[name].merges}
        at_risk = [name for name in at_risk if name.partition(".")[0] in rewritten]
    if lost := [name for name in at_risk if name in limits]:
        findings.refuse(f"this update {would_lose_message(lost)}. Make it with AWS's own tools.")
    if at_risk:
        findings.warn(f"this loses {join_truncated(at_risk)}, which kconsole cannot carry")
