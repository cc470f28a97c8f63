"""Things that go wrong on a cluster, and things that only look wrong, each for one namespace."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    job,
    namespace,
    obj,
    secret,
    service,
    workload,
)

GROUP = "incidents.example.com"
SPARE_NODE = "sandbox-node-2"
HOLD = {"finalizers": ["example.com/hold"]}


@dataclass
class Case:
    """Objects to create, what to do to them then, and the one entry that this must give."""

    objects: list
    root: str = ""
    """The subject, as "Kind name"; empty where there must be no entry."""
    reason: str = ""
    says: str = ""
    affects: str = ""
    """The kinds in the chain, in order."""
    severity: str = "error"
    then: Callable = lambda kubectl: None


def pod(name="solo", image="solo:1", metadata=None, container=None, **spec):
    containers = [{"name": "app", "image": image, **(container or {})}]
    return obj("v1", "Pod", name, metadata, spec={"containers": containers, **spec})


def reads(kind, name, **more):
    """Build a container's fields that take variables from a ConfigMap or a Secret."""
    if "key" in more:
        return {"env": [{"name": "A", "valueFrom": {f"{kind}KeyRef": {"name": name, **more}}}]}
    return {"envFrom": [{f"{kind}Ref": {"name": name, **more}}]}


def volume(**source):
    return {"volumes": [{"name": "v", **source}]}


def ingress(backend="web", port=80, **spec):
    to = {"service": {"name": backend, "port": {"number": port}}}
    return obj("networking.k8s.io/v1", "Ingress", "edge", spec={"defaultBackend": to, **spec})


def autoscaler(target="web"):
    ref = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
    spec = {"scaleTargetRef": ref, "maxReplicas": 3}
    return obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


def budget(**spec):
    selector = {"matchLabels": {"app": "web"}}
    return obj("policy/v1", "PodDisruptionBudget", "web", spec={"selector": selector, **spec})


def cron_job(image):
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job(image=image)["spec"]}}
    return obj("batch/v1", "CronJob", "nightly", spec=spec)


def stateful_set(storage_class):
    data = {"metadata": {"name": "data"}, "spec": claim(storageClassName=storage_class)["spec"]}
    return workload("StatefulSet", "web", "pg:1", volumeClaimTemplates=[data])


def kiln(status=None, metadata=None):
    return obj(f"{GROUP}/v1", "Kiln", "kiln", metadata, status=status or {})


def not_ready(reason):
    return {
        "conditions": [{"type": "Ready", "status": "False", "reason": reason, "message": "cold"}]
    }


def webhook(namespace):
    hook = {
        "name": f"{namespace}.example.com",
        "clientConfig": {"service": {"namespace": namespace, "name": "web", "port": 80}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    version = "admissionregistration.k8s.io/v1"
    return obj(version, "ValidatingWebhookConfiguration", namespace, webhooks=[hook])


def api_service(namespace):
    spec = {
        "group": "gone.example.com",
        "version": "v1",
        "service": {"namespace": namespace, "name": "api"},
        "groupPriorityMinimum": 100,
        "versionPriority": 1,
    }
    return obj("apiregistration.k8s.io/v1", "APIService", "v1.gone.example.com", spec=spec)


def delete(*resource):
    return lambda kubectl: kubectl("delete", *resource, "--wait=false")


def run_the_cron_job(kubectl):
    kubectl("create", "job", "nightly-1", "--from=cronjob/nightly")


def fail_and_then_succeed(kubectl):
    run_the_cron_job(kubectl)
    kubectl.wait("job/nightly-1", "condition=Failed")
    kubectl("set", "image", "cronjob/nightly", "app=nightly:1")
    kubectl("create", "job", "nightly-2", "--from=cronjob/nightly")


def take_the_node_down(kubectl):
    kubectl.wait("deploy/web", "condition=Available")
    kubectl("annotate", "node", SPARE_NODE, "sandbox=down")


def delete_the_claim_in_use(kubectl):
    kubectl.wait("pod/solo", "condition=Ready")
    kubectl("delete", "pvc", "data", "--wait=false")


def roll_out_slowly(kubectl):
    kubectl.wait("deploy/web", "condition=Available")
    kubectl("set", "image", "deploy/web", "app=web:slow")


WEB, CHAIN = "Deployment web", "Pod Deployment Service"
PORT = {"ports": [{"name": "http", "containerPort": 8080}]}
ON_SPARE_NODE = {
    "nodeSelector": {"kubernetes.io/hostname": SPARE_NODE},
    "tolerations": [{"key": "spare", "operator": "Exists"}],
}
DATA = volume(persistentVolumeClaim={"claimName": "data"})
UNDER_PRESSURE = [
    {"type": "Ready", "status": "True"},
    {"type": "DiskPressure", "status": "True", "message": "kubelet has disk pressure"},
]
READER = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"}
STATIC_VOLUME = {
    "storageClassName": "manual",
    "capacity": {"storage": "1Gi"},
    "accessModes": ["ReadWriteOnce"],
    "hostPath": {"path": "/data"},
}

INCIDENTS = {
    "image": Case(
        [deployment(image="web:bad", replicas=3), service(), ingress(), budget(minAvailable=1)],
        WEB,
        "ImagePullBackOff",
        "image or tag does not exist",
        "Pod Service PodDisruptionBudget Ingress",
    ),
    "pull-secret": Case(
        [deployment(image="web:private", pod={"imagePullSecrets": [{"name": "registry"}]})],
        "Secret registry",
        "Missing",
        affects="Pod Deployment",
    ),
    "no-tag-nor-secret": Case(
        [deployment(image="web:bad", pod={"imagePullSecrets": [{"name": "registry"}]})],
        WEB,
        "ImagePullBackOff",
        "image or tag does not exist",
        "Pod",
    ),
    "crash": Case(
        [deployment(image="web:crash", replicas=2)], WEB, "CrashLoopBackOff", "exit code 1", "Pod"
    ),
    "init-crash": Case(
        [deployment(pod={"initContainers": [{"name": "setup", "image": "s:crash"}]})],
        WEB,
        "CrashLoopBackOff",
        "init container setup",
        "Pod",
    ),
    "daemon-crash": Case(
        [workload("DaemonSet", "agent", "agent:crash")],
        "DaemonSet agent",
        "CrashLoopBackOff",
        affects="Pod",
    ),
    "memory": Case(
        [deployment(image="web:oom", container={"resources": {"limits": {"memory": "64Mi"}}})],
        WEB,
        "OOMKilled",
        "limit is 64Mi",
        "Pod",
    ),
    "memory-earlier": Case(
        [deployment(image="web:leak"), service()],
        WEB,
        "OOMKilled",
        affects="Pod",
        severity="warning",
    ),
    "readiness": Case(
        [deployment(image="web:unready"), service()],
        WEB,
        "Unhealthy",
        "503",
        "Pod Service",
    ),
    "liveness": Case([pod(image="solo:hung")], "Pod solo", "CrashLoopBackOff", "liveness probe"),
    "too-big": Case(
        [deployment(container={"resources": {"requests": {"cpu": "999"}}})],
        WEB,
        "Unschedulable",
        "asks for 999 cpu",
        "Pod",
    ),
    "node-selector": Case(
        [deployment(pod={"nodeSelector": {"disk": "sdd"}})], WEB, "Unschedulable", "disk=sdd", "Pod"
    ),
    "scheduler": Case([pod(schedulerName="volcano")], "Pod solo", "Pending", "volcano"),
    "quota": Case(
        [
            obj("v1", "ResourceQuota", "small", spec={"hard": {"pods": "0"}}),
            deployment(),
            service(),
        ],
        "ResourceQuota small",
        "FailedCreate",
        "0 of 0 pods",
        "Deployment Service",
    ),
    "limit-range": Case(
        [
            obj(
                "v1",
                "LimitRange",
                "cap",
                spec={"limits": [{"type": "Container", "max": {"cpu": "1"}}]},
            ),
            workload("StatefulSet", "db", "db:1", {"resources": {"limits": {"cpu": "2"}}}),
        ],
        "StatefulSet db",
        "FailedCreate",
        "maximum cpu",
    ),
    "account": Case(
        [deployment(pod={"serviceAccountName": "robot"})],
        "ServiceAccount robot",
        "Missing",
        affects="Deployment",
    ),
    "priority": Case(
        [deployment(pod={"priorityClassName": "urgent"})],
        "PriorityClass urgent",
        "Missing",
        affects="Deployment",
    ),
    "config-map": Case(
        [
            deployment(container=reads("configMap", "setings")),
            service(),
            deployment("worker", container=reads("configMap", "setings")),
        ],
        "ConfigMap setings",
        "Missing",
        affects=CHAIN,
    ),
    "config-key": Case(
        [config_map(a="1"), deployment(container=reads("configMap", "settings", key="b"))],
        "ConfigMap settings",
        "MissingKey",
        "key b",
        "Pod Deployment",
    ),
    "secret-volume": Case(
        [deployment(pod=volume(secret={"secretName": "tls"}))],
        "Secret tls",
        "Missing",
        affects="Pod Deployment",
    ),
    "secret-key": Case(
        [secret(user="hunter2"), deployment(container=reads("secret", "login", key="pw"))],
        "Secret login",
        "MissingKey",
        "key pw",
        "Pod Deployment",
    ),
    "no-claim": Case(
        [deployment(pod=DATA)], "PersistentVolumeClaim data", "Missing", affects="Pod Deployment"
    ),
    "storage-class": Case(
        [stateful_set("gp3-typo"), service()],
        "StorageClass gp3-typo",
        "Missing",
        affects="PersistentVolumeClaim Pod StatefulSet Service",
    ),
    "no-volume": Case(
        [claim(storageClassName="")],
        "PersistentVolumeClaim data",
        "Pending",
        "no free volume fits it",
    ),
    "selector": Case(
        [deployment(), service(selector={"app": "wbe"}), ingress()],
        "Service web",
        "NoPodsSelected",
        "app=wbe",
        "Ingress",
    ),
    "target-port": Case(
        [deployment(container=PORT), service(ports=[{"port": 80, "targetPort": "htp"}]), ingress()],
        "Service web",
        "MissingPort",
        "htp",
        "Ingress",
    ),
    "zero-routed": Case(
        [deployment(replicas=0), service(), ingress()],
        WEB,
        "ScaledToZero",
        "Ingress edge still routes",
        "Service Ingress",
    ),
    "backend": Case([ingress("api")], "Service api", "Missing", affects="Ingress"),
    "backend-port": Case(
        [deployment(), service(), ingress(port=81)],
        "Service web",
        "MissingPort",
        "port 81",
        "Ingress",
    ),
    "certificate": Case(
        [deployment(), service(), ingress(tls=[{"secretName": "cert"}])],
        "Secret cert",
        "Missing",
        affects="Ingress",
        severity="warning",
    ),
    "role": Case(
        [obj("rbac.authorization.k8s.io/v1", "RoleBinding", "read", roleRef=READER)],
        "Role reader",
        "Missing",
        affects="RoleBinding",
        severity="warning",
    ),
    "stalled": Case(
        [deployment(image="web:slow", progressDeadlineSeconds=5)], WEB, "ProgressDeadlineExceeded"
    ),
    "job": Case([job(image="m:crash")], "Job migrate", "BackoffLimitExceeded", "exit code 1"),
    "cron-job": Case(
        [cron_job("nightly:crash")],
        "CronJob nightly",
        "BackoffLimitExceeded",
        affects="Job",
        then=run_the_cron_job,
    ),
    "scale-target": Case(
        [autoscaler("wbe")], "Deployment wbe", "Missing", affects="HorizontalPodAutoscaler"
    ),
    "metrics": Case(
        [deployment(), autoscaler()],
        "APIService v1beta1.metrics.k8s.io",
        "FailedGetResourceMetric",
        affects="HorizontalPodAutoscaler",
    ),
    "budget": Case(
        [deployment(replicas=2), budget(maxUnavailable=0)],
        "PodDisruptionBudget web",
        "InsufficientPods",
        "no disruption",
        severity="warning",
    ),
    "node-down": Case(
        [deployment(pod=ON_SPARE_NODE), service()],
        f"Node {SPARE_NODE}",
        "NodeStatusUnknown",
        affects=CHAIN,
        then=take_the_node_down,
    ),
    "node-pressure": Case(
        [obj("v1", "Node", "node-pressure", status={"conditions": UNDER_PRESSURE})],
        "Node node-pressure",
        "DiskPressure",
    ),
    "webhook": Case(
        [deployment(replicas=0), service(), webhook("webhook")],
        "ValidatingWebhookConfiguration webhook",
        "NoBackend",
        "has no pods",
    ),
    # An API that is down holds the delete of every namespace, and so that of the case below.
    "api": Case([api_service("api")], "Service api", "Missing", affects="APIService Namespace"),
    "finalizer": Case(
        [config_map(metadata=HOLD)],
        "ConfigMap settings",
        "Terminating",
        "example.com/hold",
        then=delete("cm", "settings"),
    ),
    "namespace": Case(
        [kiln(metadata=HOLD)],
        "Kiln kiln",
        "Terminating",
        "example.com/hold",
        "Namespace",
        then=delete("ns", "namespace"),
    ),
    "claim-in-use": Case(
        [claim(), pod(**DATA)],
        "PersistentVolumeClaim data",
        "Terminating",
        "pod solo uses it",
        then=delete_the_claim_in_use,
    ),
    "custom-failed": Case([kiln(not_ready("FiringFailed"))], "Kiln kiln", "FiringFailed", "cold"),
    "custom-unready": Case([kiln(not_ready("NoFuel"))], "Kiln kiln", "NoFuel", "cold"),
    "custom-phase": Case(
        [kiln({"phase": "Failed", "message": "cracked"})], "Kiln kiln", "Failed", "cracked"
    ),
}

NORMAL = {
    "healthy": Case(
        [deployment(container=PORT), service(ports=[{"port": 80, "targetPort": "http"}]), ingress()]
    ),
    "rollout": Case([deployment(), service()], then=roll_out_slowly),
    "first-pull": Case([deployment(image="web:slow"), service(), ingress()]),
    "slow-start": Case(
        [
            deployment(
                image="web:unready",
                container={
                    "readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 500}
                },
            )
        ]
    ),
    "paused": Case([deployment(paused=True), service()]),
    "optional-map": Case([deployment(container=reads("configMap", "extra", optional=True))]),
    "optional-key": Case(
        [config_map(), deployment(container=reads("configMap", "settings", key="a", optional=True))]
    ),
    "optional-volume": Case(
        [deployment(pod=volume(secret={"secretName": "tls", "optional": True}))]
    ),
    "unused-pull-secret": Case([deployment(pod={"imagePullSecrets": [{"name": "registry"}]})]),
    "secret-with-key": Case(
        [secret(pw="hunter2"), deployment(container=reads("secret", "login", key="pw"))]
    ),
    "zero": Case([deployment(replicas=0), service(), budget(minAvailable=1)]),
    "zero-and-broken": Case(
        [deployment(image="web:bad", replicas=0, container=reads("configMap", "gone"))]
    ),
    "zero-autoscaled": Case([deployment(replicas=0), autoscaler()]),
    "no-selector": Case([service(selector=None), ingress()]),
    "external-name": Case(
        [service(type="ExternalName", externalName="db.invalid"), ingress(port=5432)]
    ),
    "headless": Case([stateful_set("standard"), service(clusterIP="None")]),
    "load-balancer": Case([deployment(), service(type="LoadBalancer")]),
    "undeclared-ports": Case([deployment(), service(ports=[{"port": 80, "targetPort": 8080}])]),
    "first-consumer": Case(
        [
            obj(
                "storage.k8s.io/v1",
                "StorageClass",
                "late",
                provisioner="example.com/disk",
                volumeBindingMode="WaitForFirstConsumer",
            ),
            claim(storageClassName="late"),
        ]
    ),
    "static-volume": Case(
        [
            obj("v1", "PersistentVolume", "static-volume", spec=STATIC_VOLUME),
            claim(storageClassName="manual"),
            pod(**DATA),
        ]
    ),
    "completed-job": Case([job()]),
    "suspended-job": Case([job() | {"spec": job()["spec"] | {"suspend": True}}]),
    "cron-job-unused": Case([cron_job("nightly:1")]),
    "cron-job-recovered": Case([cron_job("nightly:crash")], then=fail_and_then_succeed),
    "loose-budget": Case([deployment(replicas=2), budget(maxUnavailable=1)]),
    "gated": Case([pod(schedulingGates=[{"name": "example.com/queue"}])]),
    "no-matching-node": Case(
        [workload("DaemonSet", "gpu", "gpu:1", pod={"nodeSelector": {"gpu": "yes"}})]
    ),
    "served-webhook": Case([deployment(), service(), webhook("served-webhook")]),
    "custom-ready": Case([kiln({"conditions": [{"type": "Ready", "status": "True"}]})]),
    "custom-silent": Case([kiln()]),
    "custom-odd": Case(
        [kiln({"conditions": [7, {"type": [], "lastTransitionTime": 7}], "phase": {}})]
    ),
}


def stage(kubectl, cases):
    """Create each case in a namespace of its name, on a sandbox whose spare node is tainted."""
    kubectl.create(definition(GROUP), *map(namespace, cases))
    kubectl.wait(f"crd/kilns.{GROUP}", "condition=Established")
    everything = [
        each | {"metadata": each["metadata"] | {"namespace": name}}
        for name, case in cases.items()
        for each in case.objects
    ]
    # A pod is refused until its namespace has its default account.
    for name in {each["metadata"]["namespace"] for each in everything if each["kind"] == "Pod"}:
        kubectl.namespace = name
        kubectl.wait("serviceaccount/default", "create")
    kubectl.namespace = ""
    kubectl.create(*everything)
    for name, case in cases.items():
        kubectl.namespace = name
        case.then(kubectl)
