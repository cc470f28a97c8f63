"""The console on several contexts. They share a server, so only its route tells a write's context."""

import asyncio
import os
import random
import re
from dataclasses import replace

import pytest

from kconsole.display.handover import incident_markdown
from kconsole.model.errors import InputError, StateError
from kconsole.model.problem import Problem, ProblemReport, Severity
from kconsole.model.state import Address, Syntax, TargetRef
from kconsole.settings import settings_file
from kconsole.tui.app import Console
from kconsole.tui.screens.plan import PlanScreen
from kconsole.workspace import editing
from kconsole.workspace.handover import read_incidents
from kconsole.workspace.kind_names import find_kind
from kconsole.workspace.locating import locate
from tests.support.console import opened
from tests.support.fleet import fleet_of
from tests.support.kubectl import limited
from tests.support.objects import config_map, deployment, file, secret, service, write
from tests.tui.test_random_keys import SINGLE_KEYS

SEEDS = int(os.environ.get("KCONSOLE_TEST_SEEDS", "1"))
STEPS = ["change"] * 5 + ["command", "death", "return"] * 2 + ["key"] * 30
ROUNDS = 4 if "KCONSOLE_TEST_SEEDS" in os.environ else 1


@pytest.fixture
def fleet(kubectl, ns, monkeypatch):
    monkeypatch.setattr("kconsole.workspace.workspace.SETTLE_SECONDS", 0.3)
    monkeypatch.setattr("kconsole.workspace.listing.RETRY_SECONDS", 0.3)
    with fleet_of(kubectl, monkeypatch, dict.fromkeys(("eu", "ro", "us"), ns)) as made:
        write(settings_file(), "[contexts.ro]\nreadonly = true")
        yield made


async def test_an_address_cannot_be_read_planned_or_written_through_another_context(
    fleet, kubectl, workspace
):
    kubectl.create(config_map(a="1"))
    targets = workspace.targets
    eu, us = [await targets.on(name).open() for name in ("eu", "us")]
    kind, address = await find_kind(targets, "cm"), await locate(targets.on("us"), "cm/settings")
    with pytest.raises(StateError, match="is on 'us', and not on 'eu'"):
        await eu.read(kind, address)
    resource = await us.read(kind, address)
    edit = editing.edit_of(us, resource, resource.body | {"data": {"a": "2"}})
    for state in (edit, editing.delete_of(us, resource, "")):
        plan = await workspace.plan([replace(state, target_ref=TargetRef())])
        assert "is on 'us', and not on 'eu'" in plan.errors[0].error
    with pytest.raises(StateError, match="is on 'us', and not on 'eu'"):
        await eu.apply((await workspace.plan([edit])).changes[0])
    assert fleet.written_to == []


async def test_each_clusters_hand_over_has_its_own_problems_and_those_of_aws(fleet, workspace, ns):
    def report_of(name):
        return ProblemReport(
            [Problem(Severity.ERROR, "Failed", name, Address("", "", "", "", name))]
        )

    report = ProblemReport.joined([report_of("a pod").on("eu"), report_of("a node group")])
    workspace.targets.select_fleet(["eu", "us"])
    incidents, _ = await read_incidents(workspace, report, ns)
    eu, us = (incident_markdown(incidents[name]) for name in ("eu", "us"))
    assert "Still wrong: 2 errors" in eu
    assert "Still wrong: 1 error" in us and "a node group" in us


async def test_a_silent_cluster_is_marked_holds_up_no_other_and_returns(fleet, kubectl):
    kubectl.create(config_map("first", a="1"))
    fleet.kill("eu", "stall")
    async with opened(context="*", view="cm") as ui:
        await ui.until("first", "CONTEXT", "◐ 2 of 3 live", "eu still loading")
        fleet.kill("us", 401)
        await ui.until("✖ 1 of 3 live", "us disconnected", "? first")
        await ui.go("secrets", "No Secrets", "on ro.", "us disconnected")
        await ui.go("apps", "1 of 3 live", "us disconnected")
        await ui.go("changes", "CONTEXT", "configmap first", "1 of 3 live", "us disconnected")
        await ui.go("problems", "us: Not checked", "checking eu")
        await ui.go("cm @ro,us", "first", "1 of 2 live")
        fleet.revive("us")
        await ui.until("● live", gone=["disconnected"])


async def test_a_rows_keys_and_a_problems_fix_act_on_its_own_cluster(fleet, kubectl):
    reads = {"envFrom": [{"configMapRef": {"name": "setings"}}]}
    kubectl.create(config_map(), deployment(container=reads))
    async with opened(context="eu,ro,us") as ui:
        await ui.until("Deployments  3", "● live")
        await ui.keys("'/context:ro'", "enter")
        await ui.until("1 of 3", gone=["e edit"])
        await ui.keys("s", "'2'", "enter")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("'ro' is read-only")
        await ui.go(f"problems {kubectl.namespace}", "on us", "on eu", "setings", "● live")
        await ui.keys("'/^us$'", "enter", "f")
        await ui.apply("name: settings")
    assert fleet.written_to == ["us"]


async def test_one_edit_goes_cluster_by_cluster_stops_at_a_failure_and_is_undone(fleet, kubectl):
    kubectl.start(deployment())
    async with opened(context="us,eu") as ui:
        await ui.until("Deployments  2", "● live")
        await ui.keys("ctrl+a", "i", "'web:crash'", "enter")
        await ui.until("a apply", "web on us", "web on eu", "us → eu")
        assert [c.verified for c in ui.app.screen._plan.pending] == [True, True]
        await ui.keys("a")
        await ui.until("crash", "u plans the undo", "waiting for its turn")
        await ui.keys("u")
        await ui.apply("+ web:1")
    assert (fleet.written_to, kubectl.container()["image"]) == (["us"], "web:1")


async def test_the_editor_gives_a_namesake_only_the_fields_that_were_changed(
    fleet, kubectl, workspace
):
    kubectl.create(config_map(a="1", b="eu"))
    targets, located = workspace.targets, []
    targets.select_fleet(["eu", "us"])
    for name, view in targets.each().items():
        kubectl.patch("cm/settings", {"data": {"b": name}})
        target, address = await view.open(), await locate(view, "cm/settings")
        located.append((target, await target.read(await find_kind(view, "cm"), address)))
    draft = await editing.Draft.across(located, reveal=False)
    for syntax in draft.target.syntaxes:
        draft, text = await draft.convert(draft.text, syntax, reveal=False)
        states = draft.edited_states(text.replace("'1'", "'2'").replace('"1"', '"2"'))
        plan = await workspace.plan(states)
        assert [(p.context, p.plan.changes[0].state.body["data"]) for p in plan.split()] == [
            ("eu", {"a": "2", "b": "eu"}),
            ("us", {"a": "2", "b": "us"}),
        ]


async def test_the_editor_tells_of_a_change_meanwhile_on_any_cluster(fleet, kubectl):
    kubectl.create(config_map("first", a="1"), config_map(a="1"))
    async with opened(context="eu,us", view="cm") as ui:
        await ui.until("settings", "● live")
        await ui.keys("'/!kube-root'", "enter")
        # Mark `first` on `us` alone, and `settings` on both. The cursor ends on a row of `eu`.
        await ui.keys("ctrl+a", "g", "space", "G", "k", "e")
        await ui.until("on eu, and alike on us", "No change")
        fleet.kill("eu", "stall")
        for name in ("first", "settings"):
            kubectl.patch(f"cm/{name}", {"data": {"a": "2"}})
            await ui.until(f"! {name} on us changed meanwhile")


async def test_an_edit_needs_consent_to_overwrite_a_change_on_a_later_cluster(
    fleet, kubectl, workspace
):
    kubectl.create(config_map(a="1"))
    workspace.targets.select_fleet(["eu", "us"])
    located = []
    # `us` is read before the change, and `eu` after it, so that only `us` has changed since.
    for name in ("us", "eu"):
        view = workspace.targets.on(name)
        target, address = await view.open(), await locate(view, "cm/settings")
        located.insert(0, (target, await target.read(await find_kind(view, "cm"), address)))
        kubectl.patch("cm/settings", {"data": {"a": "theirs"}})
    draft = await editing.Draft.across(located, reveal=False)
    plan = await workspace.plan(draft.edited_states(draft.text.replace("theirs", "mine")))
    reasons = {each.target: [c.reason for c in each.consents] for each in plan.changes}
    assert reasons == {"eu": [], "us": ["overwrites a later change to data.a"]}


@pytest.mark.parametrize("value", ["hunter11", "hunter22"], ids=["same value", "new value"])
async def test_what_an_edit_calls_sensitive_is_masked_in_its_namesakes_too(
    value, fleet, kubectl, workspace
):
    kubectl.create(config_map("first", a="1"), config_map(a="hunter11"))
    workspace.targets.select_fleet(["eu", "us"])
    located = []
    for view in workspace.targets.each().values():
        target, kind = await view.open(), await find_kind(view, "cm")
        for name in ("cm/first", "cm/settings"):
            located.append((target, await target.read(kind, await locate(view, name))))
    draft = await editing.Draft.across(located, reveal=False)
    draft, text = await draft.convert(draft.text, Syntax.IDEM, reveal=False)
    indent = re.findall(r"(?m)^ *(?=- data:)", text)[-1]
    text = f"{text.replace('hunter11', value)}{indent}- sensitive: [data]\n"
    plan = await workspace.plan(draft.edited_states(text))
    assert [change.state.address.name for change in plan.changes] == ["settings", "settings"]
    assert not plan.errors
    assert "hunter" not in str([change.for_display(reveal=False) for change in plan.changes])
    with pytest.raises(InputError, match="would drop `sensitive`"):
        await draft.convert(text, Syntax.MANIFEST, reveal=False)


async def test_namespaces_compare_without_what_is_allocated_and_secrets_stay_masked(
    fleet, kubectl, ns
):
    kubectl.create(service(), secret(password="hunter2-here", same="equal"))
    kubectl("create", "namespace", f"{ns}-b")
    kubectl.namespace = f"{ns}-b"
    kubectl.create(service(), secret(password="hunter2-there", same="equal", own="mine"))
    async with opened(view="svc") as ui:
        await ui.until("web")
        await ui.keys("=", "j", "j", "enter", f"'{ns}-b'", "enter")
        await ui.until("It is the same on")
        await ui.go("secrets", "login")
        await ui.keys("=", "j", "j", "enter", f"'{ns}-b'", "enter")
        await ui.until("data.own", "data.password", gone=["data.same"])
        await ui.keys("j", "p")
        await ui.apply("data.password")
        await ui.until("data.own", gone=["data.password"])
    assert not any("hunter2" in text or "aHVudGVy" in text for text in ui.seen)
    there, here = kubectl.get("secret/login"), kubectl.get("secret/login", "-n", ns)
    assert there["data"] == here["data"] | {"own": "bWluZQ=="}


async def test_an_environment_is_shown_live_and_planned_as_one(fleet, kubectl, ns):
    file(config_map(a="1"), name="base.yaml")
    apps = "[apps.base]\npath = 'base.yaml'"
    write("kconsole.toml", f"format = 1\n[environments.live]\ncontexts = ['us']\n{apps}")
    async with opened(environment="live") as ui:
        await ui.until("Apps in live", "1 missing")
        await ui.keys("p")
        await ui.apply("1 to create")
        await ui.until("in sync", "● live")
        kubectl.patch("cm/settings", {"data": {"a": "2"}})
        await ui.until("1 drifted", "data.a")
        await ui.go("compare apps @eu,us", "base", "present", "● live")
    assert fleet.written_to == ["us"]


COMMANDS = [
    "cm",
    "svc",
    "apps",
    "changes",
    "history",
    "compare",
    "problems",
    "ctx eu,us",
    "ctx *",
    "ctx us,ro",
    "ctx ro",
]
TO_A_PLAN = [
    ["r"],
    ["s", "2", "enter"],
    ["s", "0", "enter"],
    ["i", *"x:2", "enter"],
    ["ctrl+d"],
    ["u"],
]
SELECTING = [
    [],
    ["j"],
    ["G"],
    ["j", "j"],
    ["ctrl+a"],
    ["space", "G", "space"],
    ["G", "space", "k", "k", "k", "space"],
]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", range(SEEDS))
async def test_random_keys_never_write_off_the_plan_nor_to_a_read_only_cluster(
    seed, fleet, kubectl, ns, monkeypatch
):
    """Each write is held against the plans that were on screen when `a` was pressed."""
    approved, start_run, start_action = set(), Console.start_run, PlanScreen.action_apply

    def note_plan(screen):
        assert {change.target for change in screen._plan.pending} <= set(screen.target_labels)
        start_action(screen)

    def note_run(app, run):
        approved.update((c.target, c.state.address.name) for c in app.screen._plan.pending)
        start_run(app, run)

    def check_writes():
        written = {
            (name, w.rpartition("/")[2]) for name in fleet.proxies for w in fleet.writes(name)
        }
        assert written <= approved and not fleet.writes("ro")

    async def change_some_rows():
        await ui.keys("escape", "y", ":", *f"dp {ns}", "enter", *dice.choice(SELECTING))
        page, keys = ui.app.screen, dice.choice(TO_A_PLAN)
        selected = (
            {row.address for row in page.table.selected_rows} if page is ui.app.browse else None
        )
        await ui.keys(*keys)
        if isinstance(plan := ui.app.screen, PlanScreen):
            await ui.until(gone=["Asking the server"])
            if selected and keys != ["u"]:
                assert {c.target for c in plan._plan.changes} <= {a.target for a in selected}
            await ui.keys("a")

    monkeypatch.setattr(Console, "action_quit", lambda _: asyncio.sleep(0))
    monkeypatch.setattr(Console, "start_run", note_run)
    monkeypatch.setattr(PlanScreen, "action_apply", note_plan)
    objects = [deployment(name) for name in ("cart", "db", "web")]
    kubectl.apply(*objects, config_map(a="1"), service())
    dice = random.Random(seed)
    # Nothing here may leave the test's namespace, in which it may do anything.
    user = limited(kubectl, "*", "deployments,replicasets,pods,events,configmaps,services")
    fleet.use_token_of(user)
    async with opened(context="*") as ui:
        await ui.until("Deployments  9", "● live")
        await ui.keys("G", "r")
        await ui.apply()
        for step in dice.sample(STEPS * ROUNDS, len(STEPS) * ROUNDS):
            if step == "change":
                await change_some_rows()
            elif step == "command":
                await ui.keys("escape", "y", ":", *dice.choice(COMMANDS), "enter")
            elif step == "death":
                fleet.kill(dice.choice(list(fleet.proxies)), dice.choice([401, 500]))
            elif step == "return":
                for name in fleet.proxies:
                    fleet.revive(name)
                kubectl.apply(*objects)
            else:
                await ui.keys(dice.choice([*SINGLE_KEYS, "=", "=", "p", "a"]))
            assert ui.app.is_running, ui.app.exit_messages
            check_writes()
    check_writes()
    assert "us" in fleet.written_to
