"""Runs etcd, the API server, the controller manager and the scheduler as child processes."""

import json
import secrets
import socket
import subprocess
from pathlib import Path

from kconsole.model.errors import TargetError
from kconsole.model.masking import encode_base64
from kconsole.sandbox import certificates
from kconsole.sandbox.processes import die_with_parent

CONTEXT = "sandbox"
_WEBHOOK_PLUGINS = "MutatingAdmissionWebhook,ValidatingAdmissionWebhook"
_ALL_BUT_NODE_LIFECYCLE_AND_POD_GC = (
    "*,-node-lifecycle-controller,-pod-garbage-collector-controller"
)
"""The controllers for simulated nodes, which send no heartbeat."""
# etcd names a socket file after the host and port, in its working folder, which is ours alone.
_ETCD, _ETCD_PEER = "unix://localhost:1", "unix://localhost:2"


class ControlPlane:
    """The four programs, which keep their certificates, data and logs in one folder."""

    def __init__(
        self,
        folder: Path,
        programs: Path,
        closed_port: int,
        *,
        admission_webhooks: bool = False,
        real_node: bool = False,
    ) -> None:
        """Write the credentials. Traffic beyond loopback is proxied to `closed_port`, and fails."""
        self._folder = folder
        self._programs = programs
        self._disabled_admission = "" if admission_webhooks else _WEBHOOK_PLUGINS
        self._has_real_node = real_node
        self._port = _free_port()
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        proxy = f"http://127.0.0.1:{closed_port}"
        self._environment = {
            "HOME": str(folder),
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "ETCD_UNSUPPORTED_ARCH": "arm64",  # An older etcd refuses to start on ARM without it.
            "GOGC": "300",  # Collect less often: a sandbox is short of processors before memory.
        }
        self.kubeconfig = folder / "kubeconfig"
        for name in ("ca", "server", "accounts"):  # The last key signs ServiceAccount tokens.
            certificates.issue(folder, name)
        self._write_credentials()

    def start_etcd(self) -> None:
        self._start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={_ETCD}",
            f"--advertise-client-urls={_ETCD}",
            f"--listen-peer-urls={_ETCD_PEER}",
            f"--initial-advertise-peer-urls={_ETCD_PEER}",
            f"--initial-cluster=default={_ETCD_PEER}",
            "--unsafe-no-fsync",
        )

    def start_api_server(self) -> None:
        """Start the API server, first killing the one that is running, if any."""
        self._stop("kube-apiserver")
        # A simulated node's IP is loopback. A test's real node is reached as localhost.
        address_type = "Hostname" if self._has_real_node else "InternalIP"
        self._start(
            "kube-apiserver",
            f"--etcd-servers={_ETCD}",
            # The watch cache needs a newer etcd than conda-forge has for Linux.
            "--watch-cache=false",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            f"--kubelet-preferred-address-types={address_type}",
            "--kubelet-client-certificate=server.crt",
            "--kubelet-client-key=server.key",
            "--allow-privileged=true",
            # With webhooks off, and aggregated APIs routed to pods with no IP, nothing is dialled.
            f"--disable-admission-plugins={self._disabled_admission}",
            "--enable-aggregator-routing=true",
        )

    def start_controllers(self) -> None:
        """Start the controller manager and the scheduler."""
        common_flags = (
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        self._start(
            "kube-controller-manager",
            *common_flags,
            f"--controllers={'*' if self._has_real_node else _ALL_BUT_NODE_LIFECYCLE_AND_POD_GC}",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=ca.crt",
            "--flex-volume-plugin-dir=volumes",
            "--pvclaimbinder-sync-period=2s",
        )
        # The scheduler can retry a pod before it has seen that its claim is bound, and by default
        # then leaves it for five minutes (kubernetes/kubernetes#73305).
        self._start("kube-scheduler", *common_flags, "--pod-max-in-unschedulable-pods-duration=5s")

    def raise_if_exited(self) -> None:
        """Raise TargetError, with the end of its log, if any of the programs has exited."""
        for name, child in self._children.items():
            if child.poll() is not None:
                log = (self._folder / f"{name}.log").read_text(errors="replace")
                raise TargetError(f"{name} stopped: {' '.join(log.split())[-400:]}")

    def stop(self) -> None:
        for name in reversed(list(self._children)):
            self._stop(name)

    def _start(self, name: str, *arguments: str) -> None:
        with (self._folder / f"{name}.log").open("ab") as log:
            self._children[name] = subprocess.Popen(
                [self._programs / name, *arguments],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=die_with_parent,
            )

    def _stop(self, name: str) -> None:
        if child := self._children.pop(name, None):
            child.kill()  # Its data is thrown away, so it need not shut down in order.
            child.wait()

    def _write_credentials(self) -> None:
        """Write an administrator's token for the API server, and a kubeconfig that uses it."""
        token = secrets.token_urlsafe(32)
        (self._folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        cluster = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority-data": encode_base64((self._folder / "ca.crt").read_text()),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": "admin"}}],
        }
        self.kubeconfig.write_text(json.dumps(config, indent=2))


def _free_port() -> int:
    """Pick a loopback port that nothing is bound to."""
    # Below the range for outgoing connections, one of which could take it before the server does.
    while True:
        port = 20000 + secrets.randbelow(10000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
