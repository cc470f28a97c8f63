"""`--debug`, and what is printed when kconsole itself fails."""

import base64
import json
import logging
import re
import subprocess
import sys

import pytest

from kconsole import log, settings
from kconsole.cli import main
from kconsole.tasks import start_task
from kconsole.workspace.workspace import Workspace
from tests.support.objects import config_map, file, secret
from tests.support.terminal import on_terminal

LOG_LINE = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} \w+: .*", re.MULTILINE)


@pytest.mark.parametrize("name", main.kconsole.commands)
def test_every_command_takes_debug_and_it_turns_the_log_on(name):
    command = main.kconsole.commands[name]
    required = [param.name for param in command.params if param.required]
    logger = logging.getLogger("kconsole.anything")
    with log.logging_to():
        assert not command.make_context(name, [*required]).params["debug"]
        assert not logger.isEnabledFor(logging.DEBUG)
        assert command.make_context(name, ["--debug", *required]).params["debug"]
        assert logger.isEnabledFor(logging.DEBUG)


def test_the_log_goes_to_stderr_and_holds_no_secret_or_token(kconsole_ns, kubectl):
    token = json.loads(kubectl.box.kubeconfig.read_text())["users"][0]["user"]["token"]
    password = "correct-horse-battery"
    ran = kconsole_ns("apply", file(secret(password=password)), "--yes", "--debug", "-o", "json")
    assert ran.only["outcome"] == "ok"
    assert any("/secrets/login" in logged for logged in LOG_LINE.findall(ran.err)), ran.err
    for private in (password, base64.b64encode(password.encode()).decode(), token):
        assert private not in ran.text


def test_without_debug_nothing_is_logged_even_after_a_command_with_it(kconsole_ns):
    assert LOG_LINE.search(kconsole_ns("plan", file(config_map()), "--debug").err)
    assert not LOG_LINE.search(kconsole_ns("apply", "app.yaml", "--yes").text)


def test_the_console_logs_to_a_file_and_names_it_on_exit(ns):
    path = file(config_map("listed"))
    with on_terminal(path, "--debug", "-n", ns, size=(200, 40)) as terminal:
        terminal.until("listed")
        terminal.type(":quit\r")
        assert terminal.exit_code() == 0
        (log_file,) = (settings.state_folder() / "logs").iterdir()
        terminal.until(f"The debug log is in {log_file}")
    assert LOG_LINE.search(log_file.read_text())
    assert not re.search(rb"\d\d:\d\d:\d\d\.\d{3} \w+: ", terminal.raw)


def test_a_background_tasks_failure_is_printed_without_debug(kconsole, monkeypatch):
    async def fail():
        raise ValueError

    async def close_after_a_failure(_workspace):
        with pytest.raises(ValueError):
            await start_task(fail(), "doomed")

    monkeypatch.setattr(Workspace, "close", close_after_a_failure)
    assert "The background task 'doomed' failed. Unexpected ValueError" in kconsole("history").err


def test_a_crash_shows_the_frames_inside_a_group_and_no_message():
    program = """
from kconsole.cli import main

def read_the_body():
    raise KeyError("hunter" + "2")

def execute(arguments):
    try:
        read_the_body()
    except KeyError as error:
        raise ExceptionGroup("hunter" + "2", [error]) from None

main.execute = execute
main.main()
"""
    crashed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert crashed.returncode == 1
    assert crashed.stderr.startswith("Unexpected ExceptionGroup")
    assert "KeyError" in crashed.stderr and "in read_the_body" in crashed.stderr
    assert "hunter2" not in crashed.stderr


def test_execute_lets_an_unexpected_exception_through(kconsole, monkeypatch):
    monkeypatch.setattr(Workspace, "close", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        kconsole("history")
