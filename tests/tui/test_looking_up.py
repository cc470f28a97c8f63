"""The answers, a pod's containers and a Secret's values, in the console."""

import pytest

from kconsole import settings
from tests.support.console import opened
from tests.support.network import policy
from tests.support.objects import deployment, obj, pod, secret, service, write
from tests.support.rbac import binding, role, rule
from tests.tui.test_operations import from_menu


async def test_each_answer_leads_to_the_object_behind_it(kubectl, ns):
    reader = role("reader", rule("get", "secrets", names="login"), namespace=ns)
    kubectl.start(deployment(container={"resources": {"requests": {"cpu": "250m"}}}), service())
    kubectl.create(
        *(reader, binding("ci-reads", reader, "ServiceAccount/default", namespace=ns)),
        *(secret(pw="hunter22"), policy("closed", "web", ingress=[])),
        obj("v1", "ResourceQuota", "small", spec={"hard": {"pods": "1"}}),
    )
    kubectl.wait("quota/small", "jsonpath={.status.used.pods}=1")
    async with opened(namespace=ns) as ui:
        await ui.until("web:1")
        await from_menu(ui, "whether it can reach")
        await ui.keys("'svc/web:80'", "enter")
        await ui.until("Stopped at the ingress policy")
        await ui.keys("tab", "tab", "tab", "enter")
        await ui.until("NetworkPolicies", "POD-SELECTOR")
        await ui.go("who-can get secrets/login", f"{ns}/default", "Only RBAC is counted")
        await ui.keys("/", "'ci-reads'", "enter", "d")
        await ui.until("Rules of the role", "secrets named login")
        await ui.go("sa", "default")
        await ui.keys("enter")
        await ui.until(f"What serviceaccount {ns}/default may do", "ci-reads")
        await ui.go(f"capacity {ns}", f"{ns}/deployment/web", "250m", "by requests alone")
        await ui.keys("v")
        await ui.until("QUOTA-LEFT", "quota small: pods 0 of 1")
        await ui.go("who-can get secrts", "Did you mean 'secrets'")
    assert "hunter22" not in "".join(ui.seen)


async def test_one_key_copies_a_value_unseen_and_one_decodes(kubectl, ns):
    kubectl.create(secret(pw="hunter22", user="ann\x1b[2J") | {"data": {"blob": "AAE="}})
    async with opened(namespace=ns, view="sec") as ui:
        await ui.until("login", "x decode", "m more")
        await ui.keys("v", "enter")
        await ui.until("Copied the value of pw")
        assert ui.app.clipboard == "hunter22" and "hunter22" not in "".join(ui.seen)
        await ui.keys("x")
        await ui.until("hunter22", "blob (base64)")
        await ui.keys("G")
        await ui.until("ann\\x1b[2J")
        await ui.keys("c", "x")
        await ui.until("Opaque", gone=["hunter22"])
        assert ui.app.clipboard == "ann\x1b[2J"


async def test_a_pods_keys_act_on_the_container_under_the_cursor(kubectl, ns):
    kubectl.start(
        pod("web", "app:1", "proxy:distroless", initContainers=[{"name": "setup", "image": "s:1"}])
    )
    async with opened(namespace=ns, view="po") as ui:
        await ui.until("2/2")
        await ui.keys("enter")
        await ui.until("Pods › Containers", "proxy:distroless", "Completed")
        await ui.keys("j", "enter")
        await ui.until("› Logs")
        assert ui.app.screen._options.container == "proxy"
        await ui.keys("escape", "s")
        await ui.until("The container proxy has neither bash nor sh")
        await ui.keys("escape", "j", "s")
        await ui.until("setup is not running")


@pytest.mark.parametrize(
    ("rule", "said"), [("readonly", "is read-only"), ("protected", "Type 'sandbox'")]
)
async def test_a_contexts_guards_cover_copies_attaching_and_a_nodes_shell(rule, said, kubectl, ns):
    kubectl.start(pod())
    write(settings.settings_file(), f"[contexts.sandbox]\n{rule} = true")
    async with opened(namespace=ns, view="po") as ui:
        await ui.until("Running")
        for key in "aTU":
            await ui.keys(key)
            await ui.until(said)
            await ui.keys("escape")
            ui.app.clear_notifications()
        await ui.go("nodes /sandbox-node", "Ready")
        await ui.keys("s", "tab", f"'{ns}'", "enter")
        await ui.until("it is root on node")
        await ui.keys("a")
        await ui.until(said)
    assert kubectl.pods() == ["web"]
