"""The cluster under test, its load, and a slow link to it."""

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

from kconsole.model.body import Body
from kconsole.model.provider import LoginPrompt
from kconsole.providers.kubernetes.apply.requests import APPLY, MERGE
from kconsole.providers.kubernetes.client.kubeconfig import Kubeconfig
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.sandbox import binaries
from kconsole.sandbox.sandbox import Sandbox

KCONSOLE = str(Path(sys.executable).with_name("kconsole"))


@dataclass
class Figure:
    work: str
    unit: str
    target: float | None
    peer: str = ""
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Usage:
    seconds: float
    processor: float
    megabytes: float


def deployment(namespace: str, number: int, tag: str = "1") -> Body:
    """Two containers; about 3.5 kB as the server stores it."""
    name = f"app-{number:05}"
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
    def __init__(self, rounds: int) -> None:
        self.rounds = range(rounds)
        self.tools = binaries.install("peers", ["kubernetes-client>=1.34", "k9s"])
        self._box = Sandbox(controllers=False)
        self._loop = asyncio.new_event_loop()
        self._filled: dict[str, int] = {}

    def __enter__(self) -> Self:
        self.folder = self._box.__enter__().folder
        homes = {
            f"XDG_{name}_HOME": str(self.folder / name) for name in ("CONFIG", "STATE", "DATA")
        }
        os.environ.update(
            self._box.environment({}), **homes, KUBECACHEDIR=str(self.folder / "cache")
        )
        (self.folder / "CONFIG/k9s").mkdir(parents=True)
        (self.folder / "CONFIG/k9s/config.yaml").write_text("k9s:\n  skipLatestRevCheck: true\n")
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = Client(Kubeconfig().context(), LoginPrompt(), timeout=120)
        self.slow = {"KUBECONFIG": str(self.do(self._slow_link(0.015)))}
        return self

    def __exit__(self, *_: object) -> None:
        self.do(self._client.close())
        self._box.__exit__()

    def do(self, work: Coroutine[Any, Any, Any]) -> Any:
        return self.start(work).result()

    def start(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def fill(self, namespace: str, size: int) -> None:
        """Make a namespace hold so many Deployments, as `kubectl apply --server-side` would."""
        if namespace not in self._filled:
            self.do(
                self._client.request(
                    "POST", "/api/v1/namespaces", body={"metadata": {"name": namespace}}
                )
            )
        numbers = range(self._filled.get(namespace, 0), size)
        self.do(_together(lambda n: self._apply(deployment(namespace, n)), numbers))
        self._filled[namespace] = size

    def empty(self, namespace: str) -> None:
        self.do(self._client.request("DELETE", f"/apis/apps/v1/namespaces/{namespace}/deployments"))

    async def scale(self, namespace: str, number: int, replicas: int) -> None:
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments/app-{number:05}"
        status = {"status": {"replicas": replicas, "updatedReplicas": replicas}}
        await self._client.request("PATCH", f"{path}/status", body=status, content_type=MERGE)

    def measure(self, *command: object, code: int = 0, env: dict[str, str] | None = None) -> Usage:
        # Started by a small process, since a child's peak memory counts that of its parent.
        watcher = (
            "import os, subprocess, sys; p = subprocess.Popen(sys.argv[1:], stdout=-3, stderr=-3);"
            "_, s, u = os.wait4(p.pid, 0); print(s >> 8, u.ru_utime + u.ru_stime, u.ru_maxrss)"
        )
        timed = f"import time; t = time.monotonic(); {watcher}; print(time.monotonic() - t)"
        told = subprocess.check_output(
            [sys.executable, "-S", "-c", timed, *map(str, command)], env=os.environ | (env or {})
        )
        status, processor, kilobytes, seconds = map(float, told.split())
        assert status == code, command
        return Usage(seconds, processor, kilobytes / 1024)

    async def _apply(self, obj: Body) -> None:
        path = "/apis/apps/v1/namespaces/{namespace}/deployments/{name}".format(**obj["metadata"])
        await self._client.request(
            "PATCH", path, {"fieldManager": "kubectl"}, obj, content_type=APPLY
        )

    async def _slow_link(self, delay: float) -> Path:
        """The kubeconfig of a proxy that delays each direction by so many seconds."""
        config = json.loads(self._box.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        port = cluster["server"].rpartition(":")[2]

        async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            with suppress(ConnectionError):
                while chunk := await source.read(2**18):
                    self._loop.call_at(
                        time.monotonic() + delay, lambda c=chunk: sink.is_closing() or sink.write(c)
                    )
            self._loop.call_later(delay * 2, sink.close)

        async def link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

        server = await asyncio.start_server(link, "127.0.0.1")
        cluster["server"] = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        (self.folder / "slow").write_text(json.dumps(config))
        return self.folder / "slow"


async def _together(
    work: Callable[[int], Coroutine[Any, Any, None]], numbers: Iterable[int]
) -> None:
    queue = iter(numbers)

    async def worker() -> None:
        for number in queue:
            await work(number)

    await asyncio.gather(*(worker() for _ in range(8)))
