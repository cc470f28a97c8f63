"""Lists: their columns, order and filters, the forms of `:`, the mouse, and the keys on offer."""

import json
import time

import pytest

from kconsole import settings
from tests.support import scene
from tests.support.console import opened
from tests.support.kubectl import limited
from tests.support.objects import claim, config_map, deployment, namespace, write


def names(ui):
    rows = ui.app.screen.table.rows
    return [rows.at(line).address.name for line in range(len(rows.shown))]


async def test_a_filter_is_a_regular_expression_and_says_when_it_is_not(kubectl, ns):
    kubectl.create(*map(config_map, ["relay-2", *(f"shard-{n}" for n in range(1, 5))]))
    async with opened(namespace=ns) as ui:
        await ui.go("cm", "relay-2")
        await ui.keys("/", "'shard-(1|2|3'")
        await ui.until("is no regular expression", "missing )")
        assert names(ui) == []
        await ui.keys(")", "enter")
        assert names(ui) == ["shard-1", "shard-2", "shard-3"]


async def test_columns_sort_by_meaning_both_ways_and_by_a_click(kubectl, ns):
    sizes = {"a": "2Gi", "b": "500Mi", "c": "10Gi"}
    kubectl.create(*(claim(n, resources={"requests": {"storage": s}}) for n, s in sizes.items()))
    column = '[columns.PersistentVolumeClaim]\nASKED = "spec.resources.requests.storage"'
    write(settings.settings_file(), column)
    async with opened(namespace=ns, size=(100, 24)) as ui:
        await ui.go("pvc", "ASKED", "500Mi")
        y, header = next(each for each in enumerate(ui.text.split("\n")) if "ASKED" in each[1])
        await ui.pilot.click(offset=(header.index("ASKED") + 1, y))
        assert names(ui) == ["b", "a", "c"]
        await ui.keys("I")
        assert names(ui) == ["c", "a", "b"]
        await ui.pilot.click(offset=(10, y + 3), times=2)
        await ui.until("Details", f"persistentvolumeclaim {ns}/b")


async def test_the_settings_add_a_label_and_ctrl_w_shows_every_column(kubectl, ns):
    image = "registry.example.com/a/long/path/to/the/web:2026.12.3"
    kubectl.create(deployment(image=image, metadata={"labels": {"example.com/team": "payments"}}))
    write(settings.settings_file(), '[columns.Deployment]\nTEAM = "label:example.com/team"')
    async with opened(namespace=ns, size=(60, 24)) as ui:
        await ui.until("TEAM", "payments", " web:2026.12.3", gone=["SELECTOR"])
        await ui.keys("ctrl+w", *["right"] * 8)
        await ui.until("SELECTOR", "app=web", " web ", gone=["READY"])


async def test_the_prompt_takes_the_forms_of_k9s(kubectl, ns, monkeypatch):
    other = f"{ns}-b"
    kubectl.create(
        namespace(other), config_map("web", {"labels": {"app": "web"}}), config_map("db")
    )
    kubectl("create", "configmap", "elsewhere", "-n", other)
    monkeypatch.setenv("KUBECONFIG", scene.kubeconfig_with_long_names(kubectl.box, "config"))
    async with opened(namespace=ns, size=(80, 24)) as ui:
        await ui.until("platform-prod", ns)
        await ui.go("cm /^db", "1 of 3")
        await ui.go("cm app=web", "ConfigMaps app=web  1")
        await ui.go(f"cm {ns},{other} /!kube-root", "elsewhere", "3 of 5")
        await ui.keys("-")
        await ui.until("ConfigMaps app=web  1")
        await ui.go("cm Shop_", "'Shop_' cannot be a namespace", "● live")
        await ui.go(f"cm {other} @staging", "platform-staging", "elsewhere")
        await ui.go("ctx platform", "Contexts  2")
        await ui.go("ctx prod", "platform-prod")
        await ui.keys(":", "up", "up")
        await ui.until(":ctx platform")


@pytest.mark.parametrize(
    ("verbs", "offered"), [("get,list,watch", False), ("get,list,watch,patch", True)]
)
async def test_keys_are_offered_only_to_who_may_use_them(verbs, offered, kubectl, ns):
    kubectl.create(deployment())
    user = str(limited(kubectl, verbs))
    async with opened(namespace=ns, kubeconfig=user, size=(200, 30)) as ui:
        await ui.until("web", "d details", gone=["^d delete", "n new", "l logs"])
        assert ("e edit" in ui.text, "s scale" in ui.text, "u undo" in ui.text) == (offered,) * 3
        await ui.keys("x")
        await ui.until("Show its YAML", gone=["Delete it"])
        assert ("Restart its pods" in ui.text) == offered


async def test_a_key_of_the_users_wins_over_a_new_default(kubectl, ns):
    kubectl.create(deployment())
    write(settings.settings_file(), '[keys]\nyaml = "h"\ndetails = "z"')
    async with opened(namespace=ns) as ui:
        await ui.until("web:1")
        await ui.keys("h")
        await ui.until("apiVersion")
        await ui.keys("escape", "z")
        await ui.until("› Details")


async def test_an_age_that_the_server_wrote_keeps_counting(kubectl, ns):
    kubectl("create", "cronjob", "nightly", "--image=job:1", "--schedule=0 0 29 2 *")
    earlier = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60))
    status = json.dumps({"status": {"lastScheduleTime": earlier}})
    kubectl("patch", "cronjob/nightly", "--subresource=status", "--type=merge", "-p", status)
    async with opened(namespace=ns, size=(100, 24)) as ui:
        await ui.go("cj", "LAST SCHEDULE", "nightly")
        (row,) = ui.app.screen.table.rows.shown
        (listed,) = (int(cell[:-1]) for cell in row.cells if cell.endswith("s"))
        await ui.until("nightly", gone=[f" {listed}s "])
