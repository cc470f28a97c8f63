"""The digest, `--expect`, `-o markdown` and `--undo-on-failure`."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.support.kubectl import limited
from tests.support.objects import (
    claim,
    config_map,
    deployment,
    file,
    job,
    obj,
    pod,
    secret,
    service,
)
from tests.support.releases import App, annotated, uid


@pytest.fixture
def digest(kconsole_ns):
    def of(*objects, options=()):
        entries = json.loads(
            kconsole_ns("plan", file(*objects), "-o", "json", *options).out
        ).values()
        (found,) = {entry["plan_digest"] for entry in entries}
        return found

    return of


def test_a_digest_ignores_invented_values_order_and_the_way_to_the_server(digest, proxy, kubectl):
    kubectl.wait("sa/default", "create")
    objects = [service(type="NodePort"), job(), pod(), deployment(), config_map()]
    assert digest(*objects) == digest(*objects[::-1], options=["--kubeconfig", proxy.kubeconfig])


def test_a_digest_covers_what_would_be_written(digest, kconsole_ns, kubectl):
    kconsole_ns("apply", file(config_map(a="1")), "-y")
    seen = [
        digest(config_map(a="1")),
        digest(config_map(a="2")),
        digest(config_map(a="3")),
        digest(config_map("other", a="2")),
    ]
    seen.append(digest(config_map(a="2"), options=["--kubeconfig", limited(kubectl, "get,list")]))
    kubectl.patch("cm/settings", {"data": {"a": "4"}})
    seen.append(digest(config_map(a="2")))
    assert len(set(seen)) == len(seen)


def test_a_digest_covers_which_secret_keys_change_and_not_their_values(digest, kconsole_ns):
    assert digest(secret(a="1")) == digest(secret(a="2"), options=["--show-secrets"])
    kconsole_ns("apply", file(secret(a="1", b="1")), "-y")
    assert (
        digest(secret(a="2", b="1")) == digest(secret(a="3", b="1")) != digest(secret(a="1", b="2"))
    )


def test_expect_runs_only_the_reviewed_plan(digest, kconsole_ns, kubectl):
    reviewed = digest(config_map(a="1"))
    assert f"Digest: {reviewed}" in kconsole_ns("plan", "app.yaml").out
    for expected in (reviewed, ""):
        refused = kconsole_ns("apply", file(config_map(a="2")), "-y", "--expect", expected, code=1)
        assert "Nothing was written" in refused.err
    assert kubectl.get("cm/settings") is None
    kconsole_ns("apply", file(config_map(a="1")), "-y", "--expect", reviewed)
    kconsole_ns("delete", "app.yaml", "-y", "--expect", reviewed, code=1)
    reviewed = kconsole_ns("delete", "app.yaml", "--test", "-o", "json").only["plan_digest"]
    kconsole_ns("delete", "app.yaml", "-y", "--expect", reviewed)


def test_markdown_leads_with_what_matters_and_folds_the_diffs(kconsole_ns, kubectl):
    app = App(kconsole_ns, kubectl)
    app.apply(deployment(), claim(), secret(a="old-password"))
    planned = [deployment(image="web:2"), secret(a="new-password")]
    text = app.plan(*planned, options=["-o", "markdown"]).out
    digest = app.plan(*planned, options=["-o", "json"]).results["web"]["plan_digest"]
    parts = (
        "2 to update, 1 to delete",
        "restarts 1 pod",
        "--confirm-delete persistentvolumeclaim/",
        digest,
        "<details>",
        "+ web:2",
    )
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "password" not in text


def test_markdown_keeps_text_from_the_cluster_inert(kconsole_ns, kubectl, ns):
    hostile = "</details><img src=x> @team [a](http:b) `c` \x1b[31m\n````\n# d"
    role = obj("rbac.authorization.k8s.io/v1", "Role", "<img src=x>`[a](b)` @team")
    kubectl.apply(config_map(a=hostile), manager="<img src=x>```")
    text = kconsole_ns("plan", file(config_map(a="```"), role), "-o", "markdown").out
    rendered = MarkdownIt("commonmark").render(text)
    assert set(re.findall(r"<(\w+)", rendered)) == {
        "h3",
        "p",
        "strong",
        "pre",
        "code",
        "details",
        "summary",
    }
    assert rendered.count("</details>") == 2
    assert "@team" not in re.sub(r"(?s)<code.*?</code>", "", rendered)
    assert "\x1b" not in text


def test_markdown_fits_into_a_comment_and_says_what_it_leaves_out(kconsole):
    def version(text):
        return [
            config_map(f"c{n}", **{f"k{k}": f"{text}{n}é" * 60 for k in range(9)})
            for n in range(900)
        ]

    old, new = (
        file(config_map("gone"), *version("a"), name="old.yaml"),
        file(*version("b"), name="new.yaml"),
    )
    text = kconsole("diff", old, new, "-o", "markdown", "--full").out
    assert 50_000 < len(text.encode()) <= 65_536
    assert "configmap gone  removed" in text
    assert re.search(r"No room for the diffs(?s:.*)⋯ \d+ more lines\n```\n$", text)


def test_undo_on_failure_brings_the_old_version_back_secrets_included(kconsole_ns, kubectl):
    app = App(kconsole_ns, kubectl)
    migrate = annotated(job(), hook="pre-upgrade")
    app.apply(
        deployment(),
        secret(a="1"),
        config_map("old"),
        annotated(job("seed", "s:1"), rerun="on-change"),
    )
    release = [deployment(image="web:crash"), secret(a="2"), config_map("new"), claim(), migrate]
    release.append(annotated(job("seed", "s:2"), rerun="on-change"))
    ran = app.apply(*release, options=["--undo-on-failure", "--timeout=15", "-o", "json"], code=1)
    assert {name: each["comment"][-1] for name, each in ran.results.items() if name != "old"} == {
        "web": "Undone.",
        "login": "Undone.",
        "new": "Undone.",
        "data": "Not undone: deleting it could lose data.",
        "migrate": "Not undone: a hook's work cannot be reversed.",
        "seed": "Not undone: it would run again.",
    }
    web = kubectl.get("deploy/web")
    assert (
        kubectl.container()["image"],
        web["status"]["updatedReplicas"],
        web["status"]["replicas"],
    ) == ("web:1", 1, 1)
    assert kubectl.get("secret/login")["data"] == {"a": "MQ=="}
    assert kubectl.container("job/seed")["image"] == "s:2"
    assert kubectl.get("cm/new") is None
    assert set(app.members) == {"web", "login", "old", "seed", "data", "migrate"}
    assert app.members["data"] == uid(kubectl, "pvc/data")


def test_undo_on_failure_holds_the_lease_and_leaves_what_others_have_changed_since(
    kconsole_ns, kubectl, proxy
):
    app, leases = App(kconsole_ns, kubectl), []
    app.apply(config_map("a", v="1"), config_map("b", v="1"))
    failing = annotated(job(image="m:crash"), depends_on="/ConfigMap/b")
    proxy.fail(
        r"PATCH .*/jobs/migrate\?(?!.*dry)", lambda: kubectl.patch("cm/b", {"data": {"v": "3"}})
    )
    proxy.fail(
        "DELETE .*/jobs/migrate$", lambda: leases.append(kubectl.get("lease/kconsole-app-shop"))
    )
    options = ["--undo-on-failure", "--kubeconfig", proxy.kubeconfig]
    out = app.apply(
        config_map("a", v="2"), config_map("b", v="2"), failing, options=options, code=1
    ).out
    assert [kubectl.get("cm", name)["data"]["v"] for name in "ab"] == ["1", "3"]
    assert re.search(r"configmap \S+/b .*Not undone", out)
    assert leases[0]


def test_markdown_shows_a_new_object_whole_while_there_is_room(kconsole_ns):
    variables = [{"name": f"V{n}", "value": "1"} for n in range(40)]
    path = file(deployment(container={"env": variables}))
    assert "name: V39" not in kconsole_ns("plan", path).out
    assert "name: V39" in kconsole_ns("plan", path, "-o", "markdown").out
