import pytest

from kconsole.language.review import review
from kconsole.model.field_guide import FieldOwner
from tests.support.editing import HEAD, knowledge

SPEC = HEAD + "spec:\n  heat: 1\n"
FILES = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n"
LIMITS = "  resources:\n    limits:\n      "


def mistakes(text, **options):
    return review(text.split("\n"), knowledge(), **options).mistakes


@pytest.mark.parametrize(
    ("wrong", "words", "right"),
    [
        ("  fule: Gas", "unknown field 'fule'", "  fuel: Gas"),
        ("  fuel: gas # cheap", "one of Gas, Wood, no", "  fuel: Gas # cheap"),
        ("  notes:\n    a: 1.10", "must be text", '  notes:\n    a: "1.10"'),
        ("  cooling: {hours: '3', fan: x}", "whole number", "  cooling: {hours: 3, fan: x}"),
        ("  glazes: ash", "must be a list", "  glazes: [ash]"),
        (LIMITS + "memory: 512m", "512m is 0.512 bytes", LIMITS + "memory: 512Mi"),
        (LIMITS + "memory: 2", "2 is 2 bytes", LIMITS + "memory: 2Gi"),
        (LIMITS + "memory: 1 gb", "no quantity", LIMITS + "memory: 1Gi"),
        (LIMITS + "cpu: 500", "500 is 500 cores", LIMITS + "cpu: 500m"),
        (LIMITS + "cpu: 250Mi", "262,144,000 cores", LIMITS + "cpu: 250m"),
        (
            "  shelves: [{name: a, pots: 1, defaultMode: 644}]",
            "decimal",
            "  shelves: [{name: a, pots: 1, defaultMode: 0644}]",
        ),
        ("  fuel:Gas", "a space must follow", "  fuel: Gas"),
        ("\tfuel: Gas", "not tabs", "  fuel: Gas"),
        ("  notes:\n    a: */5 * * * *", "needs quotes", '  notes:\n    a: "*/5 * * * *"'),
        ("  notes:\n    a: b: c", "needs quotes", '  notes:\n    a: "b: c"'),
    ],
)
def test_a_mistake_is_named_and_its_suggestion_mends_it(wrong, words, right):
    (found,) = mistakes(SPEC + wrong)
    assert words in found.message
    assert "\n".join(found.fix.applied_to((SPEC + wrong).split("\n"))) == SPEC + right
    assert mistakes(SPEC + right) == []


def test_all_mistakes_are_found_at_once_even_between_broken_lines():
    text = f"""{HEAD}spec:
  heat: hot
  isLit
  fuel: Coal
  cooling:
    fan:fast
    hours: soon
  shelves:
  - name: top
  resources: {{requests: {{cpu: 2}}, limits: {{cpu: 1}}}}
---
{FILES}  a: 1
dta: {{}}"""
    lines = text.split("\n")
    assert [lines[each.row][each.start : each.end] for each in mistakes(text)] == [
        *("hot", "isLit", "Coal", "fan:fast", "soon", "2", "1", "dta")
    ]


def test_a_required_field_is_missed_unless_the_state_is_a_patch():
    assert [each.message for each in mistakes(SPEC + "  shelves:\n  - name: a")] == [
        "this needs pots"
    ]
    state = "a:\n  k8s.pottery_test.v1.kiln.present:\n  - spec: {isLit: true}"
    assert len(mistakes(state)) == 1
    assert mistakes(state + "\n  - merge_type: merge") == []


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.json", '{\n"a": 1\n"b": 2\n}', 3),
        ("config", '{"a": 1,\n"b"}', 2),
        ("a.YML", "a: 1\n b: 2\nc: 3", 2),
        ("a.toml", "a = 1\n\nb = \nc = 1", 3),
    ],
)
def test_a_broken_file_in_a_config_map_is_marked_on_its_own_line(name, content, line):
    block = "".join(f"    {each}\n" for each in content.split("\n"))
    (found,) = mistakes(f"{FILES}  {name}: |\n{block}")
    assert (found.row, found.message[:6], found.is_certain) == (4 + line, "broken", False)


@pytest.mark.parametrize(
    "text",
    [
        FILES
        + "  a.yaml: |\n    a: !include b\n    ---\n    c: 1\n    c: 2\n  b.json: '{{ x }}'\n  c.txt: '{'",
        SPEC + LIMITS + "memory: 1288490188800m\n      cpu: 0.5",
        SPEC
        + "  notes: &n\n    a: b\n  cooling:\n    <<: {fan: x}\n  fuel: <withheld by kconsole>",
        "a:\n  k8s.core.v1.config_map.present:\n  - name: a\n  - binary_data: {a: '${x:y:z}'}\n  - require: [b]",
        "apiVersion: unknown.test/v1\nkind: Thing\nanything: 1",
        "",
    ],
)
def test_what_is_right_or_cannot_be_judged_is_not_marked(text):
    assert mistakes(text) == []


def test_a_template_is_judged_only_where_it_is_plain():
    text = f"{HEAD}spec:\n{{% if a %}}\n  heat: {{{{ b }}}}\n{{% else %}}\n  heat: 2\n{{% endif %}}\n  fule: Gas"
    assert [each.message for each in mistakes(text, is_template=True)] == ["unknown field 'fule'"]


@pytest.mark.parametrize("no_jinja", ["# a comment", "   "])
def test_a_template_without_jinja_is_judged_in_full(no_jinja):
    text = f"{SPEC}{no_jinja}\n  isLit: true\n  isLit: false"
    assert mistakes(text, is_template=True) == mistakes(text) != []


def test_defaults_are_told_only_in_a_live_object_and_not_where_someone_chose_them():
    lines = (SPEC + "  isLit: false\n  cooling:\n    hours: 12\n    fan: slow").split("\n")
    known = knowledge()
    assert review(lines, known).default_rows == set()
    known.owners = {"shop/first": lambda place: FieldOwner()}
    assert review(lines, known).default_rows == {5, 6, 7, 8}
    known.owners = {"shop/first": lambda place: FieldOwner(is_chosen=place.path[-1:] == ("fan",))}
    assert review(lines, known).default_rows == {5, 7}


def test_a_slip_for_a_field_that_is_there_already_names_its_line():
    (found,) = mistakes(SPEC + "  haet: 2")
    assert found.fix is None
    assert found.message.endswith(f"line {found.row} has heat already")
