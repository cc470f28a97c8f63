import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole.model.body import ItemKey, same
from kconsole.model.errors import InputError
from kconsole.yamlio.positions import line_of
from kconsole.yamlio.reader import decode_text, load_documents
from kconsole.yamlio.writer import dump_yaml
from tests.support.strategies import json_values

SCALARS = {
    "0644": 420,
    "0o644": 420,
    "0O17": 15,
    "08": 8,
    "0888": 888,
    "0X1F": 31,
    "-0b11": -3,
    "1e3": 1000,
    "1.0": 1,
    "1.10": 1.1,
    "-.5": -0.5,
    "1e-3": 0.001,
    "1_000": 1000,
    "y": True,
    "N": False,
    "on": True,
    "OFF": False,
    "~": None,
    "NULL": None,
    **{text: text for text in ("yEs", "1:30", "0x_", "_1", "1e999", "1.2.3", "=", "<<", "100m")},
    **{text: text for text in ("2024-01-01", "2024-13-45", "2024-01-01T10:00:00Z")},
    "!!binary aGk=": "hi",
    "!!str 010": "010",
    "!!timestamp 2024-01-01": "2024-01-01",
    "&unused text": "text",
    "'y'": "y",
}


def load(text):
    return [document for document in load_documents(text, "f.yaml") if document is not None]


@pytest.mark.parametrize(("written", "value"), SCALARS.items())
def test_scalars_are_typed_as_kubectl_types_them(written, value):
    ((found,),) = (document.values() for document in load(f"a: {written}"))
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        ("{80: a, on: b, 1.10: c, 010: d}", [{"80": "a", "true": "b", "1.1": "c", "8": "d"}]),
        ("a: &x {p: 1, q: 1}\nb: {<<: *x, p: 2}", [{"a": {"p": 1, "q": 1}, "b": {"p": 2, "q": 1}}]),
        ("a: &x 1\nb: &x 2\nc: *x", [{"a": 1, "b": 2, "c": 2}]),
        ("a: 1\n---#c\nb: 2\n---\n# only this\n---\n", [{"a": 1}, {"b": 2}]),
        ("a: 1\n\ufeff---\n\ufeffb: 2", [{"a": 1}, {"b": 2}]),
        ("a: |\r\n  x\r\n  z", [{"a": "x\nz\n"}]),
        ('{"a":\t1e3}\n{"b": "\\ud83d\\ude00"}', [{"a": 1000}, {"b": "😀"}]),
        ("a: 1\na: 1", [{"a": 1}]),
    ],
)
def test_streams_read_as_kubectl_reads_them(text, documents):
    assert load(text) == documents


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: [1, 2\nc: 3", "f.yaml:3: broken YAML"),
        ("a:\n\tb: 1", "f.yaml:2: .*not tabs"),
        ("kind: A\nx: 1\nkind: B", "f.yaml:3: 'kind' is given twice.*'---' missing"),
        ('{"a": 1,\n "a": 2}', "f.yaml:2: 'a' is given twice"),
        ("a: 1\nb: .inf", "f.yaml:2: infinity"),
        ("a: &x [*x]", "f.yaml:1: an alias with no anchor"),
        ("a: 1\nb: \x1b", "f.yaml:2: a control character"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a:\xa0b\nc: 1", "no-break space"),
        ("a: {{ b }}", "Is this a template"),
        ("a: " + "[" * 200, "nested deeper"),
        ("[" * 200_000, "nested deeper"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "aliases expand",
        ),
    ],
    ids=range(13),
)
def test_bad_text_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    "value",
    [
        *("!s3cret", "!s3cret phrase", "!!s3cret", "! s3cret", "!s3cret!x", "!s3cret^", "!"),
        *("&s3cret", "&s3cret # note", "&s3cret?x", "&s3cret!", "*s3cret", "*s3cret!", "@s3cret"),
    ],
)
@pytest.mark.parametrize("form", ["user: ö\nkey: {}\nmore: 1", "args:\n- {}\n"])
def test_text_that_yaml_would_drop_is_refused_and_not_quoted(form, value):
    with pytest.raises(InputError, match=r"f\.yaml:2: .*[qQ]uote") as caught:
        load(form.format(value))
    assert "s3cret" not in str(caught.value)


def test_an_anchor_on_nothing_is_fine_once_it_is_used():
    assert load("a: &none\nb: *none\nc: &empty ''") == [{"a": None, "b": None, "c": ""}]


@pytest.mark.parametrize(
    ("text", "line"),
    [("<<<<<<< HEAD\na: 1", 1), ("a: |\r\n  x\r\n>>>>>>> topic\r\n", 3), ('{"a":\n<<<<<<<', 2)],
)
def test_a_merge_conflict_is_named(text, line):
    with pytest.raises(InputError, match=f"f.yaml:{line}: the mark of a merge conflict"):
        load(text)


def test_a_conflict_mark_within_a_value_is_text():
    assert load("a: |\n  <<<<<<< HEAD") == [{"a": "<<<<<<< HEAD\n"}]


def test_an_error_does_not_quote_the_line():
    with pytest.raises(InputError) as caught:
        load('password: "hunter2\nnext: [')
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_unicode_encoding_gives_the_same_text(encoding):
    assert decode_text("a: Köln".encode(encoding), "f") == "a: Köln"


def test_another_encoding_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"f:2: .*UTF-8"):
        decode_text("a: 1\nb: Köln".encode("latin-1"), "f")


@given(st.dictionaries(st.text(), json_values))
def test_what_is_dumped_loads_back(value):
    assert same(load_documents(dump_yaml({"v": value}), "f"), [{"v": value}])
    assert same(load_documents(json.dumps(value), "f.json"), [value])


def test_paths_and_lines_lead_to_each_other():
    text = "# c\n---\na: 1\n---\nspec:\n  containers:\n  - name: x\n  - name: y\n    image: z\n"
    assert line_of(text, (1, "spec", "containers", ItemKey.named("y"), "image")) == 9
    assert line_of(text, (1, "spec", "missing")) == 5
