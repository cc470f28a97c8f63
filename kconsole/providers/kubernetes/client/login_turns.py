"""Has the credential plugins of several contexts ask the user one at a time."""

import asyncio
from collections import defaultdict


class LoginTurns:
    """What the plugins of one process share. One that asks nothing waits for no other login."""

    def __init__(self) -> None:
        self.user = asyncio.Lock()
        """Held by the plugin that is showing a prompt, or has the terminal."""
        self.asks_once = False
        """Whether a login that has failed is not asked for again, as it would hide the others."""
        self.failed: set[str] = set()
        """The contexts whose last login has failed."""
        self.commands: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """For each plugin with its arguments: the first login fills its cache for the rest."""

    def may_ask(self, context: str) -> bool:
        """Tell whether a context's plugin may prompt: not if it has failed its only try."""
        return not (self.asks_once and context in self.failed)
