"""Tokens and certificates that expire: token files and exec plugins."""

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
_STATIC = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


@dataclass(frozen=True, eq=False)
class Credential:
    authorization: str = field(default="", repr=False)
    certificate: tuple[str, str] | None = field(default=None, repr=False)
    """A plugin's certificate and key, as PEM."""
    renew_at: float = float("inf")


class Credentials:
    def __init__(self, context: Context, login: LoginPrompt) -> None:
        self._context = context
        self._login = login
        self._held: Credential | None = None
        self._failure: tuple[float, TargetError] | None = None
        self._lock = asyncio.Lock()

    async def get(self) -> Credential:
        async with self._lock:
            # Requests that queued behind a failed login share its failure.
            if self._failure and time.monotonic() < self._failure[0]:
                raise self._failure[1]
            if self._held is None or time.time() >= self._held.renew_at:
                try:
                    self._held = await self._fetch()
                except TargetError as error:
                    self._failure = (time.monotonic() + 3, error)
                    raise
            return self._held

    def reject(self, credential: Credential) -> None:
        if self._held is credential:
            self._held = None

    async def _fetch(self) -> Credential:
        user = self._context.user
        if not self._context.server.startswith("https:"):
            return Credential()  # As in kubectl, no secret is sent in the clear.
        if "tokenFile" in user:
            try:
                token = Path(user["tokenFile"]).read_text(errors="replace")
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
        if "exec" in user and not any(key in user for key in _STATIC):
            return await _Plugin(user["exec"], self._context, self._login).credential()
        return Credential()


def _bearer(token: str) -> str:
    if not token.strip().isprintable():
        raise TargetError("The token holds a line break or a control character.")
    return f"Bearer {token.strip()}"


class _Plugin:
    """An exec plugin. It gets the terminal only when it must ask something."""

    def __init__(self, spec: Body, context: Context, login: LoginPrompt) -> None:
        self._spec = spec
        self._context = context
        self._login = login
        self._command = [spec.get("command", ""), *map(str, spec.get("args", ()))]
        self._name = f"The credential plugin '{Path(self._command[0]).name}'"

    async def credential(self) -> Credential:
        mode = self._spec.get("interactiveMode", "IfAvailable")
        try:
            if mode == "Always":
                return self._parse(self._run_on_terminal())
            output, complaint = await self._run_quietly()
            if output is None and mode != "Never" and self._login.terminal:
                output = self._run_on_terminal(complaint)
        except OSError as error:
            hint = " ".join(self._spec.get("installHint", "").split())
            raise TargetError(f"{self._name} cannot start: {error.strerror}. {hint}") from error
        except subprocess.TimeoutExpired as error:
            raise TargetError(f"{self._name} gave no answer in {PLUGIN_TIMEOUT} s.") from error
        if output is None:
            raise TargetError(f"{self._name} failed: {complaint}")
        return self._parse(output)

    async def _run_quietly(self) -> tuple[bytes | None, str]:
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
                output, complaint = await asyncio.gather(
                    process.stdout.read(), self._relay(process.stderr)
                )
                return (output if await process.wait() == 0 else None), complaint
        except TimeoutError:
            raise TargetError(f"{self._name} gave no answer in {PLUGIN_TIMEOUT} s.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()

    async def _relay(self, stream: asyncio.StreamReader) -> str:
        """Pass on what it says, which may be a link to log in with, and return the end of it."""
        said = ""
        while chunk := await stream.read(2**16):
            text = chunk.decode(errors="replace")
            if len(said) < 2000:
                self._login.say(text[:2000].strip())
            said = (said + text)[-2000:]
        return " ".join(said.split())[-300:]

    def _run_on_terminal(self, complaint: str = "") -> bytes:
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
            raise TargetError(f"{self._name} failed: {complaint or f'exit {done.returncode}'}")
        return done.stdout

    def _environment(self, interactive: bool) -> dict[str, str]:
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
        info = dict(self._context.cluster)
        if authority := info.pop("certificate-authority", None):
            info["certificate-authority-data"] = encode_base64(Path(authority).read_text())
        for extension in info.pop("extensions", ()):
            if extension.get("name") == "client.authentication.k8s.io/exec":
                info["config"] = extension.get("extension")
        return info

    def _parse(self, output: bytes) -> Credential:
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
