"""Health and symptom come from one judge, and so never contradict each other."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole.model.health import Readiness
from kconsole.model.ready_when import ReadyWhen
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.status.judge import KINDS_WITH_SYMPTOMS, RULES_BY_KIND, status_of
from tests.support.node.recordings import container_statuses, moments
from tests.support.objects import obj
from tests.support.scans import problems

KINDS = [*RULES_BY_KIND, GroupKind("example.com", "Kiln")]
TYPES = """Ready Available Progressing ReplicaFailure Failed FailureTarget Denied Established
    NamesAccepted PodScheduled PodResizePending ControllerResizeError Degraded Accepted"""
REASONS = "ProgressDeadlineExceeded Unschedulable Infeasible InstallFailed Installing Evicted"
REASON = st.sampled_from(REASONS.split())
CONDITION = st.fixed_dictionaries(
    {
        "type": st.sampled_from(TYPES.split()),
        "status": st.sampled_from(["True", "False", "Unknown"]),
    },
    optional={"reason": REASON},
)
STATE = st.sampled_from(
    [
        {"running": {}},
        {"waiting": {"reason": "CrashLoopBackOff"}},
        {"waiting": {"reason": "ErrImagePull"}},
        {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
        {"terminated": {"exitCode": 0}},
    ]
)
CONTAINER = st.fixed_dictionaries(
    {"name": st.just("app"), "state": STATE, "restartCount": st.integers(0, 4)},
    optional={"lastState": STATE},
)
STATUS = st.fixed_dictionaries(
    {"conditions": st.lists(CONDITION, max_size=3), "observedGeneration": st.just(1)},
    optional={
        "phase": st.sampled_from(["Pending", "Running", "Failed", "Lost", "Bound", "Degraded"]),
        "containerStatuses": st.lists(CONTAINER, max_size=2),
        "capacity": st.just({"storage": "1"}),
        "attachError": st.just({"message": "busy"}),
        "loadBalancer": st.just({"ingress": [{"ip": "a", "ports": [{"port": 1, "error": "E"}]}]}),
    },
)
SPEC = {"maxReplicas": 2, "claimRef": {"uid": "1"}, "resources": {"requests": {"storage": "2"}}}


def having(kind, status, **metadata):
    metadata |= {"generation": 1, "creationTimestamp": "2020-01-01T00:00:00Z"}
    spec = SPEC | {"type": "LoadBalancer", "containers": [{"name": "app"}]}
    return obj(f"{kind.group}/v1".lstrip("/"), kind.kind, "it", metadata, spec=spec, status=status)


@settings(max_examples=150)
@given(STATUS)
def test_what_has_failed_has_a_symptom_and_is_a_problem(status):
    for kind in KINDS:
        health, symptom = status_of(having(kind, status))
        assert kind in KINDS_WITH_SYMPTOMS or kind not in RULES_BY_KIND or symptom is None
        if health.readiness is Readiness.FAILED:
            assert symptom and symptom.can_be_root_cause, kind
            assert problems(having(kind, status)), kind


@given(STATUS, st.sampled_from(["written", "condition=Degraded", "status:phase=Failed"]))
def test_what_is_ready_by_the_users_rule_has_no_error(status, rule):
    for kind in KINDS:
        by_settings = status_of(
            having(kind, status), None, {kind.kind.lower(): ReadyWhen.parse(rule)}
        )
        annotated = having(kind, status, annotations={"kconsole/ready-when": rule})
        assert by_settings.health.readiness is status_of(annotated).health.readiness
        if by_settings.health.readiness is Readiness.READY:
            assert by_settings.symptom is None and not problems(annotated), kind


def test_a_real_pod_in_a_loop_is_never_ready_once_it_has_restarted():
    looks_ready = 0
    for name in ("crash", "crash-late", "oom", "liveness", "liveness-exit1"):
        for moment in moments(name):
            for pod in moment.of_kind("Pod"):
                if any(each["restartCount"] for each in container_statuses(pod)):
                    status = status_of(pod)
                    looks_ready += status.health.ok
                    assert not status.health_at(moment.time).ok, (name, moment.at)
    assert looks_ready > 20
