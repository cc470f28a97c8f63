"""Reads a whole text for its mistakes, and for the lines that hold only the server's defaults."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kconsole.language.declarations import Declaration, declarations
from kconsole.language.knowledge import Knowledge
from kconsole.language.outline import Node, Outline, parse_line
from kconsole.language.paths import rows_of_field, span_of
from kconsole.language.text_edits import INDENT, TextEdit, indent_of
from kconsole.model.body import FieldPath, same
from kconsole.model.errors import nearest
from kconsole.model.field_guide import Doubt, Field, FieldPlace, Shape
from kconsole.model.masking import WITHHELD
from kconsole.model.text import join_truncated
from kconsole.yamlio.reader import ParseError, load_documents
from kconsole.yamlio.scalars import parse_scalar
from kconsole.yamlio.writer import dump_yaml

_MOST_SYNTAX_ERRORS = 8
"""In one document. Each takes another parse."""
_MOST_MISTAKES = 100
_TYPES_AND_WORDING: dict[Shape, tuple[tuple[type, ...], str]] = {
    Shape.TEXT: ((str,), "text"),
    Shape.INTEGER: ((int,), "a whole number"),
    Shape.NUMBER: ((int, float), "a number"),
    Shape.BOOLEAN: ((bool,), "true or false"),
    Shape.MAP: ((dict,), "a map"),
    Shape.LIST: ((list,), "a list"),
}
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}")
_JINJA_OPENING = re.compile(r"\{[{%#]")
_FILLER = "$"
"""Stands in for each character of a template's expression, so that no column moves."""
_PLACEHOLDER = re.compile(rf"\$\$|\$\{{|^ENC\[|^{re.escape(WITHHELD)}$")


class Mistake(NamedTuple):
    """Something wrong in the editor's text, with the columns to underline."""

    row: int
    start: int
    end: int
    message: str
    is_certain: bool = True
    fix: TextEdit | None = None
    """Replaces a part of its row."""


@dataclass
class TextReview:
    mistakes: list[Mistake] = field(default_factory=list)
    default_rows: set[int] = field(default_factory=set)
    """The rows of live resources that hold just what the server would set anyway."""
    is_broken: bool = False
    """Whether some of the mistakes are in its syntax."""


def review(lines: Sequence[str], knowledge: Knowledge, *, is_template: bool = False) -> TextReview:
    """Find each document's mistakes, and the rows that hold only the server's defaults."""
    result = TextReview()
    for document in Outline(lines).documents:
        first_row = document.row + 1  # The row after its `---`.
        written = list(lines[first_row : document.end])
        has_jinja = is_template and any(map(_JINJA_OPENING.search, written))
        without_jinja = [_without_template(each) for each in written] if has_jinja else written
        data, errors = _parse(without_jinja, first_row, may_repeat_keys=has_jinja)
        # Syntax errors do not count where Jinja was blanked out, as its output is not known here.
        if errors and not has_jinja:
            result.mistakes, result.is_broken = result.mistakes + errors, True
        for declaration in declarations(data):  # Each object that the document declares.
            is_whole = not has_jinja and not errors
            _Reviewer(document, declaration, knowledge, result, is_whole=is_whole).run()
    in_text_order = sorted(result.mistakes, key=lambda each: (each.row, each.start))
    result.mistakes = in_text_order[:_MOST_MISTAKES]
    return result


def whole_row(lines: Sequence[str], row: int, message: str) -> Mistake:
    """Make a mistake that underlines all of a row's text."""
    return Mistake(row, indent_of(lines[row]), len(lines[row]), message)


def _without_template(line: str) -> str:
    """Replace a line's Jinja expressions by filler of the same length, so that it parses.

    A line that is blank, a comment or a Jinja statement becomes empty.
    """
    return _JINJA.sub(lambda found: _FILLER * len(found[0]), line) if parse_line(line) else ""


def _parse(
    lines: Sequence[str], first_row: int, *, may_repeat_keys: bool
) -> tuple[Any, list[Mistake]]:
    """Parse a document, mending or leaving out each line that YAML stops at.

    Return the data, or None if it stays broken, and the syntax errors that were met. `first_row` is
    the document's row in the whole text. Keys may repeat in a template, once in each Jinja branch.
    """
    working, errors = list(lines), list[Mistake]()
    for _ in range(_MOST_SYNTAX_ERRORS):
        try:
            documents = load_documents("\n".join(working), name="", last_key_wins=may_repeat_keys)
            return next(iter(documents), None), errors
        except ParseError as error:
            stopped_row = min(error.line, len(working)) - 1
            row, message, mended = _diagnose_syntax_error(working, stopped_row, error.cause)
        if not working[row].strip():
            break  # Leaving out a blank line would not get the parser any further.
        start, end = (first_row + row, 0), (first_row + row, len(lines[row]))
        fix = TextEdit(start, end, mended) if mended else None
        mistake = Mistake(start[0], indent_of(lines[row]), end[1], message, fix=fix)
        # A line with no mend is blanked along with its children, lest they cause more errors.
        rows = range(row, row + 1) if mended else range(row, Outline(working).nodes_at(row)[-1].end)
        working[rows.start : rows.stop] = [mended] * len(rows)
        errors += [] if any(each.row == mistake.row for each in errors) else [mistake]
    return None, errors


def _diagnose_syntax_error(lines: Sequence[str], row: int, cause: str) -> tuple[int, str, str]:
    """Return the row behind a YAML error, a message, and the mended row or an empty text."""
    above = next((n for n in reversed(range(row)) if parse_line(lines[n])), row)
    # The parser often stops one line after the mistake, so look at the line above too.
    for near in (row, above) if cause.startswith("broken YAML") else ():
        text, line = lines[near], parse_line(lines[near])
        if tabs := re.match(r" *\t\s*", text):
            spaces = tabs[0].replace("\t", " " * INDENT)
            return near, "indent with spaces, not tabs", spaces + text[tabs.end() :]
        # A line that starts a node, and yet has no key, may have been meant as one.
        if line and line.key is None and Outline(lines).nodes_at(near)[-1].row == near:
            if joined := re.match(r"[\s-]*[\w./-]+:(?=[^\s/])", text):
                return near, "a space must follow the colon", f"{joined[0]} {text[joined.end() :]}"
            if not line.dashes and re.fullmatch(r"[\w./-]+", line.value):
                return near, "a field needs a colon after its name", ""
    line = parse_line(lines[row])
    # The value starts with one of YAML's special characters, or holds ": " outside quotes.
    if line and line.key and re.match(r"[!&*@`%]|[^\"'\[{].*: ", line.value):
        quoted = json.dumps(line.value, ensure_ascii=False)
        rest = lines[row][line.value_start + len(line.value) :]
        return row, "this text needs quotes", lines[row][: line.value_start] + quoted + rest
    return row, cause, ""


class _Reviewer:
    """Checks one object's values against its kind's schema, and finds those that are defaults.

    `written` is always a path in the text, and `place` the same field's path in the API object. A
    placeholder is a reference, a template, or an encrypted or withheld value: it cannot be checked.
    """

    def __init__(
        self,
        document: Node,
        declaration: Declaration,
        knowledge: Knowledge,
        result: TextReview,
        *,
        is_whole: bool,
    ) -> None:
        """Prepare to add to `result`. `is_whole` means that no line was templated or broken."""
        self._document = document
        self._lines = document.outline.lines
        self._declaration = declaration
        # An Idem state also takes arguments such as `require`, which the kind's schema lacks.
        self._schema = declaration.with_engine_arguments(
            knowledge.schema_of(declaration.document_type)
        )
        # This looks up who has set a field. It is None unless the object is a live one.
        self._managers_of = knowledge.owners.get(declaration.identity)
        self._result = result
        # A delete, or a patch (which has `merge_type`), need not have the required fields.
        is_patch = declaration.is_absent or "merge_type" in declaration.fields
        self._needs_required_fields = is_whole and not is_patch

    def run(self) -> None:
        """Check the whole object: a manifest, or the list of arguments of an Idem (SLS) state."""
        # `place` is the API object's root, and `prefix` the path to that object in the text.
        declaration, place = self._declaration, FieldPlace(path=(), read=self._declaration.read)
        if not declaration.is_sls:
            self._visit(declaration.tree, self._schema, place, declaration.prefix)
        elif isinstance(declaration.tree, list):
            for number, item in enumerate(declaration.tree):
                if isinstance(item, dict):
                    self._visit_keys(item, self._schema, place, (*declaration.prefix, number))

    def _visit(self, value: Any, field: Field, place: FieldPlace, written: FieldPath) -> bool:
        """Check a value against its schema, and tell whether all of it is the server's default.

        Only a live object has defaults, and only in fields that no field manager is known to have
        set from a file (`is_chosen`).
        """
        if isinstance(value, str) and _PLACEHOLDER.search(value) and "\n" not in value:
            return False
        types, wanted = _TYPES_AND_WORDING.get(field.shape, ((), ""))
        if value is None:
            if field.is_required and self._needs_required_fields:
                self._add_mistake(written, Doubt(f"{field.name} needs a value", is_certain=False))
        elif types and type(value) not in types:
            self._add_mistake(written, self._wrong_type(value, field, wanted, written))
        elif isinstance(value, dict):
            self._check_required(value, field, written)
            if self._visit_keys(value, field, place, written) and field.default(place) == {}:
                value = {}  # A map of nothing but defaults counts as the server's default, `{}`.
        elif isinstance(value, list):
            for number, item in enumerate(value):
                inner = FieldPlace((*place.path, number), place.read)
                self._visit(item, field.child(number), inner, (*written, number))
        elif doubt := _check_enum(value, field) or field.check(value, place):
            self._add_mistake(written, doubt)
        is_set_by_server = not field.is_offered  # The editor offers every field that users may set.
        # An older server writes `creationTimestamp: null` into a template.
        is_default = is_set_by_server if value is None else same(value, field.default(place))
        return (
            is_default and self._managers_of is not None and not self._managers_of(place).is_chosen
        )

    def _visit_keys(
        self, fields: dict[str, Any], parent: Field, place: FieldPlace, written: FieldPath
    ) -> bool:
        """Check a map's keys and values, and tell whether all of them are the server's defaults.

        The rows of defaults are noted, for the editor to fold. A map that `is_closed` allows no
        unknown key but YAML's merge key `<<`. In an Idem (SLS) state, a key may be in snake case.
        """
        are_defaults = True
        for key, value in fields.items():
            known = parent.subfield(key, any_spelling=self._declaration.is_sls)
            if not known and parent.is_closed and key != "<<" and not _PLACEHOLDER.search(key):
                known = self._report_unknown_key(key, fields, parent, written)
            field = known or parent.other(key)  # The schema for a key of the user's choosing.
            inner = FieldPlace((*place.path, field.api_name or key), place.read)
            is_default = self._visit(value, field, inner, (*written, key))
            if is_default:
                self._result.default_rows.update(rows_of_field(self._document, (*written, key)))
            else:
                are_defaults = False
        return are_defaults

    def _report_unknown_key(
        self, key: str, fields: dict[str, Any], parent: Field, written: FieldPath
    ) -> Field:
        """Add a mistake for a map's unknown key; return the field it misspells, or a blank one."""
        closest = nearest(key, parent.fields.keys() - fields.keys())
        message = f"unknown field '{key}'"
        # If the field that was meant is there already, say where: it may be folded away.
        if not closest and (existing := nearest(key, parent.fields)):
            row = span_of(self._document, (*written, existing), of_key=True).row
            message += f", and line {row + 1} has {existing} already"
        self._add_mistake((*written, key), Doubt(message, replacement=closest), at_key=True)
        return parent.fields.get(closest, Field())

    def _check_required(self, fields: dict[str, Any], parent: Field, written: FieldPath) -> None:
        """Add a mistake for the required fields that the map at the text's path `written` lacks."""
        required = [each for each in parent.fields.values() if each.is_required]
        if not (required and self._needs_required_fields):
            return
        # A misspelt field counts as given, since it is reported as an unknown key already.
        given = {nearest(key, parent.fields) if key not in parent.fields else key for key in fields}
        if missing := [each.name for each in required if each.name not in given]:
            doubt = Doubt(f"this needs {join_truncated(missing)}", is_certain=False)
            self._add_mistake(written, doubt, at_key=True)

    def _wrong_type(self, value: Any, field: Field, wanted: str, written: FieldPath) -> Doubt:
        """Say that a value has the wrong type, and suggest quotes, brackets or no quotes."""
        message, replacement = f"{field.name or 'this'} must be {wanted}", ""
        row, start, end, _ = span_of(self._document, written)
        as_written = self._lines[row][start:end]
        if field.shape is Shape.TEXT and not isinstance(value, dict | list):
            replacement = f'"{as_written}"'
        elif field.shape is Shape.LIST and not isinstance(value, dict):
            is_word = field.child(0).shape is not Shape.MAP and re.fullmatch(r"[^\s,]+", as_written)
            replacement = f"[{as_written}]" if is_word else ""
        elif isinstance(value, str) and value.isalnum():
            allowed_types, _ = _TYPES_AND_WORDING[field.shape]
            replacement = value if type(parse_scalar(value)) in allowed_types else ""
        return Doubt(message, replacement)

    def _add_mistake(self, written: FieldPath, doubt: Doubt, *, at_key: bool = False) -> None:
        """Record a mistake at the value or key at the path `written`, with its fix if that is safe.

        `doubt.line`, if set, is the faulty line within a value of several lines. In a `|` block,
        that row is marked.
        """
        row, start, end, is_exact = span_of(self._document, written, of_key=at_key)
        message, shown = doubt.message, self._lines[row][start:end]
        if doubt.line and shown.startswith("|") and row + doubt.line < len(self._lines):
            mistake = whole_row(self._lines, row + doubt.line, message)
            self._result.mistakes.append(mistake._replace(is_certain=doubt.is_certain))
            return
        if doubt.line:
            message += f", in line {doubt.line} of the value"
        # A fix must replace the value itself, not an alias (`*`) or a text block's marker.
        can_fix = doubt.replacement and is_exact and shown[:1] not in ("", "*", "|", ">")
        fix = TextEdit((row, start), (row, end), doubt.replacement) if can_fix else None
        self._result.mistakes.append(Mistake(row, start, end, message, doubt.is_certain, fix))


def _check_enum(value: Any, field: Field) -> Doubt | None:
    """Complain of a value that is not in its field's enum, and suggest the nearest that is."""
    # A closed field allows only its choices; another's are suggestions. Empty text is let pass.
    if not (field.is_closed and field.choices) or value == "" or value in field.choices:
        return None
    names = [str(each) for each in field.choices]
    closest = nearest(str(value), names)
    message = f"{field.name or 'this'} must be one of {join_truncated(names)}"
    return Doubt(
        message,
        replacement=closest and dump_yaml(list(field.choices)[names.index(closest)]).strip(),
    )
