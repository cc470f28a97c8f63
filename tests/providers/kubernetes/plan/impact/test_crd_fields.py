import pytest

from kconsole.providers.kubernetes.plan.impact.crd_fields import narrowings, pruned_fields

TEXT = {"type": "string"}
FREE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def having(**properties):
    return {"type": "object", "properties": properties}


def list_of(item):
    return {"type": "array", "items": item}


def map_of(value):
    return {"type": "object", "additionalProperties": value}


def crd(*specs, stored=0, **more):
    versions = [
        {"name": f"v{n}", "storage": n == stored, "schema": {"openAPIV3Schema": having(spec=spec)}}
        for n, spec in enumerate(specs)
    ]
    return {"spec": {"versions": versions, **more}}


@pytest.mark.parametrize(
    ("old", "new", "stored", "narrowed", "pruned"),
    [
        (having(a=TEXT), having(a=TEXT, b=TEXT), {"a": "1"}, [], []),
        (having(a=TEXT), FREE, {"a": "1"}, [], []),
        (having(a=TEXT), map_of(TEXT), {"a": "1"}, [], []),
        (having(a=TEXT, b=TEXT), having(a=TEXT), {"a": "1"}, ["spec.b"], []),
        (having(a=TEXT, b=TEXT), having(a=TEXT), {"b": "1"}, ["spec.b"], ["spec.b"]),
        (FREE, having(a=TEXT), {"a": "1", "z": "2"}, ["spec.a.*", "spec.*"], ["spec.z"]),
        (map_of(TEXT), having(a=TEXT), {"z": "2"}, ["spec.*"], ["spec.z"]),
        (
            having(l=list_of(having(a=TEXT, b=TEXT))),
            having(l=list_of(having(a=TEXT))),
            {"l": [{"a": "1"}, {"b": "2"}]},
            ["spec.l.b"],
            ["spec.l.b"],
        ),
        (map_of(having(a=TEXT)), map_of(having()), {"k": {"a": "1"}}, ["spec.*.a"], ["spec.k.a"]),
        (
            having(a=having(b=TEXT)),
            FREE | having(a=having()),
            {"a": {"b": ""}, "z": 1},
            ["spec.a.b"],
            ["spec.a.b"],
        ),
    ],
)
def test_what_a_new_schema_drops(old, new, stored, narrowed, pruned):
    found = list(narrowings(crd(old), crd(new)))
    assert [name for each in found for name in each.fields] == narrowed
    obj = {"apiVersion": "x/v0", "kind": "X", "metadata": {"name": "x"}, "spec": stored}
    assert list(pruned_fields(obj, having(spec=new))) == pruned


def test_a_new_storage_version_prunes_unless_a_webhook_converts():
    versions = having(a=TEXT, b=TEXT), having(a=TEXT)
    (found,) = narrowings(crd(*versions), crd(*versions, stored=1))
    assert (found.version, found.fields) == ("v0", ["spec.b"])
    converted = crd(*versions, stored=1, conversion={"strategy": "Webhook"})
    assert list(narrowings(crd(*versions), converted)) == []
