"""A plan stays true where admission webhooks mutate, deny, warn or are down."""

import copy
import itertools
import json

import pytest

from kconsole.sandbox.sandbox import Sandbox
from tests.support.objects import config_map, deployment, file, job, obj, secret, service
from tests.support.webhooks import Webhooks, deny, mutate, warn


@pytest.fixture(scope="module")
def shared_sandbox():
    """Give this module the one control plane that calls webhooks."""
    with Sandbox(delay=0.1, admission_webhooks=True) as sandbox:
        yield sandbox


@pytest.fixture
def webhooks(kubectl):
    with Webhooks(kubectl) as running:
        yield running


def down(_):
    raise ConnectionError


def mirror(request):
    image = request["object"]["spec"]["template"]["spec"]["containers"][0]["image"]
    mirrored = f"mirror.test/{image.removeprefix('mirror.test/')}"
    return mutate("/spec/template/spec/containers/0/image", mirrored)


def stamper():
    clock = itertools.count()
    return lambda _: mutate("/metadata/labels", {"stamp": f"at-{next(clock)}"})


@pytest.mark.parametrize("reason", ["", "AlreadyExists"])
def test_a_denial_with_code_409_does_not_cost_the_old_object(
    reason, kconsole_ns, kubectl, webhooks
):
    kubectl.create(job())
    webhooks.install(lambda _: deny("frozen", 409, reason=reason), "jobs", ["CREATE"])
    told = kconsole_ns("apply", file(job(image="migrate:2")), "--yes", "--replace", code=1).text
    assert "frozen" in told
    assert kubectl.container("job/migrate")["image"] == "migrate:1"


def test_its_own_node_port_does_not_hide_the_denial_of_a_replace(kconsole_ns, kubectl, webhooks):
    kubectl.create(service(type="NodePort"))
    ports = kubectl.get("svc/web")["spec"]["ports"]
    webhooks.install(lambda _: deny("frozen"), "services", ["CREATE"])
    path = file(service(ports=ports, type="NodePort", clusterIP="10.96.200.9"))
    assert "frozen" in kconsole_ns("apply", path, "--yes", "--replace", code=1).text
    assert kubectl.get("svc/web")


@pytest.mark.parametrize("code", [404, 409, 500])
def test_a_denied_write_is_reported_as_that_whatever_its_code(code, kconsole_ns, kubectl, webhooks):
    kubectl.create(config_map(a="1"))
    webhooks.install(
        lambda request: None if request["dryRun"] else deny("frozen", code),
        "configmaps",
        ["UPDATE", "DELETE"],
    )
    for verb in ("apply", "delete"):
        told = kconsole_ns(verb, file(config_map(a="2")), "--yes", code=1).text
        assert "frozen" in told
        assert "may or may not" not in told


def test_a_denied_delete_is_an_error_in_the_plan(kconsole_ns, kubectl, webhooks):
    kubectl.create(config_map())
    webhooks.install(lambda _: deny("in use", 409), "configmaps", ["DELETE"])
    assert "in use" in kconsole_ns("delete", file(config_map()), "--test", code=1).text


def test_a_replace_is_told_what_admission_says_of_both_its_writes(kconsole_ns, kubectl, webhooks):
    kubectl.create(job())
    path = file(job(image="migrate:2"))
    webhooks.install(
        lambda request: warn(f"on {request['operation']}"), "jobs", ["CREATE", "DELETE"]
    )
    told = kconsole_ns("plan", path, code=None).text
    assert ("on CREATE" in told, "on DELETE" in told) == (True, True)
    webhooks.install(lambda _: deny("in use"), "jobs", ["DELETE"])
    assert "in use" in kconsole_ns("plan", path, code=1).text


def test_a_mirrored_image_takes_effect_and_converges(kconsole_ns, kubectl, webhooks):
    webhooks.install(mirror, "deployments", mutating=True)
    for image in ("web:1", "web:2"):
        told = kconsole_ns("apply", file(deployment(image=image, replicas=0)), "--yes").text
        assert "take effect" not in told
        assert kubectl.container()["image"] == f"mirror.test/{image}"
    assert "cannot be changed" not in kconsole_ns("plan", "app.yaml", "--exit-code").text


@pytest.mark.parametrize("made_by_kubectl", [False, True])
def test_a_stamp_does_not_keep_a_plan_dirty(made_by_kubectl, kconsole_ns, kubectl, webhooks):
    webhooks.install(stamper(), "configmaps", mutating=True)
    if made_by_kubectl:
        kubectl.apply(config_map(a="1"))
    else:
        kconsole_ns("apply", file(config_map(a="1")), "--yes")
    kconsole_ns("plan", file(config_map(a="1")), "--exit-code")
    assert "differs" not in kconsole_ns("apply", file(config_map(a="2")), "--yes").text
    kconsole_ns("plan", "app.yaml", "--exit-code")
    kconsole_ns("undo", "--yes")
    assert kubectl.get("cm/settings")["data"] == {"a": "1"}


def test_what_a_webhook_adds_to_a_dry_run_is_never_written(kconsole_ns, kubectl, webhooks):
    kubectl.apply(config_map(a="1"))
    webhooks.install(
        lambda request: mutate("/data/ticket", "dry") if request["dryRun"] else None,
        "configmaps",
        mutating=True,
    )
    kconsole_ns("apply", file(config_map(a="2")), "--yes")
    assert kubectl.get("cm/settings")["data"] == {"a": "2"}


def test_a_result_that_differs_gives_the_values_bar_secrets(kconsole_ns, webhooks):
    def review(request):
        if request["dryRun"]:
            return None
        if request["kind"]["kind"] == "Secret":
            return mutate("/data/key", "c3dvcmRmaXNo")
        return mutate("/data/a", "theirs")

    webhooks.install(review, "*", mutating=True)
    ran = kconsole_ns("apply", file(config_map(a="mine"), secret(key="hunter2")), "--yes")
    assert 'data.a is "theirs", not "mine"' in ran.text
    assert "data.key is (hidden" in ran.text
    assert not any(value in ran.text for value in ("c3dvcmRmaXNo", "swordfish", "aHVudGVyMg"))


def test_warnings_on_a_delete_are_shown(kconsole_ns, kubectl, webhooks):
    kubectl.create(config_map())
    webhooks.install(
        lambda request: warn("still used" if request["dryRun"] else "now it is gone"),
        "configmaps",
        ["DELETE"],
    )
    assert "still used" in kconsole_ns("delete", file(config_map()), "--test").text
    assert "now it is gone" in kconsole_ns("delete", "app.yaml", "--yes").text


def test_a_webhook_that_is_down_and_not_in_the_plan_is_a_plain_error(kconsole_ns, webhooks):
    webhooks.install(down, "configmaps")
    other = webhooks.configuration(lambda _: None, "secrets")
    assert "failed calling webhook" in kconsole_ns("plan", file(other, config_map()), code=1).text
    webhooks.install(lambda request: None if request["dryRun"] else down(request), "services")
    told = kconsole_ns("apply", file(service()), "--yes", code=1).text
    assert "failed calling webhook" in told
    assert "may or may not" not in told


def with_timeout(configuration, seconds):
    changed = copy.deepcopy(configuration)
    changed["webhooks"][0]["timeoutSeconds"] = seconds
    return changed


def test_dry_runs_and_writes_wait_for_a_webhook_that_the_plan_brings_up(
    kconsole_ns, kubectl, webhooks
):
    writes = itertools.count()

    def starting(request):
        """Stay down until another state has been written, and then fail two real writes."""
        if not kubectl.get("secret/login") or (not request["dryRun"] and next(writes) < 2):
            raise ConnectionError

    path = file(config_map(), with_timeout(webhooks.install(starting, "configmaps"), 9), secret())
    assert "not verified" in kconsole_ns("plan", path).out
    kconsole_ns("apply", path, "--yes")
    assert kubectl.get("cm/settings")


def test_the_wait_for_a_webhook_ends_at_the_deadline_or_under_no_wait(kconsole_ns, webhooks):
    configuration = webhooks.install(down, "configmaps")
    for seconds, flag, outcome in ((8, "--timeout=1", "timeout"), (9, "--no-wait", "failed")):
        path = file(config_map(), with_timeout(configuration, seconds))
        result = kconsole_ns("apply", path, "--yes", flag, "-o", "json", code=None).results
        assert "failed calling webhook" in json.dumps(result["settings"])
        assert result["settings"]["outcome"] == outcome


def test_a_write_follows_the_change_of_the_webhook_that_denies_it(kconsole_ns, kubectl, webhooks):
    configuration = webhooks.install(lambda _: deny("frozen"), "configmaps")
    assert "frozen" in kconsole_ns("plan", file(config_map(), configuration), code=1).text
    configuration["webhooks"][0]["rules"][0]["resources"] = ["secrets"]
    assert "not verified" in kconsole_ns("plan", file(config_map(), configuration)).out
    kconsole_ns("apply", "app.yaml", "--yes")
    assert kubectl.get("cm/settings")


def test_a_write_follows_the_change_of_a_policys_parameters(kconsole_ns, kubectl, ns):
    kubectl.skip_before(30, "ValidatingAdmissionPolicy")
    api = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    policy = {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule | {"resources": ["secrets"]}]},
        "validations": [{"expression": "params.data.open == 'yes'", "message": "closed"}],
    }
    binding = {
        "policyName": ns,
        "validationActions": ["Deny"],
        "paramRef": {"name": "settings", "parameterNotFoundAction": "Deny"},
        "matchResources": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}}
        },
    }
    kubectl.create(
        config_map(open="no"),
        obj(api, "ValidatingAdmissionPolicy", ns, spec=policy),
        obj(api, "ValidatingAdmissionPolicyBinding", ns, spec=binding),
    )
    while "closed" not in kconsole_ns("plan", file(secret()), code=None).text:
        pass  # The server takes a moment to compile a policy.
    kconsole_ns("apply", file(secret(), config_map(open="yes")), "--yes")
    assert kubectl.get("secret/login")
