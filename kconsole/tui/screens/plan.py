"""Shows a plan and asks for consent. Every write of the console starts here."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial

from textual.containers import Container
from textual.widget import Widget

from kconsole.display import plan_outline, plans
from kconsole.display.lines import Line, TextStyle, indented, line, text_of
from kconsole.model.change import Change
from kconsole.model.consent import Approvals
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan
from kconsole.tui.components.dialogs import ConfirmDialog, ask_to_trust, type_name_dialog
from kconsole.tui.components.page import WIDE, Page
from kconsole.tui.core.host import MakePlan
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.pane import BORDERS, Pane
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.targets import UntrustedError

_LEAST_LIST_WIDTH = 30
_RESTART = key(
    "restart_readers",
    "r",
    "restart_readers",
    "restarts",
    "Also restart what reads the changed configuration, or take those restarts out",
)


class PlanScreen(Page):
    """A plan's changes with their diffs and warnings, which the user may trim and apply.

    `_requested_plan` is the plan as it was asked for. `_full_plan` adds the workload restarts, if
    the user wants them. `_plan`, which is applied, is that less the changes that the user left out.
    While a plan loads, `_full_plan` is None and `_plan` is empty.
    """

    AUTO_FOCUS = "#diff"
    crumb = "Plan"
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
        key("other_pane", "enter", "other_pane", "scroll", "Move the focus to the next pane"),
        key("fold", "f", "fold", "unfold", "Unfold long diffs, or fold them"),
        key("plan_again", "ctrl+r", "plan_again", "plan again", "Plan again"),
    ]

    def __init__(self, make_plan: MakePlan, on_apply: Callable[[], None]) -> None:
        super().__init__()
        self._make_plan = make_plan
        self._on_apply = on_apply  # Called just before the plan's run starts.
        self._warnings, self._diff = TextView(), TextView(id="diff")
        self._list = TextView(on_move=self._show_selected_diff, wraps=False)
        self._warnings_pane = Pane(id="cautions").around(self._warnings)
        self._list_pane = Pane("Changes", id="changes").around(self._list)
        self._requested_plan: Plan | None = None
        self._full_plan: Plan | None = None
        self._plan = Plan(changes=())
        self._with_restarts = False  # Whether to restart what reads changed configuration.
        self._left_out_identities: set[Hashable] = set()
        """The changes that the user has left out, by a key that stays the same in a new plan."""
        self._list_items: list[plan_outline.Item] = []
        self._included_by_key: dict[int, Change] = {}  # The changes of `_plan`, by `state.key`.
        self._folds_unchanged_lines = True

    def body(self) -> Iterable[Widget]:
        self._warnings_pane.display = self._list_pane.display = False
        yield self._warnings_pane
        yield Container(self._list_pane, self.pane.around(self._diff), classes="sides")

    def on_mount(self) -> None:
        self.action_plan_again()

    def on_resize(self) -> None:
        self._fit_list()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer each key only while the plan has something for it to act on."""
        # An `a` that is typed ahead does nothing: what has not been shown is not applied.
        if action == "apply":
            return bool(self._full_plan and self._plan.pending)
        if action == "switch_option":  # Such as an EKS add-on's resolve_conflicts.
            return any(change.write_options for change in self._plan.changes)
        # This key adds the workload restarts that the plan's notes suggest, or removes them again.
        if action == "restart_readers":
            notes = (note for change in self._plan.changes for note in change.notes)
            can_remove_restarts = self._with_restarts and self._requested_plan is not None
            return can_remove_restarts or any(note.restarts for note in notes)
        if action in ("leave_out", "next_change", "other_pane"):
            return len(self._list_items) > 1
        return True

    def action_plan_again(self) -> None:
        """Drop the cached plan, and make it anew."""
        self._requested_plan = None
        self._start_loading()

    def action_restart_readers(self) -> None:
        """Add restarts of the workloads that read changed configuration, or take them out."""
        self._with_restarts = not self._with_restarts
        self._start_loading()

    def _start_loading(self) -> None:
        """Empty the page, and make the plan in the background."""
        self._full_plan, self._plan, self._list_items = None, Plan(changes=()), []
        self._warnings_pane.display = self._list_pane.display = False
        self.pane.show(line(("Plan", TextStyle.STRONG)))
        self.pane.show_footnote(())
        self._diff.show([line(("Asking the server…", TextStyle.MUTED))])
        self.set_focus(self._diff)
        self.refresh_bindings()
        self.spawn(self._load, cancel_earlier="plan")

    def action_switch_option(self) -> None:
        """Plan again with the next value of an option such as an add-on's resolve_conflicts.

        The option is that of the cursor's change if it has one, or else the plan's first.
        """
        if plan := self._requested_plan:
            selected = self._selected_item.keys if self._selected_item else set()
            selected_first = sorted(self._plan.changes, key=lambda c: c.state.key not in selected)
            option = next(option for change in selected_first for option in change.write_options)
            self._make_plan = partial(self.app.workspace.plan_with_next_option, plan, option)
            self.action_plan_again()

    def action_fold(self) -> None:
        self._folds_unchanged_lines = not self._folds_unchanged_lines
        self._show()

    def action_leave_out(self) -> None:
        """Leave the cursor's changes out of the plan, or take them back in."""
        if item := self._selected_item:
            chosen = {change.identity for change in item.changes}
            is_out = chosen <= self._left_out_identities
            self._left_out_identities = (
                self._left_out_identities - chosen if is_out else self._left_out_identities | chosen
            )
            self._show()

    def action_next_change(self) -> None:
        self._list.go_to_line((self._list.line_number + 1) % len(self._list_items))

    def action_other_pane(self) -> None:
        """Move the focus to the next pane."""
        self.focus_next()

    def action_apply(self) -> None:
        self.spawn(self._apply, cancel_earlier="apply", block_keys=True)

    async def _load(self) -> None:
        """Make the plan, unless it is cached, and show it or the error.

        If the user asked, add restarts of the workloads that read changed ConfigMaps or Secrets,
        except for the changes that the user has left out. A list of several changes gets the focus.
        """
        try:
            plan = self._requested_plan = (
                self._requested_plan or await self._plan_asking_for_trust()
            )
            if self._with_restarts:
                plan = await self.app.workspace.plan_with_restarts(plan, self._keys_left_out(plan))
            self._full_plan = plan
        except KconsoleError as error:
            self._diff.show(line((text, TextStyle.BAD)) for text in str(error).split("\n"))
        else:
            self.target_labels = list(
                dict.fromkeys(change.target for change in self._full_plan.changes)
            )
            self.namespace_label = plans.namespaces(plan)
            self._list_items = plan_outline.items(plan)
            self.update_header()
            self._show()
            if len(self._list_items) > 1:
                self.set_focus(self._list)

    async def _plan_asking_for_trust(self) -> Plan:
        """Make the plan, asking about each untrusted kubeconfig that its states name."""
        while True:
            try:
                return await self._make_plan()
            except UntrustedError as error:
                if not await ask_to_trust(self.app, error):
                    raise

    def _keys_left_out(self, plan: Plan) -> set[int]:
        """Return the `state.key` of each change that the user has excluded from a plan."""
        return {
            change.state.key
            for change in plan.changes
            if change.identity in self._left_out_identities
        }

    @property
    def _selected_item(self) -> plan_outline.Item | None:
        items = self._list_items
        return items[min(self._list.line_number, len(items) - 1)] if items else None

    def _show(self) -> None:
        """Redraw the plan without the changes that the user excluded: warnings, list and diff.

        A plan with a single list item has only the diff pane.
        """
        if self._full_plan is None:
            return
        plan = self._plan = self._full_plan.without(self._keys_left_out(self._full_plan))
        self.leaves_changes_out = len(plan.changes) < len(self._full_plan.changes)
        self._included_by_key = {
            each.state.key: self._with_restart_hint(each) for each in plan.changes
        }
        has_list = len(self._list_items) > 1
        with_hints = replace(plan, changes=tuple(self._included_by_key.values()))
        cautions = plan_outline.caution_lines(with_hints) if has_list else []
        self._warnings.show(cautions)
        self._warnings_pane.show(line((f"Read first  {len(cautions)}", TextStyle.BAD)))
        self._warnings_pane.display, self._list_pane.display = bool(cautions), has_list
        with_target = plans.spans_targets(self._full_plan)
        self._list.show(
            plan_outline.item_line(
                item, left_out=item.keys.isdisjoint(self._included_by_key), with_target=with_target
            )
            for item in self._list_items
        )
        summary = line((plans.summary(plan), TextStyle.BAD if plan.errors else TextStyle.ACCENT))
        self.pane.show(line((f"Plan: {plan.title}", TextStyle.STRONG)), summary)
        self._fit_list()
        self._show_selected_diff()
        self.refresh_bindings()

    def _fit_list(self) -> None:
        """Give the list of changes the room that it needs, within the stylesheet's limits."""
        lines, styles = self._list.lines, self._list_pane.styles
        # The list stands above the diff in a narrow terminal, and beside it in a wide one.
        if self.app.size.width < WIDE:
            styles.width, styles.height = None, len(lines) + BORDERS
        else:
            # The 3 columns are for the cursor's pointer, the scroll bar, and one to spare.
            longest = max((len(text_of(each)) for each in lines), default=0)
            styles.width, styles.height = max(longest + BORDERS + 3, _LEAST_LIST_WIDTH), None

    def _show_selected_diff(self) -> None:
        if self._full_plan is not None:
            self._diff.show_from_top(self._selected_lines(self._full_plan))

    def _selected_lines(self, full_plan: Plan) -> list[Line]:
        """Render the diff of the list item under the cursor: one change, or several equal ones.

        With a single item there is no pane of warnings, so the plan's warnings come first.
        """
        lines = [] if len(self._list_items) > 1 else plans.plan_wide_lines(self._plan)
        if (item := self._selected_item) is None:
            return [*lines, line(("Nothing would change.", TextStyle.MUTED))]
        keys = (change.state.key for change in item.changes)
        changes = [self._included_by_key[key] for key in keys if key in self._included_by_key]
        if not changes:
            is_by_user = item.keys <= self._keys_left_out(full_plan)
            why = "" if is_by_user else ", along with what it depends on"
            return [line((f"○ {item.changes[0].state}  left out{why}", TextStyle.MUTED))]
        headings = plans.group_headings(changes, with_target=plans.spans_targets(full_plan))
        # Equal changes are drawn once, with the notes that all of them have.
        shared = plans.with_shared_notes(changes)
        body = plans.change_lines(
            shared,
            reveal=self.app.shows_secrets,
            fold=self._folds_unchanged_lines,
            warnings_first=True,
        )
        if len(changes) == 1:
            return [*lines, *headings, *indented(body, by=2)]
        title = line((f"The same in all {len(changes)}:", TextStyle.STRONG))
        return [*lines, title, *indented(body, by=2), (), *headings]

    def _with_restart_hint(self, change: Change) -> Change:
        """Name the restart key in each note that suggests a restart, unless restarts are on."""
        if self._with_restarts or not any(note.restarts for note in change.notes):
            return change
        keys = self.app.key_label(str(_RESTART.id), _RESTART.key)
        notes = (
            replace(note, text=f"{note.text} ({keys} adds a restart)") if note.restarts else note
            for note in change.notes
        )
        return replace(change, notes=tuple(notes))

    async def _apply(self) -> None:
        """Start the run, if the plan has no errors and the user gives every confirmation."""
        plan, workspace = self._plan, self.app.workspace
        if plan.errors:
            advice = (
                f"Mend it, or leave it out with {self.app.key_label('leave_out', default='space')}."
            )
            return self.app.show_toast(f"A plan with an error does not run. {advice}", error=True)
        if (approvals := await self._ask_confirmations(plan)) is not None:
            run = workspace.run(plan, approvals)
            self._on_apply()  # Tells the screen that opened this one that the run is starting.
            self.app.start_run(run)
        return None

    async def _ask_confirmations(self, plan: Plan) -> Approvals | None:
        """Ask for each confirmation that the plan needs, and return what the answers approve.

        A confirmation with a `name` is given by typing that name. Return None if any is declined.
        """
        approvals: Approvals = frozenset()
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
