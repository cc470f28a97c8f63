"""The body to send for a state from a file."""

import pytest

from kconsole.model.errors import StateError
from kconsole.model.masking import WITHHELD
from kconsole.model.state import Options, Source, State, Syntax
from kconsole.providers.kubernetes.ownership.desired import desired_body
from tests.support.objects import config_map, deployment, obj
from tests.support.tables import table

ACCOUNT = obj("v1", "ServiceAccount", "bot")
MOUNTED = ACCOUNT | {"automountServiceAccountToken": True}
IMAGES = ("spec", "template", "spec", "containers", "*", "image")


def login(**data):
    return obj("v1", "Secret", "login", data=data)


@table(
    "body, live, ignored, sent",
    {
        "on creation": (deployment(replicas=1), None, ("spec", "replicas"), deployment(replicas=1)),
        "a field": (
            deployment(replicas=1),
            deployment(replicas=5),
            ("spec", "replicas"),
            deployment(replicas=5),
        ),
        "unset live": (
            deployment(minReadySeconds=1),
            deployment(),
            ("spec", "min_ready_seconds"),
            deployment(),
        ),
        "every item": (deployment(image="web:2"), deployment(), IMAGES, deployment()),
        "data keys match exactly": (
            config_map(aB="1"),
            config_map(aB="2"),
            ("data", "a_b"),
            config_map(aB="1"),
        ),
        "stringData means data": (
            login(a="YQ=="),
            login(a="Yg=="),
            ("string_data", "a"),
            login(a="Yg=="),
        ),
    },
)
def test_an_ignored_field_keeps_its_live_value(body, live, ignored, sent):
    assert desired_body(State("", body, options=Options(ignore_changes=(ignored,))), live) == sent


@table(
    "state, live, sent",
    {
        "Idem's default on a new object": (State("", ACCOUNT, Syntax.IDEM), None, MOUNTED),
        "Idem's default is not added later": (State("", ACCOUNT, Syntax.IDEM), ACCOUNT, ACCOUNT),
        "a manifest gets no default": (State("", ACCOUNT), None, ACCOUNT),
        "immutable false is unset": (
            State("", config_map() | {"immutable": False}),
            config_map(),
            config_map(),
        ),
        "aggregated rules": (
            State("", {"aggregationRule": {"a": 1}, "rules": []}),
            None,
            {"aggregationRule": {"a": 1}},
        ),
        "a withheld value": (State("", login(a=WITHHELD)), login(a="YQ=="), login(a="YQ==")),
    },
)
def test_a_body_is_completed_from_the_live_object(state, live, sent):
    assert desired_body(state, live) == sent


def test_a_withheld_value_with_no_live_one_names_its_line():
    state = State("", login(a=WITHHELD), source=Source("app.yaml", {("data", "a"): 6}.get))
    with pytest.raises(StateError, match=r"app\.yaml:6: the value of 'a' was withheld"):
        desired_body(state, None)
