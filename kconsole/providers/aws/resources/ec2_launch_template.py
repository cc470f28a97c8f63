"""Manages EC2 launch templates, each declared in a file as a `state`: aws.ec2.launch_template."""

import base64
import re
from collections.abc import Sequence
from dataclasses import replace

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import UNKNOWN, has_unknown
from kconsole.providers.aws import secrets, tags, uncarried
from kconsole.providers.aws.eks.launch_templates import (
    NAME_PATTERN,
    TEMPLATE_DATA,
    VERSIONED_ARGUMENTS,
    find_templates,
    read_version,
)
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Order,
    PendingCall,
    ResourceType,
    read_each,
)
from kconsole.providers.aws.values import without_empty

_VERSION_NUMBERS = ("latest_version", "default_version")
_EKS_AND_KARPENTER_TAGS = (
    "eks:nodegroup-name",
    "eks:eks-cluster-name",
    "karpenter.k8s.aws/cluster",
)
"""Karpenter sets the second since its version 1.1, and the third before that."""


def _normalize_data(data: Body) -> Body:
    """Drop the empty keys of a template's data; raise ValueError if UserData is not base64."""
    if isinstance(text := data.get("UserData"), str) and not has_unknown(text):
        try:
            base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            raise ValueError("UserData is written in base64") from None
    return without_empty(**{str(key): value for key, value in data.items()})


class LaunchTemplate(ResourceType):
    """A launch template, as its latest version. Each change to its data adds a version."""

    kind = aws_kinds.LAUNCH_TEMPLATE
    create_operation = "ec2.CreateLaunchTemplate"
    arguments = {
        "name": Argument(immutable=True, help="The template's name."),
        "resource_id": Argument(help="The template's id, which AWS picks."),
        TEMPLATE_DATA: Argument(
            dict,
            required=True,
            normalize=_normalize_data,
            help="The whole of it, in EC2's spelling.",
        ),
        "version_description": Argument(empty=""),
        "tags": tags.TAGS,
    }
    write_only = {
        "latest_version": Argument(int, help="In an export: which version its data was."),
    }
    read_only = _VERSION_NUMBERS
    exported_attributes = ("latest_version",)
    shown_in_details = {TEMPLATE_DATA: "Data of the latest version"}
    columns = ("resource_id", *_VERSION_NUMBERS)
    template = {"name": "example", TEMPLATE_DATA: {"MetadataOptions": {"HttpTokens": "required"}}}

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return an empty scope, since a template belongs to no other resource, and its name."""
        return "", body["name"]

    async def identifying_arguments(self, state: State) -> Body:
        """Return the name and id of the template that a state means. A live id decides the name.

        Otherwise take the state's name, and for a create leave the id UNKNOWN, for AWS to pick.
        """
        given_id, given_name = state.body.get("resource_id"), state.body.get("name") or state.name
        if given_id and not has_unknown(given_id):
            for found in await find_templates(self.account, id=given_id):
                return {"name": found["LaunchTemplateName"], "resource_id": given_id}
            if not state.present:
                # The id to delete is gone. A delete from a file falls back on the name. Any other
                # must spare a newer template of that name, so use the id, which matches no name.
                is_from_file = not state.edit_base  # And not from an undo or the console.
                return {"name": given_name if is_from_file else given_id, "resource_id": given_id}
        return {"name": given_name, "resource_id": UNKNOWN}

    async def read(self, address: Address) -> Body | None:
        found = await find_templates(self.account, name=address.name)
        return await self._live_body(found[0]) if found else None

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        found = {each["LaunchTemplateName"]: each for each in await find_templates(self.account)}

        async def read(name: str) -> list[Body]:
            return [await self._live_body(found[name])]

        return await read_each(list(found), noun="launch template", read=read)

    def order(self, state: State, live: Body | None) -> Order:
        """Provide the template's name and id as dependency keys, for node groups to wait on."""
        names = (state.address.name, *([live["resource_id"]] if live else []))
        return Order(provides=tuple(ResourceName(self.kind, each) for each in names))

    async def check(self, findings: Findings) -> None:
        """Refuse a bad name or the delete of a used template, and note the effect on versions."""
        live = findings.change.live
        if not (live or re.fullmatch(NAME_PATTERN, findings.after["name"])):
            findings.refuse("EC2 takes a name of 3 to 128 letters, digits and any of ()./_-")
        if live and findings.is_delete:
            name = ResourceName(self.kind, live["resource_id"])
            if users := await findings.users_of(name, [aws_kinds.NODEGROUP]):
                findings.refuse(f"{join_truncated(users)} could start no node without it")
            findings.require_consent_if_id_differs()
            undo_would_fail = secrets.undo_needs_secrets(findings.change) or bool(
                uncarried.unsupported_access_limits(self, live)  # An undo refuses to drop these.
            )
            if undo_would_fail:
                findings.warn("all its versions go")
            else:
                findings.warn(
                    "all its versions go, and an undo brings back the latest, as version 1"
                )
        elif live and findings.changes_any(VERSIONED_ARGUMENTS):
            if _default_is_latest(live):
                findings.note("this adds a version, which becomes the default")
            else:
                findings.note(f"this adds a version; the default stays {live['default_version']}")
            # Drop the old version numbers, so that what refers to them waits for the new ones.
            rest = {key: value for key, value in live.items() if key not in _VERSION_NUMBERS}
            findings.change = replace(findings.change, live=rest)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        parameters = without_empty(
            LaunchTemplateName=after["name"],
            **_version_parameters(after),
            TagSpecifications=tags.ec2_specifications("launch-template", after),
        )
        return PendingCall("ec2.create_launch_template", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Add a version if the data has changed, as the default if the last was; then set tags."""
        identifier = {"LaunchTemplateId": live["resource_id"]}
        if not changed.keys().isdisjoint(VERSIONED_ARGUMENTS):
            made = await writer.call(
                "ec2.create_launch_template_version",
                **identifier,
                **_version_parameters(live | changed),
            )
            if _default_is_latest(live):
                number = str(made["LaunchTemplateVersion"]["VersionNumber"])
                await writer.call("ec2.modify_launch_template", **identifier, DefaultVersion=number)
        await tags.update_ec2(writer, live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call("ec2.delete_launch_template", LaunchTemplateId=live["resource_id"])

    async def is_auto_created(self, live: Body, reads: AccountReads) -> bool:
        """Recognise the templates that EKS and Karpenter make for their own nodes."""
        return not tags.as_map(live["tags"] or {}).keys().isdisjoint(_EKS_AND_KARPENTER_TAGS)

    async def settings_lost_in_export(self, live: Body) -> Sequence[str]:
        """Name the settings that an export lacks, which include any version but the latest."""
        earlier = ["earlier versions"] if live["latest_version"] > 1 else []
        return [*await super().settings_lost_in_export(live), *earlier]

    async def _live_body(self, template: Body) -> Body:
        """Turn EC2's description of a template into a live body, by reading its latest version."""
        template_id, latest = template["LaunchTemplateId"], template["LatestVersionNumber"]
        return await read_version(self.account, template_id, str(latest)) | {
            "name": template["LaunchTemplateName"],
            "resource_id": template_id,
            "tags": template.get("Tags"),
            "latest_version": latest,
            "default_version": template["DefaultVersionNumber"],
            "created_at": str(template.get("CreateTime") or ""),
        }


def _default_is_latest(live: Body) -> bool:
    """Tell whether a template's default version is its latest."""
    return bool(live["default_version"] == live["latest_version"])


def _version_parameters(body: Body) -> Body:
    return without_empty(
        LaunchTemplateData=body[TEMPLATE_DATA], VersionDescription=body.get("version_description")
    )


RESOURCE_TYPE = LaunchTemplate
