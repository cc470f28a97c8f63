"""Where a pod fits, beside the real scheduler's verdict."""

import os
import random
from collections import Counter

import pytest

from kconsole.providers.kubernetes.scheduling.demand import Demand, Offer
from kconsole.providers.kubernetes.scheduling.fit import Misfit, Nodes
from kconsole.providers.kubernetes.scheduling.pod_resources import requests_of
from kconsole.sandbox.sandbox import Sandbox
from tests.support.objects import obj
from tests.support.tables import table

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PODS_IN_A_ROUND = 30


def asking(cpu, name="app", **more):
    return {"name": name, "image": "app:1", "resources": {"requests": {"cpu": cpu}}, **more}


SIDECAR = asking("1", restartPolicy="Always")


@table(
    "spec, cores",
    {
        "containers add up": ({"containers": [asking("100m"), asking("400m")]}, 0.5),
        "an init container alone": (
            {"containers": [asking("1")], "initContainers": [asking("3")]},
            3,
        ),
        "a sidecar beside both": (
            {"containers": [asking("1")], "initContainers": [SIDECAR, asking("3")]},
            4,
        ),
        "a limit without a request": ({"containers": [{"resources": {"limits": {"cpu": 2}}}]}, 2),
        "the pod's own": ({"containers": [asking("1")], "resources": {"requests": {"cpu": 2}}}, 2),
        "overhead": ({"containers": [asking("1")], "overhead": {"cpu": "250m"}}, 1.25),
    },
)
def test_a_pod_asks_for_the_most_that_it_uses_at_once(spec, cores):
    assert requests_of(spec) == {"cpu": cores}


def random_node(rng, name):
    labels = {"host": name, "zone": rng.choice("ab"), "size": str(rng.randint(1, 4))}
    labels |= {"disk": rng.choice(["ssd", "hdd"])} if rng.random() < 0.7 else {}
    effect = rng.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
    taints = [{"key": "team", "value": rng.choice("xy"), "effect": effect}]
    spec = {"taints": taints if rng.random() < 0.3 else [], "unschedulable": rng.random() < 0.15}
    room = {"cpu": str(rng.choice([1, 2, 4])), "memory": "4Gi", "pods": str(rng.choice([3, 20]))}
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return obj("v1", "Node", name, {"labels": labels}, spec=spec, status=status)


def random_pod(rng, name):
    def expression():
        key, operator, values = rng.choice(
            [
                ("zone", "In", ["a"]),
                ("disk", "NotIn", ["ssd"]),
                ("disk", "Exists", []),
                ("disk", "DoesNotExist", []),
                ("size", "Gt", ["2"]),
                ("size", "Lt", ["2"]),
            ]
        )
        return {"key": key, "operator": operator, "values": values}

    def term():
        selector = {"matchLabels": {"app": rng.choice("pq")}}
        return {"labelSelector": selector, "topologyKey": rng.choice(["host", "zone"])}

    def sometimes(chance, **fields):
        return fields if rng.random() < chance else {}

    terms = [{"matchExpressions": [expression(), expression()][: rng.randint(1, 2)]} for _ in "12"]
    toleration = rng.choice([{"operator": "Exists"}, {"key": "team", "value": "x"}])
    spread = term() | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    port = sometimes(0.2, ports=[{"containerPort": 80, "hostPort": 80}])
    spec = {
        "containers": [asking(rng.choice(["100m", "300m", "700m", "3"]), **port)],
        "affinity": sometimes(0.3, nodeAffinity={REQUIRED: {"nodeSelectorTerms": terms}})
        | sometimes(0.2, podAntiAffinity={REQUIRED: [term()]})
        | sometimes(0.15, podAffinity={REQUIRED: [term()]}),
        **sometimes(0.2, initContainers=[asking("1500m", "init")]),
        **sometimes(0.25, nodeSelector={"disk": "ssd"}),
        **sometimes(0.3, tolerations=[toleration]),
        **sometimes(0.2, topologySpreadConstraints=[spread]),
    }
    return obj("v1", "Pod", name, {"labels": {"app": rng.choice("pq")}}, spec=spec)


@pytest.mark.cluster
def test_a_pod_is_scheduled_where_it_was_said_to_fit_and_nowhere_else(use_sandbox):
    seen = Counter()
    with Sandbox(delay=0.1) as box:
        kubectl = use_sandbox(box)
        kubectl("taint", "node", "--all", "team=z:NoSchedule")
        kubectl.wait("serviceaccount/default", "create")
        for seed in range(int(os.environ.get("KCONSOLE_TEST_SEEDS", "3"))):
            rng = random.Random(seed)
            made = [random_node(rng, f"n{seed}-{n}") for n in range(5)]
            kubectl.create(*made)
            for node in made:  # The server has tainted each as not ready.
                kubectl.patch(f"node/{node['metadata']['name']}", {"spec": node["spec"]})
            nodes = Nodes(map(Offer.of, kubectl.get("nodes")["items"]))
            for number in range(PODS_IN_A_ROUND):
                pod = random_pod(rng, f"p{seed}-{number}")
                kubectl.create(pod)
                while not (pod := kubectl.get("pod", pod["metadata"]["name"]))["status"].get(
                    "conditions"
                ):
                    pass
                misfits, chosen = nodes.misfits(Demand.of(pod)), pod["spec"].get("nodeName")
                fitting = [name for name, misfit in misfits.items() if misfit is None]
                assert chosen in fitting if chosen else not fitting, (seed, pod, misfits)
                seen.update([bool(chosen), *misfits.values()])
                if chosen:
                    nodes.place(Demand.of_placed(pod), chosen)
                else:
                    kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false")
            kubectl("delete", "pods", "--all", "--force", "--wait=false")
            kubectl("delete", "nodes", "-l", "host")
    assert min(seen[True], seen[False]) > 15
    assert set(Misfit) - set(seen) == {Misfit.VOLUME, Misfit.UNWELL}
