"""A command's --help lists only options that it heeds, and no other is dropped in silence."""

import ast
import dataclasses
import inspect
import json
import sys

import click
import pytest

from kconsole.cli import options, printing
from kconsole.cli.main import kconsole as commands
from kconsole.cli.options import Flags
from kconsole.model.errors import InputError
from tests.support.objects import config_map, definition, deployment, file, write
from tests.support.releases import chart

SHARED = {field.name for field in dataclasses.fields(Flags)}


def listed(name):
    parameters = commands.commands[name].params
    return {each.name for each in parameters if isinstance(each, click.Option) and not each.hidden}


@pytest.mark.parametrize("name", commands.commands)
def test_a_command_uses_each_option_of_its_own(name):
    (function,) = ast.parse(inspect.getsource(commands.commands[name].callback)).body
    nodes = (node for statement in function.body for node in ast.walk(statement))
    assert listed(name) - SHARED <= {node.id for node in nodes if isinstance(node, ast.Name)}


def test_a_command_reads_each_shared_option_that_it_lists(
    kconsole_ns, kubectl, on_path, dead_port, monkeypatch
):
    """This finds an option that nothing reads, but not one that is read to no effect."""
    read = set()

    def note_read(flags, name):
        if sys._getframe(1).f_globals["__name__"] != "dataclasses":  # A copy reads every field.
            read.add(name)
        return object.__getattribute__(flags, name)

    def stop(*_, **__):
        raise InputError("It would record for ever.")

    folder, plain = chart(config_map("rendered")), file(deployment())
    unpullable = ("shop", "--repo", f"http://127.0.0.1:{dead_port}")
    write_now = ("--yes", "--no-wait")
    uses = {
        "plan": [[folder], [plain, "--app", "a"], unpullable],
        "apply": [[folder, "--app", "shop", *write_now], [plain, *write_now], unpullable],
        "env": [["deploy/web", "A=1", *write_now]],
        "undo": [write_now],
        "rollback": [["--app", "shop", "--to-revision", 1, *write_now]],
        "history": [["--app", "shop"]],
        "describe": [["cm", "aws.eks.cluster"]],
        "diff": [[folder, folder], [*unpullable, plain]],
        "who-can": [["get", "pods"]],
        "rights": [["user/nobody"]],
        "reach": [["deploy/web", "deploy/web:80"]],
        **{name: [[]] for name in ("apps", "capacity", "changes", "problems")},
        "delete": [[folder, *write_now], unpullable],
        "record": [[]],
    }
    assert set(commands.commands) - set(uses) == {"console", "sandbox"}  # These need a terminal.
    monkeypatch.setattr(Flags, "__getattribute__", note_read)
    unread = {}
    for name, lines in uses.items():
        read.clear()
        read.add("debug")  # It takes effect while the options are parsed.
        if name == "record":
            monkeypatch.setattr(printing, "print_lines", stop)
        for line in lines:
            kconsole_ns(name, *line, code=None)
        unread[name] = (listed(name) & SHARED) - read
    assert {name: rest for name, rest in unread.items() if rest} == {}


@pytest.mark.parametrize("name", commands.commands)
def test_every_command_accepts_the_options_that_choose_a_target(name):
    taken = {each.name for each in commands.commands[name].params}
    assert {option.name for option in options.ACCEPTED_EVERYWHERE} <= taken


def test_an_option_that_has_no_effect_is_named_and_not_listed(kconsole):
    same = file(config_map())
    ran = kconsole("diff", same, same, "--context", "prod", "--readonly", "-o", "json")
    assert (ran.err, ran.only["action"]) == ("--context has no effect on diff.\n", "none")
    assert "--context" not in kconsole("diff", "--help").out
    assert kconsole("history", "--as", "me").err == "--as has no effect on history without --app.\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (("diff", "a", "b", "--reuse-values"), "No such option"),
        (("diff", "a", "b", "--allow-lookup"), "No such option"),
        (("sandbox", "--readonly", "--", "true"), "--readonly is for the console"),
    ],
)
def test_an_option_that_would_mislead_is_refused(kconsole, line, message):
    assert message in kconsole(*line, code=2).err


def test_history_heeds_the_namespace(kconsole):
    for scope in (["-n", "shop"], ["-n", "data"], []):
        kconsole("apply", f"{''.join(scope[1:]) or 'any'}.yaml", "-y", *scope, code=2)
    runs = json.loads(kconsole("history", "-n", "shop", "-o", "json").out)
    assert [run["title"] for run in runs] == ["apply any.yaml", "apply shop.yaml"]


def test_diff_heeds_skip_crds(kconsole, on_path):
    old, new = chart(config_map(), folder="old"), chart(config_map(), folder="new")
    write("new/crds/kiln.yaml", json.dumps(definition("example.com")))
    kconsole("diff", old, new, "--exit-code", code=3)
    kconsole("diff", old, new, "--exit-code", "--skip-crds")
