"""Joins a real kubelet, containerd and runc to a sandbox, from a virtual machine under QEMU.

The processor is emulated, so it needs no KVM, and the host's cgroups stay as they are.
"""

import json
import os
import secrets
import shlex
import socket
import subprocess
import tarfile
import time
from contextlib import contextmanager
from pathlib import Path

from kconsole.sandbox.processes import die_with_parent
from kconsole.sandbox.sandbox import Sandbox
from tests.support.kubectl import Kubectl

GUEST_VARIABLE = "KCONSOLE_TEST_NODE"
"""Names the folder of the built guest."""
SKIP_VARIABLE = "KCONSOLE_TEST_NODE_SKIP"
QEMU = "qemu-system-x86_64"
NAME = "localhost"
"""The API server finds the kubelet by this name, and so never dials an address of the guest."""
PATIENCE_SECONDS = 300

_KUBELET_PORT = 10250
_API_IN_GUEST = "10.0.2.100:443"
# Emulation makes context switches and new code addresses dear. Coarse timers stop Go's runtime
# from waking every 20 us, and fixed addresses let QEMU reuse what it has translated of runc. On a
# busy host the kernel would distrust the TSC, and each look at the clock would be slow.
_KERNEL_ARGUMENTS = (
    "console=ttyS0 quiet panic=-1 random.trust_cpu=on no_timer_check nowatchdog tsc=reliable "
    "highres=off norandmaps preempt=none mitigations=off init_on_alloc=0 "
    "transparent_hugepage=never apparmor=0 audit=0"
)
_KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "port": _KUBELET_PORT,
    "authentication": {
        "anonymous": {"enabled": False},
        "webhook": {"enabled": False},
        "x509": {"clientCAFile": "/etc/node/ca.crt"},
    },
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "clusterDNS": ["10.96.0.10"],  # Nothing answers, but without it every pod gets a warning.
    "runtimeRequestTimeout": "10m",
    "imageGCHighThresholdPercent": 100,  # A collected image could never be pulled again.
    "containerLogMaxSize": "1Mi",  # Small, so that a test can cause a rotation.
}


class RealNode:
    """A running guest, and the sandbox whose node it is."""

    def __init__(self, sandbox, qemu):
        self.sandbox = sandbox
        self._qemu = qemu

    def run(self, line):
        """Run one line of shell in the guest, as root, and return its output."""
        with socket.socket(socket.AF_UNIX) as control:
            control.settimeout(PATIENCE_SECONDS)
            control.connect(str(self.sandbox.folder / "control"))
            mark = secrets.token_hex(4)
            control.sendall(f"echo {mark}; {line}\n".encode())
            output = ""
            for answer in control.makefile(errors="replace"):
                output += answer
                if mark in output and "@@end " in answer:
                    text, _, code = output.partition(f"{mark}\n")[2].rpartition("@@end ")
                    assert int(code) == 0, text
                    return text
        raise AssertionError("the guest has stopped")

    def until(self, holds, what):
        """Return the first true result of a function that asks the cluster. Fail if it dies."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := holds()):
            is_in_vain = self._qemu.poll() is not None or time.monotonic() > deadline
            assert not is_in_vain, f"waited in vain for {what}\n{self._console()}"
            time.sleep(1)
        return result

    def _console(self):
        return (self.sandbox.folder / "qemu.log").read_text(errors="replace")[-2000:]


@contextmanager
def real_node(tools):
    """Start a sandbox whose one node is real, and yield that once it takes pods."""
    has_route = len(Path("/proc/net/route").read_text().splitlines()) > 1
    assert not has_route, "the real node needs the network namespace of scripts/test-node"
    with Sandbox(real_node=True) as sandbox, _qemu(sandbox) as qemu:
        node, kubectl = RealNode(sandbox, qemu), Kubectl(tools, sandbox)

        def takes_pods():
            found = kubectl.get("node", NAME)
            return found and not found["spec"].get("taints")

        node.until(takes_pods, "the node to be ready")
        yield node


@contextmanager
def _qemu(sandbox):
    guest = Path(os.environ[GUEST_VARIABLE])
    api_port = _write_settings(sandbox)
    # `restrict` cuts the guest off. The `tcp:` form of guestfwd would carry just one connection.
    to_api = f"{shlex.quote(str(guest / 'busybox'))} nc 127.0.0.1 {api_port}"
    network = (
        f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{_KUBELET_PORT}-:{_KUBELET_PORT},"
        f"guestfwd=tcp:{_API_IN_GUEST}-cmd:{to_api}"
    )
    command = [
        QEMU,
        *("-accel", "tcg,tb-size=512", "-cpu", "qemu64,+rdrand", "-m", "2048"),
        *("-nodefaults", "-display", "none", "-no-reboot"),
        *("-kernel", guest / "vmlinuz", "-initrd", guest / "initrd", "-append", _KERNEL_ARGUMENTS),
        *("-drive", f"file={guest / 'disk'},format=raw,if=virtio,snapshot=on"),
        *("-drive", "file=guest.tar,format=raw,if=virtio,readonly=on"),
        *("-serial", "stdio", "-serial", "unix:control,server=on,wait=off"),
        *("-device", "virtio-net-pci,netdev=net,romfile=", "-netdev", network),
    ]
    with (
        (sandbox.folder / "qemu.log").open("wb") as log,
        subprocess.Popen(
            command,
            cwd=sandbox.folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=die_with_parent,
        ) as qemu,
    ):
        try:
            yield qemu
        finally:
            qemu.kill()


def _write_settings(sandbox):
    """Pack the kubelet's files as the guest's second disk, and return the API server's port."""
    config = json.loads(sandbox.kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    api_port = cluster["server"].rpartition(":")[2]
    cluster |= {"server": f"https://{_API_IN_GUEST}", "tls-server-name": "localhost"}
    folder = sandbox.folder / "guest"
    folder.mkdir()
    (folder / "kubeconfig").write_text(json.dumps(config))
    (folder / "kubelet.yaml").write_text(json.dumps(_KUBELET_CONFIG))
    (folder / "ca.crt").write_bytes((sandbox.folder / "ca.crt").read_bytes())
    with tarfile.open(sandbox.folder / "guest.tar", "w", format=tarfile.GNU_FORMAT) as disk:
        disk.add(folder, ".")
    return api_port
