"""What `problems` says first, at each moment that was recorded on the real kubelet."""

import pytest

from kconsole.display.lines import text_of
from kconsole.display.problems import problem_lines
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.problems.report import report_on
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Summary
from kconsole.providers.kubernetes.status.causes.events import Event
from tests.support.node.recordings import container_statuses, moments, recorded_node
from tests.support.node.workloads import WORKLOADS

LISTED = (gvk.POD, gvk.NODE, gvk.CONFIG_MAP, gvk.SECRET)
QUIET_SECONDS = 30
"""For how long nothing had changed when the recording of a workload without restarts ended."""


def first_line(moment, later=0):
    scanned = ScannedObjects(lists={(kind, ""): {} for kind in LISTED})
    for each in (recorded_node(), *moment.objects.values()):
        ref = ObjectRef.of(each)
        if ref.kind == gvk.EVENT:
            scanned.events[ref] = Event.of(each)
        elif ref.kind != gvk.REPLICA_SET:  # A scan leaves those of Deployments out.
            scanned.lists.setdefault((ref.kind, ""), {})[ref] = Summary.of(each)
    found = report_on(scanned, "server", moment.time + later).found
    return text_of(problem_lines(found[0])[0]) if found else ""


def restarts(moment):
    statuses = (status for pod in moment.of_kind("Pod") for status in container_statuses(pod))
    return max((status["restartCount"] for status in statuses), default=0)


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_first_line_is_right_in_the_end_and_never_wrong(name):
    workload, recorded = WORKLOADS[name], moments(name)
    assert workload.mismatches(first_line(recorded[-1], later=QUIET_SECONDS)) == []
    for moment in recorded:
        line = first_line(moment)
        assert not workload.blames_wrongly(line), f"at {moment.at} s: {line}"
        # A loop must show in each of its shapes, the one that looks well included.
        if restarts(moment) >= 3 or not workload.says:
            assert workload.mismatches(line) == [], f"at {moment.at} s"
