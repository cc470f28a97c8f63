"""The plan: the only door to a write."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from textual.widget import Widget

from kconsole.display import plans
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.engine.guard import Approvals
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan
from kconsole.tui.components.dialogs import ConfirmDialog, ask_for_name
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.text import TextView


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

    def __init__(self, make: Callable[[], Awaitable[Plan]], on_apply: Callable[[], None]) -> None:
        super().__init__()
        self._make = make
        self._on_apply = on_apply
        self._view = TextView(on_move=lambda: None)
        self._whole: Plan | None = None
        self._left_out: set[int] = set()
        self._owners: list[int] = []
        """The key of the state that each line belongs to."""
        self._fold = True

    def body(self) -> Iterable[Widget]:
        yield self._view

    def on_mount(self) -> None:
        self.action_plan_again()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # An `a` that is typed ahead does nothing: what has not been shown is not applied.
        if action == "apply":
            return bool(self._whole and self._plan.pending)
        if action == "switch_option":
            return any(change.write_options for change in self._plan.changes)
        if action in ("leave_out", "next_change"):
            return len(set(self._owners)) > 1
        return True

    def action_plan_again(self) -> None:
        self._whole, self._owners = None, []
        self.title_bar.show(line(("Plan", TextStyle.STRONG)))
        self._view.show([line(("Asking the server…", TextStyle.MUTED))])
        self.spawn(self._load, "plan")

    def action_switch_option(self) -> None:
        if plan := self._whole:
            here = self._owners[self._view.line_number]
            changes = sorted(self._plan.changes, key=lambda change: change.state.key != here)
            switch = next(switch for change in changes for switch in change.write_options)
            self._make = partial(self.shell.workspace.plan_with_next_option, plan, switch)
            self.action_plan_again()

    def action_fold(self) -> None:
        self._fold ^= True
        self._show()

    def action_leave_out(self) -> None:
        owner = self._owners[self._view.line_number]
        self._left_out ^= {owner}
        self._show()
        self._view.go_to_line(self._owners.index(owner))

    def action_next_change(self) -> None:
        here = self._view.line_number
        later = (n for n in range(here, len(self._owners)) if self._owners[n] != self._owners[here])
        self._view.go_to_line(next(later, 0))

    def action_apply(self) -> None:
        self.spawn(self._apply, "apply", hold=True)

    @property
    def _plan(self) -> Plan:
        return (self._whole or Plan(())).without(self._left_out)

    async def _load(self) -> None:
        try:
            self._whole = await self.shell.trusting(self._make)
        except KconsoleError as error:
            self._view.show(line((text, TextStyle.BAD)) for text in str(error).split("\n"))
        else:
            self.labels = list(dict.fromkeys(change.target for change in self._whole.changes))
            self.show_target()
            self._show()

    def _show(self) -> None:
        if self._whole is None:
            return
        plan, with_target = self._plan, plans.spans_targets(self._whole)
        kept = {change.state.key for change in plan.changes}
        lines: list[Line] = []
        self._owners = []
        for change in self._whole.changes:
            if change.state.key not in kept:
                why = (
                    "" if change.state.key in self._left_out else ", along with what it depends on"
                )
                own = [line((f"○ {change.state}  left out{why}", TextStyle.MUTED))]
            elif change.writes or change.error or change.notes or len(kept) == 1:
                diff = plans.body(change, reveal=self.shell.reveal, fold=self._fold)
                own = [plans.heading(change, with_target=with_target), *indented(diff)]
            else:
                continue
            lines += own
            self._owners += [change.state.key] * len(own)
        self._view.show(lines or [line(("Nothing would change.", TextStyle.MUTED))])
        tone = TextStyle.BAD if plan.errors else TextStyle.ACCENT
        self.title_bar.show(
            line((f"Plan: {plan.title}", TextStyle.STRONG)), line((plans.summary(plan), tone))
        )
        self.refresh_bindings()

    async def _apply(self) -> None:
        plan, workspace = self._plan, self.shell.workspace
        if plan.errors:
            return self.shell.show_toast(
                "A plan with an error does not run. Mend it, or leave it out with space.",
                trouble=True,
            )
        if approvals := await self._consents(plan):
            run = workspace.run(plan, approvals)
            self._on_apply()
            await self.shell.start(run)
        return None

    async def _consents(self, plan: Plan) -> Approvals | None:
        approvals = Approvals()
        for each in self.shell.workspace.confirmations(plan):
            if each.name:
                agreed = bool(
                    await self.shell.ask(ask_for_name(each.question, each.name, each.detail))
                )
            else:
                agreed = bool(await self.shell.ask(ConfirmDialog(each.question, each.detail)))
            if not agreed:
                return None
            approvals |= each.grants
        return approvals
