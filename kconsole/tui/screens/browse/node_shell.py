"""Opens a shell on a node, through a pod that is planned first and removed afterwards."""

import asyncio
from functools import partial

from kconsole.engine.rollout import AnyRun
from kconsole.model.cluster import is_cluster
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.plan import Plan
from kconsole.model.resource import ContainerRef
from kconsole.model.text import escape_controls
from kconsole.tui.components.dialogs import InputDialog
from kconsole.tui.core.host import Host
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.browse.shell import DEBUG_IMAGE, borrowed_terminal
from kconsole.tui.screens.run import RunScreen
from kconsole.workspace.node_shells import remove_what_it_made
from kconsole.workspace.operations import plan_operation


async def open_node_shell(selection: RowSelection) -> None:
    """Ask for an image and a namespace, and plan the privileged pod that gives the shell."""
    app, target, node = selection.app, selection.target, await selection.read_cursor_row()

    def check(answers: list[str]) -> None:
        if any(len(each.split()) != 1 for each in answers):
            raise InputError("An image and a namespace are one word each.")

    default_namespace = app.workspace.targets.on(target.label).context().namespace
    fields = {"image": DEBUG_IMAGE, "namespace": default_namespace}
    detail = "The shell runs in a privileged pod, which the namespace must admit."
    answers = await app.ask(InputDialog(f"Shell on {node.address}", fields, check, detail))
    if not answers:
        return
    image, namespace = map(str.strip, answers)

    async def make_plan() -> Plan:
        # An operation takes the user's choices as one text, which this one splits at the space.
        title, answer = f"shell on {node.address}", f"{namespace} {image}"
        return await plan_operation(
            app.workspace, target, "node_shell", [node], title=title, answer=answer
        )

    on_apply = partial(app.spawn, app, partial(_open_shell_when_ready, app, target))
    await app.open_plan(make_plan, on_apply)


async def _open_shell_when_ready(app: Host, target: Target) -> None:
    """Wait for the run that creates the pod, open the shell in it, and then delete the pod."""
    pod_run = app.background_runs[-1]  # It has only just started, so it is the latest.
    (change,) = pod_run.run.plan.changes
    # If the console quits first, it runs `app.clean_ups` on its way out.
    app.clean_ups.append(clean_up := partial(_delete_shell_pod, app, pod_run.run))
    await asyncio.wait([pod_run.task])
    page = app.screen
    is_run_on_screen = isinstance(page, RunScreen) and page.background_run is pod_run
    try:
        if pod_run.ok and not is_run_on_screen:
            # Keys that are meant for another page must not land in a root shell.
            app.show_toast(f"You have left the run, so {change.state} is removed unused.")
        elif pod_run.ok and is_cluster(target):
            container = ContainerRef(change.state.address, "shell")
            hint = "you are root on the node; exit goes back"
            await app.pop_screen()
            async with borrowed_terminal(app, target.label, container, hint) as terminal:
                await target.run_node_shell(container, terminal)
    finally:
        if not app.is_exiting:
            await clean_up()
            app.clean_ups.remove(clean_up)


async def _delete_shell_pod(app: Host, run: AnyRun) -> None:
    """Delete the privileged pod that a run made; if that fails, warn now and on exit."""
    try:
        await remove_what_it_made(app.workspace, run)
    except KconsoleError as error:
        text = f"The privileged {run.plan.changes[0].state} may still be there: delete it. {error}"
        app.exit_messages.append(escape_controls(text))
        if not app.is_exiting:
            app.show_toast(text, error=True)
