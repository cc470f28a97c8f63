"""What an export leaves out, and which values the server allocates."""

from kconsole.model.body import dig, put
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.kubernetes.export.allocated import with_allocated_values_unknown
from kconsole.providers.kubernetes.export.export import for_export
from kconsole.providers.kubernetes.ownership.origin import (
    is_generated_or_terminating,
    may_be_missed,
    why_left_out,
)
from tests.support.objects import claim, config_map, job, namespace, obj, service, workload
from tests.support.tables import table

POD = obj("v1", "Pod", "web", spec={"containers": [{"name": "app"}]})
VOLUME = obj("v1", "PersistentVolume", "pv1")
ROLE = obj("rbac.authorization.k8s.io/v1", "ClusterRole", "view")
TOKEN = {"name": "kube-api-access-x7k2p"}
PROVISIONED = "pvc-0b6f3c1e-58a2-4c7d-9e10-3f2a6b8c9d04"
TOKEN_SECRET = obj("v1", "Secret", "x", type="kubernetes.io/service-account-token")
JOB_UID = {"batch.kubernetes.io/controller-uid": "1", "controller-uid": "1"}


def with_field(body, dotted, value):
    return put(body, tuple(int(s) if s.isdigit() else s for s in dotted.split(".")), value)


def set_by(body, manager, fields=None):
    return with_field(
        body, "metadata.managedFields", [{"manager": manager, "fieldsV1": fields or {}}]
    )


@table(
    "body, field, value",
    {
        "cluster IP": (service(), "spec.clusterIP", "10.0.0.1"),
        "cluster IPs": (service(), "spec.clusterIPs", ["10.0.0.1"]),
        "IP families": (service(), "spec.ipFamilies", ["IPv4"]),
        "node port": (service(), "spec.ports.0.nodePort", 30001),
        "health check port": (service(), "spec.healthCheckNodePort", 30002),
        "job selector": (job(), "spec.selector", {"matchLabels": JOB_UID}),
        "job labels": (job(), "spec.template.metadata.labels", JOB_UID | {"job-name": "migrate"}),
        "node": (POD, "spec.nodeName", "n1"),
        "priority": (POD, "spec.priority", 0),
        "token volume": (POD, "spec.volumes", [TOKEN]),
        "token mount": (POD, "spec.containers.0.volumeMounts", [TOKEN | {"mountPath": "/run"}]),
        "provisioned volume": (claim(), "spec.volumeName", PROVISIONED),
        "binding annotation": (
            claim(),
            "metadata.annotations",
            {"pv.kubernetes.io/bind-completed": "yes"},
        ),
        "protection": (claim(), "metadata.finalizers", ["kubernetes.io/pvc-protection"]),
        "ephemeral container": (POD, "spec.ephemeralContainers", [{"name": "debug"}]),
        "issued token": (TOKEN_SECRET, "data", {"token": "eA==", "ca.crt": "eA=="}),
        "account's tokens": (
            obj("v1", "ServiceAccount", "bot"),
            "secrets",
            [{"name": "bot-token"}],
        ),
        "owners": (POD, "metadata.ownerReferences", [{"kind": "Job", "name": "x"}]),
        "namespace label": (
            namespace("shop"),
            "metadata.labels",
            {"kubernetes.io/metadata.name": "shop"},
        ),
        "claim template's status": (
            workload("StatefulSet", "db", "db:1", volumeClaimTemplates=[claim()]),
            "spec.volumeClaimTemplates.0.status",
            {"phase": "Pending"},
        ),
        "aggregated rules": (
            ROLE | {"aggregationRule": {"clusterRoleSelectors": []}},
            "rules",
            [{}],
        ),
    },
)
def test_what_the_cluster_chose_is_left_out(body, field, value):
    live = with_field(body, field, value)
    assert for_export(live, live) == body


@table(
    "body",
    {
        "headless Service": service(clusterIP="None", clusterIPs=["None"]),
        "manual selector": job()
        | {"spec": {"manualSelector": True, "selector": {"matchLabels": JOB_UID}}},
        "own finalizer": config_map(metadata={"finalizers": ["example.com/keep"]}),
        "hand-made volume": claim(volumeName="pv1"),
        "volume's claim": with_field(VOLUME, "spec.claimRef", {"namespace": "a", "name": "data"}),
        "storage class": claim(storageClassName="fast"),
        "plain rules": ROLE | {"rules": [{"verbs": ["get"]}]},
    },
)
def test_what_only_a_person_can_have_meant_stays(body):
    assert for_export(body, body) == body


@table(
    "manager, kept", {"a person": ("kubectl-create", 30001), "Kubernetes": ("kube-apiserver", None)}
)
def test_a_node_port_stays_if_a_person_set_it(manager, kept):
    body = service(ports=[{"port": 80, "nodePort": 30001}])
    fields = {"f:spec": {"f:ports": {'k:{"protocol":"TCP","port":80}': {"f:nodePort": {}}}}}
    assert (
        dig(for_export(body, set_by(body, manager, fields)), "spec", "ports", 0, "nodePort") == kept
    )


def test_a_reserved_volume_keeps_its_claims_name_but_not_its_uid():
    wanted = {"namespace": "shop", "name": "data"}
    body = with_field(VOLUME, "spec.claimRef", wanted | {"uid": "1", "resourceVersion": "2"})
    live = set_by(body, "kubectl-create", {"f:spec": {"f:claimRef": {}}})
    assert for_export(body, live)["spec"]["claimRef"] == wanted


@table(
    "body, generated",
    {
        "made by a person": (set_by(config_map(), "kubectl-create"), False),
        "no managers": (config_map(), False),
        "made by Kubernetes": (set_by(config_map(), "kube-controller-manager"), True),
        "owned": (config_map(metadata={"ownerReferences": [{"kind": "Job", "name": "x"}]}), True),
        "terminating": (config_map(metadata={"deletionTimestamp": "2020-01-01T00:00:00Z"}), True),
        "default account": (obj("v1", "ServiceAccount", "default"), True),
        "edited default account": (
            set_by(obj("v1", "ServiceAccount", "default"), "kubectl-edit"),
            False,
        ),
        "token": (obj("v1", "Secret", "x", type="kubernetes.io/service-account-token"), True),
        "provisioned volume": (
            with_field(VOLUME, "metadata.annotations", {"pv.kubernetes.io/provisioned-by": "ebs"}),
            True,
        ),
    },
)
def test_generated_objects_are_told_from_peoples(body, generated):
    assert is_generated_or_terminating(body) is generated


def test_a_dry_runs_allocation_is_unknown_unless_the_file_or_the_live_object_has_it():
    predicted = service(clusterIP="10.0.0.1")
    assert with_allocated_values_unknown(predicted, service()) == service(clusterIP=UNKNOWN)
    assert with_allocated_values_unknown(predicted, service(), predicted) == predicted


def owned_by(kind, *, controller):
    return {"ownerReferences": [{"kind": kind, "name": "x", "controller": controller}]}


@table(
    "body, why, named",
    {
        "a workload's pod": (
            set_by(
                config_map(metadata=owned_by("Job", controller=True)), "kube-controller-manager"
            ),
            "kept by a controller",
            False,
        ),
        "an operator's, edited": (
            set_by(config_map(metadata=owned_by("Kiln", controller=True)), "kubectl-edit"),
            "kept by a controller",
            True,
        ),
        "an unknown tool's, with an owner": (
            set_by(config_map(metadata=owned_by("Kiln", controller=False)), "robot"),
            "made for an owner",
            True,
        ),
        "finished pod": (
            POD | {"status": {"phase": "Failed"}},
            "finished, and must not run again",
            True,
        ),
        "hand-made token": (set_by(TOKEN_SECRET, "kubectl-create"), "", True),
        "a StatefulSet's claim": (set_by(claim(), "kube-controller-manager"), "", True),
    },
)
def test_what_is_left_out_is_named_if_a_person_may_miss_it(body, why, named):
    assert (why_left_out(body, rarely_hand_made=False), may_be_missed(body)) == (why, named)


@table("manager, kept", {"a person": ("kubectl-patch", True), "a controller": ("robot", False)})
def test_a_finalizer_stays_only_if_a_person_set_it(manager, kept):
    body = config_map(metadata={"finalizers": ["example.com/hold"]})
    live = set_by(body, manager, {"f:metadata": {"f:finalizers": {'v:"example.com/hold"': {}}}})
    assert for_export(body, live) == (body if kept else config_map())


def test_a_ca_bundle_goes_only_where_it_will_be_injected_again():
    hooks = [{"name": "a", "clientConfig": {"url": "https://127.0.0.1", "caBundle": "eA=="}}]
    body = obj(
        "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a", webhooks=hooks
    )
    assert for_export(body, {}) == body
    injected = with_field(body, "metadata.annotations", {"cert-manager.io/inject-ca-from": "a/b"})
    assert "caBundle" not in for_export(injected, {})["webhooks"][0]["clientConfig"]
