"""Reads and writes the ConfigMap in which an app lists its members.

Format 1 has the keys `format`, `installed`, `installing`, `lastRun`, `hooks`, `deleteHooks`,
`secretValues` and `members`. The last has a JSON array on each line: group, kind, namespace, name,
uid, and perhaps a map of the member's other fields. Where it is long, it is compressed into
`members.gz`. This is stored data: a key that is added must be one that earlier releases can ignore.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum

from kconsole.model.body import Body, FieldPath, dig
from kconsole.model.errors import RefusedError
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.marks.app_marks import (
    ENVIRONMENT,
    ID,
    RECORD_PREFIX,
    TOOLING,
    app_id,
    app_of_inventory,
)
from kconsole.providers.kubernetes.objects.gvk import NAMESPACES, GroupKind

FORMAT = "1"
_MAX_BYTES = 1_000_000
"""What a ConfigMap holds, less room for the other keys."""
_MAX_PLAIN_BYTES = 200_000
_OPTIONAL_MEMBER_FIELDS = ("hook", "finished", "deferred", "shared")


class LastRun(StrEnum):
    OK = "ok"
    FAILED = "failed"
    """Or stopped, or left a part of the files out."""
    UNFINISHED = "unfinished"
    """It is under way, or was killed."""


@value_class()
class Member:
    """What an inventory records of one object of its app."""

    uid: str = ""
    """Empty from just before the object is made until the run that makes it has ended."""
    hook: bool = False
    finished: str = ""
    """For a Job that its TTL may remove, a hash of the manifest that has run to its end."""
    deferred: bool = False
    """Whether it has left the files in an earlier release, which could not prune it yet."""
    shared: bool = False
    """Whether it is a CRD from a chart's `crds/`, which is never deleted."""


@value_class()
class Inventory:
    """What an app's ConfigMap records: its members, and how its last run ended."""

    name: str
    namespace: str
    members: Mapping[ObjectRef, Member] = field(default_factory=dict)
    installed: bool = False
    """Whether any run has ended well."""
    last_run: LastRun = LastRun.UNFINISHED
    hooks: str = ""
    """A hash of the hooks of the last run that ended well."""
    has_delete_hooks: bool = False
    installing: bool = False
    """Whether an install has begun, and no run has ended well since."""
    helm_record: tuple[str, str] | None = None
    """For a Helm release, the name and uid of the record that owns it, and so takes it along."""
    secret_values: frozenset[FieldPath] = frozenset()
    """Where, among a chart's values, those are that have ever come from an encrypted file."""
    environment: str = ""
    """The project and environment that last released it; empty if none has."""
    version: str = field(default="", compare=False)
    """The ConfigMap's resourceVersion; empty if it does not exist."""

    @property
    def id(self) -> str:
        """Return the ApplySet id with which the app's members are labelled."""
        return app_id(self.name, self.namespace)

    @property
    def object_name(self) -> str:
        """Return the name of its ConfigMap, which its Lease has too."""
        return RECORD_PREFIX + self.name

    def is_its_namespace(self, ref: ObjectRef) -> bool:
        """Tell whether an object is the namespace that holds this inventory."""
        return ref.kind in NAMESPACES and ref.name == self.namespace


def to_config_map(inventory: Inventory) -> Body:
    """Build the ConfigMap that lists an app's objects; raise RefusedError if they do not fit."""
    refs = sorted(inventory.members)
    lines = "".join(f"{_member_to_line(ref, inventory.members[ref])}\n" for ref in refs)
    kinds = {f"{ref.kind.kind}.{ref.kind.group}".rstrip(".") for ref in refs}
    namespaces = {ref.namespace for ref in refs} - {"", inventory.namespace}
    config_map: Body = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": inventory.object_name,
            "namespace": inventory.namespace,
            "labels": {ID: inventory.id},
            "annotations": {
                TOOLING: f"kconsole/v{FORMAT}",
                "applyset.kubernetes.io/contains-group-kinds": ",".join(sorted(kinds)),
                "applyset.kubernetes.io/additional-namespaces": ",".join(sorted(namespaces)),
                **({ENVIRONMENT: inventory.environment} if inventory.environment else {}),
            },
            **({"resourceVersion": inventory.version} if inventory.version else {}),
        },
        "data": {
            "format": FORMAT,
            "installed": json.dumps(inventory.installed),  # Whether any run has ended well.
            **({"installing": "true"} if inventory.installing else {}),
            "lastRun": inventory.last_run.value,
            "hooks": inventory.hooks,  # A hash of the hooks of the last such run.
            "deleteHooks": json.dumps(inventory.has_delete_hooks),
        },
    }
    if inventory.secret_values:  # The paths of the chart values that came from encrypted files.
        config_map["data"]["secretValues"] = json.dumps(sorted(inventory.secret_values, key=str))
    if inventory.helm_record:  # Helm's release Secret owns it, so that it is deleted with that.
        owner = dict(zip(("name", "uid"), inventory.helm_record, strict=True))
        config_map["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "Secret", **owner}
        ]
    if len(lines) <= _MAX_PLAIN_BYTES:  # A longer list is compressed.
        config_map["data"]["members"] = lines
        return config_map
    packed = gzip.compress(lines.encode(), compresslevel=6, mtime=0)
    if len(packed) > _MAX_BYTES:
        raise RefusedError(
            f"The app '{inventory.name}' would have {len(refs):,} members, which is more than its "
            "inventory can hold. Split it into several apps."
        )
    return config_map | {"binaryData": {"members.gz": base64.b64encode(packed).decode()}}


def from_config_map(config_map: Body) -> Inventory:
    """Parse the ConfigMap of an app's objects; raise RefusedError if foreign, newer or damaged."""
    metadata, data = config_map["metadata"], config_map.get("data") or {}
    name, namespace = app_of_inventory(config_map)
    subject = f"The ConfigMap {namespace}/{metadata['name']}"
    tooling = dig(metadata, "annotations", TOOLING, default="")
    has_apps_id = dig(metadata, "labels", ID) == app_id(name, namespace)
    if not (has_apps_id and tooling.startswith("kconsole/")):
        is_another_tools = tooling.partition("/")[0] not in ("", "kconsole")
        problem = f"belongs to {tooling}" if is_another_tools else "is not an inventory"
        raise RefusedError(f"{subject} {problem}. Choose another name for the app.")
    owners = metadata.get("ownerReferences", ())
    stored_format = data.get("format", "")
    if stored_format != FORMAT and stored_format.isdecimal():
        raise RefusedError(f"{subject} was written by a newer kconsole, in format {stored_format}.")
    try:
        packed = dig(config_map, "binaryData", "members.gz")
        text = gzip.decompress(base64.b64decode(packed)).decode() if packed else data["members"]
        return Inventory(
            name,
            namespace,
            members=dict(map(_member_from_line, text.splitlines())),
            installed={"true": True, "false": False}[data["installed"]],
            last_run=LastRun(data["lastRun"]),
            hooks=data["hooks"],
            has_delete_hooks=data.get("deleteHooks") == "true",
            installing=data.get("installing") == "true",
            # For a chart, this is the Helm release Secret that owns the ConfigMap.
            helm_record=next(
                ((o["name"], o["uid"]) for o in owners if o["kind"] == "Secret"), None
            ),
            secret_values=frozenset(map(tuple, json.loads(data.get("secretValues", "[]")))),
            environment=dig(metadata, "annotations", ENVIRONMENT, default=""),
            version=metadata.get("resourceVersion", ""),
        )
    except (KeyError, TypeError, ValueError, OSError, EOFError, zlib.error) as error:
        raise RefusedError(
            f"{subject}, the inventory of the app '{name}', is damaged. If you delete it, the next "
            "apply starts a new one from the files, and what had left them is not pruned."
        ) from error


def _member_to_line(ref: ObjectRef, member: Member) -> str:
    """Write one member as a JSON array: group, kind, namespace, name, uid and any other fields."""
    flags = {key: value for key in _OPTIONAL_MEMBER_FIELDS if (value := getattr(member, key))}
    fields = [*ref.kind, ref.namespace, ref.name, member.uid, *([flags] if flags else [])]
    return json.dumps(fields, separators=(",", ":"))


def _member_from_line(line: str) -> tuple[ObjectRef, Member]:
    """Parse one line of an inventory's members; raise ValueError or TypeError if it is damaged."""
    group, kind, namespace, name, uid, *more = json.loads(line)
    are_all_text = all(isinstance(each, str) for each in (group, kind, namespace, name, uid))
    if not (kind and name and are_all_text):
        raise ValueError(line)
    flags = dict(*more[:1])  # An optional map follows the uid. Anything after it is ignored.
    member = Member(
        uid,
        hook=bool(flags.get("hook")),
        finished=str(flags.get("finished", "")),  # The hash of a Job that has run to its end.
        deferred=bool(flags.get("deferred")),  # It has left the files, and is not pruned yet.
        shared=bool(flags.get("shared")),  # A chart's CRD, which is never deleted.
    )
    return ObjectRef(GroupKind(group, kind), namespace, name), member
