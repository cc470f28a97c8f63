"""Which fields hold secrets, and how a Secret's values are shown."""

from kconsole.model.masking import WITHHELD
from kconsole.providers.kubernetes.objects.gvk import CONFIG_MAP
from kconsole.providers.kubernetes.objects.secrets import (
    annotate_secret_paths,
    find_secret_paths,
    with_secrets_withheld,
    with_string_data,
)
from tests.support.objects import config_map, obj, secret
from tests.support.tables import table


@table(
    "body, data",
    {
        "a Secret": (obj("v1", "Secret", "login", data={"a": "YQ=="}), {"a": WITHHELD}),
        "a ConfigMap": (config_map(a="1"), {"a": "1"}),
        "a copied secret": (
            annotate_secret_paths(config_map(a="1", b="2"), [("data", "a")]),
            {"a": WITHHELD, "b": "2"},
        ),
    },
)
def test_only_secret_values_are_withheld(body, data):
    assert with_secrets_withheld(body)["data"] == data


@table(
    "text",
    {
        "not JSON": "{",
        "a number": "7",
        "a list as a step": "[[[]]]",
        "an infinite index": "[[1e999]]",
    },
)
def test_a_broken_annotation_marks_nothing(text):
    body = config_map(metadata={"annotations": {"kconsole/secret-fields": text}})
    assert find_secret_paths(CONFIG_MAP, body) == ()


def test_a_secrets_text_is_decoded_and_its_bytes_are_not():
    body = obj("v1", "Secret", "login", data={"text": "YQ==", "bytes": "/w==", "kept": WITHHELD})
    assert with_string_data(body) == secret(text="a", kept=WITHHELD) | {"data": {"bytes": "/w=="}}
    assert with_string_data(config_map(a="YQ==")) == config_map(a="YQ==")
