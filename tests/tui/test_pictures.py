"""A picture of each screen, on the sandbox's own samples."""

import re
import shutil
from pathlib import Path

import pytest
from textual.app import App

from kconsole import settings
from kconsole.model import text
from kconsole.sandbox import samples
from kconsole.sandbox.sandbox import Sandbox
from kconsole.tui.screens import run, viewers
from kconsole.yamlio.writer import dump_yaml
from tests.support.console import Driver, console
from tests.support.incidents import ingress, reads
from tests.support.objects import config_map, deployment, file, service, workload, write

pytestmark = pytest.mark.cluster

SIZES = pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["80x24", "160x45"])
POD_SUFFIX = re.compile(r"(-[4-9b-f]{8,10}-)[a-z0-9]{5}\b")
IMAGE = ("j", "i", "'shop/web:1.5'")
# The keys that lead to each screen, and what it shows once it is complete.
# "=text" among the keys waits for that text.
SCREENS = {
    "browse": ((), "shop/web:1.4"),
    "go_to": ((":", "'s'"), "tab: statefulsets"),
    "empty": ((":", "'jobs'", "enter"), "No Jobs"),
    "edit": (
        ("j", "e", "ctrl+f", "'image:'", "enter", "backspace", "5"),
        "restarts 3 pods",
        "Container image name",
    ),
    "edit_error": (
        ("j", "e", "ctrl+f", "'replicas:'", "enter", "x"),
        "must be a whole number",
        "Number of desired pods",
    ),
    "quick_change": (("i",), "metrics"),
    "plan": ((*IMAGE, "enter"), "a apply"),
    "variables": (("v", "n", "'DEBUG=true'", "enter"), "added"),
    "yaml": ((":", "'secret'", "enter", "=database", "y", "/", "'data'", "enter"), "(hidden)"),
    "details": ((":", "'cm'", "enter", "=settings", "G", "d"), "currency"),
    "related": (("j", "t"), "Used by", "Service web"),
    "no_problems": ((":", "'problems shop'", "enter"), "No problems in shop"),
    "addons": ((":", "'addons'", "enter"), "v1.12.4"),
    "contexts": ((":", "'ctx'", "enter"), "selected"),
    "help": (("?",), "Anywhere"),
}


@pytest.fixture(scope="module")
def demo():
    with Sandbox(delay=0.1, samples=True) as box:
        samples.install(box)
        yield box


@pytest.fixture
def picture(demo, use_sandbox, snap_compare, monkeypatch):
    kubectl = use_sandbox(demo)
    kubectl.namespace = "shop"
    monkeypatch.setattr(text, "format_age", lambda _: "4d")
    monkeypatch.setattr(run, "format_clock", lambda _: "0:03")

    screenshot = App.export_screenshot
    monkeypatch.setattr(
        App, "export_screenshot", lambda *a, **k: POD_SUFFIX.sub(r"\1xxxxx", screenshot(*a, **k))
    )
    fixed = {"uid": "0", "resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    monkeypatch.setattr(
        viewers,
        "dump_yaml",
        lambda body: dump_yaml(body | {"metadata": body["metadata"] | fixed}),
    )

    def compare(size, drive, *paths, connected=True, namespace="shop"):
        async def before(pilot):
            ui = Driver(pilot)
            await ui.until(*(["v1."] if connected else []))
            await drive(ui)
            await ui.until_editor_is_current()
            if ui.app.screen is ui.app.browse and connected:
                if size[0] >= 140 and (row := ui.app.browse.table.current):
                    await ui.until(f"│ {row.address.name}")
                await ui.until_still()
                await ui.until(gone=["checking ("])

        return snap_compare(
            console(*paths, namespace=namespace), terminal_size=size, run_before=before
        )

    compare.kubectl = kubectl
    return compare


def after(keys, *shown):
    async def drive(ui):
        for key in keys:
            await (ui.until(key[1:]) if key.startswith("=") else ui.keys(key))
        await ui.until(*shown)

    return drive


@SIZES
@pytest.mark.parametrize("name", SCREENS)
def test_screen(name, size, picture):
    assert picture(size, after(*SCREENS[name]))


@SIZES
def test_states(size, picture):
    shutil.copytree(settings.bundled("sample_states") / "shop", "shop")
    Path("shop/web.yaml").write_text(Path("shop/web.yaml").read_text().replace("1.4", "1.5"))
    write(
        "shop/more.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}\n---\n{apiVersion: v1, kind: Servce, metadata: {name: api}}",
    )
    assert picture(size, after((), "drifted", "missing", "invalid"), "shop")


@SIZES
@pytest.mark.parametrize("name", ["run", "logs", "history"])
def test_after_a_run(name, size, picture):
    path = file(
        workload("StatefulSet", "broken", "db:crash", metadata={"namespace": "default"}),
        workload("StatefulSet", "fine", "db:1", replicas=2, metadata={"namespace": "default"}),
    )

    async def drive(ui):
        await after(("p",), "a apply")(ui)
        await after(("a",), "CrashLoopBackOff", "2/2 ready  created")(ui)
        if name != "run":
            await after(("c",), "cancelled")(ui)
            keys = (
                (":", "'history'", "enter")
                if name == "history"
                else (":", "'po default'", "enter", "l")
            )
            await after(keys, "2 created" if name == "history" else "The log has ended")(ui)

    try:
        assert picture(size, drive, path, namespace="default")
    finally:
        picture.kubectl.namespace = "default"
        picture.kubectl("delete", "sts", "--all", "--cascade=foreground")


@SIZES
@pytest.mark.parametrize("name", ["problems", "evidence"])
def test_a_misspelt_name(name, size, picture):
    kubectl = picture.kubectl
    kubectl.namespace = "default"
    app = [config_map(), deployment(container=reads("configMap", "setings")), service(), ingress()]
    kubectl.create(*app)

    async def drive(ui):
        await after(("!",), "Did you mean", "ingress edge", "● live")(ui)
        if name == "evidence":
            await after(("enter",), "What it breaks", 'configmap "setings" not found')(ui)
        await ui.until_still()

    try:
        assert picture(size, drive)
    finally:
        kubectl("delete", "-f", file(*app), "--cascade=foreground")


@SIZES
def test_no_cluster(size, picture, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "missing")
    assert picture(size, after((), "No kubeconfig"), connected=False)


@pytest.mark.parametrize("theme", ["light", "high-contrast", "colour-blind"])
def test_theme_on_a_protected_context(theme, picture):
    write(settings.settings_file(), f'theme = "{theme}"\n[contexts.sandbox]\nprotected = true')
    assert picture((80, 24), after(*SCREENS["edit"]))
