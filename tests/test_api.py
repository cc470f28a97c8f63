"""The Python interface. The manual's example runs in test_sandbox.py."""

from pathlib import Path

import pytest
import yaml

import kconsole
from kconsole.settings import settings_file
from tests.support.objects import claim, config_map, deployment, write
from tests.support.releases import chart

STATE = "a:\n  k8s.core.v1.config_map.present:\n  - data: {mode: {{ params.mode }}}"


async def test_one_value_may_stand_for_a_list_and_results_are_plain_data(kubectl, ns):
    write(settings_file(), "[contexts.sandbox]\nprotected = true")
    states = kconsole.load(write("a.sls", STATE), params=str(write("p.yaml", "mode: fast")))
    plan = await kconsole.plan(states, namespace=ns)
    with pytest.raises(kconsole.KconsoleError, match="is protected"):
        await kconsole.run(plan)
    results = await kconsole.run(plan, confirm_context="sandbox")
    assert "outcome: ok" in yaml.safe_dump(results)
    assert "mode: fast" in await kconsole.describe("cm,secret", namespace=ns)


async def test_asking_for_nothing_or_nonsense_raises():
    Path("empty").mkdir()
    with pytest.raises(kconsole.KconsoleError, match="No states in empty"):
        kconsole.load("empty")
    with pytest.raises(kconsole.KconsoleError, match="Name a type"):
        await kconsole.describe()
    with pytest.raises(kconsole.KconsoleError, match="sls, yaml, json"):
        await kconsole.describe("deploy", output="yml")


def test_states_load_from_dicts_and_text_and_a_string_is_always_a_path():
    manifests = config_map("a"), [config_map("b"), config_map("c")]
    states = kconsole.load(*manifests, text=STATE, params={"mode": "fast"})
    assert [state.body["metadata"]["name"] for state in states[:3]] == ["a", "b", "c"]
    assert states[3].body["data"] == {"mode": "fast"}
    with pytest.raises(kconsole.KconsoleError, match="No such file"):
        kconsole.load(yaml.safe_dump(config_map()))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (config_map(a={1, 2}), "<dict 1>: .*set"),
        ({"kind": "ConfigMap"}, "<dict 1>"),
        (b"kind: ConfigMap", "paths and dicts, not a bytes"),
    ],
)
def test_what_is_no_manifest_is_named(source, message):
    with pytest.raises(kconsole.KconsoleError, match=message):
        kconsole.load(source)


async def test_a_plan_of_an_app_tells_its_changes_digest_and_consents(kubectl, ns):
    async def plan(*objects, **options):
        return await kconsole.plan(kconsole.load(*objects), app="shop", namespace=ns, **options)

    await kconsole.run(await plan(config_map(), claim()))
    assert not (await plan(config_map(), claim())).has_changes
    assert not (await plan(config_map(), prune=False)).has_changes
    pruning = await plan(config_map())
    assert pruning.has_changes
    assert pruning.consents == [f"--confirm-delete persistentvolumeclaim/{ns}/data"]
    with pytest.raises(kconsole.KconsoleError, match="--confirm-delete"):
        await kconsole.run(pruning)
    with pytest.raises(kconsole.KconsoleError, match="digest"):
        await kconsole.run(pruning, confirm_delete="data", expect="0" * 32)
    assert kubectl.get("pvc/data")
    results = await kconsole.run(pruning, confirm_delete="data", expect=pruning.digest)
    assert {entry["plan_digest"] for entry in results.values()} == {pruning.digest}
    assert kubectl.get("pvc/data") is None


async def test_a_chart_takes_values_and_a_failed_run_is_undone(on_path, kubectl, ns):
    states = kconsole.load(chart(deployment(image="web:{{ .Values.tag }}")))
    values = write("prod.yaml", "tag: one")
    await kconsole.run(await kconsole.plan(states, namespace=ns, values=values))
    failing = await kconsole.plan(states, namespace=ns, values=values, set="tag=bad")
    (entry,) = (await kconsole.run(failing, timeout=2, undo_on_failure=True)).values()
    assert (entry["outcome"], entry["comment"][-1]) == ("timeout", "Undone.")
    assert (
        kubectl.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["image"] == "web:one"
    )
