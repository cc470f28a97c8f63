"""What each suggested fix changes in a manifest, and that it changes nothing else."""

from kconsole.providers.kubernetes.objects import gvk
from tests.support.objects import config_map, deployment, service
from tests.support.scans import deleted, is_, node, pod, problems, unschedulable, with_metadata
from tests.support.tables import table

LISTED = (gvk.CONFIG_MAP, gvk.SERVICE)
SETTINGS = config_map("settings") | {"data": {"colour": "red"}}
CORDONED = node(is_("Ready", True)) | {"spec": {"unschedulable": True, "podCIDR": "10.0.0.0/24"}}


def reading(name, key="colour"):
    """Build a workload that reads a key, and has both words as plain values too."""
    source = {"configMapKeyRef": {"name": name, "key": key}}
    env = [
        {"name": "A", "valueFrom": source},
        {"name": "B", "value": "setings"},
        {"name": "C", "value": "color"},
    ]
    return deployment(container={"env": env})


def calling(url, variable="DB"):
    return deployment("shop", container={"env": [{"name": variable, "value": url}]})


def selecting(app):
    body = service()
    return body | {"spec": body["spec"] | {"selector": {"app": app}}}


@table(
    "broken, others, mended",
    {
        "a name": (reading("setings"), [SETTINGS], reading("settings")),
        "a key": (reading("settings", "color"), [SETTINGS], reading("settings")),
        "a label": (selecting("webb"), [pod(is_("Ready", True))], selecting("web")),
        "a host": (
            calling("http://ordes:80/ordes-list"),
            [service("orders")],
            calling("http://orders:80/ordes-list"),
        ),
        "a host that is also the scheme and the path": (
            calling("postgres://postgres:5432/postgres"),
            [service("postgresql", [{"port": 5432}])],
            calling("postgres://postgresql:5432/postgres"),
        ),
        "a host that is also the user": (
            calling("pg://ordes:ordes@ordes.test.svc:80"),
            [with_metadata(service("orders"), namespace="test")],
            calling("pg://ordes:ordes@orders.test.svc:80"),
        ),
        "a port that another host has too": (
            calling("example.com:81,orders:81"),
            [service("orders")],
            calling("example.com:81,orders:80"),
        ),
        "a port that the scheme implies": (
            calling("http://orders/80"),
            [service("orders", [{"port": 8080}])],
            calling("http://orders:8080/80"),
        ),
        "a host by itself": (
            calling("ordes", variable="DB_HOST"),
            [service("orders")],
            calling("orders", variable="DB_HOST"),
        ),
        "a cordon": (CORDONED, [unschedulable()], CORDONED | {"spec": {"podCIDR": "10.0.0.0/24"}}),
    },
)
def test_a_fix_mends_the_fault_alone_and_only_once(broken, others, mended):
    (fix,) = [each.fix for each in problems(broken, *others, listed=LISTED) if each.fix]
    assert fix.edited(broken) == mended
    assert fix.edited(mended) == mended


def test_no_other_port_is_offered_where_the_scheme_is_wrong():
    found = problems(calling("https://orders/"), service("orders"), listed=LISTED)
    assert [each.fix for each in found if each.reason == "WrongAddress"] == [None]


def test_only_the_finalizer_that_kubernetes_will_not_clear_is_removed():
    held = deleted(config_map("held"))
    held["metadata"]["finalizers"] = ["orphan", "example.com/hold"]
    (problem,) = problems(held)
    assert problem.fix.edited(held)["metadata"]["finalizers"] == ["orphan"]
