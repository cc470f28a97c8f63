"""Drives the console under Textual's pilot: types keys, and awaits what the screen shows."""

import asyncio
from contextlib import asynccontextmanager

from textual.events import Key
from textual.keys import _character_to_key

from kconsole.model.selection import Selection
from kconsole.tui.app import Console
from kconsole.workspace.projects import ChosenApps
from kconsole.workspace.workspace import Workspace

TIMEOUT_SECONDS = 45


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.seen = []

    @property
    def text(self):
        """Return the screen and its toasts as plain text, and add that to `seen`."""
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
        await self.pilot.pause(0)
        await self.app.typeahead.drained()
        await self.pilot.pause()

    async def until(self, *wanted, gone=()):
        """Wait until the screen shows every wanted text, and none of those in `gone`."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while not _shows(self.text, wanted, gone):
                    assert self.app.is_running, self.app.exit_messages
                    await self.pilot.pause(0.03)
        except TimeoutError:
            raise AssertionError(
                f"no {wanted} without {gone} in:\n{self.text}\n{self.app.exit_messages}"
            ) from None

    async def until_editor_is_current(self):
        """Wait until the diff and the field's help describe the last key, not an earlier one."""
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while any(
                worker.group in ("preview", "review", "field_help", "kinds")
                and not worker.is_finished
                for worker in self.app.workers
            ):
                await self.pilot.pause(0.03)

    async def until_still(self, seconds=1):
        """Wait until the screen has stayed the same for a while."""
        async with asyncio.timeout(TIMEOUT_SECONDS):
            shown = None
            while shown != (shown := self.text):
                await self.pilot.pause(seconds)

    async def until_crashed(self):
        await self.app._exception_event.wait()

    async def go(self, command, *wanted):
        """Run a `:` command, and wait for these texts."""
        await self.keys(":", f"'{command}'", "enter")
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


def _shows(text, wanted, gone):
    return all(part in text for part in wanted) and not any(part in text for part in gone)


def console(*paths, view="", reveal=False, debug_log=False, environment="", **selection):
    workspace = Workspace(Selection(**selection))
    project = ChosenApps(workspace, environment) if environment else None
    return Console(
        workspace,
        tuple(map(str, paths)),
        view=view,
        project=project,
        reveal=reveal,
        debug_log=debug_log,
    )


@asynccontextmanager
async def opened(*paths, size=(120, 40), crashes=0, **selection):
    """Run a console and yield its driver; then check that it reported just so many crashes."""
    app = console(*paths, **selection)
    async with app.run_test(size=size, notifications=False) as pilot:
        yield Driver(pilot)
    assert sum("Unexpected" in exit_message for exit_message in app.exit_messages) == crashes, (
        app.exit_messages
    )
