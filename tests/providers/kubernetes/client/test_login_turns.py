"""The credential plugins of several contexts ask one at a time, and hold up none that does not."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from kconsole.model.errors import TargetError
from kconsole.model.provider import LoginPrompt
from kconsole.providers.kubernetes.client.exec_plugin import ExecPlugin
from kconsole.providers.kubernetes.client.kubeconfig import Context
from kconsole.providers.kubernetes.client.login_turns import LoginTurns

ANSWER = json.dumps({"apiVersion": "v", "status": {"token": "t"}})


def log_in(name, script, login, turns):
    spec = {"apiVersion": "v", "command": "sh", "args": ["-c", f"{script}; echo '{ANSWER}'"]}
    plugin = ExecPlugin(Context(name, {}, {"exec": spec}), login, turns)
    return asyncio.create_task(plugin.credential())


async def test_a_second_prompt_waits_for_the_first_login_and_a_silent_plugin_does_not():
    said, turns = asyncio.Queue(), LoginTurns()
    login = LoginPrompt(said.put_nowait)

    def asking(name):
        script = (
            f"echo open {name} >&2; touch {name}.asked; until [ -e {name} ]; do sleep .01; done"
        )
        return log_in(name, script, login, turns)

    eu = asking("eu")
    assert await said.get() == "open eu"
    us = asking("us")
    await log_in("ap", "until [ -e us.asked ]; do sleep .01; done", login, turns)
    assert said.empty()
    await asyncio.to_thread(Path("eu").touch)
    assert await said.get() == "open us"
    await asyncio.to_thread(Path("us").touch)
    await asyncio.gather(eu, us)


@pytest.mark.parametrize(("asks_once", "times"), [(True, 1), (False, 2)])
async def test_in_a_fleet_a_failed_login_does_not_take_the_terminal_again(asks_once, times):
    lent, turns = [], LoginTurns()
    turns.asks_once = asks_once

    @asynccontextmanager
    async def terminal():
        lent.append("eu")
        yield

    for _ in range(2):
        with suppress(TargetError):
            await log_in("eu", "exit 1", LoginPrompt(terminal=terminal), turns)
    assert len(lent) == times
