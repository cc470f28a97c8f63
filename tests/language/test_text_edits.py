import pytest

from kconsole.language import paths, text_edits
from kconsole.language.pasting import paste
from tests.support.editing import after, split


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:▏", "a:\n  ▏"),
        ("a:▏\n    b: 1", "a:\n    ▏\n    b: 1"),
        ("a:▏\n- b", "a:\n▏\n- b"),
        ("a:\n- b: 1▏", "a:\n- b: 1\n  ▏"),
        ("a:\n- b:▏", "a:\n- b:\n    ▏"),
        ("a:\n  - b▏", "a:\n  - b\n  ▏"),
        ("a: |▏", "a: |\n  ▏"),
        ("a: |\n  - if x:▏", "a: |\n  - if x:\n  ▏"),
        ("a:\n  b: http://c:▏80", "a:\n  b: http://c:\n  ▏80"),
    ],
)
def test_enter_keeps_or_deepens_the_indent(text, expected):
    lines, selection = split(text)
    assert after(lines, text_edits.new_line(lines, selection)) == expected


@pytest.mark.parametrize(
    ("text", "pasted", "expected"),
    [
        ("a:\n  ▏", "      b:\r\n        c: 1", "a:\n  b:\n    c: 1▏"),
        ("a:\n  ▏", "b: 1\n      c: 2", "a:\n  b: 1\n  c: 2▏"),
        ("a:\n  ▏", "- b: 1\n      c: 2\n    - d: 3", "a:\n  - b: 1\n    c: 2\n  - d: 3▏"),
        ("a:\n  - ▏", "- b: 1\n  c: 2", "a:\n  - b: 1\n    c: 2▏"),
        ("a:\n  - ▏", "b: 1\nc: 2", "a:\n  - b: 1\n    c: 2▏"),
        ("a:\n  ▏z: 1", "b: 1\nc: 2\n", "a:\n  b: 1\n  c: 2\n  ▏z: 1"),
        ("a:\n▏  z: 1", "b: 1\nc: 2\n", "a:\n  b: 1\n  c: 2\n▏  z: 1"),
        ("a:\n  b: 1\n▏z: 1", "  c: 2\n", "a:\n  b: 1\n  c: 2\n▏z: 1"),
        ("a:\n  b:▏", "c: 1\nd: 2", "a:\n  b:\n    c: 1\n    d: 2▏"),
        (
            "a:\n  b: ▏",
            "#!/bin/sh\necho hi\n\n  exit",
            "a:\n  b: |\n    #!/bin/sh\n    echo hi\n\n      exit▏",
        ),
        ("a: |\n  ▏", "b: 1\n    c: 2", "a: |\n  b: 1\n      c: 2▏"),
        ("a: ▏", "  one word ", "a:   one word ▏"),
        ("a:\n  ▏", "b: 1\n---\nc: 1", "a:\n  b: 1\n---\nc: 1▏"),
    ],
)
def test_a_pasted_block_is_indented_to_where_it_lands(text, pasted, expected):
    lines, selection = split(text)
    assert after(lines, paste(lines, selection, pasted)) == expected


def test_a_block_is_shifted_left_only_as_far_as_keeps_its_shape():
    lines, selection = split("a:\n▏ b:\n\n   c: 1\n▏d: 1")
    edit = text_edits.shift(lines, text_edits.rows_of(selection), selection, -1)
    assert edit.applied_to(lines) == ["a:", "b:", "", "  c: 1", "d: 1"]


def test_lines_are_commented_at_their_indent_and_back():
    lines, selection = split("a:\n  ▏b:\n\n    # why\n    c: 1▏")
    rows = text_edits.rows_of(selection)
    commented = text_edits.toggle_comment(lines, rows, selection).applied_to(lines)
    assert commented == ["a:", "  # b:", "", "  #   # why", "  #   c: 1"]
    assert text_edits.toggle_comment(commented, rows, selection).applied_to(commented) == lines


PODS = """\
spec:
  containers:
  - name: web
    image: a
    resources:
      limits:
        memory: 1Gi
  - image: b
    name: side-car
  image_pull_secrets: []"""


@pytest.mark.parametrize(
    ("typed", "row"),
    [
        ("spec.containers[1].image", 7),
        (".spec.containers[side-car].image", 7),
        ("web image", 3),
        ("limits.mem", 6),
        ("imagePullSecrets", 9),
    ],
)
def test_a_field_is_found_by_any_part_of_its_path(typed, row):
    assert paths.matching(typed, paths.destinations(PODS.split("\n")))[0].row == row


def test_the_block_that_folds_is_the_rows_own_or_else_the_one_around_it():
    folded = [paths.foldable_rows(PODS.split("\n"), row) for row in (1, 2, 3, 6)]
    assert folded == [range(2, 9), range(3, 7), range(3, 7), range(6, 7)]
