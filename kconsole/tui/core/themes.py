"""Loads the themes, shipped and the user's own, and remembers which one was picked."""

import re
from contextlib import suppress
from dataclasses import fields
from functools import cached_property
from pathlib import Path

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from kconsole import settings
from kconsole.display.lines import TextStyle
from kconsole.model.errors import did_you_mean
from kconsole.model.value_class import value_class

DEFAULT = "dark"


@value_class()
class Palette:
    """The colours of one theme. The fields' names are those of a theme file."""

    name: str
    dark: bool
    background: str
    panel: str
    cursor: str
    text: str
    muted: str
    accent: str
    good: str
    busy: str
    bad: str

    @cached_property
    def styles(self) -> dict[TextStyle, Style]:
        """Return the colour and weight in which each style of text is drawn."""
        return {
            TextStyle.PLAIN: Style(color=self.text),
            TextStyle.STRONG: Style(color=self.text, bold=True),
            TextStyle.MUTED: Style(color=self.muted),
            TextStyle.ACCENT: Style(color=self.accent),
            TextStyle.GOOD: Style(color=self.good),
            TextStyle.BUSY: Style(color=self.busy),
            TextStyle.BAD: Style(color=self.bad),
            TextStyle.MAGENTA: Style(color=_blend(self.accent, self.bad)),
            TextStyle.CYAN: Style(color=_blend(self.accent, self.good)),
            TextStyle.ADDED: Style(color=self.background, bgcolor=self.good, bold=True),
            TextStyle.REMOVED: Style(color=self.background, bgcolor=self.bad, bold=True),
        }

    def theme(self) -> Theme:
        """Build the Textual theme, from which the stylesheet takes its colours."""
        return Theme(
            self.name,
            primary=self.accent,
            accent=self.accent,
            success=self.good,
            warning=self.busy,
            error=self.bad,
            foreground=self.text,
            background=self.background,
            surface=self.background,
            panel=self.panel,
            dark=self.dark,
            variables={
                "text-muted": self.muted,
                "block-cursor-background": self.cursor,
                "block-cursor-foreground": self.text,
                "input-selection-background": self.cursor,
                "border": self.accent,
                "border-blurred": Color.parse(self.muted)
                .blend(Color.parse(self.background), 0.6)
                .hex,
                "scrollbar": self.cursor,
                "scrollbar-background": self.background,
            },
        )


def _blend(one: str, other: str) -> str:
    return Color.parse(one).blend(Color.parse(other), 0.5).hex


def load_palettes() -> dict[str, Palette]:
    """Read every theme file, by name. A user's file replaces a shipped one of the same name."""
    folders = (settings.bundled("themes"), settings.config_folder() / "themes")
    default = _read_palette(folders[0] / f"{DEFAULT}.toml", None)
    return {
        p.stem: _read_palette(p, default)
        for folder in folders
        for p in sorted(folder.glob("*.toml"))
    }


def _read_palette(path: Path, default: Palette | None) -> Palette:
    """Read one theme file, taking the colours that it leaves out from the default."""
    file = settings.TomlFile(path)
    top = file.table(file.data, {"dark": bool, "colours": dict})
    names = [field.name for field in fields(Palette)][2:]
    colours = file.table(top.get("colours", {}), dict.fromkeys(names, str), "colours")
    for name, colour in colours.items():
        if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise file.error(name, f"'{name}' must be a colour such as \"#7ab7ff\"", "colours")
    return Palette(
        path.stem,
        top.get("dark", True),
        **{n: colours.get(n) or getattr(default, n) for n in names},
    )


def starting_theme(configured: str, palettes: dict[str, Palette]) -> str:
    """Return the theme that was picked last, whether in the console or in the settings file."""
    if configured and configured not in palettes:
        hint = did_you_mean(configured, palettes) or f" There are: {', '.join(palettes)}."
        raise settings.TomlFile(settings.settings_file()).error(
            "theme", f"no theme is named '{configured}'.{hint}"
        )
    with suppress(OSError, ValueError):
        picked, _, configured_then = _choice_file().read_text(encoding="utf-8").partition("\n")
        if picked in palettes and configured_then == configured:
            return picked
    return configured or DEFAULT


def save_choice(picked: str, configured: str) -> None:
    """Store the theme picked in the console, with the setting that it overrides."""
    with settings.atomic(_choice_file()) as file:
        file.write(f"{picked}\n{configured}")


def _choice_file() -> Path:
    return settings.state_folder() / "theme"
