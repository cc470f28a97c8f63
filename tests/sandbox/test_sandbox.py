"""The sandbox keeps to itself; and the built package and the manual work on it."""

import json
import os
import re
import signal
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

import pytest

from kconsole.sandbox import binaries

ROOT = Path(__file__).parents[2]


def processes_in(folder):
    """List the processes that work in a sandbox's folder, or name it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder) in os.readlink(process / "cwd") + (process / "cmdline").read_text():
                found.append(process)
        except OSError:
            continue
    return found


def socket_addresses(processes):
    """Return the local and remote address of each of their TCP sockets."""
    inodes = {
        os.readlink(fd)
        for process in processes
        for fd in (process / "fd").iterdir()
        if fd.is_symlink()
    }
    rows = [
        line.split()
        for table in ("tcp", "tcp6")
        if Path(f"/proc/net/{table}").exists()
        for line in Path(f"/proc/net/{table}").read_text().splitlines()[1:]
    ]
    return [
        (row[1].partition(":")[0], row[2].partition(":")[0])
        for row in rows
        if f"socket:[{row[9]}]" in inodes
    ]


@pytest.mark.cluster
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_the_sandbox_stays_on_loopback_and_leaves_nothing_behind(signal_number):
    command = [
        sys.executable,
        "-m",
        "kconsole",
        "sandbox",
        "--empty",
        "--",
        "sh",
        "-c",
        'echo "$KUBECONFIG"; cd "${KUBECONFIG%/*}"; exec sleep 600',
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        folder = Path(process.stdout.readline().strip()).parent
        sockets = socket_addresses(processes_in(folder))
        process.send_signal(signal_number)
    assert len(sockets) >= 3
    assert {local for local, _ in sockets} == {"0100007F"}
    assert {remote for _, remote in sockets} <= {"0100007F", "00000000"}
    while processes_in(folder) or folder.exists():  # Until the test's own time limit.
        time.sleep(0.05)


def test_nothing_answers_without_the_token(cluster):
    server = json.loads(cluster.box.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    tls = ssl.create_default_context(cafile=cluster.box.folder / "ca.crt")
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for url in (f"{server}/version", f"{os.environ['AWS_ENDPOINT_URL']}/clusters"):
        with pytest.raises(urllib.error.HTTPError, match=r"40[13]"):
            urllib.request.urlopen(url, context=tls)


def test_a_platform_with_no_build_is_told_what_to_use(kconsole, monkeypatch):
    monkeypatch.setattr(binaries.sys, "platform", "freebsd14")
    assert "kind, minikube or k3d" in kconsole("sandbox", "--", "true", code=1).err


def test_a_folder_of_binaries_must_be_complete(kconsole):
    assert "lacks etcd" in kconsole("sandbox", "--binaries", ".", "--", "true", code=2).err


@pytest.mark.cluster
def test_the_wheel_runs_the_manuals_commands_from_an_empty_folder():
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path("dist").absolute()],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = Path("dist").iterdir()
    zipfile.ZipFile(wheel).extractall("site")
    package = Path("site/kconsole").absolute()
    assert all(
        (package / name).exists()
        for name in ("py.typed", "tui/console.tcss", "_data/themes/dark.toml")
    )

    def examples(page, language):
        return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)

    Path("example.py").write_text(examples("docs/commands.md", "python")[0])
    readme_commands = [
        line.partition("#")[0]
        for line in examples("README.md", "sh")[1].splitlines()
        if re.match(r"kconsole (plan|apply|undo)", line)
    ]
    script = [
        f"python -c 'import kconsole; assert kconsole.__file__.startswith(\"{package}\")'",
        'cp -r "$KCONSOLE_SAMPLES" sample_states',
        "cp -r sample_states/idem app && rm app/main.sls app/params.yaml",
        *examples("docs/commands.md", "sh"),
        *(line if "plan" in line else f"{line} --yes" for line in readme_commands),
        "python example.py",
        "_KCONSOLE_COMPLETE=bash_complete COMP_WORDS='kconsole de' COMP_CWORD=1 kconsole",
        "kconsole --version",
    ]
    environment = {
        **os.environ,
        "PYTHONPATH": str(package.parent),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    done = subprocess.run(
        ["kconsole", "sandbox", "--", "sh", "-ec", "\n".join(script)],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert all(
        part in done.stdout
        for part in (
            "1 changed.",
            "demo-coredns:",
            "name: WORKERS",
            "plain,describe",
            "kconsole 0.",
        )
    )
