"""Shows what is wrong now, one entry for each root cause, and the evidence for each."""

from collections.abc import Iterable, Sequence
from functools import partial

from textual.binding import Binding
from textual.widget import Widget

from kconsole.display import problems as display
from kconsole.display.fleet import CONNECTION_LABELS
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.cluster import is_cluster
from kconsole.model.problem import NOT_CHECKED, Problem, ProblemReport, find_again
from kconsole.model.resource import ConnectionState
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.model.timeline import RecentChange
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.screens.handover import HAND_OVER, hand_over
from kconsole.tui.screens.logs import LogsScreen
from kconsole.tui.screens.reversing import reverse_change
from kconsole.tui.widgets.pane import Group, Pane
from kconsole.tui.widgets.problem_list import ProblemList
from kconsole.tui.widgets.text import LinkedView, TextView
from kconsole.tui.widgets.text_filter import TextFilter
from kconsole.workspace.locating import read_at


class ProblemPage(Page):
    """A page that follows the scan, with the keys that act on one problem.

    The scanner looks for problems in `scope`: one namespace, or all if that is empty. A problem's
    `subject` is the resource that is its root cause, which may be one that does not exist.
    """

    BINDINGS = [
        key("plan_fix", "f", "plan_fix", "fix", "Plan the fix, where one is known"),
        key(
            "reverse_change", "u", "reverse", "reverse", "Plan the reverse of the change before it"
        ),
        key("logs", "l", "logs", "logs", "Show the log of the pod that fails"),
        key("open_list", "o", "open_list", "list", "Go to the resource in its list"),
        HAND_OVER,
    ]

    def __init__(self, scope: str) -> None:
        super().__init__()
        self.scope = scope
        self.problem: Problem | None = None
        """The problem that the keys act on."""

    @property
    def selected_address(self) -> Address | None:
        """Return the resource at fault or, if that does not exist, one that refers to it."""
        if self.problem is None or self.problem.subject_exists:
            return self.problem.subject if self.problem else None
        # `named_by` is the resource in which a person wrote the broken reference.
        return self.problem.named_by or next(iter(self.problem.resources), None)

    def on_mount(self) -> None:
        self.follow_problems(self.redraw)
        self.redraw()

    def redraw(self) -> None:
        """Say in the header where problems are looked for, and whether all have been found."""
        self.namespace_label = self.scope or "all namespaces"
        self.connection_status = CONNECTION_LABELS[ConnectionState.LIVE]
        if self.app.problem_scanner.is_checking:
            awaited = join_truncated(self.app.problem_scanner.awaited_contexts, most=2)
            self.connection_status = line((f"◐ checking {awaited}".strip(), TextStyle.BUSY))
        elif not self.app.problem_scanner.report(self.scope).is_whole:
            self.connection_status = line(("? partly checked", TextStyle.BUSY))
        self.update_header()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer a problem's keys only where there is a problem, a log or a resource for them.

        The key that opens the problems is not offered, since they are open.
        """
        if action in ("plan_fix", "reverse"):
            return self.problem is not None
        if action == "logs":
            return self._resource_with_logs() is not None
        if action == "open_list":
            return self.selected_address is not None
        return action != "problems"

    def footer_label(self, binding: Binding) -> str:
        """Return a key's footer label; empty if the problem has no fix, or no change to revert."""
        problem = self.problem
        if binding.id == "plan_fix" and not (problem and problem.fix):
            return ""
        if binding.id == "reverse_change" and not self._reversible_change:
            return ""
        return super().footer_label(binding)

    def action_plan_fix(self) -> None:
        """Open the plan of the problem's known fix, or say that it has none."""
        if self.problem and self.problem.fix:
            self.open_plan(partial(self.app.workspace.plan_fix, self.problem.fix))
        else:
            edit = self.app.key_label("edit", default="e")
            advice = f" {edit} edits {self.selected_address}." if self.selected_address else ""
            self.app.show_toast(f"No fix is known for this.{advice}")

    def action_reverse(self) -> None:
        """Open the plan that reverts the change made just before the problem began, if one can."""
        if change := self._reversible_change:
            self.spawn(
                partial(reverse_change, self.app, change), cancel_earlier="action", block_keys=True
            )
        else:
            self.app.show_toast("No change before it can be reversed from here. See :changes.")

    @property
    def _reversible_change(self) -> RecentChange | None:
        """Return the change that came just before the problem; None unless it can be reversed."""
        change = self.problem.change if self.problem else None
        return change if change and change.can_be_reversed else None

    def action_hand_over(self) -> None:
        """Write the incident to a Markdown file for a colleague."""
        self.spawn(partial(hand_over, self.app, self.scope), cancel_earlier="hand_over")

    def action_logs(self) -> None:
        if address := self._resource_with_logs():
            self.spawn(partial(self._show_logs, address), cancel_earlier="action", block_keys=True)

    def action_open_list(self) -> None:
        if address := self.selected_address:
            self.go_to(address)

    def _evidence_lines(self, problem: Problem) -> list[tuple[Line, Address | None]]:
        """Render a problem's evidence, each line with the resource that it names, if any."""
        keys = (
            self.app.key_label("plan_fix", default="f"),
            self.app.key_label("reverse_change", default="u"),
        )
        return display.evidence_lines(problem, *keys)

    def _resource_with_logs(self) -> Address | None:
        """Return the first of the problem's resources whose kind has logs; None if none has."""
        kinds = {(k.group, k.name) for k in self.app.kube_context.kinds if "logs" in k.actions}
        return next(
            (each for each in self._log_candidates() if (each.group, each.kind) in kinds), None
        )

    def _log_candidates(self) -> list[Address]:
        """Return what the problem affects, such as a failing pod, and then its root cause."""
        if not self.problem:
            return []
        affected = [each.address for each in self.problem.affects if each.exists]
        subject = [self.problem.subject] if self.problem.subject_exists else []
        return [*affected, *subject]

    async def _show_logs(self, address: Address) -> None:
        """Open a resource's logs; for a pod that has just crashed, those of the run that did."""
        target, resource = await read_at(self.app.workspace.targets, address)
        if is_cluster(target):
            await self.app.push_screen(LogsScreen(target, [resource], of_failed_run=True))


class ProblemsScreen(ProblemPage):
    """The problems that the scan has found, beside the evidence for the one under the cursor."""

    AUTO_FOCUS = "ProblemList"
    crumb = "Problems"
    needs_full_scan = True
    BINDINGS = [
        key("evidence", "enter", "evidence", "evidence", "Show the evidence, and all it breaks"),
        key("filter", "slash", "filter", "filter", "Filter by words or regular expressions"),
        key("all_namespaces", "0", "narrow", "namespace", "Show one namespace, or all again"),
    ]

    def __init__(self, scope: str) -> None:
        super().__init__(scope)
        self._list = ProblemList(on_move=self._cursor_moved)
        self._evidence_pane = Pane(id="cause")
        self._evidence = TextView()
        self._shown_problems: Sequence[Problem] = ()
        self._filter_text = ""
        self._scan_was_running = True  # At the last redraw. Opening this page starts a scan.
        self._scope_is_chosen = False  # Once set, the page never narrows to a namespace by itself.

    def body(self) -> Iterable[Widget]:
        with Group(classes="sides"):
            yield self.pane.around(self._list)
            yield self._evidence_pane.around(self._evidence)

    def on_screen_resume(self) -> None:
        self.app.problem_scanner.check(self.scope)
        self.redraw()

    def on_mount(self) -> None:
        self.app.problem_scanner.check(self.scope)

    def redraw(self) -> None:
        """List the problems that pass the filter, and keep the cursor on its entry."""
        super().redraw()
        is_checking = self.app.problem_scanner.is_checking
        report = self.app.problem_scanner.report(self.scope)
        # If the scan of all namespaces could not read the user's own, scan just that one. This is
        # done only once, and not after the user has switched the scope.
        if not (is_checking or self._scope_is_chosen) and self._own_namespace_is_unchecked(report):
            self.call_later(self.action_narrow)
            self._scope_is_chosen = True
        wanted = TextFilter(self._filter_text)
        self._shown_problems = [
            p for p in report.problems if wanted.matches(display.searchable_text(p))
        ]
        index = self._list.index
        # While a scan runs, a cursor on the top row stays there, where the worst problem will be.
        stays_on_top = index == 0 and self._scan_was_running
        if self.problem and not stays_on_top:
            same = find_again(self.problem, self._shown_problems)
            index = self._shown_problems.index(same) if same else index
        self._scan_was_running = is_checking
        self._list.notice = line((wanted.problem or self._empty_notice(report), TextStyle.MUTED))
        self._list.show([display.problem_row(p, self.scope) for p in self._shown_problems], index)
        self.pane.show(self._title(report))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer the evidence only on a problem, and the namespace toggle only with a namespace."""
        if action == "evidence":
            return self.problem is not None
        if action == "narrow":
            return bool(self.scope or self._narrower_scope())
        return super().check_action(action, parameters)

    def action_evidence(self) -> None:
        if self.problem:
            self.app.push_screen(EvidenceScreen(self.scope, self.problem))

    def action_filter(self) -> None:
        hint = "words, a regex, or !word"
        self.prompt.ask(
            PromptRequest(
                "/",
                on_submit=self._filter,
                value=self._filter_text,
                hint=hint,
                on_change=self._filter,
            )
        )

    def action_narrow(self) -> None:
        """Switch between the problems of all namespaces and those of one."""
        self.scope, self._scope_is_chosen = "" if self.scope else self._narrower_scope(), True
        self.app.problem_scanner.check(self.scope)
        self.redraw()

    def action_back(self) -> None:
        """Clear the filter or, if there is none, leave the page."""
        if self._filter_text:
            self._filter(text="")
        else:
            super().action_back()

    def _narrower_scope(self) -> str:
        """Return the current namespace or, if that is "all", the one of the cursor's problem."""
        touched = self.problem.namespaces if self.problem else ()
        return self.app.kube_context.namespace or next(iter(touched), "")

    def _own_namespace_is_unchecked(self, report: ProblemReport) -> bool:
        """Tell whether a scan of all namespaces could read no kind at all in the current one."""
        context = self.app.kube_context
        if self.scope or not context.namespace or report.is_whole:
            return False
        kinds = (kind for kind in context.kinds if kind.scoped)
        # Coverage is by kind and namespace, so the address needs no cluster and no name.
        return not any(
            report.covers(
                Address(target="", group=k.group, kind=k.name, scope=context.namespace, name="")
            )
            for k in kinds
        )

    def _filter(self, text: str) -> None:
        self._filter_text = text
        self.redraw()

    def _cursor_moved(self) -> None:
        """Make the cursor's problem the one that keys act on, and show its evidence."""
        problem = self._shown_problems[self._list.index] if self._shown_problems else None
        is_another = not (problem and self.problem and problem.subject == self.problem.subject)
        if problem != self.problem:
            self.problem = problem
            self.refresh_bindings()
        self._evidence_pane.display = problem is not None
        if problem:
            # A warning of what could not be read has a subject without a name.
            title = str(problem.subject) if problem.subject.name else "Cause"
            title += f" on {problem.context}" if problem.context else ""
            self._evidence_pane.show(line((title, TextStyle.STRONG)))
            show = self._evidence.show_from_top if is_another else self._evidence.show
            show(text for text, _ in self._evidence_lines(problem))

    def _title(self, report: ProblemReport) -> Line:
        """Build the pane's title: the count of problems, and how many pass the filter."""
        count = display.summary(report)
        if self.app.problem_scanner.is_checking:
            count = f"{count} so far, still checking…" if report.found else "checking…"
        # A NOT_CHECKED entry only says what could not be read, and is not counted as a problem.
        shown = sum(problem.reason != NOT_CHECKED for problem in self._shown_problems)
        return line(
            ("Problems", TextStyle.STRONG),
            (f"  {count}", TextStyle.MUTED),
            (f"  /{self._filter_text}: {shown}" if self._filter_text else "", TextStyle.ACCENT),
        )

    def _empty_notice(self, report: ProblemReport) -> str:
        """Say why no problem is listed: the filter, a scan under way, or that there are none."""
        where = self.scope or "any namespace"
        if report.problems:
            return "Nothing matches. Esc shows all."
        if self.app.problem_scanner.is_checking:
            return "Checking…"
        kinds = len({(group, kind) for group, kind, _ in report.checked})
        return f"No problems in {where}, among the {kinds} kinds that were checked."


class EvidenceScreen(ProblemPage):
    """One problem in full. The keys act on the resource under the cursor."""

    AUTO_FOCUS = "TextView"
    crumb = "Evidence"
    BINDINGS = [
        key(
            "open_affected",
            "enter",
            "app.row_action('details')",
            "open",
            "Show this resource's details",
        )
    ]

    def __init__(self, scope: str, problem: Problem) -> None:
        super().__init__(scope)
        self.problem = self._last_seen = problem
        self._view = LinkedView(on_move=self.refresh_bindings)

    @property
    def selected_address(self) -> Address | None:
        """Return the resource that the cursor's line names, or else the problem's own."""
        return self._view.link or super().selected_address

    def body(self) -> Iterable[Widget]:
        yield self.pane.around(self._view)

    def redraw(self) -> None:
        """Show the problem as it is now, or as it last was once it is no longer found."""
        super().redraw()
        self.problem = find_again(
            self._last_seen, self.app.problem_scanner.report(self.scope).problems
        )
        self._last_seen = self.problem or self._last_seen
        gone = "" if self.problem else "  This problem is no longer found."
        self.pane.show(line(("Evidence", TextStyle.STRONG), (gone, TextStyle.ACCENT)))
        self._view.show_linked(self._evidence_lines(self._last_seen))

    def _log_candidates(self) -> list[Address]:
        """Return the resources whose log to open: the one that the cursor's line names, if any.

        If the line names the root cause or nothing, use what the problem affects, and its cause.
        """
        link = self._view.link
        return [link] if link and link != self._last_seen.subject else super()._log_candidates()
