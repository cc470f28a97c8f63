"""Lists what may be written at the cursor, each with the edit that writes it.

An SLS state, in Idem's format, is `ID: {TYPE.present: [{argument: value}, ...]}`. A
declaration is a manifest or such a state, and its `prefix` is its path in the document (in SLS, to
the list of arguments). A `Field` is a schema, and a `FieldPlace` a field's path in the API object.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kconsole.language.declarations import Declaration, declaration_at, declarations
from kconsole.language.field_help import FieldHelp, describe
from kconsole.language.knowledge import Knowledge
from kconsole.language.outline import QUOTED, Node, Outline, parse_line, unquoted
from kconsole.language.text_edits import Position, TextEdit
from kconsole.model.body import FieldPath, Step, fold_key
from kconsole.model.field_guide import Choices, DocumentType, Field, FieldPlace, NameQuery, Shape
from kconsole.model.value_class import value_class
from kconsole.states.sls import AWS_TYPES, ENV
from kconsole.yamlio.writer import dump_yaml

_MAX_SKELETON_DEPTH = 5
"""How many levels of required fields come with a new one. A schema may have a cycle."""
_MOST_SUGGESTIONS = 200
_MAX_NAME_LENGTH = 253
_FLOW_TOKEN = re.compile(rf"{QUOTED}|[\[\]{{}},]|:(?: +|$)|(?:[^\s\[\]{{}},:]|:(?! |$))+")
_ANY_MANIFEST = DocumentType()
_STATE_TYPES_QUERY = NameQuery("k8s", group="", kind="")
"""Stands for the types of state that the cluster has."""


class Suggestion(NamedTuple):
    label: str
    detail: str
    """A few words beside it, such as its type."""
    help: FieldHelp
    edit: TextEdit
    word_start: int
    """The column of the word that it completes."""


@value_class()
class _Word:
    """What is being typed, and where in the document."""

    row: int
    start: int
    end: int
    text: str
    path: FieldPath
    """Leads to the field whose value it is, or else to the map or the list that it is in."""
    is_value: bool
    siblings: Mapping[Step, Node | None]
    starts_line: bool = False
    """Whether it stands at the start of its line, with no dash."""
    has_colon: bool = False
    is_in_brackets: bool = False

    def replaced_by(self, text: str, cursor: Position | None = None) -> TextEdit:
        """Make the edit that replaces this word, and if given a place, moves the cursor there."""
        start, end = (self.row, self.start), (self.row, self.end)
        return TextEdit(start, end, text, selection=cursor and (cursor, cursor))


def complete(lines: Sequence[str], cursor: Position, knowledge: Knowledge) -> list[Suggestion]:
    """List the fields or values that match the word before the cursor, the best first."""
    row, column = cursor
    # A dummy letter stands for what is about to be typed, so that even a blank line has its place.
    text_with_dummy = lines[row][:column] + "x"
    line_so_far = parse_line(text_with_dummy)
    if line_so_far is None:  # The cursor is in a comment.
        return []
    if line_so_far.key is None:
        outline = Outline([*lines[:row], text_with_dummy, *lines[row + 1 :]])
    else:
        outline = Outline(lines)
    nodes = outline.nodes_at(row)  # From the document down to the cursor's key or item.
    row_starts_field = len(nodes) > 1 and nodes[-1].row == row
    word = _word_at(lines[row], column, nodes) if row_starts_field else None
    if word is None:
        return []
    if word.starts_line and (state_path := _enclosing_state_path(nodes)):
        word = replace(word, path=state_path)
    declaration = declaration_at(nodes[0], word.path)
    # Directly under an SLS state's id comes its type.
    if declaration is None and len(word.path) == 1 and not word.is_value:
        other_types = {f"{each}.present": "" for each in (*AWS_TYPES, ENV)}
        return _value_suggestions(
            word, {**knowledge.names_for(_STATE_TYPES_QUERY), **other_types}, Field()
        )
    if declaration is None and any(declarations(nodes[0])):
        return []  # A state's id is the user's own to choose.
    # Until a kind is chosen, offer what every manifest has.
    if declaration is None or (word.is_value and word.path in (("kind",), ("apiVersion",))):
        declaration = Declaration(_ANY_MANIFEST, prefix=(), tree=nodes[0])
    return _schema_suggestions(word, declaration, lines, outline, knowledge)


def _schema_suggestions(
    word: _Word,
    declaration: Declaration,
    lines: Sequence[str],
    outline: Outline,
    knowledge: Knowledge,
) -> list[Suggestion]:
    """Suggest the keys or values that the declared kind's schema allows at a word's path."""
    root = knowledge.schema_of(declaration.document_type)
    field, place = declaration.follow(root, word.path)
    is_new_argument = declaration.is_sls and word.path == declaration.prefix
    is_new_item = field.shape is Shape.LIST and word.starts_line
    if is_new_item:  # It follows the schema of the list's items, and has no keys yet.
        field, place = declaration.follow(root, (*word.path, 0))
        word = replace(word, siblings={})
    # A word that `starts_line` has no dash before it, so the suggestion must bring one.
    dash = "- " if (is_new_argument or is_new_item) and word.starts_line else ""
    # Each SLS argument is a map of its own, so its siblings are the other arguments.
    if declaration.is_sls and not place.path:
        word = replace(word, siblings=declaration.fields)
    if not word.is_value and (field.fields or field.shape is Shape.MAP):
        return _field_suggestions(word, field, place, dash, lines)
    if word.starts_line and not dash:
        return []  # A value needs a key or a dash before it.
    return _value_suggestions(word, _choices(field, place, outline, knowledge), field, dash)


def next_blank(lines: Sequence[str], row: int) -> Position | None:
    """Find where the next empty field below a row awaits its value; None if a filled one comes."""
    for below in range(row + 1, len(lines)):
        line = parse_line(lines[below])
        if not line or line.value or line.depths[0] < 0:  # A depth below 0 is that of a `---`.
            return None
        # Completion leaves a space at the end of each line that is to be filled in.
        if lines[below].endswith(" "):
            return below, len(lines[below])
    return None


def _enclosing_state_path(nodes: Sequence[Node]) -> FieldPath:
    """Find the Idem (SLS) state whose next argument is being typed, though it has no dash yet.

    That is the state just above, if its arguments' dashes are in the cursor's column. Return the
    path to its arguments, or an empty one. `nodes` leads from the document to the cursor's line.
    """
    # Three nodes are the document, a state's id, and the word that is being typed under it.
    for each in declarations(nodes[0]) if len(nodes) == 3 else ():
        # `tree` is the node of a state's `TYPE.present`, and `end` is the first row after it.
        if each.is_sls and isinstance(each.tree, Node) and each.tree.end == nodes[2].row:
            first_argument = each.tree.children.get(0, each.tree)
            return each.prefix if first_argument.column == nodes[2].column else ()
    return ()


def _word_at(text: str, column: int, nodes: Sequence[Node]) -> _Word | None:
    """Describe the word being typed at a column; None if other text follows the cursor.

    `nodes` leads from the document down to the cursor's line; each one's `step` is its key or its
    index. The word is a value if the line has a `key` already. A key's own colon may follow it.
    """
    node, rest = nodes[-1], text[column:]
    line, path = node.line, tuple(each.step for each in nodes[1:])
    starts_line = line.key is None and not line.dashes
    start = min(line.value_start, column)
    typed = text[start:column]
    if typed.startswith(("{", "[")):
        is_at_end_of_entry = not starts_line and re.match(r"\s*($|[,\]}])", rest)
        return _word_in_brackets(node.row, typed, column, path) if is_at_end_of_entry else None
    # The word takes in its quotes, the closing one too if that follows the cursor.
    if typed[:1] in ("'", '"'):
        column, rest = (column + 1, rest[1:]) if rest[:1] == typed[0] else (column, rest)
        typed = typed[1:]
    has_colon = line.key is None and rest.startswith(":")
    if not has_colon and not re.fullmatch(r"\s*|\s+#.*", rest):
        return None
    is_value = line.key is not None
    # A word with neither key nor dash is the last node itself, so its map is the node before that.
    parent = nodes[-2] if starts_line else node
    siblings = {step: each for step, each in parent.children.items() if each.row != node.row}
    path = path[:-1] if starts_line else path
    return _Word(node.row, start, column, typed, path, is_value, siblings, starts_line, has_colon)


def _word_in_brackets(row: int, typed: str, column: int, path: FieldPath) -> _Word | None:
    """Find the word being typed in YAML's flow style, and its path, as in `{limits: {me`.

    Return None once the brackets are closed. For each open bracket, `steps` has the current key or
    index, or None while a key is being typed, and `keys` has the keys that it holds so far.
    """
    steps: list[str | int | None] = []
    keys: list[dict[Step, Node | None]] = []
    word = ""
    for token in _FLOW_TOKEN.findall(typed):
        if token in ("{", "["):
            steps, keys = [*steps, None if token == "{" else 0], [*keys, {}]
        elif not steps:
            return None
        elif token in ("}", "]"):
            steps, keys = steps[:-1], keys[:-1]
        elif token == ",":
            steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
        elif token.rstrip() == ":":
            steps[-1] = unquoted(word)
            keys[-1][unquoted(word)] = None
        word = "" if token.rstrip() in ("{", "[", "}", "]", ",", ":") else token
    # There is no word to complete after a closing bracket, a trailing space, or a bare colon.
    if not steps or not typed.endswith(word) or typed.rstrip()[-1] in "]}" or typed[-1] == ":":
        return None
    path = (*path, *(step for step in steps if step is not None))
    start, is_value = column - len(word), steps[-1] is not None
    return _Word(row, start, column, word, path, is_value, siblings=keys[-1], is_in_brackets=True)


def _field_suggestions(
    word: _Word, parent: Field, place: FieldPlace, dash: str, lines: Sequence[str]
) -> list[Suggestion]:
    """Suggest the fields of a map that match a word.

    For a field that is there already, suggest a jump to it. The first field of a nested map comes
    with its required and usual siblings. `dash` is what to write before a list item that lacks one.
    """
    # `word.siblings` has the map's other keys. Filled ones go last; `{}` and `[]` are not filled.
    present = {fold_key(str(step)): node for step, node in word.siblings.items()}
    filled = {key for key, node in present.items() if not (node and node.value in ("{}", "[]"))}
    offered = sorted(
        (each for each in parent.fields.values() if each.is_offered),
        key=lambda each: (fold_key(each.name) in filled, each.is_deprecated, _starter_order(each)),
    )
    starts_nested_map = not present and bool(place.path)
    suggestions = []
    for name in _matching(word.text, [each.name for each in offered]):
        field = parent.fields[name]
        help = describe(field, FieldPlace((*place.path, field.api_name or name), place.read))
        if fold_key(name) not in present:
            starters = _starter_fields(parent) if starts_nested_map else []
            edit = _insert_field(word, field, [f for f in starters if f is not field], dash)
            detail = f"{field.type}, required" if field.is_required else field.type
            suggestions.append(Suggestion(name, detail, help, edit, word.start))
        elif (existing := present[fold_key(name)]) and word.text and _is_all_of_line(word, lines):
            edit = _jump_to_existing(existing, word.row, lines)
            detail = f"go to line {existing.row + 1}"
            suggestions.append(Suggestion(name, detail, help, edit, word.start))
    return suggestions


def _is_all_of_line(word: _Word, lines: Sequence[str]) -> bool:
    """Tell whether a word is alone on a line that can be deleted with the line break before it."""
    return word.row > 0 and lines[word.row].strip() == word.text


def _jump_to_existing(node: Node, row: int, lines: Sequence[str]) -> TextEdit:
    """Make the edit that deletes `row`, which repeats a field, and selects that field's value.

    `node` is the field that is there already. Unless its value is a plain scalar, the cursor only
    goes to the value's end, or between the brackets of an empty `{}` or `[]`.
    """
    start, is_empty_brackets = node.line.value_start, node.value in ("{}", "[]")
    end = start + len(node.value) - (1 if is_empty_brackets else 0)
    is_plain_scalar = node.value[:1] not in ("", "{", "[", "|", ">", "&")
    field_row = node.row - (node.row > row)  # It moves up if the deleted row is above it.
    selection = (field_row, start if is_plain_scalar else end), (field_row, end)
    return TextEdit(
        (row - 1, len(lines[row - 1])), (row, len(lines[row])), text="", selection=selection
    )


def _starter_order(field: Field) -> tuple[bool, bool, bool]:
    """Sort required and usual fields first: `name`, then the required ones, then the rest."""
    is_wanted = field.is_required or field.is_usual
    return not is_wanted, not (is_wanted and field.name == "name"), not field.is_required


def _starter_fields(parent: Field) -> list[Field]:
    """List the fields to write into a new map: the required ones, and those that most have."""
    fields = (each for each in parent.fields.values() if each.is_required or each.is_usual)
    return sorted(fields, key=_starter_order)


def _insert_field(word: _Word, field: Field, siblings: Sequence[Field], dash: str) -> TextEdit:
    """Make the edit that writes a field, then `siblings`, with the cursor on the first blank.

    `dash` goes before the field if it starts a list item. A key that has its colon is just renamed.
    """
    if word.has_colon:
        return word.replaced_by(field.name)
    if word.is_in_brackets:
        brackets = {Shape.MAP: "{}", Shape.LIST: "[]"}.get(field.shape, "")
        column = word.start + len(f"{field.name}: {brackets[:1]}")
        return word.replaced_by(f"{field.name}: {brackets}", (word.row, column))
    field_lines = list(_skeleton_lines(field, _MAX_SKELETON_DEPTH))
    # A map with no subfields to suggest gets an indented empty line, for its first key.
    if field_lines == [f"{field.name}: "] and field.shape is Shape.MAP:
        field_lines = [f"{field.name}:", "  "]
    block = [
        *field_lines,
        *(line for each in siblings for line in _skeleton_lines(each, _MAX_SKELETON_DEPTH)),
    ]
    # A line that awaits its value ends in a space.
    blank = next(number for number, line in enumerate(block) if line.endswith(" "))
    margin = word.start + len(dash)
    cursor = word.row + blank, margin + len(block[blank])
    return word.replaced_by(dash + f"\n{' ' * margin}".join(block), cursor)


def _skeleton_lines(field: Field, depth: int) -> Iterator[str]:
    """Yield a new field's YAML with its usual subfields. A line to fill in ends in a space.

    Subfields are written down to `depth` levels.
    """
    parent = field.child(0) if field.shape is Shape.LIST else field  # A list's item schema.
    inner = [
        line
        for each in _starter_fields(parent)
        if depth
        for line in _skeleton_lines(each, depth - 1)
    ]
    if field.shape is Shape.LIST:
        first, *rest = inner or [""]
        yield from (f"{field.name}:", f"- {first}", *(f"  {line}" for line in rest))
    elif inner:
        yield from (f"{field.name}:", *(f"  {line}" for line in inner))
    else:
        yield f"{field.name}: "


def _choices(field: Field, place: FieldPlace, outline: Outline, knowledge: Knowledge) -> Choices:
    """List the values that a field may take: its enum, and names that it may refer to.

    Each maps to a few words about it. Names come from the schema, or else from the cluster and from
    the objects that this text declares.
    """
    if field.shape is Shape.BOOLEAN:
        return {True: "", False: ""}
    names = field.names(place)
    if isinstance(names, NameQuery):
        names = {**_declared_names(names, outline), **knowledge.names_for(names)}
    # A port has a name and a number, and some fields take only one of the two.
    wrong_type = {Shape.TEXT: int, Shape.INTEGER: str}.get(field.shape)
    return {
        v: about for v, about in {**field.choices, **names}.items() if type(v) is not wrong_type
    }


def _declared_names(query: NameQuery, outline: Outline) -> Choices:
    """Name the objects of the wanted kind that this text itself declares, live or not yet.

    They must be in the query's namespace (`scope`), or name none. A query `within` one object asks
    for its keys or ports, which are not looked for in the text.
    """
    declared = (each for document in outline.documents for each in declarations(document))
    names = (
        each.read(("metadata", "name"))
        for each in declared
        # An Idem state has no kind, but a type that ends in it, such as k8s.apps.v1.deployment.
        if fold_key(each.document_type.kind or each.document_type.type.rpartition(".")[2])
        == fold_key(query.kind)
        and each.read(("metadata", "namespace")) in (None, query.scope)
    )
    return {} if query.within else {n: "in this text" for n in names if isinstance(n, str)}


def _value_suggestions(
    word: _Word, choices: Choices, field: Field, dash: str = ""
) -> list[Suggestion]:
    """Suggest the choices that match a word, written as YAML; none once it equals one.

    `choices` maps each value to a short hint. `dash` goes before a list item that lacks its dash. A
    word that starts its line and needs no dash is an Idem state's `TYPE.present`, and gets a colon.
    """
    by_label = {str(v).lower() if isinstance(v, bool) else str(v): v for v in choices}
    if word.text in by_label or word.has_colon:
        return []
    is_state_type = word.starts_line and not dash
    suggestions = []
    for label in _matching(word.text, list(by_label)):
        value = by_label[label]
        written = f"{label}:" if is_state_type else dump_yaml(value).rstrip("\n")
        if "\n" not in written:  # A value of several lines is not offered.
            detail = choices[value]
            # The help is what the schema says of this value; else the hint, and the field's help.
            meaning = field.choices.get(value)
            help = FieldHelp(
                label, facts=("" if meaning else detail,), description=meaning or field.description
            )
            suggestions.append(
                Suggestion(label, detail, help, word.replaced_by(dash + written), word.start)
            )
    return suggestions


def _matching(typed: str, labels: Sequence[str]) -> list[str]:
    """Keep the labels that match the typed text, ignoring case, the best first.

    The order is: the text itself, labels that start with it, labels that contain it, and labels
    that have its letters in order. A label must start with the text's first letter, unless it
    contains the whole text, and that has three letters or more.
    """
    wanted = typed.lower()
    if len(wanted) > _MAX_NAME_LENGTH:
        return []
    letters_in_order = re.compile("".join(f"[^{c}]*{c}" for c in map(re.escape, wanted)))
    ranked = [  # The rank is 0 for a label that starts with it, 1 if it contains it, else 2.
        (2 - label.lower().startswith(wanted) - (wanted in label.lower()), label)
        for label in labels
        if label.lower().startswith(wanted[:1]) or (len(wanted) > 2 and wanted in label.lower())
        if letters_in_order.match(label.lower())
    ]
    ranked.sort(key=lambda each: -1 if each[1] == typed else each[0])
    return [label for _, label in ranked[:_MOST_SUGGESTIONS]]
