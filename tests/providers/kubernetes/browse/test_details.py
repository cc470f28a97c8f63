"""What the details of each kind say, on objects that the server has defaulted."""

import asyncio
import json
from contextlib import aclosing

import pytest

from kconsole.display.details import details_lines
from kconsole.display.lines import text_of
from kconsole.model.state import Address
from kconsole.workspace.kind_names import find_kind
from tests.support.incidents import DATA, PORT, autoscaler, cron_job, ingress, pod, reads
from tests.support.network import pods_of, policy, tls_secret
from tests.support.objects import claim, config_map, deployment, job, obj, secret, service, workload
from tests.support.rbac import binding, role, rule

RICH = {
    **PORT,
    **reads("secret", "login", key="pw"),
    "args": ["--name", "two words"],
    "resources": {"requests": {"cpu": "250m"}, "limits": {"memory": "64Mi"}},
    "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}, "initialDelaySeconds": 3},
    "volumeMounts": [{"name": "v", "mountPath": "/data", "readOnly": True}],
}
READER = role("reader", rule("get,patch", "pods,deployments/scale", "apps", "web")) | {
    "kind": "Role"
}
AS_ROLE_BINDING = {"kind": "RoleBinding"}
PEERS = [pods_of("cart"), {"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16"]}}]
CASES = {
    "pod": (
        [claim(), secret(pw="hunter2"), pod(image="a:leak", container=RICH, **DATA)],
        "is killed for using too much memory",
        "Last state OOMKilled, exit code 137",
        "Restarts 3",
        "Args --name 'two words'",
        "Ports http 8080/TCP",
        "Requests cpu 250m",
        "Limits memory 64Mi",
        "Readiness GET /ready on port http, after 3s, every 10s",
        "A: key pw of secret login",
        "Mounts /data from v, read-only",
        "v PersistentVolumeClaim data",
        "QoS class Burstable",
    ),
    "deployment": (
        [deployment(image="web:crash", replicas=2)],
        "2 wanted, 0 ready, 2 up to date",
        "RollingUpdate, maxUnavailable 25%",
        "0/1 CrashLoopBackOff, 3 restarts",
        "×3 BackOff: pod web-",
    ),
    "service": (
        [deployment(), service(ports=[{"port": 80, "targetPort": 8080}])],
        "Endpoints 1 ready, of 1 selected pods",
        "Selector app=web",
        "80/TCP → 8080",
    ),
    "ingress": ([ingress(tls=[{"secretName": "tls"}])], "all else → web:80", "*, with secret tls"),
    "pvc": ([pod(**DATA), claim()], "Phase Bound", "Size 1Gi", "ReadWriteOnce", "solo 1/1 Running"),
    "job": ([job(image="m:crash")], "0 succeeded, 1 failed", "BackoffLimitExceeded"),
    "cronjob": ([cron_job("n:1")], "Schedule 0 0 29 2 *", "Last run never", "Image n:1"),
    "hpa": ([autoscaler()], "Scales Deployment web", "from 1 to 3", "cpu: unknown, target 80%"),
    "configmap": ([config_map(conf="one\ntwo")], "conf one two"),
    "secret": ([secret(pw="hunter2")], "Type Opaque", "pw 7 bytes"),
    "secrets": (
        [tls_secret("tls", "shop.example.com", "*.example.org", days=3)],
        "Names shop.example.com *.example.org",
        "Issuer itself",
        "UTC, in 2d",
    ),
    "role": ([READER], "deployments.apps/scale named web get, patch", "pods.apps named web get"),
    "rolebinding": (
        [READER, binding("b", READER, "ServiceAccount/ci", "Group/devs") | AS_ROLE_BINDING],
        "Role Role reader",
        "/ci Group devs",
        "deployments.apps/scale named web get, patch",
    ),
    "netpol": (
        [
            deployment(),
            policy(
                app="web",
                ingress=[{"from": PEERS, "ports": [{"port": 80, "endPort": 90}]}],
                egress=[],
            ),
        ],
        "Isolates pods with app=web",
        "from pods with app=cart in this namespace, on 80-90/TCP",
        "from 10.0.0.0/8 except 10.1.0.0/16, on 80-90/TCP",
        "Egress admits nothing",
        "1/1 Running",
    ),
    "lease": (
        [obj("coordination.k8s.io/v1", "Lease", "l", spec={"holderIdentity": "me"})],
        "Spec holderIdentity: me",
    ),
}


async def details_until(workspace, kind_name, namespace, name, wanted):
    """Return the details as one line of text, once they hold all that is wanted."""
    target = await workspace.targets.open()
    kind = await find_kind(workspace.targets, kind_name)
    resource = await target.read(kind, Address("", kind.group, kind.name, namespace, name))
    text = ""
    try:
        async with asyncio.timeout(45), aclosing(target.details(resource)) as updates:
            async for sections in updates:
                lines = details_lines(resource.address, (), sections)
                text = " ".join(" ".join(text_of(each) for each, _ in lines).split())
                if all(part in text for part in wanted):
                    return text
    except TimeoutError:
        pytest.fail(f"{[part for part in wanted if part not in text]} not in {text}")


@pytest.mark.parametrize("kind", CASES)
async def test_details_say_what_people_read_describe_for(kind, kubectl, ns, workspace):
    objects, *wanted = CASES[kind]
    kubectl.wait("serviceaccount/default", "create")
    kubectl.apply(*objects)  # kubectl's annotation then holds a copy of each, secrets and all.
    text = await details_until(workspace, kind, ns, objects[-1]["metadata"]["name"], wanted)
    assert "hunter2" not in text
    assert "the-private-key" not in text
    assert "aHVudGVyMg" not in text


@pytest.mark.parametrize(("kind_name", "name"), [("sts", "web"), ("pod", "web-0")])
async def test_a_secret_that_comes_while_details_are_open_is_masked(
    kind_name, name, kubectl, ns, workspace
):
    place = ["spec", "template", "spec", "containers", {"name": "app"}, "env", {"name": "KEY"}]
    marked = {"annotations": {"kconsole/secret-fields": json.dumps([[*place, "value"]])}}
    env = {"env": [{"name": "KEY", "value": "hunter2"}]}
    kubectl.start(workload("StatefulSet", "web", "web:1"))
    target = await workspace.targets.open()
    kind = await find_kind(workspace.targets, kind_name)
    resource = await target.read(kind, Address("", kind.group, kind.name, ns, name))
    async with asyncio.timeout(45), aclosing(target.details(resource)) as updates:
        await anext(updates)
        kubectl.patch("sts/web", workload("StatefulSet", "web", "web:1", env, metadata=marked))
        while "KEY=" not in (text := str(await anext(updates))):
            pass
    assert "hunter2" not in text


async def test_a_static_pod_has_the_kubelets_events(kubectl, ns, workspace):
    mirror = {"annotations": {"kubernetes.io/config.mirror": "hash"}}
    about = {"kind": "Pod", "namespace": ns, "name": "solo", "uid": "hash"}
    kubectl.create(
        obj("v1", "Event", "e", involvedObject=about, reason="Unhealthy", message="no answer"),
        pod(metadata=mirror, nodeName="elsewhere"),
    )
    try:
        await details_until(workspace, "pod", ns, "solo", ["Unhealthy: no answer"])
    finally:
        kubectl("delete", "pod", "solo", "--force", "--ignore-not-found")


async def test_a_node_has_its_taints_its_allocation_and_the_kubelets_events(kubectl, ns, workspace):
    size = {"cpu": "4", "memory": "8Gi", "pods": "10"}
    taint = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
    status = {"capacity": size, "allocatable": size}
    setup = {"name": "setup", "image": "s:1", "resources": {"requests": {"cpu": "2"}}}
    main = {"resources": {"requests": {"cpu": "1", "memory": "2Gi"}}}
    about = {"kind": "Node", "name": ns, "uid": ns}
    kubectl.wait("serviceaccount/default", "create")
    kubectl.create(
        obj("v1", "Node", ns, spec={"taints": [taint], "unschedulable": True}, status=status),
        pod(container=main, nodeName=ns, initContainers=[setup]),
    )
    kubectl.namespace = "default"
    kubectl.create(obj("v1", "Event", ns, involvedObject=about, reason="Rebooted", message="boot"))
    wanted = [
        "Cordoned yes",
        "gpu=yes:NoSchedule",
        "cpu 4 4 2 (50%)",
        "2Gi (25%)",
        "Rebooted: boot",
    ]
    try:
        await details_until(workspace, "node", "", ns, wanted)
        assert "2 (50%)" in kubectl("describe", "node", ns)
    finally:
        kubectl("delete", "node", ns)
