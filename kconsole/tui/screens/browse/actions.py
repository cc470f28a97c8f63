"""Lists the actions on a list's rows. Keys, footer, help and palette read this table.

An action that changes something ends in a plan; none writes.
"""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass, replace

from textual.binding import Binding

from kconsole.model.errors import InputError
from kconsole.model.explorer import HasLogs, HasRelations, HasVariables
from kconsole.model.plan import Plan
from kconsole.model.resource import Kind
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.core.host import Host
from kconsole.tui.core.keys import key
from kconsole.tui.screens.browse.export import export_rows
from kconsole.tui.screens.browse.quick_edit import quick_edit
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.details import DetailsScreen, RelativesScreen
from kconsole.tui.screens.env import EnvScreen
from kconsole.tui.screens.revisions import RevisionsScreen
from kconsole.tui.screens.viewers import LogsScreen, YamlScreen
from kconsole.workspace import editing


@dataclass(frozen=True)
class RowAction:
    id: str
    """Its name in users' `[keys]` tables and in `Kind.actions`. A released id never changes."""
    keys: str
    """Actions that never apply to the same kind may share a key."""
    hint: str
    """Its word in the footer."""
    help: str
    """Its sentence in the help and the palette."""
    run: Callable[[RowSelection], Awaitable[None]]
    """Asks what it needs, then opens a screen or a plan. A KconsoleError becomes a toast."""
    _: KW_ONLY
    kind_specific: bool = False
    """Whether it applies only to the kinds that have its id in `Kind.actions`."""
    verb: str = ""
    """What the user must be allowed to do for it to be offered: create, patch, delete or logs."""
    needs_row: bool = True
    in_footer: bool = True

    def applies_to(self, kind: Kind) -> bool:
        return not self.kind_specific or self.id in kind.actions

    def word(self, app: Host, kind: Kind | None, scope: str) -> str:
        """Return its word for a kind in a namespace; empty if the user has no right to use it."""
        if kind is None:
            return self.hint
        if self.verb and not app.may(self.verb, kind, scope if kind.scoped else ""):
            return ""
        return dict(kind.action_words).get(self.id, self.hint)

    @property
    def binding(self) -> Binding:
        """Bind its keys to the `action_row_action` of a list, or of the app for any other page."""
        action = f"row_action({self.id!r})"
        return key(self.id, self.keys, action, self.hint, self.help, show=self.in_footer)


async def _edit(selection: RowSelection) -> None:
    app, resource = selection.app, await selection.read_cursor_row()
    await _open_editor(app, await editing.Draft.of(selection.target, resource, reveal=app.reveal))


async def _new_from_template(selection: RowSelection) -> None:
    draft = await editing.Draft.new(selection.target, selection.query.kind, selection.query.scope)
    await _open_editor(selection.app, draft)


async def _open_editor(app: Host, draft: editing.Draft) -> None:
    from kconsole.tui.screens.edit import ResourceEditScreen  # The text area is slow to import.

    await app.push_screen(ResourceEditScreen(draft))


async def _show_logs(selection: RowSelection) -> None:
    target = selection.target
    if not isinstance(target, HasLogs):
        raise InputError(f"{target.label} has no logs.")
    await selection.app.push_screen(LogsScreen(target, await selection.read_cursor_row()))


async def _show_relatives(selection: RowSelection) -> None:
    if not isinstance(selection.target, HasRelations):
        raise InputError(f"Related resources are not known on {selection.target.label}.")
    resource = await selection.read_cursor_row()
    await selection.app.push_screen(RelativesScreen(selection.target, resource))


async def _go_to_owner(selection: RowSelection) -> None:
    target, resource = selection.target, await selection.read_cursor_row()
    owner = await target.owner(resource) if isinstance(target, HasRelations) else None
    if owner is None:
        raise InputError(f"{resource.address} has no owner.")
    await selection.app.go_to(owner)


async def _show_details(selection: RowSelection) -> None:
    resource = await selection.read_cursor_row()
    await selection.app.push_screen(DetailsScreen(selection.target, resource))


async def _show_yaml(selection: RowSelection) -> None:
    resource = await selection.read_cursor_row()
    await selection.app.push_screen(YamlScreen(selection.target, resource))


async def _edit_env(selection: RowSelection) -> None:
    app, target = selection.app, selection.target
    if not isinstance(target, HasVariables):
        raise InputError(f"{target.label} has no containers.")
    resources = await selection.read(selection.rows)
    await app.push_screen(EnvScreen(target, resources, reveal=app.reveal))


async def _delete(selection: RowSelection) -> None:
    """Plan to delete the very objects that were listed, by UID, and no successors of theirs."""

    async def make_plan() -> Plan:
        resources = await selection.read(selection.rows)
        states = [
            editing.delete_of(selection.target, resource, row.uid)
            for resource, row in zip(resources, selection.rows, strict=True)
        ]
        return await selection.app.workspace.plan(states, f"delete {selection.description}")

    await selection.app.open_plan(make_plan)


async def _drill_down(selection: RowSelection) -> None:
    """List a resource's children, such as a workload's pods; without any, show its details."""
    if selection.query.kind.is_event:
        return await _go_to_owner(selection)
    resource = await selection.read_cursor_row()
    if children := await selection.target.children(resource):
        return selection.show_list(children)
    return await selection.app.push_screen(DetailsScreen(selection.target, resource))


async def _copy_name(selection: RowSelection) -> None:
    if row := selection.cursor_row:
        selection.app.copy_to_clipboard(row.address.name)
        selection.app.show_toast(f"Copied {row.address.name}.")


async def _show_revisions(selection: RowSelection) -> None:
    resource = await selection.read_cursor_row()
    await selection.app.push_screen(RevisionsScreen(selection.target, resource))


async def _choose_from_menu(selection: RowSelection) -> None:
    """List every action that the user may take on the selection, and run the one they pick."""
    app, kind = selection.app, selection.query.kind
    scope = selection.rows[0].address.scope
    actions = [
        each
        for each in ROW_ACTIONS
        if each.id not in ("menu", "drill")
        and each.applies_to(kind)
        and each.word(app, kind, scope)
    ]
    options = [f"{app.key_label(each.id, each.keys):<4}{each.help}" for each in actions]
    picked = await app.ask(ChoiceDialog(selection.description, options))
    if picked is not None:
        await actions[picked].run(replace(selection, action_id=actions[picked].id))


ROW_ACTIONS = (
    RowAction(
        "edit", "e", "edit", "Edit it, with the server's diff beside the text", _edit, verb="patch"
    ),
    RowAction(
        "image",
        "i",
        "image",
        "Change the image, or an add-on's version",
        quick_edit("Image of"),
        verb="patch",
        kind_specific=True,
    ),
    RowAction(
        "scale",
        "s",
        "scale",
        "Change the number of replicas",
        quick_edit("Scale"),
        verb="patch",
        kind_specific=True,
    ),
    RowAction("logs", "l", "logs", "Follow its logs", _show_logs, verb="logs", kind_specific=True),
    RowAction(
        "details", "d", "details", "Show what is wrong, its facts and its events", _show_details
    ),
    RowAction(
        "revisions",
        "h",
        "revisions",
        "List its revisions, to roll back to one",
        _show_revisions,
        kind_specific=True,
    ),
    RowAction("related", "t", "related", "Show what it uses, and what uses it", _show_relatives),
    RowAction(
        "delete", "ctrl+d", "delete", "Delete it, or the marked rows", _delete, verb="delete"
    ),
    RowAction("yaml", "y", "yaml", "Show its YAML", _show_yaml),
    RowAction(
        "env",
        "v",
        "env",
        "Change its containers' variables",
        _edit_env,
        verb="patch",
        kind_specific=True,
    ),
    RowAction(
        "restart",
        "r",
        "restart",
        "Restart its pods",
        quick_edit("Restart"),
        verb="patch",
        kind_specific=True,
    ),
    RowAction(
        "new",
        "n",
        "new",
        "Make a new one from a template",
        _new_from_template,
        verb="create",
        needs_row=False,
    ),
    RowAction(
        "export", "ctrl+s", "export", "Export it, the marked rows or the whole view", export_rows
    ),
    RowAction("menu", "x", "more", "List every action for this row", _choose_from_menu),
    RowAction(
        "drill",
        "enter",
        "open",
        "Open a workload's pods, a namespace, or an event's object",
        _drill_down,
        in_footer=False,
    ),
    RowAction("owner", "J", "owner", "Go to its owner", _go_to_owner, in_footer=False),
    RowAction("copy_name", "c", "copy", "Copy its name", _copy_name, in_footer=False),
)
"""In the order of the footer, which drops the last ones when the terminal is narrow."""
ACTIONS_BY_ID = {action.id: action for action in ROW_ACTIONS}
ONLY_IN_LISTS = ("drill", "new")
"""The others also work on any page that is about one resource."""
