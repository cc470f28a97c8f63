"""The console under Textual's pilot: type keys, and await what the screen shows."""

import asyncio
from contextlib import asynccontextmanager

from textual.events import Key
from textual.keys import _character_to_key

from kconsole.model.selection import Selection
from kconsole.tui.app import Console
from kconsole.workspace.workspace import Workspace

PATIENCE = 45


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.seen = []

    @property
    def text(self):
        lines = [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]
        text = "\n".join(
            [*lines, *(notification.message for notification in self.app._notifications)]
        )
        if text not in self.seen[-1:]:
            self.seen.append(text)
        return text

    async def keys(self, *keys):
        """Press named keys, and type anything in quotes of its own: keys("i", "'web:2'", "enter")."""
        for key in keys:
            for each in key[1:-1] if key.startswith("'") and len(key) > 1 else [key]:
                self._post(each)
        await self.pilot.pause()
        await self.app.typeahead.drained()
        await self.pilot.pause()

    async def until(self, *wanted, gone=()):
        try:
            async with asyncio.timeout(PATIENCE):
                while not all(part in self.text for part in wanted) or any(
                    part in self.text for part in gone
                ):
                    assert self.app.is_running, self.app.exit_messages
                    await self.pilot.pause(0.03)
        except TimeoutError:
            raise AssertionError(
                f"no {wanted} without {gone} in:\n{self.text}\n{self.app.exit_messages}"
            ) from None

    async def go(self, place, *wanted):
        await self.keys(":", f"'{place}'", "enter")
        await self.until(*wanted)

    async def apply(self, *shown):
        """Read the plan, apply it, and return to the list once it is done."""
        await self.until("a apply", *shown)
        await self.keys("a")
        await self.until("Done:")
        await self.keys("escape")

    def _post(self, key):
        # All at once, as a fast typist's keys arrive; the pilot's own would wait after each.
        self.app.post_message(
            Key(_character_to_key(key), key)
            if len(key) == 1
            else Key(key, " " if key == "space" else None)
        )


def console(*paths, reveal=False, **selection):
    return Console(Workspace(Selection(**selection)), tuple(map(str, paths)), reveal=reveal)


@asynccontextmanager
async def opened(*paths, size=(120, 40), faults=0, **selection):
    app = console(*paths, **selection)
    async with app.run_test(size=size, notifications=False) as pilot:
        yield Driver(pilot)
    assert sum("Unexpected" in exit_message for exit_message in app.exit_messages) == faults, (
        app.exit_messages
    )
