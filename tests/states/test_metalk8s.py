"""MetalK8s's renderer and states on a real server."""

from kconsole.yamlio.writer import dump_yaml
from tests.support.kubectl import kubeconfig
from tests.support.objects import config_map, write


def test_the_renderer_spans_contexts_and_a_named_kubeconfig_needs_consent(kconsole_ns, kubectl, ns):
    other = kubeconfig(kubectl, "other")
    write(
        "a.sls",
        "#!jinja | metalk8s_kubernetes absent=False\n"
        + dump_yaml(config_map("{{ 'here' }}")).replace("'{{ ''here'' }}'", "{{ 'here' }}"),
    )
    write(
        "b.sls",
        "#!metalk8s_kubernetes kubeconfig=other.conf&context=other\n"
        + dump_yaml(config_map("there")),
    )
    assert (
        f"--trust-kubeconfig {other}" in kconsole_ns("apply", "a.sls", "b.sls", "--yes", code=1).err
    )
    assert (
        "--context is 'sandbox'"
        in kconsole_ns(
            "plan", "b.sls", "--trust-kubeconfig", other, "--context", "sandbox", code=2
        ).err
    )
    ran = kconsole_ns(
        "apply", "a.sls", "b.sls", "--yes", "--trust-kubeconfig", "other.conf", "-o", "json"
    )
    assert {name: entry["target"] for name, entry in ran.results.items()} == {
        "here": "sandbox",
        "there": "other",
    }
    write("a.sls", "#! metalk8s_kubernetes absent=True\n" + dump_yaml(config_map("here")))
    assert (
        kconsole_ns("apply", "a.sls", "--yes", "-o", "json").only["__id__"]
        == f"Remove v1/ConfigMap '{ns}/here'"
    )


def test_metalk8s_states_take_a_manifest_a_file_or_a_name(kconsole_ns, kubectl):
    kubectl.create(config_map("old"))
    write("app/files/cm.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ called }} }")
    write(
        "app/main.sls",
        """
        From a file:
          metalk8s_kubernetes.object_present:
          - name: files/cm.yaml
          - defaults: {called: templated}
        Drop it:
          metalk8s_kubernetes.object_absent:
          - name: old
          - kind: ConfigMap
          - apiVersion: v1
          - wait: {attempts: 10, sleep: 1}
        """,
    )
    assert "1 to create, 1 to delete" in kconsole_ns("apply", "app", "--yes").out
    assert kubectl.get("cm/templated")
