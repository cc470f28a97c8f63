"""Shows a plan and asks for consent. Every write of the console starts here."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from textual.widget import Widget

from kconsole.display import plans
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.engine.guard import Approvals
from kconsole.model.change import Change
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan
from kconsole.tui.components.dialogs import ConfirmDialog, ask_to_trust, type_name_dialog
from kconsole.tui.components.page import Page
from kconsole.tui.core.host import MakePlan
from kconsole.tui.core.keys import format_keys, key
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.targets import UntrustedError

_RESTART = key(
    "restart_readers",
    "r",
    "restart_readers",
    "restarts",
    "Also restart what reads the changed configuration, or take those restarts out",
)


class PlanScreen(Page):
    BINDINGS = [
        key("apply", "a", "apply", "apply", "Carry out the plan"),
        key(
            "switch_option",
            "o",
            "switch_option",
            "switch option",
            "Switch how it is written: resolve_conflicts, preserve",
        ),
        key(
            "leave_out",
            "space",
            "leave_out",
            "leave out",
            "Leave this change out, or take it back in",
        ),
        _RESTART,
        key("next_change", "tab", "next_change", "next", "Go to the next change"),
        key("fold", "f", "fold", "unfold", "Unfold long diffs, or fold them"),
        key("plan_again", "ctrl+r", "plan_again", "plan again", "Plan again"),
    ]

    def __init__(self, make_plan: MakePlan, on_apply: Callable[[], None]) -> None:
        super().__init__()
        self._make_plan = make_plan
        self._on_apply = on_apply
        self._view = TextView(on_move=lambda: None)
        self._given_plan: Plan | None = None
        """The plan as it was asked for, with no restarts added."""
        self._full_plan: Plan | None = None
        self._plan = Plan(())
        """The full plan without the changes that the user has left out; empty while loading."""
        self._with_restarts = False
        self._left_out: set[int] = set()
        self._state_key_by_line: list[int] = []
        self._fold = True

    def body(self) -> Iterable[Widget]:
        yield self._view

    def on_mount(self) -> None:
        self.action_plan_again()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # An `a` that is typed ahead does nothing: what has not been shown is not applied.
        if action == "apply":
            return bool(self._full_plan and self._plan.pending)
        if action == "switch_option":
            return any(change.write_options for change in self._plan.changes)
        if action == "restart_readers":
            notes = (note for change in self._plan.changes for note in change.notes)
            can_take_out = self._with_restarts and self._given_plan is not None
            return can_take_out or any(note.restarts for note in notes)
        if action in ("leave_out", "next_change"):
            return len(set(self._state_key_by_line)) > 1
        return True

    def action_plan_again(self) -> None:
        self._given_plan = None
        self._start_loading()

    def action_restart_readers(self) -> None:
        self._with_restarts = not self._with_restarts
        self._start_loading()

    def _start_loading(self) -> None:
        self._full_plan, self._plan, self._state_key_by_line = None, Plan(()), []
        self.title_bar.show(line(("Plan", TextStyle.STRONG)))
        self._view.show([line(("Asking the server…", TextStyle.MUTED))])
        self.spawn(self._load, "plan")

    def action_switch_option(self) -> None:
        """Plan again with a write option switched, preferring that of the cursor's change."""
        if plan := self._given_plan:
            cursor_key = self._state_key_by_line[self._view.line_number]
            changes = sorted(self._plan.changes, key=lambda change: change.state.key != cursor_key)
            option = next(option for change in changes for option in change.write_options)
            self._make_plan = partial(self.app.workspace.plan_with_next_option, plan, option)
            self.action_plan_again()

    def action_fold(self) -> None:
        self._fold = not self._fold
        self._show()

    def action_leave_out(self) -> None:
        state_key = self._state_key_by_line[self._view.line_number]
        self._left_out ^= {state_key}
        self._show()
        self._view.go_to_line(self._state_key_by_line.index(state_key))

    def action_next_change(self) -> None:
        keys, current = self._state_key_by_line, self._view.line_number
        later = (n for n in range(current, len(keys)) if keys[n] != keys[current])
        self._view.go_to_line(next(later, 0))

    def action_apply(self) -> None:
        self.spawn(self._apply, "apply", block_keys=True)

    async def _load(self) -> None:
        try:
            plan = self._given_plan = self._given_plan or await self._plan_asking_for_trust()
            if self._with_restarts:
                plan = await self.app.workspace.plan_with_restarts(plan, self._left_out)
            self._full_plan = plan
        except KconsoleError as error:
            self._view.show(line((text, TextStyle.BAD)) for text in str(error).split("\n"))
        else:
            self.target_labels = list(
                dict.fromkeys(change.target for change in self._full_plan.changes)
            )
            self.update_header()
            self._show()

    async def _plan_asking_for_trust(self) -> Plan:
        """Make the plan, asking about each untrusted kubeconfig that its states name."""
        while True:
            try:
                return await self._make_plan()
            except UntrustedError as error:
                if not await ask_to_trust(self.app, error):
                    raise

    def _show(self) -> None:
        """Draw each change that has something to say, and the summary in the title."""
        if self._full_plan is None:
            return
        plan = self._plan = self._full_plan.without(self._left_out)
        with_target = plans.spans_targets(self._full_plan)
        included = {change.state.key: self._pointing_to_restart(change) for change in plan.changes}
        lines: list[Line] = []
        repeated = plan.repeated_errors
        self._state_key_by_line = []
        for planned in self._full_plan.changes:
            change = plans.without_leading_warnings(included.get(planned.state.key, planned))
            if change.state.key not in included:
                why = (
                    "" if change.state.key in self._left_out else ", along with what it depends on"
                )
                change_lines = [line((f"○ {change.state}  left out{why}", TextStyle.MUTED))]
            elif change.state.key in repeated:
                change_lines = [plans.heading(change, with_target=with_target)]
            elif change.writes or change.error or change.notes or len(included) == 1:
                diff = plans.body(change, reveal=self.app.reveal, fold=self._fold)
                change_lines = [plans.heading(change, with_target=with_target), *indented(diff)]
            else:
                continue
            lines += change_lines
            self._state_key_by_line += [change.state.key] * len(change_lines)
        warnings = plans.leading_warnings(plan)
        # On a warning, the keys act on the first change.
        self._state_key_by_line[:0] = self._state_key_by_line[:1] * len(warnings)
        self._view.show([*warnings, *(lines or [line(("Nothing would change.", TextStyle.MUTED))])])
        style = TextStyle.BAD if plan.errors else TextStyle.ACCENT
        self.title_bar.show(
            line((f"Plan: {plan.title}", TextStyle.STRONG)), line((plans.summary(plan), style))
        )
        self.refresh_bindings()

    def _pointing_to_restart(self, change: Change) -> Change:
        """Name the key in each note that offers restarts, unless it would now take them out."""
        if self._with_restarts or not any(note.restarts for note in change.notes):
            return change
        keys = format_keys(self.app.workspace.settings.keys.get(str(_RESTART.id), _RESTART.key))
        notes = (
            replace(note, text=f"{note.text} ({keys} adds a restart)") if note.restarts else note
            for note in change.notes
        )
        return replace(change, notes=tuple(notes))

    async def _apply(self) -> None:
        """Start the run, if the plan has no errors and the user gives every confirmation."""
        plan, workspace = self._plan, self.app.workspace
        if plan.errors:
            return self.app.show_toast(
                "A plan with an error does not run. Mend it, or leave it out with space.",
                error=True,
            )
        if approvals := await self._ask_confirmations(plan):
            run = workspace.run(plan, approvals)
            self._on_apply()
            self.app.start_run(run)
        return None

    async def _ask_confirmations(self, plan: Plan) -> Approvals | None:
        """Ask each question that the guard requires; None as soon as one is declined."""
        approvals = Approvals()
        for each in self.app.workspace.confirmations(plan):
            if each.name:
                dialog = type_name_dialog(each.question, each.name, each.detail)
                agreed = bool(await self.app.ask(dialog))
            else:
                agreed = bool(await self.app.ask(ConfirmDialog(each.question, each.detail)))
            if not agreed:
                return None
            approvals |= each.grants
        return approvals
