"""The editor's help, from a real server's schemas and objects."""

import json
import re
from pathlib import Path

from kconsole.model.body import leaves
from tests.support.console import opened
from tests.support.editing import write_a_deployment
from tests.support.kubectl import limited
from tests.support.objects import config_map, definition, deployment, secret, write

NEW_VARIABLE = (
    "ctrl+g",
    "'image'",
    "enter",
    "enter",
    "'e'",
    "tab",
    "'A'",
    "enter",
    "'vf'",
    "tab",
    "tab",
)


async def test_a_deployment_is_written_without_typing_any_fields_name(kubectl, ns, proxy):
    kubectl.create(secret(password="hunter2", other="x"), config_map())
    async with opened(namespace=ns, kubeconfig=str(proxy.kubeconfig)) as ui:
        await ui.until("No Deployments")
        typed = await write_a_deployment(ui, secret="l", key="p", config_map="s")
        await ui.until_editor_is_current()
        await ui.until("Would create · verified", gone=["✖", "▲"])
        await ui.keys("ctrl+s")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("deployment")
        kubectl.wait("deploy/example", "create")
    pod = kubectl.get("deploy/example")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["readinessProbe"]["httpGet"] == {
        "path": "/ready",
        "port": 80,
        "scheme": "HTTP",
    }
    assert container["resources"] == {"limits": {"memory": "256Mi"}}
    assert container["env"][0]["valueFrom"] == {
        "secretKeyRef": {"name": "login", "key": "password"}
    }
    assert container["volumeMounts"] == [{"name": "conf", "mountPath": "/etc/app"}]
    assert pod["volumes"][0]["configMap"]["name"] == "settings"
    assert {step for path, _ in leaves(pod) for step in path}.isdisjoint(typed)
    assert not any("hunter2" in each or "aHVudGVy" in each for each in ui.seen)
    (accept,) = (each for line, each in proxy.accepted if re.search(r"/secrets\?limit=1000", line))
    assert "PartialObjectMetadataList" in accept


async def test_defaults_are_folded_and_still_sent_and_owners_are_named(kubectl, ns):
    kubectl(
        "apply",
        "--server-side",
        "--field-manager=argocd-controller",
        "-f",
        write("web.json", json.dumps(deployment(container={"imagePullPolicy": "IfNotPresent"}))),
    )
    kubectl("autoscale", "deploy/web", "--max=3")
    async with opened(namespace=ns) as ui:
        await ui.until("web:1", "no problems seen")
        await ui.keys("e", "ctrl+g", "'replicas'", "enter")
        await ui.until(
            "▸ defaults f9",
            "owned by the autoscaler web",
            "imagePullPolicy",
            gone=["dnsPolicy"],
        )
        await ui.keys("ctrl+g", "'selector'", "enter")
        await ui.until("owned by Argo CD", "cannot change")
        await ui.keys(
            "ctrl+g",
            "'image'",
            "enter",
            "2",
            "enter",
            "'res'",
            "tab",
            "'l'",
            "tab",
            "'m'",
            "tab",
            "'512m'",
        )
        await ui.until("512m is 0.512 bytes", "writes 512Mi")
        await ui.keys(
            "ctrl+l",
        )
        await ui.until("+ web:12", "512Mi", gone=["▲"])
        folded = ui.app.screen.editor.whole_text
        await ui.keys("f9")
        await ui.until("dnsPolicy: ClusterFirst")
        assert ui.app.screen.editor.whole_text == folded


async def test_without_the_right_to_schemas_or_names_an_edit_still_works(kubectl, ns, proxy):
    kubectl.create(deployment(), secret(password="x"))
    proxy.fail("/openapi/", 403, times=1000)
    closed = limited(kubectl, "get,list,watch,patch", "deployments")
    async with opened(namespace=ns, kubeconfig=str(closed)) as ui:
        await ui.until("web:1")
        await ui.keys("e", *NEW_VARIABLE)
        await ui.until("secretKeyRef", gone=["accepts"])
        await ui.keys("'login'", "tab", "'password'")
        await ui.until("verified by the server")
        assert not any("login" in each and "accepts" in each for each in ui.seen)
        assert not ui.app._notifications
    async with opened(namespace=ns, kubeconfig=str(proxy.kubeconfig)) as ui:
        await ui.until("web:1")
        await ui.keys("e", "ctrl+f", "'image:'", "enter", "enter", "'workingDir: /w'")
        await ui.until("dnsPolicy", "+ /w", "verified by the server")
        await ui.until_editor_is_current()
        asked = proxy.count("")
        await ui.keys("up", "down", "down")
        await ui.until_editor_is_current()
        assert proxy.count("/openapi/") and proxy.count("") == asked
        assert not ui.app._notifications
        await ui.keys("ctrl+s")
        await ui.apply()
    assert kubectl.container()["workingDir"] == "/w"


async def test_a_state_file_gets_the_same_help_for_a_custom_kind_and_in_sls(kubectl, ns):
    fuel = {"type": "string", "enum": ["Gas", "Wood"], "description": "What it burns."}
    kubectl.create(definition(f"{ns}.test", spec={"fuel": fuel}), secret(password="x"))
    kubectl.wait(f"crd/kilns.{ns}.test", "condition=Established")
    path = write(
        "site.sls",
        f"""\
        first:
          k8s.{ns}_test.v1.kiln.present:
          - spec: {{}}
        {{% set name = "robot" %}}
        {{{{ name }}}}:
          k8s.core.v1.service_account.present:
          - metadata: {{}}
        """,
    )
    async with opened(path, namespace=ns) as ui:
        await ui.keys("e")  # Typed ahead of the rows.
        await ui.until("Edit site.sls")
        await ui.keys("ctrl+g", "'spec'", "enter", "left", "'f'")
        await ui.until("What it burns.")
        await ui.keys("tab", "down", "enter", "ctrl+g", "'metadata'", "enter", "enter", "shift+tab")
        await ui.keys("'ips'", "tab", "tab", "f4", "'robot'", "tab", "'worker'", "enter", "ctrl+s")
        await ui.until("a apply")
    assert Path(path).read_text().splitlines()[2:4] == [
        "  - spec: {fuel: Wood}",
        '{% set name = "worker" %}',
    ]
    assert Path(path).read_text().endswith("  - image_pull_secrets:\n    - name: login\n")
