"""Builds the help page from the keys that the screens declare and the settings have moved."""

from collections.abc import Iterator, Mapping
from itertools import takewhile

from textual.binding import Binding

from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.row_health import LEGEND
from kconsole.settings import Settings
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.components.page import Page, TextPage
from kconsole.tui.core.keys import format_keys
from kconsole.tui.screens.answers import AnswerScreen, CapacityScreen
from kconsole.tui.screens.app_revisions import AppRevisionsScreen
from kconsole.tui.screens.apps import AppsScreen, MembersScreen
from kconsole.tui.screens.browse.actions import row_actions
from kconsole.tui.screens.browse.screen import BrowseScreen
from kconsole.tui.screens.changes import ChangesScreen, TimelinePage
from kconsole.tui.screens.containers import ContainersScreen
from kconsole.tui.screens.details import LinkedPage
from kconsole.tui.screens.edit import EditScreen
from kconsole.tui.screens.edit_resource import ResourceEditScreen
from kconsole.tui.screens.env import EnvScreen
from kconsole.tui.screens.forwards import ForwardsScreen
from kconsole.tui.screens.logs import LogsScreen
from kconsole.tui.screens.pickers import ContextsScreen, HistoryScreen
from kconsole.tui.screens.plan import PlanScreen
from kconsole.tui.screens.problems import EvidenceScreen, ProblemPage, ProblemsScreen
from kconsole.tui.screens.revisions import RevisionsScreen
from kconsole.tui.screens.run import RunScreen
from kconsole.tui.screens.states import StatesScreen
from kconsole.tui.screens.values import ValuesScreen
from kconsole.tui.screens.versions import VersionsScreen
from kconsole.tui.screens.viewers import MaskedPage
from kconsole.tui.widgets.editor import Editor
from kconsole.tui.widgets.scrolling import Scrolling

_SECTIONS: dict[str, tuple[type, ...]] = {
    "Anywhere": (Page,),
    "On a row": (BrowseScreen,),
    "In a list": (ListPage, Scrolling),
    "Problems": (ProblemsScreen, ProblemPage, EvidenceScreen),
    "Revisions and changes": (RevisionsScreen, TimelinePage, ChangesScreen, VersionsScreen),
    "In the editor": (EditScreen, ResourceEditScreen, Editor),
    "In a plan": (PlanScreen,),
    "In a run": (RunScreen,),
    "States": (StatesScreen,),
    "Apps": (AppsScreen, MembersScreen),
    "An app's revisions": (AppRevisionsScreen,),
    "Who can, rights and capacity": (AnswerScreen, CapacityScreen),
    "Containers and values": (ContainersScreen, ValuesScreen),
    "Variables": (EnvScreen,),
    "YAML, details and logs": (TextPage, LinkedPage, MaskedPage),
    "Logs": (LogsScreen,),
    "History, contexts and forwards": (HistoryScreen, ContextsScreen, ForwardsScreen),
}


def key_ids() -> set[str]:
    """Return every id that a `[keys]` table may name."""
    bindings = (each for owners in _SECTIONS.values() for each in _declared_bindings(owners))
    return {binding.id for binding in bindings if binding.id}


def help_lines(
    settings: Settings, commands: Mapping[str, str], page: type = Page
) -> Iterator[Line]:
    """Yield the help page: keys by section, `:` commands, the user's own, and health glyphs.

    `commands` maps each command's usage to what it does. The sections for the screen class `page`
    and its bases come first, except that the main list (BrowseScreen) keeps the standard order.
    """
    ancestors = [] if page is BrowseScreen else takewhile(lambda c: c is not Page, page.__mro__)
    first_titles = [
        title for each in ancestors for title, owners in _SECTIONS.items() if each in owners
    ]
    for title in dict.fromkeys((*first_titles, *_SECTIONS)):
        owners = _SECTIONS[title]
        yield line((title, TextStyle.STRONG))
        for binding in (each for each in _declared_bindings(owners) if each.tooltip):
            keys = format_keys(settings.keys.get(binding.id or "", binding.key))
            yield (*_entry(keys, binding.tooltip), *line((f"  [{binding.id}]", TextStyle.MUTED)))
        if Page in owners:  # The section on keys that work anywhere.
            yield from (_entry(usage, description) for usage, description in commands.items())
            yield _entry("^p", "The palette, with every action of the screen")
        yield ()
    if user_entries := [
        *(_entry(format_keys(a.keys), a.help) for a in row_actions(settings).values() if a.command),
        *(_entry(format_keys(keys), f":{text}") for keys, text in settings.hotkeys.items()),
        *(_entry(f":{name}", f":{text}") for name, text in settings.aliases.items()),
    ]:
        yield from (line(("Your commands", TextStyle.STRONG)), *user_entries, ())
    yield line(("Health", TextStyle.STRONG))
    yield line(
        "  ",
        *((f"{each.glyph} {each.word}   ", each.style) for each in LEGEND),
        "? stale",
    )


def _declared_bindings(owners: tuple[type, ...]) -> Iterator[Binding]:
    """Yield the bindings that these classes declare themselves, without the inherited ones."""
    for owner in owners:
        yield from vars(owner)["BINDINGS"]


def _entry(keys: str, description: str) -> Line:
    return line((f"  {keys:<18}", TextStyle.ACCENT), description)
