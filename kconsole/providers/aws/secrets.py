"""Records in a tag which arguments of an AWS resource are secret, and restores withheld ones.

The tag, called the mark here, is kconsole's and not the user's. No state removes it, and the editor
and exports leave it out of `tags`.
"""

from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, FieldPath, dig, same
from kconsole.model.change import Change, Note, NoteKind
from kconsole.model.errors import StateError
from kconsole.model.masking import WITHHELD, is_damaged_placeholder, redact, values_at
from kconsole.model.sensitive import sensitive_paths
from kconsole.model.state import State
from kconsole.providers.aws import tags
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.resource_type import ResourceType

_TAG = "kconsole/secret-fields"


def marked_names(*bodies: Body | None) -> list[str]:
    """Return the arguments that the mark of any of these bodies names, live ones included."""
    return sorted({name for body in bodies for name in _tags_of(body).get(_TAG, "").split()})


def find_secret_paths(*bodies: Body | None) -> tuple[FieldPath, ...]:
    """Return `marked_names` as paths."""
    return tuple((name,) for name in marked_names(*bodies))


def redacted(text: str, live: Body | None, *others: Body | None) -> str:
    """Cut out of a message what these bodies hold in the arguments that a live one marks."""
    bodies = (without_mark(each) for each in (live, *others) if each)
    return redact(text, values_at(find_secret_paths(live), *bodies))


def without_mark(body: Body) -> Body:
    """Return a body with just the user's own tags."""
    if _TAG not in (own := _tags_of(body)):
        return body
    del own[_TAG]
    return body | {"tags": own} if own else {k: v for k, v in body.items() if k != "tags"}


def hidden_names(resource_type: ResourceType, body: Body) -> list[str]:
    """Return the marked arguments that a body has, and that can be withheld from it."""
    own = without_mark(body)
    return [n for n in marked_names(body) if n in own and not _is_identity(resource_type, own, n)]


def with_secrets_withheld(resource_type: ResourceType, body: Body) -> Body:
    """Put the placeholder of snapshots in place of each secret argument, whole."""
    return without_mark(body) | dict.fromkeys(hidden_names(resource_type, body), WITHHELD)


def with_live_secrets(state: State, live: Body | None) -> State:
    """Put the live value in place of each withheld one; raise StateError if there is none."""
    body = dict(state.body)
    for name, value in state.body.items():
        if value == WITHHELD and name not in (live or {}):
            raise StateError(
                f"{state.source.at(name)}the value of '{name}' was withheld, and {state} has none. "
                "Fill it in, or export again with --show-secrets."
            )
        if value == WITHHELD:
            body[name] = dig(live, name)
        elif name in marked_names(live) and is_damaged_placeholder(value):
            raise StateError(
                f"{state.source.at(name)}{name} looks like a damaged {WITHHELD}. Replace all of it."
            )
    return replace(state, body=body)


def with_baselines_mark(state: State) -> State:
    """Give an edit or an undo the mark that it started from, so that it is no edit of the tags."""
    mark = _tags_of(state.baseline.body if state.baseline else None).get(_TAG)
    return replace(state, body=_with_tag(state.body, mark)) if mark else state


def mark(findings: Findings, resource_type: ResourceType, live: Body | None) -> None:
    """Have a create or update keep the live mark, and add to it what the state calls secret."""
    state, after = findings.change.state, findings.after
    if not after:
        return
    called_secret = {str(path[0]) for path in sensitive_paths(state, state.body, after)}
    # A reference to another state's secret marks too, and so does an older export's own tag.
    wanted = {str(path[0]) for path in state.options.marked_paths} | {*marked_names(state.body)}
    names = {*marked_names(live)}
    for name in sorted((called_secret | wanted) & resource_type.arguments.keys()):
        if not _is_identity(resource_type, after, name):
            names.add(name)
        elif name in called_secret:
            findings.warn(f"{name} says which resource this is, so it cannot be kept secret")
    findings.change = replace(findings.change, secret_paths=tuple((n,) for n in sorted(names)))
    if names and "tags" not in resource_type.arguments:
        findings.warn("it has no tags to mark, so lists and exports show what is sensitive here")
    elif names and names != {*marked_names(after)}:
        findings.amend(_with_tag(after, " ".join(sorted(names))))


def undo_needs_secrets(change: Change) -> bool:
    """Tell whether reversing a change takes a value that the history does not hold."""
    state, before = change.state, change.before
    if not before:
        return False
    paths = (*change.secret_paths, *sensitive_paths(state, state.body, before))
    if change.after is None:
        return any(dig(before, *path) is not None for path in paths)
    return not all(same(dig(before, *path), dig(change.after, *path)) for path in paths)


def warn_if_not_undoable(findings: Findings) -> None:
    if undo_needs_secrets(findings.change):
        text = "secret values are not recorded: this cannot be undone once kconsole exits"
        note = Note(text, NoteKind.NOT_RECORDED, warning=True)
        findings.change = findings.change.with_notes(note)


def _is_identity(resource_type: ResourceType, body: Body, name: str) -> bool:
    """Tell whether an argument is part of its resource's address."""
    address_of = resource_type.scope_and_name
    return name == "resource_id" or address_of(body | {name: WITHHELD}) != address_of(body)


def _tags_of(body: Body | None) -> dict[str, str]:
    """Read a body's tags in any of their forms; none if they are withheld or not known yet."""
    with suppress(ValueError):
        return tags.as_map(dig(body, "tags") or {})
    return {}


def _with_tag(body: Body, value: str) -> Body:
    """Set the mark. Tags that are not known yet get it when the run plans them again."""
    given = body.get("tags", {})
    return body | {"tags": given | {_TAG: value}} if isinstance(given, dict) else body
