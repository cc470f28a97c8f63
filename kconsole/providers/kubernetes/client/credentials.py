"""Gets the token or certificate for a request, and renews those that expire."""

import asyncio
import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from kconsole.model.body import Body
from kconsole.model.errors import TargetError
from kconsole.model.masking import encode_base64
from kconsole.model.provider import LoginPrompt
from kconsole.providers.kubernetes.client.kubeconfig import Context

PLUGIN_TIMEOUT = 180
"""Seconds; long enough to log in with a browser."""
_STATIC_CREDENTIALS = (
    "token",
    "tokenFile",
    "username",
    "client-certificate",
    "client-certificate-data",
)


@dataclass(frozen=True, eq=False)
class Credential:
    """What proves who the user is, and the Unix time from which it should be renewed."""

    authorization: str = field(default="", repr=False)
    certificate: tuple[str, str] | None = field(default=None, repr=False)
    """A plugin's certificate and key, as PEM."""
    renew_at: float = float("inf")


class Credentials:
    """The current credential of one kubeconfig user, shared by all requests."""

    def __init__(self, context: Context, login: LoginPrompt) -> None:
        self._context = context
        self._login = login
        self._cached: Credential | None = None
        self._failure: tuple[float, TargetError] | None = None
        self._lock = asyncio.Lock()

    async def get(self) -> Credential:
        """Return the credential, fetching a new one if it is due or was rejected."""
        async with self._lock:
            # Requests that queued behind a failed login share its failure.
            if self._failure and time.monotonic() < self._failure[0]:
                raise self._failure[1]
            if self._cached is None or time.time() >= self._cached.renew_at:
                try:
                    self._cached = await self._fetch()
                except TargetError as error:
                    self._failure = (time.monotonic() + 3, error)
                    raise
            return self._cached

    def reject(self, credential: Credential) -> None:
        """Forget a credential that the server answered with 401."""
        if self._cached is credential:
            self._cached = None

    async def _fetch(self) -> Credential:
        """Read the kubeconfig user's credential, by kubectl's order of precedence."""
        user = self._context.user
        if not self._context.server.startswith("https:"):
            return Credential()  # As in kubectl, no secret is sent in the clear.
        if "tokenFile" in user:
            try:
                token = await asyncio.to_thread(Path(user["tokenFile"]).read_text, errors="replace")
            except OSError as error:
                token = user.get("token", "")
                if not token:
                    raise TargetError(f"{user['tokenFile']}: {error.strerror}") from error
            return Credential(_bearer(token), renew_at=time.time() + 60)
        if "token" in user:
            return Credential(_bearer(user["token"]))
        if "username" in user:
            return Credential(
                "Basic " + encode_base64(f"{user['username']}:{user.get('password', '')}")
            )
        if "exec" in user and not any(key in user for key in _STATIC_CREDENTIALS):
            return await _ExecPlugin(user["exec"], self._context, self._login).credential()
        return Credential()


def _bearer(token: str) -> str:
    """Make a token into the value of an Authorization header."""
    if not token.strip().isprintable():
        raise TargetError("The token holds a line break or a control character.")
    return f"Bearer {token.strip()}"


class _ExecPlugin:
    """A kubeconfig's exec plugin. It gets the terminal only when it must ask something."""

    def __init__(self, spec: Body, context: Context, login: LoginPrompt) -> None:
        self._spec = spec
        self._context = context
        self._login = login
        self._command = [spec.get("command", ""), *map(str, spec.get("args", ()))]
        self._name = f"The credential plugin '{Path(self._command[0]).name}'"

    async def credential(self) -> Credential:
        """Run the plugin in the background, and if that fails, again on the terminal."""
        mode = self._spec.get("interactiveMode", "IfAvailable")
        try:
            if mode == "Always":
                return self._parse(self._run_on_terminal())
            output, stderr_tail = await self._run_without_terminal()
            if output is None and mode != "Never" and self._login.terminal:
                output = self._run_on_terminal(stderr_tail)
        except OSError as error:
            hint = " ".join(self._spec.get("installHint", "").split())
            raise TargetError(f"{self._name} cannot start: {error.strerror}. {hint}") from error
        except subprocess.TimeoutExpired as error:
            raise TargetError(f"{self._name} gave no answer in {PLUGIN_TIMEOUT} s.") from error
        if output is None:
            raise TargetError(f"{self._name} failed: {stderr_tail}")
        return self._parse(output)

    async def _run_without_terminal(self) -> tuple[bytes | None, str]:
        """Run the plugin, and return its output (None if it fails) and the end of its stderr."""
        # In a session of its own it cannot open /dev/tty, and so cannot take keystrokes.
        process = await asyncio.create_subprocess_exec(
            *self._command,
            env=self._environment(interactive=False),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdout
        assert process.stderr
        try:
            async with asyncio.timeout(PLUGIN_TIMEOUT):
                output, stderr_tail = await asyncio.gather(
                    process.stdout.read(), self._relay_stderr(process.stderr)
                )
                return (output if await process.wait() == 0 else None), stderr_tail
        except TimeoutError:
            raise TargetError(f"{self._name} gave no answer in {PLUGIN_TIMEOUT} s.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()

    async def _relay_stderr(self, stream: asyncio.StreamReader) -> str:
        """Show the user what the plugin says, such as a link to log in, and return its end."""
        printed = ""
        while chunk := await stream.read(2**16):
            text = chunk.decode(errors="replace")
            if len(printed) < 2000:
                self._login.say(text[:2000].strip())
            printed = (printed + text)[-2000:]
        return " ".join(printed.split())[-300:]

    def _run_on_terminal(self, stderr_tail: str = "") -> bytes:
        """Run the plugin with the user's terminal, and return its output."""
        if self._login.terminal is None:
            raise TargetError(f"{self._name} needs a terminal to ask for a login.")
        with self._login.terminal():
            done = subprocess.run(
                self._command,
                env=self._environment(interactive=True),
                stdout=subprocess.PIPE,
                timeout=PLUGIN_TIMEOUT,
                check=False,
            )
        if done.returncode:
            raise TargetError(f"{self._name} failed: {stderr_tail or f'exit {done.returncode}'}")
        return done.stdout

    def _environment(self, *, interactive: bool) -> dict[str, str]:
        """Build the plugin's environment, with KUBERNETES_EXEC_INFO as client-go sets it."""
        spec: Body = {"interactive": interactive}
        if self._spec.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        info = {"apiVersion": self._spec.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
        try:
            given = {str(item["name"]): str(item["value"]) for item in self._spec.get("env", ())}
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

    def _parse(self, output: bytes) -> Credential:
        """Read the ExecCredential that the plugin printed."""
        try:
            answer: Any = json.loads(output)
            status = answer["status"]
            if answer["apiVersion"] != self._spec.get("apiVersion"):
                raise TargetError(
                    f"{self._name} answers in another apiVersion than is asked of it."
                )
            certificate = None
            if status.get("clientCertificateData") or not status.get("token"):
                certificate = (status["clientCertificateData"], status["clientKeyData"])
            renew_at = float("inf")
            if expiry := status.get("expirationTimestamp"):
                # A short-lived token must not set the plugin off on every request.
                life = datetime.fromisoformat(expiry).timestamp() - time.time()
                renew_at = time.time() + max(life - 60, life * 0.8, 1)
            token = status.get("token")
            return Credential(_bearer(token) if token else "", certificate, renew_at)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise TargetError(f"{self._name} did not print an ExecCredential.") from None
