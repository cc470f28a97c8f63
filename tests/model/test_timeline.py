"""What a recording covers, and how its changes join those that a cluster keeps."""

import pytest

from kconsole.model.coverage import OPEN, Gap, Span, coverage_of
from kconsole.model.state import Address
from kconsole.model.timeline import Diff, Observation, RecentChange, Sign
from kconsole.model.timeline_merge import merged, observed_once

WEB = Address("", "", "ConfigMap", "shop", "web")


def span(start, end=OPEN, kind="ConfigMap", scope="shop"):
    return Span("", kind, f"{kind.lower()}s", scope, start, end)


def change(time, old="a", new="b", name="web", **more):
    diff = Diff({"mode": old}, {"mode": new})
    return RecentChange(
        time, WEB._replace(name=name), "kubectl", f"{old}{new}", values=diff, **more
    )


@pytest.mark.parametrize(
    ("spans", "since", "until", "gaps"),
    [
        ([span(100), span(102, kind="Secret")], 102, OPEN, []),
        ([span(100, 200), span(200, scope="")], 100, OPEN, []),
        ([span(100, 200), span(150, 300), span(500, scope="other")], 100, 300, []),
        ([span(100, 200), span(230)], 100, OPEN, [(200, 230, ())]),
        ([span(100), span(100, 200, "Secret")], 100, OPEN, [(200, OPEN, ("secrets",))]),
        ([span(100), span(400, kind="Secret")], 100, OPEN, [(100, 400, ("secrets",))]),
        (
            [span(100, 200), span(300), span(100, 170, "Secret"), span(301, kind="Secret")],
            *(100, OPEN, [(170, 301, ())]),
        ),
    ],
)
def test_coverage_claims_only_what_was_watched(spans, since, until, gaps):
    (found,) = coverage_of(spans, "shop", ["configmaps", "kilns"])
    assert (found.since, found.until, found.unwatched) == (since, until, ("kilns",))
    assert found.gaps == tuple(Gap(start, end, "shop", kinds) for start, end, kinds in gaps)


def test_one_namespaces_recording_is_no_recording_of_all():
    assert [each.scope for each in coverage_of([span(100)], "", ())] == ["shop"]


def test_a_change_that_arrived_late_is_put_before_those_that_followed_it():
    late, followed = change(130, name="late", sequence=5), change(120, sequence=6)
    found = merged([late, followed], [], [])
    assert [(each.address.name, each.time) for each in found] == [("web", 120), ("late", 120)]


def test_numbers_from_before_a_restore_move_no_change():
    found = merged([change(5000, sequence=5), change(100, sequence=900)], [], [])
    assert [each.time for each in found] == [5000, 100]


def test_two_recorders_give_each_change_once_and_one_fills_the_others_gap():
    steps = [change(210, "a", "b", sequence=5), change(220, "b", "c", sequence=6)]
    net = change(230, "a", "c", sequence=7, earliest=200, is_net=True)
    again = change(210.2, "a", "b", sequence=5)
    assert merged([*steps, again, net], [], [span(100)]) == steps[::-1]
    assert merged([net, net], [], [span(100, 200), span(230)]) == [net]


def test_a_change_made_again_in_a_gap_is_not_taken_for_the_first():
    seen = [change(199, "a", "b", sequence=5), change(200, "b", "a", sequence=6)]
    net = change(201, "a", "b", sequence=7, earliest=200, is_net=True)
    assert merged([*seen, net], [], [span(100, 200), span(201)]) == [net, *seen[::-1]]


def test_what_the_cluster_keeps_stands_in_only_where_nothing_recorded_it():
    recorded = change(101, sequence=5)
    before, same, covered = change(99, "x", "a"), change(100), change(150, "p", "q")
    assert merged([recorded], [before, same, covered], [span(100)]) == [recorded, before]


def test_a_lone_rollout_in_a_gap_gives_the_net_change_its_time():
    net = change(900, sequence=7, earliest=200, is_net=True)
    (found,) = merged([net], [change(500)], [span(100, 200), span(900)])
    assert (found.time, found.is_net, found.is_recorded) == (500, False, True)


def test_a_problem_that_two_recorders_saw_begins_and_ends_once():
    signs = [
        *((100, Sign.PROBLEM_BEGAN), (101, Sign.PROBLEM_BEGAN), (500, Sign.PROBLEM_SEEN)),
        *((600, Sign.PROBLEM_ENDED), (602, Sign.PROBLEM_ENDED), (610, Sign.PROBLEM_BEGAN)),
    ]
    found = observed_once((Observation(time, WEB, sign, "") for time, sign in signs), [span(100)])
    assert [each.time for each in found] == [610, 600, 100]


@pytest.mark.parametrize(
    ("spans", "times"),
    [
        ([span(90)], [100]),
        ([span(90, 200), span(895)], [900, 100]),
        ([span(90, 200), span(300), span(895)], [900, 100]),
    ],
)
def test_a_problem_seen_after_a_gap_is_not_taken_for_the_one_before_it(spans, times):
    seen = [Observation(time, WEB, Sign.PROBLEM_SEEN, "") for time in (100, 900)]
    assert [each.time for each in observed_once(seen, spans)] == times
