"""Shows containers' environment variables as a table to add to, change and remove from."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from kconsole.model.cluster import ClusterTarget
from kconsole.model.errors import InputError
from kconsole.model.health import Health
from kconsole.model.resource import Column, Importance, Resource, Row
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.tui.components.dialogs import InputDialog, confirm_discard
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.core.keys import key
from kconsole.workspace import editing


class _Variable(NamedTuple):
    container: str
    name: str = ""
    """Empty on the row of a container that has no variables."""
    value: str = ""


class EnvScreen(ListPage):
    """The environment variables of some workloads, with changes that wait to be planned.

    A change goes to each workload: to its container of that name, or else its first.
    """

    BINDINGS = [
        key("to_plan", "ctrl+s,p", "to_plan", "plan", "Go on to the plan"),
        key("change_variable", "enter,e", "change_variable", "change", "Change the variable"),
        key("add_variable", "n", "add_variable", "add", "Add a variable to this container"),
        key(
            "remove_variable",
            "ctrl+d",
            "remove_variable",
            "remove",
            "Remove the variable, or keep it after all",
        ),
    ]
    crumb = "Variables"
    is_editor = True

    def __init__(self, located: Sequence[tuple[ClusterTarget, Resource]], *, reveal: bool) -> None:
        """Open on these workloads, each with its cluster. `reveal` unmasks secret values."""
        resources = [resource for _, resource in located]
        several = f"{len(resources)} {resources[0].kind.plural}, each changed alike"
        workloads = resources[0].address if len(resources) == 1 else several
        super().__init__(f"Variables of {workloads}")
        self._plan_title = f"env {workloads}"
        # The header shows these clusters and namespaces.
        self.target_labels = list(dict.fromkeys(target.label for target, _ in located))
        self.namespace_label = join_truncated(sorted({each.address.scope for each in resources}))
        self._target_and_resource = {each.address: (target, each) for target, each in located}
        self._live_variables = {
            each.address: target.variables(each, reveal=reveal) for target, each in located
        }
        self._pending_changes: dict[tuple[Address, str], dict[str, str | None]] = {}
        """The new values, by workload and container; None removes a variable."""
        self._variable_by_row: dict[Address, _Variable] = {}
        self.table.scope_title, self.table.has_age = "CONTAINER", False

    @property
    def unsaved_text(self) -> str:
        """Return the pending changes as text; empty if there are none."""
        return editing.env_text(self._states())

    def on_mount(self) -> None:
        self._show()

    def leave(self) -> None:
        """Close the page, asking first if it has pending changes."""

        async def ask() -> None:
            if not any(self._pending_changes.values()) or await confirm_discard(self.app):
                self.app.pop_screen()

        self.spawn(ask, block_keys=True)

    def action_change_variable(self) -> None:
        """Ask for the new value of the cursor's variable; on an empty container, add one."""
        container, name, value = self._current_variable
        if not name:
            return self.action_add_variable()

        async def ask() -> None:
            answer = await self.app.ask(InputDialog(f"Change {name}", {"": value}))
            if answer and answer[0] != value:
                self._set(container, name, answer[0])

        return self.spawn(ask, block_keys=True)

    def action_add_variable(self) -> None:
        """Ask for NAME=value, and add that to the container under the cursor."""
        container = self._current_variable.container

        def check(answers: list[str]) -> None:
            if not answers[0].partition("=")[0].strip() or "=" not in answers[0]:
                raise InputError("Write it as NAME=value")

        async def ask() -> None:
            if answer := await self.app.ask(
                InputDialog(f"Add to {container}", {"NAME=value": ""}, check)
            ):
                name, _, value = answer[0].partition("=")
                self._set(container, name.strip(), value)

        self.spawn(ask, block_keys=True)

    def action_remove_variable(self) -> None:
        """Mark the cursor's variable for removal, with a pending value of None; or unmark it."""
        container, name, _ = self._current_variable
        for changes in self._changes_for(container) if name else ():
            was_marked_for_removal = changes.pop(name, "") is None
            if not was_marked_for_removal:
                changes[name] = None
        self._show()

    def action_to_plan(self) -> None:
        if states := self._states():
            self.open_plan(partial(self.app.workspace.plan, states, self._plan_title))
        else:
            self.app.show_toast("Nothing is changed yet.")

    def _states(self) -> list[State]:
        """Make the edited resources, ready to plan, that carry out the pending changes."""
        return [
            state
            for (address, container), changes in self._pending_changes.items()
            for state in editing.env_of(*self._target_and_resource[address], container, changes)
        ]

    @property
    def _current_variable(self) -> _Variable:
        """Return the cursor's variable; with no row, a nameless one in the first container."""
        if row := self.table.current:
            return self._variable_by_row[row.address]
        return _Variable(next(iter(self._variable_by_row.values())).container)

    def _changes_for(self, container: str) -> list[dict[str, str | None]]:
        """Return each workload's pending changes to a container, as dictionaries to write to.

        A workload with no container of that name uses its first.
        """
        return [
            self._pending_changes.setdefault(
                (address, container if container in containers else next(iter(containers))), {}
            )
            for address, containers in self._live_variables.items()
        ]

    def _set(self, container: str, name: str, value: str) -> None:
        """Note a variable's new value for every workload, and redraw."""
        for changes in self._changes_for(container):
            changes[name] = value
        self._show()

    def _container_label(self, workload: Address, container: str) -> str:
        """Name a container, with its workload and its cluster where the page has several."""
        label = f"{workload.name}/{container}" if len(self._live_variables) > 1 else container
        return f"{workload.target}: {label}" if len(self.target_labels) > 1 else label

    def _show(self) -> None:
        """List the live variables with the pending changes laid over them."""
        rows, self._variable_by_row = [], {}
        for workload, containers in self._live_variables.items():
            for container, live in containers.items():
                changes = self._pending_changes.get((workload, container), {})
                label = self._container_label(workload, container)
                # A container without variables still gets one row, to add to.
                for name, value in {**live, **changes}.items() or [("", "")]:
                    if name not in changes:
                        change = ""
                    elif value is None:
                        change = "removed"
                    else:
                        change = "changed" if name in live else "added"
                    shown = live.get(name, "") if value is None else value
                    # The CONTAINER column shows `scope`. The namespace just keeps rows apart.
                    address = Address(
                        target=workload.scope, group="", kind="", scope=label, name=name or "(none)"
                    )
                    # A row's health only picks its icon: busy if it has a change, else a plain one.
                    health = Health.progressing("") if name in changes else Health.not_waited()
                    rows.append(Row(address, (shown, change), health))
                    self._variable_by_row[address] = _Variable(container, name, shown)
        self.set_rows(
            (Column("VALUE", Importance.ESSENTIAL), Column("CHANGE", Importance.ESSENTIAL)), rows
        )
