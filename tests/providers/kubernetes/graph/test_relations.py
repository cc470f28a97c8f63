"""What refers to what."""

from kconsole.model.body import put
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.graph import Graph
from kconsole.providers.kubernetes.graph.relations import (
    RELATIONS,
    controller_of,
    edges_from,
    pod_selector,
    refs_from,
    workload_of,
)
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from tests.support.objects import deployment, obj
from tests.support.tables import table


def body(kind, metadata=None, **fields):
    version = f"{kind.group}/v1".lstrip("/")
    return obj(version, kind.kind, "it", {"namespace": "shop", **(metadata or {})}, **fields)


def to(verb, kind, name, namespace="shop", **more):
    return Edge(verb, ObjectRef(kind, namespace, name), **more)


def web(name="web", **more):
    return deployment(name, metadata={"namespace": "shop"}, **more)


def owned(kind, name, labels=None, *, controller=True):
    owner = {"apiVersion": body(kind)["apiVersion"], "kind": kind.kind, "name": name}
    metadata = {"ownerReferences": [owner | {"controller": controller}], "labels": labels or {}}
    return body(gvk.POD, metadata)


DEFAULT_ACCOUNT = to(Verb.RUNS_AS, gvk.SERVICE_ACCOUNT, "default", optional=True)
WEB_PODS = Edge(Verb.SELECTS, Selector(gvk.POD, "shop", "app=web"))
ALL_PODS = Edge(Verb.LIMITS, Selector(gvk.POD, "shop"))
CONTENTS = Edge(Verb.CONTAINS, Selector(namespace="it"))
HOOK = {"service": {"namespace": "ops", "name": "hook"}}
TO_HOOK = to(Verb.ROUTES_TO, gvk.SERVICE, "hook", "ops", key_or_port="443")
FAST = to(Verb.HAS_CLASS, gvk.STORAGE_CLASS, "fast", "", optional=True)
API = {"name": "api", "port": 80}
TO_API = to(Verb.ROUTES_TO, gvk.SERVICE, "api", key_or_port="80")
BOT = {"kind": "ServiceAccount", "name": "bot"}

KINDS = {
    "network policy": (
        body(gvk.NETWORK_POLICY, spec={"podSelector": {"matchLabels": {"app": "web"}}}),
        [Edge(Verb.ADMITS, Selector(gvk.POD, "shop", "app=web"))],
    ),
    "certificate": (
        body(
            GroupKind("cert-manager.io", "Certificate"),
            spec={"secretName": "tls", "issuerRef": {"kind": "ClusterIssuer", "name": "acme"}},
        ),
        [
            to(Verb.PRODUCES, gvk.SECRET, "tls"),
            to(Verb.DRAWS_ON, GroupKind("cert-manager.io", "ClusterIssuer"), "acme", ""),
        ],
    ),
    "external secret": (
        body(
            GroupKind("external-secrets.io", "ExternalSecret"),
            spec={"secretStoreRef": {"name": "vault"}},
        ),
        [
            to(Verb.PRODUCES, gvk.SECRET, "it"),
            to(Verb.DRAWS_ON, GroupKind("external-secrets.io", "SecretStore"), "vault"),
        ],
    ),
    "sealed secret": (
        body(GroupKind("bitnami.com", "SealedSecret")),
        [to(Verb.PRODUCES, gvk.SECRET, "it")],
    ),
    "Pod": (
        body(gvk.POD, spec={"nodeName": "n1"}),
        [DEFAULT_ACCOUNT, to(Verb.RUNS_ON, gvk.NODE, "n1", "", path=("spec", "nodeName"))],
    ),
    "Service": (body(gvk.SERVICE, spec={"selector": {"app": "web"}}), [WEB_PODS]),
    "Service with no selector": (body(gvk.SERVICE, spec={}), []),
    "PDB": (body(gvk.PDB, spec={"selector": {"matchLabels": {"app": "web"}}}), [WEB_PODS]),
    "claim": (
        body(gvk.PVC, spec={"storageClassName": "fast", "volumeName": "pv1"}),
        [FAST, to(Verb.BINDS, gvk.PV, "pv1", "", path=("spec", "volumeName"))],
    ),
    "claim that needs a volume made": (
        body(gvk.PVC, spec={"storageClassName": "fast"}),
        [to(Verb.HAS_CLASS, gvk.STORAGE_CLASS, "fast", "")],
    ),
    "Service with ports": (
        body(
            gvk.SERVICE,
            spec={
                "selector": {"app": "web"},
                "ports": [{"port": 1, "targetPort": "h"}, {"port": 2}],
            },
        ),
        [
            WEB_PODS,
            Edge(Verb.TARGETS_PORT, WEB_PODS.target, "h"),
            Edge(Verb.TARGETS_PORT, WEB_PODS.target, "2", optional=True),
        ],
    ),
    "ExternalName": (body(gvk.SERVICE, spec={"type": "ExternalName", "selector": {"a": "b"}}), []),
    "Ingress": (
        body(
            gvk.INGRESS,
            spec={
                "defaultBackend": {"service": {"name": "x", "port": {"name": "use-annotation"}}},
                "rules": [
                    {"http": {"paths": [{"backend": {"service": API | {"port": {"number": 80}}}}]}}
                ],
                "tls": [{"secretName": "cert"}],
            },
        ),
        [TO_API, to(Verb.READS, gvk.SECRET, "cert")],
    ),
    "Gateway": (
        body(gvk.GATEWAY, spec={"listeners": [{"tls": {"certificateRefs": [{"name": "cert"}]}}]}),
        [to(Verb.READS, gvk.SECRET, "cert")],
    ),
    **{
        kind.kind: (
            body(
                kind,
                spec={
                    "parentRefs": [{"name": "edge", "namespace": "ops"}],
                    "rules": [{"backendRefs": [API]}],
                },
            ),
            [to(Verb.ATTACHES_TO, gvk.GATEWAY, "edge", "ops"), TO_API],
        )
        for kind in gvk.GATEWAY_ROUTES
    },
    "claim of no class": (body(gvk.PVC, spec={"storageClassName": ""}), []),
    "volume": (
        body(
            gvk.PV,
            spec={"storageClassName": "fast", "claimRef": {"namespace": "db", "name": "data"}},
        ),
        [FAST, to(Verb.RESERVED_FOR, gvk.PVC, "data", "db", path=("spec", "claimRef"))],
    ),
    "token": (
        body(gvk.SECRET, {"annotations": {"kubernetes.io/service-account.name": "bot"}}),
        [to(Verb.TOKEN_FOR, gvk.SERVICE_ACCOUNT, "bot")],
    ),
    "account's pull secret": (
        body(gvk.SERVICE_ACCOUNT, imagePullSecrets=[{"name": "pull"}]),
        [to(Verb.USES, gvk.SECRET, "pull")],
    ),
    "account": (
        body(gvk.SERVICE_ACCOUNT, secrets=[{"name": "token"}]),
        [to(Verb.HAS_TOKEN, gvk.SECRET, "token", path=("secrets",))],
    ),
    "RoleBinding": (
        body(
            gvk.ROLE_BINDING,
            roleRef={"kind": "Role", "name": "read"},
            subjects=[BOT, {"kind": "User", "name": "ann"}],
        ),
        [to(Verb.GRANTS, gvk.ROLE, "read"), to(Verb.GRANTS_TO, gvk.SERVICE_ACCOUNT, "bot")],
    ),
    "ClusterRoleBinding": (
        body(
            gvk.CLUSTER_ROLE_BINDING,
            roleRef={"kind": "ClusterRole", "name": "view"},
            subjects=[BOT | {"namespace": "ops"}],
        ),
        [
            to(Verb.GRANTS, gvk.CLUSTER_ROLE, "view", ""),
            to(Verb.GRANTS_TO, gvk.SERVICE_ACCOUNT, "bot", "ops"),
        ],
    ),
    "autoscaler": (
        body(
            gvk.HPA,
            spec={"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
        ),
        [to(Verb.SCALES, gvk.DEPLOYMENT, "web")],
    ),
    "autoscaler that gives no group": (
        body(gvk.HPA, spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}}),
        [to(Verb.SCALES, gvk.DEPLOYMENT, "web")],
    ),
    "autoscaler of OpenShift 3": (
        body(
            gvk.HPA,
            spec={
                "scaleTargetRef": {"apiVersion": "v1", "kind": "DeploymentConfig", "name": "web"}
            },
        ),
        [to(Verb.SCALES, gvk.DEPLOYMENT_CONFIG, "web")],
    ),
    "mutating webhook": (body(gvk.MUTATING_WEBHOOKS, webhooks=[{"clientConfig": HOOK}]), [TO_HOOK]),
    "validating webhook": (
        body(gvk.VALIDATING_WEBHOOKS, webhooks=[{"clientConfig": HOOK}]),
        [TO_HOOK],
    ),
    "APIService": (body(gvk.API_SERVICE, spec=HOOK), [TO_HOOK]),
    "local APIService": (body(gvk.API_SERVICE, spec={}), []),
    "quota": (body(gvk.RESOURCE_QUOTA), [ALL_PODS]),
    "LimitRange": (body(gvk.LIMIT_RANGE), [ALL_PODS]),
    "Namespace": (body(gvk.NAMESPACE), [CONTENTS]),
    "Project": (body(gvk.PROJECT), [CONTENTS]),
    "CRD": (
        body(gvk.CRD, spec={"group": "example.com", "names": {"kind": "Kiln"}}),
        [Edge(Verb.DEFINES, Selector(GroupKind("example.com", "Kiln")))],
    ),
    "another group's Service": (
        body(GroupKind("example.com", "Service"), spec={"selector": {"app": "web"}}),
        [],
    ),
}

TEMPLATES = {
    "priority": (
        web(pod={"priorityClassName": "x"}),
        to(Verb.HAS_CLASS, gvk.PRIORITY_CLASS, "x", ""),
    ),
    "runtime": (web(pod={"runtimeClassName": "x"}), to(Verb.HAS_CLASS, gvk.RUNTIME_CLASS, "x", "")),
    "pull secret": (
        web(pod={"imagePullSecrets": [{"name": "x"}]}),
        to(Verb.PULLS_WITH, gvk.SECRET, "x", optional=True),
    ),
    "claim": (
        web(pod={"volumes": [{"persistentVolumeClaim": {"claimName": "x"}}]}),
        to(Verb.MOUNTS, gvk.PVC, "x"),
    ),
    "secret volume": (
        web(pod={"volumes": [{"secret": {"secretName": "x"}}]}),
        to(Verb.READS, gvk.SECRET, "x"),
    ),
    "projected volume": (
        web(pod={"volumes": [{"projected": {"sources": [{"configMap": {"name": "x"}}]}}]}),
        to(Verb.READS, gvk.CONFIG_MAP, "x"),
    ),
    "one key": (
        web(container={"env": [{"valueFrom": {"secretKeyRef": {"name": "x", "key": "k"}}}]}),
        to(Verb.READS, gvk.SECRET, "x", key_or_port="k"),
    ),
    "optional envFrom of an init container": (
        web(
            pod={
                "initContainers": [{"envFrom": [{"configMapRef": {"name": "x", "optional": True}}]}]
            }
        ),
        to(Verb.READS, gvk.CONFIG_MAP, "x", optional=True),
    ),
    "claim template": (web(volumeClaimTemplates=[{"spec": {"storageClassName": "fast"}}]), FAST),
}


@table("source, edges", KINDS)
def test_each_kind_has_its_edges(source, edges):
    assert set(edges_from(source)) == set(edges)


def test_every_kind_with_relations_has_a_row_above():
    assert set(RELATIONS) <= {GroupKind.of(source) for source, _ in KINDS.values()}


@table("source, edge", TEMPLATES)
def test_a_pod_template_refers_to_what_it_names(source, edge):
    assert set(edges_from(source)) == {DEFAULT_ACCOUNT, WEB_PODS, edge}


TEMPLATE = {"template": {"spec": {"serviceAccountName": "bot", "containers": []}}}


@table(
    "source",
    {
        "CronJob": body(gvk.CRON_JOB, spec={"jobTemplate": {"spec": TEMPLATE}}),
        "PodTemplate": body(GroupKind("", "PodTemplate"), **TEMPLATE),
        "custom workload": body(GroupKind("example.com", "Kiln"), spec=TEMPLATE),
    },
)
def test_a_pod_template_is_found_in_any_kind(source):
    assert refs_from(source, Verb.RUNS_AS) == [ObjectRef(gvk.SERVICE_ACCOUNT, "shop", "bot")]


def every_path(node, path=()):
    if isinstance(node, dict | list):
        for step in node if isinstance(node, dict) else range(len(node)):
            yield (*path, step)
            yield from every_path(node[step], (*path, step))


@table("source", {name: row[0] for name, row in (KINDS | TEMPLATES).items()})
def test_a_wrong_type_anywhere_in_a_file_gives_only_edges_that_name_text(source):
    for path in every_path(source):
        for wrong in (None, 7, "text", [7], {"a": [7]}):
            for edge in set(edges_from(put(source, path, wrong), source=ObjectRef.of(source))):
                assert isinstance(edge.target.namespace, str)
                assert isinstance(getattr(edge.target, "name", ""), str)


@table(
    "pod, workload",
    {
        "Deployment": (
            owned(gvk.REPLICA_SET, "web-5d", {"pod-template-hash": "5d"}),
            (gvk.DEPLOYMENT, "shop", "web"),
        ),
        "bare ReplicaSet": (owned(gvk.REPLICA_SET, "web"), (gvk.REPLICA_SET, "shop", "web")),
        "DeploymentConfig": (
            owned(gvk.REPLICATION_CONTROLLER, "web-1", {"deploymentconfig": "web"}),
            (gvk.DEPLOYMENT_CONFIG, "shop", "web"),
        ),
        "static pod": (owned(gvk.NODE, "n1"), (gvk.NODE, "", "n1")),
        "an owner that is no controller": (
            owned(gvk.JOB, "x", controller=False),
            (gvk.POD, "shop", "it"),
        ),
    },
)
def test_a_pod_belongs_to_the_workload_that_made_it(pod, workload):
    assert workload_of(pod) == workload


def test_a_workload_has_a_selector_and_no_controller():
    assert (pod_selector(web()), controller_of(web())) == ("app=web", None)


def test_the_graph_names_each_reader_once_in_order():
    reads = {"envFrom": [{"secretRef": {"name": "login"}}] * 2}
    graph = Graph([web("b", container=reads), web("c"), web("a", container=reads)])
    login = ObjectRef(gvk.SECRET, "shop", "login")
    assert [source.name for source in graph.sources(Verb.READS, login)] == ["b", "a"]
    assert graph.sources(Verb.MOUNTS, login) == []
    assert graph.sources(Verb.READS, login._replace(namespace="ops")) == []
