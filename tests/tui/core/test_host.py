"""While the console owns the terminal, the log goes to toasts and to a file."""

import logging

from kconsole import log, settings
from kconsole.tasks import start_task
from tests.support.console import opened
from tests.support.objects import write

logger = logging.getLogger("kconsole.test")


async def test_a_failed_background_task_shows_as_a_toast_and_in_full_on_exit(capsys):
    async def divide():
        raise ExceptionGroup("several", [ZeroDivisionError("sec" + "ret")])

    with log.logging_to(log.stderr_handler()):
        async with opened(crashes=1) as ui:
            start_task(divide(), "divide")
            await ui.until("The background task 'divide' failed", "printed when you quit")
        assert capsys.readouterr().err == ""
        logger.error("after the console")
        assert capsys.readouterr().err == "after the console\n"
    (message,) = ui.app.exit_messages
    assert "ZeroDivisionError" in message and "in divide" in message
    assert "secret" not in message


async def test_the_debug_log_goes_to_a_file_that_is_named_on_exit(capsys):
    with log.logging_to(log.stderr_handler()):
        async with opened(debug_log=True) as ui:
            logger.debug("GET /version 200")
            await ui.until("No kubeconfig", gone=["GET /version"])
    (path,) = (settings.state_folder() / "logs").iterdir()
    assert "GET /version 200" in path.read_text()
    assert ui.app.exit_messages == [f"The debug log is in {path}"]
    assert capsys.readouterr().err == ""


async def test_no_log_is_kept_unless_it_is_asked_for():
    async with opened() as ui:
        logger.debug("GET /version 200")
    assert not (settings.state_folder() / "logs").exists()
    assert ui.app.exit_messages == []


async def test_a_debug_log_that_cannot_be_created_is_reported():
    write(settings.state_folder() / "logs", "a file, where the folder should be")
    async with opened(debug_log=True) as ui:
        await ui.until("No debug log is kept", "No kubeconfig")
