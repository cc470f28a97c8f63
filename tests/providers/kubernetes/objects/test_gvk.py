"""The names and URL paths of kinds."""

from kconsole.providers.kubernetes.objects import gvk
from tests.support.objects import definition
from tests.support.tables import table


@table(
    "kind, name",
    {
        "core": (gvk.CONFIG_MAP, "k8s.core.v1.config_map"),
        "RBAC": (gvk.ROLE_BINDING, "k8s.rbac.v1.role_binding"),
        "an acronym": (gvk.API_SERVICE, "k8s.apiregistration_k8s_io.v1.api_service"),
    },
)
def test_a_kind_has_idems_state_type(kind, name):
    assert gvk.state_type(kind.group, "v1", kind.kind) == name


def test_some_groups_under_k8s_io_come_from_crds():
    built_in = ["", "apps", "storage.k8s.io", "networking.k8s.io"]
    custom = ["example.com", "gateway.networking.k8s.io", "snapshot.storage.k8s.io"]
    assert list(filter(gvk.is_built_in, built_in + custom)) == built_in


@table(
    "api, arguments, path",
    {
        "one object": (gvk.POD_API, ("shop", "web"), "/api/v1/namespaces/shop/pods/web"),
        "all namespaces": (gvk.POD_API, (), "/api/v1/pods"),
        "cluster-scoped": (
            gvk.STORAGE_CLASS_API,
            ("shop", "a"),
            "/apis/storage.k8s.io/v1/storageclasses/a",
        ),
        "a name stays one segment": (
            gvk.PV_API,
            ("", "a/b?c"),
            "/api/v1/persistentvolumes/a%2Fb%3Fc",
        ),
    },
)
def test_the_url_path_follows_the_scope(api, arguments, path):
    assert api.path(*arguments) == path


def test_a_crd_defines_only_the_versions_that_it_serves():
    kilns = gvk.APIResource("example.com", "v1", "Kiln", "kilns", namespaced=True, has_status=False)
    assert list(gvk.apis_defined_by(definition("example.com"))) == [kilns]
    assert list(gvk.apis_defined_by(definition("example.com", served=False))) == []


def test_the_catalog_prefers_the_first_version():
    new, old = (
        gvk.APIResource("autoscaling", v, gvk.HPA.kind, "hpas", namespaced=True)
        for v in ("v2", "v1")
    )
    catalog = gvk.Catalog([new, old])
    assert [catalog.find(gvk.HPA, version) for version in ("", "v1", "v3")] == [new, old, None]
    assert catalog.find(gvk.HPA._replace(group="example.com")) is None
    assert catalog.preferred() == [new]
