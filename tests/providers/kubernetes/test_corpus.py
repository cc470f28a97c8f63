"""Six public applications, each from an empty cluster to an empty cluster."""

import json
import re
import shlex

import pytest

from kconsole.sandbox.sandbox import Sandbox

EVERYTHING = "ns,crd,deploy,ds,sts,svc,secret,pvc,clusterrole"
SNAPSHOTS = ("snapshot.yaml", "snapshot.sls")
APPLICATIONS = {
    "kube-prometheus": 130,
    "online-boutique": 35,
    "podinfo": 11,
    "k8s-examples": 14,
    "gateway-api": 24,
    "local-path": 11,
}


def actions(ran):
    return [entry["action"] for entry in json.loads(ran.out).values()]


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("name", "size"), APPLICATIONS.items())
def test_plans_applies_exports_restores_and_deletes(
    name, size, public_inputs, kconsole, use_sandbox
):
    application = public_inputs / "corpus" / name
    waiting = ("--timeout", 120) if name == "online-boutique" else ("--no-wait",)
    with Sandbox(delay=0.1) as box:
        kubectl = use_sandbox(box)
        if name == "gateway-api":
            kubectl.skip_before(31, "what these definitions use")
        untouched = kubectl("get", EVERYTHING, "-A", "-o", "name")
        assert actions(kconsole("plan", application, "-o", "json")) == ["create"] * size
        assert kubectl("get", EVERYTHING, "-A", "-o", "name") == untouched
        applied = kconsole("apply", application, "--yes", "-o", "json", *waiting)
        assert "differs from the preview" not in applied.out
        if name == "online-boutique":
            unready = [e for e in json.loads(applied.out).values() if e["health"] != "ready"]
            assert [(e["name"], e["health"]) for e in unready] == [
                ("frontend-external", "not-waited")  # Nothing gives a LoadBalancer an address.
            ]
            assert "no problems" in kconsole("problems").out
        again = kconsole("plan", application, "--exit-code")
        assert "will not take effect" not in again.out
        for snapshot in SNAPSHOTS:
            kconsole("describe", "k8s.*", "--show-secrets", "--out", snapshot)
            assert len(actions(kconsole("plan", snapshot, "--exit-code", "-o", "json"))) >= size
        planned = json.loads(kconsole("delete", application, "--test", "-o", "json").out).values()
        asked = {option for entry in planned for option in entry["consents"]}
        assert all(
            re.match(
                "--confirm-delete (persistentvolume|customresource|statefulset|namespace)", each
            )
            for each in asked
        )
        kconsole("delete", application, "--yes", "--timeout", 120, *shlex.split(" ".join(asked)))
        assert actions(kconsole("delete", application, "--test", "-o", "json")) == ["none"] * size
    # The forms take turns at being restored, and the other must then plan as no change too.
    restored = SNAPSHOTS[list(APPLICATIONS).index(name) % 2]
    with Sandbox(delay=0.1) as box:
        use_sandbox(box)
        kconsole("apply", restored, "--yes", *waiting)
        for files in (*SNAPSHOTS, application):
            kconsole("plan", files, "--exit-code")
