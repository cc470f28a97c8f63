"""The project file: what it means, and that each mistake names its line."""

import os
import re
from pathlib import Path

import pytest

from kconsole.model.errors import InputError
from kconsole.states.project import App, find_project, read_project
from tests.support.objects import write

TEXT = """format = 1
[environments.staging]
contexts = ["staging"]
[environments.prod]
contexts = ["eu", "us"]
[apps.shop]
path = "shop"
namespace = "shop"
needs = ["cache"]
values = ["all.yaml"]
[apps.shop.environments.prod]
namespace = "live"
values = ["prod.yaml"]
[apps.cache]
path = "cache.yaml"
needs = ["db"]
[apps.db]
chart = "oci://registry.example/charts/postgresql"
version = "17.1.0"
"""


@pytest.fixture(autouse=True)
def files():
    for name in ("shop/Chart.yaml", "all.yaml", "prod.yaml", "cache.yaml"):
        write(name, "")


def test_an_environment_lays_its_settings_over_each_app_and_orders_them():
    prod = read_project(write("kconsole.toml", TEXT)).environments["prod"]
    assert prod.contexts == ("eu", "us")
    assert prod.apps == (
        App("db", "oci://registry.example/charts/postgresql", "17.1.0"),
        App("cache", "cache.yaml", needs=("db",)),
        App("shop", "shop", "", "live", ("all.yaml", "prod.yaml"), ("db", "cache")),
    )


def test_it_is_found_from_a_folder_below_and_saved_as_windows_does():
    Path("kconsole.toml").write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    os.chdir("shop")
    shop = read_project(find_project()).environments["staging"].apps[-1]
    assert (shop.path, shop.namespace, shop.values) == ("../shop", "shop", ("../all.yaml",))


def test_a_misnamed_file_is_not_passed_over_for_one_further_up():
    write("kconsole.toml", TEXT)
    write("shop/KConsole.toml", TEXT)
    os.chdir("shop")
    with pytest.raises(InputError, match="in lower case"):
        find_project()


@pytest.mark.parametrize(
    ("right", "wrong", "line", "cause"),
    [
        ("format = 1", "format = 2", 1, "needs a later kconsole"),
        ("format = 1", "", 1, "must start with: format = 1"),
        ("format = 1", "format = true", 1, "must start with: format = 1"),
        ('["eu", "us"]', '"eu"', 5, "must be a list"),
        ('["eu", "us"]', "[]", 4, "needs its contexts"),
        ('["eu", "us"]', '["eu", "eu"]', 5, "twice"),
        ('["eu", "us"]', '["eu", 2]', 5, "text in quotes"),
        ('path = "shop"', 'path = "shopp"', 7, "no file or folder 'shopp'"),
        ('path = "shop"', 'paht = "shop"', 7, "Did you mean 'path'?"),
        ('path = "shop"', "", 6, "needs a 'path' or a 'chart'"),
        ('namespace = "live"', 'namespace = "Live"', 12, "cannot be a namespace"),
        ('namespace = "live"', "needs = []", 12, "unknown setting 'needs'"),
        ('["cache"]', '["cach"]', 9, "Did you mean 'cache'?"),
        ('["db"]', '["shop"]', 9, "a cycle: shop needs cache needs shop"),
        ('["db"]', '["cache"]', 16, "a cycle"),
        ('["prod.yaml"]', '["nope.yaml"]', 13, "no file 'nope.yaml'"),
        ("shop.environments.prod", "shop.environments.prd", 11, "Did you mean 'prod'?"),
        ('needs = ["db"]', 'values = ["all.yaml"]', 16, "are for a chart"),
        ('needs = ["db"]', 'version = "1"', 16, "for a chart to pull"),
        ('"17.1.0"', "17.1", 19, "text in quotes"),
        ("oci://registry", "oci://me:hunter2@registry", 18, "'oci://registry.example/"),
        ("[apps.db]", "[apps.db]\npath = 'shop'", 19, "not both"),
        ("[apps.shop]", "[apps.Shop]", 6, "cannot be an app's name"),
    ],
)
def test_a_mistake_names_its_line(right, wrong, line, cause):
    with pytest.raises(InputError, match=rf"^kconsole.toml:{line}: .*{re.escape(cause)}"):
        read_project(write("kconsole.toml", TEXT.replace(right, wrong)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", "prod"], "kconsole.toml:5: the kubeconfig has no context 'eu'"),
        (["-e", "prd"], "no environment 'prd'. Did you mean 'prod'?"),
        (["-e", ""], "no environment ''"),
        (["-e", "staging", "--app", "shp"], "no app 'shp'"),
        (["-e", "staging", "-n", "x"], "takes the place of -n"),
        (["-e", "staging", "--set", "a=1"], "add --app NAME"),
        (["-e", "staging", "--context", "other"], "no context 'other' in 'staging'"),
        (["-e", "staging", "shop"], "takes no PATH"),
    ],
)
def test_a_wrong_choice_is_refused_before_any_cluster_is_needed(arguments, message, kconsole):
    write("kconsole.toml", TEXT)
    write("config", "contexts: [{name: staging}, {name: other}]")
    assert message in kconsole("plan", *arguments, "--kubeconfig", "config", code=2).err
