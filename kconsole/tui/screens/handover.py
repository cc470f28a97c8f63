"""Saves the incident that the console has seen, for a colleague or a post-mortem."""

import asyncio

from kconsole.tui.core.host import Host
from kconsole.tui.core.keys import key
from kconsole.workspace.problems import find_problems

HAND_OVER = key("hand_over", "W", "hand_over", "hand over", "Write the incident to a Markdown file")


async def hand_over(app: Host, scope: str) -> None:
    """Write a namespace's problems and recent changes to a Markdown file, for a colleague.

    It first waits for the scan for problems to finish.
    """
    from kconsole.display.handover import incident_markdown, joined_markdown
    from kconsole.workspace.handover import read_incidents, save_handover

    scan_changed = asyncio.Event()
    app.problem_scanner.listeners.append(scan_changed.set)
    try:
        while app.problem_scanner.is_checking:
            await scan_changed.wait()
            scan_changed.clear()
    finally:
        app.problem_scanner.listeners.remove(scan_changed.set)
    if app.problem_scanner.scan_covers(scope):
        report = app.problem_scanner.report(scope)
    else:  # The user has switched the scan to another namespace meanwhile.
        report = await find_problems(app.workspace.targets, scope)
    incidents, failures = await read_incidents(app.workspace, report, scope)
    documents = map(incident_markdown, incidents.values())
    path = await asyncio.to_thread(lambda: save_handover(joined_markdown(documents, failures)))
    app.show_toast(f"The hand-over is in {path.name}, in {path.parent}.")
    app.exit_messages.append(f"The hand-over is in {path}")
