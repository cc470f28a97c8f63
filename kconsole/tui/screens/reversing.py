"""Opens the plan that reverses a change, after asking about the tools that would put it back."""

from functools import partial

from kconsole.display.timeline import why_irreversible
from kconsole.model.timeline import RecentChange
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.core.host import Host
from kconsole.workspace.reversing import plan_reverse, reconcilers_of


async def reverse_change(app: Host, change: RecentChange) -> None:
    """Plan a change's reverse, offering to suspend a GitOps tool that would put it back.

    If it cannot be reversed, say why. It may wait for a dialog, so run it as a background worker.
    """
    if not change.can_be_reversed:
        why = why_irreversible(change)
        return app.show_toast(f"The change of {change.subject} cannot be reversed here: {why}.")
    suspend = False
    # A tool's `suspension` is the edit that would stop it; None if there is nothing to stop.
    reconcilers = [each for each in await reconcilers_of(app.workspace, change) if each.suspension]
    if reconcilers:
        names = " and ".join(str(each.suspension.state) for each in reconcilers if each.suspension)
        tools = " and ".join(dict.fromkeys(each.tool for each in reconcilers))
        options = [f"Suspend {names}, then reverse it", "Only reverse it"]
        picked = await app.ask(ChoiceDialog(f"{tools} can put this change back", options))
        if picked is None:
            return None
        suspend = picked == 0
    return await app.open_plan(partial(plan_reverse, app.workspace, change, suspend=suspend))
