"""Whatever is given is read, or else named."""

import os
import subprocess
from pathlib import Path

import pytest

from kconsole.model.errors import InputError
from kconsole.states.loading import load
from tests.support.kubectl import kubeconfig
from tests.support.objects import config_map, file, write

CM = "k8s.core.v1.config_map"


def names(*paths):
    return [state.id or state.body["metadata"]["name"] for state in load(list(map(str, paths)))]


def warnings(*paths):
    return list(load(list(map(str, paths)))[0].warnings)


def test_a_linked_folder_is_read_once_with_what_its_files_include():
    file(config_map("a"), name="app/a.yaml")
    write("common/b.sls", f"include: [.c]\nb: {CM}.present")
    write("common/c.sls", f"c: {CM}.present")
    for link, target in (
        ("app/one", "../common"),
        ("app/two", "../common"),
        ("common/z", "../app"),
    ):
        os.symlink(target, link)
    os.symlink(".", "app/self")
    assert (names("app"), warnings("app")) == (["c", "b", "a"], [])


def test_a_folder_that_is_also_linked_keeps_its_module_name():
    write("app/v2/db.sls", f"db: {CM}.present")
    write("app/web.sls", f"web: {{{CM}.present: [require: [sls: v2.db]]}}")
    os.symlink("v2", "app/current")
    assert names("app") == ["web", "db"]


def test_a_mounted_config_map_gives_each_file_once():
    file(config_map("a"), name="app/..2026_01_01/a.yaml")
    file(config_map("b"), name="app/..2026_01_01/sub/b.yaml")
    os.symlink("..2026_01_01", "app/..data")
    for name in ("a.yaml", "sub"):
        os.symlink(f"..data/{name}", f"app/{name}")
    assert names("app") == ["a", "b"]


def test_a_link_that_cannot_be_followed_is_named(kconsole):
    file(config_map("a"), name="app/a.yaml")
    file(config_map("other"), name="prod/other.yaml")
    os.symlink("../gone", "app/common")
    os.symlink("..", "app/up")
    assert names("app") == ["a"]
    assert warnings("app") == [
        "app/up is not read: it links to a folder that it is in",
        "app/common is not read: it is a broken link to ../gone",
    ]
    assert "app/common is not read" in kconsole("diff", "app", "prod", code=None).err
    os.symlink("gone.yaml", "app/b.yaml")
    with pytest.raises(InputError, match=r"app/b\.yaml: a broken link to gone\.yaml"):
        load(["app"])


@pytest.mark.parametrize("key", ["Items", "ITEMS"])
@pytest.mark.parametrize("kind", ["List", "ConfigMapList"])
def test_a_lists_items_are_read_in_any_letter_case(kind, key):
    assert names(file({"apiVersion": "v1", "kind": kind, key: [config_map("a")]})) == ["a"]


def test_a_key_that_is_not_read_is_named():
    misspelt = {"apiVersion": "v1", "kind": "List", "item": [config_map("a")]}
    assert warnings(file(misspelt, config_map("b", {"Namespace": "shop"}))) == [
        "app.yaml:3: 'item' is not read: a List's objects go under 'items'",
        "app.yaml:14: 'Namespace' is not read: write 'namespace'",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '// note\n{\n  "kind": "List"\n}', "JSON has none"),
        ("a.yaml", "{apiVersion: v1, kind: Lst, items: []}", "its kind is List"),
        ("a.sls", "{{ params.name }}: 1", "No values were passed with --params"),
        ("a.yaml", "", "a.yaml holds no states"),
    ],
)
def test_the_cause_of_an_unread_file_is_named(kconsole, name, text, message):
    path = write(name, text)
    assert message in kconsole("diff", path, path, code=None).err


def test_one_child_renders_all_templates_and_plain_files_need_none(monkeypatch):
    children, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: children.append(popen(*a, **k)) or children[-1]
    )
    write("jinja2.py", "raise SystemExit(9)")
    write("app/plain.sls", f"plain: {CM}.present")
    assert (names("app"), children) == (["plain"], [])
    for name in "ab":
        write(f"app/{name}.sls", f"{{{{ '{name}' }}}}: {CM}.present")
    assert names("app") == ["a", "b", "plain"]
    assert [child.returncode is None for child in children] == [False]


@pytest.mark.parametrize(
    ("name", "written"), [("my lab", "my+lab"), ("my+lab", "my%2Blab"), ("my+lab", "my+lab")]
)
def test_a_plus_in_a_shebang_is_a_space_unless_the_name_has_one(
    kconsole_ns, kubectl, name, written
):
    config = kubeconfig(kubectl, name)
    options = f"kubeconfig={written}.conf&context={written}"
    path = write(
        "a.sls", f"#!metalk8s_kubernetes {options}\n{Path(file(config_map())).read_text()}"
    )
    assert (
        name in kconsole_ns("plan", path, "--trust-kubeconfig", config, "-o", "json").only["target"]
    )
