"""Converts tags between the forms that state files and AWS give them, and updates them."""

import json
from typing import Any

from kconsole.model.body import Body
from kconsole.providers.aws.resource_type import Argument, AwsWriter


def as_map(tags: Any) -> dict[str, str]:
    """Read a map, or a list of one-key maps or of Key and Value, dropping AWS's own tags."""
    pairs: list[tuple[Any, Any]] = []
    for item in tags if isinstance(tags, list) else [tags]:
        if not isinstance(item, dict):
            raise ValueError("tags are a map, or a list of maps")
        is_pair = isinstance(tags, list) and "Key" in item and item.keys() <= {"Key", "Value"}
        pairs += [(item["Key"], item.get("Value"))] if is_pair else item.items()
    if any(isinstance(value, dict | list) for _, value in pairs):
        raise ValueError("a tag's value is text")
    texts = {str(key): scalar_text(value) for key, value in pairs}
    return {key: texts[key] for key in sorted(texts) if not key.startswith("aws:")}


def scalar_text(value: Any) -> str:
    """Write a YAML scalar as a tag's or a label's value: null is empty, and true is `true`."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def as_list(tags: dict[str, str]) -> list[Body]:
    """Write tags as IAM and EC2 take them."""
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def ec2_specifications(resource_type: str, body: Body) -> list[Body]:
    """Write a body's tags as the TagSpecifications of an EC2 create; empty if it has none."""
    tags = as_list(body.get("tags", {}))
    return [{"ResourceType": resource_type, "Tags": tags}] if tags else []


def diff(live: Body, changed: Body) -> tuple[dict[str, str], list[str]]:
    """Return the tags that an update must set, and the keys that it must remove."""
    old = as_map(live.get("tags") or {})
    new = changed.get("tags", old)
    return {k: v for k, v in new.items() if old.get(k) != v}, [key for key in old if key not in new]


async def update_eks(writer: AwsWriter, arn: str, live: Body, changed: Body) -> None:
    """Give an EKS resource just the tags in `changed`, if that has any entry for tags."""
    added, removed = diff(live, changed)
    if removed:
        await writer.call("eks.untag_resource", resourceArn=arn, tagKeys=removed)
    if added:
        await writer.call("eks.tag_resource", resourceArn=arn, tags=added)


async def update_iam(
    writer: AwsWriter, noun: str, identifier: Body, live: Body, changed: Body
) -> None:
    """Give an IAM resource just the tags in `changed`, if that has any entry for tags.

    IAM's calls are named after a `noun` such as `role`. `identifier` has the parameter that names
    it.
    """
    added, removed = diff(live, changed)
    if removed:
        await writer.call(f"iam.untag_{noun}", **identifier, TagKeys=removed)
    if added:
        await writer.call(f"iam.tag_{noun}", **identifier, Tags=as_list(added))


async def update_ec2(writer: AwsWriter, live: Body, changed: Body) -> None:
    """Give an EC2 resource just the tags in `changed`, if that has any entry for tags."""
    added, removed = diff(live, changed)
    identifier = [live["resource_id"]]
    if removed:
        await writer.call(
            "ec2.delete_tags", Resources=identifier, Tags=[{"Key": k} for k in removed]
        )
    if added:
        await writer.call("ec2.create_tags", Resources=identifier, Tags=as_list(added))


TAGS = Argument((dict, list), empty={}, normalize=as_map, help="The whole set of tags.")
