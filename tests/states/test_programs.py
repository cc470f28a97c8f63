"""What Helm or kustomize would misread in silence is refused, and their errors leak no secret."""

import pytest

from kconsole.model.chart import ChartOptions
from kconsole.model.errors import InputError
from kconsole.states.chart_files import ChartFiles
from kconsole.states.charts import Chart
from kconsole.states.loading import load
from tests.support.objects import config_map, file, write

pytestmark = pytest.mark.usefixtures("on_path")
MISREAD = [("\n", " is empty"), ("a: 1\nkey: !s3cret", ":2: YAML takes text that starts with !")]


def render(**options):
    write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
    file(config_map(), name="shop/templates/settings.yaml")
    return Chart(ChartFiles("shop"), "shop", ChartOptions(**options)).offline("default")


@pytest.mark.parametrize(("text", "message"), MISREAD)
def test_values_that_helm_would_misread_are_refused(text, message):
    with pytest.raises(InputError, match=f"prod.yaml{message}"):
        render(values=(str(write("prod.yaml", text)),))


def test_a_charts_own_values_may_be_blank_but_lose_no_text():
    write("shop/values.yaml", "")
    assert len(render()) == 1
    write("shop/values.yaml", "key: &s3cret")
    with pytest.raises(InputError, match=r"values\.yaml:1: .* for an anchor"):
        render()


@pytest.mark.parametrize(
    ("name", "is_rendered"),
    [
        ("templates/_password.gotmpl", True),
        ("files/login.yaml.gotmpl", True),
        ("README.md.gotmpl", False),
        ("README.md", False),
    ],
)
def test_a_random_function_is_found_in_any_template_but_not_in_docs(name, is_rendered):
    write(f"shop/{name}", "{{ randAlphaNum 16 }}")
    assert (
        "randAlphaNum" in Chart(ChartFiles("shop"), "shop", ChartOptions()).calls
    ) == is_rendered


@pytest.mark.parametrize("option", ["set_values", "set_strings"])
@pytest.mark.parametrize("value", ["key=a,s3cret", "key=a,s3cret.x", "key=a,b[s3cret]=1", "s3cret"])
def test_a_set_that_helm_cannot_parse_is_not_quoted(option, value):
    with pytest.raises(InputError, match=r"--set\S* takes KEY=VALUE.*as \\,") as caught:
        render(**{option: (value,)})
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(("text", "message"), MISREAD)
def test_a_resource_that_kustomize_would_misread_is_refused(text, message):
    write("base/more.yaml", text)
    write("base/kustomization.yaml", "resources: [more.yaml]")
    write("prod/kustomization.yaml", "resources: [../base]")
    with pytest.raises(InputError, match=f"base/more.yaml{message}"):
        load(["prod"])


@pytest.mark.parametrize("text", ["", "Bucket: !Ref name"])
def test_a_generators_file_may_hold_anything(text):
    write("app/stack.yaml", text)
    write("app/kustomization.yaml", "configMapGenerator: [{name: a, files: [stack.yaml]}]")
    assert load(["app"])[0].body["data"] == {"stack.yaml": text}
