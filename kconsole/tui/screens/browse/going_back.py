"""Decides what `u` on a row does: undo, roll back, or as in k9s uncordon or show its users."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kconsole.engine.records import PastRun
from kconsole.model.cluster import is_cluster
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.resource import Query, kind_at
from kconsole.model.state import Address
from kconsole.model.text import age_since
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.core.host import Host, MakePlan
from kconsole.workspace import undo_choice
from kconsole.workspace.rollback import plan_rollback


async def undo_or_roll_back(
    app: Host,
    target: Target | None,
    query: Query,
    row: Address | None,
    *,
    is_unhealthy: bool,
    run_row_action: Callable[[str], None],
) -> None:
    """Handle the undo key in a list: uncordon a cordoned node, or else plan to undo the last run.

    With no last run, plan the rollback of the row's workload. If that run did not touch the row,
    ask which is meant; for an unhealthy row, the rollback is offered first. A row that has no
    workload is offered the list of its related resources instead.
    """
    workspace, provider = app.workspace, query.kind.provider
    namespace = query.scope if query.kind.scoped else ""  # The list's namespace, if it has one.
    context = app.kube_context.fleet_context_of(row) if row else ""
    undo: MakePlan = partial(
        workspace.plan_undo, provider=provider, namespace=namespace, context=context
    )
    if row is None or target is None:
        return await app.open_plan(undo)
    if "uncordon" in query.kind.actions:
        node = await target.read(query.kind, row)
        # `idle_actions` are those that would do nothing, as uncordon to a schedulable node.
        if node and "uncordon" not in node.idle_actions:
            return run_row_action("uncordon")
    workload = await _workload_of(app, target, query, row)
    try:
        run = await undo_choice.last_run(
            workspace.history.runs(), workspace.targets.on(context), provider, namespace
        )
    except InputError:  # There is no run to undo.
        return await app.open_plan(
            partial(plan_rollback, workspace, workload) if workload else undo
        )
    except KconsoleError:
        run = None  # The plan screen says why.
    if run is None or _has_written_any(run, {row, workload}):
        return await app.open_plan(undo)
    choices: list[tuple[str, MakePlan | None]] = [  # Each option's text, and the plan it opens.
        (f"Undo the last run: {_title_and_age(run)}", undo)
    ]
    if workload:
        rollback = f"Roll back {workload}", partial(plan_rollback, workspace, workload)
        choices.insert(0 if is_unhealthy else 1, rollback)
    elif is_cluster(target):
        choices.insert(0, ("Show what uses it", None))
    dialog = ChoiceDialog(f"The last run did not touch {row}", [text for text, _ in choices])
    if (picked := await app.ask(dialog)) is None:
        return None
    _, make_plan = choices[picked]
    return await app.open_plan(make_plan) if make_plan else run_row_action("related")


async def _workload_of(app: Host, target: Target, query: Query, row: Address) -> Address | None:
    """Return the workload that a rollback of a row means: itself or its owner; else None."""
    if "revisions" in query.kind.actions:  # Its kind keeps revisions, as a Deployment does.
        return row
    with suppress(KconsoleError):
        if is_cluster(target) and (resource := await target.read(query.kind, row)):
            owner = await target.owner(resource)
            kind = kind_at(owner, app.kube_context.kinds) if owner else None
            return owner if kind and "revisions" in kind.actions else None
    return None


def _has_written_any(run: PastRun, addresses: set[Address | None]) -> bool:
    return bool(addresses & {entry.record.address for entry in run.written})


def _title_and_age(run: PastRun) -> str:
    return f"{run.title} ({age_since(run.time.timestamp())} ago)"
