"""What a state calls sensitive, or copies from a secret, stays masked; other text stays text."""

import base64

import pytest

from kconsole.model.masking import WITHHELD
from kconsole.settings import state_folder
from kconsole.yamlio.writer import dump_yaml
from tests.support.console import opened
from tests.support.objects import config_map, deployment, file, job, obj, secret, write
from tests.support.releases import annotated
from tests.support.tables import table

WORD = "hunter2-word"


def sls(function, name="main.sls", **arguments):
    return write(name, dump_yaml({"web": {function: [{k: v} for k, v in arguments.items()]}}))


def history():
    return "".join(path.read_text() for path in state_folder().rglob("*.jsonl"))


def test_a_sensitive_variable_is_masked_in_the_workload_and_what_it_makes(kconsole_ns, kubectl):
    whole = file(deployment(container={"env": [{"name": "MODE", "value": "fast"}]}))
    kconsole_ns("apply", whole, "--yes")
    variables = {"kind": "deploy", "env_vars": {"KEY": WORD}}
    state = sls("k8s.env.present", **variables, sensitive=["env_vars"])
    told = kconsole_ns("apply", state, "--yes").text
    assert kubectl.container()["env"][1]["value"] == WORD
    for path in (whole, state):
        told += kconsole_ns("plan", path, "--exit-code", "-o", "json").text
    (pod,) = (p for p in kubectl.get("pods")["items"] if WORD in str(p))
    pod_name, replica_set = pod["metadata"]["name"], pod["metadata"]["ownerReferences"][0]["name"]
    for target in ("deploy/web", f"rs/{replica_set}", f"pod/{pod_name}"):
        assert kconsole_ns("env", target).out == "MODE=fast\nKEY=(hidden)\n"
    assert WORD in kconsole_ns("env", f"pod/{pod_name}", "--show-secrets").out
    told += kconsole_ns("delete", file(obj("v1", "Pod", pod_name)), "--yes", "-o", "json").text
    told += kconsole_ns("describe", "deploy").text
    assert WORD not in told + history()


@table(
    "login, code",
    {
        "refused by the server": (secret("Login!", password=WORD), 1),
        "with a value that is no text": (secret(password=f"{WORD}\n", port=5432), 1),
        "never written": (annotated(secret(password=WORD), argo="Skip"), 0),
    },
)
def test_a_copy_is_masked_even_if_its_secret_has_no_preview(kconsole_ns, login, code):
    ran = kconsole_ns("plan", file(login, config_map(url=f"db://app:{WORD}@db")), code=code)
    assert "db://app:(hidden)@db" in ran.out and WORD not in ran.text


def test_a_job_masks_what_its_cron_job_copied_from_a_secret(kconsole_ns, kubectl):
    template = job()["spec"]["template"]
    reference = "${k8s.core.v1.secret:login:data:key}"
    template["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": reference}]
    spec = {"schedule": "0 0 1 1 *", "job_template": {"spec": {"template": template}}}
    login = {"k8s.core.v1.secret.present": [{"string_data": {"key": WORD}}]}
    states = {"login": login, "web": {"k8s.batch.v1.cron_job.present": [{"spec": spec}]}}
    kconsole_ns("apply", write("main.sls", dump_yaml(states)), "--yes")
    kubectl("create", "job", "once", "--from=cronjob/web")
    assert kconsole_ns("env", "job/once").out == "KEY=(hidden)\n"


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        ("k8s.core.v1.config_map.present", {"data": {"key": WORD}}, "data"),
        ("metalk8s_kubernetes.object_present", {"manifest": config_map(key=WORD)}, "manifest"),
        (
            "k8s.apps.v1.deployment.present",
            {"spec": deployment(container={"args": [WORD]}, replicas=0)["spec"]},
            "spec",
        ),
    ],
)
def test_describe_withholds_a_sensitive_argument_and_applies_it_back(
    kconsole_ns, kubectl, function, arguments, name
):
    kconsole_ns("apply", sls(function, **arguments), "--yes")
    state = sls(function, **arguments, sensitive=[name])
    told = kconsole_ns("apply", state, "--yes").text
    assert "restarts" not in told and "lacks" not in told
    kconsole_ns("plan", state, "--exit-code")
    for form in ("sls", "yaml"):
        snapshot = kconsole_ns("describe", "cm,deploy", "-o", form).out
        assert WITHHELD in snapshot and WORD not in snapshot + told
        kconsole_ns("plan", write(f"snapshot.{form}", snapshot), "--exit-code")
    damaged = write("damaged.yaml", snapshot.replace(WITHHELD, WITHHELD[:-1]))
    assert "damaged <" in kconsole_ns("plan", damaged, code=1).err


@pytest.mark.parametrize("name", ["dta", "data:password", "password"])
def test_a_wrong_sensitive_name_warns_and_masks_what_it_means(kconsole_ns, name):
    state = sls("k8s.core.v1.config_map.present", data={"password": WORD}, sensitive=[name])
    ran = kconsole_ns("apply", state, "--yes", "-o", "json")
    assert ran.only["notes"] == [
        f"main.sls:5: sensitive names '{name}', which this state lacks; 'data' is masked for it"
    ]
    assert WORD not in ran.text + history()


def test_a_sensitive_aws_argument_is_withheld_and_applied_back(kconsole, aws):
    trust = {"Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": "*"}]}
    arguments = {"assume_role_policy_document": trust, "description": WORD}
    untagged = sls("aws.iam.role.present", **arguments, sensitive=["description"])
    planned = kconsole("plan", untagged, "-o", "json").only["new_state"]
    assert planned["tags"] == {"kconsole/secret-fields": "description"}
    arguments["tags"] = {"team": "web"}
    state = sls("aws.iam.role.present", **arguments, sensitive=["description"])
    told = kconsole("apply", state, "--yes").text
    kconsole("plan", state, "--exit-code")
    snapshot = kconsole("describe", "aws.iam.role").out
    assert f"description: {WITHHELD}" in snapshot
    assert WORD in kconsole("describe", "aws.iam.role", "--show-secrets").out
    told += kconsole("plan", write("snapshot.sls", snapshot), "--exit-code", "-o", "json").text
    told += kconsole("delete", sls("aws.iam.role.present", **arguments), "--yes", "-o", "json").text
    assert WORD not in told + snapshot + history()


def test_text_that_resembles_a_marker_is_written_and_undone(kconsole_ns, kubectl):
    texts = ["(known after apply)", "written by kconsole", "<written by kconsole>", "(hidden)"]
    values = {f"k{n}": text for n, text in enumerate([*texts, f"exports say {WITHHELD} here"])}
    path = file(secret(**values), config_map(**values, exact=WITHHELD))
    kconsole_ns("apply", path, "--yes")
    kconsole_ns("plan", path, "--exit-code")
    stored = kubectl.get("secret/login")["data"]
    assert {key: base64.b64decode(value).decode() for key, value in stored.items()} == values
    assert kubectl.get("cm/settings")["data"] == values | {"exact": WITHHELD}
    for note in ("(hidden)", "shown"):
        labelled = secret(**values)
        labelled["metadata"]["annotations"] = {"note": note}
        kconsole_ns("apply", file(labelled), "--yes")
    kconsole_ns("undo", "--yes")
    assert kubectl.get("secret/login")["metadata"]["annotations"] == {"note": "(hidden)"}


def test_a_replace_previews_the_users_own_text(kconsole_ns, kubectl):
    kubectl.create(config_map(host="old") | {"immutable": True})
    wanted = file(config_map(host="settings-preview0") | {"immutable": True})
    planned = kconsole_ns("plan", wanted, "-o", "json").only
    assert planned["new_state"]["data"] == {"host": "settings-preview0"}


@pytest.mark.parametrize("kind", ["ServiceMonitor", "Service"])
def test_a_missing_crd_is_named_once(kconsole_ns, kind):
    objects = (obj("monitoring.coreos.com/v1", kind, name) for name in "abc")
    ran = kconsole_ns("plan", file(*objects), code=1)
    assert ran.out.count("has no kind") == ran.err.count("has no kind") == 1
    assert "CustomResourceDefinition is not installed. That affects 3 objects." in ran.err


async def test_the_yaml_view_reveals_decoded_text(kubectl, ns):
    values = {"text": WORD.encode(), "bytes": b"\xff\x00", "codes": b"\x1b[2J"}
    data = {key: base64.b64encode(value).decode() for key, value in values.items()}
    kubectl.create(obj("v1", "Secret", "login", data=data))
    async with opened(namespace=ns) as ui:
        await ui.go("secrets", "login")
        await ui.keys("y")
        await ui.until("x reveal", "text: (hidden)")
        await ui.keys("x")
        await ui.until(f"text: {WORD}", "bytes: /wA=", r'codes: "\e[2J"')
