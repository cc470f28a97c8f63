"""A sample of every built-in kind that a person can create."""

import base64

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    job,
    obj,
    secret,
    service,
    workload,
)

RBAC, ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io/v1"
NETWORKING, STORAGE, DEVICES = "networking.k8s.io/v1", "storage.k8s.io/v1", "resource.k8s.io/v1"
FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"


def volume(name, storage_class, **spec):
    """Build a hand-made PersistentVolume that is retained."""
    fields = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "csi": {"driver": "disks.example", "volumeHandle": name},
    }
    return obj("v1", "PersistentVolume", name, spec=fields | spec)


def pod(name, **spec):
    return obj("v1", "Pod", name, spec={"containers": [{"name": "app", "image": "app:1"}], **spec})


def samples(ns):
    """Build objects for a namespace, after which the cluster-scoped ones are named."""
    return [*_workloads(ns), *_network(ns), *_storage(ns), *_access(ns), *_extensions(ns)]


def _workloads(ns):
    template = deployment("legacy")["spec"]["template"]
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    nightly = {"schedule": "0 3 29 2 *", "jobTemplate": {"spec": job()["spec"]}}
    request = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": ns}}]}}
    pool = {"name": ns, "generation": 1, "resourceSliceCount": 1}
    return [
        obj("v1", "LimitRange", "limits", spec={"limits": [
            {"type": "Container", "defaultRequest": {"cpu": "1m"}}]}),
        obj("v1", "ResourceQuota", "quota", spec={"hard": {"count/cronjobs.batch": "9"}}),
        config_map(mode="on"),
        secret(key="value"),
        deployment(),
        workload("DaemonSet", "agent", "agent:1"),
        workload("ReplicaSet", "bare", "bare:1"),
        workload("StatefulSet", "db", "db:1", volumeClaimTemplates=[claim(storageClassName=ns)]),
        obj("v1", "ReplicationController", "legacy", spec={"template": template}),
        obj("v1", "PodTemplate", "draft", template=template),
        pod("solo"),
        job("held") | {"spec": job()["spec"] | {"suspend": True}},
        obj("batch/v1", "CronJob", "nightly", spec=nightly),
        obj("apps/v1", "ControllerRevision", "first", revision=1, data={"a": "b"}),
        obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec={
            "scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}),
        obj("policy/v1", "PodDisruptionBudget", "web", spec={
            "minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}),
        obj("scheduling.k8s.io/v1", "PriorityClass", ns, value=5),
        obj("node.k8s.io/v1", "RuntimeClass", ns, handler="runc"),
        obj("coordination.k8s.io/v1", "Lease", "lock", spec={"holderIdentity": "me"}),
        obj(DEVICES, "DeviceClass", ns, spec={"selectors": [{"cel": {"expression": "true"}}]}),
        obj(DEVICES, "ResourceClaim", "gpu", spec=request),
        obj(DEVICES, "ResourceClaimTemplate", "gpu", spec={"spec": request}),
        obj(DEVICES, "ResourceSlice", ns, spec={
            "driver": "gpu.example", "pool": pool, "allNodes": True}),
    ]  # fmt: skip


def _network(ns):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    address = "192.0.2.1"  # Reserved for documentation. Nothing in the sandbox dials it.
    return [
        service(),
        service("node-port", type="NodePort"),
        service("balanced", type="LoadBalancer", externalTrafficPolicy="Local"),
        service("headless", clusterIP="None"),
        service("dual", ipFamilyPolicy="PreferDualStack"),
        obj("v1", "Service", "alias", spec={"type": "ExternalName", "externalName": "db.invalid"}),
        obj("v1", "Service", "outside", spec={"clusterIP": "None", "ports": [{"port": 80}]}),
        obj("v1", "Endpoints", "outside", subsets=[
            {"addresses": [{"ip": address}], "ports": [{"port": 80}]}]),
        obj("discovery.k8s.io/v1", "EndpointSlice", "by-hand", addressType="IPv4",
            endpoints=[{"addresses": [address]}]),
        obj(NETWORKING, "IngressClass", ns, spec={"controller": "example.com/ingress"}),
        obj(NETWORKING, "Ingress", "web", spec={"ingressClassName": ns, "defaultBackend": backend}),
        obj(NETWORKING, "NetworkPolicy", "deny", spec={"podSelector": {}}),
        obj(NETWORKING, "ServiceCIDR", ns, spec={"cidrs": ["10.96.200.0/28"]}),
        obj(NETWORKING, "IPAddress", address, spec={
            "parentRef": {"group": "example.com", "resource": "gateways", "name": ns}}),
    ]  # fmt: skip


def _storage(ns):
    driver = f"{ns}.example"
    source = {"persistentVolumeName": f"{ns}-absent"}
    return [
        obj(STORAGE, "StorageClass", ns, provisioner="kubernetes.io/no-provisioner"),
        volume(ns, ns, capacity={"storage": "2Gi"}),
        claim("provisioned"),
        obj(STORAGE, "CSIDriver", driver, spec={"attachRequired": False}),
        obj(STORAGE, "CSINode", ns, spec={"drivers": [{"name": driver, "nodeID": ns}]}),
        obj(STORAGE, "CSIStorageCapacity", "pool", storageClassName=ns, capacity="1Ti"),
        obj(STORAGE, "VolumeAttributesClass", ns, driverName=driver, parameters={"iops": "1"}),
        obj(STORAGE, "VolumeAttachment", ns, spec={
            "attacher": driver, "nodeName": ns, "source": source}),
    ]  # fmt: skip


def _access(ns):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    subjects = [{"kind": "ServiceAccount", "name": "robot", "namespace": ns}]
    token_for = {"annotations": {"kubernetes.io/service-account.name": "robot"}}
    gathers = {"clusterRoleSelectors": [{"matchLabels": {"part-of": ns}}]}
    return [
        obj("v1", "ServiceAccount", "robot", imagePullSecrets=[{"name": "login"}]),
        obj("v1", "Secret", "token", token_for, type="kubernetes.io/service-account-token"),
        obj(f"{RBAC}/v1", "Role", "reader", rules=rules),
        obj(f"{RBAC}/v1", "ClusterRole", f"{ns}-part", {"labels": {"part-of": ns}}, rules=rules),
        obj(f"{RBAC}/v1", "ClusterRole", ns, aggregationRule=gathers),
        obj(f"{RBAC}/v1", "RoleBinding", "reader", subjects=subjects,
            roleRef={"apiGroup": RBAC, "kind": "Role", "name": "reader"}),
        obj(f"{RBAC}/v1", "ClusterRoleBinding", ns, subjects=subjects,
            roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": ns}),
        obj("certificates.k8s.io/v1", "CertificateSigningRequest", ns, spec={
            "request": _signing_request(), "signerName": "example.com/none",
            "usages": ["client auth"]}),
    ]  # fmt: skip


def _extensions(ns):
    """Build webhooks and policies that match no request, and APIs that nothing uses."""
    hook = {
        "name": "hook.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1/never-called"},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    nothing = {"apiGroups": [ns], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}
    limited = {"limitResponse": {"type": "Reject"}, "nominalConcurrencyShares": 1}
    return [
        obj(ADMISSION, "MutatingWebhookConfiguration", ns, webhooks=[hook]),
        obj(ADMISSION, "ValidatingWebhookConfiguration", ns, webhooks=[hook]),
        obj(ADMISSION, "ValidatingAdmissionPolicy", ns, spec={
            "matchConstraints": {"resourceRules": [nothing]},
            "validations": [{"expression": "true"}]}),
        obj(ADMISSION, "ValidatingAdmissionPolicyBinding", ns, spec={
            "policyName": ns, "validationActions": ["Warn"]}),
        definition(f"{ns}.example"),
        obj("apiregistration.k8s.io/v1", "APIService", f"v1.{ns}.local.example", spec={
            "group": f"{ns}.local.example", "version": "v1",
            "groupPriorityMinimum": 1, "versionPriority": 1}),
        obj(FLOW_CONTROL, "PriorityLevelConfiguration", ns, spec={
            "type": "Limited", "limited": limited}),
        obj(FLOW_CONTROL, "FlowSchema", ns, spec={"priorityLevelConfiguration": {"name": ns}}),
    ]  # fmt: skip


def _signing_request():
    name = x509.Name.from_rfc4514_string("CN=robot")
    builder = x509.CertificateSigningRequestBuilder().subject_name(name)
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode()
