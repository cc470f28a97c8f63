"""Reads what a real kubelet wrote about each workload in `workloads.py`.

A recording is `tests/node/recordings/WORKLOAD.jsonl`. Its first line has the Unix time at which it
`began`. Each later line has the seconds since then, `at`, and is one of these:

    {"object": "Pod/web-1", "patch": {...}}     a JSON merge patch; null when the object is deleted
    {"log": "web-1/app", "previous": false, "text": "..."}     a log's tail, or else an "error"

Events are objects too. `node.json` is the Node.
"""

import json
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "node/recordings"


@dataclass(frozen=True)
class Moment:
    """A workload's namespace, just after one change."""

    at: float
    """Seconds since the workload was created."""
    time: float
    """The Unix time, to use as the present."""
    objects: dict
    """Each object, by "Kind/name", in the order of their creation."""
    logs: dict
    """The tail of each log that could be read, by (pod, container, previous)."""
    changed: dict | None
    """The object that has just changed; None if a log did, or an object was deleted."""

    def of_kind(self, kind):
        return [each for each in self.objects.values() if each["kind"] == kind]


def moments(workload):
    """Return each moment of a workload's recording, in order."""
    header, *lines = map(json.loads, (FOLDER / f"{workload}.jsonl").read_text().splitlines())
    objects, logs, found = {}, {}, []
    for line in lines:
        if "log" in line:
            logs = _replaced(logs, (*line["log"].split("/"), line["previous"]), line.get("text"))
        else:
            key = line["object"]
            objects = _replaced(objects, key, _patched(objects.get(key), line["patch"]))
        changed = objects.get(line.get("object"))
        found.append(Moment(line["at"], header["began"] + line["at"], objects, logs, changed))
    return found


def versions(workload, kind="Pod"):
    """Return each version of a workload's objects of one kind, in order."""
    changes = (moment.changed for moment in moments(workload))
    return [each for each in changes if each and each["kind"] == kind]


def recorded_node():
    return json.loads((FOLDER / "node.json").read_text())


def container_statuses(pod):
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def difference(old, new):
    """Return the merge patch that turns one object into another."""
    patch = dict.fromkeys(sorted(old.keys() - new.keys()))
    for key, value in new.items():
        if value != old.get(key):
            is_nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = difference(old[key], value) if is_nested else value
    return patch


def _patched(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = old if isinstance(old, dict) else {}
    for key, value in patch.items():
        new = _replaced(new, key, _patched(new.get(key), value))
    return new


def _replaced(mapping, key, value):
    """Copy a mapping with one key set, or without it if the value is None."""
    return {k: v for k, v in (mapping | {key: value}).items() if v is not None}
