"""Offers the sandbox when there is no cluster to talk to."""

from collections.abc import Iterable

from textual.widget import Widget

from kconsole.display.lines import TextStyle, line
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.text import TextView


class NoClusterScreen(Page):
    BINDINGS = [
        key("sandbox", "s", "sandbox", "start the sandbox", "Start the sandbox"),
        key("quit", "q,escape", "app.quit", "quit", "Quit"),
    ]

    def __init__(self, problem: str) -> None:
        super().__init__()
        self._problem = problem
        self.pane.show(line(("No cluster", TextStyle.STRONG)))

    def body(self) -> Iterable[Widget]:
        view = TextView()
        view.lines = [
            (),
            line((self._problem, TextStyle.BUSY)),
            (),
            line(
                "Press ",
                ("s", TextStyle.ACCENT),
                " to start the sandbox: a throwaway Kubernetes on this machine, with a "
                "sample application. Its first start downloads about 130 MB.",
            ),
            (),
            line("For a cluster of your own, set KUBECONFIG or pass --kubeconfig. For EKS:"),
            line(("  aws eks update-kubeconfig --name NAME", TextStyle.ACCENT)),
        ]
        yield self.pane.around(view)

    def action_sandbox(self) -> None:
        """Exit the console with the result that has the command line start the sandbox."""
        self.app.exit("sandbox")
