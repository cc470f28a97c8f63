"""Judges a node, by the kubelet's conditions and by those that monitoring agents add."""

import re
from dataclasses import replace

from kconsole.model.body import Body
from kconsole.providers.kubernetes.objects.fields import condition, created, items
from kconsole.providers.kubernetes.status.fields import reason_of
from kconsole.providers.kubernetes.status.symptom import GRACE_SECONDS, Symptom, Trouble
from kconsole.providers.kubernetes.status.verdicts import (
    READY_FOR_NOW,
    Status,
    failed_for_now,
    undetermined,
)

NODE_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable")
_BAD_WHEN_TRUE = re.compile(
    r"Pressure|Unavailable|Problem|Unhealthy|Deadlock|Read[Oo]nly|Corrupt|Frequent|Fail|Error"
)
_BAD_WHEN_FALSE = re.compile(r"(Ready|Healthy)$")
_CAUSE_BY_MESSAGE = {
    "Kubelet stopped posting": "its kubelet has stopped reporting",
    "container runtime is down": "its container runtime is down",
    "NetworkPluginNotReady": "its network plugin is not ready",
    "PLEG is not healthy": "its container runtime does not answer the kubelet",
}


def node(obj: Body) -> Status:
    """Judge a node: failed, though it may recover, unless Ready. Attach any bad condition."""
    ready = condition(obj, "Ready")
    if ready and ready.get("status") != "True":
        down = Symptom.from_condition(ready, "is not ready")
        # Put the condition's message (`detail`) into plain words, if it is a well-known one.
        cause = next(
            (words for sign, words in _CAUSE_BY_MESSAGE.items() if sign in down.detail), ""
        )
        # A node that has just joined is not ready at first, so the problem is shown only later.
        shows_from = created(obj) + GRACE_SECONDS
        down = replace(down, trouble=Trouble.NODE_DOWN, cause=cause, shows_from=shows_from)
        return failed_for_now(down, reason_of(ready) or "not ready")
    status = READY_FOR_NOW if ready else undetermined("no kubelet has reported on it")
    return status.with_symptom(_symptom_of_bad_conditions(obj))


def is_bad(node_condition: Body) -> bool:
    """Tell whether a node's condition reports a fault, as DiskPressure=True or Ready=False does."""
    bad = {"True": _BAD_WHEN_TRUE, "False": _BAD_WHEN_FALSE}.get(node_condition.get("status", ""))
    return bool(bad and bad.search(str(node_condition.get("type"))))


def _symptom_of_bad_conditions(obj: Body) -> Symptom | None:
    """Describe a node's bad conditions, such as DiskPressure; None if it has none."""
    faults = [each for each in items(obj, "status", "conditions") if is_bad(each)]
    if not faults:
        return None
    main = min(faults, key=lambda each: each["type"] not in NODE_PRESSURES)  # A pressure leads.
    named = (f"{f['type']}{'' if f['status'] == 'True' else '=False'}" for f in faults)
    symptom = Symptom.from_condition(main, f"has {' and '.join(named)}")
    # `trouble` limits what the node is blamed for: a pressure only for evictions, and another fault
    # only for pods that cannot start. Without a network, it counts as down altogether.
    if main["type"] == "NetworkUnavailable":
        return replace(symptom, reason=main["type"], trouble=Trouble.NODE_DOWN)
    if main["type"] in NODE_PRESSURES:
        return replace(symptom, reason=main["type"], trouble=Trouble.NODE_PRESSURE)
    return replace(symptom, detail=reason_of(main), trouble=Trouble.NODE_FAULT)
