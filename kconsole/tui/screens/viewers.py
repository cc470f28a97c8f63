"""Shows a text whose secrets a key reveals, such as one resource's YAML."""

from collections.abc import Callable

from kconsole.display.lines import Line, yaml_lines
from kconsole.model.explorer import Target
from kconsole.model.resource import Resource
from kconsole.model.state import Address
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key
from kconsole.yamlio.writer import dump_yaml


class MaskedPage(TextPage):
    """A page of text whose secret values are masked until a key reveals them."""

    BINDINGS = [key("reveal", "x", "reveal", "reveal", "Show secret values, or hide them")]

    def __init__(self, crumb: str, title: str, make_lines: Callable[[bool], list[Line]]) -> None:
        """Create a page from a function that is told whether to reveal the secrets."""
        super().__init__(crumb, title)
        self._make_lines = make_lines
        self._revealed = False

    def on_mount(self) -> None:
        self._revealed = self.app.shows_secrets
        self.redraw()

    def action_reveal(self) -> None:
        self._revealed = not self._revealed
        self.redraw()

    def redraw(self) -> None:
        self.view.show(self._make_lines(self._revealed))


class YamlScreen(MaskedPage):
    """One resource's YAML, with its status."""

    opened_by_action = "yaml"

    def __init__(self, target: Target, resource: Resource) -> None:
        super().__init__("YAML", title=str(resource.address), make_lines=self._yaml)
        self.target_labels = [target.label]  # The header names this cluster or account.
        self._resource = resource

    @property
    def selected_address(self) -> Address:
        return self._resource.address

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "reveal" or bool(self._resource.secret_paths)

    def _yaml(self, reveal: bool) -> list[Line]:
        """Render the resource with its status. Secrets are masked, or decoded if `reveal`."""
        body = self._resource.for_display(self._resource.with_status, reveal=reveal)
        return yaml_lines(dump_yaml(body))
