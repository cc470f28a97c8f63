"""Opens the plans of day-two actions, such as a drain, after asking what each needs to know."""

from kconsole.model.body import dig
from kconsole.model.errors import InputError
from kconsole.model.plan import Plan
from kconsole.tui.components.dialogs import choose_one
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.workspace.operations import plan_operation


async def operate(selection: RowSelection, name: str = "", answer: str = "") -> None:
    """Plan the operation `name`, such as a drain, on the selected rows.

    With no name, it is the one named like the action that the user invoked. `answer` is what the
    user chose for it, such as the finalizer to remove.
    """
    app, name = selection.app, name or selection.action_id

    async def make_plan() -> Plan:
        """Read the rows afresh and plan, unless one was replaced by an object of the same name."""
        resources = await selection.read(selection.rows)
        for resource, row in zip(resources, selection.rows, strict=True):
            if row.uid not in ("", resource.uid):
                raise InputError(f"{row.address} has been replaced since it was listed.")
        title = f"{name.replace('_', ' ')} {selection.description}"
        return await plan_operation(
            app.workspace, selection.target, name, resources, title=title, answer=answer
        )

    await app.open_plan(make_plan)


async def remove_finalizer(selection: RowSelection) -> None:
    """Plan to remove a finalizer from the selected rows, asking which if they have several."""
    resources = await selection.read(selection.rows)
    lists = (dig(each.body, "metadata", "finalizers", default=()) for each in resources)
    names = list(dict.fromkeys(name for finalizers in lists for name in finalizers))
    if not names:
        raise InputError(f"There is no finalizer on {selection.description}.")
    if finalizer := await choose_one(selection.app, "Remove", names):
        await operate(selection, answer=finalizer)
