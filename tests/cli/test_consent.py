"""The questions that a command asks on a terminal before it writes."""

import pytest

from kconsole import settings
from tests.support.objects import config_map, file, write
from tests.support.terminal import on_terminal


@pytest.fixture
def conflicting_file(kubectl):
    """A file that sets a field which another field manager owns."""
    kubectl.apply(config_map(mode="theirs"), manager="operator")
    return file(config_map(mode="ours"))


def test_yes_gives_a_consent_and_the_go_ahead_is_asked_apart(conflicting_file, kubectl, ns):
    with on_terminal("apply", conflicting_file, "-n", ns) as terminal:
        terminal.until("Overwrite what others have set? [y/N]")
        terminal.type("y\r")
        terminal.until("Apply this to sandbox? [y/N]")
        assert kubectl.get("cm/settings")["data"] == {"mode": "theirs"}
        terminal.type("y\r")
        assert terminal.exit_code() == 0
    assert kubectl.get("cm/settings")["data"] == {"mode": "ours"}


def test_declining_a_consent_writes_nothing_and_asks_no_more(conflicting_file, kubectl, ns):
    with on_terminal("apply", conflicting_file, "-n", ns) as terminal:
        terminal.until("Overwrite what others have set? [y/N]")
        terminal.type("\r")
        terminal.until("Nothing was written.")
        assert terminal.exit_code() == 1
        assert "Apply this to" not in terminal.text
    assert kubectl.get("cm/settings")["data"] == {"mode": "theirs"}


def test_a_protected_context_takes_its_name_and_not_a_yes(kubectl, ns):
    write(settings.settings_file(), "[contexts.sandbox]\nprotected = true")
    command = ("apply", file(config_map()), "-n", ns)
    question = "'sandbox' is protected. Type 'sandbox' to go on:"
    with on_terminal(*command) as terminal:
        terminal.until(question)
        terminal.type("y\r")
        terminal.until("Nothing was written.")
        assert terminal.exit_code() == 1
    assert kubectl.get("cm/settings") is None
    with on_terminal(*command) as terminal:
        terminal.until(question)
        terminal.type("sandbox\r")
        terminal.until("Apply this to sandbox?")
        terminal.type("y\r")
        assert terminal.exit_code() == 0
    assert kubectl.get("cm/settings")
