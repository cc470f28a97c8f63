"""Stock kubectl against the simulated node, so that it and our client share no mistake."""

import random
import re
import zlib
from contextlib import suppress

from kconsole.sandbox.kubelet import spdy
from tests.support.objects import pod
from tests.support.site import fetch
from tests.support.terminal import Terminal


def on_terminal(kubectl, *arguments, **options):
    return Terminal(kubectl.tools / "kubectl", "-n", kubectl.namespace, *arguments, **options)


def test_the_dictionary_has_the_checksum_that_streams_name_it_by():
    assert zlib.adler32(spdy.DICTIONARY) == 0xE3C6A7C2


def test_kubectl_exec(kubectl):
    kubectl.start(pod())
    assert kubectl("exec", "web", "--", "echo", "a  b") == "a  b\n"
    assert (
        kubectl("exec", "-i", "web", "--", "sh", stdin="hostname\necho 1; echo 2\n")
        == "web\n1\n2\n"
    )
    with on_terminal(kubectl, "exec", "-it", "web", "--", "sh", size=(90, 30)) as terminal:
        terminal.until("web:/#")
        terminal.type("stty size\r")
        terminal.until("30 90")
        terminal.type("exit 3\r")
        assert terminal.exit_code() == 3


def test_kubectl_port_forward(kubectl):
    kubectl.start(pod())
    with on_terminal(
        kubectl, "port-forward", "--address=127.0.0.1", "web", ":80", ":81"
    ) as terminal:
        terminal.until("-> 81")
        served, closed = map(int, re.findall(r"127.0.0.1:(\d+)", terminal.text))
        assert fetch(served) == b"Hello from web (simulated)\n"
        assert fetch(served, "/bytes/100000") == random.Random(100_000).randbytes(100_000)
        with suppress(ConnectionError):
            fetch(closed)
        terminal.until("refused")


def test_kubectl_logs_with_options(kubectl):
    kubectl.start(pod("web", "app:chatty"))
    whole = kubectl("logs", "web", "--timestamps").splitlines()
    last = kubectl("logs", "web", "--tail=3", "--timestamps").splitlines()
    assert len(last) == 3
    assert all(re.match(r"\d{4}-\S+\.\d{9}Z request \d+:", each) for each in last)
    assert whole[-1].partition(" ")[0] <= last[-1].partition(" ")[0]
    second = whole[-1][:19]
    since = kubectl("logs", "web", f"--since-time={second}Z", "--timestamps").splitlines()
    assert since[0] == next(each for each in whole if each.startswith(second))
