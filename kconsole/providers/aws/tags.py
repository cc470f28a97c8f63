"""Tags, in each form that state files give them."""

import json
from typing import Any

from kconsole.model.body import Body
from kconsole.providers.aws.resource_type import Argument, AwsWriter


def as_map(tags: Any) -> dict[str, str]:
    """From a map, or a list of one-key maps or of Key and Value. AWS's own are left out."""
    pairs: list[tuple[Any, Any]] = []
    for item in tags if isinstance(tags, list) else [tags]:
        if not isinstance(item, dict):
            raise ValueError("tags are a map, or a list of maps")
        is_pair = isinstance(tags, list) and "Key" in item and item.keys() <= {"Key", "Value"}
        pairs += [(item["Key"], item.get("Value"))] if is_pair else item.items()
    if any(isinstance(value, dict | list) for _, value in pairs):
        raise ValueError("a tag's value is text")
    texts = {
        str(k): v if isinstance(v, str) else "" if v is None else json.dumps(v) for k, v in pairs
    }
    return {key: texts[key] for key in sorted(texts) if not key.startswith("aws:")}


def as_list(tags: dict[str, str]) -> list[Body]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def changes(live: Body, changed: Body) -> tuple[dict[str, str], list[str]]:
    """The tags to set, and the keys to remove."""
    old = as_map(live.get("tags") or {})
    new = changed.get("tags", old)
    return {k: v for k, v in new.items() if old.get(k) != v}, [key for key in old if key not in new]


async def update_eks(write: AwsWriter, arn: str, live: Body, changed: Body) -> None:
    added, removed = changes(live, changed)
    if removed:
        await write("eks.untag_resource", resourceArn=arn, tagKeys=removed)
    if added:
        await write("eks.tag_resource", resourceArn=arn, tags=added)


TAGS = Argument((dict, list), empty={}, normalize=as_map, help="The whole set of tags.")
