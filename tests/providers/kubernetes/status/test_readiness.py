"""Whether an object is ready, judged from its status alone."""

from kconsole.model.health import Readiness
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.status.judge import health_of
from tests.support.objects import claim, config_map, definition, job, obj, workload
from tests.support.tables import table

READY, WAITING, FAILED, NOT_WAITED = (
    Readiness.READY,
    Readiness.PROGRESSING,
    Readiness.FAILED,
    Readiness.NOT_WAITED,
)
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITION = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
COUNTS = {
    "Deployment": ("replicas", "updatedReplicas", "availableReplicas"),
    "StatefulSet": ("replicas", "updatedReplicas", "availableReplicas"),
    "ReplicaSet": ("replicas", "fullyLabeledReplicas", "availableReplicas"),
    "DaemonSet": ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable"),
}


def when(type, status="True", reason=""):
    return {"type": type, "status": status, "reason": reason}


def having(body, *conditions, **status):
    return body | {"status": {"conditions": list(conditions), **status}}


def rollout(kind, counts, *conditions, spec=None, **status):
    """Build a workload that wants three pods, and has `counts`: all, updated and available."""
    body = workload(kind, "web", "web:2", metadata={"generation": 2}, replicas=3)
    body["spec"] |= spec or {}
    counted = {name: count for name, count in zip(COUNTS[kind], counts, strict=True) if count}
    status = {"observedGeneration": 2, "desiredNumberScheduled": 3, **counted, **status}
    return having(body, *conditions, **status)


def pod(phase, *conditions, created="2020-01-01T00:00:00Z", **status):
    metadata = {"creationTimestamp": created, "generation": 2}
    body = obj("v1", "Pod", "web", metadata, spec={"containers": [{"name": "app"}]})
    return having(body, *conditions, phase=phase, **status)


def waiting(reason):
    return [{"state": {"waiting": {"reason": reason}}}]


DEADLINE = when("Progressing", "False", "ProgressDeadlineExceeded")
NO_QUOTA = when("ReplicaFailure", reason="FailedCreate")
NO_NODE = when("PodScheduled", "False", "Unschedulable")
KILLED = [{"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]
CRD = definition("example.com")
API_SERVICE = obj("apiregistration.k8s.io/v1", "APIService", "v1.example.com")
KILN = obj("example.com/v1", "Kiln", "big", {"generation": 2})


@table("kind", {kind: kind for kind in COUNTS})
@table(
    "counts, observed, phase, done",
    {
        "all new and available": ((3, 3, 3), 2, READY, 3),
        "the status is of the spec before": ((3, 3, 3), 1, WAITING, 0),
        "no controller has seen it": ((3, 3, 3), None, WAITING, 0),
        "no pods yet": ((0, 0, 0), 2, WAITING, 0),
        "one is not available": ((3, 3, 2), 2, WAITING, 2),
        "only old pods are available": ((4, 1, 3), 2, WAITING, 0),
        "an old pod is left": ((4, 3, 4), 2, WAITING, 3),
    },
)
def test_a_rollout_counts_only_new_available_pods(kind, counts, observed, phase, done):
    health = health_of(rollout(kind, counts, observedGeneration=observed))
    assert (health.readiness, health.done, health.total) == (phase, done, 3)


@table(
    "body, phase, message",
    {
        "scaled to zero": (rollout("Deployment", (0, 0, 0), spec={"replicas": 0}), READY, ""),
        "paused": (rollout("Deployment", (3, 0, 3), spec={"paused": True}), NOT_WAITED, "paused"),
        "past its deadline": (
            rollout("Deployment", (4, 1, 3), DEADLINE),
            FAILED,
            "DeadlineExceeded",
        ),
        "the deadline of an earlier rollout": (
            rollout("Deployment", (4, 1, 3), DEADLINE, observedGeneration=1),
            WAITING,
            "controller",
        ),
        "over quota": (rollout("Deployment", (0, 0, 0), NO_QUOTA), WAITING, "FailedCreate"),
        "over quota until the deadline": (
            rollout("Deployment", (0, 0, 0), NO_QUOTA, DEADLINE),
            FAILED,
            "FailedCreate",
        ),
        "the controller has not called it complete": (
            rollout("Deployment", (3, 3, 3), when("Progressing", reason="ReplicaSetUpdated")),
            WAITING,
            "finishing",
        ),
        "complete": (
            rollout("Deployment", (3, 3, 3), when("Progressing", reason="NewReplicaSetAvailable")),
            READY,
            "",
        ),
        "updated down to the partition": (
            rollout(
                "StatefulSet", (3, 1, 3), spec=PARTITION, currentRevision="a", updateRevision="b"
            ),
            READY,
            "",
        ),
        "not updated above the partition": (
            rollout("StatefulSet", (3, 0, 3), spec=PARTITION),
            WAITING,
            "pods",
        ),
        "a canary above the partition is yet to be rolled back": (
            rollout(
                "StatefulSet", (3, 2, 3), spec=PARTITION, currentRevision="a", updateRevision="a"
            ),
            WAITING,
            "rolled back",
        ),
        "a canary above the partition has been rolled back": (
            rollout(
                "StatefulSet", (3, 3, 3), spec=PARTITION, currentRevision="a", updateRevision="a"
            ),
            READY,
            "",
        ),
        "revisions differ": (
            rollout("StatefulSet", (3, 3, 3), currentRevision="a", updateRevision="b"),
            WAITING,
            "finishing",
        ),
        "OnDelete StatefulSet": (
            rollout("StatefulSet", (3, 0, 3), spec=ON_DELETE),
            NOT_WAITED,
            "OnDelete",
        ),
        "OnDelete DaemonSet": (
            rollout("DaemonSet", (3, 0, 3), spec=ON_DELETE),
            NOT_WAITED,
            "OnDelete",
        ),
        "DaemonSet that fits no node": (
            rollout("DaemonSet", (0, 0, 0), desiredNumberScheduled=0),
            READY,
            "",
        ),
        "pod ready": (pod("Running", when("Ready")), READY, ""),
        "pod ready before its change": (
            pod("Running", when("Ready"), observedGeneration=1),
            WAITING,
            "node",
        ),
        "pod fails its probe": (pod("Running", when("Ready", "False")), WAITING, "not ready"),
        "pod succeeded": (pod("Succeeded"), READY, "completed"),
        "pod evicted": (pod("Failed", reason="Evicted"), FAILED, "Evicted"),
        "pod killed": (pod("Failed", containerStatuses=KILLED), FAILED, "too much memory"),
        "pod starting": (
            pod("Pending", containerStatuses=waiting("ContainerCreating")),
            WAITING,
            "starting",
        ),
        "pod cannot pull": (
            pod("Pending", containerStatuses=waiting("ImagePullBackOff")),
            WAITING,
            "ImagePullBackOff",
        ),
        "init container crash-loops": (
            pod("Pending", initContainerStatuses=waiting("CrashLoopBackOff")),
            FAILED,
            "CrashLoopBackOff",
        ),
        "pod long unschedulable": (pod("Pending", NO_NODE), FAILED, "Unschedulable"),
        "pod newly unschedulable": (
            pod("Pending", NO_NODE, created="2999-01-01T00:00:00Z"),
            WAITING,
            "Unschedulable",
        ),
        "job running": (having(job(), active=1), WAITING, "running"),
        "job complete": (having(job(), when("Complete")), READY, "complete"),
        "job failed": (
            having(job(), when("Failed", reason="BackoffLimitExceeded")),
            FAILED,
            "Backoff",
        ),
        "job suspended": (
            having(job() | {"spec": {"suspend": True}}, when("Suspended")),
            READY,
            "suspended",
        ),
        "job just resumed": (having(job(), when("Suspended")), WAITING, "running"),
        "claim pending": (having(claim(), phase="Pending"), WAITING, "volume"),
        "claim bound": (having(claim(), phase="Bound"), READY, ""),
        "claim lost": (having(claim(), phase="Lost"), FAILED, "lost"),
        "CRD established": (having(CRD, when("Established")), READY, ""),
        "CRD installing": (
            having(CRD, when("Established", "False", "Installing")),
            WAITING,
            "served",
        ),
        "CRD not accepted": (
            having(CRD, when("Established", "False", "NotAccepted")),
            FAILED,
            "NotAccepted",
        ),
        "CRD names refused": (
            having(CRD, when("NamesAccepted", "False", "KindConflict")),
            FAILED,
            "KindConflict",
        ),
        "APIService available": (having(API_SERVICE, when("Available")), READY, ""),
        "APIService with no pods": (
            having(API_SERVICE, when("Available", "False", "MissingEndpoints")),
            WAITING,
            "MissingEndpoints",
        ),
        "a kind with no status": (config_map(), READY, ""),
        "held by a finalizer": (
            config_map(
                metadata={"deletionTimestamp": "2020-01-01T00:00:00Z", "finalizers": ["a/b"]}
            ),
            Readiness.TERMINATING,
            "a/b",
        ),
        "custom ready": (having(KILN, when("Ready"), observedGeneration=2), READY, ""),
        "custom ready before its change": (
            having(KILN, when("Ready"), observedGeneration=1),
            WAITING,
            "",
        ),
        "custom not ready": (having(KILN, when("Ready", "False", "Cold")), WAITING, "Cold"),
        "custom stalled": (having(KILN, when("Stalled", reason="Cracked")), FAILED, "Cracked"),
    },
)
def test_each_kind_is_judged_by_its_own_status(body, phase, message):
    health = health_of(body)
    assert health.readiness is phase
    assert message in health.message


def of(kind, *conditions, spec=None, **status):
    """Build an object of a built-in kind, in its second generation."""
    version = f"{kind.group}/v1" if kind.group else "v1"
    body = obj(version, kind.kind, "a", {"generation": 2}, spec=spec or {})
    return having(body, *conditions, **status)


def bound(*conditions, size="1Gi", spec=None, **status):
    """Build a bound claim that asks for 1Gi."""
    body = claim(**(spec or {}))
    return having(body, *conditions, phase="Bound", capacity={"storage": size}, **status)


GOLD = {"volumeAttributesClassName": "gold"}
BALANCED = {"type": "LoadBalancer"}
CLAIMED = {"claimRef": {"uid": "1"}}
LIMITS = {"hard": {"pods": "2"}}
RANGE = {"minReplicas": 2, "maxReplicas": 3}
SCALING = when("ScalingActive")


@table(
    "body, phase",
    {
        "old pods still stop": (rollout("Deployment", (3, 3, 3), terminatingReplicas=1), WAITING),
        "pod resizing": (pod("Running", when("Ready"), when("PodResizeInProgress")), WAITING),
        "pod too big": (
            pod("Running", when("Ready"), when("PodResizePending", reason="Infeasible")),
            FAILED,
        ),
        "job bound to fail": (having(job(), when("FailureTarget")), FAILED),
        "job suspending": (
            of(gvk.JOB, when("Suspended"), spec={"suspend": True}, terminating=1),
            WAITING,
        ),
        "job with no parallelism": (of(gvk.JOB, spec={"parallelism": 0}), NOT_WAITED),
        "cron job": (of(gvk.CRON_JOB), READY),
        "claim bigger than asked": (bound(size="2Gi"), READY),
        "claim with no resizer": (bound(size="1G"), NOT_WAITED),
        "claim growing": (bound(when("Resizing"), size="1G"), WAITING),
        "claim's file system": (bound(when("FileSystemResizePending"), size="1G"), WAITING),
        "claim cannot grow": (bound(when("ControllerResizeError"), size="1G"), FAILED),
        "claim in its class": (bound(spec=GOLD, currentVolumeAttributesClassName="gold"), READY),
        "claim changing": (bound(spec=GOLD, modifyVolumeStatus={"status": "InProgress"}), WAITING),
        "claim refused": (bound(spec=GOLD, modifyVolumeStatus={"status": "Infeasible"}), FAILED),
        "volume available": (of(gvk.PV, phase="Available"), READY),
        "volume released": (of(gvk.PV, spec=CLAIMED, phase="Released"), NOT_WAITED),
        "volume just freed": (of(gvk.PV, phase="Released"), WAITING),
        "volume failed": (of(gvk.PV, spec=CLAIMED, phase="Failed"), FAILED),
        "attached": (of(gvk.VOLUME_ATTACHMENT, attached=True), READY),
        "not attached": (of(gvk.VOLUME_ATTACHMENT, attached=False), NOT_WAITED),
        "cannot attach": (of(gvk.VOLUME_ATTACHMENT, attachError={"message": "x"}), FAILED),
        "plain service": (of(gvk.SERVICE), READY),
        "no address": (of(gvk.SERVICE, spec=BALANCED), NOT_WAITED),
        "an address": (of(gvk.INGRESS, loadBalancer={"ingress": [{"hostname": "a"}]}), READY),
        "autoscaler with no metrics": (of(gvk.HPA, spec=RANGE), NOT_WAITED),
        "autoscaler at work": (of(gvk.HPA, SCALING, spec=RANGE, desiredReplicas=2), READY),
        "autoscaler out of range": (of(gvk.HPA, SCALING, spec=RANGE, desiredReplicas=9), WAITING),
        "budget behind": (of(gvk.PDB, observedGeneration=1), WAITING),
        "budget current": (of(gvk.PDB, observedGeneration=2), READY),
        "quota not enforced": (of(gvk.RESOURCE_QUOTA, spec=LIMITS, hard={"pods": "1"}), WAITING),
        "quota not counted": (of(gvk.RESOURCE_QUOTA, spec=LIMITS, **LIMITS), NOT_WAITED),
        "node with no kubelet": (of(gvk.NODE), NOT_WAITED),
        "node down": (of(gvk.NODE, when("Ready", "Unknown")), FAILED),
        "request pending": (of(gvk.CSR), NOT_WAITED),
        "request denied": (of(gvk.CSR, when("Denied")), FAILED),
        "request signed": (of(gvk.CSR, when("Approved"), certificate="x"), READY),
        "CRD renamed": (having(CRD, when("Established"), acceptedNames={"kind": "Old"}), WAITING),
        "flow schema dangling": (of(gvk.FLOW_SCHEMA, when("Dangling")), NOT_WAITED),
        "flow schema": (of(gvk.FLOW_SCHEMA, when("Dangling", "False")), READY),
        "policy checked": (of(gvk.ADMISSION_POLICY, observedGeneration=2), READY),
        "policy mistyped": (
            of(
                gvk.ADMISSION_POLICY,
                observedGeneration=2,
                typeChecking={"expressionWarnings": [{}]},
            ),
            NOT_WAITED,
        ),
        "range not ready": (of(gvk.SERVICE_CIDR), WAITING),
        "devices not allocated": (of(gvk.RESOURCE_CLAIM), NOT_WAITED),
        "devices allocated": (of(gvk.RESOURCE_CLAIM, allocation={"devices": {}}), READY),
    },
)
def test_what_is_asked_for_and_not_yet_true_is_not_ready(body, phase):
    health = health_of(body)
    assert health.readiness is phase
    assert health.message or phase is READY
