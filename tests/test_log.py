import logging
import re
import stat

import pytest

from kconsole.log import enable_debug, file_handler, logging_to, stderr_handler
from kconsole.model.errors import InputError

log = logging.getLogger("kconsole.example")


def test_without_debug_only_errors_are_printed_and_as_they_are(capsys):
    with logging_to(stderr_handler()):
        log.debug("GET /api 200")
        log.error("It failed.")
    assert tuple(capsys.readouterr()) == ("", "It failed.\n")


def test_a_debug_line_starts_with_its_time_and_module(capsys):
    with logging_to(stderr_handler()):
        enable_debug()
        log.debug("GET %s %d", "/api", 200)
    assert re.fullmatch(r"\d\d:\d\d:\d\d\.\d{3} test_log: GET /api 200\n", capsys.readouterr().err)


def test_debug_leaves_the_loggers_of_libraries_off():
    with logging_to(stderr_handler()):
        enable_debug()
        assert not logging.getLogger("botocore").isEnabledFor(logging.DEBUG)


def test_control_codes_are_spelt_out(capsys):
    with logging_to(stderr_handler()):
        log.error("%s failed", "web\x1b[2J")
    assert capsys.readouterr().err == "web\\x1b[2J failed\n"


def test_the_log_goes_to_the_innermost_handlers_alone(capsys, caplog, tmp_path):
    with logging_to(stderr_handler()):
        with logging_to(file_handler(tmp_path)):
            log.error("inner")
        log.error("outer")
    (path,) = tmp_path.iterdir()
    assert (path.read_text(), capsys.readouterr().err) == ("inner\n", "outer\n")
    assert caplog.messages == []


def test_logging_is_put_back_even_after_an_exception(caplog, tmp_path):
    handler = file_handler(tmp_path)
    with pytest.raises(KeyError), logging_to(handler):
        enable_debug()
        raise KeyError
    log.debug("a request")
    log.error("a failure")
    assert (caplog.messages, handler.stream) == (["a failure"], None)


def test_a_log_file_is_private_and_made_with_its_folder(tmp_path):
    folder = tmp_path / "state" / "logs"
    with logging_to(file_handler(folder)):
        log.error("naïve ✖")
    (path,) = folder.iterdir()
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text("utf-8")) == (0o600, "naïve ✖\n")


def test_a_log_file_that_cannot_be_made_is_named_with_the_cause(tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(InputError, match=r"state/logs/.*\.log: Not a directory"):
        file_handler(tmp_path / "state" / "logs")
