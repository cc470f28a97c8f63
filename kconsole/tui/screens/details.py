"""Shows a resource's details, or the trees of its relatives. Enter goes to what a line names."""

from collections.abc import Callable, Sequence
from contextlib import aclosing

from kconsole.display.details import LinkedLine, details_lines, relatives_lines
from kconsole.display.lines import TextStyle, line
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
    BINDINGS = [
        key("follow_link", "enter", "follow_link", "go there", "Go to what this line names"),
        key("next_link", "tab", "next_link", "next ›", "Go to the next line that names a resource"),
    ]

    def __init__(self, title: str) -> None:
        self.linked = LinkedView(on_move=self.refresh_bindings)
        super().__init__(self.crumb, title, [line(("Loading…", TextStyle.MUTED))], self.linked)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "follow_link" or self.linked.link is not None

    def action_follow_link(self) -> None:
        if link := self.linked.link:
            self.go_to(link)

    def action_next_link(self) -> None:
        self.linked.go_to_next_link()


class DetailsScreen(LinkedPage):
    crumb = "Details"
    row_action_id = "details"

    def __init__(self, target: Target, resource: Resource) -> None:
        super().__init__(str(resource.address))
        self.target_labels, self._target, self._resource = [target.label], target, resource

    @property
    def row_address(self) -> Address:
        return self._resource.address

    def on_mount(self) -> None:
        show = self.linked.show_linked
        self.spawn(lambda: follow_details(self.app, self._target, self._resource, show))


class RelativesScreen(LinkedPage):
    crumb = "Related"

    def __init__(self, target: ClusterTarget, resource: Resource) -> None:
        super().__init__(f"Related to {resource.address}")
        self.target_labels, self._target, self._resource = [target.label], target, resource

    @property
    def row_address(self) -> Address | None:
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
    """Show a resource's details under the causes that the scan has found, as either changes."""
    address = resource.address
    sections: Sequence[Section] = ()
    identity: list[Section] = []

    def redraw() -> None:
        shown = [*sections[:2], *identity, *sections[2:]]  # After its health and its summary.
        show(details_lines(address, app.problems.report("").about(address), shown))

    async def add_identity() -> None:
        identity.append(await identity_section(app.workspace.targets, target, resource))
        if sections and identity[0].facts:
            redraw()

    app.problems.listeners.append(redraw)
    reading = None if brief else start_task(add_identity(), "reading an AWS identity")
    try:
        async with aclosing(target.details(resource, brief=brief)) as updates:
            async for update in updates:
                sections = update
                redraw()
    finally:
        app.problems.listeners.remove(redraw)
        if reading:
            reading.cancel()
