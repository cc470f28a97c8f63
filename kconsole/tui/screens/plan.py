"""Shows a plan and asks for consent. Every write of the console starts here."""

from collections.abc import Callable, Iterable
from functools import partial

from textual.widget import Widget

from kconsole.display import plans
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.engine.guard import Approvals
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan
from kconsole.tui.components.dialogs import ConfirmDialog, ask_to_trust, type_name_dialog
from kconsole.tui.components.page import Page
from kconsole.tui.core.host import MakePlan
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.targets import UntrustedError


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
        key("next_change", "tab", "next_change", "next", "Go to the next change"),
        key("fold", "f", "fold", "unfold", "Unfold long diffs, or fold them"),
        key("plan_again", "ctrl+r", "plan_again", "plan again", "Plan again"),
    ]

    def __init__(self, make_plan: MakePlan, on_apply: Callable[[], None]) -> None:
        super().__init__()
        self._make_plan = make_plan
        self._on_apply = on_apply
        self._view = TextView(on_move=lambda: None)
        self._full_plan: Plan | None = None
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
        if action in ("leave_out", "next_change"):
            return len(set(self._state_key_by_line)) > 1
        return True

    def action_plan_again(self) -> None:
        self._full_plan, self._state_key_by_line = None, []
        self.title_bar.show(line(("Plan", TextStyle.STRONG)))
        self._view.show([line(("Asking the server…", TextStyle.MUTED))])
        self.spawn(self._load, "plan")

    def action_switch_option(self) -> None:
        """Plan again with a write option switched, preferring that of the cursor's change."""
        if plan := self._full_plan:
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

    @property
    def _plan(self) -> Plan:
        """Return the plan without the changes that the user has left out; empty while loading."""
        return (self._full_plan or Plan(())).without(self._left_out)

    async def _load(self) -> None:
        try:
            self._full_plan = await self._plan_asking_for_trust()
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
        plan, with_target = self._plan, plans.spans_targets(self._full_plan)
        included = {change.state.key for change in plan.changes}
        lines: list[Line] = []
        repeated = plan.repeated_errors
        self._state_key_by_line = []
        for change in map(plans.without_leading_warnings, self._full_plan.changes):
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
