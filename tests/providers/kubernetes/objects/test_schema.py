"""Validating and converting a body by its OpenAPI schema."""

from kconsole.model.unknown import UNKNOWN
from kconsole.providers.kubernetes.export.export import idem_arguments
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.objects.schema import Schema
from tests.support.objects import definition
from tests.support.tables import table

TEXT = {"type": "string"}
COMPONENTS = {
    "Port": {
        "type": "object",
        "properties": {"name": TEXT, "targetPort": TEXT | {"format": "int-or-string"}},
    },
    "Thing": {
        "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "Thing"}],
        "properties": {
            "replicas": {"type": "integer"},
            "clusterIPs": {"type": "array", "items": TEXT},
            "from": TEXT | {"nullable": True},
            "labels": {"type": "object", "additionalProperties": TEXT},
            "ports": {
                "description": "The ports.",
                "x-kubernetes-list-map-keys": ["name"],
                "items": {"allOf": [{"$ref": "#/components/schemas/Port"}]},
            },
        },
    },
}
THING = Schema.of_kind(COMPONENTS, "", "v1", "Thing")
API_KEYS = {"clusterIPs": [], "from": "x", "labels": {"myApp": "x"}, "ports": [{"targetPort": 80}]}
IDEM_KEYS = {
    "cluster_i_ps": [],
    "_from": "x",
    "labels": {"myApp": "x"},
    "ports": [{"target_port": 80}],
}


@table(
    "body, path, cause",
    {
        "misspelt": ({"replcas": 1}, ("replcas",), "'replicas'"),
        "true for a number": ({"replicas": True}, ("replicas",), "a whole number"),
        "a number for text": ({"labels": {"v": 1.0}}, ("labels", "v"), "in quotes"),
        "behind a reference": ({"ports": [{"x": 1}]}, ("ports", 0, "x"), "unknown field"),
        "a key twice": ({"ports": [{"name": "a"}] * 2}, ("ports", 1), "duplicate 'a'"),
    },
)
def test_a_mistake_is_named_with_its_path(body, path, cause):
    (error,) = THING.validate(body, "Thing")
    assert error.path == path
    assert cause in error.cause


@table(
    "body",
    {"int-or-string": API_KEYS, "null": {"replicas": None}, "unknown": {"replicas": UNKNOWN}},
)
def test_a_valid_body_has_no_errors(body):
    assert list(THING.validate(body, "Thing")) == []


def test_keys_convert_both_ways_but_free_form_ones_stay():
    errors = []
    assert THING.to_idem(API_KEYS) == IDEM_KEYS
    assert (THING.from_idem(IDEM_KEYS, errors), errors) == (API_KEYS, [])


def test_a_key_in_two_spellings_is_an_error():
    errors = []
    THING.from_idem({"clusterIPs": [], "cluster_ips": []}, errors)
    assert [error.path for error in errors] == [("cluster_ips",)]


@table("group, keys", {"built in": ("apps", IDEM_KEYS), "custom": ("example.com", API_KEYS)})
def test_only_built_in_kinds_are_exported_in_snake_case(group, keys):
    api, named = (
        APIResource(group, "v1", "Thing", "things", namespaced=True),
        {"metadata": {"name": "x"}},
    )
    assert (
        idem_arguments({"kind": "Thing"} | named | API_KEYS, api, THING)
        == {"resource_id": "x"} | named | keys
    )


def test_only_nulls_that_the_schema_forbids_are_removed():
    body = {"replicas": None, "from": None, "ports": [{"name": None}]}
    assert THING.without_nulls(body) == {"from": None, "ports": [{}]}


@table("version, paths", {"defined": ("v1", [("spec", "heat")]), "not defined": ("v2", [])})
def test_a_crd_gives_the_schema_of_each_version(version, paths):
    schema = Schema.of_crd(definition("example.com", spec={"heat": TEXT}), version, {})
    assert [
        error.path for error in schema.validate({"kind": "Kiln", "spec": {"heat": 9}}, "Kiln")
    ] == paths
