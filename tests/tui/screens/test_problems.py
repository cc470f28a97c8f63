"""From a symptom to its cause in the console: problems, lists, details and relatives."""

from pathlib import Path

import pytest

from kconsole import settings
from kconsole.tui.screens.handover import hand_over
from tests.support.console import opened
from tests.support.incidents import HOLD, ingress, reads
from tests.support.kubectl import limited
from tests.support.objects import config_map, deployment, obj, service, write


@pytest.fixture
def misspelt(kubectl, ns):
    kubectl.create(
        config_map(a="1"), deployment(container=reads("configMap", "setings")), service(), ingress()
    )
    return lambda **options: opened(namespace=ns, **options)


async def test_a_misspelt_name_is_traced_and_fixed_through_a_plan(misspelt, kubectl, ns):
    async with misspelt() as ui:
        await ui.until("✖ 1 problem (!)", "✖ web", f"ConfigMap {ns}/setings does not exist")
        await ui.go(f"problems {ns}", "Did you mean 'settings'?", "service web has no ready pod")
        await ui.keys("enter")
        await ui.until('configmap "setings" not found', "Breaks")
        await ui.keys("escape", "f")
        await ui.until("a apply")
        assert kubectl.container()["envFrom"] == [{"configMapRef": {"name": "setings"}}]
        await ui.apply("+     name: settings")
        await ui.until(f"No problems in {ns}")


async def test_the_keys_of_a_row_act_on_what_names_a_missing_object(misspelt, ns):
    async with misspelt() as ui:
        await ui.go(f"problems {ns}", "does not exist")
        await ui.keys("e")
        await ui.until("kind: Deployment", "name: setings")


async def test_a_finalizer_that_holds_a_delete_is_removed_only_by_a_plan(kubectl, ns, monkeypatch):
    monkeypatch.setattr("kconsole.providers.kubernetes.status.symptom.GRACE_SECONDS", 0)
    kubectl.create(config_map(metadata=HOLD))
    kubectl("delete", "cm", "settings", "--wait=false")
    async with opened(namespace=ns) as ui:
        await ui.go(f"problems {ns}", "f  remove the finalizer")
        await ui.keys("f")
        await ui.until("a apply", "example.com/hold")
    assert kubectl.get("cm/settings")


async def test_lists_show_green_only_where_something_was_checked(kubectl, ns):
    kubectl.create(service("lost"))
    async with opened(namespace=ns) as ui:
        await ui.go("svc", "✖ lost", "selects no pods")
        await ui.keys("ctrl+z")
        await ui.until("only unhealthy", "✖ lost")
    write(settings.settings_file(), "count-problems = false")
    async with opened(namespace=ns) as ui:
        await ui.go("svc", "· lost")
        await ui.keys("ctrl+z")
        await ui.until(
            "No row shows a fault by itself, but not all",
            gone=["Nothing is unhealthy", "problem ("],
        )


async def test_an_empty_list_points_to_other_namespaces_and_to_problems(kubectl, ns):
    kubectl.create(obj("v1", "PodTemplate", "t", template=deployment()["spec"]["template"]))
    async with opened(namespace="kube-public", size=(200, 30)) as ui:
        await ui.go("podtemplates", "There are some in", "! for problems")


async def test_a_user_of_one_namespace_sees_its_problems(misspelt, kubectl, ns):
    path = limited(kubectl, "get,list,watch")
    async with misspelt(kubeconfig=str(path)) as ui:
        await ui.until("✖ web")
        await ui.keys("!")
        await ui.until(f"ConfigMap {ns}/setings does not", "Not checked")
        assert not ui.app._notifications


async def test_relatives_show_both_ways_with_health_and_enter_goes_there(misspelt):
    async with misspelt() as ui:
        await ui.until("✖ web")
        await ui.keys("t")
        await ui.until(
            "✖ reads ConfigMap setings  does not exist",
            "✖ owns Pod web-",
            "└─ ✖ selected by Service web  has no ready pod",
            "   └─ ✖ backend of Ingress edge",
        )
        await ui.keys("tab", "enter")
        await ui.until("Pods  1", "▸ ✖ web-")
        await ui.keys("J")
        await ui.until("Deployments  1", "▸ ✖ web")
        await ui.keys("J")
        await ui.until("has no owner")
        await ui.keys("escape", "escape")
        await ui.until("Related to deployment")


async def test_details_and_the_side_pane_lead_with_the_root_cause(misspelt, ns):
    async with misspelt(size=(200, 50)) as ui:
        await ui.until(f"✖ ConfigMap {ns}/setings does not exist", "Replicas")
        await ui.keys("d")
        await ui.until(f"▸✖ ConfigMap {ns}/setings", "all of configmap setings", "Failed: pod web-")


async def test_events_are_ordered_by_when_they_were_last_seen_and_lead_to_their_object(kubectl, ns):
    about = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": ns, "name": "settings"}
    message = " ".join(["a long story"] * 30) + " that ends here"

    def event(name, seen):
        fields = {"involvedObject": about, "reason": name.title(), "lastTimestamp": seen}
        return obj("v1", "Event", name, type="Warning", message=message, count=1, **fields)

    kubectl.create(config_map(), event("first", "2026-01-01T00:00:00Z"))
    kubectl.create(event("second", "2026-01-02T00:00:00Z"))
    kubectl.patch("event/first", {"count": 47, "lastTimestamp": "2026-01-03T00:00:00Z"})
    async with opened(namespace=ns) as ui:
        await ui.go("events", "First", "Second", "47")
        assert ui.text.index("First") < ui.text.index("Second")
        await ui.keys("d")
        await ui.until("47 times", "here")
        await ui.keys("escape", "enter")
        await ui.until("ConfigMaps", "settings")
        assert ui.app.screen.table.current.address.name == "settings"


async def test_a_hand_over_has_its_own_problems_though_the_scan_has_moved_on(misspelt, ns):
    async with misspelt() as ui:
        await ui.go(f"problems {ns}", "Did you mean 'settings'?")
        ui.app.problem_scanner.check(f"{ns}-other")
        await hand_over(ui.app, ns)
    (written,) = Path().glob("incident-*.md")
    assert "Still wrong: 1 error" in written.read_text()


async def test_closing_a_problems_list_brings_several_namespaces_back(misspelt, ns):
    async with misspelt() as ui:
        await ui.go(f"svc {ns},default", f"{ns},default")
        await ui.go(f"problems {ns}", "Did you mean 'settings'?")
        await ui.keys("o")
        await ui.until("Deployments  1")
        await ui.keys("escape")
        await ui.go("cm", "ConfigMaps")
        assert ui.app.screen.namespace_label == f"{ns},default"
