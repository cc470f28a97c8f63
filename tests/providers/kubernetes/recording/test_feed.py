"""What a feed makes of a watch's updates: which changes, whose, and which time it vouches for."""

from types import SimpleNamespace

import pytest

from kconsole.model.coverage import OPEN, joined
from kconsole.model.errors import TargetError
from kconsole.providers.kubernetes.client import watch
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.recording import feed, memory
from tests.support.objects import config_map

API = APIResource("", "v1", "ConfigMap", "configmaps", namespaced=True)


def settings(version, mode, uid="first", scope="shop", by="kubectl-edit", **metadata):
    owner = {"manager": by, "operation": "Update", "fieldsV1": {"f:data": {"f:mode": {}}}}
    own = {
        "namespace": scope,
        "uid": uid,
        "resourceVersion": str(version),
        "managedFields": [owner],
    }
    return config_map(
        "settings", own | metadata | {"creationTimestamp": "2026-01-01T00:00:00Z"}, mode=mode
    )


class Script:
    """Tells feeds of updates, each at a second of its own choosing."""

    def __init__(self, clock):
        self.clock, self.recording, self.state = clock, memory.Recording(), feed.KindState()

    def start(self, second, version, *objects, scope="shop"):
        source = feed.FeedSource("", API, "configmaps", scope, scope)
        self.feed = feed.Feed(self.recording, self.state, source, lambda: 0)
        self.list(second, version, *objects)

    def list(self, second, version, *objects):
        self.tell(
            second,
            watch.ListChunk(b"", first=True, last=True, resource_version=str(version)),
            objects,
        )
        self.tell(second, watch.EventBatch([]))

    def event(self, second, kind, obj):
        batch = watch.EventBatch([watch.WatchEvent(kind, b"")], obj["metadata"]["resourceVersion"])
        self.tell(second, batch, [obj])

    def tell(self, second, update, objects=()):
        self.clock.now = second
        self.feed.tell(update, objects)

    def stop(self, second):
        self.clock.now = second
        self.feed.stop()

    @property
    def changes(self):
        return [(e.summary, e.earliest, e.time, e.is_net) for e in self.recording.records().entries]

    def covered(self, scope="shop"):
        return joined(each for each in self.recording.records().spans if each.scope in ("", scope))


@pytest.fixture
def script(monkeypatch):
    clock = SimpleNamespace(now=0, time=lambda: clock.now)
    monkeypatch.setattr(feed, "time", clock)
    monkeypatch.setattr(memory, "time", clock)
    script = Script(clock)
    script.start(100, 5, settings(5, "a"))
    return script


def test_a_resumed_watch_leaves_no_gap_but_the_time_of_what_it_missed_is_a_range(script):
    script.tell(110, watch.WatchFailed(TargetError("cut")))
    assert script.covered() == [(100, 100.001)]
    script.tell(130, watch.WatchResumed())
    script.event(130, "DELETED", settings(6, "a"))
    assert (script.changes, script.covered()) == ([("deleted", 100, 130, False)], [(100, OPEN)])


def test_a_410_just_after_a_resume_takes_that_claim_back(script):
    script.event(105, "MODIFIED", settings(6, "b"))
    script.tell(110, watch.WatchFailed(TargetError("cut")))
    script.tell(130, watch.WatchResumed())
    script.tell(130, watch.EventBatch([]))
    script.tell(130, watch.WatchExpired())
    script.list(131, 9, settings(9, "c"))
    assert script.changes[1:] == [("data.mode b → c", 105, 131, True)]
    assert script.covered() == [(100, 105), (131, OPEN)]


def test_a_wider_scan_goes_on_from_the_last_and_takes_nothing_else_for_new(script):
    script.stop(110)
    script.start(112, 9, settings(8, "c"), settings(7, "x", scope="other"), scope="")
    assert script.feed.resume_from() == "5"
    script.event(112, "MODIFIED", settings(6, "b"))
    script.event(112, "ADDED", settings(7, "x", scope="other"))
    script.event(112, "MODIFIED", settings(8, "c"))
    assert [each[0] for each in script.changes] == ["data.mode a → b", "data.mode b → c"]
    assert (script.covered(), script.covered("other")) == ([(100, OPEN)], [(112, OPEN)])


def test_a_scan_that_cannot_go_on_from_the_last_has_a_gap(script):
    script.stop(110)
    script.start(112, 9, settings(8, "c"))
    script.tell(112, watch.WatchExpired())
    script.list(113, 9, settings(8, "c"))
    assert script.changes == [("data.mode a → c", 110, 113, True)]
    assert script.covered() == [(100, 110), (113, OPEN)]


def test_time_in_another_namespace_is_a_gap_and_deletes_nothing(script):
    script.stop(110)
    script.start(111, 7, scope="other")
    script.stop(120)
    script.start(121, 9, settings(5, "a"))
    assert (script.changes, script.covered()) == ([], [(100, 110), (121, OPEN)])


def test_a_machine_that_slept_vouches_for_none_of_that_time(script):
    script.event(105, "MODIFIED", settings(6, "b"))
    script.stop(5000)
    assert script.covered() == [(100, 105)]


def test_an_object_made_again_in_a_gap_is_a_delete_and_a_creation(script):
    script.tell(110, watch.WatchExpired())
    script.list(111, 9, settings(8, "a", uid="second"))
    assert [each[0] for each in script.changes] == ["deleted", "created"]


@pytest.mark.parametrize(
    "later",
    [
        settings(6, "a"),
        settings(6, "a", finalizers=["example.com/keep"]),
        settings(6, "a", annotations={"control-plane.alpha.kubernetes.io/leader": "me"}),
        settings(6, "b", by="kube-controller-manager"),
        settings(6, "a", annotations={"cluster-autoscaler.kubernetes.io/last-updated": "now"}),
    ],
)
def test_what_nobody_declared_is_no_change(script, later):
    script.event(105, "MODIFIED", later)
    assert script.changes == []


def test_a_delete_that_a_finalizer_holds_is_recorded_once_when_it_is_asked_for(script):
    held = settings(6, "a", deletionTimestamp="2026-01-01T00:00:00Z")
    script.event(105, "MODIFIED", held)
    script.event(150, "DELETED", held)
    assert script.changes == [("deleted", 0, 105, False)]


def test_a_time_of_long_ago_that_an_object_brings_along_does_not_date_its_change(script):
    restored = settings(6, "b", by="velero")
    restored["metadata"]["managedFields"][0]["time"] = "1970-01-01T00:00:50Z"
    script.event(110, "MODIFIED", restored)
    assert script.changes == [("data.mode a → b", 0, 110, False)]
