"""A shell in a pod, and the user's own commands: both borrow a real terminal."""

import json
import sys
from pathlib import Path

import pytest

from kconsole import settings
from kconsole.model.errors import InputError
from kconsole.model.user_command import UserCommand
from tests.support.console import opened
from tests.support.kubectl import limited
from tests.support.objects import config_map, deployment, pod, write
from tests.support.terminal import on_terminal

RECORD = "import json, sys; json.dump(sys.argv[1:], open('ran', 'w')); print('recorded')"


def configure(rule="", more=""):
    arguments = json.dumps([sys.executable, "-c", RECORD, "{name}; id", "{namespace}", "{context}"])
    command = f'[commands.note]\nkey = "N"\nkinds = ["po"]\nargs = {arguments}\n{more}'
    write(settings.settings_file(), f"[contexts.sandbox]\n{rule}\n{command}")


def test_a_shell_follows_the_terminals_size_and_returns_to_a_list_that_went_on(kubectl, ns):
    kubectl.start(pod("web", "app:1", "proxy:1"))
    with on_terminal("-n", ns, size=(100, 30)) as terminal:
        terminal.until("No Deployments")
        terminal.type(":po\r")
        terminal.until("2/2")
        terminal.type("s")
        terminal.until("Shell in")
        terminal.type("j\r?")  # What is typed too early must not act on the console afterwards.
        terminal.until("web › proxy")
        terminal.until("web:/#")
        terminal.type("half\x03stty size\r")
        terminal.until("30 100")
        kubectl.start(pod("added"))
        terminal.resize(120, 35)
        while "35 120" not in terminal.text:
            terminal.type("stty size\r")
            assert terminal.read(1)
        terminal.type("exit 2\r")
        terminal.until("exit code 2")
        terminal.until("added")
        assert "Anywhere" not in terminal.text
        terminal.type(":q\r")
        assert terminal.exit_code() == 0


async def test_an_image_with_no_shell_gets_a_debug_container_through_a_plan(kubectl, ns):
    kubectl.start(pod("web", "app:distroless"))
    async with opened(namespace=ns) as ui:
        await ui.go("po", "Running")
        await ui.keys("s")
        await ui.until("neither bash nor sh", "busybox")
        await ui.keys("enter")
        await ui.apply("verified by the server", "targetContainerName: app", "cannot be undone")
        (debugger,) = kubectl.get("pod/web")["spec"]["ephemeralContainers"]
        assert kubectl("exec", "web", "-c", debugger["name"], "--", "echo", "in") == "in\n"
        await ui.keys("u")
        await ui.until("not undone")


@pytest.mark.parametrize("key", ["s", "N"])
@pytest.mark.parametrize(
    ("rule", "said"), [("readonly", "is read-only"), ("protected", "Type 'sandbox'")]
)
async def test_a_contexts_guards_apply(key, rule, said, kubectl, ns):
    kubectl.start(pod())
    configure(f"{rule} = true")
    async with opened(namespace=ns) as ui:
        await ui.go("po", "Running")
        await ui.keys(key)
        await ui.until(said, "could change it")
    assert not Path("ran").exists()


async def test_a_missing_verb_is_named(kubectl, ns):
    kubectl.start(pod())
    user = limited(kubectl, "get,list,watch", "pods,deployments")
    async with opened(namespace=ns, kubeconfig=str(user)) as ui:
        await ui.go("po", "Running")
        await ui.until(gone=["s shell"])
        await ui.keys("s")
        await ui.until("needs the verb 'get' on pods/exec")


def test_a_command_that_only_reads_runs_on_its_kinds_with_no_shell(kubectl, ns):
    kubectl.start(pod(), config_map())
    configure("readonly = true", "writes = false")
    with on_terminal("-n", ns) as terminal:
        terminal.until("No Deployments")
        terminal.type("N:po\r")
        terminal.until("N note")
        assert not Path("ran").exists()
        terminal.type("N")
        terminal.until("exit code 0")
        terminal.type(" ")
        terminal.until("Running")
    assert json.loads(Path("ran").read_text()) == ["web; id", ns, "sandbox"]


def test_a_name_never_becomes_an_option():
    command = UserCommand(name="x", args=("tool", "--of={name}", "{.spec}", "{{end}}", "{name}"))
    assert command.arguments({"name": "a"}) == ["tool", "--of=a", "{.spec}", "{{end}}", "a"]
    with pytest.raises(InputError, match="taken for an option"):
        command.arguments({"name": "--all"})


async def test_moving_one_action_leaves_the_other_on_their_shared_key(kubectl, ns):
    kubectl.start(deployment())
    write(settings.settings_file(), '[keys]\nscale = "S"\npause = "P"')
    async with opened(namespace=ns, size=(160, 45)) as ui:
        await ui.until("web:1")
        await ui.keys("S")
        await ui.until("Scale deployment")
        await ui.keys("escape", "P")
        await ui.until("Plan: pause deployment")
        await ui.go("po", "Running")
        assert ui.app.screen.active_bindings["s"].binding.id == "shell"
