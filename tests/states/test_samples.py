"""The sample states that ship with kconsole."""

import shutil
from pathlib import Path

import pytest

from kconsole.settings import bundled

SAMPLES = sorted(
    path.name
    for path in bundled("sample_states").iterdir()
    if path.name not in ("README.md", "eks", "eks-storage")
)


@pytest.mark.parametrize("sample", SAMPLES)
def test_each_sample_applies_and_converges(sample, kconsole, cluster, ns):
    shutil.copytree(bundled("sample_states"), "samples")
    for path in (p for p in Path("samples").rglob("*") if p.is_file()):
        path.write_text(
            path.read_text()
            .replace("namespace: shop", f"namespace: {ns}")
            .replace("name: shop\n", f"name: {ns}\n")
            .replace('"shop"', f'"{ns}"')
        )
    kconsole("apply", "samples/shop", "--yes")
    params = [
        word for path in Path("samples", sample).glob("params.*") for word in ("--params", path)
    ]
    ran = kconsole("apply", f"samples/{sample}", *params, "--yes", "-o", "json")
    assert sample == "shop" or any(entry["action"] != "none" for entry in ran.results.values())
    kconsole("plan", f"samples/{sample}", *params, "--exit-code")
