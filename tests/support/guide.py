"""Presses the keys of docs/guide.md on the sandbox's samples, and draws its pictures in a folder."""

import asyncio
import re
import sys
from pathlib import Path

from tests.support.console import opened
from tests.support.editing import write_a_deployment


async def draw(ui, path):
    await ui.until_still(0.3)
    # Without its web fonts, so that looking at it fetches nothing.
    picture = re.sub(r"@font-face {.*?}", "", ui.app.export_screenshot(simplify=True), flags=re.S)
    path.write_text(picture.replace("<svg ", '<svg xml:space="preserve" ', 1))


async def main(folder):
    async with opened(namespace="incidents", size=(134, 24)) as ui:
        await ui.until("mailer")
        await ui.keys("!")
        await ui.until("gp3-typo", "setings", "crashes")
        await draw(ui, folder / "problems.svg")
        await ui.keys("'/mailer'", "enter", "f")
        await ui.until("a apply", "name: settings")
        await draw(ui, folder / "plan.svg")
        await ui.keys("a")
        await ui.until("Done:")
        await ui.go("dp shop", "shop/web:1.4")
        await ui.keys("'/web'", "enter", "i", "'shop/web:crash'", "enter")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("fatal: cannot open", "×3")
        await draw(ui, folder / "console.svg")
        await ui.keys("u")
        await ui.apply("+ shop/web:1.4")
    async with opened(namespace="shop", size=(134, 47)) as ui:
        await ui.until("shop/web:1.4")
        await write_a_deployment(ui, secret="d", key="p", config_map="s")
        await ui.until_editor_is_current()
        await ui.until("Would create · verified")
        await ui.keys("enter", "ctrl+@")
        await ui.until_editor_is_current()
        await draw(ui, folder / "editor.svg")


asyncio.run(main(Path(sys.argv[1])))
