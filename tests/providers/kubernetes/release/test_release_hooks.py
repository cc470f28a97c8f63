"""Helm's hooks, `depends-on` and `kconsole/rerun`."""

from itertools import pairwise

import pytest

from kconsole.engine import stall
from tests.support.objects import (
    claim,
    config_map,
    deployment,
    file,
    job,
    namespace,
    obj,
    pod,
    secret,
)
from tests.support.releases import annotated, chart, uid, written
from tests.support.tables import table


def hook(name, events, image="task:1", **more):
    return annotated(job(name, image), hook=events, **more)


def test_hooks_run_by_event_and_weight_around_the_rest(app, proxy):
    objects = [
        hook("after", "post-install, post-upgrade"),
        deployment(),
        hook("second", "pre-install", weight="10"),
        hook("first", "Pre-Install", weight="-2"),
        hook("on-upgrade", "pre-upgrade"),
        hook("both", "pre-install,post-install", weight="11"),
        hook("on-delete", "pre-delete"),
        hook("smoke", "test"),
    ]
    options = ["--kubeconfig", proxy.kubeconfig]
    assert "an apply does not run a test hook" in app.apply(*objects, options=options).out
    assert written(proxy) == ["first", "second", "both", "web", "after", "both"]
    assert "no changes" in app.plan(*objects, options=["--exit-code"]).out
    proxy.seen.clear()
    app.apply(*objects, config_map(), options=options)
    assert written(proxy) == ["on-upgrade", "settings", "after"]


def test_a_failed_migration_stops_the_release_and_the_next_apply_tries_it_again(app, kubectl):
    app.apply(config_map(v="1"), hook("migrate", "pre-upgrade"))
    failing = [config_map(v="2"), hook("migrate", "pre-upgrade", "task:crash")]
    assert "skipped: follows job" in app.apply(*failing, options=["--no-wait"], code=1).out
    first = uid(kubectl, "job/migrate")
    app.apply(*failing, code=1)
    assert uid(kubectl, "job/migrate") != first
    assert kubectl.get("cm/settings")["data"] == {"v": "1"}
    app.apply(config_map(v="2"), hook("migrate", "pre-upgrade"))
    assert kubectl.get("cm/settings")["data"] == {"v": "2"}


def test_hooks_are_due_after_a_failed_run_or_when_one_has_changed(app, kubectl):
    def release(image, code=0):
        app.apply(
            config_map(),
            hook("check", "post-install,post-upgrade", image, policy="hook-failed"),
            code=code,
        )
        return uid(kubectl, "job/check")

    first = release("task:1")
    assert release("task:1") == first
    assert release("task:crash", code=1) is None
    assert release("task:1") not in (None, first)
    assert release("task:2") not in (None, first)


def test_a_failed_install_is_an_install_again(app, kubectl):
    app.apply(
        config_map(), hook("init", "pre-install", "task:crash"), hook("up", "pre-upgrade"), code=1
    )
    app.apply(config_map(), hook("init", "pre-install"), hook("up", "pre-upgrade"))
    assert kubectl.get("job/init")["status"]["succeeded"] == 1
    assert kubectl.get("job/up") is None


def test_only_jobs_and_pods_are_replaced_and_no_claim_is_deleted(app, kubectl):
    events, both = "pre-install,pre-upgrade", "before-hook-creation,hook-succeeded"
    hooks = [
        annotated(claim(), hook=events, policy=both),
        annotated(secret(a="1"), hook=events),
        annotated(obj("v1", "ServiceAccount", "migrator"), hook=events, policy=both, weight="-1"),
        annotated(
            pod("once", restartPolicy="Never", serviceAccountName="migrator"),
            hook=events,
            policy=both,
        ),
    ]
    app.apply(config_map(v="1"), *hooks)
    before = uid(kubectl, "pvc/data"), uid(kubectl, "secret/login")
    app.plan(config_map(v="1"), *hooks, options=["--exit-code"])
    app.apply(config_map(v="2"), *hooks)
    assert (uid(kubectl, "pvc/data"), uid(kubectl, "secret/login")) == before
    assert kubectl.get("sa/migrator") is None
    assert kubectl.get("pod/once") is None


def test_what_a_hook_needs_is_made_before_it_and_changed_after_it(app, kubectl):
    def release(version, image, code=0):
        migrate = hook("migrate", "pre-install,pre-upgrade", image)
        migrate["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [
            {"configMapRef": {"name": "settings"}}
        ]
        app.apply(config_map(v=version), migrate, options=["--timeout=60"], code=code)

    release("1", "task:1")
    release("2", "task:crash", code=1)
    assert kubectl.get("cm/settings")["data"] == {"v": "1"}


def test_a_hook_is_not_pruned_or_undone_and_goes_with_its_app(app, kubectl, kconsole_ns):
    app.apply(config_map(v="1"), hook("migrate", "pre-install,pre-upgrade"))
    app.apply(config_map(v="2"), hook("migrate", "pre-install,pre-upgrade"))
    last = uid(kubectl, "job/migrate")
    assert "a hook's work cannot be reversed" in kconsole_ns("undo", "-y").out
    app.apply(config_map(v="3"))
    assert uid(kubectl, "job/migrate") == last
    app.delete()
    assert kubectl.get("job/migrate") is None


def test_delete_hooks_are_those_of_the_files_or_else_of_the_last_revision(app, kubectl):
    app.apply(config_map(), hook("backup", "pre-delete", "task:crash"))
    assert "follows job" in app.delete(code=1).out
    app.delete("shop.yaml", code=1)
    assert kubectl.get("cm/settings")
    app.delete(file(config_map(), hook("backup", "pre-delete")))
    assert kubectl.get("cm/settings") is None
    assert app.inventory is None


def test_without_an_app_a_hook_is_an_ordinary_object_unless_it_is_no_part_of_an_apply(
    kconsole_ns, kubectl
):
    objects = [
        hook("migrate", "pre-upgrade"),
        hook("wipe", "pre-delete,test"),
        annotated(config_map(), hook="test"),
    ]
    assert "left out" in kconsole_ns("apply", file(*objects), "-y").out
    assert kubectl("get", "jobs", "-o", "name").split() == ["job.batch/migrate"]
    assert kubectl.get("cm/settings")


@pytest.mark.parametrize("reference", ["batch/namespaces/NS/Job/migrate", " batch/job/migrate, "])
def test_depends_on_waits_as_require_does(kconsole_ns, kubectl, ns, reference):
    web = annotated(deployment(), depends_on=reference.replace("NS", ns))
    ran = kconsole_ns(
        "apply", file(web, annotated(job(image="m:crash"), rerun="on-change")), "-y", code=1
    )
    assert "skipped: requires job" in ran.out
    assert kubectl.get("deploy/web") is None
    failed = uid(kubectl, "job/migrate")
    kconsole_ns("apply", "app.yaml", "-y", code=1)
    assert uid(kubectl, "job/migrate") != failed
    kconsole_ns("apply", file(web, annotated(job(), rerun="on-change")), "-y")
    kconsole_ns("plan", "app.yaml", "--exit-code")
    assert list(kconsole_ns("delete", "app.yaml", "-y", "-o", "json").results) == ["web", "migrate"]


def test_prunes_and_an_apps_delete_reverse_depends_on(app, proxy):
    def chain(*names):
        """Build ConfigMaps, each of which depends on the next."""
        links = (annotated(config_map(a), depends_on=f"/ConfigMap/{b}") for a, b in pairwise(names))
        return [*links, config_map(names[-1])]

    options = ["--kubeconfig", proxy.kubeconfig]
    app.apply(*chain("b", "a", "c"), *chain("x", "z", "w", "y"))
    app.apply(*chain("x", "z", "w", "y"), options=options)
    app.delete(*options)
    assert [name for name in written(proxy, "DELETE") if "kconsole" not in name] == list("bacxzwy")


@table(
    "objects, code, message",
    {
        "ill-formed": (
            [annotated(config_map(), depends_on="job/migrate")],
            1,
            "app.yaml:6: config.kubernetes.io/depends-on: 'job/migrate' is not GROUP/",
        ),
        "nowhere": (
            [annotated(config_map(), depends_on="batch/Job/migrat"), job()],
            1,
            "Did you mean 'migrate'?",
        ),
        "a cycle": (
            [annotated(config_map(n), depends_on=f"/ConfigMap/{o}") for n, o in ("ab", "ba")],
            2,
            "a cycle",
        ),
        "rerun's value": ([annotated(job(), rerun="allways")], 1, "Did you mean 'always'?"),
        "rerun's kind": ([annotated(claim(), rerun="always")], 1, "only a Job or a Pod"),
    },
)
def test_a_mistake_in_an_annotation_is_named(kconsole_ns, objects, code, message):
    assert message in kconsole_ns("plan", file(*objects), code=code).err


def test_a_link_that_cannot_be_planned_skips_the_rest_of_its_chain(kconsole_ns):
    broken = config_map("first") | {"data": {"no spaces allowed": "x"}}
    second = annotated(config_map("second"), depends_on="/ConfigMap/first")
    third = annotated(config_map("third"), depends_on="/ConfigMap/second")
    results = kconsole_ns("plan", file(third, second, broken), "-o", "json", code=1).results
    assert "first, which failed" in str(results["second"])
    assert "second, which failed" in str(results["third"])


INVALID_SECRET = secret(port=5432)


@table(
    "invalid, follower",
    {
        "depends-on": (INVALID_SECRET, annotated(deployment(), depends_on="/Secret/login")),
        "depends-on, after a bad annotation": (
            annotated(secret(), wave="first"),
            annotated(deployment(), depends_on="/Secret/login"),
        ),
        "kapp's rule": (
            annotated(INVALID_SECRET, group="db"),
            annotated(deployment(), rule="upsert after upserting db"),
        ),
        "a sync wave": (annotated(INVALID_SECRET, wave="-1"), deployment()),
        "a reference": (
            INVALID_SECRET,
            deployment(container={"envFrom": [{"secretRef": {"name": "login"}}]}),
        ),
    },
)
def test_skip_errors_leaves_out_what_follows_an_invalid_manifest(
    kconsole_ns, kubectl, invalid, follower
):
    kubectl.create(secret())
    path = file(invalid, follower, annotated(config_map(), wave="-2"))
    ran = kconsole_ns("apply", path, "-y", "--skip-errors", "--no-wait", code=1)
    assert kubectl.get("deploy/web") is None
    assert kubectl.get("cm/settings")
    assert "requires ," not in ran.text


MISVERSIONED_JOB = job() | {"apiVersion": "batch/v9"}


@table(
    "invalid, options",
    {
        "Helm's": (annotated(MISVERSIONED_JOB, hook="pre-install,post-install"), ["--app=shop"]),
        "Argo CD's": (annotated(MISVERSIONED_JOB, argo="PreSync"), []),
        "a bad annotation": (annotated(job(), argo="PreSync", wave="first"), []),
        "a bad name": (annotated(job("db/migrate"), argo="PreSync"), []),
        "a name that is no text": (annotated(config_map(2024), argo="PreSync"), []),
        "a misspelt phase": (annotated(job(), argo="Presync"), []),
        "a misspelt phase in an app": (annotated(job(), argo="Presync"), ["--app=shop"]),
    },
)
def test_skip_errors_releases_nothing_after_an_invalid_pre_hook(
    kconsole_ns, kubectl, invalid, options
):
    path = file(invalid, config_map())
    ran = kconsole_ns("apply", path, *options, "-y", "--skip-errors", code=1)
    assert kubectl.get("cm/settings") is None
    assert "skipped: follows" in ran.out


@table(
    "invalid",
    {
        "a hook's version": annotated(MISVERSIONED_JOB, argo="PreDelete"),
        "a hook's name": annotated(job("db/backup"), argo="PreDelete"),
        "a sync wave": annotated(MISVERSIONED_JOB, wave="1"),
        "depends-on": annotated(MISVERSIONED_JOB, depends_on="/ConfigMap/settings"),
    },
)
def test_skip_errors_deletes_nothing_that_follows_an_invalid_manifest(
    kconsole_ns, kubectl, invalid
):
    kubectl.create(config_map())
    ran = kconsole_ns("delete", file(invalid, config_map()), "-y", "--skip-errors", code=1)
    assert kubectl.get("cm/settings")
    assert "skipped: " in ran.out


def test_a_namespace_stays_for_an_invalid_post_delete_hook(kconsole_ns, ns):
    path = file(namespace(ns), annotated(MISVERSIONED_JOB, argo="PostDelete"))
    planned = kconsole_ns("delete", path, "--test", "--skip-errors", code=1)
    assert f"namespace {ns}  skipped" in planned.out


def test_an_invalid_hook_stops_a_delete_only_if_it_is_a_delete_hook(app, kubectl):
    app.apply(config_map())
    backup = annotated(MISVERSIONED_JOB, hook="pre-delete")
    assert "is not served as" in app.delete(file(config_map(), backup), code=1).text
    assert kubectl.get("cm/settings")
    app.delete(file(config_map(), annotated(MISVERSIONED_JOB, hook="pre-upgrade")))
    assert kubectl.get("cm/settings") is None


def test_a_dependency_outside_the_files_is_not_claimed_to_be_ready(kconsole_ns, kubectl):
    kubectl.create(secret())
    ran = kconsole_ns("plan", file(annotated(config_map(), depends_on="/Secret/login")))
    assert "not in the files and is not waited for" in ran.out


def test_a_job_marked_always_runs_with_each_release_that_changes_anything(app, kubectl):
    def release(version):
        app.apply(
            config_map(v=version),
            annotated(job(), rerun="always"),
            annotated(job("once"), rerun="on-change"),
        )
        return uid(kubectl, "job/migrate"), uid(kubectl, "job/once")

    first = release("1")
    assert release("1") == first
    second = release("2")
    assert (second[0] != first[0], second[1]) == (True, first[1])


def test_a_job_that_its_ttl_has_removed_runs_again_only_if_it_changes(app, kubectl):
    def brief(image):
        made = job(image=image)
        return made | {"spec": made["spec"] | {"ttlSecondsAfterFinished": 0}}

    app.apply(config_map(v="1"), brief("m:1"))
    kubectl("wait", "--for=delete", "job/migrate")
    assert "its TTL has removed it" in app.apply(config_map(v="2"), brief("m:1")).out
    app.plan(config_map(v="2"), brief("m:1"), options=["--exit-code"])
    assert "1 to create" in app.plan(config_map(v="2"), brief("m:2")).out


def reading(name, key):
    """Build a container's fields by which it cannot start without a ConfigMap's key."""
    return {"env": [{"name": "X", "valueFrom": {"configMapKeyRef": {"name": name, "key": key}}}]}


def test_a_post_hook_that_a_workload_reads_is_made_before_it(on_path, kconsole_ns, proxy):
    folder = chart(
        deployment(container=reading("seeded", "v")),
        annotated(config_map("seeded", v="1"), hook="post-install"),
        hook("notify", "post-install"),
    )
    ran = kconsole_ns("apply", folder, "-y", "--kubeconfig", proxy.kubeconfig)
    assert written(proxy) == ["seeded", "web", "notify"]
    assert "did not wait" not in ran.out


def test_post_hooks_start_while_a_workload_waits_for_them(app, kubectl, monkeypatch):
    monkeypatch.setattr(stall, "STALL_SECONDS", 1)
    app.apply(config_map("schema", v1="ok"), config_map("old"), config_map("other"))
    ran = app.apply(
        deployment(container=reading("schema", "v2")),
        hook("migrate", "post-upgrade"),
        annotated(config_map("schema", v2="ok"), hook="post-upgrade", weight="1"),
        config_map("other"),
        options=["--timeout=60"],
    )
    assert "It did not wait for deployment" in ran.out
    assert kubectl.get("deploy/web")["status"]["readyReplicas"] == 1
    assert kubectl.get("cm/old") is None


def test_a_post_hook_does_not_start_for_a_release_that_lacks_its_image(app, kubectl):
    objects = deployment(image="web:bad"), hook("drop-columns", "post-install")
    app.apply(*objects, options=["--timeout=8"], code=1)
    assert kubectl.get("job/drop-columns") is None


def test_a_failed_hooks_log_is_shown_although_its_policy_deletes_it(app, kubectl):
    failing = hook("migrate", "pre-install", "task:crash", policy="hook-failed")
    assert "      fatal: cannot open /etc/app/config" in app.apply(failing, code=1).out
    assert kubectl.get("job/migrate") is None


def test_a_failed_hooks_log_lacks_the_secrets_of_the_plan_and_of_its_pod(app, kubectl):
    kubectl.create(secret("theirs", path="/etc/app/config"))
    failing = annotated(pod("once", "task:crash", restartPolicy="Never"), hook="pre-install")
    failing["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "theirs"}}]
    ran = app.apply(failing, secret(words="no such file"), options=["-o", "json"], code=1)
    assert ran.results["once"]["log"] == [
        "The log of container task in pod once ends with:",
        "  starting task from task:crash (simulated)",
        "  fatal: cannot open (hidden): (hidden)",
    ]
    assert "fatal: cannot open (hidden): (hidden)" in ran.err


def test_a_log_that_may_not_be_read_does_not_hide_the_failure(app, proxy):
    proxy.fail(r"^GET .*/log\?", 403, times=99)
    options = ["--kubeconfig", proxy.kubeconfig]
    out = app.apply(hook("migrate", "pre-install", "task:crash"), options=options, code=1).out
    assert "exit code 1" in out
    assert "cannot be read" in out
