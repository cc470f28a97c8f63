"""Which containers of a failed hook are shown, and how."""

from kconsole.model.masking import encode_base64
from kconsole.providers.kubernetes.status.hook_log import runs_to_blame
from kconsole.providers.kubernetes.status.pod_log import masked_for_display
from tests.support.tables import table

KEY = "-----BEGIN-----\nfirst-half\nsecond-half\n"
DONE, FAILED = ({"terminated": {"exitCode": code}} for code in (0, 1))
RUNNING, WAITING = {"running": {}}, {"waiting": {}}


@table(
    "lines, shown",
    {
        "colours": (["\x1b[31mno\x1b[0m\x1b]0;title\x07\r"], ["no"]),
        "other control codes": (["a\x08b\rc"], ["a\\x08b\\rc"]),
        "a secret": (["as hunter22."], ["as (hidden)."]),
        "in base64": ([encode_base64("hunter22")], ["(hidden)"]),
        "parted by a colour": (["hunt\x1b[1mer22"], ["(hidden)"]),
        "the end of a key": (["second-half", "bye"], ["(hidden)", "bye"]),
        "across the cut": (
            ["x" * 120 + "hunter22" + "y" * 600],
            ["x" * 120 + "(hidd … " + "y" * 372],
        ),
        "nothing": ([], []),
    },
)
def test_a_log_is_shown_as_plain_text_without_secrets(lines, shown):
    assert masked_for_display(lines, {"hunter22", KEY}) == shown


@table(
    "init, main, runs",
    {
        "the one that failed": ({"state": RUNNING}, {"state": FAILED}, [("main", False)]),
        "an init container": ({"state": FAILED}, {"state": WAITING}, [("init", False)]),
        "a crash loop": (
            {"state": DONE},
            {"state": WAITING, "lastState": FAILED},
            [("main", True)],
        ),
        "one that hangs": (
            {"state": DONE, "lastState": FAILED},
            {"state": RUNNING},
            [("main", False)],
        ),
        "none has run": ({"state": WAITING}, {"state": WAITING}, []),
    },
)
def test_the_containers_that_failed_are_blamed_or_else_those_that_run(init, main, runs):
    status = {
        "initContainerStatuses": [{"name": "init", **init}],
        "containerStatuses": [{"name": "main", **main}],
    }
    assert runs_to_blame({"status": status}) == runs
