"""Whose fields a file may treat as its own."""

from kconsole.model.body import put
from kconsole.model.state import Options
from kconsole.providers.kubernetes.ownership.takeover import (
    claim_on,
    predecessors,
    with_kapp_selector,
)
from tests.support.changes import state_of
from tests.support.objects import config_map, deployment
from tests.support.tables import table

FILE = config_map(a="1", b="2", c="3")


def written_by(manager, *keys):
    fields = {"f:data": {f"f:{key}": {} for key in keys}}
    entry = {"manager": manager, "operation": "Update", "fieldsV1": fields}
    return put(FILE, ("metadata", "managedFields"), [entry])


@table(
    "live, expected",
    {
        "a known tool": (written_by("Terraform", "a"), {"Terraform": "Terraform"}),
        "Flux before Helm": (written_by("helm-controller", "a"), {"helm-controller": "Flux"}),
        "an owner of most": (written_by("deployer", "a", "b"), {"deployer": "deployer"}),
        "a controller": (written_by("injector", "a"), {}),
        "kubectl": (written_by("kubectl-edit", "a", "b"), {}),
    },
)
def test_predecessors(live, expected):
    assert predecessors(live, FILE, "kconsole") == expected


def test_another_tools_fields_are_inherited_only_with_adopt():
    live = written_by("helm", "a")
    assert claim_on(live, FILE, state_of(FILE)) == ("kconsole", "Helm", set())
    adopting = state_of(FILE, options=Options(adopt=True))
    assert claim_on(live, FILE, adopting) == ("kconsole", "", {"helm"})


def test_kapps_label_stays_in_a_selector_and_its_template():
    live = put(deployment(), ("spec", "selector", "matchLabels", "kapp.k14s.io/app"), "7")
    live = put(live, ("spec", "template", "metadata", "labels", "kapp.k14s.io/app"), "7")
    assert with_kapp_selector(deployment(), live) == live
    assert with_kapp_selector(deployment(), deployment()) == deployment()
