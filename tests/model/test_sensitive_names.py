"""What counts as a damaged placeholder, and what a `sensitive` name means."""

import pytest

from kconsole.model.change import Note
from kconsole.model.consent import Consent
from kconsole.model.masking import WITHHELD, is_damaged_placeholder
from kconsole.model.sensitive import sensitive_paths, unknown_name_notes
from kconsole.model.state import Options, State


@pytest.mark.parametrize(
    "text",
    [
        *(WITHHELD[:cut] for cut in range(5, len(WITHHELD))),
        *(WITHHELD[cut:] for cut in range(1, len(WITHHELD) - 5)),
        *(WITHHELD[:at] + WITHHELD[at + 1 :] for at in range(len(WITHHELD))),
        *(f"{WITHHELD}new-password", f"new-password{WITHHELD}", f"{WITHHELD}\n", "<withheld by me"),
    ],
)
def test_a_placeholder_that_was_typed_into_is_damaged(text):
    assert is_damaged_placeholder(text)


@pytest.mark.parametrize(
    "text",
    ["written by kconsole", "<written by kconsole>", "<managed by kconsole>", "kconsole", "<", 7],
)
def test_other_text_is_not(text):
    assert not is_damaged_placeholder(text)


@pytest.mark.parametrize(
    ("name", "masked", "said"),
    [
        ("envVars", [("env_vars",)], []),
        *((name, [("env_vars",)], [Note]) for name in ("env_var", "env", "env_vars:KEY", "KEY")),
        ("token", [], [Consent]),
    ],
)
def test_a_wrong_name_masks_the_field_that_it_means_or_else_needs_consent(name, masked, said):
    body = {"kind": "deploy", "env_vars": {"KEY": "x"}}
    state = State("k8s.env", body, options=Options(sensitive=(name,)))
    assert sensitive_paths(state, body) == masked
    assert list(map(type, unknown_name_notes(state, body))) == said
