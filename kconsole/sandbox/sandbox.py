"""Starts and stops a sandbox, through a supervisor process that owns all of its servers."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from kconsole.model.errors import InputError, TargetError
from kconsole.sandbox.binaries import find_control_plane
from kconsole.sandbox.processes import die_with_parent
from kconsole.settings import bundled


class Sandbox:
    """A running sandbox, as a context manager. It ends once our pipe to its supervisor closes."""

    def __init__(
        self,
        binaries: Path | None = None,
        say: Callable[[str], None] = lambda _: None,
        *,
        delay: float = 1.5,
        controllers: bool = True,
        samples: bool = False,
        usage: bool = False,
        nodes: Literal[1, 2] = 1,
        admission_webhooks: bool = False,
        real_node: bool = False,
    ) -> None:
        """Set it up; `delay` is the seconds that a simulated pod or add-on takes for a step.

        `say` prints progress. `samples` adds a demo EKS cluster, and `usage` a made-up metrics API.
        The last two are for tests: with `admission_webhooks`, the API server dials any webhook's
        URL; with `real_node`, no node is simulated, and a kubelet named localhost may join.
        """
        self._binaries = binaries
        self._say = say
        self._config = {
            "delay": delay,
            "controllers": controllers,
            "samples": samples,
            "usage": usage,
            "nodes": 0 if real_node else nodes,
            "real_node": real_node,
            "admission_webhooks": admission_webhooks,
        }
        self._environment_variables: dict[str, str] = {}

    def __enter__(self) -> Self:
        """Start the supervisor process, which runs the servers until its input is closed.

        Its first reply has the environment variables that lead to them.
        """
        programs = find_control_plane(self._binaries, self._say)
        self._say("Starting etcd, the API server and the controllers")
        self.folder = Path(tempfile.mkdtemp(prefix="kconsole-sandbox-"))
        self.kubeconfig = self.folder / "kubeconfig"
        config = {**self._config, "folder": str(self.folder), "programs": str(programs)}
        with (self.folder / "supervisor.log").open("wb") as log:
            # -P keeps the current folder out of its imports, and detaching it keeps Ctrl+C away.
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", "kconsole.sandbox.supervisor", json.dumps(config)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        try:
            self._environment_variables = self._read_reply()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """Close the supervisor's input to shut it down; kill its process group if that fails."""
        with suppress(subprocess.TimeoutExpired, BrokenPipeError):
            self._supervisor.communicate(timeout=15)
        if self._supervisor.returncode != 0:
            with suppress(ProcessLookupError):
                os.killpg(self._supervisor.pid, signal.SIGKILL)
            self._supervisor.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return a copy of an environment in which every tool reaches only the sandbox."""
        kept = {k: v for k, v in inherited.items() if not k.startswith("AWS_")}
        no_proxy = ",".join(
            filter(None, ["127.0.0.1", inherited.get("NO_PROXY") or inherited.get("no_proxy")])
        )
        return {
            **kept,
            **self._environment_variables,
            "NO_PROXY": no_proxy,
            "no_proxy": no_proxy,
            "KCONSOLE_SAMPLES": str(bundled("sample_states")),  # The manual's examples use them.
        }

    def join(self, sandboxes: Mapping[str, "Sandbox"]) -> None:
        """Merge several sandboxes' kubeconfigs, and make that this sandbox's KUBECONFIG.

        Each key becomes a context, and the first is current.
        """
        configs = {name: json.loads(box.kubeconfig.read_text()) for name, box in sandboxes.items()}
        joined = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": next(iter(configs)),
            "clusters": [own["clusters"][0] | {"name": name} for name, own in configs.items()],
            "users": [own["users"][0] | {"name": name} for name, own in configs.items()],
            "contexts": [{"name": n, "context": {"cluster": n, "user": n}} for n in configs],
        }
        path = self.folder / "joined-kubeconfig"
        path.write_text(json.dumps(joined, indent=2))
        self._environment_variables["KUBECONFIG"] = str(path)

    def restart_api_server(self) -> None:
        """Kill the API server and start it again; return once it is ready."""
        assert self._supervisor.stdin
        print("restart", file=self._supervisor.stdin, flush=True)
        self._read_reply()

    def run(self, command: Sequence[str]) -> int:
        """Run a command in the sandbox's environment, and return its exit code as a shell would."""
        try:
            child = subprocess.Popen(
                command, env=self.environment(os.environ), preexec_fn=die_with_parent
            )
        except OSError as error:
            raise InputError(f"{command[0]}: {error.strerror}") from error
        # Ctrl+C is the command's to handle: in a shell, it must not end the sandbox.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        code = child.wait()
        return code if code >= 0 else 128 - code

    def _read_reply(self) -> Any:
        """Wait for the supervisor's next message. Raise TargetError if it failed or exited."""
        assert self._supervisor.stdout
        reply = json.loads(self._supervisor.stdout.readline() or '{"error": "it stopped"}')
        if "error" in reply:
            raise TargetError(f"The sandbox could not start: {reply['error']}")
        return reply
