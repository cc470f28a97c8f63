"""Whether a change has taken effect, by its object before and after the write."""

from types import SimpleNamespace

from kconsole.model.body import put
from kconsole.model.change import Action, Change
from kconsole.model.health import Readiness
from kconsole.model.result import Applied
from kconsole.model.state import Address, State
from kconsole.providers.kubernetes.objects.fields import strip_server_fields
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.status.effect import health_of_change
from tests.support.objects import deployment, job, obj, pod
from tests.support.scans import HOUR, ago, is_, with_metadata, with_status
from tests.support.tables import table

READY, BUSY, FAILED = Readiness.READY, Readiness.PROGRESSING, Readiness.FAILED
UNPROVEN = Readiness.NOT_WAITED


def live(body, generation=1, *conditions, **status):
    stored = with_metadata(body, uid="u", generation=generation, creationTimestamp=ago(HOUR))
    return with_status(stored, *conditions, **status)


def web(image, generation, *conditions, kind="Deployment", **status):
    counts = ("replicas", "updatedReplicas", "fullyLabeledReplicas", "availableReplicas")
    status = dict.fromkeys(counts, 1) | {"observedGeneration": generation} | status
    return live(deployment(image=image) | {"kind": kind}, generation, *conditions, **status)


def widget(size, generation, **status):
    body = obj("example.com/v1", "Widget", "w", spec={"size": size})
    return live(body, generation, is_("Ready", True), **status)


def running(image, container_id="a", **status):
    statuses = [{"name": "app", "ready": True, "containerID": container_id}]
    body = pod("p", image)
    return live(body, 1, is_("Ready", True), phase="Running", containerStatuses=statuses, **status)


def debugged(**state):
    body = running("app:1", ephemeralContainerStatuses=[{"name": "debug", "state": state}])
    return put(body, ("spec", "ephemeralContainers"), [{"name": "debug"}])


def health(before, written, now, last=None):
    """Judge the change from `before` to `written`, with the object as it is `now`."""
    known = written or before
    group, _, version = known["apiVersion"].rpartition("/")
    api = APIResource(group, version, known["kind"], "things", namespaced=True, has_status=True)
    old, new = (each and strip_server_fields(each, api) for each in (before, written))
    action = Action.UPDATE if old and new else Action.CREATE if new else Action.DELETE
    state = State(api.state_type, new or old, address=Address("", group, api.kind, "ns", "x"))
    change = Change(
        state,
        Action.NONE if old == new else action,
        old,
        new,
        uid="u",
        live=before,
        write=SimpleNamespace(api=api),
    )
    return health_of_change(change, Applied(new, written), now, last or now, {})


OLD, NEW = web("web:1", 1), web("web:2", 2)
STALLED = is_("Progressing", False, reason="ProgressDeadlineExceeded")
COMPLETE, BROKEN = live(job(), 1, is_("Complete", True)), live(job(), 1, is_("Failed", True))
OUTDATED = with_metadata(
    widget(2, 2),
    managedFields=[
        {
            "manager": "operator",
            "subresource": "status",
            "time": ago(60),
            "fieldsV1": {"f:status": {}},
        },
        {"manager": "kubectl", "time": ago(30), "fieldsV1": {"f:spec": {"f:size": {}}}},
    ],
)
OLD_SET, NEW_SET = (web(f"web:{n}", n, kind="ReplicaSet") for n in (1, 2))


@table(
    "versions, readiness, words",
    {
        "rolled out": ((OLD, NEW, NEW), READY, ""),
        "deleted": ((OLD, None, None), READY, "gone"),
        "not yet gone": ((OLD, None, OLD), Readiness.TERMINATING, "terminating"),
        "a namesake is not it": ((OLD, None, with_metadata(OLD, uid="v")), READY, "gone"),
        "overwritten": ((OLD, NEW, web("web:3", 3)), FAILED, "superseded: spec.template"),
        "drifted since the plan": ((OLD, OLD, NEW), FAILED, "the plan is stale"),
        "deleted by another": ((OLD, NEW, None, NEW), FAILED, "someone else has deleted it"),
        "a Job with a TTL": ((None, live(job()), None, COMPLETE), READY, "since deleted"),
        "a failed Job with a TTL": ((None, live(job()), None, BROKEN), FAILED, "been deleted"),
        "the last rollout's failure": (
            (web("web:1", 1, STALLED), NEW, web("web:2", 2, STALLED)),
            BUSY,
            "waiting for the controller",
        ),
        "this rollout's failure": ((OLD, NEW, web("web:2", 2, STALLED)), FAILED, "stalled"),
        "a ReplicaSet keeps its pods": ((OLD_SET, NEW_SET, NEW_SET), UNPROVEN, "old template"),
        "a status from before": (
            (widget(1, 1), widget(2, 2), widget(2, 2)),
            UNPROVEN,
            "from before",
        ),
        "a status of this generation": (
            (widget(1, 1), widget(2, 2), widget(2, 2, observedGeneration=2)),
            READY,
            "",
        ),
        "left alone, and ready": ((widget(1, 1),) * 3, READY, ""),
        "left alone, with a status older than its spec": (
            (OUTDATED,) * 3,
            UNPROVEN,
            "from before its last change",
        ),
        "a new image, not restarted": (
            (running("app:1"), running("app:2"), running("app:2")),
            BUSY,
            "restart",
        ),
        "a new image, restarted": (
            (running("app:1"), running("app:2"), running("app:2", "b")),
            READY,
            "",
        ),
        "a debugger starts": ((running("app:1"), debugged(), debugged()), BUSY, "starting"),
        "a debugger runs": ((running("app:1"), debugged(), debugged(running={})), READY, "running"),
        "a debugger ends": (
            (running("app:1"), debugged(), debugged(terminated={"exitCode": 3})),
            FAILED,
            "code 3",
        ),
    },
)
def test_a_change_is_ready_only_when_its_own_write_is(versions, readiness, words):
    judged = health(*versions)
    assert judged.readiness is readiness
    assert words in judged.message
