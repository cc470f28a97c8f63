"""Copies files from and to a container, through the `tar` in it, as `kubectl cp` does."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile

from kconsole.model.errors import InputError, TargetError
from kconsole.model.pod_tools import Copied, CopyProgress
from kconsole.model.resource import ContainerRef
from kconsole.model.streams import NoShellError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.streams import archive
from kconsole.providers.kubernetes.streams.process import OutputHandler, drop, run_process

_CHUNK = 2**15
_MOST_OUTPUT_BYTES = 2000
"""Bytes that are kept of what a command says."""
_SIZING_SECONDS = 10
_END_OF_ARCHIVE = bytes(1024)


class _OutputStart:
    """The start of a command's output."""

    def __init__(self) -> None:
        self._data = b""

    async def append(self, data: bytes) -> None:
        """Keep a chunk of output, up to the size limit."""
        self._data = (self._data + data)[:_MOST_OUTPUT_BYTES]

    @property
    def lines(self) -> list[str]:
        return self._data.decode(errors="replace").splitlines()


async def download(
    client: Client, container: ContainerRef, path: str, folder: Path, progress: CopyProgress
) -> Copied:
    """Copy a file or a folder. Links are followed within the container, and arrive as files."""
    remote = PurePosixPath(path)
    if remote.name in ("", "..") or "\0" in path:
        raise InputError(f"'{path}' names no file or folder to copy.")
    with _local_errors(folder), TemporaryFile(dir=folder) as spool:
        total, tail = await _size_of(client, container, remote), b""

        async def keep(data: bytes) -> None:
            """Spool a chunk of the archive to disk, keep its last bytes, and report progress."""
            nonlocal tail
            with _local_errors(folder):
                spool.write(data)
            tail = (tail + data)[-len(_END_OF_ARCHIVE) :]
            progress(spool.tell(), total)

        # Write an archive to stdout (-cf -), following links (-h).
        args = ["-chf", "-", "-C", str(remote.parent), f"./{remote.name}"]
        code, stderr = await _tar(client, container, args, stdout=keep)
        spool.seek(0)
        has_members = any(spool.read(512))  # The first block of an empty archive is all zeros.
        # An archive that is cut between two files would pass for a whole one.
        if not has_members or tail != _END_OF_ARCHIVE:
            raise TargetError(f"Nothing was copied. {_why_tar_failed(code, stderr)}")
        spool.seek(0)
        copied = await asyncio.to_thread(archive.unpack, spool, remote.name, folder)
    # If tar failed and yet ended its archive, its complaint says what was left out.
    tar_failures = [_why_tar_failed(code, stderr)] if code else []
    return copied._replace(left_out=[*copied.left_out, *tar_failures])


async def upload(
    client: Client, container: ContainerRef, path: Path, folder: str, progress: CopyProgress
) -> Copied:
    """Copy a local file or folder into a folder of a container."""
    with _local_errors(path), TemporaryFile() as spool:
        packed = await asyncio.to_thread(archive.pack, path, spool)
        total = spool.seek(0, os.SEEK_END)

        async def chunks() -> AsyncIterator[bytes]:
            spool.seek(0)
            while chunk := spool.read(_CHUNK):
                yield chunk
                progress(spool.tell(), total)
                await asyncio.sleep(0)  # Let other tasks run between chunks.

        # Extract from stdin (-xf -), and give the files the present time (-m).
        code, stderr = await _tar(client, container, ["-xmf", "-", "-C", folder], stdin=chunks())
    if code:
        raise TargetError(
            f"The copy failed, and may be there in part. {_why_tar_failed(code, stderr)}"
        )
    return packed._replace(path=str(PurePosixPath(folder, path.name)))


async def may_exist(client: Client, container: ContainerRef, path: str) -> bool:
    """Tell whether a path may exist in a container: False only if `ls` says that it does not."""
    stderr = _OutputStart()
    with suppress(NoShellError):
        code = await run_process(client, container, ["ls", "-d", "--", path], stderr=stderr.append)
        return code == 0 or not any("no such file" in line.lower() for line in stderr.lines)
    return True


async def _size_of(client: Client, container: ContainerRef, path: PurePosixPath) -> int:
    """Estimate the bytes under a path with `du`; 0 if the container does not say soon."""
    stdout = _OutputStart()
    with suppress(NoShellError, TimeoutError, ValueError, IndexError):
        async with asyncio.timeout(_SIZING_SECONDS):
            await run_process(
                client, container, ["du", "-skL", "--", str(path)], stdout=stdout.append
            )
        return int(stdout.lines[0].split()[0]) * 1024
    return 0


async def _tar(
    client: Client,
    container: ContainerRef,
    args: Sequence[str],
    *,
    stdin: AsyncIterator[bytes] | None = None,
    stdout: OutputHandler = drop,
) -> tuple[int, list[str]]:
    """Run tar in a container, and return its exit code and the first lines of its stderr."""
    complaints = _OutputStart()
    try:
        code = await run_process(
            client, container, ["tar", *args], stdin=stdin, stdout=stdout, stderr=complaints.append
        )
    except NoShellError as error:
        raise TargetError(
            f"The container {container.container} has no tar, which a copy needs. "
            "A debug container has one, and sees its files under /proc/1/root."
        ) from error
    return code, complaints.lines


def _why_tar_failed(code: int, stderr: Sequence[str]) -> str:
    return "; ".join(stderr[:3]) or f"tar ended with exit code {code}."


@contextmanager
def _local_errors(path: Path) -> Iterator[None]:
    """Turn an OSError within the block into an InputError that names a local path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
