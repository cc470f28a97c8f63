"""The faults that the simulated kubelet can show."""

from tests.support.objects import config_map, obj


def pod(name, container=None, **spec):
    containers = [{"name": "app", "image": "app:1", **(container or {})}]
    return obj("v1", "Pod", name, spec={"containers": containers, **spec})


def test_a_pod_waits_for_what_it_reads_and_starts_once_that_exists(kubectl):
    variable = {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "a"}}}
    kubectl.create(
        config_map(b="2"),
        pod("key", {"env": [variable]}),
        pod("volume", volumes=[{"name": "v", "configMap": {"name": "files"}}]),
    )
    reason = "jsonpath={.status.containerStatuses[0].state.waiting.reason}"
    kubectl.wait("pod/key", f"{reason}=CreateContainerConfigError")
    kubectl.wait("pod/volume", f"{reason}=ContainerCreating")
    kubectl.apply(config_map(a="1"), config_map("files"))
    kubectl.wait("pod/key", "condition=Ready")
    kubectl.wait("pod/volume", "condition=Ready")
    assert "couldn't find key a in ConfigMap" in kubectl("events", "--for", "pod/key")
