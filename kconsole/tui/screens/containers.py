"""Lists a pod's containers. A pod's keys act here on the container under the cursor."""

from contextlib import aclosing

from kconsole.display.lines import TextStyle, line
from kconsole.model.cluster import ClusterTarget
from kconsole.model.resource import Resource
from kconsole.model.state import Address
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.rows import SORT_BY_ROW_KEY


class ContainersScreen(ListPage):
    """The containers of one pod, kept current by a watch."""

    crumb = "Containers"
    opened_by_action = "containers"
    BINDINGS = [
        key(
            "container_logs",
            "enter",
            "app.row_action('logs')",
            "logs",
            "Follow its log",
            show=False,
        )
    ]

    def __init__(self, target: ClusterTarget, pod: Resource) -> None:
        """List a pod's containers in the order of its spec, with its cluster in the header."""
        super().__init__(f"Containers of {pod.address}")
        self.table.rows.order = SORT_BY_ROW_KEY  # A row's key has its place in the spec.
        self._target, self._pod, self.target_labels = target, pod, [pod.address.target]

    @property
    def selected_address(self) -> Address:
        return self._pod.address

    @property
    def selected_container(self) -> str:
        return self.table.current.address.name if self.table.current else ""

    def on_mount(self) -> None:
        """Watch the pod's containers, and hold typed keys back until the first rows show."""
        keys_released = self.app.typeahead.block()

        async def follow() -> None:
            """List each update of the containers, and let waiting keys through after the first."""
            try:
                async with aclosing(self._target.watch_containers(self._pod)) as updates:
                    async for update in updates:
                        self.empty_notice = line(("The pod is gone.", TextStyle.MUTED))
                        self.set_rows(update.columns or (), update.rows)
                        keys_released.set()
            finally:
                keys_released.set()

        self.spawn_watch(follow, name="containers")
