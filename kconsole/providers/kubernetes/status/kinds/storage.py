"""Judges claims, volumes and their attachments."""

from kconsole.model.body import Body, dig
from kconsole.model.quantity import parse_quantity
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import created
from kconsole.providers.kubernetes.status.fields import condition_if
from kconsole.providers.kubernetes.status.symptom import Symptom
from kconsole.providers.kubernetes.status.verdicts import (
    AWAITS_CONTROLLER,
    READY,
    Status,
    failed,
    failed_for_now,
    probably_progressing,
    progressing,
    undetermined,
)

AWAITS_MOUNT = probably_progressing("its file system grows once a pod mounts it")


def claim(obj: Body) -> Status:
    """Judge a PersistentVolumeClaim: bound, with the size and the attributes that it asks for."""
    phase = dig(obj, "status", "phase")
    if phase == "Lost":
        # If the volume that it binds is found at fault, that is reported as the cause.
        return failed(Symptom("ClaimLost", "has lost its volume", explained_by=(Verb.BINDS,)))
    if phase != "Bound":
        return progressing("waiting for a volume").with_symptom(_symptom_of_pending_claim(obj))
    return _unfinished_growth(obj) or _unfinished_modification(obj) or READY


def _symptom_of_pending_claim(obj: Body) -> Symptom:
    """Describe a pending claim, as trouble that is shown only once a grace period has passed."""
    provisioner = dig(obj, "metadata", "annotations", "volume.kubernetes.io/storage-provisioner")
    storage_class, volume = (dig(obj, "spec", key) for key in ("storageClassName", "volumeName"))
    # With a class that binds on first use, nobody is asked for a volume until a pod comes.
    may_wait_for_a_pod = storage_class and not (provisioner or volume)
    return Symptom(
        "Pending",
        "is pending",
        detail=f"the provisioner {provisioner} has made no volume" if provisioner else "",
        since=created(obj),
        explained_by=(Verb.HAS_CLASS, Verb.BINDS),  # A faulty class or volume would be the cause.
        can_be_root_cause=not may_wait_for_a_pod,  # That wait is normal, and no problem by itself.
        # Events with these reasons say more about it.
        event_reasons=("ProvisioningFailed", "FailedBinding", "VolumeMismatch"),
    ).shown_after_grace()


def _failed_resize_or_modification(error: Body | None, stage: str, text: str) -> Status:
    """Report a resize or change of class that has failed, though its controller may try again."""
    # Without an error condition, the reason is the status's own word (`stage`), as Infeasible. It
    # is only a warning among problems, since the volume goes on working as it is.
    return failed_for_now(Symptom.from_condition(error or {"reason": stage}, text).as_warning())


def _unfinished_growth(obj: Body) -> Status | None:
    """Say how the resize of a claim stands; None if it is as large as it asks to be."""
    wanted = dig(obj, "spec", "resources", "requests", "storage")
    actual = dig(obj, "status", "capacity", "storage", default=wanted)
    if actual == wanted or (parse_quantity(actual) or 0) >= (parse_quantity(wanted) or 0):
        return None
    growth = f"from {actual} to {wanted}"
    stage = dig(obj, "status", "allocatedResourceStatuses", "storage", default="")
    error = condition_if(obj, "ControllerResizeError") or condition_if(obj, "NodeResizeError")
    if error or stage.endswith(("Infeasible", "Failed")):
        return _failed_resize_or_modification(error, stage, f"cannot grow {growth}")
    if condition_if(obj, "FileSystemResizePending") or stage == "NodeResizePending":
        return AWAITS_MOUNT  # Its file system grows only once a pod mounts it.
    if condition_if(obj, "Resizing") or stage:
        return progressing(f"growing {growth}")
    # There is nothing to judge by yet, so a wait gives a controller only a moment to speak.
    return undetermined(f"no controller has begun to grow it {growth}")


def _unfinished_modification(obj: Body) -> Status | None:
    """Judge a claim that does not have its VolumeAttributesClass yet; None if it does."""
    wanted = dig(obj, "spec", "volumeAttributesClassName")
    if not wanted or wanted == dig(obj, "status", "currentVolumeAttributesClassName"):
        return None
    stage = dig(obj, "status", "modifyVolumeStatus", "status")
    error = condition_if(obj, "ModifyVolumeError")
    if error or stage == "Infeasible":
        return _failed_resize_or_modification(error, stage, f"cannot take the class {wanted}")
    if stage == "InProgress":
        return progressing(f"changing to the class {wanted}")
    return undetermined(f"no controller has begun to change it to the class {wanted}")


def volume(obj: Body) -> Status:
    """Judge a PersistentVolume: ready once a claim has it, or can have it."""
    phase = dig(obj, "status", "phase")
    if phase in ("Available", "Bound"):
        return READY
    # The phase lags behind the removal of a claimRef, which is how a volume is freed.
    is_claimed = dig(obj, "spec", "claimRef", "uid")
    if is_claimed and phase == "Released":
        return undetermined("released: no claim can bind it while its claimRef has the old uid")
    if phase == "Failed":
        symptom = Symptom.from_condition({"type": phase} | obj["status"], "has failed")
        # Once it is freed, the controller will move it on, so a wait goes on and does not fail.
        return failed_for_now(symptom) if is_claimed else AWAITS_CONTROLLER.with_symptom(symptom)
    return AWAITS_CONTROLLER


def attachment(obj: Body) -> Status:
    """Judge a VolumeAttachment."""
    if dig(obj, "status", "attached"):
        return READY
    if error := dig(obj, "status", "attachError"):
        return failed_for_now(
            Symptom.from_condition({"type": "AttachError"} | error, "is not attached")
        )
    return undetermined("its driver has not attached it")
