"""Measures `who-can`, `rights` and `reach` beside the listing of the objects that they judge."""

from collections.abc import Iterator

from benchmarks.bench import KCONSOLE, Bench, Figure, deployment, run_concurrently
from kconsole.model.body import Body
from kconsole.sandbox.pod_life import settled_status

_NAMESPACE = "crowded"
_BINDINGS, _ROLES, _POLICIES, _REPLICAS = 2000, 200, 500, 20
_RBAC = "rbac.authorization.k8s.io"


def answers(bench: Bench) -> Iterator[Figure]:
    """Time each question beside a list of the bindings or policies that bear on it."""
    bench.ensure_deployments(_NAMESPACE, 2)
    bench.run_async(bench.create("serviceaccounts", _named("v1", "default")))
    for create, count in (
        (_create_role, _ROLES),
        (_create_binding, _BINDINGS),
        (_create_policy, _POLICIES),
        (_create_pod, 2 * _REPLICAS),
    ):
        bench.run_async(run_concurrently(lambda n, create=create: create(bench, n), range(count)))
    routing = {"selector": {"app": "app-00001"}, "ports": [{"port": 8080}]}
    bench.run_async(bench.create("services", _named("v1", "api", spec=routing)))
    for work, arguments, listed in (
        ("2,000 bindings", ("who-can", "get", "secrets"), "rolebindings"),
        ("2,000 bindings", ("rights", "group/team-7"), "rolebindings"),
        ("500 policies", ("reach", "deploy/app-00000", "svc/api:8080"), "networkpolicies"),
    ):
        peer = f"kubectl get {listed} -o json"
        figure = Figure(f"`kconsole {arguments[0]}` on {work}", "s", 2, peer)
        # This one pays for Python's start on both sides.
        export = ("describe", listed, "-o", "json")
        alike = Figure(figure.work, "s", 2, f"kconsole {' '.join(export)}", figure.ours)
        for _ in bench.rounds:
            ours = bench.measure(KCONSOLE, *arguments, "-n", _NAMESPACE)
            theirs = bench.measure(bench.tools / "kubectl", *peer.split()[1:], "-n", _NAMESPACE)
            figure.add(ours.seconds, theirs.seconds)
            alike.theirs.append(bench.measure(KCONSOLE, *export, "-n", _NAMESPACE).seconds)
        yield from (figure, alike)


def _named(api_version: str, name: str, **fields: object) -> Body:
    metadata = {"name": name, "namespace": _NAMESPACE}
    return {"apiVersion": api_version, "metadata": metadata, **fields}


async def _create_role(bench: Bench, number: int) -> None:
    resources = ["pods", "configmaps", *(["secrets"] if number % 4 == 0 else [])]
    rules = [
        {"apiGroups": [""], "resources": resources, "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "patch"]},
    ]
    await bench.create("roles", _named(f"{_RBAC}/v1", f"role-{number}", rules=rules))


async def _create_binding(bench: Bench, number: int) -> None:
    role = {"apiGroup": _RBAC, "kind": "Role", "name": f"role-{number % _ROLES}"}
    subjects = [
        {"kind": "ServiceAccount", "name": f"account-{number}"},
        {"kind": "Group", "name": f"team-{number % 50}"},
    ]
    binding = _named(f"{_RBAC}/v1", f"binding-{number}", roleRef=role, subjects=subjects)
    await bench.create("rolebindings", binding)


async def _create_policy(bench: Bench, number: int) -> None:
    """Create a policy that selects every pod, so that none can be skipped."""
    peers = [{"podSelector": {"matchLabels": {"app": f"app-{n:05}"}}} for n in (number, number + 1)]
    ports = [{"port": 8080}, {"port": 53, "protocol": "UDP"}]
    spec = {
        "podSelector": {},
        "ingress": [{"from": peers, "ports": ports}],
        "egress": [{"to": peers if number else [{"namespaceSelector": {}}], "ports": ports}],
    }
    policy = _named("networking.k8s.io/v1", f"policy-{number}", spec=spec)
    await bench.create("networkpolicies", policy)


async def _create_pod(bench: Bench, number: int) -> None:
    template = deployment(_NAMESPACE, number % 2)["spec"]["template"]
    spec = template["spec"] | {"nodeName": "node", "restartPolicy": "Always"}
    pod = _named("v1", f"pod-{number}", spec=spec)
    pod["metadata"] |= template["metadata"]
    await bench.create("pods", pod, settled_status(pod))
