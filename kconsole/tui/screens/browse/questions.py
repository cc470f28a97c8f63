"""Opens the pages of who-can, rights, reach and capacity, from `:` or from a row.

Each asks one kubeconfig context. An empty name stands for the selected one.
"""

from collections.abc import Sequence
from functools import partial

from kconsole.model.answers import Subject, SubjectKind
from kconsole.model.errors import InputError
from kconsole.tui.components.dialogs import InputDialog
from kconsole.tui.components.page import Page
from kconsole.tui.core.host import Host
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.workspace import answers


async def open_who_can(app: Host, context: str, verb: str, resource: str, scope: str) -> None:
    """Open the page of those whom RBAC lets use a verb on a resource, in a namespace or in any."""
    from kconsole.display.answers import grant_sheet  # Late, for a quick start.
    from kconsole.tui.screens.answers import AnswerScreen

    ask = partial(answers.who_can, app.workspace.targets.on(context), verb, resource, scope)
    await _open_on_context(app, context, AnswerScreen("Who can", ask, grant_sheet))


async def open_rights(
    app: Host, context: str, subject: Subject, groups: Sequence[str] = ()
) -> None:
    """Open the page of what RBAC lets a subject do in all namespaces, also as one of `groups`."""
    from kconsole.display.answers import permission_sheet
    from kconsole.tui.screens.answers import AnswerScreen

    ask = partial(answers.rights_of, app.workspace.targets.on(context), subject, groups, scope="")
    await _open_on_context(app, context, AnswerScreen("Rights", ask, permission_sheet))


async def open_reach(
    app: Host, context: str, source: str, destination: str, namespace: str
) -> None:
    """Open the page that checks whether a workload can connect to a destination and port."""
    from kconsole.tui.screens.answers import ReachScreen

    ask = partial(answers.reach, app.workspace.targets.on(context), source, destination, namespace)
    await _open_on_context(app, context, ReachScreen(ask))


async def open_capacity(app: Host, context: str, scope: str) -> None:
    """Open the page that compares resource requests with use, in a namespace or in all."""
    from kconsole.tui.screens.answers import CapacityScreen

    ask = partial(answers.capacity, app.workspace.targets.on(context), scope)
    await _open_on_context(app, context, CapacityScreen(ask, scope))


async def _open_on_context(app: Host, context: str, page: Page) -> None:
    """Open a page whose header names this context, or if it is empty the selected one."""
    page.target_labels = [context] if context else []
    await app.push_screen(page)


async def who_can_on_row(selection: RowSelection) -> None:
    """Ask for a verb, and show who may do that to the resource under the cursor."""

    def check(typed: list[str]) -> None:
        if len(typed[0].split()) != 1:
            raise InputError("Give one verb, such as get, patch or delete.")

    resource = await selection.read_cursor_row()
    kind, address = resource.kind, resource.address
    if typed := await selection.app.ask(
        InputDialog(f"Who may do this to {address}?", {"verb": "get"}, check)
    ):
        # The form is RESOURCE/SUBRESOURCE/NAME, here with no subresource.
        named = f"{kind.plural}.{kind.group}".rstrip(".") + f"//{address.name}"
        await open_who_can(selection.app, address.target, typed[0].strip(), named, address.scope)


async def rights_of_row(selection: RowSelection) -> None:
    """Show what the ServiceAccount under the cursor may do."""
    if row := selection.cursor_row:
        account = Subject(SubjectKind.SERVICE_ACCOUNT, row.address.scope, row.address.name)
        await open_rights(selection.app, row.address.target, account)


async def reach_from_row(selection: RowSelection) -> None:
    """Ask for a destination, and show whether the cursor's resource can connect to it."""

    def check(typed: list[str]) -> None:
        if ":" not in typed[0] or "/" not in typed[0]:
            raise InputError("Write it as in svc/database:5432.")

    source = (await selection.read_cursor_row()).address
    dialog = InputDialog(f"Can {source} reach", {"[NAMESPACE/]KIND/NAME:PORT": ""}, check)
    if typed := await selection.app.ask(dialog):
        await open_reach(
            selection.app, source.target, answers.path_of(source), typed[0].strip(), source.scope
        )
