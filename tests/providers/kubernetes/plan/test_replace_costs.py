"""What a replace costs, by kind."""

from kconsole.model.change import Action
from kconsole.model.consent import ConsentKind
from kconsole.model.task import Rerun, Task
from kconsole.providers.kubernetes.plan.dry_run.previewer import Preview
from kconsole.providers.kubernetes.plan.replace import as_replace, costs
from tests.support.changes import change_of
from tests.support.objects import deployment, job, obj, pod, service, workload
from tests.support.tables import table

BALANCER = service(
    ports=[{"port": 80, "nodePort": 30080}], type="LoadBalancer", clusterIP="10.0.0.7"
) | {"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}}
VOLUME = obj(
    "v1",
    "PersistentVolume",
    "disk",
    spec={"claimRef": {"name": "data"}, "persistentVolumeReclaimPolicy": "Delete"},
)
BINDING = obj("rbac.authorization.k8s.io/v1", "RoleBinding", "edit", subjects=[{"name": "ci"}])
KILN = obj("example.com/v1", "Kiln", "big")


@table(
    "live, new, fragments",
    {
        "a workload": (
            deployment(replicas=3) | {"status": {"replicas": 3}},
            deployment(replicas=1),
            ["(3 pods now)", "replicas fall from 3 to 1"],
        ),
        "a running Job": (
            job() | {"status": {"active": 1}},
            job(),
            ["stops 1 pod", "from the start"],
        ),
        "a Service": (BALANCER, service(), ["no traffic", "10.0.0.7", "30080", "lb.example"]),
        "a volume": (VOLUME, VOLUME, ["the claim data", "cannot come back"]),
        "a binding": (BINDING, BINDING, ["grants to ci lapse"]),
        "a pod": (pod(), pod(), ["emptyDir"]),
        "a custom object": (KILN, KILN, ["its operator"]),
    },
)
def test_costs(live, new, fragments):
    for text, fragment in zip(costs(live, new), fragments, strict=True):
        assert fragment in text


@table(
    "live, task, keeps_pods, consents",
    {
        "a Deployment": (deployment(), Task(), False, [ConsentKind.REPLACE]),
        "a StatefulSet": (
            workload("StatefulSet", "db", "db:1"),
            Task(),
            True,
            [ConsentKind.REPLACE],
        ),
        "a Job that may run again": (job(), Task(rerun=Rerun.ON_CHANGE), False, []),
    },
)
def test_a_replace_needs_consent_unless_its_file_gives_it(live, task, keeps_pods, consents):
    unchanged = change_of(live, live, Action.NONE, task=task)
    change = as_replace(
        unchanged, Preview(after=live, write=unchanged.write, predicted=live), "it is immutable", ()
    )
    assert (change.action, change.write.orphan) == (Action.REPLACE, keeps_pods)
    assert [consent.kind for consent in change.consents] == consents
