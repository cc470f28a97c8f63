"""Random sequences of releases never delete what is not the app's, and always converge."""

import os
import random
import signal
import subprocess
import sys
import threading

import pytest

from kconsole.providers.kubernetes.marks.app_marks import PART_OF, app_id
from tests.support.objects import config_map, file, job, obj, secret
from tests.support.releases import annotated

KINDS = {
    "ConfigMap": lambda name, text: config_map(name, v=text),
    "Secret": lambda name, text: secret(name, v=text),
    "ServiceAccount": lambda name, text: obj("v1", "ServiceAccount", name, {"labels": {"v": text}}),
}
NAMES = [(kind, name) for kind in KINDS for name in "abcd"]
CONSENT = "--confirm-delete=app/shop"


class World:
    """A cluster's namespace, what the test knows to be others' in it, and the app's files."""

    def __init__(self, seed, app, kubectl, proxy, ns):
        self.random = random.Random(seed)
        self.app, self.kubectl, self.proxy, self.ns = app, kubectl, proxy, ns
        self.wanted = set(self.random.sample(NAMES, 4))
        self.untouchable = {}
        """The uids of the objects that others made or marked to be kept, by kind and name."""

    def live(self):
        found = self.kubectl.get("cm,secret,sa")["items"]
        return {
            (o["kind"], o["metadata"]["name"]): o["metadata"]
            for o in found
            if len(o["metadata"]["name"]) == 1
        }

    def edit_files(self):
        free = sorted(set(NAMES) - self.wanted - set(self.untouchable))
        added = self.random.sample(free, min(len(free), self.random.randint(0, 3)))
        self.wanted -= set(
            self.random.sample(sorted(self.wanted), self.random.randint(0, len(self.wanted)))
        )
        self.wanted |= set(added)
        text = str(self.random.randrange(3))
        return [
            config_map("anchor"),
            *(KINDS[kind](name, text) for kind, name in sorted(self.wanted)),
        ]

    def release(self):
        objects = self.edit_files()
        self.app.apply(*objects, options=[CONSENT])
        live = self.live()
        assert set(live) - set(self.untouchable) == self.wanted
        recorded = {
            (r.kind.kind, r.name): m.uid
            for r, m in self.app.inventory.members.items()
            if len(r.name) == 1
        }
        assert recorded == {each: live[each]["uid"] for each in self.wanted}
        self.app.plan(*objects, options=["--exit-code"])

    def release_with_a_failing_job(self):
        before = set(self.live())
        self.app.apply(
            *self.edit_files(),
            annotated(job(image="m:crash"), rerun="on-change"),
            options=[CONSENT],
            code=1,
        )
        assert before <= set(self.live())

    def release_with_an_error(self):
        before = set(self.live())
        *objects, broken = self.edit_files()
        self.app.apply(
            *objects, broken | {"apiVersion": "v9"}, options=[CONSENT, "--skip-errors"], code=1
        )
        assert before <= set(self.live())

    def release_killed_part_way(self):
        path, started = (
            file(*self.edit_files(), config_map("nonce", n=str(self.random.random()))),
            threading.Event(),
        )
        write = r"^(PATCH|PUT|POST|DELETE) (?!.*( dry|reviews))"
        # Any release writes its Lease, its inventory twice, the nonce, and deletes the Lease.
        if passed := self.random.randrange(5):
            self.proxy.fail(write, None, times=passed)
        self.proxy.fail(write, lambda: (started.wait(), os.kill(run.pid, signal.SIGKILL)))
        options = [
            "--app=shop",
            "-n",
            self.ns,
            "-y",
            CONSENT,
            "--kubeconfig",
            self.proxy.kubeconfig,
        ]
        run = subprocess.Popen(
            [sys.executable, "-m", "kconsole", "apply", path, *options], stdout=subprocess.DEVNULL
        )
        started.set()
        assert run.wait() == -signal.SIGKILL
        self.proxy.wait_until_idle()
        self.kubectl("delete", "lease", "--all")  # It would expire.

    def others_make_an_object(self):
        """Make one with the app's label, perhaps in place of one that has been the app's."""
        kind, name = self.random.choice([each for each in NAMES if each not in self.untouchable])
        made = KINDS[kind](name, "theirs")
        made["metadata"]["labels"] = {PART_OF: app_id("shop", self.ns)}
        self.kubectl("delete", kind, name, "--ignore-not-found")
        self.kubectl.create(made)
        self._leave_alone((kind, name))

    def someone_marks_an_object_to_be_kept(self):
        if members := sorted(set(self.live()) - set(self.untouchable)):
            member = self.random.choice(members)
            self.kubectl("annotate", *member, "helm.sh/resource-policy=keep")
            self._leave_alone(member)

    def _leave_alone(self, key):
        self.wanted.discard(key)
        self.untouchable[key] = self.live()[key]["uid"]

    def check_nothing_of_others_is_gone(self):
        live = self.live()
        assert {key: live.get(key, {}).get("uid") for key in self.untouchable} == self.untouchable


@pytest.mark.parametrize("seed", range(int(os.environ.get("KCONSOLE_TEST_SEEDS", "3"))))
def test_sequences_of_releases(seed, app, kubectl, proxy, ns):
    world = World(seed, app, kubectl, proxy, ns)
    steps = [
        *[world.release, world.release_killed_part_way, world.others_make_an_object] * 2,
        world.release_with_a_failing_job,
        world.release_with_an_error,
        world.someone_marks_an_object_to_be_kept,
    ]
    world.random.shuffle(steps)
    for step in (*steps, world.release):
        print(step.__name__)
        step()
        world.check_nothing_of_others_is_gone()
    app.delete()
    assert set(world.live()) == set(world.untouchable)
