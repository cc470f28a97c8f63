"""What counts as drift: `--strict`, and the annotation `kconsole/ignore-changes`."""

from tests.support.objects import config_map, deployment, file


def ignoring(paths):
    return {"annotations": {"kconsole/ignore-changes": paths}}


def test_strict_removes_what_people_added_and_spares_what_controllers_did(kconsole_ns, kubectl):
    path = file(deployment(container={"env": [{"name": "A", "value": "1"}]}), config_map(a="1"))
    kconsole_ns("apply", path, "--yes", "--no-wait")
    kubectl("set", "env", "deploy/web", "DEBUG=1", "TRACE=1")
    kubectl.patch("deploy/web", {"spec": {"revisionHistoryLimit": 3}})
    kubectl.patch("cm/settings", {"data": {"b": "2"}, "metadata": {"labels": {"by": "hand"}}})
    kubectl.patch("cm/settings", {"metadata": {"labels": {"its": "own"}}}, "--field-manager=robot")
    assert "not in the file, kept" in kconsole_ns("plan", path, "--exit-code").out
    told = kconsole_ns("apply", path, "--strict", "--yes", "--no-wait").text
    assert "not in the file, removed" in told
    assert "differs from the preview" not in told
    assert kubectl.container()["env"] == [{"name": "A", "value": "1"}]
    settings = kubectl.get("cm/settings")
    assert (settings["data"], settings["metadata"]["labels"]) == ({"a": "1"}, {"its": "own"})
    assert "not in the file" not in kconsole_ns("plan", path, "--strict", "--exit-code").out


def test_annotated_fields_keep_their_live_values_even_when_strict(kconsole_ns, kubectl):
    path = file(config_map(metadata=ignoring("data:a, data:b"), a="1"))
    kconsole_ns("apply", path, "--yes")
    kubectl.patch("cm/settings", {"data": {"a": "2", "b": "2"}})
    kconsole_ns("plan", path, "--strict", "--exit-code")


def test_a_path_that_can_match_nothing_is_an_error_at_its_line(kconsole_ns):
    causes = {
        "spec.replicas": "'spec.replicas' is no path",
        "spec:replcas": "Did you mean 'replicas'?",
        "spec:template:spec:containers:image": "passes through a list",
        "spec[0]": "what is no list",
        "": "must be text that names a field",
    }
    objects = [deployment(f"d{n}", metadata=ignoring(text)) for n, text in enumerate(causes)]
    errors = kconsole_ns("plan", file(*objects), code=1).err
    assert "app.yaml:6: kconsole/ignore-changes" in errors
    assert [cause for cause in causes.values() if cause not in errors] == []
