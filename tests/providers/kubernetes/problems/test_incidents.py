"""Many incidents at once on a real control plane, among things that are normal."""

import asyncio
import json
import time

import pytest

from kconsole.providers.kubernetes.status.symptom import GRACE_SECONDS
from kconsole.sandbox import samples
from kconsole.sandbox.sandbox import Sandbox
from tests.support.console import opened
from tests.support.incidents import INCIDENTS, NORMAL, SPARE_NODE, stage


def concerns(entry, namespace):
    named = (entry["subject"], *entry["affects"])
    return any(namespace == (each["namespace"] or each["name"]) for each in named)


def case_of(entry):
    """Name the case that is nearest to an entry's root."""
    names = (each["namespace"] or each["name"] for each in (entry["subject"], *entry["affects"]))
    return next((name for name in names if name in INCIDENTS | NORMAL), None)


def root_of(entry):
    return "{kind} {name}".format(**entry["subject"])


def as_seen(entry, case):
    """Reduce an entry to what a case says of it."""
    chain = " ".join(dict.fromkeys(each["kind"] for each in entry["affects"]))
    says = case.says if case.says in entry["message"] else entry["message"]
    return root_of(entry), entry["reason"], says, chain, entry["severity"]


def mismatches(entries):
    wrong = {}
    for name, case in (INCIDENTS | NORMAL).items():
        seen = [as_seen(entry, case) for entry in entries if case_of(entry) == name]
        wanted = (case.root, case.reason, case.says, case.affects, case.severity)
        if seen != ([wanted] if case.root else []):
            wrong[name] = seen
    return wrong


async def screens_after(*keys):
    """Start the console, and return all that it shows after each of these keys."""
    shown = ""
    async with opened(size=(160, 45)) as ui:
        for key in keys:
            await ui.keys(key)
            await ui.until("errors", gone=["checking"])
            shown += ui.text
    return shown


@pytest.mark.timeout(400)
def test_each_incident_gives_one_entry_that_names_its_root(use_sandbox, kconsole):
    with Sandbox(delay=0.1, nodes=2) as box:
        kubectl = use_sandbox(box)
        kubectl("taint", "node", SPARE_NODE, "spare=yes:NoSchedule")
        samples.install(box)
        assert kconsole("problems", "--exit-code").out == "all namespaces: no problems.\n"
        samples.install_incidents(box)
        stage(kubectl, INCIDENTS | NORMAL)
        staged = time.monotonic()
        # What is normal has to stay unlisted after every grace has run out.
        while True:
            age = time.monotonic() - staged
            entries = json.loads(kconsole("problems", "-o", "json").out)
            if age > 60 or (age > GRACE_SECONDS + 5 and not mismatches(entries)):
                break
            time.sleep(3)
        text = kconsole("problems", "--exit-code", code=3).out
        assert mismatches(entries) == {}, text
        assert {root_of(entry) for entry in entries if concerns(entry, "incidents")} == {
            "StorageClass gp3-typo",
            "ConfigMap setings",
            "Deployment search",
            "Service search",
            "Deployment billing",
        }
        # The samples share one root with the cases, and an API that is down cannot be checked.
        assert len(entries) == len(INCIDENTS) + 4 + 1, text
        assert entries[-1]["reason"] == "NotChecked"
        assert "hunter2" not in text
        assert not any(concerns(entry, "shop") for entry in entries)
        on_screen = " ".join(asyncio.run(screens_after("!", *["ctrl+f"] * 4)).split())
        for entry in entries:
            subject = entry["subject"]
            kind = " in ".join(filter(None, (subject["kind"], subject["namespace"])))
            is_shown = subject["name"][:20] in on_screen and kind[:20] in on_screen
            assert is_shown or entry["reason"] == "NotChecked"

        kubectl("annotate", "node", SPARE_NODE, "sandbox-")
        kubectl.namespace = "node-down"
        kubectl.wait("deploy/web", "condition=Available")
        mended = json.loads(kconsole("problems", "-n", "node-down", "-o", "json").out)
        assert [entry["reason"] for entry in mended] == ["NotChecked"]
