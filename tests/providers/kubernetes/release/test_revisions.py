"""An app's revisions are in the cluster, so any machine can list them and go back to one."""

import base64
import json
import os
import shutil
import subprocess

import pytest

from kconsole.settings import state_folder
from tests.support.kubectl import limited
from tests.support.objects import claim, config_map, deployment, file, job, secret
from tests.support.releases import annotated, chart, uid


def on_another_machine():
    shutil.rmtree(state_folder())


def revisions(kconsole_ns):
    return json.loads(kconsole_ns("history", "--app=shop", "-o", "json").out)


def outcomes(kconsole_ns):
    return {each["revision"]: each["outcome"] for each in revisions(kconsole_ns)}


def password(kubectl):
    return base64.b64decode(kubectl.get("secret/login")["data"]["password"]).decode()


@pytest.fixture(params=["files", "chart"])
def release(request, kconsole_ns, on_path):
    """Return a function that releases objects as plain files, or as a chart."""

    def run(*objects, options=(), code=0):
        path = chart(*objects) if request.param == "chart" else file(*objects)
        return kconsole_ns("apply", path, "--app=shop", "-y", *options, code=code)

    return run


def test_a_rollback_restores_secrets_prunes_and_runs_its_hooks(release, kconsole_ns, kubectl):
    back = annotated(job("back"), hook="pre-rollback")
    release(secret(password="first-one"), config_map("old"), back)
    release(secret(password="second-one"), config_map("new"), back)
    assert kubectl.get("job/back") is None
    on_another_machine()
    out = kconsole_ns("rollback", "--app=shop", "-y").text
    assert "first-one" not in out
    assert password(kubectl) == "first-one"
    assert [bool(kubectl.get(each)) for each in ("cm/old", "cm/new", "job/back")] == [1, 0, 1]
    assert outcomes(kconsole_ns) == {3: "ok", 2: "ok", 1: "ok"}


def test_a_rollback_needs_the_consents_of_any_release(release, kconsole_ns, kubectl):
    release(config_map())
    release(config_map(), claim())
    assert "--confirm-delete" in kconsole_ns("rollback", "--app=shop", "-y", code=1).err
    kconsole_ns("rollback", "--app=shop", "-y", "--no-prune")
    assert (bool(uid(kubectl, "pvc/data")), max(outcomes(kconsole_ns))) == (True, 3)


def test_a_failed_release_counts_and_a_rollback_passes_over_it(release, kconsole_ns, kubectl):
    failing = annotated(job(image="m:crash"), hook="post-install,post-upgrade")
    release(config_map(v="1"), failing, code=1)
    assert outcomes(kconsole_ns) == {1: "failed"}
    assert "no earlier revision" in kconsole_ns("rollback", "--app=shop", "-y", code=1).err
    release(config_map(v="2"))
    release(config_map(v="3"), failing, code=1)
    release(config_map(v="4"))
    kconsole_ns("rollback", "--app=shop", "-y")
    assert kubectl.get("cm/settings")["data"] == {"v": "2"}


def test_an_undo_restores_secrets_unless_the_app_has_moved_on(release, kconsole_ns, kubectl):
    release(secret(password="first-one"))
    assert "cannot be undone" not in release(secret(password="second-one")).out
    kconsole_ns("undo", "-y")
    assert password(kubectl) == "first-one"

    release(secret(password="third-one"))
    ours = shutil.move(state_folder(), "ours")
    release(secret(password="third-one"), config_map("theirs"))
    on_another_machine()
    shutil.move(ours, state_folder())
    assert "has moved on" in kconsole_ns("undo", "-y", code=1).err
    assert password(kubectl) == "third-one"


@pytest.mark.parametrize(
    ("failing_hook", "live", "number"),
    [("post-upgrade", "second-one", 2), ("pre-upgrade", "first-one", 1)],
)
def test_an_undo_goes_back_to_a_failed_revision_only_if_that_was_live(
    failing_hook, live, number, app, kconsole_ns, kubectl
):
    def objects(value):
        return secret(password=value), config_map(v=value[:3])

    app.apply(*objects("first-one"))
    app.apply(*objects("second-one"), annotated(job(image="m:crash"), hook=failing_hook), code=1)
    app.apply(*objects("third-one"))
    assert f"goes back to revision {number}" in kconsole_ns("undo", "-y").text
    assert (password(kubectl), kubectl.get("cm/settings")["data"]) == (live, {"v": live[:3]})


def test_ten_are_kept_and_they_go_with_the_app(app, kconsole_ns, kubectl):
    for number in range(12):
        app.apply(config_map(v=str(number)))
    app.apply(config_map(v="11"))
    assert list(outcomes(kconsole_ns)) == list(range(12, 2, -1))
    refused = kconsole_ns("rollback", "--app=shop", "--to-revision=2", "-y", code=1).err
    assert "has no revision 2. It has: 3, 4" in refused
    app.delete()
    assert kubectl.get("secrets") is None


def test_a_revision_names_its_author_and_commit(app, kconsole_ns, kubectl, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    file(config_map(), name="shop.yaml")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the app"]):
        subprocess.run([*git, *command], check=True)
    app.apply(config_map())
    (made,) = revisions(kconsole_ns)
    assert subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).startswith(
        made["commit"]
    )
    assert made["commit"]
    user = json.loads(kubectl("auth", "whoami", "-ojson"))["status"]["userInfo"]["username"]
    assert made["author"] == user


def test_plain_files_release_without_the_right_to_secrets(app, kubectl):
    verbs = "get,list,watch,create,update,patch,delete"
    own = limited(kubectl, verbs, "deployments,configmaps,pods,replicasets,leases")
    out = app.apply(deployment(), options=["--kubeconfig", own]).out
    assert "it keeps no revision to roll back to" in out
    assert (list(app.members), kubectl.get("secrets")) == (["web"], None)


def test_a_secrets_value_is_masked_where_it_is_copied(release, kconsole_ns):
    objects = secret(password="hunter22"), config_map(dsn="host=db pass hunter22 end")
    assert "hunter22" not in release(*objects).text
    assert "hunter22" not in release(secret(password="hunter33"), config_map(dsn="none")).text
    assert "hunter22" not in kconsole_ns("rollback", "--app=shop", "-y").text
    kept = "".join(path.read_text() for path in state_folder().rglob("*.jsonl"))
    assert "hunter22" not in kept


def test_a_release_that_was_undone_is_listed_by_the_revision_that_runs(app, kconsole_ns):
    app.apply(config_map(v="1"))
    app.apply(config_map(v="2"), job(image="m:crash"), options=["--undo-on-failure"], code=1)
    (listed,) = json.loads(kconsole_ns("apps", "-o", "json").out)
    assert (listed["revision"], listed["status"]) == (3, "deployed")


def test_the_retry_of_an_install_that_timed_out_runs_no_pre_install_hook_again(release, kubectl):
    hooks = annotated(job("init"), hook="pre-install"), annotated(job("seed"), hook="post-install")
    release(deployment(image="web:bad"), *hooks, options=["--timeout=6"], code=1)
    first = uid(kubectl, "job/init")
    assert (bool(first), kubectl.get("job/seed")) == (True, None)
    release(deployment(), *hooks)
    assert (uid(kubectl, "job/init"), bool(kubectl.get("job/seed"))) == (first, True)
