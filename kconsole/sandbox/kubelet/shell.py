"""Serves exec with a toy shell, which knows a few words and runs no program."""

import asyncio
import json
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from kconsole.model.body import Body
from kconsole.sandbox.kubelet import channels, spdy
from kconsole.sandbox.kubelet.containers import Pods, SimulatedContainer
from kconsole.tasks import start_task

_SHELLS = ("sh", "bash")
_COMMANDS = ("echo", "exit", "false", "hostname", "stty", "true")
_STREAMS_BY_OPTION = {"input": "stdin", "output": "stdout", "error": "stderr", "tty": "resize"}
_PROTOCOL = "v4.channel.k8s.io"
_Streams = Mapping[str, spdy.Stream | channels.Channel]
_NOT_FOUND_EXIT_CODE, _KILLED_EXIT_CODE = 127, 137
_INTERRUPT, _END_OF_FILE, _BACKSPACE = b"\x03", b"\x04", b"\x7f"


class _ExitError(Exception):
    """The shell's `exit` command has been run."""

    def __init__(self, code: int) -> None:
        self.code = code


class ToyShell:
    """A shell for one exec, which reads and writes that exec's streams."""

    def __init__(self, container: SimulatedContainer, streams: _Streams) -> None:
        self._container = container
        self._streams = streams
        self._has_terminal = "resize" in streams  # Only an exec with a TTY has that stream.
        self._rows_and_columns = "0 0"  # As `stty` prints them, until the first resize.

    async def run(self, command: list[str]) -> int:
        """Run a command, which may start a shell, and return its exit code."""
        try:
            if command[0] not in _SHELLS:
                return await self._run_command(command)
            # k9s passes -c a script that only picks a shell ("exec sh"): treat it as interactive.
            if command[1:2] == ["-c"] and "exec sh" not in command[-1]:
                return await self._run_line(command[-1])
            while (line := await self._read_line()) is not None:
                await self._run_line(line)
        except _ExitError as leaving:
            return leaving.code
        return 0

    async def follow_size(self) -> None:
        """Keep the terminal's size, which `stty` prints, up to date with the client's resizes."""
        while self._has_terminal and (text := await self._streams["resize"].incoming.readline()):
            size = json.loads(text)
            self._rows_and_columns = f"{size['Height']} {size['Width']}"

    async def _run_line(self, line: str) -> int:
        """Run a line's commands, which semicolons separate, and return the last exit code."""
        code = 0
        for part in line.split(";"):
            with suppress(ValueError, IndexError):  # An open quote, or nothing at all.
                code = await self._run_command(shlex.split(part))
        return code

    async def _run_command(self, words: list[str]) -> int:
        """Run one built-in command with its arguments, and return its exit code."""
        name, arguments = words[0], words[1:]
        if name == "exit":
            raise _ExitError(int(arguments[0]) if arguments else 0)
        if name not in _COMMANDS:
            await self._print(f"{name}: not found. This toy shell knows: {' '.join(_COMMANDS)}\n")
            return _NOT_FOUND_EXIT_CODE
        outputs = {
            "echo": " ".join(arguments),
            "hostname": self._container.pod_name,
            "stty": self._rows_and_columns,
        }
        if name in outputs:
            await self._print(f"{outputs[name]}\n")
        return int(name == "false")

    async def _read_line(self) -> str | None:
        """Read a line, with a terminal's echo and editing if there is one; None at the end."""
        if "stdin" not in self._streams:
            return None
        incoming, typed = self._streams["stdin"].incoming, b""
        if not self._has_terminal:
            return (await incoming.readline()).decode(errors="replace") or None
        await self._print(f"{self._container.pod_name}:/# ")
        while (key := await incoming.read(1)) not in (b"\r", b"\n", _INTERRUPT):
            if key in (b"", _END_OF_FILE):
                return None
            if key != _BACKSPACE or typed:  # Echo the key, but never erase the prompt.
                await self._streams["stdout"].write(b"\b \b" if key == _BACKSPACE else key)
            typed = typed[:-1] if key == _BACKSPACE else typed + key
        await self._print("^C\n" if key == _INTERRUPT else "\n")
        return "" if key == _INTERRUPT else typed.decode(errors="replace")

    async def _print(self, text: str) -> None:
        """Write to the client's stdout, if it has one. A terminal gets CRLF line ends."""
        if stream := self._streams.get("stdout"):
            await stream.write(
                (text.replace("\n", "\r\n") if self._has_terminal else text).encode()
            )


async def serve_exec(pods: Pods, request: web.Request) -> web.StreamResponse:
    """Run a command in the toy shell, until it ends or its container does."""
    container = await pods.requested_container(request)
    if not container.is_running:
        raise web.HTTPInternalServerError(text=f'container not found ("{container.name}")')
    wanted = {name for option, name in _STREAMS_BY_OPTION.items() if request.query.get(option)}
    # The exit status goes on `error`. A terminal, which has `resize`, has no separate stderr.
    wanted = (wanted | {"error"}) - ({"stderr"} if "resize" in wanted else set())
    with suppress(ConnectionError):
        async with _streams(request, wanted) as streams:
            status = await _execute(pods, container, request.query.getall("command"), streams)
            await streams["error"].write(json.dumps({"metadata": {}, **status}).encode())
    return web.Response()


@asynccontextmanager
async def _streams(request: web.Request, wanted: set[str]) -> AsyncIterator[_Streams]:
    """Upgrade the connection to WebSocket or SPDY, and give the wanted streams by name."""
    if request.headers.get("Upgrade", "").lower() == "websocket":
        async with channels.upgraded(request, _PROTOCOL) as by_name:
            yield {name: by_name[name] for name in wanted}
        return
    async with spdy.upgraded(request, _PROTOCOL) as session:
        opened = [await session.accept() for _ in wanted]
        yield {each.headers["streamtype"]: each for each in opened}
        for stream in opened:
            await stream.close()


async def _execute(
    pods: Pods, container: SimulatedContainer, command: list[str], streams: _Streams
) -> Body:
    """Run a command, and return the Status that tells how it ended."""
    program = command[0].rpartition("/")[2]
    if container.tag == "distroless" or program not in (*_SHELLS, *_COMMANDS):
        why = f'exec: "{command[0]}": executable file not found in $PATH'
        return {"status": "Failure", "reason": "InternalError", "message": why}
    shell = ToyShell(container, streams)
    command_task = asyncio.ensure_future(shell.run([program, *command[1:]]))
    container_ended = start_task(pods.until_ended(container), "sandbox shell")
    resizing = start_task(shell.follow_size(), "sandbox terminal")
    try:
        await asyncio.wait([command_task, container_ended], return_when=asyncio.FIRST_COMPLETED)
        code = command_task.result() if command_task.done() else _KILLED_EXIT_CODE
    finally:
        for task in (command_task, container_ended, resizing):
            task.cancel()
    if code == 0:
        return {"status": "Success"}
    details = {"causes": [{"reason": "ExitCode", "message": str(code)}]}
    message = f"command terminated with non-zero exit code: {code}"
    return {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": message,
        "details": details,
    }
