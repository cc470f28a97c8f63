"""How long a wait bears with a failure that may pass, or with a guess."""

from kconsole.model.health import Health, Readiness
from kconsole.providers.kubernetes.status.patience import Patience


def probably_progressing(message):
    return Health(Readiness.PROGRESSING, message, may_yet_change=True)


def test_a_failure_is_final_once_it_has_lasted_a_minute_without_a_break():
    patience, broken = Patience(), Health(Readiness.FAILED, "no disk", may_yet_change=True)
    moments = [
        (broken, 0),
        (probably_progressing("retrying"), 50),
        (broken, 55),
        (broken, 114),
        (broken, 115),
    ]
    may_yet_change = [
        patience.settle(health, {"try": at}, at).may_yet_change for health, at in moments
    ]
    assert may_yet_change == [True, True, True, True, False]


def test_a_guess_is_given_up_two_minutes_after_the_last_change_that_is_no_heartbeat():
    patience = Patience()
    phases = [
        patience.settle(
            probably_progressing("copying"), [{"percent": percent, "lastProbeTime": at}], at
        ).readiness
        for percent, at in [(1, 0), (2, 100), (2, 219), (2, 220)]
    ]
    assert phases == [Readiness.PROGRESSING] * 3 + [Readiness.NOT_WAITED]


def test_what_is_no_guess_is_never_given_up():
    patience, stated = Patience(), Health.progressing("Creating")
    assert [patience.settle(stated, {}, at) for at in (0, 9999)] == [stated, stated]
