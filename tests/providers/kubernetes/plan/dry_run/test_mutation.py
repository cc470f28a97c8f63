"""What a webhook does to every write is no change, and what it rewrites still takes effect."""

import pytest

from kconsole.model.change import NoteKind
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.kubernetes.plan.dry_run.mutation import without_admission_noise
from kconsole.providers.kubernetes.plan.notes import ineffective_fields

LIVE = {"at": 1, "a": "old"}
CASES = {  # The file's value of a; the answers to the write, to no write and to the write again.
    "a fast clock": ("old", [(2, "old"), (3, "old"), (4, "old")], LIVE),
    "a slow clock": ("old", [(2, "old"), (2, "old")], LIVE),
    "a clock that ticks once": ("old", [(2, "old"), (3, "old"), (3, "old")], LIVE),
    "a change beside it": ("new", [(2, "new"), (2, "old")], {"at": UNKNOWN, "a": "new"}),
    "a rewritten change": (
        "new",
        [(1, "x/new"), (1, "x/old"), (1, "x/new")],
        {"at": 1, "a": "x/new"},
    ),
    "no webhook": ("new", [(1, "new")], {"at": 1, "a": "new"}),
}


@pytest.mark.parametrize(("wanted", "answers", "expected"), CASES.values(), ids=CASES)
async def test_a_stamp_is_told_from_a_change(wanted, answers, expected):
    left = [{"at": at, "a": a} for at, a in answers]

    async def dry_run():
        return left.pop(0)

    after = await without_admission_noise(
        LIVE, {"a": wanted}, left.pop(0), dry_run_nothing=dry_run, dry_run_again=dry_run
    )
    assert (after, left) == (expected, [])


@pytest.mark.parametrize(
    ("actual", "ineffective"),
    [
        ("mirror.test/library/web:1", False),
        ("docker.io/web:1@sha256:ab", False),
        ("docker.io/web@sha256:ab", False),
        ("mirror.test/web:10", True),
        ("docker.io/web:2", True),
    ],
)
def test_an_image_takes_effect_if_its_name_and_tag_survive(actual, ineffective):
    (note,) = ineffective_fields({"image": "docker.io/web:1"}, {"image": actual})
    assert (note.kind is NoteKind.INEFFECTIVE) is ineffective
