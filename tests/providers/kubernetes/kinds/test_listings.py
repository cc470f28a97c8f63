"""How people name and browse each kind."""

from kconsole.providers.kubernetes.kinds.listings import common_first, kind_of
from kconsole.providers.kubernetes.objects.gvk import APIResource
from tests.support.tables import table


def api(group, kind, plural, verbs=("create",), **more):
    return APIResource(group, "v1", kind, plural, namespaced=True, verbs=frozenset(verbs), **more)


def test_a_kind_answers_to_kubectls_names():
    kind = kind_of(api("apps", "Deployment", "deployments", short_names=("deploy",)))
    assert {"deploy", "deployment", "deployments.apps", "deployments.v1.apps"} <= set(kind.aliases)


@table(
    "resource, title, generated",
    {
        "a plural in ies": (
            api("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
            "NetworkPolicies",
            False,
        ),
        "an irregular plural": (api("example.com", "Mouse", "mice"), "Mice", False),
        "made by Kubernetes": (api("", "Event", "events"), "Events", True),
        "read only": (api("metrics.k8s.io", "PodMetrics", "pods", verbs=["get"]), "Pods", True),
    },
)
def test_a_kind_has_a_title_and_knows_who_makes_it(resource, title, generated):
    assert (kind_of(resource).title, kind_of(resource).generated) == (title, generated)


def test_a_common_kind_wins_a_shared_name():
    custom, core = api("example.com", "Service", "services"), api("", "Service", "services")
    assert common_first([custom, core]) == [core, custom]
