"""What `--debug` says of the traffic to the API server."""

import re

from tests.support.objects import config_map, deployment, file


def test_each_request_shows_its_method_path_status_and_time(kconsole_ns, ns):
    logged = kconsole_ns("apply", file(config_map(a="1")), "--yes", "--debug").err
    path = f"/api/v1/namespaces/{ns}/configmaps/settings"
    assert re.search(rf"GET \S*{path}: 404 in \d+ ms", logged), logged
    assert re.search(rf"PATCH \S*{path}\S*dryRun=All\S*: 201 in \d+ ms", logged), logged
    assert re.search(rf"PATCH \S*{path}(?!\S*dryRun)\S*: 201 in \d+ ms", logged), logged


def test_a_retry_shows_what_failed_and_the_pause(kconsole_ns, proxy):
    proxy.fail("GET .*/configmaps/settings", 503)
    logged = kconsole_ns(
        "plan", file(config_map()), "--debug", "--kubeconfig", proxy.kubeconfig
    ).err
    in_turn = r"/settings: 503 in .*retrying GET \S*/settings in [\d.]+ s.*/settings: 404 in"
    assert re.search(in_turn, logged, re.DOTALL), logged


def test_a_wait_shows_its_watch(kconsole_ns):
    logged = kconsole_ns(
        "apply", file(deployment(image="web:slow")), "--yes", "--debug", "--timeout=3", code=1
    ).err
    assert re.search(r"GET \S*/deployments\?\S*watch=\S*: 200 in \d+ ms", logged), logged


def test_a_write_says_why_it_is_an_apply_or_a_merge_patch(kconsole_ns, kubectl):
    kubectl.apply(config_map("older", a="1", b="2"))
    logged = kconsole_ns(
        "plan", file(config_map("newer", a="1"), config_map("older", a="1")), "--debug"
    ).err
    assert re.search(r"/newer is written by .*server-side apply", logged), logged
    assert re.search(r"/older is written by .*merge patch, since apply would keep", logged), logged
