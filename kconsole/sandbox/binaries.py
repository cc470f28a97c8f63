"""Installs programs from conda-forge into the user's cache, on first use."""

import asyncio
import fcntl
import os
import platform
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from kconsole.model.errors import InputError, TargetError
from kconsole.settings import cache_folder

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_ALTERNATIVES = (
    f"Pass --binaries with a folder that holds {', '.join(PROGRAMS)}, or make a cluster with "
    "kind, minikube or k3d and run plain 'kconsole' on it."
)


def find_control_plane(folder: Path | None, say: Callable[[str], None]) -> Path:
    """Return the folder of the control plane's programs: the user's own, or an installed one."""
    if named := folder or os.environ.get("KCONSOLE_SANDBOX_BINARIES"):
        folder = Path(named)
        if missing := [name for name in PROGRAMS if not os.access(folder / name, os.X_OK)]:
            raise InputError(f"{folder} lacks {', '.join(missing)}.")
        return folder.resolve()
    if sys.platform != "linux" and (sys.platform, platform.machine()) != ("darwin", "arm64"):
        raise TargetError(
            f"conda-forge has no Kubernetes server for this platform. {_ALTERNATIVES}"
        )
    # The version that is tested: a later one may drop a flag that the control plane passes.
    return install("control-plane", ["kubernetes-server 1.34.*", "etcd"], say)


def install(
    name: str, packages: Sequence[str], say: Callable[[str], None] = lambda _: None
) -> Path:
    """Install packages under a name unless that is done, and return their `bin` folder."""
    prefix = cache_folder() / name
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / ".complete").exists():
                say(f"Installing {', '.join(packages)} from conda-forge into {prefix}, once")
                asyncio.run(_install(packages, prefix))
                (prefix / ".complete").touch()
    except OSError as error:
        raise TargetError(f"{prefix}: {error.strerror}") from error
    return prefix / "bin"


async def _install(packages: Sequence[str], prefix: Path) -> None:
    """Solve, download and link the packages, running none of their scripts."""
    import rattler
    from rattler import exceptions

    downloads = cache_folder() / "downloads"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            list(packages),
            gateway=rattler.Gateway(downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            prefix,
            cache_dir=downloads,
            show_progress=sys.stderr.isatty(),
            execute_link_scripts=False,
        )
    except exceptions.SolverError as error:
        raise TargetError(
            f"conda-forge has no build of {packages[0]} for this platform. {_ALTERNATIVES}"
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError) as error:
        raise TargetError(
            f"The download from conda-forge failed: {error}. {_ALTERNATIVES}"
        ) from error
