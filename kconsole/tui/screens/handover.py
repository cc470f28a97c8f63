"""Saves the incident that the console has seen, for a colleague or a post-mortem."""

import asyncio

from kconsole.tui.core.host import Host
from kconsole.tui.core.keys import key

HAND_OVER = key("hand_over", "W", "hand_over", "hand over", "Write the incident to a Markdown file")


async def hand_over(app: Host, scope: str) -> None:
    """Write a scope's incident to a new file, once the scan that the page runs has answered."""
    from kconsole.display.handover import incident_markdown  # The first rows do not need these.
    from kconsole.workspace.handover import read_incident, save_handover

    changed = asyncio.Event()
    app.problems.listeners.append(changed.set)
    try:
        while app.problems.is_checking:
            await changed.wait()
            changed.clear()
    finally:
        app.problems.listeners.remove(changed.set)
    incident = await read_incident(app.workspace, app.problems.report(scope), scope)
    path = await asyncio.to_thread(lambda: save_handover(incident_markdown(incident)))
    app.show_toast(f"The hand-over is in {path.name}, in {path.parent}.")
    app.exit_messages.append(f"The hand-over is in {path}")
