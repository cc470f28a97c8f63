"""Has the credential plugins of several contexts ask the user one at a time."""

import asyncio
from collections import defaultdict


class LoginTurns:
    """Keeps the exec plugins of one process from prompting at once. Silent ones do not wait."""

    def __init__(self) -> None:
        self.prompt_lock = asyncio.Lock()
        """Held by the plugin that is showing a prompt, or has the terminal."""
        self.asks_once = False
        """Whether a context whose login has failed may not prompt again. It is set while several
        contexts are selected, so that one's prompts do not hide the others'."""
        self.failed_contexts: set[str] = set()
        """The contexts whose last login has failed."""
        self.command_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """One for each command line, so that its first run fills its token cache for the rest."""

    def may_ask(self, context: str) -> bool:
        """Tell whether a context's plugin may prompt. With `asks_once`, a failed login bars it."""
        return not (self.asks_once and context in self.failed_contexts)
