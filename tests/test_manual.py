"""The guide works as it stands, links lead somewhere, and quoted messages are the product's."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kconsole import __version__
from kconsole.cli.main import kconsole
from kconsole.cli.writing import WritingCommand
from kconsole.model.consent import Consent, ConsentKind

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
DIFFERS_EACH_TIME = r"\b[0-9a-f]{32}\b|(?<=web-)\w+-\w{5}"


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("page", "keys", "clusters"),
    [("guide.md", "guide .", "1"), ("releases.md", "promotion", "2")],
    ids=["one cluster", "two clusters"],
)
def test_the_guides_keys_and_commands_give_what_they_show(page, keys, clusters, tools):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)
    script = "".join(f"echo @@@; {command}\n" for command, _ in steps)
    script = f"python -m tests.support.{keys} || exit\n{script}"
    path = f"{Path(sys.executable).parent}:{tools}:{os.environ['PATH']}"
    done = subprocess.run(
        ["kconsole", "sandbox", "--clusters", clusters, "--", "bash", "-c", script],
        env={**os.environ, "PYTHONPATH": str(ROOT), "PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    for (command, shown), printed in zip(steps, done.stdout.split("@@@\n")[1:], strict=True):
        shown, printed = (re.sub(DIFFERS_EACH_TIME, "*", each) for each in (shown, printed))
        pattern = ".*".join(map(re.escape, shown.split("...\n")))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"{command}\n{printed}"


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere_and_every_page_is_in_the_readme():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


def test_each_message_in_troubleshooting_is_in_the_source():
    nodes = (n for p in ROOT.glob("kconsole/**/*.py") for n in ast.walk(ast.parse(p.read_text())))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    cells = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE
    )
    quoted = [message for cell in cells for message in re.findall("`(.*?)`", cell)]
    assert len(quoted) > 30
    assert [message for message in quoted if message not in texts] == []


def test_the_table_of_consents_has_each_of_the_codes_once():
    table = (ROOT / "docs/plans.md").read_text().partition("## Every consent")[2]
    listed = re.findall(r"^\| `(--.*?)(?: NAME| CLUSTER)?` \|", table, re.MULTILINE)
    options = [str(Consent(kind, "").approvals[0]) for kind in ConsentKind]
    assert sorted(listed) == sorted(options)


@pytest.mark.parametrize(
    "command", [c for c in kconsole.commands.values() if isinstance(c, WritingCommand)]
)
def test_every_writer_takes_every_consent(command):
    taken = {name for parameter in command.params for name in parameter.opts}
    assert {Consent(kind, "").approvals[0].option for kind in ConsentKind} <= taken


def test_the_changelog_starts_with_this_version():
    assert (
        re.findall("^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == __version__
    )
