"""kconsole and Helm take turns on one release, and leave what Helm alone would have left."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from kconsole.model.body import without
from tests.support.kubectl import Kubectl
from tests.support.objects import config_map, write
from tests.support.releases import chart

_TEMPLATE = """
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: {{ merge (dict "nonce" (toString .Values.nonce)) .Values.keys | toJson }}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, labels: {{ .Values.keys | toJson }}}
    spec:
      replicas: {{ .Values.replicas }}
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: app
              image: web:1
              env: [{{ range $k, $v := .Values.keys }}{name: {{ $k }}, value: {{ $v }}},{{ end }}]
    {{- range $name, $text := .Values.extras }}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: {{ $name }}}
    data: {text: {{ b64enc $text }}}
    {{- end }}
"""
_BY_CHANCE = [
    ("status",),
    *(("metadata", field) for field in ("uid", "resourceVersion", "creationTimestamp")),
    *(("metadata", field) for field in ("namespace", "generation", "managedFields")),
    ("metadata", "annotations", "meta.helm.sh/release-namespace"),
    ("metadata", "annotations", "deployment.kubernetes.io/revision"),
]


def contents(kubectl):
    found = {}
    for each in kubectl.get("cm,secret,deploy")["items"]:
        if not each["metadata"]["name"].startswith(("kconsole-", "sh.helm.", "kube-root")):
            for path in _BY_CHANCE:
                each = without(each, path, tidy=True)
            found[each["kind"], each["metadata"]["name"]] = each
    return found


def statuses(helm):
    return {r["revision"]: r["status"] for r in json.loads(helm.helm("history", "shop", "-ojson"))}


class Turns:
    """One release that any tool may write, and its twin that only Helm does."""

    def __init__(self, seed, kconsole_ns, helms, proxy, on_path):
        self.random = random.Random(seed)
        self.kconsole, self.helms, self.proxy, self.on_path = kconsole_ns, helms, proxy, on_path
        self.cluster = helms["Helm 4"]
        self.twin = Kubectl(self.cluster.tools, self.cluster.box)
        self.twin.namespace = f"{self.cluster.namespace}-twin"
        self.twin("create", "namespace", self.twin.namespace)
        self.good = {}
        """The twin's number for each revision that has ended well."""

    def new_values(self):
        def some(names):
            chosen = self.random.sample(names, self.random.randint(0, len(names)))
            return {name: self.random.choice(["one", "two"]) for name in chosen}

        values = {"keys": some("ABC"), "extras": some("abc"), "nonce": self.random.randrange(999)}
        values["replicas"] = self.random.randint(0, 1)
        return f"--values={write('values.json', json.dumps(values))}"

    def upgrade(self, tool, *consents):
        values = self.new_values()
        if tool == "kconsole":
            self.on_path(self.random.choice(list(self.helms.values())).tools)
            self.kconsole("apply", "chart", "--app=shop", "-y", values, *consents)
        else:
            self.helms[tool].helm("upgrade", "--install", "shop", "chart", values)
        self.twin.helm("upgrade", "--install", "shop", "chart", values)
        self._check()

    def rollback(self, tool):
        kept = [number for number in statuses(self.cluster) if number in self.good]
        number = self.random.choice(kept[-4:])
        if tool == "kconsole":
            self.kconsole("rollback", "--app=shop", f"--to-revision={number}", "-y")
        else:
            self.helms[tool].helm("rollback", "shop", number)
        self.twin.helm("rollback", "shop", self.good[number])
        self._check()

    def killed(self, tool):
        """Kill an upgrade once it has written its record and some objects; the other goes on."""
        started, values = threading.Event(), self.new_values()
        command = [sys.executable, "-m", "kconsole", "apply", "chart", "--app=shop", "-y"]
        if tool != "kconsole":
            command = [self.helms[tool].tools / "helm", "upgrade", "shop", "chart"]
        last_write = r"^PUT .*/secrets/sh\.helm\.release"
        match = self.random.choice([r"^PATCH .*/configmaps/settings(?!.* dry)", last_write])
        self.proxy.fail(match, lambda: (started.wait(), os.kill(run.pid, signal.SIGKILL)))
        where = ["-n", self.cluster.namespace, "--kubeconfig", self.proxy.kubeconfig]
        run = subprocess.Popen([*command, values, *where], stdout=subprocess.DEVNULL)
        started.set()
        assert run.wait() == -signal.SIGKILL
        self.proxy.wait_until_idle()
        self.cluster("delete", "lease", "--all")  # It would expire.
        if tool != "kconsole":
            self.upgrade("kconsole", "--confirm=helm-lock")
        elif self.random.random() < 0.5:
            self.upgrade("kconsole")
        else:
            self.rollback(self.random.choice(list(self.helms)))

    def uninstall(self, tool):
        if tool == "kconsole":
            self.kconsole("delete", "--app=shop", "-y")
        else:
            self.helms[tool].helm("uninstall", "shop", "--wait")
        self.twin.helm("uninstall", "shop", "--wait")
        assert contents(self.cluster) == contents(self.twin) == {}
        assert self.cluster.helm("list", "-q") == ""
        self.good.clear()
        self.upgrade(self.random.choice(["kconsole", *self.helms]))

    def _check(self):
        assert contents(self.cluster) == contents(self.twin)
        ours, theirs = statuses(self.cluster), statuses(self.twin)
        assert [number for number, status in ours.items() if status == "deployed"] == [max(ours)]
        values = (
            each.helm("get", "values", "shop", "-ojson") for each in (self.cluster, self.twin)
        )
        assert json.loads(next(values)) == json.loads(next(values))
        self.good[max(ours)] = max(theirs)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KCONSOLE_TEST_SEEDS", "3"))))
def test_turns_with_helm_3_and_4(seed, kconsole_ns, kubectl, older_tools, proxy, on_path):
    older = Kubectl(Path(os.environ.get("KCONSOLE_TEST_HELM_3", older_tools)), kubectl.box)
    older.namespace = kubectl.namespace
    chart(everything=_TEMPLATE)
    turns = Turns(seed, kconsole_ns, {"Helm 3": older, "Helm 4": kubectl}, proxy, on_path)
    tools = ["kconsole", "Helm 3", "Helm 4"]
    steps = [(step, tool) for step in (turns.upgrade, turns.rollback) for tool in tools]
    steps += [(turns.killed, "kconsole"), (turns.killed, tools[1 + seed % 2])]
    steps += [(turns.upgrade, "kconsole"), (turns.uninstall, tools[(seed + 1) % 3])]
    turns.random.shuffle(steps)
    for step, tool in [(turns.upgrade, tools[seed % 3]), *steps]:
        print(step.__name__, tool)
        step(tool)


def test_helms_own_commands_read_our_release(on_path, kconsole_ns, kubectl):
    smoke = {"name": "smoke", "annotations": {"helm.sh/hook": "test"}}
    chart(config_map(colour="{{ .Values.colour }}"), config_map(metadata=smoke))
    write("chart/templates/NOTES.txt", "Visit {{ .Release.Name }}.test")
    assert "Visit shop.test" in kconsole_ns("apply", "chart", "-y", "--set=colour=red").out
    (listed,) = json.loads(kubectl.helm("list", "-ojson"))
    assert (listed["name"], listed["chart"], listed["status"]) == ("shop", "shop-1.0.0", "deployed")
    assert "Visit shop.test" in kubectl.helm("get", "notes", "shop")
    assert "Phase:          Succeeded" in kubectl.helm("test", "shop")
    kubectl.helm("upgrade", "shop", "chart", "--reuse-values")
    assert kubectl.get("cm/settings")["data"] == {"colour": "red"}


def test_a_run_of_helm_that_is_under_way_stops_ours(on_path, kconsole_ns, kubectl):
    chart(config_map(colour="{{ .Values.colour }}"))
    kubectl.helm("install", "shop", "chart", "--set=colour=red")
    kubectl(
        "label", "secret", "sh.helm.release.v1.shop.v1", "status=pending-install", "--overwrite"
    )
    refused = kconsole_ns("apply", "chart", "--app=shop", "-y", "--set=colour=blue", code=1).err
    assert "--confirm helm-lock" in refused
    assert kubectl.get("cm/settings")["data"] == {"colour": "red"}


def test_an_upgrade_after_a_failed_delete_keeps_the_latest_values(
    on_path, kconsole_ns, kubectl, proxy
):
    chart(config_map(colour="{{ .Values.colour }}"))
    kubectl.helm("install", "shop", "chart", "--set=colour=red")
    kubectl.helm("upgrade", "shop", "chart", "--set=colour=blue")
    proxy.fail(r"^DELETE .*/configmaps/settings(?!.* dry)", 403)
    kconsole_ns("delete", "--app=shop", "-y", "--kubeconfig", proxy.kubeconfig, code=1)
    assert statuses(kubectl) == {1: "superseded", 2: "uninstalling"}
    kconsole_ns("apply", "chart", "--app=shop", "-y")
    assert kubectl.get("cm/settings")["data"] == {"colour": "blue"}


def test_a_record_that_would_not_fit_stops_the_release_first(on_path, kconsole_ns, kubectl):
    chart(config_map())
    Path("chart/blob.bin").write_bytes(random.Random(0).randbytes(900_000))
    assert "a Secret holds 1" in kconsole_ns("apply", "chart", "--app=shop", "-y", code=1).err
    assert kubectl.get("cm/settings") is None


def test_a_release_that_flux_makes_is_not_taken_unasked(on_path, kconsole_ns, kubectl):
    chart(config_map(colour="{{ .Values.colour }}"))
    kubectl.helm("install", "shop", "chart")
    record = ("secret", "sh.helm.release.v1.shop.v1")
    kubectl("label", *record, "by=flux", "--field-manager=helm-controller")
    refused = kconsole_ns("apply", "chart", "--app=shop", "-y", "--set=colour=blue", code=1).err
    assert "Flux makes this release" in refused
