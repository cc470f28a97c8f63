import pytest

from kconsole.language.completion import complete
from kconsole.language.field_help import help_at
from kconsole.language.knowledge import Knowledge
from kconsole.model.field_guide import DocumentType, NameQuery
from tests.support.editing import HEAD, after, knowledge, split

SHELF = HEAD + "spec:\n  shelves:\n  - name: top\n    "
SLS = "settings:\n  k8s.core.v1.config_map.present:\n  - metadata: {name: a}\n"


def suggestions(text, known=None):
    lines, (cursor, _) = split(text)
    return lines, complete(lines, cursor, known or knowledge())


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (HEAD + "spec:\n  ▏", "heat fuel isLit cooling notes glazes resources shelves"),
        (HEAD + "spec:\n  iL▏", "isLit"),
        (HEAD + "spec:\n  lit▏", "isLit"),
        (HEAD + "spec:\n  fuel: ▏", "Gas Wood no"),
        (HEAD + "spec:\n  fuel: 'w▏'", "Wood"),
        (HEAD + "spec:\n  isLit: ▏ # why", "true false"),
        (HEAD + "spec:\n  cooling: {hours: 1, ▏}", "fan"),
        (HEAD + "spec: {shelves: [{name: a}, {p▏}]}", "pots"),
        (SHELF + "▏\n    pots: 1\n  - defaultMode: 1", "defaultMode secretKeyRef"),
        (SHELF + "secretKeyRef:\n      name: ▏", "login tls"),
        (SHELF + "secretKeyRef:\n      key: ▏\n      name: login", "password 007"),
        (SHELF + "secretKeyRef: {name: login, key: p▏}", "password"),
        (
            SHELF
            + "secretKeyRef:\n      name: n▏\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: new",
            "new",
        ),
        (f"{HEAD}spec: [broken\n---\napiVersion: v1\nkind: ConfigMap\nb▏", "binaryData"),
        ("apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: ConfigMap\n  d▏", "data"),
        ("kind: Ki▏", "Kiln"),
        ("kind: Kiln\napiVersion: ▏", "pottery.test/v1"),
        (
            "a:\n  aws.iam.role_▏",
            "aws.iam.role_policy_attachment.present aws.iam.role_policy.present",
        ),
        (SLS + "  - b▏", "binary_data"),
        (SLS + "{% if x %}\n  - req▏\n{% endif %}", "require require_in"),
        (SLS + "  - merge_type: s▏", "strategic-merge"),
        # Nothing is offered for a whole value, in a comment, in text, or in the middle of a word.
        (HEAD + "spec:\n  fuel: Gas▏", ""),
        (HEAD + "spec:\n  # h▏", ""),
        (HEAD + "--- ▏", ""),
        (HEAD + "spec:\n  notes:\n    a: |\n      spec:\n        h▏", ""),
        (HEAD + "spec:\n  h▏ours: 1", ""),
    ],
)
def test_what_may_go_at_the_cursor_is_listed_with_the_required_first(text, labels):
    assert [each.label for each in suggestions(text)[1]] == labels.split()


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("  heat: 1\n  sh▏", "  heat: 1\n  shelves:\n  - name: ▏\n    pots: "),
        ("  heat: 1\n  coo▏", "  heat: 1\n  cooling:\n    ▏"),
        ("  heat: 1\n  gl▏", "  heat: 1\n  glazes:\n  - ▏"),
        ("  fu▏", "  fuel: ▏\n  heat: "),
        ("  shelves:\n  - ▏", "  shelves:\n  - name: ▏\n    pots: "),
        ("  shelves:\n    p▏", "  shelves:\n    - pots: ▏\n      name: "),
        ("  he▏: 900 # hot", "  heat▏: 900 # hot"),
        ("  fuel: n▏", '  fuel: "no"▏'),
        ("  resources: {l▏}", "  resources: {limits: {▏}}"),
        ("  he▏\n  heat: 900", "  heat: 900▏"),
    ],
)
def test_a_suggestion_brings_what_is_required_and_leaves_the_cursor_on_the_first_blank(
    typed, written
):
    lines, (first, *_) = suggestions(f"{HEAD}spec:\n{typed}")
    assert after(lines, first.edit) == f"{HEAD}spec:\n{written}"


def test_an_argument_in_sls_gets_its_dash():
    lines, (first, *_) = suggestions(SLS + "  da▏")
    assert after(lines, first.edit) == SLS + "  - data:\n      ▏"


def test_what_is_not_known_yet_is_asked_for_and_not_waited_for():
    known = Knowledge()
    assert suggestions(SHELF + "secretKeyRef:\n      name: ▏", known)[1] == []
    assert known.wanted == {DocumentType("", "pottery.test/v1", "Kiln")}
    known = Knowledge(knowledge().roots)
    assert suggestions(SHELF + "secretKeyRef:\n      name: ▏", known)[1] == []
    assert known.wanted == {NameQuery("k8s", "", "Secret", "shop")}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("  fuel: Gas▏", "fuel: string, cannot change in place. What it burns."),
        ("  heat: 1▏", "heat: integer, required, not marked immutable. In degrees."),
        ("  cooling:\n    hours: 1▏", "hours: integer, default 12, not marked immutable. "),
        (
            "  notes:\n    a: |\n      b: c▏",
            "a: string, not marked immutable. Anything worth noting.",
        ),
    ],
)
def test_the_field_under_the_cursor_is_explained(text, told):
    lines, ((row, _), _) = split(f"{HEAD}spec:\n{text}")
    help = help_at(lines, row, knowledge())
    assert f"{help.name}: {', '.join(filter(None, help.facts))}. {help.description}" == told


def test_nothing_is_said_of_a_field_that_the_kind_lacks():
    assert help_at(f"{HEAD}spec:\n  haet: 1".split("\n"), 4, knowledge()) is None


def test_a_field_that_is_there_already_has_its_value_selected():
    lines = (HEAD + "spec:\n  fuel: Gas # cheap\n  fu").split("\n")
    (suggestion,) = complete(lines, (len(lines) - 1, 4), knowledge())
    (row, start), (_, end) = suggestion.edit.selection
    assert suggestion.edit.applied_to(lines)[row][start:end] == "Gas"
