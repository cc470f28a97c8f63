"""Shows one resource's YAML."""

from kconsole.model.explorer import Target
from kconsole.model.resource import Resource
from kconsole.model.state import Address
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.text import yaml_lines
from kconsole.yamlio.writer import dump_yaml


class YamlScreen(TextPage):
    row_action_id = "yaml"
    BINDINGS = [key("reveal", "x", "reveal", "reveal", "Show secret values, or hide them")]

    def __init__(self, target: Target, resource: Resource) -> None:
        super().__init__("YAML", str(resource.address))
        self.target_labels = [target.label]
        self._resource = resource
        self._revealed = False

    @property
    def row_address(self) -> Address:
        return self._resource.address

    def on_mount(self) -> None:
        self._revealed = self.app.reveal
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "reveal" or bool(self._resource.secret_paths)

    def action_reveal(self) -> None:
        self._revealed = not self._revealed
        self.redraw()

    def redraw(self) -> None:
        body = self._resource.for_display(self._resource.with_status, reveal=self._revealed)
        self.view.show(yaml_lines(dump_yaml(body)))
