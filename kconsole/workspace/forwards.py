"""Keeps port forwards open on loopback, for as long as the console runs."""

import asyncio
import errno
import os
import re
from collections.abc import Callable, Coroutine

from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.state import Address
from kconsole.model.streams import PortForwarder
from kconsole.tasks import start_task

HOST = "127.0.0.1"
_CHECK_SECONDS = 1
_CHUNK = 32 * 1024
_PORTS = re.compile(r"(?:(\d{0,5}):)?(\d{1,5})", re.ASCII)


def parse_ports(text: str) -> tuple[int, int]:
    """Read LOCAL:REMOTE as kubectl does: one number is both, and no LOCAL is any free port."""
    found = _PORTS.fullmatch(text.strip())
    if found:
        local_text, remote_text = found.groups()
        remote = int(remote_text)
        # LOCAL is None without a colon. It is empty in ":80", and port 0 means any free one.
        local = remote if local_text is None else int(local_text or 0)
        if local < 2**16 and 0 < remote < 2**16:
            return local, remote
    raise InputError("Write LOCAL:REMOTE, such as 8080:80, with ports up to 65535.")


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def read(self) -> bytes:
        return await self._reader.read(_CHUNK)

    async def write(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()


class Forward:
    """One local port, whose connections go to a pod behind a resource."""

    def __init__(self, label: str, address: Address, remote: int, forwarder: PortForwarder) -> None:
        self.target_label = label
        self.address = address
        self.remote = remote  # The port in the cluster.
        self.local = 0  # The port on this machine, once it listens.
        self.pod = ""
        """The one that gets the next connection; empty if there is none."""
        self.problem = ""
        """Why there is no pod, or else why the last connection failed."""
        self.accepted = 0  # How many connections have come so far.
        self._forwarder = forwarder
        self._server: asyncio.Server | None = None
        self._report_failure: Callable[[str], None] = lambda _: None
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, local: int, tell: Callable[[str], None]) -> None:
        """Listen on port `local`, or raise a KconsoleError. `tell` reports failed connections."""
        self._report_failure = tell
        await self._forwarder.check_rights()
        self.pod = await self._forwarder.choose_pod()
        try:
            self._server = await asyncio.start_server(self._accept, HOST, local)
        except OSError as error:
            why = f"cannot be opened ({os.strerror(error.errno or 0)})"
            why = "is in use by another program" if error.errno == errno.EADDRINUSE else why
            raise InputError(
                f"Port {local} {why}. Choose another, or :{self.remote} for any."
            ) from error
        self.local = self._server.sockets[0].getsockname()[1]
        self._run(self._follow_pods())

    async def stop(self) -> None:
        """Stop listening, and end the open connections."""
        if self._server:
            self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._forwarder.close()

    def _run(self, work: Coroutine[None, None, None]) -> None:
        """Start a background task that `stop` will cancel."""
        self._tasks.add(task := start_task(work, f"the forward of port {self.local}"))
        task.add_done_callback(self._tasks.discard)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Count a new local connection, and start carrying it to the pod."""
        self.accepted += 1
        self._run(self._relay(reader, writer))

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Join one local connection to the pod until it ends. Tell the user of a new failure."""
        try:
            await self._forwarder.carry(_Connection(reader, writer))
            self.problem = ""
        except KconsoleError as error:
            if self.problem != str(error):
                self._report_failure(f"Port {self.local}: {error}")
            self.problem = str(error)
        finally:
            writer.close()

    async def _follow_pods(self) -> None:
        """Poll for the pod that gets the next connection; without one, say why in `problem`."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            try:
                pod = await self._forwarder.choose_pod()
            except KconsoleError as error:
                self.pod, self.problem = "", str(error)
            else:
                if pod != self.pod:  # The last failure says nothing about a new pod.
                    self.pod, self.problem = pod, ""


class Forwards:
    """The port forwards that are open in one console."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        """Take the function that tells the user of a connection's failure."""
        self.open: list[Forward] = []
        self._report_failure = tell

    async def start(self, forward: Forward, local: int) -> None:
        """Open a forward on a local port; with 0, on any. Raise a KconsoleError if that fails."""
        try:
            if any(each.local == local for each in self.open):
                raise InputError(f"Port {local} is forwarded already. :pf stops that.")
            await forward.start(local, self._report_failure)
        except BaseException:
            await forward.stop()
            raise
        self.open.append(forward)

    async def stop(self, *forwards: Forward) -> None:
        self.open = [each for each in self.open if each not in forwards]
        for forward in forwards:
            await forward.stop()
