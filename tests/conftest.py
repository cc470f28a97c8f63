"""Keeps the tests away from the user's own clusters, accounts and files, and starts the sandbox."""

import gc
import io
import json
import os
import re
import secrets
import socket
import sys
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pytest
import pytest_textual_snapshot
from hypothesis import HealthCheck, settings

from kconsole.cli.main import execute
from kconsole.model.selection import Selection
from kconsole.sandbox import binaries
from kconsole.sandbox.sandbox import Sandbox
from kconsole.workspace.workspace import Workspace
from tests.support import programs
from tests.support.aws import Aws, quick_aws_clients, running_emulator
from tests.support.kubectl import Kubectl, kubeconfig
from tests.support.objects import obj
from tests.support.proxy import FaultyProxy

for name in list(os.environ):
    if name.startswith(("AWS_", "KUBE", "HELM_", "SOPS_")) or name in (
        "NO_COLOR",
        "EDITOR",
        "VISUAL",
    ):
        del os.environ[name]
os.environ.update(
    KUBECONFIG=os.devnull,
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
)
pytest_textual_snapshot.SVGImageExtension.file_extension = "svg"
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

gc.set_threshold(100_000, 20, 100)  # As the command does, which the tests run in their own process.

POD_DELAY = 0.1
collect_ignore = ["node"]  # scripts/test-node names that folder.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test whose fixtures need a sandbox or an emulator. The rest are the quick tier."""
    for item in items:
        if {"tools", "shared_sandbox", "node"} & set(item.fixturenames):
            item.add_marker("cluster")
        if {"aws_emulator", "ministack"} & set(item.fixturenames):
            item.add_marker("emulator")
    # A file that starts control planes goes before any shared one runs, unless it needs that too.
    # Those, and tests with a longer time limit, are also the slow ones, which must not come last.
    sharing = {item.path for item in items if "shared_sandbox" in item.fixturenames}
    slow = {item.path for item in items if item.get_closest_marker("timeout")}
    slow |= {item.path for item in items if _starts_control_plane(item.path)}
    items.sort(key=lambda item: (item.path not in slow, item.path in sharing))


@cache
def _starts_control_plane(path):
    return bool(re.search(r'Sandbox\(\w|"sandbox",\s+"--', path.read_text()))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Make a test without the `cluster` marker fail if it starts a sandbox or downloads tools.

    Both need the cache folder, so it gets one that cannot be created. An environment variable
    also reaches the processes that the test starts, and a hook reaches fixtures of every scope.
    """
    with pytest.MonkeyPatch.context() as patch:
        if not (item.get_closest_marker("cluster") or "ministack" in item.fixturenames):
            patch.setenv("XDG_CACHE_HOME", f"{os.devnull}/only-for-tests-marked-cluster")
            patch.delenv("KCONSOLE_SANDBOX_BINARIES", raising=False)
        return (yield)


@pytest.fixture(autouse=True)
def temporary_folders(tmp_path_factory, tmp_path, monkeypatch):
    """Give each test its own working directory, settings and history."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tools():
    return programs.kubectl_and_helm()


@pytest.fixture(scope="session")
def older_tools(tools):
    """Install Helm 3 and kustomize, once, and return their folder."""
    return binaries.install("older-tools", ["kubernetes-helm 3.*", "kustomize"])


@pytest.fixture
def on_path(monkeypatch, tools, tmp_path):
    """Make Helm 4 and kubectl the user's programs; return a function that picks another folder."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    use = partial(monkeypatch.setenv, "PATH")
    use(str(tools))
    return lambda folder: use(str(folder))


@pytest.fixture(scope="session")
def sops_tools(tools):
    """Install sops and age, once, and return their folder."""
    return binaries.install("sops", ["go-sops", "age"])


@pytest.fixture(scope="session")
def stern():
    return binaries.install("stern", ["stern"]) / "stern"


@pytest.fixture(scope="session")
def shared_sandbox():
    """Start the sandbox that most tests share, each in its own namespace."""
    with Sandbox(delay=POD_DELAY) as sandbox:
        yield sandbox


@pytest.fixture
def use_sandbox(monkeypatch, tools):
    """Return a function that points the environment at a sandbox and returns its kubectl."""

    def use(sandbox):
        for key, value in sandbox.environment({}).items():
            monkeypatch.setenv(key, value)
        return Kubectl(tools, sandbox)

    return use


@pytest.fixture
def cluster(shared_sandbox, use_sandbox):
    """Point the environment at the shared sandbox, and return kubectl for it."""
    return use_sandbox(shared_sandbox)


@pytest.fixture
def ns(cluster):
    """Create a namespace for this test, and return its name."""
    name = f"t-{secrets.token_hex(4)}"
    cluster.create(obj("v1", "Namespace", name))
    cluster.namespace = name
    yield name
    cluster.remove_what_fails(name)


@pytest.fixture
def kubectl(cluster, ns):
    """Return kubectl in the test's own namespace."""
    return cluster


@pytest.fixture
async def workspace(ns):
    opened = Workspace(Selection(namespace=ns))
    yield opened
    await opened.close()


@dataclass
class CommandOutput:
    """A finished command's exit code, standard output and standard error."""

    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def results(self):
        """Parse the JSON results, and return them by name."""
        return {entry["name"]: entry for entry in json.loads(self.out).values()}

    @property
    def only(self):
        """Parse the JSON results, and return their single entry."""
        (entry,) = json.loads(self.out).values()
        return entry


@pytest.fixture
def kconsole(capsys, monkeypatch):
    """Return a function that runs a command in this process and checks its exit code."""

    def run(*arguments, code=0, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        ran = CommandOutput(
            execute([str(argument) for argument in arguments]), *capsys.readouterr()
        )
        assert code in (None, ran.code), f"exit {ran.code}\n{ran.text[-6000:]}"
        return ran

    return run


@pytest.fixture
def kconsole_ns(kconsole, ns):
    """Return `kconsole`, with `-n` set to the test's own namespace."""
    return lambda *arguments, **more: kconsole(*arguments, "-n", ns, **more)


@pytest.fixture(scope="session")
def public_inputs():
    """Return the folder of third-party manifests and states; skip the test without it."""
    if "KCONSOLE_TEST_DATA" not in os.environ:
        pytest.skip("KCONSOLE_TEST_DATA does not name the folder of public test inputs")
    return Path(os.environ["KCONSOLE_TEST_DATA"])


@pytest.fixture
def dead_port():
    """Reserve a loopback port that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def unreachable(cluster, dead_port):
    """Write a kubeconfig whose server refuses connections, and return its path."""
    return kubeconfig(cluster, "unreachable", cluster={"server": f"https://127.0.0.1:{dead_port}"})


@pytest.fixture
def proxy(cluster):
    """Put a proxy that can inject faults in front of the sandbox's API server."""
    with FaultyProxy(cluster) as running:
        yield running


@pytest.fixture(scope="session")
def aws_clients(tmp_path_factory):
    with quick_aws_clients(tmp_path_factory.mktemp("aws")):
        yield


@pytest.fixture(scope="session")
def aws_emulator(aws_clients):
    """Start the sandbox's AWS emulator by itself, and return the variables that lead to it."""
    with running_emulator() as variables:
        yield variables


@pytest.fixture
def aws(aws_emulator, request, monkeypatch):
    """Return a simulated AWS account, and clean it up afterwards. It starts no Kubernetes."""
    if "cluster" in request.fixturenames:  # First, since it sets the variables of its own emulator.
        request.getfixturevalue("cluster")
    for key, value in aws_emulator.items():
        monkeypatch.setenv(key, value)
    account = Aws()
    yield account
    account.clean_up()
