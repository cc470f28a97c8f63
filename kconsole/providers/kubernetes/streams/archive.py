"""Packs local files for a container, and unpacks what a container sends, which may be hostile."""

import shutil
import tarfile
from itertools import count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from kconsole.model.errors import TargetError
from kconsole.model.pod_tools import Copied

_SAFE_MODE_BITS = 0o755
"""No set-user-id, and no writing by others."""


def pack(path: Path, archive: IO[bytes]) -> Copied:
    """Write a file or a folder as an archive, with no trace of its local owner."""
    sizes = []

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        """Clear a member's owner, and note its size if it is a file."""
        sizes.extend([member.size] if member.isfile() else [])
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        tar.add(path.resolve(), path.name, filter=anonymous)
    return Copied(path.name, files=len(sizes), size=sum(sizes))


def unpack(archive: IO[bytes], name: str, folder: Path) -> Copied:
    """Extract the file or folder `name` from a tar archive into a folder, whole or not at all.

    No symlink is made, so no member can lead outside. An existing file is never overwritten.
    """
    left_out: list[str] = []
    with TemporaryDirectory(dir=folder, prefix=".kconsole-") as scratch:
        try:
            with tarfile.open(fileobj=archive, mode="r:") as tar:
                for member in tar:
                    if why := _extract(tar, member, name, Path(scratch)):
                        left_out.append(f"{member.name}: {why}")
        except (tarfile.TarError, ValueError) as error:
            raise TargetError(f"What the container sent is no whole archive: {error}.") from error
        made = Path(scratch, name)
        if not made.exists():
            raise TargetError(f"Nothing was copied. {' '.join(left_out[:3])}".strip())
        sizes = [each.stat().st_size for each in (made, *made.rglob("*")) if each.is_file()]
        return Copied(
            str(made.rename(_free_path(folder, name))),
            files=len(sizes),
            size=sum(sizes),
            left_out=left_out,
        )


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, name: str, scratch: Path) -> str:
    """Extract one member into the scratch folder. Return why it was left out; else empty."""
    path = _inside(scratch, name, member.name)
    if path is None:
        return "it is outside what was asked for"
    if member.isdir():
        path.mkdir(parents=True, exist_ok=True)
        return ""
    # tar sends a file that it meets twice only once, and then a reference to it.
    original = _inside(scratch, name, member.linkname) if member.islnk() else None
    if original and original != path and original.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(original)
        return ""
    if not member.isfile() or member.issparse() or (content := tar.extractfile(member)) is None:
        return "it is no plain file or folder"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(member.mode & _SAFE_MODE_BITS | 0o600)  # The user can always read and write it.
    return ""


def _inside(scratch: Path, name: str, member: str) -> Path | None:
    """Return where a tar member goes in `scratch`; None unless it is `name` or lies under it."""
    parts = PurePosixPath(member).parts
    return scratch.joinpath(*parts) if parts[:1] == (name,) and ".." not in parts else None


def _free_path(folder: Path, name: str) -> Path:
    """Return the name itself, or if that is taken, the first of NAME.1, NAME.2... that is not."""
    paths = (folder / (f"{name}.{number}" if number else name) for number in count())
    return next(path for path in paths if not (path.exists() or path.is_symlink()))
