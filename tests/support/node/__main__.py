"""Installs what the real node needs, and runs its tests in a network namespace of their own."""

import argparse
import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from kconsole.sandbox import binaries
from kconsole.settings import cache_folder
from tests.support import programs
from tests.support.node.machine import GUEST_VARIABLE, QEMU, SKIP_VARIABLE
from tests.support.node.workloads import WORKLOADS

_HERE = Path(__file__).parent
_DEBIAN_PACKAGES = {QEMU: "qemu-system-x86", "mke2fs": "e2fsprogs"}
_UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]


class UnavailableError(Exception):
    """This machine cannot have the real node."""


def main():
    parser = argparse.ArgumentParser(
        "scripts/test-node", epilog="Other arguments go to pytest.", allow_abbrev=False
    )
    parser.add_argument("--all", action="store_true", help="run the whole set, not the short one")
    parser.add_argument(
        "--record", nargs="*", metavar="WORKLOAD", help="renew these recordings, or all of them"
    )
    options, others = parser.parse_known_args()
    if unknown := set(options.record or ()) - WORKLOADS.keys():
        parser.error(f"there is no workload {min(unknown)}")
    command = [sys.executable, "-m", "pytest", "tests/node", "--timeout=600"]
    command += others if options.all else ["-m", "not whole_set", *others]
    if options.record is not None:
        command = [sys.executable, "-m", "tests.support.node.recorder", *options.record]
    try:
        guest = prepare()
    except UnavailableError as error:
        if options.record is not None:
            sys.exit(f"Nothing can be recorded: {error}")
        os.environ[SKIP_VARIABLE] = str(error)
    else:
        os.environ[GUEST_VARIABLE] = str(guest)
        with_loopback = '"$0" ip link set lo up && exec "$@"'
        command = [*_UNSHARE, "sh", "-c", with_loopback, guest / "busybox", *command]
    os.execvp(command[0], command)


def prepare():
    """Download and build all that the tests need, since they have no network; return the guest."""
    system = platform.freedesktop_os_release() if sys.platform == "linux" else {}
    if (system.get("VERSION_CODENAME"), platform.machine()) != ("bookworm", "x86_64"):
        raise UnavailableError("the real node is built from the packages of Debian 12 on x86-64")
    if subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode:
        raise UnavailableError("this user may not make a network namespace")
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    missing = [deb for name, deb in _DEBIAN_PACKAGES.items() if not shutil.which(name, path=path)]
    if missing and (os.geteuid() or not (_apt("update") and _apt("install", *missing))):
        raise UnavailableError(f"{' and '.join(missing)} must be installed with apt, as root")
    programs.kubectl_and_helm()
    return _built_guest(binaries.find_control_plane(None, print) / "kubelet")


def _apt(*arguments):
    command = ["apt-get", "-qq", "--yes", "--no-install-recommends", *arguments]
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    return not subprocess.run(command, env=environment, stdout=subprocess.DEVNULL).returncode


def _built_guest(kubelet):
    """Build the guest into the cache, unless it has been built from these very files."""
    if not kubelet.exists():
        raise UnavailableError(f"{kubelet.parent} has no kubelet")
    sources = [_HERE / "build.sh", *sorted((_HERE / "guest").rglob("*")), kubelet]
    digest = hashlib.sha256(b"".join(each.read_bytes() for each in sources if each.is_file()))
    folder = cache_folder() / "real-node" / digest.hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"Building the node's disk into {folder}, once", flush=True)
            if not os.geteuid():
                _apt("update")  # Old lists name versions that the archive has dropped.
            build = subprocess.run([_HERE / "build.sh", folder, kubelet])
            if build.returncode == os.EX_TEMPFAIL:
                raise UnavailableError("apt cannot download the guest's packages; update its lists")
            build.check_returncode()
            (folder / ".complete").touch()
    return folder


main()
