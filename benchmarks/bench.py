"""Sets up the cluster under test, its load, and a slow link to it."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from benchmarks.etcd import Etcd
from kconsole.model.body import Body
from kconsole.model.provider import LoginPrompt
from kconsole.providers.kubernetes.apply.requests import APPLY, MERGE
from kconsole.providers.kubernetes.client.kubeconfig import Kubeconfig
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.sandbox import binaries
from kconsole.sandbox.sandbox import Sandbox

KCONSOLE = str(Path(sys.executable).with_name("kconsole"))

# A small process starts each command, since a child's peak memory counts that of its parent.
_STOPWATCH = """
import os, signal, subprocess, sys, time
started = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
signal.signal(signal.SIGALRM, lambda *_: child.kill())
signal.alarm(240)
_, status, usage = os.wait4(child.pid, 0)
seconds, cpu_seconds = time.monotonic() - started, usage.ru_utime + usage.ru_stime
print(os.waitstatus_to_exitcode(status), seconds, cpu_seconds, usage.ru_maxrss / 1024)
"""


@dataclass
class Figure:
    """The samples of one measurement: kconsole's in `ours`, and those of `peer` in `theirs`.

    The target is a ratio to the peer, or an absolute value if there is no peer.
    """

    work: str
    unit: str
    target: float | None
    peer: str = ""
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)

    def add(self, ours: float, theirs: float) -> None:
        self.ours.append(ours)
        self.theirs.append(theirs)


@dataclass(frozen=True)
class Usage:
    """A finished process's wall time, CPU time and peak memory."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def app_name(number: int) -> str:
    return f"app-{number:05}"


def deployment(namespace: str, number: int, tag: str = "1") -> Body:
    """Build a Deployment of two containers; about 3.5 kB as the server stores it."""
    name = app_name(number)
    containers = [
        {
            "name": role,
            "image": f"registry.invalid/{role}:{tag}",
            "ports": [{"containerPort": port}],
            "env": [{"name": f"SETTING_{n}", "value": str(n)} for n in range(4)],
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        }
        for role, port in (("main", 8080), ("proxy", 9090))
    ]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": {"app": name}},
        "spec": {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


class Bench:
    """A sandbox at which commands point for as long as it lasts, and a client to load it."""

    def __init__(self, rounds: int, *, runs_pods: bool = False) -> None:
        self.rounds = range(rounds)
        self.tools = binaries.install("peers", ["kubernetes-client>=1.34", "k9s"])
        self._sandbox = Sandbox(delay=0.1) if runs_pods else Sandbox(controllers=False)
        self._loop = asyncio.new_event_loop()
        self._deployment_counts: dict[str, int] = {}

    def __enter__(self) -> Self:
        self.folder = self._sandbox.__enter__().folder
        self.etcd = Etcd(self.folder)
        self._outer_environment = dict(os.environ)
        homes = {
            f"XDG_{name}_HOME": str(self.folder / name) for name in ("CONFIG", "STATE", "DATA")
        }
        os.environ.update(
            self._sandbox.environment({}), **homes, KUBECACHEDIR=str(self.folder / "cache")
        )
        (self.folder / "CONFIG/k9s").mkdir(parents=True)
        (self.folder / "CONFIG/k9s/config.yaml").write_text("k9s:\n  skipLatestRevCheck: true\n")
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = Client(Kubeconfig().context(), LoginPrompt(), timeout=120)
        self.slow_link_env = {"KUBECONFIG": str(self.run_async(self._slow_link(0.015)))}
        return self

    def __exit__(self, *_: object) -> None:
        self.run_async(self._client.close())
        self._sandbox.__exit__()
        os.environ.clear()
        os.environ.update(self._outer_environment)

    def run_async(self, work: Coroutine[Any, Any, Any]) -> Any:
        """Run a coroutine on the background loop, and wait for its result."""
        return self.start_async(work).result()

    def start_async(self, work: Coroutine[Any, Any, Any]) -> Any:
        """Start a coroutine on the background loop, and return its future."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def ensure_deployments(self, namespace: str, size: int) -> None:
        """Make a namespace hold so many Deployments, as `kubectl apply --server-side` would."""
        if namespace not in self._deployment_counts:
            self.run_async(
                self._client.request(
                    "POST", "/api/v1/namespaces", body={"metadata": {"name": namespace}}
                )
            )
        present = self._deployment_counts.get(namespace, 0)
        if size and not present:
            self.run_async(self._apply(deployment(namespace, 0)))
        if new_names := [app_name(number) for number in range(max(present, 1), size)]:
            self.etcd.copy([f"deployments/{namespace}"], app_name(0), new_names)
        self._deployment_counts[namespace] = max(present, size)

    async def create(self, plural: str, obj: Body, status: Body | None = None) -> None:
        """Create an object, and give it a status as its controller would."""
        root = "/api" if obj["apiVersion"] == "v1" else "/apis"
        path = f"{root}/{obj['apiVersion']}/namespaces/{obj['metadata']['namespace']}/{plural}"
        await self._client.request("POST", path, body=obj)
        if status:
            path += f"/{obj['metadata']['name']}/status"
            await self._client.request("PATCH", path, body={"status": status}, content_type=MERGE)

    async def scale(self, namespace: str, number: int, replicas: int) -> None:
        """Change a Deployment's replica counts in its status, as its controller would."""
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments/app-{number:05}"
        status = {"status": {"replicas": replicas, "updatedReplicas": replicas}}
        await self._client.request("PATCH", f"{path}/status", body=status, content_type=MERGE)

    async def set_image(self, namespace: str, number: int, tag: str) -> None:
        """Change a Deployment's first image, as `kubectl set image` would."""
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments/app-{number:05}"
        field = "/spec/template/spec/containers/0/image"
        patch = [{"op": "replace", "path": field, "value": f"registry.invalid/main:{tag}"}]
        await self._client.request(
            "PATCH",
            path,
            {"fieldManager": "kubectl-set"},
            patch,
            content_type="application/json-patch+json",
        )

    def measure(self, *command: object, code: int = 0, env: dict[str, str] | None = None) -> Usage:
        """Run a command, check its exit code, and return what it used."""
        errors = self.folder / "stderr"
        with errors.open("wb") as stderr:
            report = subprocess.check_output(
                [sys.executable, "-S", "-c", _STOPWATCH, *map(str, command)],
                env=os.environ | (env or {}),
                stderr=stderr,
            )
        status, *usage = map(float, report.split())
        assert status == code, f"{command} exited with {status:g}: {errors.read_text()[-2000:]}"
        return Usage(*usage)

    async def _apply(self, obj: Body) -> None:
        path = "/apis/apps/v1/namespaces/{namespace}/deployments/{name}".format(**obj["metadata"])
        await self._client.request(
            "PATCH", path, {"fieldManager": "kubectl"}, obj, content_type=APPLY
        )

    async def _slow_link(self, delay: float) -> Path:
        """Start a proxy that delays each direction by so many seconds; return its kubeconfig."""
        config = json.loads(self._sandbox.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        port = cluster["server"].rpartition(":")[2]

        async def forward(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            with suppress(ConnectionError):
                while chunk := await source.read(2**18):
                    self._loop.call_at(
                        time.monotonic() + delay, lambda c=chunk: sink.is_closing() or sink.write(c)
                    )
            self._loop.call_later(delay * 2, sink.close)

        async def link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(forward(reader, far_writer), forward(far_reader, writer))

        server = await asyncio.start_server(link, "127.0.0.1")
        cluster["server"] = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        (self.folder / "slow").write_text(json.dumps(config))
        return self.folder / "slow"


async def run_concurrently(
    work: Callable[[int], Coroutine[Any, Any, None]], numbers: Iterable[int]
) -> None:
    """Do the work for each number, eight at a time."""
    queue = iter(numbers)

    async def worker() -> None:
        for number in queue:
            await work(number)

    await asyncio.gather(*(worker() for _ in range(8)))
