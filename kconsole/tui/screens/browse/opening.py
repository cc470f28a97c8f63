"""Opens the screen or the plan behind each row action that has nothing to ask first."""

from kconsole.model.cluster import ClusterTarget, as_cluster, is_cluster
from kconsole.model.errors import InputError
from kconsole.model.logs import LogOptions
from kconsole.model.plan import Plan
from kconsole.model.resource import PARENT_SELECTOR, Resource
from kconsole.tui.components.dialogs import choose_one
from kconsole.tui.core.host import Host
from kconsole.tui.screens.browse.questions import rights_of_row
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.workspace import editing


async def edit(selection: RowSelection) -> None:
    """Open the editor on the selected rows, which may be on several clusters."""
    if len(selection.rows) > editing.MOST_AT_ONCE:
        raise InputError(f"The editor opens at most {editing.MOST_AT_ONCE} objects at once.")
    app, resources = selection.app, await selection.read(selection.rows)
    # Of objects with one name in several clusters, the editor shows the cursor's cluster's.
    resources.sort(key=lambda each: each.address.target != selection.target.target_ref.name)
    located = [(await selection.target_of(each.address), each) for each in resources]
    await _open_editor(app, await editing.Draft.across(located, reveal=app.shows_secrets))


async def new_from_template(selection: RowSelection) -> None:
    """Open the editor on a template of the list's kind, in its namespace or EKS cluster."""
    query = selection.query
    # An AWS list names its EKS cluster in its field selector, after a prefix: "of demo".
    scope = (
        query.scope if query.kind.provider == "k8s" else query.fields.removeprefix(PARENT_SELECTOR)
    )
    draft = await editing.Draft.new(selection.target, query.kind, scope)
    await _open_editor(selection.app, draft)


async def _open_editor(app: Host, draft: editing.Draft) -> None:
    from kconsole.tui.screens.edit_resource import ResourceEditScreen  # It is slow to import.

    await app.push_screen(ResourceEditScreen(draft))


async def show_logs(selection: RowSelection, *, previous: bool = False) -> None:
    """Open the logs of the selected rows; with `previous`, those from before the last restart."""
    from kconsole.tui.screens.logs import LogsScreen

    # The rows must all be on one Kubernetes cluster. The two texts word the error if they are not.
    target = as_cluster(
        await selection.one_target(selection.rows, what="A log"), otherwise="has no logs"
    )
    resources = await selection.read(selection.rows)
    start = LogOptions(container=selection.container, previous=previous)
    await selection.app.push_screen(LogsScreen(target, resources, start=start))


async def show_relatives(selection: RowSelection) -> None:
    from kconsole.tui.screens.details import RelativesScreen

    if not is_cluster(selection.target):
        raise InputError(f"Related resources are not known on {selection.target.label}.")
    resource = await selection.read_cursor_row()
    await selection.app.push_screen(RelativesScreen(selection.target, resource))


async def go_to_owner(selection: RowSelection) -> None:
    target, resource = selection.target, await selection.read_cursor_row()
    owner = await target.owner(resource) if is_cluster(target) else None
    if owner is None:
        raise InputError(f"{resource.address} has no owner.")
    await selection.app.go_to(owner)


async def show_details(selection: RowSelection) -> None:
    from kconsole.tui.screens.details import DetailsScreen

    resource = await selection.read_cursor_row()
    await selection.app.push_screen(DetailsScreen(selection.target, resource))


async def show_yaml(selection: RowSelection) -> None:
    from kconsole.tui.screens.viewers import YamlScreen

    resource = await selection.read_cursor_row()
    await selection.app.push_screen(YamlScreen(selection.target, resource))


async def edit_env(selection: RowSelection) -> None:
    """Open the table of environment variables for the selected workloads."""
    from kconsole.tui.screens.env import EnvScreen

    located: list[tuple[ClusterTarget, Resource]] = []
    for resource in await selection.read(selection.rows):
        target = as_cluster(
            await selection.target_of(resource.address), otherwise="has no containers"
        )
        located.append((target, resource))
    await selection.app.push_screen(EnvScreen(located, reveal=selection.app.shows_secrets))


async def delete(selection: RowSelection) -> None:
    """Plan to delete the very objects that were listed, by UID, and no successors of theirs."""

    async def make_plan() -> Plan:
        """Read the rows afresh, and plan each delete on its own cluster, by the listed UID."""
        resources = await selection.read(selection.rows)
        states = [
            editing.delete_of(await selection.target_of(row.address), resource, row.uid)
            for resource, row in zip(resources, selection.rows, strict=True)
        ]
        return await selection.app.workspace.plan(states, f"delete {selection.description}")

    await selection.app.open_plan(make_plan)


async def drill_down(selection: RowSelection) -> None:
    """Handle Enter on a row: list its children, such as a workload's pods, or else its details.

    An event leads to its object, a pod to its containers, and a ServiceAccount to its rights.
    """
    from kconsole.tui.screens.details import DetailsScreen

    if selection.query.kind.is_event:
        return await go_to_owner(selection)
    if "containers" in selection.query.kind.actions:
        return await show_containers(selection)
    if "rights" in selection.query.kind.actions:
        return await rights_of_row(selection)
    resource = await selection.read_cursor_row()
    if children := await selection.target.children(resource):
        return selection.show_list(children)
    return await selection.app.push_screen(DetailsScreen(selection.target, resource))


async def show_containers(selection: RowSelection) -> None:
    from kconsole.tui.screens.containers import ContainersScreen

    target = as_cluster(selection.target, otherwise="has no containers")
    await selection.app.push_screen(ContainersScreen(target, await selection.read_cursor_row()))


async def decode(selection: RowSelection) -> None:
    """Show the decoded values of the Secret under the cursor."""
    from kconsole.tui.screens.values import ValuesScreen

    await selection.app.push_screen(ValuesScreen(await selection.read_cursor_row()))


async def copy_one_value(selection: RowSelection) -> None:
    """Copy a value without showing it, and ask which only if there are several."""
    from kconsole.tui.screens.values import copy_value, values_of

    values = values_of(await selection.read_cursor_row())
    if name := await choose_one(selection.app, "Copy the value of", list(values)):
        copy_value(selection.app, name, values)


async def copy_name(selection: RowSelection) -> None:
    if row := selection.cursor_row:
        selection.app.copy_to_clipboard(row.address.name)
        selection.app.show_toast(f"Copied {row.address.name}.")


async def show_versions(selection: RowSelection) -> None:
    """List the recorded changes of the resource under the cursor, to compare its versions."""
    from kconsole.tui.screens.versions import VersionsScreen

    if row := selection.cursor_row:
        await selection.app.push_screen(VersionsScreen(selection.target, row.address))


async def show_revisions(selection: RowSelection) -> None:
    from kconsole.tui.screens.revisions import RevisionsScreen

    resource = await selection.read_cursor_row()
    await selection.app.push_screen(RevisionsScreen(selection.target, resource))
