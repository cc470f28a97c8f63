"""Exporting a list to a folder from the console."""

import asyncio
from pathlib import Path

from tests.support.console import opened
from tests.support.objects import deployment


async def test_the_whole_view_replaces_a_folders_snapshot(kubectl, ns, kconsole_ns):
    kubectl.create(deployment("kept", replicas=0), deployment("gone", replicas=0))
    await asyncio.to_thread(kconsole_ns, "describe", "deploy", "--out", "snap/")
    kubectl("delete", "deploy/gone")
    async with opened(namespace=ns) as ui:
        await ui.until("kept")
        await ui.keys("ctrl+s")
        await ui.until("kept.sls")
        await ui.keys("end", "ctrl+u", "'snap/'", "enter")
        await ui.until("Replace it?")
        await ui.keys("y")
        await ui.until("Removed, as no longer exported")
    assert [path.name for path in Path("snap").rglob("*.sls")] == ["kept.sls"]


async def test_a_filtered_view_removes_no_file_of_what_it_hides(kubectl, ns, kconsole_ns):
    kubectl.create(deployment("shown", replicas=0), deployment("hidden", replicas=0))
    await asyncio.to_thread(kconsole_ns, "describe", "deploy", "--out", "snap/")
    async with opened(namespace=ns) as ui:
        await ui.until("hidden")
        await ui.keys("'/shown'", "enter", "ctrl+s")
        await ui.until("shown.sls")
        await ui.keys("end", "ctrl+u", "'snap/'", "enter")
        await ui.until("Replace it?")
        await ui.keys("y")
        await ui.until("was not written")
    assert sorted(path.stem for path in Path("snap").rglob("*.sls")) == ["hidden", "shown"]


async def test_a_view_records_its_label_selector(kubectl, ns):
    shown = deployment("shown", replicas=0, metadata={"labels": {"team": "web"}})
    kubectl.create(shown, deployment("hidden", replicas=0))
    async with opened(namespace=ns) as ui:
        await ui.until("hidden")
        await ui.go("deploy -l team=web")
        await ui.until("team=web", "shown", gone=["hidden"])
        await ui.keys("ctrl+s")
        await ui.until("shown.sls")
        await ui.keys("enter")
        await ui.until("Exported 1 resource")
    assert '"selector": "team=web"' in Path("shown.sls").read_text()
