from types import SimpleNamespace

import pytest

from kconsole.model.resource import Kind
from kconsole.settings import Settings
from kconsole.tui.commands.table import COMMANDS, completions
from kconsole.tui.core.context import KubeContext

SERVICES = Kind("k8s.core.v1.service", "", "Service", "services", ("svc", "svc.v1"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("S", ["shop", "services", "states", "svc"]),
        ("svc sh", ["svc shop", "svc workshop"]),
        ("ns al", ["ns all"]),
        ("theme li", ["theme light"]),
        ("states sh", []),
    ],
)
def test_names_and_arguments_are_completed(text, expected):
    context = KubeContext("dev", "", [SERVICES], ["workshop", "shop"])
    workspace = SimpleNamespace(settings=Settings(aliases={"shop": "po shop"}))
    app = SimpleNamespace(kube_context=context, palettes=["dark", "light"], workspace=workspace)
    assert completions(SimpleNamespace(app=app), text) == expected


def test_no_two_commands_share_a_name():
    names = [name for command in COMMANDS for name in (command.name, *command.aliases)]
    assert len(set(names)) == len(names)
