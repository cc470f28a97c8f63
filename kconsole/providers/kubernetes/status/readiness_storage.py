"""Judges claims, volumes and their attachments."""

from kconsole.model.body import Body, dig
from kconsole.model.health import Health
from kconsole.model.quantity import parse_quantity
from kconsole.providers.kubernetes.status.readiness_fields import (
    condition_if,
    failing,
    guessed,
    reason_of,
    unanswered,
)

AWAITS_MOUNT = guessed("its file system grows once a pod mounts it")


def claim(obj: Body) -> Health:
    """Judge a PersistentVolumeClaim: bound, with the size and the attributes that it asks for."""
    phase = dig(obj, "status", "phase")
    if phase == "Lost":
        return Health.failed("its volume is lost")
    if phase != "Bound":
        return Health.progressing("waiting for a volume")
    return _unfinished_growth(obj) or _unfinished_modification(obj) or Health.ready()


def _unfinished_growth(obj: Body) -> Health | None:
    """Judge a claim that is smaller than it asks to be; None if it is not."""
    wanted = dig(obj, "spec", "resources", "requests", "storage")
    actual = dig(obj, "status", "capacity", "storage", default=wanted)
    if actual == wanted or (parse_quantity(actual) or 0) >= (parse_quantity(wanted) or 0):
        return None
    growth = f"from {actual} to {wanted}"
    stage = dig(obj, "status", "allocatedResourceStatuses", "storage", default="")
    error = condition_if(obj, "ControllerResizeError") or condition_if(obj, "NodeResizeError")
    if error or stage.endswith(("Infeasible", "Failed")):
        return failing(f"it cannot grow {growth}: {reason_of(error or {}) or stage}")
    if condition_if(obj, "FileSystemResizePending") or stage == "NodeResizePending":
        return AWAITS_MOUNT
    if condition_if(obj, "Resizing") or stage:
        return Health.progressing(f"growing {growth}")
    return unanswered(f"no controller has begun to grow it {growth}")


def _unfinished_modification(obj: Body) -> Health | None:
    """Judge a claim that does not have its VolumeAttributesClass yet; None if it does."""
    wanted = dig(obj, "spec", "volumeAttributesClassName")
    if not wanted or wanted == dig(obj, "status", "currentVolumeAttributesClassName"):
        return None
    stage = dig(obj, "status", "modifyVolumeStatus", "status")
    error = condition_if(obj, "ModifyVolumeError")
    if error or stage == "Infeasible":
        return failing(f"it cannot take the class {wanted}: {reason_of(error or {}) or stage}")
    if stage == "InProgress":
        return Health.progressing(f"changing to the class {wanted}")
    return unanswered(f"no controller has begun to change it to the class {wanted}")


def volume(obj: Body) -> Health:
    """Judge a PersistentVolume: ready once a claim has it, or can have it."""
    phase = dig(obj, "status", "phase")
    if phase in ("Available", "Bound"):
        return Health.ready()
    # The phase lags behind the removal of a claimRef, which is how a volume is freed.
    if dig(obj, "spec", "claimRef", "uid"):
        if phase == "Released":
            return unanswered("released: no claim can bind it while its claimRef has the old uid")
        if phase == "Failed":
            return failing(reason_of(obj["status"]) or "it could not be reclaimed")
    return guessed("waiting for the controller")


def attachment(obj: Body) -> Health:
    """Judge a VolumeAttachment."""
    if dig(obj, "status", "attached"):
        return Health.ready()
    if error := dig(obj, "status", "attachError"):
        return failing(reason_of(error) or "it cannot be attached")
    return unanswered("its driver has not attached it")
