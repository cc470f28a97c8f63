"""The Python interface. The manual's example runs in test_sandbox.py."""

from pathlib import Path

import pytest
import yaml

import kconsole
from kconsole.settings import settings_file
from tests.support.objects import write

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
