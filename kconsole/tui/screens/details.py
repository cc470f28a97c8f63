"""Shows a resource's details, or the trees of its relatives. Enter goes to what a line names."""

from collections.abc import Callable, Sequence
from contextlib import aclosing

from kconsole.display.details import LinkedLine, details_lines, relatives_lines
from kconsole.display.lines import LOADING
from kconsole.model.cluster import ClusterTarget
from kconsole.model.explorer import Target
from kconsole.model.resource import Resource, Section
from kconsole.model.state import Address
from kconsole.tasks import start_task
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.host import Host
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.text import LinkedView
from kconsole.workspace.identity import identity_section


class LinkedPage(TextPage):
    """A page of text in which a line may name a resource, to which Enter goes."""

    BINDINGS = [
        key("follow_link", "enter", "follow_link", "go there", "Go to what this line names"),
        key("next_link", "tab", "next_link", "next ›", "Go to the next line that names a resource"),
    ]

    def __init__(self, title: str) -> None:
        """Create a page whose lines may link to resources. `crumb` is its name in the header."""
        # The key that follows a link is offered only while the cursor is on one.
        self.linked = LinkedView(on_move=self.refresh_bindings)
        super().__init__(self.crumb, title, [LOADING], self.linked)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "follow_link" or self.linked.link is not None

    def action_follow_link(self) -> None:
        if link := self.linked.link:
            self.go_to(link)

    def action_next_link(self) -> None:
        self.linked.go_to_next_link()


class DetailsScreen(LinkedPage):
    """One resource's problems, facts and events, kept current."""

    crumb = "Details"
    opened_by_action = "details"

    def __init__(self, target: Target, resource: Resource) -> None:
        super().__init__(str(resource.address))
        self.target_labels, self._target, self._resource = [target.label], target, resource

    @property
    def selected_address(self) -> Address:
        return self._resource.address

    def on_mount(self) -> None:
        show = self.linked.show_linked
        self.spawn(lambda: follow_details(self.app, self._target, self._resource, show))


class RelativesScreen(LinkedPage):
    """The trees of what a resource uses and of what uses it, kept current."""

    crumb = "Related"

    def __init__(self, target: ClusterTarget, resource: Resource) -> None:
        super().__init__(f"Related to {resource.address}")
        self.target_labels, self._target, self._resource = [target.label], target, resource

    @property
    def selected_address(self) -> Address | None:
        """Return the resource that the cursor's line names; None if it names none."""
        return self.linked.link

    def on_mount(self) -> None:
        self.spawn(self._follow)

    async def _follow(self) -> None:
        async with aclosing(self._target.watch_relatives(self._resource)) as updates:
            async for relatives in updates:
                self.linked.show_linked(relatives_lines(relatives))


async def follow_details(
    app: Host,
    target: Target,
    resource: Resource,
    show: Callable[[Sequence[LinkedLine]], None],
    *,
    brief: bool = False,
) -> None:
    """Call `show` with a resource's details and problems whenever they change, until cancelled.

    Unless `brief`, the AWS role that its pods get is read meanwhile, and added as a section.
    """
    address = resource.address
    sections: Sequence[Section] = ()
    identity: list[Section] = []

    def redraw() -> None:
        shown = [*sections[:2], *identity, *sections[2:]]  # After its health and its summary.
        # The empty scope asks for the problems of all namespaces.
        show(details_lines(address, app.problem_scanner.report(scope="").about(address), shown))

    async def add_identity() -> None:
        """Read the AWS role that the resource's pods get, and redraw if there is one."""
        identity.append(await identity_section(app.workspace.targets, target, resource))
        if sections and identity[0].facts:
            redraw()

    app.problem_scanner.listeners.append(redraw)
    identity_task = None if brief else start_task(add_identity(), "reading an AWS identity")
    try:
        async with aclosing(target.details(resource, brief=brief)) as updates:
            async for update in updates:
                sections = update
                redraw()
    finally:
        app.problem_scanner.listeners.remove(redraw)
        if identity_task:
            identity_task.cancel()
