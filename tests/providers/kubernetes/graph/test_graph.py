"""Which edges hold, and what a selector matches."""

from kconsole.providers.kubernetes.graph.graph import Graph, Vertex
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches
from tests.support.incidents import STATIC_VOLUME, budget, ingress, pod, reads, webhook
from tests.support.objects import claim, config_map, deployment, job, obj, secret, service
from tests.support.tables import table

LISTED = (gvk.POD, gvk.CONFIG_MAP, gvk.SECRET, gvk.SERVICE, gvk.STORAGE_CLASS)
READER = deployment(container=reads("configMap", "settings", key="a"))
HTTP = deployment(container={"ports": [{"name": "http", "containerPort": 8080}]})
WEB_POD = pod(metadata={"labels": {"app": "web"}})
MANUAL = claim(storageClassName="manual")


def volume(claim_name=None):
    reserved = {"claimRef": {"namespace": "", "name": claim_name}} if claim_name else {}
    return obj("v1", "PersistentVolume", "pv", spec=STATIC_VOLUME | reserved)


def to_port(port):
    return service(ports=[{"port": 80, "targetPort": port}])


def breaks(graph, source):
    return [found.message for _, found in graph.broken_edges(Vertex.of(source))]


@table(
    "source, others, expected",
    {
        "an object": (READER, [], "ConfigMap settings does not exist"),
        "a key": (READER, [config_map(b="1")], "ConfigMap settings has no key a"),
        "a key that is there": (READER, [config_map(a="1")], ""),
        "stringData": (deployment(container=reads("secret", "login", key="a")), [secret(a="")], ""),
        "optional": (deployment(container=reads("secret", "x", optional=True)), [], ""),
        "a kind that was not read": (deployment(pod={"serviceAccountName": "bot"}), [], ""),
        "a selector": (service(), [deployment("api")], "Service web selects no pods (app=web)"),
        "a template at zero": (service(), [deployment(replicas=0)], ""),
        "a bare pod": (service(), [WEB_POD], ""),
        "a pod that has ended": (
            budget(),
            [WEB_POD | {"status": {"phase": "Succeeded"}}],
            "PodDisruptionBudget web selects no pods (app=web)",
        ),
        "a named port": (to_port("http"), [HTTP], ""),
        "a misspelt port": (
            to_port("htp"),
            [HTTP],
            "Service web targets port htp, which its pods do not declare, only http",
        ),
        "a number, where none is declared": (to_port(81), [deployment()], ""),
        "a Service's port": (ingress(port=81), [service()], "Service web has no port 81"),
        "any port of an ExternalName": (ingress(port=81), [service(type="ExternalName")], ""),
        "a webhook": (webhook(""), [], "Service web does not exist"),
        "a class": (MANUAL, [], "StorageClass manual does not exist"),
        "the class of a free volume": (MANUAL, [volume()], ""),
        "the class of its own volume": (MANUAL, [volume("data")], ""),
        "the class of another's volume": (
            MANUAL,
            [volume("other")],
            "StorageClass manual does not exist",
        ),
    },
)
def test_an_edge_breaks_only_where_that_is_known(source, others, expected):
    graph = Graph([source, *others])
    graph.fully_listed.update((kind, "") for kind in LISTED)
    assert breaks(graph, source) == ([expected] if expected else [])


def test_the_keys_of_an_object_listed_by_its_metadata_are_not_judged():
    graph = Graph()
    graph.add(Vertex.of(config_map(), metadata_only=True))
    graph.fully_listed.add((GroupKind("", "ConfigMap"), ""))
    assert breaks(graph, READER) == []


@table(
    "body, active",
    {
        "running": (deployment(), True),
        "at zero": (deployment(replicas=0), False),
        "complete": (
            job() | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}},
            False,
        ),
        "deleted": (config_map(metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}), False),
    },
)
def test_an_object_that_needs_nothing_now_is_inactive(body, active):
    assert Vertex.of(body).is_in_use is active


@table(
    "operator, values, expected",
    {
        "in": ("In", ["a", "b"], True),
        "in others": ("In", ["b", "c"], False),
        "not in": ("NotIn", ["a"], False),
        "not in others": ("NotIn", ["b"], True),
        "exists": ("Exists", None, True),
        "does not exist": ("DoesNotExist", None, False),
    },
)
def test_a_selector_matches_as_the_server_would(operator, values, expected):
    term = {"key": "x.io/tier", "operator": operator, "values": values}
    selector = label_selector({"matchLabels": {"app": "web"}, "matchExpressions": [term]})
    assert matches(selector, {"app": "web", "x.io/tier": "a"}) is expected
    assert not matches(selector, {"app": "api", "x.io/tier": "a"})
