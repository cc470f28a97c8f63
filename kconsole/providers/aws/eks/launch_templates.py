"""Joins a node group to its launch template: takes up a new version, and checks what EKS would."""

import json
import re

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig, put, same
from kconsole.model.change import Action, Change
from kconsole.model.unknown import UNKNOWN, has_unknown, known_text
from kconsole.providers.aws.account import Account, AwsError, UnavailableError
from kconsole.providers.aws.findings import Findings, changed_arguments
from kconsole.providers.aws.newer_fields import dropped_from
from kconsole.providers.aws.values import items_if_known, without_empty

DATA = "launch_template_data"
VERSIONED_ARGUMENTS = (DATA, "version_description")
NAME = r"[a-zA-Z0-9()./_-]{3,128}"
_VERSION = ("launch_template", "version")
_FOLLOWS = "follows_launch_template"
_LEFT_TO_EKS = ("IamInstanceProfile", "InstanceInitiatedShutdownBehavior", "HibernationOptions")


async def find_templates(account: Account, **wanted: str) -> list[Body]:
    """Describe the template with an `id` or a `name`, as a list of one; with neither, all."""
    if "name" in wanted and not re.fullmatch(NAME, wanted["name"]):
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
        data = json.loads(json.dumps(version.get("LaunchTemplateData", {}), default=str))
        return {
            DATA: without_empty(**data),
            "version_description": version.get("VersionDescription"),
            "not_carried": dropped_from(version),
        }
    return {}


async def follow_latest_version(findings: Findings) -> None:
    """Move a node group to its launch template's latest version, if it is meant to follow that.

    It is if the template is in the same plan and the group pins no version, or if the template has
    been made again, and so numbers its versions afresh.
    """
    state = findings.change.state
    named, planned = state.body.get("launch_template"), _planned_template(findings)
    if not isinstance(named, dict):
        return
    if planned and planned.action is Action.CREATE and state.is_undo:
        findings.warn("its launch template comes back as its latest version, numbered 1")
        findings.save_write_options(**{_FOLLOWS: True})
    elif (planned and "version" not in named) or await _is_exported_pin(findings, named):
        findings.save_write_options(**{_FOLLOWS: True})
    follows = findings.change.state.options.write_options.get(_FOLLOWS)
    if follows and (number := await _latest_version(findings, planned)):
        findings.set_after(put(findings.after, _VERSION, number))


async def _latest_version(findings: Findings, planned: Change | None) -> str | None:
    """Return the number of a node group's latest template version, after the `planned` change.

    If the group's present version has the same data, return that, to spare its nodes. Return
    UNKNOWN for a version that is yet to be added, and None if the template does not exist.
    """
    account = findings.reads.account
    current: str | None = dig(findings.before, *_VERSION)
    if planned and planned.action is Action.CREATE:
        return "1"
    if planned and not changed_arguments(planned).isdisjoint(VERSIONED_ARGUMENTS):
        if planned.live and current:
            old = await read_version(account, planned.live["resource_id"], current)
            if same(old.get(DATA), dig(planned.after, DATA)):
                return current
        return UNKNOWN  # AWS never gives a deleted version's number again.
    if (template := await _live_template(findings)) is None:
        return None
    latest, template_id = str(template["LatestVersionNumber"]), template["LaunchTemplateId"]
    if current is None or current == latest:
        return latest
    old, new = [await read_version(account, template_id, each) for each in (current, latest)]
    return current if same(old.get(DATA), new.get(DATA)) else latest


def may_keep_its_version(findings: Findings) -> bool:
    """Tell whether a node group follows a template whose new data is not known until the run."""
    planned = _planned_template(findings)
    follows = findings.change.state.options.write_options.get(_FOLLOWS)
    return bool(follows and planned and has_unknown(dig(planned.after, DATA)))


async def _is_exported_pin(findings: Findings, given: Body) -> bool:
    """Tell whether a node group's pinned version is the exported one of a re-created template.

    `given` is the group's `launch_template`. A template that is made again numbers its versions
    afresh, so refuse a new group that pins any other version of it.
    """
    state, planned = findings.change.state, _planned_template(findings)
    number, former_id = (known_text(given.get(key)) for key in ("version", "id"))
    if state.edit_base or state.options.write_options.get(_FOLLOWS):
        return False
    if not (number and known_text(given.get("name"))):
        return False
    exported_version = planned.state.body.get("latest_version") if planned else None
    present_id = dig(planned.live, "resource_id") if planned else former_id
    if former_id and not (planned or findings.before):
        with findings.checking("its launch template"):
            present_id = dig(await _live_template(findings), "LaunchTemplateId", default=former_id)
    is_made_again = former_id != present_id if former_id else exported_version and not present_id
    if not is_made_again:
        return False
    if number != str(exported_version) and not findings.before:
        findings.refuse(
            f"it was on version {number} of an earlier launch template {given['name']}, and these "
            "files do not hold that version. Declare its data as a template of its own, or take "
            "id and version out to accept the data that the template will have.",
            *_VERSION,
        )
    return number == str(exported_version)


async def check(findings: Findings) -> None:
    """Refuse a template, or a version of it, that EKS would not take for this group."""
    before, after = findings.before, findings.after
    if "launch_template" not in after or not findings.changes("launch_template"):
        return
    for name in () if before else ("disk_size", "remote_access"):
        if name in after:
            findings.refuse(f"with a launch template, AWS takes {name} only from that", name)
    if before and "launch_template" not in before:
        findings.refuse(
            "AWS cannot give a launch template to a group that has none", "launch_template"
        )
    if before and any(
        findings.changes("launch_template", key) and known_text(dig(after, "launch_template", key))
        for key in ("id", "name")
    ):
        findings.refuse(
            "AWS can change only the version of a node group's launch template", "launch_template"
        )
    with findings.checking("its launch template"):
        if isinstance(data := await _expected_data(findings), dict):
            _check_data(findings, data)


def _planned_template(findings: Findings) -> Change | None:
    """Find the plan's change to the launch template that a node group uses; None if it has none."""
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
    # A new group's id may be an export's, of a template that has been made again since.
    key = "name" if known_text(dig(given, "name")) and not findings.before else "id"
    wanted = known_text(dig(given, key))
    found = await find_templates(findings.reads.account, **{key: wanted}) if wanted else []
    return found[0] if found else None


async def _expected_data(findings: Findings) -> object:
    """Return the data of the template version that a node group will use; None if not yet known.

    Refuse a template or version that will not exist. Without a version, pin the default one.
    """
    planned, number = _planned_template(findings), dig(findings.after, *_VERSION)
    if planned and planned.action is Action.CREATE and findings.before:
        findings.refuse("AWS cannot move a node group to a new launch template", "launch_template")
    if planned and (has_unknown(number) or (planned.action is Action.CREATE and number == "1")):
        return dig(planned.after, DATA)
    if planned and planned.action is Action.CREATE:
        findings.refuse(f"a new launch template has no version {number}: leave it out", *_VERSION)
    template = await _live_template(findings)
    if template is None and findings.before:
        raise UnavailableError("AWS does not show it")
    if has_unknown(findings.after["launch_template"]):
        return None
    if template is None:
        given = findings.after["launch_template"]
        called = given.get("name") or given.get("id", "")
        findings.refuse(f"there is no such launch template as '{called}'", "launch_template")
    if not number:
        number = str(template["DefaultVersionNumber"])
        findings.set_after(put(findings.after, _VERSION, number))
    if planned and planned.writes and number == str(template["LatestVersionNumber"] + 1):
        return dig(planned.after, DATA)
    version = await read_version(findings.reads.account, template["LaunchTemplateId"], number)
    if not version:
        findings.refuse(f"its launch template has no version {number}", *_VERSION)
    return version[DATA]


def _check_data(findings: Findings, data: Body) -> None:
    """Refuse launch template data that EKS forbids, or that clashes with the node group's own."""
    after, has_image = findings.after, "ImageId" in data
    forbidden = [name for name in _LEFT_TO_EKS if name in data]
    if any(dig(each, "SubnetId") for each in items_if_known(data.get("NetworkInterfaces"))):
        forbidden.append("a SubnetId")
    if forbidden:
        findings.refuse(f"EKS takes no launch template that sets {forbidden[0]}", "launch_template")
    if "InstanceType" in data and after.get("instance_types"):
        findings.refuse("its launch template has an InstanceType too", "instance_types")
    is_custom = after.get("ami_type") == "CUSTOM"
    if has_image != is_custom and (findings.before or "ami_type" in after):
        findings.refuse(
            "a launch template has an ImageId if the group's ami_type is CUSTOM, and only then",
            "launch_template",
        )
    for name in ("version", "release_version") if has_image and not is_custom else ():
        if name in after:
            findings.refuse(f"with an ImageId in its launch template, it takes no {name}", name)
