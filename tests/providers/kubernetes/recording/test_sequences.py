"""Whatever kubectl and Helm do, and however the watches break, the timeline tells just that."""

import asyncio
import json
import os
import random
import threading
import time
from contextlib import AsyncExitStack

import pytest

from kconsole.model.coverage import OPEN
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.recording.feed import CATCH_UP_SECONDS
from kconsole.workspace.workspace import Workspace
from tests.support.objects import config_map, deployment, secret, service
from tests.support.recording import recorded, scanning, take_back, timeline_when
from tests.support.running import install_chart

SEEDS = range(int(os.environ.get("KCONSOLE_TEST_SEEDS", "1")))
PLURALS = ("deployments", "configmaps", "services", "secrets")
LIST = r"GET \S+/{}\?limit=100$"
WATCH = r"GET \S+/{}\?\S*watch=1"
MADE = {
    "deploy/web": deployment(replicas=0),
    "cm/settings": config_map(mode="0"),
    "svc/web": service(),
    "secret/login": secret(password="first-password"),
}


class Colleagues:
    """Makes random changes, and works out from the cluster alone what each has done."""

    def __init__(self, kubectl, seed):
        self.kubectl, self.random, self.count = kubectl, random.Random(seed), 0
        kubectl.create(*MADE.values())
        self.chart = {"tag": 0, "level": 0}
        self._release()
        self.state = self.read()

    def read(self):
        """Return what is declared of each object, by kind and name."""
        state = {}
        for each in self.kubectl.get(",".join(PLURALS))["items"]:
            name, spec = each["metadata"]["name"], each.get("spec", {})
            if not name.startswith(("sh.helm", "kube-root")):
                declared = {k: v for k, v in spec.items() if not k.startswith("clusterIP")}
                labels = each["metadata"].get("labels", {})
                content = {"spec": declared, "data": each.get("data"), "labels": labels}
                state[each["kind"], name] = each["metadata"]["uid"], content
        return state

    def act(self):
        """Do one thing. Return the writer that the cluster knows of, which for some is none."""
        self.count += 1
        n, pick = self.count, self.random.choice
        present = {f"{kind.lower()}/{name}" for kind, name in self.state}
        names = {"deploy": "deployment", "cm": "configmap", "svc": "service", "secret": "secret"}
        target = pick([*MADE, "deploy/web", "deploy/web", "helm", "helm"])
        if target == "helm":
            if self.random.random() < 0.3 and self.chart != {"tag": 0, "level": 0}:
                self.kubectl.helm("rollback", "app")
            else:
                self.chart[pick(list(self.chart))] = n
                self._release()
            return "helm"
        kind, _, name = target.partition("/")
        if f"{names[kind]}/{name}" not in present:
            self.kubectl.create(MADE[target])
            return "kubectl-create"
        edits = {
            "deploy": [
                ("kubectl-set", "set", "image", target, f"app=web:{n + 1}"),
                ("kubectl-set", "set", "env", target, f"LEVEL={n}"),
                ("kubectl", "scale", target, f"--replicas={pick([1, 2])}"),
                ("", "scale", target, "--replicas=0"),
                (None, "rollout", "undo", target),
            ],
            "cm": [
                ("kubectl-patch", "patch", target, "-p", json.dumps({"data": {"mode": f"{n}"}}))
            ],
            "svc": [("kubectl-set", "set", "selector", target, f"app=web-{n}")],
            "secret": [
                ("kubectl-patch", "patch", target, "-p", f'{{"stringData": {{"k": "secret-{n}"}}}}')
            ],
        }[kind]
        common = [
            ("kubectl-label", "label", target, f"n={n}", "--overwrite"),
            ("", "delete", target),
        ]
        writer, *command = pick([*edits, *edits, *common])
        self.kubectl(*command, check=command[0] != "rollout")  # There may be nothing to undo.
        if writer == "kubectl":  # Once `replicas` has no owner, the server gives a scale none.
            owners = self.kubectl.get(target)["metadata"]["managedFields"]
            return writer if any(each.get("subresource") == "scale" for each in owners) else ""
        return writer

    def changes(self):
        """Return the changes since the last call, each as its kind, name and action."""
        old, new = self.state, self.read()
        self.state, found = new, []
        for key in sorted(old | new):
            if key in old and key in new and old[key][0] == new[key][0]:
                found += [(*key, "update")] * (old[key] != new[key])
            else:
                found += [(*key, "delete")] * (key in old) + [(*key, "create")] * (key in new)
        return found

    def _release(self):
        install_chart(
            self.kubectl,
            deployment("api", f"api:{self.chart['tag']}", replicas=0),
            config_map("tuning", level=str(self.chart["level"])),
        )


def is_watching(timeline):
    (coverage,) = timeline.coverage
    return coverage.until == OPEN and all(gap.end != OPEN for gap in coverage.gaps)


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_timeline_has_each_change_once_and_reversing_all_restores_the_start(
    seed, kubectl, ns, proxy
):
    colleagues = Colleagues(kubectl, seed)
    first = colleagues.state
    workspace = Workspace(Selection(namespace=ns, kubeconfig=str(proxy.kubeconfig)))
    steps, unseen = [], []
    """Each step's changes with their writer, and the times at which the watches were kept down."""

    async def act(times=1):
        for _ in range(times):
            writer = await asyncio.to_thread(colleagues.act)
            steps.append((await asyncio.to_thread(colleagues.changes), writer))

    async def caught_up():
        count = sum(len(changes) for changes, _ in steps)
        return await timeline_when(
            workspace, ns, lambda found: len(recorded(found)) >= count and is_watching(found)
        )

    async def hold(match):
        """Cut every watch, and keep back the next such requests until the event is set."""
        released = threading.Event()
        for plural in PLURALS:
            proxy.fail(match.format(plural), released.wait)
        proxy.cut_streams()
        await proxy.wait_until_fired()
        return released

    async with AsyncExitStack() as stack:
        stack.push_async_callback(workspace.close)
        scan = await stack.enter_async_context(AsyncExitStack())
        await scan.enter_async_context(scanning(workspace, ns))
        for fault in colleagues.random.sample(["cut", "410", "another scan"], 3):
            await act(4)
            await caught_up()
            await asyncio.sleep(CATCH_UP_SECONDS)  # A watch that has just resumed is in doubt.
            if fault == "cut":
                released = await hold(WATCH)
                stack.callback(released.set)
                await act(3)
                released.set()
            elif fault == "410":
                for plural in PLURALS:
                    proxy.fail(WATCH.format(plural), 410)
                released, began = await hold(LIST), time.time()
                stack.callback(released.set)
                before = colleagues.state
                for _ in range(3):
                    await asyncio.to_thread(colleagues.act)
                    await asyncio.to_thread(colleagues.changes)
                colleagues.state = before
                steps.append((await asyncio.to_thread(colleagues.changes), "in a gap"))
                unseen.append((began, time.time()))
                released.set()
            else:
                await scan.aclose()
                await act(3)
                await scan.enter_async_context(scanning(workspace, ns))
            await caught_up()
        await act()
        await caught_up()
        await asyncio.sleep(CATCH_UP_SECONDS)  # Anything that it would invent has come by now.
        timeline = await caught_up()
        await scan.aclose()

        (coverage,) = timeline.coverage
        for start, end in unseen:
            marked = (g.kinds for g in coverage.gaps if g.start <= start and end <= g.end)
            assert set(PLURALS) == {kind for kinds in marked for kind in kinds}
        for gap in coverage.gaps:
            assert any(gap.start <= start and end <= gap.end for start, end in unseen), gap
        found = recorded(timeline)
        for expected, writer in steps:
            own, found = found[: len(expected)], found[len(expected) :]
            assert sorted((c.address.kind, c.address.name, c.action) for c in own) == sorted(
                expected
            )
            if writer not in ("in a gap", None):
                assert [(c.writer, c.is_net) for c in own] == [(writer, False)] * len(own), own
        assert found == []
        for kept in (c for c in timeline.changes if not (c.is_recorded or c.app)):
            in_a_gap = any(start - 1 <= kept.time and kept.earliest <= end for start, end in unseen)
            assert kept.time <= coverage.since or in_a_gap, kept

        for change in reversed(recorded(timeline)):
            if change.address.kind != "Secret":
                await take_back(workspace, change)

    def without_secrets(state):
        return {key: content for key, (_, content) in state.items() if key[0] != "Secret"}

    assert without_secrets(colleagues.read()) == without_secrets(first)
