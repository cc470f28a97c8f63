"""Each of the console's flows, by keyboard, against the sandbox."""

import asyncio
import base64
import json
import os
import sys
from pathlib import Path

import pytest

from kconsole import settings
from kconsole.tui.screens.edit import EditScreen
from kconsole.yamlio.writer import dump_yaml
from tests.support.aws import NEW, OLD
from tests.support.console import opened
from tests.support.kubectl import kubeconfig, limited
from tests.support.objects import config_map, definition, deployment, file, obj, secret, write
from tests.support.terminal import on_terminal


@pytest.fixture
def shop(kubectl, ns):
    kubectl.create(
        *(
            deployment(name, f"{name}:1", metadata={"labels": {"tier": tier}})
            for name, tier in (("cart", "back"), ("web", "front"))
        )
    )
    kubectl("wait", "deploy", "--all", "--for=condition=Available")
    return lambda *paths, **options: opened(*paths, namespace=ns, **options)


async def test_edit_see_the_diff_apply_export_and_delete(shop, kubectl, kconsole_ns):
    async with shop() as ui:
        await ui.keys("/", "'web'", "enter", "e", "ctrl+f", "'image:'", "enter", "backspace", "2")
        await ui.until(
            "verified by the server", "- web:1", "+ web:2", "restarts 1 pod", "Container image name"
        )
        assert ui.app.screen.editor.is_syntax_aware
        assert not any(
            word in ui.app.screen.editor.text for word in ("managedFields", "status", "uid")
        )
        await ui.keys("ctrl+s")
        await ui.until("a apply")
        assert kubectl.container()["image"] == "web:1"
        await ui.keys("a")
        await ui.until("Done: 1 updated", "━━━━━━━━━━━━━━━━ 1/1 ready")
        await ui.keys("escape", "ctrl+s", "enter")
        await ui.until("Exported 1 resource to web.sls")
        await ui.keys("ctrl+d")
        await ui.apply("would delete")
        await ui.until("Nothing matches")
    assert (kubectl.get("deploy/web"), "image: web:2" in Path("web.sls").read_text()) == (
        None,
        True,
    )


async def test_a_bad_image_names_its_pod_and_is_undone(shop, kubectl):
    async with shop() as ui:
        await ui.keys("j", "i", "'web:crash'", "enter")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("pod web-", "CrashLoopBackOff")
        await ui.keys("enter")
        await ui.until("Back-off restarting", "fatal: cannot open")
        await ui.keys("escape", "u")
        await ui.apply("- web:crash")
        await ui.until("Deployments", gone=["running"])
    assert kubectl.container()["image"] == "web:1"


async def test_a_run_goes_on_in_the_background_and_can_be_cancelled(shop):
    async with shop() as ui:
        await ui.keys("i", "'cart:bad'", "enter")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("ImagePullBackOff")
        await ui.keys("escape", "ctrl+z")
        await ui.until("1 running", "◐ cart", gone=["● web"])
        await ui.keys("R", "c")
        await ui.until("cancelled: written, but not seen to be ready")


async def test_an_a_that_is_typed_ahead_applies_nothing(shop, kubectl, proxy):
    proxy.fail(" dry$", "stall")
    async with shop(kubeconfig=str(proxy.kubeconfig)) as ui:
        await ui.keys("ctrl+d", "a")
        await ui.until("Asking the server")
        await ui.keys("ctrl+r")
        await ui.until("would delete")
    assert proxy.count("^DELETE.*(?<! dry)$") == 0


async def test_errors_show_in_place_and_the_text_is_never_lost(shop, kubectl):
    async with shop() as ui:
        await ui.keys("e", "ctrl+f", "'image:'", "enter", "enter", "'imagee: x'")
        await ui.until("unknown field 'imagee'")
        await ui.keys("ctrl+s", "a", "escape", "escape")
        await ui.until("Discard your changes?")
        await ui.keys("n", *["backspace"] * 9, "'workingDir: /mine'")
        await ui.until("+ /mine")
        await ui.keys("ctrl+s")
        await ui.until("a apply")
        kubectl(
            "patch",
            "deploy/cart",
            "-p",
            json.dumps(deployment("cart", "cart:1", container={"workingDir": "/theirs"})),
        )
        await ui.keys("a")
        await ui.until("the plan is stale")
        await ui.keys("escape")
        await ui.until("workingDir: /mine", "changed meanwhile", "needs consent")
        await ui.keys("ctrl+s")
        await ui.until("a apply")
        await ui.keys("a", "ctrl+c", "y")
        assert "a apply" in ui.text
        await ui.keys("a", "y")
        await ui.until("Done:")
    assert kubectl.container("deploy/cart")["workingDir"] == "/mine"


async def test_the_editor_switches_form_and_keeps_the_edit(shop):
    async with shop() as ui:
        await ui.keys("e", "ctrl+f", "'replicas:'", "enter", "backspace", "3", "ctrl+t")
        await ui.until("k8s.apps.v1.deployment.present", "match_labels", "+ 3")
        await ui.keys("ctrl+t")
        await ui.until("matchLabels", "+ 3")


async def test_a_secret_is_withheld_until_revealed_and_then_edited_decoded(shop, kubectl):
    kubectl.create(secret(password="first", other="kept"))
    async with shop() as ui:
        await ui.go("secrets", "login")
        await ui.keys("e")
        await ui.until("password: <withheld by kconsole>", "No change")
        await ui.keys("ctrl+r", "ctrl+f", "'first'", "enter", "2")
        await ui.until("password: first2", "(hidden, changed)")
        await ui.keys("ctrl+s")
        await ui.apply()
    assert {k: base64.b64decode(v) for k, v in kubectl.get("secret/login")["data"].items()} == {
        "password": b"first2",
        "other": b"kept",
    }


@pytest.mark.parametrize(
    "kind", ["deploy", "sts", "ds", "job", "cj", "po", "svc", "ing", "cm", "secret", "pvc", "sa"]
)
async def test_each_template_is_valid(kind, kubectl, ns):
    kubectl.wait("sa/default", "create")
    async with opened(namespace=ns) as ui:
        await ui.go(kind, "● live")
        await ui.keys("n")
        await ui.until("Would create · verified")


async def test_a_custom_kind_has_its_printer_columns_and_a_template(shop, kconsole_ns, ns):
    columns = [{"name": "Heat", "type": "integer", "jsonPath": ".spec.heat"}]
    async with shop() as ui:
        await ui.until("● cart")
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            "kconsole",
            "apply",
            "-y",
            "-n",
            ns,
            file(
                definition(f"{ns}.test", additionalPrinterColumns=columns),
                obj(f"{ns}.test/v1", "Kiln", "first", spec={"heat": 900}),
            ),
        )
        await process.wait()
        await ui.go(f"kilns.{ns}.test", "HEAT", "900")
        await ui.keys("n", "ctrl+s")
        await ui.apply("would create")
        await ui.until("· example")


async def test_quick_edits_work_on_marked_rows(shop, kubectl):
    async with shop() as ui:
        await ui.keys("space", "j", "space", "s", "x", "enter")
        await ui.until("whole number")
        await ui.keys("backspace", "2", "enter")
        await ui.apply("2 to update")
        await ui.keys("r")
        await ui.apply("restartedAt", "2 to update")
        await ui.keys("v", "n", "'A=1'", "enter", "n", "'B=2'", "enter", "p")
        await ui.apply("2 to update")
        await ui.keys("escape", "v", "enter", "'9'", "enter", "j", "ctrl+d", "p")
        await ui.apply("1 to update")
        await ui.keys("ctrl+s", "j", "enter", "'all.yaml'", "enter")
        await ui.until("Exported 2 resources")
    assert [item["spec"]["replicas"] for item in kubectl.get("deploy")["items"]] == [2, 2]
    assert kubectl.container()["env"] == [{"name": "A", "value": "9"}]
    assert kubectl.container("deploy/cart")["env"] == [
        {"name": "A", "value": "1"},
        {"name": "B", "value": "2"},
    ]


async def test_filter_sort_and_a_live_list(shop, kubectl):
    async with shop() as ui:
        await ui.until("▸ ● cart")
        await ui.keys("N")
        await ui.until("▸ ● web")
        kubectl.create(deployment("zebra", "zebra:1"))
        await ui.until("  ● zebra", "▸ ● web")
        await ui.keys("/", "'^cart|zeb'", "enter")
        await ui.until("2 of 3")
        await ui.keys("escape", "/", "'tier=front'", "enter")
        await ui.until("Deployments tier=front  1", gone=["cart"])
        await ui.keys("escape", "0")
        await ui.until("all namespaces", "NAMESPACE")


async def test_drill_details_logs_and_yaml(shop):
    async with shop() as ui:
        await ui.keys("j", "enter")
        await ui.until("Pods app=web  1", "Running")
        await ui.keys("d")
        await ui.until("Owner", "ReplicaSet web-", "Conditions", "Events")
        await ui.keys("G")
        await ui.until("Successfully assigned")
        await ui.keys("escape", "l")
        await ui.until("request 7:")
        await ui.keys("p")
        await ui.until("previous terminated container")
        await ui.keys("o")
        await ui.until("enter choose")
        await ui.keys("escape", "escape", "escape", "y", "/", "'observedGen'", "enter", "c")
        await ui.until("observedGeneration")
        assert "name: web" in ui.app.clipboard


async def test_deleting_a_namespace_asks_its_name_and_a_finalizer_can_be_removed(shop, kubectl, ns):
    kubectl.create(config_map("held", {"finalizers": ["example.com/hold"]}))
    async with shop() as ui:
        await ui.go("ns", "kube-system")
        await ui.keys("/", f"'{ns}'", "enter", "ctrl+d")
        await ui.until("will go with it", "a apply")
        await ui.keys("a", "'no'", "enter")
        await ui.until(f"That is not '{ns}'")
        await ui.keys("ctrl+u", f"'{ns}'", "enter")
        await ui.until("finalizer example.com/hold", "f unblock")
        await ui.keys("f")
        await ui.apply("metadata.finalizers")
        await ui.until("Done: 1 deleted")


async def test_contexts_complete_switch_and_keep_their_rules(shop, kubectl, monkeypatch, ns):
    files = [kubectl.box.kubeconfig, kubeconfig(kubectl, "prod-eu"), kubeconfig(kubectl, "audit")]
    stored = [path.read_bytes() for path in files]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    write(
        settings.settings_file(),
        '[keys]\nscale = "z"\n[contexts."prod-*"]\nprotected = true\n[contexts.audit]\nreadonly = true',
    )
    async with shop() as ui:
        await ui.keys(":", "'ctx pr'", "tab", "enter")
        await ui.until("prod-eu v1.", "› default", "PROTECTED")
        await ui.keys(":", "'deplo'", "tab", f"' {ns[:-1]}'")
        await ui.until(f"tab: {ns}")
        await ui.keys("tab", "enter", "z", "2", "enter")
        await ui.until("a apply")
        await ui.keys("a", "'prod-eu'", "enter")
        await ui.until("Done:")
        await ui.keys(":", "'ctx'", "enter", "enter", ":", f"'dp {ns}'", "enter", "ctrl+d")
        await ui.until("audit", "a apply")
        await ui.keys("a")
        await ui.until("'audit' is read-only")
    assert (
        kubectl.get("deploy/cart")["spec"]["replicas"],
        [path.read_bytes() for path in files],
    ) == (2, stored)


async def test_history_undoes_an_earlier_run(shop, kubectl):
    async with shop() as ui:
        for keys in (("s", "2"), ("j", "s", "3")):
            await ui.keys(*keys, "enter")
            await ui.apply()
        await ui.go("history", "scale deployment")
        await ui.keys("j", "enter")
        await ui.until("cart  updated", "+ 2")
        await ui.keys("escape", "u")
        await ui.apply("replicas fall from 2 to 1")
    assert [item["spec"]["replicas"] for item in kubectl.get("deploy")["items"]] == [1, 3]


async def test_states_follow_the_cluster_and_the_files(kubectl, ns, proxy):
    file(deployment(), config_map(a="1"), name="app/app.yaml")
    async with opened("app", namespace=ns, kubeconfig=str(proxy.kubeconfig), size=(160, 40)) as ui:
        await ui.until("missing")
        await ui.keys("p")
        await ui.until("2 to create")
        await ui.keys("space")
        await ui.apply("1 to create", "left out")
        await ui.until("in sync", "missing")
        await ui.keys("p")
        await ui.apply("1 to create")
        await ui.until(gone=["missing", "unhealthy"])
        kubectl.patch("cm/settings", {"data": {"a": "2", "extra": "3"}})
        await ui.until("drifted", "data.a")
        await ui.keys("enter")
        await ui.until('- "2"', "not in the file, kept: data.extra")
        await ui.keys("escape", "space", "p")
        await ui.apply("1 to update")
        await ui.until("kept: data.extra", gone=["drifted"])
        await ui.keys("x")
        await ui.apply("data.extra")
        await ui.until(gone=["kept"])
        dry_runs = proxy.count("deployments.* dry")
        kubectl("delete", "pods", "--all")
        kubectl.wait("deploy/web", "jsonpath={.status.availableReplicas}=1")
        kubectl.patch("cm/settings", {"data": {"a": "4"}})
        await ui.until("drifted", gone=["unhealthy"])
        assert proxy.count("deployments.* dry") == dry_runs
        file(config_map("port", port=80), name="app/more.yaml")
        await ui.until("invalid")
        write("app/more.yaml", "a: [")
        await ui.until("Stale: app/more.yaml:1: broken YAML")


async def test_marked_states_are_planned_again_from_their_files_as_they_are_now(kubectl, ns):
    file(config_map("a", colour="red"), config_map("b"))
    async with opened("app.yaml", namespace=ns) as ui:
        await ui.until("missing")
        states = ui.app.screen
        await ui.keys("space", "p")
        await ui.until("1 to create")
        for text, listed, planned in (
            (dump_yaml(config_map("a", colour="green")), lambda rows: len(rows) == 1, "green"),
            ("a: [", lambda _: states.table.stale, "broken YAML"),
            (dump_yaml(config_map("b")), lambda rows: "/b" in str(rows), "no longer in the files"),
        ):
            write("next.txt", text).replace("app.yaml")
            while not listed(list(states.table.rows.all)):
                await ui.pilot.pause(0.03)
            ui.app.clear_notifications()
            await ui.keys("ctrl+r")
            await ui.until(planned)


async def test_a_states_file_is_edited_as_it_is_and_never_over_a_newer_one(kubectl, ns):
    text = "# mine\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}  # stays\r\ndata:\r\n  k: old\r\n"
    path = Path("a.yaml")
    path.write_bytes(text.encode("utf-8-sig"))
    async with opened(path, namespace=ns) as ui:
        await ui.until("missing")
        await ui.keys("e", "ctrl+f", "'k: old'", "enter", "'er'")
        await ui.until("+   k: older")
        await ui.keys("ctrl+s", "escape", "!")
        assert path.read_bytes() == text.replace("old", "older").encode("utf-8-sig")
        path.write_text("# theirs\n")
        await ui.keys("ctrl+s")
        await ui.until("has changed on disk")
        await ui.keys("enter")
        await ui.until("k: older!")
    assert path.read_text() == "# theirs\n"


async def test_a_states_file_is_planned_only_once_it_holds_the_editors_text(kubectl, ns):
    text = dump_yaml(config_map("a", k="old"))
    path = write("a.yaml", text)
    async with opened(path, namespace=ns) as ui:
        await ui.until("missing")
        await ui.keys("e")
        await ui.until("save and plan")
        editor = ui.app.screen.editor
        editor.set_text(text.rstrip())
        await ui.keys("ctrl+s")
        assert path.read_text() == text.rstrip()
        await ui.until("a apply")
        await ui.keys("escape")
        path.write_text(text.replace("old", "theirs"))
        await ui.keys("ctrl+s")
        await ui.until("has changed on disk")
        await ui.keys("enter")
        path.write_text(text.rstrip())
        editor.set_text("")
        await ui.keys("ctrl+s")
        assert path.read_text() == ""


async def test_an_add_on_is_upgraded_and_another_deleted_with_preserve(shop, aws):
    aws.install()
    aws.install("vpc-cni")
    async with shop() as ui:
        await ui.go("addons", "aws:default/us-east-1", OLD, "v1.12.4")
        await ui.keys("i", "enter")
        await ui.apply(f"+ {NEW}", "resolve_conflicts is PRESERVE")
        await ui.keys("j", "ctrl+d")
        await ui.until("preserve is false")
        await ui.keys("o")
        await ui.apply("preserve is true")
        await ui.go("eks", aws.cluster)
        assert (aws.addon()["addonVersion"], aws.addon("vpc-cni")) == (NEW, None)
        await ui.keys("ctrl+d")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until(f"Type '{aws.cluster}'")


async def test_forbidden_and_disconnected_views_say_so_and_recover(shop, kubectl, proxy):
    async with shop(kubeconfig=str(limited(kubectl, "get,list,watch"))) as ui:
        await ui.keys("s", "2", "enter")
        await ui.until("would update · not verified")
        await ui.go("secrets", "✖ forbidden", "Forbidden: secrets is forbidden")
    async with shop(kubeconfig=str(proxy.kubeconfig)) as ui:
        await ui.until("● cart")
        kubectl("delete", "deploy/web")
        await ui.until(gone=["web"])
        proxy.fail("deployments", "cut", times=10**6)
        proxy.cut_streams()
        await proxy.wait_until_fired()
        await ui.until("✖ disconnected", "stale:", "? cart")
        proxy.stop_failing()
        await ui.until("● live", "● cart")


async def test_with_no_kubeconfig_it_offers_the_sandbox():
    async with opened() as ui:
        await ui.until("No kubeconfig", "start the sandbox")
        ui.app.simulate_key("s")
        await ui.pilot.pause()
    assert ui.app.return_value == "sandbox"


async def test_the_palette_help_and_themes(shop):
    async with shop() as ui:
        await ui.keys("?")
        await ui.until("Anywhere", "Edit it")
        await ui.keys("escape", "ctrl+p", "'number of replicas'")
        await ui.until("Change the number of replicas")
        await ui.keys("enter")
        await ui.until("Scale deployment")
        await ui.keys("escape")
        await ui.go("theme light")
    async with shop() as ui:
        assert ui.app.theme == "light"


async def test_markup_and_control_codes_stay_text(shop, kubectl, ns):
    markup = "[bold red]x[/] [@click=app.quit]y[/] \x1b[2J\x1b]0;owned\x07"
    event = obj(
        "v1",
        "Event",
        "e",
        involvedObject={"namespace": ns, "uid": kubectl.get("deploy/cart")["metadata"]["uid"]},
        message=markup,
        reason="[/b]",
    )
    kubectl.create(
        event, config_map(text=markup), obj("rbac.authorization.k8s.io/v1", "Role", "[b]\x1b[2J")
    )
    async with shop(size=(160, 40)) as ui:
        await ui.keys("d")
        await ui.until("[bold red]x[/] [@click=app.quit]y[/] \\x1b[2J")
        await ui.go("events", "[bold red]x[/]")
        await ui.go("roles", "[b]\\x1b[2J")
        await ui.keys("ctrl+d")
        await ui.apply("[b]\\x1b[2J")
        await ui.go("cm", "settings")
        await ui.keys("G", "e")
        await ui.until("[bold red]x[/]")
    assert not any("\x1b" in screen for screen in ui.seen)


async def test_a_bug_of_ours_loses_no_edit(shop, monkeypatch):
    def crash(*_):
        raise ZeroDivisionError("a body")

    with pytest.raises(ZeroDivisionError):
        async with shop(crashes=2) as ui:
            await ui.keys("e")
            await ui.until("No change")
            monkeypatch.setattr(EditScreen, "_plan_lines", crash)
            await ui.keys("'# mine'", "enter")
            await ui.until("An unexpected ZeroDivisionError", "# mine")
            monkeypatch.setattr(EditScreen, "action_find", crash)
            ui.app.screen.call_later(ui.app.screen.action_find)
            await ui.until_crashed()
    (rescued,) = (settings.state_folder() / "rescued").iterdir()
    assert rescued.read_text().startswith("# mine\napiVersion")
    assert str(rescued) in ui.app.exit_messages[-1]
    assert "a body" not in "".join(ui.app.exit_messages).replace('("a body")', "")


def test_on_a_real_terminal_with_an_outside_editor_no_colour_and_ctrl_c(shop, ns):
    editor = write(
        "editor", '#!/bin/sh\nstat -c "%a $1" "$1" > seen\nsed -i s/cart:1/cart:bad/ "$1"'
    )
    editor.chmod(0o700)
    with on_terminal(
        "-n", ns, env={"KUBE_EDITOR": str(editor.absolute()), "NO_COLOR": "1"}
    ) as terminal:
        terminal.until("● cart")
        colours = {cell.fg for row in terminal.screen.buffer.values() for cell in row.values()}
        assert all(
            colour == "default" or colour[:2] == colour[2:4] == colour[4:] for colour in colours
        )
        terminal.type("e\x0f")
        terminal.until("+ cart:bad")
        terminal.type("\x13")
        terminal.until("a apply")
        terminal.type("a")
        terminal.until("ImagePullBackOff")
        terminal.type("\x03")
        assert terminal.exit_code() == 0
    mode, path = Path("seen").read_text().split()
    assert (mode, Path(path).exists()) == ("600", False)
    assert b"written, but not seen to be ready" in terminal.raw.rpartition(b"\x1b[?1049l")[2]
