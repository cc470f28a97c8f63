"""A seeded run of random keys, by a user who may do anything in one namespace and nothing else."""

import asyncio
import random
import string

import pytest

from kconsole.tui.app import Console
from kconsole.tui.screens.plan import PlanScreen
from tests.support.console import opened
from tests.support.kubectl import limited
from tests.support.objects import config_map, deployment, file, secret, service, workload

KEYS = 2000
SINGLE_KEYS = [
    *string.ascii_lowercase,
    *"AGIJNORS0123/:!?-=(*\\ä",
    *["space", "tab", "shift+tab", "backspace", "left", "right", "up", "down", "pagedown"],
    *(f"ctrl+{letter}" for letter in "abdfprstwz"),
    *["enter", "escape"] * 6,
]
COMMANDS = [
    "deploy",
    "po",
    "sts",
    "cm",
    "secret",
    "svc",
    "events",
    "changes",
    "history",
    "ctx",
    "apps",
    "capacity",
    "who-can get secrets",
    "reach deploy/cart svc/web:80",
]
# Single keys alone would hardly ever get past a plan.
TO_A_PLAN = [
    ["r"],
    ["s", "2", "enter"],
    ["i", *"x:crash", "enter"],
    ["h", "enter"],
    ["ctrl+d"],
    ["u"],
]
SIZES = [(80, 24), (160, 45), (110, 40), (30, 8)]


def next_keys(dice):
    roll = dice.random()
    if roll < 0.04:
        return ["escape", "y", ":", *dice.choice([*COMMANDS, "states"]), "enter"]
    if roll < 0.08:
        return ["escape", "y", ":", *"dp", "enter", *dice.choice(TO_A_PLAN), "a"]
    return [dice.choice(SINGLE_KEYS)]


@pytest.mark.timeout(900)
async def test_random_keys_reach_writes_and_never_crash(kubectl, ns, monkeypatch):
    monkeypatch.setattr(Console, "action_quit", lambda _: asyncio.sleep(0))
    objects = (
        *(deployment(name) for name in ("cart", "web")),
        *(workload("StatefulSet", "db", "db:1"), config_map(a="1"), secret(b="2"), service()),
    )
    kubectl.apply(*objects)
    resources = "deployments,replicasets,statefulsets,controllerrevisions,pods,pods/log,events"
    verbs = "get,list,watch,create,patch,update,delete"
    user = limited(kubectl, verbs, f"{resources},configmaps,secrets,services")
    dice, pressed = random.Random(15), 0
    async with opened(file(*objects), namespace=ns, kubeconfig=str(user)) as ui:
        while pressed < KEYS:
            *keys, last = next_keys(dice)
            if keys:
                await ui.keys(*keys)
            if last == "a" and isinstance(plan := ui.app.screen, PlanScreen):
                await ui.until(gone=["Asking the server"] if plan.size.width > 30 else [])
            await ui.keys(last)
            assert ui.app.is_running, ui.app.exit_messages
            before, pressed = pressed, pressed + len(keys) + 1
            if before // 250 != pressed // 250:
                kubectl.apply(*objects)
                await ui.pilot.resize_terminal(*dice.choice(SIZES))
        written = [run for run in ui.app.workspace.history.runs() if run.written]
    assert len(written) >= 5
