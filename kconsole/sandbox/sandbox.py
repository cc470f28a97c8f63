"""A throwaway Kubernetes on loopback: a real control plane, with a simulated node."""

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
from typing import Any, Self

from kconsole.model.errors import InputError, TargetError
from kconsole.sandbox import binaries as installing
from kconsole.sandbox.processes import die_with_parent


class Sandbox:
    """Starts a supervisor, which ends everything once our end of its pipe closes."""

    def __init__(
        self,
        binaries: Path | None = None,
        say: Callable[[str], None] = lambda _: None,
        *,
        delay: float = 1.5,
        controllers: bool = True,
        samples: bool = False,
    ) -> None:
        """The delay is how long a simulated pod or add-on takes over each step."""
        self._binaries = binaries
        self._say = say
        self._wishes = {"delay": delay, "controllers": controllers, "samples": samples}
        self._variables: dict[str, str] = {}

    def __enter__(self) -> Self:
        programs = installing.control_plane(self._binaries, self._say)
        self._say("Starting etcd, the API server and the controllers")
        self.folder = Path(tempfile.mkdtemp(prefix="kconsole-sandbox-"))
        self.kubeconfig = self.folder / "kubeconfig"
        wishes = {**self._wishes, "folder": str(self.folder), "programs": str(programs)}
        self._supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "kconsole.sandbox.supervisor", json.dumps(wishes)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        try:
            self._variables = self._answer()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(subprocess.TimeoutExpired, BrokenPipeError):
            self._supervisor.communicate(timeout=15)
        if self._supervisor.returncode != 0:
            with suppress(ProcessLookupError):
                os.killpg(self._supervisor.pid, signal.SIGKILL)
            self._supervisor.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """An environment in which every tool reaches the sandbox, and nothing else."""
        kept = {k: v for k, v in base.items() if not k.startswith("AWS_")}
        exempt = ",".join(filter(None, ["127.0.0.1", base.get("NO_PROXY") or base.get("no_proxy")]))
        return {**kept, **self._variables, "NO_PROXY": exempt, "no_proxy": exempt}

    def restart_api_server(self) -> None:
        assert self._supervisor.stdin
        print("restart", file=self._supervisor.stdin, flush=True)
        self._answer()

    def run(self, command: Sequence[str]) -> int:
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

    def _answer(self) -> Any:
        assert self._supervisor.stdout
        answer = json.loads(self._supervisor.stdout.readline() or '{"error": "it stopped"}')
        if "error" in answer:
            raise TargetError(f"The sandbox could not start: {answer['error']}")
        return answer
