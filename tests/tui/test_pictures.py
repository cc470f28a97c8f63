"""Pictures of every screen: at 80x24 and 160x45, in the dark and the light theme."""

import asyncio
import importlib
import pkgutil
import re
import time
from dataclasses import replace
from pathlib import Path

import pytest
from pytest_textual_snapshot import SVGImageExtension
from textual.widgets import Input

import kconsole
from kconsole import settings
from kconsole.display import timeline
from kconsole.model import text
from kconsole.model.timeline import Sign
from kconsole.providers.kubernetes.kinds import events
from kconsole.sandbox.sandbox import Sandbox
from kconsole.tui.screens import changes, run, viewers
from kconsole.yamlio.writer import dump_yaml
from tests.support import scene
from tests.support.console import TIMEOUT_SECONDS, Driver, console, opened
from tests.support.kubectl import Kubectl
from tests.support.objects import file, obj, service, write

pytestmark = pytest.mark.cluster

STORED = Path(__file__).parent / "__snapshots__/test_pictures"
REST_SECONDS = 4
SIZES = ((80, 24), (160, 45))
DIFFERS_EACH_TIME = {
    r"terminal-\d+": "terminal",
    r"(?<=[4-9b-f]{4}-)[b-z2-9]{5}(?![a-zA-Z0-9-])": "xxxxx",
    r"(?<=[4-9b-f]{4}-)[b-z2-9]{1,4}…": "…",
    r"(?<=127.0.0.1:)\d{5}": "54321",
    r"(?<=as&#160;of&#160;)\d\d:\d\d:\d\d": "12:00:00",
    r"\d{8}-\d{6}-\w{5}": "20260101-120000-00000",
    r"\d{4}-\d\d-\d\d&#160;\d\d:\d\d(?!:)": "2026-01-01&#160;12:00",
}
BROKEN = "=1 problem"
IMAGE = ("j", "i", "'payments/fraud-detection-worker:2026.12.1'")
# The keys that lead to each screen, and what it shows once it is complete.
# "=text" among the keys waits for that text.
SCREENS = {
    "deployments": ((), "Events"),
    "pods": ((":", "'po'", "enter", "S"), "CrashLoopBackOff"),
    "all_columns": (("ctrl+w", "right"), "SELECTOR"),
    "go_to": (("z", ":", "'s'"), "tab: statefulsets"),
    "empty": ((":", "'jobs'", "enter"), "No Jobs"),
    "menu": (("z", "x"), "Copy its name"),
    "palette": (("z", "ctrl+p", "'roll'"), "List its revisions"),
    "edit": (
        ("j", "e", "ctrl+f", "'image:'", "enter", "backspace", "5"),
        "restarts 2 pods",
        "Container image name",
    ),
    "edit_error": (
        ("j", "e", "ctrl+f", "'replicas:'", "enter", "x", "enter", "'pasued: true'"),
        "must be a whole number",
        "writes paused",
        "Did you mean",
    ),
    "edit_suggestions": (
        ("j", "e", "ctrl+g", "'image'", "enter", "enter", "'rea'", "tab"),
        "tab accepts",
        "HTTPGet specifies",
    ),
    "quick_edit": (("z", "j", "i"), "Image of"),
    "plan": ((*IMAGE, "enter"), "a apply"),
    "variables": (("v", "n", "'DEBUG=true'", "enter"), "added"),
    "yaml": ((":", "'secret /ledger'", "enter", "y", "/", "'data'", "enter"), "(hidden)"),
    "details": (("d",), "Strategy"),
    "related": (("t",), "Used by", "Service checkout-api"),
    "logs": ((":", "'po'", "enter", "S", "l"), "waiting: CrashLoopBackOff"),
    "forward": (("z", "F"), "LOCAL:REMOTE"),
    "forwards": (("F", "=LOCAL:", "':80'", "enter", "=⇄", ":", "'pf'", "enter"), "CONNECTIONS"),
    "problems": (("!",), "After    deployment", "Log      fatal", "● live"),
    "evidence": (
        ("!", "=● live", "=After    deployment", "=Log      fatal", "enter"),
        "› Evidence",
    ),
    "no_problems": ((":", "'problems default'", "enter"), "No problems in default"),
    "revisions": (("h",), "Going back to it changes"),
    "rollback": (("h", "enter"), "a apply"),
    "changes": ((":", "'changes'", "enter", "=problem began", "/", "'image'", "enter"), "u plans"),
    "apps": ((":", "'apps'", "enter"), "app 1.0.0", "deployment checkout-api"),
    "app_revisions": ((":", "'apps'", "enter", "=app 1.0.0", "h"), "Changes from revision 1"),
    "app_objects": ((":", "'apps'", "enter", "=app 1.0.0", "h", "y"), "kind: Deployment"),
    "addons": (("z", ":", "'addons'", "enter"), "v1.12.4"),
    "nodegroups": (("z", ":", "'nodegroups'", "enter"), "t3.medium"),
    "containers": ((":", "'po'", "enter", "S", "enter"), "LAST-EXIT"),
    "values": ((":", "'secret /ledger'", "enter", "x"), "hunter22"),
    "nodes": ((":", "'nodes'", "enter", "z"), "CPU-REQ"),
    "who_can": ((":", "'who-can delete secrets'", "enter"), "Only RBAC"),
    "reach": ((":", "'reach sts/ledger-database svc/checkout-api:81'", "enter"), "Stopped at"),
    "capacity": ((":", f"'capacity {scene.NAMESPACE}'", "enter"), "by requests alone"),
    "contexts": ((":", "'ctx'", "enter"), "selected"),
    "help": (("?",), "Anywhere"),
}


@pytest.fixture(scope="module")
def staged(tools, tmp_path_factory):
    with Sandbox(delay=0.1, samples=True) as box, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("scene"))
        box.upgraded_at = scene.stage(Kubectl(tools, box))
        patch.undo()
        yield box


@pytest.fixture(scope="module")
def all_imported():
    """Import every module, since one that is first imported under a stopped clock would keep it."""
    for module in pkgutil.walk_packages(kconsole.__path__, "kconsole."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)


@pytest.fixture
def team(all_imported, staged, use_sandbox, monkeypatch):
    """Point the environment at the staged cluster, and stop every clock that a picture shows."""
    kubectl = use_sandbox(staged)
    kubectl.namespace = scene.NAMESPACE
    monkeypatch.setenv("KUBECONFIG", scene.kubeconfig_with_long_names(staged, ".kubeconfig"))
    monkeypatch.setattr(text, "format_age", lambda _: "4m")
    monkeypatch.setattr(run, "format_clock", lambda seconds: "9:18" if seconds > 300 else "0:42")
    monkeypatch.setattr(events, "parse_time", lambda _: 1)
    fixed = {"uid": "0", "resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    monkeypatch.setattr(
        viewers, "dump_yaml", lambda body: dump_yaml(body | {"metadata": body["metadata"] | fixed})
    )
    read, at = changes.TimelineReader.read, staged.upgraded_at

    async def in_two_moments(*arguments, **options):
        found = await read(*arguments, **options)
        moved = [replace(each, time=at + (each.time >= at)) for each in found.changes]
        problems = [each for each in found.observations if each.sign is not Sign.CONTAINER_DIED]
        problems = [replace(each, time=at + 2) for each in problems]
        coverage = [replace(each, gaps=()) for each in found.coverage]
        return replace(found, changes=moved, observations=problems, coverage=coverage)

    monkeypatch.setattr(changes.TimelineReader, "read", in_two_moments)
    monkeypatch.setattr(timeline, "clock", lambda _: "2026-01-01 14:02:11 UTC")
    monkeypatch.setattr(timeline, "short_clock", lambda _: "14:02:11")
    return kubectl


async def take_picture(ui, theme):
    ui.app.theme = theme
    await ui.pilot.pause()
    ui.app.stylesheet.update(ui.app.screen)  # An open palette does not follow by itself.
    await ui.pilot.pause(0.02)
    picture = ui.app.export_screenshot(simplify=True)
    for pattern, same in DIFFERS_EACH_TIME.items():
        picture = re.sub(pattern, same, picture)
    return picture


@pytest.fixture
def pictures(snapshot, request):
    """Return a function that compares the screen, in each size and theme, with its picture."""

    async def settled(ui, theme, name):
        """Take pictures until one is the stored one, or else until the screen has come to rest."""
        stored = STORED / f"{request.node.name}[{name}].svg"
        picture, since = None, 0
        while not since or time.monotonic() < since + REST_SECONDS:
            if picture != (picture := await take_picture(ui, theme)):
                since = time.monotonic()
            if stored.exists() and picture == stored.read_text():
                break
        return picture

    async def compare(ui, scene=""):
        differing = []
        for field in ui.app.screen.query(Input):
            field.cursor_blink = False
        for width, height in reversed(SIZES):
            await ui.pilot.resize_terminal(width, height)
            await ui.until_editor_is_current()
            for theme in ("dark", "light"):
                name = f"{scene}{width}x{height}-{theme}"
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    picture = await settled(ui, theme, name)
                if picture != snapshot(name=name, extension_class=SVGImageExtension):
                    differing.append(f"{write(f'{name}.svg', picture).absolute()}\n{ui.text}")
        assert not differing, "\n".join(differing)

    return compare


async def follow(ui, keys, *shown):
    for key in keys:
        await (ui.until(key[1:]) if key.startswith("=") else ui.keys(key))
    await ui.until(*shown)


def on_team(*paths, namespace=scene.NAMESPACE, **selection):
    return opened(*paths, namespace=namespace, size=SIZES[-1], **selection)


@pytest.mark.parametrize("name", SCREENS)
async def test_screen(name, team, pictures):
    # The samples of AWS are in another region than the one that the context names.
    async with on_team(region="us-east-1" if name in ("addons", "nodegroups") else "") as ui:
        await follow(ui, (BROKEN, "=after:", "=v1."))
        await follow(ui, *SCREENS[name])
        await pictures(ui)


def release_files():
    """Write a release that restarts two workloads alike, breaks a Service and has a typo."""
    live = (
        scene.app("fraud-detection-worker", "2026.11.30-9f3c2ab", replicas=2),
        scene.app("settlement-reconciliation-scheduler", "4.18.2"),
    )
    for each in live:
        each["spec"]["template"]["spec"] = each["spec"]["template"]["spec"] | {
            "terminationGracePeriodSeconds": 60
        }
    misdirected = service("checkout-api", selector={"app": "checkout"})
    file(scene.settings(timeout="30s"), misdirected, *live, name="release/payments.yaml")
    file(scene.config_map("feature-flags"), obj("v1", "Servce", "ledger"), name="release/new.yaml")
    return "release"


@pytest.mark.parametrize("name", ["states", "plan_of_many"])
async def test_files(name, team, pictures):
    async with on_team(release_files()) as ui:
        await follow(ui, (), "drifted", "missing", "invalid")
        if name == "plan_of_many":
            await follow(ui, ("p", "=Read first", "j"), "selects no pods")
        await pictures(ui)


async def test_a_failed_rollout(team, pictures):
    team.namespace = namespace = "payments-canary"
    team("create", "namespace", namespace)
    try:
        team.apply(scene.settings(), scene.checkout("2026.12.3"))
        team("rollout", "status", "deploy/checkout-api")
        team("delete", "events", "--all")
        path = file(scene.settings(timeout="30s"), scene.checkout("crash"), name="release.yaml")
        async with on_team(path, namespace=namespace) as ui:
            await follow(ui, ("=drifted", "p", "=a apply", "a"), "Log: fatal: cannot open", "×3")
            await pictures(ui, "run-")
            await ui.pilot.resize_terminal(*SIZES[-1])
            await follow(ui, ("c",), "Not done")
            await pictures(ui, "run_ended-")
            await ui.pilot.resize_terminal(*SIZES[-1])
            await follow(ui, (":", "'history'", "enter"), "2 updated")
            await pictures(ui, "history-")
    finally:
        team("delete", "namespace", namespace)


async def test_no_cluster(pictures, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "missing")
    async with opened() as ui:
        await ui.until("No kubeconfig")
        await pictures(ui)


@pytest.mark.parametrize("theme", ["high-contrast", "colour-blind"])
def test_theme_on_a_protected_context(theme, team, snap_compare):
    write(settings.settings_file(), f'theme = "{theme}"\n[contexts."*-prod"]\nprotected = true')

    async def edit(pilot):
        ui = Driver(pilot)
        await follow(ui, ("=fraud-detection-worker",))
        await follow(ui, SCREENS["edit"][0], "verified by the server", "Container image name")
        await ui.until_editor_is_current()

    assert snap_compare(console(namespace=scene.NAMESPACE), terminal_size=SIZES[0], run_before=edit)
