"""Whether a custom resource is ready, judged by conventions or by the user's own rule."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole.model.health import Readiness
from kconsole.model.ready_when import ReadyWhen
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.status.judge import health_of
from tests.support.objects import job, obj
from tests.support.tables import table

READY, WAITING, FAILED, NOT_WAITED = (
    Readiness.READY,
    Readiness.PROGRESSING,
    Readiness.FAILED,
    Readiness.NOT_WAITED,
)


def custom(status, kind="Kiln", ready_when=None, **spec):
    annotations = {"kconsole/ready-when": ready_when} if ready_when else {}
    metadata = {"generation": 2, "annotations": annotations}
    return obj("example.com/v1", kind, "a", metadata, spec=spec, status=status)


def says(*conditions, **more):
    """Build a status from conditions that are written as `Type=Status/Reason`."""
    listed = []
    for text in conditions:
        name, _, rest = text.partition("=")
        status, _, reason = rest.partition("/")
        listed.append({"type": name, "status": status or "True", "reason": reason, **more})
    return {"conditions": listed}


def log(*types):
    times = (f"2026-01-01T00:00:0{second}Z" for second in range(10))
    return {"conditions": [says(t, lastTransitionTime=next(times))["conditions"][0] for t in types]}


@table(
    "status, phase",
    {
        "no status": (None, NOT_WAITED),
        "nothing readable": ({"observedGeneration": 2, "url": "x"}, NOT_WAITED),
        "only the absence of a failure": (says("Degraded=False"), NOT_WAITED),
        "only an early step": (says("Created"), NOT_WAITED),
        "an unknown phase": (says("Accepted") | {"phase": "Glowing"}, NOT_WAITED),
        "another positive type": (says("StorageProvisioned"), READY),
        "a good last word": (says("ScalingActive"), READY),
        "a prefixed type": (says("ACK.ResourceSynced", "ACK.Terminal"), FAILED),
        "ready but degraded": (says("Available", "Degraded"), FAILED),
        "ready but not synced": (says("Ready", "Synced=False/ReconcileError"), FAILED),
        "ready and idle": (says("Ready", "Active=False/ScalerNotActive"), READY),
        "an option that is off": (says("Deployed", "BackupReady=False/Disabled"), READY),
        "ready but issuing": (says("Ready", "Issuing"), WAITING),
        "progress that is over": (says("Available", "Progressing=True/ReplicaSetAvailable"), READY),
        "progress that gave up": (says("Available", "Progressing=False/DeadlineExceeded"), FAILED),
        "not ready yet": (says("Ready=False/Creating"), WAITING),
        "not ready for a failure": (says("Ready=False/InstallFailed"), FAILED),
        "not ready, gravely": (says("Ready=False/Cold", severity="Error"), FAILED),
        "not ready on purpose": (says("Ready=False/Suspended"), NOT_WAITED),
        "unknown": (says("Ready=Unknown"), WAITING),
        "negated type": (says("NotReady"), WAITING),
        "a log of steps": (log("Pending", "ProvisionFailed", "Ready"), READY),
        "a failure after ready": (log("Ready", "ProvisionFailed"), FAILED),
        "conditions as a map": ({"conditions": {"Ready": {"status": False}}}, WAITING),
        "accepted, not programmed": (says("Accepted", "Programmed=False"), WAITING),
        "every parent accepts": ({"parents": [says("Accepted"), says("Accepted")]}, READY),
        "one parent refuses": ({"parents": [says("Accepted"), says("Accepted=False")]}, FAILED),
        "a listener is broken": (
            says("Ready") | {"listeners": [says("ResolvedRefs=False")]},
            FAILED,
        ),
        "an old failure": ({"phase": "Ready", "history": [{"phase": "Failed"}]}, READY),
        "upper case": ({"state": "CREATE_FAILED"}, FAILED),
        "a sentence": ({"phase": "Cluster in healthy state"}, READY),
        "a colour": ({"phase": "Ready", "health": "yellow"}, WAITING),
        "nested health": ({"health": {"status": "Degraded"}}, FAILED),
        "out of sync": ({"sync": {"status": "OutOfSync"}}, WAITING),
        "a bare word": ("Running", READY),
        "a flag": ({"ready": False}, WAITING),
        "an error field": ({"readyToUse": False, "error": {"message": "no disk"}}, FAILED),
        "an error left over": (says("Ready") | {"errorMessage": "no disk"}, READY),
        "too few replicas": ({"phase": "Running", "replicas": 3, "readyReplicas": 2}, WAITING),
        "old replicas": ({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 1}, WAITING),
        "all replicas": ({"replicas": 3, "availableReplicas": 3}, READY),
        "a part that is not healthy": (says("PodsHealthy=False") | {"phase": "Running"}, WAITING),
        "a reconcile that still runs": (says("Running=True/Running"), NOT_WAITED),
        "ready, with a failure inside": (says("Ready") | {"a": [{"phase": "failure"}]}, NOT_WAITED),
        "a fraction": ({"state": "Running", "tasksReady": "0/1"}, WAITING),
        "a stale status": ({"phase": "Failed", "observedGeneration": "1"}, WAITING),
        "a stale condition": (says("Ready", observedGeneration=1), WAITING),
        "a stale parent": (
            {"parents": [says("Accepted", observedGeneration=1) | {"controllerName": "x"}]},
            WAITING,
        ),
    },
)
def test_a_status_is_read_by_conventions(status, phase):
    assert health_of(custom(status)).readiness is phase


@table(
    "body, phase",
    {
        "a task that runs": (custom({"phase": "Running"}, "Workflow"), WAITING),
        "a task that ran": (custom(says("Ready=False", "Complete"), "TrainingJob"), READY),
        "a schedule that runs": (custom({"phase": "Running"}, "CronWorkflow"), READY),
        "suspended": (custom(says("Ready"), suspend=True), NOT_WAITED),
        "a CRD under k8s.io": (obj("sparkoperator.k8s.io/v1", "Spark", "a"), NOT_WAITED),
    },
)
def test_the_kind_and_the_spec_count_too(body, phase):
    assert health_of(body).readiness is phase


def test_a_kind_with_no_status_at_all_is_ready_once_written():
    api = APIResource("example.com", "v1", "Kiln", "kilns", namespaced=True, has_status=False)
    assert health_of(custom(None), api).readiness is READY


def test_ready_false_is_the_controllers_word_and_a_phase_is_a_guess():
    assert not health_of(custom(says("Ready=False/Creating"))).may_yet_change
    assert health_of(custom({"phase": "Creating"})).may_yet_change


KEYS = "conditions type status reason phase health observedGeneration error replicas readyReplicas"
ANY_JSON = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "/", "Ready", "False", "Failed", "²", "Running"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
)


@given(ANY_JSON, st.sampled_from(["Kiln", "KilnRun"]), st.sampled_from([None, "condition=Ready"]))
def test_a_status_of_any_shape_gets_a_verdict(status, kind, rule):
    assert health_of(custom(status, kind, rule)).readiness in (READY, WAITING, FAILED, NOT_WAITED)


@table(
    "rule, status, phase",
    {
        "written": ("written", {"phase": "Failed"}, READY),
        "a condition": ("condition=lit", says("Lit", "Ready=False"), READY),
        "a condition that is missing": ("condition=Lit", says("Ready"), WAITING),
        "a false condition": ("condition=Cold=false", says("Cold=False"), READY),
        "a stale condition": ("condition=Lit", says("Lit", observedGeneration=1), WAITING),
        "nested conditions": ("condition=Lit", {"a": [says("Lit"), says("Lit=False")]}, WAITING),
        "a field": ("status:phase=Failed", {"phase": "Failed"}, READY),
        "a guess of failure": ("status:phase=Hot", {"phase": "Failed"}, WAITING),
        "a stale field": ("status:heat=9", {"heat": 9, "observedGeneration": 1}, WAITING),
        "every item": ("status:fire_boxes[*]:lit=true", {"fireBoxes": [{"lit": True}]}, READY),
        "no item": ("status:boxes[*]:lit=true", {"boxes": []}, WAITING),
        "no rule at all": ("soon", says("Ready"), NOT_WAITED),
    },
)
def test_the_annotation_overrules_conventions_and_the_settings(rule, status, phase):
    by_kind = {"kiln": ReadyWhen.parse("condition=Other")}
    assert health_of(custom(status, ready_when=rule), None, by_kind).readiness is phase


def test_a_rule_does_not_hide_the_failure_of_a_built_in_kind():
    failed = job() | {"status": says("Failed")}
    assert (
        health_of(failed, None, {"job.batch": ReadyWhen.parse("condition=X")}).readiness is FAILED
    )


@pytest.mark.parametrize("text", ["", "Ready", "condition=", "status.phase=A", "a:b", "a:b==c", 1])
def test_what_is_no_rule_is_refused(text):
    with pytest.raises(ValueError, match="must be condition=NAME"):
        ReadyWhen.parse(text)


def test_a_reconcile_that_was_asked_for_is_awaited():
    def flux(handled):
        asked = {"annotations": {"reconcile.fluxcd.io/requestedAt": "2"}}
        status = says("Ready") | {"lastHandledReconcileAt": handled}
        return obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a", asked, status=status)

    assert [health_of(flux(each)).readiness for each in "12"] == [WAITING, READY]


@pytest.mark.parametrize(("name", "healthy_found"), [("samples", 0.80), ("more", 0.65)])
def test_real_operators_statuses_are_mostly_judged_right(name, healthy_found, public_inputs):
    healthy, unwell = Counter(), Counter()
    for line in (public_inputs / f"statuses/{name}.jsonl").read_text().splitlines():
        sample = json.loads(line)
        tally = healthy if sample["expect"] == "Healthy" else unwell
        tally[health_of(sample["object"]).readiness] += 1
    assert unwell[READY] / unwell.total() <= 0.07
    assert healthy[READY] / healthy.total() >= healthy_found
    assert (healthy[WAITING] + healthy[FAILED]) / healthy.total() <= 0.05
