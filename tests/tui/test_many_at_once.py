"""Edits, labels and scales of several rows and of any kind, and a CronJob's run by hand."""

import pytest

from kconsole.model.consent import ConsentKind
from kconsole.model.errors import InputError
from kconsole.model.masking import mask_secrets
from kconsole.model.state import Syntax
from kconsole.workspace import editing
from kconsole.workspace.operations import plan_operation
from tests.support.console import opened
from tests.support.kubectl import limited
from tests.support.objects import config_map, definition, obj
from tests.support.running import draft_of


async def test_marked_rows_are_edited_and_labelled_in_one_plan(kubectl, ns):
    kubectl.create(*(config_map(name, colour=f"{name}-red") for name in ("a", "b", "c")))
    async with opened(namespace=ns) as ui:
        await ui.go("cm /!root", "3 of")
        await ui.keys("ctrl+a", "e")
        await ui.until("Edit 3 configmaps")
        await ui.keys(
            "ctrl+f", "'a-red'", "enter", "1", "ctrl+f", "'c-red'", "enter", "2", "ctrl+s"
        )
        await ui.apply("2 to update")
        await ui.keys("L", "'team=shop tier'", "enter")
        await ui.until("key- to remove one")
        await ui.keys("-", "enter")
        await ui.apply("3 to update")
    found = [kubectl.get(f"cm/{name}") for name in "abc"]
    assert [each["data"]["colour"] for each in found] == ["a-red1", "b-red", "c-red2"]
    assert all(each["metadata"]["labels"] == {"team": "shop"} for each in found)


@pytest.mark.parametrize("is_undone", [False, True])
async def test_an_edit_that_was_left_out_of_its_run_stays_in_the_editor(is_undone, kubectl, ns):
    kubectl.create(*(config_map(name, colour=f"{name}-red") for name in "ab"))
    async with opened(namespace=ns) as ui:
        await ui.go("cm /!root", "2 of")
        await ui.keys("ctrl+a", "e", "ctrl+f", "'a-red'", "enter", "1")
        await ui.keys("ctrl+f", "'b-red'", "enter", "2", "ctrl+s")
        await ui.until("2 to update", "a apply")
        await ui.keys("space", "a")
        await ui.until("Done:")
        if is_undone:
            await ui.keys("u")
            await ui.until("a apply")
            await ui.keys("a")
            await ui.until("Done:", "undo edit")
        await ui.keys("escape")
        assert "a-red1" in ui.app.screen.unsaved_text
    assert kubectl.get("cm/a")["data"] == {"colour": "a-red"}


async def test_an_edit_of_several_goes_by_name_and_deletes_nothing(kubectl, workspace):
    kubectl.create(config_map("a", colour="red"), config_map("b", colour="blue"))
    drafts = [await draft_of(workspace, "cm", name) for name in "ab"]
    draft = await editing.Draft.of(drafts[0].target, *(each.resources[0] for each in drafts))
    a, b = draft.text.split("---\n")
    for text in (b.replace("blue", "green"), f"{b.replace('blue', 'green')}---\n{a}"):
        for form, shown in ((draft, text), await draft.convert(text, Syntax.IDEM, reveal=False)):
            (change,) = (await workspace.plan(form.edited_states(shown))).changes
            assert (change.state.address.name, change.after["data"]) == ("b", {"colour": "green"})
    with pytest.raises(InputError, match=r"edit:\d+: .*/z' is not one of those opened"):
        draft.states(draft.text.replace("name: b", "name: z"))
    with pytest.raises(InputError, match="is here twice"):
        draft.states(f"{a}---\n{a}")


async def test_a_custom_kind_is_scaled_at_its_own_field_even_if_its_crd_is_closed(kubectl, ns):
    group, paths = f"{ns}.test", {"specReplicasPath": ".spec.pool.size"}
    scale = {"scale": paths | {"statusReplicasPath": ".status.size"}}
    kubectl.create(definition(group, subresources=scale))
    kubectl.wait(f"crd/kilns.{group}", "condition=Established")
    kubectl.create(obj(f"{group}/v1", "Kiln", "first", spec={"pool": {"size": 1}, "replicas": 1}))
    closed = limited(kubectl, "get,list,watch,patch", f"kilns.{group},kilns.{group}/scale")
    for options, size in (({}, 3), ({"kubeconfig": str(closed)}, 5)):
        async with opened(namespace=ns, **options) as ui:
            await ui.go(f"kilns.{group}", "first")
            await ui.keys("s", str(size), "enter")
            await ui.apply("spec.pool.size")
        spec = kubectl.get(f"kilns.{group}/first")["spec"]
        assert spec == {"pool": {"size": size}, "replicas": 1}


@pytest.mark.parametrize(
    ("policy", "actions", "asks"),
    [
        ("Allow", ["create"], False),
        ("Forbid", ["create"], True),
        ("Replace", ["delete", "create"], True),
    ],
)
async def test_a_run_by_hand_heeds_the_concurrency_policy(
    policy, actions, asks, kubectl, workspace
):
    pod = {"restartPolicy": "Never", "containers": [{"name": "job", "image": "job:bad"}]}
    spec = {"schedule": "0 0 29 2 *", "concurrencyPolicy": policy}
    spec["jobTemplate"] = {"spec": {"template": {"spec": pod}}}
    kubectl.create(*(obj("batch/v1", "CronJob", name, spec=spec) for name in ("busy", "idle")))
    kubectl("create", "job", "by-hand", "--from=cronjob/busy")

    async def plan_for(name):
        draft = await draft_of(workspace, "cj", name)
        return await plan_operation(workspace, draft.target, "run_now", draft.resources, title="")

    busy, idle = await plan_for("busy"), await plan_for("idle")
    new = busy.changes[-1]
    assert [change.action for change in busy.changes] == actions
    assert [each.kind for each in new.consents] == [ConsentKind.RERUN] * asks
    assert "by-hand" in str((new.consents, new.notes))
    assert [(change.action, change.consents) for change in idle.changes] == [("create", ())]


@pytest.mark.parametrize(
    "marked",
    ['[["spec"]]', '[["spec", "jobTemplate"]]', '[["spec", "jobTemplate", "metadata"]]', "broken"],
)
async def test_a_run_by_hand_masks_what_its_cron_job_masks(marked, kubectl, workspace):
    pod = {"restartPolicy": "Never", "containers": [{"name": "job", "image": "job:1"}]}
    template = {
        "metadata": {"annotations": {"token": "hunter2"}},
        "spec": {"template": {"spec": pod}},
    }
    kubectl.create(
        obj(
            "batch/v1",
            "CronJob",
            "nightly",
            spec={"schedule": "0 0 29 2 *", "jobTemplate": template},
        )
    )
    kubectl("annotate", "cronjob/nightly", f"kconsole/secret-fields={marked}")
    draft = await draft_of(workspace, "cj", "nightly")
    plan = await plan_operation(workspace, draft.target, "run_now", draft.resources, title="")
    (create,) = plan.changes
    assert "hunter2" in str(create.after)
    assert "hunter2" not in str(mask_secrets(create.after, create.secret_paths))
