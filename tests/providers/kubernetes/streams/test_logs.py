"""Merged logs: the same lines as stern's, whatever happens to the pods or the connection."""

import asyncio
import subprocess
from collections import defaultdict

from kconsole.providers.kubernetes.streams import merged_logs
from kconsole.providers.kubernetes.streams.container_log import Position
from tests.support.kubectl import limited
from tests.support.logs import following
from tests.support.objects import deployment, pod, service


def numbers(lines):
    return [int(each.split()[1].rstrip(":")) for each in lines if each.startswith("request")]


async def test_through_a_rollout_it_has_the_lines_that_stern_has(kubectl, ns, stern, tmp_path):
    kubectl.start(deployment(image="web:chatty", replicas=2))
    old = kubectl.pods()
    template = '--template={{.PodName}} {{.Message}}{{"\\n"}}'
    command = [stern, "deploy/web", "-n", ns, "--kubeconfig", kubectl.box.kubeconfig, template]
    output = tmp_path / "stern"
    with (
        output.open("w") as out,
        subprocess.Popen([*command, "--only-log-lines"], stdout=out) as theirs,
    ):
        try:
            async with following("deploy/web", ns, since_seconds=3600) as ours:
                await ours.until(lambda: all(name in output.read_text() for name in old))
                await asyncio.to_thread(kubectl, "set", "image", "deploy/web", "app=web:2")
                await ours.until(lambda: all("its pod is gone" in ours.notices[n] for n in old))
                new = kubectl.pods()
                await ours.until(lambda: all(len(ours.lines[name]) >= 8 for name in new))
                await ours.until(lambda: all(f"{n} request 7:" in output.read_text() for n in new))
        finally:
            theirs.terminate()
    printed = defaultdict(list)
    for each in output.read_text().splitlines():
        printed[each.partition(" ")[0]].append(each.partition(" ")[2])
    assert ours.lines.keys() == printed.keys() == {*old, *new}
    assert all(ours.lines[name][:8] == printed[name][:8] for name in new)
    assert all(ours.lines[name] == printed[name] for name in old)


async def test_a_broken_connection_leaves_no_gap_and_no_repeat(kubectl, ns, proxy):
    kubectl.start(pod("web", "app:chatty"))
    async with following("pod/web", ns, proxy.kubeconfig) as followed:
        for cuts in range(1, 4):
            enough = followed.count() + 100
            await followed.until(lambda: followed.count() > enough and proxy.count("/log") >= cuts)  # noqa: B023
            proxy.cut_streams()
        proxy.fail("/log", 503)
        await followed.until(lambda: proxy.count("/log") >= 5 and not followed.latest.problem)
        enough = followed.count() + 300
        await followed.until(lambda: followed.count() > enough)
    read = numbers(followed.lines["web"])
    assert read == list(range(read[0], read[-1] + 1))


def test_equal_lines_of_one_instant_are_each_read_once():
    position = Position()
    assert [position.record_if_new(10.5, b"same") for _ in range(2)] == [True, True]
    assert position.resume() == {"sinceTime": "1970-01-01T00:00:10Z"}
    again = [(10.1, b"before the tail"), *[(10.5, b"same")] * 3, (11, b"next")]
    assert [position.record_if_new(*each) for each in again] == [False, False, False, True, True]


async def test_beyond_the_limit_it_follows_the_unhealthy_and_counts_the_rest(
    kubectl, ns, monkeypatch
):
    monkeypatch.setattr(merged_logs, "MAX_FOLLOWED", 2)
    labelled = {"labels": {"app": "web"}}
    kubectl.start(service(), *(pod(name, metadata=labelled) for name in "abc"))
    kubectl.create(pod("y", "app:crash", metadata=labelled))
    kubectl.wait("pod/y", "jsonpath={.status.containerStatuses[0].restartCount}=3")
    async with following("svc/web", ns) as followed:
        await followed.until(lambda: "waiting: CrashLoopBackOff" in followed.notices["y"])
        assert (followed.latest.sources, followed.latest.left_out) == (2, 2)
        kubectl.create(pod("z", "app:crash", metadata=labelled))
        await followed.until(lambda: followed.lines["z"] and followed.latest.left_out == 3)
        assert followed.notices["a"] == ["no longer followed, to make room for a failing one"]
    assert len(followed.lines["y"]) == 2


async def test_without_the_right_to_watch_it_still_finds_new_pods(kubectl, ns):
    kubectl.start(deployment())
    user = limited(kubectl, "get,list", "deployments,pods,pods/log")
    async with following("deploy/web", ns, user) as followed:
        kubectl("scale", "deploy/web", "--replicas=2")
        await followed.until(lambda: len(followed.lines) == 2)


async def test_it_finds_the_pods_to_which_a_service_is_switched(kubectl, ns):
    sides = (pod(name, metadata={"labels": {"app": name}}) for name in ("web", "green"))
    kubectl.start(service(), *sides)
    async with following("svc/web", ns) as followed:
        await followed.until(lambda: followed.lines["web"])
        kubectl.patch("svc/web", {"spec": {"selector": {"app": "green"}}})
        await followed.until(lambda: followed.lines["green"])
    assert not followed.notices["web"]
