"""Removes the pods that were made for shells on nodes, whichever way each shell ends."""

from dataclasses import replace

from kconsole.engine.rollout import AnyRun
from kconsole.model.consent import Approval, ConsentKind
from kconsole.model.errors import TargetError
from kconsole.model.state import EditBase
from kconsole.workspace.workspace import Workspace


async def remove_what_it_made(workspace: Workspace, run: AnyRun) -> None:
    """Delete the pod that a run has made for a node shell; raise a KconsoleError if that fails.

    A write to a protected context needs the user's approval. They gave it when the pod was made, so
    it is passed on here, and they are not asked again.
    """
    (made,) = run.plan.changes
    # With this `edit_base`, a pod of that name that kconsole did not make is not deleted unasked.
    state = replace(made.state, present=False, edit_base=EditBase(body=None)).copied()
    plan = await workspace.plan([state], f"remove {made.state}")
    if not (plan.pending or plan.errors):  # The pod is gone already.
        return
    confirmed = frozenset({Approval(ConsentKind.CONTEXT, made.target)})
    removal = workspace.run(plan, confirmed, wait=False)
    async for _ in removal.events():
        pass
    if not all(result.ok for result in removal.results):
        raise TargetError("Its delete failed.")
