"""Picks the launch template version for a node group, and refuses what EKS would reject.

`findings` holds the group's planned change, with its arguments `before` (empty for a new group) and
`after` it. Its `refuse` raises. An export is the files that kconsole wrote from live resources.
"""

import json
import re

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig, put, same
from kconsole.model.change import Action, Change
from kconsole.model.unknown import UNKNOWN, has_unknown, known_text
from kconsole.providers.aws.account import Account, AwsError, UnavailableError
from kconsole.providers.aws.findings import Findings, changed_arguments
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore
from kconsole.providers.aws.values import items_if_known, without_empty

TEMPLATE_DATA = "launch_template_data"
VERSIONED_ARGUMENTS = (TEMPLATE_DATA, "version_description")
NAME_PATTERN = r"[a-zA-Z0-9()./_-]{3,128}"
_VERSION_PATH = ("launch_template", "version")
_FOLLOWS_LATEST = "follows_launch_template"
_FORBIDDEN_BY_EKS = (
    "IamInstanceProfile",
    "InstanceInitiatedShutdownBehavior",
    "HibernationOptions",
)


async def find_templates(account: Account, **wanted: str) -> list[Body]:
    """Describe the template with an `id` or a `name`, as a list of one; with neither, all."""
    if "name" in wanted and not re.fullmatch(NAME_PATTERN, wanted["name"]):
        return []
    parameters = {f"LaunchTemplate{key.title()}s": [value] for key, value in wanted.items()}
    try:
        return await account.list_all(
            "ec2.describe_launch_templates", "LaunchTemplates", **parameters
        )
    except AwsError as error:
        if error.code.startswith("InvalidLaunchTemplate"):  # Not found, or it cannot be one.
            return []
        raise


async def read_version(account: Account, template_id: str, number: str) -> Body:
    """Read the arguments that one version of a template holds; empty if there is no such one."""
    try:
        found = await account.call(
            "ec2.describe_launch_template_versions", LaunchTemplateId=template_id, Versions=[number]
        )
    except AwsError as error:
        if error.code == "InvalidLaunchTemplateId.VersionNotFound":
            return {}
        raise
    for version in found["LaunchTemplateVersions"]:
        # The round trip turns datetimes into text.
        data = json.loads(json.dumps(version.get("LaunchTemplateData", {}), default=str))
        return {
            TEMPLATE_DATA: without_empty(**data),
            "version_description": version.get("VersionDescription"),
            # These settings are newer than botocore, and so an export would lose them.
            "not_carried": fields_unknown_to_botocore(version),
        }
    return {}


async def follow_latest_version(findings: Findings) -> None:
    """Move a node group to its launch template's latest version, if it is meant to follow that.

    It is if the template is in the same plan and the group pins no version; or if an undo or an
    export creates the template again, which restarts its version numbers. That decision is saved in
    `write_options`, since the group is planned again, alone, just before its write.
    """
    state = findings.change.state
    given, planned = state.body.get("launch_template"), _planned_template_change(findings)
    if not isinstance(given, dict):
        return
    if planned and planned.action is Action.CREATE and state.is_undo:
        findings.warn("its launch template comes back as its latest version, numbered 1")
        findings.save_write_options(**{_FOLLOWS_LATEST: True})
    elif (planned and "version" not in given) or await _pins_latest_of_recreated_template(
        findings, given
    ):
        findings.save_write_options(**{_FOLLOWS_LATEST: True})
    follows = findings.change.state.options.write_options.get(_FOLLOWS_LATEST)
    if follows and (number := await _latest_version(findings, planned)):
        findings.set_after(put(findings.after, _VERSION_PATH, number))


async def _latest_version(findings: Findings, planned: Change | None) -> str | None:
    """Return the number of a node group's latest template version, after the `planned` change.

    If the group's present version has the same data, return that, to spare its nodes. Return
    UNKNOWN for a version that is yet to be added, and None if the template does not exist.
    """
    account = findings.reads.account
    current: str | None = dig(findings.before, *_VERSION_PATH)
    if planned and planned.action is Action.CREATE:
        return "1"  # The first version of a new template.
    adds_version = planned and not changed_arguments(planned).isdisjoint(VERSIONED_ARGUMENTS)
    if planned and adds_version:
        if planned.live and current:
            old = await read_version(account, planned.live["resource_id"], current)
            if same(old.get(TEMPLATE_DATA), dig(planned.after, TEMPLATE_DATA)):
                return current
        # The next number cannot be predicted: AWS never reuses that of a deleted version.
        return UNKNOWN
    if (template := await _live_template(findings)) is None:
        return None
    latest, template_id = str(template["LatestVersionNumber"]), template["LaunchTemplateId"]
    if current is None or current == latest:
        return latest
    old, new = [await read_version(account, template_id, each) for each in (current, latest)]
    return current if same(old.get(TEMPLATE_DATA), new.get(TEMPLATE_DATA)) else latest


def template_version_may_not_change(findings: Findings) -> bool:
    """Tell whether a node group's launch template version may turn out not to change.

    That is so if the group follows the latest version, and the template's planned data holds a
    value known only after an apply, which may equal the present one.
    """
    planned = _planned_template_change(findings)
    # An earlier check has saved with the state whether the group follows the latest version.
    follows = findings.change.state.options.write_options.get(_FOLLOWS_LATEST)
    return bool(follows and planned and has_unknown(dig(planned.after, TEMPLATE_DATA)))


async def _pins_latest_of_recreated_template(findings: Findings, given: Body) -> bool:
    """Tell whether a node group pins the exported version of a template that is created anew.

    `given` is the group's `launch_template`. An export holds only a template's latest version, with
    its number as `latest_version`. A template created from it starts at 1 again, so a pin of that
    number means the latest. Refuse a new group that pins any other: the export lacks its data.
    """
    state, planned = findings.change.state, _planned_template_change(findings)
    number, former_id = (known_text(given.get(key)) for key in ("version", "id"))
    # Only an edit or an undo has an `edit_base`, and neither comes from an export. A group that is
    # already known to follow the latest version needs no check.
    if state.edit_base or state.options.write_options.get(_FOLLOWS_LATEST):
        return False
    if not (number and known_text(given.get("name"))):
        return False
    exported_version = planned.state.body.get("latest_version") if planned else None
    present_id = dig(planned.live, "resource_id") if planned else former_id
    if former_id and findings.is_create and not planned:  # An earlier run may have created it anew.
        with findings.warn_if_cannot_check("its launch template"):
            present_id = dig(await _live_template(findings), "LaunchTemplateId", default=former_id)
    # It is created anew if its id is no longer the one that the group names; or, if the group names
    # none, if it comes from an export and does not exist yet.
    is_made_again = former_id != present_id if former_id else exported_version and not present_id
    if not is_made_again:
        return False
    if number != str(exported_version) and findings.is_create:
        findings.refuse(
            f"it was on version {number} of an earlier launch template {given['name']}, and these "
            "files do not hold that version. Declare its data as a template of its own, or take "
            "id and version out to accept the data that the template will have.",
            field=_VERSION_PATH,
        )
    return number == str(exported_version)


async def check(findings: Findings) -> None:
    """Refuse a template, or a version of it, that EKS would not take for this group."""
    before, after = findings.before, findings.after
    if "launch_template" not in after or not findings.changes("launch_template"):
        return
    for name in ("disk_size", "remote_access"):
        if findings.is_create and name in after:
            findings.refuse(f"with a launch template, AWS takes {name} only from that", field=name)
    if before and "launch_template" not in before:
        findings.refuse(
            "AWS cannot give a launch template to a group that has none", field="launch_template"
        )
    if before and any(
        findings.changes("launch_template", key) and known_text(dig(after, "launch_template", key))
        for key in ("id", "name")
    ):
        findings.refuse(
            "AWS can change only the version of a node group's launch template",
            field="launch_template",
        )
    with findings.warn_if_cannot_check("its launch template"):
        if isinstance(data := await _resolve_template_data(findings), dict):
            _check_data(findings, data)


def _planned_template_change(findings: Findings) -> Change | None:
    """Find the plan's change to the launch template that a node group uses; None if it has none.

    While the template's id and name are unknown, take the one that the group declares a dependency
    on.
    """
    state, given = findings.change.state, findings.after.get("launch_template")
    id_and_name = {known_text(dig(given, key)) for key in ("id", "name")} - {""}
    for change in findings.other_changes.values():
        if change.state.type == aws_kinds.LAUNCH_TEMPLATE.type and change.after:
            is_named = id_and_name & {change.after["name"], change.after.get("resource_id")}
            if is_named or (not id_and_name and change.state.key in state.requires):
                return change
    return None


async def _live_template(findings: Findings) -> Body | None:
    """Describe the launch template that a node group will use; None if AWS has no such one."""
    given = findings.after["launch_template"]
    # A new group goes by name: an exported id is stale if the template was created again.
    key = "name" if known_text(dig(given, "name")) and findings.is_create else "id"
    wanted = known_text(dig(given, key))
    found = await find_templates(findings.reads.account, **{key: wanted}) if wanted else []
    return found[0] if found else None


async def _resolve_template_data(findings: Findings) -> object:
    """Return the data of the template version that a node group will use; None if not yet known.

    Refuse a template or version that will not exist. Without a version, pin the default one.
    """
    planned, number = _planned_template_change(findings), dig(findings.after, *_VERSION_PATH)
    is_new_template = planned and planned.action is Action.CREATE
    if is_new_template and findings.before:
        findings.refuse(
            "AWS cannot move a node group to a new launch template", field="launch_template"
        )
    # The version is the one that this plan adds, so only the plan has its data.
    if planned and (has_unknown(number) or (is_new_template and number == "1")):
        return dig(planned.after, TEMPLATE_DATA)
    if is_new_template:
        findings.refuse(
            f"a new launch template has no version {number}: leave it out", field=_VERSION_PATH
        )
    template = await _live_template(findings)
    # An existing group's template may be hidden or deleted. The caller makes this a warning.
    if template is None and findings.before:
        raise UnavailableError("AWS does not show it")
    if has_unknown(findings.after["launch_template"]):
        return None
    if template is None:
        given = findings.after["launch_template"]
        called = given.get("name") or given.get("id", "")
        findings.refuse(f"there is no such launch template as '{called}'", field="launch_template")
    if not number:
        number = str(template["DefaultVersionNumber"])
        findings.set_after(put(findings.after, _VERSION_PATH, number))
    if planned and planned.writes and number == str(template["LatestVersionNumber"] + 1):
        return dig(planned.after, TEMPLATE_DATA)  # The group pins the version that this plan adds.
    version = await read_version(findings.reads.account, template["LaunchTemplateId"], number)
    if not version:
        findings.refuse(f"its launch template has no version {number}", field=_VERSION_PATH)
    return version[TEMPLATE_DATA]


def _check_data(findings: Findings, data: Body) -> None:
    """Refuse launch template data that EKS forbids, or that clashes with the node group's own."""
    after, has_image = findings.after, "ImageId" in data
    forbidden = [name for name in _FORBIDDEN_BY_EKS if name in data]
    if any(dig(each, "SubnetId") for each in items_if_known(data.get("NetworkInterfaces"))):
        forbidden.append("a SubnetId")
    if forbidden:
        findings.refuse(
            f"EKS takes no launch template that sets {forbidden[0]}", field="launch_template"
        )
    if "InstanceType" in data and after.get("instance_types"):
        findings.refuse("its launch template has an InstanceType too", field="instance_types")
    is_custom = after.get("ami_type") == "CUSTOM"
    # A new group (nothing `before`) may leave ami_type out: an ImageId then makes it CUSTOM.
    if has_image != is_custom and (findings.before or "ami_type" in after):
        findings.refuse(
            "a launch template has an ImageId if the group's ami_type is CUSTOM, and only then",
            field="launch_template",
        )
    for name in ("version", "release_version"):
        if has_image and not is_custom and name in after:
            findings.refuse(
                f"with an ImageId in its launch template, it takes no {name}", field=name
            )
