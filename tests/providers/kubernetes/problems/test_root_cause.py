"""From bodies to entries: the cases that a sandbox cannot stage, or only after a long time."""

from hypothesis import given
from hypothesis import strategies as st

from kconsole.providers.kubernetes.objects import gvk
from tests.support import incidents
from tests.support.objects import definition, deployment, job, obj, service, workload
from tests.support.scans import (
    HOUR,
    MINUTE,
    ago,
    deleted,
    is_,
    node,
    owned,
    pod,
    problems,
    restarted,
    unschedulable,
    warning,
    with_metadata,
    with_status,
)
from tests.support.tables import table

READY, UNREADY = is_("Ready", True), is_("Ready", False)
DOWN = node(is_("Ready", "Unknown", reason="NodeStatusUnknown"))
FULL_DISK = node(READY, is_("DiskPressure", True))
ON_NODE = {"nodeName": "n1"}
CRASHING = pod(UNREADY, state={"waiting": {"reason": "CrashLoopBackOff"}})
STATEFUL_SET = workload("StatefulSet", "web", "pg:1", replicas=2)
EVICTED = pod(is_("Ready", False, MINUTE), phase="Failed", spec=ON_NODE)
EVICTED["status"]["reason"] = "Evicted"
CRON_JOB = incidents.cron_job("nightly:1")
KILN = incidents.kiln()
REPLICA_SET = workload("ReplicaSet", "web-5d", "web:1")
HOOK_FAILS = is_(
    "ReplicaFailure", True, reason="FailedCreate", message='failed calling webhook ".example.com"'
)
NO_METRICS = is_("ScalingActive", False, reason="NoMetrics", message="(get pods.metrics.k8s.io)")
METRICS_API = obj("apiregistration.k8s.io/v1", "APIService", "v1beta1.metrics.k8s.io")

CASES = {
    "a kill for memory just now": (
        [restarted(READY, "OOMKilled", 1, MINUTE)],
        "warning solo OOMKilled",
    ),
    "one kill for memory hours ago": ([restarted(READY, "OOMKilled", 1, 3 * HOUR)], ""),
    "a slow leak": ([restarted(READY, "OOMKilled", 47, 3 * HOUR)], "warning solo OOMKilled"),
    "one restart": ([restarted(READY, "Error", 1, MINUTE)], ""),
    "between two crashes": ([restarted(UNREADY, "Error", 9, 5)], "error solo CrashLoopBackOff"),
    "unready long after a crash": (
        [restarted(UNREADY, "Error", 9, 5 * MINUTE)],
        "error solo Unhealthy",
    ),
    "a status with few fields": ([CRASHING], "error solo CrashLoopBackOff"),
    "running, with no conditions": ([pod()], ""),
    "unready for a moment": ([pod(is_("Ready", False, 5), state={"running": {}})], ""),
    "a Job's container has ended": (
        [pod(UNREADY, spec={"restartPolicy": "Never"}, state={"terminated": {"exitCode": 0}})],
        "",
    ),
    "a pull of two minutes": ([pod(is_("PodScheduled", True, 2 * MINUTE), phase="Pending")], ""),
    "a start that never ends": (
        [pod(is_("PodScheduled", True), phase="Pending")],
        "error solo Pending",
    ),
    "a volume that does not attach": (
        [
            pod(is_("PodScheduled", True, MINUTE), phase="Pending"),
            warning("solo", "FailedAttachVolume", "busy"),
        ],
        "error solo FailedAttachVolume",
    ),
    "a pod that a dead node would take": (
        [DOWN, unschedulable()],
        "error n1 NodeStatusUnknown solo",
    ),
    "a pod for another pool": (
        [DOWN, unschedulable(nodeSelector={"pool": "b"})],
        "error n1 NodeStatusUnknown, error solo Unschedulable",
    ),
    "a pod too big for the dead node": (
        [DOWN, unschedulable(container={"resources": {"requests": {"cpu": "5"}}})],
        "error n1 NodeStatusUnknown, error solo Unschedulable",
    ),
    "no nodes at all": (
        [unschedulable("no nodes available to schedule pods")],
        "error  Unschedulable solo",
    ),
    "a delete on a dead node": (
        [DOWN, deleted(pod(spec=ON_NODE))],
        "error n1 NodeStatusUnknown solo",
    ),
    "an eviction": ([FULL_DISK, EVICTED], "error n1 DiskPressure solo"),
    "pressure fails no probe": (
        [FULL_DISK, pod(UNREADY, spec=ON_NODE, state={"running": {}})],
        "error n1 DiskPressure, error solo Unhealthy",
    ),
    "an eviction that was made good": (
        [node(READY), STATEFUL_SET, owned(EVICTED, STATEFUL_SET)],
        "warning web Evicted solo",
    ),
    "a warning hides no stall": (
        [
            with_status(
                deployment(replicas=1), is_("Progressing", False, reason="ProgressDeadlineExceeded")
            ),
            owned(restarted(READY, "OOMKilled", 1, MINUTE), deployment()),
        ],
        "error web ProgressDeadlineExceeded, warning web OOMKilled solo",
    ),
    "a custom workload's ReplicaSet": (
        [KILN, owned(REPLICA_SET, KILN), owned(CRASHING, REPLICA_SET)],
        "error kiln CrashLoopBackOff solo web-5d",
    ),
    "a refusal that has passed": (
        [STATEFUL_SET, owned(pod(), STATEFUL_SET), warning("web", "FailedCreate", "no", 2 * HOUR)],
        "",
    ),
    "a refusal before a pod was made": (
        [
            STATEFUL_SET,
            with_metadata(owned(pod(), STATEFUL_SET), creationTimestamp=ago(5)),
            warning("web", "FailedCreate", "no"),
        ],
        "",
    ),
    "a webhook that stops pods": (
        [incidents.webhook(""), service(), with_status(deployment("api"), HOOK_FAILS)],
        "error web NoPodsSelected  api",
    ),
    "a metrics API that is down": (
        [
            with_status(METRICS_API, is_("Available", False)),
            with_status(incidents.autoscaler(), NO_METRICS),
        ],
        "error v1beta1.metrics.k8s.io Available web",
    ),
    "a load balancer that fails": (
        [
            service(type="LoadBalancer"),
            pod(READY),
            warning("web", "SyncLoadBalancerFailed", "no subnet"),
        ],
        "error web SyncLoadBalancerFailed",
    ),
    "a failed run that was cleaned away": (
        [with_status(CRON_JOB, lastScheduleTime=ago(HOUR), lastSuccessfulTime=ago(2 * HOUR))],
        "error nightly LastRunFailed",
    ),
    "a failed run that is kept": (
        [
            with_status(CRON_JOB, lastScheduleTime=ago(HOUR)),
            owned(with_status(job(), is_("Failed", True, reason="DeadlineExceeded")), CRON_JOB),
        ],
        "error nightly DeadlineExceeded migrate",
    ),
    "a failed run, and a later success that is not kept": (
        [
            with_status(CRON_JOB, lastScheduleTime=ago(2 * MINUTE), lastSuccessfulTime=ago(MINUTE)),
            owned(with_status(job(), is_("Failed", True, reason="DeadlineExceeded")), CRON_JOB),
        ],
        "",
    ),
    "a failed run after a success": (
        [
            with_status(CRON_JOB, lastScheduleTime=ago(HOUR), lastSuccessfulTime=ago(2 * HOUR)),
            owned(with_status(job(), is_("Failed", True, reason="DeadlineExceeded")), CRON_JOB),
        ],
        "error nightly DeadlineExceeded migrate",
    ),
    "a run that succeeded": (
        [with_status(CRON_JOB, lastScheduleTime=ago(HOUR), lastSuccessfulTime=ago(MINUTE))],
        "",
    ),
    "a delete that has just begun": ([deleted(KILN, 5)], ""),
    "a delete that waits for a pod's grace": (
        [deleted(STATEFUL_SET), deleted(owned(pod(), STATEFUL_SET), -MINUTE)],
        "",
    ),
    "a CRD that its object holds": (
        [deleted(definition(incidents.GROUP)), deleted(KILN)],
        f"error kiln Terminating kilns.{incidents.GROUP}",
    ),
    "a failed volume": (
        [with_status(obj("v1", "PersistentVolume", "pv"), phase="Failed")],
        "error pv Failed",
    ),
    "not ready for a moment": ([with_status(KILN, is_("Ready", False, 5, reason="Heating"))], ""),
    "not ready for long": (
        [with_status(KILN, is_("Ready", False, reason="Heating"))],
        "error kiln Heating",
    ),
    "degraded": (
        [with_status(KILN, is_("Degraded", True, 1, reason="Cracked", message="a wall"))],
        "error kiln Cracked",
    ),
    "a failure in a nested condition": (
        [
            with_status(
                KILN, parents=[{"conditions": [is_("Accepted", False, reason="NotAllowed")]}]
            )
        ],
        "error kiln NotAllowed",
    ),
    "suspended": ([with_status(KILN, UNREADY) | {"spec": {"suspend": True}}], ""),
    "owners in a circle": (
        [owned(REPLICA_SET, CRASHING), owned(CRASHING, REPLICA_SET)],
        "error web-5d CrashLoopBackOff solo",
    ),
}


@table("things, expected", CASES)
def test_each_cause_gives_one_entry(things, expected):
    found = [
        (each.severity, each.subject.name, each.reason, *(a.address.name for a in each.affects))
        for each in problems(*things)
    ]
    assert ", ".join(map(" ".join, found)) == expected


def test_a_pull_is_explained_by_the_event_that_says_why():
    (problem,) = problems(
        pod(UNREADY, phase="Pending", state={"waiting": {"reason": "ImagePullBackOff"}}),
        warning("solo", "Failed", "Failed to pull image: 401 Unauthorized", 60),
        warning("solo", "Failed", "Error: ImagePullBackOff", 1),
    )
    assert "the registry asks for credentials" in problem.message
    assert problem.evidence[0].endswith("401 Unauthorized")


def test_a_controllers_message_is_one_short_line_without_codes_or_passwords():
    message = "no \x1b[2Jpostgres://app:hunter2@db/x\n" + "stack " * 1000
    (problem,) = problems(with_status(KILN, is_("Ready", False, reason="Cold\a", message=message)))
    for text in (problem.reason, problem.message, *problem.evidence):
        assert text.isprintable()
        assert "hunter2" not in text
    assert "postgres://app:(hidden)@db/x stack" in problem.message
    assert len(problem.message) <= 400


@table(
    "policy, is_quoted",
    {"its own message": ("File", True), "its log": ("FallbackToLogsOnError", False)},
)
def test_a_termination_message_is_not_quoted_if_it_may_be_the_unmasked_log(policy, is_quoted):
    ended = {"terminated": {"exitCode": 1, "message": "key hunter2 is refused"}}
    spec = {"container": {"terminationMessagePolicy": policy}}
    (problem,) = problems(pod(UNREADY, spec=spec, state=ended), logs={"solo": "key is refused"})
    assert ("hunter2" in f"{problem.message} {problem.evidence}") is is_quoted
    assert problem.log == "key is refused"


KEYS = st.sampled_from(
    ["conditions", "type", "status", "reason", "message", "lastTransitionTime", "phase", "replicas"]
)
WORDS = st.sampled_from(["Ready", "False", "True", "Failed", "Progressing", "0001-01-01", "", "x"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=8,
)
CONDITION = st.fixed_dictionaries(
    {"type": WORDS, "status": WORDS},
    optional=dict.fromkeys(("reason", "message", "lastTransitionTime"), ANYTHING),
)
CUSTOM_KINDS = st.sampled_from(
    [gvk.GroupKind("example.com", "Kiln"), gvk.DEPLOYMENT_CONFIG, *gvk.GATEWAY_ROUTES[:1]]
)


@given(
    CUSTOM_KINDS, ANYTHING, ANYTHING | st.fixed_dictionaries({"conditions": st.lists(CONDITION)})
)
def test_no_custom_status_stops_a_scan(kind, spec, status):
    found = problems(obj(f"{kind.group}/v1", kind.kind, "it", spec=spec, status=status))
    assert [each.subject.name for each in found] in ([], ["it"])
