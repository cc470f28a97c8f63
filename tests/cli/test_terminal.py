"""A command's terminal is shared between its live bars and a login."""

from unittest.mock import Mock

from kconsole.cli.terminal import Terminal


async def test_the_live_display_is_off_while_the_terminal_is_lent():
    terminal, display = Terminal(), Mock()
    with terminal.showing(display):
        async with terminal.lend():
            display.login()
    assert [call[0] for call in display.mock_calls] == ["start", "stop", "login", "start", "stop"]
