"""What a chart makes at random stays as it is live, whoever installed it, until it is rotated."""

import base64
import re

import pytest

from tests.support.objects import config_map, write
from tests.support.releases import chart

_TLS = """
    {{- $ca := genCA "shop-ca" 30 }}
    {{- $cert := genSignedCert (.Values.host | default "shop.test") nil nil 30 $ca }}
    apiVersion: v1
    kind: Secret
    metadata: {name: ca}
    data: {ca.crt: {{ $ca.Cert | b64enc }}}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: tls}
    data: {tls.crt: {{ $cert.Cert | b64enc }}, tls.key: {{ $cert.Key | b64enc }}}
"""
_LOGIN = """
    {{- $password := randAlphaNum 20 }}
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    stringData:
      password: {{ $password }}
      url: pg://app:{{ $password }}@{{ .Values.db | default "db" }}/shop
"""
_WEB = """
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata:
          labels: {app: web}
          annotations:
            checksum/login: {{ include (print $.Template.BasePath "/login.yaml") . | sha256sum }}
        spec:
          containers: [{name: app, image: "web:1", envFrom: [{secretRef: {name: login}}]}]
"""
_HOOK = """
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate-{{ randAlphaNum 5 | lower }}
      annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "m:1"}]}}}
"""


@pytest.fixture
def release(on_path, kconsole_ns):
    def run(command, *options, code=0):
        yes = ["-y"] if command == "apply" else []
        return kconsole_ns(command, "chart", "--app=shop", *yes, *options, code=code)

    return run


def held(kubectl, name):
    data = kubectl.get("secret", name)["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def rollouts(kubectl):
    return len(kubectl.get("replicasets")["items"])


def digest(planned):
    return re.search(r"Digest:\*\* `(\w+)`", planned.out)[1]


@pytest.mark.parametrize("installer", ["kconsole", "helm"])
def test_the_second_plan_is_empty_and_an_upgrade_keeps_the_values(installer, release, kubectl):
    chart(config_map(tag="{{ .Values.tag }}"), login=_LOGIN, web=_WEB, tls=_TLS, hook=_HOOK)
    if installer == "helm":
        kubectl.helm("install", "shop", "chart")
    else:
        release("apply")
    names = ("login", "ca", "tls")
    first = [held(kubectl, name) for name in names]
    release("plan", "--exit-code")
    release("apply", "--set=tag=2")
    assert ([held(kubectl, name) for name in names], rollouts(kubectl)) == (first, 1)
    # The record has what was written, or this would rotate them.
    kubectl.helm("rollback", "shop", "2")
    assert ([held(kubectl, name) for name in names], rollouts(kubectl)) == (first, 1)


def test_the_digest_is_stable_before_and_after_the_install(release):
    chart(config_map(tag="{{ .Values.tag }}"), login=_LOGIN, web=_WEB, hook=_HOOK)
    for options in ([], ["--set=db=other"]):
        reviewed = digest(release("plan", "-o", "markdown", *options))
        release("apply", "--expect", reviewed, *options)


def test_a_text_keeps_its_random_part_and_its_checksum_follows_the_rest(release, kubectl):
    chart(login=_LOGIN, web=_WEB)
    release("apply")
    password = held(kubectl, "login")["password"]
    out = release("apply", "--set=db=other").text
    assert held(kubectl, "login") == {
        "password": password,
        "url": f"pg://app:{password}@other/shop",
    }
    assert (rollouts(kubectl), password in out) == (2, False)
    release("plan", "--exit-code")


def test_regenerate_rotates_what_belongs_together_and_nothing_else(release, kubectl):
    chart(login=_LOGIN, web=_WEB, tls=_TLS)
    release("apply")
    login, ca, tls = (held(kubectl, name) for name in ("login", "ca", "tls"))
    release("apply", "--regenerate=secret/tls")
    assert (held(kubectl, "login"), rollouts(kubectl)) == (login, 1)
    assert held(kubectl, "ca") != ca
    assert held(kubectl, "tls")["tls.key"] != tls["tls.key"]
    release("apply", "--regenerate=secret/login")
    assert (held(kubectl, "login") != login, rollouts(kubectl)) == (True, 2)
    assert "It does for: " in release("plan", "--regenerate=secret/other", code=2).err


def test_a_new_certificate_is_not_signed_by_a_ca_that_is_thrown_away(release, kubectl):
    ca, _, certificate = _TLS.partition("---")
    chart(tls=f"{ca}{{{{ if .Values.tls }}}}\n    ---{certificate}    {{{{ end }}}}")
    release("apply")
    refused = release("apply", "--set=tls=true", code=1).err
    assert "would not match the live values of secret/ca" in refused
    assert kubectl.get("secret/tls") is None
    release("apply", "--set=tls=true", "--regenerate=secret/tls")


def test_a_certificate_for_another_name_is_not_kept_in_silence(release):
    chart(tls=_TLS)
    release("apply")
    assert "for other names" in release("plan", "--set=host=new.test", code=1).err


def test_a_certificate_for_another_name_is_not_kept_when_running_objects_are_adopted(
    release, kubectl
):
    chart(tls=_TLS)
    write("chart/values.yaml", "name: default")
    write("rendered.yaml", kubectl.helm("template", "shop", "chart"))
    kubectl("apply", "-f", "rendered.yaml")
    refused = release("plan", "--set=name=mine", "--set=host=new.test", code=1)
    assert "for other names" in refused.err


def test_a_deleted_secret_comes_back_with_the_value_of_the_last_revision(release, kubectl):
    chart(login=_LOGIN)
    release("apply")
    login = held(kubectl, "login")
    kubectl("delete", "secret/login")
    release("apply")
    assert held(kubectl, "login") == login


def test_a_salted_hash_is_kept_until_its_password_changes(release, kubectl):
    chart(users="""
        apiVersion: v1
        kind: Secret
        metadata: {name: users}
        stringData: {htpasswd: {{ htpasswd "app" .Values.password | quote }}}
    """)  # fmt: skip
    write("chart/values.yaml", "password: first-one")
    release("apply")
    first = held(kubectl, "users")
    release("apply", "--set=other=1")
    assert held(kubectl, "users") == first
    release("apply", "--set=password=second-one")
    assert held(kubectl, "users") != first


def test_the_checksum_of_a_password_that_a_chart_looks_up_stays_too(release, kubectl):
    old = '(lookup "v1" "Secret" .Release.Namespace "login")'
    kept = f'dig "data" "password" (randAlphaNum 20 | b64enc) {old} | b64dec'
    chart(login=_LOGIN.replace("randAlphaNum 20", kept), web=_WEB)
    release("apply", "--allow-lookup")
    release("plan", "--allow-lookup", "--exit-code")
    release("apply", "--allow-lookup", "--set=unused=1")
    assert rollouts(kubectl) == 1
    release("apply", "--allow-lookup", "--set=db=other")
    assert rollouts(kubectl) == 2
    release("plan", "--allow-lookup", "--exit-code")
    login = held(kubectl, "login")
    release("apply", "--allow-lookup", "--regenerate=secret/login")
    assert (held(kubectl, "login") != login, rollouts(kubectl)) == (True, 3)
