"""What is masked in an app's revisions, and what stays readable."""

import pytest

from kconsole.model.chart import ReleasedObject
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, encode_base64
from kconsole.model.release import AppRevision
from kconsole.workspace.revision_mask import RevisionMask
from tests.support.objects import config_map, deployment, obj


def revision(values, *bodies, number=1, **more):
    objects = [ReleasedObject(body) for body in bodies]
    return AppRevision(number, "ok", "deployed", 0, values=values, objects=objects, **more)


def holding(**texts):
    return obj("v1", "Secret", "login", data={k: encode_base64(v) for k, v in texts.items()})


def shown(one, *others):
    return RevisionMask([one, *others]).shown(one, reveal=False)


@pytest.mark.parametrize(
    ("values", "masked"),
    [
        ({"auth": {"rootPassword": "x"}}, {"auth": {"rootPassword": HIDDEN}}),
        ({"api_key": 1234, "smtpPass": "x"}, {"api_key": HIDDEN, "smtpPass": HIDDEN}),
        ({"secrets": {"STRIPE": "x"}}, {"secrets": {"STRIPE": HIDDEN}}),
        ({"tokens": ["x"]}, {"tokens": [HIDDEN]}),
        (
            {"env": [{"name": "DB_PASSWORD", "value": "x"}]},
            {"env": [{"name": "DB_PASSWORD", "value": HIDDEN}]},
        ),
        ({"url": "pg://app:p/w@d@db/shop"}, {"url": f"pg://{HIDDEN}@db/shop"}),
        ({"url": "https://ghp1@example.com"}, {"url": f"https://{HIDDEN}@example.com"}),
        ({"args": ["--password=x", "-v"]}, {"args": [f"--password={HIDDEN}", "-v"]}),
        ({"config": 'a: 1\ntoken: "x y"\n'}, {"config": f"a: 1\ntoken: {HIDDEN}\n"}),
        ({"pem": "-----BEGIN PRIVATE KEY-----\nx\n-----END PRIVATE KEY-----"}, {"pem": HIDDEN}),
        ({"pin": "42", "part": "inside-a-file"}, {"pin": HIDDEN, "part": HIDDEN}),
    ],
)
def test_a_secret_among_the_values_is_masked(values, masked):
    assert shown(revision(values, holding(pin="42", file="a inside-a-file b"))).values == masked


@pytest.mark.parametrize(
    "values",
    [
        {"existingSecret": "login", "secretName": "login", "passwordFile": "/run/db"},
        {"imagePullSecrets": [{"name": "registry"}], "usePassword": True, "password": ""},
        {"url": "https://example.com:8443/a", "bypass": "all", "topologyKey": "zone"},
    ],
)
def test_a_value_that_is_no_secret_stays(values):
    assert shown(revision(values)).values == values


def test_a_password_of_any_revision_is_cut_out_of_notes_objects_and_failures():
    text = "use hunter22 here"
    new = revision({}, config_map(a=text), number=2, notes=text, description=text)
    masked = shown(new, revision({"password": "hunter22"}))
    found = {masked.notes, masked.description, masked.objects[0].body["data"]["a"]}
    assert found == {f"use {HIDDEN} here"}


def test_a_secrets_value_that_is_part_of_a_name_leaves_the_name_readable():
    web = deployment(image="postgres:16")
    assert shown(revision({}, web, holding(user="postgres"))).objects[0].body == web


def test_a_secrets_value_in_a_private_keys_field_is_masked_wherever_it_is():
    route = obj("route.openshift.io/v1", "Route", "web", spec={"tls": {"key": "hunter22"}})
    masked = shown(revision({}, route, holding(key="hunter22"), notes="use hunter22"))
    assert masked.objects[0].body["spec"] == {"tls": {"key": HIDDEN}}
    assert masked.notes == f"use {HIDDEN}"


def test_a_comparison_says_which_secrets_changed_and_drops_equal_objects():
    old, new = (
        revision(
            {"password": word, "token": "same", "url": f"pg://a:{word}@db"},
            holding(password=word, other="same"),
            config_map(),
        )
        for word in ("one", "two")
    )
    _, after = RevisionMask([new, old]).compared(old, new, reveal=False)
    url = f"pg://{HIDDEN_CHANGED}@db"
    assert after.values == {"password": HIDDEN_CHANGED, "token": HIDDEN, "url": url}
    assert [o.body["data"] for o in after.objects] == [
        {"password": HIDDEN_CHANGED, "other": HIDDEN}
    ]


def test_a_field_that_a_later_revision_marks_is_masked_in_the_earlier_one():
    marks = {"annotations": {"kconsole/secret-fields": '[["data", "a"]]'}}
    old, new = revision({}, config_map(a="x")), revision({}, config_map(metadata=marks, a="y"))
    assert shown(old, new).objects[0].body["data"] == {"a": HIDDEN}
