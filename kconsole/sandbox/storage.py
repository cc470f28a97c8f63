"""Simulates a provisioner of volumes, which serves every StorageClass."""

from functools import partial

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.sandbox.controller import start_controller

_VOLUMES = "/api/v1/persistentvolumes"


async def start_provisioner(client: Client) -> None:
    """Create the default StorageClass, and start watching claims and volumes."""
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    standard = {
        "metadata": {"name": "standard", "annotations": default},
        "provisioner": "kconsole.invalid/sandbox",
    }
    await client.request("POST", "/apis/storage.k8s.io/v1/storageclasses", body=standard)
    start_controller(client, "/api/v1/persistentvolumeclaims", partial(_provision, client))
    start_controller(client, _VOLUMES, partial(_reclaim, client))


async def _provision(client: Client, claim: Body) -> None:
    """Create a PersistentVolume for an unbound claim that awaits a provisioner."""
    metadata, spec = claim["metadata"], claim["spec"]
    provisioner = dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner")
    if provisioner and not spec.get("volumeName"):
        annotations = {"pv.kubernetes.io/provisioned-by": provisioner}
        volume = {
            "metadata": {"name": f"pvc-{metadata['uid']}", "annotations": annotations},
            "spec": {
                **{key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode")},
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "claimRef": {key: metadata[key] for key in ("name", "namespace", "uid")},
                "persistentVolumeReclaimPolicy": "Delete",
                "csi": {"driver": "sandbox.kconsole.invalid", "volumeHandle": metadata["uid"]},
            },
        }
        await client.request("POST", _VOLUMES, body=volume)


async def _reclaim(client: Client, volume: Body) -> None:
    """Delete a released PersistentVolume whose reclaim policy is Delete."""
    released = dig(volume, "status", "phase") == "Released"
    if released and volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete":
        await client.request("DELETE", f"{_VOLUMES}/{volume['metadata']['name']}")
