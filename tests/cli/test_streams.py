"""Commands whose standard streams are closed, full or taken, and whose terminal hangs up."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support.objects import config_map, deployment, file
from tests.support.terminal import Terminal

KCONSOLE = (sys.executable, "-m", "kconsole")


def shell(arguments):
    command = f"{shlex.join(KCONSOLE)} {arguments}"
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=False)


def test_a_reader_that_has_gone_does_not_stop_a_run(kubectl, ns):
    reading, writing = os.pipe()
    os.close(reading)
    command = (*KCONSOLE, "apply", file(deployment(), config_map()), "-n", ns, "--yes")
    ran = subprocess.run(command, stdout=writing, stderr=writing, check=False)
    os.close(writing)
    assert ran.returncode == 0
    assert kubectl.get("deploy/web")["status"]["availableReplicas"] == 1


@pytest.mark.parametrize(
    ("redirection", "cause"),
    [("> /dev/full", "No space left on device"), (">&-", "Bad file descriptor")],
)
def test_output_that_is_lost_is_reported_in_one_line_and_fails(redirection, cause):
    ran = shell(f"history -o json {redirection}")
    assert (ran.returncode, ran.stderr) == (
        1,
        f"The command ran to its end, but its output was lost: {cause}.\n",
    )


@pytest.mark.parametrize("redirection", ["2> /dev/full", "2>&- <&-"])
def test_messages_that_are_lost_change_no_exit_code(redirection):
    assert shell(f"undo no-such-run {redirection}").returncode == 2


def test_a_hangup_cancels_a_run_and_the_results_say_what_was_done(ns):
    command = (*KCONSOLE, "apply", file(deployment(image="web:bad")), "-n", ns, "--yes")
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        assert "deployment" in process.stderr.readline()
        process.send_signal(signal.SIGHUP)
        out, _ = process.communicate()
    assert (process.returncode, "written, but not seen to be ready" in out) == (130, True)


def test_with_states_on_standard_input_it_asks_on_the_terminal(kubectl, ns):
    pipeline = f"cat {file(config_map())} | {shlex.join(KCONSOLE)} apply - -n {ns}"
    with Terminal("sh", "-c", pipeline) as terminal:
        terminal.until("Apply this to sandbox? [y/N]")
        terminal.type("y\r")
        assert terminal.exit_code() == 0
    assert kubectl.get("cm/settings")
