"""`record`, and what `changes` and the hand-over then make of its files."""

import json
import re
import resource
import signal
import threading

from kconsole.model.masking import encode_base64
from kconsole.settings import state_folder
from tests.support.objects import config_map, definition, deployment, obj, secret
from tests.support.recording import record

HOSTILE = "```\n# [x](https://example.invalid) @all <img src=x> \x1b[2J"


def from_recording(kconsole_ns):
    entries = json.loads(kconsole_ns("changes", "-o", "json").out)
    return [each for each in reversed(entries) if each.get("source") == "recording"], entries


def test_two_recorders_give_each_change_once_and_a_kill_loses_nothing_shown(
    kconsole_ns, kubectl, ns, request
):
    group = f"{ns}.example.com"
    kubectl.create(config_map(n="0"), definition(group))
    request.addfinalizer(lambda: kubectl("delete", f"crd/kilns.{group}"))
    kubectl.wait(f"crd/kilns.{group}", "condition=Established")

    def count_up():
        for n in range(1, 13):
            kubectl.patch("cm/settings", {"data": {"n": str(n)}})

    with record("-n", ns) as killed, record("-n", ns) as stopped:
        killed.wait_until_recording()
        stopped.wait_until_recording()
        kubectl.apply(secret(key="hunter22"), obj(f"{group}/v1", "Kiln", "big", spec={"heat": 9}))
        (counting := threading.Thread(target=count_up)).start()
        killed.read_until("→ 4")
        killed.process.kill()
        killed.read_to_end()
        counting.join()
        stopped.read_until("→ 12")
        stopped.process.send_signal(signal.SIGTERM)
        assert (stopped.read_to_end(), stopped.process.returncode) == (
            "The recording has stopped.\n",
            0,
        )
    changes, entries = from_recording(kconsole_ns)
    counted = [f"data.n {n} → {n + 1}" for n in range(12)]
    assert [each["summary"] for each in changes] == ["created", "created", *counted]
    assert {each["type"] for each in entries} == {"change", "coverage"}
    assert entries[0]["until"] and f"kilns.{group}" in entries[0]["kinds"]
    files = sorted(state_folder().glob("recordings/*/*"), key=lambda path: path.stat().st_size)
    stored = "".join(path.read_text() for path in files)
    assert "hunter22" not in stored and encode_base64("hunter22") not in stored
    files[-1].unlink()
    left, _ = from_recording(kconsole_ns)
    assert left[: len(killed.shown)] == killed.shown


def test_a_disk_that_takes_no_more_stops_it_with_a_clear_error(kconsole_ns, kubectl, ns):
    with record("-n", ns) as running:
        running.wait_until_recording()
        kubectl.create(config_map("small"))
        running.read_until("created")
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
        kubectl.create(config_map("large", text="x" * 100_000))
        said = running.read_to_end()
    assert running.process.returncode == 1
    assert re.fullmatch(r"The recording has stopped, since \S+ cannot be written: .+\n", said)
    changes, entries = from_recording(kconsole_ns)
    assert changes == running.shown
    assert [e["source"] for e in entries[1:] if e["subject"]["name"] == "large"] == ["cluster"]


def test_the_hand_over_tells_the_incident_masked_and_as_text(kconsole_ns, kubectl, ns):
    kubectl.create(deployment(strategy={"type": "Recreate"}), config_map(note="none"))
    with record("-n", ns) as running:
        running.wait_until_recording()
        kubectl.patch("cm/settings", {"data": {"note": HOSTILE, "db-password": "hunter22"}})
        kubectl("set", "image", "deploy/web", "app=web:crash")
        running.read_until("exited with")
        kconsole_ns("env", "deploy/web", "LEVEL=debug", "--yes", "--no-wait")
        running.read_until("LEVEL")
        for _ in range(50):
            if "### 1. Error" in (text := kconsole_ns("problems", "-o", "markdown").out):
                break
    outside = re.sub(r"(?ms)^(`{3,})\w*\n.*?^\1$", "", text)
    assert not re.search(r"web|settings|example|@all|<img", outside), outside
    assert "hunter22" not in text and "\x1b" not in text
    wrong, done, timeline, covers = text.split("\n## ")[-4:]
    assert re.search(r"Written +\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \w+ \(UTC[+-]\d\d:\d\d\)", text)
    assert "Last lines" in text and "fatal: cannot open" in text and "web" in wrong
    assert re.search(r"env .*web.*: ok", done), done
    assert "image web:1 → crash  [by kubectl-set]" in timeline and "@all" in timeline
    assert f"Recorded in {ns} since" in covers


def test_the_hand_over_denies_writes_only_where_it_has_looked_for_them(kconsole_ns):
    text = kconsole_ns("problems", "-o", "markdown").out
    assert "This machine's history has no write by kconsole to this namespace" in text
