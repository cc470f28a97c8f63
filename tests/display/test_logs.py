"""How one line of a log is shown."""

import json

import pytest

from kconsole.display.lines import TextStyle, text_of
from kconsole.display.logs import LogFormat, log_line
from kconsole.model.logs import LogLine
from kconsole.model.resource import ContainerRef
from kconsole.model.state import Address

SOURCE = ContainerRef(Address("", "", "Pod", "shop", "web-7c9f-x2k"), "app")


def shown(text, **how):
    return tuple(span for span in log_line(LogLine(0, SOURCE, text), LogFormat(**how)) if span[0])


@pytest.mark.parametrize(
    ("codes", "style"),
    [
        ("31", TextStyle.BAD),
        ("1;92", TextStyle.GOOD),
        ("36;1", TextStyle.CYAN),
        ("1", TextStyle.STRONG),
        ("38;5;196", TextStyle.BAD),
        ("38;2;0;200;0", TextStyle.GOOD),
        ("48;5;31", TextStyle.PLAIN),
        ("38;2;999", TextStyle.BAD),
        ("8", TextStyle.PLAIN),
    ],
)
def test_a_colour_code_is_a_colour_until_its_reset(codes, style):
    assert shown(f"\x1b[{codes}mred\x1b[m rest") == (("red", style), (" rest", TextStyle.PLAIN))


@pytest.mark.parametrize("code", ["\x1b[2J", "\x1b]52;c;aGk=\x07", "\r", "\x9b1m", "\u202e"])
def test_every_other_control_code_stays_inert(code):
    for text in (f"a{code}b", json.dumps({"msg": code, code: code})):
        assert text_of(shown(text)).isprintable()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"level":"warn","ts":1,"msg":"slow","ms":9,"q":"a b"}', 'WARN  slow  ms=9  q="a b"'),
        ('{"level":50,"message":"down","at":{"n":1}}', 'ERROR down  at={"n":1}'),
        ('{"a": 1}', '{"a": 1}'),
        ('{"level": "info"', '{"level": "info"'),
        ('{"level":[1],"msg":null}', "[1]   "),
    ],
)
def test_json_is_shown_as_level_message_and_fields(text, expected):
    assert text_of(shown(text)) == expected
    assert text_of(shown(text, parses_json=False)) == text


def test_the_prefix_leaves_out_what_all_pods_share():
    how = {"names_pod": True, "names_container": True, "common_prefix": "web-"}
    assert text_of(shown("up", **how)) == "7c9f-x2k/app up"
