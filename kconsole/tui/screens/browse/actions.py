"""Lists the actions on a list's rows. Keys, footer, help and palette read this table.

An action that changes something ends in a plan; none writes.
"""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, replace
from functools import partial

from textual.binding import Binding

from kconsole.model import aws_kinds
from kconsole.model.resource import Kind
from kconsole.model.user_command import UserCommand
from kconsole.model.value_class import value_class
from kconsole.settings import Settings
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.core.host import Host
from kconsole.tui.core.keys import key
from kconsole.tui.screens.browse import opening, questions
from kconsole.tui.screens.browse.attaching import attach
from kconsole.tui.screens.browse.comparing import compare
from kconsole.tui.screens.browse.copying import copy_from, copy_to
from kconsole.tui.screens.browse.export import export_rows
from kconsole.tui.screens.browse.forwarding import forward_port
from kconsole.tui.screens.browse.node_shell import open_node_shell
from kconsole.tui.screens.browse.operations import operate, remove_finalizer
from kconsole.tui.screens.browse.quick_edit import quick_edit
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.browse.shell import add_debugger, open_shell
from kconsole.tui.screens.browse.user_commands import run_user_command


@value_class()
class RowAction:
    """Something that a key does to the selected rows of a list, such as edit, scale or logs."""

    id: str
    """Its name in users' `[keys]` tables and in `Kind.actions`. A released id never changes."""
    keys: str
    """Empty for none. Actions that never apply to the same kind may share a key."""
    hint: str
    """Its word in the footer."""
    help: str
    """Its sentence in the help and the palette."""
    run: Callable[[RowSelection], Awaitable[None]]
    """Asks what it needs, then opens a screen or a plan. A KconsoleError becomes a toast."""
    _: KW_ONLY
    kind_specific: bool = False
    """Whether it applies only to the kinds that have its id in `Kind.actions`."""
    kubernetes_only: bool = False
    verb: str = ""
    """What the user must be allowed to do for it to be offered: a verb, or its own id."""
    needs_row: bool = True
    in_footer: bool = True
    command: UserCommand | None = None
    """For one from the settings, what they say of it."""

    def applies_to(self, kind: Kind) -> bool:
        """Tell whether this action is offered on the rows of a kind."""
        if self.command:  # A command from the user's settings names its own kinds.
            return self.command.applies_to(kind)
        if self.kubernetes_only and kind in aws_kinds.KINDS:
            return False
        # An action such as scale is offered only on the kinds that list it.
        return not self.kind_specific or self.id in kind.actions

    def footer_label(self, app: Host, kind: Kind | None, scope: str, target: str = "") -> str:
        """Return this action's label in the footer; empty if the user has no right to use it.

        Some kinds have a label of their own for an action.
        """
        if kind is None:
            return self.hint
        if self.verb and not app.may_use_verb(
            self.verb, kind, scope if kind.scoped else "", target
        ):
            return ""
        return dict(kind.action_words).get(self.id, self.hint)

    @property
    def binding(self) -> Binding:
        """Build this action's key binding, which calls `action_row_action` with its id."""
        action = f"row_action({self.id!r})"
        return key(
            self.id,
            self.keys,
            action,
            self.hint,
            self.help,
            show=self.in_footer and bool(self.keys),
        )


async def _choose_from_menu(selection: RowSelection) -> None:
    """List every action that the user may take on the selection, and run the one they pick."""
    app, kind = selection.app, selection.query.kind
    target, scope = selection.rows[0].address.target, selection.rows[0].address.scope
    # Idle actions would do nothing, such as "resume" on a workload that is not paused.
    useless_now = () if selection.has_marks else (await selection.read_cursor_row()).idle_actions
    actions = [
        each
        for each in row_actions(app.workspace.settings).values()
        if each.id not in ("menu", "drill", *useless_now)  # "drill" is Enter, which opens a row.
        and each.applies_to(kind)
        and each.footer_label(app, kind, scope, target)  # Empty if the user has no right to it.
    ]
    actions.sort(key=lambda each: bool(each.keys))  # Those with no key need the menu most.
    options = [f"{app.key_label(each.id, each.keys):<4}{each.help}" for each in actions]
    shortcuts = [app.workspace.settings.keys.get(each.id, each.keys) for each in actions]
    picked = await app.ask(ChoiceDialog(selection.description, options, shortcuts))
    if picked is not None:
        await actions[picked].run(replace(selection, action_id=actions[picked].id))


_kind_action = partial(RowAction, kind_specific=True)
"""Describes an action that applies only to the kinds that list its id."""


def _operation(id: str, keys: str, help: str, verb: str = "patch") -> RowAction:
    """Describe a row action that plans the operation of the same id, such as a drain."""
    # It is offered only on kinds that list its id, and to a user whom RBAC allows `verb`.
    return _kind_action(id, keys, hint=id.replace("_", " "), help=help, run=operate, verb=verb)


ROW_ACTIONS = (
    RowAction(
        "edit",
        "e",
        "edit",
        "Edit it, or the marked rows, beside the server's diff",
        opening.edit,
        verb="patch",
    ),
    _kind_action(
        "image",
        "i",
        "image",
        "Change the image, or an add-on's version",
        quick_edit("Image of"),
        verb="patch",
    ),
    _kind_action(
        "scale",
        "s",
        "scale",
        "Change the number of replicas or nodes",
        quick_edit("Scale"),
        verb="patch",
    ),
    _kind_action("logs", "l", "logs", "Follow its logs", opening.show_logs, verb="logs"),
    _kind_action("shell", "s", "shell", "Open a shell in it", open_shell, verb="shell"),
    _kind_action(
        "node_shell", "s", "shell", "Open a shell on it", open_node_shell, verb="node_shell"
    ),
    _kind_action("decode", "x", "decode", "Show its values, decoded", opening.decode),
    _kind_action(
        "copy_value",
        "v",
        "copy value",
        "Copy one value, without showing it",
        opening.copy_one_value,
    ),
    RowAction(
        "details",
        "d",
        "details",
        "Show what is wrong, its facts and its events",
        opening.show_details,
    ),
    _kind_action(
        "revisions",
        "h",
        "revisions",
        "List its revisions, to roll back to one",
        opening.show_revisions,
    ),
    _kind_action(
        "versions",
        "H",
        "versions",
        "List its recorded versions, to compare two or take a change back",
        opening.show_versions,
        in_footer=False,
    ),
    RowAction(
        "related",
        "t",
        "related",
        "Show what it uses, and what uses it",
        opening.show_relatives,
        kubernetes_only=True,
    ),
    RowAction(
        "delete", "ctrl+d", "delete", "Delete it, or the marked rows", opening.delete, verb="delete"
    ),
    RowAction(
        "compare",
        "equals_sign",
        "compare",
        "Compare it with its namesake in another cluster or namespace, or the marked rows",
        compare,
        in_footer=False,
    ),
    RowAction("yaml", "y", "yaml", "Show its YAML", opening.show_yaml),
    _kind_action(
        "env", "v", "env", "Change its containers' variables", opening.edit_env, verb="patch"
    ),
    _kind_action(
        "restart", "r", "restart", "Restart its pods", quick_edit("Restart"), verb="patch"
    ),
    _kind_action(
        "label",
        "L",
        "label",
        "Set or remove labels",
        quick_edit("Label"),
        verb="patch",
        in_footer=False,
    ),
    _kind_action(
        "annotate",
        "",
        "annotate",
        "Set or remove annotations",
        quick_edit("Annotate"),
        verb="patch",
    ),
    _kind_action(
        "forward", "F", "forward", "Forward a local port to it", forward_port, verb="forward"
    ),
    _kind_action(
        "previous_log",
        "p",
        "previous",
        "Show the log of its run before this one",
        partial(opening.show_logs, previous=True),
        verb="logs",
    ),
    _kind_action("attach", "a", "attach", "Attach to its own process", attach, verb="attach"),
    _kind_action("copy_from", "T", "copy from", "Copy files from it", copy_from, verb="shell"),
    _kind_action("copy_to", "U", "copy to", "Copy files to it", copy_to, verb="shell"),
    _kind_action("containers", "", "containers", "List its containers", opening.show_containers),
    _kind_action(
        "reach",
        "",
        "reach",
        "Ask whether it can reach a Service or a pod",
        questions.reach_from_row,
    ),
    _kind_action(
        "who_can", "", "who can", "Ask who may read or change it", questions.who_can_on_row
    ),
    _kind_action("rights", "", "rights", "List what it may do", questions.rights_of_row),
    _operation("reconcile", "r", "Have it reconciled now"),
    _operation("drain", "r", "Drain it: evict its pods, and admit no more"),
    _operation("upgrade", "U", "Plan its upgrade, with its node groups and add-ons"),
    _operation("pause", keys="", help="Pause its rollout"),
    _operation("suspend", "s", "Suspend its schedule, or its sync"),
    _operation("resume", keys="", help="Resume its rollout, its schedule or its sync"),
    _operation("run_now", keys="", help="Run it now", verb="run_now"),
    _operation("run_again", keys="", help="Run it again, as a new Job", verb="create"),
    _operation("cordon", keys="", help="Cordon it, so that it takes no new pods"),
    _operation("uncordon", keys="", help="Uncordon it"),
    _kind_action("debug", "", "debug", "Add a debug container", add_debugger, verb="debug"),
    _operation(
        "force_delete", "ctrl+k", "Force its delete, without waiting for its node", "delete"
    ),
    _kind_action(
        "remove_finalizer", "", "finalizer", "Remove a finalizer", remove_finalizer, verb="patch"
    ),
    RowAction(
        "new",
        "n",
        "new",
        "Make a new one from a template",
        opening.new_from_template,
        verb="create",
        needs_row=False,
    ),
    RowAction(
        "export", "ctrl+s", "export", "Export it, the marked rows or the whole view", export_rows
    ),
    RowAction("menu", "x,m", "more", "List every action for this row", _choose_from_menu),
    RowAction(
        "drill",
        "enter",
        "open",
        "Open what it holds: pods, containers, rights, or an event's object",
        opening.drill_down,
        in_footer=False,
    ),
    RowAction("owner", "J", "owner", "Go to its owner", opening.go_to_owner, in_footer=False),
    RowAction("copy_name", "c", "copy", "Copy its name", opening.copy_name, in_footer=False),
)
"""In the order of the footer, which drops the last ones when the terminal is narrow."""
ONLY_IN_LISTS = ("drill", "new")
"""The others also work on any page that is about one resource."""


def row_actions(settings: Settings) -> dict[str, RowAction]:
    """Return every action by its id. The user's own commands come first, and so win a key."""
    user_commands = (
        RowAction(
            id=f"command:{each.name}",
            keys=each.key,
            hint=each.name,
            help=each.description or f"Run {each.name}",
            run=partial(run_user_command, each),
            kind_specific=bool(each.kinds),
            command=each,
        )
        for each in settings.commands
    )
    return {action.id: action for action in (*user_commands, *ROW_ACTIONS)}
