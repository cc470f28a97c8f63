"""Presses the keys with which docs/guide.md promotes an image, on the sandbox's two clusters."""

import asyncio

from tests.support.console import opened


async def main():
    async with opened(context="staging,prod", namespace="shop") as ui:
        await ui.until("web:1.5", "web:1.4", "● live")
        await ui.go("compare", "1.5  1/1", "1.4  3/3", "differs")
        await ui.keys("'/web'", "enter", "enter")
        await ui.until("from staging", "to prod", "containers[web].image", "spec.replicas")
        await ui.keys("p")
        await ui.until("a apply", "+ shop/web:1.5", "verified by the server", gone=["staging ›"])
        await ui.apply()
        await ui.until("spec.replicas", gone=["containers[web].image"])
        await ui.keys("escape")
        await ui.until("1.5  1/1", "1.5  3/3", gone=["differs"])


asyncio.run(main())
