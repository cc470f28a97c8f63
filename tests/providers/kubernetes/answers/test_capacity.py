"""`capacity`, with and without a metrics API, beside kubectl's own sums."""

import json

from kconsole.providers.kubernetes.objects.gvk import POD_METRICS_API
from kconsole.sandbox.metrics import _definition
from tests.support.objects import deployment, obj


def asking(name, cpu, memory, **more):
    return deployment(
        name, container={"resources": {"requests": {"cpu": cpu, "memory": memory}}}, **more
    )


def test_requests_alone_rank_and_use_changes_the_order(kubectl, kconsole, kconsole_ns, ns):
    kubectl.start(
        asking("big", "1", "1Gi", replicas=2), asking("idle", "500m", "512Mi"), deployment("free")
    )
    kubectl.create(
        obj("v1", "ResourceQuota", "team", spec={"hard": {"requests.cpu": "3", "pods": "40"}})
    )
    kubectl.wait("quota/team", "jsonpath={.status.used.pods}=4")

    def entries(level):
        return json.loads(kconsole_ns("capacity", "--by", level, "-o", "json").out)

    assert [
        (each["name"], each["cpu"]["requested"], each["cpu"]["idle"])
        for each in entries("workload")
    ] == [
        ("big", 2, None),
        ("idle", 0.5, None),
        ("free", 0, None),
    ]
    text = kconsole_ns("capacity").out
    assert "requests.cpu 500m of 3, pods 36 of 40" in text and "by requests alone" in text
    described = kubectl("describe", "node", "sandbox-node")
    (node,) = (
        e
        for e in json.loads(kconsole("capacity", "--by", "node", "-o", "json").out)
        if e["name"] == "sandbox-node"
    )
    assert (
        f"{round(node['cpu']['requested'] * 1000)}m ("
        in described.partition("Allocated resources")[2]
    )

    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
    } | _definition(POD_METRICS_API)
    kubectl.create(crd)
    try:
        kubectl.wait(f"crd/{crd['metadata']['name']}", "condition=Established")
        usages = zip(
            kubectl.pods(),
            [("900m", "1Gi"), ("1100m", "1Gi"), ("200m", "100Mi"), ("10m", "12Mi")],
            strict=True,
        )
        for name, (cpu, memory) in usages:
            sample = obj(
                "metrics.k8s.io/v1beta1",
                "PodMetrics",
                name,
                containers=[{"usage": {"cpu": cpu, "memory": memory}}],
            )
            kubectl("create", "--raw", POD_METRICS_API.path(ns), "-f", "-", stdin=sample)
        assert [
            (each["name"], each["cpu"]["idle"], each["cpu"]["over"]) for each in entries("workload")
        ] == [
            ("idle", 0.49, 0),
            ("free", 0, 0.2),
            ("big", 0.1, 0.1),
        ]
    finally:
        kubectl("delete", f"crd/{crd['metadata']['name']}")
