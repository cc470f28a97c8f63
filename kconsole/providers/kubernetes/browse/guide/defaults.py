"""Knows what the API server sets where a field is left out. Its schemas say that only for CRDs.

A `place` is the field in the editor's text. `place.near(1, key)` reads a sibling of the field.
"""

from collections.abc import Callable
from typing import Any

from kconsole.model.field_guide import FieldPlace
from kconsole.providers.kubernetes.objects.gvk import APIResource, is_built_in
from kconsole.providers.kubernetes.objects.schema import Schema


def _pull_policy(place: FieldPlace) -> str:
    """Return the default imagePullPolicy: Always for `latest` or no tag, else IfNotPresent."""
    sibling_image = place.near(1, "image")  # One level up from this field is its container.
    name, _, digest = str(sibling_image or "").partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _restart_policy(place: FieldPlace) -> str | None:
    """Return the default restartPolicy; None for a Job's pods, which must state theirs."""
    # Know a Job by the backoffLimit in the object's own spec, and a CronJob by the field's path.
    is_of_job = place.read(("spec", "backoffLimit")) is not None or "jobTemplate" in place.path
    return None if is_of_job else "Always"


def _traffic_policy(place: FieldPlace) -> str | None:
    """Return the default externalTrafficPolicy; None for a Service that has no node ports."""
    service_type = place.near(1, "type")  # One level up from this field is the Service's spec.
    return "Cluster" if service_type in ("NodePort", "LoadBalancer") else None


def _ip_families(place: FieldPlace) -> list[str] | None:
    """Return the default ipFamilies, by the Service's clusterIP; None if it has no address."""
    address = str(place.near(1, "clusterIP"))  # One level up from this field is the spec.
    return ["IPv4"] if "." in address else ["IPv6"] if ":" in address else None


_MODE = {"defaultMode": 0o644}
_ROLLING = {"type": "RollingUpdate", "rollingUpdate": {}}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "Container": {
        "imagePullPolicy": _pull_policy,
        "resources": {},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    },
    "Probe": {
        "failureThreshold": 3,
        "periodSeconds": 10,
        "successThreshold": 1,
        "timeoutSeconds": 1,
    },
    "HTTPGetAction": {"scheme": "HTTP"},
    "ObjectFieldSelector": {"apiVersion": "v1"},
    "PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": lambda place: len(place.path) == 2 or None,
        "restartPolicy": _restart_policy,
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "serviceAccount": lambda place: place.near(1, "serviceAccountName"),
        "terminationGracePeriodSeconds": 30,
    },
    "PodTemplateSpec": {"metadata": {}},
    "JobTemplateSpec": {"metadata": {}},
    "ConfigMapVolumeSource": _MODE,
    "DownwardAPIVolumeSource": _MODE,
    "ProjectedVolumeSource": _MODE,
    "SecretVolumeSource": _MODE,
    "DeploymentSpec": {"progressDeadlineSeconds": 600, "revisionHistoryLimit": 10, "strategy": {}},
    "DeploymentStrategy": _ROLLING,
    "RollingUpdateDeployment": {"maxSurge": "25%", "maxUnavailable": "25%"},
    "DaemonSetSpec": {"revisionHistoryLimit": 10, "updateStrategy": {}},
    "DaemonSetUpdateStrategy": _ROLLING,
    "RollingUpdateDaemonSet": {"maxSurge": 0, "maxUnavailable": 1},
    "StatefulSetSpec": {
        "podManagementPolicy": "OrderedReady",
        "revisionHistoryLimit": 10,
        "updateStrategy": {},
        "persistentVolumeClaimRetentionPolicy": {},
    },
    "StatefulSetUpdateStrategy": _ROLLING,
    "RollingUpdateStatefulSetStrategy": {"partition": 0},
    "StatefulSetPersistentVolumeClaimRetentionPolicy": {
        "whenDeleted": "Retain",
        "whenScaled": "Retain",
    },
    "CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "failedJobsHistoryLimit": 1,
        "successfulJobsHistoryLimit": 3,
        "suspend": False,
    },
    "ServiceSpec": {
        "clusterIPs": lambda place: (ip := place.near(1, "clusterIP")) and [ip],
        "externalTrafficPolicy": _traffic_policy,
        "internalTrafficPolicy": "Cluster",
        "ipFamilies": _ip_families,
        "ipFamilyPolicy": "SingleStack",
        "sessionAffinity": "None",
    },
    "PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
}
"""By type and field. What people look for even so, such as `replicas: 1`, is not listed."""
_JOB_DEFAULTS = {
    "backoffLimit": 6,
    "completionMode": "NonIndexed",
    "manualSelector": False,
    "parallelism": 1,
    "podReplacementPolicy": "TerminatingOrFailed",
    "suspend": False,
}
"""A CronJob's template does not get these."""


def names_a_default(schema: Schema) -> bool:
    """Tell whether a schema names a default, and not just the zero value of a type in Go."""
    return schema.node.get("default") not in (None, "", 0, {})


def default_of(
    api: APIResource, parent: Schema, key: str, schema: Schema
) -> Callable[[FieldPlace], Any]:
    """Return a function that gives the default of the field `key` in a `parent` schema.

    A default may depend on other fields, so the function takes the field's place in its object.
    Only a CRD's schema has all its defaults; a built-in kind's are mostly in our tables. A Job's
    spec has some that a CronJob's template lacks.
    """
    if not is_built_in(api.group):
        value = schema.node.get("default")
    elif parent.type_name == "JobSpec" and api.kind == "Job":
        value = _JOB_DEFAULTS.get(key)
    else:
        from_schema = schema.node["default"] if names_a_default(schema) else None
        value = _DEFAULTS.get(parent.type_name, {}).get(key, from_schema)
    return value if callable(value) else lambda _: value
