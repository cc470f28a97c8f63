"""Runs a kubeconfig's exec plugin, and reads the ExecCredential that it prints."""

import asyncio
import json
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from kconsole.model.body import Body
from kconsole.model.errors import TargetError
from kconsole.model.masking import encode_base64
from kconsole.model.provider import LoginPrompt
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.kubeconfig import Context
from kconsole.providers.kubernetes.client.login_turns import LoginTurns

PLUGIN_TIMEOUT = 180
"""Seconds; long enough to log in with a browser."""
_MOST_STDERR = 2000
"""Characters of a plugin's stderr that are shown, and that are kept."""
_PIPE_BYTES = 2**20
"""The most that a pipe can hold, so that one read empties it."""


@value_class()
class ExecCredential:
    """A plugin's answer: a token, or a certificate and its key in base64, or both."""

    token: str = field(repr=False)
    certificate: tuple[str, str] | None = field(repr=False)
    expires_at: float | None
    """As Unix time; None if the plugin does not say."""


class _Pipe:
    """Passes on a process's output until the block ends, without waiting for the pipe to close.

    A plugin's child, such as a browser, inherits the pipe and may hold it for hours. What that
    child writes later is read and dropped, since a closed pipe would kill it.
    """

    def __init__(self, receive: Callable[[bytes], object]) -> None:
        self._receive = receive
        self._read_end, self.write_end = os.pipe()
        os.set_blocking(self._read_end, False)

    def __enter__(self) -> Self:
        asyncio.get_running_loop().add_reader(self._read_end, self._read)
        return self

    def __exit__(self, *_: object) -> None:
        """Pass on what is left in the pipe, and drop whatever is written later."""
        self._read()
        self._receive = lambda _: None
        os.close(self.write_end)

    def _read(self) -> None:
        """Pass on what is in the pipe now, or close it once every writer has gone."""
        with suppress(BlockingIOError):
            if chunk := os.read(self._read_end, _PIPE_BYTES):
                self._receive(chunk)
            else:
                asyncio.get_running_loop().remove_reader(self._read_end)
                os.close(self._read_end)


class ExecPlugin:
    """A kubeconfig's exec plugin. It gets the terminal only when it must ask something.

    `_login` shows text to the user and lends the terminal, if there is one. `_turns` is shared by
    all contexts: it lets one plugin prompt at a time, and may bar a failed one from asking again.
    """

    def __init__(self, context: Context, login: LoginPrompt, turns: LoginTurns) -> None:
        """Read the command from a context's `exec` settings, without running it yet."""
        self._exec_config: Body = context.user["exec"]
        self._context = context
        self._login = login
        self._turns = turns
        self._command = [
            self._exec_config.get("command", ""),
            *map(str, self._exec_config.get("args", ())),
        ]
        self._name = f"The credential plugin '{Path(self._command[0]).name}'"
        self._stderr_tail = ""
        """The end of what it printed in the background."""
        self._stderr_to_show: asyncio.Queue[str] = asyncio.Queue()

    async def credential(self) -> ExecCredential:
        """Run the plugin in the background, and if that fails, again on the terminal.

        A context is kept in `failed_contexts` until it succeeds, which may bar it from prompting.
        """
        try:
            # Contexts with the same command wait, so that one login can serve them all.
            command_and_env = repr((self._command, self._exec_config.get("env")))
            async with self._turns.command_locks[command_and_env]:
                code, output = await self._log_in()
        except TimeoutError:
            self._turns.failed_contexts.add(self._context.name)
            raise TargetError(f"{self._name} gave no answer in {PLUGIN_TIMEOUT} s.") from None
        except OSError as error:
            hint = " ".join(self._exec_config.get("installHint", "").split())
            raise TargetError(f"{self._name} cannot start: {error.strerror}. {hint}") from error
        self._turns.failed_contexts.discard(self._context.name)
        if code:
            self._turns.failed_contexts.add(self._context.name)
            cause = " ".join(self._stderr_tail.split())[-300:] or f"exit {code}"
            raise TargetError(f"{self._name} failed: {cause}")
        return self._parse(output)

    async def _log_in(self) -> tuple[int, bytes]:
        """Run the plugin, and return its exit code and output.

        It runs in the background first, and on the terminal if that fails and it may ask the user.
        """
        mode = self._exec_config.get("interactiveMode", "IfAvailable")
        may_ask = self._turns.may_ask(self._context.name)  # An earlier failure may bar it.
        if mode != "Always":
            code, output = await self._run_in_background()
            may_retry_on_terminal = mode != "Never" and self._login.terminal and may_ask
            if code == 0 or not may_retry_on_terminal:
                return code, output
        if self._login.terminal is None:
            raise TargetError(f"{self._name} needs a terminal to ask for a login.")
        if not may_ask:
            raise TargetError(f"{self._name} has failed. To log in, choose the contexts again.")
        async with self._turns.prompt_lock, self._login.terminal():
            return await self._run(stderr=None)

    async def _run_in_background(self) -> tuple[int, bytes]:
        """Run the plugin with no terminal, showing its stderr. Return its exit code and output."""
        showing = asyncio.create_task(self._show_stderr_in_turn())
        try:
            with _Pipe(self._relay_stderr) as stderr:
                return await self._run(stderr.write_end)
        finally:
            await asyncio.sleep(0)  # Lets the task show the last of the stderr before it ends.
            showing.cancel()
            await asyncio.wait([showing])

    async def _show_stderr_in_turn(self) -> None:
        """Show the plugin's queued stderr, once no other plugin is prompting the user."""
        text = await self._stderr_to_show.get()
        async with self._turns.prompt_lock:
            while True:
                self._login.say(text)
                text = await self._stderr_to_show.get()

    async def _run(self, stderr: int | None) -> tuple[int, bytes]:
        """Return the plugin's exit code and output. With no pipe for stderr it has the terminal."""
        interactive, output = stderr is None, bytearray()
        with _Pipe(output.extend) as stdout:
            process = await asyncio.create_subprocess_exec(
                *self._command,
                env=self._environment(interactive=interactive),
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=stdout.write_end,
                stderr=stderr,
                # In a session of its own it cannot open /dev/tty, and so cannot take keystrokes.
                start_new_session=not interactive,
            )
            try:
                async with asyncio.timeout(PLUGIN_TIMEOUT):
                    code = await process.wait()
            finally:
                if process.returncode is None:
                    kill = os.kill if interactive else os.killpg
                    with suppress(ProcessLookupError):
                        kill(process.pid, signal.SIGKILL)
                    await process.wait()
        return code, bytes(output)

    def _relay_stderr(self, chunk: bytes) -> None:
        """Show the user what the plugin says, such as a link to log in, and keep its end.

        Nothing is shown past _MOST_STDERR characters, or if an earlier failure bars it from asking.
        """
        text = chunk.decode(errors="replace")
        if len(self._stderr_tail) < _MOST_STDERR and self._turns.may_ask(self._context.name):
            self._stderr_to_show.put_nowait(text[:_MOST_STDERR].strip())
        self._stderr_tail = (self._stderr_tail + text)[-_MOST_STDERR:]

    def _environment(self, *, interactive: bool) -> dict[str, str]:
        """Build the plugin's environment, with KUBERNETES_EXEC_INFO as client-go sets it."""
        spec: Body = {"interactive": interactive}
        if self._exec_config.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        info = {
            "apiVersion": self._exec_config.get("apiVersion"),
            "kind": "ExecCredential",
            "spec": spec,
        }
        try:
            given = {
                str(item["name"]): str(item["value"]) for item in self._exec_config.get("env", ())
            }
        except (KeyError, TypeError):
            raise TargetError(f"{self._name}: each item of env needs a name and a value.") from None
        return {**os.environ, **given, "KUBERNETES_EXEC_INFO": json.dumps(info)}

    def _cluster_info(self) -> Body:
        """Describe the cluster to a plugin that has `provideClusterInfo`."""
        info = dict(self._context.cluster)
        if authority := info.pop("certificate-authority", None):
            info["certificate-authority-data"] = encode_base64(Path(authority).read_text())
        for extension in info.pop("extensions", ()):
            if extension.get("name") == "client.authentication.k8s.io/exec":
                info["config"] = extension.get("extension")
        return info

    def _parse(self, output: bytes) -> ExecCredential:
        """Read the ExecCredential that the plugin printed."""
        try:
            answer: Any = json.loads(output)
            status = answer["status"]
            if answer["apiVersion"] != self._exec_config.get("apiVersion"):
                raise TargetError(
                    f"{self._name} answers in another apiVersion than is asked of it."
                )
            certificate = None
            if status.get("clientCertificateData") or not status.get("token"):
                certificate = (
                    encode_base64(status["clientCertificateData"]),
                    encode_base64(status["clientKeyData"]),
                )
            expiry = status.get("expirationTimestamp")
            expires_at = datetime.fromisoformat(expiry).timestamp() if expiry else None
            return ExecCredential((status.get("token") or "").strip(), certificate, expires_at)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise TargetError(f"{self._name} did not print an ExecCredential.") from None
