from dataclasses import replace

from kconsole.engine.stall import StallTimer
from kconsole.model.health import Health
from tests.support.tables import table

NONE_READY, ONE_READY = Health.progressing("", 0, 3), Health.progressing("", 1, 3)
NO_IMAGE = replace(NONE_READY, lacks_image=True)


@table(
    "timeout, healths, is_stalled",
    {
        "not yet": (600, {0: NONE_READY, 14: NONE_READY}, False),
        "long enough": (600, {0: NONE_READY, 15: NONE_READY}, True),
        "half of a short timeout": (10, {0: NONE_READY, 5: NONE_READY}, True),
        "a rollout that gains pods": (600, {0: NONE_READY, 10: ONE_READY, 20: ONE_READY}, False),
        "a pod that flaps": (600, {0: ONE_READY, 10: NONE_READY, 20: ONE_READY}, True),
        "no image": (600, {0: NONE_READY, 100: NO_IMAGE}, False),
        "an image at last": (600, {0: NONE_READY, 100: NO_IMAGE, 101: NONE_READY}, False),
    },
)
def test_a_wait_is_stalled_once_nothing_more_has_turned_ready_for_long(
    timeout, healths, is_stalled
):
    stall = StallTimer(timeout)
    verdicts = [stall.is_stalled(health, now) for now, health in healths.items()]
    assert verdicts[-1] is is_stalled
