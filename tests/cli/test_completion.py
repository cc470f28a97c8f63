"""Tab offers what exists, as plain words, and never starts a login or prints an error."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kconsole.cli import completion_clusters, shells
from kconsole.cli.main import kconsole as commands
from kconsole.settings import state_folder
from tests.support.fleet import fleet_of
from tests.support.kubectl import kubeconfig
from tests.support.objects import config_map, deployment, file, pod, write

ARN = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"
EKSCTL = "ana@shop.eu-west-1.eksctl.io"
NOT_WORDS = ("a b", "$(touch ran)", "a;b", "a*", "a\x1b[2J", "a\nplain,b", "a\n", "`a`", "-a")
PROJECT = """format = 1
[environments.staging]
contexts = ["staging"]
[environments.prod]
contexts = ["prod"]
[apps.db]
path = "app.yaml"
[apps.shop]
path = "app.yaml"
"""


@pytest.fixture
def tab(capsys, monkeypatch):
    """Return a function that gives what kubectl is offered for the last word of a line."""
    monkeypatch.setattr(completion_clusters, "ANSWER_SECONDS", 60)

    def offered(line):
        capsys.readouterr()
        shells.answer_kubectl(commands, line.split(" "))
        out, err = capsys.readouterr()
        *words, directive = out.splitlines()
        assert not err
        return words if directive == ":4" else "files"

    return offered


@pytest.fixture
def contexts(monkeypatch):
    names = ("prod", "staging", ARN, EKSCTL, *NOT_WORDS)
    config = {"contexts": [{"name": name, "context": {}} for name in names]}
    monkeypatch.setenv("KUBECONFIG", str(write("config", json.dumps(config))))
    write("other", json.dumps({"contexts": [{"name": "theirs", "context": {}}]}))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("plan --context ", [EKSCTL, ARN, "prod", "staging"]),
        ("--context p", ["prod"]),
        ("plan --context=s", ["staging"]),
        ("problems --context prod,s", ["prod,staging"]),
        ("apply --kubeconfig other --confirm-context ", ["theirs"]),
        ("plan --kubeconfig missing --context ", []),
        ("plan --debug --timeout never -n ", []),
        ("apply --confirm own", ["own-access"]),
        ("plan -e ", ["staging", "prod"]),
        ("plan -e prod --app db,", ["db,shop"]),
        ("describe cm,aws.eks.add", ["cm,aws.eks.addon"]),
        ("who-can es", ["escalate"]),
        ("diff --con", []),
        ("--reado", ["--readonly\tRefuse every write."]),
        ("--vers", ["--version\tShow the version and exit."]),
        ("plan ", "files"),
        ("./", "files"),
        ("plan --values ", "files"),
    ],
)
def test_what_needs_no_cluster_is_offered(tab, contexts, line, offered):
    write("kconsole.toml", PROJECT)
    file(config_map())
    assert tab(line) == offered
    assert not state_folder().exists()


@pytest.mark.parametrize(
    ("pieces", "inserted"),
    [
        ("--context arn", ARN),
        ("--context arn : aws :", ARN.removeprefix("arn:aws:")),
        ("--context = arn : aws : e", ARN.removeprefix("arn:aws:")),
        ("--context ana @ sh", EKSCTL.removeprefix("ana")),
        ("--context ana @", EKSCTL.removeprefix("ana")),
        ("--kubeconfig = other --context =", "theirs"),
    ],
)
def test_bash_gets_only_the_piece_that_it_replaces(contexts, capsys, monkeypatch, pieces, inserted):
    words = ["kconsole", "plan", *pieces.split()]
    monkeypatch.setenv("COMP_WORDS", "\n".join(words))
    monkeypatch.setenv("COMP_CWORD", str(len(words) - 1))
    shells.answer_shell(commands, "bash_complete")
    assert capsys.readouterr().out == f"plain,{inserted}\n"


def test_a_broken_kubeconfig_prints_nothing_into_the_prompt():
    asking = {"COMP_WORDS": "kconsole plan --debug -n ", "COMP_CWORD": "4"}
    done = subprocess.run(
        [sys.executable, "-m", "kconsole"],
        env=os.environ
        | asking
        | {"KUBECONFIG": str(write("bad", "a: {")), shells.VARIABLE: "zsh_complete"},
        capture_output=True,
        check=True,
    )
    assert (done.stdout.strip(), done.stderr) == (b"", b"")


def test_a_clusters_names_and_runs_are_offered(tab, kconsole, kconsole_ns, kubectl, ns):
    kconsole_ns("apply", file(deployment(), name="a\x1b[2J.yaml"), "--app=shop", "-y", "--no-wait")
    kconsole_ns("apply", "missing.yaml", "-y", code=2)
    kubectl.create(pod("lone"))
    before = kconsole("history", "-o", "json").out
    run_id = json.loads(before)[1]["id"]
    expected = {
        f"plan -n {ns}": [ns],
        f"plan --into-namespace={ns}": [ns],
        f"history -n {ns} --app ": ["shop"],
        f"rollback -n {ns} ": ["daemonsets/", "deployments/", "statefulsets/"],
        f"rollback -n {ns} dep": ["deployments/web"],
        f"env -n {ns} deploy/": ["deploy/web"],
        f"describe -n {ns} pod/l": ["pod/lone"],
        "describe configm": ["configmaps"],
        "describe k8s.apps.v1.dep": ["k8s.apps.v1.deployment"],
        "who-can get secr": ["secrets"],
        f"reach {ns}/dep": [f"{ns}/deployments/web"],
        f"rights {ns}/sa/": [f"{ns}/sa/default"],
        f"plan --as nobody -n {ns}": [],
        f"undo -n {ns} ": [f"{run_id}\tapply a\\x1b[2J.yaml --app shop"],
        "undo -n elsewhere ": [],
        "undo --context elsewhere ": [],
    }
    kubectl.wait("sa/default", "create")
    assert {line: tab(line) for line in expected} == expected
    assert kconsole("history", "-o", "json").out == before


def test_the_typed_context_is_asked_and_a_silent_one_is_given_up(tab, kubectl, ns, monkeypatch):
    kubectl.create(config_map("mine"))
    with fleet_of(kubectl, monkeypatch, {"silent": "default", "live": ns}) as fleet:
        fleet.kill("silent", "stall")
        assert tab("describe --context live cm/m") == ["cm/mine"]
        assert not fleet.proxies["silent"].seen
        monkeypatch.setattr(completion_clusters, "ANSWER_SECONDS", 0.05)
        assert tab("describe cm/") == []
        assert not fleet.written_to


@pytest.mark.parametrize(("plugin", "is_run"), [("aws", True), ("kubelogin", False)])
def test_no_plugin_is_run_that_may_start_a_login(tab, kubectl, ns, plugin, is_run):
    version = "client.authentication.k8s.io/v1"
    token = json.loads(kubectl.box.kubeconfig.read_text())["users"][0]["user"]["token"]
    answer = json.dumps({"apiVersion": version, "status": {"token": token}})
    program = Path(
        write(plugin, f"#!/bin/sh\n: > ran; echo Welcome >&2; echo '{answer}'")
    ).absolute()
    program.chmod(0o700)
    spec = {"apiVersion": version, "command": str(program), "interactiveMode": "Never"}
    config = kubeconfig(kubectl, "with-plugin", user={"exec": spec})
    assert tab(f"plan --kubeconfig {config} -n {ns}") == [ns] * is_run
    assert Path("ran").exists() == is_run
