"""Every key, as the screens declare them and the settings have moved them."""

from collections.abc import Iterator, Mapping

from textual.binding import Binding

from kconsole.display.lines import HEALTH, Line, TextStyle, line
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.components.page import Page, TextPage
from kconsole.tui.core.keys import spelt
from kconsole.tui.screens.browse.screen import BrowseScreen
from kconsole.tui.screens.edit import EditScreen, ResourceEditScreen
from kconsole.tui.screens.env import VariablesScreen
from kconsole.tui.screens.pickers import ContextsScreen, HistoryScreen
from kconsole.tui.screens.plan import PlanScreen
from kconsole.tui.screens.run import RunScreen
from kconsole.tui.screens.states import StatesScreen
from kconsole.tui.screens.viewers import LogsScreen, YamlScreen
from kconsole.tui.widgets.scrolling import Scrolling

_SECTIONS: dict[str, tuple[type, ...]] = {
    "Anywhere": (Page,),
    "On a row": (BrowseScreen,),
    "In a list": (ListPage, Scrolling),
    "In the editor": (EditScreen, ResourceEditScreen),
    "In a plan": (PlanScreen,),
    "In a run": (RunScreen,),
    "States": (StatesScreen,),
    "Variables": (VariablesScreen,),
    "YAML, details and logs": (TextPage, YamlScreen, LogsScreen),
    "History and contexts": (HistoryScreen, ContextsScreen),
}
_COMMANDS = {
    ":deploy shop": "A kind by any of its names, in a namespace or in 'all'",
    ":ns  :ns shop": "The namespaces; or switch to one",
    ":ctx  :ctx prod": "The contexts; or switch to one",
    ":states [PATH]": "The states in your files",
    ":history": "Past runs, to undo any of them",
    ":addons": "EKS add-ons",
    ":theme light": "Another theme",
    ":q  ^c": "Quit",
    "^p": "The palette, with every action of the screen",
}


def bindings(*owners: type) -> Iterator[Binding]:
    for owner in owners or (each for section in _SECTIONS.values() for each in section):
        yield from vars(owner)["BINDINGS"]


def help_lines(keymap: Mapping[str, str]) -> Iterator[Line]:
    for title, owners in _SECTIONS.items():
        yield line((title, TextStyle.STRONG))
        for binding in bindings(*owners):
            keys = spelt(keymap.get(binding.id or "", binding.key))
            yield line(
                (f"  {keys:<16}", TextStyle.ACCENT),
                binding.tooltip,
                (f"  [{binding.id}]", TextStyle.MUTED),
            )
        if title == "Anywhere":
            yield from (
                line((f"  {typed:<16}", TextStyle.ACCENT), what)
                for typed, what in _COMMANDS.items()
            )
        yield ()
    yield line(("Health", TextStyle.STRONG))
    yield line(
        "  ", *((f"{glyph} {phase}   ", tone) for phase, (glyph, tone) in HEALTH.items()), "? stale"
    )
