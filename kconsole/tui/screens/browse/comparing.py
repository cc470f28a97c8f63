"""Asks what to compare a row with, and opens the differences."""

from collections.abc import Sequence

from kconsole.model.errors import InputError
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.settings import NAMESPACE_NAME
from kconsole.tui.components.dialogs import ChoiceDialog, InputDialog
from kconsole.tui.screens.browse.selection import RowSelection

_MAX_COMPARED = 20


async def compare(selection: RowSelection) -> None:
    """Compare the marked rows; or one row with the same name in another cluster or namespace."""
    from kconsole.tui.screens.differences import DifferencesScreen

    if selection.query.kind.provider != "k8s":
        raise InputError("Only Kubernetes objects can be compared.")
    if len(selection.rows) > _MAX_COMPARED:
        raise InputError(f"At most {_MAX_COMPARED} objects can be compared at once.")
    cursor_row_first = sorted(selection.rows, key=lambda row: row != selection.cursor_row)
    first, *others = (row.address for row in cursor_row_first)
    if rest := others or await _ask_what_to_compare_with(selection, first):
        await selection.app.push_screen(DifferencesScreen(selection.query.kind, [first, *rest]))


async def _ask_what_to_compare_with(selection: RowSelection, address: Address) -> Sequence[Address]:
    """Ask where to find objects of the same name to compare with; empty on Esc.

    The choices are all the other selected contexts, any one context, or another namespace.
    """
    app = selection.app
    other_selected = [name for name in app.kube_context.fleet if name != address.target]
    contexts = app.workspace.targets.contexts()
    unselected = [name for name in contexts if name not in (address.target, *other_selected)]
    context_groups = [other_selected] if len(other_selected) > 1 else []
    context_groups += [[name] for name in (*other_selected, *unselected)]
    namespace_option = ["another namespace"] if address.scope else []
    options = [*map(join_truncated, context_groups), *namespace_option]
    if not options:
        raise InputError("The kubeconfig has no other context. To compare two rows, mark both.")
    question = f"Compare {selection.description} with"
    picked = await app.ask(ChoiceDialog(question, options)) if context_groups else 0
    if picked is None:
        return ()
    if picked < len(context_groups):
        return [address._replace(target=name) for name in context_groups[picked]]

    def check(answers: list[str]) -> None:
        if not NAMESPACE_NAME.fullmatch(answers[0].strip()):
            raise InputError("A namespace has lower-case letters, digits and dashes.")
        if answers[0].strip() == address.scope:
            raise InputError("That is its own namespace.")

    typed = await app.ask(InputDialog(question, {"its namesake in the namespace": ""}, check))
    return [address._replace(scope=typed[0].strip())] if typed else ()
