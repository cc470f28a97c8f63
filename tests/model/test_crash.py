import re

from kconsole.model.crash import crash_report

SECRET = "hunter2"


def read_body():
    raise KeyError(SECRET)


def send_request():
    raise ValueError(SECRET)


def caught(function):
    try:
        function()
    except (KeyError, ValueError, RuntimeError, ExceptionGroup) as error:
        return error
    raise AssertionError(f"{function.__name__} did not raise")


def outline(error):
    """Return the report's headings and the functions of its frames, in order."""
    report = crash_report(error)
    assert SECRET not in report
    found = re.findall(r"^( *\w[\w ]*(?:Error|Group)):$|, in (\w+)$", report, re.MULTILINE)
    return [heading or function for heading, function in found if function != "caught"]


def test_a_report_has_the_type_and_frames_but_no_message_or_note():
    error = caught(read_body)
    error.add_note(SECRET)
    assert outline(error) == ["Unexpected KeyError", "read_body"]


def test_a_report_shows_the_frames_inside_nested_groups():
    inner = ExceptionGroup(SECRET, [caught(send_request)])
    assert outline(ExceptionGroup(SECRET, [caught(read_body), inner])) == [
        "Unexpected ExceptionGroup",
        "  holding KeyError",
        "read_body",
        "  holding ExceptionGroup",
        "    holding ValueError",
        "send_request",
    ]


def test_a_report_follows_the_cause_of_a_groups_member():
    def wrap():
        raise RuntimeError(SECRET) from caught(read_body)

    assert outline(ExceptionGroup(SECRET, [caught(wrap)]))[1:] == [
        "  holding RuntimeError",
        "wrap",
        "  caused by KeyError",
        "read_body",
    ]


def test_a_report_follows_the_exception_that_was_being_handled():
    def handle():
        try:
            read_body()
        except KeyError:
            send_request()

    assert outline(caught(handle))[-3:] == ["caused by KeyError", "handle", "read_body"]


def test_a_report_leaves_out_a_context_that_was_suppressed():
    def handle():
        try:
            read_body()
        except KeyError:
            raise RuntimeError(SECRET) from None

    assert outline(caught(handle)) == ["Unexpected RuntimeError", "handle"]


def test_exceptions_that_cause_each_other_are_each_shown_once():
    first, second = KeyError(SECRET), ValueError(SECRET)
    first.__cause__, second.__cause__ = second, first
    assert outline(first) == ["Unexpected KeyError", "caused by ValueError"]
