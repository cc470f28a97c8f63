"""Opens the answer to a question, be it typed at `:` or asked of a row."""

from collections.abc import Sequence
from functools import partial

from kconsole.model.answers import Subject, SubjectKind
from kconsole.model.errors import InputError
from kconsole.tui.components.dialogs import InputDialog
from kconsole.tui.core.host import Host
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.workspace import answers


async def open_who_can(app: Host, verb: str, resource: str, scope: str) -> None:
    from kconsole.display.answers import grant_sheet  # The first rows do not need these.
    from kconsole.tui.screens.answers import AnswerScreen

    ask = partial(answers.who_can, app.workspace.targets, verb, resource, scope)
    await app.push_screen(AnswerScreen("Who can", ask, grant_sheet))


async def open_rights(app: Host, subject: Subject, groups: Sequence[str] = ()) -> None:
    from kconsole.display.answers import permission_sheet
    from kconsole.tui.screens.answers import AnswerScreen

    ask = partial(answers.rights_of, app.workspace.targets, subject, groups, "")
    await app.push_screen(AnswerScreen("Rights", ask, permission_sheet))


async def open_reach(app: Host, source: str, destination: str, namespace: str) -> None:
    from kconsole.tui.screens.answers import ReachScreen

    ask = partial(answers.reach, app.workspace.targets, source, destination, namespace)
    await app.push_screen(ReachScreen(ask))


async def open_capacity(app: Host, scope: str) -> None:
    from kconsole.tui.screens.answers import CapacityScreen

    ask = partial(answers.capacity, app.workspace.targets, scope)
    await app.push_screen(CapacityScreen(ask, scope))


async def who_can_on_row(selection: RowSelection) -> None:
    def check(typed: list[str]) -> None:
        if len(typed[0].split()) != 1:
            raise InputError("Give one verb, such as get, patch or delete.")

    resource = await selection.read_cursor_row()
    kind, address = resource.kind, resource.address
    if typed := await selection.app.ask(
        InputDialog(f"Who may do this to {address}?", {"verb": "get"}, check)
    ):
        named = f"{kind.plural}.{kind.group}".rstrip(".") + f"//{address.name}"
        await open_who_can(selection.app, typed[0].strip(), named, address.scope)


async def rights_of_row(selection: RowSelection) -> None:
    if row := selection.cursor_row:
        account = Subject(SubjectKind.SERVICE_ACCOUNT, row.address.scope, row.address.name)
        await open_rights(selection.app, account)


async def reach_from_row(selection: RowSelection) -> None:
    def check(typed: list[str]) -> None:
        if ":" not in typed[0] or "/" not in typed[0]:
            raise InputError("Write it as in svc/database:5432.")

    source = (await selection.read_cursor_row()).address
    dialog = InputDialog(f"Can {source} reach", {"[NAMESPACE/]KIND/NAME:PORT": ""}, check)
    if typed := await selection.app.ask(dialog):
        await open_reach(selection.app, answers.path_of(source), typed[0].strip(), source.scope)
