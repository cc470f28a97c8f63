"""Number keys, aliases, what is remembered, and the keys that k9s's users bring along."""

import pytest

from kconsole import settings
from kconsole.model.errors import InputError
from kconsole.providers.kubernetes.browse.usage.facts import _trend
from kconsole.tui.help import help_lines
from kconsole.tui.screens.edit_resource import ResourceEditScreen
from tests.support.console import console, opened
from tests.support.kubectl import limited
from tests.support.objects import config_map, definition, deployment, obj, pod, write


def header(ui):
    return ui.text.partition("\n")[0]


async def test_keys_and_words_lead_to_lists_and_the_next_start_is_where_this_one_ended(kubectl, ns):
    kubectl.start(deployment(), pod("calm"))
    kubectl.create(pod("restless-worker-with-a-name-that-takes-room-7d9f8", "app:crash"))
    write(
        settings.settings_file(),
        f"""
        [aliases]
        Bad = ":po {ns} /restarts>=3"
        [hotkeys]
        f2 = "deploy"
        [contexts."sand*"]
        favourite-namespaces = ["kube-public"]
        """,
    )
    async with opened(view="bad", size=(80, 24)) as ui:
        await ui.until("1 of 3", "CrashLoopBackOff", "RESTARTS")
        await ui.keys("f2")
        await ui.until("web:1")
        assert header(ui).count("›") == 2 and "Pods" not in header(ui)
        await ui.keys("enter")
        await ui.until("Deployments › web › Pods")
        await ui.go("history", "› History")
        assert "Pods" not in header(ui)
        await ui.go("po", "calm")
        await ui.keys("1")
        await ui.until("No Pods in kube-public")
        await ui.keys("3")
        await ui.until(f"2 is {ns}")
        await ui.keys("2", "N")
        await ui.until("calm", "NAME↓")
    async with opened() as ui:
        await ui.until(f"{ns} › Pods", "calm", "NAME↓")
    async with opened(namespace="default") as ui:
        await ui.until("default › Pods")


async def test_the_side_pane_lists_the_kinds_in_use_and_forgets_the_last_lists_object(kubectl, ns):
    crd = definition(f"{ns}.example.com", "Oven")
    kubectl.create(crd, config_map("first", only="in-the-map"))
    kubectl.wait(f"crd/{crd['metadata']['name']}", "condition=Established")
    kubectl.create(obj(f"{ns}.example.com/v1", "Oven", "one"))
    user = limited(kubectl, "get,list,watch", f"configmaps,roles,jobs,ovens.{ns}.example.com")
    try:
        async with opened(
            namespace=ns, kubeconfig=str(user), view="cm /first", size=(160, 45)
        ) as ui:
            await ui.until("in-the-map", "Custom", "Ovens", gone=["Secrets", "Jobs"])
            pane, late = ui.app.browse._panes.detail, list(ui.app.problem_scanner.listeners)
            ui.app.browse._open_sidebar_choice(
                next(k for k in ui.app.kube_context.kinds if k.name == "Role")
            )
            for listener in late:  # As a report that comes before the pane's work is cancelled.
                listener()
            assert "in-the-map" not in pane._view.text
            await ui.until("Recent", "limited")
    finally:
        kubectl("delete", f"crd/{crd['metadata']['name']}")


async def test_u_uncordons_a_node_and_never_plans_an_unrelated_undo_unasked(kubectl, ns):
    size = {"cpu": "4", "memory": "8Gi", "pods": "10"}
    spec = {"unschedulable": True, "taints": [{"key": "gpu", "effect": "NoSchedule"}]}
    busy = pod("busy", nodeName=ns)
    busy["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1", "memory": "6Gi"}}
    kubectl.wait("serviceaccount/default", "create")
    kubectl.create(
        obj("v1", "Node", ns, spec=spec, status={"allocatable": size}), busy, deployment()
    )
    try:
        async with opened(namespace=ns, size=(160, 45)) as ui:
            await ui.until("web:1")
            await ui.keys("s", "2", "enter")
            await ui.apply()
            await ui.go(f"nodes /{ns}", "1/10", "25%", "75%", "gpu:NoSchedule")
            await ui.keys("u")
            await ui.until(f"Plan: uncordon node {ns}")
            await ui.keys("escape")
            kubectl("uncordon", ns)
            await ui.keys("u")
            await ui.until("The last run did not touch", "Show what uses it")
            await ui.keys("escape")
            kubectl("delete", "pod/busy", "--force")
            await ui.until("0/10")
    finally:
        kubectl("delete", "node", ns)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[hotkeys]\n\nj = "po"', ":3: 'down' has that key"),
        ('[hotkeys]\nhyper = "po"', ":2: 'hyper' is no key"),
        ('[hotkeys]\nf2 = " "', ":2: 'f2' needs a command"),
        ('[aliases]\n"two words" = "po"', ":2: 'two words' must be one word"),
        ('[aliases]\np = "po"\nP = "pv"', ":3: 'P' must be one word"),
        ("[aliases]\np = 1", ":2: 'p' must be text"),
        ('[contexts.a]\nfavourite-namespaces = ["Shop"]', ":2: 'Shop' cannot be a namespace"),
        ('[contexts.a]\nfavorite-namespaces = ["shop"]', "Did you mean 'favourite-namespaces'"),
    ],
)
def test_a_mistake_in_the_settings_names_its_line(text, said):
    write(settings.settings_file(), text)
    with pytest.raises(InputError) as raised:
        console()
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "bound"),
    [
        ('menu = "b"', {"x": "decode", "b": "menu"}),
        ('decode = "X"', {"x": "menu", "m": "menu", "X": "decode"}),
        ('pause = "p"\nedit = "1"', {"p": "pause", "1": "edit"}),
    ],
)
async def test_a_users_keys_win_over_a_default_and_spare_the_others(keys, bound):
    write(settings.settings_file(), f"[keys]\n{keys}")
    async with opened() as ui:
        await ui.until("kubeconfig")
        bindings = ui.app.browse._bindings
        bindings.apply_keymap(ui.app._keymap)
        assert {k: " ".join({b.id for b in bindings.key_to_bindings[k]}) for k in bound} == bound


def test_help_opens_on_the_keys_of_the_page():
    first, *_ = help_lines(settings.Settings(), {}, ResourceEditScreen)
    assert first[0][0] == "In the editor"


def test_a_trend_is_flat_while_a_figure_is_steady():
    assert _trend([100, 101, 100, 99]) == "▁▂▁▁"
    assert _trend([100, 150, 200]) == "▁▄▇"
