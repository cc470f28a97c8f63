"""What a command says of consents, errors and waits that it gives up."""

from kconsole.display.lines import text_of
from kconsole.display.runs import event_line
from kconsole.model.change import Action, Change
from kconsole.model.result import Outcome, Result
from tests.support.memory_provider import thing
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    file,
    namespace,
    workload,
)
from tests.support.running import pasted


def test_a_results_comments_are_sentences_of_their_own():
    change = Change(thing("web"), Action.CREATE)
    result = Result(change, Outcome.OK, comments=("The server warns: old", "It differs."))
    assert text_of(event_line(change, result)).endswith(
        "created. The server warns: old. It differs."
    )


def test_a_consent_that_was_given_is_not_said_to_be_needed(kconsole_ns, kubectl):
    kubectl.apply(config_map(mode="theirs"), manager="operator")
    path = file(config_map(mode="ours"))
    assert "needs consent" in kconsole_ns("plan", path).out
    planned = kconsole_ns("plan", path, "--force-conflicts").out
    applied = kconsole_ns("apply", path, "--force-conflicts", "--yes", "-o", "json").out
    for text in (planned, applied):
        assert ("needs consent" in text, "consent given" in text) == (False, True)


def test_an_error_names_its_object(kconsole_ns, ns):
    ran = kconsole_ns("plan", file(deployment(replicas=-1)), "-o", "json", code=1)
    assert ran.err.startswith("app.yaml:")
    assert f"deployment {ns}/web" in ran.err


def test_a_name_that_fits_two_claims_gives_neither(kconsole, kubectl, ns):
    scopes = (ns, f"{ns}-prod")

    def claims(mode):
        one = claim(accessModes=[mode])
        return file(*(one | {"metadata": {"name": "data", "namespace": each}} for each in scopes))

    kubectl.create(namespace(scopes[1]))
    kconsole("apply", claims("ReadWriteOnce"), "--yes", "--no-wait")
    command = ("apply", claims("ReadWriteMany"), "--yes", "--no-wait", "--confirm-replace")
    refused = kconsole(*command, f"{ns}/data", code=1)
    assert f"--confirm-replace persistentvolumeclaim/{ns}-prod/data" in refused.err
    assert pasted(kconsole(*command, "data", code=1))[1::2] == [
        f"persistentvolumeclaim/{each}/data" for each in scopes
    ]


def test_a_name_that_fits_two_kinds_replaces_neither(kconsole_ns, ns):
    def database(mode, service):
        takes_claims = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
        pods = workload(
            "StatefulSet", "data", "db:1", replicas=0, serviceName=service, **takes_claims
        )
        return file(claim(accessModes=[mode]), pods)

    kconsole_ns("apply", database("ReadWriteOnce", "a"), "--yes", "--no-wait")
    command = ("apply", database("ReadWriteMany", "b"), "--yes", "--confirm-replace", f"{ns}/data")
    wanted = [f"{kind}/{ns}/data" for kind in ("persistentvolumeclaim", "statefulset")]
    assert pasted(kconsole_ns(*command, code=1))[1::2] == wanted


def test_the_timeout_ends_the_wait_for_a_definition_to_be_served(kconsole, kubectl, proxy, ns):
    proxy.fail(
        r"^PATCH .*customresourcedefinitions\S*$|^POST .*customresourcedefinitions\S*$",
        lambda *_: proxy.fail(r"^GET .*customresourcedefinitions/", "stall", times=99),
    )
    command = ("apply", file(definition(f"{ns}.example.com")), "--yes", "--timeout", "0")
    ran = kconsole(*command, "--kubeconfig", proxy.kubeconfig, code=1)
    proxy.stop_failing()
    assert "timed out: not usable after 0 s" in ran.out
