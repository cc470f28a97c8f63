"""Copying, attaching and a node's shell, through the real kubelet and containerd."""

import asyncio
import hashlib
import random
from pathlib import Path

import pytest

from kconsole import settings
from kconsole.model.errors import TargetError
from kconsole.model.streams import TerminalSize
from kconsole.tasks import wait_at_most
from tests.node.test_streams import opened
from tests.support.console import opened as console
from tests.support.node.machine import PATIENCE_SECONDS
from tests.support.node.workloads import IMAGE, container, pod
from tests.support.objects import write
from tests.support.terminal import on_terminal

pytestmark = pytest.mark.whole_set


def inside(kubectl, script):
    return kubectl("exec", "server", "--", "sh", "-c", script)


def unheard(done, total):
    pass


async def test_a_folder_goes_there_and_back_byte_for_byte(server, tmp_path):
    large = random.Random(1).randbytes(3 * 2**20)
    write("-odd name/inner/é; id.txt", "text")
    Path("-odd name/large.bin").write_bytes(large)
    (back := tmp_path / "back").mkdir()
    up, down = [], []
    async with opened(server) as (target, _, app):
        assert not await target.may_exist(app, "/tmp/-odd name")
        sent = await target.upload(app, tmp_path / "-odd name", "/tmp", lambda *at: up.append(at))
        assert await target.may_exist(app, "/tmp/-odd name")
        assert hashlib.sha256(large).hexdigest() in inside(server, "sha256sum /tmp/-odd*/large.bin")
        got = await target.download(app, sent.path, back, lambda *at: down.append(at))
        again = await target.download(app, "/tmp/-odd name/large.bin", back / "-odd name", unheard)
    assert (sent.files, sent.size) == (got.files, got.size) == (2, len(large) + 4)
    assert (back / "-odd name/large.bin").read_bytes() == large
    assert (back / "-odd name/inner/é; id.txt").read_text() == "text"
    assert again.path.endswith("large.bin.1")
    for reports in (up, down):
        assert len(reports) > 10
        assert reports[-1][0] == pytest.approx(reports[-1][1], rel=0.05)


async def test_links_arrive_as_files_and_a_failed_copy_leaves_nothing(server, tmp_path):
    inside(server, "mkdir /tmp/l; cd /tmp/l; echo a > a; ln -s a b; ln -s /nowhere c; mkfifo d")
    async with opened(server) as (target, _, app):
        got = await target.download(app, "/tmp/l", tmp_path, unheard)
        with pytest.raises(TargetError, match=r"Nothing was copied.*No such file"):
            await target.download(app, "/tmp/missing", tmp_path, unheard)
        with pytest.raises(TargetError, match=r"The copy failed.*No such file"):
            await target.upload(app, tmp_path / "l", "/missing", unheard)
    assert {str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*")} == {"l", "l/a", "l/b"}
    assert (tmp_path / "l/b").read_text() == "a\n" and not (tmp_path / "l/b").is_symlink()
    assert "./l/c" in str(got.left_out) and "l/d: it is no plain file" in str(got.left_out)


async def test_an_image_without_tar_is_named_as_the_cause(kubectl, tmp_path):
    kubectl.start(pod("bare", container(image="localhost/noshell:1", command=None)))
    async with opened(kubectl, "pod/bare") as (target, _, app):
        with pytest.raises(TargetError, match="has no tar"):
            await target.download(app, "/etc", tmp_path, unheard)


async def test_the_console_copies_both_ways_and_asks_before_it_overwrites(server):
    write("note.txt", "mine")
    inside(server, "echo theirs > /tmp/note.txt")
    async with console(namespace=server.namespace) as ui:
        await ui.go("po", "Running")
        await ui.keys("T", "'/tmp/note.txt'", "enter")
        await ui.until("Copied 1 file, 7 bytes", "note.txt.1")
        await ui.keys("U", "'note.txt'", "enter")
        await ui.until("Overwrite /tmp/note.txt")
        await ui.keys("y")
        await ui.until("Copied 1 file, 4 bytes, to /tmp/note.txt")
    assert Path("note.txt.1").read_text() == "theirs\n"
    assert inside(server, "cat /tmp/note.txt") == "mine"


class Conversation:
    """A terminal that types until it is shown a text, and then detaches."""

    def __init__(self, typed, awaited):
        self.typed, self.awaited, self.shown, self._seen = typed, awaited, b"", asyncio.Event()

    async def input(self):
        yield TerminalSize(90, 30)
        while not self._seen.is_set():
            yield self.typed
            await wait_at_most(self._seen, 2)

    async def write(self, data):
        self.shown += data
        if self.awaited in self.shown:
            self._seen.set()


@pytest.mark.parametrize("tty", [True, False])
async def test_attaching_talks_to_the_containers_own_process_and_leaves_it_running(tty, kubectl):
    script = 'while read word; do echo "${$} heard $word"; done'
    kubectl.start(pod("talk", container(script, stdin=True, tty=tty)))
    async with opened(kubectl, "pod/talk") as (target, resource, app):
        for word in (b"one", b"two"):
            terminal = Conversation(word + b"\r", b"1 heard " + word + b"\r\n")
            async with asyncio.timeout(60):
                await target.attach(app, target.attachment(resource, "app"), terminal)
            assert terminal.awaited in terminal.shown
    assert kubectl.get("pod/talk")["status"]["containerStatuses"][0]["restartCount"] == 0


def test_the_console_attaches_to_a_process_that_takes_no_input(server):
    with on_terminal("-n", server.namespace, "-c", "po") as terminal:
        terminal.until("Running")
        terminal.type("a")
        terminal.until("it takes no input")
        terminal.until("tick")
        terminal.type("\x03")
        terminal.until("RESTARTS")


@pytest.mark.parametrize("end", ["exit", "hang up"])
def test_a_nodes_shell_is_planned_is_root_there_and_leaves_no_pod(end, node, kubectl):
    write(settings.settings_file(), '[contexts."*"]\nprotected = true')
    node.run("echo on-the-node > /run/mark")
    kubectl.wait("serviceaccount/default", "create")
    with on_terminal("-c", "nodes") as terminal:
        terminal.until("localhost")
        terminal.type(f"s{IMAGE}\t{kubectl.namespace}\r")
        terminal.until("a apply")
        assert "it is root on node localhost" in terminal.text
        assert kubectl.pods() == []
        terminal.type("a")
        terminal.until("Type 'sandbox'")
        terminal.type("sandbox\r")
        terminal.until("you are root on the node", PATIENCE_SECONDS)
        terminal.until("# ")
        terminal.type("echo $(cat /run/mark) as $(id -u) beside $(pidof kubelet | wc -w)\r")
        terminal.until("on-the-node as 0 beside 1")
        if end == "exit":
            terminal.type("exit\r")
            terminal.until("Nodes")
        else:
            terminal.hang_up()
        node.until(lambda: kubectl.pods() == [], "the shell's pod to go")
