"""Which fields hold secrets, and how a Secret's values are shown."""

from kconsole.model.body import ItemKey
from kconsole.model.masking import WITHHELD
from kconsole.providers.kubernetes.kinds.secrets import (
    annotate_secret_paths,
    find_secret_paths,
    inherited_paths,
    with_secrets_withheld,
    with_string_data,
)
from kconsole.providers.kubernetes.objects.gvk import CONFIG_MAP
from tests.support.objects import config_map, deployment, obj, secret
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
        "one path, not a list of them": '["data", "a"]',
        "a map": '{"data": "a"}',
        "nothing": "",
    },
)
def test_a_broken_annotation_masks_all_but_itself_and_the_name(text):
    def with_values(value):
        annotations = {"kconsole/secret-fields": text, "note": value}
        return config_map(metadata={"annotations": annotations, "labels": {"a": value}}, a=value)

    body = with_values("1")
    assert with_secrets_withheld(body) == with_values(WITHHELD)
    assert annotate_secret_paths(body, find_secret_paths(CONFIG_MAP, body)) == body


def test_a_state_with_marks_of_its_own_mends_a_broken_annotation():
    mended = annotate_secret_paths(config_map(a="1"), [("data", "a")], marked("{", a="1"))
    assert mended == marked('[["data", "a"]]', a="1")


def test_a_secrets_text_is_decoded_and_its_bytes_are_not():
    body = obj("v1", "Secret", "login", data={"text": "YQ==", "bytes": "/w==", "kept": WITHHELD})
    assert with_string_data(body) == secret(text="a", kept=WITHHELD) | {"data": {"bytes": "/w=="}}
    assert with_string_data(config_map(a="YQ==")) == config_map(a="YQ==")


def test_bytes_and_text_that_reads_like_the_placeholder_stay_encoded():
    data = {"nul": "AAE=", "words": "PHdpdGhoZWxkIGJ5IGtjb25zb2xlPg=="}
    assert with_string_data(obj("v1", "Secret", "login", data=data))["data"] == data


def marked(text, **data):
    return config_map(metadata={"annotations": {"kconsole/secret-fields": text}}, **data)


def test_marks_in_another_order_are_no_change():
    live = marked('[["data", "b"], ["data", "a"]]', a="1", b="2")
    paths = [("data", "a"), ("data", "b")]
    assert annotate_secret_paths(config_map(a="1", b="2"), paths, live) == live


def test_a_live_mark_stays_only_on_what_the_file_leaves_to_others():
    live = marked('[["data", "a"], ["data", "b"]]', a="1", b="2")
    assert annotate_secret_paths(config_map(a="1"), [], live) == marked('[["data", "b"]]', a="1")


def test_sensitive_metadata_spares_the_name_and_the_marks():
    body = annotate_secret_paths(config_map(metadata={"labels": {"a": "1"}}), [("metadata",)])
    assert with_secrets_withheld(body)["metadata"] == body["metadata"] | {"labels": {"a": WITHHELD}}


IMAGE = ("spec", "containers", ItemKey.named("app"), "image")
TEMPLATE = deployment()["spec"]["template"]
POD = obj("v1", "Pod", "web", spec=TEMPLATE["spec"])


@table(
    "mark, made, paths",
    {
        "one field": (("spec", "template", *IMAGE), POD, [IMAGE]),
        "the whole spec": (("spec",), POD, [("spec",)]),
        "outside the template": (("spec", "replicas"), POD, []),
        "a revision": (
            ("spec", "template", *IMAGE),
            obj("apps/v1", "ControllerRevision", "web", data={"spec": {"template": TEMPLATE}}),
            [("data", "spec", "template", *IMAGE)],
        ),
    },
)
def test_an_object_inherits_the_marks_in_its_owners_template(mark, made, paths):
    assert list(inherited_paths(annotate_secret_paths(deployment(), [mark]), made)) == paths
