"""Asks for the few values of a quick edit, such as images or replicas, and plans the change.

A `QuickEdit` is one field of one resource: its label in the dialog, its value, and how to set it.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from kconsole.model.resource import QuickEdit
from kconsole.model.state import State
from kconsole.tui.components.dialogs import ChoiceDialog, InputDialog
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.workspace import editing


def quick_edit(question: str) -> Callable[[RowSelection], Awaitable[None]]:
    """Make a row action that asks for a few values, such as replicas, and plans the change.

    The dialog's title is the question, followed by what is selected.
    """
    return partial(_ask_and_plan, question)


async def _ask_and_plan(question: str, selection: RowSelection) -> None:
    """Ask for the new values, such as images or replicas, and plan them for each selected row."""
    app, resources = selection.app, await selection.read(selection.rows)
    targets = {each.address: await selection.target_of(each.address) for each in resources}
    edits_by_resource = [
        await targets[each.address].quick_edits(each, selection.action_id) for each in resources
    ]
    all_edits = [edit for edits in edits_by_resource for edit in edits]

    def states_with(values: Mapping[str, str]) -> list[State]:
        """Apply the values to each resource; raise InputError for an invalid one."""
        states = []
        for resource, edits in zip(resources, edits_by_resource, strict=True):
            body = resource.body
            for edit in edits:
                value = values.get(edit.label, edit.value).strip()
                # With several resources, an empty field leaves each as it is.
                if value or len(resources) == 1:
                    body = edit.apply(body, value)
            states.append(editing.edit_of(targets[resource.address], resource, body))
        return states

    values = await _ask_values(selection, question, all_edits, states_with)
    if values is not None:
        # Title the plan by a field with fixed choices, such as "version", or else by the action.
        with_choices = (edit.label for edit in edits_by_resource[0] if edit.choices)
        title = f"{next(with_choices, selection.action_id)} {selection.description}"
        await app.open_plan(partial(app.workspace.plan, states_with(values), title))


async def _ask_values(
    selection: RowSelection,
    question: str,
    edits: Sequence[QuickEdit],
    validate: Callable[[Mapping[str, str]], object],
) -> dict[str, str] | None:
    """Ask for each field's new value, and return them by label; None if cancelled.

    An edit with no label, such as a restart's, asks nothing. If all edits have fixed choices in
    common, they count as one field, named by the first, and the user picks instead of typing.
    """
    current = _current_values(edits)
    if not current:
        return {}
    first = edits[0]
    if choices := [each for each in first.choices if all(each in edit.choices for edit in edits)]:
        options = [f"{each}  (now)" if each == current[first.label] else each for each in choices]
        title = f"{first.label.capitalize()} of {selection.description}"
        picked = await selection.app.ask(ChoiceDialog(title, options))
        return None if picked is None else {first.label: choices[picked]}

    def by_label(answers: list[str]) -> dict[str, str]:
        return dict(zip(current, answers, strict=True))

    dialog = InputDialog(
        f"{question} {selection.description}",
        current,
        lambda answers: validate(by_label(answers)),
        first.hint or ("An empty field leaves each as it is." if len(selection.rows) > 1 else ""),
    )
    answers = await selection.app.ask(dialog)
    return None if answers is None else by_label(answers)


def _current_values(edits: Sequence[QuickEdit]) -> dict[str, str]:
    """Map each dialog field's label to its present value; empty where the resources differ."""
    values: dict[str, str] = {}
    for edit in edits:
        if edit.label and values.setdefault(edit.label, edit.value) != edit.value:
            values[edit.label] = ""
    return values
