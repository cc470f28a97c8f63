"""The keys that docs/k9s.md gives for each common task do it, and are no more than those of k9s."""

import re
from pathlib import Path

from tests.support.console import opened
from tests.support.objects import deployment, pod, secret

PAGE = (Path(__file__).parents[2] / "docs/k9s.md").read_text()
TASKS = {
    task: (theirs.split(), int(their_count), ours.split(), int(count))
    for task, theirs, their_count, ours, count in re.findall(
        r"^\| (.*) \| (.*) \| (\d+) \| (.*) \| (\d+) \|$", PAGE, re.MULTILINE
    )
}
CHECKS = {
    "Find a pod": ("deploy", "web:1", "Pods  1 of 3"),
    "Switch to a recent namespace": ("po default", "default › Pods", "bare"),
    "Describe": ("po NS /web", "1 of", "QoS class"),
    "Follow a log": ("po /web", "1 of", "› Logs"),
    "Read the log of a crash": ("po /sick", "CrashLoopBackOff", "fatal: cannot open"),
    # On a real terminal, test_shell.py opens one with the same key.
    "Open a shell": ("po /bare", "1 of", "neither bash nor sh"),
    "Decode a Secret": ("sec", "login", "hunter22"),
    "Scale": ("deploy", "web:1", "Done:"),
    "Restart": ("deploy", "web:1", "Done:"),
    "Delete a pod": ("po /web", "Running", "Done:"),
}


def test_no_task_takes_more_keys():
    assert TASKS.keys() == CHECKS.keys()
    for theirs, their_count, ours, count in TASKS.values():
        assert (len(theirs), len(ours)) == (their_count, count)
        assert count <= their_count


async def test_the_keys_do_each_task(kubectl, ns):
    kubectl.start(deployment(), pod("bare", "app:distroless"), secret(pw="hunter22"))
    kubectl.create(pod("sick", "app:crash"))
    async with opened(namespace=ns, size=(100, 30)) as ui:
        await ui.until("web:1")
        for task, (start, shown, outcome) in CHECKS.items():
            await ui.go(start.replace("NS", ns), shown)
            for key in TASKS[task][2]:
                if key == "`a`":
                    await ui.until("a apply")
                await ui.keys(key.replace("`", "'") if key[0] == "`" else key.lower())
            await ui.until(outcome)
            await ui.keys("escape")
