"""What `apply` claims of a release, beside what the real kubelet does with it."""

from tests.support.node.workloads import NEXT_IMAGE, WORKLOADS, container, deployment
from tests.support.objects import file


def test_a_rollout_is_done_once_the_new_pod_is_ready(kubectl, kconsole_ns):
    kconsole_ns("apply", file(deployment("web", container())), "--yes")
    kconsole_ns("apply", file(deployment("web", container(image=NEXT_IMAGE))), "--yes")
    pods = kubectl.get("pods")["items"]
    (new,) = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
    assert new["spec"]["containers"][0]["image"] == NEXT_IMAGE
    assert new["status"]["containerStatuses"][0]["ready"]


def test_a_release_that_dies_after_8_seconds_fails(kconsole_ns):
    objects = WORKLOADS["crash-late"].objects
    ran = kconsole_ns("apply", file(*objects), "--yes", "--settle=2m", code=1)
    assert "exit code 1" in ran.text
