"""A change in a few words has its real values, and nothing that looks like a secret."""

import pytest

from kconsole.display.timeline import shareable
from kconsole.model.diff import differences
from kconsole.model.timeline import Diff
from kconsole.providers.kubernetes.objects.change_summary import summarize
from tests.support.objects import config_map, deployment


def app(**container):
    return deployment(container=container)


def env(**variables):
    return app(env=[{"name": name, "value": value} for name, value in variables.items()])


def limit(memory):
    return {"limits": {"memory": memory}}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (deployment(replicas=3), deployment(replicas=0), "replicas 3 → 0"),
        (
            app(resources=limit("1Gi")),
            app(resources=limit("1Mi")),
            "resources.limits.memory 1Gi → 1Mi",
        ),
        (app(), app(resources=limit("1Mi")), "resources.limits.memory set to 1Mi"),
        (app(args=["a"]), app(args=["b"], image="web:2"), 'image web:1 → 2, args ["a"] → ["b"]'),
        ({"rules": [{"host": "a"}]}, {"rules": [{"host": "b"}]}, "rules[0].host a → b"),
        (env(A="1"), env(A="2"), "env[A] 1 → 2"),
        (env(A="1", B="2"), env(A="1"), "env[B] removed (was 2)"),
        (config_map(f="a\nt=5\nz"), config_map(f="a\nt=1\nz"), "data.f t=5 → t=1"),
        (config_map(f="a" * 99), config_map(f="b"), "data.f changed"),
        (config_map(f="a"), config_map(f="\x1b[2J"), r"data.f a → \x1b[2J"),
    ],
)
def test_a_change_is_told_with_its_values(old, new, words):
    assert summarize(differences(old, new)) == words


def test_the_field_at_fault_comes_first():
    found = differences(app(), app(image="web:2", resources=limit("1Mi")))
    assert summarize(found, ["memory"]).startswith("resources.limits.memory")


@pytest.mark.parametrize(
    "make",
    [
        lambda value: env(DB_PASSWORD=value),
        lambda value: app(env=[{"name": "TOKEN", "value": value}, {"name": "TOKEN"}]),
        lambda value: app(args=["--token", value]),
        lambda value: app(args=[f"--password={value}"]),
        lambda value: config_map(url=f"postgres://app:{value}@db/shop"),
        lambda value: config_map(file=f"a: 1\npassword: {value}\n"),
        lambda value: config_map(**{"api-key": value}),
    ],
)
def test_what_looks_like_a_secret_is_in_no_summary_or_shared_diff(make):
    old, new = make("hunter11"), make("hunter22")
    for before, after in ((old, new), (app(), new), (old, config_map())):
        assert "hunter" not in summarize(differences(before, after))
        assert "hunter" not in str(shareable(Diff(before, after)))
    assert differences(*shareable(Diff(old, new)))
